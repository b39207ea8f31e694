"""What a message holds, as foldable text: its words, its calls and their results.

Each is rendered by its kind, or with `raw` shown as recorded. Nothing is parsed or coloured until it is in view.
"""

from functools import partial

from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message, Part
from tracekit.reports.highlighting import highlight_code
from tracekit.reports.styling import style_body
from tracekit.transcripts import captions
from tracekit.transcripts.acts.results import split_reminders
from tracekit.transcripts.captions import bracketed
from tracekit.transcripts.display.bodies import Body, Styled, with_letters_unescaped
from tracekit.transcripts.display.calls import describe_call, describe_failure, is_plain
from tracekit.transcripts.display.messages import describe_attachment
from tracekit.transcripts.display.results import describe_result, readable_output
from tracekit.tui.blocks import FoldableText
from tracekit.tui.text import Span

FOLDED_LINES = {"system": 3, "user": 12, "assistant": 40, "tool": 6}
_FOLDED_LINES_OF_A_CALL = 16
_FOLDED_LINES_OF_A_RESULT = 9
_TAIL_LINES = 4
_PART_NAMES = {"raw": "as written", "provider_tool": "provider's tool"}


def message_text(body: Body, message: Message, *, raw: bool) -> FoldableText:
    if body.kind == "harness":
        return harness_text(body)
    return FoldableText(
        body.text,
        render=partial(style_body, body) if body.kind == "markdown" and not raw else None,
        prefix=[(f"← {message.name} " if message.name else "", "dim"), outcome_span(message)],
        style="dim" if message.role == "system" else "",
        folded_lines=FOLDED_LINES[message.role],
        tail_lines=0 if message.role == "system" else FOLDED_LINES[message.role] // 3,
    )


def harness_text(body: Body, *, indent: int = 0) -> FoldableText:
    return FoldableText(body.text, prefix=[" " * indent], summary=body.summary, style="dim", hanging_indent=indent)


def part_text(part: Part, *, raw: bool, indent: int = 0) -> FoldableText:
    attachment = None if raw else describe_attachment(part)
    if attachment:
        return FoldableText(part.text, prefix=[" " * indent, ("▣ ", "magenta")], render=lambda: [(attachment, "")])
    name = _PART_NAMES.get(part.kind, part.kind)
    prefix: list[Span] = [" " * indent, (f"{name}: ", "magenta")]
    if not part.text:
        prefix.append(("(no text)", "dim italic"))
    text = FoldableText(part.text, prefix=prefix, style="dim italic", folded_lines=1, hanging_indent=indent)
    if part.kind == "reasoning" and not raw:
        text.render = partial(_rendered_reasoning, part.text)
    return text


def _rendered_reasoning(text: str) -> list[Styled]:
    return [(words, "dim italic") for words, _ in style_body(Body("markdown", text))]


def call_text(call: Call, *, number: str, raw: bool) -> FoldableText:
    """Show a call. `number` says which of its response's calls it is, or is "" for an only one."""
    arguments = call.arguments if raw else with_letters_unescaped(call.arguments)
    text = FoldableText(arguments, folded_lines=_FOLDED_LINES_OF_A_CALL, tail_lines=_TAIL_LINES, hanging_indent=2)
    text.name = call.name
    if raw or is_plain(call):
        name = (clip(call.name), "bold")
        text.prefix = [(number, "dim"), ("→ ", "blue"), name, describe_failure(call), " ", _origin_span(call)]
    else:
        text.prefix = [(number, "dim")]
        text.render = partial(_rendered_call, call)
    return text


def _rendered_call(call: Call) -> list[Styled]:
    view = describe_call(call)
    if view.kind == "tool":
        headline = [("→ ", "blue"), *view.headline, (" ", ""), _origin_span(call)]
        headline += highlight_code(view.arguments, "json")
    else:
        headline = [*view.headline, ("  ", ""), _origin_span(call), (view.details, "dim")]
    return headline + _lines_of(view.bodies)


def _origin_span(call: Call) -> Styled:
    return bracketed(captions.call_origin(call)), "yellow"


def result_text(call: Call, *, raw: bool) -> FoldableText:
    """Show a call's result, without the reminders that a harness added to it."""
    output, _ = split_reminders(call.result or "")
    if not raw:
        output = readable_output(call, output)
    return FoldableText(
        output,
        render=None if raw else partial(_rendered_result, call, output),
        prefix=[("← ", "bold red" if call.ok is False else "dim")],
        folded_lines=_FOLDED_LINES_OF_A_RESULT,
        tail_lines=_TAIL_LINES,
        hanging_indent=2,
    )


def _rendered_result(call: Call, output: str) -> list[Styled] | None:
    bodies = [body for body in describe_result(call) if body.kind != "harness"]
    if not bodies:
        return [("(no text)", "dim italic")]
    if bodies == [Body("text", output)]:
        return None
    _, *spans = _lines_of(bodies)  # the first goes beside the arrow
    return spans


def _lines_of(bodies: list[Body]) -> list[Styled]:
    """Style bodies and their labels, each after a line break."""
    spans: list[Styled] = []
    for body in bodies:
        if body.label:
            spans += [("\n", ""), (f"{body.label}:", "blue")]
        spans += [("\n", ""), *style_body(body)]
    return spans


def outcome_span(message: Message) -> Span:
    return bracketed(captions.call_outcome(message)), "red" if message.ok is False else "dim"
