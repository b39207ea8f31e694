"""The checks that tell some passing runs from some failing ones."""

from collections.abc import Iterator
from typing import Any

from tracekit.checks.answers import Judgements
from tracekit.checks.compiler import compile_check
from tracekit.checks.kind import Context
from tracekit.checks.user_code import UserCode
from tracekit.core.transcript import Transcript
from tracekit.grading.graders import is_glob


def separating_checks(passing: list[Transcript], failing: list[Transcript]) -> list[dict[str, Any]]:
    """Return checks that every passing run passes and some failing run fails, as a grader's mappings.

    Those that fail the most runs come first, and among equals the most natural.
    """
    if not passing:
        return []
    context = Context(folder="", code=UserCode({}, None), judgements=Judgements())
    separating = []
    for source in _candidates(passing, failing):
        test = compile_check(source, None, context).test
        caught = sum(test(run).verdict == "fail" for run in failing)
        if caught and all(test(run).verdict == "pass" for run in passing):
            separating.append((source, caught))
    return [source for source, _ in sorted(separating, key=lambda pair: -pair[1])]


def _candidates(passing: list[Transcript], failing: list[Transcript]) -> Iterator[dict[str, Any]]:
    calls = [call for call in passing[0].calls if not is_glob(call.name)]
    for name in dict.fromkeys(call.name for call in calls):
        yield {"calls_tool": name}
    for name in dict.fromkeys(call.name for run in failing for call in run.calls if not is_glob(call.name)):
        yield {"does_not_call": name}
    for call in {call.identity: call for call in calls}.values():
        arguments = call.args if isinstance(call.args, dict) else {}
        for key, value in arguments.items():
            if isinstance(value, str | int | float) and not key.startswith("$"):
                yield {"calls_tool": {"tool": call.name, "args": {key: value}}}
