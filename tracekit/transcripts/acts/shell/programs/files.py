"""This module has the table of programs that read or edit files.

A read prints or copies a file's content, so counting its lines isn't one, and nor is searching a folder. An edit
changes a file's content, or whether it exists, so `chmod` and `mkdir` make none.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from tracekit.core.acts import UNKNOWN, UNKNOWN_EDIT, Act
from tracekit.transcripts.acts.shell.programs import patching, transfers
from tracekit.transcripts.acts.shell.programs.command import (
    Command,
    Glob,
    Options,
    acts_on_trees,
    as_copies,
    edits_within,
    file_acts,
    renamed,
)
from tracekit.transcripts.acts.shell.programs.find import edits_of_find
from tracekit.transcripts.acts.shell.programs.git import acts_of_git
from tracekit.transcripts.acts.shell.programs.searches import SEARCHERS, reads_of_search

# The `w` command of sed, or the `w` flag of its `s`, and a redirection in awk.
_SED_WRITE = re.compile(r"(?:^|[;{/$\d])[gpI]*+w +([^\s/;]*+(?:/[^\s/;]++)*+)$", re.MULTILINE)
_AWK_WRITE = re.compile(r'\bprintf?\b[^;{}>\n]{0,200}>>? *"([^"]*)"')
_BACKUP_SUFFIX = re.compile(r"|\.(?:bak|backup|orig|old|tmp)")
_COPIERS = frozenset({"cp", "install", "rsync", "scp", "curl", "tar", "zip"})
_PATTERN = re.compile(r"\*\*/\*|\*+|\{[^{}]*\}")


@dataclass(frozen=True, slots=True)
class Reader:
    """A program that reads the files that are its operands. Each field lists options, with blanks between them."""

    valued: str = ""
    # If this is set, the first operand is a script or a pattern, unless one of these options gives it.
    script: str | None = None
    # With one of these it edits the files, and with `silent` it shows nothing of them.
    in_place: str = ""
    silent: str = ""
    # The values of these are files that it writes.
    output: str = ""
    attached: str = ""
    # The value of one of these is the suffix of the copies that it keeps when it edits in place.
    backup: str = ""
    # It finds the names of more files that the script writes.
    script_writes: re.Pattern[str] | None = None

    def __call__(self, command: Command) -> list[Act]:
        options = Options(command.arguments, f"{self.valued} {self.script or ''} {self.output}", attached=self.attached)
        names = options.operands
        scripts = options.values(self.script or "")
        if self.script is not None and not scripts:
            scripts, names = names[:1], names[1:]
        written = options.values(self.output)
        if self.script_writes:
            written.extend(name for script in scripts for name in self.script_writes.findall(script))
        if options.has(self.in_place):
            acts = file_acts("edit", names, command.folder, creates=False)
            suffix = options.value(self.backup)
            if suffix:
                backups = [renamed(name, name + suffix) for name in names]
                acts += file_acts("edit", backups, command.folder, creates=True)
        else:
            if self.in_place and UNKNOWN in options.operands[:-1]:  # it may be the option that edits in place
                written.append(UNKNOWN)
            acts = [] if options.has(self.silent) else file_acts("read", names, command.folder)
        return acts + file_acts("edit", written, command.folder)


@dataclass(frozen=True, slots=True)
class Writer:
    """A program that writes or deletes the files that are its operands."""

    valued: str = ""
    recursive: str = ""
    creates: bool | None = None

    def __call__(self, command: Command) -> list[Act]:
        options = Options(command.arguments, self.valued)
        is_tree = options.has(self.recursive)
        return file_acts("edit", options.operands, command.folder, is_tree=is_tree, creates=self.creates)


@dataclass(frozen=True, slots=True)
class Formatter:
    """A program that rewrites the files that it is given, and some of those in the folders that it is given."""

    valued: str = ""
    # If this is set, it writes only with one of these options. With one of `checks`, it never does.
    writes: str = ""
    checks: str = "--check --diff"
    subcommand: str | None = None
    # If this is set, it works on the whole project's files with this extension, whatever its operands are.
    extension: str | None = None

    def __call__(self, command: Command) -> list[Act]:
        options = Options(command.arguments, f"--config {self.valued}")
        names = options.operands
        if self.subcommand is not None:
            if names[:1] != [self.subcommand]:
                return []
            names = names[1:]
        is_checking = options.has(self.checks) or "--check" in names
        if is_checking or (self.writes and not options.has(self.writes)):
            return []
        if self.extension is not None:
            return file_acts("edit", [UNKNOWN + self.extension], command.folder, creates=False)
        # Formatters expand patterns themselves.
        names = [name if isinstance(name, Glob) else _PATTERN.sub(UNKNOWN, name) for name in names]
        return edits_within(names or ["."], command.folder, creates=False)


def _any_of(*meanings: Callable[[Command], list[Act]]) -> Callable[[Command], list[Act]]:
    return lambda command: [act for meaning in meanings for act in meaning(command)]


def _sed(command: Command) -> list[Act]:
    # On macOS, the suffix of `-i` is a word of its own.
    arguments: list[str] = []
    for word in command.arguments:
        if arguments[-1:] == ["-i"] and _BACKUP_SUFFIX.fullmatch(word):
            arguments[-1] += word
        else:
            arguments.append(word)
    reader = Reader(
        "-l",
        script="-e -f --expression --file",
        in_place="-i -I --in-place",
        attached="-i",
        backup="-i --in-place",
        script_writes=_SED_WRITE,
    )
    return reader(Command([command.program, *arguments], command.folder))


def _awk(command: Command) -> list[Act]:
    in_place = "-i" if "inplace" in command.arguments else ""
    acts = Reader("-F -v -i", script="-f", in_place=in_place, script_writes=_AWK_WRITE)(command)
    return [act for act in acts if "=" not in act.path]  # an operand may be an assignment


def _line_editor(command: Command) -> list[Act]:
    """Return the acts of `perl` or `ruby` where it loops over its files, as sed does."""
    attached = "-i -M -m -I -F -r -x -C"
    if not Options(command.arguments, "-e -E", attached=attached, stops=True).has("-i -p -n"):
        return []
    return Reader(script="-e -E", in_place="-i", attached=attached, backup="-i")(command)


def _jq(command: Command) -> list[Act]:
    # These options take two values, and the name is dropped so that one is left.
    pairs = ("--arg", "--argjson", "--slurpfile", "--rawfile")
    words = [word for before, word in pairwise(["", *command.words]) if before not in pairs]
    if words[1:2] in (["e"], ["eval"]):
        del words[1]
    reader = Reader(" ".join([*pairs, "--indent -o -p"]), script="-f --from-file", in_place="-i --inplace --in-place")
    return reader(Command(words, command.folder))


def _uniq(command: Command) -> list[Act]:
    names = Options(command.arguments, "-f -s -w").operands
    return file_acts("read", names[:1], command.folder) + file_acts("edit", names[1:], command.folder)


_RUFF_OPTIONS = "--select --ignore --extend-select --exclude --line-length --target-version --output-format"


def _ruff(command: Command) -> list[Act]:
    if "format" in command.arguments:
        return Formatter(_RUFF_OPTIONS, subcommand="format")(command)
    subcommand = "check" if "check" in command.arguments else None  # older versions need none
    return Formatter(_RUFF_OPTIONS, writes="--fix --fix-only --add-noqa", subcommand=subcommand)(command)


_PROGRAMS: dict[str, Callable[[Command], list[Act]]] = {
    "cat tac rev more less strings zcat comm": Reader(),
    "paste": Reader("-d"),
    "head tail": Reader("-n -c --lines --bytes"),
    "nl": Reader("-b -n -s -v -w -i"),
    "bat batcat": Reader("-r -l -H --line-range --language --style"),
    "cut": Reader("-d -f -c -b"),
    "od xxd hexdump": Reader("-A -t -N -j -l -s -n -g"),
    "base64 fold": Reader("-w", output="-o"),
    "diff": Reader("-U -C -x -I --exclude --label", silent="-q --brief -r"),
    "sort": Reader("-k -t -S -T", output="-o --output"),
    "uniq": _uniq,
    "sed gsed": _sed,
    "awk gawk mawk": _awk,
    "perl ruby": _line_editor,
    "jq yq": _jq,
    SEARCHERS: reads_of_search,
    "tee sponge": Writer(),
    "touch": Writer("-d -r -t --date --reference"),
    "truncate": Writer("-s -r --size"),
    "rm unlink": Writer(recursive="-r -R --recursive", creates=False),
    "rimraf trash": lambda command: acts_on_trees(
        "edit", Options(command.arguments).operands, command.folder, creates=False
    ),
    "rename": lambda command: [UNKNOWN_EDIT],
    "sd": lambda command: file_acts("edit", Options(command.arguments, "-f -n").operands[2:], command.folder),
    "shred": Writer("-n -s", creates=False),
    "dos2unix unix2dos": Writer(creates=False),
    "vi vim nvim ex ed nano emacs": Writer("-c -u -S --cmd --eval"),
    "mv": transfers.edits_of_move,
    "cp install": transfers.acts_of_copy,
    "rsync scp": transfers.acts_of_remote_copy,
    "ln": transfers.edits_of_link,
    "dd": transfers.acts_of_dd,
    "curl": transfers.acts_of_curl,
    "wget": transfers.edits_of_wget,
    "tar": transfers.acts_of_tar,
    "zip": transfers.acts_of_zip,
    "unzip": transfers.edits_of_unzip,
    "gzip gunzip bzip2 bunzip2 xz unxz": transfers.edits_of_compressor,
    "apply_patch applypatch": patching.edits_of_apply_patch,
    "patch": patching.edits_of_patch,
    "find": edits_of_find,
    "git": acts_of_git,
    "black": Formatter("-l -t --line-length --target-version --exclude --include", checks="--check --diff -c"),
    "isort": Formatter("-l --profile --line-length --skip", checks="--check --check-only -c --diff"),
    "ruff": _ruff,
    "autopep8 autoflake yapf clang-format": Formatter("--style --max-line-length", writes="-i --in-place"),
    "prettier": Formatter("--parser --ignore-path --log-level", writes="-w --write", checks=""),
    "eslint stylelint": Formatter("-c -f --ext --format --rule --max-warnings", writes="--fix"),
    "biome": _any_of(*(Formatter(writes="--write --fix", subcommand=name) for name in ("format", "check", "lint"))),
    "gofmt goimports shfmt": Formatter("-r -i", writes="-w"),
    "rustfmt": Formatter("--edition"),
    "rubocop": Formatter(writes="-a -A --autocorrect --autocorrect-all"),
    "go": Formatter(subcommand="fmt", extension=".go"),
    "cargo": _any_of(*(Formatter(subcommand=name, extension=".rs") for name in ("fmt", "fix"))),
}
_BY_NAME = {name: meaning for names, meaning in _PROGRAMS.items() for name in names.split()}


def acts_on_files(command: Command) -> list[Act]:
    meaning = _BY_NAME.get(command.program)
    if meaning is None or command.arguments in (["--help"], ["--version"]):
        return []
    return as_copies(meaning(command)) if command.program in _COPIERS else meaning(command)
