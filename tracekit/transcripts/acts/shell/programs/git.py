"""This module finds the files of the work tree that a `git` command reads or edits."""

from tracekit.core.acts import UNKNOWN, UNKNOWN_EDIT, Act
from tracekit.transcripts.acts.paths import looks_like_file
from tracekit.transcripts.acts.shell.programs.command import (
    Command,
    Options,
    acts_on_trees,
    edits_within,
    file_acts,
    folder_at,
)
from tracekit.transcripts.acts.shell.programs.patching import edits_of_diff
from tracekit.transcripts.acts.shell.programs.transfers import edits_of_move

GIT_OPTIONS = "-C -c --git-dir --work-tree --namespace"
# These bring in the files of other commits, which the command doesn't name.
_MERGING = frozenset({"pull", "merge", "rebase", "cherry-pick", "revert", "am", "filter-branch", "checkout-index"})


def acts_of_git(command: Command) -> list[Act]:
    general = Options(command.arguments, GIT_OPTIONS, stops=True)
    if not general.operands:
        return []
    folder = command.folder
    for name in general.values("-C --work-tree"):
        folder = folder_at(name, folder)
    subcommand, *arguments = general.operands
    options = Options(arguments, "-b -B -c -C -e -s -L --source --exclude --orphan --branch --depth --origin")
    # git expands patterns itself, and its `*` crosses folders.
    names = [name.replace("*", UNKNOWN) for name in options.operands]
    if options.has("--help --dry-run"):
        return []
    match subcommand:
        case "checkout":
            return _checkout(arguments, options, names, folder)
        case "switch":
            return [UNKNOWN_EDIT] if names else []
        case "restore" if options.has("-W --worktree") or not options.has("-S --staged"):
            return acts_on_trees("edit", names or [UNKNOWN], folder, creates=False)
        case "reset" if options.has("--hard --merge --keep"):
            return [UNKNOWN_EDIT]
        case "stash" if names[:1] not in (["list"], ["show"], ["drop"], ["clear"], ["create"]):
            return [UNKNOWN_EDIT]
        case "clean" if not options.has("-n"):
            return edits_within(names or ["."], folder, creates=False)
        case "rm" if not options.has("--cached -n"):
            return file_acts("edit", names, folder, is_tree=options.has("-r"), creates=False)
        case "mv" if not options.has("-n"):
            return edits_of_move(Command(["mv", *names], folder))
        case "apply" if options.has("--apply") or not options.has("--check --stat --numstat --summary --cached"):
            return _apply(arguments, folder, command.stdin)
        case "clone" if names:
            target = names[1] if len(names) > 1 else names[0].rstrip("/").rpartition("/")[2].removesuffix(".git")
            return file_acts("edit", [target], folder, is_tree=True, creates=True)
        case "show" | "cat-file":
            return file_acts("read", [name.partition(":")[2] for name in names], folder)
        case "blame":
            return file_acts("read", names[-1:], folder)
    return [UNKNOWN_EDIT] if subcommand in _MERGING or UNKNOWN in subcommand else []


def _checkout(arguments: list[str], options: Options, names: list[str], folder: str | None) -> list[Act]:
    if "--" in arguments:
        count = len(arguments) - arguments.index("--") - 1
        paths = names[len(names) - count :]
    elif options.has("-b -B --orphan"):
        paths = []
    elif names and (looks_like_file(names[0]) or names[0] == "."):
        paths = names
    else:
        paths = names[1:]
    if paths:
        return acts_on_trees("edit", paths, folder, creates=False)
    return [UNKNOWN_EDIT] if names or options.has("-f --force") else []


def _apply(arguments: list[str], folder: str | None, stdin: str | None) -> list[Act]:
    options = Options(arguments, "-p -C --directory --exclude --include --whitespace")
    diff = stdin if options.operands in ([], ["-"]) else None
    return edits_of_diff(diff, folder_at(options.value("--directory"), folder), options.value("-p") or "1")
