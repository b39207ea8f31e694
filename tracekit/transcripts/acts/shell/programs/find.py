"""This module reads the arguments of `find`: the files that it selects, and what it does with them."""

import posixpath
from collections.abc import Iterator
from itertools import pairwise, takewhile

from tracekit.core.acts import UNKNOWN, Act
from tracekit.transcripts.acts.paths import looks_like_file
from tracekit.transcripts.acts.shell.programs.command import Command, Glob, file_acts, filled

_RUNNING_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
_WRITING_ACTIONS = frozenset({"-fprint", "-fprint0", "-fprintf", "-fls"})


def found_files(command: Command) -> list[str]:
    """Return a glob for each folder that is searched. It may cover files that the other tests leave out."""
    arguments = [argument for argument in command.arguments if argument not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda argument: not argument.startswith(("-", "(", "!")), arguments))
    tests = list(takewhile(lambda argument: argument not in _RUNNING_ACTIONS, arguments[len(roots) :]))
    name = "*"
    if "-name" in tests[:-1] and not {"-o", "-or", ",", "("}.intersection(tests):
        index = tests.index("-name")
        if index == 0 or tests[index - 1] not in ("!", "-not"):
            name = tests[index + 1]
    is_shallow = ("-maxdepth", "1") in pairwise(tests)
    pattern = name if is_shallow else f"**/{name}"
    return [root if looks_like_file(root) else Glob(posixpath.join(root, pattern)) for root in roots or ["."]]


def edits_of_find(command: Command) -> list[Act]:
    written = [name for action, name in pairwise(command.arguments) if action in _WRITING_ACTIONS]
    deleted = found_files(command) if "-delete" in command.arguments else []
    return file_acts("edit", written, command.folder) + file_acts("edit", deleted, command.folder, creates=False)


def run_by_find(command: Command) -> Iterator[Command]:
    files = found_files(command)
    remaining = iter(command.arguments)
    for action in remaining:
        if action not in _RUNNING_ACTIONS:
            continue
        words = list(takewhile(lambda word: word not in (";", "+"), remaining))
        if not words:
            continue
        if action.endswith("dir"):  # it runs beside each file
            yield Command([filled(word, "{}", UNKNOWN) for word in words], None, status="hidden")
        else:
            for file in files:
                yield Command([filled(word, "{}", file) for word in words], command.folder, status="hidden")
