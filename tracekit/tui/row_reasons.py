"""The reasons in the overview's rows. Wording one may be slow, so a row is first drawn without it."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from tracekit.core.run import Run
from tracekit.grading.grading import Grading

_Key = tuple[str, str]  # a run's id and a check's name


class RowReasons:
    """The reasons that rows have asked for, under one grading."""

    def __init__(self, grading: Grading, request_wording: Callable[[], object], earlier: "RowReasons | None") -> None:
        """`request_wording` has `word_waiting` called on another thread, and the rows drawn again after that."""
        self._grading = grading
        self._request_wording = request_wording
        self._worded: dict[_Key, str] = {}
        # These stand in meanwhile, so that the rows don't flicker each time that the store grows.
        self._earlier: dict[_Key, str] = earlier._worded if earlier else {}
        self._asked_for: set[_Key] = set()
        self._waiting: SimpleQueue[_Key] = SimpleQueue()
        self._wording = threading.Lock()

    def get(self, run: Run, check_name: str) -> str:
        """Return a check's reason on a run, or what to show until that has been worded."""
        key = (run.id, check_name)
        if key in self._worded:
            return self._worded[key]
        if key not in self._asked_for:
            self._asked_for.add(key)
            self._waiting.put(key)
            self._request_wording()
        return self._earlier.get(key, "")

    def word_waiting(self) -> None:
        """Word the reasons that have been asked for. They are all there when this returns."""
        catalog = self._grading.catalog
        with self._wording:
            keys = [self._waiting.get() for _ in range(self._waiting.qsize())]
            # In the catalog's order, each shard is opened once.
            for run_id, check_name in sorted(keys, key=lambda key: catalog.places[key[0]]):
                check = self._grading.result_cache.check(catalog.run(run_id), check_name)
                self._worded[run_id, check_name] = check.outcome.reason
