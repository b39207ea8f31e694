"""The options that say where the proxy listens and how clients reach it."""

import os
import shutil
import subprocess

import httpx
import pytest

from tests.support.chat import user
from tests.support.workspace import TRACEKIT

TOKEN = "a-fixed-token-0123456789"
HAS_NAMESPACES = shutil.which("ip") and shutil.which("nsenter") and os.system("unshare -rn true 2>/dev/null") == 0


def test_a_fixed_address_and_token_go_to_a_private_env_file(tk, upstream):
    with tk.standing() as first:
        listen = first.url.split("/")[2]
    with tk.standing(
        "--listen", listen, "--env-file", "proxy.env", env=os.environ | {"TRACEKIT_TOKEN": TOKEN}
    ) as proxy:
        written = dict(line.split("=", 1) for line in (tk.path / "proxy.env").read_text().splitlines())
        httpx.post(written["OPENAI_BASE_URL"] + "/chat/completions", json={"model": "m", "messages": [user(TOKEN)]})
    assert written == proxy.variables and proxy.url == f"http://{listen}/{TOKEN}"
    assert (tk.path / "proxy.env").stat().st_mode & 0o777 == 0o600
    assert tk.transcripts()[0].reply == "Hello." and TOKEN.encode() not in tk.stored_bytes()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--listen", "localhost"], "takes HOST:PORT"),
        (["--token", "short"], "16 or more"),
        (["--advertise", "host:80"], "takes a host"),
        (["--env-file", "no/such.env"], "no such folder"),
        (["--token", TOKEN, "--repeat", 2, "--jobs", 2], "need --jobs 1"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_stored(tk, options, complaint):
    assert complaint in tk("record", *options, "--", "true", status=2).stderr and not (tk.path / "traces").exists()


@pytest.mark.skipif(not HAS_NAMESPACES, reason="network namespaces can't be made here")
def test_a_client_in_another_network_namespace_is_recorded(tk):
    """Both namespaces are the test's own, so the machine's network is left as it is."""
    tk.write(
        "container.sh",
        """
        set -e
        ip link add inner type veth peer name outer netns $1
        ip address add 10.9.0.2/24 dev inner && ip link set inner up
        nsenter -t $1 -n sh -c 'ip address add 10.9.0.1/24 dev outer && ip link set outer up'
        exec env -i $(cat proxy.env) "$2" -c 'if True:
            import os, urllib.request
            urllib.request.urlopen(os.environ["TRACEKIT_URL"] + "/facts", b"{\\"from\\": \\"inside\\"}")'
        """,
    )
    options = ["--scenario", "s", "--listen", "0.0.0.0:8787", "--advertise", "10.9.0.1", "--env-file", "proxy.env"]
    container = ["sh", "-c", 'unshare -n sh container.sh $PPID "$0"', TRACEKIT[0]]
    subprocess.run(["unshare", "-rn", *TRACEKIT, "record", *options, "--", *container], check=True, timeout=60)
    assert tk.transcripts()[0].facts == {"from": "inside"}
