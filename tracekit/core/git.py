"""Reading from git. Without git or a repository, there are simply no commits."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import TracekitError

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_SUBMODULE_MODE = "160000"
# It is always whole, runs no hook, and leaves nothing of its own in the repository.
_SECOND_TREE_SETTINGS = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    f"core.hooksPath={os.devnull}",
)
# A recording doesn't wait for a repository that is slow to answer.
_STATUS_SECONDS = 10


def working_state() -> tuple[str | None, bool | None]:
    """Return the current commit, and whether tracked files differ from it."""
    status = _git(Path(), ["status", "--porcelain=v2", "--branch", "--untracked-files=no"], timeout=_STATUS_SECONDS)
    commit = ""
    is_dirty = False
    for line in status.decode(errors="replace").splitlines():
        if line.startswith("# branch.oid"):
            commit = line.split()[2]
        elif not line.startswith("#"):
            is_dirty = True
    # Before the first commit, git says "(initial)".
    if not commit.isalnum():
        return None, None
    return commit, is_dirty


def commit_of(ref: str, folder: Path) -> str | None:
    output = _git(folder, ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"])
    return output.decode().strip() or None


def top_folder(folder: Path) -> Path | None:
    """Return the top of the working tree that a folder is in."""
    return _path(_git(folder, ["rev-parse", "--show-toplevel"]))


def superproject(repository: Path) -> Path | None:
    return _path(_git(repository, ["rev-parse", "--show-superproject-working-tree"]))


def lfs_folder(repository: Path) -> Path:
    return repository / (_path(_git(repository, ["rev-parse", "--git-common-dir"])) or ".git") / "lfs"


def ignored_paths(repository: Path) -> list[str]:
    """List what git ignores. A folder that is ignored as a whole is listed without its content."""
    arguments = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    return _names(_git(repository, arguments))


def tracked_but_ignored(repository: Path) -> list[str]:
    """List the files that are tracked although a `.gitignore` covers them."""
    return _names(_git(repository, ["ls-files", "-z", "--cached", "--ignored", "--exclude-per-directory=.gitignore"]))


def uncommitted_paths(repository: Path) -> list[str]:
    """List the files that differ from the last commit, and those that are neither tracked nor ignored."""
    arguments = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]
    return [entry[len("XY ") :] for entry in _names(_git(repository, arguments, timeout=_STATUS_SECONDS))]


def changed_since(commit: str, repository: Path) -> list[str]:
    """List the files that aren't as they are in a commit, whether or not they are tracked."""
    # Unlike `git diff`, this never rewrites the index, but it also lists a file that was only touched.
    tracked = _git(repository, ["diff-index", "-z", "--name-only", commit, "--"])
    untracked = _git(repository, ["ls-files", "-z", "--others", "--exclude-standard"])
    return _names(tracked) + _names(untracked)


def renamed_since(commit: str, repository: Path) -> list[tuple[str, str]]:
    """List the old and the new name of each tracked file that has been renamed since a commit."""
    arguments = ["diff-index", "-z", "--name-status", "--find-renames", "--diff-filter=R", commit, "--"]
    fields = _names(_git(repository, arguments))  # a status and two names for each
    return list(zip(fields[1::3], fields[2::3], strict=True))


def tracks(folder: Path, suffix: str, repository: Path) -> bool:
    """Say whether git tracks a file with this suffix, at any depth in a folder."""
    names = _names(_git(repository, ["--literal-pathspecs", "ls-files", "-z", "--", str(folder)]))
    return any(name.endswith(suffix) for name in names)


class SecondTree(NamedTuple):
    """A folder that git fills from a repository, through an index that is the folder's own."""

    repository: Path
    folder: Path
    index_file: Path

    def check_out(self, commit: str) -> None:
        self._run(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit])

    def stray_files(self, keep: str) -> list[str]:
        """List the files that the commit doesn't have, outside the folders named `keep`."""
        return _names(self._run(["ls-files", "-z", "--others", f"--exclude={keep}/"]))

    def lfs_files(self) -> list[str]:
        return _names(self._run(["ls-files", "-z", "--", ":(attr:filter=lfs)"]))

    def submodules(self) -> dict[str, str]:
        """Return each submodule's commit, by its path."""
        commits = {}
        for entry in _names(self._run(["ls-files", "-z", "--stage"])):
            if entry.startswith(_SUBMODULE_MODE):
                description, _, path = entry.partition("\t")
                commits[path] = description.split()[1]
        return commits

    def _run(self, arguments: list[str]) -> bytes:
        git_folder = _path(_git(self.repository, ["rev-parse", "--absolute-git-dir"]))
        command = ["git", f"--git-dir={git_folder}", f"--work-tree={self.folder}"]
        for setting in _SECOND_TREE_SETTINGS:
            command += ["-c", setting]
        environment = _environment() | {"GIT_INDEX_FILE": str(self.index_file)}
        done = subprocess.run(
            [*command, *arguments], cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode:
            raise TracekitError(f"git can't check out the baseline: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _path(output: bytes) -> Path | None:
    return Path(os.fsdecode(output.removesuffix(b"\n"))) if output.strip() else None


def _environment() -> dict[str, str]:
    """Return the environment without what git sets for a hook, which would make every folder look like the top."""
    return {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}


def _git(folder: Path, arguments: list[str], *, timeout: float | None = None) -> bytes:
    """Run git, and return its output, or nothing if it fails."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=b"", env=_environment(), capture_output=True, timeout=timeout, check=True)
    except (OSError, subprocess.SubprocessError):
        return b""
    return done.stdout
