"""These are the parts of a parsed script."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    is_quoted: bool = False


@dataclass(frozen=True, slots=True)
class Variable:
    """`$name`, `${name}` or `${name[@]}`, or `${name:-default}`."""

    name: str
    is_quoted: bool
    is_array: bool = False
    default: Word | None = None


@dataclass(frozen=True, slots=True)
class Substitution:
    """`$(script)`, or the same in backticks. A process substitution, `<(script)`, stands for a file."""

    script: Script
    is_quoted: bool = False
    is_process: bool = False


@dataclass(frozen=True, slots=True)
class Computed:
    """Arithmetic, or an expansion such as `${name%.py}`. Its value isn't worked out, but it may hold commands."""

    inside: Word
    is_arithmetic: bool = False


@dataclass(frozen=True, slots=True)
class Array:
    """The brackets of `name=(a b)`."""

    items: list[Word]


Part = Text | Variable | Substitution | Computed | Array
Word = tuple[Part, ...]


@dataclass(slots=True)
class Redirect:
    """A redirection. The target of a here-document is its body."""

    descriptor: str
    operator: str
    target: Word


@dataclass(slots=True)
class Simple:
    """One command, with any assignments before it."""

    words: list[Word]


@dataclass(slots=True)
class Group:
    script: Script
    is_subshell: bool


@dataclass(slots=True)
class Branches:
    """An `if` or a `case`: the words that it expands, what it always runs, and the scripts that it may run."""

    words: list[Word]
    condition: Script
    branches: list[Script]


@dataclass(slots=True)
class For:
    variable: Word
    values: list[Word]
    body: Script


@dataclass(slots=True)
class While:
    """A `while` or an `until`. The body begins and ends with the condition, which is the last thing to run."""

    body: Script


@dataclass(slots=True)
class Function:
    name: Word
    body: Stage


@dataclass(slots=True)
class Stage:
    """One command of a pipeline, with its redirections."""

    command: Simple | Group | Branches | For | While | Function
    redirects: list[Redirect] = field(default_factory=list)


@dataclass(slots=True)
class Pipeline:
    # What joins it to the pipeline before: `&&` or `||`. It is empty for the first of a statement.
    operator: str
    stages: list[Stage] = field(default_factory=list)
    is_negated: bool = False


@dataclass(slots=True)
class Statement:
    pipelines: list[Pipeline]
    in_background: bool = False


Script = list[Statement]


def literal(word: Word) -> str | None:
    """Return a word's text without its quotes, or None if it has an expansion."""
    texts = [part.text for part in word if isinstance(part, Text)]
    return "".join(texts) if len(texts) == len(word) else None
