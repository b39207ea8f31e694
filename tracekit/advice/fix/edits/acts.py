"""Edits to the checks on which files were edited, and on how many calls were made."""

import glob
from collections.abc import Iterator

from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style
from tracekit.checks import references
from tracekit.checks.acts.paths import ALLOWED_PATHS
from tracekit.checks.calls import CALL
from tracekit.core.acts import Act
from tracekit.core.jsonish import one_or_many


def only_edits_edits(failure: Failure) -> Iterator[Candidate]:
    """Allow just the files that the run edited."""
    allowed = ALLOWED_PATHS.read(references.resolve(failure.argument, failure.run))
    edits = [act for call in failure.run.calls for act in call.acts if act.kind == "edit" and act.is_known]
    globs = sorted({_glob_for(act) for act in edits if allowed.has_all_of(act) is False})
    if globs:
        changes = tuple(f"also allow edits of {text}" for text in globs)
        yield Candidate([*one_or_many(failure.argument), *globs], changes, Style.ACCEPT)


def _glob_for(act: Act) -> str:
    text = act.path if act.is_glob else glob.escape(act.path)
    if text.startswith("!"):
        text = f"./{text}"
    return f"{text}/**" if act.is_tree else text


def call_count_edits(failure: Failure) -> Iterator[Candidate]:
    """Move `min` or `max` to the run's count. To move `min` to 0 would be to drop the check."""
    argument = failure.argument
    pattern = CALL.read(references.resolve(argument["call"], failure.run))
    count = len([call for call in failure.run.calls if pattern.test(call)])
    for key, verb in (("min", "lower"), ("max", "raise")):
        is_a_number = type(argument.get(key)) is int
        if count and is_a_number and failure.passes_with(argument | {key: count}):
            yield Candidate(argument | {key: count}, (f"{verb} the {key} of call_count to {count}",), bound=count)
