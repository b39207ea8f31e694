"""Reading a selection from command-line options, for the filter prompt, which has no shell."""

import re
import shlex
from typing import Any

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.project.selection import FILTERS, Selection

_OPTIONS = [f"--{name}" for name in FILTERS]
# A word, with its quotes left on. A quoted space doesn't end it.
_WORD = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S)+""")


def parse_filter(text: str) -> Selection:
    """Read options such as `--model gpt-*`. The condition of `--where` needs no quotes: it runs to the next option."""
    filters: dict[str, Any] = {}
    for option, words in _split_options(text):
        filters[option.removeprefix("--")] = _option_value(option, words)
    return Selection(**filters)


def _split_options(text: str) -> list[tuple[str, list[str]]]:
    """Split text into its options, each with the words that follow it."""
    options: list[tuple[str, list[str]]] = []
    for word in _WORD.findall(text):
        if options and not word.startswith("--"):
            _, words = options[-1]
            words.append(word)
            continue
        option, _, value = word.partition("=")
        if option not in _OPTIONS:
            raise TracekitError(f"unknown option {option!r}{did_you_mean(option, _OPTIONS)}")
        options.append((option, [value] if value else []))
    return options


def _option_value(option: str, words: list[str]) -> str:
    text = " ".join(words)
    is_one_quoted_word = len(words) == 1 and text.startswith(("'", '"'))
    if option == "--where" and words and not is_one_quoted_word:
        return text
    try:
        [value] = shlex.split(text)
    except ValueError:
        raise TracekitError(f"{option} takes one value, with any quotes closed") from None
    return value
