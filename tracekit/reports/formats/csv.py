"""One row for each graded run."""

import csv
from datetime import datetime
from io import StringIO
from typing import BinaryIO

from tracekit.core.text import printable
from tracekit.reports.documents import run_json
from tracekit.reports.report import Report

_COLUMNS = (
    *("id", "recording", "scenario", "trial", "model", "started_at", "git_commit", "complete", "category"),
    *("verdict", "failure_mode", "failed_checks", "model_calls", "tool_calls", "input_tokens", "output_tokens"),
    *("cost", "seconds"),
)


def report(found: Report, stream: BinaryIO) -> None:
    text = StringIO()
    # All text is quoted, so that a spreadsheet that splits at semicolons can't find a formula inside a cell.
    rows = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    text.write(",".join(_COLUMNS) + "\r\n")
    for run, mark in found.runs:
        fields = run_json(run, mark) | {"category": mark.category, "failed_checks": "; ".join(mark.failed_checks)}
        rows.writerow(_cell(fields[name]) for name in _COLUMNS)
    stream.write(text.getvalue().encode())


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat()
    if not isinstance(value, str):
        return value
    # A spreadsheet takes what follows an apostrophe for text.
    text = printable(value)
    return f"'{text}" if text.startswith("\t") or text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
