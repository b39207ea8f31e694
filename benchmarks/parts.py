"""The parts of the benchmark, and running them in turn.

A part is a module `bench_NAME` whose `measure(scratch)` yields rows. Tables go to stdout, and all else to stderr.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from benchmarks.tables import Failure, Page

TOPICS = {
    "Re-grading": ["regrade", "cases"],
    "Peers": ["peers"],
    "Recording and replay": ["relay", "store", "function", "replay"],
    "Importing": ["import"],
    "Large stores": ["large_store", "report"],
    "Browsing": ["browse", "draft"],
    "Growth": ["growth"],
    "Fixes": ["fix"],
    "Learnt graders": ["learn"],
}


class Part(NamedTuple):
    name: str
    topic: str
    measure: Callable  # is given an empty folder, and yields rows and failures


def choose(requests):
    """Return the parts that are asked for, or all of them."""
    topic_of = {name: topic for topic, names in TOPICS.items() for name in names}
    parts = []
    for request in requests or topic_of:
        name, _, rows = request.partition(":")
        if name not in topic_of:
            sys.exit(f"unknown benchmark {name!r}; there are: {', '.join(topic_of)}")
        arguments = rows.split(",") if rows else []
        parts.append(Part(request, topic_of[name], partial(_measure, name, arguments)))
    return parts


def _measure(name, arguments, scratch):
    return import_module(f"benchmarks.bench_{name}").measure(scratch, *arguments)


def run_all(parts):
    """Print each part's rows when it is done, and return the exit status."""
    page = Page()
    failed = []
    began = time.monotonic()
    for part in parts:
        part_began = time.monotonic()
        for result in _results(part):
            if isinstance(result, Failure):
                failed.append(result.what)
                print(f"{result.what} failed:\n{result.traceback}", file=sys.stderr)
            else:
                page.print_row(part.topic, result)
        print(f"{part.name} took {time.monotonic() - part_began:.0f} s", file=sys.stderr)

    print(f"In all, {(time.monotonic() - began) / 60:.1f} minutes.", file=sys.stderr)
    if failed:
        print(f"These failed: {'; '.join(failed)}", file=sys.stderr)
        return 1
    return 0


def _results(part):
    """Run a part. If it raises an exception, the rows that it had measured are kept."""
    results = []
    with tempfile.TemporaryDirectory(prefix="tracekit-bench-", ignore_cleanup_errors=True) as scratch:
        try:
            for result in part.measure(Path(scratch)):
                results.append(result)
        except Exception:
            results.append(Failure.current(part.name))
    return results
