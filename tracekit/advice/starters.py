"""Writing a first grader for a scenario, from what its trials did."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.grouping import grouped
from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.text import plural, printable
from tracekit.core.transcript import Call, Transcript
from tracekit.grading.schema import grader_schema
from tracekit.project.current import newest
from tracekit.project.project import Project
from tracekit.store.layout import folder_of

SCHEMA_FILE = ".schema.json"
_MAX_WORDS = 6
_MAX_ARGUMENT_CHARS = 200
_TOOL_CHECKS = ("only_tools: offered", "valid_args: true")

# The words of a reply that are distinctive enough to suggest.
_NOTABLE_WORD = r"""(?x)
    \b(?:
        [^\W\d]{5,}                # five letters or more
      | [^\W\d]+\d\w*              # an identifier, such as a17
      | (?<![.,])\d+(?![.,]\d)     # a number that is not a piece of 1,000 or 1.5
    )\b
"""


def write_starters(project: Project, runs: list[Run]) -> list[Path]:
    """Write a grader file for each scenario of these runs that no grader matches. No existing grader is changed."""
    folder = project.graders_path
    graders = project.graders()
    if folder.is_file():
        raise TracekitError(f"{folder} is a file, and starter graders go in a folder")
    runs_without_grader = [run for run in runs if not graders.matching(run.scenario)]
    trials_by_scenario = grouped(newest(runs_without_grader), lambda run: run.scenario)

    folder.mkdir(parents=True, exist_ok=True)
    (folder / SCHEMA_FILE).write_text(grader_schema())
    paths = []
    for scenario, trials in counted(trials_by_scenario.items(), "Writing graders", project.progress):
        path = _unused_path(folder, scenario)
        text = starter_grader(scenario, list(project.catalog.transcripts(trials)))
        write_whole(path, text.encode(), 0o666)
        paths.append(path)
    return paths


def _unused_path(folder: Path, scenario: str) -> Path:
    path = folder / f"{folder_of(scenario)}.yaml"
    while path.exists() or path.stem == "pins":
        path = path.with_stem(f"{path.stem}-starter")
    return path


def starter_grader(scenario: str, trials: list[Transcript]) -> str:
    """Return the YAML of a starter grader.

    The checks that suit any agent are switched on. Those that describe the trials are commented out, since what the
    trials did may not be what is right.
    """
    complete_trials = [trial for trial in trials if trial.run.complete]
    lines = [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        f"scenario: {_yaml_text(scenario)}",
        "# why: What a failure here would mean.",
        "checks:",
        "  - replies: true",
    ]

    if all(_shows_offered_tools(trial) for trial in complete_trials):
        lines += [f"  - {check}" for check in _TOOL_CHECKS]
    else:
        lines.append("  # These runs don't show which tools were offered, so these two would be unknown:")
        lines += [f"  # - {check}" for check in _TOOL_CHECKS]

    if complete_trials:
        count = plural(len(complete_trials), "complete trial")
        lines += ["", f"  # True of all {count}. Switch on what ought to be true:"]
        lines += [f"  # - {check}" for check in _suggested_checks(complete_trials)]
    return "\n".join(lines) + "\n"


def _shows_offered_tools(trial: Transcript) -> bool:
    return all(trial.offered(round_) is not None for round_ in trial.rounds if round_.calls)


def _suggested_checks(trials: list[Transcript]) -> Iterator[str]:
    """Yield, as YAML, checks that every trial passes."""
    yield from _suggested_tool_checks(trials)
    words = _in_all([re.findall(_NOTABLE_WORD, trial.reply.lower()) for trial in trials])
    if words:
        yield f"reply_mentions_all: {_yaml_list(words[:_MAX_WORDS])}"
    yield f"max_rounds: {max(len(trial.rounds) for trial in trials)}"
    yield f"max_tool_calls: {max(len(trial.calls) for trial in trials)}"


def _suggested_tool_checks(trials: list[Transcript]) -> Iterator[str]:
    first_calls_of_trials = [_first_calls(trial) for trial in trials]
    call_orders = [list(first_calls) for first_calls in first_calls_of_trials]
    always_called = _in_all(call_orders)

    for name in always_called:
        yield f"calls_tool: {_yaml_text(name)}"
        arguments = _shared_arguments([first_calls[name] for first_calls in first_calls_of_trials])
        if arguments:
            yield f"tool_args: {{tool: {_yaml_text(name)}, args: {arguments}}}"

    if len(always_called) > 1 and all(_has_in_order(order, always_called) for order in call_orders):
        yield f"calls_in_order: {_yaml_list(always_called)}"

    never_called = _offered_tools(trials).difference(*call_orders)
    if never_called:
        yield f"does_not_call: {_yaml_list(sorted(never_called))}"


def _first_calls(trial: Transcript) -> dict[str, Call]:
    """Return the first call of each tool, by its name and in the order in which they were made."""
    first_calls: dict[str, Call] = {}
    for call in trial.calls:
        first_calls.setdefault(call.name, call)
    return first_calls


def _offered_tools(trials: list[Transcript]) -> set[str]:
    names: set[str] = set()
    for trial in trials:
        for toolset in trial.detail.toolsets:
            names.update(tool.name for tool in toolset)
    return names


def _in_all(lists: list[list[str]]) -> list[str]:
    """Return the distinct items that every list has, in the order of the first list."""
    return [item for item in dict.fromkeys(lists[0]) if all(item in other for other in lists)]


def _has_in_order(call_order: list[str], names: list[str]) -> bool:
    return [name for name in call_order if name in names] == names


def _shared_arguments(calls: list[Call]) -> str | None:
    """Return, as YAML, the arguments on which the calls agree. Returns None if there are none fit to suggest."""
    all_arguments = [call.args for call in calls]
    if not all(isinstance(arguments, dict) for arguments in all_arguments):
        return None
    shared = {}
    for key, value in all_arguments[0].items():
        if all(key in arguments and arguments[key] == value for arguments in all_arguments):
            shared[key] = value

    text = _yaml_value(shared)
    # In a grader, `$` begins an operator or a reference.
    if not shared or len(text) >= _MAX_ARGUMENT_CHARS or '"$' in text:
        return None
    return text


def _yaml_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_yaml_text, texts))}]"


def _yaml_text(text: str) -> str:
    """Write text as YAML, with quotes unless it is a plain word."""
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text.lower() not in ("true", "false", "null")
    return text if is_plain else _yaml_value(text)


def _yaml_value(value: object) -> str:
    """Write a value as JSON, which is YAML once the characters that YAML forbids or takes for breaks are escaped."""
    text = printable(json.dumps(value, ensure_ascii=False))
    return re.sub("[\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text)
