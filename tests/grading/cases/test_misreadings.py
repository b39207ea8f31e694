"""A pass is `unknown` if it rests on a cell that likely means something else."""

import pytest

from tests.grading.cases.test_cases import HEAD, answered, table_of, verdicts
from tests.support.chat import used


@pytest.mark.parametrize(
    ("check", "cell", "doubtful", "sound"),
    [
        ("reply_mentions_none: [{$case: x}]", "5.0", "It is 5 now.", "It is 6."),
        ("reply_matches: {$case: x, as: pattern}", "Lima|", "Cusco.", "Lima."),
    ],
)
def test_a_pass_that_a_cell_gives_too_easily_is_unknown(tk, check, cell, doubtful, sound):
    tk.add(answered("q-0", doubtful), answered("q-1", sound))
    tk.write("graders/cases.csv", table_of(cell, cell))
    tk.grader(HEAD + f"checks: [{check}]")
    assert verdicts(tk.grade()) == ["unknown", "pass"]


def test_a_forbidden_glob_in_a_cell_is_doubted_until_it_is_read_as_one(tk):
    tk.add(answered("q-0", "Done.", used("Write", {"file_path": "tests/a.py", "content": ""})))
    tk.write("graders/cases.csv", table_of("tests/**"))
    for value, verdict in {"{$case: x}": "unknown", "{$case: x, as: pattern}": "fail"}.items():
        tk.grader(HEAD + f"checks: [does_not_call: {{edits: {value}}}]")
        assert verdicts(tk.grade()) == [verdict]
