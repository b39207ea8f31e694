"""How `show` prints what a message holds: its text, its calls and their results."""

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import plural
from tracekit.core.transcript import Call, Message, Part
from tracekit.reports.styling import style_body
from tracekit.transcripts import captions
from tracekit.transcripts.captions import bracketed
from tracekit.transcripts.display.bodies import Body, head_and_tail
from tracekit.transcripts.display.calls import describe_call
from tracekit.transcripts.display.messages import describe_attachment, describe_text, is_withheld_reasoning
from tracekit.transcripts.display.results import describe_result

# Without --full, a long text keeps at most this much of its head, and as much of its tail.
_KEPT_CHARACTERS = 400
_KEPT_LINES = 8
# What a call writes matters more than what it is told.
_KEPT_CHARACTERS_OF_A_CALL = 1200
_KEPT_LINES_OF_A_CALL = 20


def folded(text: str, full: bool) -> str:
    """Leave out the middle of a long text, unless `full`."""
    if full:
        return text
    head, middle, tail = head_and_tail(text, lines=_KEPT_LINES, characters=_KEPT_CHARACTERS)
    if "\n" in middle:
        return f"{head}\n{_describe_middle(middle)}\n{tail}"
    return f"{head} {_describe_middle(middle)} {tail}" if middle else text


def _describe_middle(middle: str) -> str:
    is_whole_lines = middle.startswith("\n") and middle.endswith("\n")
    size = plural(middle.count("\n") - 1, "more line") if is_whole_lines else plural(len(middle), "more character")
    return f"… ({size}; --full shows them) …"


def print_text(screen: Screen, text: str, message: Message, *, full: bool) -> None:
    """Print some of a message's text. What the agent's model said is never folded."""
    is_models_answer = message.role == "assistant" and not message.seeded
    for body in describe_text(text, message, whole=full):
        if body.kind == "harness":
            _print_harness_text(screen, body, full=full, indent=4)
        # Without styles, Markdown's own marks are all that shows its emphasis.
        elif body.kind == "markdown" and screen.is_coloured and is_models_answer and not full:
            screen.line(*style_body(body), indent=4)
        else:
            screen.line(folded(body.text.strip(), full or is_models_answer), indent=4)


def _print_harness_text(screen: Screen, body: Body, *, full: bool, indent: int) -> None:
    text = body.text.strip() if full else f"▸ {body.summary}; --full shows them"
    screen.line((text, "dim"), indent=indent)


def print_part(screen: Screen, part: Part, *, full: bool, indent: int = 4) -> None:
    attachment = describe_attachment(part)
    if attachment:
        screen.line((f"▣ {attachment}", "dim"), indent=indent)
    elif full or not (part.kind == "raw" or is_withheld_reasoning(part)):
        screen.line((f"({part.kind.replace('_', ' ')}) {folded(part.text, full)}", "dim"), indent=indent)


def print_raw_call(screen: Screen, call: Call) -> None:
    arrow = f"→ {bracketed(captions.call_origin(call))}"
    screen.line((arrow, "note"), (call.name, "bold"), f"({call.arguments})", indent=4)


def print_call(screen: Screen, call: Call, *, full: bool) -> None:
    view = describe_call(call, whole=full)
    origin = (bracketed(captions.call_origin(call)), "note")
    if view.kind == "tool":
        arguments = f"({folded(view.arguments, full)})" if view.arguments or not view.bodies else ""
        screen.line(("→ ", "note"), origin, *view.title, arguments, view.ending, indent=4)
    else:
        screen.line(*view.headline, "  ", origin, (folded(view.details, full), "dim"), indent=4)
    for body in view.bodies:
        if body.label:
            screen.line((f"{body.label}:", "note"), indent=6)
        spans = _body_spans(body, full, lines=_KEPT_LINES_OF_A_CALL, characters=_KEPT_CHARACTERS_OF_A_CALL)
        screen.line(*spans, indent=8 if body.label else 6)


def print_result(screen: Screen, call: Call, *, full: bool) -> None:
    """Print a call's result. One line goes beside the arrow, and more go below it."""
    if call.result is None:
        return
    arrow = ("←" if call.result_message is None else f"← [{call.result_message}]", "dim")
    bodies = describe_result(call, whole=full)
    if bodies and bodies[0].kind == "text" and "\n" not in bodies[0].text.strip():
        screen.line(arrow, " ", (folded(bodies.pop(0).text.strip(), full), "dim"), indent=6)
    else:
        screen.line(arrow, indent=6)
    for body in bodies:
        if body.kind == "harness":
            _print_harness_text(screen, body, full=full, indent=8)
            continue
        if body.label:
            screen.line((f"{body.label}:", "note"), indent=8)
        spans = _body_spans(body, full, lines=_KEPT_LINES, characters=_KEPT_CHARACTERS)
        screen.line(*spans, indent=10 if body.label else 8)


def _body_spans(body: Body, full: bool, *, lines: int, characters: int) -> list[Span]:
    head, middle, tail = head_and_tail(body.text.strip("\n"), lines=lines, characters=characters)
    if full or not middle:
        return list(style_body(body))
    fold = (f"\n{_describe_middle(middle)}\n", "dim")
    return [*style_body(body._replace(text=head)), fold, *style_body(body._replace(text=tail))]
