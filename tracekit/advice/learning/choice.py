"""Choosing the checks of one scenario's first grader."""

from collections.abc import Iterable, Iterator

from tracekit.advice.learning.calls import CallChecks
from tracekit.advice.learning.lesson import LearntCheck, Lesson, Source
from tracekit.advice.learning.mentions import (
    is_word,
    mention_of,
    mentioned_words,
    numbers_said_earlier,
    values_in_reply,
    whole_answer,
)
from tracekit.advice.learning.separating import CONDUCT
from tracekit.advice.learning.tool_roles import ToolRoles

_MAX_CHECKS = 8
_MAX_UNTESTED_MENTIONS = 3


def choose_checks(lesson: Lesson, roles: ToolRoles) -> list[LearntCheck]:
    """Return a few checks that all the passing runs pass. There are none if nothing tells the failing runs apart.

    The actions of the passing runs come first, whole, since a run may go wrong in a way that none has yet. Anything
    else is added only to catch a failing run that would otherwise pass.
    """
    calls = CallChecks(lesson, roles.varying_fields)
    verifier = _that_hold(lesson, [{"verifier_passes": True}])
    chosen = [*verifier, *_actions(lesson, calls, roles), *_prohibitions(lesson, calls, roles)]
    if not lesson.failing:
        if _expects_a_call(chosen):
            return chosen
        # Where other scenarios show which calls decide, look-ups have been shown not to.
        return [*_answer(lesson), *(chosen or _look_ups(lesson, calls, roles))]

    for sources in _further_checks(lesson, roles, has_actions=_expects_a_call(chosen)):
        if not uncaught(lesson, chosen):
            break
        candidates = list(lesson.separating(sources))
        while candidates and len(chosen) < _MAX_CHECKS:
            left = uncaught(lesson, chosen)
            best = max(candidates, key=lambda candidate: len(candidate.caught & left))
            if not best.caught & left:
                break
            chosen.append(best)
    return chosen if any(candidate.caught for candidate in chosen) else []


def uncaught(lesson: Lesson, checks: list[LearntCheck]) -> set[int]:
    """Return the positions of the failing runs that fail none of the checks."""
    return set(range(len(lesson.failing))).difference(*(check.caught for check in checks))


def _actions(lesson: Lesson, calls: CallChecks, roles: ToolRoles) -> Iterator[LearntCheck]:
    """Ask for the calls that the passing runs share, but for look-ups and for those that are known to tell nothing."""
    exact_tools = []
    for tool, shared in calls.shared.items():
        if roles.is_incidental(tool):
            continue
        candidate = lesson.try_check(calls.exactly([tool]) if shared.is_all else calls.at_least(tool))
        if candidate is None or (lesson.failing and not candidate.caught and tool not in roles.deciding):
            continue
        if shared.is_all:
            exact_tools.append(tool)
        else:
            yield candidate
    if exact_tools:
        # Tools that report an error in different ways can't share a check.
        together = _that_hold(lesson, [calls.exactly(exact_tools)])
        yield from together or _that_hold(lesson, [calls.exactly([tool]) for tool in exact_tools])


def _prohibitions(lesson: Lesson, calls: CallChecks, roles: ToolRoles) -> list[LearntCheck]:
    """Forbid the deciding tools that no passing run calls."""
    tools = roles.forbidden - calls.called_when_passing
    offered = {tool.name for run in lesson.runs for tool in run.detail.offered_tools}
    if offered:
        tools &= offered.union(calls.only_called_when_failing)
    return _that_hold(lesson, [calls.never(sorted(tools))]) if tools else []


def _answer(lesson: Lesson) -> list[LearntCheck]:
    """Ask for the values in the reply that the prompt didn't give. This is for runs that take no action."""
    answer = whole_answer(lesson)
    if answer:
        return _that_hold(lesson, answer)
    terms = [term for term in values_in_reply(lesson) if not lesson.was_in_prompt(str(term))]
    terms = [term for term in terms if lesson.try_check(mention_of(term))][:_MAX_UNTESTED_MENTIONS]
    mentions = [term for term in terms if not is_word(term)]
    sources: list[Source] = [{"reply_mentions_all": mentions}] if mentions else []
    return _that_hold(lesson, sources + [mention_of(term) for term in terms if is_word(term)])


def _look_ups(lesson: Lesson, calls: CallChecks, roles: ToolRoles) -> list[LearntCheck]:
    sources = [calls.at_least(tool) for tool in calls.shared if not roles.varies(tool)]
    return _that_hold(lesson, sources[:_MAX_CHECKS])


def _further_checks(lesson: Lesson, roles: ToolRoles, *, has_actions: bool) -> Iterator[Iterable[Source]]:
    """Yield groups of candidates, beginning with those that are least likely to separate by chance."""
    # A field that varies in other scenarios may be just what matters in this one.
    calls = CallChecks(lesson)
    yield [source for tool in calls.tools if not roles.is_incidental(tool) for source in calls.of_tool(tool)]
    yield CONDUCT
    yield whole_answer(lesson)
    yield map(mention_of, values_in_reply(lesson))
    yield calls.orders()
    yield [source for tool in calls.tools if not roles.varies(tool) for source in calls.of_tool(tool)]
    yield numbers_said_earlier(lesson)
    if len(lesson.passing) > 1:
        yield [source for tool in calls.tools for source in calls.of_tool(tool)]
    if not has_actions:
        yield mentioned_words(lesson)


def _that_hold(lesson: Lesson, sources: list[Source]) -> list[LearntCheck]:
    return [candidate for candidate in map(lesson.try_check, sources) if candidate]


def _expects_a_call(checks: list[LearntCheck]) -> bool:
    return any("does_not_call" not in check.source for check in checks)
