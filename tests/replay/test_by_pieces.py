"""Requests are matched piece by piece: the result is that of comparing them whole, and each piece is read once."""

import json
import random
import shlex

import pytest

import tracekit
from tests.replay.test_replay import ask
from tests.support.chat import user
from tests.support.traffic import chat, exchange, store_traffic
from tracekit.core import patterns
from tracekit.core.settings import SecretSettings
from tracekit.replay.history import cut_after
from tracekit.replay.masks import Masks
from tracekit.replay.stored import StoredResponses
from tracekit.store.pieces import cut
from tracekit.store.redaction.secrets import Secrets

LONG = "words " * 40
SPELLINGS = [{}, {"indent": 2, "sort_keys": True}, {"separators": (",", ":"), "ensure_ascii": False}]


def responses_to(bodies, paths=(), masked=()):
    """Make the stored responses to some bodies. Each response is its request's position."""
    exchanges = []
    for position, body in enumerate(bodies):
        stored = exchange("/x", b"", position)
        stored.request_pieces = cut(as_bytes(body))
        exchanges.append(stored)
    return StoredResponses("s #1", exchanges, Masks.parse(Secrets(SecretSettings(), {}), paths, masked))


def as_bytes(body, **spelling):
    return body if isinstance(body, bytes) else json.dumps(body, **spelling).encode()


def answer(responses, body, **spelling):
    """Return the position of the stored request that answers, or the explanation of the miss."""
    request = responses.canonical("POST", "/x", [], as_bytes(body, **spelling))
    stored = responses.take(request)
    return int(stored.response_body) if stored else "\n".join(responses.explain_miss(request))


def random_value(chance, depth):
    kind = chance.choice(["scalar", "list", "object"] if depth else ["scalar"])
    if kind == "list":
        return [random_value(chance, depth - 1) for _ in range(chance.randrange(3))]
    if kind == "object":
        keys = chance.sample(["messages", "contents", "request", "tools"], chance.randrange(3))
        return {key: random_value(chance, depth - 1) for key in keys}
    return chance.choice([LONG, "é" * 40, "1", 1, 1.0, True, None])


def test_bodies_match_just_when_their_json_is_the_same():
    chance = random.Random(1)
    bodies = [{"messages": random_value(chance, 3), "z": random_value(chance, 1)} for _ in range(400)]
    distinct = list({json.dumps(body, sort_keys=True): body for body in bodies}.values())
    responses = responses_to([as_bytes(body, **chance.choice(SPELLINGS)) for body in distinct])
    for position in chance.sample(range(len(distinct)), len(distinct)):
        assert answer(responses, distinct[position], **chance.choice(SPELLINGS)) == position


@pytest.mark.parametrize(
    ("path", "changed", "matches"),
    [
        ("messages.*.content", 1, True),
        ("messages.1.content", 1, True),
        ("messages.-1", 2, True),
        ("messages.-1", 1, False),
        ("messages.0.content", 2, False),
        ("*.*.role", 1, False),
        ("messages", 0, True),
    ],
)
def test_a_masks_path_applies_by_position_even_among_equal_messages(path, changed, matches):
    messages = [user(LONG)] * 3
    responses = responses_to([{"messages": messages}], paths=[path])
    messages[changed] = user("another")
    assert (answer(responses, {"messages": messages}) == 0) == matches


@pytest.mark.parametrize("body", [b"", b"null", b"\xff not JSON", b'{"messages": [NaN]}', b"[" * 700 + b"]" * 700])
def test_an_odd_body_matches_itself_alone(body):
    responses = responses_to([body + b"x", body], masked=["y+"])
    assert answer(responses, body) == 1
    assert "more often" in answer(responses, body)


def test_a_redacted_word_matches_any_in_recorded_order_but_after_an_exact_match():
    def body(first, second):
        return {"messages": [user(f"{LONG}{first} now"), user(second)]}

    responses = responses_to(
        [body("[redacted]", "a"), body("x", "[redacted]"), body("x", "a"), body("[redacted]", "b")]
    )
    assert "two words" in answer(responses, body("two words", "b"))
    assert answer(responses, body("y", "b")) == 3
    assert [answer(responses, body("x", "a")) for _ in range(3)] == [2, 0, 1]


@pytest.mark.parametrize(
    ("history", "sent_word"), [("input", "[redacted]"), ("contents", "secret"), ("messages", "two words")]
)
def test_ten_times_the_rounds_read_about_ten_times_the_text(monkeypatch, history, sent_word):
    def requests(rounds, word, date):
        messages = [user(f"{number} {word} {date} {LONG * 20}") for number in range(rounds)]
        for length in range(rounds):
            marked = messages[length] | {"cache_control": {"type": "ephemeral"}}
            yield {"model": "m", "tools": [LONG * 20], history: [*messages[:length], marked]}

    def redacted_bytes(rounds):
        sizes.clear()
        responses = responses_to(requests(rounds, "[redacted]", "2026-01-01"), masked=[r"\d{4}-\d\d-\d\d"])
        answers = [answer(responses, body, indent=1) for body in requests(rounds, sent_word, "2027-02-02")]
        assert (answers == list(range(rounds))) == (sent_word != "two words")
        return sum(sizes)

    sizes = []
    monkeypatch.setattr(Secrets, "redact", lambda self, data: sizes.append(len(data)) or data)
    assert redacted_bytes(100) < 15 * redacted_bytes(10)


def test_a_body_is_cut_the_same_whatever_came_before_it():
    chance = random.Random(1)
    messages = []
    pieces = []
    for _ in range(500):
        del messages[max(len(messages) - chance.randrange(3), 0) :]
        messages += chance.choices([user(LONG), user("short"), 1, 12], k=chance.randrange(4))
        body = as_bytes({"system": LONG, "messages": messages, "input": messages[:3]})
        body = chance.choice([body, body, body, body[:-1]])
        pieces = cut_after(pieces, body)
        assert pieces == cut(body)


def test_a_miss_late_in_a_long_run_shows_only_what_differs():
    messages = [user(f"{number} {LONG}") for number in range(80)]
    responses = responses_to([{"messages": messages[:length]} for length in range(1, 81)])
    explanation = answer(responses, {"messages": [*messages[:69], user(f"69 and {LONG}")]})
    assert [line.strip()[:19] for line in explanation.splitlines()[1:4]] == [
        "messages.69.content",
        "- 69 words words wo",
        "+ 69 and words word",
    ]
    assert "more differences" not in explanation


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("On 2026-03-01 in /home/one/app you work", "On 2026-04-12 in /srv/two/app you work"),
        ("In /home/one on 2026-03-01 you work", "In /srv/two on 2026-04-12 you work"),
        ("Date: 2026-03-01. Folder: /tmp/a1. You work", "Date: 2027-04-12. Folder: /tmp/b2. You work"),
        ("In /tmp/2026-03-01/one you work", "In /tmp/2026-04-12/two you work"),
        ("From /a/one to /b/one at 10:00:01 you work", "From /a/two to /b/three at 11:30:00 you work"),
        ("On 2026-03-01 in /home/one you work. Session: 81b", "On 2026-04-12 in /srv/two you work. Session: 77a"),
    ],
)
def test_the_suggested_masks_hide_several_differences_in_a_line_and_nothing_else(was, now):
    options = shlex.split(answer(responses_to([user(was)]), user(now)).partition("mask it: ")[2])
    assert set(options[::2]) == {"--mask-pattern"}
    responses = responses_to([user(was)], masked=options[1::2])
    assert "rest" in answer(responses, user(now.replace("work", "rest")))
    assert answer(responses, user(now)) == 0


def test_a_mask_that_runs_too_long_is_a_miss_that_says_so_and_does_not_go_live(tk, upstream, monkeypatch):
    text = "a" * 60 + "!"
    store_traffic(tk, chat([user(text)], {"role": "assistant", "content": "Hi"}))
    monkeypatch.setattr(patterns, "TIMEOUT_SECONDS", 0.02)
    replaying = tracekit.replaying("s", mask_patterns=["(a|aa)+$"], on_miss="record")
    with pytest.raises(tracekit.ReplayMiss, match="ran for over"), replaying:
        assert ask(text) == 400
    assert not upstream.received


def test_a_miss_takes_no_secret_for_a_difference():
    responses = responses_to([{"messages": [user("KEY=[redacted]\nDAY=2026-01-01")]}])
    explanation = answer(responses, {"messages": [user("KEY=dummy\nDAY=2027-02-02")]})
    assert "KEY" not in explanation
    assert explanation.endswith(r"mask it: --mask-pattern '\d{4}-\d\d-\d\d'")
    again = {"messages": [user("KEY=dummy\nDAY=2026-01-01")]}
    assert answer(responses, again) == 0
    assert "made more often" in answer(responses, again)
