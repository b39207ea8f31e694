"""This module lists the shapes in which models write tool calls as text."""

import re
from typing import NamedTuple

_NAME = r"(?P<name>[\w.:/-]{1,100})"
_ARGUMENTS_KEY = r"""["'](?:arguments|args|parameters|params|input|action_input|tool_input|tool_args)["']\s*:"""
_NAME_KEY = r"""["'](?:name|tool|tool_name|function|function_name|action|recipient_name)["']\s*:\s*["']"""
_NAMED_IN_JSON = rf"(?:\s*\[?\s*\{{\s*{_NAME_KEY}{_NAME})?"


class Shape(NamedTuple):
    """One way of writing a call as text."""

    description: str  # it follows "tool calls are written as"
    marker: str  # text that every match holds, since it is far quicker to look for than the pattern
    pattern: re.Pattern[str]  # its group `name`, if it has one, is the tool
    # Nothing but a call looks like this, unless it is quoted as code. Other shapes need evidence from the run.
    is_unmistakable: bool = False
    taught_by: str | None = None  # a pattern for a system prompt that asks for this shape; NAME stands for the tool
    protocol: str | None = None  # the built-in protocol that reads it


def _unmistakable(description: str, marker: str, pattern: str, protocol: str | None = None) -> Shape:
    compiled = re.compile(pattern, re.MULTILINE)
    return Shape(description, marker, compiled, is_unmistakable=True, taught_by=re.escape(marker), protocol=protocol)


JSON_ACTIONS = Shape(
    "JSON actions",
    '"tool"',
    re.compile(rf'"tool"\s*:\s*"{_NAME}"\s*(?:\}}|,\s*"args")'),
    taught_by=r'"tool"\s*:\s*"[^\n]*"args"|"calls"\s*:',
    protocol="json-actions",
)
BARE_JSON = Shape(
    "JSON",
    "{",
    re.compile(rf"""{_NAME_KEY}{_NAME}["']\s*,\s*(?:"\w+"\s*:\s*"[^"]*"\s*,\s*)?{_ARGUMENTS_KEY}"""),
    taught_by=r"\bNAME\b",
)
# Its code block may lack its end, which is a stop sequence.
CODE_ACTIONS = Shape(
    "code",
    "",
    re.compile(r"<code>|```(?:py|python|tool_code)\b|\A\s*\{\s*\"(?:thought|code)\"\s*:"),
    taught_by=r"\bfinal_answer\(",
    protocol="smolagents",
)

# The first that fits is reported, so the more specific ones come first.
SHAPES = (
    _unmistakable("<tool_call> tags", "tool_call", rf"<(?:\w+:)?tool_calls?>(?=\s*[\[{{<]|\w+\s*[<(]){_NAMED_IN_JSON}"),
    _unmistakable("<tool_use> tags", "<tool_use>", rf"<tool_use>(?=\s*[{{<]){_NAMED_IN_JSON}"),
    _unmistakable("<function=...> tags", "<function=", rf"<function={_NAME}"),
    _unmistakable("<invoke> tags", "invoke", rf"""<[^\s<>]{{0,20}}invoke\s+name=["']{_NAME}"""),
    _unmistakable("<function_calls> tags", "<function", rf"<function_?calls?>(?=\s*[\[{{<]){_NAMED_IN_JSON}"),
    _unmistakable("[TOOL_CALLS]", "[TOOL_CALLS]", r"\[TOOL_CALLS\]\s*(?:\[|\{|[\w.-]+(?:\[|\{))"),
    _unmistakable("[TOOL_REQUEST]", "[TOOL_REQUEST]", rf"\[TOOL_REQUEST\](?=\s*\{{){_NAMED_IN_JSON}"),
    _unmistakable("harmony messages", "to=", r"(?:<\|channel\|>\w+|<\|start\|>assistant|commentary|analysis) ?to=\w"),
    _unmistakable("harmony messages", "to=functions.", rf"\bto=functions\.{_NAME}"),
    _unmistakable("special tokens", "<|", r"<\|(?:python_tag|tool_call\w*|python_start|action_start|START_ACTION)\|?>"),
    _unmistakable("special tokens", "\u2581call", "<.tool\u2581calls?\u2581begin.>"),
    _unmistakable("tool_code blocks", "tool_code", r"^```tool_code\b|<tool_code>"),
    _unmistakable("ReAct actions", "Action Input", rf"^\W{{0,4}}Action[ \d*]*:[ *`]*{_NAME}.*\s+\W{{0,4}}Action Input"),
    _unmistakable('JSON after "Action:"', "Action:", rf'^Action:\s*\{{\s*"name"\s*:\s*"{_NAME}"', "smolagents"),
    _unmistakable("keystrokes", "<keystrokes", r"<keystrokes\b[^<>]{0,100}>", "terminus"),
    _unmistakable("shell blocks", "mswea_bash_command", r"<mswea_bash_command>", "bash-blocks"),
    Shape("keystrokes", '"keystrokes"', re.compile(r'"keystrokes"\s*:'), taught_by="keystrokes", protocol="terminus"),
    Shape(
        "ReAct actions",
        "Action",
        re.compile(rf"^Action ?\d*:\s*{_NAME}\s*[\[(:]", re.MULTILINE),
        taught_by=r"(?s)\bAction ?\d*:.*\bObservation",
    ),
    JSON_ACTIONS,
    BARE_JSON,
    BARE_JSON._replace(pattern=re.compile(rf"""{_ARGUMENTS_KEY}.{{0,2000}}?[}}"]\s*,\s*{_NAME_KEY}{_NAME}""", re.S)),
    # An answer may well have such keys, and may name a tool in them, so these count only if results came back.
    JSON_ACTIONS._replace(pattern=re.compile(r'"tool"\s*:')),
    Shape("JSON", "{", re.compile(r'"(?:name|action|function|command|tool_name|tool_calls?)"\s*:')),
    Shape(
        "XML tags",
        "</",
        re.compile(r"<(?P<name>\w{1,100})>\s*<(?:\w{1,100}|/(?P=name))>"),
        taught_by=r"(?ms)^#+ NAME$.*<NAME>",
    ),
    Shape("<function> tags", "<function ", re.compile(rf'<function name="{_NAME}"'), taught_by="<function name="),
    Shape("a list of Python calls", "[", re.compile(rf"\A\s*\[{_NAME}\((?:\w+ ?=|\))"), taught_by=r"\bNAME\b"),
    CODE_ACTIONS._replace(marker="<code>"),
    CODE_ACTIONS._replace(marker='"code"'),
    CODE_ACTIONS._replace(marker="```"),
    Shape(
        "shell blocks",
        "```",
        re.compile(r"^```(?:bash|sh|mswea_bash_command)$|^DISCUSSION$", re.MULTILINE),
        taught_by=r"exactly ONE bash code block|\(Open file: <path>\)",
        protocol="bash-blocks",
    ),
    Shape("code", "```", re.compile(r"^```", re.MULTILINE)),
    Shape("code", "<execute", re.compile(r"<execute\w*>"), taught_by=r"<execute\w*>"),
)

# How the clients of those shapes begin a message that holds results. People don't write like this.
RESULTS = re.compile(
    r"""\s*(?:
        Observations?\ ?\d*: | OBSERVATION: | Parse\ error: | Call\ id: | Calling\ tools: | exitcode:\ -?\d
        | (?i:tool|function)[ _](?i:results?|response|output)s?\b[^\n:]{0,60}: | EXECUTION\ RESULT
        | <(?:tool_response|tool_results?|tool_output|function_results?|function_response|observation|returncode)\b
        | \[TOOL_RESULTS?\] | ```tool_outputs? | \[\w+(?:\ [^\n]*)?\]\ Result:
        | (?:Previous\ response\ had\ (?s:.{0,2000}))?(?:New\ Terminal\ Output|Current\ [Tt]erminal\ (?:Screen|state)):
        | \S(?s:.*)\(Current\ directory:\ .{1,1000}\)\nbash-\$
    )""",
    re.VERBOSE,
)
