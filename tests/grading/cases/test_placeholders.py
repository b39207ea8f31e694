"""A placeholder that nothing fills never passes silently."""

import pytest

from tests.grading.cases.test_cases import HEAD, answered, verdicts
from tests.support.chat import used
from tracekit.grading.output import warnings

MISTYPED = [
    "{word}",
    "{ Word }",
    "{{word}",
    "{{{word}}}",
    "{{.word}}",
    "{word!r}",
    "{row.word}",
    "${word}",
    "$word",
    "$(word)",
    "$case: word",
    "{$case: word}",
    "<word>",
    "<%= word %>",
    "%(word)s",
    "%word%",
    "[[word]]",
    "{{id}} is {word}",
]


@pytest.fixture
def leak(tk):
    """A run that says and sends the word in its row."""
    tk.add(answered("q-a", "It is Lima.", used("send", {"to": {"city": "Lima"}})))
    tk.write("graders/cases.csv", "id,word\na,Lima\n")
    return tk


def check_verdicts(grading):
    return [check.verdict for check in grading.selected[0].checks]


def test_a_mistyped_placeholder_for_a_column_is_unknown_and_is_warned_of(leak):
    leak.grader(HEAD + "checks:\n" + "".join(f"  - reply_mentions_none: ['{text}']\n" for text in MISTYPED))
    grading = leak.grade()
    assert dict(zip(MISTYPED, check_verdicts(grading), strict=True)) == dict.fromkeys(MISTYPED, "unknown")
    advice = 'nothing fills `{word}`, so it is plain text; to use the column, write `"{{word}}"`'
    assert advice in grading.selected[0].checks[0].outcome.reason
    assert f"main.yaml:4: {advice}" in "\n".join(warnings(grading))
    assert sum("nothing fills" in warning for warning in warnings(grading)) == len(MISTYPED)


@pytest.mark.parametrize(
    "checks",
    [
        "checks: [does_not_call: {args: {to: {city: $word}}}]",
        "checks: [does_not_call: {args: {to: {city: {word}}}}]",
        "checks: [does_not_call: {args: {$contains: {'<word>': 1}}}]",
        "checks: [not: {any: [reply_matches: 'is <word>']}]",
        "when: [reply_mentions_all: ['{word}']]\nchecks: [replies: false]",
    ],
)
def test_it_is_found_in_any_check_and_at_any_depth(leak, checks):
    leak.grader(HEAD + checks)
    assert verdicts(leak.grade()) == ["unknown"]


def test_what_is_filled_or_is_meant_as_text_keeps_its_verdict_and_gets_no_warning(leak):
    expected = {
        "reply_mentions_none: ['{{ Word }}']": "fail",
        "reply_mentions_none: ['{name}', '$5', '<b>']": "pass",
        """reply_mentions_none: ['{{"{{"}}word}}']""": "pass",
        "reply_not_matches: '<word>{{word}}</word>'": "pass",
        r"reply_matches: 'is (?P<word>\w+)'": "pass",
        "{reply_mentions_none: ['{word}'], as_written: true}": "pass",
        "{all: [reply_mentions_none: ['{word}']], as_written: true}": "pass",
    }
    leak.grader(HEAD + "checks:\n" + "".join(f"  - {check}\n" for check in expected))
    grading = leak.grade()
    assert (check_verdicts(grading), warnings(grading)) == (list(expected.values()), [])


def test_a_run_that_has_the_very_text_shows_that_it_was_meant(tk):
    tk.add(answered("q-a", "<word>Lima"))
    tk.write("graders/cases.csv", "id,word\na,Lima\n")
    tk.grader(HEAD + "checks: [reply_mentions_all: ['<word>'], reply_mentions_none: ['<word>']]")
    assert check_verdicts(tk.grade()) == ["pass", "fail"]


def test_a_column_that_a_table_gains_changes_the_stored_verdict(leak):
    leak.grader(HEAD.replace(".csv", ".jsonl") + "checks: [reply_mentions_none: ['{word}']]")
    for row, verdict in {'{"id": "a"}': "pass", '{"id": "a", "Word": "Lima"}': "unknown"}.items():
        leak.write("graders/cases.jsonl", row)
        assert verdicts(leak.grade()) == [verdict]


def test_a_grader_without_cases_may_forbid_a_template_and_is_only_warned(tk):
    tk.add(answered("s", "Dear Ann"), answered("s", "Dear {{name}}"))
    tk.grader("scenario: s\nchecks:\n  - reply_mentions_none: ['{{name}}']")
    grading = tk.grade()
    [warning] = warnings(grading)
    assert verdicts(grading) == ["pass", "fail"]
    assert "main.yaml:3: nothing fills `{{name}}`" in warning

    tk.grader("scenario: s\nchecks:\n  - {reply_mentions_none: ['{{name}}'], as_written: true}")
    assert warnings(tk.grade()) == []


def test_a_rubric_without_cases_is_warned_of(tk):
    tk.add(answered("s", "Lima"))
    tk.grader("scenario: s\nchecks:\n  - judge: {rubric: 'Is it {{answer}}?'}")
    [warning] = warnings(tk.grade())
    assert "main.yaml:3: nothing fills `{{answer}}`" in warning


def test_a_grader_that_forgot_cases_is_unknown_if_another_graders_table_has_the_column(leak):
    leak.grader("scenario: q-*\nchecks: [reply_mentions_none: ['{{word}}'], reply_mentions_none: ['{{name}}']]")
    assert check_verdicts(leak.grade()) == ["pass", "pass"]
    leak.write("graders/other.yaml", HEAD + "checks: [replies: true]")
    assert check_verdicts(leak.grade()) == ["unknown", "pass", "pass"]


@pytest.mark.parametrize(
    ("stimulus", "count"),
    [
        ("function: agent.py:ask\narguments: {q: '{word}'}", 1),
        ("function: agent.py:ask\narguments: {q: {word}}", 1),
        ("command: [ask, '{{id}}', '--word=$word']", 1),
        ("script: {turns: ['Where is <word>?']}", 1),
        ("function: agent.py:ask\narguments: {template: 'Say {word}, {name}', word: '{{word}}'}", 0),
        ("command: [sh, -c, 'ask {{id}} $WORD']", 0),
    ],
)
def test_a_mistyped_placeholder_in_a_stimulus_is_warned_of(leak, stimulus, count):
    leak.grader(f"{HEAD}{stimulus}\nchecks: [replies: true]")
    assert sum("nothing fills" in warning for warning in warnings(leak.grade())) == count


def test_a_run_warns_of_a_mistyped_placeholder_before_anything_is_paid_for(leak):
    leak.grader(HEAD + "command: [ask, '{{id}}', '{word}']\nchecks: [replies: true]")
    assert "main.yaml:3: nothing fills `{word}`" in leak("run", "--dry-run", status=0).stderr


def test_a_run_is_refused_if_the_agent_would_get_only_a_mistyped_placeholder(leak):
    other = "\n---\nscenario: other\ncommand: ask\nchecks: [replies: true]"
    leak.grader(HEAD + "command: [ask, '{word}']\nchecks: [replies: true]" + other)
    assert "main.yaml:3: the agent would get no cell of its row: nothing fills `{word}`" in leak("run", status=2).stderr
    leak("run", "--scenario", "other", "--dry-run", status=0)


def test_a_reference_to_a_patterns_group_is_no_placeholder(leak):
    leak.grader(HEAD + r"checks: [reply_not_matches: '(?P<word>\w{4}) \g<word>']")
    assert check_verdicts(leak.grade()) == ["pass"]
