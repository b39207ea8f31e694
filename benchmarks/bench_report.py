"""The size of the HTML report of 20,000 runs, most of which fail."""

from benchmarks import airline
from benchmarks.harness import tracekit_seconds
from benchmarks.tables import figure

RUNS = 20_000


def measure(scratch):
    airline.copy_project(scratch, RUNS)
    seconds = tracekit_seconds(scratch, "report", "-o", "report.html")
    page = (scratch / "report.html").read_bytes()
    assert b"are left out" in page
    yield figure(f"The HTML report of {RUNS:,} runs", f"{len(page) / 1e6:.1f} MB, written in {seconds:.1f} s")
