"""The two replies of each scenario that changed, with the words that differ marked, for the page of a comparison."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from markupsafe import Markup

from tracekit.core.text import printable
from tracekit.grading.results import CheckResult, RunResult
from tracekit.reports.compare.cases import read_replies
from tracekit.reports.compare.figures import Comparison
from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.replies import case_title, start_of_excerpts

_MAX_CASES = 300
_MAX_CHECKS = 10
_MAX_CHARACTERS = 3_000  # of a reply. Finding the differences is quadratic at worst, so this also bounds the time.
_CHARACTERS_BEFORE_DIFFERENCE = 500
_LEAST_SIMILARITY = 0.4  # in replies that share less, nearly every word would be marked
_WORD = re.compile(r"\w+\s*|\W\s*")


class ShownRun(NamedTuple):
    """One side of a case."""

    result: RunResult
    question: str
    reply: Markup
    checks: list[CheckResult]  # those that didn't pass, or have a score of their own


class ShownCase(NamedTuple):
    title: str
    stratum: Stratum
    a: ShownRun
    b: ShownRun


def shown_cases(comparison: Comparison) -> list[ShownCase]:
    cases = comparison.cases[:_MAX_CASES]
    dialogues = read_replies(cases, comparison.a.catalog)
    shown = []
    for case in cases:
        a = dialogues[case.a.run.id]
        b = dialogues[case.b.run.id]
        reply_a, reply_b = _with_differences_marked(a.reply, b.reply)
        run_a = ShownRun(case.a, a.question, reply_a, _notable_checks(case.a))
        run_b = ShownRun(case.b, b.question, reply_b, _notable_checks(case.b))
        shown.append(ShownCase(case_title(case, comparison), case.stratum, run_a, run_b))
    return shown


def _notable_checks(result: RunResult) -> list[CheckResult]:
    notable = [check for check in result.checks if check.verdict != "pass" or check.own_score is not None]
    return sorted(notable, key=lambda check: check.severity)[:_MAX_CHECKS]


def _with_differences_marked(a: str, b: str) -> tuple[Markup, Markup]:
    start = start_of_excerpts(a, b, length=_MAX_CHARACTERS, context=_CHARACTERS_BEFORE_DIFFERENCE)
    words_a = _words(a, start)
    words_b = _words(b, start)
    matcher = SequenceMatcher(None, [word.strip() for word in words_a], [word.strip() for word in words_b])
    is_worth_marking = matcher.ratio() >= _LEAST_SIMILARITY
    parts_a = []
    parts_b = []
    for operation, start_a, end_a, start_b, end_b in matcher.get_opcodes():
        is_marked = is_worth_marking and operation != "equal"
        parts_a.append(_as_html(words_a[start_a:end_a], is_marked))
        parts_b.append(_as_html(words_b[start_b:end_b], is_marked))
    return Markup("").join(parts_a), Markup("").join(parts_b)


def _words(reply: str, start: int) -> list[str]:
    end = start + _MAX_CHARACTERS
    before = "…" if start else ""
    after = "… (`tracekit show` has the rest)" if len(reply) > end else ""
    return _WORD.findall(before + printable(reply[start:end]) + after)


def _as_html(words: list[str], is_marked: bool) -> Markup:
    template = Markup("<mark>{}</mark>" if is_marked and words else "{}")
    return template.format("".join(words))
