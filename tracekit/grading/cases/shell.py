"""Putting cells into a shell command.

Each cell is assigned to a variable, and the command has that variable where the grader has the column. A shell never
reads a variable's value as code, so no cell can run anything, whatever quotes the grader puts around it.
"""

import re
import shlex

from tracekit.checks.values import InvalidValue

_TOKEN = re.compile(
    r"""\\.|(?<!<)<<(?!<)-?[ \t]*(?P<quote>["'\\]?)(?P<delimiter>[A-Za-z_]\w*)["']?|\$\(|(?<!\S)#.*|\n|.""",
    re.ASCII,
)
_CLOSERS = {"'": "'", '"': '"', "`": "`", "(": ")", "$(": ")"}


class ShellTemplate:
    """A shell command with places for cells."""

    def __init__(self, texts: list[str], columns: list[str]) -> None:
        """`texts` come before, between and after the columns."""
        numbers = {column: number for number, column in enumerate(dict.fromkeys(columns), 1)}
        self._variables = [f"tracekit_cell_{numbers[column]}" for column in columns]
        script = texts[0]
        for variable, after in zip(self._variables, texts[1:], strict=True):
            script += _expansion(variable, script) + after
        self._script = script

    def command(self, cells: list[str]) -> str:
        if any("\0" in cell for cell in cells):
            raise InvalidValue("a cell has a NUL character, which no command can be given")
        values = dict(zip(self._variables, cells, strict=True))
        assignments = " ".join(f"{variable}={shlex.quote(cell)}" for variable, cell in values.items())
        return f"{assignments}; {self._script}"


def _expansion(variable: str, before: str) -> str:
    """Write a variable so that it is one word, or a part of one, where it follows this much of a script."""
    quoting = _quoting_at_end(before)
    if quoting == '"':
        return f"${{{variable}}}"
    if quoting == "'":
        return f"'\"${{{variable}}}\"'"
    return f'"${{{variable}}}"'


def _quoting_at_end(script: str) -> str:
    """Return the innermost quote or bracket that is open at the end of a script. A here-document counts as `"`."""
    opened = [""]
    here_documents: list[re.Match[str]] = []
    position = 0
    while position < len(script):
        token = _TOKEN.match(script, position)
        assert token is not None
        text = token[0]
        innermost = opened[-1]
        if innermost == "'" or (innermost == '"' and text[0] in "#<"):
            text = text[0]
        position += len(text)

        if text == _CLOSERS.get(innermost):
            opened.pop()
        elif innermost == "'" or (innermost == '"' and text not in ("`", "$(")):
            continue
        elif text in _CLOSERS:
            opened.append(text)
        elif token["delimiter"]:
            here_documents.append(token)
        elif text == "\n":
            for start in here_documents:
                end = re.compile(rf"^\t*{start['delimiter']}$", re.MULTILINE).search(script, position)
                if end is None and start["quote"]:
                    raise InvalidValue("a cell can't go in a here-document whose delimiter is quoted; unquote it")
                if end is None:
                    return '"'
                position = end.end()
            here_documents.clear()
    return opened[-1]
