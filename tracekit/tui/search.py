"""Finding runs by their names, or by anything that was said in them."""

from collections.abc import Iterator

from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.index.shards import Shard, ShardReader

# Fewer letters would be the start of many ids by chance.
_MIN_ID_PREFIX_LENGTH = 4


class Search:
    """A search for plain text that ignores case. While the text stays the same, only new shards are read."""

    def __init__(self) -> None:
        self._text = ""
        self._matching_ids: dict[str, set[str]] = {}  # by the shard's key

    def among(self, runs: list[Run], text: str, catalog: Catalog) -> list[Run]:
        """Return those of the runs whose names or transcript contain the text."""
        text = text.lower()
        if text != self._text:
            self._text = text
            self._matching_ids = {}
        unmatched_ids = {run.id for run in runs if not _matches_name(run, text)}
        shard_numbers = sorted({catalog.places[run_id][0] for run_id in unmatched_ids})
        for number in counted(shard_numbers, "Searching", catalog.progress):
            shard = catalog.shards[number]
            if shard.key not in self._matching_ids:
                self._matching_ids[shard.key] = _search_shard(shard, text)
            unmatched_ids -= self._matching_ids[shard.key]
        return [run for run in runs if run.id not in unmatched_ids]


def _matches_name(run: Run, text: str) -> bool:
    is_id_prefix = len(text) >= _MIN_ID_PREFIX_LENGTH and run.id.startswith(text)
    return is_id_prefix or text in f"{run.scenario}\n{run.recording}\n{run.model or ''}".lower()


def _search_shard(shard: Shard, text: str) -> set[str]:
    """Return the ids of a shard's runs whose transcript contains the text."""
    # Text lies in a shard as plain UTF-8, so most shards are ruled out without being decoded.
    if text.isascii() and text.encode() not in shard.section("details").lower():
        return set()
    return {transcript.run.id for transcript in ShardReader(shard) if text in "\n".join(_texts(transcript)).lower()}


def _texts(transcript: Transcript) -> Iterator[str]:
    for message in transcript.messages:
        yield message.text
        for part in message.parts:
            yield part.text
        for call in message.calls:
            yield call.name
            yield call.arguments
            if call.result and call.result_message is None:  # any other result is a message too
                yield call.result
