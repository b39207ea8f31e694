"""Playing the user and the tools of a scripted scenario."""

import re
import secrets
import string
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from tracekit.checks.values import written
from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Message, Tool
from tracekit.grading.stimulus import SCRIPT
from tracekit.providers.dialect import Response

DEFAULT_MAX_ROUNDS = 10

Ask = Callable[[Sequence[Message], Sequence[Tool], Json | None], Awaitable[Response]]

_PLACEHOLDER = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")


def draw_values(source: Json) -> Json:
    """A trial's random values, by name."""
    values: Json = {}
    for name, kind in SCRIPT.read(source).get("random", {}).items():
        if "between" in kind:
            least, greatest = kind["between"]
            values[name] = least + secrets.randbelow(greatest - least + 1)
        elif "one_of" in kind:
            values[name] = secrets.choice(kind["one_of"])
        else:
            values[name] = "".join(secrets.choice(string.ascii_uppercase + string.digits) for _ in range(kind["chars"]))
    return values


def _filled(value: Any, values: Json) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    # Standing alone, a number stays a number.
    if alone := _PLACEHOLDER.fullmatch(value):
        return values.get(alone[1], value)
    return _PLACEHOLDER.sub(lambda found: written(values.get(found[1], found[0])), value)


async def play(source: Json, values: Json, ask: Ask) -> bool:
    """Put each turn to the model. Gives False if one went past `max_rounds`, which ends the script."""
    script = SCRIPT.read(_filled(source, values))
    scripted = {tool["name"]: tool for tool in script.get("tools", [])}
    tools = [
        Tool(name, one.get("description", ""), jsonish.as_text(one.get("parameters"))) for name, one in scripted.items()
    ]
    messages = [Message("system", script["system"])] if "system" in script else []
    messages += [Message(seeded["role"], seeded["content"]) for seeded in script.get("history", [])]
    for turn in script["turns"]:
        messages.append(Message("user", turn))
        for _ in range(script.get("max_rounds") or DEFAULT_MAX_ROUNDS):
            said = (await ask(messages, tools, script.get("parameters"))).message
            messages += [said, *(Message("tool", _result(call, scripted), call_id=call.id) for call in said.calls)]
            if not said.calls:
                break
        else:
            return False
    return True


def _result(call: Call, scripted: dict[str, Json]) -> str:
    if call.name not in scripted:
        return f"error: there is no tool named {call.name}"
    fitting = (
        one["result"] for one in scripted[call.name].get("results", []) if "args" not in one or one["args"](call.args)
    )
    return next(fitting, f"error: {call.name} has no result for these arguments")
