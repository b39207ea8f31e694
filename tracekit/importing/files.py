"""The import of files into the store. It adds all of their runs or, after any error, none."""

import os
import sys
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tracekit.core.errors import FileError, TracekitError, WorkerDied
from tracekit.core.text import plural, some_of
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.surroundings import Place, Surroundings
from tracekit.importers.formats import IMPORTERS, detect_format
from tracekit.importing.blanks import split_unless_blank
from tracekit.importing.intake import Intake
from tracekit.project.current import older_ids
from tracekit.project.project import Project
from tracekit.store.layout import REWRITE_LOCK, folder_of, recording_name

STANDARD_INPUT = Path("-")

# Warnings name this many, and only count the rest.
_MAX_BAD_RECORDS_NAMED = 20


class ImportSummary(NamedTuple):
    """The name of an import's recording, and the counts of what it did."""

    recording: str
    added: int
    already_there: int
    updated: int = 0
    skipped: int = 0  # bad records, where the others count runs


class _ListedFile(NamedTuple):
    """A file that is to be imported."""

    path: Path
    size: int
    folder: Path | None = None  # the one that the user named, if the file was found in it


def import_files(
    project: Project,
    paths: Sequence[Path],
    *,
    name: str | None = None,
    format: str | None = None,
    scenario: str | None = None,
    skip_bad: bool = False,
) -> ImportSummary:
    """Import files, folders, or `-` for standard input. `scenario` is for the runs whose file gives them none."""
    if format is not None:
        IMPORTERS[format]  # an unknown format raises here, before anything is read
    default_prefix = "stdin" if paths[0] == STANDARD_INPUT else folder_of(paths[0].resolve().stem)
    recording = recording_name(name, default_prefix)
    store_root = project.store.root.resolve()
    files = [file for path in paths for file in _list_files(path, store_root)]
    try:
        # Without the lock, two imports of one file at once would each find it new.
        with project.store.lock(REWRITE_LOCK), Intake(project, recording, scenario) as intake:
            reader = _FileReader(project, intake, files, format=format, skip_bad=skip_bad)
            reader.read_all()
            # Importing the same files again makes no recording, unless it is given a name.
            makes_recording = bool(intake.added or name)
            if makes_recording:
                intake.count_repeats()
    except WorkerDied as error:
        raise TracekitError(f"nothing was imported: {error}") from None
    except OSError as error:
        raise TracekitError(f"nothing was imported: {error.filename or project.store}: {error.strerror}") from None
    project.refresh()
    if intake.repeats and not makes_recording:
        _warn_if_superseded(project, intake.repeats.keys())
    return ImportSummary(
        recording=recording,
        added=intake.added,
        already_there=intake.already_there,
        updated=intake.updated,
        skipped=reader.skipped,
    )


def _warn_if_superseded(project: Project, run_ids: Set[str]) -> None:
    superseded = older_ids(project.catalog.runs) & run_ids
    if superseded:
        project.warn(
            f"later recordings have superseded {plural(len(superseded), 'run')} of these; "
            "if this is a new recording that came out the same, import it with --name"
        )


def _list_files(path: Path, store_root: Path) -> Iterator[_ListedFile]:
    if path == STANDARD_INPUT:
        yield _ListedFile(path, size=0)
    elif not path.exists():
        raise FileError(str(path), None, "there is no such file")
    elif path.is_dir():
        yield from _list_folder(path, store_root)
    else:
        yield _ListedFile(path, path.stat().st_size)


def _list_folder(root: Path, store_root: Path) -> Iterator[_ListedFile]:
    """Yield the files under a folder in order of name, without hidden names and without the store itself."""
    for folder, subfolders, file_names in os.walk(root, onerror=_raise_unreadable):
        subfolders[:] = [name for name in _visible(subfolders) if Path(folder, name).resolve() != store_root]
        for name in _visible(file_names):
            path = Path(folder, name)
            if path.is_file():
                yield _ListedFile(path, path.stat().st_size, folder=root)


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def _raise_unreadable(error: OSError) -> None:
    raise FileError(error.filename, None, error.strerror or "can't be read")


class _FileReader:
    """The reading side of an import: it picks each file's importer, feeds the intake, and reports what is left out."""

    def __init__(
        self, project: Project, intake: Intake, files: list[_ListedFile], *, format: str | None, skip_bad: bool
    ) -> None:
        self.skipped = 0  # bad records
        self._project = project
        self._intake = intake
        self._chosen_format = format
        self._skip_bad = skip_bad
        self._done_bytes = 0
        self._total_bytes = sum(file.size for file in files)
        self._files = files
        self._surroundings = Surroundings([file.path for file in files if file.size])
        self._possible_parts: list[_ListedFile] = []  # of the runs in other files
        self._unrecognised_files: list[str] = []
        self._has_read_a_file = False

    def read_all(self) -> None:
        for file in self._files:
            # A pipe has no size, and can't be opened again.
            self._open_and_read(file, can_wait=file.size > 0)
            self._done_bytes += file.size
        for file in self._possible_parts:
            self._open_and_read(file, can_wait=False)
        self._project.progress("Importing", self._total_bytes, self._total_bytes)
        self._warn_of_unrecognised_files()
        self._warn_of_runs_kept_apart()
        if not (self._has_read_a_file or self.skipped):
            raise TracekitError("found no file of runs to import")

    def _open_and_read(self, file: _ListedFile, *, can_wait: bool) -> None:
        if file.path == STANDARD_INPUT:
            self._read_file(file, "standard input", sys.stdin.buffer, can_wait=False)
        elif not self._was_joined(file.path):
            with file.path.open("rb") as stream:
                self._read_file(file, str(file.path), stream, can_wait=can_wait)

    def _was_joined(self, path: Path) -> bool:
        joined = self._surroundings.joined
        return bool(joined) and path.resolve() in joined

    def _read_file(self, file: _ListedFile, name: str, stream: BinaryIO, *, can_wait: bool) -> None:
        place = Place(file.path, file.folder or file.path.parent, self._surroundings) if file.size else None
        try:
            source = InputFile(name, stream, self._on_bad_record, place)
        except BadRecord as problem:
            self._on_bad_record(FileError(name, None, str(problem)))
            return
        format = self._format_of_file_in_folder(source) if file.folder else self._format_of_named_file(source)
        if format is None:
            return
        self._has_read_a_file = True
        importer = IMPORTERS[format]
        if can_wait and importer.may_be_part and importer.may_be_part(source):
            self._possible_parts.append(file)
            return
        has_runs = False
        self._intake.begin_file()
        for run in split_unless_blank(source, importer, format):
            self._intake.take(importer.stored_as or format, run)
            has_runs = True
            position = stream.tell() if file.size else 0  # a pipe has neither a size nor a position
            self._project.progress("Importing", min(self._done_bytes + position, self._total_bytes), self._total_bytes)
        for description, count in source.left_out.items():
            self._project.warn(f"{name}: left out {description}: {count:,}")
        if not (has_runs or source.left_out or source.bad_records):
            self._project.warn(f"{name} holds no runs")

    def _format_of_named_file(self, source: InputFile) -> str | None:
        """Return the format of a file that the user named. An unknown format is an error, or a bad record to skip."""
        format = self._chosen_format or detect_format(source)
        if format:
            return format
        if source.begins_with_broken_json or not source.head.strip():
            return "chat"  # whose reader will say what is wrong with the JSON, and where
        known_formats = ", ".join(IMPORTERS.built_in_names + IMPORTERS.packaged_names)
        problem = f"its format is not recognised; --from takes {known_formats}"
        if not self._skip_bad:
            raise FileError(source.name, None, f"{problem}\nNothing was imported.")
        source.report_bad(None, problem)
        return None

    def _format_of_file_in_folder(self, source: InputFile) -> str | None:
        """Return the format of a file that was found in a folder, or None if the file is to be passed over."""
        if self._chosen_format:
            format = self._chosen_format if IMPORTERS[self._chosen_format].recognises(source) else None
        else:
            format = detect_format(source)
        if format is None:
            self._unrecognised_files.append(source.name)
        return format

    def _on_bad_record(self, error: FileError) -> None:
        if not self._skip_bad:
            hint = "Nothing was imported. Use --skip-bad to import the records that can be read."
            raise FileError(error.path, error.line, f"{error.problem}\n{hint}") from None
        self.skipped += 1
        if self.skipped <= _MAX_BAD_RECORDS_NAMED:
            self._project.warn(f"skipped {error}")

    def _warn_of_unrecognised_files(self) -> None:
        names = [name for name in self._unrecognised_files if not self._was_joined(Path(name))]
        if names:
            self._project.warn(f"passed over {plural(len(names), 'file')} in no known format: {some_of(names)}")

    def _warn_of_runs_kept_apart(self) -> None:
        run_ids = list(dict.fromkeys(self._intake.also_apart))
        if run_ids:
            self._project.warn(
                f"kept {plural(len(run_ids), 'run')} from an earlier import that another run now includes, "
                f"so totals count both: {some_of(run_ids)}"
            )
