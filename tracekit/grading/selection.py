"""Which runs a command is about, and which of those are current."""

from collections.abc import Callable, Hashable
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct

from tracekit.core.errors import TracekitError
from tracekit.core.run import UNLABELLED, Run
from tracekit.core.text import did_you_mean
from tracekit.core.verdicts import VERDICT_WORDS
from tracekit.index.catalog import Catalog
from tracekit.store.trials import LATEST


class Selection(Struct, frozen=True):
    """The words that narrow a command's runs. `scenario` and `model` are globs, and `where` is SQL."""

    recording: str | None = None
    scenario: str | None = None
    model: str | None = None
    verdict: str | None = None
    where: str | None = None

    def __post_init__(self) -> None:
        if self.verdict is not None and self.verdict not in VERDICT_WORDS:
            raise TracekitError(f"unknown verdict {self.verdict!r}{did_you_mean(self.verdict, VERDICT_WORDS)}")

    @property
    def narrows(self) -> bool:
        return self != Selection()

    @property
    def narrows_a_recording(self) -> bool:
        return self != Selection(self.recording)

    def by_name(self, runs: list[Run]) -> list[Run]:
        """The part of the narrowing that needs no grading."""
        if self.recording is not None:
            name = recording_named(self.recording, runs)
            runs = [run for run in runs if run.recording == name]
        if self.scenario is not None:
            fits_scenario = _glob(self.scenario)
            runs = [run for run in runs if fits_scenario(run.scenario)]
        if self.model is not None:
            fits_model = _glob(self.model)
            runs = [run for run in runs if fits_model(run.model or "")]
        return runs

    def why_none(self, catalog: Catalog) -> str:
        """For when it chooses no run."""
        if why := catalog.why_empty:
            return why
        for word, pattern in (("scenario", self.scenario), ("model", self.model)):
            if pattern is None:
                continue
            names = {getattr(run, word) or "" for run in catalog.runs}
            if not any(map(_glob(pattern), names)):
                return f"no run has the {word} {pattern!r}{did_you_mean(pattern, names - {''})}"
        return "no run matches the filters; `tracekit list` shows what there is"


def _glob(pattern: str) -> Callable[[str], bool]:
    return cache(lambda name: name == pattern or fnmatchcase(name, pattern))


def recording_named(name: str, runs: list[Run]) -> str:
    """`latest` is the recording that was added to the store last."""
    if name == LATEST:
        return runs[-1].recording if runs else name
    if not any(run.recording == name for run in runs):
        raise TracekitError(f"there is no recording {name!r}{did_you_mean(name, {run.recording for run in runs})}")
    return name


def superseded(runs: list[Run], *, for_each_model: bool = False) -> set[str]:
    """The ids of the runs whose scenario a later recording has."""
    if len({run.recording for run in runs}) < 2:
        return set()
    subjects: list[Hashable] = [(run.scenario, run.model) if for_each_model else run.scenario for run in runs]
    latest: dict[Hashable, Run] = {}
    for run, subject in zip(runs, subjects, strict=True):
        if subject not in latest or run.time >= latest[subject].time:
            latest[subject] = run
    return {
        run.id
        for run, subject in zip(runs, subjects, strict=True)
        if run.recording != latest[subject].recording and run.scenario != UNLABELLED
    }
