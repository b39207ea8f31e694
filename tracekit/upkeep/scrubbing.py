"""Taking a secret that was found later out of everything that the store has."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from tracekit.checks import answers
from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.progress import counted
from tracekit.project.project import Project
from tracekit.store.layout import writer_of
from tracekit.store.reader import read_records
from tracekit.store.records import Label
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.spans import PLACEHOLDER
from tracekit.store.scrubbing import scrubbed
from tracekit.store.writer import Writer
from tracekit.upkeep import deleting

# Anything shorter would take ordinary words, and the keys of JSON, with it for good.
MIN_LENGTH = 8


class Scrubbed(NamedTuple):
    files: list[str]  # that held a secret
    unsearched: dict[str, str]  # by path: why it may hold one still


def scrub(project: Project, values: Sequence[str] = (), *, dry_run: bool = False) -> Scrubbed:
    """Replace `values`, and all that a new recording would have replaced. Runs keep their ids."""
    store, secrets, done = project.store, _secrets(project, values), Scrubbed([], {})
    project.require_store()
    with deleting.idle_writers(store) as idle:
        judged = store.files(answers.FOLDER, answers.SUFFIX)
        before = _digests(project) if judged and not dry_run else {}
        for file in counted(store.files(), "Scrubbing", project.progress):
            stored = read_records(store, file)
            content = scrubbed(stored, secrets)
            if stored.fault and stored.fault.is_damage:
                done.unsearched[file.path] = "it is damaged; `tracekit verify` says more"
            elif content and writer_of(file.path) not in idle:
                done.unsearched[file.path] = "it is still being recorded; scrub again once that has ended"
            elif content:
                done.files.append(file.path)
                if not dry_run:
                    write_whole(store.root / file.path, content, durable=True)
        for file in judged:
            if (content := secrets.redact(original := store.read(file))) != original:
                done.files.append(file.path)
                if not dry_run:
                    write_whole(store.root / file.path, content, durable=True)
        if not dry_run:
            if before and done.files:
                _keep_answers(project, before, secrets)
            deleting.delete_leftovers(store)
            # Even if no file changed: the cache may have runs from another branch.
            deleting.clear_cache(store)
    project.refresh()
    return done


def _secrets(project: Project, values: Sequence[str]) -> Secrets:
    for value in values:
        if len(value) < MIN_LENGTH or value in PLACEHOLDER:
            raise TracekitError(
                f"a secret needs {MIN_LENGTH} characters or more; for a shorter one, give a pattern that has its "
                "surroundings under [secrets] in tracekit.toml"
            )
    # The second spelling is that of JSON inside JSON, as in a call's arguments.
    spellings = {spelling for value in values for spelling in (value, jsonish.dumps(value)[1:-1])}
    settings = project.settings.secrets
    secrets = Secrets(msgspec.structs.replace(settings, patterns=[*settings.patterns, *map(re.escape, spellings)]))
    for value in values:
        secrets.add(value)
    return secrets


def _digests(project: Project) -> dict[str, tuple[str, str]]:
    project.refresh()
    origins = ((one.run.id, one.detail.origin) for one in project.catalog.transcripts(project.catalog.runs))
    return {run: (origin.home, origin.digest) for run, origin in origins}


def _keep_answers(project: Project, before: dict[str, tuple[str, str]], secrets: Secrets) -> None:
    """The judge's answers were paid for, and are filed under a digest of bytes that have now changed."""
    labels: dict[str, list[Label]] = {}
    for run, (home, now) in _digests(project).items():
        if run in before and before[run][1] != now:
            labels.setdefault(home, []).append(Label(run, scrubbed=(now, before[run][1])))
    for home, changed in labels.items():
        with Writer.staged(project.store, "scrub", secrets, amends=home) as writer:
            for label in changed:
                writer.add_label(label, {})
