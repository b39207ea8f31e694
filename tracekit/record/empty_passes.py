"""A verifier may exit with 0 although its output shows that it tested nothing, or that its tests failed."""

import re
from typing import NamedTuple


class _Runner(NamedTuple):
    """Patterns for the start of the line in which a test runner sums up."""

    ran_none: str
    ran_some: str


_RUNNERS = {
    "pytest": _Runner(r"=* ?\d+ skipped(?:, \d+ (?:deselected|warnings?))* in \d", r"=* ?(?:\d+ \w+, )*\d+ passed"),
    "unittest": _Runner(r"Ran 0 tests in ", r"Ran [1-9]\d* tests? in "),
    "node --test": _Runner(r"[#ℹ] pass 0$", r"[#ℹ] pass [1-9]"),
    "mocha": _Runner(r" *0 passing ", r" *[1-9]\d* passing "),
    "jest, vitest": _Runner(r"No (?:tests|test files) found, exiting with code 0", r" *Tests:? .*\b[1-9]\d* passed"),
    "cargo test": _Runner(r"test result: ok\. 0 passed", r"test result: ok\. [1-9]"),
    "go test": _Runner(r"(?:\?|ok) +\t.*\[no (?:test files|tests to run)\]$", r"ok +\t.*[^\]\n]$"),
}
_RAN_NONE = re.compile("|".join(f"^{runner.ran_none}" for runner in _RUNNERS.values()), re.MULTILINE)
_RAN_SOME = re.compile("|".join(f"^{runner.ran_some}" for runner in _RUNNERS.values()), re.MULTILINE)
_ALWAYS_SUCCEEDS = re.compile(r"\|\|\s*(?:true|:|exit 0|echo [^|&;\n]*)[;\s]*\Z")
_FAILED_TESTS = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors? in \d)|^FAIL(?:ED)?\b|^[#ℹ] fail [1-9]|no tests ran in \d", re.MULTILINE
)


def why_pass_is_empty(command: str, output: str) -> str | None:
    """Say why a verifier's status of 0 shows nothing, in words that follow "the verifier"."""
    if _ALWAYS_SUCCEEDS.search(command) and _FAILED_TESTS.search(output):
        return "reported a failure, but the `||` at its end makes it exit with 0"
    if _RAN_NONE.search(output) and not _RAN_SOME.search(output):
        return "exited with 0, but ran no tests"
    return None
