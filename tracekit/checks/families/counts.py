"""The check on how many calls of some sort were made."""

from typing import Any

from tracekit.checks.call_differences import never_called
from tracekit.checks.calls import CALL, tool_names_in, why_in_doubt
from tracekit.checks.kind import WRONG_CALL, calling_responses, check, from_absence, from_evidence
from tracekit.checks.shapes import COUNT, Shape, mapping_with
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.text import plural
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome

_FIELDS = mapping_with(required={"call": CALL}, optional={"min": COUNT, "max": COUNT})


def _read_call_count(value: Any) -> dict[str, Any]:
    fields: dict[str, Any] = _FIELDS.read(value)
    if "min" not in fields and "max" not in fields:
        raise InvalidValue("give `min`, `max` or both")
    if "max" in fields and fields.get("min", 0) > fields["max"]:
        raise InvalidValue(f"`min` is {fields['min']}, which is more than `max`, so no run could pass")
    return fields


def _tools_of_call_count(argument: dict[str, Any]) -> list[str]:
    return tool_names_in(argument.get("call"))


@check(Shape(_FIELDS.schema, _read_call_count), reads="calls", mode=WRONG_CALL, tool_names=_tools_of_call_count)
@with_second_reading
def call_count(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """At least `min` and at most `max` of the calls fit `call`."""
    pattern = argument["call"]
    least = argument.get("min", 0)
    most = argument.get("max")
    tested = [(call, pattern.test(call)) for call in run.calls]
    certain = [call for call, fits in tested if fits]
    doubtful = [call for call, fits in tested if fits is None]
    count = len(certain)
    counted = f"{plural(count, 'call')} to {pattern}"
    evidence = tuple(dict.fromkeys([call.message for call in certain])) or calling_responses(run)

    if most is not None and count > most:
        difference = Difference(pattern.tool_text, "too many calls")
        return from_evidence("fail", f"{counted}, expected at most {most:,}", evidence, difference)
    if count + len(doubtful) < least:
        if not any(map(pattern.is_about, run.calls)):
            return never_called(run, [pattern])
        difference = Difference(pattern.tool_text, "too few calls")
        return from_absence("fail", f"{counted}, expected at least {least:,}", evidence, difference)
    if count < least or (most is not None and count + len(doubtful) > most):
        raise MissingEvidence(f"{counted}, and perhaps {len(doubtful):,} more: {why_in_doubt(pattern, doubtful[0])}")
    return from_evidence("pass", counted, evidence) if most is None else from_absence("pass", counted, evidence)
