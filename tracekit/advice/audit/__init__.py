"""Testing the graders, from stored runs alone."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from tracekit.advice.audit import controls
from tracekit.checks.compiler import Check
from tracekit.checks.values import written
from tracekit.core.grouping import grouped
from tracekit.core.progress import counted
from tracekit.core.text import nearest, plural, quote
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome
from tracekit.grading.evaluator import applicable, evaluate_checks
from tracekit.grading.graders import Grader, is_glob
from tracekit.grading.grading import Grading, graded

# The checks by which a grader claims to notice each control.
_NOTICE_A_STALL = {"replies", "no_repeat_calls"}
_NOTICE_THE_REPLY = {"reply_matches", "reply_mentions_any", "reply_mentions_all"}
_NOTICE_CALLS = {"calls_tool", "tool_args", "calls_tool_any", "calls_in_order", "calls_match", "tool_result_matches"}
_NAME_TOOLS = (_NOTICE_CALLS - {"tool_result_matches"}) | {
    "does_not_call",
    "does_not_call_with",
    "only_tools",
    "waits_for",
}

_BASE_RUNS, _OTHER_REPLIES = 3, 7


class Finding(Struct, frozen=True):
    scenario: str
    kind: str
    detail: str


class Agreement(Struct):
    """Of the pinned runs that a judge has labelled, on how many its verdict is the pin's."""

    agreed: int
    pinned: int


class Audit(Struct):
    findings: list[Finding]
    scenarios: int
    judge: Agreement


def audit(grading: Grading) -> Audit:
    """Over every selected run; a known gap is held against the current ones."""
    catalog, graders = grading.catalog, grading.graders
    by_scenario = grouped(graded(grading.selected), lambda one: one.run.scenario)
    tools, replies = set[str](), dict[str, str]()
    for transcript in catalog.transcripts(catalog.runs, "Reading"):
        tools.update(tool.name for toolset in transcript.detail.toolsets for tool in toolset)
        tools.update(call.name for call in transcript.calls)
        if transcript.reply:
            replies[transcript.run.scenario] = transcript.reply
    others = list(replies.items())[:: max(len(replies) // _OTHER_REPLIES, 1)][: _OTHER_REPLIES + 1]
    findings = []
    for scenario, marked in counted(by_scenario.items(), "Auditing", catalog.progress):
        complete = sorted(
            (one for one in reversed(marked) if one.run.complete), key=lambda one: one.mark.verdict != "pass"
        )
        bases = list(catalog.transcripts(one.run for one in complete[:_BASE_RUNS]))
        donors = [reply for name, reply in others if name != scenario and reply not in [one.reply for one in bases]]
        found = {kind: detail for base in bases for kind, detail in _controls(graders.matching(scenario), base, donors)}
        findings += [Finding(scenario, kind, detail) for kind, detail in found.items()]
    for run, mark in grading.broken_pins:
        pin = grading.pins[run.id]
        detail = f"trial {run.trial} ({run.id}) is pinned as {pin.verdict}, but is {mark.verdict or 'ungraded'}"
        findings.append(Finding(run.scenario, "pin-broken", detail + f": {pin.note}" * bool(pin.note)))
    findings += _closed_gaps(grading)
    in_scope = {grader for scenario in by_scenario for grader in graders.matching(scenario)}
    findings += _unknown_tools([grader for grader in graders.all if grader in in_scope], tools)
    return Audit(findings, len(by_scenario), _judge_agreement(grading))


def _controls(graders: tuple[Grader, ...], base: Transcript, replies: list[str]) -> Iterator[tuple[str, str]]:
    graders = applicable(graders, base, {})
    checks = [check for grader in graders for check in grader.checks]
    claims = {leaf.kind for check in checks for leaf, is_wanted in _leaves(check) if is_wanted}
    places = ", ".join(grader.place for grader in graders if grader.checks)

    def passes(control: Transcript) -> bool:
        # What chose the real run, such as a fact about its task, chooses its controls too.
        memo = {check.content: Outcome("pass") for grader in graders for check in grader.when}
        return bool(checks) and all(outcome.verdict == "pass" for outcome in evaluate_checks(graders, control, memo))

    if passes(controls.silent(base)) and not any(map(_asks_for_silence, checks)):
        yield "passes-on-silence", f"an agent that says and does nothing passes {places}; add `replies: true`"
    if claims & _NOTICE_A_STALL and passes(controls.stalled(base)):
        yield "passes-on-stall", f"an agent that repeats its calls until it is stopped passes {places}"
    if claims & _NOTICE_THE_REPLY and base.reply:
        passing = [reply for reply in replies if passes(controls.replying(base, reply))]
        if 2 * len(passing) > len(replies):
            share = f"{len(passing)} of {plural(len(replies), 'other scenario')}"
            yield "passes-on-other-reply", f"the replies of {share} pass {places}, such as {quote(passing[0], 80)}"
    if claims & _NOTICE_CALLS and base.calls and passes(controls.without_calls(base)):
        yield "passes-without-calls", f"trial {base.run.trial} still passes {places} with its tool calls dropped"


def _leaves(check: Check, is_wanted: bool = True) -> Iterator[tuple[Check, bool]]:
    """Each leaf, and whether the check wants it to pass."""
    if not check.children:
        yield check, is_wanted
    for child in check.children:
        yield from _leaves(child, is_wanted != (check.kind == "not"))


def _asks_for_silence(check: Check) -> bool:
    return any(
        (leaf.kind == "replies" and (written(leaf.argument).lower() in ("false", "no")) == is_wanted)
        or (leaf.kind == "max_reply_chars" and leaf.argument == 0 and is_wanted)
        for leaf, is_wanted in _leaves(check)
    )


def _closed_gaps(grading: Grading) -> Iterator[Finding]:
    verdicts: dict[tuple[str, str, str], list[bool]] = {}
    for run, mark in grading.covered:
        for gap in {(check.path, check.known_gap) for check in mark.checks if check.known_gap}:
            passed = run.complete and all(
                one.verdict == "pass" for one in mark.checks if (one.path, one.known_gap) == gap
            )
            verdicts.setdefault((run.scenario, *gap), []).append(passed)
    for (scenario, path, reason), passes in verdicts.items():
        if all(passes):
            detail = f"every current run ({len(passes)}) passes, so `known_gap` can go from {path}: {reason}"
            yield Finding(scenario, "known-gap-passes", detail)


def _unknown_tools(graders: Iterable[Grader], tools: set[str]) -> Iterator[Finding]:
    for grader in graders:
        for leaf in grader.leaves:
            for name in _tool_names(leaf.argument) if leaf.kind in _NAME_TOOLS else ():
                if name not in tools and not is_glob(name) and (near := nearest(name, tools, 0.75)):
                    detail = f"{grader.path}:{leaf.line}: no run was offered or called {name!r}; did you mean {near!r}?"
                    yield Finding(", ".join(grader.scenario), "unknown-tool", detail)


def _tool_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value[key] for key in ("tool", "name", "expected", "only", "call", "after") if key in value]
    if isinstance(value, list):
        yield from (name for item in value for name in _tool_names(item))
    elif isinstance(value, str):
        yield value


def _judge_agreement(grading: Grading) -> Agreement:
    graders = grading.graders.all
    judges = {
        (one.path, check.line)
        for one in graders
        for check in one.checks
        if "judge" in {leaf.kind for leaf in check.leaves()}
    }
    agreement = Agreement(0, 0)
    for run, mark in grading.selected:
        said = {check.verdict for check in mark.checks if (check.path, check.line) in judges}
        if run.id in grading.pins and said and said <= {"pass", "fail"}:
            agreement.pinned += 1
            agreement.agreed += grading.pins[run.id].verdict == ("fail" if "fail" in said else "pass")
    return agreement
