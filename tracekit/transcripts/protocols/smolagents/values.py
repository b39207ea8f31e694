"""This module works out the values in an agent's code that are certain, without running any of it."""

import ast
import operator
from collections.abc import Callable
from typing import Any

# What stands in a text for a part that isn't known.
UNKNOWN_TEXT = "\u2026"

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
# These keep a few lines of code from building a huge value.
_MAX_TEXT_LENGTH = 100_000
_MAX_NUMBER = 10**18
_MAX_FORMAT_LENGTH = 4


class NotKnown(Exception):
    """Only running the code would give this value."""


class Shown(str):
    """A value of which only the printed form is known."""


class Variables:
    """The variables whose values are certain. An agent's variables last from one step to the next."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._volatile: set[str] = set()  # named in a function, which may change them whenever it is called

    def set(self, name: str, value: Any) -> None:
        if name not in self._volatile:
            self._values[name] = value

    def forget_all(self) -> None:
        self._values.clear()

    def forget_changed_by(self, statement: ast.AST) -> None:
        """Forget what a statement may rebind or change."""
        for node in ast.walk(statement):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                self._volatile.update(name.id for name in ast.walk(node) if isinstance(name, ast.Name))
        for name in names_bound_by(statement):
            self._values.pop(name, None)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and (node.id in self._volatile or self._is_mutable(node.id)):
                self._values.pop(node.id, None)

    def reads_mutable(self, expression: ast.AST) -> bool:
        return any(isinstance(node, ast.Name) and self._is_mutable(node.id) for node in ast.walk(expression))

    def value(self, node: ast.expr | None) -> Any:
        """Return an expression's value, or raise NotKnown."""
        try:
            return self._value(node)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            raise NotKnown from None

    def partial_text(self, node: ast.expr | None) -> str:
        """Return an expression as text, with a mark for each part that isn't known."""
        try:
            return str(self.value(node))
        except NotKnown:
            if isinstance(node, ast.JoinedStr):
                return "".join(map(self.partial_text, node.values))
            return UNKNOWN_TEXT

    def _is_mutable(self, name: str) -> bool:
        return isinstance(self._values.get(name), list | tuple | dict | Shown)

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value=str() as text):
                return text.encode(errors="replace").decode()  # a lone surrogate can't be stored
            case ast.Constant(value=None):
                return None
            case ast.Constant(value=int() | float() as number) if abs(number) <= _MAX_NUMBER:
                return number
            case ast.Name():
                return self._values[node.id]
            case ast.List():
                return [self._exact(item) for item in node.elts]
            case ast.Tuple():
                return tuple(self._exact(item) for item in node.elts)
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return {self._key(key): self._exact(value) for key, value in pairs}
            case ast.UnaryOp(op=ast.USub()):
                return -self._exact(node.operand)
            case ast.BinOp():
                return self._calculate(node)
            case ast.JoinedStr():
                return _bounded("".join(self._value(part) for part in node.values))
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return str(self._value(node.value))
            case ast.FormattedValue(conversion=-1):
                specification = self._value(node.format_spec)
                if len(specification) <= _MAX_FORMAT_LENGTH:
                    return format(self._exact(node.value), specification)
        raise NotKnown

    def _exact(self, node: ast.expr | None) -> Any:
        value = self._value(node)
        if isinstance(value, Shown):
            raise NotKnown
        return value

    def _key(self, node: ast.expr | None) -> str:
        key = self._exact(node)
        if not isinstance(key, str):
            raise NotKnown
        return key

    def _calculate(self, node: ast.BinOp) -> Any:
        left = self._exact(node.left)
        right = self._exact(node.right)
        are_numbers = isinstance(left, int | float) and isinstance(right, int | float)
        joins_text = isinstance(left, str) and isinstance(node.op, ast.Add)
        if not (are_numbers or joins_text):
            raise NotKnown
        return _bounded(_OPERATORS[type(node.op)](left, right))


def names_bound_by(statement: ast.AST) -> set[str]:
    """Return every name that a statement assigns, defines, imports or deletes, in any scope."""
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names


def _bounded(value: Any) -> Any:
    is_too_large = len(value) > _MAX_TEXT_LENGTH if isinstance(value, str) else abs(value) > _MAX_NUMBER
    if is_too_large:
        raise NotKnown
    return value
