"""The HTML format: one file that needs nothing else.

The template `report.html` draws the totals, and the scripts draw the runs from the JSON that `data.py` makes.
`compare.html` draws a comparison, from the tables of its text and the replies that `replies.py` prepares.
"""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import BinaryIO

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from tracekit.core.scores import labelled_score, score_text
from tracekit.core.text import clip, moment, percent, plural, printable
from tracekit.core.verdicts import SIGNS
from tracekit.core.version import __version__
from tracekit.grading.output import left_out_note, warnings
from tracekit.grading.results import RunResult
from tracekit.reports.compare.figures import Comparison
from tracekit.reports.compare.output import headline, print_details, print_overall_change
from tracekit.reports.formats.html.cards import Cards
from tracekit.reports.formats.html.data import make_page_data
from tracekit.reports.formats.html.replies import shown_cases
from tracekit.reports.formats.html.subsets import Tables
from tracekit.reports.report.figures import ModeCount, Report
from tracekit.reports.report.wording import header_fields, shown_reliability
from tracekit.reports.results import pass_interval
from tracekit.reports.wording import fraction, interval, labelled_mean, mean_and_interval, undecided

_MAX_ROWS = 60
_MAX_GROUPS = 24
_MAX_OPEN_CASES = 20
_MAX_TREND_POINTS = 60
_MAX_CHARACTERS = 500  # of any one text in the template
_SCRIPTS = ("elements.js", "bodies.js", "transcript.js", "grid.js", "report.js")
_FILTERS = (
    plural,
    moment,
    percent,
    fraction,
    interval,
    undecided,
    pass_interval,
    mean_and_interval,
    labelled_mean,
    labelled_score,
    score_text,
)


def report(report: Report, stream: BinaryIO) -> None:
    groups = dict(list(report.groups.items())[-_MAX_GROUPS:])
    modes = dict(list(report.modes.items())[:_MAX_ROWS])
    gap_examples = _gap_examples(report)
    tables = Tables(report, _MAX_ROWS)
    cause_examples = report.grading.results_of([run for row in tables.causes for run in row.cause.examples])
    examples = _linked_examples(modes, list(groups)) + gap_examples + cause_examples
    data = make_page_data(report, examples, tables.subsets)
    style = _read("report.css") + _read("transcript.css")
    script = "\n".join(_read(name) for name in _SCRIPTS)
    page = _template("report.html").render(
        report=report,
        grading=report.grading,
        fields=header_fields(report) if report.grading.total else {},
        reliability=shown_reliability(report),
        groups=groups,
        modes=modes,
        tables=tables,
        listed_ids={example.run.id for example in gap_examples},
        points=report.trend[-_MAX_TREND_POINTS:],
        max_rows=_MAX_ROWS,
        warnings=warnings(report.grading)[:_MAX_ROWS],
        not_current=left_out_note(report.grading),
        without_transcript=data.without_transcript,
        version=__version__,
        # Only this style and this script may run, and nothing may be fetched, whatever a run has recorded.
        policy=f"default-src 'none'; base-uri 'none'; style-src {_csp_hash(style)}; script-src {_csp_hash(script)}",
        style=Markup(style),
        script=Markup(script),
        data=Markup(data.json.decode()),
    )
    stream.write(page.encode())


def compare(comparison: Comparison, stream: BinaryIO) -> None:
    overall = Cards()
    if comparison.pairing.strata:
        print_overall_change(overall, comparison)
    details = Cards()
    print_details(details, comparison, _MAX_ROWS)
    style = _read("report.css") + _read("compare.css")
    page = _template("compare.html").render(
        comparison=comparison,
        headline=headline(comparison),
        overall=overall.cards,
        details=details.cards,
        cases=shown_cases(comparison),
        open_cases=_MAX_OPEN_CASES,
        signs=SIGNS,
        version=__version__,
        policy=f"default-src 'none'; base-uri 'none'; style-src {_csp_hash(style)}",
        style=Markup(style),
    )
    stream.write(page.encode())


def _linked_examples(modes: dict[str, dict[str, ModeCount]], group_names: list[str]) -> list[RunResult]:
    """List the runs that the table of failure modes links to."""
    examples = []
    for by_group in modes.values():
        for name in group_names:
            if name in by_group:
                examples += by_group[name].examples
    return examples


def _gap_examples(report: Report) -> list[RunResult]:
    """List the runs that the table of gaps links to. An ungraded run is not on the page, so it has no link."""
    results = report.grading.results_of([group.example for group in report.gaps.shown_groups])
    return [result for result in results if result.verdict]


def _read(name: str) -> str:
    return (files(__name__) / name).read_text("utf-8")


def _template(name: str) -> Template:
    environment = Environment(
        loader=FunctionLoader(_read),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_displayed,
    )
    for function in _FILTERS:
        environment.filters[function.__name__] = function
    return environment.get_template(name)


def _displayed(value: object) -> object:
    """Clip a text and spell out its control characters. `Markup`, which is a subclass of `str`, is left alone."""
    if type(value) is str:
        return printable(clip(value, _MAX_CHARACTERS))
    return value


def _csp_hash(source: str) -> str:
    """Return the hash by which a Content Security Policy allows an inline style or script."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
