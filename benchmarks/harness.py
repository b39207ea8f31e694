"""Timing whole processes, and the rows of the table."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.environment import ROOT

TRACEKIT = [str(Path(sys.executable).with_name("tracekit"))]
PEERS = Path(os.environ.get("BENCH_PEERS", ROOT / ".venv-peers"))


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    holds: bool | None = None

    def __str__(self):
        return (
            f"| {self.what} | {self.measured} | {self.target} | { {True: 'yes', False: 'NO', None: ''}[self.holds] } |"
        )


def ratio(what, ours, theirs, at_most, unit="s"):
    measured = f"{ours / theirs:.2f}x ({ours:.3g} {unit} against {theirs:.3g} {unit})"
    return Row(what, measured, f"≤ {at_most:g}x", ours / theirs <= at_most)


def memory(what, megabytes, at_most):
    return Row(what, f"{megabytes:.0f} MB", f"≤ {at_most} MB", megabytes <= at_most)


class Ran(NamedTuple):
    seconds: float
    stdout: str


def run(command, cwd=None, statuses=(0, 1, 3), watch=None, **options):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=out, stderr=err, **options)
        if watch:
            threading.Thread(target=watch, args=[process], daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - began
        out.seek(0), err.seek(0)
        if process.returncode not in statuses:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{err.read()[-3000:]}")
        return Ran(seconds, out.read())


def medians(*timers, times=5):
    """Call each timer in turn, several times over, so that a drift in the machine's speed hits all alike."""
    samples = [[timer() for timer in timers] for _ in range(times)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def peak_megabytes(command, cwd=None):
    """Of a process and its workers together, counting shared pages once. It is never also timed."""
    peak = 0

    def watch(process):
        nonlocal peak
        while process.returncode is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                usages = [one.memory_full_info() for one in (parent, *parent.children(recursive=True))]
                peak = max(peak, sum(getattr(usage, "pss", usage.rss) for usage in usages))
            time.sleep(0.01)

    run(command, cwd, watch=watch)
    return peak / 2**20


def python_peer(name, *requirements):
    """Install a peer in an environment of its own, once, and give that environment's `bin`."""
    folder = PEERS / name
    if not (folder / ".installed").exists():
        run([sys.executable, "-m", "venv", folder], statuses=[0])
        run([folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements], statuses=[0])
        (folder / ".installed").touch()
    return folder / "bin"
