"""What is cached of a long run is in proportion to it, and the judge's answers about it are filed as ever."""

import pickle
import tracemalloc
from random import Random

import msgspec
import pytest

from tests.support.long_runs import Said, long_run
from tests.support.traffic import store_traffic
from tracekit.checks.answers import Answer, AnswerFile
from tracekit.core import prompts
from tracekit.core.keys import digest
from tracekit.core.transcript import Detail
from tracekit.index import decoding
from tracekit.upkeep.scrubbing import scrub


@pytest.mark.parametrize("shape", ["clock", "cleared", "sub-agents", "asides"])
def test_a_cached_transcript_grows_with_its_rounds(shape):
    def size(rounds):
        [transcript] = long_run(rounds, shape=shape).transcripts()
        packed = msgspec.msgpack.encode(transcript.detail.packed())
        assert msgspec.msgpack.decode(packed, type=type(transcript.detail)).unpack() == transcript.detail
        return len(packed)

    assert size(200) < 5.5 * size(40)


def test_an_open_transcript_with_sub_agents_grows_with_its_rounds():
    def unpacked_bytes(rounds):
        [transcript] = long_run(rounds, shape="sub-agents").transcripts()
        detail = msgspec.msgpack.decode(msgspec.msgpack.encode(transcript.detail.packed()), type=Detail)
        tracemalloc.start()
        try:
            detail.unpack()
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    assert unpacked_bytes(600) < 5 * unpacked_bytes(150)


def test_shared_ranges_act_as_tuples_do(monkeypatch):
    monkeypatch.setattr(prompts, "_MIN_SHARED_RANGES", 3)
    random = Random(1)
    plain = [()]
    for number in range(300):
        earlier = random.choice(plain[-3:])
        kept = earlier[random.choice([0, 0, 0, 1, 2]) : len(earlier) - random.choice([0, 0, 1, 3])]
        added = [(number, number + 1), (number, number + random.randint(2, 3))]
        plain.append((*added[: random.choice([0, 0, 0, 1])], *kept, *added))
    repeats = list(prompts.find_repeats(plain))
    shared = []
    for ranges, repeat in zip(plain, repeats, strict=True):
        shared.append(repeat.put_back(repeat.left_out_of(ranges), shared[repeat.earlier]) if repeat else ranges)
    assert sum(isinstance(ranges, prompts.SharedRanges) for ranges in shared) > 250
    assert shared == plain == pickle.loads(pickle.dumps(shared))
    assert [tuple(reversed(ranges)) for ranges in shared] == [ranges[::-1] for ranges in plain]
    assert [(ranges[-2:], ranges[1:]) for ranges in shared] == [(ranges[-2:], ranges[1:]) for ranges in plain]
    assert list(prompts.find_repeats(shared)) == repeats
    assert list(map(prompts.added_positions, shared, shared[1:])) == list(
        map(prompts.added_positions, plain, plain[1:])
    )


def test_requests_come_back_whole_from_the_cache(tk):
    traffic = long_run(60, shape="sub-agents")
    [stored] = store_traffic(tk, *traffic.exchanges)
    assert stored.detail.steps[-1].prompt == traffic.transcripts()[0].detail.steps[-1].prompt
    assert tk("show", stored.run.id, "--requests", "--full").stdout.count("Fix the failing test.") == 62


def test_a_long_run_is_not_hashed_until_there_are_answers(tk, monkeypatch):
    monkeypatch.setattr(decoding, "stored_digest", None)
    [stored] = store_traffic(tk, *long_run(60).exchanges)
    tk.grader("scenario: s\nchecks: [{judge: {rubric: Is it done?}}]")
    assert [result.verdict for result in tk.results([stored.run])] == ["unknown"]


def test_an_answer_about_a_long_run_is_found_by_its_whole_requests_and_outlasts_a_scrub(tk):
    judged = long_run(60)
    other = long_run(60)
    other.ask([Said("user", "Thanks.")], Said("assistant", "Welcome."))
    store_traffic(tk, *judged.exchanges)
    runs = sorted((stored.run for stored in store_traffic(tk, *other.exchanges, trial=2)), key=lambda run: run.trial)
    tk.grader("scenario: s\nchecks: [{judge: {rubric: Is it done?}}]")

    of_bytes = digest(*(digest(one.request_body, one.response_body) for one in judged.exchanges))
    answer = Answer(digest("Is it done?", "fail\npass", of_bytes), "openai/m", at=1, label="fail")
    AnswerFile(tk.project.store, tk.project.secrets()).keep(answer)
    assert [result.verdict for result in tk.results(runs)] == ["fail", "unknown"]
    assert scrub(tk.project, ["failing test"]).changed
    assert [result.verdict for result in tk.results(runs)] == ["fail", "unknown"]
