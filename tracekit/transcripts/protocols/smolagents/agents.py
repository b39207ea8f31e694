"""This module reads a run of smolagents' agents, one response at a time, together with the feedback on each."""

import re
from collections.abc import Sequence

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.transcript import Call, Message, Round, Step
from tracekit.transcripts.protocols.following import Neighbours
from tracekit.transcripts.protocols.protocol import Action, apply_action
from tracekit.transcripts.protocols.smolagents import prompts
from tracekit.transcripts.protocols.smolagents.code import FINAL_ANSWER, CodeReader, answer_text, parse
from tracekit.transcripts.protocols.smolagents.prompts import Feedback, Instructions

_DONE = "done"
_MARKDOWN_CODE = re.compile(r"```(?:python|py)(.*?)(?:\n```|```\s*\Z|\Z)", re.DOTALL)
_STOP_SEQUENCES = ("Observation:", "Calling tools:")
_SHARED_RESULT = Gap("missing", "one observation stands for the results of several calls", ("results",))
_UNREAD_ACTION = Gap("unreadable", "smolagents ran a step whose calls can't be read")
_PAST_STOP = Gap("missing", "a response has code after a stop sequence, which may or may not have run")


def read_run(rounds: list[Round], messages: list[Message], steps: Sequence[Step]) -> None:
    reader = _RunReader(rounds, messages, steps)
    for round_ in rounds:
        reader.read(round_)


class _RunReader:
    """One pass over a run's rounds. A managed agent is a conversation of its own, and is read like its manager."""

    def __init__(self, rounds: list[Round], messages: list[Message], steps: Sequence[Step]) -> None:
        self._messages = messages
        self._steps = steps
        self._responses = {round_.message for round_ in rounds}
        self._neighbours = Neighbours(rounds, messages)
        self._first_system_prompts = {
            message.conversation: message.text for message in reversed(messages) if message.role == "system"
        }
        self._agents: dict[int, tuple[Instructions, CodeReader]] = {}  # by conversation

    def read(self, round_: Round) -> None:
        response = self._messages[round_.message]
        requests = self._requests_before(round_.message)
        request = self._messages[requests[-1]].text if requests else ""
        self._mark_what_the_library_said(round_, requests)
        if prompts.asks_for_plan(request):
            response.reply = ""
            return
        if prompts.asks_for_last_word(request) and not response.client_calls:
            round_.status = "max_steps"
            return

        position, feedback = self._feedback_on(round_.message, request)
        instructions, code_reader = self._agent(response.conversation)
        if response.client_calls:
            response.reply = ""
        elif instructions.writes_code or (instructions.writes_code is None and _has_code(response.text, instructions)):
            self._read_code(round_, feedback, instructions, code_reader)
            self._give_output(response, position, feedback)
            return
        else:
            apply_action(_json_action(response.text, feedback), round_, response)
        self._give_observations(response, position, feedback)
        _take_final_answer(round_, response, feedback)

    def _agent(self, conversation: int) -> tuple[Instructions, CodeReader]:
        if conversation not in self._agents:
            instructions = prompts.read_instructions(self._first_system_prompts.get(conversation, ""))
            self._agents[conversation] = instructions, CodeReader(instructions.signatures)
        return self._agents[conversation]

    # The library's messages

    def _requests_before(self, response_position: int) -> list[int]:
        """Return the positions of the user messages between a response and the one before it in its conversation."""
        earlier = self._neighbours.before(response_position)
        return [position for position in earlier if self._messages[position].role == "user"]

    def _mark_what_the_library_said(self, round_: Round, requests: list[int]) -> None:
        """Mark the messages that aren't the user's. Where a plan follows a task, the task is what begins the turn."""
        task = None
        for position in requests:
            message = self._messages[position]
            feedback = prompts.read_feedback(message.text)
            is_request = prompts.asks_for_plan(message.text) or prompts.asks_for_last_word(message.text)
            if is_request or (feedback and not feedback.has_new_task):
                message.continues = True
            elif message.text == prompts.PROCEED_WITH_PLAN:
                message.continues = task is None or bool(self._steps)
                if task is not None and self._steps:
                    self._messages[task].seeded = False
                    self._steps[round_.seq - 1].opening = (task,)
            elif not message.continues:
                task = position

    def _feedback_on(self, response_position: int, request: str) -> tuple[int | None, Feedback | None]:
        """Find the feedback on a response, and its position. `request` is the message before the response."""
        for position in self._possible_feedback(response_position):
            message = self._messages[position]
            text = message.text
            # A native call that fails is left out of the history, so its error is joined to the message before it.
            if request and text.startswith(f"{request}\nError:\n"):
                text = text[len(request) + 1 :]
            feedback = prompts.read_feedback(text)
            if feedback:
                message.continues = not feedback.has_new_task
                message.seeded = False
                return position, feedback
        return None, None

    def _possible_feedback(self, response_position: int) -> list[int]:
        following = self._neighbours.after(response_position)
        positions = [position for position in following if self._messages[position].role == "user"]
        if positions:
            return positions
        # The request for a last word has a system prompt of its own, and so may be another conversation.
        for position in range(response_position + 1, len(self._messages)):
            if position in self._responses:
                break
            if prompts.asks_for_last_word(self._messages[position].text):
                return [position]
        return []

    # CodeAgent

    def _read_code(
        self, round_: Round, feedback: Feedback | None, instructions: Instructions, code_reader: CodeReader
    ) -> None:
        response = self._messages[round_.message]
        if self._steps:
            self._steps[round_.seq - 1].has_unlisted_tools = True  # they are in its system prompt
        thought, code, has_more_code = _split_code(response.text, instructions)
        was_run = feedback is not None and not feedback.is_parse_error
        if code is None and was_run:  # the library also takes a response that is nothing but code
            thought = ""
            code = response.text
        module = None if code is None else parse(code)
        if code is None or module is None or (feedback and feedback.is_parse_error):
            # With no feedback, the library may have run what this version of Python can't parse.
            may_have_run = was_run or (feedback is None and code is not None)
            problem = "no code block found" if code is None else "the code can't be parsed"
            gaps = (_UNREAD_ACTION,) if may_have_run else ()
            apply_action(Action(response.text, malformed=problem, reply="", gaps=gaps), round_, response)
            return

        step = code_reader.read(code, module, feedback)
        if has_more_code and not step.is_over:
            step.gaps.append(_PAST_STOP)
        status = None if step.answer is None else _DONE
        action = Action(thought, tuple(step.calls), status, reply=step.answer or "", gaps=tuple(step.gaps))
        apply_action(action, round_, response)

    def _give_output(self, response: Message, position: int | None, feedback: Feedback | None) -> None:
        """Give a step's calls what its code printed, which is all that the model saw of their results."""
        if feedback is None or position is None:
            return
        output = None if feedback.output == "None" else feedback.output
        calls = response.client_calls
        for call in calls:
            passages = (feedback.logs, output, None if call.ok else feedback.error)
            call.result = feedback.error if call.ok is False else "\n".join(filter(None, passages))
            call.result_message = position
        if sum(call.name != FINAL_ANSWER and call.ok is not False for call in calls) > 1:
            self._messages[position].gaps += (_SHARED_RESULT,)

    # ToolCallingAgent

    def _give_observations(self, response: Message, position: int | None, feedback: Feedback | None) -> None:
        """Give calls their results, which come one after another in the order of the calls' ids."""
        calls = sorted(response.client_calls, key=lambda call: call.id)
        if feedback is None or position is None or any(call.result is not None for call in calls):
            return
        text = feedback.error or feedback.observation or ""
        results = text.split("\n")
        is_shared = len(calls) > 1 and (bool(feedback.error) or len(results) != len(calls) or not all(results))
        if is_shared or len(calls) == 1:
            results = [text] * len(calls)
        for call, result in zip(calls, results, strict=False):
            call.result = result
            call.result_message = position
            call.ok = None if feedback.error and is_shared else not feedback.error
        if is_shared:
            self._messages[position].gaps += (_SHARED_RESULT,)


def _take_final_answer(round_: Round, response: Message, feedback: Feedback | None) -> None:
    """Make a lone call to `final_answer` the reply, unless the library refused it."""
    calls = response.client_calls
    if [call.name for call in calls] != [FINAL_ANSWER] or (feedback and feedback.error):
        return
    args = calls[0].args
    has_one_answer = isinstance(args, dict) and len(args) == 1
    if has_one_answer:
        response.reply = answer_text(next(iter(args.values())))
    else:
        response.reply = args if isinstance(args, str) else calls[0].arguments
    round_.status = _DONE


def _json_action(text: str, feedback: Feedback | None) -> Action:
    """Read a call that a ToolCallingAgent's model wrote as text: all from its first brace to its last."""
    start = text.find("{")
    blob = jsonish.as_dict(jsonish.loads_or(text[start : text.rfind("}") + 1])) if start >= 0 else {}
    name = jsonish.as_str(blob.get("name"))
    if not name or (feedback and feedback.is_parse_error):
        was_run = feedback is not None and not feedback.is_parse_error
        may_have_run = was_run or (feedback is None and start >= 0)
        return Action(text, malformed="no tool call found", reply="", gaps=(_UNREAD_ACTION,) if may_have_run else ())
    arguments = blob.get("arguments")
    if isinstance(arguments, str):
        arguments = jsonish.loads_or(arguments, arguments)
    if name == FINAL_ANSWER and not isinstance(arguments, dict):
        arguments = {"answer": arguments}
    call = Call(name, jsonish.dumps({} if arguments is None else arguments))
    return Action(text[:start].strip().removesuffix("Action:").strip(), calls=(call,), reply="")


def _has_code(text: str, instructions: Instructions) -> bool:
    return _split_code(text, instructions)[1] is not None


def _split_code(text: str, instructions: Instructions) -> tuple[str, str | None, bool]:
    """Return a response's thought and its code, and whether more code follows a stop sequence.

    The library drops what follows one for some models only, and runs it for the rest.
    """
    structured = jsonish.as_dict(jsonish.loads_or(text)) if text.lstrip().startswith("{") else {}
    if isinstance(structured.get("code"), str):
        code = "\n\n".join(_code_blocks(structured["code"], instructions)[1]) or structured["code"]
        return jsonish.as_str(structured.get("thought")), code, False

    thought, blocks = _code_blocks(text, instructions)
    if not blocks:
        return text, None, False
    opening, closing = instructions.code_tags
    stops = _STOP_SEQUENCES if closing in opening else (*_STOP_SEQUENCES, closing)
    before_stop = re.split("|".join(map(re.escape, stops)), text, maxsplit=1)[0]
    certain = _code_blocks(before_stop, instructions)[1]
    certain_blocks = blocks[: len(certain) or 1]
    return thought, "\n\n".join(certain_blocks), len(blocks) > len(certain_blocks)


def _code_blocks(text: str, instructions: Instructions) -> tuple[str, list[str]]:
    """Return the text before the first code block, and the blocks. The last may lack its end, a stop sequence."""
    opening, closing = map(re.escape, instructions.code_tags)
    for pattern in (re.compile(rf"{opening}(.*?)(?:{closing}|\Z)", re.DOTALL), _MARKDOWN_CODE):
        matches = list(pattern.finditer(text))
        if matches:
            return text[: matches[0].start()].strip(), [match[1].strip() for match in matches]
    return text, []
