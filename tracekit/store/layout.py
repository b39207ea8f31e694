"""The layout of a store: how its recordings and files are named, and which files must be read together."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import digest

SUFFIX = ".trace"
CACHE = ".cache"
# The name of the lock that is held while runs are imported, copied in, pruned or scrubbed.
REWRITE_LOCK = "import"
# It stands for the newest recording, so no recording may have this name.
LATEST = "latest"

_FILE_NAME = re.compile(r"(?P<writer>[^.]+)\.(?P<segment>\d{1,6})\.(?P<earliest>\d{1,6})(?P<amendment>\.[^.]+)?\.trace")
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


class Home(NamedTuple):
    """A segment in which lanes began, with all the files that hold those lanes' records."""

    name: str  # FOLDER/WRITER.SEGMENT
    segment: int | None  # None for a renamed file, which is read alone and whole
    files: tuple[StoreFile, ...]  # in the order in which they apply


class Store:
    """A folder of recordings on this machine."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    @property
    def cache(self) -> Path:
        return self.root / CACHE

    def exists(self) -> bool:
        return self.root.is_dir()

    def files(self, folder: str = "", suffix: str = SUFFIX) -> list[StoreFile]:
        """List the files under a folder, at any depth, sorted by path. Hidden files and folders are left out."""
        files = []
        unvisited = [folder]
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


def new_stamp() -> str:
    """Make a name that sorts by time. It is unique across machines, so that stores merge."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
    return f"{moment}{nanoseconds // 1000:06}-{os.urandom(3).hex()}"


def segment_name(writer: str, segment: int, earliest: int) -> str:
    """Return a segment's file name. `earliest` is the earliest home of any lane with records in it."""
    return f"{writer}.{segment}.{earliest}{SUFFIX}"


def segment_of(home: str) -> int:
    """Return the segment number in a home's name."""
    return int(home.rpartition(".")[2])


def staging_path(path: Path) -> Path:
    """Return where a staged file is kept until it is published. Readers and git ignore it there."""
    return path.with_name(f".{path.name}.partial")


def amendment_path(home: str) -> str:
    """Make the path of a new file beside a home, for labels and other records that come later."""
    return f"{home}.{segment_of(home)}.{new_stamp()}{SUFFIX}"


def writer_of(path: str) -> str:
    """Return FOLDER/WRITER, which is the same for all of a writer's segments and the amendments to them."""
    folder, _, name = path.rpartition("/")
    match = _FILE_NAME.fullmatch(name)
    writer = match["writer"] if match else digest(name)
    return f"{folder}/{writer}".lstrip("/")


def homes(files: Iterable[StoreFile]) -> list[Home]:
    """Group files by home. The oldest home is first, so that a new recording leaves the others' order as it was."""
    # A key is (writer, folder, segment), and a member is (amendment, segment, file). Both sort into reading order.
    members: dict[tuple[str, str, int], list[tuple[str, int, StoreFile]]] = {}
    renamed = set()
    for file in files:
        folder, _, name = file.path.rpartition("/")
        match = _FILE_NAME.fullmatch(name)
        if match and int(match["earliest"]) <= int(match["segment"]):
            segment = int(match["segment"])
            member = (match["amendment"] or "", segment, file)
            for home_segment in range(int(match["earliest"]), segment + 1):
                members.setdefault((match["writer"], folder, home_segment), []).append(member)
        else:
            key = (digest(name), folder, 0)
            renamed.add(key)
            members.setdefault(key, []).append(("", 0, file))

    in_order = []
    for key in sorted(members):
        writer, folder, segment = key
        home = Home(
            name=f"{folder}/{writer}.{segment}".lstrip("/"),
            segment=None if key in renamed else segment,
            files=tuple(file for _, _, file in sorted(members[key])),
        )
        in_order.append(home)
    return in_order
