"""botocore signs as the client, and again as the upstream that checks."""

import os
import re

import botocore.session
import pytest
from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

from tests.support.dialects import any_dialect
from tracekit.providers.endpoints import in_region

KEY_ID = "AKIAMADEUP0123456789"
SECRET = "made/up+secret/0123456789abcdefghijklmno"
MODEL = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-pro-v1:0"


@pytest.fixture
def bedrock(upstream, monkeypatch, tmp_path):
    answer = any_dialect(upstream)

    async def verifying(request, body):
        names, given = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", request.headers["Authorization"]).groups()
        headers = {name: request.headers[name] for name in names.split(";")}
        signed = AWSRequest(request.method, f"https://{request.host}{request.raw_path}", headers, body)
        signed.context["timestamp"] = request.headers["X-Amz-Date"]
        auth = SigV4Auth(Credentials(KEY_ID, SECRET), "bedrock", "eu-west-1")
        if given != auth.signature(auth.string_to_sign(signed, auth.canonical_request(signed)), signed):
            return web.json_response({"message": "The signature does not match"}, status=403)
        return await answer(request, body)

    upstream.handler = verifying
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return upstream


def converse(proxy, secret=SECRET, text="hi"):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in proxy.variables.items():
            patch.setenv(name, value)
        client = botocore.session.get_session().create_client(
            "bedrock-runtime",
            "eu-west-1",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=secret,
            aws_session_token="made-up-session-token-0123",
            config=Config(retries={"total_max_attempts": 1}),
        )
    events = client.converse_stream(modelId=MODEL, messages=[{"role": "user", "content": [{"text": text}]}])["stream"]
    return "".join(event["contentBlockDelta"]["delta"]["text"] for event in events if "contentBlockDelta" in event)


def test_an_intercepted_signature_holds_without_tracekit_having_the_key(tk, bedrock, recording):
    with recording(intercept=True, bedrock=bedrock.url) as proxy:
        assert converse(proxy) == "Hello."
    assert bedrock.received[0].headers["Host"] == "bedrock-runtime.eu-west-1.amazonaws.com"
    assert tk.transcripts()[0].reply == "Hello." and not proxy.warnings
    assert not re.search(b"MADEUP|made-up-session|123456789012", tk.stored_bytes())


@pytest.mark.parametrize("source", ["variables", "file"])
def test_under_a_base_url_it_signs_again_but_only_for_a_client_with_the_key(
    tk, bedrock, recording, monkeypatch, source
):
    if source == "file":
        profile = f"[work]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}"
        tk.write(os.environ["AWS_SHARED_CREDENTIALS_FILE"], profile)
    else:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    with recording(bedrock=bedrock.url) as proxy:
        assert converse(proxy, text="x" * 2_000_000) == "Hello." and not proxy.warnings
        with pytest.raises(ClientError, match="does not match"):
            converse(proxy, "another secret")
    assert "--intercept" in proxy.warnings[0]


@pytest.mark.parametrize(
    ("provider", "base", "path", "host"),
    [
        ("bedrock", "bedrock-runtime.us-east-1.amazonaws.com", "/", "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("bedrock", "gateway.test", "/", "gateway.test"),
        (
            "vertex",
            "aiplatform.googleapis.com",
            "/v1/projects/p/locations/asia-east1/x",
            "asia-east1-aiplatform.googleapis.com",
        ),
        ("vertex", "aiplatform.googleapis.com", "/v1/projects/p/locations/global/x", "aiplatform.googleapis.com"),
    ],
)
def test_a_public_endpoint_follows_the_requests_region(provider, base, path, host):
    authorization = f"AWS4-HMAC-SHA256 Credential={KEY_ID}/20260101/eu-west-1/bedrock/aws4_request, SignedHeaders=host"
    assert in_region(provider, f"https://{base}", path, authorization) == f"https://{host}"
