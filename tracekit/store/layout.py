"""The layout of a store: how its recordings and files are named, listed and read."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import digest
from tracekit.core.lazy_regex import lazy_regex

SUFFIX = ".trace"
CACHE = ".cache"
# The name of the lock that is held while runs are imported, copied in, pruned or scrubbed.
REWRITE_LOCK = "import"
# It stands for the newest recording, so no recording may have this name.
LATEST = "latest"
# Where the files that are being published together are listed. See `publishing`.
MANIFEST_FOLDER = "_publishing"
MANIFEST_SUFFIX = ".manifest"

MAX_SEGMENT = 999_999
# A time from the year 9000 on orders nothing, since stamps would soon run out of digits.
LAST_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()

_FILE_NAME = re.compile(
    r"(?P<writer>[^.]+)\.(?P<segment>\d{1,6})\.(?P<earliest>\d{1,6})(?:\.(?P<amendment>[^.]+))?\.trace"
)
_STAMP_TIME = lazy_regex(r"\d{8}T\d{12}(?=-)")
_STAMP_TIME_FORMAT = "%Y%m%dT%H%M%S%f"
_GIT_FILES = {".gitignore": f"{CACHE}/\n*.partial\n", ".gitattributes": "*.trace binary\n"}
_MAX_FOLDER_LENGTH = 80
_MAX_LISTINGS = 10

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class StoreChanged(TracekitError):
    """A file was deleted or replaced after it was listed, as by a prune or `git checkout`. List the store again."""


class StoreFile(NamedTuple):
    """A file of a store, as it was when it was listed."""

    path: str  # from the store's root
    size: int
    stamp: str  # changes whenever the content may have
    # Its `Store.content_key`, which whoever knows it should fill in. Reading then goes by the content, so a file
    # with a new stamp and the same bytes (checked out again, or a worker's own copy) doesn't count as changed.
    key: str = ""


class FileName(NamedTuple):
    """What a file's path says about it."""

    folder: str
    writer: str
    segment: int
    earliest: int
    amendment: str  # its stamp, or "" for a segment


class Store:
    """A folder of recordings on this machine."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def __eq__(self, other: object) -> bool:
        """Compare by place, so that what a worker remembers of a store serves all the copies that it is sent."""
        return isinstance(other, Store) and self.root == other.root

    def __hash__(self) -> int:
        return hash(self.root)

    @property
    def cache(self) -> Path:
        return self.root / CACHE

    def exists(self) -> bool:
        return self.root.is_dir()

    def files(self, folder: str = "", suffix: str = SUFFIX) -> list[StoreFile]:
        """List the files under a folder, at any depth, sorted by path.

        Hidden files and folders are left out, and so are the files of a publication that isn't whole.
        """
        for _ in range(_MAX_LISTINGS - 1):
            # A publication that began meanwhile may have been seen in part. Its manifest's folder is in the root.
            root_before = self._root_stamp()
            with suppress(StoreChanged):
                files = self._published_files(folder, suffix)
                if self._root_stamp() == root_before:
                    return files
        return self._published_files(folder, suffix)

    def _published_files(self, folder: str, suffix: str) -> list[StoreFile]:
        manifests = self.manifests()
        if not manifests or suffix != SUFFIX:
            return self._list(folder, suffix)
        files = self._list("", SUFFIX)
        hidden = self.half_published(manifests, files)
        prefix = f"{folder}/".lstrip("/")
        return [file for file in files if file.path.startswith(prefix) and file.path not in hidden]

    def manifests(self) -> list[StoreFile]:
        return self._list(MANIFEST_FOLDER, MANIFEST_SUFFIX)

    def half_published(self, manifests: list[StoreFile], files: list[StoreFile] | None = None) -> set[str]:
        """Return the paths of the files that a manifest lists together with one that is missing."""
        present = {file.path for file in (self._list("", SUFFIX) if files is None else files)}
        paths: set[str] = set()
        for manifest in manifests:
            listed = set(self.read(manifest).decode(errors="surrogateescape").splitlines())
            if not listed <= present:
                paths |= listed & present
        return paths

    def _root_stamp(self) -> int | None:
        with suppress(OSError):
            return self.root.stat().st_mtime_ns
        return None

    def _list(self, folder: str, suffix: str) -> list[StoreFile]:
        files = []
        unvisited = [folder]
        followed_links: set[str] = set()
        while unvisited:
            folder = unvisited.pop()
            # A folder or file may be pruned while this runs.
            with (
                suppress(FileNotFoundError, NotADirectoryError),
                os.scandir(os.path.join(self.root, folder)) as entries,
            ):
                for entry in entries:
                    if entry.name.startswith("."):
                        continue
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    if entry.is_dir():
                        if not entry.is_symlink() or _is_new_link(entry.path, followed_links):
                            unvisited.append(path)
                    elif entry.name.endswith(suffix):
                        with suppress(FileNotFoundError):
                            stat = entry.stat()
                            files.append(StoreFile(path, stat.st_size, _stamp_of(stat)))
        return sorted(files)

    def read(self, file: StoreFile) -> bytes:
        """Read a file as it was when it was listed, though a recorder may have added to it since.

        Raises StoreChanged if it is gone, or has changed in any other way.
        """
        try:
            with open(self.root / file.path, "rb") as stream:
                data = stream.read(file.size)
                stat = os.fstat(stream.fileno())
        except (FileNotFoundError, NotADirectoryError):
            raise self.changed(file) from None
        if not _is_as_listed(file, data, stat):
            raise self.changed(file)
        return data

    def changed(self, file: StoreFile) -> StoreChanged:
        """Make the error for a file that is no longer as it was listed."""
        return StoreChanged(f"{self}/{file.path} was removed or replaced while it was being read; try again")

    def content_key(self, file: StoreFile) -> str:
        """Return a key that changes only when the file's content does."""
        return digest(self.read(file))

    def make_folder(self, folder: str) -> Path:
        """Create a folder of the store, and the store around it, private to the user."""
        try:
            self.root.parent.mkdir(parents=True, exist_ok=True)
            path = self.root
            path.mkdir(0o700, exist_ok=True)
            for name in Path(folder).parts:
                path = path / name
                path.mkdir(0o700, exist_ok=True)
            for name, text in _GIT_FILES.items():
                if not (self.root / name).exists():
                    write_whole(self.root / name, text.encode())
        except OSError as error:
            raise TracekitError(f"can't write to the store {self}: {error.strerror}") from None
        return path

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a named lock, once any other process that has it lets go."""
        from filelock import FileLock

        with FileLock(self.make_folder(f"{CACHE}/locks") / digest(name), mode=0o600):
            yield


def listing_again(read: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Decorate a function that lists a store and reads it, so that it starts again if the store changes meanwhile."""

    @wraps(read)
    def read_until_steady(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        for _ in range(_MAX_LISTINGS - 1):
            with suppress(StoreChanged):
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return read_until_steady


def _is_new_link(path: str, followed: set[str]) -> bool:
    """Tell whether a link leads to a folder that none has led to yet, and note it. Links may go in circles."""
    target = os.path.realpath(path)
    is_new = target not in followed
    followed.add(target)
    return is_new


def _stamp_of(stat: os.stat_result) -> str:
    return f"{stat.st_ino}-{stat.st_size}-{stat.st_ctime_ns}"


def _is_as_listed(file: StoreFile, data: bytes, stat: os.stat_result) -> bool:
    """Tell whether `data` is what a file held when it was listed. `stat` was taken after it was read."""
    if _stamp_of(stat) == file.stamp:
        return True
    if file.key:
        return digest(data) == file.key
    is_same_file = file.stamp.startswith(f"{stat.st_ino}-")
    return is_same_file and stat.st_size > file.size


def recording_name(chosen: str | None, prefix: str = "") -> str:
    """Check the name that the user chose for a recording. If there is none, make one from `prefix` and the time."""
    if chosen is None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        return f"{prefix}-{name}" if prefix else name
    if chosen == LATEST or not chosen.strip() or not chosen.isprintable():
        raise TracekitError(f"{chosen!r} can't name a recording; choose printable text other than {LATEST!r}")
    return chosen


def folder_of(recording: str) -> str:
    """Return a recording's folder name, which is safe on any system. The real name is kept inside the files."""
    safe = re.sub(r"[^A-Za-z0-9._-]+", "-", recording).strip(".-")[:_MAX_FOLDER_LENGTH]
    if safe == recording:
        return safe
    return f"{safe}-{digest(recording)[:6]}".lstrip("-")


def new_stamp(not_before: float = 0) -> str:
    """Make a name that sorts by time. It is unique across machines, so that stores merge."""
    moment = datetime.fromtimestamp(max(time.time(), not_before), UTC)
    return f"{moment.strftime(_STAMP_TIME_FORMAT)}-{os.urandom(3).hex()}"


def last_stamp_time(files: Iterable[StoreFile]) -> float:
    """Return the time of the last stamp in these files' names, or 0 if they have none."""
    stamps = [stamp for file in files for stamp in _STAMP_TIME.findall(file.path.rpartition("/")[2])]
    for stamp in sorted(stamps, reverse=True):
        with suppress(ValueError):
            moment = datetime.strptime(stamp, _STAMP_TIME_FORMAT).replace(tzinfo=UTC).timestamp()
            if moment < LAST_TIME:
                return moment
    return 0


def rewritten_writer(home: str, stamp: str, position: int) -> str:
    """Make the id of a writer of the runs that a prune keeps from a home. `stamp` is that of the prune.

    It begins with the time in the old id. So the runs keep their place in the store, and their amendments.
    """
    old_writer = home.rpartition("/")[2].partition(".")[0]
    return f"{family_of(old_writer)}-{stamp.replace('-', '')}-{position:06}"


def family_of(writer: str) -> str:
    """Return what a writer's id has in common with those that prunes derive from it."""
    return writer.partition("-")[0]


def segment_name(writer: str, segment: int, earliest: int) -> str:
    """Return a segment's file name. `earliest` is the earliest home of any lane with records in it."""
    return f"{writer}.{segment}.{earliest}{SUFFIX}"


def segment_of(home: str) -> int:
    """Return the first segment number in a home's name."""
    return int(home.rpartition(".")[2].partition("-")[0])


def staging_path(path: Path) -> Path:
    """Return where a staged file is kept until it is published. Readers and git ignore it there."""
    return path.with_name(f".{path.name}.partial")


def amendment_path(home: str, stamp: str) -> str:
    """Return the path of a new file beside a home, for labels and other records that come later."""
    segment = segment_of(home)
    return f"{home.rpartition('.')[0]}.{segment}.{segment}.{stamp}{SUFFIX}"


def parse_name(path: str) -> FileName | None:
    """Read a file's path. Returns None for a file that was renamed."""
    folder, _, name = path.rpartition("/")
    match = _FILE_NAME.fullmatch(name)
    if match is None or int(match["earliest"]) > int(match["segment"]):
        return None
    return FileName(folder, match["writer"], int(match["segment"]), int(match["earliest"]), match["amendment"] or "")


def writer_of(path: str) -> str:
    """Return FOLDER/WRITER, which is the same for all of a writer's segments and the amendments to them."""
    folder, _, file_name = path.rpartition("/")
    name = parse_name(path)
    return f"{folder}/{name.writer if name else digest(file_name)}".lstrip("/")
