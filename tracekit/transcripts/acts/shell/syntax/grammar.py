"""This module has tree-sitter-bash parse a script's skeleton, and builds the script's tree from the result."""

from collections.abc import Iterator
from contextlib import suppress

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from tracekit.core.acts import UNKNOWN
from tracekit.transcripts.acts.shell.limits import MAX_CHARACTERS, Budget, UnreadableError
from tracekit.transcripts.acts.shell.syntax.nodes import (
    Branches,
    For,
    Function,
    Group,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Stage,
    Statement,
    Text,
    Variable,
    While,
    Word,
)
from tracekit.transcripts.acts.shell.syntax.tokens import Skeleton
from tracekit.transcripts.acts.shell.syntax.words import WordReader

_BASH = Language(tree_sitter_bash.language())
# The parser groups these by a precedence that isn't the shell's, so they are flattened and grouped again.
_JOINING_NODES = frozenset({"list", "pipeline", "redirected_statement", "negated_command"})
_UNKNOWN_STATEMENT = Statement([Pipeline("", [Stage(Simple([(Text(UNKNOWN),)]))])])


def parse(text: str, budget: Budget) -> Script:
    """Parse a script. The lines before a syntax error are kept, and an unknown command stands for the rest."""
    if len(text) > MAX_CHARACTERS:
        return [_UNKNOWN_STATEMENT]
    budget.spend(characters=len(text))
    skeleton = Skeleton(WordReader(text.replace("\r\n", "\n"), budget, _parse_substitution))
    try:
        skeleton.read(ends_at_bracket=False)
    except UnreadableError:
        whole_lines = skeleton.tokens[: skeleton.tokens_on_whole_lines]
        statements, _ = _Builder(skeleton, budget).statements(whole_lines)
        return [*statements, _UNKNOWN_STATEMENT]
    statements, is_whole = _Builder(skeleton, budget).statements(skeleton.tokens)
    return statements if is_whole else [*statements, _UNKNOWN_STATEMENT]


def _parse_substitution(reader: WordReader, ends_at_bracket: bool) -> Script:
    with reader.budget.nested():
        skeleton = Skeleton(reader)
        skeleton.read(ends_at_bracket)
        statements, is_whole = _Builder(skeleton, reader.budget).statements(skeleton.tokens)
    return statements if is_whole else [*statements, _UNKNOWN_STATEMENT]


class _Builder:
    """Turns the parser's nodes into ours, and puts the words back in place of their names."""

    def __init__(self, skeleton: Skeleton, budget: Budget) -> None:
        self._named = skeleton.named
        self._budget = budget

    def statements(self, tokens: list[str]) -> tuple[Script, bool]:
        """Return the statements before the first that has an error, and whether those are all."""
        root = Parser(_BASH).parse(" ".join(tokens).encode()).root_node
        script: Script = []
        with suppress(UnreadableError):
            for node in root.children:
                self._extend(script, node)
            return script, not root.has_error
        return script, False

    def _script(self, nodes: list[Node]) -> Script:
        script: Script = []
        with self._budget.nested():
            for node in nodes:
                self._extend(script, node)
        return script

    def _extend(self, script: Script, node: Node) -> None:
        if node.has_error:
            raise UnreadableError
        if node.type == "&" and script:
            script[-1].in_background = True
        elif node.is_named:
            script.append(self._statement(node))

    def _statement(self, statement: Node) -> Statement:
        pipelines = [Pipeline("")]
        for node in _flattened(statement):
            pipeline = pipelines[-1]
            if node.type in ("&&", "||"):
                pipelines.append(Pipeline(node.type))
            elif node.type == "!":
                pipeline.is_negated = True
            elif node.type == "file_redirect" and pipeline.stages:
                pipeline.stages[-1].redirects.append(self._redirect(node))
            elif node.is_named:
                pipeline.stages.append(self._stage(node))
        return Statement(pipelines)

    def _stage(self, node: Node) -> Stage:
        match node.type:
            case "command":
                items = [self._item(child) for child in node.children]
                words = [item for item in items if not isinstance(item, Redirect)]
                return Stage(Simple(words), [item for item in items if isinstance(item, Redirect)])
            case "subshell" | "compound_statement":
                return Stage(Group(self._script(node.children), is_subshell=node.type == "subshell"))
            case "if_statement":
                return Stage(self._if(node))
            case "case_statement":
                return Stage(self._case(node))
            case "for_statement":
                return Stage(self._for(node))
            case "while_statement":
                *condition, body = node.children
                return Stage(While(self._script([*condition, *body.children, *condition])))
            case "function_definition":
                with self._budget.nested():
                    body_stage = self._stage(_field(node, "body"))
                body_stage.redirects.extend(self._redirect(child) for child in node.children_by_field_name("redirect"))
                return Stage(Function(self._word(_field(node, "name")), body_stage))
        raise UnreadableError

    def _if(self, node: Node) -> Branches:
        children = node.children
        then = [child.type for child in children].index("then")
        clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
        body = [child for child in children[then:] if child.type not in ("elif_clause", "else_clause")]
        branches = [self._script(body), *(self._script(clause.children) for clause in clauses)]
        return Branches([], self._script(children[:then]), branches)

    def _case(self, node: Node) -> Branches:
        words = [self._word(_field(node, "value"))]
        branches = []
        for item in node.named_children[1:]:
            patterns = item.children_by_field_name("value")
            words.extend(self._word(pattern) for pattern in patterns)
            bracket = [child.type for child in item.children].index(")")
            branches.append(self._script(item.children[bracket:]))
        return Branches(words, [], branches)

    def _for(self, node: Node) -> For:
        values = [self._word(value) for value in node.children_by_field_name("value")]
        all_arguments: Word = (Variable("@", is_quoted=True),)
        body = self._script(_field(node, "body").children)
        return For(self._word(_field(node, "variable")), values or [all_arguments], body)

    def _item(self, node: Node) -> Word | Redirect:
        item = self._named.get((node.text or b"").decode())
        if item is None:
            raise UnreadableError
        return item

    def _word(self, node: Node) -> Word:
        item = self._item(node)
        if isinstance(item, Redirect):
            raise UnreadableError
        return item

    def _redirect(self, node: Node) -> Redirect:
        item = self._item(node.children[-1])
        if not isinstance(item, Redirect) or node.child_count != 2:
            raise UnreadableError
        return item


def _field(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        raise UnreadableError
    return child


def _flattened(statement: Node) -> Iterator[Node]:
    """Yield a statement's commands, operators and redirections in the order of the text."""
    pending = [statement]
    while pending:
        node = pending.pop()
        if node.type in _JOINING_NODES:
            pending.extend(reversed(node.children))
        else:
            yield node
