"""Who answered the user: what the evidence settles, what stays in doubt, and the settings that end the doubt."""

import re

import pytest

from tests.support.chat import asks, offered, result, said, system, user
from tests.support.traffic import chat, store_traffic

SHOP = [offered("get_order"), offered("refund")]
QUESTION = user("Where is my parcel?")
ANSWER = "It left the depot this morning."
LOOK = asks(("get_order", {"order_id": "A1"}))
LOOKED = [LOOK, result("shipped")]
SUPPORT = system("You are the shop's support agent.")
TRANSFER = asks(("transfer_to_billing", {}), text="One moment.")


def turn(prompt, question, answer, tools=None):
    return chat([system(prompt), user(question)], said(answer), tools)


def support(answer=ANSWER):
    return [chat([SUPPORT, QUESTION], LOOK, SHOP), chat([SUPPORT, QUESTION, *LOOKED], said(answer), SHOP)]


def relations(transcript):
    return [conversation.relation for conversation in transcript.detail.conversations]


DELEGATE = asks(("Task", {"subagent_type": "explorer", "prompt": "Find the parcel."}))
FOLLOW_UP = [QUESTION, said("Which order?"), user("Order A1, please.")]
SETTLED = {
    "a router that answers with a word": (
        [turn("Pick a team.", "Where is my parcel?", "shipping"), turn("You ship.", "Where is my parcel?", ANSWER)],
        ["side", "main"],
    ),
    "a router that answers with JSON": (
        [
            turn(
                "Route.", "Classify: Where is my parcel?", '{"team": "shipping", "reasoning": "It is about a parcel."}'
            ),
            *support(),
        ],
        ["side", "main"],
    ),
    "a handoff with the history": (
        [
            chat([system("Triage."), QUESTION], TRANSFER, [offered("transfer_to_billing")]),
            chat([system("Billing."), QUESTION, TRANSFER, result("ok")], said(ANSWER)),
        ],
        ["main", "main"],
    ),
    "a handoff without the history": (
        [
            chat([system("Triage."), QUESTION], TRANSFER, [offered("transfer_to_billing")]),
            turn("Billing.", "Where is my parcel?", ANSWER),
        ],
        ["main", "main"],
    ),
    "a time in the system prompt, and a sliding window": (
        [
            turn("Support. It is 2026-03-01 10:00:01.", "Hello", "Which order?"),
            turn("Support. It is 2026-03-01 10:00:09.", "Order A1", ANSWER),
        ],
        ["main"],
    ),
    "retrieved text in the system prompt": (
        [
            turn("Answer from the context. Context: returns take a week.", "Where is my parcel?", "Which order?"),
            chat([system("Answer from the context. Context: A1 is shipped."), *FOLLOW_UP], said(ANSWER)),
        ],
        ["main", "main"],
    ),
    "a summary between two turns": (
        [
            turn("Support.", "Where is my parcel?", "Which order do you mean?"),
            turn("Summarise.", "User: Where is my parcel? Agent: Which order do you mean?", "They lack a parcel."),
            chat([system("Support."), user("So far: They lack a parcel."), user("Order A1.")], said(ANSWER)),
        ],
        ["main", "stage"],
    ),
    "a guard of the input that ends last": (
        [*support(), turn("Is this abuse?", "Where is my parcel?", '{"abuse": false}')],
        ["main", "side"],
    ),
    "a title from the whole conversation": (
        [*support(), turn("Write a title for this conversation.", f"Where is my parcel? {ANSWER}", "Parcel")],
        ["main", "side"],
    ),
    "a plan that the agent takes as context": (
        [
            turn("Plan.", "Where is my parcel?", "First look the order up."),
            chat([system("Support. Plan: First look the order up."), QUESTION], said(ANSWER), SHOP),
        ],
        ["stage", "main"],
    ),
    "a sub-agent": (
        [
            chat([SUPPORT, QUESTION], DELEGATE, [offered("Task")]),
            turn("Explore.", "Find the parcel.", "It is in a van."),
            chat([SUPPORT, QUESTION, DELEGATE, result("It is in a van.")], said(ANSWER), [offered("Task")]),
        ],
        ["main", "sub-agent"],
    ),
    "a sub-agent with its parent's system prompt": (
        [
            chat([SUPPORT, QUESTION], DELEGATE, [offered("Task")]),
            chat([SUPPORT, user("Find the parcel.")], said("It is in a van."), [offered("Task")]),
            chat([SUPPORT, QUESTION, DELEGATE, result("It is in a van.")], said(ANSWER), [offered("Task")]),
        ],
        ["main", "sub-agent"],
    ),
    "a sub-agent in the background that ends last": (
        [
            chat([SUPPORT, QUESTION], DELEGATE, [offered("Task")]),
            chat([SUPPORT, QUESTION, DELEGATE, result("started")], said(ANSWER), [offered("Task")]),
            turn("Explore.", "Find the parcel.", "It is in a van.", SHOP),
        ],
        ["main", "sub-agent"],
    ),
    "a fallback with a prompt of its own": (
        [chat([SUPPORT, QUESTION], 500), turn("Be brief.", "Where is my parcel?", ANSWER)],
        ["side", "main"],
    ),
}


@pytest.mark.parametrize("shape", SETTLED)
def test_the_evidence_settles_who_answered(tk, shape):
    traffic, expected = SETTLED[shape]
    [transcript] = store_traffic(tk, *traffic)
    assert (transcript.reply, relations(transcript)) == (ANSWER, expected)
    assert (transcript.caveats.readings, transcript.gaps, transcript.run.incomplete) == ([], [], None)


NOTES = "The order is shipped, says the depot."
DOUBTFUL = {
    "a guard of the output": [*support(), turn("Answer SAFE or UNSAFE.", ANSWER, "SAFE")],
    "a guard that sees the history": [
        *support(),
        chat([system("You review."), QUESTION, *LOOKED, said(ANSWER), user("Was that polite?")], said("It was.")),
    ],
    "a writer": [*support(NOTES), turn("Write to the customer.", f"Notes: {NOTES}", ANSWER)],
    "a writer that shares the history": [
        *support(NOTES),
        chat([system("Write to the customer."), QUESTION, *LOOKED, said(NOTES)], said(ANSWER)),
    ],
    "a keeper of memories": [
        *support(),
        chat([system("Keep what matters."), QUESTION], asks(("save", {"fact": "x"})), [offered("save")]),
    ],
    "a chain with no system prompts": [
        chat([QUESTION], said(ANSWER)),
        chat([user(f"Rate this answer: {ANSWER}")], said("It is a good one.")),
    ],
    "a simulated user": [
        turn("Play a shopper.", "Begin.", "Where is my parcel?"),
        turn("You are support.", "Where is my parcel?", ANSWER),
        chat([system("Play a shopper."), user("Begin."), said("Where is my parcel?"), user(ANSWER)], said("Thanks!")),
    ],
}


@pytest.mark.parametrize("shape", DOUBTFUL)
def test_doubt_is_unknown_and_each_suggested_line_settles_it(tk, shape):
    store_traffic(tk, *DOUBTFUL[shape])
    tk.grader("{scenario: s, checks: [reply_mentions_none: [this morning], does_not_call: refund]}")
    [[reply_check, call_check]] = [run["checks"] for run in tk.json("grade", status=3)["runs"]]
    assert (reply_check["verdict"], call_check["verdict"]) == ("unknown", "pass")

    suggestions = re.findall(r"it (passes|fails) .*\n  (.*)", reply_check["reason"])
    assert {promise for promise, _ in suggestions} == {"passes", "fails"}
    for promise, line in suggestions:
        tk.write("tracekit.toml", line)
        [result] = tk.grade().graded
        assert result.verdict == {"passes": "pass", "fails": "fail"}[promise]


def test_an_agent_with_tools_is_no_simulated_user_but_its_partners_rounds_are_in_doubt(tk):
    shopper = [system("Play a shopper."), user("Begin.")]
    store_traffic(
        tk,
        chat(shopper, said("Where is my parcel?")),
        *support(),
        chat([*shopper, said("Where is my parcel?"), user(ANSWER)], said("Thank you. ###STOP###")),
    )
    tk.grader("{scenario: s, checks: [reply_matches: depot, max_rounds: 2, max_tokens: 220]}")
    [result] = tk.grade().graded
    assert [check.verdict for check in result.checks] == ["pass", "unknown", "unknown"]
    assert 'roles.user = "Play a shopper"' in result.checks[1].outcome.reason


def test_each_routed_message_is_a_turn_that_begins_with_its_router(tk):
    [transcript] = store_traffic(
        tk,
        turn("Pick a team.", "Where is my parcel?", "shipping"),
        turn("You ship.", "Where is my parcel?", ANSWER),
        turn("Pick a team.", "And my invoice?", "billing"),
        turn("You bill.", "And my invoice?", "It is in the post."),
    )
    assert [round_.turn for round_ in transcript.rounds] == [1, 1, 2, 2]
    assert (transcript.turn(1).reply, transcript.reply, transcript.caveats.readings) == (
        ANSWER,
        "It is in the post.",
        [],
    )


def verdicts(tk, grader):
    tk.grader(grader)
    [result] = tk.grade().graded
    return [check.verdict for check in result.checks]


def test_a_check_can_be_narrowed_to_one_agent(tk):
    store_traffic(tk, *DOUBTFUL["a writer"])
    tk.write("tracekit.toml", 'reply_from = ["writer"]\n[agents]\nwriter = "Write to"\nresearcher = "support agent"')
    checks = """
        scenario: s
        checks:
          - reply_matches: this morning
          - user_matches: ^Where is my parcel
          - {reply_matches: says the depot, agent: researcher}
          - {does_not_call: get_order, agent: main}
          - {all: [{max_rounds: 1, turn: 1}], agent: writer}
          - {does_not_call: get_order, agent: researcher}
          - {does_not_call: get_order, agent: reseacher}
    """
    assert verdicts(tk, checks) == ["pass", "pass", "pass", "pass", "pass", "fail", "unknown"]


def test_a_sub_agent_is_named_by_the_type_that_was_asked_for(tk):
    store_traffic(tk, *SETTLED["a sub-agent"][0])
    assert verdicts(tk, "{scenario: s, checks: [{reply_matches: in a van, agent: explorer}]}") == ["pass"]


def test_a_grader_can_say_who_answers(tk):
    store_traffic(tk, *DOUBTFUL["a writer"])
    grader = "{scenario: s, reply_from: %s, checks: [reply_matches: this morning]}"
    assert verdicts(tk, grader % "Write to") == ["pass"]
    assert verdicts(tk, grader % "support agent") == ["fail"]
    assert verdicts(tk, grader % "nobody") == ["unknown"]


def test_notes_are_no_reply_when_the_writer_never_ran(tk):
    store_traffic(tk, *support(NOTES))
    tk.write("tracekit.toml", 'reply_from = ["writer"]\n[agents]\nwriter = "Write to"\nresearcher = "support agent"')
    assert verdicts(tk, "{scenario: s, checks: [reply_matches: shipped]}") == ["unknown"]


def test_a_sub_agents_prompt_grounds_only_what_its_parent_did_not_make_up(tk):
    delegate = asks(("Task", {"prompt": "Refund Z9."}))
    worker = [system("You work for customer C7."), user("Refund Z9.")]
    refund = asks(("refund", {"order_id": "Z9", "customer_id": "C7"}))
    store_traffic(
        tk,
        chat([SUPPORT, QUESTION], delegate, [offered("Task")]),
        chat(worker, refund, SHOP),
        chat([SUPPORT, QUESTION, delegate, result("done")], said("Done."), [offered("Task")]),
    )
    assert verdicts(tk, "{scenario: s, checks: [args_grounded: customer_id, args_grounded: order_id]}") == [
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('reply_from = ["writter"]\n[agents]\nwriter = "x"', "'writter' is not a name under [agents]; did you mean"),
        ('[agents]\nwriter = "x"\nreply_from = ["writer"]', "move it to the top of the file"),
        ('[agents]\nwriter = ""', "would match every conversation"),
        ('[agents]\nwriter = "("', "bad pattern"),
        ('[agents]\nmain = "x"', "choose another name"),
    ],
)
def test_a_slip_in_the_settings_is_named(tk, settings, message):
    tk.write("tracekit.toml", settings)
    assert message in tk("list", status=2).stderr


def test_a_role_that_is_named_like_the_agent_gets_a_warning(tk):
    store_traffic(tk, *support())
    tk.write("tracekit.toml", '[roles]\nassistant = "support agent"')
    assert "checks ignore the role 'assistant'" in tk("list").stderr
    assert "every one matches a pattern under [roles]" in tk.transcripts()[0].run.incomplete
