"""Tool calls that are written as text are a gap unless a protocol reads them. An answer that shows code is none."""

import pytest

from tests.support.chat import asks, run, said, system, user
from tracekit.core.transcript import Message, Round, Tool
from tracekit.transcripts.protocols import PROTOCOLS, apply_protocol, flag_unread_calls

CALL = '{"name": "wipe", "arguments": {"all": true}}'


def gaps(text, prompt="Be helpful.", then=None, offered=()):
    messages = [Message("system", prompt), Message("user", "Go."), Message("assistant", text)]
    if then:
        messages.append(Message("user", then))
    flag_unread_calls([Round(1, 2)], messages, [[Tool(name) for name in offered]])
    return messages[2].gaps


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"```json\n[{CALL}]\n```",
        '{"calls": [{"tool": "wipe", "args": {}}]}',
        f"<tool_call>\n{CALL}\n</tool_call>",
        "<tool_call>wipe\n<arg_key>all</arg_key>",
        "On it. <function=wipe>{}</function>",
        f"[TOOL_CALLS][{CALL}]",
        "[TOOL_CALLS]wipe[ARGS]{}",
        '<function_calls>\n<invoke name="wipe">',
        "<|channel|>commentary to=functions.wipe <|constrain|>json<|message|>{}",
        "<|python_tag|>wipe.call()",
        "Thought: hm\nAction: wipe\nAction Input: all",
        f"Action:\n{CALL}",
    ],
)
def test_a_call_that_can_be_nothing_else_is_a_gap(text):
    [gap] = gaps(text)
    assert (gap.kind, gap.hides) == ("text-protocol", ("calls",))


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        (f"Like this: {CALL}", {"offered": ["wipe"]}),
        (f"Like this: {CALL}", {"then": "<tool_response>ok</tool_response>"}),
        ("```python\nwipe()\n```", {"then": "Observation:\nExecution logs:"}),
        ("<code>\nwipe()", {"prompt": "End with final_answer(result)."}),
        ("```bash\nls\n```", {"then": "<returncode>0</returncode>"}),
        ("<wipe>\n<path>a</path>\n</wipe>", {"then": "[wipe for 'a'] Result:\nok"}),
        ("<wipe>\n<path>a</path>\n</wipe>", {"prompt": "# Tools\n## wipe\nUsage:\n<wipe>"}),
        ("Action: Search[sky]", {"then": "Observation 1: blue"}),
        (f"A model writes:\n```\n<tool_call>{CALL}</tool_call>\n```", {"offered": ["wipe"]}),
    ],
)
def test_other_shapes_are_a_gap_only_with_evidence(text, evidence):
    assert not gaps(text, then="Error: that doesn't work for me")
    assert [gap.kind for gap in gaps(text, **evidence)] == ["text-protocol"]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "age": 36}',
        '{"tool": "wipe", "outcome": "it worked"}',
        '{"tool": "chisel", "args": {}}',
        '{"final": 3, "draft": 2}',
        '{"name": "sum", "parameters": {"type": "object"}}',
        "Qwen wraps calls in <tool_call> tags, and Llama in `<function=name>`.",
        "Action: call the customer back.",
    ],
)
def test_an_ordinary_answer_has_no_gap(text):
    assert not gaps(text, offered=["wipe"])


def test_the_gap_names_the_setting_and_the_setting_closes_it(tk):
    act = said('{"tool": "look", "args": {}}')
    tk.add(run(user("go"), act, user('Observations: ["ok"]'), said('{"final": "Done."}')))
    found = tk.transcripts()[0].gaps
    assert [gap.hides for gap in found] == [("calls",), ("text",)]
    assert '"json-actions"' in found[0].detail
    tk.write("tracekit.toml", '[protocols]\n"s" = "json-actions"')
    assert tk("sql", "select gaps from runs", "--format", "csv").stdout.split() == ["gaps", "0"]


def test_results_that_come_back_as_user_text_are_a_gap(tk):
    tk.add(run(system("S."), user("go"), asks(("look", {})), user("Observation:\nblue"), said("Blue.")))
    [gap] = tk.transcripts()[0].gaps
    assert '"smolagents"' in gap.detail and "calls" not in gap.hides


@pytest.mark.parametrize(
    ("text", "then", "hidden"),
    [
        ('{"tool": "a"}', 'Observations: ["cut', [("results",)]),
        ('{"tool": "a"} {"tool": "b"}', 'Observations: ["1", "2"]', [("calls",)]),
        ("{'tool': 'a'}", 'Observations: ["1"]', [("calls",)]),
        ("{'tool': 'a'}", "Parse error: no JSON", []),
    ],
)
def test_json_actions_doubts_what_the_client_understood_better(text, then, hidden):
    messages = [Message("assistant", text), Message("user", then)]
    apply_protocol(PROTOCOLS["json-actions"], [Round(1, 0)], messages)
    assert [gap.hides for gap in messages[0].gaps] == hidden
    assert messages[1].continues


def test_a_protocol_reads_a_prefill_with_its_response():
    response = Message("assistant", '"Yes."}', reply='{"final": "Yes."}', order=(3, "part"))
    apply_protocol(PROTOCOLS["json-actions"], [Round(1, 0)], [response])
    assert (response.text, response.reply, response.order) == ("Yes.", None, ())


def test_a_misspelt_protocol_is_refused_though_its_glob_matches_nothing(tk):
    tk.add(run(user("hi"), said("Hello.")))
    tk.write("tracekit.toml", '[protocols]\n"other" = "smolagent"')
    assert "smolagents" in tk("sql", "select 1 from runs", status=2).stderr
