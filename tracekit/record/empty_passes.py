"""A verifier may exit with 0 although its output shows that it tested nothing, or that its tests failed."""

import re

# The start of the line in which a test runner sums up.
_SUMMARIES_OF_NO_TESTS = (
    r"=* ?\d+ skipped(?:, \d+ (?:deselected|warnings?))* in \d",  # pytest
    r"Ran 0 tests in ",  # unittest
    r"Ran (?P<count>\d+) tests? in .*\n\nOK \(skipped=(?P=count)\)",
    r"[#ℹ] pass 0$",  # node --test
    r" *0 passing ",  # Mocha
    r"No (?:tests|test files) found, exiting with code 0",  # Jest and Vitest
    r" *Tests:? +(?:\d+ (?:skipped|todo)[,| ]+)+(?:\d+ total|\(\d+\))$",
    r"test result: ok\. 0 passed",  # cargo test
    r"(?:\?|ok) +\t.*\[no (?:test files|tests to run)\]$",  # go test
)
_SUMMARIES_OF_SOME_TESTS = (
    # Most runners say this. Jest and Vitest also say it of files, even of one in which no test ran.
    r"(?! *Test (?:Suites|Files)).*\b[1-9]\d* pass(?:ed|ing)\b",
    r"Ran \d+ tests? in ",  # unittest
    r"[#ℹ] pass [1-9]",  # node --test
    r"ok +\t",  # go test
)
_RAN_NONE = re.compile("|".join(f"^{summary}" for summary in _SUMMARIES_OF_NO_TESTS), re.MULTILINE)
_RAN_SOME = re.compile("|".join(f"^{summary}" for summary in _SUMMARIES_OF_SOME_TESTS), re.MULTILINE)
_ALWAYS_SUCCEEDS = re.compile(r"\|\|\s*(?:true|:|exit 0|echo [^|&;\n]*)[;\s]*\Z")
_FAILED_TESTS = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors? in \d)|^FAIL(?:ED)?\b|^[#ℹ] fail [1-9]|no tests ran in \d", re.MULTILINE
)


def why_pass_is_empty(command: str, output: str) -> str | None:
    """Say why a verifier's status of 0 shows nothing, in words that follow "the verifier"."""
    if _ALWAYS_SUCCEEDS.search(command) and _FAILED_TESTS.search(output):
        return "reported a failure, but the `||` at its end makes it exit with 0"
    rest, empty_summaries = _RAN_NONE.subn("", output)
    if empty_summaries and not _RAN_SOME.search(rest):
        return "exited with 0, but ran no tests"
    return None
