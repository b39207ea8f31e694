"""A home's stored lanes and labels, as transcripts."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, header
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import Json
from tracekit.core.keys import digest
from tracekit.core.run import UNLABELLED, Origin, Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import Transcript
from tracekit.importers.formats import importer_named
from tracekit.providers import prices
from tracekit.providers.decoding import Decoded
from tracekit.store.reader import Contents, StoredLane
from tracekit.store.records import Facts
from tracekit.transcripts.assembly import TranscriptDraft, assemble
from tracekit.transcripts.logs import Log, draft_from_log
from tracekit.transcripts.traffic import decode_all, draft_from_traffic, split_by_conversation


class _RunDraft(NamedTuple):
    outline: TranscriptDraft
    run: Run
    origin: Origin
    facts: Json


def decode_home(name: str, contents: Contents, settings: Settings) -> Iterator[Transcript]:
    labels = grouped(contents.labels, lambda label: label.run)
    for lane in contents.lanes:
        drafts = [_imported(name, lane, lane.source, settings)] if lane.source else _recorded(name, lane, settings)
        for outline, run, origin, facts in drafts:
            for label in labels.get(run.id, ()):
                run.recording, run.scenario = label.recording or run.recording, label.scenario or run.scenario
                run.trial = label.trial or run.trial
                facts |= jsonish.loads(label.facts or b"{}")
            for label in reversed(labels.get(run.id, ())):
                if label.scrubbed and label.scrubbed[0] == origin.digest:
                    origin.digest = label.scrubbed[1]
            yield assemble(outline, run, origin, facts, settings)


def _blank(home: str, lane: StoredLane, run_id: str, content: str) -> tuple[Run, Origin]:
    file, opening, closing = lane.header, lane.opening, lane.closing
    run = Run(run_id, file.recording, opening.scenario or UNLABELLED, opening.trial, file.created_at)
    run.git_commit, run.stimulus, run.incomplete = file.git_commit, opening.stimulus, lane.problem
    exit_status = closing.exit_status if closing else None
    return run, Origin(home, opening.id, content, None, opening.command or file.command, exit_status, file.git_dirty)


def _merged(facts: list[Facts]) -> Json:
    return {key: value for one in facts for key, value in jsonish.loads(one.values).items()}


def stored_digest(lane: StoredLane, exchanges: list[Exchange]) -> str:
    """Of one run's bytes."""
    if lane.source:
        return digest(lane.source[1])
    return digest(*(digest(one.request_body, one.response_body) for one in exchanges))


def read_source(format: str, record: bytes) -> Log:
    try:
        return importer_named(format).read(record)
    except Exception as error:  # an importer's fault must cost one run, not the whole store
        return Log([], incomplete=f"tracekit could not read its {format} record: {error}")


def _imported(home: str, lane: StoredLane, source: tuple[str, bytes], settings: Settings) -> _RunDraft:
    run, origin = _blank(home, lane, lane.opening.id, stored_digest(lane, []))
    origin.format, log = source[0], read_source(*source)
    outline = draft_from_log(log, origin.format, settings)
    run.model, run.seconds, run.client = log.model, log.seconds, log.client
    run.started_at, run.time = log.started_at, log.started_at or run.time
    run.git_commit, run.incomplete = log.git_commit or run.git_commit, run.incomplete or log.incomplete
    run.cost = log.cost
    if log.usage:
        run.input_tokens, run.output_tokens = log.usage.input, log.usage.output
        if log.cost is None and any(step.usage is None for step in outline.steps):
            run.cost = prices.cost(log.usage, (log.model,), settings.prices, at=log.started_at)
    return _RunDraft(outline, run, origin, log.facts | _merged(lane.facts))


def _recorded(home: str, lane: StoredLane, settings: Settings) -> list[_RunDraft]:
    traffic = decode_all(lane.exchanges)
    if lane.opening.scenario is not None or not traffic:
        return [_from_traffic(home, lane, lane.opening.id, traffic, _merged(lane.facts), settings)]
    runs = split_by_conversation(traffic, settings)
    # An unlabelled fact belongs to the run that was in progress.
    run_of = {one.exchange.number: position for position, run in enumerate(runs) for one in run}
    drafts = []
    for position, part in enumerate(runs):
        facts = _merged([one for one in lane.facts if run_of.get(one.after, 0) == position])
        draft = _from_traffic(home, lane, digest(lane.opening.id, part[0].exchange.number), part, facts, settings)
        draft.run.trial += position
        drafts.append(draft)
    return drafts


def _from_traffic(
    home: str, lane: StoredLane, run_id: str, traffic: list[Decoded], facts: Json, settings: Settings
) -> _RunDraft:
    exchanges = [one.exchange for one in traffic]
    run, origin = _blank(home, lane, run_id, stored_digest(lane, exchanges))
    outline, run.retries = draft_from_traffic(traffic, settings)
    ended_at = lane.closing.ended_at if lane.closing else None
    run.started_at = exchanges[0].started_at if exchanges and not ended_at else lane.opening.started_at
    ended_at = ended_at or max((one.started_at + one.ms / 1000 for one in exchanges), default=None)
    if run.started_at:
        run.time, run.seconds = run.started_at, ended_at and round(ended_at - run.started_at, 3)
    # A cassette says at most when a request was made, and what isn't known is never 0.
    if lane.header.kind == "staged" and exchanges and not any(one.ms or one.chunks for one in exchanges):
        run.started_at, run.seconds = run.started_at or None, None
        for step in outline.steps:
            step.started_at, step.ms = step.started_at or None, None
    model_calls = [one.exchange for one in traffic if one.request]
    run.client = _client(model_calls or exchanges)
    if lost := next((one for one in model_calls if one.too_large), None):
        run.incomplete = run.incomplete or f"a model call was too large: {lost.error}"
    return _RunDraft(outline, run, origin, facts)


def _client(exchanges: list[Exchange]) -> str | None:
    return (header(exchanges[0].request_headers, "user-agent") or None) if exchanges else None
