"""One HTML file that needs nothing else. The template draws the totals, and its script the runs."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import BinaryIO

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from tracekit.core.text import clip, moment, percent, plural, printable
from tracekit.core.version import __version__
from tracekit.grading import output as notices
from tracekit.reports.formats.html.data import PageData
from tracekit.reports.report import Report
from tracekit.reports.wording import chosen_ks, fraction, header_fields, interval, undecided

_MAX_ROWS, _MAX_GROUPS, _MAX_POINTS, _MAX_WORDS = 60, 24, 60, 500


def report(found: Report, stream: BinaryIO) -> None:
    folder = files(__name__)
    template, style, script = ((folder / f"report.{ending}").read_text("utf-8") for ending in ("html", "css", "js"))
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.filters |= {one.__name__: one for one in (plural, moment, percent, fraction, interval, undecided)}
    groups = dict(list(found.groups.items())[-_MAX_GROUPS:])
    modes = dict(list(found.modes.items())[:_MAX_ROWS])
    examples = [one for cells in modes.values() for name in groups if name in cells for one in cells[name].examples]
    data = PageData(found, examples)
    page = environment.from_string(template).render(
        report=found,
        fields=header_fields(found) if found.runs else {},
        ks=chosen_ks(found),
        groups=groups,
        modes=modes,
        points=found.trend[-_MAX_POINTS:],
        most=_MAX_ROWS,
        warnings=notices.warnings(found.grading)[:_MAX_ROWS],
        not_current=notices.left_out_note(found.grading),
        left_out=data.left_out,
        version=__version__,
        # Only this style and this script may run, and nothing may be fetched, whatever a run has recorded.
        policy=f"default-src 'none'; base-uri 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        style=Markup(style),
        script=Markup(script),
        data=Markup(data.encoded().decode()),
    )
    stream.write(page.encode())


def _shown(value: object) -> object:
    return printable(clip(value, _MAX_WORDS)) if type(value) is str else value


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
