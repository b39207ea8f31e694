"""A selection as the words of a command line, for places where they are typed without a shell."""

import re
import shlex
from typing import Any

from msgspec.structs import asdict

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.project.selection import FILTERS, Selection

_OPTIONS = [f"--{name}" for name in FILTERS]
_WORD = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S)+""")


def read_filter(line: str) -> Selection:
    """The condition of `--where` needs no quotes around it: it runs to the next option."""
    given: list[tuple[str, list[str]]] = []
    for word in _WORD.findall(line):
        if word.startswith("--") or not given:
            option, _, value = word.partition("=")
            if option not in _OPTIONS:
                raise TracekitError(f"unknown option {option!r}{did_you_mean(option, _OPTIONS)}")
            given.append((option, [value] if value else []))
        else:
            given[-1][1].append(word)
    filters: dict[str, Any] = {option[2:]: _value(option, words) for option, words in given}
    return Selection(**filters)


def _value(option: str, words: list[str]) -> str:
    if option == "--where" and words and (words[1:] or words[0][0] not in "'\""):
        return " ".join(words)
    try:
        [value] = shlex.split(" ".join(words))
    except ValueError:
        raise TracekitError(f"{option} takes one value, with any quotes closed") from None
    return value


def filter_words(selection: Selection) -> str:
    given = {name: value for name, value in asdict(selection).items() if name in FILTERS and value is not None}
    return " ".join(f"--{name} {_quoted(value)}" for name, value in given.items())


def _quoted(value: str) -> str:
    """SQL is full of single quotes, which the shell's usual quoting makes unreadable."""
    return f'"{value}"' if "'" in value and not re.search(r'["\\]', value) else shlex.quote(value)
