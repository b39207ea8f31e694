"""The checks on a run's workspace. Like facts, its diff and its verifier's result hold what the traffic can't show."""

import re

from tracekit.checks.acts.paths import ALLOWED_PATHS, PathFilter
from tracekit.checks.families.facts import ControlTranscript
from tracekit.checks.kind import WRONG_SIDE_EFFECT, Context, check, from_absence, from_evidence
from tracekit.checks.memo import once_per_run
from tracekit.checks.patterns import Pattern
from tracekit.checks.shapes import TEXT, TRUE, Shape, list_of
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.checks.verifiers import Verifiers
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural, quote, some_of
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.core.verdicts import Difference, Outcome
from tracekit.core.workspace import Diff, FileChange, WorkspaceResult
from tracekit.workspaces.lines import added_lines

_PATTERNS = list_of(Shape(TEXT.schema, lambda value: Pattern(TEXT.read(value), re.MULTILINE)))


def _workspace_of(run: Transcript) -> WorkspaceResult:
    if isinstance(run.whole, ControlTranscript):
        raise MissingEvidence("the files of a control run are unknown")
    result = run.detail.workspace
    if result is None:
        raise MissingEvidence(
            "the run had no workspace; use `tracekit run` with a `workspace` in the grader, or `record --workspace`"
        )
    return result


@check(ALLOWED_PATHS, reads="facts", mode=WRONG_SIDE_EFFECT)
def changes_only(run: Transcript, allowed: PathFilter) -> Outcome:
    """Every file that was added, changed or deleted in the workspace matches one of these globs."""
    diff = _workspace_of(run).diff
    others = [change for change in diff.files if not allowed.has(change.name)]
    certain = [change for change in others if PLACEHOLDER not in change.name]
    globs = ", ".join(allowed.texts)
    if certain:
        changes = some_of([f"{change.status} {change.shown_name}" for change in certain])
        reason = f"{changes}, outside {globs}" if globs else f"{changes}, but nothing may change"
        return from_evidence("fail", reason, difference=Difference("workspace", "changed a file that is not allowed"))
    if diff.problem:
        raise MissingEvidence(f"the run has a gap: {diff.problem}")
    if others:
        raise MissingEvidence(f"the run has a gap: a secret was redacted from the name {others[0].shown_name}")
    if not diff.files:
        return from_absence("pass", "no file changed")
    return from_absence("pass", f"{plural(len(diff.files), 'file')} changed, within {globs}")


@check(_PATTERNS, reads="facts", mode=WRONG_SIDE_EFFECT)
def diff_matches(run: Transcript, patterns: list[Pattern]) -> Outcome:
    """Each pattern is found in the lines that were added to some file of the workspace."""
    diff = _workspace_of(run).diff
    added = added_texts(run.whole)
    reasons = []
    for pattern in patterns:
        reason = _where_found(pattern, added)
        if reason is None:
            return _not_found(pattern, diff)
        reasons.append(reason)
    return from_evidence("pass", "; ".join(reasons))


@once_per_run
def added_texts(run: Transcript) -> list[tuple[FileChange, str]]:
    """Return each file that gained lines, with those lines as one text."""
    changes = run.detail.workspace.diff.files if run.detail.workspace else []
    added = [(change, added_lines(change)) for change in changes]
    return [(change, "\n".join(lines)) for change, lines in added if lines]


def _where_found(pattern: Pattern, added: list[tuple[FileChange, str]]) -> str | None:
    for change, text in added:
        match = pattern.find_as_written(text)
        if match:
            return f"{change.shown_name} gained {quote(match[0].strip())}"
    return None


def _not_found(pattern: Pattern, diff: Diff) -> Outcome:
    reason = f"no added line matches {pattern}"
    if diff.omission:
        raise MissingEvidence(f"the run has a gap: {diff.omission}; apart from that, {reason}")
    if not diff.files:
        return from_absence("fail", f"{reason}: no file changed", difference=Difference("workspace", "not changed"))
    names = some_of([change.shown_name for change in diff.files])
    return from_absence("fail", f"{reason} in {names}", difference=Difference("workspace", "lacks the expected change"))


def _bind_verifiers(_: bool, context: Context) -> tuple[Verifiers, str]:
    return context.judgements.verifiers, ""


@check(TRUE, reads="facts", mode=WRONG_SIDE_EFFECT, bind=_bind_verifiers)
def verifier_passes(run: Transcript, verifiers: Verifiers) -> Outcome:
    """The scenario's verifier exited with 0 on the files that the run left."""
    result = _workspace_of(run)
    try:
        verification = verifiers.find(run.run.scenario, result.verifications)
    except TracekitError as error:
        raise InvalidValue(str(error)) from None
    if isinstance(verification, str):
        raise MissingEvidence(f"{verification}; {_remedy(run, result, verifiers)}")

    reason = f"the verifier {verification.summary}"
    if verification.last_line:
        reason += f": {verification.last_line}"
    if verification.verdict == "unknown":
        raise MissingEvidence(reason)
    if verification.verdict == "pass":
        return from_evidence("pass", reason)
    # A run that was cut short might have gone on to put it right.
    return from_absence("fail", reason, difference=Difference("verifier", verification.summary))


def _remedy(run: Transcript, result: WorkspaceResult, verifiers: Verifiers) -> str:
    if result.diff.omission:
        return f"record the scenario again, since its files can't be rebuilt: {result.diff.omission}"
    if verifiers.command_of(run.run.scenario) is None:
        return "give its grader a `verifier`, and run `tracekit grade --run-verifiers`"
    return "run `tracekit grade --run-verifiers`"
