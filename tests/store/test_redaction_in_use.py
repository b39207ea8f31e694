"""Tests of redaction on what tools and providers really print, and with the patterns that users really write."""

import json
import random
import re

import pytest

from tests.store.test_redaction import EMAIL, letters, redacted, secrets
from tests.support.upstream import sse
from tracekit.core.patterns import TimedPattern
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.user_patterns import _without_futile_starts

PHONE = r"\+?\d[\d\s().-]{7,}\d"
RANDOM_VALUES = [
    "0123456789abcdef" * 2,
    "mAdE1/uP2+VaLuE3/wItH4/sLaShEs",
    "01234567-89ab-cdef-0123-456789abcdef",
    "abc8Q~made.up-value~of_an.Azure-client00",
]


@pytest.mark.parametrize(
    "form",
    [
        "AZURE_OPENAI_API_KEY={}\nDEBUG=1",
        'export SERVICE_TOKEN="{}"',
        "AZURE_OPENAI_KEY={}",
        "DB_PASS={}",
        "users:\n- user:\n    token: {}\n",
        "token: '{}'",
        "     3→oauth_token: {}",
        "GET https://maps.example/api?key={}&q=1",
        "https://example.com/feed?page=2&token={}",
        "machine example.com login me password {}\n",
        "machine example.com\n\tlogin me\npassword  {}",
        "SECRET_KEY_BASE={}",
        "deploy --api-key {} --yes",
        "<password>{}</password>",
        'api_key: str = "{}"',
        'os.environ["MY_API_KEY"] = "{}"',
        "'api_key' => '{}'",
        'apiKey := "{}"',
        "aws_secret_access_key = {}",
        "db:\n  password: {}\n",
        '{{"SecretAccessKey":  "{}"}}',
        "Client(api_key='{}')",
        "> x-api-key: {}\r\n",
        "> Authorization: Basic {}",
        "DATABASE_URL=postgres://app:{}@db/shop",
        ".env:\x1b[01;31mAPI_KEY\x1b[m={}",
    ],
)
def test_a_random_value_that_is_set_as_a_key_is_replaced(form):
    for value in RANDOM_VALUES:
        assert redacted([form.format(value)]) == [form.format("[redacted]")]


@pytest.mark.parametrize(
    "text",
    [
        "pad_token=tokenizer.eos_token_id",
        "client_secret=settings.GOOGLE_CLIENT_SECRET",
        '{"api_key": "YOUR_OPENAI_API_KEY_HERE"}',
        "Bearer authentication/authorization",
        '{"api_key": "~/.config/openai/key"}',
        "STRIPE_PUBLIC_KEY=Zq8Lm3Xv7Rt2Bn6Kp9Wd4Hs1",
        "OPENAI_API_KEY=\nAWS_S3_BUCKET_NAME_FOR_UPLOADS=",
        "next page token: Zq8Lm3Xv7Rt2Bn6Kp9Wd4Hs1",
        "cache:\n  key: Zq8Lm3Xv7Rt2Bn6Kp9Wd4Hs1",
        "?key=quarterly-report-final.pdf",
        "the password requirements/authentication",
        "secret: my-app-tls-secret-2024",
        "password: /run/secrets/db1/password",
        "api_key = get_api_key_from_environment()",
        '{"nextPageToken": "Zq8Lm3Xv7Rt2Bn6Kp9Wd4Hs1"}',
        r"C:\work\ask-before-deleting-any-files",
    ],
)
def test_code_that_only_names_a_key_is_kept(text):
    assert redacted([text]) == [text]


def test_a_pattern_for_telephone_numbers_leaves_a_response_readable():
    kept = {"created": 1790000000, "model": "claude-sonnet-4-5-20250929", "embedding": [-0.0123456789, 0.9876543210]}
    assert redacted(kept | {"tel": 4155551234}, PHONE) == kept | {"tel": "[redacted]"}
    assert redacted([{"created": 1}, 4155551234, {"values": [4155551234.0]}], PHONE) == [
        {"created": 1},
        "[redacted]",
        {"values": ["[redacted]"]},
    ]
    assert redacted({"created": 123456}, r'"created": \d+') == {"created": "[redacted]"}


def test_a_pattern_for_coordinates_takes_those_near_zero_too():
    assert redacted({"at": [-0.127758, 51.507351]}, r"-?\d+\.\d{5,}") == {"at": ["[redacted]"] * 2}


def test_the_keys_of_package_registries_and_agent_tools_are_known_by_their_shapes():
    for prefix in ["npm_", "pypi-AgE", "tvly-", "lsv2_pt_", "whsec_"]:
        assert redacted([f"use {prefix}{'madeUp0123' * 6} here"]) == ["use [redacted] here"]
    assert redacted([f"SG.{'a' * 22}.{'b' * 43}"]) == ["[redacted]"]


def test_a_credential_is_found_in_a_url_that_leaves_its_slashes_as_they_are():
    known = secrets()
    known.add("madeUp/value+with/signs=")
    assert known.text("?v=madeUp/value%2Bwith/signs%3D") == "?v=[redacted]"


def test_a_match_that_runs_from_a_thought_into_the_answer_shows_in_both():
    parts = [{"text": "12", "thought": True}, {"text": "3"}, {"text": "4 left"}]
    body = b"".join(sse([{"candidates": [{"content": {"parts": [part]}}]} for part in parts]))
    texts = re.findall(rb'"text": ?"(.*?)"', redact_response(body, secrets(r"\d{4}")))
    assert texts == [b"[redacted]", b"[redacted]", b" left"]


def test_deltas_are_joined_without_the_whole_text_that_comes_beside_each():
    def deltas_after_redaction(*deltas):
        choices = [
            {"message": {"role": "assistant", "content": "".join(deltas[:count])}, "delta": {"content": delta}}
            for count, delta in enumerate(deltas, 1)
        ]
        body = redact_response(b"".join(sse([{"choices": [choice]} for choice in choices])), secrets(PHONE))
        return "".join(json.loads(line)["choices"][0]["delta"]["content"] for line in re.findall(rb"{.*", body))

    assert deltas_after_redaction("1", " 2", " 3") == "1 2 3"
    assert deltas_after_redaction("Call 415", "-555", "-1234!") == "Call [redacted]!"


@pytest.mark.parametrize(
    "source", [rf"\d{{3}}-\d{{2}}-\d{{4}}|{EMAIL}", r"([\w.+-]+)@([\w-]+\.)+[a-z]{2,}", rf"(?i:\b(?:id-\d+|{EMAIL}))"]
)
def test_an_email_pattern_among_alternatives_and_groups_has_time_for_a_long_word(source):
    blob = "0123456789abcde+" * 4000
    assert redacted([f"{blob} to bob@x.org"], source) == [f"{blob} to [redacted]"]


def random_pattern(rng, depth=0):
    def item():
        if depth < 2 and rng.random() < 0.3:
            opening = rng.choice(["(", "(?:", "(?i:", "(?=", "(?!"])
            return f"{opening}{random_pattern(rng, depth + 1)})" + rng.choice(["", "", "?", "{2}"])
        return rng.choice([r"\w+", "[a.]+", "[a|(]+?", r"\S{2,}", r"\w*@", r"\b[a.]+", "@", "b", r"\(", r"\b"])

    return "|".join("".join(item() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 2)))


def test_skipping_futile_starts_changes_no_match_of_any_pattern():
    rng = random.Random(0)
    for _ in range(150):
        source = random_pattern(rng)
        patterns = [TimedPattern(source), TimedPattern(_without_futile_starts(source))]
        for _ in range(15):
            text = letters(rng, 12, "aaab..@( ")
            plain, rewritten = ([match.span() for match in each.finditer(text) if match[0]] for each in patterns)
            assert plain == rewritten, (source, text)
