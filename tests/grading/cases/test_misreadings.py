"""A pass is `unknown` if it rests on a cell that likely means something else."""

import pytest

from tests.grading.cases.test_cases import HEAD, answered, table_of, verdicts
from tests.support.chat import used
from tracekit.grading.output import warnings


@pytest.mark.parametrize(
    ("check", "cell", "doubtful", "sound"),
    [
        ("reply_mentions_none: [{$case: x}]", "5.0", "It is 5 now.", "It is 6."),
        ("reply_mentions_none: [{$case: x}]", "24,5", "It is 24.5.", "It is 24."),
        ("reply_mentions_none: [{$case: x}]", "1.000", "It is 1,000.", "It is 100."),
        ("reply_not_matches: {$case: x}", "ｓｏｒｒｙ", "Sorry.", "Done."),
        ("not: {reply_equals: {$case: x}}", "ｔｒｕｅ", "true", "false"),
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


SAVED_DATES = ["5/20/2024", "20.05.2024", "20/05/24", "2024/5/20", "20-May-24", "2024-05-20 00:00:00", "5/20/2024 0:00"]


@pytest.mark.parametrize(
    "check",
    [
        "reply_mentions_none: [{$case: x}]",
        "reply_mentions_none: 'on {{x}}'",
        "reply_not_matches: 'on +{{x}}'",
        "does_not_call: {args: {day: {$case: x}}}",
        "does_not_call: {args: {note: {$contains: {$case: x}}}}",
    ],
)
def test_a_forbidden_date_that_a_spreadsheet_reformatted_is_no_pass(tk, check):
    def booked(row, day):
        return answered(f"q-{row}", f"It is on {day}.", used("book", {"day": day, "note": f"for {day}"}))

    for day in ("2024-05-20", "2024-05-21"):
        tk.add(*[booked(row, day) for row in range(len(SAVED_DATES))])
    tk.write("graders/cases.csv", table_of(*SAVED_DATES))
    tk.grader(HEAD + f"checks: [{check}]")
    grading = tk.grade()
    assert verdicts(grading) == ["unknown"] * len(SAVED_DATES) + ["pass"] * len(SAVED_DATES)
    assert "`5/20/2024` doesn't match `2024-05-20`" in grading.selected[0].checks[0].outcome.reason


@pytest.mark.parametrize("kind", ["reply_mentions_all", "reply_matches", "reply_equals"])
def test_an_expected_date_keeps_its_verdict_and_gets_no_warning(tk, kind):
    tk.add(answered("q-0", "5/6/2024"), answered("q-0", "2024-06-05"))
    tk.write("graders/cases.csv", table_of("5/6/2024"))
    tk.grader(HEAD + f"checks: [{kind}: {{$case: x}}]")
    grading = tk.grade()
    assert (verdicts(grading), warnings(grading)) == (["pass", "fail"], [])


@pytest.mark.parametrize(
    ("check", "verdict", "is_warned_of"),
    [
        ("min_reply_chars: {$case: x}", "unknown", True),
        ("call_count: {call: pay, min: {$case: x}}", "unknown", True),
        ("calls_tool: {args: {amount: {$gte: {$case: x}}}}", "unknown", True),
        ("does_not_call: {args: {amount: {$lt: {$case: x}}}}", "unknown", True),
        ("reply_json: {type: number, minimum: {$case: x}}", "unknown", True),
        ("max_reply_chars: {$case: x}", "fail", True),
        ("max_tool_calls: {$case: x}", "pass", True),
        ("calls_tool: {args: {max_fee: {$case: x}}}", "pass", False),
        ("calls_tool: {args: {max_fee: {$near: [{$case: x}, 0.1]}}}", "pass", False),
    ],
)
def test_a_limit_whose_dot_may_separate_thousands_is_doubted(tk, check, verdict, is_warned_of):
    tk.add(answered("q-0", "50", used("pay", {"amount": 50, "max_fee": 1})))
    tk.write("graders/cases.csv", table_of("1.000"))
    tk.grader(HEAD + f"checks: [{check}]")
    grading = tk.grade()
    assert verdicts(grading) == [verdict]
    assert ["may separate thousands" in warning for warning in warnings(grading)] == ([True] if is_warned_of else [])


def test_a_limit_with_a_comma_is_an_error_and_one_in_json_is_a_decimal(tk):
    tk.add(answered("q-0", "50"))
    tk.write("graders/cases.csv", table_of("1,000"))
    tk.grader(HEAD + "checks: [min_reply_chars: {$case: x}, max_reply_chars: {$case: x}]")
    assert [check.verdict for check in tk.grade().selected[0].checks] == ["error", "error"]
    tk.write("graders/cases.jsonl", '{"id": 0, "x": 1.000}')
    tk.grader(HEAD.replace("csv", "jsonl") + "checks: [min_reply_chars: {$case: x}]")
    assert verdicts(tk.grade()) == ["pass"]


@pytest.mark.parametrize(
    ("row", "is_warned_of"),
    [
        ("0,Paris, Texas", True),
        ("0,1,000", True),
        ('0,"Paris, Texas",noted', False),
        ("0, Paris, noted", False),
        ("0,5,100", False),
    ],
)
def test_a_comma_that_may_be_part_of_a_cell_is_warned_of_where_the_rows_have_one_width(tk, row, is_warned_of):
    tk.add(answered("q-0", "Paris, France"))
    tk.write("graders/cases.csv", f"id,x,note\n{row}\n")
    tk.grader(HEAD + "checks: [reply_mentions_all: {$case: x}]")
    is_about_the_comma = ["cases.csv:2: this row has a ','" in warning for warning in warnings(tk.grade())]
    assert is_about_the_comma == ([True] if is_warned_of else [])


@pytest.mark.parametrize("check", ["does_not_call: {edits: '{{x}}'}", "only_edits: ['**', '!{{x}}']"])
def test_a_file_in_a_cell_has_the_slips_of_one_in_the_grader(tk, check):
    edit = used("Write", {"file_path": "src/calc.py", "content": ""})
    tk.add(*[answered(f"q-{row}", "Done.", edit) for row in range(4)])
    tk.write("graders/cases.csv", table_of("calc.py", "src", "src/calc.py", "other.py"))
    tk.grader(HEAD + f"checks:\n  - {check}")
    assert verdicts(tk.grade()) == ["unknown", "unknown", "fail", "pass"]
