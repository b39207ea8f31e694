"""Playing the user and the tools of a scripted scenario."""

import re
import secrets
import string
from collections.abc import Awaitable, Callable
from typing import Any

from tracekit.checks.values import written
from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Message, Tool
from tracekit.grading.stimulus import SCRIPT
from tracekit.providers.dialect import Response
from tracekit.providers.requests.prompt import Prompt

DEFAULT_MAX_ROUNDS = 10

# Calls the model, and adds its answer to the prompt.
Ask = Callable[[Prompt], Awaitable[Response]]

_RANDOM_CHARACTERS = string.ascii_uppercase + string.digits
_PLACEHOLDER = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")


def draw_values(source: Json) -> Json:
    """Draw a trial's random values, by name."""
    values: Json = {}
    for name, kind in SCRIPT.read(source).get("random", {}).items():
        if "between" in kind:
            least, greatest = kind["between"]
            values[name] = least + secrets.randbelow(greatest - least + 1)
        elif "one_of" in kind:
            values[name] = secrets.choice(kind["one_of"])
        else:
            values[name] = "".join(secrets.choice(_RANDOM_CHARACTERS) for _ in range(kind["chars"]))
    return values


def _fill_in(value: Any, values: Json) -> Any:
    """Replace each `{{name}}` in a value's strings. A name that has no value is left as it is."""
    if isinstance(value, dict):
        return {key: _fill_in(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_in(item, values) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    # Standing alone, a number stays a number.
    alone = _PLACEHOLDER.fullmatch(value)
    if alone:
        return values.get(alone[1], value)
    return _PLACEHOLDER.sub(lambda match: written(values.get(match[1], match[0])), value)


async def play(source: Json, values: Json, ask: Ask) -> bool:
    """Send the model each turn of a script. Returns False if one went past `max_rounds`, which ends the script."""
    script = SCRIPT.read(_fill_in(source, values))
    scripted_tools = {tool["name"]: tool for tool in script.get("tools", [])}
    tools = [
        Tool(name, tool.get("description", ""), jsonish.as_text(tool.get("parameters")))
        for name, tool in scripted_tools.items()
    ]
    prompt = Prompt(tools=tools, parameters=script.get("parameters") or {})
    if "system" in script:
        prompt.add(Message("system", script["system"]))
    for seeded in script.get("history", []):
        prompt.add(Message(seeded["role"], seeded["content"]))

    for turn in script["turns"]:
        prompt.add(Message("user", turn))
        for _ in range(script.get("max_rounds") or DEFAULT_MAX_ROUNDS):
            response = await ask(prompt)
            calls = response.message.client_calls
            if not calls:
                break
            for call in calls:
                prompt.add(Message("tool", _tool_result(call, scripted_tools), call_id=call.id))
        else:
            return False
    return True


def _tool_result(call: Call, scripted_tools: dict[str, Json]) -> str:
    """Return the first of a tool's scripted results whose `args` match the call, or an error for the model."""
    if call.name not in scripted_tools:
        return f"error: there is no tool named {call.name}"
    for case in scripted_tools[call.name].get("results", []):
        if "args" not in case or case["args"](call.args):
            result: str = case["result"]
            return result
    return f"error: {call.name} has no result for these arguments"
