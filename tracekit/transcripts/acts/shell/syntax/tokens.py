"""This module makes a script's skeleton: its keywords and operators, with a name such as `w3` for all else."""

import re

from tracekit.transcripts.acts.shell.limits import UnreadableError
from tracekit.transcripts.acts.shell.syntax.nodes import Redirect, Text, Word, literal
from tracekit.transcripts.acts.shell.syntax.words import WordReader

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#.*)?")
_REDIRECT = re.compile(r"(\d*+)(<<<|<<-|<<|<>|<&|>&|>>|>\||&>>|&>|[<>](?!\())")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&|;;|;&|[;&|()]")
_TEST_OPERATOR = re.compile(r"[&|()<>\n]")
_LINE = re.compile(r".*\n|.+")
_DO_WITHOUT_SEMICOLON = re.compile(r"[ \t]*(?=do\s)")
_TIMED_COMPOUND = re.compile(r"time[ \t]+(?:-p[ \t]+)?(?=[({]|(?:for|while|until|if)\s)")

_CLOSING_KEYWORDS = frozenset({"fi", "done", "esac", "}"})
_NAMING_KEYWORDS = frozenset({"for", "select", "case", "function"})
_KEYWORDS = _CLOSING_KEYWORDS | _NAMING_KEYWORDS | {"if", "then", "elif", "else", "while", "until", "do", "{", "!"}


class Skeleton:
    """A script's tokens, and the words and redirections that the names among them stand for."""

    def __init__(self, reader: WordReader) -> None:
        self.tokens: list[str] = []
        self.named: dict[str, Word | Redirect] = {}
        # How many of the tokens are on lines that were read to their end.
        self.tokens_on_whole_lines = 0
        self._reader = reader
        # Each `(` and `case` that is open. A `)` in a `case` ends a pattern, and closes nothing.
        self._open: list[str] = []
        # Whether the last `)` closed a subshell, rather than a pattern or the brackets after a function's name.
        self._closed_subshell = False
        self._is_in_pattern = False
        self._awaiting_bodies: list[Redirect] = []

    def read(self, ends_at_bracket: bool) -> None:
        """Read to the end of the text, or to the `)` of a substitution."""
        reader = self._reader
        while reader.take(_BLANKS) and not reader.is_at_end():
            reader.budget.spend()
            if ends_at_bracket and not self._open and reader.skip(")"):
                self._end_command()
                return
            self._read_token()
        if ends_at_bracket:
            raise UnreadableError
        self._end_line()

    def _read_token(self) -> None:
        reader = self._reader
        if reader.skip("\n"):
            self._end_line()
        elif redirect := reader.take(_REDIRECT):
            self._read_redirect(redirect[1], redirect[2])
        elif self._is_at_command() and reader.take(_TIMED_COMPOUND):
            return
        elif (self._is_at_command() or self._last() == "for") and (arithmetic := reader.arithmetic()):
            if self._last() == "for":  # `for ((...))` is a loop like any other with a condition
                self.tokens[-1] = "while"
            self._add((arithmetic,))
            if reader.take(_DO_WITHOUT_SEMICOLON):
                self.tokens.append(";")
        elif operator := reader.take(_OPERATOR):
            self._add_syntax(operator[0])
        else:
            self._read_word()

    def _read_word(self) -> None:
        word = self._reader.word()
        if not word:
            raise UnreadableError
        first = word[0]
        bare = first.text if len(word) == 1 and isinstance(first, Text) and not first.is_quoted else None
        if self._is_in_pattern and bare != "esac":
            self._add(word)
        elif bare in _KEYWORDS and (self._is_at_command() or self._is_in_pattern):
            self._add_syntax(bare)
        elif bare in ("in", "do", "{") and self._is_after_name():
            self._is_in_pattern = self._last(2) == "case"
            self.tokens.extend([";", "do"] if bare == "do" else [bare])
        elif bare == "[[" and self._is_at_command():
            self._add(word)
            self._read_test()
        else:
            self._add(word)

    def _read_test(self) -> None:
        """Read the rest of `[[ ... ]]`, in which `&&` and `>` are only words."""
        reader = self._reader
        while reader.take(_BLANKS):
            operator = reader.take(_TEST_OPERATOR)
            word = (Text(operator[0], is_quoted=True),) if operator else reader.word()
            if not word:
                raise UnreadableError
            reader.budget.spend()
            self._add(word)
            if word == (Text("]]"),):
                return

    def _read_redirect(self, descriptor: str, operator: str) -> None:
        self._reader.take(_BLANKS)
        redirect = Redirect(descriptor, operator, self._reader.word())
        if not redirect.target:
            raise UnreadableError
        if operator in ("<<", "<<-"):
            self._awaiting_bodies.append(redirect)
        # A simple command has its redirections among its words. Only a compound one needs the parser to know of them.
        follows_compound = self._last() in _CLOSING_KEYWORDS or self._last(2) == ">" or self._follows_subshell()
        if follows_compound:
            self.tokens.append(">")
        self._add(redirect)

    def _follows_subshell(self) -> bool:
        return self._last() == ")" and self._closed_subshell

    def _end_line(self) -> None:
        for redirect in self._awaiting_bodies:
            redirect.target = self._read_body(redirect)
        self._awaiting_bodies.clear()
        self._end_command()
        self.tokens_on_whole_lines = len(self.tokens)

    def _end_command(self) -> None:
        # After a pipeline of three, the parser may take a bare newline for a blank.
        is_after_word = self._last() in self.named and not self._is_after_name()
        if is_after_word or self._last() in _CLOSING_KEYWORDS or self._follows_subshell():
            self.tokens.append(";")

    def _read_body(self, redirect: Redirect) -> Word:
        """Read a here-document. As in bash, one without its last line runs to the end of the text."""
        reader = self._reader
        delimiter = literal(redirect.target)
        if delimiter is None:
            raise UnreadableError
        lines = []
        while line := reader.take(_LINE):
            text = line[0].lstrip("\t") if redirect.operator == "<<-" else line[0]
            if text.removesuffix("\n") == delimiter:
                break
            lines.append(text)
        body = "".join(lines)
        if any(isinstance(part, Text) and part.is_quoted for part in redirect.target):
            return (Text(body, is_quoted=True),)
        return reader.document(body)

    def _add(self, item: Word | Redirect) -> None:
        name = f"w{len(self.named)}"
        self.named[name] = item
        self.tokens.append(name)

    def _add_syntax(self, token: str) -> None:
        if token in ("|", "|&") and not self._is_in_pattern:
            self._reader.budget.count_pipe()
        if token in _KEYWORDS and self._last() in _CLOSING_KEYWORDS:  # the parser refuses `done }`
            self.tokens.append(";")
        innermost = self._open[-1] if self._open else None
        if token == "case" or (token == "(" and not self._is_in_pattern):
            self._open.append(token)
        elif (innermost, token) in (("(", ")"), ("case", "esac")):
            self._open.pop()
        self._closed_subshell = innermost == "(" and self._last() != "("
        if token not in ("(", "|"):
            self._is_in_pattern = token in (";;", ";&", ";;&")
        self.tokens.append(token)

    def _last(self, distance: int = 1) -> str:
        return self.tokens[-distance] if len(self.tokens) >= distance else ""

    def _is_at_command(self) -> bool:
        """Say whether a command could begin here, which is where a keyword is one."""
        return self._last() not in self.named and self._last() not in _NAMING_KEYWORDS and self._last() != "in"

    def _is_after_name(self) -> bool:
        return self._last(2) in _NAMING_KEYWORDS and self._last() in self.named
