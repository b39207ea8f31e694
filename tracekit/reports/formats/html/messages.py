"""A run's messages as JSON for `transcript.js`, with what both the raw and the rendered view need."""

from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Part
from tracekit.reports.formats.html.texts import Texts
from tracekit.transcripts import captions
from tracekit.transcripts.display.bodies import Body
from tracekit.transcripts.display.calls import describe_call, has_failed
from tracekit.transcripts.display.messages import describe_attachment, describe_text, is_withheld_reasoning
from tracekit.transcripts.display.results import describe_result
from tracekit.transcripts.outline import ConversationOutline, Entry, Outline


def pack_message(entry: Entry, outline: Outline, texts: Texts) -> Json:
    """Return a message with its texts, calls and parts, in the order in which they came."""
    items = []
    call_number = 0
    for item in entry.message.in_order():
        if isinstance(item, Call):
            items.append(_call(item, entry.sub_agents.get(call_number, []), texts))
            call_number += 1
        elif isinstance(item, Part):
            if item.kind != "raw" and not is_withheld_reasoning(item):
                items.append(_part(item, texts))
        elif entry.is_under_call:  # its call has its bodies
            items.append({"text": texts.number(item)})
        elif item.strip():
            bodies = describe_text(item.strip(), entry.message)
            items.append({"text": texts.number(item.strip()), "bodies": _bodies(bodies, texts)})

    remarks = [entry.remark] if entry.remark else []
    if entry.reply is not None:
        remarks.append(captions.describe_answer(entry.reply))
    return {"role": entry.message.role, "items": items} | without_empty(
        label=texts.number(_label(entry, outline)),
        warnings=[texts.number(warning) for warning in entry.warnings],
        remarks=[texts.number(remark) for remark in remarks],
    )


def without_empty(**fields: object) -> Json:
    """Leave out the fields that have nothing in them, to keep the file small."""
    return {key: value for key, value in fields.items() if value}


def _label(entry: Entry, outline: Outline) -> str:
    """Word what follows a message's role in its heading."""
    message = entry.message
    conversation = outline.conversations[entry.conversation]
    labels = (
        message.name,
        "seeded" if message.seeded else "",
        captions.call_outcome(message),
        conversation.label if outline.names_speakers or conversation.depth else "",
    )
    return " · ".join(label for label in labels if label)


def _part(part: Part, texts: Texts) -> Json:
    fields = {"part": part.kind.replace("_", " "), "text": texts.number(part.text)}
    return fields | without_empty(attachment=texts.number(describe_attachment(part)))


def _call(call: Call, sub_agents: list[ConversationOutline], texts: Texts) -> Json:
    number = texts.number
    view = describe_call(call)
    fields: Json = {
        "tool": number(call.name),
        "arguments": number(call.arguments),
        "headline": [(number(text), style) for text, style in view.headline if text],
    }
    if call.result is not None:
        fields["result"] = number(call.result)
    return fields | without_empty(
        origin=number(captions.call_origin(call)),
        outcome=number(captions.call_outcome(call)),
        is_notable=view.kind == "edit" or has_failed(call),
        json=number(view.arguments) if view.kind == "tool" else 0,
        details=number(view.details),
        bodies=_bodies(view.bodies, texts),
        result_bodies=_bodies(describe_result(call), texts),
        result_message=call.result_message,
        sub_agents=[_sub_agent(conversation, texts) for conversation in sub_agents],
    )


def _sub_agent(conversation: ConversationOutline, texts: Texts) -> Json:
    return {
        "title": texts.number(conversation.title),
        "summary": texts.number(conversation.summary),
        "positions": [entry.position for entry in conversation.entries],
    }


def _bodies(bodies: list[Body], texts: Texts) -> list[tuple[str, int, int]]:
    return [texts.body(body) for body in bodies]
