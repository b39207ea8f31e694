"""Adding runs from files to the store: all of them, or on any mistake none."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import FileError, TracekitError
from tracekit.core.text import plural
from tracekit.core.workers import WorkerDied
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.formats import FORMATS, detect, importer_named
from tracekit.importing.intake import Intake
from tracekit.project.project import Project
from tracekit.store.layout import REWRITING, folder_of, recording_name

STANDARD_INPUT = Path("-")

_NAMED_MISTAKES, _NAMED_FILES = 20, 3


class Imported(NamedTuple):
    recording: str
    added: int
    already_there: int
    updated: int = 0
    skipped: int = 0  # bad records


class _File(NamedTuple):
    path: Path
    size: int
    was_named: bool  # rather than found in a folder


def import_files(
    project: Project,
    paths: Sequence[Path],
    *,
    name: str | None = None,
    format: str | None = None,
    scenario: str | None = None,
    skip_bad: bool = False,
) -> Imported:
    """`paths` are files, folders, or `-`. `scenario` is for the runs whose format gives them none."""
    if format is not None:
        importer_named(format)
    recording = recording_name(name, "stdin" if paths[0] == STANDARD_INPUT else folder_of(paths[0].resolve().stem))
    files = [file for path in paths for file in _files(path, project.store.root.resolve())]
    try:
        # Two imports of one file at once would each find it new.
        with project.store.lock(REWRITING), Intake(project, recording, scenario) as intake:
            reading = _Reading(project, intake, format, skip_bad, sum(file.size for file in files))
            for file in files:
                reading.read(file)
            reading.finish()
    except WorkerDied as error:
        raise TracekitError(f"nothing was imported: {error}") from None
    except OSError as error:
        raise TracekitError(f"nothing was imported: {error.filename or project.store}: {error.strerror}") from None
    project.refresh()
    return Imported(recording, intake.added, intake.already_there, intake.updated, reading.skipped)


def _files(path: Path, store: Path) -> Iterator[_File]:
    if path == STANDARD_INPUT:
        yield _File(path, 0, True)
    elif not path.exists():
        raise FileError(str(path), None, "there is no such file")
    elif not path.is_dir():
        yield _File(path, path.stat().st_size, True)
    else:
        for folder, folders, names in os.walk(path, onerror=_refuse):
            folders[:] = sorted(one for one in folders if one[0] != "." and Path(folder, one).resolve() != store)
            found = [Path(folder, name) for name in sorted(names) if name[0] != "."]
            yield from (_File(one, one.stat().st_size, False) for one in found if one.is_file())


def _refuse(error: OSError) -> None:
    raise FileError(error.filename, None, error.strerror or "can't be read")


class _Reading:
    def __init__(self, project: Project, intake: Intake, format: str | None, skip_bad: bool, total: int) -> None:
        self._project, self._intake, self._format, self._skip_bad = project, intake, format, skip_bad
        self._done, self._total = 0, total
        self._passed_over: list[str] = []
        self._has_read = False
        self.skipped = 0

    def read(self, file: _File) -> None:
        is_piped = file.path == STANDARD_INPUT
        name = "standard input" if is_piped else str(file.path)
        with nullcontext(sys.stdin.buffer) if is_piped else file.path.open("rb") as stream:
            try:
                source = Input(name, stream, self._on_bad)
            except BadRecord as problem:
                self._on_bad(FileError(name, None, str(problem)))
                return
            if format := self._format_of(source, file.was_named):
                self._has_read, runs = True, 0
                self._intake.begin_file()
                for found in importer_named(format).split(source):
                    self._intake.take(format, found)
                    self._project.progress("Importing", self._done + (file.size and stream.tell()), self._total)
                    runs += 1
                for what, count in source.left_out.items():
                    self._project.warn(f"{name}: left out {what}: {count:,}")
                if not (runs or source.left_out or source.bad_records):
                    self._project.warn(f"{name} holds no runs")
        self._done += file.size

    def _format_of(self, source: Input, was_named: bool) -> str | None:
        if was_named and self._format:
            return self._format
        if self._format:
            format = self._format if importer_named(self._format).recognises(source) else None
        else:
            format = detect(source)
        if format is None and not was_named:
            self._passed_over.append(source.name)
        elif format is None and (source.begins_with_broken_json or not source.head.strip()):
            return "chat"  # whose reader will say what is wrong with the JSON, and where
        elif format is None:
            unknown = f"its format is none that tracekit knows; --from takes {', '.join(FORMATS)}"
            if not self._skip_bad:
                raise FileError(source.name, None, f"{unknown}\nNothing was imported.")
            source.bad(None, unknown)
        return format

    def _on_bad(self, error: FileError) -> None:
        if not self._skip_bad:
            hint = "\nNothing was imported. With --skip-bad, all that can be read is."
            raise FileError(error.path, error.line, error.problem + hint) from None
        self.skipped += 1
        if self.skipped <= _NAMED_MISTAKES:
            self._project.warn(f"skipped {error}")

    def finish(self) -> None:
        self._project.progress("Importing", self._total, self._total)
        if others := self._passed_over:
            names = ", ".join(others[:_NAMED_FILES]) + ", …" * (len(others) > _NAMED_FILES)
            self._project.warn(f"passed over {plural(len(others), 'file')} in no known format: {names}")
        if not (self._has_read or self.skipped):
            raise TracekitError("found no file of runs to import")
