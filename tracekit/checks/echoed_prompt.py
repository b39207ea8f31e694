"""A program may return its whole state as the reply. What that only copies from the prompt can't earn a pass."""

from collections.abc import Callable
from typing import Any

from tracekit.checks.text.second_reading import is_as_written
from tracekit.checks.values import MissingEvidence
from tracekit.core import jsonish
from tracekit.core.transcript import Transcript
from tracekit.transcripts.wording import texts_in

# A shorter text that the prompt has too may be an answer, such as one of the options.
_MIN_COPIED_WORDS = 3
_ADVICE = (
    "it passes only on what the reply's JSON copies from the prompt or from a tool's result\n"
    "have the program return just its answer, or add `as_written: true`"
)


def doubt_echoed_prompt(run: Transcript, text: str, passes: Callable[[str], object]) -> None:
    """Raise MissingEvidence if a search passes on `text` only because of such copies in the fact `final_reply`."""
    declared = run.declared_reply
    if declared is None or is_as_written():
        return
    if run.reply_round and passes(run.reply_round.answer):  # the usual case, which needs no prompt to be decoded
        return
    value = jsonish.loads_or(declared)
    copies = _copies_in(value, run)
    if copies and not passes(text.replace(declared, jsonish.as_text(_without(value, copies)))):
        raise MissingEvidence(_ADVICE)


def _copies_in(value: Any, run: Transcript) -> set[str]:
    """Return the texts in a value that the model was given, if the value has any of the prompt."""
    texts = set(texts_in(value))
    prompts = {message.text for message in run.messages if message.role in ("system", "user")}
    prompt = "\n".join(prompts)
    results = {call.result for call in run.whole.calls}
    whole_copies = {text for text in texts if text in prompts or text in results}
    pieces = {text for text in texts - whole_copies if len(text.split()) >= _MIN_COPIED_WORDS and text in prompt}
    # A result by itself may be just what the program means to show.
    has_prompt = bool(pieces) or any(text.strip() for text in whole_copies & prompts)
    return whole_copies | pieces if has_prompt else set()


def _without(value: Any, copies: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, copies) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, copies) for item in value]
    return "" if isinstance(value, str) and value in copies else value
