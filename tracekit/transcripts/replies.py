"""This module works out what each round said, and what of that would be the reply if it had the last word."""

import json
import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache

from tracekit.core import jsonish
from tracekit.core.gaps import STOP_KINDS
from tracekit.core.transcript import Call, Message, Round, Step
from tracekit.transcripts.draft import TranscriptDraft

USUAL = "$usual"
# The tools through which common frameworks take an answer. `answer_tools` replaces this list.
_USUAL_ANSWER_TOOLS = (
    "final_answer",
    "final_result*",
    "final_output",
    "submit",
    "finish",
    "attempt_completion",
    "complete_task",
    "StructuredOutput",
    "set_model_response",
    "json_tool_call",
)
# Some chat templates write the opening tag themselves.
_THINKING = re.compile(r"<think>.*?</think>\s*|\A(?:(?!<think>).)*?</think>\s*", re.DOTALL)
_UNCLOSED_THINKING = re.compile(r"\A\s*<think>\s*")
_ASKS_TO_GO_ON = re.compile(
    r"\b(?:continue|resume|go on|keep going|carry on|cut off|truncated|left off)\b", re.IGNORECASE
)
_MAX_GO_ON_LENGTH = 500
# Gemini is asked for the rest by a token, with the history as it was.
_CONTINUED_BY_TOKEN = ("CONTINUATION", "requires_continuation")


def answer_tools_line(*names: str) -> str:
    """Write the setting that adds these to the usual answer tools."""
    return f"answer_tools = {json.dumps([*names, USUAL], ensure_ascii=False)}"


class AnswerTools:
    """The tools through which an agent gives its answer, by names and globs."""

    def __init__(self, globs: Sequence[str] | None) -> None:
        """With None, they are the usual ones. So is `USUAL` among others."""
        named = [USUAL] if globs is None else globs
        usual = _USUAL_ANSWER_TOOLS if USUAL in named else ()
        # OpenHands says one thing beside its call to `finish` and another in it, and either may be taken for the reply.
        self.doubtful_beside_text = ("finish",) if usual and "finish" not in named else ()
        self._matches = re.compile("|".join(map(translate, (*named, *usual))) or "(?!)").match

    def __contains__(self, name: str) -> bool:
        return self._matches(name) is not None


@lru_cache
def answer_tools_of(globs: tuple[str, ...] | None) -> AnswerTools:
    return AnswerTools(globs)


def fill_in_replies(rounds: list[Round], draft: TranscriptDraft, answer_tools: AnswerTools) -> None:
    """Give each round its calls, its text and its reply."""
    latest: dict[int, Round] = {}  # by conversation
    open_answers: dict[int, Round] = {}  # by conversation: a round whose answer a later call would withdraw
    for round_ in rounds:
        response = draft.messages[round_.message]
        conversation = response.conversation
        round_.conversation = conversation
        round_.calls = response.calls
        for call in response.calls:
            call.message = round_.message
        step = draft.steps[round_.seq - 1]
        round_.text = _without_thinking(response.text, response, step)
        if response.reply is not None or response.parts:
            round_.reply = _reply_in(response, round_.text, step)

        previous = latest.get(conversation)
        latest[conversation] = round_
        if previous and _continues(step, previous, draft):
            _join(previous, round_, draft)

        if step.opening:
            _settle_answer(open_answers.pop(conversation, None), answer_tools)
        if response.calls:
            open_answers[conversation] = round_
    for round_ in open_answers.values():
        _settle_answer(round_, answer_tools)


def _without_thinking(text: str, response: Message, step: Step) -> str:
    if "think>" not in text:
        return text
    text = _THINKING.sub("", text)
    if not _UNCLOSED_THINKING.match(text):
        return text
    # A model that finished without closing the tag has its answer inside it.
    was_cut = step.ended != "whole" or any(gap.kind in STOP_KINDS for gap in response.gaps)
    return "" if was_cut else _UNCLOSED_THINKING.sub("", text)


def _reply_in(response: Message, text: str, step: Step) -> str | None:
    """Return a response's answer together with any refusal, or None if that is simply its text."""
    answer = text if response.reply is None else _without_thinking(response.reply, response, step)
    refusals = [part.text for part in response.parts if part.kind == "refusal"]
    reply = "\n".join(passage for passage in (answer, *refusals) if passage)
    return None if reply == text else reply


def _continues(step: Step, previous: Round, draft: TranscriptDraft) -> bool:
    """Say whether a step asks for the rest of a response that stopped at a limit."""
    cut = draft.messages[previous.message]
    if not cut.gaps or cut.client_calls or not any(gap.kind == "cut-short" for gap in cut.gaps):
        return False
    if not step.was_sent(previous.message):
        return not step.opening and draft.steps[previous.seq - 1].stop_reason in _CONTINUED_BY_TOKEN
    requests = [draft.messages[position].text for position in step.opening]
    return all(len(text) <= _MAX_GO_ON_LENGTH and _ASKS_TO_GO_ON.search(text) for text in requests)


def _join(cut: Round, rest: Round, draft: TranscriptDraft) -> None:
    """Make one reply of a cut response and its continuation. The request to go on begins no turn."""
    step = draft.steps[rest.seq - 1]
    for position in step.opening:
        draft.messages[position].continues = True
    step.opening = ()
    if not rest.answer.startswith(cut.answer):  # a prefill has it already
        rest.reply = cut.answer + rest.answer


def _settle_answer(round_: Round | None, answer_tools: AnswerTools) -> None:
    """If the last calls that answered a user's message include one to an answer tool, make that the round's reply."""
    if round_ is None:
        return
    for call in round_.calls:  # of two, Pydantic AI takes the first
        is_read_by_protocol = round_.status is not None and call.name in answer_tools
        if is_read_by_protocol or (call.name in answer_tools.doubtful_beside_text and round_.text.strip()):
            round_.answers_by_call = True
            return
        if call.name in answer_tools:
            answer_by_call(round_, call)
            return


def answer_by_call(round_: Round, call: Call) -> None:
    """Make a call the round's reply: its one text argument, or else its arguments. With none, the text stays."""
    round_.answers_by_call = True
    args = call.args
    if args == {}:
        return
    values = list(args.values()) if isinstance(args, dict) else []
    has_one_text = len(values) == 1 and isinstance(values[0], str)
    # Pydantic AI wraps a list or a number, since arguments have to be an object.
    is_wrapped = call.name.startswith("final_result") and isinstance(args, dict) and args.keys() == {"response"}
    round_.reply = jsonish.as_text(values[0]) if has_one_text or is_wrapped else call.arguments
