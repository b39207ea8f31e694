"""Importing chat runs into an empty store, beside the plain script that only reads them."""

import shutil

from benchmarks import airline
from benchmarks.harness import TRACEKIT, medians, peak_megabytes, run
from benchmarks.tables import memory, ratio

FEW = 2_000
MANY = 20_000


def measure(scratch):
    few = airline.write_runs(scratch / "few.jsonl", FEW)
    many = airline.write_runs(scratch / "many.jsonl", MANY)

    def import_seconds(source):
        shutil.rmtree(scratch / "traces", ignore_errors=True)
        return run([*TRACEKIT, "import", source], scratch, statuses=[0]).seconds

    few_seconds, many_seconds, plain_seconds = medians(
        lambda: import_seconds(few),
        lambda: import_seconds(many),
        lambda: airline.run_plain_script(many).seconds,
        times=3,
    )
    yield ratio(f"Importing {MANY:,} runs, against the plain script", many_seconds, plain_seconds)
    yield ratio(f"Importing {MANY:,} runs, against {FEW:,}", many_seconds, few_seconds)

    shutil.rmtree(scratch / "traces")
    yield memory(f"Memory to import {MANY:,} runs", peak_megabytes([*TRACEKIT, "import", many], scratch))
    counted = run([*TRACEKIT, "sql", "select count(*) from runs", "--format", "csv"], scratch, statuses=[0])
    assert counted.stdout.split()[-1] == str(MANY), counted.stdout
