"""Reading a sample into transcripts and checking them, without a store, which thousands of trials can't wait for."""

import io

from tests.gaps.alterations import HIDDEN
from tests.importers.samples import lines
from tracekit.checks.compiler import compile_checks
from tracekit.checks.kind import Context
from tracekit.core.errors import FileError
from tracekit.core.run import Origin, Run
from tracekit.core.settings import Settings
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats import IMPORTERS, detect_format
from tracekit.transcripts.assembly import assemble
from tracekit.transcripts.logs import draft_from_log
from tracekit.transcripts.traffic import decode_all, draft_from_traffic

_SETTINGS = Settings()
# The checks that rest on an absence, by the part of a run that they look at.
_CHECKS_BY_PART = {
    "calls": [{"does_not_call": HIDDEN}, {"only_tools": ["weather"]}, {"max_tool_calls": 1}],
    "reply": [{"reply_mentions_none": [HIDDEN]}, {"reply_not_matches": HIDDEN}, {"max_reply_chars": 10}],
    "prompt": [{"prompt_not_contains": [HIDDEN]}],
    "results": [{"tool_result_not_matches": HIDDEN}],
}
CHECKS = {part: compile_checks(_CHECKS_BY_PART, part, Context("", None, None)) for part in _CHECKS_BY_PART}


def passing_checks(run, parts):
    """Return the names of the checks on these parts of a run that pass."""
    verdicts = {check.kind: check.test(run).verdict for part in parts for check in CHECKS[part]}
    assert "error" not in verdicts.values()
    return [kind for kind, verdict in verdicts.items() if verdict == "pass"]


def read_traffic(exchanges, problem=None):
    draft, _ = draft_from_traffic(decode_all(exchanges), _SETTINGS)
    return _assembled(draft, problem)


def format_of(records):
    return detect_format(_opened(records))


def read_log(records, format):
    """Return the runs of a file with these records. A file that is refused has none."""
    importer = IMPORTERS[format]
    try:
        found_runs = list(importer.split(_opened(records)))
    except FileError:
        return []
    runs = []
    for found in found_runs:
        if isinstance(found.record, bytes):
            log = IMPORTERS[importer.stored_as or format].read(found.record)
            runs.append(_assembled(draft_from_log(log, format, _SETTINGS), found.problem or log.incomplete))
        else:
            runs.append(read_traffic(found.record.exchanges, found.problem))
    return runs


def _refuse(error):
    raise error


def _opened(records):
    return InputFile("input", io.BytesIO(lines(records)), on_bad=_refuse)


def _assembled(draft, problem):
    run = Run("id", "recording", "scenario", trial=1, time=0, incomplete=problem)
    return assemble(draft, run, Origin("home", "lane", "digest"), {}, _SETTINGS)
