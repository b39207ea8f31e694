"""Recording through HTTPS_PROXY, with --intercept."""

import base64
import os
import ssl
from pathlib import Path

import aiohttp
import httpx
import pytest
import trustme
from aiohttp import web

from tests.support.chat import user
from tests.support.dialects import any_dialect
from tests.support.raw import dial, read_all, read_head, serving, tunnelling
from tests.support.upstream import Says, Upstream, openai_stream, send_chunks

ASKED = {"model": "gpt-4o", "messages": [user("hi")]}


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A model behind TLS, whose authority the user trusts through one variable only."""
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "api.groq.com", "model.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "own-ca.pem")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "own-ca.pem"))
    server = Upstream(context)
    yield server
    server.close()


def trusting(proxy):
    return ssl.create_default_context(cafile=proxy.variables["SSL_CERT_FILE"])


def through(proxy):
    return httpx.Client(proxy=proxy.variables["HTTPS_PROXY"], verify=trusting(proxy), trust_env=False)


def issuer(response):
    certificate = response.extensions["network_stream"].get_extra_info("ssl_object").getpeercert()
    return dict(pair for [pair] in certificate["issuer"])["organizationName"]


def test_a_command_that_ignores_base_urls_is_recorded_and_the_authority_goes_with_it(tk, secure):
    agent = tk.script(f"""
        import json, os, urllib.request
        urllib.request.urlopen("{secure.url}/api/v1/chat/completions", json.dumps({ASKED}).encode()).read()
        print(os.environ["SSL_CERT_FILE"], "PRIVATE" in open(os.environ["SSL_CERT_FILE"]).read())
    """)
    done = tk(
        "record", "--intercept", "--scenario", "s", "--upstream", f"own={secure.url}/api/v1", "--", *agent, status=0
    )
    bundle, has_a_key = done.stdout.split()
    assert (Path(bundle).exists(), has_a_key, secure.received[0].path) == (False, "False", "/api/v1/chat/completions")
    assert [(one.provider, one.path) for one in tk.exchanges()] == [("own", "/chat/completions")]
    assert (tk.transcripts()[0].reply, tk.transcripts()[0].run.complete) == ("Hello.", True)


def test_a_providers_public_host_leads_to_its_upstream_and_headers_label_the_run(tk, upstream, recording):
    with recording(intercept=True, groq=f"{upstream.url}/v1") as proxy, through(proxy) as client:
        for url in (
            "api.openai.com/v1/chat/completions",
            "api.anthropic.com/v1/messages",
            "api.groq.com/openai/v1/chat/completions",
        ):
            assert (
                issuer(client.post(f"https://{url}", json=ASKED, headers={"X-Tracekit-Scenario": url[4:8]}))
                == "tracekit"
            )
    assert [one.path for one in upstream.received] == ["/v1/chat/completions", "/v1/messages", "/v1/chat/completions"]
    assert {read.run.scenario: read.reply for read in tk.transcripts()} == dict.fromkeys(
        ["open", "anth", "groq"], "Hello."
    )


def test_any_other_host_is_tunnelled_unread_and_still_trusted(tk, secure, recording):
    secure.handler = lambda request, body: send_chunks(request, [body])
    data = os.urandom(3_000_000)
    with recording(intercept=True) as proxy, through(proxy) as client:
        response = client.post(f"{secure.url}/v1/chat/completions", content=data)
        assert response.content == data and issuer(response) != "tracekit"
    assert not tk.exchanges()


def test_both_go_out_through_the_users_own_proxy(tk, secure, recording, monkeypatch):
    heads = []
    with serving(tunnelling(heads, secure.url)) as corporate:
        monkeypatch.setenv("HTTPS_PROXY", corporate.replace("//", "//me:p%40ss@"))
        with recording(intercept=True) as proxy, through(proxy) as client:
            for host in ("api.groq.com", "model.test"):
                assert client.post(f"https://{host}/v1/chat/completions", json=ASKED).status_code == 200
    assert [head.split()[1] for head in heads] == ["api.groq.com:443", "model.test:443"]
    assert all(base64.b64encode(b"me:p@ss").decode() in head for head in heads)
    assert [one.upstream for one in tk.exchanges()] == ["https://api.groq.com"]


def test_no_proxy_spares_a_host_the_users_proxy_but_not_the_recording(tk, secure, recording, monkeypatch, dead_url):
    monkeypatch.setenv("HTTPS_PROXY", dead_url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,.corp.test,.openai.com")
    with recording(intercept=True, own=secure.url) as proxy, through(proxy) as client:
        assert client.post(f"{secure.url}/chat/completions", json=ASKED).status_code == 200
    assert proxy.variables["NO_PROXY"] == ".corp.test" and len(tk.exchanges()) == 1


def test_an_upstream_that_the_user_does_not_trust_is_refused(tk, secure, recording, monkeypatch):
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS")
    with recording(openai=secure.url) as proxy:
        response = httpx.post(f"{proxy.url}/openai/v1/chat/completions", json=ASKED)
    assert (response.status_code, secure.received) == (502, []) and "CERTIFICATE_VERIFY_FAILED" in response.text


def test_it_is_no_open_proxy_and_says_when_a_client_does_not_trust_it(tk, secure, recording):
    with recording(intercept=True, own=secure.url) as proxy:
        for line in (f"CONNECT {secure.url[8:]}", f"GET {secure.url}/"):
            with dial(proxy.url) as connection:
                connection.sendall(f"{line} HTTP/1.1\r\nProxy-Authorization: Basic eDp5\r\n\r\n".encode())
                assert read_head(connection).startswith(b"HTTP/1.1 407")
        with pytest.raises(httpx.ConnectError):
            httpx.get(secure.url, proxy=proxy.variables["HTTPS_PROXY"], verify=ssl.create_default_context())
        httpx.get(proxy.url[:-32], verify=False)
    assert not secure.received and "may not trust" in proxy.warnings[0]


def test_base_urls_still_work_even_for_a_client_that_sends_them_to_the_proxy(tk, upstream, recording):
    with recording(intercept=True) as proxy, through(proxy) as client:
        url = proxy.variables["OPENAI_BASE_URL"] + "/chat/completions"
        assert [one.post(url, json=ASKED).status_code for one in (httpx, client, client)] == [200] * 3
    assert len(tk.exchanges()) == 3


def test_a_client_that_names_a_whole_https_url_in_place_of_a_tunnel_is_served(tk, secure, recording):
    async def plain(request, body):
        return web.Response(text=request.path_qs)

    secure.handler = plain
    for upstreams in ({}, {"own": secure.url}):
        with recording(intercept=True, **upstreams) as proxy, dial(proxy.url) as connection:
            login = base64.b64encode(f"tracekit:{proxy.url[-32:]}".encode()).decode()
            head = f"GET {secure.url}/a?b HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic {login}\r\n\r\n"
            connection.sendall(head.encode())
            assert read_all(connection).endswith(b"\r\n\r\n/a?b")
        assert len(tk.exchanges()) == len(upstreams) and "Proxy-Authorization" not in secure.received[-1].headers


def test_a_cut_is_still_a_cut_inside_tls(tk, secure, recording):
    async def cutting(request, body):
        response = await send_chunks(request, openai_stream(Says("One two three"))[:2])
        request.transport.close()
        return response

    secure.handler = cutting
    with (
        recording(intercept=True, own=secure.url) as proxy,
        through(proxy) as client,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        client.post(f"{secure.url}/chat/completions", json=ASKED)
    assert (tk.transcripts()[0].reply, tk.exchanges()[0].transfer) == ("One t", "cut")


async def test_a_websocket_is_intercepted_too(tk, secure, recording):
    secure.handler = any_dialect(secure)
    with recording(intercept=True, openai=f"{secure.url}/v1") as proxy:
        options = {"proxy": proxy.variables["HTTPS_PROXY"], "ssl": trusting(proxy)}
        async with (
            aiohttp.ClientSession() as client,
            client.ws_connect("wss://api.openai.com/v1/responses", **options) as socket,
        ):
            await socket.send_json({"type": "response.create", "model": "gpt-4o", "input": "x" * 3_000_000})
            while (await socket.receive_json())["type"] != "response.completed":
                pass
    assert (tk.transcripts()[0].reply, tk.exchanges()[0].method) == ("Hello.", "WS")
