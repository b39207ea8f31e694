"""A scripted model that has Claude Code or Codex fix `add`. It streams in small pieces, which split every path."""

import asyncio
import json
import re
from itertools import count

from aiohttp import web

from tests.support.upstream import Says, anthropic_stream, send_chunks, sse

TESTS = "python -m pytest -q -p no:cacheprovider"
SUB_AGENT_TASK = "Find the faulty line"
_PIECE_CHARS = 7
_ids = count(1)


def claude_steps(folder, *, background):
    source = f"{folder}/src/calc.py"
    delegation = {"description": "Find the fault", "prompt": f"{SUB_AGENT_TASK} in {source}"}
    return [
        Says("I'll look around.", [("Agent", delegation | {"run_in_background": background})]),
        Says(calls=[("Bash", {"command": f"cd {folder} && {TESTS}"})]),
        Says(calls=[("Read", {"file_path": source})], thinking=f"The fault is in {source}."),
        Says(calls=[("Edit", {"file_path": source, "old_string": "a - b", "new_string": "a + b"})]),
        Says(calls=[("Bash", {"command": TESTS})]),
        Says(f"I fixed {source}, and the tests pass."),
    ]


def sub_agent_steps(folder):
    source = f"{folder}/src/calc.py"
    return [Says(calls=[("Read", {"file_path": source})]), Says(f"Line 2 of {source} subtracts.")]


def codex_steps(folder):
    source = f"{folder}/src/calc.py"
    patch = f"*** Begin Patch\n*** Update File: {source}\n@@\n-    return a - b\n+    return a + b\n*** End Patch\n"

    def shell(command):
        arguments = json.dumps({"cmd": command, "workdir": folder})
        return Says(calls=[("exec", f"text(await tools.exec_command({arguments}))")])

    return [
        shell(TESTS),
        shell(f"cat {source}"),
        Says(calls=[("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")]),
        shell(TESTS),
        Says(f"I fixed {source}, and the tests pass."),
    ]


def responses_stream(says, model):
    """Return an answer as the events of the Responses API. Its calls are of custom tools, as in code mode."""
    number = next(_ids)
    if says.calls:
        [(name, text)] = says.calls
        item = {"type": "custom_tool_call", "id": f"ctc_{number}", "call_id": f"call_{number}", "name": name}
        begun = item | {"input": ""}
        done = item | {"input": text}
        delta = {"type": "response.custom_tool_call_input.delta"}
    else:
        text = says.text
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        begun = item | {"content": []}
        done = item | {"content": [{"type": "output_text", "text": text}]}
        delta = {"type": "response.output_text.delta", "content_index": 0}
    delta |= {"item_id": item["id"], "output_index": 0}
    response = {"id": f"resp_{number}", "object": "response", "model": model}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": begun},
        *(delta | {"delta": text[start : start + _PIECE_CHARS]} for start in range(0, len(text), _PIECE_CHARS)),
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {
            "type": "response.completed",
            "response": response | {"status": "completed", "output": [done], "usage": usage},
        },
    ]
    return sse(events, named=True)


class Model:
    """A handler for `Upstream`. The delays decide when Claude Code hears that a background sub-agent has finished."""

    def __init__(self, *, background=False, main_seconds=0.0, sub_agent_seconds=0.0, websocket=False):
        self._websocket = websocket
        self._background = background
        self._main_seconds = main_seconds
        self._sub_agent_seconds = sub_agent_seconds

    async def __call__(self, request, body):
        if request.method != "POST" and self._websocket:
            return await self._over_websocket(request)
        if request.method != "POST":  # such as Codex's try at a WebSocket
            return web.Response(status=426)
        asked = json.loads(body)
        if request.path.endswith("/responses"):
            chunks = responses_stream(self._for_codex(asked), asked["model"])
        else:
            chunks = anthropic_stream(await self._for_claude(asked), asked["model"])
            # Claude Code merges the responses that have the same id.
            chunks[0] = chunks[0].replace(b"msg_1", b"msg_%d" % next(_ids))
        return await send_chunks(request, chunks)

    async def _over_websocket(self, request):
        """Keep the history, of which Codex sends only what is new."""
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        history = []
        async for message in socket:
            asked = message.json()
            history = history + asked["input"] if asked.get("previous_response_id") else asked["input"]
            says = self._for_codex({"input": history}) if asked.get("generate", True) else Says()
            for chunk in responses_stream(says, asked["model"]):
                event = json.loads(chunk.partition(b"data: ")[2])
                await socket.send_json(event)
                if event["type"] == "response.output_item.done":
                    history.append(event["item"])
        return socket

    def _for_codex(self, asked):
        folder = re.search(r"<cwd>(.*?)</cwd>", json.dumps(asked))[1]
        rounds = sum(item["type"] == "custom_tool_call" for item in asked["input"])
        return codex_steps(folder)[rounds]

    async def _for_claude(self, asked):
        folder = re.search(r"orking directory: (.*?)\\n", json.dumps(asked))[1]
        if SUB_AGENT_TASK in json.dumps(asked["messages"][0]):
            steps = sub_agent_steps(folder)
            await asyncio.sleep(self._sub_agent_seconds)
        else:
            steps = claude_steps(folder, background=self._background)
            await asyncio.sleep(self._main_seconds)
        rounds = sum(message["role"] == "assistant" for message in asked["messages"])
        return steps[min(rounds, len(steps) - 1)]
