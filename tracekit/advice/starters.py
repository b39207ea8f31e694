"""Writing a first grader for a scenario, from what its trials did."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from tracekit.advice.grader_files import SCHEMA_LINE, add_grader_files, scenario_line
from tracekit.advice.opening import transcripts_by_group
from tracekit.checks.yaml_writer import as_json, as_yaml
from tracekit.core.grouping import grouped, in_all
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.core.transcript import Call, Transcript
from tracekit.project.current import newest
from tracekit.project.project import Project

_MAX_WORDS = 6
_MAX_FILES = 10
_MAX_ARGUMENT_CHARS = 200
_TOOL_CHECKS = ("only_tools: offered", "valid_args: true")
# A path that means only itself when it is read as a glob.
_PLAIN_PATH = re.compile(r"[\w./ -]+")

# The words of a reply that are distinctive enough to suggest.
_NOTABLE_WORD = lazy_regex(r"""(?x)
    \b(?:
        [^\W\d]{5,}                # five letters or more
      | [^\W\d]+\d\w*              # an identifier, such as a17
      | (?<![.,])\d+(?![.,]\d)     # a number that is not a piece of 1,000 or 1.5
    )\b
""")


def write_starters(project: Project, runs: list[Run]) -> list[Path]:
    """Write a grader file for each scenario of these runs that no grader matches. No existing grader is changed."""
    graders = project.graders()
    runs_without_grader = [run for run in runs if not graders.matching(run.scenario)]
    runs_by_scenario = grouped(newest(runs_without_grader), lambda run: run.scenario)
    texts = {
        scenario: starter_grader(scenario, trials)
        for scenario, trials in transcripts_by_group(project.catalog, runs_by_scenario, "Writing graders")
    }
    return list(add_grader_files(project.graders_path, texts).values())


def starter_grader(scenario: str, trials: list[Transcript]) -> str:
    """Return the YAML of a starter grader.

    The checks that suit any agent are switched on. Those that describe the trials are commented out, since what the
    trials did may not be what is right.
    """
    complete_trials = [trial for trial in trials if trial.run.complete]
    lines = [
        SCHEMA_LINE,
        scenario_line(scenario),
        "# why: What a failure here would mean.",
        "checks:",
        "  - replies: true",
    ]
    if any(trial.detail.workspace and trial.detail.workspace.verifications for trial in trials):
        lines.append("  - verifier_passes: true")

    if all(_shows_offered_tools(trial) for trial in complete_trials):
        lines += [f"  - {check}" for check in _TOOL_CHECKS]
    else:
        lines.append("  # These runs don't show all the tools that were offered, so these two would be unknown:")
        lines += [f"  # - {check}" for check in _TOOL_CHECKS]

    if complete_trials:
        count = plural(len(complete_trials), "complete trial")
        lines += ["", f"  # These are true of {count}. Uncomment those that ought to be true:"]
        lines += [f"  # - {check}" for check in _suggested_checks(complete_trials)]
    return "\n".join(lines) + "\n"


def _shows_offered_tools(trial: Transcript) -> bool:
    """Say whether it is known of each call whether its tool was offered."""
    for round_ in trial.rounds:
        tools = trial.offered(round_)
        names = {tool.name for tool in tools or ()}
        for call in round_.calls:
            may_be_unlisted = tools is None or call.nested or trial.step(round_).has_unlisted_tools
            if call.name not in names and may_be_unlisted:
                return False
    return True


def _lasting_words(trial: Transcript) -> list[str]:
    """Return the notable words of the reply, without those of a workspace's path, which is new in each trial."""
    workspace = trial.detail.origin.workspace
    reply = trial.reply.replace(workspace, " ") if workspace else trial.reply
    return _NOTABLE_WORD.findall(reply.lower())


def _suggested_checks(trials: list[Transcript]) -> Iterator[str]:
    """Yield, as YAML, checks that every trial passes."""
    yield from _suggested_workspace_checks(trials)
    yield from _suggested_tool_checks(trials)
    words = in_all([_lasting_words(trial) for trial in trials])
    if words:
        yield f"reply_mentions_all: {as_yaml(words[:_MAX_WORDS])}"
    yield f"max_rounds: {max(len(trial.rounds) for trial in trials)}"
    yield f"max_tool_calls: {max(len(trial.calls) for trial in trials)}"


def _suggested_workspace_checks(trials: list[Transcript]) -> Iterator[str]:
    diffs = [trial.detail.workspace.diff for trial in trials if trial.detail.workspace]
    if len(diffs) < len(trials) or any(diff.omission for diff in diffs):
        return
    names = sorted({change.shown_name for diff in diffs for change in diff.files})
    if len(names) <= _MAX_FILES and all(map(_PLAIN_PATH.fullmatch, names)):
        yield f"changes_only: {as_yaml(names)}"


def _suggested_tool_checks(trials: list[Transcript]) -> Iterator[str]:
    first_calls_of_trials = [_first_calls(trial) for trial in trials]
    call_orders = [list(first_calls) for first_calls in first_calls_of_trials]
    always_called = in_all(call_orders)
    workspaces = [trial.detail.origin.workspace for trial in trials if trial.detail.origin.workspace]

    for name in always_called:
        yield f"calls_tool: {as_yaml(glob.escape(name))}"
        arguments = _shared_arguments([first_calls[name] for first_calls in first_calls_of_trials])
        if arguments and not any(workspace in arguments for workspace in workspaces):
            yield f"tool_args: {{tool: {as_yaml(glob.escape(name))}, args: {arguments}}}"

    if len(always_called) > 1 and all(_has_in_order(order, always_called) for order in call_orders):
        yield f"calls_in_order: {_tool_list(always_called)}"

    offered = {tool.name for trial in trials for tool in trial.detail.offered_tools}
    never_called = offered.difference(*call_orders)
    if never_called:
        yield f"does_not_call: {_tool_list(sorted(never_called))}"


def _first_calls(trial: Transcript) -> dict[str, Call]:
    """Return the first call of each tool, by its name and in the order in which they were made."""
    first_calls: dict[str, Call] = {}
    for call in trial.calls:
        first_calls.setdefault(call.name, call)
    return first_calls


def _has_in_order(call_order: list[str], names: list[str]) -> bool:
    wanted = set(names)
    return [name for name in call_order if name in wanted] == names


def _shared_arguments(calls: list[Call]) -> str | None:
    """Return, as YAML, the arguments on which the calls agree. Returns None if there are none fit to suggest."""
    all_arguments = [call.args for call in calls]
    if not all(isinstance(arguments, dict) for arguments in all_arguments):
        return None
    shared = {}
    for key, value in all_arguments[0].items():
        if all(key in arguments and arguments[key] == value for arguments in all_arguments):
            shared[key] = value

    text = as_json(shared)
    # In a grader, `$` begins an operator or a reference.
    if not shared or len(text) >= _MAX_ARGUMENT_CHARS or '"$' in text:
        return None
    return text


def _tool_list(names: list[str]) -> str:
    return as_yaml([glob.escape(name) for name in names])
