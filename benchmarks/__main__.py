"""Run every `bench_*` module, or those named, and print one table. `growth:PART,PART` runs some of that one."""

import pkgutil
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.support.environment import SHARED, isolate

NAMES = [one.name[6:] for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.name.startswith("bench_")]


def main():
    if unknown := {"growth" if name.startswith("growth:") else name for name in sys.argv[1:]} - set(NAMES):
        sys.exit(f"unknown benchmark {unknown.pop()!r}; there are: {', '.join(NAMES)}")
    if not SHARED.is_dir():
        sys.exit("The benchmarks read the airline runs from ../shared, which is not beside this checkout.")
    isolate()
    rows = []
    for wanted in sys.argv[1:] or NAMES:
        name, *parts = re.split("[:,]", wanted)
        with tempfile.TemporaryDirectory(prefix="tracekit-bench-") as scratch:
            for row in import_module(f"benchmarks.bench_{name}").measure(Path(scratch), *parts):
                print(row, file=sys.stderr)
                rows.append(row)
    print("| what | measured | target | holds |\n|---|---|---|---|", *rows, sep="\n")


main()
