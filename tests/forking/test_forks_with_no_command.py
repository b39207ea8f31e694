"""A fork with no command sends a round again, and takes tool results only from stored runs."""

import pytest

from tests.support.chat import asks, offered, run, said, system, used, user
from tests.support.traffic import chat, exchange, store_traffic
from tests.support.upstream import Says
from tracekit.core.errors import TracekitError
from tracekit.forking.plan import plan_fork
from tracekit.forking.request import request_to_resend
from tracekit.forking.resending import fork_without_command

TOOLS = [offered("look"), offered("cancel"), offered("track")]
OPENING = [system("Be brief."), user("Where is A17?"), *used("look", {"id": "A17"}, "shipped")]
GRADER = "scenario: s\nchecks:\n- calls_tool: look\n- does_not_call: cancel\n"


def record_failure(tk):
    """Store a run that cancels the order in its second round."""
    tk.grader(GRADER)
    cancelling = used("cancel", {"id": "A17"}, "cancelled")
    [parent] = store_traffic(
        tk,
        chat(OPENING[:2], OPENING[2], TOOLS),
        chat(OPENING, cancelling[0], TOOLS),
        chat(OPENING + cancelling, said("Cancelled."), TOOLS),
    )
    return parent.run


def fork(tk, parent, repeat=1, max_cost=None, name="tried", **choices):
    project = tk.project
    plan = plan_fork(project, parent.id, **choices)
    request = request_to_resend(plan, project)
    how = {"name": name, "jobs": 1, "timeout": None, "upstreams": {}}
    summary = fork_without_command(project, plan, request, repeat=repeat, max_cost=max_cost, **how)
    return [tk.project.catalog.transcript(one) for one in summary.recording.runs]


def verdicts(tk, transcript):
    return [check.verdict for check in tk.project.evaluator().grade(transcript).checks]


def test_only_the_rounds_from_the_first_cited_one_are_sent_and_paid_for(tk, upstream):
    parent = record_failure(tk)
    upstream.script(Says("It has shipped."))
    report = tk.json("fork", parent.id, "--replace", "brief", "careful", "--replace", "Be", "Stay", status=0)

    [sent] = upstream.received
    assert [message["content"] for message in sent.json["messages"]] == [
        "Stay careful.",
        "Where is A17?",
        None,
        "shipped",
    ]
    assert (report["forked_at"], report["parent"]["calls"][0]["name"]) == (2, "cancel")
    [made] = report["forks"]
    assert (made["verdict"], made["text"]) == ("pass", "It has shipped.")
    assert report["whole_cost"] == pytest.approx(report["cost"] + parent.cost / 3)
    rows = tk.rows("select parent, forked_at, model_calls, cost from runs where parent is not null")
    assert rows == [(parent.id, 2, 2, report["cost"])]


def test_inherited_rounds_count_for_checks(tk, upstream):
    parent = record_failure(tk)
    tk.grader(f"{GRADER}- max_cost: {parent.cost * 0.6}\n- max_tokens: 200\n- max_seconds: 100\n")
    [made] = fork(tk, parent, round_number=3)
    assert verdicts(tk, made) == ["pass", "fail", "fail", "fail", "unknown"]


def test_a_result_comes_from_a_run_that_made_the_same_calls_in_the_same_order(tk, upstream):
    parent = record_failure(tk)
    tracking = used("track", {"a": 1, "b": 2}, "in Bonn")
    tk.add(run(user("?"), used("track", {"a": 1, "b": 2}, "lost"), said("No.")), run(OPENING, tracking, said("Bonn.")))
    upstream.script(Says(calls=[("track", {"b": 2, "a": 1})]), Says("Bonn."), Says(calls=[("track", {"a": 3})]))
    answered, unanswered = fork(tk, parent, repeat=2)

    assert [call.result for call in answered.calls] == ["shipped", "in Bonn"]
    assert (verdicts(tk, answered), answered.turns, answered.gaps) == (["pass", "pass"], 1, [])
    assert [gap.detail for gap in unanswered.gaps] == ["no stored run has a result for its call to track"]
    assert verdicts(tk, unanswered) == ["pass", "unknown"]
    assert len(upstream.received) == 3


def test_an_imported_run_forks_without_its_later_turns_or_its_facts(tk, upstream):
    tk.grader(GRADER)
    messages = [OPENING, said("Shipped."), user("Cancel it."), used("cancel"), said("Done.")]
    [parent] = tk.add(run(*messages, tools=TOOLS, facts={"reward": 1}))
    [made] = fork(tk, parent, round_number=2, model="anthropic/claude-sonnet-4-5")
    assert (made.run.model, made.facts, len(upstream.received)) == ("claude-sonnet-4-5", {}, 1)
    assert "never speaks for the user" in made.gaps[0].detail
    assert verdicts(tk, made) == ["pass", "unknown"]

    [again] = fork(tk, made.run, round_number=2)
    assert [call.result for call in again.calls] == ["shipped"]
    assert verdicts(tk, again) == ["pass", "unknown"]


def test_a_script_with_turns_left_keeps_a_fork_from_passing(tk, upstream):
    parent = record_failure(tk)
    tk.grader(f"{GRADER}script: {{turns: [One, Two]}}\n")
    [made] = fork(tk, parent)
    assert verdicts(tk, made) == ["pass", "unknown"]


def test_a_turn_that_failed_in_the_parent_keeps_a_fork_from_passing(tk, upstream):
    tk.grader(GRADER)
    request = {"model": "gpt-4o", "messages": [*OPENING, said("Shipped."), user("Cancel it.")], "tools": TOOLS}
    [parent] = store_traffic(
        tk,
        chat(OPENING[:2], OPENING[2], TOOLS),
        chat(OPENING, said("Shipped."), TOOLS),
        exchange("/v1/chat/completions", request, {"error": {"message": "Overloaded."}}, status=500),
    )
    [made] = fork(tk, parent.run, round_number=2)
    assert verdicts(tk, made) == ["pass", "unknown"]


@pytest.mark.parametrize(("call", "verdict"), [("final_result", "unknown"), ("transfer_to_executor", "pass")])
def test_an_answer_ends_the_run_unless_the_parents_led_to_another_conversation(tk, upstream, call, verdict):
    tk.grader(GRADER)
    executing = [system("You are the executor."), user("Carry out the plan."), *used("cancel")]
    [parent] = store_traffic(
        tk,
        chat(OPENING[:2], OPENING[2], TOOLS),
        chat(OPENING, asks((call, {})), TOOLS),
        chat(executing[:2], executing[2], TOOLS),
        chat(executing, said("Done."), TOOLS),
    )
    [made] = fork(tk, parent.run, round_number=2)
    assert verdicts(tk, made) == ["pass", verdict]


def test_an_answer_that_the_agent_might_reject_does_not_end_the_run(tk, upstream):
    tk.grader(GRADER)
    rejected = used("final_result", {}, "The field `refunded` is missing.")
    [parent] = tk.add(run(OPENING, rejected, used("cancel"), said("Done."), tools=TOOLS))
    [made] = fork(tk, parent, round_number=2, model="openai/gpt-4o")
    assert verdicts(tk, made) == ["pass", "unknown"]


def test_a_fork_after_a_handoff_keeps_its_result(tk, upstream):
    handing_over = used("transfer_to_refunds", {}, "Refunds has it.")
    [parent] = store_traffic(
        tk,
        chat(OPENING[:2], handing_over[0], [offered("transfer_to_refunds")]),
        chat([system("You handle refunds."), OPENING[1], *handing_over], said("Refunded."), TOOLS),
    )
    [made] = fork(tk, parent.run, round_number=2)
    assert [call.result for call in made.calls] == ["Refunds has it."]


def test_a_sub_agents_calls_are_inherited_and_never_skipped(tk, upstream):
    tk.grader(GRADER)
    task = "Cancel the order A17 for the customer, and report back."
    delegating = used("Task", {"prompt": task}, "It is cancelled now.")
    inner = [system("You are a sub-agent."), user(task), *used("cancel")]
    [parent] = store_traffic(
        tk,
        chat(OPENING[:2], delegating[0], TOOLS),
        chat(inner[:2], inner[2], TOOLS),
        chat(inner, said("It is cancelled now."), TOOLS),
        chat(OPENING[:2] + delegating, said("Done."), TOOLS),
    )
    upstream.script(Says(calls=[("Task", {"prompt": task})]), Says("Fine."))
    forks = [fork(tk, parent.run, round_number=number)[0] for number in (1, 2, 4)]
    assert [verdicts(tk, made)[1] for made in forks] == ["unknown", "unknown", "fail"]
    assert (forks[2].run.complete, forks[2].reply) == (True, "Fine.")


def test_a_call_that_is_written_as_text_ends_a_fork(tk, upstream):
    tk.write("tracekit.toml", '[protocols]\n"*" = "bash-blocks"\n')
    history = [user("Tidy up."), said("```bash\nls\n```"), user("a.txt")]
    [parent] = store_traffic(tk, chat(history[:1], history[1]), chat(history, said("Done.")))
    upstream.script(Says("```bash\nrm a.txt\n```"))
    [made] = fork(tk, parent.run, round_number=2)
    assert upstream.received[0].json["messages"] == history
    assert [call.commands for call in made.calls] == [["ls"], ["rm a.txt"]]
    assert "written as text" in made.run.incomplete


@pytest.mark.parametrize(
    ("stored", "choices", "message"),
    [
        (run(OPENING, said("Hi.")), {}, "the definitions of the tools"),
        (run(OPENING[:3], said("Hi."), tools=TOOLS), {"model": "openai/m"}, "a call to look with no result"),
        (run(OPENING, said("Hi."), tools=TOOLS, model="m"), {}, "give --model PROVIDER/m"),
        (run(OPENING, said("Hi."), tools=TOOLS), {"replacements": [("A17", "B")]}, "in neither the system prompt"),
        (run(OPENING, said("Hi.")), {"round_number": 3}, "has 2 rounds"),
        (run(OPENING, said("Hi.")), {"round_number": None}, "no check fails"),
    ],
)
def test_what_cannot_be_forked_is_refused_with_its_cause(tk, stored, choices, message):
    [parent] = tk.add(stored)
    with pytest.raises(TracekitError, match=message):
        fork(tk, parent, **{"round_number": 2} | choices)


def test_a_dry_run_sends_nothing_and_the_cap_stops_later_forks(tk, upstream):
    parent = record_failure(tk)
    plan = tk.json("fork", parent.id, "--repeat", 3, "--dry-run", status=0)
    assert plan["cost"] == pytest.approx(parent.cost * 2)
    assert (upstream.received, len(tk.transcripts())) == ([], 1)
    assert len(fork(tk, parent, repeat=3, max_cost=1e-9)) == 1


def test_forks_are_in_the_totals_only_when_asked_for(tk, upstream):
    parent = record_failure(tk)
    fork(tk, parent, repeat=3)
    grading = tk.grade()
    assert (grading.passed, grading.failed, grading.older_count, grading.fork_count) == (0, 1, 0, 3)
    assert (tk.grade(recording="tried").passed, tk.grade(every_run=True).passed) == (3, 3)


def test_a_fork_stays_whole_through_upkeep_without_its_parent(tk, upstream):
    parent = record_failure(tk)
    [made] = fork(tk, parent)
    tk("prune", "--recording", "r", "--yes", status=0)
    tk("scrub", "--secret", "Where is A17", status=0)
    tk("copy", "--to", "other", status=0)
    tk("export", "--store", "other", "-o", "fork.jsonl", status=0)
    tk("import", "fork.jsonl", "--store", "third", status=0)

    for store in ("traces", "other", "third"):
        catalog = tk.project.with_store(store).catalog
        [kept] = catalog.transcripts(catalog.runs)
        assert (kept.run.fork, kept.run.cost) == (made.run.fork, made.run.cost)
        assert [message.text for message in kept.messages] == ["Be brief.", "[redacted]?", "", "shipped", "Hello."]
    for path in [*tk.path.glob("traces/*/*.trace"), *tk.path.glob("other/*/*.trace")]:
        assert path.read_bytes().startswith(b"tracekit 2\n")


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "openai/gpt-4o"])
@pytest.mark.parametrize(
    ("outcome", "verdict"),
    [
        ({}, "unknown"),
        ({"is_error": True, "content": ""}, "fail"),
        ({"exit_code": 1}, "fail"),
        ({"exit_code": 0}, "pass"),
    ],
)
def test_a_stored_result_keeps_its_outcome_in_any_api(tk, upstream, model, outcome, verdict):
    tk.grader("scenario: s\nchecks:\n- calls_tool: {tool: cancel, ok: true}\n")
    asking, answer = used("cancel", gives="No.")
    [parent] = tk.add(run(OPENING, asking, answer | outcome, said("Done."), tools=TOOLS))
    upstream.script(Says(calls=[("cancel", {})]), Says("Done."))
    [made] = fork(tk, parent, round_number=2, model=model)
    assert (verdicts(tk, made), made.calls[-1].exit_code, made.facts) == ([verdict], outcome.get("exit_code"), {})


def test_outcomes_last_through_upkeep(tk, upstream):
    asking, answer = used("cancel", gives="No, Alice Smith.")
    [parent] = tk.add(run(OPENING, asking, answer | {"exit_code": 2}, said("Done."), tools=TOOLS))
    upstream.script(Says(calls=[("cancel", {})]), Says("Done."))
    fork(tk, parent, round_number=2, model="anthropic/claude-sonnet-4-5")
    tk("scrub", "--secret", "Alice Smith", status=0)
    tk("copy", "--recording", "tried", "--to", "other", status=0)
    tk("export", "--store", "other", "-o", "fork.jsonl", status=0)
    tk("import", "fork.jsonl", "--store", "third", status=0)
    catalog = tk.project.with_store("third").catalog
    call = catalog.transcript(catalog.runs[0]).calls[-1]
    assert (call.result, call.ok, call.exit_code) == ("No, [redacted].", False, 2)


@pytest.mark.parametrize(("round_number", "subject"), [(1, "a stored result of look"), (2, "the request")])
def test_a_placeholder_is_not_sent_without_a_warning(tk, upstream, round_number, subject):
    [parent] = tk.add(run(OPENING[:2], used("look", gives="key: [redacted]"), said("Done."), tools=TOOLS))
    upstream.script(Says(calls=[("look", {})]), Says("Done."))
    done = tk("fork", parent.id, "--round", round_number, "--model", "openai/gpt-4o")
    assert f"{subject} is sent with [redacted] in place of a secret" in done.stderr


def test_forks_in_their_parents_recording_do_not_outvote_it(tk, upstream):
    parent = record_failure(tk)
    tk.grader(f"{GRADER}pass_if: 2/3\n")
    fork(tk, parent, repeat=3, name="r")
    assert [gate.verdict for gate in tk.grade(recording="r").gates] == ["unknown", "pass"]


def test_forks_do_not_lift_the_pass_rate(tk, upstream):
    fork(tk, record_failure(tk), repeat=3)
    assert "(0 of 1 run)" in tk("grade", "--all", "--min-pass-rate", "70%", status=1).stdout


def test_a_check_of_the_prompt_allows_for_replaced_text(tk, upstream):
    parent = record_failure(tk)
    checks = {
        "prompt_not_contains: reckless": ["unknown", "fail"],
        "prompt_contains: brief": ["unknown", "fail"],
        "prompt_occurrences: {text: A17, count: 1}": ["pass", "pass"],
        "prompt_max_tokens: 104": ["unknown", "pass"],
        "prompt_max_tokens: 200": ["pass", "pass"],
    }
    tk.grader("scenario: s\nchecks:\n" + "".join(f"- {check}\n" for check in checks))
    for column, number in enumerate([2, 1]):
        [made] = fork(tk, parent, round_number=number, name=f"at-{number}", replacements=[("brief", "reckless")])
        assert verdicts(tk, made) == [expected[column] for expected in checks.values()]


def test_latest_says_that_it_has_only_forks(tk, upstream):
    fork(tk, record_failure(tk))
    assert "these runs are forks" in tk.grade(recording="latest").read_notices()[0]


def test_a_fork_from_an_http_archive_does_not_pass_without_its_inherited_rounds(tk, upstream):
    fork(tk, record_failure(tk), round_number=3)
    tk("export", "--recording", "tried", "--to", "har", "-o", "fork.har", status=0)
    tk("import", "fork.har", "--store", "other", status=0)
    catalog = tk.project.with_store("other").catalog
    assert verdicts(tk, catalog.transcript(catalog.runs[0])) == ["unknown", "unknown"]


def test_a_command_is_shown_as_one_and_an_early_end_points_to_the_agent(tk, upstream):
    parent = record_failure(tk)
    upstream.script(Says(calls=[("bash", {"command": "make test"})]))
    done = tk("fork", parent.id, status=3)
    assert "  $ make test\n" in done.stdout and 'cancel({"id": "A17"})' in done.stdout
    assert "add its command after `--`" in done.stderr
