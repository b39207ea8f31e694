"""Tests that an import whose segments are written by worker processes stores all of its runs or none."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from tests.importers.samples import lines
from tests.support.chat import run, said, user
from tracekit.core.workers import usable_cores

# The import runs in a process of its own, since workers aren't forked beside the threads that other tests leave.
PRELUDE = """
import multiprocessing, os, signal, sys
from tracekit import cli
from tracekit.store import segment, writer

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
writer.ROLL_BYTES = 200_000

def in_workers(fault):
    seal = segment.Segment.seal
    segment.Segment.seal = lambda self: fault() if multiprocessing.parent_process() else seal(self)
"""
RUNS = 200
# A segment's worth of these is larger than a pipe's buffer.
LINES = lines([run(user("Count. " * 2000), said(str(number))) for number in range(RUNS)])

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="there is only one core")


def import_command(tk, setup, path):
    return [*tk.script(f"{PRELUDE}\n{setup}\ncli.main()"), "import", path]


def run_import(tk, setup=""):
    tk.write("runs.jsonl", LINES)
    return subprocess.run(import_command(tk, setup, "runs.jsonl"), capture_output=True, text=True, timeout=60)


def trace_files(tk):
    return [path for path in tk.path.rglob("*") if ".trace" in path.name]


@contextmanager
def unfinished_import(tk):
    """Yield an importer that is waiting for more input, and its workers."""
    command = import_command(tk, "", "-")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as importer:
        try:
            importer.stdin.write(LINES)
            importer.stdin.flush()
            wait_until(lambda: len(trace_files(tk)) > 2)
            workers = psutil.Process(importer.pid).children()
            assert workers
            yield importer, workers
        finally:
            importer.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_keep_the_runs_in_order(tk):
    assert run_import(tk).returncode == 0
    assert len(trace_files(tk)) > 10
    assert [transcript.reply for transcript in tk.transcripts()] == [str(number) for number in range(RUNS)]


def test_an_import_that_fits_one_segment_starts_no_pool(tk):
    setup = "from tracekit.importing import batches; batches.process_pool = None; writer.ROLL_BYTES = 10**9"
    assert run_import(tk, setup).returncode == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [("os._exit(0)", "a worker process died"), ("open('missing/file')", "missing/file: No such file")],
)
def test_a_failing_worker_leaves_nothing(tk, fault, message):
    finished = run_import(tk, f"in_workers(lambda: {fault})")
    assert finished.returncode == 2
    assert f"nothing was imported: {message}" in finished.stderr
    assert not trace_files(tk)


def test_ctrl_c_leaves_nothing(tk):
    with unfinished_import(tk) as (importer, workers):
        os.killpg(importer.pid, signal.SIGINT)
        importer.stdin.close()
        assert importer.wait(60) == 130
        assert b"Traceback" not in importer.stderr.read()
    assert all(map(has_ended, workers))
    assert not trace_files(tk)


def test_a_killed_importer_leaves_no_worker_to_hold_the_lock(tk):
    with unfinished_import(tk) as (importer, workers):
        importer.kill()
    wait_until(lambda: all(map(has_ended, workers)))
    assert not tk.project.store.files()
    assert run_import(tk).returncode == 0
