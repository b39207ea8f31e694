"""The registry of formats. Each is a module here, with a function for every command whose result it can write."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tracekit.core.errors import TracekitError


class Format(NamedTuple):
    endings: tuple[str, ...]  # of the file names that suggest it
    commands: tuple[str, ...] = ("grade", "report", "compare", "timing")


FORMATS = {
    "text": Format((".txt",)),
    "json": Format((".json",)),
    "markdown": Format((".md", ".markdown")),
    "junit": Format((".xml",), ("grade", "report")),
    "csv": Format((".csv",), ("report",)),
    "html": Format((".html", ".htm"), ("report",)),
}


def formats_of(command: str) -> tuple[str, ...]:
    return tuple(name for name, format in FORMATS.items() if command in format.commands)


def suggested_by(output: Path | None) -> str:
    ending = output.suffix.lower() if output else ""
    return next((name for name, one in FORMATS.items() if ending in one.endings), "text")


def writer(command: str, format: str) -> Callable[[Any, BinaryIO], None]:
    if format not in formats_of(command):
        raise TracekitError(f"`{command}` doesn't write {format}; choose another --format, or use `tracekit report`")
    write: Callable[[Any, BinaryIO], None] = getattr(import_module(f"{__name__}.{format}"), command)
    return write
