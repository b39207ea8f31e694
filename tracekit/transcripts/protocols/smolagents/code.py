"""This module finds the tool calls in a CodeAgent's code. A call that may or may not have run is a gap."""

import ast
import builtins
import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import RESPONSE, Gap, Hidden
from tracekit.core.transcript import Call
from tracekit.transcripts.protocols.smolagents.prompts import Feedback, Signature
from tracekit.transcripts.protocols.smolagents.values import UNKNOWN_TEXT, NotKnown, Shown, Variables, names_bound_by

FINAL_ANSWER = "final_answer"

# The library's interpreter offers some of `math` without an import.
_PYTHON_NAMES = frozenset(dir(builtins) + dir(math))
_PLAIN_STATEMENTS = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign)
_CONDITIONAL_EXPRESSIONS = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FAILED_AT = "Code execution failed at line '"
_REJECTED_ANSWER = "Check "
_MAX_UNROLLED = 50


@dataclass
class CodeStep:
    """What one step's code did."""

    feedback: Feedback | None
    calls: list[Call] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    answer: str | None = None  # as the program would print it
    is_over: bool = False  # no later statement ran
    may_be_over: bool = False  # a final answer in a branch may have ended it

    @property
    def went_on(self) -> bool:
        """Whether the agent took another step at the same task, so that this one gave no answer."""
        return self.feedback is not None and not self.feedback.has_new_task

    def add_gap(self, detail: str, hides: tuple[Hidden, ...]) -> None:
        gap = Gap("missing", detail, hides)
        if gap not in self.gaps:
            self.gaps.append(gap)


def answer_text(answer: Any) -> str:
    """Write a final answer as a reply. A list or a mapping is JSON, so that `reply_json` can read it."""
    if isinstance(answer, dict | list):
        with suppress(TypeError, ValueError, OverflowError):
            return jsonish.dumps(answer)
    return str(answer)


def parse(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for an invalid escape in a string
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class CodeReader:
    """Reads the steps of one CodeAgent in order, since they share their variables and functions."""

    def __init__(self, signatures: dict[str, Signature]) -> None:
        self._signatures = {FINAL_ANSWER: {"answer": "any"}} | signatures
        self._lists_tools = bool(signatures)
        self._variables = Variables()
        self._own_names: set[str] = set()  # those that the code has bound
        self._wrapped_tools: dict[str, set[str]] = {}  # by a function or an alias: the tools that it may call

    def read(self, code: str, module: ast.Module, feedback: Feedback | None) -> CodeStep:
        step = CodeStep(feedback)
        try:
            self._read_module(code, module, step)
        except RecursionError:
            step.add_gap("the code nests too deeply to be read", RESPONSE)
        if step.may_be_over and step.answer is None:
            self._answer(None, step)
        if feedback and feedback.error:
            self._variables.forget_all()
        elif feedback and not feedback.is_truncated:
            self._learn_from(feedback, module)
        return step

    def _read_module(self, code: str, module: ast.Module, step: CodeStep) -> None:
        self._own_names |= names_bound_by(module)
        error = (step.feedback and step.feedback.error) or ""
        failures = [statement for statement in module.body if error and _failed_at(statement, code, error)]
        stopped_anywhere = bool(error) and not failures and not error.startswith(_REJECTED_ANSWER)
        for statement in module.body:
            if step.is_over:
                return
            if stopped_anywhere:
                self._read_uncertain(statement, step, "in code that failed at an unknown line")
            elif statement in failures:
                self._read_failed(statement, step)
                # The error only quotes the statement, so it may be a later one that reads the same.
                stopped_anywhere = len(failures) > 1
                step.is_over = not stopped_anywhere
            else:
                self._read_statement(statement, step)

    def _read_failed(self, statement: ast.stmt, step: CodeStep) -> None:
        """Read the statement that raised an error. Its one call counts as tried, but of several any may have run."""
        if len(self._tool_mentions(statement)) > 1 or not isinstance(statement, _PLAIN_STATEMENTS):
            self._read_uncertain(statement, step, "in a statement that failed")
            return
        earlier = len(step.calls)
        self._read_statement(statement, step)
        for call in step.calls[earlier:]:
            call.ok = False if self._does_nothing_else(statement) else None

    def _read_statement(self, statement: ast.stmt, step: CodeStep) -> None:
        if step.may_be_over:
            self._read_uncertain(statement, step, "after a final answer in a branch")
        elif isinstance(statement, _PLAIN_STATEMENTS):
            self._read_plain(statement, step)
        elif not (isinstance(statement, ast.For) and self._unroll(statement, step)):
            self._read_compound(statement, step)

    def _read_compound(self, statement: ast.stmt, step: CodeStep) -> None:
        """Read a statement of which only the start is sure to run."""
        first: ast.AST | None = None
        if isinstance(statement, ast.If):
            first = statement.test
        elif isinstance(statement, ast.For):
            first = statement.iter
        elif isinstance(statement, ast.Try) and isinstance(statement.body[0], _PLAIN_STATEMENTS):
            first = statement.body[0]
        certain = list(self._certain_calls(first)) if first else []
        if isinstance(statement, ast.Try):
            certain = certain[:1]
        for node in certain:
            self._add_call(node, step)
            if isinstance(statement, ast.Try):
                step.calls[-1].ok = None
        self._read_uncertain(statement, step, "in a branch, a loop or a function", but=certain)

    def _read_plain(self, statement: ast.stmt, step: CodeStep) -> None:
        if not self._does_nothing_else(statement) and any(map(self._may_change_values, ast.walk(statement))):
            self._forget_mutables(statement)
        certain = list(self._certain_calls(statement))
        for node in certain:
            self._add_call(node, step)

        assigned = {}
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if not self._variables.reads_mutable(value):
                with suppress(NotKnown):
                    assigned[name] = self._variables.value(value)
        self._read_uncertain(statement, step, "in a branch, a loop or a function", but=certain)
        for name, known in assigned.items():
            self._variables.set(name, known)

    def _forget_mutables(self, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._variables.forget_changed_by(node)

    def _unroll(self, loop: ast.For, step: CodeStep) -> bool:
        """Read a plain loop over known items once for each. Returns False if it is no such loop."""
        is_plain = all(isinstance(statement, _PLAIN_STATEMENTS) for statement in loop.body)
        if not is_plain or loop.orelse or not isinstance(loop.target, ast.Name):
            return False
        try:
            items = self._variables.value(loop.iter)
        except NotKnown:
            return False
        if not isinstance(items, list | tuple) or len(items) > _MAX_UNROLLED:
            return False
        if any(map(self._variables.reads_mutable, loop.body)):
            return False
        self._variables.forget_changed_by(loop.iter)
        for item in items:
            self._variables.set(loop.target.id, item)
            for statement in loop.body:
                if not step.is_over:
                    self._read_statement(statement, step)
        return True

    def _read_uncertain(
        self, statement: ast.stmt, step: CodeStep, where: str, but: list[ast.Call] | None = None
    ) -> None:
        """Make a gap of each use of a tool in a statement, apart from the calls that have been read."""
        already_read = [call.func for call in but or ()]
        tools = set()
        for mention in self._tool_mentions(statement):
            if mention not in already_read:
                tools |= self._wrapped_tools.get(mention.id) or {mention.id}
        for name in sorted(tools - {FINAL_ANSWER}):
            step.add_gap(f"the code uses {name} {where}, so its calls aren't known", ("calls",))
        if FINAL_ANSWER in tools and not step.went_on and not isinstance(statement, ast.FunctionDef):
            step.may_be_over = True
        if tools:
            self._wrapped_tools |= dict.fromkeys(_callables_bound_by(statement), tools)
        self._variables.forget_changed_by(statement)

    # Calls

    def _is_tool(self, name: str) -> bool:
        """Say whether a called name is a tool. One that nothing defines counts, as a made-up native call would."""
        if name in self._signatures:
            return True
        may_be_imported = self._lists_tools and "*" in self._own_names
        return name not in _PYTHON_NAMES and name not in self._own_names and not may_be_imported

    def _is_tool_call(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and self._is_tool(node.func.id)

    def _tool_mentions(self, statement: ast.AST) -> list[ast.Name]:
        """List the names by which a statement calls a tool, or passes one on."""
        called = {node.func for node in ast.walk(statement) if isinstance(node, ast.Call)}
        mentions = []
        for node in ast.walk(statement):
            if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load):
                continue
            if node in called:
                is_tool = self._is_tool(node.id)
            else:
                # The library renames a variable that is called `final_answer`.
                is_tool = node.id in self._signatures and node.id != FINAL_ANSWER
            if is_tool or node.id in self._wrapped_tools:
                mentions.append(node)
        return mentions

    def _certain_calls(self, node: ast.AST) -> Iterator[ast.Call]:
        """Yield the tool calls that run exactly once whenever a node does, in the order in which they run."""
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, _CONDITIONAL_EXPRESSIONS):
            children = [] if isinstance(node, ast.Lambda) else [node.generators[0].iter]
        elif isinstance(node, ast.IfExp):
            children = [node.test]
        elif isinstance(node, ast.BoolOp):
            children = [node.values[0]]
        for child in children:
            yield from self._certain_calls(child)
        if isinstance(node, ast.Call) and self._is_tool_call(node):
            yield node

    def _does_nothing_else(self, statement: ast.stmt) -> bool:
        """Say whether a statement is one call to a tool, whose result is at most assigned or printed."""
        value = getattr(statement, "value", None)
        match value:
            case ast.Call(func=ast.Name(id="print"), args=[printed]):
                value = printed
        calls = [node for node in ast.walk(value) if isinstance(node, ast.Call)] if value else []
        return calls == [value] and self._is_tool_call(calls[0])

    def _may_change_values(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and not self._is_tool_call(node)

    def _add_call(self, node: ast.Call, step: CodeStep) -> None:
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        signature = self._signatures.get(name, {})
        parameters = list(signature)
        if name == FINAL_ANSWER and len(node.args) + len(node.keywords) == 1:
            self._answer(node.args[0] if node.args else node.keywords[0].value, step)
            return

        given = [(parameters[index] if index < len(parameters) else None, arg) for index, arg in enumerate(node.args)]
        if any(isinstance(arg, ast.Starred) for arg in node.args):
            given = [(None, arg) for arg in node.args]
        given += [(keyword.arg, keyword.value) for keyword in node.keywords]
        arguments = {}
        for parameter, expression in given:
            try:
                value = self._variables.value(expression)
                if parameter is None or (isinstance(value, Shown) and signature.get(parameter) != "string"):
                    raise NotKnown
                arguments[parameter] = _plain(value)
            except NotKnown:
                step.add_gap(f"an argument of {name} is computed by the code, and isn't shown", ("arguments",))
        step.calls.append(Call(name, jsonish.dumps(arguments), ok=True if step.feedback else None))
        if name == FINAL_ANSWER:  # a custom tool, whose own code makes the answer
            step.is_over = True
            step.answer = jsonish.dumps(arguments)
            if len(arguments) < len(given):
                step.add_gap("the final answer is computed by the code, and isn't shown", ("text",))

    def _answer(self, expression: ast.expr | None, step: CodeStep) -> None:
        """End a step with a call to `final_answer`. `expression` is None if it isn't known which call that was."""
        feedback = step.feedback
        arguments = {}
        try:
            arguments["answer"] = _plain(self._variables.value(expression))
        except NotKnown:
            if feedback and feedback.output is not None and not feedback.is_truncated:
                arguments["answer"] = feedback.output
        was_refused = feedback is not None and feedback.error is not None
        step.calls.append(Call(FINAL_ANSWER, jsonish.dumps(arguments), ok=False if was_refused else None))
        step.is_over = True
        if was_refused:
            return
        if arguments:
            step.answer = answer_text(arguments["answer"])
        else:
            step.answer = self._variables.partial_text(expression) or UNKNOWN_TEXT
            step.add_gap("the final answer is computed by the code, and isn't shown", ("text",))

    def _learn_from(self, feedback: Feedback, module: ast.Module) -> None:
        """Learn a variable's printed form, where the step ends by printing or assigning it."""
        prints = [node for node in ast.walk(module) if isinstance(node, ast.Name) and node.id == "print"]
        match module.body:
            case [*_, ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[ast.Name() as name], keywords=[]))]:
                shown = feedback.logs if len(prints) == 1 and feedback.output == "None" else None
            case [*_, ast.Assign(targets=[ast.Name() as name])] if not feedback.has_new_task:
                shown = feedback.output
            case _:
                return
        try:
            self._variables.value(name)
        except NotKnown:
            if shown is not None:
                self._variables.set(name.id, Shown(shown))


def _failed_at(statement: ast.stmt, code: str, error: str) -> bool:
    return error.startswith(f"{_FAILED_AT}{ast.get_source_segment(code, statement)}' due to")


def _callables_bound_by(statement: ast.stmt) -> set[str]:
    """Return the names that a statement gives to functions, classes or aliases."""
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.FunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name() | ast.Lambda()):
                names.add(name)
    return names


def _plain(value: Any) -> Any:
    return str.__str__(value) if isinstance(value, Shown) else value
