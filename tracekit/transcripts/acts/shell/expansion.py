"""This module expands a word into the arguments that a program gets, with `UNKNOWN` for what the text doesn't show."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from tracekit.core.acts import UNKNOWN
from tracekit.transcripts.acts.shell.limits import Budget
from tracekit.transcripts.acts.shell.programs.command import Glob, printed_folder
from tracekit.transcripts.acts.shell.state import State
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

PROCESS_FILE = "/dev/fd/63"
NAME = re.compile(r"[A-Za-z_]\w*")

# What these variables are taken to hold, unless the command sets them.
_USUAL_VALUES = {
    "HOME": "~",
    "PYTHON": f"{UNKNOWN}/python",
    "PYTHON_BIN": f"{UNKNOWN}/python",
    "PYTEST": f"{UNKNOWN}/pytest",
    "PIP": f"{UNKNOWN}/pip",
    "MAKE": f"{UNKNOWN}/make",
}
_WILDCARD = re.compile(r"[*?]|\[[^\[\]]+\]")
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})")
_LONGEST_RANGE = 100
_BLANKS = re.compile(r"[ \t\n]+")
_OPENING_BRACE = Text("{")
_CLOSING_BRACE = Text("}")
_COMMA = Text(",")


@dataclass(slots=True)
class _Argument:
    """An argument while its pieces are gathered."""

    pieces: list[str] = field(default_factory=list)
    is_glob: bool = False

    def add(self, text: str, is_quoted: bool) -> None:
        self.pieces.append(text)
        if isinstance(text, Glob) or (not is_quoted and _WILDCARD.search(text)):
            self.is_glob = True

    def text(self) -> str:
        text = "".join(self.pieces)
        return Glob(text) if self.is_glob else str(text)


@dataclass(slots=True)
class Expander:
    """Expands words in one state. `output_of` runs the script of a substitution, and returns what it prints."""

    state: State
    budget: Budget
    output_of: Callable[[Script], str]

    def arguments(self, words: list[Word]) -> list[str]:
        """Expand words as a command's are, where one may become several, or none."""
        return [
            argument for word in words for variant in self._brace_variants(word) for argument in self._split(variant)
        ]

    def text(self, word: Word) -> str:
        """Expand a word as an assignment or a here-document is, where it stays one."""
        argument = _Argument()
        for part in word:
            values = self._values(part)
            argument.add(values[0] if len(values) == 1 else " ".join(values), is_quoted=True)
        return argument.text()

    def _split(self, word: Word) -> list[str]:
        arguments = [_Argument()]
        for part in word:
            values = self._values(part)
            is_quoted = isinstance(part, Computed | Array) or part.is_quoted
            if not is_quoted and not isinstance(part, Text):
                values = [piece for value in values for piece in self._split_at_blanks(value)]
                self.budget.spend(len(values))
            for index, value in enumerate(values):
                if index > 0:
                    arguments.append(_Argument())
                if value or is_quoted:
                    arguments[-1].add(value, is_quoted)
        return [argument.text() for argument in arguments if argument.pieces]

    def _split_at_blanks(self, value: str) -> list[str]:
        if "IFS" in self.state.variables:  # the script has chosen other separators
            return [UNKNOWN]
        return _BLANKS.split(value)

    def _values(self, part: Part) -> list[str]:
        """Return a part's value. An array has several."""
        match part:
            case Text():
                values = [part.text]
            case Variable():
                values = self._variable(part)
            case Substitution():
                values = [self._substitution(part)]
            case Computed():
                values = [self._computed(part)]
            case Array():
                values = self.arguments(part.items)
        self.budget.spend(len(values), characters=sum(map(len, values)))
        return values

    def _variable(self, variable: Variable) -> list[str]:
        values = self._look_up(variable)
        if variable.default is not None and values in ([""], [UNKNOWN]):
            with self.budget.nested():
                default = self.text(variable.default)
            values = [default] if values == [""] else values
        return values

    def _look_up(self, variable: Variable) -> list[str]:
        variables = self.state.variables
        name = variable.name
        if name == "PWD":
            return [printed_folder(self.state.folder)]
        if name.isdecimal() and "@" in variables and len(name) < 4 and int(name) > 0:
            return list(variables["@"][int(name) - 1 : int(name)]) or [""]
        values = variables.get("@" if name == "*" else name)
        if values is None:
            return [_USUAL_VALUES.get(name, UNKNOWN)]
        if name == "*":
            return [" ".join(values)]
        return list(values) if variable.is_array or name == "@" else list(values[:1]) or [""]

    def _substitution(self, substitution: Substitution) -> str:
        output = self.output_of(substitution.script)
        if substitution.is_process:
            return PROCESS_FILE
        return output if isinstance(output, Glob) else output.rstrip("\n")

    def _computed(self, computed: Computed) -> str:
        with self.budget.nested():
            inside = self.text(computed.inside)
        if computed.is_arithmetic or "=" in inside:  # it may assign to the variables that it names
            for name in NAME.findall(inside):
                self.state.variables.pop(name, None)
        return UNKNOWN

    def _brace_variants(self, word: Word) -> Iterator[Word]:
        """Yield the words that one such as `src/{a,b}.py` stands for."""
        pending = [word]
        while pending:
            word = pending.pop()
            group = self._first_brace_group(word) if _OPENING_BRACE in word else None
            if group is None:
                yield word
                continue
            start, end, choices = group
            self.budget.spend(len(choices) * len(word))
            pending.extend((*word[:start], *choice, *word[end + 1 :]) for choice in reversed(choices))

    def _first_brace_group(self, word: Word) -> tuple[int, int, list[Word]] | None:
        """Find the first braces that hold a list or a range. Return where they open and close, and their choices."""
        groups = []
        # For each brace that is open: its place, and then those of its commas.
        open_braces: list[list[int]] = []
        for index, part in enumerate(word):
            if part == _OPENING_BRACE:
                open_braces.append([index])
            elif part == _COMMA and open_braces:
                open_braces[-1].append(index)
            elif part == _CLOSING_BRACE and open_braces:
                groups.append([*open_braces.pop(), index])
        for marks in sorted(groups):
            start, end = marks[0], marks[-1]
            if len(marks) > 2:
                return start, end, [word[before + 1 : after] for before, after in pairwise(marks)]
            inside = word[start + 1]
            if end == start + 2 and isinstance(inside, Text) and not inside.is_quoted and ".." in inside.text:
                return start, end, self._range(inside.text)
        return None

    def _range(self, text: str) -> list[Word]:
        """List a range of plain numbers. One of letters, or with padding or a step, or a long one, is unknown."""
        bounds = _RANGE.fullmatch(text)
        if bounds is None or any(str(int(bound)) != bound for bound in bounds.groups()):
            return [(Text(UNKNOWN),)]
        first, last = int(bounds[1]), int(bounds[2])
        if abs(last - first) > _LONGEST_RANGE:
            return [(Text(UNKNOWN),)]
        step = 1 if first <= last else -1
        return [(Text(str(number)),) for number in range(first, last + step, step)]
