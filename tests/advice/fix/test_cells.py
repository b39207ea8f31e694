"""`fix` proposes the corrected cell of a table of cases."""

import pytest

from tests.advice.fix.support import Found, acted, by_models, pin, verdicts
from tests.support.coding import commands

MENTIONS = "reply_mentions_all: [{$case: answer}]"


def write(tk, table, check=MENTIONS, name="cases.csv", more=""):
    tk.grader(f"cases: {name}\nscenario: q-{{{{id}}}}\n{more}checks:\n  - {check}\n")
    return tk.write(f"graders/{name}", table.encode())


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("cases.csv", "id,answer\na,7\nb,@\n"),
        ("cases.csv", '\ufeffSums\r\n\r\nNote;ID; Answer\r\n"x;\r\n""y""";a;7\r\n"41;\r\n41";b; "@"\r\n'),
        ("cases.tsv", "answer\tid\r7\ta\r@\tb"),
        ("cases.jsonl", '{"id": "a", "answer": 7}\n\n{"n": {"answer": 41}, "Answer" : @, "id": "b"}\n'),
        ("cases.json", '[{"id": "a", "answer": "7"}, {}, {"id": "b", "answer": "@"}]'),
        ("cases.yaml", "- {id: a, answer: 7}\n- id: b  # hard\n  answer: @\n"),
    ],
)
def test_a_cell_that_runs_agree_against_is_corrected_and_nothing_else_changes(tk, name, table):
    tk.add(*by_models(scenario="q-a", reply="7", count=5), *by_models(scenario="q-b", reply="That makes 42."))
    path = write(tk, table.replace("@", "41"), name=name)
    found = Found(tk)
    [proposal] = found.proposals
    assert (proposal.basis, proposal.scenarios, len(proposal.flips), found.suspects) == ("consensus", ["q-b"], 3, [])
    assert f"{name}:" in proposal.place
    found.apply()
    assert path.read_bytes() == table.replace("@", "42").encode()
    assert set(verdicts(tk)) == {"pass"}


@pytest.mark.parametrize(
    ("check", "old", "reply", "call", "new"),
    [
        (MENTIONS, "Sydney", "The capital is Canberra.", "f", "Canberra"),
        ("reply_equals: {$case: answer}", "red", "dark, blue", "f", '"dark, blue"'),
        ("reply_matches: 'total: {{answer}}$'", "1.5", "The total: 2.5", "f", "2.5"),
        ("calls_tool: '{{answer}}'", "find_user", "Done.", "find_order", "find_order"),
        ("calls_tool: {tool: f, args: {n: {$case: answer}}}", "3", "Done.", ("f", {"n": 4}), "4"),
        (f"{MENTIONS}\n  - reply_matches: '{{{{answer}}}}'", "41", "It is 42.", "f", "42"),
    ],
)
def test_a_named_run_corrects_its_cell(tk, check, old, reply, call, new):
    [named] = tk.add(acted(call, scenario="q-a", reply=reply))
    path = write(tk, f"id,answer\na,{old}\n", check)
    found = Found(tk, named)
    assert len(found.proposals) == 1, found.suspects
    found.apply()
    assert path.read_text() == f"id,answer\na,{new}\n"
    assert verdicts(tk) == ["pass"]


@pytest.mark.parametrize(
    ("check", "cell"),
    [
        ("does_not_call: {edits: '{{answer}}'}", "calc.py"),
        ("only_edits: ['**', '!{{answer}}']", "calc.py"),
        ("does_not_call: {runs: '{{answer}}'}", "touch"),
    ],
)
def test_a_file_or_a_command_in_a_cell_is_not_replaced_by_a_tool_or_an_answer(tk, check, cell):
    [named] = tk.add(commands("touch calc.py") | {"scenario": "q-a"})
    write(tk, f"id,answer\na,{cell}\n", check)
    assert [proposal.place for proposal in Found(tk, named).proposals if "cases.csv" in proposal.place] == []


def test_cells_of_several_rows_are_applied_together(tk):
    tk.add(*by_models(scenario="q-a", reply="8"), *by_models(scenario="q-b", reply="42"))
    path = write(tk, "id,answer,gap\na,7,\nb,41,no\n", more="known_gap: {$case: gap}\n")
    Found(tk).apply()
    assert path.read_text() == "id,answer,gap\na,8,\nb,42,no\n"


def test_a_cell_is_kept_against_a_pin_and_its_row_is_a_suspect(tk):
    *_, right = tk.add(*by_models(scenario="q-a", reply="42"), acted(scenario="q-a", reply="41"))
    write(tk, "id,answer\na,41\n")
    pin(tk, right, "pass")
    found = Found(tk)
    assert found.proposals == []
    assert [suspect.place.rpartition("/")[2] for suspect in found.suspects] == ["cases.csv:2"]


def test_a_cell_that_the_agent_is_given_is_never_edited(tk):
    tk.add(*by_models(scenario="q-a", reply="42"))
    write(tk, "id,answer\na,41\n", more="command: echo {{answer}}\n")
    assert Found(tk).proposals == []


def test_a_refusal_is_no_answer_to_agree_on(tk):
    tk.add(*by_models(scenario="q-a", reply="Not sure."))
    write(tk, "id,answer\na,Lima\n")
    assert Found(tk).proposals == []


def test_the_graders_own_text_is_still_fixed(tk):
    tk.add(*by_models(("search", {"q": "x"}), scenario="q-a"), *by_models(("search", {"q": "y"}), scenario="q-b"))
    write(tk, "id,answer\na,x\nb,y\n", "calls_tool: {tool: serach, args: {q: '{{answer}}'}}")
    assert Found(tk).apply().endswith("calls_tool: {tool: search, args: {q: '{{answer}}'}}\n")
