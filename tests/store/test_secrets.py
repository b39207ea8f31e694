"""Tests that secrets are kept out of the store, and that what is left still reads."""

import base64
import gzip
import json

import httpx
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chat import run, said, user
from tests.support.dialects import DIALECTS
from tests.support.traffic import exchange
from tests.support.upstream import Says, openai_body, sse
from tracekit.core.settings import SecretSettings
from tracekit.providers.decoding import decode
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.secrets import Secrets

SECRET = "unshaped/secret+0123456789="
SHAPED = "sk-proj-" + "madeUp0123" * 4


def secrets(*patterns, **environ):
    return Secrets(SecretSettings(list(patterns)), {"OPENAI_API_KEY": SECRET} | environ)


def test_the_seven_planted_secrets_reach_the_upstream_and_not_the_store(tk, upstream):
    planted = {
        name: f"planted-{name}-0123456789" for name in ("bearer", "cookie", "gateway", "anthropic", "google", "query")
    }
    headers = {
        "Authorization": f"Bearer {planted['bearer']}",
        "Cookie": f"theme=dark; session={planted['cookie']}",
        "Helicone-Auth": planted["gateway"],
        "x-api-key": planted["anthropic"],
        "x-goog-api-key": planted["google"],
        "Content-Encoding": "gzip",
    }
    everything = " ".join([*planted.values(), SHAPED])

    async def echo(request, body):
        answer = gzip.compress(json.dumps(openai_body(Says(everything))).encode())
        return web.Response(body=answer, headers={"Content-Encoding": "gzip", "Set-Cookie": headers["Cookie"]})

    upstream.handler = echo
    asked = gzip.compress(json.dumps({"model": "m", "messages": [user(everything)]}).encode())
    with tk.standing("--scenario", "s") as proxy:
        response = httpx.post(
            f"{proxy.url}/openai/v1/chat/completions?key={planted['query']}", content=asked, headers=headers
        )
        httpx.post(f"{proxy.url}/facts", json={"seen": everything})
    [seen] = upstream.received
    assert everything in response.text and seen.body == asked and planted["query"] in seen.path
    assert {name: seen.headers[name] for name in headers} == headers
    assert tk.rows("select reply, facts->>'seen' from runs") == [(" ".join(["[redacted]"] * 7),) * 2]
    stored = tk.stored_bytes() + proxy.stderr.encode()
    assert b"planted-" not in stored and b"madeUp" not in stored
    assert not [path for path in [tk.path / "traces", *(tk.path / "traces").rglob("*")] if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("secret", [SECRET, SHAPED, "EMP-123456"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_secret_split_across_deltas_is_replaced_and_the_stream_still_reads(dialect, secret):
    path, _, stream = DIALECTS[dialect]
    body = b"".join(stream(Says(f"Use {secret} now", [("a", {}), ("login", {"key": secret})], f"Hm, {secret}")))
    decoded = decode(exchange(path, {}, redact_response(body, secrets(r"EMP-\d{6}"))))
    message = decoded.response.message
    assert (decoded.ended, message.text, message.calls[1].args) == (
        "whole",
        "Use [redacted] now",
        {"key": "[redacted]"},
    )
    assert [part.text for part in message.parts] in ([], ["Hm, [redacted]"])


def test_a_secret_is_found_in_calls_whose_deltas_interleave():
    def delta(index, text):
        return {"choices": [{"delta": {"tool_calls": [{"index": index, "function": {"arguments": text}}]}}]}

    body = b"".join(sse([delta(0, SECRET[:9]), delta(1, "{}"), delta(0, SECRET[9:])]))
    assert redact_response(body, secrets()) == b"".join(sse([delta(0, "[redacted]"), delta(1, "{}"), delta(0, "")]))


def test_log_probabilities_do_not_spell_a_secret_out():
    def delta(text):
        token = {"token": text, "bytes": list(text.encode())}
        return {"choices": [{"delta": {"content": text}, "logprobs": {"content": [token | {"top_logprobs": [token]}]}}]}

    redacted = redact_response(b"".join(sse([delta(SECRET[:9]), delta(SECRET[9:])])), secrets())
    assert b"unshaped" not in redacted and b"117, 110" not in redacted and b"0123" not in redacted


@pytest.mark.parametrize(
    "written",
    [
        SECRET.replace("/", "\\/"),
        SECRET.replace("=", "\\u003d"),
        SECRET.replace("+", "\\u002B"),
        "unshaped%2Fsecret%2B0123456789%3D",
    ],
)
def test_a_secret_is_found_however_it_is_escaped(written):
    assert secrets().redact(f'"{written}"'.encode()) == b'"[redacted]"'


@pytest.mark.parametrize(
    ("pattern", "value", "redacted"),
    [
        (r"password=\S+", {"a": "password=x", "b": "kept"}, {"a": "[redacted]", "b": "kept"}),
        (r"password=\S+", {"a": 'password="x"\nkept'}, {"a": "[redacted]\nkept"}),
        (r"\bEMP\d+", {"a": "é\nEMP1 😀 EMP2"}, {"a": "é\n[redacted] 😀 [redacted]"}),
        (r"\w+@corp", {"a": "to\nZoë@corp"}, {"a": "to\n[redacted]"}),
        (r"\d{9}", {"n": 1234567890, "s": "123456789"}, {"n": "[redacted]", "s": "[redacted]"}),
        (r'"pin": ?"?\d+', {"pin": "12", "o": {"pin": 34}}, {"pin": "[redacted]", "o": {"pin": "[redacted]"}}),
    ],
)
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_the_users_patterns_match_text_as_it_reads(pattern, value, redacted, ensure_ascii):
    assert json.loads(secrets(pattern).redact(json.dumps(value, ensure_ascii=ensure_ascii).encode())) == redacted


@given(
    st.lists(st.text('ab1 "\\\n,:é', max_size=12) | st.integers(), max_size=4),
    st.sampled_from([r"a\S+", "b.*", r"1\d", "a[^ ]+"]),
)
def test_json_stays_json_whatever_is_replaced(values, pattern):
    redacted = json.loads(secrets(pattern).redact(json.dumps({"v": values}).encode()))
    assert len(redacted["v"]) == len(values)


def test_a_key_in_use_outlasts_a_flood_of_cookies():
    known = secrets()
    for number in range(600):
        known.headers([("x-api-key", "the-key-in-use-0123456789"), ("set-cookie", f"id={number:020}; Path=/")])
        assert known.text("the-key-in-use-0123456789") == "[redacted]"


def test_only_listed_headers_and_parameters_keep_their_values():
    known = secrets()
    login = base64.b64encode(b"me:a-long-password-0123").decode()
    headers = [("Content-Type", "a/b"), ("X-Unknown", "v"), ("Authorization", f"Basic {login}")]
    assert known.headers(headers) == [
        ("content-type", "a/b"),
        ("x-unknown", "[redacted]"),
        ("authorization", "[redacted]"),
    ]
    assert known.url("https://u:p@h/projects/mine/locations/us?alt=sse&sig=x") == (
        "https://h/projects/[redacted]/locations/us?alt=sse&sig=[redacted]"
    )
    assert known.text("a-long-password-0123") == "[redacted]"


def test_ordinary_text_is_left_alone():
    text = (
        "A local task-management-system-for-teams; scikit sk-learn; " + base64.b64encode(bytes(range(256)) * 9).decode()
    )
    assert secrets(LOCAL_API_KEY="local").text(text) == text


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        (["agent", "--api-key", "hunter2", "--max-tokens", "100"], "agent --api-key [redacted] --max-tokens 100"),
        (["env", "MY_TOKEN=a-long-token-of-words", "agent"], "env MY_TOKEN=[redacted] agent"),
        (
            ["sh", "-c", "curl -H 'Authorization: Bearer a-long-token-of-words'"],
            "sh -c curl -H 'Authorization: Bearer [redacted]'",
        ),
        (["agent", "--url=https://u:p@h/v1?key=k"], "agent --url=https://h/v1?key=[redacted]"),
        (
            ["agent", "9f8e7d6c5b4a39281706f5e4", "claude-sonnet-4-5-20250929"],
            "agent [redacted] claude-sonnet-4-5-20250929",
        ),
        (["agent", "Reset my password please"], "agent Reset my password please"),
    ],
)
def test_a_command_line_loses_its_credentials(command, stored):
    assert " ".join(secrets().command(command)) == stored


def test_imports_labels_command_lines_and_messages_are_redacted_too(tk, monkeypatch, dead_url):
    monkeypatch.setenv("GATEWAY_TOKEN", SECRET)
    tk.write("tracekit.toml", "[secrets]\npatterns = ['EMP-\\d+']")
    text = f"{SECRET} {SHAPED} EMP-77"
    [imported] = tk.add(run(user(text), said(text), facts={"seen": text}))
    agent = tk.script("import os, urllib.request; urllib.request.urlopen(os.environ['OWN_BASE_URL'])")
    outputs = [
        tk("label", imported.id, "--fact", f"later={text}", status=0),
        tk("record", "--upstream", f"own={dead_url}/{SHAPED}?key={SECRET}", "--", *agent, text, status=1),
        tk("record", "--", SHAPED, status=2),
    ]
    assert (
        "could not reach own" in outputs[1].stderr and tk.transcripts()[0].reply == "[redacted] [redacted] [redacted]"
    )
    everything = tk.stored_bytes() + "".join(output.stdout + output.stderr for output in outputs).encode()
    assert not [word for word in (b"unshaped", b"madeUp", b"EMP-77") if word in everything]
