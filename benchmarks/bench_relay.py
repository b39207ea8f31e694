"""What recording costs a request, beside mitmdump recording the same load."""

import asyncio
import json
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.harness import TRACEKIT, medians, process_peak_megabytes, python_peer, run
from benchmarks.peers import version
from benchmarks.relay_upstream import CHUNKS
from benchmarks.tables import ratio
from tests.support.chat import said, system, user
from tests.support.environment import KEY, ROOT
from tests.support.workspace import Workspace

CONNECTIONS = (1, 64, 256)
TURNS = 4  # of each conversation
CPU_REQUESTS = 1024
CPU_REPEATS = 3
LATENCY_REQUESTS = 200
LATENCY_REPEATS = 5

_ANSWER = b"".join(CHUNKS)
_HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
_trials = count(1)


class Proxy(NamedTuple):
    """A running recorder: ours, or mitmdump."""

    pid: int
    url: str


async def _converse(client, url):
    """Hold one streamed conversation, which is a run of its own. Return the milliseconds to each first chunk."""
    trial = next(_trials)
    headers = _HEADERS | {"X-Tracekit-Scenario": "load", "X-Tracekit-Trial": str(trial)}
    messages = [system("You are an airline's agent. Follow the policy. " * 40)]
    waits = []
    for turn in range(TURNS):
        messages.append(user(f"Question {turn} about reservation {trial}. " * 5))
        body = json.dumps({"model": "gpt-4o", "stream": True, "messages": messages}).encode()
        began = time.perf_counter()
        async with client.post(f"{url}/v1/chat/completions", data=body, headers=headers) as response:
            first = await response.content.readany()
            waits.append((time.perf_counter() - began) * 1000)
            assert first + await response.read() == _ANSWER
        messages.append(said("Your reservation is changed, and the difference is refunded. " * 3))
    return waits


async def _load(url, connections, requests):
    """Send that many requests over that many connections. Return the milliseconds to each first chunk."""
    waits = []
    # All connections draw on this one iterator.
    conversations = iter(range(requests // TURNS))

    async def work(client):
        for _ in conversations:
            waits.extend(await _converse(client, url))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        await asyncio.gather(*(work(client) for _ in range(connections)))
    return waits


def _cpu_seconds(pid):
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def _cpu_ms_a_request(proxy, connections):
    before = _cpu_seconds(proxy.pid)
    asyncio.run(_load(proxy.url, connections, CPU_REQUESTS))
    return (_cpu_seconds(proxy.pid) - before) * 1000 / CPU_REQUESTS


def _first_chunk_ms(url):
    return statistics.median(asyncio.run(_load(url, 1, LATENCY_REQUESTS)))


@contextmanager
def _started(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def _mitmdump(program, scratch, upstream):
    """Start mitmdump, and wait until it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-q", "--mode", f"reverse:{upstream}@127.0.0.1:{port}", "-w", scratch / "flows"]
    command += ["--set", f"confdir={scratch / 'mitm'}", "-s", ROOT / "benchmarks/relay_mitm_addon.py"]
    # It prints a traceback for each connection that is open when it is stopped.
    with _started(command, stderr=subprocess.DEVNULL) as process:
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, "mitmdump did not start"
            time.sleep(0.005)
        yield Proxy(process.pid, f"http://127.0.0.1:{port}")


def _seconds_to_start_mitmdump(program, scratch, upstream):
    began = time.perf_counter()
    with _mitmdump(program, scratch, upstream):
        return time.perf_counter() - began


def _seconds_before_the_command(scratch, upstream):
    print_the_time = [sys.executable, "-ISc", "import time; print(time.time())"]
    command = [*TRACEKIT, "record", "--upstream", f"openai={upstream}/v1", "--", *print_the_time]
    began = time.time()
    return float(run(command, scratch, statuses=[0]).stdout) - began


def _cpu_rows(ours, theirs):
    timers = {
        (proxy, connections): partial(_cpu_ms_a_request, proxy, connections)
        for connections in CONNECTIONS
        for proxy in (ours, theirs)
    }
    cpu = dict(zip(timers, medians(*timers.values(), times=CPU_REPEATS), strict=True))
    for connections in CONNECTIONS:
        what = f"CPU time to record a request, {connections} at a time, against mitmdump"
        yield ratio(what, cpu[ours, connections], cpu[theirs, connections], "ms")
    most = CONNECTIONS[-1]
    what = f"CPU time to record a request, {most} at a time, against 1 at a time"
    yield ratio(what, cpu[ours, most], cpu[ours, 1], "ms")


def _latency_row(ours, theirs, upstream):
    timers = [partial(_first_chunk_ms, url) for url in (upstream, ours.url, theirs.url)]
    direct_ms, our_ms, their_ms = medians(*timers, times=LATENCY_REPEATS)
    what = "Delay added to a response's first chunk, against mitmdump"
    return ratio(what, our_ms - direct_ms, their_ms - direct_ms, "ms")


def _rows_under_load(program, scratch, upstream):
    workspace = Workspace(scratch)
    sent = LATENCY_REPEATS * LATENCY_REQUESTS + CPU_REPEATS * len(CONNECTIONS) * CPU_REQUESTS
    with (
        workspace.standing("--upstream", f"openai={upstream}/v1") as recorder,
        _mitmdump(program, scratch, upstream) as theirs,
    ):
        ours = Proxy(recorder.process.pid, f"{recorder.url}/openai")
        rows = [_latency_row(ours, theirs, upstream), *_cpu_rows(ours, theirs)]
        peaks = [process_peak_megabytes(proxy.pid) for proxy in (ours, theirs)]
        rows.append(ratio(f"Memory while recording {sent:,} requests, against mitmdump", *peaks, "MB"))
    # The figures count only if both recorded everything.
    assert workspace.rows("select sum(model_calls) from runs where complete") == [(sent,)]
    assert (scratch / "flows").read_bytes().count(b"data: [DONE]") >= sent
    return rows


def measure(scratch):
    programs = python_peer("mitmproxy", "mitmproxy")
    mitmdump = programs / "mitmdump"
    with _started([sys.executable, "-m", "benchmarks.relay_upstream"], cwd=ROOT, stdout=subprocess.PIPE) as model:
        upstream = f"http://127.0.0.1:{int(model.stdout.readline())}"
        yield from _rows_under_load(mitmdump, scratch, upstream)
        seconds = medians(
            partial(_seconds_before_the_command, scratch, upstream),
            partial(_seconds_to_start_mitmdump, mitmdump, scratch, upstream),
        )
    what = f"Time before `record` starts its command, against the start of mitmdump {version(programs, 'mitmproxy')}"
    yield ratio(what, *seconds)
