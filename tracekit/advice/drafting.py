"""Drafting a check from a call or a reply, counting the stored runs that pass it, and adding it to the graders."""

import glob
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tracekit.advice.fix.edits.values import is_prose, literal
from tracekit.advice.fix.grader_file import grader_files
from tracekit.advice.fix.writing import FileEdit, edits_by_file, write_edits
from tracekit.advice.grader_files import SCHEMA_LINE, add_grader_files
from tracekit.advice.learning.lesson import Source
from tracekit.checks.compiler import Check
from tracekit.checks.kind import Context
from tracekit.checks.user_python.loading import UserCode
from tracekit.checks.values import canonical
from tracekit.checks.yaml_writer import as_yaml, mapping_item_lines
from tracekit.core import jsonish
from tracekit.core.errors import FileError, TracekitError
from tracekit.core.run import Run
from tracekit.core.transcript import Call, Transcript, fully_read
from tracekit.core.verdicts import Outcome, Verdict
from tracekit.grading.graders import Graders, read_graders
from tracekit.grading.yaml_reader import read_yaml
from tracekit.index.catalog import Catalog
from tracekit.project.project import Project

# These runs stay in memory from one count to the next. Any others are read again each time.
_MAX_RUNS_KEPT = 5000
_MAX_ROUNDS_READ_AHEAD = 50_000  # this bounds the memory that is spent on a guess
_MAX_EXAMPLES = 50
_MAX_ARGUMENT_LENGTH = 200
_MAX_VALUES_MENTIONED = 3
_COMMAND_WORDS = 2
_OPENING_WORDS = re.compile(r"\w[\w'’]{0,30}(?: \w[\w'’]{0,30}){0,4}")
_WORD = re.compile(r"\w+(?:[.,:-]\w+)*")
_NAME = re.compile(r"(?<=[a-z] )[A-Z][^\W\d]+\b")  # a word with a capital, within a sentence


def checks_for_call(call: Call) -> list[Source]:
    """Suggest checks that ask for a call like this one, and then checks that forbid it."""
    patterns: list[Any] = []
    for act in call.acts:
        if act.is_known and act.kind == "run":
            patterns.append({"runs": shlex.join(act.words[:_COMMAND_WORDS])})
        elif act.is_known:
            patterns.append({"edits" if act.kind == "edit" else "reads": act.path})
    tool = glob.escape(call.name)
    arguments = call.args if isinstance(call.args, dict) and not call.acts else {}
    stable = {name: value for name, value in arguments.items() if _may_recur(value)}
    if stable:
        patterns.append({"tool": tool, "args": literal(stable)})
    patterns = [*patterns[:2], tool]
    return [{kind: pattern} for kind in ("calls_tool", "does_not_call") for pattern in patterns]


def _may_recur(value: Any) -> bool:
    """Say whether another run could have the same argument, which it won't if that is the model's own wording."""
    return not is_prose(value) and len(str(value)) <= _MAX_ARGUMENT_LENGTH


def checks_for_reply(text: str, *, is_last: bool) -> list[Source]:
    """Suggest checks on the numbers, ids and names in something that the model said, and on its opening words."""
    values = [word for word in _WORD.findall(text) if len(word) > 1 and re.search(r"\d", word)]
    values = list(dict.fromkeys(values + _NAME.findall(text)))
    opening = _OPENING_WORDS.search(text)
    sources: list[Source] = []
    if values:
        sources.append({"reply_mentions_all": values[:_MAX_VALUES_MENTIONED]})
    if opening:
        sources += [{"reply_matches": opening[0]}, {"reply_not_matches": opening[0]}]
    if not is_last:
        sources = [source | {"text": "all"} for source in sources]
    return sources or [{"replies": True}]


def as_line(source: Source) -> str:
    """Write a check as the user would type it."""
    text = as_yaml(source)
    return text[1:-1] if len(source) == 1 else text


@dataclass
class Tally:
    """How the stored runs fare on a draft."""

    own_outcome: Outcome  # on the run that it was drafted from
    covered: Counter[Verdict] = field(default_factory=Counter)  # of the scenarios that it would be saved for
    stored: Counter[Verdict] = field(default_factory=Counter)
    examples: list[tuple[Run, Outcome]] = field(default_factory=list)  # covered runs that don't pass
    uncounted: int = 0

    def copy(self) -> "Tally":
        return replace(self, covered=self.covered.copy(), stored=self.stored.copy(), examples=self.examples.copy())


class Drafter:
    """Tries drafts of a check on the stored runs. Several threads may call `tallies` at once."""

    def __init__(self, graders: Graders, catalog: Catalog, transcript: Transcript) -> None:
        sources = graders.sources
        code = UserCode(sources.files_but_tables, sources.root, sources.tables)
        self._context = Context(folder="", code=code, judgements=graders.judgements)
        self._sources = sources
        self._catalog = catalog
        self._transcript = transcript
        self._kept: dict[str, Transcript] = {}

    def compile(self, text: str) -> Check:
        """Compile a line of YAML as a grader would. Raises TracekitError with what is wrong."""
        try:
            documents = read_yaml(text.strip().removeprefix("- ").encode(), "draft")
            if not documents or documents[0] is None:
                raise TracekitError("type a check, such as `calls_tool: search`")
            grader_text = as_yaml({"scenario": "*", "checks": [documents[0]]})
            [grader] = read_graders(grader_text.encode(), "draft", self._context, self._sources)
        except FileError as error:
            raise TracekitError(error.problem) from None
        return grader.checks[0]

    def usable(self, suggestions: list[Source]) -> list[str]:
        """Write suggestions as lines, but for those that don't compile: a run's value may look like an operator."""
        lines = []
        for line in dict.fromkeys(map(as_line, suggestions)):
            with suppress(TracekitError):
                self.compile(line)
                lines.append(line)
        return lines

    def tallies(self, check: Check, scenarios: str) -> Iterator[Tally]:
        """Try a check on every run, and yield the same growing tally after each, so that the caller can stop.

        The runs of the scenarios come first, so their count is whole even while a slow check goes on to the rest.
        """
        names = {run.scenario for run in self._catalog.runs}
        covered = {name for name in names if name == scenarios or fnmatchcase(name, scenarios)}
        runs = sorted(self._catalog.runs, key=lambda run: run.scenario not in covered)
        tally = Tally(check.test(self._transcript), uncounted=len(runs))
        for run in runs:
            outcome = check.test(self._open(run))
            tally.stored[outcome.verdict] += 1
            tally.uncounted -= 1
            if run.scenario in covered:
                tally.covered[outcome.verdict] += 1
                if outcome.verdict != "pass" and len(tally.examples) < _MAX_EXAMPLES:
                    tally.examples.append((run, outcome))
            yield tally

    def read_ahead(self) -> Iterator[None]:
        """Decode what the next draft may read, which takes far longer than to count. The caller can stop at any run."""
        rounds = 0
        for transcript in list(self._kept.values()):
            rounds += transcript.run.model_calls
            if rounds > _MAX_ROUNDS_READ_AHEAD:
                return
            fully_read(transcript)
            yield

    def _open(self, run: Run) -> Transcript:
        transcript = self._kept.get(run.id) or self._catalog.transcript(run)
        if len(self._kept) < _MAX_RUNS_KEPT:
            self._kept[run.id] = transcript
        return transcript


def add_check(project: Project, check: Check, scenarios: str, near: Run) -> list[FileEdit]:
    """Add a check for a scenario or a glob: to its grader, else in the file that grades `near`, else in a new file."""
    if not scenarios:
        raise TracekitError("name the scenarios that the check is for; * means all")
    graders = project.graders()
    own = [grader for grader in graders.all if grader.scenario == [scenarios] and grader.checks]
    for grader in own:
        for other in grader.checks:
            if canonical(other.source) == canonical(check.source):
                raise TracekitError(f"{grader.path}:{other.line} has that check already")
    # Another `reply_from` would give the check other verdicts than those that were counted.
    own = [grader for grader in own if not grader.reply_from]
    neighbours = [*own, *graders.matching(near.scenario), *(graders.all if project.graders_path.is_file() else [])]
    if not neighbours:
        return [_add_grader_file(project.graders_path, check, scenarios)]

    file = grader_files(graders, project.root)[neighbours[0].path]
    # A second document would make a JSON file YAML.
    is_one_json_object = isinstance(jsonish.loads_or(file.content.decode("utf-8-sig", "replace")), dict)
    if not own and is_one_json_object and project.graders_path.is_dir():
        return [_add_grader_file(project.graders_path, check, scenarios)]
    if own:
        patch = file.adding(own[0], scenarios, check.source, is_glob=True)
    else:
        patch = file.adding_grader(scenarios, check.source, is_glob=True)
    written = [canonical(one.source) for _, grader in file.reloaded([patch]) for one in grader.checks]
    if canonical(check.source) not in written:
        raise FileError(file.shown_path, None, "the check can't be written into this file as it is laid out")
    assert graders.sources.root is not None
    edits = list(edits_by_file([patch], graders.sources.root).values())
    write_edits(edits)
    return edits


def _add_grader_file(folder: Path, check: Check, scenarios: str) -> FileEdit:
    lines = [SCHEMA_LINE, f"scenario: {as_yaml(scenarios)}", "checks:", *mapping_item_lines(check.source, indent=2)]
    text = "\n".join(lines) + "\n"
    [path] = add_grader_files(folder, {scenarios: text}).values()
    return FileEdit(path.resolve(), str(path), before=None, after=text.encode())
