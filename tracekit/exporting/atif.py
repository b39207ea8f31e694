"""Writing a run as a trajectory in the Agent Trajectory Interchange Format (ATIF).

The format's own fields are for other tools. An import reads `extra.tracekit`, which has the whole run.
"""

from collections import defaultdict
from datetime import UTC, datetime

from tracekit.core import jsonish
from tracekit.core.json_output import encode_json
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Message, Step, Transcript, Usage
from tracekit.exporting.chat import chat_record, function_tool, without_nones
from tracekit.importers.formats.atif.exported import with_exported_run

# The first version in which a trajectory can hold those of its sub-agents.
_SCHEMA_VERSION = "ATIF-v1.7"
_SOURCES = {"system": "system", "user": "user", "assistant": "agent"}


def atif_line(transcript: Transcript) -> bytes:
    trajectory = _TrajectoryWriter(transcript).whole_run()
    return encode_json(with_exported_run(trajectory, chat_record(transcript))) + b"\n"


class _TrajectoryWriter:
    """A writer of one run's trajectory. Each conversation that doesn't answer the user is embedded as a sub-agent."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._conversations = transcript.detail.conversations
        self._model_calls = {step.response: step for step in transcript.detail.steps if step.response is not None}
        results = {call.result_message for message in transcript.messages for call in message.calls}

        # The positions of the messages that become steps. A call's result is part of the step that made the call.
        self._main_positions: list[int] = []
        self._sub_agent_positions: dict[int, list[int]] = defaultdict(list)
        for position, message in enumerate(transcript.messages):
            conversation = self._conversations[message.conversation]
            if position in results or conversation.role is not None:
                continue
            if conversation.main:
                self._main_positions.append(position)
            else:
                self._sub_agent_positions[message.conversation].append(position)

        self._sub_agents_by_call: dict[tuple[int, int] | None, list[int]] = defaultdict(list)
        for number in self._sub_agent_positions:
            self._sub_agents_by_call[self._conversations[number].begun_by].append(number)

    def whole_run(self) -> Json:
        run = self._transcript.run
        sub_agents = [
            self._trajectory(self._sub_agent_id(number), self._conversations[number].agent or "unknown", positions)
            for number, positions in self._sub_agent_positions.items()
        ]
        totals = {
            "total_prompt_tokens": run.input_tokens,
            "total_completion_tokens": run.output_tokens,
            "total_cost_usd": run.cost,
        }
        run_fields = {
            "notes": _notes(self._transcript),
            "final_metrics": without_nones(totals) or None,
            "subagent_trajectories": sub_agents or None,
            "extra": self._transcript.facts,
        }
        return self._trajectory(run.id, "main", self._main_positions) | without_nones(run_fields)

    def _sub_agent_id(self, conversation: int) -> str:
        return f"{self._transcript.run.id}-{conversation}"

    def _trajectory(self, trajectory_id: str, agent_name: str, positions: list[int]) -> Json:
        model_calls = [self._model_calls[position] for position in positions if position in self._model_calls]
        tools = {tool.name: tool for step in model_calls for tool in self._transcript.detail.tools(step)}
        agent = {
            "name": agent_name,
            "version": "unknown",
            "model_name": model_calls[-1].model if model_calls else None,
            "tool_definitions": [function_tool(tool) for tool in tools.values()] or None,
        }
        # The format requires a step, even of a run in which nothing was said.
        steps = [self._step(position) for position in positions] or [{"source": "system", "message": ""}]
        return {
            "schema_version": _SCHEMA_VERSION,
            "session_id": self._transcript.run.id,
            "trajectory_id": trajectory_id,
            "agent": without_nones(agent),
            "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
        }

    def _step(self, position: int) -> Json:
        message = self._transcript.messages[position]
        step: Json
        if message.role == "tool":  # a result whose call the run doesn't show
            step = {"source": "system", "message": "", "observation": {"results": [{"content": message.text}]}}
        else:
            step = {"source": _SOURCES[message.role], "message": message.text}
        if message.role == "assistant":
            reasoning = [part.text for part in message.parts if part.kind == "reasoning" and part.text]
            step["reasoning_content"] = "\n".join(reasoning) or None
            step |= self._calls_and_results(position, message)
            if position in self._model_calls:
                step |= _model_call_fields(self._model_calls[position])
        if message.seeded:
            step["is_copied_context"] = True
        return without_nones(step)

    def _calls_and_results(self, position: int, message: Message) -> Json:
        calls = []
        results = []
        for number, call in enumerate(message.calls):
            call_id = call.id or f"call_{position}_{number + 1}"
            calls.append(_tool_call(call, call_id))
            sub_agents = self._sub_agents_by_call.get((position, number), [])
            if call.result is not None or sub_agents:
                results.append(_result(call, call_id, [self._sub_agent_id(sub_agent) for sub_agent in sub_agents]))
        return {"tool_calls": calls or None, "observation": {"results": results} if results else None}


def _tool_call(call: Call, call_id: str) -> Json:
    """Write a call. The format's arguments are an object, so any others are kept as text under `extra`."""
    fields: Json = {"tool_call_id": call_id, "function_name": call.name}
    arguments = call.args
    if isinstance(arguments, dict) and not jsonish.too_deep(encode_json(_nested_as_in_a_trajectory(arguments))):
        return fields | {"arguments": arguments}
    return fields | {"arguments": {}, "extra": {"raw_arguments": call.arguments}}


def _nested_as_in_a_trajectory(arguments: Json) -> Json:
    return {"subagent_trajectories": [{"steps": [{"tool_calls": [{"arguments": arguments}]}]}]}


def _result(call: Call, call_id: str, sub_agent_ids: list[str]) -> Json:
    outcome = {"is_error": None if call.ok is None else not call.ok, "exit_code": call.exit_code}
    result = {
        "source_call_id": call_id,
        "content": call.result,
        "subagent_trajectory_ref": [{"trajectory_id": sub_agent_id} for sub_agent_id in sub_agent_ids] or None,
        "extra": without_nones(outcome) or None,
    }
    return without_nones(result)


def _model_call_fields(step: Step) -> Json:
    usage = step.usage or Usage()
    metrics = {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "cached_tokens": usage.cache_read or None,
        "cost_usd": step.cost,
        "extra": {"cache_creation_input_tokens": usage.cache_write} if usage.cache_write else None,
    }
    return {
        "timestamp": None if step.started_at is None else datetime.fromtimestamp(step.started_at, UTC).isoformat(),
        "model_name": step.model,
        "metrics": without_nones(metrics) or None,
        "extra": {"stop_reason": step.stop_reason} if step.stop_reason else None,
    }


def _notes(transcript: Transcript) -> str | None:
    """Tell a reader of the steps what they may be missing."""
    problems = [gap.detail for gap in transcript.gaps]
    if transcript.run.incomplete:
        problems.insert(0, transcript.run.incomplete)
    if not problems:
        return None
    return f"The steps may not show all that happened: {'; '.join(dict.fromkeys(problems))}."
