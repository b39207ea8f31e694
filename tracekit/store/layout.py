"""Where a store keeps its files, and which of them must be read together."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import digest

SUFFIX = ".trace"
CACHE = ".cache"
# The lock that is held while runs are imported, copied in, pruned or scrubbed.
REWRITING = "import"

_NAME = re.compile(r"(?P<writer>[^.]+)\.(?P<part>\d{1,6})\.(?P<earliest>\d{1,6})(?P<amendment>\.[^.]+)?\.trace")


class StoreFile(NamedTuple):
    path: str  # from the store's root
    size: int
    stamp: str  # changes whenever the content may have


class Home(NamedTuple):
    """The files that hold the lanes which began in one file, in the order in which they apply."""

    name: str  # FOLDER/WRITER.PART
    segment: int | None  # None for a renamed file, which is read alone and whole
    files: tuple[StoreFile, ...]


class Store:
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
        found, folders = [], [folder]
        while folders:
            folder = folders.pop()
            # A folder or file may be pruned while this runs.
            with (
                suppress(FileNotFoundError, NotADirectoryError),
                os.scandir(os.path.join(self.root, folder)) as entries,
            ):
                for entry in entries:
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    if entry.name.startswith("."):
                        continue
                    if entry.is_dir():
                        folders.append(path)
                    elif entry.name.endswith(suffix):
                        with suppress(FileNotFoundError):
                            stat = entry.stat()
                            found.append(StoreFile(path, stat.st_size, f"{stat.st_size}-{stat.st_ctime_ns}"))
        return sorted(found)

    def read(self, file: StoreFile) -> bytes:
        """The file as it was when it was listed, though a recorder may have added to it since."""
        with open(self.root / file.path, "rb") as stream:
            return stream.read(file.size)

    def content_key(self, file: StoreFile) -> str:
        return digest(self.read(file))

    def make_folder(self, folder: str) -> Path:
        """Create a folder of the store, and the store around it, private to the user."""
        try:
            self.root.parent.mkdir(parents=True, exist_ok=True)
            path = self.root
            for name in ("", *Path(folder).parts):
                (path := path / name).mkdir(0o700, exist_ok=True)
            for name, text in (
                (".gitignore", f"{CACHE}/\n*.partial\n"),
                (".gitattributes", "*.trace binary\n"),
            ):
                if not (self.root / name).exists():
                    write_whole(self.root / name, text.encode())
        except OSError as error:
            raise TracekitError(f"can't write to the store {self}: {error.strerror}") from None
        return path

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.make_folder(f"{CACHE}/locks") / digest(name), mode=0o600):
            yield


def folder_of(recording: str) -> str:
    """A folder name that is safe on any system. The name itself is kept inside the files."""
    safe = re.sub(r"[^A-Za-z0-9._-]+", "-", recording).strip(".-")[:80]
    return safe if safe == recording else f"{safe}-{digest(recording)[:6]}".lstrip("-")


def new_stamp() -> str:
    """Sorts by time, and is unique across machines, so that stores merge."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
    return f"{moment}{nanoseconds // 1000:06}-{os.urandom(3).hex()}"


def part_name(writer: str, part: int, earliest: int) -> str:
    """`earliest` is the earliest part that is home to a lane with records in this one."""
    return f"{writer}.{part}.{earliest}{SUFFIX}"


def staging_path(path: Path) -> Path:
    """Where a staged file is until it is published. Readers and git pass over it."""
    return path.with_name(f".{path.name}.partial")


def amendment_path(home: str) -> str:
    """A new file beside a home, for labels and other records that come later."""
    return f"{home}.{home.rpartition('.')[2]}.{new_stamp()}{SUFFIX}"


def writer_of(path: str) -> str:
    """What the files of one writer, and the amendments to them, have in common."""
    folder, _, name = path.rpartition("/")
    found = _NAME.fullmatch(name)
    return f"{folder}/{found['writer'] if found else digest(name)}".lstrip("/")


def homes(files: Iterable[StoreFile]) -> list[Home]:
    """Oldest first, so that a new recording leaves the others' order as it was."""
    members: dict[tuple[str, str, int], list[tuple[str, int, StoreFile]]] = {}
    renamed = set()
    for file in files:
        folder, _, name = file.path.rpartition("/")
        found = _NAME.fullmatch(name)
        if found and (part := int(found["part"])) >= (earliest := int(found["earliest"])):
            for home in range(earliest, part + 1):
                member = (found["amendment"] or "", part, file)
                members.setdefault((found["writer"], folder, home), []).append(member)
        else:
            key = (digest(name), folder, 0)
            renamed.add(key)
            members.setdefault(key, []).append(("", 0, file))
    return [
        Home(
            f"{key[1]}/{key[0]}.{key[2]}".lstrip("/"),
            None if key in renamed else key[2],
            tuple(file for _, _, file in sorted(members[key])),
        )
        for key in sorted(members)
    ]
