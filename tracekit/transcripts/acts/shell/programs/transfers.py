"""This module finds the files of the programs that copy, move, download or unpack them."""

import posixpath

from tracekit.core.acts import UNKNOWN, Act
from tracekit.transcripts.acts.paths import looks_like_file
from tracekit.transcripts.acts.shell.programs.command import (
    LONGEST_FOLDER,
    Command,
    Glob,
    Options,
    acts_on_trees,
    edits_within,
    file_acts,
    folder_at,
    renamed,
)

_TARGET_OPTIONS = "-t --target-directory"
_COMPRESSED_EXTENSIONS = {"gzip": "gz", "bzip2": "bz2", "xz": "xz"}
_CURL_DATA = "-d -F -T --data --data-binary --data-ascii --data-urlencode --json --form --upload-file"


def edits_of_move(command: Command) -> list[Act]:
    sources, targets = _sources_and_targets(Options(command.arguments, f"{_TARGET_OPTIONS} -S --suffix"))
    removed = acts_on_trees("edit", sources, command.folder, creates=False)
    return removed + acts_on_trees("edit", targets, command.folder)


def acts_of_copy(command: Command) -> list[Act]:
    """Return the acts of `cp` or `install`."""
    is_install = command.program == "install"
    options = Options(command.arguments, f"{_TARGET_OPTIONS} -S --suffix" + (" -m -o -g --mode" if is_install else ""))
    if is_install and options.has("-d --directory"):
        return []
    sources, targets = _sources_and_targets(options)
    if options.has("-r -R -a --recursive --archive"):
        return acts_on_trees("read", sources, command.folder) + acts_on_trees("edit", targets, command.folder)
    return file_acts("read", sources, command.folder) + acts_on_trees("edit", targets, command.folder)


def acts_of_remote_copy(command: Command) -> list[Act]:
    """Return the acts of `rsync` or `scp`, on this machine."""
    valued = "-P -i -o -F -J -l" if command.program == "scp" else "-e -f --exclude --include --filter --exclude-from"
    options = Options(command.arguments, valued)
    if options.has("-n --dry-run") or len(options.operands) < 2:
        return []
    *sources, target = options.operands
    reads = acts_on_trees("read", [source for source in sources if ":" not in source], command.folder)
    return reads if ":" in target else reads + edits_within([target], command.folder)


def edits_of_link(command: Command) -> list[Act]:
    options = Options(command.arguments, f"{_TARGET_OPTIONS} -S --suffix")
    if len(options.operands) == 1 and not options.has(_TARGET_OPTIONS):
        options.operands.append(".")
    _, targets = _sources_and_targets(options)
    return acts_on_trees("edit", targets, command.folder)


def acts_of_dd(command: Command) -> list[Act]:
    read = [argument.removeprefix("if=") for argument in command.arguments if argument.startswith("if=")]
    written = [argument.removeprefix("of=") for argument in command.arguments if argument.startswith("of=")]
    return file_acts("read", read, command.folder) + file_acts("edit", written, command.folder)


def acts_of_curl(command: Command) -> list[Act]:
    options = Options(command.arguments, f"{_CURL_DATA} -o -H -X -u -A -e -b -c -D -m -w -x --output --header")
    sent = options.values("-T --upload-file")
    for value in options.values(_CURL_DATA):
        if value.startswith("@") or "=@" in value:
            sent.append(value.partition("@")[2].partition(";")[0])
    written = options.values("-o --output -D -c")
    if options.has("-O --remote-name"):
        written.extend(_downloaded_names(options))
    return file_acts("read", sent, command.folder) + file_acts("edit", written, command.folder)


def edits_of_wget(command: Command) -> list[Act]:
    options = Options(command.arguments, "-O -P -o -T -t -U --output-document --directory-prefix --header")
    if options.has("--spider"):
        return []
    folder = folder_at(options.value("-P --directory-prefix"), command.folder)
    if options.has("-O --output-document"):
        return file_acts("edit", options.values("-O --output-document"), command.folder)
    return file_acts("edit", _downloaded_names(options), folder)


def acts_of_tar(command: Command) -> list[Act]:
    arguments = command.arguments
    if arguments and not arguments[0].startswith("-"):  # the old style, `tar xzf`
        arguments[0] = f"-{arguments[0]}"
    options = Options(arguments, "-f -C -T -X --file --directory --exclude")
    folder = folder_at(options.value("-C --directory"), command.folder)
    if options.has("-x --extract --get") and not options.has("-O --to-stdout"):
        return edits_within(["."], folder)
    if options.has("-c -r -u --create --append --update"):
        packed = acts_on_trees("read", options.operands, folder)
        return packed + file_acts("edit", options.values("-f --file"), command.folder)
    return []


def edits_of_unzip(command: Command) -> list[Act]:
    options = Options(command.arguments, "-d -P")
    if options.has("-l -t -p -c -v -Z") or not options.operands:
        return []
    return edits_within(["."], folder_at(options.value("-d"), command.folder))


def acts_of_zip(command: Command) -> list[Act]:
    names = Options(command.arguments, "-x -i -P").operands
    return acts_on_trees("read", names[1:], command.folder) + file_acts("edit", names[:1], command.folder)


def edits_of_compressor(command: Command) -> list[Act]:
    """Return the edits of `gzip` and its like, which replace each file with one of another name."""
    options = Options(command.arguments)
    if options.has("-c -l -t --stdout --list --test"):
        return []
    if options.has("-d --decompress") or "un" in command.program:
        written = [renamed(name, posixpath.splitext(name)[0]) for name in options.operands]
    else:
        written = [renamed(name, f"{name}.{_COMPRESSED_EXTENSIONS[command.program]}") for name in options.operands]
    removed = [] if options.has("-k --keep") else options.operands
    return file_acts("edit", removed, command.folder, creates=False) + file_acts("edit", written, command.folder)


def _downloaded_names(options: Options) -> list[str]:
    urls = [operand for operand in options.operands if "://" in operand or UNKNOWN in operand]
    return [url.partition("?")[0].rpartition("/")[2] or UNKNOWN for url in urls or options.operands]


def _sources_and_targets(options: Options) -> tuple[list[str], list[str]]:
    """Return what is copied or moved, and the names that it gets."""
    sources = options.operands
    target = options.value(_TARGET_OPTIONS)
    if target is None:
        if len(sources) < 2:
            # One unknown word may be several, as may a glob.
            return sources, [UNKNOWN] if any(UNKNOWN in name or isinstance(name, Glob) for name in sources) else []
        *sources, target = sources
        if len(sources) == 1 and not _goes_into(sources[0], target):
            return sources, [target]
    if len(target) > LONGEST_FOLDER:
        target = UNKNOWN
    return sources, [renamed(name, posixpath.join(target, posixpath.basename(name.rstrip("/")))) for name in sources]


def _goes_into(source: str, target: str) -> bool:
    """Say whether a target is plainly a folder, as in `mv a.py src`, rather than the source's new name."""
    parent, name = posixpath.split(target)
    if name in ("", ".", "..") or isinstance(source, Glob):
        return True
    is_installed_script = posixpath.basename(parent) == "bin" or posixpath.basename(source).startswith(f"{name}.")
    return looks_like_file(source) and name.isidentifier() and name.islower() and not is_installed_script
