"""The reading of one step of a trajectory: its message, its calls and their results, and its figures."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, NAMELESS_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.transcript import Call, Message, Part, Role, Tool
from tracekit.importers import fields
from tracekit.importers.formats.atif.references import results_of
from tracekit.providers.dialects.openai_content import read_content
from tracekit.providers.drafts import arguments_text
from tracekit.transcripts.logs import CallDetails

_ROLES: dict[str, Role] = {"system": "system", "user": "user", "agent": "assistant", "assistant": "assistant"}
_STEP_FIELDS = {
    *("step_id", "timestamp", "source", "message", "tool_calls", "observation", "reasoning_content"),
    *("model_name", "reasoning_effort", "metrics", "llm_call_count", "is_copied_context", "extra"),
}
_RESULT_FIELDS = ("source_call_id", "content", "subagent_trajectory_ref", "extra")


def gaps_of_step(step: object) -> list[Gap]:
    """List what can't be read in a step, outside its message's content."""
    if not isinstance(step, dict):
        return [Gap("unreadable", "a step is not an object")]
    gaps = []
    role = _ROLES.get(as_str(step.get("source")))
    if role is None:
        gaps.append(unknown_content("source", step.get("source"), EVERYTHING))
    # A field that the format doesn't have may hold anything, unless it is a mere number or flag.
    for field, value in step.items():
        if field not in _STEP_FIELDS and value and (isinstance(value, list | dict) or "message" not in step):
            gaps.append(unknown_content("field", field))
    calls = step.get("tool_calls") or []
    if calls and role != "assistant":
        gaps.append(Gap("unreadable", "a step that is not the agent's has calls", ("calls",)))
    elif not all(as_str(as_dict(call).get("function_name")) for call in one_or_many(calls)):
        gaps.append(NAMELESS_CALL)
    observation = step.get("observation")
    if observation and not isinstance(as_dict(observation).get("results"), list | dict):
        gaps.append(Gap("unreadable", "an observation has no list of results", ("results",)))
    for result in results_of(step):
        unread = [field for field in result if field not in _RESULT_FIELDS and result[field]]
        if unread and result.get("content") is None:
            gaps.append(unknown_content("field", unread[0], ("results",)))
    return gaps


def _make_message(role: Role, content: Any, *, step: Json, conversation: int) -> Message:
    message = read_content(role, content).message()
    message.conversation = conversation
    message.seeded = step.get("is_copied_context") is True
    return message


def read_step(step: Json, conversation: int) -> Message:
    role = _ROLES.get(as_str(step.get("source")), "system")
    message = _make_message(role, step.get("message"), step=step, conversation=conversation)
    if role == "assistant":
        calls = [_read_call(call) for call in as_dicts(step.get("tool_calls"))]
        message.calls = tuple(call for call in calls if call.name)
        reasoning = as_str(step.get("reasoning_content"))
        if reasoning:
            message.parts += (Part("reasoning", reasoning),)
    return message


def _read_call(call: Json) -> Call:
    return Call(
        name=as_str(call.get("function_name")),
        arguments=arguments_text(call.get("arguments")),
        id=jsonish.as_text(call.get("tool_call_id")),
    )


def read_result(result: Json, step: Json, step_message: Message) -> Message:
    """Read one result of a step's observation.

    If the step made no call, the result is what a terminal or a parser answered: user text that begins no turn.
    """
    role: Role = "tool" if step_message.calls else "user"
    message = _make_message(role, result["content"], step=step, conversation=step_message.conversation)
    message.call_id = jsonish.as_text(result.get("source_call_id"))
    message.continues = not step_message.calls
    # The format has no field for an outcome. Before a result had an `extra` of its own, writers used the step's.
    extra = as_dict(result.get("extra"))
    if not extra and len(results_of(step)) == 1:
        extra = as_dict(step.get("extra"))
    is_error = fields.first_present(extra, "tool_result_is_error", "is_error")
    if isinstance(is_error, bool):
        message.ok = not is_error
    message.exit_code = fields.as_exit_code(fields.first_present(extra, "exit_code", "return_code", "returncode"))
    return message


def read_details(step: Json, agent: Json, tools: list[Tool] | None) -> CallDetails:
    metrics = as_dict(step.get("metrics"))
    usage = fields.make_usage(
        input=metrics.get("prompt_tokens"),
        output=metrics.get("completion_tokens"),
        cache_read=metrics.get("cached_tokens"),
        cache_write=as_dict(metrics.get("extra")).get("cache_creation_input_tokens"),
    )
    return CallDetails(
        usage=usage,
        cost=fields.as_amount(metrics.get("cost_usd")),
        model=as_str(step.get("model_name") or agent.get("model_name")) or None,
        started_at=fields.as_timestamp(step.get("timestamp")),
        stop_reason=as_str(fields.first_truthy(as_dict(step.get("extra")), "stop_reason", "finish_reason")) or None,
        tools=tools,
    )
