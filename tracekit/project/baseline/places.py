"""Finding the baseline that `--against` names: a commit, another copy of the project, or other graders."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit.core import git
from tracekit.core.errors import TracekitError
from tracekit.core.settings import FILE_NAME, Settings
from tracekit.grading.sources import is_grader_file, read_sources
from tracekit.index.cache import BASELINE_FOLDER
from tracekit.project.baseline.checkout import Checkout
from tracekit.project.baseline.request import Place
from tracekit.store.layout import CACHE, SUFFIX

if TYPE_CHECKING:
    from tracekit.project.project import Project


@contextmanager
def baseline_place(project: "Project", against: str) -> Iterator[Place]:
    """Give the place of a baseline, whose files stay as they are until the block ends."""
    repository = _repository(project)
    commit = git.commit_of(against, repository) if repository else None
    if repository and commit:
        import fcntl

        _refuse_committed_cache(project, repository)
        home = project.catalog.cache.folder.resolve() / BASELINE_FOLDER
        home.mkdir(0o700, parents=True, exist_ok=True)
        with open(home / "lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield _at_commit(project, Checkout(repository, home), commit)
    elif os.path.exists(against):
        yield _at_path(project, Path(against))
    elif not repository:
        raise TracekitError(f"--against {against!r} is not a path, and git finds no repository for the graders")
    else:
        raise TracekitError(
            f"--against {against!r} is neither a git ref nor a path. In a shallow clone, fetch it first, "
            f"as in `git fetch origin main:refs/remotes/origin/main`, and then give origin/main."
        )


def _refuse_committed_cache(project: "Project", repository: Path) -> None:
    """Refuse a cache that came with a commit. It is believed in place of the traces, and no review can read it."""
    # The cache itself may be a committed link, so only the folder above it is resolved.
    cache = project.store.root.resolve() / CACHE
    if cache.is_relative_to(repository) and git.tracks(cache, "", repository):
        path = os.path.relpath(cache)
        raise TracekitError(f"{path} is committed, so its verdicts can't be trusted; `git rm -r {path}` removes it")


def _repository(project: "Project") -> Path | None:
    """Find the repository that has the graders, or the project's own if they are in one of its submodules."""
    graders = project.graders_path.resolve()
    repository = git.top_folder(next(folder for folder in (graders, *graders.parents) if folder.is_dir()))
    if repository and not project.root.resolve().is_relative_to(repository):
        return git.superproject(repository) or repository
    return repository


def _at_path(project: "Project", path: Path) -> Place:
    is_project = (path / FILE_NAME).is_file() or (path / Settings().graders).is_dir()
    if not is_project:
        # A folder of that name may be there by chance, where the branch that was meant is not.
        is_graders = is_grader_file(path.name) if path.is_file() else any(map(is_grader_file, read_sources(path).files))
        if not is_graders:
            raise TracekitError(f"--against {str(path)!r} is no git ref, and that path holds no project and no graders")
        return Place(folder=os.getcwd(), store=project.named_store, graders=str(path))
    root = path.resolve()
    todays_root = project.root.resolve()
    return Place(
        folder=str(_moved(Path.cwd(), todays_root, root)),
        # Naming them keeps the settings of a folder above from leading back to today's.
        store=None if (root / FILE_NAME).is_file() else str(root / Settings().store),
        graders=None if (root / FILE_NAME).is_file() else str(root / Settings().graders),
        todays_root=str(todays_root),
        root=str(root),
    )


def _at_commit(project: "Project", checkout: Checkout, commit: str) -> Place:
    repository = checkout.repository
    missing = checkout.update(commit)
    store = project.store.root.resolve()
    graders = project.graders_path.resolve()

    # A file that git ignores has no versions, so both sides share today's. One that is merely untracked is a change.
    ignored = [repository / path for path in git.ignored_paths(repository)]
    loans = [path for path in ignored if _may_be_lent(path, store, graders)]
    checkout.lend([path.relative_to(repository).as_posix() for path in loans])

    folder = _moved(Path.cwd(), repository, checkout.root)
    former_root = _former_root(project, checkout, commit)
    if former_root:
        folder = _moved(Path.cwd(), project.root.resolve(), former_root)
    folder.mkdir(parents=True, exist_ok=True)

    def named(path: str | None) -> str | None:
        if path is None or "://" in path:
            return path
        return os.path.relpath(_moved(Path(path), repository, checkout.root), folder)

    # From a working folder outside the repository, the settings would lead to today's graders.
    is_inside = Path.cwd().resolve().is_relative_to(repository)
    changed = [repository / path for path in git.changed_since(commit, repository)]
    return Place(
        folder=str(folder),
        store=named(project.named_store),
        graders=named(project.named_graders if is_inside else str(graders)),
        todays_root=str(repository),
        root=str(checkout.root),
        changed_files=[str(path) for path in changed if not path.is_relative_to(store)],
        may_borrow_runs=not (store.is_relative_to(repository) and git.tracks(store, SUFFIX, repository)),
        missing_files=list(map(str, missing)),
    )


def _former_root(project: "Project", checkout: Checkout, commit: str) -> Path | None:
    """Find the project's folder in the baseline's tree, if it has been moved within the repository since."""
    root = project.root.resolve()
    graders = project.graders_path.resolve()
    if project.named_graders or not Path.cwd().resolve().is_relative_to(root) or not graders.is_relative_to(root):
        return None
    if _moved(graders, checkout.repository, checkout.root).exists():
        return None
    for old_name, new_name in git.renamed_since(commit, checkout.repository):
        new = checkout.repository / new_name
        if new.is_relative_to(graders):
            within_project = f"/{new.relative_to(root).as_posix()}"
            if f"/{old_name}".endswith(within_project):
                return checkout.root / f"/{old_name}".removesuffix(within_project).lstrip("/")
    return None


def _may_be_lent(path: Path, store: Path, graders: Path) -> bool:
    """Say whether an ignored file or folder is something other than runs, graders or today's compiled code."""
    if path.name == "__pycache__" or path.suffix == ".pyc" or path.is_relative_to(store):
        return False
    if graders.is_relative_to(path):
        return False
    if path.is_relative_to(graders):
        inside = path.rglob("*") if path.is_dir() else [path]
        return not any(is_grader_file(file.name) for file in inside)
    return True


def _moved(path: Path, old_root: Path, new_root: Path) -> Path:
    """Return the counterpart of a path in another tree. A path outside `old_root` stays as it is."""
    path = path.resolve()
    return new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else path
