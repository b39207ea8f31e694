"""This module works out what a script's exit status says about each command in it."""

from tracekit.core.acts import Status
from tracekit.transcripts.acts.shell.builtins import exits_with_failure
from tracekit.transcripts.acts.shell.syntax.nodes import Group, Pipeline, Simple, Text, Variable, literal

_WEAKEST_FIRST: tuple[Status, ...] = ("hidden", "if-ok", "same")
_EXITS_WITH_LAST_STATUS = (
    [Simple([(Text("exit"),)])],
    [Simple([(Text("exit"),), (Variable("?", is_quoted=False),)])],
)


def weaker(first: Status, second: Status) -> Status:
    return min(first, second, key=_WEAKEST_FIRST.index)


def of_pipelines(pipelines: list[Pipeline], stops_on_failure: bool, is_last: bool) -> list[Status]:
    """Return the status of each pipeline in a statement such as `a && b || c`, which may be its script's last."""
    # Going backwards, this is what the script's status says about the statement so far.
    status: Status = "hidden"
    if is_last:
        status = "same"
    elif stops_on_failure and len(pipelines) == 1 and not _is_in_braces(pipelines[0]):
        # `set -e` passes over a failure before `&&`, also where that is the last thing in braces.
        status = "if-ok"
    statuses: list[Status] = []
    for pipeline in reversed(pipelines):
        may_be_skipped = pipeline.operator == "||"
        statuses.append("hidden" if may_be_skipped or pipeline.is_negated else status)
        if pipeline.operator == "&&":
            status = weaker(status, "if-ok")
        else:
            status = "if-ok" if passes_failure_on(pipeline) else "hidden"
    return statuses[::-1]


def passes_failure_on(pipeline: Pipeline) -> bool:
    """Say whether a pipeline makes the script fail if the one before it has failed, as `|| exit` does."""
    if pipeline.operator != "||":
        return False
    is_bare_exit = [stage.command for stage in pipeline.stages] in _EXITS_WITH_LAST_STATUS
    return is_bare_exit or _ends_in_failure(pipeline)


def _is_in_braces(pipeline: Pipeline) -> bool:
    command = pipeline.stages[0].command
    return len(pipeline.stages) == 1 and isinstance(command, Group) and not command.is_subshell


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
