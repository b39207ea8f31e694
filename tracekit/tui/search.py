"""Finding runs by their names, their tags, the checks that they failed, or anything that was said in them."""

from collections.abc import Iterator

from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.index.catalog import Catalog
from tracekit.index.shards import Shard, ShardReader
from tracekit.tui.groups import needs_attention

# Fewer letters would be the start of many ids by chance.
_MIN_ID_PREFIX_LENGTH = 4


class Search:
    """A search for plain text that ignores case. While the text stays the same, only new shards are read."""

    def __init__(self) -> None:
        self._text = ""
        self._matching_ids: dict[str, set[str]] = {}  # by the shard's key

    def among(self, grading: Grading, text: str) -> set[str]:
        """Return the ids of the selected runs that have the text.

        Checks that passed count only if nothing else has it, or else a check's name would find every run.
        """
        text = text.lower()
        found = self._in_names_and_transcripts([result.run for result in grading.selected], text, grading.catalog)
        for run_id, notes in grading.tags.items():
            if any(text in f"#{name}\n{note}".lower() for name, note in notes.items()):
                found.add(run_id)
        failures = [result for result in grading.selected if needs_attention(result) and result.run.id not in found]
        found |= _in_checks(failures, text, grading, passed=False)
        return found or _in_checks(grading.selected, text, grading, passed=True)

    def _in_names_and_transcripts(self, runs: list[Run], text: str, catalog: Catalog) -> set[str]:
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
        return {run.id for run in runs} - unmatched_ids


def _in_checks(results: list[RunResult], text: str, grading: Grading, *, passed: bool) -> set[str]:
    """Find the text in the names, causes and reasons of the checks that passed, or else of those that didn't."""
    grading.word_reasons(results)
    found = set()
    for result in counted(results, "Searching checks", grading.catalog.progress):
        for check in result.checks:
            if (check.verdict == "pass") != passed:
                continue
            if text in f"{check.name}\n{check.cause or ''}\n{check.outcome.reason}".lower():
                found.add(result.run.id)
    return found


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
