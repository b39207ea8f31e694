"""Measuring the time and memory of whole processes, and installing peers."""

import os
import re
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


class Finished(NamedTuple):
    """A process that has ended."""

    seconds: float
    stdout: str


def run(command, cwd=None, statuses=(0, 1, 3), watch=None, **options):
    """Run and time a command, which must exit with one of `statuses`. `watch` is given the process, in a thread."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err, **options
        )
        if watch:
            threading.Thread(target=watch, args=[process], daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - began
        out.seek(0)
        err.seek(0)
        if process.returncode not in statuses:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{err.read()[-3000:]}")
        return Finished(seconds, out.read())


def tracekit_seconds(folder, *arguments):
    return run([*TRACEKIT, *arguments], folder).seconds


def medians(*timers, times=5):
    """Call each timer in turn, several times over, so that a drift in the machine's speed hits all alike."""
    samples = [[timer() for timer in timers] for _ in range(times)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def peak_megabytes(command, cwd=None):
    """Return the peak memory of a command and its workers together, counting shared pages once.

    Watching slows the command, so it is never also timed.
    """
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


def process_peak_megabytes(pid):
    """Return a running process's peak memory. Where there is no /proc, its present memory has to do."""
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return psutil.Process(pid).memory_info().rss / 2**20
    kilobytes = re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]
    return int(kilobytes) / 1024


def python_peer(name, *requirements):
    """Install a peer in an environment of its own, once, and give that environment's `bin`."""
    folder = PEERS / name
    if not (folder / ".installed").exists():
        run([sys.executable, "-m", "venv", folder], statuses=[0])
        run([folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements], statuses=[0])
        (folder / ".installed").touch()
    return folder / "bin"
