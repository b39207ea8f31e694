"""Reading back the first runs of an import, to name their gaps.

An import stores records without decoding them, and decoding them all would take longer than the import did.
"""

from collections.abc import Container, Iterator

from tracekit.core.transcript import Transcript
from tracekit.index.decoding import decode_home
from tracekit.project.project import Project
from tracekit.store.homes import homes
from tracekit.store.layout import Store, StoreFile
from tracekit.store.reader import HomeContents, StoredLane, read_home

# No further run is decoded once either of these is reached.
MAX_RUNS = 500
MAX_BYTES = 16 << 20


def first_imported(project: Project, recording: str, files_before: list[StoreFile]) -> Iterator[Transcript]:
    """Yield the first runs that an import added or updated. `files_before` are those that the store had until then."""
    runs = 0
    size = 0
    for home, contents in _imported_lanes(project.store, recording, {file.path for file in files_before}):
        for transcript in decode_home(home, contents, project.settings):
            runs += 1
            yield transcript
        size += sum(map(_size, contents.lanes))
        if runs >= MAX_RUNS or size >= MAX_BYTES:
            return


def _imported_lanes(store: Store, recording: str, old_paths: Container[str]) -> Iterator[tuple[str, HomeContents]]:
    """Yield each lane that the import wrote, as the contents of a home that has no other, with that home's name."""
    for home in homes(store.files()):
        new_files = tuple(file for file in home.files if file.path not in old_paths)
        if not new_files:
            continue
        contents = read_home(store, home._replace(files=new_files))
        # A recorder may have been writing to the store meanwhile.
        imported_ids = {lane.opening.id for lane in contents.lanes if lane.header.recording == recording}
        if imported_ids and new_files != home.files:
            # An updated run has its scenario and its labels in the earlier files.
            contents = read_home(store, home)
        for lane in contents.lanes:
            if lane.opening.id in imported_ids:
                yield home.name, contents._replace(lanes=[lane])


def _size(lane: StoredLane) -> int:
    if lane.source:
        return len(lane.source[1])
    return sum(sum(map(len, exchange.request_pieces)) + len(exchange.response_body) for exchange in lane.exchanges)
