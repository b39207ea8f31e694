import os
import subprocess
import sys

import pytest

# In a process of its own, since the pool doesn't fork beside the threads that other tests leave.
PRELUDE = """
import os
from tracekit.core.workers import local_pool
from tracekit.core.errors import FileError, TracekitError
def attempt(work):
    try:
        print(list(local_pool(work, range(9), 60)))
    except TracekitError as error:
        print(error)
"""

pytestmark = pytest.mark.skipif(os.cpu_count() < 2, reason="there is only one core")


def printed(source):
    return subprocess.run([sys.executable, "-c", PRELUDE + source], capture_output=True, text=True, timeout=60).stdout


def test_results_come_in_order_from_several_processes():
    source = "import time\ndef work(n):\n    time.sleep(0.1)\n    return n, os.getpid(), 'x' * 2**21\n"
    source += "found = list(local_pool(work, range(9), 60))\n"
    assert (
        printed(source + "print([one[0] for one in found], len({one[1] for one in found}) > 1)")
        == f"{list(range(9))} True\n"
    )


def test_quick_jobs_that_go_in_batches_are_each_done_once_and_in_order():
    assert printed("print(list(local_pool(abs, range(101), 1)))") == f"{list(range(101))}\n"


def test_a_workers_error_reaches_the_caller():
    source = "def work(n):\n    if n == 1:\n        raise FileError('a.trace', 3, 'bad')\nattempt(work)"
    assert printed(source) == "a.trace:3: bad\n"


def test_a_worker_that_dies_is_an_error_and_not_a_shorter_list():
    assert printed("def work(n):\n    if n == 1:\n        os._exit(0)\nattempt(work)").startswith(
        "a worker process died"
    )


def test_a_worker_ends_though_a_job_left_an_executor_open():
    source = """
from concurrent.futures import ProcessPoolExecutor
from functools import cache
@cache
def executor():
    return ProcessPoolExecutor(1)
def work(n):
    return executor().submit(abs, -n).result()
attempt(work)
"""
    assert printed(source) == f"{list(range(9))}\n"


def test_a_workers_death_is_noticed_while_its_child_lives():
    source = """
reading, writing = os.pipe()
def work(n):
    if os.fork() == 0:
        os.close(writing)
        os.read(reading, 1)  # until the program has ended
    os._exit(0)
attempt(work)
"""
    assert printed(source).startswith("a worker process died")


def test_a_worker_that_is_interrupted_while_it_starts_goes_on():
    source = """
import multiprocessing.util, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
multiprocessing.util.register_after_fork(os, lambda _: signal.raise_signal(signal.SIGINT))
attempt(abs)
"""
    assert printed(source) == f"{list(range(9))}\n"
