"""The manual's commands are run, and what it shows is what they print."""

import gzip
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.importers.samples import SAMPLES
from tests.support.chat import run, said
from tests.support.environment import ROOT
from tests.support.upstream import Says
from tracekit.cli import COMMANDS
from tracekit.core.settings import load_settings

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
GENERATED = runpy.run_path(str(ROOT / "docs/generate.py"))["GENERATED"]


def blocks(page, *kinds):
    found = re.findall(r"^```([^\n]*)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    return [text for kind, text in found if kind in kinds]


# The tutorial has tests of its own.
WITH_COMMANDS = [page for page in PAGES if blocks(page, "sh") and page.stem != "tutorial"]


# The examples fail runs on purpose, and `browse` has no terminal here. Any other status is noted in the output, since a
# pipeline would hide it from `sh -e`.
GUARD = """
exec 3>&1
tracekit() {
    status=0
    command tracekit "$@" || status=$?
    case "$1 $status" in
        *" 0" | "grade 1" | "report 1" | "audit 1" | "compare 1" | "timing 1" | "run 1" | "browse 2") ;;
        *) echo "UNEXPECTED: tracekit $1 exited with $status" >&3 ;;
    esac
}
"""


def shell(script, folder):
    identity = {
        f"GIT_{who}_{what}": "tests@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    env = os.environ | identity | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", GUARD + script],
        input="y\n",
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0 and "UNEXPECTED" not in done.stdout, done.stdout
    return done.stdout


@pytest.fixture
def clone(tk):
    tk.path /= "clone"
    tk.write(".venv/bin/activate", "")
    tk.copy_shipped()
    return tk.path


@pytest.mark.parametrize("script", ["tracekit list", "tracekit list | cat", "tracekit grade >/dev/null"])
def test_a_crash_in_an_example_is_noticed(tk, clone, monkeypatch, script):
    monkeypatch.setenv("PYTHONPATH", tk.sabotage("tracekit.index.catalog", "Catalog.open", "KeyError('oops')"))
    with pytest.raises(AssertionError, match="exited with 70"):
        shell(script, clone)


def test_the_tutorial_prints_what_it_shows_with_no_key(clone, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    printed = shell("".join(blocks("docs/tutorial.md", "sh", "sh offline")), clone)
    assert [line for line in "".join(blocks("docs/tutorial.md", "text")).splitlines() if line not in printed] == []


def test_the_tutorial_works_with_a_live_model(clone, upstream):
    upstream.model = lambda request: Says(
        "It is not in stock." if request["messages"][2:] else "",
        [("stock_level", {"item": "pump"})] * (not request["messages"][2:]),
    )
    printed = shell("".join(blocks("docs/tutorial.md", "sh", "sh live")), clone)
    assert (
        "4 flips" in printed and "Replayed 8 exchanges in 4 starts: no miss" in printed and len(upstream.received) == 8
    )


def test_the_demo_prints_what_the_readme_and_the_page_on_fixing_show(clone):
    printed = shell("sh examples/demo.sh", clone)
    assert printed.endswith("no miss\n")
    for shown in (blocks("README.md", "console")[0], blocks("docs/fixing.md", "text")[0]):
        # A page may leave lines out, but those that it shows are whole and in order.
        remaining = iter(printed.splitlines())
        assert [line for line in shown.splitlines() if line not in remaining] == []


@pytest.fixture
def examples_world(tk, clone, upstream, monkeypatch):
    """The files, recordings and variables that the pages' examples speak of."""
    monkeypatch.setenv("HOME", str(clone))
    monkeypatch.setenv("LEAKED_TOKEN", "a-made-up-token")
    tk.write("agent.py", "from examples.agent import answer\nanswer('Hello')")
    tk.write(".claude/projects/shop/session.jsonl", SAMPLES["claude-code"])
    tk.write("logs/run.jsonl", SAMPLES["codex"])
    tk.write("results.json.gz", gzip.compress(SAMPLES["chat"]))
    tk.write("codex.jsonl", SAMPLES["codex-exec"])
    tk.grader("{scenario: '*', checks: [max_rounds: 9]}", "every-run.yaml")
    for name in ("nightly-0301", "last-week", "last-night"):
        tk.add(run(said(name), scenario="nightly"), name=name)


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.stem)
def test_a_pages_commands_run(tk, clone, examples_world, monkeypatch, page):
    script = "".join(blocks(page, "sh"))
    if missing := [program for program in ("curl", "jq") if f"{program} " in script and not shutil.which(program)]:
        pytest.skip(f"{missing[0]} is not installed")
    with tk.standing() if "$TRACEKIT_URL" in script else nullcontext() as recorder:
        monkeypatch.setenv("TRACEKIT_URL", recorder.url if recorder else "")
        assert shell("codex() { cat codex.jsonl; }\n" + script, clone)


def test_the_python_examples_run(tk, clone, upstream):
    agent = (
        "from examples.agent import answer\n\ndef run_my_agent(client):\n    answer('How many helmets are in stock?')\n"
    )
    in_a_notebook, in_a_block, in_a_test = blocks("docs/python.md", "python")
    tk.write("notebook.py", in_a_notebook)
    assert "stock_level" in shell("python notebook.py", clone)
    tk.write("block.py", agent + in_a_block)
    shell("python block.py", clone)
    ledger = "    return type('Ledger', (), {'balance': 5})\n"
    tk.write("test_agent.py", f"import pytest\nfrom openai import OpenAI\n{agent}{ledger}{in_a_test}")
    shell("python -m pytest test_agent.py --tracekit=record && python -m pytest test_agent.py", clone)
    assert tk.rows("select facts from runs where scenario = 'refund'") == [('{"balance":5}',)]
    assert len(upstream.received) == 1


def test_the_example_of_the_chat_format_is_imported(tk):
    [stored] = tk.add(json.loads(*blocks("docs/importing.md", "json")))
    assert (stored.title, stored.seconds) == ("refund #1", 4.2)


def test_the_scripted_example_has_current_runs(tk, clone):
    summary = tk.json("grade", "--graders", "examples/recall.yaml", "--store", "examples/recall-traces")["summary"]
    assert (summary["passed"], summary["failed"], summary["stale"]) == (1, 2, 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_options_settings_and_graders_are_real(tk, page):
    text, usage = page.read_text(), (ROOT / "docs/commands.md").read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
    for name, arguments in re.findall(r"(?:^|`|\$ |run: )tracekit ([a-z]+)( [^\n`]*)", text, re.M):
        own_options = re.findall(r" (--[a-z-]+)", re.split(" -- |#", arguments)[0])
        section = usage.partition(f"## {name}\n")[2].partition("\n## ")[0]
        assert name not in COMMANDS or [option for option in own_options if option not in section] == []
    for settings in blocks(page, "toml"):
        load_settings(tk.write("settings.toml", settings))
    for grader in (one for one in blocks(page, "yaml") if one.startswith("scenario:")):
        tk.grader(grader)
        assert tk.project.graders().all


@pytest.mark.parametrize("name", GENERATED)
def test_generated_files_are_current(name):
    assert (ROOT / "docs" / name).read_text() == GENERATED[name](), "run `make docs`"


def test_every_commands_help_has_an_example():
    sections = (ROOT / "docs/commands.md").read_text().split("\n## ")[1:]
    assert [re.search(r"Examples?:\n.*tracekit (\w+)", section)[1] for section in sections] == list(COMMANDS)
