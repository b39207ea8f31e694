"""A pool of workers on other machines, through Dask. They read the store themselves."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tracekit.core.errors import TracekitError
from tracekit.core.version import __version__
from tracekit.core.workers import Job, Pool, Result

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
# A job takes over the garbage collector, `sys.path` and standard output, and holds the GIL anyway.
_one_job_at_a_time = threading.Lock()


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise TracekitError(
            "--cluster needs Dask: `pip install distributed`, which is tracekit's `cluster` extra"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise TracekitError(f"can't reach a Dask scheduler at {address}: {error}") from None

    def pool(work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            # The scheduler gives a dead worker's jobs to another.
            futures = [client.submit(partial(_work, __version__, work, job), pure=False) for job in jobs]
            # Each is dropped once it is read, which frees its result on the worker.
            futures.reverse()
            while futures:
                yield futures.pop().result()
        except TimeoutError:
            raise TracekitError(f"no worker joined the cluster at {address} within {_WORKER_SECONDS} s") from None
        except KilledWorker:
            raise TracekitError("every worker that took one shard of the store died; memory may have run out") from None

    with client:
        yield pool


def _work(version: str, work: Callable[[Job], Result], job: Job) -> Result:
    if version != __version__:
        raise TracekitError(f"a worker has tracekit {__version__}, and this is {version}; install the same on all")
    with _one_job_at_a_time:
        return work(job)
