"""A store with its graders and settings."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit.checks.answers import Judgements, kept_answers
from tracekit.core.errors import TracekitError
from tracekit.core.progress import Progress, no_progress
from tracekit.core.run import Run
from tracekit.core.settings import Settings, find_settings, load_settings
from tracekit.core.text import printable
from tracekit.core.verdicts import UNGRADED
from tracekit.core.workers import Pool, local_pool
from tracekit.grading.graders import Graders
from tracekit.grading.pins import read_pins
from tracekit.grading.results import Results
from tracekit.grading.selection import Selection
from tracekit.grading.sources import before_last_edit, read_sources, sources_at
from tracekit.grading.totals import Grading
from tracekit.grading.work import Marker
from tracekit.index.catalog import Catalog
from tracekit.store.layout import Store
from tracekit.store.trials import LATEST

if TYPE_CHECKING:
    from tracekit.index.database import Database
    from tracekit.store.redaction.secrets import Secrets

PathLike = str | os.PathLike[str]
EVERYTHING = Selection()


def _warn_on_stderr(message: str) -> None:
    print(f"tracekit: {printable(message)}", file=sys.stderr)


def _open_store(place: str, base: Path) -> Store:
    if "://" in place:
        from tracekit.store.bucket import BucketStore

        return BucketStore(place)
    return Store(Path(place if base == Path() else os.path.relpath(base / place)))


class Project:
    """Paths that aren't given come from the environment, then from `tracekit.toml`, then the defaults.

    It reads the store as it was when it was first needed; `refresh` takes in what has been added since.
    """

    def __init__(
        self,
        store: PathLike | None = None,
        graders: PathLike | None = None,
        *,
        warn: Callable[[str], None] = _warn_on_stderr,
        progress: Progress = no_progress,
        pool: Pool = local_pool,
    ) -> None:
        store, graders = (
            store or os.environ.get("TRACEKIT_STORE"),
            graders or os.environ.get("TRACEKIT_GRADERS"),
        )
        beside_store = [Path(store).absolute().parent] if store and "://" not in str(store) else []
        self.settings_path = find_settings(Path.cwd(), *beside_store)
        self.settings = load_settings(self.settings_path) if self.settings_path else Settings()
        self.root = self.settings_path.parent if self.settings_path else Path.cwd()
        self.store = _open_store(os.fspath(store or self.settings.store), Path() if store else self.root)
        self.graders_path = Path(graders or os.path.relpath(self.root / self.settings.graders))
        self.warn, self.progress, self.pool = warn, progress, pool
        self._graders_were_named = bool(graders)
        if self.store.root.is_file():
            raise TracekitError(f"the store {self.store} is a file; give the folder that holds the recordings")

    def require_store(self) -> None:
        if not self.store.exists():
            self.catalog.require_runs()

    def secrets(self) -> "Secrets":
        from tracekit.store.redaction.secrets import Secrets  # its patterns take 10 ms to compile

        return Secrets(self.settings.secrets)

    @contextmanager
    def on_cluster(self, address: str) -> Iterator[None]:
        """Within the block, a Dask cluster decodes and grades in place of this machine's cores."""
        from tracekit.index.cluster import cluster_pool

        local = self.pool, self.store.root
        with cluster_pool(address) as self.pool:
            # The workers have working directories of their own.
            self.store.root = self.store.root.absolute()
            self.refresh()
            try:
                yield
            finally:
                self.pool, self.store.root = local
                self.refresh()

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.store, self.settings, self.progress, self.pool)

    def refresh(self) -> None:
        vars(self).pop("catalog", None)

    def runs(
        self, selection: Selection = EVERYTHING, results: Results | None = None, prefixes: Sequence[str] = ()
    ) -> list[Run]:
        """In the order in which they were stored. With `prefixes`, only those whose ids begin so."""
        catalog = results.catalog if results else self.catalog
        self.warn_of_faults(catalog)
        if selection.recording not in (None, LATEST):
            catalog.require_runs()
        runs = selection.by_name(catalog.runs)
        if named := {catalog.find(prefix).run.id for prefix in prefixes}:
            runs = [run for run in runs if run.id in named]
        if selection.verdict is None and selection.where is None:
            return runs
        results = results or self.results()
        if selection.verdict is not None:
            marks = results.marks(runs)
            runs = [
                run for run, mark in zip(runs, marks, strict=True) if (mark.verdict or UNGRADED) == selection.verdict
            ]
        if selection.where is not None:
            matching = self.database(results).matching(selection.where)
            runs = [run for run in runs if run.id in matching]
        return runs

    def runs_or_why_none(
        self, selection: Selection = EVERYTHING, results: Results | None = None, prefixes: Sequence[str] = ()
    ) -> list[Run]:
        """As `runs`, with a warning if there are none."""
        if not (runs := self.runs(selection, results, prefixes)):
            self.warn(selection.why_none(self.catalog))
        return runs

    def warn_of_faults(self, catalog: Catalog) -> None:
        for fault in catalog.unreported_faults():
            self.warn(f"{self.store}/{fault.path} {fault.problem}")

    def graders(self, judge: str | None = None) -> Graders:
        """Today's graders, with the kept answers of one judge, or else the newest of any."""
        graders = Graders(read_sources(self.graders_path))
        if graders.has_judge:
            graders.judgements.answers = kept_answers(self.store, judge)
        return graders

    def results(
        self,
        *,
        flips: bool = False,
        against: str | None = None,
        afresh: bool = False,
        judge: str | None = None,
        catalog: Catalog | None = None,
    ) -> Results:
        """With `flips`, runs are also graded as the graders were before their last edit, or at `against`."""
        graders, earlier = self.graders(judge), None
        catalog = catalog or self.catalog
        # Whichever command first shows a version's verdicts, the next edit is compared with that version.
        sources = before_last_edit(graders.sources, self.graders_path, catalog.cache)
        if against is not None:
            sources = sources_at(against, self.graders_path)
        if sources and (flips or against):
            try:
                earlier = Graders(sources, Judgements(kept_answers(self.store, judge)))
            except TracekitError as error:
                if against:
                    raise
                self.warn(f"no flips are shown, since the graders from before the last edit don't load: {error}")
        return Results(catalog, Marker(graders, earlier, self.settings.failure_modes), afresh=afresh)

    def grade(
        self,
        selection: Selection = EVERYTHING,
        *,
        every_run: bool = False,
        against: str | None = None,
        judge: str | None = None,
    ) -> Grading:
        """Evaluate every check afresh. This asks no judge: `judge` only chooses whose kept answers count."""
        if self._graders_were_named and not self.graders_path.exists():
            raise TracekitError(f"there are no graders at {self.graders_path}; `tracekit init` writes starter files")
        results = self.results(flips=True, against=against, afresh=True, judge=judge)
        return self.grading(results, selection, every_run=every_run, against=against)

    def grading(
        self,
        results: Results,
        selection: Selection = EVERYTHING,
        *,
        every_run: bool = False,
        for_each_model: bool = False,
        against: str | None = None,
    ) -> Grading:
        pins, runs = read_pins(self.graders_path), self.runs(selection, results)
        return Grading(
            results,
            runs,
            selection,
            pins,
            every_run=every_run,
            for_each_model=for_each_model,
            against=against,
            root=self.root,
        )

    def database(self, results: Results | None = None) -> "Database":
        from tracekit.index.database import Database

        results = results or self.results()
        self.warn_of_faults(results.catalog)
        return Database(results.catalog, results.parts)
