"""Finding runs by their names, or by anything that was said in them."""

from collections.abc import Iterator

from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.index.shards import Shard, ShardReader


class Search:
    """Looks for plain text, ignoring case. While the text stays the same, only new shards are read."""

    def __init__(self) -> None:
        self._text = ""
        self._found: dict[str, set[str]] = {}  # by shard

    def among(self, runs: list[Run], text: str, catalog: Catalog) -> list[Run]:
        text = text.lower()
        if text != self._text:
            self._text, self._found = text, {}
        unnamed = {run.id for run in runs if not _is_named(run, text)}
        numbers = sorted({catalog.places[run_id][0] for run_id in unnamed})
        for number in counted(numbers, "Searching", catalog.progress):
            shard = catalog.shards[number]
            if shard.key not in self._found:
                self._found[shard.key] = _saying(shard, text)
            unnamed -= self._found[shard.key]
        return [run for run in runs if run.id not in unnamed]


def _is_named(run: Run, text: str) -> bool:
    # A few letters would be the start of many ids by chance.
    is_id = len(text) >= 4 and run.id.startswith(text)
    return is_id or text in f"{run.scenario}\n{run.recording}\n{run.model or ''}".lower()


def _saying(shard: Shard, text: str) -> set[str]:
    # Text lies in a shard as plain UTF-8, so most shards are ruled out without being decoded.
    if text.isascii() and text.encode() not in shard.section("details").lower():
        return set()
    return {one.run.id for one in ShardReader(shard) if text in "\n".join(_texts(one)).lower()}


def _texts(transcript: Transcript) -> Iterator[str]:
    for message in transcript.messages:
        yield message.text
        for part in message.parts:
            yield part.text
        for call in message.calls:
            yield from (call.name, call.arguments)
