"""Choosing runs: which ones a command is about."""

import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct
from msgspec.structs import asdict, replace

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import did_you_mean
from tracekit.core.verdicts import VERDICT_WORDS
from tracekit.index.catalog import Catalog
from tracekit.project.current import latest_recording
from tracekit.store.layout import LATEST
from tracekit.store.tags import read_tags

# The fields of a selection that every command has an option for.
FILTERS = ("recording", "scenario", "model", "verdict", "check", "tag", "where")


class Selection(Struct, frozen=True):
    """A description of some runs. `Project.select` finds them, and `Project.grade` grades them."""

    recording: str | None = None  # a name, or `latest`
    scenario: str | None = None  # a glob
    model: str | None = None  # a glob
    verdict: str | None = None
    check: str | None = None  # the name of a check that they fail
    tag: str | None = None
    where: str | None = None  # an SQL condition over the `runs` view
    ids: tuple[str, ...] = ()  # any unique prefix of each run's id
    writer: str | None = None  # the id of the recorder's writer that stored them
    started_before: float | None = None
    # These two choose no runs. They say which of the chosen ones the totals cover.
    every_run: bool = False  # older and stale runs too
    per_model: bool = False  # each model's latest recording of a scenario, rather than the latest of all

    def __post_init__(self) -> None:
        if self.verdict is not None and self.verdict not in VERDICT_WORDS:
            raise TracekitError(f"unknown verdict {self.verdict!r}{did_you_mean(self.verdict, VERDICT_WORDS)}")

    @property
    def has_filters(self) -> bool:
        return any(getattr(self, name) is not None for name in FILTERS)

    @property
    def names_runs(self) -> bool:
        """Whether it asks for particular runs, which then stand alone: no pin, and no later recording, matters."""
        return bool(self.ids) or self.writer is not None

    @property
    def needs_grading(self) -> bool:
        """Whether it chooses runs by how they fared. A tag does, so it too hides no trial from a gate."""
        return any(value is not None for value in (self.verdict, self.check, self.tag, self.where))

    @property
    def without_verdict_filters(self) -> "Selection":
        """The same selection without the filters that need grading."""
        return replace(self, verdict=None, check=None, tag=None, where=None)

    @property
    def takes_whole_recordings(self) -> bool:
        has_name_filter = self.scenario is not None or self.model is not None
        return not (has_name_filter or self.needs_grading or self.names_runs)

    @property
    def covers_only_current_runs(self) -> bool:
        return not (self.every_run or self.recording or self.names_runs)

    def match(self, catalog: Catalog) -> list[Run]:
        """Apply all of the selection that needs no grading. The runs stay in the order in which they were stored."""
        runs = catalog.runs
        if self.recording is not None:
            recording = recording_named(self.recording, catalog)
            runs = [run for run in runs if run.is_in(recording)]
        if self.scenario is not None:
            matches_scenario = glob_matcher(self.scenario)
            runs = [run for run in runs if matches_scenario(run.scenario)]
        if self.model is not None:
            matches_model = glob_matcher(self.model)
            runs = [run for run in runs if matches_model(run.model or "")]
        if self.started_before is not None:
            # A run's `time` orders it, and is in the future if the store has a file from a clock that was ahead.
            runs = [run for run in runs if (run.started_at or run.time) < self.started_before]
        if self.ids:
            ids = {catalog.find(prefix).run.id for prefix in self.ids}
            runs = [run for run in runs if run.id in ids]
        if self.writer is not None:
            runs = [run for run in runs if self.writer in catalog.transcript(run).detail.origin.home]
        return runs

    def why_empty(self, catalog: Catalog) -> str:
        """Say why the selection matches no run."""
        if catalog.why_empty:
            return catalog.why_empty
        for field, pattern in (("scenario", self.scenario), ("model", self.model)):
            if pattern is None:
                continue
            names = {getattr(run, field) or "" for run in catalog.runs}
            if not any(map(glob_matcher(pattern), names)):
                return f"no run has the {field} {pattern!r}{did_you_mean(pattern, names - {''})}"
        if self.tag is not None:
            tags = read_tags(catalog.store)
            names = {name for run in catalog.runs for name in tags.get(run.id, ())}
            if self.tag not in names:
                return f"no run has the tag {self.tag!r}{did_you_mean(self.tag, names)}"
        if self.check is not None:
            among = " that matches the other filters" if replace(self, check=None).has_filters else ""
            return f"no run{among} fails the check {self.check!r}"
        return "no run matches the filters; `tracekit list` shows what there is"


EVERYTHING = Selection()


def glob_matcher(pattern: str) -> Callable[[str], bool]:
    """Return a test for names. A name with brackets in it, such as a pytest id, also matches itself."""
    return cache(lambda name: name == pattern or fnmatchcase(name, pattern))


def recording_named(name: str, catalog: Catalog) -> str:
    """Check that a recording exists, and return its name. `latest` is the one that was added to the store last."""
    runs = catalog.runs
    if name == LATEST:
        return latest_recording(runs) if runs else name
    if not any(run.is_in(name) for run in runs):
        catalog.require_runs()
        raise TracekitError(f"there is no recording {name!r}{did_you_mean(name, {run.recording for run in runs})}")
    return name


def format_filter(selection: Selection) -> str:
    """Write a selection's filters as command-line options."""
    options = []
    for name, value in asdict(selection).items():
        if name in FILTERS and value is not None:
            options.append(f"--{name} {_quoted(value)}")
    return " ".join(options)


def _quoted(value: str) -> str:
    # SQL is full of single quotes, which the shell's usual quoting makes unreadable.
    if "'" in value and not re.search(r'["\\$`]', value):
        return f'"{value}"'
    return shlex.quote(value)
