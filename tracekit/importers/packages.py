"""The adapter for importers that installed packages add through the entry point group `tracekit.importers`.

A package converts its files to the chat format, and its runs are stored as `chat` records. So the package needs none
of tracekit's types, and the store opens without it.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from tracekit.core.errors import FileError
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_LONG, BadRecord
from tracekit.importers.files.scanning import RawValue
from tracekit.importers.formats import chat
from tracekit.importers.importer import FoundRun, Importer


def adapt_package(name: str, entry_point: Any) -> Importer:
    """Make an Importer from an object that has `recognises(head)` and `runs(file)`."""
    package = _PackageImporter(name, entry_point)
    return Importer(recognises=package.recognises, split=package.split, stored_as="chat")


class _PackageImporter:
    """The two functions of a package's importer, with their errors translated and their runs validated."""

    def __init__(self, name: str, entry_point: Any) -> None:
        self._name = name
        self._recognises = entry_point.recognises
        self._runs = entry_point.runs

    def recognises(self, source: InputFile) -> bool:
        with self._naming_errors(source):
            return bool(self._recognises(source.head))

    def split(self, source: InputFile) -> Iterator[FoundRun]:
        # With a copy, the package can seek, and a damaged file is reported as such rather than as the package's fault.
        with source.catching_bad_records(), tempfile.TemporaryFile() as content:
            content.writelines(source.blocks)
            content.seek(0)
            for number, encoded in enumerate(self._encoded_runs(source, content), 1):
                try:
                    yield _validated_run(RawValue(number, encoded))
                except BadRecord as problem:
                    source.report_bad(None, f"run {number} from the importer {self._name!r}: {problem}")

    def _encoded_runs(self, source: InputFile, content: IO[bytes]) -> Iterator[bytes]:
        with self._naming_errors(source):
            for run in self._runs(content):
                yield json.dumps(run).encode()

    @contextmanager
    def _naming_errors(self, source: InputFile) -> Iterator[None]:
        """Stop the import if the package raises. --skip-bad doesn't apply, since nobody knows what was lost."""
        try:
            yield
        except (Exception, SystemExit) as error:  # a package's code can raise anything
            problem = f"the importer {self._name!r} failed: {type(error).__name__}: {error}"
            raise FileError(source.name, None, f"{problem}\nNothing was imported.") from None


def _validated_run(value: RawValue) -> FoundRun:
    if len(value.raw) > MAX_RECORD_BYTES:
        raise BadRecord(TOO_LONG)
    return chat.run_from_line(value, value.parse_object())
