import pytest


@pytest.fixture
def outcomes(tk):
    """Grade runs with one check, and give its outcome on each."""

    def grade(check, *runs):
        stored = tk.add(*runs)
        tk.grader(f"scenario: s\nchecks:\n  - {check}")
        return [result.checks[0].outcome for result in tk.results(stored)]

    return grade


@pytest.fixture
def verdicts(outcomes):
    return lambda check, *runs: [outcome.verdict for outcome in outcomes(check, *runs)]
