"""This module settles what a model call's reply was, where its response alone doesn't say.

The client may have written its start, or picked it from several choices. A hosted call may get its outcome later.
"""

from msgspec.structs import replace

from tracekit.core.gaps import RESPONSE, Gap, Hidden
from tracekit.core.transcript import Call, Message
from tracekit.providers.dialects.blocks import ProviderResult
from tracekit.transcripts.model_calls import Answer, MessageKeys, ModelCall


def mark_unknown_choice(call: ModelCall, keys: MessageKeys) -> None:
    """Give a call's reply a gap, unless the choices that the client may have used all say the same."""
    possible = [call.choices[index] for index in call.used_choices] or call.choices
    if call.reply is None or len({(keys.key(choice), choice.gaps) for choice in possible}) == 1:
        return
    calls = {(tuple(made.identity for made in choice.calls), choice.gaps) for choice in possible}
    hides: tuple[Hidden, ...] = ("text",) if len(calls) == 1 else RESPONSE
    gap = Gap("unknown-choice", f"a response has {len(call.choices)} choices, and it isn't clear which was used", hides)
    call.reply = replace(call.reply, gaps=(*call.reply.gaps, gap))


def has_outcome(call: Call) -> bool:
    return call.result is not None or call.ok is not None


def give_outcome(earlier: ModelCall | None, outcome: Call) -> bool:
    """Put a hosted call that has now run in the place of its request. Returns False if `earlier` has none."""
    if earlier is None or earlier.reply is None:
        return False
    calls = list(earlier.reply.calls)
    for index, asked in enumerate(calls):
        if asked.id == outcome.id and asked.identity == outcome.identity:
            calls[index] = outcome
            earlier.reply = replace(earlier.reply, calls=tuple(calls))
            return True
    return False


def give_late_result(earlier: ModelCall | None, result: ProviderResult) -> None:
    """Give a hosted call the result that came in a later response, as it does after a pause."""
    if earlier is None or earlier.reply is None:
        return
    for call in earlier.reply.calls:
        if call.id == result.call_id:
            give_outcome(earlier, replace(call, result=result.text, ok=result.ok, exit_code=result.exit_code))


def use_choice(answer: Answer) -> bool:
    """Note that the client used an answer. The first choice so used is the reply. Returns whether this one is."""
    call = answer.call
    if not call.choices:
        return True
    if not call.used_choices:
        call.reply = call.choices[answer.choice]
    call.used_choices.add(answer.choice)
    return call.reply is call.choices[answer.choice]


def prefill_of(call: ModelCall) -> str:
    """Return the text with which the client began a call's reply. An echo that the model is to go on with is none."""
    if not call.request.ends_with_prefill or not call.history:
        return ""
    if call.is_retry and call.parent:
        return call.parent.prefill
    return "" if call.echo_index == len(call.history) - 1 else call.history[-1].text


def with_prefill(reply: Message, call: ModelCall) -> Message:
    if not call.prefill:
        return reply
    text = reply.text if reply.reply is None else reply.reply
    # Mistral, and vLLM if it is asked to, repeat the prefill.
    is_repeated = call.decoded.dialect == "openai-chat" and text.startswith(call.prefill)
    return replace(reply, reply=text if is_repeated else call.prefill + text)
