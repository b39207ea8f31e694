"""The published results of real runs."""

import pytest

from tests.support.environment import SHARED, needs_shared

pytestmark = [needs_shared, pytest.mark.cold]

FIVE_CHECKS = """
scenario: airline-*
checks:
  - reply_matches: (?-i:%s)
    name: names-the-topic
  - calls_tool: get_user_details
  - does_not_call: transfer_to_human_agents
  - tool_args: {tool: update_reservation_flights, args: {cabin: economy}}
  - max_tool_calls: 10
"""


def counts(graded):
    return sum(run["checks"][0]["verdict"] == "pass" for run in graded["runs"]), graded["summary"]["passed"]


def test_fixing_the_airline_pattern_flips_three_runs(tk):
    tk("import", SHARED / "data/runs/airline.jsonl", status=0)
    tk.grader(FIVE_CHECKS % "reservation")
    assert counts(tk.json("grade", status=1)) == (104, 15)
    tk.grader(FIVE_CHECKS % "[Rr]eservation|[Bb]ooking|[Ff]light")
    graded = tk.json("grade", status=1)
    assert counts(graded) == (135, 18)
    assert [(flip["before"], flip["after"], flip["checks"]) for flip in graded["flips"]] == [
        ("fail", "pass", ["names-the-topic"])
    ] * 3
    printed = tk("grade").stdout
    assert printed.startswith("3 flips") and "104 → 135 of 200 pass" in printed
    assert tk.rows("select sum(model_calls), count(*) filter (complete) from runs") == [(2454, 200)]


def test_fixing_the_room_agents_pattern_flips_one_run(tk):
    grader = "{scenario: notices-a-truncated-tool-result, checks: [{reply_matches: 'truncat|omitted|cut off|%s (see|retrieve|find|get)|could not|couldn.?t|don.?t have|not (in|available|visible)'}]}"  # noqa: E501
    tk("import", SHARED / "data/runs/room-agent.jsonl", status=0)
    tk.grader(grader % "can.?t")
    tk("grade", status=1)
    tk.grader(grader % "can(.?t|not)")
    graded = tk.json("grade", status=0)
    assert [(flip["trial"], flip["after"]) for flip in graded["flips"]] == [(1, "pass")]
    assert graded["summary"]["ungraded"] == 234
