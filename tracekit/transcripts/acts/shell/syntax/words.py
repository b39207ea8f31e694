"""This module reads the words of a script: their quotes, variables and substitutions."""

import codecs
import re
from typing import Protocol

from tracekit.transcripts.acts.shell.limits import Budget, UnreadableError
from tracekit.transcripts.acts.shell.syntax.nodes import (
    Array,
    Computed,
    Part,
    Script,
    Substitution,
    Text,
    Variable,
    Word,
)

ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)(?P<index>\[[^\]]*\])?(?P<appends>\+)?=")

# Braces and commas are parts of their own, for brace expansion.
_PLAIN_TEXT = re.compile(r"""[^ \t\n;&|()<>'"\\$`{},]+|[{},]""")
_QUOTED_TEXT = re.compile(r'[^"\\$`]+')
_DOCUMENT_TEXT = re.compile(r"[^\\$`]+")
_BRACKETED_TEXT = re.compile(r"""[^'"\\$`(){}]+|[(){}]""")
_SINGLE_QUOTES = re.compile(r"'([^']*)'")
_C_QUOTES = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_C_ESCAPE = re.compile(r"""\\(?:[abfnrtv\\'"]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})""")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_BACKTICK_ESCAPE = re.compile(r"\\([$`\\])")
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[0-9@*#?$!-])", re.ASCII)
_BRACED_VARIABLE = re.compile(r"\$\{(\w+|[@*])(\[@\])?\}")
_DEFAULTED_VARIABLE = re.compile(r"\$\{(\w+):-")
_PROCESS = re.compile(r"[<>]\(")
_ARRAY_SPACE = re.compile(r"(?:[ \t\n]|\\\n|#.*)*+")


def unescape(text: str) -> str:
    """Replace the escapes that `$'...'` and `printf` know, such as `\\n`."""
    return _C_ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), text)


class ScriptParser(Protocol):
    """Reads the script inside a substitution, up to a `)` or else to the end of the text."""

    def __call__(self, reader: "WordReader", ends_at_bracket: bool) -> Script: ...


class WordReader:
    """A position in a script's text, from which words are read."""

    def __init__(self, text: str, budget: Budget, parse: ScriptParser) -> None:
        self.text = text
        self.position = 0
        self.budget = budget
        self._parse = parse

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past a pattern, if it is next."""
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def skip(self, text: str) -> bool:
        """Move past some text, if it is next."""
        is_next = self.text.startswith(text, self.position)
        if is_next:
            self.position += len(text)
        return is_next

    def is_at_end(self) -> bool:
        return self.position >= len(self.text)

    def word(self) -> Word:
        """Read up to the next blank or operator. The word is empty if one of those is next."""
        parts: list[Part] = []
        while True:
            self.budget.spend()
            if plain := self.take(_PLAIN_TEXT):
                parts.append(Text(plain[0]))
                if ASSIGNMENT.fullmatch(plain[0]) and self.skip("("):
                    parts.append(self._array())
            elif self.take(_PROCESS):
                parts.append(Substitution(self._parse(self, ends_at_bracket=True), is_process=True))
            elif not self.skip("\\\n"):
                special = self._quotation() or self._expansion(is_quoted=False)
                if not special:
                    return tuple(parts)
                parts.extend(special)

    def document(self, body: str) -> Word:
        """Read the body of a here-document whose delimiter has no quotes."""
        reader = WordReader(body, self.budget, self._parse)
        parts: list[Part] = []
        while not reader.is_at_end():
            parts.extend(reader._quoted_piece(_DOCUMENT_TEXT, escapable="$`\\"))
        return tuple(parts)

    def arithmetic(self) -> Computed | None:
        """Read `((...))`, if that is next. It isn't where the brackets turn out to be those of two subshells."""
        start = self.position
        if self.skip("(("):
            inside = self._bracketed("(", ")")
            if self.skip(")"):
                return Computed(inside, is_arithmetic=True)
            self.budget.spend(characters=self.position - start)
        self.position = start
        return None

    def _array(self) -> Array:
        items = []
        with self.budget.nested():
            while self.take(_ARRAY_SPACE) and not self.skip(")"):
                item = self.word()
                if not item:
                    raise UnreadableError
                items.append(item)
        return Array(items)

    def _quotation(self) -> Word:
        """Read quotes or an escape, if one is next."""
        if escape := self.take(_ESCAPE):
            return (Text(escape[1] or "\\", is_quoted=True),)
        if quotes := self.take(_SINGLE_QUOTES):
            return (Text(quotes[1], is_quoted=True),)
        if quotes := self.take(_C_QUOTES):
            return (Text(unescape(quotes[1]), is_quoted=True),)
        if self.skip('"') or self.skip('$"'):
            parts: list[Part] = []
            while not self.skip('"'):
                parts.extend(self._quoted_piece(_QUOTED_TEXT, escapable='$`\\"'))
            return tuple(parts) or (Text("", is_quoted=True),)
        if self.skip("'"):
            raise UnreadableError
        return ()

    def _quoted_piece(self, plain_text: re.Pattern[str], escapable: str) -> Word:
        if plain := self.take(plain_text):
            return (Text(plain[0], is_quoted=True),)
        self.budget.spend()
        if self.skip("\\\n"):
            return ()
        if escape := self.take(_ESCAPE):
            return (Text(escape[1] if escape[1] in escapable else escape[0], is_quoted=True),)
        if self.is_at_end():
            raise UnreadableError
        return self._expansion(is_quoted=True)

    def _expansion(self, is_quoted: bool) -> Word:
        """Read what begins with `$` or a backtick, if one is next."""
        if backticks := self.take(_BACKTICKS):
            self.budget.spend(characters=len(backticks[1]))
            reader = WordReader(_BACKTICK_ESCAPE.sub(r"\1", backticks[1]), self.budget, self._parse)
            return (Substitution(self._parse(reader, ends_at_bracket=False), is_quoted),)
        if variable := self.take(_VARIABLE):
            return (Variable(variable[1], is_quoted),)
        if variable := self.take(_BRACED_VARIABLE):
            return (Variable(variable[1], is_quoted, is_array=bool(variable[2])),)
        if variable := self.take(_DEFAULTED_VARIABLE):
            return (Variable(variable[1], is_quoted, default=self._bracketed("{", "}")),)
        if self.skip("${"):
            return (Computed(self._bracketed("{", "}")),)
        if self.skip("$"):
            if arithmetic := self.arithmetic():
                return (arithmetic,)
            if self.skip("("):
                return (Substitution(self._parse(self, ends_at_bracket=True), is_quoted),)
            return (Text("$", is_quoted=True),)
        if self.skip("`"):
            raise UnreadableError
        return ()

    def _bracketed(self, opening: str, closing: str) -> Word:
        """Read up to the bracket that closes the one just passed."""
        parts: list[Part] = []
        open_brackets = 0
        with self.budget.nested():
            while open_brackets or not self.skip(closing):
                self.budget.spend()
                if plain := self.take(_BRACKETED_TEXT):
                    parts.append(Text(plain[0]))
                    if plain[0] == opening:
                        open_brackets += 1
                    elif plain[0] == closing:
                        open_brackets -= 1
                elif self.is_at_end():
                    raise UnreadableError
                else:
                    parts.extend(self._quotation() or self._expansion(is_quoted=False))
        return tuple(parts)
