"""Writing exchanges straight into a store, for tests of how runs are read."""

import json

from tracekit.core.exchange import Exchange
from tracekit.store.records import Opening
from tracekit.store.writer import Writer


def exchange(path, request, response, status=200, method="POST", **fields):
    request, response = (one if isinstance(one, bytes) else json.dumps(one).encode() for one in (request, response))
    fields = {"started_at": 1.7e9, "provider": "openai", "chunks": [(5, len(response))], "ms": 10} | fields
    return Exchange(method=method, path=path, request_pieces=[request], status=status, response_body=response, **fields)


def chat(messages, answer, tools=None, model="gpt-4o", **fields):
    """One OpenAI chat call. `answer` is a message, or the status with which the call failed."""
    request = {"model": model, "messages": messages} | ({"tools": tools} if tools else {})
    if isinstance(answer, int):
        return exchange("/v1/chat/completions", request, {"error": {"message": "no"}}, answer, **fields)
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    response = {"model": model, "choices": [{"message": answer, "finish_reason": "stop"}], "usage": usage}
    return exchange("/v1/chat/completions", request, response, **fields)


def store_traffic(tk, *exchanges, scenario="s", trial=1, recording="r"):
    """Store one lane, and give the transcripts of the whole store."""
    project = tk.project
    with Writer.staged(project.store, recording, project.secrets()) as writer:
        lane = writer.open_lane(Opening(writer.id[-6:] + "0" * 10, scenario, trial, exchanges[0].started_at))
        for one in exchanges:
            one.number = lane.next_number()
            writer.add_exchange(lane, one)
        writer.close_lane(lane)
    return tk.transcripts()
