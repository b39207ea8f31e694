"""Tests that files are read whatever their encoding, compression and layout, and that broken ones are reported."""

import gzip
import json

import pytest
import zstandard

from tests.importers import samples
from tests.importers.samples import LINE_SAMPLES, SAMPLES, TEXT_SAMPLES, document, imported, lines
from tests.support.chat import asks, run, said, user
from tracekit.core.errors import FileError
from tracekit.importers.files import inputs, streams
from tracekit.importing.files import import_files

VARIANTS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16-be": lambda data: data.decode().encode("utf-16-be"),
    "utf-16-le": lambda data: data.decode().encode("utf-16-le"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "utf-32-be": lambda data: data.decode().encode("utf-32-be"),
    "blank-lines": lambda data: b"\n\n" + data + b"\n \n",
    "gzip": lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]),
    "zstd": lambda data: zstandard.compress(data[:50]) + zstandard.compress(data[50:]),
}


@pytest.mark.parametrize("name", TEXT_SAMPLES)
def test_a_file_in_any_encoding_or_layout_is_the_same_run(tk, name):
    forms = {"clean": SAMPLES[name]} | {kind: change(SAMPLES[name]) for kind, change in VARIANTS.items()}
    records = LINE_SAMPLES.get(name)
    if records:
        forms |= {
            "array": document(records),
            "one-line": lines([records]),
            "pretty": b"\n".join(map(document, records)),
        }
    summary = import_files(tk.project, [tk.write(kind, data) for kind, data in forms.items()])
    assert (summary.added, summary.updated, summary.already_there) == (1, 0, len(forms) - 1)


@pytest.mark.parametrize("name", ["har", "tau2", "inspect", "otel", "claude-code"])
def test_a_file_is_read_across_blocks(tk, monkeypatch, name):
    [whole] = imported(tk, SAMPLES[name])
    monkeypatch.setattr(streams, "BLOCK_BYTES", 7)
    assert import_files(tk.project, [tk.path / "input"], format=name).already_there == 1
    assert whole.reply == samples.REPLY


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["", "\n", "[]"])
def test_an_empty_file_holds_no_runs(tk, capsys, text, encoding):
    assert imported(tk, text.encode(encoding)) == []
    assert "input holds no runs" in capsys.readouterr().err


def test_sloppy_json_is_read(tk):
    line = json.dumps(run(user("\ud83d"), asks(("f", '{"a": ')), said("ok"), facts={"score": float("nan")}))
    [read] = imported(tk, line.encode())
    assert (read.messages[0].text, read.calls[0].arguments, read.facts) == ("\ufffd", '{"a": ', {"score": None})


@pytest.mark.parametrize("name", LINE_SAMPLES)
def test_records_of_unknown_types_change_nothing(tk, name):
    [read] = imported(tk, [{"type": "novelty"}, *LINE_SAMPLES[name], {"type": "novelty"}])
    assert (read.reply, read.run.tool_calls, read.run.incomplete) == (samples.REPLY, 1, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SAMPLES["claude-code"][:-20], "input:6: not valid JSON: it is cut short"),
        (SAMPLES["chat"][:-20], "input:1: not valid JSON: it is cut short"),
        (SAMPLES["chat"] + b"\n" * 5000 + b"oops\n", "input:5002: not valid JSON"),
        (SAMPLES["chat"] + b"oops\n", "input:2: not valid JSON: expecting value"),
        (SAMPLES["chat"].decode().encode("cp1252"), "input:1: not UTF-8"),
        (SAMPLES["har"].replace(b'"time": 1000,', b'"time": 1000', 1), "input:8: not valid JSON: expecting ','"),
        (lines([run({"role": "asistant"})]), "input:1: message 1 has the role 'asistant'; did you mean 'assistant'"),
        (lines([run(asks(("", {})))]), "input:1: message 1 has a tool call with no name"),
        (lines([run(said("a"), trial=0)]), r"input:1: .*\$.trial"),
        (gzip.compress(SAMPLES["chat"])[:-9], "input: its compressed data is cut short"),
        (zstandard.compress(SAMPLES["chat"])[:-9], "input: its compressed data is cut short"),
        (SAMPLES["inspect-eval"][:-30], "input: not a whole zip file"),
        (b"interactions:\n- request: {uri: [\n", "input:3: not valid YAML"),
        (b"name,age\n", "input: its format is not recognised"),
        (b'{"messages": [], "facts": {"a": ' + b"[" * 300 + b"]" * 300 + b"}}", "input:1: .* limit of 200 levels"),
        (b'{"messages": ' + b"[" * 100_000, "input:1: .* limit of 200 levels"),
        (b"interactions:\n- " + b"[" * 300 + b"]" * 300, "input:2: .* limit of 200 levels"),
        (zstandard.compress(SAMPLES["chat"] + b" " * (9 << 20)), "input: it expands past the limit"),
        (samples.inspect_archive(b" " * (9 << 20)), "input: it expands past the limit"),
        (
            b"a0: &a0 [x]\n"
            + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(60))
            + b"interactions:",
            "aliases expand past the limit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_broken_is_named_and_nothing_is_stored(tk, content, message):
    with pytest.raises(FileError, match=message):
        imported(tk, content)
    assert not [path for path in tk.path.rglob("*") if ".trace" in path.name]


def test_skip_bad_imports_the_rest_and_counts(tk):
    tk.write("runs.jsonl", b'{"messages": [{"ro\n' + SAMPLES["chat"] + b"7\n")
    tk.write("session.jsonl", SAMPLES["claude-code"][:-20])
    stderr = tk("import", "runs.jsonl", "session.jsonl", "--skip-bad", status=0).stderr
    assert all(
        words in stderr for words in ("runs.jsonl:1:", "runs.jsonl:3:", "Imported 2 runs", "skipped 3 bad records")
    )
    assert [read.run.incomplete for read in tk.transcripts()] == [None, "1 line of its file could not be read"]


def test_a_line_past_the_limit_spoils_no_other(tk, monkeypatch, capsys):
    monkeypatch.setattr(inputs, "MAX_RECORD_BYTES", 100)
    runs = imported(tk, [run(said("a")), run(said("b" * 500)), run(said("c"))], skip_bad=True)
    assert [read.reply for read in runs] == ["a", "c"]
    assert "input:2: a record is over the limit" in capsys.readouterr().err


def test_folders_and_standard_input_are_read_like_files(tk):
    tk.write("logs/README.md", "# Notes")
    tk.write("logs/deep/a.json.gz", gzip.compress(SAMPLES["atif"]))
    tk.write("logs/b.eval.gz", gzip.compress(SAMPLES["inspect-eval"]))
    stderr = tk("import", "logs", "-", input=SAMPLES["codex"].decode(), status=0).stderr
    assert "Imported 3 runs" in stderr and "passed over 1 file in no known format: logs/README.md" in stderr
