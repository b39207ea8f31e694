"""This module reads from a call's result which of its acts took place, and how its tests ended."""

import posixpath
import re
from collections import Counter

from msgspec.structs import replace

from tracekit.core.acts import UNKNOWN_COMMAND, Act, Occurrence
from tracekit.core.transcript import Call
from tracekit.transcripts.acts import results

# How the agents say, in a result's first line, that a person, a rule or a hook stopped the call.
_REFUSAL = re.compile(
    r".{0,300}?(?:"
    r"requires? (?:\w+ )?approval|requested permissions to|doesn't want to (?:proceed|take this action)"
    r"|[Pp]ermission (?:to|for) .{1,200} denied|(?:was|were) (?:blocked|denied|rejected)|PreToolUse:"
    r"|rejected (?:by user|permission)|(?:denied|blocked) by policy|Operation Cancelled|specified a rule which prevents"
    r"|<tool_use_error>"
    r'|"isReadonly":)'  # only a refusal of Cursor's has this key
)
_FILE_NOT_READ = re.compile(r"ERROR:\n|(?:Error: )?File (?:not found|does not exist|\S+ not found)")
_NOT_FOUND_EXIT_CODE = 127

_COMPLAINT = re.compile(
    r"[Nn]o such file or directory|not found|can't cd to|Permission denied|Is a directory"
    r"|No module named|Failed to spawn"
)
# Who or what a line of error is about, as in `sed: ...` or `bash: line 1: cd: ...`.
_SUBJECT_OF_LINE = re.compile(
    r"^(?:Output: )?(?:\S{0,40}sh: ?(?:(?:line )?\d+: )?|\(eval\):)?([^\s:]{1,200}):", re.MULTILINE
)
_MAX_COMPLAINT_LENGTH = 500
_NAME_IN_COMPLAINT = re.compile(r"""[^\s:'"`]+""")
_MISSING_PROGRAM = re.compile(
    r"(?:command not found: |: No module named |Failed to spawn: `)([\w.-]+)`?$"
    r"|sh: (?:(?:line )?\d+: )?(\S+): (?:command not found|not found|No such file or directory)$"
)

_PYTEST_SUMMARY = re.compile(
    r"^(?:Output: |Stdout: )?(?:=+ )?(no tests ran|\d+ [a-z]+(?:, \d+ (?:subtests )?[a-z]+)*)"
    r" in [\d.]+(?:s| seconds)\b",
    re.MULTILINE,
)
# With one of these, pytest fails although its summary may count only passes.
_PYTEST_GAVE_UP = re.compile(r"Required test coverage .{1,20} not reached|!!!!! |INTERNALERROR")


def with_outcomes(call: Call, acts: list[Act], result: str) -> list[Act]:
    """Settle what the text of a call left open about its acts."""
    if not any(act.kind == "run" for act in acts):
        has_failed = call.ok is False or (call.ok is None and bool(_FILE_NOT_READ.match(result)))
        return [_with_occurrence(act, "no") for act in acts] if has_failed else acts

    has_failed_without_code = call.ok is False and call.exit_code is None
    is_one_remark = call.ok is None and "\n" not in result.strip()
    if (has_failed_without_code or is_one_remark) and _REFUSAL.match(result):
        return [_with_occurrence(act, "no") for act in acts]
    if has_failed_without_code:
        acts = [_with_occurrence(act, "maybe") for act in acts]
    else:
        acts = _settled(call, acts, _Complaints(result))
    return _with_pytest_summaries(acts, result)


def with_outcomes_of_script(call: Call, acts: list[Act], script: Call, *, is_its_only_call: bool) -> list[Act]:
    """Settle the acts of a call that a script made in Codex's code mode, where only the script has a result."""
    output = results.output_of_script(script.result or "")
    if call.exit_code is None and output.startswith(("Script failed", "Script terminated")):
        acts = [_with_occurrence(act, "maybe") for act in acts]  # the script may not have got that far
    return with_outcomes(call, acts, output) if is_its_only_call else acts


def _with_occurrence(act: Act, occurrence: Occurrence) -> Act:
    return act if act in UNKNOWN_COMMAND else replace(act, took_place=occurrence)


class _Complaints:
    """The error lines in a result, such as `cat: a.py: No such file or directory`."""

    def __init__(self, result: str) -> None:
        self._subjects = set(_SUBJECT_OF_LINE.findall(result))
        self._missing_programs: Counter[str] = Counter()
        self._missing_files: set[tuple[str, str]] = set()  # each after the program that complained
        if _COMPLAINT.search(result):
            for line in result.splitlines():
                if len(line) <= _MAX_COMPLAINT_LENGTH and _COMPLAINT.search(line):
                    self._add(line.removeprefix("Output: "))

    def _add(self, line: str) -> None:
        names = [posixpath.basename(name) for name in _NAME_IN_COMPLAINT.findall(line)]
        self._missing_files.update((names[0], name) for name in names[1:])
        missing = _MISSING_PROGRAM.search(line)
        if missing:
            self._missing_programs[posixpath.basename(missing[1] or missing[2])] += 1

    def is_about(self, words: tuple[str, ...]) -> bool:
        """Say whether a line is about a command. The shell names only the file that `source` couldn't find."""
        return not self._subjects.isdisjoint(words[:2] if words[0] in ("source", ".") else words[:1])

    def take_missing_program(self, program: str) -> bool:
        """Say whether a program wasn't found. Each line counts once, as in `pytest || python -m pytest`."""
        self._missing_programs[program] -= 1
        return self._missing_programs[program] >= 0

    def lacks_file(self, program: str, path: str) -> bool:
        return (program, posixpath.basename(path)) in self._missing_files


def _settled(call: Call, acts: list[Act], complaints: _Complaints) -> list[Act]:
    settled = []
    program = ""
    has_complaint = False
    follows_complaint = False  # an earlier command than the current one complained
    # The words of a command that wasn't found. What it would have run comes next, as `pytest` after `uv run pytest`.
    missing_words: set[str] = set()
    for act in acts:
        if act.kind == "run":
            follows_complaint = has_complaint
            has_complaint = has_complaint or complaints.is_about(act.words)
            program = act.words[0]
            is_missing = program in missing_words or complaints.take_missing_program(program)
            missing_words = set(map(posixpath.basename, act.words[1:])) if is_missing else set()
        else:
            is_missing = complaints.lacks_file(program, act.path)

        occurrence = act.took_place
        if call.ok and call.exit_code == 0 and act.status != "hidden":
            occurrence = "yes"
        elif is_missing or (call.exit_code == _NOT_FOUND_EXIT_CODE and act.status == "same"):
            occurrence = "no"
        elif occurrence == "likely":
            occurrence = "maybe" if follows_complaint else "yes"
        elif occurrence == "if-ok":
            occurrence = "yes" if call.exit_code == 0 or (call.ok and act.status != "hidden") else "maybe"
        settled.append(_with_occurrence(act, occurrence))
    return settled


def _with_pytest_summaries(acts: list[Act], result: str) -> list[Act]:
    """Give each run of pytest the outcome in its last line, since agents so often pipe it into `tail`."""
    places = [place for place, act in enumerate(acts) if _runs_pytest(act)]
    summaries = _PYTEST_SUMMARY.findall(result) if places else []
    if len(summaries) == 1 and _are_alternatives([acts[place] for place in places]):
        places = places[-1:]
    if not summaries or len(summaries) != len(places) or _may_print_another_summary(acts):
        return acts
    acts = list(acts)
    has_given_up = bool(_PYTEST_GAVE_UP.search(result))
    for place, summary in zip(places, summaries, strict=True):
        ok = None
        if re.search(r"\d (?:failed|error)|no tests ran", summary):
            ok = False
        elif " passed" in summary and not has_given_up:
            ok = True
        acts[place] = replace(acts[place], took_place="yes", printed_ok=ok)
    return acts


def _runs_pytest(act: Act) -> bool:
    return act.words[:1] == ("pytest",) and act.took_place != "no" and "--version" not in act.words


def _are_alternatives(runs: list[Act]) -> bool:
    """Say whether some runs are ways to start the same tests, as in `python -m pytest || python3 -m pytest`."""
    return all(run.words == runs[0].words and run.took_place == "maybe" for run in runs[1:])


def _may_print_another_summary(acts: list[Act]) -> bool:
    """Say whether a summary may come from an old log, or from the command's own text."""
    written = {act.path for act in acts if act.kind == "edit"}
    read = {act.path for act in acts if act.kind == "read"}
    reads_old_log = any(not path.endswith(".py") for path in read - written)
    return reads_old_log or any(_PYTEST_SUMMARY.search(word) for act in acts for word in act.words)
