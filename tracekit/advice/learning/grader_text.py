"""Writing a learnt grader, and making sure that it does what it says once it is loaded."""

from typing import NamedTuple

from tracekit.advice import controls
from tracekit.advice.grader_files import SCHEMA_LINE, scenario_line
from tracekit.advice.learning.choice import uncaught
from tracekit.advice.learning.lesson import LearntCheck, Lesson
from tracekit.checks.yaml_writer import comment, mapping_item_lines
from tracekit.core.errors import FileError
from tracekit.core.run import Run
from tracekit.core.text import plural, some_of
from tracekit.core.transcript import Transcript
from tracekit.grading.graders import Grader, load_graders
from tracekit.grading.sources import Sources

_REPLIES = {"replies": True}


class LearntGrader(NamedTuple):
    """The text of a scenario's grader, and what it lets through."""

    text: str
    missed: list[Run]  # the failing runs that it doesn't fail
    passes_silence: bool  # an agent that says and does nothing passes it


def learnt_grader(scenario: str, lesson: Lesson, checks: list[LearntCheck]) -> LearntGrader | None:
    """Write a grader with these checks. Returns None if, as written, it would not pass all the passing runs."""
    missed = [lesson.failing[position].run for position in sorted(uncaught(lesson, checks))]
    try:
        grader = _loaded(_check_lines(scenario, lesson, checks))
        # A value that only looks like a slip, such as `rm *`, came from a run and is meant.
        doubted = [_has_slip(grader, position, lesson) for position in range(len(checks))]
        if any(doubted):
            checks = [
                _as_written(check) if is_doubted else check for check, is_doubted in zip(checks, doubted, strict=True)
            ]
            grader = _loaded(_check_lines(scenario, lesson, checks))
    except FileError:  # a value is beyond a limit of grader files, such as their depth
        return None
    if not all(_passes(grader, run) for run in lesson.passing):
        return None

    passes_silence = _passes(grader, controls.silent(lesson.passing[0]))
    replies = lesson.try_check(_REPLIES) if passes_silence else None
    if replies:
        checks = [*checks, replies]
        passes_silence = False

    failing = plural(len(lesson.failing), "failing run") if lesson.failing else "no failing run"
    notes = [
        f"Learnt from {plural(len(lesson.passing), 'passing run')} and {failing}. They may agree by chance: review it."
    ]
    if missed:
        notes.append(f"It misses {plural(len(missed), 'failing run')}: {some_of([run.short_id for run in missed])}.")
    if passes_silence:
        notes.append("A silent agent, which says and does nothing, passes it.")
    lines = [SCHEMA_LINE, *map(comment, notes), *_check_lines(scenario, lesson, checks)]
    return LearntGrader("\n".join(lines) + "\n", missed, passes_silence)


def _check_lines(scenario: str, lesson: Lesson, checks: list[LearntCheck]) -> list[str]:
    lines = [scenario_line(scenario), "checks:"]
    for check in checks:
        lines += [f"  {comment(_support(check, lesson))}", *mapping_item_lines(check.source, indent=2)]
    return lines


def _support(check: LearntCheck, lesson: Lesson) -> str:
    support = (
        "Holds on the passing run" if len(lesson.passing) == 1 else f"Holds on all {len(lesson.passing):,} passing runs"
    )
    if check.caught:
        return f"{support}; fails {len(check.caught):,} of {plural(len(lesson.failing), 'failing run')}."
    if check.source == _REPLIES:
        return f"{support}. Without it, a silent agent would pass."
    if "does_not_call" in check.source:
        return f"{support}. In other scenarios, such calls mark the runs that fail."
    return f"{support}; no failing run tests it."


def _loaded(lines: list[str]) -> Grader:
    [grader] = load_graders(Sources({"learnt.yaml": "\n".join(lines).encode()}, label="")).all
    return grader


def _has_slip(grader: Grader, position: int, lesson: Lesson) -> bool:
    search = grader.slip_searches.get(grader.checks[position])
    if search is None or search.is_cleared_by(lesson.runs):
        return False
    return any(search.corrections_on(run) for run in [None, *lesson.runs])


def _as_written(check: LearntCheck) -> LearntCheck:
    return LearntCheck(check.source | {"as_written": True}, check.caught)


def _passes(grader: Grader, run: Transcript) -> bool:
    return all(check.test(run).verdict == "pass" for check in grader.checks)
