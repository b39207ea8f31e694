"""The registry of output formats.

Each format is a module here. It has one function for each command whose result it can write, which is named after the
command and takes the result and a binary stream. A module is loaded only when its format is chosen.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tracekit.core.errors import TracekitError

Writer = Callable[[Any, BinaryIO], None]


class Format(NamedTuple):
    """The file names that suggest a format, and the commands that can write it."""

    suffixes: tuple[str, ...]
    commands: tuple[str, ...] = ("grade", "report", "compare", "timing")


FORMATS = {
    "text": Format(suffixes=(".txt",)),
    "json": Format(suffixes=(".json",)),
    "markdown": Format(suffixes=(".md", ".markdown")),
    "junit": Format(suffixes=(".xml",), commands=("grade", "report")),
    "csv": Format(suffixes=(".csv",), commands=("report",)),
    "html": Format(suffixes=(".html", ".htm"), commands=("report", "compare")),
}


def formats_of(command: str) -> tuple[str, ...]:
    """Return the names of the formats that a command can write."""
    return tuple(name for name, format in FORMATS.items() if command in format.commands)


def suggested_by(output: Path | None) -> str:
    """Return the name of the format that a file's suffix suggests, or else "text"."""
    suffix = output.suffix.lower() if output else ""
    for name, format in FORMATS.items():
        if suffix in format.suffixes:
            return name
    return "text"


def writer(command: str, format: str) -> Writer:
    """Load the function that writes a command's result in a format."""
    if format not in formats_of(command):
        raise TracekitError(f"`{command}` doesn't write {format}; choose another --format, or use `tracekit report`")
    module = import_module(f"{__name__}.{format}")
    write: Writer = getattr(module, command)
    return write
