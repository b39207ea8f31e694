"""Each client's traffic goes where the client would have sent it."""

import pytest
from aiohttp import web

from tests.support.upstream import Says, anthropic_body
from tracekit.providers.endpoints import in_region, resolve_upstreams, upstream_url
from tracekit.providers.hosts import Site, route

CONFIG = """
[default]
region = eu-west-1
[profile plain]
endpoint_url = http://127.0.0.1:1
[profile split]
endpoint_url = http://127.0.0.1:1
services = mine
[services mine]
bedrock_runtime =
  endpoint_url = http://127.0.0.1:2
[profile strict]
region = us-west-2
use_fips_endpoint = true
endpoint_url = http://127.0.0.1:1
ignore_configured_endpoint_urls = true
"""
IRELAND = "https://bedrock-runtime.eu-west-1.amazonaws.com"
GENERAL = {"AWS_ENDPOINT_URL": "http://127.0.0.1:3"}
SPECIFIC = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "http://127.0.0.1:4"}
IGNORE = {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}
CALL_CLAUDE = """
import anthropic
client = anthropic.{}
client.messages.create(model="claude-x", max_tokens=9, messages=[{{"role": "user", "content": "Hi"}}])
"""


@pytest.mark.parametrize(
    ("environ", "url"),
    [
        ({}, IRELAND),
        ({"AWS_DEFAULT_REGION": "cn-north-1"}, "https://bedrock-runtime.cn-north-1.amazonaws.com.cn"),
        ({"AWS_PROFILE": "plain"}, "http://127.0.0.1:1"),
        ({"AWS_PROFILE": "split"}, "http://127.0.0.1:2"),
        ({"AWS_PROFILE": "split"} | GENERAL, "http://127.0.0.1:3"),
        (GENERAL | SPECIFIC, "http://127.0.0.1:4"),
        (GENERAL | SPECIFIC | IGNORE, IRELAND),
        ({"AWS_PROFILE": "strict"}, "https://bedrock-runtime-fips.us-west-2.amazonaws.com"),
    ],
)
def test_bedrock_is_where_boto3_finds_it(tk, environ, url):
    tk.write(".aws/config", CONFIG)
    assert resolve_upstreams({}, {"HOME": str(tk.path)} | environ)["bedrock"] == url


def test_an_sdk_that_ignores_endpoints_obeys_only_the_proxys(tk):
    show = tk.script("import os\nprint([os.environ[name] for name in sorted(os.environ) if name.startswith('AWS_')])")
    done = tk("record", "--", *show, env={"HOME": str(tk.path)} | GENERAL | IGNORE)
    assert done.stdout.startswith("['', 'http://127.0.0.1:") and "/bedrock', 'false']" in done.stdout


@pytest.mark.parametrize(
    ("value", "url"),
    [
        (":8000", "http://127.0.0.1:8000"),
        ("::", "http://[::]:11434"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("[::1]", "http://[::1]:11434"),
        (' "box" ', "http://box:11434"),
        ("box/llm/", "http://box:11434/llm"),
        ("box:66000", "http://box:11434"),
        ("https://box", "https://box"),
        ("http://:8000", "http://127.0.0.1:8000"),
        ("ollama.com", "https://ollama.com"),
        ("tcp://box:1", None),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(value, url):
    assert resolve_upstreams({}, {"OLLAMA_HOST": value}).get("ollama") == url


@pytest.mark.parametrize(
    ("provider", "client", "path"),
    [
        ("bedrock", "AnthropicBedrock(aws_region='us-east-1', api_key='made-up')", "/model/claude-x/invoke"),
        (
            "vertex",
            "AnthropicVertex(region='us-east5', project_id='p', access_token='made-up')",
            "/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-x:rawPredict",
        ),
        ("anthropic-foundry", "AnthropicFoundry(api_key='made-up')", "/v1/messages"),
    ],
)
def test_anthropics_cloud_clients_are_recorded(tk, upstream, provider, client, path):
    async def answer(request, body):
        return web.json_response(anthropic_body(Says("Hello.")))

    upstream.handler = answer
    command = tk.script(CALL_CLAUDE.format(client))
    tk("record", "--upstream", f"{provider}={upstream.url}", "--", *command, env={"HOME": str(tk.path)}, status=0)
    assert [received.path for received in upstream.received] == [path]
    assert tk.transcripts()[0].reply == "Hello."


def test_anthropics_cloud_clients_keep_their_own_hosts_and_regions():
    upstreams = resolve_upstreams({}, GENERAL)
    assert upstreams["anthropic-bedrock"] == "https://bedrock-runtime.us-east-1.amazonaws.com"
    signed = "Credential=K/20260101/eu-west-1/bedrock/aws4_request"
    assert in_region("anthropic-bedrock", upstreams["anthropic-bedrock"], "/", signed) == IRELAND

    path = "/v1/projects/p/locations/us-east5/x"
    base = in_region("anthropic-vertex", upstreams["anthropic-vertex"], path, "")
    assert upstream_url("anthropic-vertex", base, path) == f"https://us-east5-aiplatform.googleapis.com{path}"
    assert route(Site("https", "aiplatform.googleapis.com", 443), path, upstreams).provider == "vertex"
