"""Run every part, or those named. `growth:NAME,NAME` runs some rows of that part."""

import sys

from benchmarks import parts
from tests.support.environment import SHARED, isolate

if not SHARED.is_dir():
    sys.exit("The benchmarks read the airline runs from ../shared, which is not beside this checkout.")
isolate()
sys.exit(parts.run_all(parts.choose(sys.argv[1:])))
