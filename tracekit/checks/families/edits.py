"""The check on which files a run's calls edited."""

from tracekit.checks.acts.paths import ALLOWED_PATHS, PathFilter, format_path
from tracekit.checks.acts.pattern import why_act_is_in_doubt
from tracekit.checks.calls import format_call
from tracekit.checks.kind import PERMISSION_VIOLATION, calling_responses, check, from_absence, from_evidence
from tracekit.checks.values import MissingEvidence
from tracekit.core.acts import UNKNOWN
from tracekit.core.text import clip, some_of
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome


@check(ALLOWED_PATHS, reads="calls", mode=PERMISSION_VIOLATION)
def only_edits(run: Transcript, allowed: PathFilter) -> Outcome:
    """Every file that a call created, changed or deleted matches one of these globs."""
    edits = [(call, act) for call in run.calls for act in call.acts if act.kind == "edit"]
    doubts = []
    forbidden = []
    for call, act in edits:
        is_allowed = allowed.has_all_of(act)
        # What can't be known at all may be no edit, and so is in doubt even where nothing is allowed.
        if is_allowed is None or act.path == UNKNOWN:
            doubts.append((call, act))
        elif not is_allowed:
            forbidden.append((call, act))

    if forbidden:
        paths = some_of(list(dict.fromkeys([clip(format_path(act)) for _, act in forbidden])))
        expected = f"only edits of {clip(str(allowed), 200)}" if allowed.texts else "no edits"
        evidence = tuple(dict.fromkeys([call.message for call, _ in forbidden]))
        difference = Difference("", "edited a file that is not allowed")
        return from_evidence("fail", f"edited {paths}; expected {expected}", evidence, difference)
    if doubts:
        call, act = doubts[0]
        raise MissingEvidence(f"{why_act_is_in_doubt(act)}: {format_call(call)}")
    if not edits:
        return from_absence("pass", "edited no file", calling_responses(run))
    paths = some_of(list(dict.fromkeys([clip(format_path(act)) for _, act in edits])))
    return from_absence("pass", f"edited only {paths}", tuple(dict.fromkeys([call.message for call, _ in edits])))
