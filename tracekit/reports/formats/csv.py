"""The CSV format, with one row for each graded run."""

import csv
from datetime import datetime
from io import StringIO
from typing import BinaryIO

from tracekit.core.csv_output import safe_cell
from tracekit.reports.formats.json import run_json
from tracekit.reports.report.figures import Report

_COLUMNS = (
    "id",
    "recording",
    "scenario",
    "trial",
    "model",
    "started_at",
    "git_commit",
    "complete",
    "category",
    "verdict",
    "failure_mode",
    "failed_checks",
    "model_calls",
    "tool_calls",
    "input_tokens",
    "output_tokens",
    "cost",
    "seconds",
    "score",
)


def report(report: Report, stream: BinaryIO) -> None:
    text = StringIO()
    text.write(",".join(_COLUMNS) + "\r\n")
    # All text is quoted, so that a spreadsheet that splits at semicolons can't find a formula inside a cell.
    rows = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for result in report.grading.graded:
        fields = run_json(result)
        fields["category"] = result.category
        fields["failed_checks"] = "; ".join(result.failed_checks)
        rows.writerow(_cell(fields[column]) for column in _COLUMNS)
    stream.write(text.getvalue().encode())


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat()
    return safe_cell(value)
