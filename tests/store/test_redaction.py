"""Tests that redaction finds a secret in any surroundings, and leaves JSON and streams as valid as they were."""

import json
import random
import re
import string

import pytest

from tests.support.chat import run, said, used, user
from tests.support.dialects import DIALECTS
from tests.support.traffic import exchange
from tests.support.upstream import Says, sse
from tracekit.core.patterns import PatternTimeout, TimedPattern
from tracekit.core.settings import SecretSettings
from tracekit.providers.decoding import decode
from tracekit.store.pieces import cut
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.user_patterns import _without_futile_starts
from tracekit.upkeep.scrubbing import scrub

EMAIL = r"[\w.+-]+@[\w-]+\.[\w.]+"
SLOW = r"(a|aa)+b"
BEGIN = "-----BEGIN RSA PRIVATE KEY-----"
END = "-----END RSA PRIVATE KEY-----"
PASSWORD = 'pä"ss<w\\ord/+=0123456789'

PREFIXES = [
    "sk-", "sk-proj-", "sk_live_", "rk_test_", "AIza", "ya29.", "ghp_", "gho_", "github_pat_", "glpat-", "xoxb-", "hf_",
    "gsk_", "xai-", "pplx-", "csk-", "nvapi-", "r8_", "ABSK",
]  # fmt: skip
SURROUNDINGS = [
    "", " ", "\n", "\t", "\r\n", "\b", "\f", "\x00", '"', "'", "\\", '\\"', "\\n", "“", "密钥", "→", "😀", "é",
    "=", ": ", "\x1b[01;31m\x1b[K", "\x1b[m", "\x1b(B", "\\x1b[0m", "\\033[1m", "%20", "%3d", "<", "&",
    '{"a": "', '"}', "[", ",",
]  # fmt: skip
LINE_FORMS = [
    "{line}", "{n}:{line}", "keys/id.pem:{n}:{line}", "keys/id.pem-{n}-{line}", "{n:>6}\t{line}", "{n:>6}→{line}",
    "-{line}", "+{line}", "> {line}", "# {line}", "    {line}", '  "{line}\\n" +', "'{line}',", '"{line}",', "{line}\r",
    "2026-01-02T03:04:05Z web | {line}", "\x1b[32m+{line}\x1b[m", '{{"line": {n}, "text": "{line}"}}',
]  # fmt: skip
# Other languages' ways to write the same JSON.
RESPELLINGS = [
    {},
    {"/": "\\/"},
    {"<": "\\u003c", "&": "\\u0026", "=": "\\u003d", "'": "\\u0027"},
    {"+": "\\u002B", "<": "\\u003C"},
    {"k": "\\u006b", "_": "\\u005f", "Q": "\\u0051"},
]


def secrets(*patterns):
    return Secrets(SecretSettings(list(patterns)), {"DB_PASSWORD": PASSWORD})


def redacted(value, *patterns):
    return json.loads(secrets(*patterns).redact(json.dumps(value).encode()))


def letters(rng, count, alphabet=string.ascii_letters + string.digits):
    return "".join(rng.choices(alphabet, k=count))


def pem_lines(rng):
    alphabet = string.ascii_letters + string.digits + "+/"
    return [letters(rng, 64, alphabet) for _ in range(3)] + [letters(rng, 10) + "=="]


def planted(rng):
    """A text with a secret, and the parts of it that must go."""
    body = letters(rng, rng.choice([60, 500]))
    kind = rng.randrange(7)
    if kind == 0:
        lines = pem_lines(rng)
        form = rng.choice(LINE_FORMS)
        return "\n".join(form.format(n=n, line=line) for n, line in enumerate([BEGIN, *lines, END], 1)), lines
    if kind == 1:
        return f"eyJ{letters(rng, 20)}.eyJ{body}.{letters(rng, 30)}", [body]
    if kind == 2:
        body = letters(rng, 16, string.ascii_uppercase)
        return f"AKIA{body}", [body]
    if kind == 3:
        return rng.choice([(PASSWORD, ["0123456789"]), (f"pin={body}", [body])])
    return rng.choice(PREFIXES) + body, [body]


def encoded(rng, value):
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5, separators=rng.choice([(",", ":"), (", ", ": ")]))
    return text.translate(str.maketrans(rng.choice(RESPELLINGS)))


def assert_gone(parts, text):
    stretches = {part[start : start + 10] for part in parts for start in range(len(part) - 9)}
    assert not [stretch for stretch in stretches if stretch in text]


@pytest.mark.parametrize("seed", range(4))
def test_json_stays_valid_at_every_depth_and_every_key_is_gone(seed):
    rng = random.Random(seed)
    redactor = secrets(r"pin=\S+")
    for _ in range(150):
        secret, parts = planted(rng)
        text = "".join([*rng.choices(SURROUNDINGS, k=2), secret, *rng.choices(SURROUNDINGS, k=2)])
        depth = rng.randint(1, 3)
        for _ in range(depth):
            text = encoded(rng, {"before": "left", "messages": [{"text": text}, 7], "after": None})
        body = text.encode()
        text = b"".join(map(redactor.redact, rng.choice([[body], cut(body)])))
        for _ in range(depth):
            value = json.loads(text)
            text = value["messages"][0]["text"]
            assert value == {"before": "left", "messages": [{"text": text}, 7], "after": None}
        assert "[redacted]" in text, body
        assert_gone(parts, text)


@pytest.mark.parametrize("seed", range(2))
def test_streamed_arguments_stay_valid_however_they_are_split(seed):
    rng = random.Random(seed)
    redactor = secrets(r"pin=\S+", r"\b\d{9}\b")
    for _ in range(60):
        secret, parts = planted(rng)
        text = rng.choice(SURROUNDINGS) + secret + rng.choice(SURROUNDINGS)
        arguments = encoded(rng, {"text": text, "id": 123456789, "n": 1234567890123, "after": "left"})
        size = rng.choice([3, 9, 70])
        events = [
            {"id": "c", "choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": fragment}}]}}]}
            for fragment in re.findall(f"(?s).{{1,{size}}}", arguments)
        ]
        stream = redact_response(b"".join(sse(events)), redactor)
        calls = [json.loads(line)["choices"][0]["delta"]["tool_calls"][0] for line in re.findall(rb"{.*", stream)]
        assert [call["index"] for call in calls] == [0] * len(events)
        value = json.loads("".join(call["function"]["arguments"] for call in calls))
        assert_gone(parts, value.pop("text"))
        assert value == {"id": "[redacted]", "n": 1234567890123, "after": "left"}


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("\x1b[31msk-\x1b[m{key}\x1b[m!", "\x1b[31m[redacted]\x1b[m!"),
        ("error\x1b[0msk-{key}", "error\x1b[0m[redacted]"),
        ("thekeyissk-proj-{key}", "thekeyis[redacted]"),
        ("{{'api_key': '{key}'}}", "{'api_key': '[redacted]'}"),
        ("a/" * 300 + "sk-{key}", "a/" * 300 + "[redacted]"),
    ],
)
def test_only_the_key_is_replaced(text, left):
    assert redacted([text.format(key="madeUp0123" * 3)]) == [left]


@pytest.mark.parametrize("form", LINE_FORMS)
def test_a_private_key_that_lacks_its_start_or_its_end_is_replaced(form):
    lines = pem_lines(random.Random(0))
    for shown, gone in [([BEGIN, *lines[:2]], lines[:2]), ([*lines, END], lines)]:
        [text] = redacted(["\n".join(form.format(n=n, line=line) for n, line in enumerate(shown))])
        assert_gone(gone, text)


@pytest.mark.parametrize(
    "text",
    [
        f'grep -rl "{BEGIN}" . | xargs rm',
        f"A key lies between {BEGIN} and {END}.",
        f'HEADER = "{BEGIN}"\ndef load_private_key_from_file(): ...\nFOOTER = "{END}"',
    ],
)
def test_the_markers_of_a_private_key_are_no_secret(text):
    value = {"arguments": json.dumps({"cmd": text}), "id": "call_Zq8Lm3Xv7Rt2Bn6Kp9Wd4Hs1", "digest": "0f" * 32}
    assert redacted(value) == value


@pytest.mark.parametrize(
    ("pattern", "value", "left"),
    [
        (r"a[^ ]+", ["ax", "ay", "b"], ["[redacted]", "[redacted]", "b"]),
        (r"^\d{4}$", ["1234", "12345"], ["[redacted]", "12345"]),
        (r'(?<="pin": ")[^"]+', {"pin": "1\n2", "n": "3"}, {"pin": "[redacted]", "n": "3"}),
        (r"pin=\S+", ['Action: {"q": "pin=1", "n": 2} Done'], ['Action: {"q": "[redacted]", "n": 2} Done']),
        (r'"pin": \d+', ['{"pin": 12, "n": 3}'], ['{"pin": "[redacted]", "n": 3}']),
        (r"\bEMP-\d+", ["['a\\nEMP-1']", "\x1b[1mEMP\x1b[m-2"], ["['a\\n[redacted]']", "\x1b[1m[redacted]"]),
        (r"\d{4} \d{4}", ["4111 1111"], ["[redacted]"]),
        (EMAIL, {"bob@x.org": "admin"}, {"[redacted]": "admin"}),
        (r"[a-z]{8}", ["[redacted]"], ["[redacted]"]),
        ("user-password", {"key": "user-password"}, {"key": "[redacted]"}),
    ],
)
def test_a_pattern_takes_what_it_matches_and_no_more(pattern, value, left):
    assert redacted(value, pattern) == left


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_word_of_a_format_is_taken_for_a_secret(dialect):
    path, _, stream = DIALECTS[dialect]
    body = b"".join(stream(Says("Hi", [("f", {"q": 1})], "Hm")))
    expected = decode(exchange(path, {}, body))
    for word in set(re.findall(r"[A-Za-z_.]{8,}", body.decode("latin-1"))) - {"tooluse_"}:  # which begins an id
        decoded = decode(exchange(path, {}, redact_response(body, secrets(re.escape(word)))))
        assert (decoded.ended, decoded.response.message) == (expected.ended, expected.response.message), word


def test_scrubbing_a_word_of_the_format_leaves_the_run_readable(tk):
    tk.add(run(user("Be my assistant"), used("f", {"q": "arguments"}), said("No messages"), facts={"hunter22": 1}))
    scrub(tk.project, ["assistant", "messages", "arguments", "tool_calls", "function", "hunter22"])
    [transcript] = tk.transcripts()
    assert (transcript.messages[0].text, transcript.reply) == ("Be my [redacted]", "No [redacted]")
    assert [(call.name, call.args) for call in transcript.calls] == [("f", {"q": "[redacted]"})]
    assert transcript.facts == {"[redacted]": 1}
    assert secrets("completions|acme").url("/acme/chat/completions") == "/[redacted]/chat/completions"


@pytest.mark.parametrize(
    "source", [EMAIL, r"\b[a.+]+@\w+\.a\b", r"(?i)(?P<n>[A.]{2,})@a|b", r"\S*@", r".+?@a", r"(\w+)?@", r"(a+)@\1"]
)
def test_a_pattern_that_skips_futile_starts_finds_the_same(source):
    rng = random.Random(0)
    rewritten = TimedPattern(_without_futile_starts(source))
    for _ in range(1500):
        text = letters(rng, 24, "aaab..+@ ")
        assert [match.span() for match in rewritten.finditer(text) if match[0]] == [
            match.span() for match in re.finditer(source, text) if match[0]
        ], text


@pytest.mark.parametrize("source", [EMAIL, r"\b[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Z|a-z]{2,}\b", r"(\S+)@\S+\.\w+"])
def test_an_email_pattern_has_time_for_a_long_word(source):
    blob = "0123456789abcde+" * 4000
    assert redacted([f"{blob} to bob@x.org"], source) == [f"{blob} to [redacted]"]


def test_text_that_a_pattern_has_no_time_for_is_hidden_with_a_warning(caplog):
    value = {"slow": "a" * 60 + " ab", "quick": "ab, c"}
    assert redacted(value, "x{9}", SLOW) == {"slow": "[redacted][unsearched]", "quick": "[redacted], c"}
    [warning] = caplog.messages
    assert "pattern 2 under [secrets] ran out of time" in warning


def test_a_scrub_changes_nothing_that_it_could_not_search(tk):
    tk.add(run(said("a" * 60 + " ab")))
    tk.write("tracekit.toml", f"[secrets]\npatterns = ['{SLOW}']")
    with pytest.raises(PatternTimeout, match=r"pattern 1 under \[secrets\]"):
        scrub(tk.project)
    assert tk.transcripts()[0].reply == "a" * 60 + " ab"
