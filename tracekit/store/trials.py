"""Numbering the trials of a recording, so that new runs continue from those that it has already."""

from tracekit.store.layout import Store, folder_of, listing_again
from tracekit.store.reader import read_outline
from tracekit.store.records import Opening, Reservation


@listing_again
def highest_trials(store: Store, recording: str) -> dict[str, int]:
    """Return the highest trial that a recording has stored or reserved for each scenario."""
    highest: dict[str, int] = {}
    for file in store.files(folder_of(recording)):
        for record in read_outline(store, file):
            if isinstance(record, Opening | Reservation) and record.scenario:
                highest[record.scenario] = max(highest.get(record.scenario, 0), record.trial)
    return highest


class TrialNumbers:
    """A counter of each scenario's trials in one recording. It starts from the result of `highest_trials`."""

    def __init__(self, highest_before: dict[str, int]) -> None:
        self._highest_before = highest_before
        self._highest = dict(highest_before)
        self._offsets: dict[str, int] = {}

    def next(self, scenario: str) -> int:
        """Take the scenario's next free trial number."""
        self._highest[scenario] = self._highest.get(scenario, 0) + 1
        return self._highest[scenario]

    def given(self, scenario: str, trial: int) -> int:
        """Return the number to store for what a harness or a file calls `trial`.

        If the first that it gives is taken, as when it counts from 1 again, all are moved past the earlier trials.
        """
        if scenario not in self._offsets:
            highest_before = self._highest_before.get(scenario, 0)
            self._offsets[scenario] = highest_before if trial <= highest_before else 0
        trial += self._offsets[scenario]
        self._highest[scenario] = max(self._highest.get(scenario, 0), trial)
        return trial
