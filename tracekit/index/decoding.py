"""Turning the stored lanes and labels of one home into transcripts."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import WEBSOCKET, Exchange, header
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import Json
from tracekit.core.keys import cache_key, digest
from tracekit.core.run import UNLABELLED, Origin, Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import Transcript
from tracekit.core.workspace import WorkspaceResult
from tracekit.importers.formats import IMPORTERS
from tracekit.index.cache import Cache, entry_name
from tracekit.index.idle import ended_by, idle_cutoff
from tracekit.index.workspaces import add_workspace, stored_workspace
from tracekit.providers import prices
from tracekit.providers.decoding import DecodedExchange, decode
from tracekit.store.homes import Home, homes
from tracekit.store.layout import Store
from tracekit.store.reader import HomeContents, StoredLane, read_home
from tracekit.store.records import Facts, Label
from tracekit.transcripts.assembly import assemble
from tracekit.transcripts.draft import TranscriptDraft
from tracekit.transcripts.forks import join_fork, mark_replayed_steps, take_outcomes
from tracekit.transcripts.logs import Log, draft_from_log
from tracekit.transcripts.traffic import decode_all, draft_from_traffic, split_by_conversation

# A digest takes in every whole request, which for a longer run is far more than the store holds.
_MAX_EXCHANGES_DIGESTED = 50
# Times are noted by different tasks, a moment after what they are the times of.
_CLOCK_TOLERANCE_SECONDS = 0.25


class _RunDraft(NamedTuple):
    """A run as its lane gives it, before labels are applied and its transcript is assembled."""

    transcript: TranscriptDraft
    run: Run
    origin: Origin
    facts: Json
    workspace: WorkspaceResult | None


def decode_home(name: str, contents: HomeContents, settings: Settings) -> Iterator[Transcript]:
    labels_by_run = grouped(contents.labels, lambda label: label.run)
    failed_launches = grouped(contents.lanes, lambda lane: lane.failed_launch)
    for lane in contents.lanes:
        if lane.source and not lane.opening.fork:
            drafts = [_imported_run(name, lane, lane.source, settings)]
        else:
            drafts = _recorded_runs(name, lane, settings)
        # A copy may hold one run of many, and has been told already if that is to blame.
        is_as_recorded = lane.header.kind == "live"
        if is_as_recorded and lane.failed_launch and lane.failed_launch not in contents.shared_launches:
            _blame_only_run(lane, drafts, failed_launches[lane.failed_launch])
        for draft in drafts:
            labels = labels_by_run.get(draft.run.id, ())
            _apply_labels(draft, labels)
            draft.origin.workspace = draft.workspace.workspace.path if draft.workspace else None
            transcript = assemble(draft.transcript, draft.run, draft.origin, draft.facts, settings=settings)
            if draft.workspace:
                add_workspace(transcript, draft.workspace, labels)
            yield transcript


def stored_digest(lane: StoredLane, exchanges: list[Exchange]) -> str:
    """Make the digest of one run's bytes: its imported record and its exchanges. Only a fork has both."""
    source = [lane.source[1]] if lane.source else []
    return digest(*source, *(digest(exchange.request_body, exchange.response_body) for exchange in exchanges))


def run_digest(store: Store, transcript: Transcript) -> str:
    """Return the digest that the judge's answers about a run are filed under. A long run's is worked out only now."""
    origin = transcript.detail.origin
    if origin.digest:
        return origin.digest
    numbers = [step.number for step in transcript.detail.steps]
    for home in homes(store.files()):
        if home.name != origin.home:
            continue
        cache = Cache.of(store)
        key = cache_key(transcript.run.id, numbers, [(file.path, file.stamp) for file in home.files])
        name = entry_name(key, "digest")
        origin.digest = (cache.get(name) or b"").decode() or _digest_in(read_home(store, home), transcript)
        if origin.digest:
            cache.put(name, origin.digest.encode())
            return origin.digest
    raise TracekitError(f"the files of run {transcript.run.id} changed while it was being read; try again")


def digests_of_home(store: Store, home: Home, settings: Settings) -> dict[str, str]:
    """Return what `run_digest` would for each run of a home, by its id, without the cache."""
    contents = read_home(store, home)
    return {
        transcript.run.id: transcript.detail.origin.digest or _digest_in(contents, transcript)
        for transcript in decode_home(home.name, contents, settings)
    }


def _digest_in(contents: HomeContents, transcript: Transcript) -> str:
    """Work out a recorded run's digest from its home. Returns "" if that no longer has all of the run."""
    numbers = {step.number for step in transcript.detail.steps if step.number is not None}
    for lane in contents.lanes:
        if lane.opening.id == transcript.detail.origin.lane:
            exchanges = [exchange for exchange in lane.exchanges if exchange.number in numbers]
            if len(exchanges) == len(numbers):
                labels = [label for label in contents.labels if label.run == transcript.run.id]
                return _before_scrubs(stored_digest(lane, exchanges), labels)
    return ""


def _before_scrubs(current: str, labels: Sequence[Label]) -> str:
    """Return the digest that a run had before any scrub, since the judge's answers are filed under that."""
    for label in reversed(labels):
        if label.scrubbed:
            after, before = label.scrubbed
            if after == current:
                current = before
    return current


def read_source(format: str, record: bytes) -> Log:
    try:
        return IMPORTERS[format].read(record)
    except Exception as error:  # an importer's fault must cost one run, not the whole store
        return Log([], incomplete=f"tracekit could not read its {format} record: {error}")


def _blame_only_run(lane: StoredLane, drafts: list[_RunDraft], lanes_of_launch: list[StoredLane]) -> None:
    """Make a run incomplete if it is the only one of a command that failed.

    With several runs, as in a test session, the exit status doesn't say which of them went wrong.
    """
    if len(drafts) > 1 or any(other is not lane and _has_model_calls(other) for other in lanes_of_launch):
        return
    only = drafts[0]
    only.run.incomplete = only.run.incomplete or f"its command exited with {only.origin.exit_status}"


def _has_model_calls(lane: StoredLane) -> bool:
    return any(decode(exchange).request for exchange in lane.exchanges)


def _apply_labels(draft: _RunDraft, labels: Sequence[Label]) -> None:
    run = draft.run
    for label in labels:
        run.recording = label.recording or run.recording
        run.scenario = label.scenario or run.scenario
        run.trial = label.trial or run.trial
        if label.repeated_in and label.repeated_as == run.scenario and not run.is_in(label.repeated_in):
            run.repeats += ((label.repeated_in, run.started_at or label.repeated_at),)
        draft.facts.update(jsonish.loads(label.facts or b"{}"))
    draft.origin.digest = _before_scrubs(draft.origin.digest, labels)


def _run_and_origin(home: str, lane: StoredLane, run_id: str, content_digest: str) -> tuple[Run, Origin]:
    """Describe a run as far as its file's header and its lane's opening and closing do."""
    run = Run(
        id=run_id,
        recording=lane.header.recording,
        scenario=lane.opening.scenario or UNLABELLED,
        trial=lane.opening.trial,
        time=lane.header.created_at,
        incomplete=lane.problem,
        git_commit=lane.header.git_commit,
        stimulus=lane.opening.stimulus,
        replays=lane.opening.replays,
        fork=lane.opening.fork,
    )
    origin = Origin(
        home=home,
        lane=lane.opening.id,
        digest=content_digest,
        command=lane.opening.command or lane.header.command,
        exit_status=lane.closing.exit_status if lane.closing else None,
        git_dirty=lane.header.git_dirty,
    )
    return run, origin


def _merge_facts(records: list[Facts]) -> Json:
    return {key: value for record in records for key, value in jsonish.loads(record.values).items()}


def _imported_run(home: str, lane: StoredLane, source: tuple[str, bytes], settings: Settings) -> _RunDraft:
    format, record = source
    log = read_source(format, record)
    transcript = draft_from_log(log, format, settings)

    run, origin = _run_and_origin(home, lane, lane.opening.id, stored_digest(lane, []))
    origin.format = format
    run.model = log.model
    run.seconds = log.seconds
    run.client = log.client
    run.started_at = log.started_at
    run.time = log.started_at or run.time
    run.git_commit = log.git_commit or run.git_commit
    run.incomplete = run.incomplete or log.incomplete
    run.cost = log.cost
    if log.fork:
        run.fork = log.fork
        run.inherited_steps = frozenset(step.seq for step in transcript.steps if step.seq < log.fork.round)
    if log.usage:
        run.input_tokens = log.usage.input
        run.output_tokens = log.usage.output
        if log.cost is None and any(step.usage is None for step in transcript.steps):
            run.cost = prices.cost(log.usage, (log.model,), settings.prices, timestamp=log.started_at)
    if (run.seconds or 0) < 0:
        _distrust_clock(run, transcript)
    return _RunDraft(transcript, run, origin, log.facts | _merge_facts(lane.facts), log.workspace)


def _recorded_runs(home: str, lane: StoredLane, settings: Settings) -> list[_RunDraft]:
    """Return a labelled lane as one run, and an unlabelled one as a run for each conversation."""
    traffic = decode_all(lane.exchanges)
    if lane.opening.scenario is not None or not traffic:
        return [_recorded_run(home, lane, traffic, run_id=lane.opening.id, facts=lane.facts, settings=settings)]

    traffic_by_run = split_by_conversation(traffic, settings)
    run_of_exchange = {
        decoded.exchange.number: position
        for position, run_traffic in enumerate(traffic_by_run)
        for decoded in run_traffic
    }
    cutoff = idle_cutoff(lane)
    drafts = []
    for position, run_traffic in enumerate(traffic_by_run):
        # An unlabelled fact belongs to the run that was in progress.
        facts = [record for record in lane.facts if run_of_exchange.get(record.after, 0) == position]
        run_id = digest(lane.opening.id, run_traffic[0].exchange.number)
        draft = _recorded_run(home, lane, run_traffic, run_id=run_id, facts=facts, settings=settings)
        draft.run.trial += position
        exchanges = [decoded.exchange for decoded in run_traffic]
        if draft.run.incomplete and ended_by(exchanges, cutoff):
            draft.run.incomplete = _too_large(run_traffic)
        drafts.append(draft)
    return drafts


def _recorded_run(
    home: str, lane: StoredLane, traffic: list[DecodedExchange], *, run_id: str, facts: list[Facts], settings: Settings
) -> _RunDraft:
    exchanges = [decoded.exchange for decoded in traffic]
    content_digest = stored_digest(lane, exchanges) if len(exchanges) <= _MAX_EXCHANGES_DIGESTED else ""
    run, origin = _run_and_origin(home, lane, run_id, content_digest)
    transcript, run.retries = draft_from_traffic(traffic, settings)
    _set_times(run, lane, exchanges)
    if lane.header.kind == "staged" and exchanges and not any(exchange.ms or exchange.chunks for exchange in exchanges):
        _clear_durations(run, transcript)
    elif _clock_stepped_back(lane, exchanges):
        _distrust_clock(run, transcript)

    model_calls = [decoded.exchange for decoded in traffic if decoded.request]
    if exchanges:
        first = (model_calls or exchanges)[0]
        run.client = header(first.request_headers, "user-agent") or None
    run.incomplete = run.incomplete or _too_large(traffic)
    merged_facts = _merge_facts(facts)
    if run.fork and lane.source:
        take_outcomes(transcript, merged_facts)
        inherited = draft_from_log(read_source(*lane.source), lane.source[0], settings)
        transcript = join_fork(inherited, transcript, run)
    elif run.fork:
        mark_replayed_steps(transcript, exchanges, run)
    return _RunDraft(transcript, run, origin, merged_facts, stored_workspace(lane))


def _too_large(traffic: list[DecodedExchange]) -> str | None:
    """Say why a run is incomplete if one of its model calls was left out."""
    for decoded in traffic:
        if decoded.request and decoded.exchange.too_large:
            return f"a model call was too large: {decoded.exchange.error}"
    return None


def _set_times(run: Run, lane: StoredLane, exchanges: list[Exchange]) -> None:
    """Time a run by its command, where the lane is one launch of it, and otherwise by its exchanges."""
    run.started_at = lane.opening.started_at
    ended_at = lane.closing.ended_at if lane.closing else None
    if exchanges and not ended_at:
        run.started_at = exchanges[0].started_at
        ended_at = max(exchange.started_at + exchange.ms / 1000 for exchange in exchanges)
    if run.started_at:
        # After the clock stepped back, a new recording must still supersede those before it.
        run.time = max(run.started_at, lane.header.not_before)
        run.seconds = round(ended_at - run.started_at, 3) if ended_at else None


def _clock_stepped_back(lane: StoredLane, exchanges: list[Exchange]) -> bool:
    """Say whether a run's times are in an order in which things can't have happened."""
    ended_at = lane.closing.ended_at if lane.closing else None
    starts = [exchange.started_at for exchange in exchanges]
    if ended_at and lane.opening.started_at:
        if ended_at < lane.opening.started_at:
            return True
        starts.insert(0, lane.opening.started_at)
    if any(later < earlier - _CLOCK_TOLERANCE_SECONDS for earlier, later in pairwise(starts)):
        return True
    # The command can't have ended before a response that it read to the end. A socket may be closed afterwards.
    whole = [exchange for exchange in exchanges if exchange.transfer == "whole" and exchange.method != WEBSOCKET]
    ends = [exchange.started_at + exchange.ms / 1000 for exchange in whole]
    return ended_at is not None and ended_at < max(ends, default=0) - _CLOCK_TOLERANCE_SECONDS


def _distrust_clock(run: Run, transcript: TranscriptDraft) -> None:
    """Make the time between any two moments of a run unknown. Each call's own duration had a steady clock."""
    run.seconds = None
    for step in transcript.steps:
        step.started_at = None


def _clear_durations(run: Run, transcript: TranscriptDraft) -> None:
    """Make the zeros of an untimed import None. A cassette says at most when a request was made."""
    run.started_at = run.started_at or None
    run.seconds = None
    for step in transcript.steps:
        step.started_at = step.started_at or None
        step.ms = None
