"""Removing secrets from everything that a store already holds."""

import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.checks import answers
from tracekit.core import git, jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import digest
from tracekit.core.progress import counted
from tracekit.core.transcript import PLACEHOLDER
from tracekit.grading.history import scrubbed_histories
from tracekit.index.cache import Cache
from tracekit.index.decoding import digests_of_home
from tracekit.index.leases import revoke_leases
from tracekit.project.project import Project
from tracekit.store.homes import homes
from tracekit.store.layout import CACHE, Store, StoreFile, staging_path, writer_of
from tracekit.store.publishing import Publication, delete_staged_files
from tracekit.store.reader import read_records
from tracekit.store.records import Label
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.scrubbing import scrub_file
from tracekit.store.tags import tag_files
from tracekit.store.writer import Writer
from tracekit.upkeep import deleting

# A shorter secret could match ordinary words and the keys of JSON, which would then be lost for good.
_MIN_SECRET_LENGTH = 8


class ScrubReport(NamedTuple):
    """The files that a scrub changed, and the ones that it had to skip."""

    changed: list[str]  # the paths of the files that held a secret
    skipped: dict[str, str]  # by path, why the file may still hold one


class _ScrubbedStore(Store):
    """A store as it will be after a scrub. The new files wait under hidden names until `replace_files`."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.new_files: dict[str, StoreFile] = {}  # by path

    def __enter__(self) -> "_ScrubbedStore":
        return self

    def __exit__(self, *_: object) -> None:
        delete_staged_files([self.root / path for path in self.new_files])

    def add(self, path: str, content: bytes) -> None:
        write_whole(staging_path(self.root / path), content, durable=True)
        self.new_files[path] = StoreFile(path, len(content), stamp=digest(content))

    def read(self, file: StoreFile) -> bytes:
        if file.path in self.new_files:
            return staging_path(self.root / file.path).read_bytes()
        return super().read(file)

    def replace_files(self) -> None:
        for path in self.new_files:
            staging_path(self.root / path).replace(self.root / path)


def scrub(project: Project, values: Sequence[str] = (), *, dry_run: bool = False) -> ScrubReport:
    """Replace `values`, and all that a new recording would have replaced. Runs keep their ids."""
    store = project.store
    secrets = _secrets_with(values, project)
    project.require_store()
    _refuse_committed_link(store)

    with deleting.lock_for_rewriting(store) as finished_writers:
        answer_files = store.files(answers.FOLDER, answers.SUFFIX)
        if not dry_run:
            deleting.delete_unpublished_files(store)

        with _ScrubbedStore(store.root) as scrubbed:
            report = _scrub_traces(project, secrets, finished_writers, None if dry_run else scrubbed)
            # The labels come first, so that a scrub which is stopped at any moment loses no answer.
            if answer_files:
                _label_with_old_digests(project, scrubbed, secrets)
            scrubbed.replace_files()
        report.changed.extend(_scrub_json_lines(store, answer_files + tag_files(store), secrets, dry_run=dry_run))

        if not dry_run:
            # Even if no file changed, the cache may have runs from another branch.
            _clear_cache(store, secrets)

    project.refresh()
    return report


def _refuse_committed_link(store: Store) -> None:
    """Refuse a cache that is a link which came with a commit. Emptying it would empty whatever folder it leads to."""
    cache = store.root.resolve() / CACHE
    if cache.is_symlink() and git.tracks(cache, "", cache.parent):
        raise TracekitError(f"{store.cache} is a committed link to another folder; `git rm {store.cache}` removes it")


def _clear_cache(store: Store, secrets: Secrets) -> None:
    """Empty the cache, except for the graders' earlier versions. Those can't be made again, so they are scrubbed."""
    # A reader that is at work may have the old text, and must not write it back.
    revoke_leases(store.cache)
    cache = Cache(store.cache)
    histories = scrubbed_histories(cache, secrets.redact)
    deleting.clear_cache(store)
    for name, content in histories.items():
        cache.put(name, content)


def _secrets_with(values: Sequence[str], project: Project) -> Secrets:
    """Return the project's secrets, with these values added."""
    spellings = set()
    for value in values:
        if len(value) < _MIN_SECRET_LENGTH or value in PLACEHOLDER:
            raise TracekitError(
                f"a secret needs {_MIN_SECRET_LENGTH} characters or more; for a shorter one, give a pattern that has "
                "its surroundings under [secrets] in tracekit.toml"
            )
        spellings.add(value)
        # This is how it is spelled in JSON inside JSON, as in a call's arguments.
        spellings.add(jsonish.dumps(value)[1:-1])

    settings = project.settings.secrets
    patterns = [*settings.patterns, *map(re.escape, spellings)]
    secrets = Secrets(replace(settings, patterns=patterns))
    for value in values:
        secrets.add(value)
    return secrets


def _scrub_traces(
    project: Project, secrets: Secrets, finished_writers: Container[str], scrubbed: _ScrubbedStore | None
) -> ScrubReport:
    """Find the files that hold a secret, and add what is to replace them to `scrubbed`, if that is given."""
    store = project.store
    report = ScrubReport(changed=[], skipped={})
    for file in counted(store.files(), "Scrubbing", project.progress):
        records = read_records(store, file)
        new_content = scrub_file(records, secrets)
        if records.fault and records.fault.is_damage:
            report.skipped[file.path] = "it is damaged; `tracekit verify` says more"
        elif new_content and writer_of(file.path) not in finished_writers:
            report.skipped[file.path] = "it is still being recorded; scrub again once that has ended"
        elif new_content:
            report.changed.append(file.path)
            if scrubbed:
                scrubbed.add(file.path, new_content)
    return report


def _scrub_json_lines(store: Store, files: list[StoreFile], secrets: Secrets, *, dry_run: bool) -> list[str]:
    """Scrub files such as the judge's answers and the tags. Returns the paths of those that held a secret."""
    changed = []
    for file in files:
        content = store.read(file)
        new_content = secrets.redact(content)
        if new_content != content:
            changed.append(file.path)
            if not dry_run:
                write_whole(store.root / file.path, new_content, durable=True)
    return changed


def _label_with_old_digests(project: Project, scrubbed: _ScrubbedStore, secrets: Secrets) -> None:
    """Label each run that will change with its old digest, which the judge's answers are filed under."""
    store = project.store
    with Publication(store) as publication:
        for home in homes(store.files()):
            files = tuple(scrubbed.new_files.get(file.path, file) for file in home.files)
            if files == home.files:
                continue
            before = digests_of_home(store, home, project.settings)
            after = digests_of_home(scrubbed, home._replace(files=files), project.settings)
            with Writer.staged(store, "scrub", secrets, home.name, publication) as writer:
                for run_id, new_digest in after.items():
                    if before.get(run_id, new_digest) != new_digest:
                        writer.add_label(Label(run_id, scrubbed=(new_digest, before[run_id])), {})
