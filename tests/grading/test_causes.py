"""Causes, the titles that tell runs and checks apart, --check, and the line that points to `fix`."""

import io
import json

import pytest

import tracekit
from tests.support.chat import run, said, used, user
from tracekit.advice.fix.edits.repairs import _EDIT_MAKERS
from tracekit.core.errors import TracekitError
from tracekit.grading import reasons
from tracekit.grading.agreement import EDITABLE_KINDS
from tracekit.grading.causes import find_causes
from tracekit.project.selection import Selection
from tracekit.reports import formats
from tracekit.reports.compare.figures import make_comparison
from tracekit.reports.report.figures import make_report

PAY_TEN = """
    scenario: '*'
    checks:
      - name: pays
        calls_match: {expected: [{tool: pay, args: {amount: 10}}]}
"""
HINT = "tracekit fix"


def pays(amount, scenario="s", **fields):
    return run(user("Pay."), used("pay", {"amount": amount}), said("Done."), scenario=scenario, **fields)


def silent(scenario="s", **fields):
    return run(user("Pay."), said("No."), scenario=scenario, **fields)


def written(command, result, format="text"):
    stream = io.BytesIO()
    formats.writer(command, format)(result, stream)
    return stream.getvalue().decode()


def grade_text(tk, **selection):
    return written("grade", tk.grade(**selection))


# Causes


def test_every_output_gives_the_same_causes(tk):
    tk.grader(PAY_TEN)
    first, second, third, mute, _ = tk.add(pays(11, "a"), pays(12, "a"), pays(13, "b"), silent("c"), pays(10, "c"))

    runs = json.loads(written("grade", tk.grade(), "json"))["runs"]
    by_run = {one["id"]: one["checks"][0]["cause"] for one in runs}
    wrong, missing = by_run[first.id], by_run[mute.id]
    assert list(by_run.values()) == [wrong, wrong, wrong, missing, None]
    assert wrong == "pay: wrong amount" != missing
    assert dict(tk.rows("SELECT run, cause FROM verdicts")) == by_run
    assert [one.causes for one in tracekit.grade().runs] == [{"pays": wrong}] * 3 + [{"pays": missing}, {}]

    report = make_report(tk.project)
    assert json.loads(written("report", report, "json"))["causes"] == [
        {"cause": wrong, "check": "pays", "runs": 3, "examples": [first.id, third.id, second.id]},
        {"cause": missing, "check": "pays", "runs": 1, "examples": [mute.id]},
    ]
    assert grade_text(tk).startswith(
        f"Causes of 4 failed runs\n  3  {wrong}  pays in 2 scenarios  e.g. {first.short_id}\n"
    )
    assert f"  3  {wrong}  pays in 2 scenarios\n     a #1 {first.short_id}  " in written("report", report)
    assert f"- 3 · {wrong} · pays in 2 scenarios" in written("report", report, "markdown")


def test_causes_on_known_gaps_come_last(tk):
    tk.grader(PAY_TEN.replace("'*'", "a\n    known_gap: later"), "a.yaml")
    tk.grader(PAY_TEN.replace("'*'", "b"), "b.yaml")
    tk.add(pays(11, "a"), pays(12, "a"), silent("b"))
    assert [(cause.runs, cause.on_known_gaps) for cause in find_causes(tk.grade())] == [(1, 0), (2, 2)]
    assert "pays in a, a known gap" in grade_text(tk)


def test_counting_causes_words_no_reason_and_the_text_words_those_that_it_shows(tk, monkeypatch):
    tk.grader(PAY_TEN)
    tk.add(*[pays(100 + number, f"s{number % 200}") for number in range(800)])
    grading = tk.grade()
    worded = []
    evaluate = reasons.evaluate_again
    monkeypatch.setattr(reasons, "evaluate_again", lambda *arguments: worded.append(1) or evaluate(*arguments))
    assert [cause.runs for cause in find_causes(grading)] == [800]
    assert not worded
    written("grade", grading)
    assert 0 < len(worded) <= 3


def test_a_report_shows_both_of_two_long_values(tk):
    tk.grader(f"scenario: s\nchecks: [{{calls_tool: {{args: {{amount: {'b' * 90}}}}}}}]")
    tk.add(pays("a" * 90))
    lines = [line for line in written("report", make_report(tk.project)).splitlines() if "amount is" in line]
    assert lines
    assert all(line.endswith(f'expected "{"b" * 90}"') for line in lines)


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def test_a_narrow_terminal_breaks_no_word_of_a_cause_or_a_reason(tk, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("NO_COLOR", "1")
    tk.grader(PAY_TEN)
    first, _ = tk.add(pays("gift-card-number-one", "a"), pays(12, "b"))
    stream = Terminal()
    formats.writer("grade", "text")(tk.grade(), stream)
    text = stream.getvalue().decode()
    assert f"  2  pay: wrong amount\n     pays in 2 scenarios  e.g. {first.short_id}\n" in text
    assert f'{first.short_id}\n    pay: amount is\n    "gift-card-number-one", expected 10\n' in text


# Titles


def test_runs_that_share_a_title_show_their_model_or_recording(tk):
    tk.grader(PAY_TEN)
    tk.add(pays(11, model="big"), pays(14, "alone", model="big"), name="monday")
    tk.add(pays(12, model="big"), name="tuesday")
    tk.add(pays(13, model="small"), name="friday")
    text = grade_text(tk, every_run=True)
    for title in ("s #1 (big, monday) ", "s #1 (big, tuesday) ", "s #1 (small) "):
        assert title in text
    assert "alone #1 (" not in text
    assert "s #1 (tuesday) " in grade_text(tk, every_run=True, model="big")
    assert "s #1 (" not in grade_text(tk)

    tk.grader(PAY_TEN.replace("10", "12"))
    assert "✓ pass  s #1 (big, tuesday) " in grade_text(tk)
    assert "| s (older) | 1 (big, tuesday) |" in written("grade", tk.grade(), "markdown")


def test_checks_that_share_a_name_show_their_scenario(tk):
    tk.add(pays(11, "a"), pays(12, "b"))
    tk.grader(PAY_TEN.replace("'*'", "a"), "a.yaml")
    assert "pays fails 1 run  " in grade_text(tk)
    tk.grader(PAY_TEN.replace("'*'", "b"), "b.yaml")
    text = grade_text(tk)
    assert "pays fails 1 run in a  " in text
    assert "pays in b  added" in text


# --check

TWO_GRADERS = """
    - scenario: gated
      pass_if: 1/2
      checks: [{name: pays, calls_tool: pay}]
    - scenario: other
      checks: [{name: says-done, reply_matches: Done}, {max_tool_calls: 5}, {max_tool_calls: 0}]
"""


def test_check_narrows_to_the_runs_that_fail_it(tk):
    tk.grader(TWO_GRADERS)
    _, unpaid, paid, mute = tk.add(pays(1, "gated"), silent("gated"), pays(1, "other"), silent("other"))
    assert [one["id"] for one in tk.json("list", "--check", "pays")] == [unpaid.id]
    assert [one.run.id for one in tracekit.runs(check="max_tool_calls#2")] == [paid.id]
    grades = tracekit.grade(check="says-done")
    assert ([one.run.id for one in grades.runs], grades.exit_status) == ([mute.id], 1)

    with pytest.raises(TracekitError, match="no grader has the check 'says-dome'; did you mean 'says-done'"):
        tracekit.grade(check="says-dome")
    nothing = tk.grade(check="max_tool_calls")
    assert (nothing.exit_status, nothing.why_empty) == (3, "no run fails the check 'max_tool_calls'")


def test_check_never_turns_a_red_suite_green(tk):
    tk.grader(TWO_GRADERS)
    tk.add(pays(1, "gated"), silent("gated"), silent("other"))
    assert tk.grade(check="pays", scenario="gated").exit_status == 0  # the passing trial still has its vote
    assert tk.grade(check="pays").exit_status == 3
    assert "--check leaves out failures" in grade_text(tk, check="pays")
    assert "<error" in written("grade", tk.grade(check="pays"), "junit")


def test_check_does_not_hide_a_regression_from_against_or_compare(tk):
    tk.add(silent("old"), *[pays(1, trial=trial) for trial in range(1, 9)], name="a")
    tk.add(run(user("Pay!"), said("No."), scenario="old"), *[silent(trial=trial) for trial in range(1, 9)], name="b")
    old = "- {scenario: old, checks: [{name: old, calls_tool: pay}]}\n"
    tk.write("before/main.yaml", old)
    tk.grader(old + "- {scenario: s, checks: [{calls_tool: pay}]}\n")
    assert tk.grade(against="before", check="old").exit_status == 3
    assert make_comparison(tk.project, "a", "b").exit_status == 1
    assert make_comparison(tk.project, "a", "b", Selection(check="old")).exit_status == 3


def test_audit_narrows_by_check_unless_it_measures_one(tk):
    tk.grader(PAY_TEN)
    tk.add(pays(10, facts={"reward": 1}), pays(11, facts={"reward": 0}))
    truth = tk.json("audit", "--truth", "fact:reward", "--check", "pays")["truth"]
    assert (truth["both_pass"], truth["both_fail"]) == (1, 1)
    assert tk("audit", "--check", "pays").returncode != 2


# The line that points to `fix`


@pytest.mark.parametrize(
    ("amounts", "is_shown"),
    [
        ([11, 11, 11, 10, 10], True),
        ([11, 11, 11, 12, 13], True),
        ([11, 11, 11, 10, 10, 10], False),
        ([11, 11], False),
        ([11, 12, 13], False),
    ],
)
def test_fix_is_suggested_where_three_runs_agree_and_outnumber_the_passes(tk, amounts, is_shown):
    tk.grader(PAY_TEN)
    tk.add(*[pays(amount, trial=trial) for trial, amount in enumerate(amounts, 1)])
    assert grade_text(tk).count(HINT) == int(is_shown)
    assert (HINT in grade_text(tk, verdict="fail")) == is_shown
    assert HINT not in written("grade", tk.grade(), "markdown") + written("report", make_report(tk.project))


@pytest.mark.parametrize(
    "grader",
    [
        "{scenario: s, checks: [{calls_tool: refund, contract: true}]}",
        "{scenario: s, known_gap: later, checks: [{calls_tool: refund}]}",
        "{scenario: s, checks: [{does_not_call: pay}]}",
        "{scenario: s, checks: [{reply_json: {type: object}}]}",
        "{scenario: s, checks: [{any: [{replies: false}, {reply_json: {type: object}}]}]}",
    ],
)
def test_fix_is_not_suggested_for_what_consensus_cannot_change(tk, grader):
    tk.grader(grader)
    tk.add(*[pays(11, trial=trial) for trial in (1, 2, 3)])
    assert tk.grade().failed == 3
    assert HINT not in grade_text(tk)


def test_the_hint_knows_the_same_kinds_as_fix():
    assert _EDIT_MAKERS.keys() == EDITABLE_KINDS


def test_older_runs_count_towards_agreement_while_a_current_one_shares_it(tk):
    tk.grader(PAY_TEN)
    for model in ("m1", "m2", "m3"):
        tk.add(pays(11, model=model), name=model)
    assert "`tracekit fix`" in grade_text(tk)
    assert "`tracekit fix --model 'm*'`" in grade_text(tk, model="m*")
    assert HINT not in grade_text(tk, recording="m3")
    tk.add(pays(10), name="mended")
    assert HINT not in grade_text(tk)


def test_the_runs_that_a_list_leaves_out_are_shown_by_the_command_that_it_names(tk):
    tk.add(*(pays(amount) for amount in range(11, 18)))
    tk.grader(PAY_TEN)
    assert "and 4 more; `tracekit grade --check pays` lists them" in grade_text(tk)
    listed = grade_text(tk, check="pays")
    assert all(f"amount is {amount}," in listed for amount in range(11, 18))
    assert "more" not in listed
