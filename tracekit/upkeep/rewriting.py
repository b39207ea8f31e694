"""Writing out again the runs that a prune keeps, so that they merge with what other branches do to them.

A run is written with its amendments applied. The amendments are written again too, under their own stamps.
Readers apply them to any copy of the run that another branch's prune has made, in order with that branch's own.
"""

from collections.abc import Iterable
from itertools import groupby

from tracekit.core import jsonish
from tracekit.core.grouping import grouped
from tracekit.store.layout import Store, rewritten_writer
from tracekit.store.publishing import Publication
from tracekit.store.records import Header, Label
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.writer import Writer
from tracekit.upkeep.copying import StoredRun, new_header, write_run, write_version


class Rewriter:
    """The writer of all the runs that one prune keeps."""

    def __init__(self, store: Store, secrets: Secrets, publication: Publication) -> None:
        self._store = store
        self._secrets = secrets
        self._publication = publication
        self._stamp = publication.clock.stamp()
        self._writers = 0

    def write(self, runs: Iterable[StoredRun], in_place_of: str) -> None:
        """Write runs where the home with this name is, in the store's order."""
        for header, runs_with_header in groupby(runs, new_header):
            self._writers += 1
            writer_id = rewritten_writer(in_place_of, self._stamp, self._writers)
            with Writer(self._store, header, self._secrets, publication=self._publication, stamp=writer_id) as writer:
                written = ((writer.home_of(write_run(run, writer)), run) for run in runs_with_header)
                for home, written_to_home in groupby(written, lambda pair: pair[0]):
                    self._write_amendments([run for _, run in written_to_home], home, header)

    def _write_amendments(self, runs: list[StoredRun], home: str, header: Header) -> None:
        versions = grouped(runs, lambda run: run.lane.version_stamp)
        labels = grouped([pair for run in runs for pair in _labels_in_force(run)], lambda pair: pair[0])
        for stamp in (versions.keys() | labels.keys()) - {""}:
            with Writer(self._store, header, self._secrets, home, publication=self._publication, stamp=stamp) as writer:
                for run in versions.get(stamp, ()):
                    write_version(run, writer)
                for _, label in labels.get(stamp, ()):
                    writer.add_label(label, jsonish.loads(label.facts or b"{}"))


def _labels_in_force(run: StoredRun) -> list[tuple[str, Label]]:
    """Return a run's labels once each, without a repeat that was under another scenario and so never counted."""
    labels: dict[str, list[Label]] = {}
    for stamp, label in run.labels:
        is_in_force = not label.repeated_in or run.transcript.run.is_in(label.repeated_in)
        # After a merge, each branch's prune has written the same label.
        if is_in_force and label not in labels.setdefault(stamp, []):
            labels[stamp].append(label)
    return [(stamp, label) for stamp, of_stamp in labels.items() for label in of_stamp]
