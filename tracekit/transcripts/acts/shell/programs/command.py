"""This module has a command whose words are expanded, and the ways to read its options and paths."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from tracekit.core.acts import UNKNOWN, UNKNOWN_READ, Act, Status
from tracekit.transcripts.acts.paths import is_absolute, looks_like_file, resolve
from tracekit.transcripts.acts.shell.limits import MAX_CHARACTERS

# It stands for the working folder in the value of `$PWD`, where that folder isn't known.
_WORKING_FOLDER = "\1"
# A longer folder is taken as unknown, since every file in it would repeat it.
LONGEST_FOLDER = 1024
_DEVICE = re.compile(r"/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/.*)")


class Glob(str):
    """A word that the shell replaces with the names of the files that match it."""

    __slots__ = ()


@dataclass(slots=True)
class Command:
    words: list[str]
    folder: str | None
    # The text on its standard input, or None if nothing is piped in.
    stdin: str | None = None
    # What the exit status of the command that runs it says about it.
    status: Status = "same"

    @property
    def program(self) -> str:
        first = self.words[0]
        name = first.rpartition("/")[2]
        if name.endswith(".exe"):
            return name.rpartition("\\")[2].removesuffix(".exe")
        is_pattern = isinstance(first, Glob) and any(wildcard in name for wildcard in "*?[")
        return UNKNOWN if is_pattern else name

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    def shown_words(self) -> tuple[str, ...]:
        return tuple(str(word).replace(_WORKING_FOLDER, UNKNOWN) for word in (self.program, *self.arguments))


@dataclass(slots=True)
class InnerScript:
    """Text that a command has a shell run."""

    text: str
    folder: str | None
    stdin: str | None = None
    status: Status = "same"
    options: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    is_in_same_shell: bool = False


class Options:
    """A command's arguments, sorted into flags and operands as `getopt` would.

    `valued` lists the options that take a value, and `attached` those that may have one, in the same word. With
    `stops`, the first operand ends the options. Any of `final` ends them too.
    """

    def __init__(
        self, arguments: list[str], valued: str = "", *, attached: str = "", stops: bool = False, final: str = ""
    ) -> None:
        self.flags: dict[str, list[str]] = {}
        self.operands: list[str] = []
        self._valued = valued.split()
        self._attached = attached.split()
        remaining = iter(arguments)
        for argument in remaining:
            if argument == "--":
                break
            if argument.startswith("-") and argument != "-":
                self._read_option(argument, remaining)
                if self.has(final):
                    break
            else:
                self.operands.append(argument)
                if stops:
                    break
        self.operands.extend(remaining)

    def has(self, names: str) -> bool:
        """Say whether any of some flags, given with blanks between them, is there."""
        return any(name in self.flags for name in names.split())

    def values(self, names: str) -> list[str]:
        return [value for name in names.split() for value in self.flags.get(name, ())]

    def value(self, names: str) -> str | None:
        values = self.values(names)
        return values[-1] if values else None

    def _read_option(self, argument: str, remaining: Iterator[str]) -> None:
        if argument.startswith("--") or argument in self._valued:
            name, equals, value = argument.partition("=")
            values = self.flags.setdefault(name, [])
            if equals:
                values.append(value)
            elif name in self._valued:
                values.append(next(remaining, ""))
            return
        for index, letter in enumerate(argument[1:], start=2):
            name = f"-{letter}"
            values = self.flags.setdefault(name, [])
            if name in self._attached:
                values.append(argument[index:])
                return
            if name in self._valued:
                values.append(argument[index:] or next(remaining, ""))
                return


def path_at(name: str, folder: str | None) -> str:
    if name.startswith(_WORKING_FOLDER):
        return resolve("." + name.removeprefix(_WORKING_FOLDER), ".")
    return resolve(name.replace(_WORKING_FOLDER, UNKNOWN), folder)


def folder_at(name: str | None, folder: str | None) -> str | None:
    """Return where a command is after a `cd` or a `-C`, if it has one."""
    if name is None:
        return folder
    path = path_at(name, folder)
    return None if path.startswith(UNKNOWN) or isinstance(name, Glob) or len(path) > LONGEST_FOLDER else path


def printed_folder(folder: str | None) -> str:
    """Return what `pwd` prints."""
    if folder is None:
        return UNKNOWN
    if is_absolute(folder):
        return folder
    return _WORKING_FOLDER if folder in ("", ".") else f"{_WORKING_FOLDER}/{folder}"


def file_acts(
    kind: Literal["read", "edit"],
    names: Iterable[str],
    folder: str | None,
    *,
    is_tree: bool = False,
    creates: bool | None = None,
) -> list[Act]:
    """Return an act on each named file. Standard input and devices such as /dev/null are no files."""
    return [
        Act(kind, path=path_at(name, folder), is_glob=isinstance(name, Glob), is_tree=is_tree, creates=creates)
        for name in names
        if name not in ("", "-") and not _DEVICE.fullmatch(name)
    ]


def as_copies(acts: list[Act]) -> list[Act]:
    """Say of the reads among some acts that they print nothing."""
    return [replace(act, is_copy=True) if act.kind == "read" and act != UNKNOWN_READ else act for act in acts]


def acts_on_trees(
    kind: Literal["read", "edit"], names: list[str], folder: str | None, creates: bool | None = None
) -> list[Act]:
    """Return acts on names that may be folders, unless they look like files."""
    return [
        act
        for name in names
        for act in file_acts(kind, [name], folder, is_tree=not looks_like_file(name), creates=creates)
    ]


def edits_within(names: Iterable[str], folder: str | None, creates: bool | None = None) -> list[Act]:
    """Return the edits of a command that takes files or folders, and changes only some of what a folder holds."""
    names = [name if looks_like_file(name) or name == "-" else posixpath.join(name, UNKNOWN) for name in names]
    return file_acts("edit", names, folder, creates=creates)


def filled(word: str, placeholder: str, value: str) -> str:
    """Put a file's name in place of the `{}` of `find` or `xargs`."""
    if placeholder not in word:
        return word
    if word.count(placeholder) * len(value) > MAX_CHARACTERS:
        value = UNKNOWN
    return renamed(value, word.replace(placeholder, value))


def renamed(name: str, new_name: str) -> str:
    """Return a name that is made from another, and so is a glob if that is one."""
    return Glob(new_name) if isinstance(name, Glob) else new_name
