"""Whatever is edited, in whatever order, every command gives the verdicts that a grading with no cache gives."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from random import Random

import pytest
from typer.testing import CliRunner

from tests.support.chat import run, said, system, used, user
from tests.support.traffic import chat, store_traffic
from tests.support.upstream import Says
from tracekit.cli import build_app
from tracekit.project.judging import ask_judge
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.tui.state import StateLoader, ViewOptions
from tracekit.upkeep.labelling import label_runs
from tracekit.upkeep.pruning import prune
from tracekit.upkeep.scrubbing import scrub

WORDS = ["red", "green"]
SCENARIOS = ["a", "b", "c"]
BUILT_IN_CHECKS = [
    "reply_mentions_any: [red]",
    "reply_mentions_none: [green]",
    "calls_tool: search",
    "max_rounds: 1",
    "max_cost: 0.01",
    "fact: {reward: 1}",
    "judge: {rubric: Polite}",
]
# The parts of a grader with a table, each with its other version. One is edited at a time, so the rest stay cached.
CASE_PARTS = {
    "cell": WORDS,
    "blank_rows": ["", ",,\n"],
    "column": ["word", "other"],
    "limit": ["1", "2"],
    "given": ["[]", "[calls_tool: search]"],
    "when": ["[]", "[fact: {reward: 1}]"],
}
# Each compares the reply with a word that comes from somewhere else.
WORD_SOURCES = [
    "from words import WORD",
    "from outside_words import WORD",
    "WORD = (Path(__file__).parent / 'large.txt').read_text().strip()",
    "WORD = Path('data/word.txt').read_text()",
    "WORD = os.environ['WORD']",
]
SETTINGS = {
    "judge": ['judge = "openai/pass"', 'judge = "openai/fail"'],
    "failure_modes": ['failure_modes = ["over budget"]', 'failure_modes = ["wrong answer"]'],
    "roles": ['roles = {customer = "You play"}', 'roles = {customer = "You help"}'],
    "protocols": ['protocols = {"*" = "json-actions"}', 'protocols = {"*" = "native"}'],
    "prices": ['prices = {"*" = {input = 1, output = 1}}', 'prices = {"*" = {input = 9000, output = 1}}'],
}


class Editor:
    """Makes random changes to a project."""

    def __init__(self, tk, monkeypatch, seed, with_python):
        self.tk = tk
        self.monkeypatch = monkeypatch
        self.random = Random(seed)
        self.with_python = with_python
        self.settings = {}
        self.case_parts = {part: versions[0] for part, versions in CASE_PARTS.items()}
        self.recordings = 0

    def begin(self):
        for edit in (self.import_runs, self.record_run, self.edit_data, self.edit_graders, self.ask_judge):
            edit()
        self.edit_cases("cell")

    def shuffled_edits(self):
        """Return every kind of edit in a random order, so that even a short test has them all."""
        edits = [self.edit_graders, self.label, self.label, self.import_runs, self.record_run, self.upkeep]
        edits += [self.ask_judge] * 2
        if self.with_python:
            edits += [self.edit_data] * 5
        else:
            edits += [partial(self.edit_setting, key) for key in SETTINGS] * 2
            edits += [partial(self.edit_cases, part) for part in CASE_PARTS]
        self.random.shuffle(edits)
        return edits

    def edit_graders(self):
        for folder in ("one", "two"):
            checks = self.random.sample(BUILT_IN_CHECKS, 2 if self.with_python else 6)
            if self.with_python:
                names = [f"check{number}" for number in self.random.sample(range(len(WORD_SOURCES)), 3)]
                checks += [f"python: own.py:{name}" for name in names]
                functions = [
                    f"def check{number}(run):\n    {source}\n    return WORD in run.reply\n"
                    for number, source in enumerate(WORD_SOURCES)
                ]
                self.tk.grader("import os\nfrom pathlib import Path\n" + "".join(functions), f"{folder}/own.py")
            scenario = "'*'" if folder == "one" else self.random.choice(SCENARIOS)
            when = "[]" if folder == "one" else self.random.choice(["[]", "[replies: true]", "[fact: {reward: 1}]"])
            text = f"{{scenario: {scenario}, when: {when}, checks: [{', '.join(checks)}]}}"
            self.tk.grader(text, f"{folder}/main.yaml")

    def edit_cases(self, part):
        parts = self.case_parts
        parts[part] = next(version for version in CASE_PARTS[part] if version != parts[part])
        rows = "".join(f"{scenario},{parts['cell']},search\n" for scenario in SCENARIOS)
        self.tk.write("graders/table.csv", f"id,word,other\n{parts['blank_rows']}{rows}")
        checks = f"[reply_mentions_any: [$case: {parts['column']}], max_rounds: {parts['limit']}]"
        conditions = f"when: {parts['when']}, given: {parts['given']}"
        self.tk.grader(f"{{cases: table.csv, scenario: {{$case: id}}, {conditions}, checks: {checks}}}", "table.yaml")

    def edit_data(self):
        if not self.with_python:
            return
        is_first = not (self.tk.path / "data").exists()
        templates = {"lib/outside_words.py": "WORD = '%s'", "data/word.txt": "%s"}
        for folder in ("one", "two"):
            templates[f"graders/{folder}/large.txt"] = "%s" + " " * 1_100_000
            templates[f"graders/{folder}/words.py"] = "WORD = '%s'"
        for path, template in templates.items():
            # Mostly the graders' own small files stay as they are, so that only the others can make the difference.
            if is_first or self.random.random() < (0.2 if path.endswith("/words.py") else 0.7):
                self.tk.write(path, template % self.random.choice(WORDS))
        self.monkeypatch.setenv("WORD", self.random.choice(WORDS))

    def edit_setting(self, key):
        self.settings[key] = self.random.choice([line for line in SETTINGS[key] if line != self.settings.get(key)])
        self.tk.write("tracekit.toml", "\n".join(self.settings.values()))

    def import_runs(self):
        self.recordings += 1
        runs = []
        replies = [self.random.choice(WORDS), '{"tool": "search", "args": {}}']
        for scenario, text in zip(self.random.sample(SCENARIOS, 2), replies, strict=True):
            calls = self.random.choice([[], used("search")])
            reply = said(text)
            question = user(f"question {self.recordings} with hunter2-hunter2")
            runs.append(run(question, calls, reply, scenario=scenario, facts={"reward": self.random.randint(0, 1)}))
        self.tk.add(*runs, name=f"r{self.recordings}")

    def record_run(self):
        self.recordings += 1
        customer = chat([system("You play a customer."), user("begin")], said("hi"))
        agent = chat([system("You help."), user("hi")], said(self.random.choice(WORDS)))
        store_traffic(self.tk, customer, agent, scenario=f"wire{self.recordings}", recording=f"r{self.recordings}")

    def label(self):
        changes = [{"facts": {"reward": 0}}, {"facts": {"final_reply": "green"}}, {"facts": {"incomplete": True}}]
        change = self.random.choice([*changes, {"scenario": self.random.choice(SCENARIOS)}])
        label_runs(Project(), [self._some_run().id], **change)

    def ask_judge(self):
        ask_judge(Project(), self.random.choice(["openai/pass", "openai/fail"]), EVERYTHING)

    def upkeep(self):
        if self.random.random() < 0.5 and len(Project().catalog.runs) > 1:
            prune(Project(), [self._some_run()])
        else:
            scrub(Project(), ["hunter2-hunter2"])

    def _some_run(self):
        return self.random.choice(sorted(Project().catalog.runs, key=lambda run: (run.scenario, run.time)))


def command(*arguments):
    done = CliRunner().invoke(build_app(arguments[0]), [*arguments, "--format", "json"], catch_exceptions=False)
    return json.loads(done.stdout)


def by_grade():
    return {one["id"]: (one["verdict"], one["failure_mode"]) for one in command("grade", "--all")["runs"]}


def by_report():
    trials = [trial for scenario in command("report", "--all")["scenarios"] for trial in scenario["trials"]]
    return {trial["run"]: (trial["verdict"], trial["failure_mode"]) for trial in trials}


def by_list():
    return {one["id"]: (one["verdict"], one["failure_mode"]) for one in command("list")}


def by_browser():
    grading = StateLoader(Project()).load(ViewOptions(grouping="recording")).grading
    return {result.run.id: (result.verdict, result.failure_mode) for result in grading.selected}


def by_sql():
    """Return each run's verdict and failure mode, and its checks' verdicts and reasons."""
    query = """
        select id, r.verdict, failure_mode, list([v.verdict, reason] order by name) as checks
        from runs r join verdicts v on run = id group by all
    """
    return {row["id"]: (row["verdict"], row["failure_mode"], row["checks"]) for row in command("sql", query)}


def without_cache():
    """Grade a copy of the store run by run, with no cache and no module left over from an earlier grading."""
    shutil.rmtree("copy", ignore_errors=True)
    shutil.copytree("traces", "copy", ignore=shutil.ignore_patterns(".cache"))
    left_over = sys.modules.pop("outside_words", None)
    project = Project("copy")
    evaluator = project.evaluator()
    results = [evaluator.grade(transcript) for transcript in project.catalog.transcripts(project.catalog.runs)]
    if left_over:
        sys.modules["outside_words"] = left_over
    return {
        result.run.id: (
            result.verdict,
            result.failure_mode,
            [[check.verdict, check.outcome.reason] for check in sorted(result.checks, key=lambda check: check.name)],
        )
        for result in results
    }


@pytest.mark.parametrize(("seed", "with_python"), [(3, False), (2, True)])
def test_every_command_agrees_after_each_change(tk, upstream, monkeypatch, seed, with_python):
    upstream.model = lambda request: Says(request["model"])
    sys.modules.pop("outside_words", None)  # that of another seed's project
    Path("lib").mkdir()
    monkeypatch.syspath_prepend(tk.path / "lib")
    editor = Editor(tk, monkeypatch, seed, with_python)
    editor.begin()
    edits = editor.shuffled_edits()
    seen = set()
    by_grade()
    for step, edit in enumerate(edits):
        edit()
        # Grading part of the store first must make no difference either.
        Project().grade(Selection(scenario=editor.random.choice(SCENARIOS)))
        # `grade` refills the cache, so it comes last.
        commands = [*editor.random.sample([by_report, by_list, by_sql, by_browser], 4), by_grade]
        answers = {ask.__name__: ask() for ask in commands}
        expected = without_cache()
        assert answers.pop("by_sql") == expected, (step, edit)
        for name, answer in answers.items():
            assert answer == {run_id: result[:2] for run_id, result in expected.items()}, (name, step, edit)
        # The reasons and the flips agree too.
        assert command("grade", "--all") == command("grade", "--all", "--no-cache"), (step, edit)
        seen.update(verdict for *_, checks in expected.values() for verdict, _ in checks)
    assert seen == {"pass", "fail", "unknown"}
