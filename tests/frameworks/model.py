"""A model on loopback that gives each agent of a program the answers that the program scripted for it."""

import json
from itertools import count

from aiohttp import web

from tests.support.upstream import Says, openai_body, openai_stream, send_chunks, sse

_ids = count(1)


class ScriptedModel:
    """A handler for `Upstream`. A program posts a script, and names it in the header `X-Script` of each request."""

    def __init__(self):
        self._scripts = []

    async def __call__(self, request, body):
        asked = json.loads(body)
        if request.path == "/scripts":
            self._scripts.append(asked)
            return web.json_response(len(self._scripts) - 1)

        script = self._scripts[int(request.headers["X-Script"])]
        answer = script.pop(0) if script else {"status": 400}
        if "status" in answer:
            error = {"error": {"message": "The model is unavailable.", "type": "server_error"}}
            return web.json_response(error, status=answer["status"], headers={"retry-after-ms": "1"})

        says = Says(answer.get("text", ""), answer.get("calls", []))
        is_cut = answer.get("is_cut", False)
        if request.path.endswith("/responses"):
            response = _response(says, asked["model"], is_cut)
            if asked.get("stream"):
                return await send_chunks(request, sse(_response_events(response), named=True))
            return web.json_response(response)
        if asked.get("stream"):
            return await send_chunks(request, openai_stream(says, asked["model"]))
        completion = openai_body(says, asked["model"])
        completion["id"] = f"chatcmpl-{next(_ids)}"
        if is_cut:
            completion["choices"][0]["finish_reason"] = "length"
        return web.json_response(completion)


def _response(says, model, is_cut):
    status = "incomplete" if is_cut else "completed"
    output = []
    if says.text:
        content = [{"type": "output_text", "text": says.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": content})
    for name, args in says.calls:
        number = next(_ids)
        call = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}"}
        output.append(call | {"name": name, "arguments": json.dumps(args, ensure_ascii=False)})
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": [item | {"status": status} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 100,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 10,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 110,
        },
    }


def _response_events(response):
    events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            opening = item | {"content": []}
            delta = {"type": "response.output_text.delta", "content_index": 0, "delta": item["content"][0]["text"]}
        else:
            opening = item | {"arguments": ""}
            delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        events.append({"type": "response.output_item.added", "output_index": index, "item": opening})
        events.append(delta | place)
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]
