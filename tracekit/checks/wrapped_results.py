"""A tool's result may hold its data in another form than bare JSON, and so never fit an expected object."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from tracekit.core import jsonish

_START_OF_DATA = re.compile(r"""(?:\[\s{0,9})?\{\s*["']|\[\s*["']|\b[A-Z]\w{0,60}\(\w{1,60}=""")
_DECODER = json.JSONDecoder()


def data_within(result: str) -> str | None:
    """Return, as JSON, the data that a result has in MCP's text block, beside other text, or as Python prints it."""
    value = jsonish.loads_or(result)
    if value is not None:
        text = _text_of_block(value)
        return None if text is None else data_within(text) or text
    start = _START_OF_DATA.search(result)
    if start is None:
        return None
    data = result[start.start() :]
    with suppress(ValueError, RecursionError):
        return json.dumps(_DECODER.raw_decode(data)[0])
    with suppress(ValueError, RecursionError, SyntaxError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as for an unknown escape
        return json.dumps(_value_of(ast.parse(data, mode="eval").body))
    return None


def _text_of_block(value: Any) -> str | None:
    blocks = jsonish.one_or_many(jsonish.as_dict(value).get("content", value))
    block = jsonish.as_dict(blocks[0]) if len(blocks) == 1 else {}
    return jsonish.as_str(block.get("text")) if block.get("type") == "text" else None


def _value_of(node: ast.AST | None) -> Any:
    """Read a `repr`, without running it. An object that prints its fields is a mapping, and any other is its text."""
    match node:
        case ast.Dict():
            return {str(_value_of(key)): _value_of(item) for key, item in zip(node.keys, node.values, strict=True)}
        case ast.List() | ast.Tuple():
            return [_value_of(item) for item in node.elts]
        case ast.Call() if node.keywords:
            return {str(field.arg): _value_of(field.value) for field in node.keywords}
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
    text = "" if node is None else ast.unparse(node)
    return jsonish.loads_or(text, text)  # a negative number is an operation
