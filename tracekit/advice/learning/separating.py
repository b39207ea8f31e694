"""The checks that tell some passing runs from some failing ones."""

from collections.abc import Iterable

from tracekit.advice.learning.calls import CallChecks
from tracekit.advice.learning.lesson import Lesson, Source
from tracekit.advice.learning.mentions import mention_of, mentioned_words, numbers_said_earlier, values_in_reply
from tracekit.advice.learning.tool_roles import ToolRoles
from tracekit.core.transcript import Transcript

# These suit any agent, and take no value from the runs.
CONDUCT: tuple[Source, ...] = (
    {"replies": True},
    {"well_formed": True},
    {"only_tools": "offered"},
    {"valid_args": True},
    {"no_secrets": True},
)


def separating_checks(passing: list[Transcript], failing: list[Transcript]) -> list[Source]:
    """Return checks that every passing run passes and some failing run fails, as a grader's mappings.

    Those on actions and on the reply's values come before those on order, look-ups, wording and length. Within each
    of the two groups, those that fail the most runs come first, and among equals the simplest.
    """
    if not passing or not failing:
        return []
    lesson = Lesson(passing, failing)
    calls = CallChecks(lesson)
    roles = ToolRoles([lesson])
    natural = [source for tool in calls.tools if not roles.is_incidental(tool) for source in calls.of_tool(tool)]
    natural += [*map(mention_of, values_in_reply(lesson)), *CONDUCT]

    other = [*calls.orders(), *numbers_said_earlier(lesson)]
    other += [source for tool in calls.tools if roles.is_incidental(tool) for source in calls.of_tool(tool)]
    other += [{"finishes": True}, {"no_repeat_calls": True}, *mentioned_words(lesson)]
    other.append({"max_tool_calls": max(len(run.calls) for run in passing)})
    other.append({"max_rounds": max(len(run.rounds) for run in passing)})
    return _ranked(lesson, natural) + _ranked(lesson, other)


def _ranked(lesson: Lesson, sources: Iterable[Source]) -> list[Source]:
    distinct = {repr(source): source for source in sources}
    candidates = sorted(lesson.separating(distinct.values()), key=lambda candidate: -len(candidate.caught))
    return [candidate.source for candidate in candidates]
