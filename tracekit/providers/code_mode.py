"""The calls inside Codex's code mode, where the model writes a script that calls `tools.NAME(arguments)`.

A call is read as it is written: once, even if it stands in a loop or in a branch that isn't taken.
"""

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.transcript import Call
from tracekit.providers import javascript
from tracekit.providers.javascript import NotLiteralError, Token

SCRIPT_TOOLS = ("exec", "code_mode", "js_repl")

# Code can reach the tools through these without naming them.
_INDIRECT_NAMES = ("eval", "Function", "globalThis", "import")
_UNREADABLE = Gap("unreadable", "a script that may call tools can't be parsed", ("calls",))
_UNNAMED_CALL = Gap("unreadable", "a script may call tools that it doesn't name", ("calls",))


def nested_calls(name: str, source: str) -> tuple[tuple[Call, ...], tuple[Gap, ...]]:
    """Return the calls in a free-form tool's input, and a gap if it may make others. Only a script tool has any."""
    if name not in SCRIPT_TOOLS:
        return (), ()
    # The older `js_repl` tool calls `codex.tool("NAME", arguments)`.
    holder = "codex" if name == "js_repl" else "tools"
    try:
        tokens = javascript.tokenize(source)
    except ValueError:
        # Another agent's `exec` may take a shell command.
        return (), ((_UNREADABLE,) if holder in source else ())
    constants = javascript.string_constants(tokens)
    calls = []
    may_hide_calls = False
    for position, token in enumerate(tokens):
        if token.kind != "name" or _is_property(tokens, position):
            continue
        if token.text in _INDIRECT_NAMES:
            may_hide_calls = True
        elif token.text == holder:
            call = _read_call(tokens, position, constants)
            if call is None:
                may_hide_calls = True
            else:
                calls.append(call)
    return tuple(calls), ((_UNNAMED_CALL,) if may_hide_calls else ())


def _is_property(tokens: list[Token], position: int) -> bool:
    """Tell whether a name is an object's key or member, and so no variable."""
    if position == 0:
        return False
    before = tokens[position - 1]
    if before.is_mark(".", "?."):
        return tokens[position - 2].text != "this"
    return before.is_mark("{", ",") and tokens[position + 1 : position + 2] == [Token("mark", ":")]


def _read_call(tokens: list[Token], position: int, constants: dict[str, str]) -> Call | None:
    """Read the call that begins at the object which holds the tools. Returns None if that is used in any other way."""
    match tokens[position + 1 : position + 5]:
        case [("mark", "." | "?."), ("name", name), ("mark", "("), *_]:
            bracket = position + 3
        case [("mark", "["), ("string", name), ("mark", "]"), ("mark", "(")]:
            bracket = position + 4
        case _:
            return None
    try:
        arguments, _ = javascript.items_in_brackets(tokens, bracket)
    except NotLiteralError:
        return None
    if tokens[position].text == "codex":
        match name, arguments:
            case "tool", [[("string", tool_name)], *rest]:
                return _make_call(tool_name, rest, constants)
            case _:
                return None
    return _make_call(name, arguments, constants)


def _make_call(name: str, arguments: list[list[Token]], constants: dict[str, str]) -> Call:
    """Make a call. If its argument is computed, it is `partial` and has only the members that are literals."""
    if not arguments:
        return Call(name, "{}", nested=True)
    try:
        value = javascript.literal(arguments[0], constants)
        is_whole = True
    except NotLiteralError:
        is_whole = False
        try:
            value, _ = javascript.literal_members(arguments[0], constants)
        except NotLiteralError:
            value = {}
    # A free-form tool, such as `apply_patch`, takes text.
    members = value if isinstance(value, dict) else {"input": value}
    return Call(name, jsonish.dumps(members), partial=not is_whole, nested=True)
