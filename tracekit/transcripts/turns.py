"""This module numbers a run's turns, given the conversations that answer the user."""

from collections.abc import Container

from tracekit.core.transcript import Detail, Message, Round, Step, Transcript
from tracekit.transcripts import wording
from tracekit.transcripts.speakers import opening_text


def turns_of_steps(detail: Detail, main: Container[int]) -> list[int]:
    """Return the turn of each step.

    The first round of the main conversation is in turn 1. Each later one that answers a new user message begins a turn,
    which also takes in the work that others did on that message before.
    """
    turns: list[int] = []
    turn = 1
    previous = None  # the main conversation's latest round
    for step in detail.steps:
        if step.response is not None and step.conversation in main:
            if previous and _begins_turn(step, previous, detail):
                turn += 1
                for seq in range(_first_seq_of_turn(step, previous, detail), step.seq):
                    turns[seq - 1] = turn
            previous = step
        turns.append(turn)
    return turns


def _begins_turn(step: Step, previous: Step, detail: Detail) -> bool:
    if step.opening:
        return _is_asked_by_user(step, previous, detail)
    if step.seq == previous.seq + 1 or detail.messages[previous.response or 0].client_calls:
        return False
    # In a history that several agents share, an earlier stage was the first to be sent the user's message.
    return any(
        step.was_sent(between.opening[-1])
        for between in detail.steps[previous.seq : step.seq - 1]
        if between.opening and detail.conversation(between).relation in ("main", "stage")
    )


def _is_asked_by_user(step: Step, previous: Step, detail: Detail) -> bool:
    """Say whether a step's opening is the user's next message, and not one that another agent passed on."""
    if step.seq > previous.seq + 1 and _is_feedback(step, previous, detail):
        return False
    if step.conversation == previous.conversation:
        return True
    last_response = detail.messages[previous.response or 0]
    if last_response.client_calls:
        return False
    if step.was_sent(previous.response or 0):
        return True
    question = opening_text(detail, step)
    return not wording.quotes(question, last_response.text) and not _was_asked_before(question, previous, detail)


def _is_feedback(step: Step, previous: Step, detail: Detail) -> bool:
    """Say whether a step's opening wraps what a critic made of the previous answer. A simulated user's comes bare."""
    critic = detail.steps[step.seq - 2]
    if critic.response is None or detail.conversation(critic).relation not in ("main", "stage"):
        return False
    draft = detail.messages[previous.response or 0]
    critique = detail.messages[critic.response]
    question = opening_text(detail, step)
    critics_input = opening_text(detail, critic)
    has_read_draft = not critic.opening or any(wording.uses_answer(critics_input, text) for text in _outputs(draft))
    is_bare = wording.is_copy(question, critique.text)
    return has_read_draft and not is_bare and any(wording.uses_answer(question, text) for text in _outputs(critique))


def _outputs(response: Message) -> list[str]:
    return [response.text, *(call.arguments for call in response.calls)]


def _was_asked_before(question: str, previous: Step, detail: Detail) -> bool:
    """Say whether this is the question that the previous round was answering."""
    for index in reversed(range(previous.seq)):
        step = detail.steps[index]
        if step.conversation == previous.conversation and step.opening:
            return wording.is_copy(question, opening_text(detail, step))
    return False


def _first_seq_of_turn(step: Step, previous: Step, detail: Detail) -> int:
    """Find the first step since the previous round that worked on the new message, such as a router's."""
    for between in detail.steps[previous.seq : step.seq - 1]:
        if not between.opening:
            continue
        relation = detail.conversation(between).relation
        question = opening_text(detail, between)
        if relation not in ("main", "stage", "side"):
            continue
        if between.conversation == step.conversation:
            return between.seq
        if wording.quotes(question, detail.messages[previous.response or 0].text):
            continue
        if relation != "side" or wording.overlaps(question, opening_text(detail, step)):
            return between.seq
    return step.seq


def user_opening(run: Transcript, turn: int) -> tuple[int, ...]:
    """Return the positions of the user's messages that begin a turn.

    These are the main conversation's, unless it was given the answer of an earlier stage in their place.
    """
    detail = run.detail
    stage_rounds: list[Round] = []
    for round_ in run.whole.rounds:
        if round_.turn != turn:
            continue
        step = run.step(round_)
        if round_.main:
            question = opening_text(detail, step) if stage_rounds else ""
            is_second_hand = any(wording.quotes(question, stage.answer) for stage in stage_rounds)
            if stage_rounds and (is_second_hand or not step.opening):
                return run.step(stage_rounds[0]).opening
            return step.opening
        if detail.conversation(step).relation in ("main", "stage"):
            stage_rounds.append(round_)
    return ()
