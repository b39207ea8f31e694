"""A reply that is a program's whole state has the question in it, and so may have the expected answer."""

import pytest

from tests.support.chat import run, said, system, used, user

QUESTION = "Is it Lyon or Paris?"
CONTEXT = "Lyon lies on the Rhône."


def returning(value, answer="Paris"):
    look_up = used("look_up", gives="Lyon")
    return run(system(f"Use this: {CONTEXT}"), user(QUESTION), look_up, said(answer), facts={"final_reply": value})


def state(answer):
    return {"messages": [{"content": QUESTION}, {"content": "Lyon"}, {"content": answer}]}


@pytest.mark.parametrize("check", ["reply_mentions_all: Lyon", "reply_mentions_any: [Lyon]", "reply_matches: Lyon"])
def test_what_a_reply_copies_from_the_prompt_earns_no_pass(verdicts, check):
    cases = [
        (returning(state("Paris")), "unknown"),
        (returning({"input": QUESTION, "output": "Paris"}), "unknown"),
        (returning({"context": [CONTEXT], "answer": "Paris"}), "unknown"),
        (returning(state("Lyon"), answer="Lyon"), "pass"),
        (returning({"input": QUESTION, "output": "It is Lyon"}, answer="The first"), "pass"),
        (returning({"found": "Lyon"}), "pass"),
        (returning({"output": "Paris"}), "fail"),
    ]
    assert verdicts(check, *[one for one, _ in cases]) == [verdict for _, verdict in cases]


def test_as_written_counts_the_copies(verdicts):
    assert verdicts("{reply_matches: Lyon, as_written: true}", returning(state("Paris"))) == ["pass"]
