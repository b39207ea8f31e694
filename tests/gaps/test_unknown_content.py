"""Whatever unknown thing is put anywhere in a sample, no check that rests on an absence there passes.

Every place is tried, so no seed is needed. `exemptions` names the places that can hide nothing.
"""

import json

import pytest

from tests.gaps.alterations import HIDDEN, alterations
from tests.gaps.exemptions import is_exempt
from tests.gaps.log_samples import LOG_SAMPLES
from tests.gaps.reading import CHECKS, format_of, passing_checks, read_log, read_traffic
from tests.gaps.wire_samples import WIRE_SAMPLES
from tests.importers.samples import REPLY, RESULT
from tracekit.importers.formats import IMPORTERS
from tracekit.providers.dialects import DIALECTS

# These words show which part of the run a piece of a sample holds. Streams split the reply.
_SIGNS = {
    "prompt": ("Weather in", "_context>", "the context", "The tools are"),
    "calls": ("city", '"hm"'),
    "results": (RESULT,),
    "reply": ('"Su', "nny.", "://a1"),
}
# A tool's result is an object with one of these ids, or is under one of these keys. What lies beside it is prompt.
_RESULT_IDS = {"tool_call_id", "tool_use_id", "toolUseId", "call_id"}
_RESULT_KEYS = {"functionResponse", "observation"}


def parts_in(value):
    text = json.dumps(value)
    return {part for part, signs in _SIGNS.items() if any(sign in text for sign in signs)}


def parts_around(alteration):
    """Return the parts of the run that the nearest list or object around an alteration holds, of those with any."""
    return next(filter(None, map(parts_in, reversed(alteration.ancestors))))


def is_in_result(alteration):
    if parts_around(alteration) != {"results"}:
        return False
    objects = [ancestor for ancestor in alteration.ancestors if isinstance(ancestor, dict)]
    return bool(_RESULT_KEYS.intersection(alteration.path)) or any(map(_RESULT_IDS.intersection, objects))


def parts_in_doubt_on_the_wire(alteration):
    """Return the parts whose checks must not pass. With none, it is enough that the run has a gap."""
    number, side = alteration.path[:2]
    if side != "request":
        return ["calls", "reply"] if number == 1 and "tool_calls" not in alteration.path else ["calls"]
    if number == 0:
        return ["prompt"]
    return ["results"] if is_in_result(alteration) else []


def parts_in_doubt_in_a_log(alteration):
    """Return the parts whose checks must not pass. With none, it is enough that the run has a gap."""
    around = parts_around(alteration)
    if is_in_result(alteration):
        return ["results"]
    if around == {"results"} or is_in_echo(alteration):
        return []
    if around == {"prompt"}:
        return ["prompt"]
    is_before_reply = alteration.how == "item" and "reply" in parts_in(alteration.ancestors[-1][alteration.path[-1] :])
    if around == {"reply"} or ("reply" in around and alteration.how == "item" and not is_before_reply):
        return ["calls", "reply"]
    return ["calls"]


def is_in_echo(alteration):
    """Say whether an alteration is in a request, of a format that keeps each whole."""
    if "request" in alteration.path:
        return True
    return any(isinstance(one, dict) and one.get("key") == "gen_ai.input.messages" for one in alteration.ancestors)


def wrong_passes(run, parts):
    if parts:
        return passing_checks(run, parts)
    is_shown = any(HIDDEN in message.text for message in run.messages)
    return [] if run.gaps or run.run.incomplete or is_shown else ["any check"]


def describe(alteration, passes):
    return f"{alteration.how} at {alteration.place}: {', '.join(passes)}"


def assert_is_read_whole(run):
    assert (run.reply, [call.name for call in run.calls], list(run.gaps)) == (REPLY, ["weather"], [])


def test_every_dialect_has_a_plain_and_a_streamed_sample():
    forms = {(sample.dialect, sample.encode_events is None) for sample in WIRE_SAMPLES.values()}
    assert forms == {(dialect, is_plain) for dialect in DIALECTS for is_plain in (True, False)}


def test_every_importer_has_a_sample():
    assert {format_of(records) for records in LOG_SAMPLES.values()} == set(IMPORTERS.built_in_names)


@pytest.mark.parametrize("name", WIRE_SAMPLES)
def test_nothing_unknown_on_the_wire_lets_an_absence_pass(name):
    sample = WIRE_SAMPLES[name]
    unaltered = read_traffic(sample.exchanges(sample.calls))
    assert_is_read_whole(unaltered)
    assert {step.dialect for step in unaltered.detail.steps} == {sample.dialect}
    assert len(passing_checks(unaltered, CHECKS)) == sum(map(len, CHECKS.values()))

    holes = set()
    for alteration in alterations(sample.calls):
        is_in_a_body = len(alteration.path) > 2
        if is_in_a_body and not is_exempt(name, alteration):
            # The second request would repeat an altered prompt, so it can't follow one unchanged.
            calls = alteration.document[:1] if alteration.path[:2] == (0, "request") else alteration.document
            run = read_traffic(sample.exchanges(calls))
            passes = wrong_passes(run, parts_in_doubt_on_the_wire(alteration))
            if passes:
                holes.add(describe(alteration, passes))
    assert not holes, "\n".join(sorted(holes))


@pytest.mark.parametrize("name", LOG_SAMPLES)
def test_nothing_unknown_in_a_log_lets_an_absence_pass(name):
    records = LOG_SAMPLES[name]
    format = format_of(records)
    (unaltered,) = read_log(records, format)
    assert (unaltered.reply, [call.name for call in unaltered.calls]) == (REPLY, ["weather"])
    assert len(passing_checks(unaltered, ["calls", "reply"])) == 6

    holes = set()
    for alteration in alterations(records):
        if is_exempt(name, alteration):
            continue
        for run in read_log(alteration.document, format):
            passes = wrong_passes(run, parts_in_doubt_in_a_log(alteration))
            if passes:
                holes.add(describe(alteration, passes))
    assert not holes, "\n".join(sorted(holes))
