"""The protocol `smolagents`, on messages in the shapes that the library sends."""

import pytest

from tracekit.core.transcript import Call, Message, Round, Step
from tracekit.transcripts.protocols import PROTOCOLS, apply_protocol

CODE_PROMPT = """You only have access to these tools:
def lookup(order: string) -> string:
def refund(order: string, cents: integer) -> string:
def final_answer(answer: any) -> any:
"""
JSON_PROMPT = "You can solve any task using tool calls."
RETRY = "\nNow let's retry: take care not to repeat previous errors!"


def code(source):
    return Message("assistant", f"Thought: so.\n<code>\n{source}\n")


def printed(logs="", output="None", then=""):
    return Message("user", f"Observation:\nExecution logs:\n{logs}Last output from code snippet:\n{output}{then}")


def failed(error):
    return Message("user", f"Call id: call_1\nError:\n{error}{RETRY}")


def read(*later, prompt=CODE_PROMPT):
    """Apply the protocol, and return the responses."""
    messages = [Message("system", prompt), Message("user", "New task:\nHelp."), *later]
    positions = [n for n, message in enumerate(messages) if message.role == "assistant" and not message.seeded]
    rounds = [Round(seq, position) for seq, position in enumerate(positions, 1)]
    apply_protocol(PROTOCOLS["smolagents"], rounds, messages, [Step(round_.seq) for round_ in rounds])
    return [messages[position] for position in positions]


def calls(response):
    return [(call.name, *call.args.values()) for call in response.calls]


def hidden(response):
    return {thing for gap in response.gaps for thing in gap.hides}


@pytest.mark.parametrize(
    ("source", "expected", "hides"),
    [
        ('print(len(lookup("A")))', [("lookup", "A")], set()),
        ('o = "A"\nrefund(o, cents=2 * 50)', [("refund", "A", 100)], set()),
        ('for o in ["A", "B"]:\n    lookup(f"#{o}")', [("lookup", "#A"), ("lookup", "#B")], set()),
        ('# refund("A", 1)\nprint("refund(1)", sqrt(4))', [], set()),
        ("def twice(n):\n    return 2 * n\ntwice(1)", [], set()),
        ("made_up(n=1)", [("made_up", 1)], set()),
        ('refund(lookup("A"), 1)', [("lookup", "A"), ("refund", 1)], {"arguments"}),
        ('o = ["A"]\no.append("B")\nlookup(o)', [("lookup",)], {"arguments"}),
        ('o = "A"\nif x:\n    o = "B"\nlookup(o)', [("lookup",)], {"arguments"}),
        ('if lookup("A"):\n    refund("A", 1)', [("lookup", "A")], {"calls"}),
        ('x and refund("A", 1)', [], {"calls"}),
        ("[lookup(o) for o in orders]", [], {"calls"}),
        ("list(map(lookup, orders))", [], {"calls"}),
        ('lookup("A")\n</code>\n<code>\nrefund("A", 1)', [("lookup", "A")], {"calls", "text"}),
    ],
)
def test_the_calls_in_code_are_those_that_are_certain(source, expected, hides):
    [response] = read(code(source), printed())
    assert (calls(response), hidden(response), response.reply) == (expected, hides, "")


@pytest.mark.parametrize(
    ("source", "reply", "hides"),
    [
        ('final_answer("Done.")\nrefund("A", 1)', "Done.", set()),
        ("n = 6 * 7\nfinal_answer(answer=n)", "42", set()),
        ('final_answer(f"It costs {price}.")', "It costs \u2026.", {"text"}),
        ('if x:\n    final_answer("a")\nelse:\n    final_answer("b")', "\u2026", {"text"}),
    ],
)
def test_the_final_answer_is_the_reply(source, reply, hides):
    [response] = read(code(source))
    assert ([call.name for call in response.calls], response.reply) == (["final_answer"], reply)
    assert hidden(response) == hides


def test_a_variable_is_known_where_a_message_shows_it():
    first, last = read(code('r = lookup("A")\nprint(r)'), printed("500\n"), code("final_answer(r)"))
    assert (first.calls[0].result, last.reply, last.gaps) == ("500", "500", ())

    next_task = printed(output="Shown.", then="\nNew task:\nMore.")
    [response] = read(code("final_answer(unseen)"), next_task)
    assert (response.reply, response.gaps, next_task.continues) == ("Shown.", (), False)


def test_nothing_runs_after_an_error():
    error = failed("""Code execution failed at line 'lookup("B")' due to: KeyError: B""")
    [response] = read(code('lookup("A")\nlookup("B")\nrefund("B", 1)\nfinal_answer("Done.")'), error)
    assert [(call.args, call.ok) for call in response.calls] == [({"order": "A"}, True), ({"order": "B"}, False)]
    assert (response.reply, response.gaps, error.continues) == ("", (), True)


def test_code_that_cannot_be_read_is_a_gap_only_if_it_ran():
    assert not read(code("lookup(("), failed("Code parsing failed on line 1"))[0].gaps
    assert "calls" in hidden(read(code("lookup(("), printed())[0])
    assert "calls" in hidden(read(code('lookup("A")'), failed("Code execution exceeded the time"))[0])


def test_a_plan_makes_no_calls_and_is_no_reply():
    request = Message("user", "Plan, then write the '<end_plan>' tag and stop there.")
    proceed = Message("user", "Now proceed and carry out this plan.")
    plan, _ = read(request, code('refund("A", 1)'), proceed, code("1"))
    assert (plan.calls, plan.reply, request.continues, proceed.continues) == ((), "", True, True)


def test_native_calls_get_their_results_from_user_text():
    both = Message("assistant", calls=(Call("lookup", "{}", "b"), Call("lookup", "{}", "a")))
    bad = Message("assistant", calls=(Call("refund", "{}", "c"),))
    observed = "Observation:\nfirst\nsecond"
    read(both, Message("user", observed), bad, Message("user", f"{observed}\nError:\nNo.{RETRY}"), prompt=JSON_PROMPT)
    results = [(call.result, call.ok) for call in both.calls + bad.calls]
    assert results == [("second", True), ("first", True), ("No.", False)]


def test_a_call_may_be_json_in_the_text():
    action = Message("assistant", 'Action:\n{"name": "lookup", "arguments": {"order": "A"}}')
    answer = Message("assistant", '{"name": "final_answer", "arguments": "Five."}')
    read(action, Message("user", "Observation:\n5"), answer, prompt=JSON_PROMPT)
    assert (calls(action), action.calls[0].result, answer.reply) == ([("lookup", "A")], "5", "Five.")
