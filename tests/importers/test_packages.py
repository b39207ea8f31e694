"""Tests of importers that installed packages add through an entry point."""

import gzip
import os

import pytest

from tests.importers.samples import SAMPLES
from tests.support.environment import ROOT

DIALOGUE_IMPORTER = """
def recognises(head):
    return head.startswith(b"DIALOGUE")

def runs(file):
    for line in file.read().decode().splitlines()[1:]:
        question, answer = line.split("|")
        role = "assistant" if answer else "nobody"
        messages = [{"role": "user", "content": question}, {"role": role, "content": answer}]
        yield {"scenario": "talk", "messages": messages}
"""
DIALOGUE = "DIALOGUE\nWhere?|Tromsø\nWhen?|Now\n"


def install(tk, source=DIALOGUE_IMPORTER):
    """Write a package with the format `dialogue`, and return the environment in which it is installed."""
    tk.write("site/dialogues.py", source)
    tk.write("site/dialogues-1.dist-info/METADATA", "Name: dialogues\nVersion: 1")
    tk.write("site/dialogues-1.dist-info/entry_points.txt", "[tracekit.importers]\ndialogue = dialogues")
    return {"PYTHONPATH": os.pathsep.join([str(tk.path / "site"), str(ROOT)])}


def test_a_packages_runs_are_read_without_the_package(tk):
    env = install(tk)
    tk.write("talk.txt", DIALOGUE)
    assert "Imported 2 runs" in tk("import", "talk.txt", env=env, status=0).stderr
    assert [(read.run.scenario, read.reply, read.detail.origin.format) for read in tk.transcripts()] == [
        ("talk", "Tromsø", "chat"),
        ("talk", "Now", "chat"),
    ]


def test_a_package_gets_decompressed_utf_8(tk):
    env = install(tk)
    tk.write("logs/plain.txt", DIALOGUE)
    tk.write("logs/packed.gz", gzip.compress(DIALOGUE.encode("utf-16")))
    tk.write("logs/notes.md", "# Notes")
    stderr = tk("import", "logs", "--from", "dialogue", env=env, status=0).stderr
    assert "Imported 2 runs" in stderr and "2 already in the store" in stderr and "passed over 1 file" in stderr


def test_a_package_is_named_among_the_formats(tk):
    env = install(tk)
    tk.write("notes.md", "# Notes")
    assert "chat, dialogue" in tk("import", "notes.md", env=env, status=2).stderr
    assert "did you mean 'dialogue'" in tk("import", "notes.md", "--from", "dialog", env=env, status=2).stderr


def test_no_package_is_loaded_for_a_built_in_format(tk):
    env = install(tk, "raise RuntimeError('loaded')")
    tk.write("runs.jsonl", SAMPLES["chat"])
    tk("import", "runs.jsonl", env=env, status=0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (DIALOGUE_IMPORTER, "talk.txt: the importer 'dialogue' failed: ValueError: not enough values"),
        (DIALOGUE_IMPORTER + "recognises = lambda head: 1 / 0", "the importer 'dialogue' failed: ZeroDivisionError"),
        (DIALOGUE_IMPORTER + "runs = lambda file: [{'messages': {1}}]", "the importer 'dialogue' failed: TypeError"),
        (DIALOGUE_IMPORTER + "del runs", "the format 'dialogue' doesn't load from dialogues"),
    ],
    ids=["runs", "recognises", "not-json", "no-function"],
)
def test_a_package_that_raises_is_named_and_nothing_is_imported(tk, source, message):
    env = install(tk, source)
    tk.write("runs.jsonl", SAMPLES["chat"])
    tk.write("talk.txt", DIALOGUE + "no separator\n")
    assert message in tk("import", "runs.jsonl", "talk.txt", "--skip-bad", env=env, status=2).stderr
    assert not list(tk.path.rglob("*.trace"))


def test_an_invalid_run_from_a_package_is_a_bad_record(tk):
    env = install(tk)
    tk.write("talk.txt", DIALOGUE + "Who?|\n")
    stderr = tk("import", "talk.txt", env=env, status=2).stderr
    assert "talk.txt: run 3 from the importer 'dialogue': message 2 has the role 'nobody'" in stderr
    stderr = tk("import", "talk.txt", "--skip-bad", env=env, status=0).stderr
    assert "Imported 2 runs" in stderr and "skipped 1 bad record" in stderr


def test_unknown_content_from_a_package_is_a_gap(tk):
    messages = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": [{"type": "hologram"}]}]
    env = install(tk, DIALOGUE_IMPORTER + f"runs = lambda file: [{{'messages': {messages}}}]")
    tk.write("talk.txt", DIALOGUE)
    tk("import", "talk.txt", env=env, status=0)
    [read] = tk.transcripts()
    assert [gap.kind for gap in read.gaps] == ["unknown-content"]
