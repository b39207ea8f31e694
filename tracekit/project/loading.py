"""Loading a project's graders: today's, and those from before their last edit, each with the judge's kept answers."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tracekit.checks.answers import kept_judgements
from tracekit.core.errors import FileError, TracekitError
from tracekit.core.settings import FILE_NAME, Settings
from tracekit.grading.graders import Graders, load_graders
from tracekit.grading.history import EditHistory
from tracekit.grading.sources import Sources, read_sources
from tracekit.index.cache import Cache
from tracekit.index.leases import Lease
from tracekit.store.layout import Store


class GraderLoader(NamedTuple):
    """What it takes to load a project's graders. `judge` is a judge that the command names, if it names one."""

    graders_path: Path
    root: Path
    store: Store
    settings: Settings
    warn: Callable[[str], None]

    def current(self, judge: str | None) -> Graders:
        return self.load(read_sources(self.graders_path, self.root), judge)

    def load(self, sources: Sources, judge: str | None) -> Graders:
        graders = load_graders(sources)
        graders.judgements.verifiers.root = self.root.absolute()
        if graders.has_judge:
            kept = kept_judgements(self.store, judge or self._judge_in_settings())
            graders.judgements.answers = kept.answers
            graders.judgements.judge = kept.judge
            graders.judgements.store = self.store
        return graders

    def _judge_in_settings(self) -> str | None:
        judge = self.settings.judge
        if judge is not None and not re.fullmatch(r"[^/\s]+/\S+", judge):
            problem = f"judge: a model is written PROVIDER/MODEL, such as openai/gpt-4o, not {judge!r}"
            raise FileError(str(self.root / FILE_NAME), None, problem)
        return judge

    def before_last_edit(self, current: Graders, judge: str | None) -> Graders | None:
        sources = EditHistory(self.graders_path, Cache.of(self.store)).before_last_edit(current.sources)
        if sources is None:
            return None
        try:
            return self.load(sources, judge)
        except TracekitError as error:
            self.warn(f"no flips are shown, since the graders from before the last edit don't load: {error}")
            return None

    def remember(self, graders: Graders) -> None:
        cache = Cache.of(self.store)
        # The history is read and written back, and a scrub may come in between.
        lease = Lease(cache.folder)
        EditHistory(self.graders_path, cache.under(lease.folder)).remember(graders.sources)
