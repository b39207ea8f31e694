"""The short run of the fuzzer, with fixed seeds."""

import pytest

from tests.fuzz.running import run_case
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_spoiled_input_gives_no_traceback_and_no_hang(target, tk):
    for case in range(TARGETS[target]):
        run_case(target, f"short-{case}")
