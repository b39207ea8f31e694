"""Tests of `report`."""

import re

import pytest

from tests.reports.samples import GRADER, trials
from tests.support import chat, traffic
from tests.support.environment import SHARED, needs_shared
from tracekit.core.errors import TracekitError
from tracekit.importing.files import import_files
from tracekit.reports.report.figures import make_report
from tracekit.reports.report.wording import header_fields


@needs_shared
def test_the_airline_runs_give_the_published_pass_hat_k(tk):
    import_files(tk.project, [SHARED / "data/runs/airline.jsonl"])
    tk.grader("{scenario: '*', checks: [fact: {reward: 1}]}")
    report = tk.json("report", status=1)
    assert report["pass_hat_k"] == pytest.approx({"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}, abs=5e-4)
    assert report["pass_at_k"]["4"] == pytest.approx(
        sum(scenario["passed"] > 0 for scenario in report["scenarios"]) / 50
    )


@needs_shared
def test_the_room_agent_gives_the_categories_of_its_own_report(tk):
    import_files(tk.project, [SHARED / "data/runs/room-agent.jsonl"])
    tk.grader("{scenario: '*', category: {$fact: category}, checks: [fact: {published_verdict: pass}]}")
    published = (SHARED / "reference/scenario-report.txt").read_text().partition("\nScenarios\n")[0]
    expected = re.findall(r"([\w-]+)\n\n(\d+)/(\d+)", published)
    report = tk.json("report", status=1)
    assert (report["summary"]["passed"], report["summary"]["runs"], len(expected)) == (218, 237, 14)
    assert [(row["name"], str(row["passed"]), str(row["runs"])) for row in report["categories"]] == expected


def test_unknown_is_shown_apart_and_counts_in_the_denominator(tk):
    tk.add(*trials("doubtful", "pu"), *trials("flaky", "pf"), *trials("ungraded", "p"))
    tk.grader("{scenario: [doubtful, flaky], why: It matters., checks: [fact: {ok: true}]}")
    doubtful, flaky = tk.json("report", status=1)["scenarios"]
    assert doubtful.items() >= {"passed": 1, "failed": 0, "unknown": 1, "runs": 2, "flaky": False}.items()
    assert (flaky["flaky"], flaky["why"], flaky["trials"][1]["failed_checks"]) == (True, "It matters.", ["fact"])
    text = tk("report").stdout
    assert text.startswith("50.0%: 2 of 4 runs passed\n95% interval 15.0–85.0% · 1 unknown\n")
    assert "why: It matters." in text


def test_totals_cover_current_runs_and_the_trend_covers_all(tk):
    tk.add(*trials("s", "ff", model="small"), name="march")
    tk.add(*trials("s", "pp", model="large"), name="april")
    tk.grader(GRADER)
    report = tk.json("report", "--by", "recording", status=0)
    assert (report["summary"]["runs"], report["summary"]["older"]) == (2, 2)
    assert [(row["recording"], row["passed"]) for row in report["trend"]] == [("march", 0), ("april", 2)]
    assert [(row["group"], row["runs"]) for row in report["failure_modes"]] == [("march", 2)]
    by_model = make_report(tk.project, by="model")
    counts = {name: (group.passed, group.total) for name, group in by_model.groups.items()}
    assert counts == {"small": (0, 2), "large": (2, 2)}
    assert (by_model.header.repeats, by_model.scenarios[0].flaky) == ((2, 2), False)


def test_failure_modes_by_a_fact_have_examples_from_different_scenarios(tk):
    tk.add(
        *trials("a", "ffff", facts={"arm": {"id": 1}}), *trials("b", "f", facts={"arm": {"id": 1}}), *trials("c", "f")
    )
    tk.grader("{scenario: '*', checks: [{fact: {ok: true}, mode: gave up}]}")
    cells = make_report(tk.project, by="fact:arm.id").modes["gave up"]
    assert {group: cell.runs for group, cell in cells.items()} == {"1": 5, "(none)": 1}
    assert [example.run.scenario for example in cells["1"].examples] == ["a", "b", "a"]
    for by, problem in (("fact:arms", "did you mean 'arm'"), ("colour", "--by takes"), ("fact:", "--by takes")):
        with pytest.raises(TracekitError, match=problem):
            make_report(tk.project, by=by)


def test_the_header_tells_what_was_recorded(tk):
    asked = [chat.user("Hi")]
    client = {"request_headers": [("user-agent", "sdk/1")], "model": "home-made"}
    tries = [traffic.chat(asked, 500, **client), traffic.chat(asked, chat.said("Hello"), **client)]
    traffic.store_traffic(tk, *tries)
    tk.grader("{scenario: s, checks: [replies: true]}")
    expected = {"Model": "home-made", "Client": "sdk/1", "Tokens": "100 tokens in, 10 out", "Cost": "not priced"}
    assert header_fields(make_report(tk.project)).items() >= (expected | {"Retries": "1", "Judge": "off"}).items()


def test_one_scenario_shows_its_trials(tk):
    posted = {"ok": False, "posts": [{"room": "ops", "body": "Deployed"}]}
    tk.add(chat.run(chat.user("Go"), chat.used("deploy", {"to": "prod"}), chat.said("Done"), facts=posted))
    tk.grader(GRADER)
    text = tk("report", "--scenario", "s", status=1).stdout
    assert all(line in text for line in ('→ deploy({"to": "prod"})', "posted in ops: Deployed", "reply: Done"))
