"""A long run of the fuzzer. `python -m tests.fuzz [TIMES [SEED]]` runs that many times the cases of the tests."""

import sys
import traceback

from tests.fuzz.running import run_case
from tests.fuzz.targets import TARGETS
from tests.support.environment import isolate

isolate()
times = int(sys.argv[1]) if len(sys.argv) > 1 else 20
seed = sys.argv[2] if len(sys.argv) > 2 else "long"
failed_places = set()  # only the first failure at each line of code is printed
for target, cases in TARGETS.items():
    failures = 0
    for case in range(cases * times):
        try:
            run_case(target, f"{seed}-{case}")
        except Exception as error:
            failures += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = (frame.filename, frame.lineno)
            if place not in failed_places:
                failed_places.add(place)
                traceback.print_exception(error, limit=-3, chain=False)
    print(f"{target.__name__}: {cases * times:,} cases, {failures:,} failures", flush=True)
sys.exit(1 if failed_places else 0)
