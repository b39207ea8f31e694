"""A verifier that exits with 0 doesn't pass if its own output shows that this means nothing."""

import pytest

from tracekit.record.empty_passes import why_pass_is_empty

UNITTEST_NONE = "\n" + "-" * 70 + "\nRan 0 tests in 0.000s\n\nOK\n"
CARGO = "running {0} tests\n\ntest result: ok. {0} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n\n"
GO_NONE = "?   \texample.com/calc\t[no test files]\nok  \texample.com/calc/add\t0.002s [no tests to run]\n"


@pytest.mark.parametrize(
    "output",
    [
        UNITTEST_NONE,
        "ss\n2 skipped, 1 warning in 0.02s\n",
        "========= 1 skipped in 0.02s =========\n",
        "1..0\n# tests 0\n# suites 0\n# pass 0\n# fail 0\n",
        "\n  0 passing (1ms)\n",
        "No tests found, exiting with code 0\n",
        "Ran 2 tests in 0.000s\n\nOK (skipped=2)\n",
        "Test Suites: 1 skipped, 0 of 1 total\nTests:       2 skipped, 2 total\n",
        "Test Suites: 1 passed, 1 total\nTests:       1 skipped, 1 todo, 2 total\n",
        " Test Files  1 skipped (1)\n      Tests  1 skipped | 1 todo (2)\n",
        " Test Files  1 passed (1)\n      Tests  1 skipped (1)\n",
        CARGO.format(0),
        GO_NONE,
    ],
)
def test_a_runner_that_ran_no_tests_shows_nothing(output):
    assert why_pass_is_empty("./test.sh", output) == "exited with 0, but ran no tests"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("grep -q x a.py", ""),
        ("pytest", "1 passed, 2 skipped in 0.02s\n"),
        ("python -m unittest; pytest", UNITTEST_NONE + "=== 3 passed in 0.1s ===\n"),
        ("cargo test", CARGO.format(2) + CARGO.format(0)),
        ("go test ./...", GO_NONE + "ok  \texample.com/calc/sub\t(cached)\n"),
        ("go test -cover ./...", GO_NONE + "ok  \texample.com/calc/e2e\t0.011s\tcoverage: [no statements]\n"),
        ("python -m unittest", "Ran 12 tests in 0.000s\n\nOK (skipped=1)\n"),
        ("jest", "Test Suites: 1 passed, 1 total\nTests:       1 skipped, 1 passed, 2 total\n"),
        ("npm test && playwright test", "No tests found, exiting with code 0\n\n  3 passed (1.2s)\n"),
        ("! pytest", "1 failed in 0.02s\n"),
        ("pytest; rm -r build || true", "1 passed in 0.02s\n"),
        ("cargo test || true", CARGO.format(2)),
    ],
)
def test_any_other_pass_stands(command, output):
    assert why_pass_is_empty(command, output) is None


@pytest.mark.parametrize("ending", ["|| true", "||:", "|| exit 0\n", "&& echo PASS || echo 'it broke'"])
def test_an_ending_that_always_succeeds_does_not_hide_failed_tests(ending):
    assert "`||`" in why_pass_is_empty(f"pytest {ending}", "F\n1 failed, 2 passed in 0.02s\n")


def test_such_a_verifier_leaves_its_check_unknown(tk, calc):
    calc.grader({"verifier_passes": True}, verifier="echo 1 skipped in 0.01s")
    tk("run", status=3)
    assert calc.checks() == [("unknown", "the verifier exited with 0, but ran no tests: 1 skipped in 0.01s")]
