"""What the keys of results and of a judge's answers cover, and what counts as an edit."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.chat import run, said, system, user
from tests.support.environment import ROOT
from tests.support.traffic import chat, store_traffic
from tests.support.upstream import Says
from tracekit.core.errors import TracekitError
from tracekit.grading.evaluator import Evaluator
from tracekit.project.judging import ask_judge
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING
from tracekit.upkeep.labelling import label_runs
from tracekit.upkeep.scrubbing import scrub

RUN = run(user("go"), said("Done."))
PASSES = "scenario: s\nchecks:\n  - replies: true\n"
FAILS = PASSES + "  - calls_tool: search\n"
ROLES = '[roles]\ncustomer = "You play"'


def flips(tk):
    return [(flip.before, flip.verdict) for flip in tk.grade().flips]


def test_a_fresh_install_has_the_same_key_until_its_code_differs(tk):
    def key(folder):
        source = "from tracekit.core.keys import cache_key; print(cache_key(code=['core']))"
        return subprocess.run([sys.executable, "-Bc", source], cwd=folder, check=True, capture_output=True).stdout

    shutil.copytree(ROOT / "tracekit/core", tk.path / "tracekit/core", copy_function=shutil.copy)
    tk.write("tracekit/__init__.py", "")
    assert key(tk.path) == key(ROOT)
    tk.write("tracekit/core/version.py", "")
    assert key(tk.path) != key(ROOT)


def test_a_checkout_elsewhere_reuses_the_cache(tk, monkeypatch):
    tk.add(RUN)
    tk.grader(FAILS)
    tk.grade()
    for name in ("traces", "graders"):
        shutil.copytree(tk.path / name, tk.path / "other" / name, copy_function=shutil.copy)
    monkeypatch.setattr("tracekit.index.decoding.decode_home", None)
    monkeypatch.setattr(Evaluator, "evaluate", None)
    [result] = Project("other/traces", "other/graders").grade().selected
    assert (result.verdict, result.checks[0].path) == ("fail", "other/graders/main.yaml")


def test_the_index_follows_the_versions_of_prices_and_plugins(tk, monkeypatch):
    tk.add(RUN)
    keys = []
    sites = [
        {},
        {"unrelated-1.dist-info/entry_points.txt": "[console_scripts]\nx = x:main"},
        {"genai_prices-99.dist-info/METADATA": ""},
        {"own-1.dist-info/entry_points.txt": "[tracekit.importers]\nown = own_format"},
        {"own-2.dist-info/entry_points.txt": "[tracekit.importers]\nown = own_format"},
        {"own_format.py": "EDITED = True"},
    ]
    for number, files in enumerate(sites):
        for name, content in files.items():
            tk.write(f"site{number}/{name}", content)
        monkeypatch.syspath_prepend(tk.path / f"site{number}")
        keys += tk.project.catalog.shard_keys
    assert keys[0] == keys[1] and len(set(keys)) == 5


def test_comments_and_layout_are_no_edit(tk):
    tk.add(RUN)
    tk.grader("def check(run):\n    return True", "own.py")
    for text in (PASSES, FAILS + "  - python: own.py:check"):
        tk.grader(text)
        tk.grade()
    tk.grader("# Why.\n- {checks: [replies: true, calls_tool: 'search', python: own.py:check], scenario: s}")
    tk.grader('def check(run):\n    """Why."""\n    return (True)  # always\n', "own.py")
    tk.grader("# To do.", "later.yaml")
    assert flips(tk) == [("pass", "fail")]
    tk.grader("def check(run):\n    return False", "own.py")
    assert flips(tk) == []


@pytest.mark.parametrize("file", ["main.yaml", "other.yaml", None])
def test_scrub_keeps_the_baseline_but_not_the_secret(tk, file):
    secret = "open-sesame-42"
    tk.add(run(user(secret), said("Done.")))
    naming_it = f"\n---\n{{scenario: other, checks: [reply_mentions_none: [{secret}]]}}"
    if file == "other.yaml":
        tk.grader(naming_it, file)
    for text in (PASSES, FAILS):
        tk.grader(text + naming_it if file == "main.yaml" else text)
        tk.grade()
    for _ in range(2):
        scrub(tk.project, [secret])
    assert b"sesame" not in tk.stored_bytes()
    assert flips(tk) == flips(tk) == [("pass", "fail")]


@pytest.fixture
def ask(tk, upstream):
    """Ask a judge, which gives its own name as the label, and return how many questions it got."""
    upstream.model = lambda request: Says(request["model"])
    agent = chat([system("You help."), user("hi")], said("Hello."))
    store_traffic(tk, chat([system("You play a customer."), user("begin")], said("hi")), agent)
    tk.grader("{scenario: s, checks: [judge: {rubric: Polite}]}")
    return lambda name: ask_judge(tk.project, f"openai/{name}", EVERYTHING).questions


def verdict(tk):
    [result] = tk.project.grade().selected
    return result.verdict


def test_the_judge_in_the_settings_counts_or_else_the_last_named(tk, ask):
    tk.write("tracekit.toml", ROLES)
    assert (ask("fail"), ask("pass"), verdict(tk)) == (1, 1, "pass")
    assert (ask("fail"), verdict(tk)) == (0, "fail")
    shutil.rmtree(tk.path / "traces/.cache")
    files = tk.project.store.files("_judge", ".jsonl")
    assert (verdict(tk), ask("fail"), tk.project.store.files("_judge", ".jsonl")) == ("fail", 0, files)
    for judge, expected in (("openai/pass", "pass"), ("openai/unasked", "unknown")):
        tk.write("tracekit.toml", f'judge = "{judge}"\n{ROLES}')
        assert verdict(tk) == expected
    tk.write("tracekit.toml", 'judge = "gpt-4o"')
    with pytest.raises(TracekitError, match=r"tracekit\.toml.*PROVIDER/MODEL"):
        verdict(tk)


def test_a_pass_is_asked_again_after_a_scrub_and_the_judge_is_told_of_the_redaction(tk, ask, upstream):
    tk.write("tracekit.toml", ROLES)
    assert (ask("fail"), ask("pass"), verdict(tk)) == (1, 1, "pass")
    scrub(tk.project, ["You help"])
    assert "run `tracekit grade --judge openai/pass` to ask again" in tk("grade").stdout
    assert (verdict(tk), ask("pass"), verdict(tk), ask("pass")) == ("unknown", 1, "pass", 0)
    assert (ask("fail"), verdict(tk)) == (0, "fail")

    upstream.model = lambda request: Says("cannot tell" if "stands for a secret" in str(request) else "pass")
    assert (ask("careful"), verdict(tk), ask("careful")) == (1, "unknown", 0)


def test_no_pass_counts_once_a_secret_is_scrubbed_from_the_reply(tk, ask):
    tk.write("tracekit.toml", ROLES)
    ask("pass")
    tk.write("tracekit.toml", f"{ROLES}\n[secrets]\npatterns = ['Hello', 'You help']")
    scrub(tk.project)
    assert (verdict(tk), ask("pass")) == ("unknown", 0)


def test_an_answer_counts_only_for_what_the_judge_was_shown(tk, ask):
    tk.write("tracekit.toml", ROLES)
    assert (ask("pass"), verdict(tk)) == (1, "pass")
    tk.write("tracekit.toml", '[roles]\ncustomer = "You help"')
    assert verdict(tk) == "unknown"
    tk.write("tracekit.toml", ROLES.replace("customer", "renamed"))
    assert verdict(tk) == "pass"
    label_runs(tk.project, [tk.project.catalog.runs[0].id], facts={"final_reply": "Go away."})
    assert (verdict(tk), ask("pass"), verdict(tk)) == ("unknown", 1, "pass")


def test_an_answer_that_does_not_say_what_was_shown_counts_and_is_then_tied_to_it(tk, ask):
    tk.write("tracekit.toml", ROLES)
    ask("pass")
    [file] = (tk.path / "traces/_judge").iterdir()
    answer = json.loads(file.read_text())
    del answer["shown"]
    file.write_text(json.dumps(answer))
    assert (verdict(tk), ask("pass"), verdict(tk)) == ("pass", 0, "pass")
    tk.write("tracekit.toml", '[roles]\ncustomer = "You help"')
    assert verdict(tk) == "unknown"
