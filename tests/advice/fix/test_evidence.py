"""What counts as evidence for a fix, and what a proof refuses."""

import pytest

from tests.advice.fix.support import Found, acted, by_models, fixed_check, pin, verdicts
from tests.support.chat import run, said, user
from tests.support.environment import ROOT, SHARED
from tracekit.core.errors import TracekitError
from tracekit.importing.files import import_files

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not beside this checkout")
PRICE = "calls_tool: {tool: book, args: {price: 290}}"


def paying(price, **fields):
    return acted(("book", {"price": price}), **fields)


def priced(tk, *runs):
    tk.grader(f"scenario: s\nchecks:\n  - {PRICE}\n")
    return tk.add(*runs)


@pytest.mark.parametrize(("failing", "passing", "proposals"), [(2, 0, 0), (3, 0, 1), (3, 2, 1), (3, 3, 0)])
def test_a_consensus_takes_three_runs_and_more_than_pass(tk, failing, passing, proposals):
    priced(tk, *[paying(375)] * failing, *[paying(290)] * passing)
    assert len(Found(tk).proposals) == proposals


def test_many_trials_of_one_model_do_not_outvote_other_models(tk):
    priced(tk, *[paying(375, model="a")] * 8, paying(290, model="b"), paying(290, model="c"))
    assert not Found(tk).proposals


@pytest.mark.parametrize("selection", [{"verdict": "fail"}, {"check": "calls_tool"}, {"where": "verdict = 'fail'"}])
def test_a_filter_on_verdicts_hides_no_passing_run_from_the_vote(tk, selection):
    priced(tk, *[paying(375)] * 3, *[paying(290)] * 3)
    assert not Found(tk, **selection).proposals


def test_runs_that_did_nothing_are_no_witnesses(tk):
    tk.add(*[run(user("Book it."), said(""))] * 3)
    tk.grader("{scenario: s, checks: [calls_match: {expected: [book]}]}")
    assert not Found(tk).proposals


def test_a_check_that_other_scenarios_pass_is_only_a_suspect(tk):
    tk.add(*[paying(375)] * 3, *[paying(290, scenario="other")] * 4)
    for graders in (
        f"{{scenario: '*', checks: [{PRICE}]}}",
        f"- {{scenario: s, checks: [&price {{{PRICE}}}]}}\n- {{scenario: other, checks: [*price]}}",
    ):
        tk.grader(graders)
        found = Found(tk)
        assert not found.proposals
        assert "other scenarios share the check" in found.suspects[0].detail


@pytest.mark.parametrize(
    "other", ["checks: [{max_tool_calls: *n, contract: true}]", "when: [max_tool_calls: *n], checks: [replies: true]"]
)
def test_a_consensus_reaches_no_other_check_through_an_anchor(tk, other):
    named, *_ = tk.add(*by_models("a", "b"), acted("a", "b", scenario="other"))
    tk.grader(f"- {{scenario: s, checks: [max_tool_calls: &n 1]}}\n- {{scenario: other, {other}}}")
    found = Found(tk)
    assert not found.proposals
    assert "a YAML anchor would pass it on to" in found.suspects[0].detail
    assert "it also changes" in Found(tk, named).proposals[0].warnings[0]


def test_a_grader_that_uses_an_anchor_is_fixed_beside_it(tk):
    tk.add(*[paying(375)] * 3)
    graders = (
        f"- {{scenario: other, checks: [&speaks {{replies: true}}]}}\n- scenario: s\n  checks: [*speaks, {PRICE}]\n"
    )
    tk.grader(graders)
    assert Found(tk).apply() == graders.replace("290", "375")


def test_one_scenario_does_not_outvote_another_that_shares_its_check(tk):
    tk.add(*[paying(375)] * 4, *[paying(290, scenario="other")] * 3)
    tk.grader(f"{{scenario: '*', checks: [{PRICE}]}}")
    assert not Found(tk).proposals


def test_equal_checks_have_fixes_with_ids_of_their_own(tk):
    tk.add(*[paying(375)] * 3)
    tk.grader(f"- {{scenario: s, checks: [{PRICE}]}}\n" * 2)
    assert len({proposal.id for proposal in Found(tk).proposals}) == 2


def test_a_named_run_may_be_left_waiting_for_the_judge(tk):
    [named] = tk.add(paying(375))
    tk.grader(f"{{scenario: s, checks: [{PRICE}, judge: {{rubric: Is it polite}}]}}")
    assert [flip.after for flip in Found(tk, named).proposals[0].flips] == ["unknown"]


def test_flips_cover_older_runs_and_those_outside_the_filters_with_the_losses(tk):
    [old] = priced(tk, paying(290))
    new = tk.add(*[paying(375)] * 3, name="new")
    [proposal] = Found(tk, recording="new").proposals
    assert [(flip.run.id, flip.before, flip.after) for flip in proposal.flips] == [
        (old.id, "pass", "fail"),
        *((one.id, "fail", "pass") for one in new),
    ]
    assert "the agent may have got worse" in proposal.warnings[0]


def test_a_pin_turns_a_correction_into_a_second_answer(tk):
    *_, pinned = priced(tk, *[paying(375)] * 3, paying(290))
    pin(tk, pinned, "pass")
    assert "{$one_of: [290, 375]}" in Found(tk).apply()


def test_no_fix_passes_a_run_that_is_pinned_to_fail(tk):
    *others, pinned = priced(tk, *[paying(375)] * 4)
    pin(tk, pinned, "fail")
    for found in (Found(tk), Found(tk, others[0]), Found(tk, others[0], where=f"id != '{pinned.id}'")):
        assert not found.proposals
        assert f"break the pin of s #4 ({pinned.short_id})" in found.suspects[0].detail


def test_the_truth_overrules_a_consensus(tk):
    priced(tk, *[paying(375, facts={"ok": False})] * 3)
    assert Found(tk).proposals
    assert not Found(tk, truth="fact:ok").proposals


def test_the_truth_corrects_in_both_directions_with_one_edit(tk):
    priced(tk, paying(375, facts={"ok": True}), paying(290, facts={"ok": False}))
    assert fixed_check(tk, PRICE, truth="fact:ok") == PRICE.replace("290", "375")


def test_several_named_runs_are_all_accepted(tk):
    *named, _, _ = priced(tk, paying(1), paying(2), paying(290), paying(3))
    assert fixed_check(tk, PRICE, *named) == PRICE.replace("290", "{$one_of: [290, 1, 2]}")


def test_a_named_run_that_fails_two_checks_gets_one_fix_for_both(tk):
    [named] = tk.add(paying(375))
    tk.grader(f"{{scenario: s, checks: [{PRICE}]}}")
    tk.grader("{scenario: s, checks: [max_rounds: 1]}", "other.yaml")
    found = Found(tk, named)
    assert [[flip.after for flip in proposal.flips] for proposal in found.proposals] == [["pass"]]
    found.apply()
    assert verdicts(tk) == ["pass"]


def test_fixes_that_together_would_break_a_pin_are_refused(tk):
    too_long = [("book", {"price": 290}), "look"]
    both = [("book", {"price": 375}), "look"]
    first, second, pinned = tk.add(paying(375), acted(*too_long), acted(*both))
    path = tk.grader("{scenario: s, checks: [calls_tool: {tool: book, args: {price: 290}}, max_tool_calls: 1]}")
    pin(tk, pinned, "fail")
    before = path.read_text()
    found = Found(tk, first, second)
    assert len(found.proposals) == 2
    with pytest.raises(TracekitError, match="can't be applied together, since it would break the pin"):
        found.apply()
    assert path.read_text() == before


def test_no_fix_leaves_a_check_that_cannot_fail(tk):
    [named] = tk.add(acted())
    tk.grader("{scenario: s, checks: [calls_match: {expected: [book], extra: allow}]}")
    found = Found(tk, named)
    assert not found.proposals
    assert "a check that no run is known to fail" in found.suspects[0].detail


@pytest.mark.parametrize(("other_check", "passed"), [("max_rounds: 9", "s"), ("replies: true", "this check")])
def test_a_fix_says_when_a_silent_agent_would_pass(tk, other_check, passed):
    tk.add(*by_models(reply="I can't do that."))
    tk.grader(f"{{scenario: s, checks: [calls_match: {{expected: [book]}}, {other_check}]}}")
    [proposal] = Found(tk).proposals
    assert proposal.as_json()["summary"].endswith(
        f"A silent agent, which says and does nothing, would then pass {passed}."
    )


def test_the_fix_that_more_models_support_comes_first(tk):
    tk.add(*[paying(375)] * 5, *by_models(("book", {"price": 375}), scenario="other"))
    tk.grader(f"- {{scenario: s, checks: [{PRICE}]}}\n- {{scenario: other, checks: [{PRICE}]}}")
    assert [proposal.scenarios for proposal in Found(tk).proposals] == [["other"], ["s"]]


@needs_shared
def test_the_real_corrections_are_proposed_or_suspected(tk):
    data = SHARED / "data/corrections"
    for path in sorted((data / "runs").glob("*.jsonl")):
        import_files(tk.project, [path], name=path.stem)

    def by_scenario():
        results = tk.grade(every_run=True).selected
        return {(result.run.scenario, result.run.id, result.verdict) for result in results}

    tk.grader((data / "after.yaml").read_bytes())
    right = by_scenario()
    assert len(Found(tk).proposals) <= 3
    tk.grader((data / "before.yaml").read_bytes())
    found = Found(tk)
    found.apply()

    proposed = {proposal.scenarios[0] for proposal in found.proposals}
    unlike_the_maintainers = {scenario for scenario, _, _ in by_scenario() - right}
    assert len(proposed - unlike_the_maintainers) >= 7
    assert len(proposed & unlike_the_maintainers) <= 3
    corrected = {f"task-{number:02}" for number in (2, 7, 9, 23, 27, 29, 33, 35, 37, 38, 44)}
    assert corrected - proposed <= {suspect.scenario for suspect in found.suspects}


@needs_shared
def test_naming_the_wrongly_failed_room_agent_run_flips_it_and_no_other(tk):
    import_files(tk.project, [SHARED / "data/runs/room-agent.jsonl"])
    tk.grader((ROOT / "tests/fixtures/graders/room-agent.yaml").read_bytes())
    [named] = [one for one in tk.project.catalog.runs if one.title == "notices-a-truncated-tool-result #1"]
    found = Found(tk, named)
    assert [[flip.run.id for flip in proposal.flips] for proposal in found.proposals] == [[named.id]]
    assert "'truncat|omitted|cut off|(can.?t|cannot) (see|retrieve)'" in found.apply()
