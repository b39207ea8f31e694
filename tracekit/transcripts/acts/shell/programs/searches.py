"""This module reads the arguments of `grep` and its like: the files that they show, and those that they list."""

import posixpath

from tracekit.core.acts import UNKNOWN, Act
from tracekit.transcripts.acts.paths import looks_like_file
from tracekit.transcripts.acts.shell.programs.command import Command, Options, file_acts

SEARCHERS = "grep egrep fgrep rg ag"
_PATTERN_OPTIONS = "-e -f --regexp --file"
_COMMON_OPTIONS = "-A -B -C -m -d --include --exclude --exclude-dir --context --max-count --after-context"
_RIPGREP_OPTIONS = "-g -t -T -r -M -j --glob --iglob --type --type-not --max-depth --sort --color"
_LISTING = "-l -L --files-with-matches --files-without-match --files"


def reads_of_search(command: Command) -> list[Act]:
    """Return a read of each file that is given by name. A search of a folder shows too little to be one."""
    options, paths = _read(command)
    if options.has(f"{_LISTING} -q -c --quiet --count"):
        return []
    if not command.program.endswith("grep") or options.has("-r -R --recursive"):
        paths = [path for path in paths if looks_like_file(path) or path.endswith(UNKNOWN)]
    return file_acts("read", paths, command.folder)


def output_of_search(command: Command) -> str:
    """Return what a search prints. With `-l` that is names in the folders that it was given."""
    options, paths = _read(command)
    if not options.has(_LISTING) or not paths:
        return UNKNOWN
    names = [UNKNOWN if looks_like_file(path) else posixpath.join(path, UNKNOWN) for path in paths]
    return "\n".join(names)


def _read(command: Command) -> tuple[Options, list[str]]:
    valued = f"{_PATTERN_OPTIONS} {_COMMON_OPTIONS} {'' if command.program.endswith('grep') else _RIPGREP_OPTIONS}"
    options = Options(command.arguments, valued)
    has_no_pattern_operand = options.has(f"{_PATTERN_OPTIONS} --files")
    return options, options.operands if has_no_pattern_operand else options.operands[1:]
