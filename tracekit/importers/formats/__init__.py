"""The registry of importers. Each is a module here with an `IMPORTER`, which loads only when it is needed."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean

if TYPE_CHECKING:
    from tracekit.importers.files.inputs import Input
    from tracekit.importers.importer import Importer

# In the order in which they are tried. Stored runs name their format, so these names never change.
FORMATS = (
    "inspect",
    "har",
    "vcr",
    "tau2",
    "atif",
    "otel",
    "claude-code",
    "codex",
    "codex-exec",
    "chat",
)


@cache
def importer_named(name: str) -> "Importer":
    if name not in FORMATS:
        raise TracekitError(f"unknown format {name!r}{did_you_mean(name, FORMATS)}")
    importer: Importer = import_module(f"{__name__}.{name.replace('-', '_')}").IMPORTER
    return importer


def detect(source: "Input") -> str | None:
    return next((name for name in FORMATS if importer_named(name).recognises(source)), None)
