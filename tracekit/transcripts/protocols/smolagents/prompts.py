"""This module reads what smolagents itself writes to a model: its system prompts, and its feedback on a step."""

import re
from typing import NamedTuple

NEW_TASK = "New task:\n"
PROCEED_WITH_PLAN = "Now proceed and carry out this plan."

_ASKS_FOR_PLAN = "<end_plan>' tag and stop there"
_ASKS_FOR_LAST_WORD = "Based on the above, please provide an answer to the following user task:"
_TOOL_LIST = "only have access to these tools"
_SIGNATURE = re.compile(r"^def (\w+)\((.*)\) -> .*:$", re.MULTILINE)
_SAMPLE_TASK = re.compile(r'^def (\w+)\("', re.MULTILINE)
_PARAMETER = re.compile(r"(\w+): (\w*)")
_CODE_TAGS = re.compile(r"and a '(.+?)' sequence ending with '(.+?)', else you will fail")

_FEEDBACK_START = re.compile(r"(?:Call id: .*\n)?(?:Observation:|Error:\n)")
# Messages that follow each other in one role are joined, so any of these may come after the feedback.
_AFTER_FEEDBACK = re.compile(rf"\n(?:{NEW_TASK}|{_ASKS_FOR_LAST_WORD}|Now write your updated facts below)")
_ERROR_START = re.compile(r"(?:\A|\n)(?:Call id: .*\n)?Error:\n")
_RETRY_ADVICE = "\nNow let's retry: take care"
_OBSERVATION_LABEL = re.compile(r"\A(?:Call id: .*\n)?Observation:\n?")
_LOGS_LABEL = "Execution logs:\n"
_OUTPUT_LABEL = "Last output from code snippet:\n"
_TRUNCATED = "_This content has been truncated to stay below"

# A tool's parameters in order, each with its JSON type.
Signature = dict[str, str]


class Instructions(NamedTuple):
    """What a system prompt tells about its agent. A custom prompt may tell nothing."""

    signatures: dict[str, Signature]  # of a CodeAgent's tools and managed agents
    code_tags: tuple[str, str]
    writes_code: bool | None


class Feedback(NamedTuple):
    """What came back after a step."""

    observation: str | None
    error: str | None
    has_new_task: bool

    @property
    def is_parse_error(self) -> bool:
        """Whether the library could make nothing of the response, and so ran nothing."""
        starts = ("Error in code parsing", "Code parsing failed", "Error while parsing tool call")
        return self.error is not None and self.error.startswith(starts)

    @property
    def logs(self) -> str:
        """What the step's code printed."""
        printed, label, rest = (self.observation or "").rpartition(_OUTPUT_LABEL)
        return (printed if label else rest).removeprefix(_LOGS_LABEL).removesuffix("\n")

    @property
    def output(self) -> str | None:
        """The value of the code's last statement, or its final answer, as text."""
        _, label, output = (self.observation or "").rpartition(_OUTPUT_LABEL)
        return output if label else None

    @property
    def is_truncated(self) -> bool:
        return _TRUNCATED in (self.observation or "")


def read_instructions(prompt: str) -> Instructions:
    # The examples before the list of tools define functions too.
    tool_list = prompt.rpartition(_TOOL_LIST)[2]
    signatures = {name: dict(_PARAMETER.findall(parameters)) for name, parameters in _SIGNATURE.findall(tool_list)}
    # Earlier versions show a managed agent with a sample task in place of its parameters.
    signatures |= {name: {"task": "string"} for name in _SAMPLE_TASK.findall(tool_list)}
    tags = _CODE_TAGS.search(prompt)
    writes_code = None
    if "solve any task using tool calls" in prompt:
        writes_code = False
    elif signatures or "solve any task using code" in prompt:
        writes_code = True
    return Instructions(signatures, (tags[1], tags[2]) if tags else ("<code>", "</code>"), writes_code)


def read_feedback(text: str) -> Feedback | None:
    """Read a user message as feedback on a step. Returns None if it is something else."""
    if not _FEEDBACK_START.match(text):
        return None
    has_new_task = f"\n{NEW_TASK}" in text
    text = _AFTER_FEEDBACK.split(text, maxsplit=1)[0]
    error = None
    # A tool's own output may say "Error:", but isn't followed by the library's advice.
    error_start = _ERROR_START.search(text)
    if error_start and (_RETRY_ADVICE in text or error_start.start() == 0):
        error = text[error_start.end() :].partition(_RETRY_ADVICE)[0]
        text = text[: error_start.start()]
    return Feedback(_OBSERVATION_LABEL.sub("", text) if text else None, error, has_new_task)


def asks_for_plan(text: str) -> bool:
    return _ASKS_FOR_PLAN in text


def asks_for_last_word(text: str) -> bool:
    """Say whether a message asks for an answer in plain words, as it does once an agent has used up its steps."""
    return _ASKS_FOR_LAST_WORD in text
