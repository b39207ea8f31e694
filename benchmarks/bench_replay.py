"""Replaying the airline traffic, beside vcrpy, with the same client."""

import os
from contextlib import closing
from pathlib import Path
from statistics import median

from aiohttp import web

from benchmarks import airline
from benchmarks.harness import TRACEKIT, python_peer, run
from benchmarks.peers import version
from benchmarks.tables import ratio
from tests.support.upstream import Upstream

CLIENT = Path(__file__).with_name("replay_client.py")
REPEATS = 3


def write_requests(path, traffic):
    path.write_bytes(b"\n\n".join(b"\n".join(requests) for requests in traffic))


def measure(scratch):
    programs = python_peer("vcrpy", "vcrpy", "urllib3")
    client = [programs / "python", CLIENT]
    traffic = [dict(airline.exchanges(one)) for one in airline.runs()]
    answers = {request: answer for exchanges in traffic for request, answer in exchanges.items()}
    write_requests(scratch / "all.txt", traffic)
    write_requests(scratch / "tenth.txt", traffic[::10])

    async def handler(request, body):
        return web.Response(body=answers[body], content_type="application/json")

    def through_tracekit(command, name, *options):
        arguments = [command, "--store", name, *options, "--", *client, f"{name}.txt"]
        return run([*TRACEKIT, *arguments], scratch, statuses=[0], env=env)

    def through_vcrpy():
        return run([*client, "all.txt", "vcr"], scratch, statuses=[0], env=env)

    with closing(Upstream()) as upstream:
        upstream.handler = handler
        env = os.environ | {"OPENAI_BASE_URL": f"{upstream.url}/v1"}
        for name in ("all", "tenth"):
            # As one run, so that every request is looked up among all the others.
            through_tracekit("record", name, "--scenario", "airline")
        through_vcrpy()

    # The upstream has closed, so neither can do anything but replay.
    ours, theirs, tenths = [], [], []
    for _ in range(REPEATS):
        ours.append(through_tracekit("replay", "all"))
        theirs.append(through_vcrpy())
        tenths.append(through_tracekit("replay", "tenth"))

    requests = sum(len(exchanges) for exchanges in traffic)
    what = f"Replaying {requests:,} requests, against vcrpy {version(programs, 'vcrpy')}"
    yield ratio(what, median(one.seconds for one in ours), median(one.seconds for one in theirs))
    what = "Time to replay one of those requests, against one from a recording a tenth of the size"
    yield ratio(what, median(float(one.stdout) for one in ours), median(float(one.stdout) for one in tenths), "ms")
