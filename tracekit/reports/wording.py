"""Rates and reports, worded alike in every format."""

from collections.abc import Sequence

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import duration, moment, percent
from tracekit.reports.rates import Rate
from tracekit.reports.report import Reliability, Report, Scenario


def fraction(rate: Rate) -> str:
    return f"{rate.passed:,}/{rate.runs:,}"


def interval(rate: Rate, places: int = 0) -> str:
    low, high = rate.interval
    return f"{percent(low, places)[:-1]}–{percent(high, places)}"


def undecided(rate: Rate) -> str:
    counts = ((rate.unknown, "unknown"), (rate.errors, "error" if rate.errors == 1 else "errors"))
    return ", ".join(f"{count:,} {word}" for count, word in counts if count)


def some_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def header_fields(report: Report) -> dict[str, str]:
    """What isn't known is left out, but for the cost."""
    header = report.header
    times = [(header.wall_s, "on the clock"), (header.summed_s, "summed")]
    if header.wall_s is not None and duration(header.wall_s) == duration(header.summed_s):
        times = [(header.wall_s, "")]
    fields = {
        "Model": some_of(header.models),
        "Client": some_of(header.clients),
        "Commit": some_of([commit[:7] for commit in header.commits]),
        "Scenario set": f"{header.scenario_set} ({len(report.scenarios):,})",
        "Repeats": "–".join(map(str, dict.fromkeys(header.repeats))) + "×",
        "Date": moment(header.date),
        "Duration": ", ".join(f"{duration(seconds)} {word}".strip() for seconds, word in times if seconds is not None),
        "Tokens": report.spending.tokens_text or "not reported",
        "Cost": report.spending.cost_text,
        "Retries": f"{header.retries:,}",
        "Judge": "on" if header.judge else "off",
    }
    return {name: value for name, value in fields.items() if value}


def chosen_ks(report: Report) -> list[Reliability]:
    """Few enough to read."""
    return [one for one in report.reliability if one.k in (1, 2, 3, 4, 5, 10, 20, len(report.reliability))]


def worst_first(scenarios: list[Scenario]) -> list[Scenario]:
    return sorted(scenarios, key=lambda one: (one.rate.share == 1, bool(one.known_gap), one.rate.share))


def posts(facts: Json) -> list[tuple[str, str]]:
    """The fact `posts`, as each one's room and text."""
    items = facts["posts"] if isinstance(facts.get("posts"), list) else []
    return [
        (jsonish.as_text(item.get("room")), jsonish.as_text(item["body"]))
        if isinstance(item, dict) and "body" in item
        else ("", jsonish.as_text(item))
        for item in items
    ]
