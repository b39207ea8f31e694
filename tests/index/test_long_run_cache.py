"""What is cached of a long run is in proportion to it, and the judge's answers about it are filed as ever."""

import msgspec
import pytest

from tests.support.long_runs import Said, long_run
from tests.support.traffic import store_traffic
from tracekit.checks.answers import Answer, AnswerFile
from tracekit.core.keys import digest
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
