"""This module works out what a script's exit status says about each command in it."""

from tracekit.core.acts import Status
from tracekit.transcripts.acts.shell.builtins import exits_with_failure
from tracekit.transcripts.acts.shell.syntax.nodes import Group, Pipeline, Simple, literal

_WEAKEST_FIRST: tuple[Status, ...] = ("hidden", "if-ok", "same")


def weaker(first: Status, second: Status) -> Status:
    return min(first, second, key=_WEAKEST_FIRST.index)


def of_pipelines(pipelines: list[Pipeline], stops_on_failure: bool, is_last: bool) -> list[Status]:
    """Return the status of each pipeline in a statement such as `a && b || c`, which may be its script's last."""
    # Going backwards, this is what the script's status says about the statement so far.
    status: Status = "hidden"
    if is_last:
        status = "same"
    elif stops_on_failure and len(pipelines) == 1:  # `set -e` passes over a failure before `&&`
        status = "if-ok"
    statuses: list[Status] = []
    for pipeline in reversed(pipelines):
        may_be_skipped = pipeline.operator == "||"
        statuses.append("hidden" if may_be_skipped or pipeline.is_negated else status)
        if pipeline.operator == "&&":
            status = weaker(status, "if-ok")
        else:
            status = "if-ok" if _ends_in_failure(pipeline) else "hidden"
    return statuses[::-1]


def _ends_in_failure(pipeline: Pipeline) -> bool:
    """Say whether a pipeline is `exit 1`, or a group that ends so."""
    command = pipeline.stages[-1].command
    if len(pipeline.stages) > 1:
        return False
    if isinstance(command, Group) and not command.is_subshell and command.script:
        last = command.script[-1]
        return len(last.pipelines) == 1 and not last.in_background and _ends_in_failure(last.pipelines[0])
    if isinstance(command, Simple):
        words = [literal(word) or "" for word in command.words]
        return words[:1] == ["exit"] and exits_with_failure(words[1:])
    return False
