"""`init --from-passing` writes a first grader from the runs whose verdicts are known."""

import pytest
import yaml

from tests.support.chat import asks, run, said, used, user
from tracekit.advice.audit import audit
from tracekit.advice.learning.graders import learn_graders
from tracekit.advice.learning.separating import separating_checks
from tracekit.advice.truth import known_verdicts
from tracekit.grading.pins import Pin
from tracekit.project.selection import Selection

NOT_AN_ERROR = {"$not": {"$matches": r"^\W*error\b(?![./-]\w|\W: ?(null|none|false|0\b|\W\W\s*[,}]))"}}


def trial(ok, *steps, reply="That is all done for you.", scenario="s"):
    return run(user("Please see to A17."), *steps, said(reply), scenario=scenario, facts={"ok": ok})


def learn(tk, *runs, **selection):
    """Learn from these runs, and check what must hold of any learnt grader."""
    tk.add(*runs)
    learning = learn_graders(tk.project, Selection(**selection), "fact:ok")
    grading = tk.grade()
    truths = known_verdicts(grading, "fact:ok")
    missed = {run.id for grader in learning.graders.values() for run in grader.missed}
    for result in grading.graded:
        if result.run.id in truths and result.run.complete:
            assert result.verdict == ("pass" if result.run.id in missed else truths[result.run.id])
    report = audit(grading)
    assert {finding.kind for finding in report.findings} <= {"passes-on-silence", "passes-on-other-reply"}
    assert all(check.can_fail for check in report.checks)
    return learning


def checks(learning, scenario="s"):
    return yaml.safe_load(learning.paths[scenario].read_text())["checks"]


def exactly(tool, *arguments):
    return {"calls_match": {"only": tool, "expected": [{"tool": tool, "args": one} for one in arguments]}}


def test_the_action_is_learnt_without_what_is_incidental(tk):
    def pay(cents, number):
        arguments = {
            "order": "A17",
            "cents": cents,
            "note": f"sorry about it {'!' * number}",
            "key": f"req-88{number}",
            "at": f"2025-03-01T10:15:2{number}Z",
            "epoch": 1740824120 + number,
        }
        return [*used("t1", {"order": "A17"}, {"cents": 500}), *used("t2", arguments)]

    learning = learn(tk, trial(True, pay(500, 1)), trial(False, pay(600, 2)), trial(False))
    assert checks(learning) == [exactly("t2", {"order": "A17", "cents": 500})]
    assert "# Holds on the passing run; fails 2 of 2 failing runs." in learning.graders["s"].text


@pytest.mark.parametrize(("first", "second"), [("T-101", "T-102"), (48213, 48214), ("qwxzk", "hjvbn")])
def test_an_id_that_a_tool_made_up_is_left_out_and_that_tool_is_no_look_up(tk, first, second):
    def steps(ticket, owner):
        return [*used("t1", {"queue": "ops"}, {"id": ticket}), *used("t2", {"id": ticket, "owner": owner})]

    learning = learn(tk, trial(True, steps(first, "ann")), trial(False, steps(second, "bob")), trial(False))
    expected = [{"tool": "t1", "args": {"queue": "ops"}}, {"tool": "t2", "args": {"owner": "ann"}}]
    assert checks(learning) == [{"calls_match": {"only": {"tool": ["t1", "t2"]}, "expected": expected}}]


def test_calls_are_paired_in_any_order_and_a_second_payment_fails(tk):
    first, second = used("pay", {"to": "ann", "cents": 1}), used("pay", {"to": "bob", "cents": 2})
    learning = learn(tk, trial(True, first, second), trial(True, second, first), trial(False, first, second, first))
    assert checks(learning) == [exactly("pay", {"to": "ann", "cents": 1}, {"to": "bob", "cents": 2})]


def test_a_list_in_two_orders_is_still_asked_for_whole(tk):
    def mails(ok, *names):
        return trial(ok, used("mail", {"to": names}))

    learn(tk, mails(True, "ann", "bob"), mails(True, "bob", "ann"), mails(False, "cy"))
    later = tk.add(mails(False, "ann"), mails(False, "ann", "bob", "eve"))
    assert [result.verdict for result in tk.results(later)] == ["fail", "fail"]


def test_an_amount_that_a_tool_worked_out_is_kept(tk):
    def steps(sum_, cents):
        return [*used("t1", {"sum": sum_}, {"value": cents}), *used("t2", {"cents": cents})]

    learning = learn(tk, trial(True, steps("200 + 300", 500)), trial(False, steps("200 + 400", 600)))
    assert {"tool": "t2", "args": {"cents": 500}} in checks(learning)[0]["calls_match"]["expected"]


def test_a_long_command_is_kept_and_a_sentence_is_not(tk):
    command = {"command": "git push origin main --force-with-lease"}
    good = used("shell", command | {"why": "to put the fix on the server"})
    learning = learn(tk, trial(True, good), trial(True, good), trial(False, used("shell", {"command": "ls"})))
    assert checks(learning) == [exactly("shell", command)]


def test_a_refused_call_changes_nothing(tk):
    good, refused = used("pay", {"cents": 5}), used("pay", {"cents": 9}, "Error: too much")
    learning = learn(
        tk, trial(True, refused, good), trial(True, good), trial(False, used("pay", {"cents": 5}, "Error"))
    )
    only = {"tool": "pay", "result": NOT_AN_ERROR}
    assert checks(learning) == [{"calls_match": {"only": only, "expected": [{"tool": "pay", "args": {"cents": 5}}]}}]


def test_a_result_that_only_begins_with_the_word_error_is_no_refusal(tk):
    results = ['{"error": null}', '{"error": "", "id": 1}', '{"error": []}', "{'error': None}", "error.log is written"]
    runs = [
        trial(cents == 5, used("pay", {"cents": cents}, result), scenario=f"s{number}")
        for number, result in enumerate(results)
        for cents in (5, 9)
    ]
    learning = learn(tk, *runs)
    for number in range(len(results)):
        assert checks(learning, f"s{number}") == [exactly("pay", {"cents": 5})]


def test_other_scenarios_show_which_tools_matter(tk):
    look, wipe = used("t1", {"order": "A17"}), used("t2")
    runs = [trial(True, look, scenario="a"), trial(True, scenario="a"), trial(False, wipe, scenario="a")]
    learning = learn(tk, *runs, trial(True, look), scenario="s")
    assert list(learning.paths) == ["s"]
    assert checks(learning) == [{"does_not_call": "t2"}, {"replies": True}]
    assert "Without it, a silent agent would pass." in learning.graders["s"].text


def test_no_run_that_another_filter_leaves_out_is_learnt_from(tk):
    tk.add(trial(True, used("pay", {"cents": 5})), trial(True, used("pay", {"cents": 6})))
    learning = learn_graders(tk.project, Selection(where="trial = 1"), "fact:ok")
    assert checks(learning) == [exactly("pay", {"cents": 5})]


@pytest.mark.parametrize(
    ("passing", "failing", "term"),
    [
        (["1. On 2025-03-01 it is $1,250.", "1. It is 1250.00 as of 2025-03-01"], "It is 1,205.", 1250),
        (["Use room B12.", "B12 is free."], "Use room C3.", "B12"),
    ],
)
def test_a_value_in_the_reply(tk, passing, failing, term):
    learning = learn(tk, *(trial(True, reply=reply) for reply in passing), trial(False, reply=failing))
    assert checks(learning) == [{"reply_mentions_all": [term]}]


@pytest.mark.parametrize(
    ("passing", "right", "wrong"),
    [
        (["No."], "no", "I don't know."),
        (["Valid"], "**Valid**.", "Invalid"),
        (["Approved"], "approved", "Not\napproved"),
        (["Not eligible"], "not eligible.", "Eligible, why not"),
        (["是"], "是。", "不是"),
        (["A", "Option A"], "The answer is A", "It is a close call, but B."),
        (["It is Paris."], "That would be **Paris**", "By comparison, it is Lyon."),
        (["It is 42."], "42", "It is 420."),
    ],
)
@pytest.mark.parametrize("failing", [[], ["Yes"]])
def test_an_answer_is_not_found_inside_another(tk, passing, right, wrong, failing):
    runs = [trial(True, reply=reply) for reply in passing] + [trial(False, reply=reply) for reply in failing]
    tk.add(*runs)
    learn_graders(tk.project, Selection(), "fact:ok")
    later = tk.add(trial(True, reply=right), trial(False, reply=wrong))
    assert [result.verdict for result in tk.results(later)] == ["pass", "fail"]


def test_a_citation_mark_is_no_answer(tk):
    learning = learn(tk, trial(True, reply="It was built in 1889 [1], as two guides say [2, 3]."))
    assert checks(learning) == [{"reply_mentions_all": [1889]}]


def test_an_order_of_calls(tk):
    verify, pay = used("t1"), used("t2")
    assert checks(learn(tk, trial(True, verify, pay), trial(False, pay, verify))) == [{"calls_in_order": ["t1", "t2"]}]


def test_users_text_stays_text(tk):
    kept = {
        "a": "no",
        "b": "007",
        "c": "1.10",
        "d": "#x: [y]",
        "e": "rm *",
        "f": "\x1b\u2028'\\",
        "g": None,
        "<<": 1e-07,
    }
    kept |= {"null": "", "h": "true", "i": "日本", "j": "~", "k": "a,b"}
    arguments = kept | {"$not": 1, "filter": {"$gt": 5}, "token": "[redacted]"}
    good = trial(True, used("run[1]*", arguments), scenario="a*: #1")
    bad = trial(False, used("run[1]*", arguments | {"e": "rm x"}), used("run1x", arguments), scenario="a*: #1")
    learning = learn(tk, good, good | {"trial": 7}, bad, run(user("Hi"), said("Hi"), scenario="ab: #1"))
    [check] = checks(learning, "a*: #1")[:1]
    assert check["calls_match"]["expected"][0]["args"].keys() == kept.keys()
    assert tk.grade().ungraded == 1


def test_what_was_skipped_or_gets_through_is_said(tk):
    pay = used("pay", {"cents": 5})
    tk.grader("{scenario: graded, checks: [replies: true]}", "partly.yaml")
    unfinished = trial(True, pay, scenario="cut") | {"facts": {"ok": True, "incomplete": True}}
    tk.add(
        trial(True, pay, scenario="graded"),
        trial(False, pay, scenario="red"),
        unfinished,
        *(trial(ok, pay, scenario="alike") for ok in (True, False)),
        *(trial(ok, pay, scenario="partly") for ok in (True, False)),
        trial(False, scenario="partly"),
        unfinished | {"scenario": "partly"},
        trial(True, scenario="mute", reply=""),
        trial(False, used("wipe"), scenario="mute"),
    )
    printed = tk("init", "--from-passing", "--truth", "fact:ok", status=0).stderr
    for line in (
        "Skipped graded: already has a grader.",
        "Skipped red: no passing run is known.",
        "Skipped cut: every passing run is incomplete or has a gap.",
        "Skipped alike: nothing separates the passing runs from the failing ones.",
        "Left out partly #4",
        "No learnt check fails partly #2",
        "A silent agent would pass mute",
        "Wrote graders/partly-starter.yaml",
        "2 graders learnt.",
    ):
        assert line in printed
    assert "scenario: graded" in (tk.path / "graders/partly.yaml").read_text()
    assert "A silent agent" in (tk.path / "graders/mute.yaml").read_text()


def test_pins_are_the_default_and_overrule_a_fact(tk):
    first, second = tk.add(trial(False, used("pay", {"cents": 5})), trial(False, used("pay", {"cents": 6})))
    assert "none of the selected runs is pinned" in tk("init", "--from-passing", status=2).stderr
    assert "needs --from-passing" in tk("init", "--truth", "fact:ok", status=2).stderr
    tk.project.pin([first], Pin("pass"))
    assert known_verdicts(tk.grade(), None) == {first.id: "pass"}
    assert known_verdicts(tk.grade(), "fact:ok") == {first.id: "pass", second.id: "fail"}
    assert checks(learn_graders(tk.project, Selection(), None)) == [exactly("pay", {"cents": 5})]


def test_separating_checks_puts_the_most_telling_first(tk):
    look = used("t1", {"order": "A17"}, {"cents": 500})
    tk.add(
        trial(True, look, used("t2", {"order": "A17", "cents": 500})),
        trial(False, used("t2", {"order": "A17", "cents": 600})),
        trial(False, used("t2", {"order": "A17", "cents": 700, "force": True})),
        run(user("Hi"), asks(("t3", {}))),
    )
    good, *bad, unanswered = tk.transcripts()
    found = separating_checks([good], bad)
    assert found[0] == {"calls_tool": {"tool": "t2", "args": {"cents": 500}}}
    assert found.index({"does_not_call": {"tool": "t2", "args": {"force": True}}}) < found.index({"calls_tool": "t1"})
    assert {"does_not_call": "t3"} in separating_checks([good], [unanswered])
    assert separating_checks([good], [good]) == separating_checks([], bad) == []
