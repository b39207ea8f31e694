"""Telling a Python check that only asserts, which passes by returning None, from one that forgot its `return`."""

import ast
from collections.abc import Iterator, Mapping

# Functions and methods that are called only for what they return.
_PREDICATES = {
    *("all", "any", "bool", "isinstance", "len", "Outcome"),
    *("search", "match", "fullmatch", "findall", "fnmatch", "isclose"),
    *("startswith", "endswith", "count", "get", "issubset", "issuperset", "isdisjoint"),
    *("isdigit", "isnumeric", "isalpha", "isalnum", "isascii", "islower", "isupper", "exists", "is_file"),
}
_VALUES = (ast.Compare, ast.BoolOp, ast.UnaryOp, ast.Name)
_NESTED_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)

Functions = Mapping[str, ast.FunctionDef]


def only_asserts(source: bytes, name: str) -> bool:
    """Say whether a top-level function asserts or raises, and neither returns a value nor drops one."""
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    function = functions.get(name)
    if function is None or _returns_a_value(function):
        return False
    return _asserts(function, functions) and not _drops_a_value(function, functions)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a function, but not the functions and classes that it defines."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _NESTED_SCOPES):
            yield child
            yield from _own_nodes(child)


def _returns_a_value(function: ast.FunctionDef) -> bool:
    values = [node.value for node in _own_nodes(function) if isinstance(node, ast.Return) and node.value]
    return any(not (isinstance(value, ast.Constant) and value.value is None) for value in values)


def _asserts(function: ast.FunctionDef, functions: Functions) -> bool:
    """Say whether a function asserts or raises, or leaves that to a helper which does nothing else."""
    others = {name: other for name, other in functions.items() if other is not function}
    for node in ast.walk(function):
        if isinstance(node, ast.Assert | ast.Raise):
            return True
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            name = _called_name(node.value)
            if name.startswith("assert"):
                return True
            if name in others and not _returns_a_value(others[name]) and _asserts(others[name], others):
                return True
    return False


def _drops_a_value(function: ast.FunctionDef, functions: Functions) -> bool:
    """Say whether a function works out something like a verdict, and then does nothing with it."""
    for statement in _last_statements(function.body):
        if isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign) and _is_verdict(statement.value, functions):
            return True
    return any(isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare) for node in _own_nodes(function))


def _last_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements with which a block may end."""
    for last in body[-1:]:
        if isinstance(last, ast.If | ast.For | ast.While):
            yield from _last_statements(last.body)
            yield from _last_statements(last.orelse)
        elif isinstance(last, ast.Try):
            # The body of a `try` may be there only to see whether it raises.
            for block in (last.orelse, *(handler.body for handler in last.handlers)):
                yield from _last_statements(block)
        elif isinstance(last, ast.With):
            yield from _last_statements(last.body)
        else:
            yield last


def _is_verdict(value: ast.expr | None, functions: Functions) -> bool:
    if isinstance(value, ast.Call):
        name = _called_name(value)
        if isinstance(value.func, ast.Name) and name in functions:
            return _returns_a_value(functions[name]) and not _asserts(functions[name], functions)
        return name in _PREDICATES
    if isinstance(value, ast.Tuple):
        return any(_is_verdict(item, functions) for item in value.elts[:1])
    if isinstance(value, ast.IfExp):
        return _is_verdict(value.body, functions)
    if isinstance(value, ast.Constant):
        return isinstance(value.value, bool) or value.value in ("pass", "fail")
    return isinstance(value, _VALUES)


def _called_name(call: ast.Call) -> str:
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return call.func.id if isinstance(call.func, ast.Name) else ""
