"""The wording and ordering that a report's text and its HTML page share."""

from statistics import fmean

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import duration, moment, some_of
from tracekit.reports.report.figures import Header, Reliability, Report, Scenario

_SHOWN_KS = (1, 2, 3, 4, 5, 10, 20)
_COMMIT_DIGITS = 7


def header_fields(report: Report) -> dict[str, str]:
    """Word the header, by label. A field that isn't known is left out, except for the tokens and the cost."""
    header = report.header
    fewest_trials, most_trials = header.repeats
    fields = {
        "Model": some_of(header.models),
        "Client": some_of(header.clients),
        "Commit": some_of([commit[:_COMMIT_DIGITS] for commit in header.commits]),
        "Scenario set": f"{header.scenario_set} ({len(report.scenarios):,})",
        "Repeats": f"{most_trials}×" if fewest_trials == most_trials else f"{fewest_trials}–{most_trials}×",
        "Date": moment(header.date),
        "Duration": _durations(header),
        "Tokens": report.spending.tokens_text or "not reported",
        "Cost": report.spending.cost_text,
        "Retries": f"{header.retries:,}",
        "Judge": header.judged_by or "off",
    }
    return {label: value for label, value in fields.items() if value}


def _durations(header: Header) -> str:
    """Give the wall time and the summed time, or just one figure if they read the same."""
    wall = duration(header.wall_s)
    summed = duration(header.summed_s)
    if wall == summed:
        return wall
    if not wall:
        return f"{summed} summed"
    return f"{wall} wall time, {summed} summed"


def shown_reliability(report: Report) -> list[Reliability]:
    """Pick few enough values of k to read: the small ones, some round ones, and the largest."""
    largest_k = len(report.reliability)
    return [entry for entry in report.reliability if entry.k in _SHOWN_KS or entry.k == largest_k]


def worst_first(scenarios: list[Scenario]) -> list[Scenario]:
    """Sort scenarios by pass rate and then by score, with known gaps after the others that didn't always pass."""

    def rank(scenario: Scenario) -> tuple[bool, bool, float, float]:
        pass_rate = scenario.grading.pass_rate
        scores = [trial.score for trial in scenario.trials if trial.uses_scores and trial.score is not None]
        return pass_rate == 1, bool(scenario.known_gap), pass_rate, fmean(scores) if scores else 0

    return sorted(scenarios, key=rank)


def posts(facts: Json) -> list[tuple[str, str]]:
    """Return the room and the text of each item of the fact `posts`. An item with no `body` is all text."""
    items = facts.get("posts")
    if not isinstance(items, list):
        return []
    rooms_and_texts = []
    for item in items:
        if isinstance(item, dict) and "body" in item:
            rooms_and_texts.append((jsonish.as_text(item.get("room")), jsonish.as_text(item["body"])))
        else:
            rooms_and_texts.append(("", jsonish.as_text(item)))
    return rooms_and_texts
