"""The registry of importers, and the detection of a file's format.

Each built-in importer is a module here with an `IMPORTER`, which is loaded only when it is needed.
"""

from typing import TYPE_CHECKING, Any

from tracekit.core.registry import Registry

if TYPE_CHECKING:
    from tracekit.importers.files.inputs import InputFile
    from tracekit.importers.importer import Importer

# They are tried in this order. Stored runs name their format, so these names never change.
_BUILT_IN = {
    "inspect": "tracekit.importers.formats.inspect:IMPORTER",
    "har": "tracekit.importers.formats.har:IMPORTER",
    "vcr": "tracekit.importers.formats.vcr:IMPORTER",
    "tau2": "tracekit.importers.formats.tau2:IMPORTER",
    "atif": "tracekit.importers.formats.atif:IMPORTER",
    "otel": "tracekit.importers.formats.otel:IMPORTER",
    # These two write lines that resemble Claude Code's.
    "gemini-cli": "tracekit.importers.formats.gemini_cli:IMPORTER",
    "cursor": "tracekit.importers.formats.cursor:IMPORTER",
    "claude-code": "tracekit.importers.formats.claude_code:IMPORTER",
    "codex": "tracekit.importers.formats.codex:IMPORTER",
    "codex-exec": "tracekit.importers.formats.codex_exec:IMPORTER",
    "opencode": "tracekit.importers.formats.opencode:IMPORTER",
    "sharegpt": "tracekit.importers.formats.sharegpt:IMPORTER",
    "chat": "tracekit.importers.formats.chat:IMPORTER",
}


def _adapt_package(name: str, entry_point: Any) -> "Importer":
    # Imported late, since `--help` loads this module and needs only the names.
    from tracekit.importers.packages import adapt_package

    return adapt_package(name, entry_point)


IMPORTERS: "Registry[Importer]" = Registry(
    noun="format", built_in=_BUILT_IN, entry_point_group="tracekit.importers", adapt=_adapt_package
)


def detect_format(source: "InputFile") -> str | None:
    """Return the name of the first importer that recognises a file, or None.

    Listing the installed packages is slow, so it is done only if no built-in format fits.
    """
    return _first_match(source, IMPORTERS.built_in_names) or _first_match(source, IMPORTERS.packaged_names)


def _first_match(source: "InputFile", names: list[str]) -> str | None:
    for name in names:
        if IMPORTERS[name].recognises(source):
            return name
    return None
