"""A project: a store with its graders and settings."""

import copy
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracekit.core.errors import FileError, TracekitError
from tracekit.core.progress import Progress, no_progress
from tracekit.core.run import Run
from tracekit.core.settings import Settings, find_settings, load_settings
from tracekit.core.text import did_you_mean, printable
from tracekit.core.verdicts import UNGRADED
from tracekit.core.workers import Pool, local_pool
from tracekit.grading.cache import ResultCache
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.flips import name_checks
from tracekit.grading.graders import Graders
from tracekit.grading.grading import Grading
from tracekit.grading.pins import Pin, read_pins, write_pins
from tracekit.grading.rates import read_rate
from tracekit.index.catalog import Catalog
from tracekit.project.loading import GraderLoader
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.project.terms import GradingTerms
from tracekit.store.homes import Fault
from tracekit.store.layout import Store
from tracekit.store.tags import read_tags

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from tracekit.index.database import Database
    from tracekit.store.redaction.secrets import Secrets

PathLike = str | os.PathLike[str]


_NAMES_OF_THE_AGENT = ("agent", "assistant", "main", "bot", "ai")


def _warn_on_stderr(message: str) -> None:
    print(f"tracekit: {printable(message)}", file=sys.stderr)


class Project:
    """A store with its graders and settings. Every feature selects and grades runs through one.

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
        """Paths that aren't given come from the environment, then from `tracekit.toml`, then from the defaults."""
        store = store or os.environ.get("TRACEKIT_STORE")
        graders = graders or os.environ.get("TRACEKIT_GRADERS")

        self.warn = warn
        self.progress = progress
        self.pool = pool

        # The paths that were given, in place of those in the settings.
        self.named_store = os.fspath(store) if store else None
        self.named_graders = os.fspath(graders) if graders else None
        self.cluster: str | None = None  # its address, within `on_cluster`

        self._named_judge: str | None = None  # for the baseline, which is loaded when it is graded
        self._catalog: Catalog | None = None
        self._result_cache: ResultCache | None = None
        self._has_checked_roles = False
        self._reported_faults: set[Fault] = set()
        self._take_settings(self.find_settings())

    def find_settings(self) -> Path | None:
        """Find the `tracekit.toml` that applies now."""
        folders = [Path.cwd()]
        if self.named_store and "://" not in self.named_store:
            folders.append(Path(self.named_store).absolute().parent)
        return find_settings(*folders)

    def _take_settings(self, path: Path | None) -> None:
        settings = load_settings(path) if path else Settings()
        root = path.parent if path else Path.cwd()
        self.store = _store_at(self.named_store, Path()) if self.named_store else _store_at(settings.store, root)
        self.graders_path = Path(self.named_graders or os.path.relpath(root / settings.graders))
        self.settings_path = path
        self.settings = settings
        self.root = root

    def refresh_settings(self) -> None:
        """Take up an edited `tracekit.toml`. One with a mistake raises an error, and the last settings stay."""
        path = self.find_settings()
        settings = load_settings(path) if path else Settings()
        if path != self.settings_path or settings != self.settings:
            _min_pass_rate_in(settings, path)  # only to refuse a bad one
            self._take_settings(path)
            self._has_checked_roles = False
            self.refresh()

    @property
    def own_paths(self) -> list[Path]:
        """Where the store, the graders and the settings are."""
        return [path for path in (self.store.root, self.graders_path, self.settings_path) if path]

    def anchored(self) -> "Project":
        """Return a project with absolute paths, for use beside the user's code, which may change the working folder."""
        other = self._copy_with_nothing_read()
        other.store = copy.copy(self.store)
        other.store.root = self.store.root.absolute()
        other.graders_path = self.graders_path.absolute()
        return other

    def _copy_with_nothing_read(self) -> "Project":
        other = copy.copy(self)
        other._catalog = None
        other._result_cache = None
        return other

    # The store

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self._catalog = Catalog.open(self.store, self.settings, self.progress, self.pool)
        return self._catalog

    def refresh(self) -> None:
        """Have the store read again when it is next needed."""
        self._catalog = None
        self._result_cache = None
        self._reported_faults.clear()

    def refresh_if_changed(self) -> None:
        """Read the store again now, but keep all that is in memory if its files are as they were."""
        latest = Catalog.open(self.store, self.settings, self.progress, self.pool)
        if self._catalog is None or latest.shard_keys != self._catalog.shard_keys:
            if self._catalog:
                latest.share_listings(self._catalog)
            self.refresh()
            self._catalog = latest

    def narrowed_to_writer(self, writer: str) -> "Project":
        """Return a project that reads only the shards with one writer's files, however large the store is."""
        narrowed = self._copy_with_nothing_read()
        narrowed._catalog = Catalog.open(self.store, self.settings, self.progress, writer=writer)
        # The faults of the files that happen to share those shards are not this writer's business.
        narrowed._reported_faults = set(narrowed._catalog.faults)
        return narrowed

    def for_another_thread(self, progress: Progress) -> "Project":
        """Return a project that reads the store for itself, so that it can be used while this one is."""
        other = self._copy_with_nothing_read()
        other.progress = progress
        other._reported_faults = set(self._reported_faults)
        return other

    def with_store(self, place: str) -> "Project":
        """Return a project with the same graders and settings, and another store."""
        other = self._copy_with_nothing_read()
        other.store = _store_at(place, Path())
        return other

    def require_store(self) -> None:
        if not self.store.exists():
            self.catalog.require_runs()

    def warn_of_faults(self) -> None:
        """Warn of each file that couldn't be read to its end, and of a role that looks like the agent, once."""
        if not self._has_checked_roles:
            self._has_checked_roles = True
            for name in self.settings.roles:
                if name.lower() in _NAMES_OF_THE_AGENT or name in self.settings.agents:
                    self.warn(f"checks ignore the role {name!r} under [roles]; to name the agent's own, use [agents]")
        for fault in self.catalog.faults:
            if fault not in self._reported_faults:
                self._reported_faults.add(fault)
                self.warn(f"{self.store}/{fault.path} {fault.problem}")

    def secrets(self) -> "Secrets":
        from tracekit.store.redaction.secrets import Secrets  # its patterns take 10 ms to compile

        return Secrets(self.settings.secrets)

    @contextmanager
    def on_cluster(self, address: str) -> Iterator[None]:
        """Within the block, have a Dask cluster decode and grade in place of this machine's cores."""
        from tracekit.index.cluster import cluster_pool

        local = self.pool
        store_root = self.store.root
        with cluster_pool(address) as remote:
            self.pool = remote
            self.cluster = address
            # The workers have working directories of their own.
            self.store.root = store_root.absolute()
            self.refresh()
            try:
                yield
            finally:
                self.pool = local
                self.cluster = None
                self.store.root = store_root
                self.refresh()

    # The graders

    def require_graders(self) -> None:
        """Refuse graders that were named but aren't there. The default folder may be missing."""
        if self.named_graders and not self.graders_path.exists():
            raise TracekitError(f"there are no graders at {self.graders_path}; `tracekit init` writes starter files")

    def graders(self, judge: str | None = None) -> Graders:
        """Load today's graders, with the kept answers of the judge that counts, or of the one that is named."""
        return self._grader_loader.current(judge)

    def evaluator(self, *, flips: bool = False, against: str | None = None, judge: str | None = None) -> Evaluator:
        """Load today's graders, ready to grade.

        With `against`, `grade` compares with the project as it is there. Otherwise, with `flips`, the baseline is the
        graders from before their last edit. No judge is asked: `judge` only chooses whose kept answers count.
        """
        graders = self.graders(judge)
        baseline = None
        self._named_judge = judge
        if flips and against is None:
            baseline = self._grader_loader.before_last_edit(graders, judge)
        return Evaluator(graders, baseline=baseline, against=against, mode_order=self.settings.failure_modes)

    def remember_graders(self, evaluator: Evaluator) -> None:
        """Make these the graders that the next edit is compared with. Whatever shows their verdicts calls this."""
        self._grader_loader.remember(evaluator.graders)

    @property
    def _grader_loader(self) -> GraderLoader:
        return GraderLoader(self.graders_path, self.root, self.store, self.settings, self.warn)

    def pin(self, runs: list[Run], pin: Pin) -> None:
        """Write down what some runs' verdicts ought to be."""
        if pin.note:
            pin = pin._replace(note=self.secrets().text(pin.note))
        write_pins(self.graders_path, runs, pin)

    # Selecting and grading

    def select(self, selection: Selection = EVERYTHING, evaluator: Evaluator | None = None) -> list[Run]:
        """Find a selection's runs, in the order in which they were stored. They are graded only if it needs that."""
        self.warn_of_faults()
        runs = selection.match(self.catalog)
        if selection.tag is not None:
            tags = read_tags(self.store)
            runs = [run for run in runs if selection.tag in tags.get(run.id, ())]
        if not replace(selection, tag=None).needs_grading:
            return runs
        evaluator = evaluator or self.evaluator()
        if selection.verdict is not None:
            results = self._results_under(evaluator).results(runs)
            runs = [result.run for result in results if (result.verdict or UNGRADED) == selection.verdict]
        if selection.check is not None:
            self._require_check(selection.check, evaluator.graders)
            results = self._results_under(evaluator).results(runs)
            failures = [result for result in results if result.verdict == "fail"]
            runs = [result.run for result in failures if selection.check in result.failed_checks]
        if selection.where is not None:
            ids = self.database(evaluator).ids_where(selection.where, among=[run.id for run in runs])
            runs = [run for run in runs if run.id in ids]
        return runs

    def _require_check(self, name: str, graders: Graders) -> None:
        """Refuse a name that no check has, since a typo would otherwise read as a check that no run fails."""
        # A repeated name is numbered among all the graders of a scenario.
        together = {graders.matching(scenario) for scenario in {run.scenario for run in self.catalog.runs}}
        together.update((grader,) for grader in graders.all)
        names = {named.name for some in together for named in name_checks(some)}
        if name not in names:
            raise TracekitError(f"no grader has the check {name!r}{did_you_mean(name, names)}")

    def select_or_warn(self, selection: Selection = EVERYTHING, evaluator: Evaluator | None = None) -> list[Run]:
        """Select runs, and say why if there are none."""
        runs = self.select(selection, evaluator)
        if not runs:
            self.warn(selection.why_empty(self.catalog))
        return runs

    def grade(
        self,
        selection: Selection = EVERYTHING,
        evaluator: Evaluator | None = None,
        *,
        afresh: bool = False,
        no_cache: bool = False,
        pins: Mapping[str, Pin] | None = None,
        min_pass_rate: float | None = None,
        require_all: bool = False,
        remember: bool = True,
    ) -> Grading:
        """Grade the runs of a selection, and remember the graders as the version whose verdicts were last shown.

        By default that is under today's graders, pins and `min_pass_rate`, with no flips. `ResultCache` explains
        `afresh` and `no_cache`.
        """
        evaluator = evaluator or self.evaluator()
        if pins is None:
            pins = {} if selection.names_runs else read_pins(self.graders_path)
        rate_is_floor = min_pass_rate is not None
        if min_pass_rate is None:
            min_pass_rate = _min_pass_rate_in(self.settings, self.settings_path)

        terms = GradingTerms(
            project=self,
            result_cache=self._results_under(evaluator, afresh=afresh, no_cache=no_cache),
            pins=pins,
            min_pass_rate=min_pass_rate,
            rate_is_floor=rate_is_floor,
            require_all=require_all,
            judge=self._named_judge,
            no_cache=no_cache,
        )
        grading = terms.grade(selection)
        # Not sooner: a check that hangs or crashes would be run again as the baseline, even after it was corrected.
        if remember:
            self.remember_graders(evaluator)
        return grading

    def database(self, evaluator: Evaluator | None = None, *, remember: bool = False) -> "Database":
        """Connect to the SQL views, whose verdicts are those of `evaluator`, or else of today's graders.

        With `remember`, the graders are remembered as by `grade`, once a query has had them evaluated.
        """
        from tracekit.index.database import Database

        result_cache = self._results_under(evaluator or self.evaluator())
        self.warn_of_faults()

        def result_files(connection: "DuckDBPyConnection", table: str, run_ids: Collection[str] | None) -> list[Path]:
            files = result_cache.table_files(connection, table, run_ids)
            if remember:
                self.remember_graders(result_cache.evaluator)
            return files

        return Database.connect(self.catalog, result_files)

    def _results_under(self, evaluator: Evaluator, *, afresh: bool = False, no_cache: bool = False) -> ResultCache:
        if afresh or no_cache or self._result_cache is None or self._result_cache.evaluator is not evaluator:
            self._result_cache = ResultCache(self.catalog, evaluator, self.pool, afresh=afresh, no_cache=no_cache)
        return self._result_cache


def _min_pass_rate_in(settings: Settings, path: Path | None) -> float | None:
    try:
        return None if settings.min_pass_rate is None else read_rate(settings.min_pass_rate)
    except TracekitError as error:
        raise FileError(str(path), None, f"min_pass_rate: {error}") from None


def _store_at(place: str, base: Path) -> Store:
    if "://" in place:
        from tracekit.store.bucket import BucketStore

        return BucketStore(place)
    store = Store(Path(place if base == Path() else os.path.relpath(base / place)))
    if store.root.is_file():
        raise TracekitError(f"the store {store} is a file; give the folder that holds the recordings")
    return store
