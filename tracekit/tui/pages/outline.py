"""A run's outline: a line for each call, between what the user asked and what the agent answered."""

from collections.abc import Iterator

from rich.text import Text

from tracekit.core.jsonish import as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Transcript
from tracekit.transcripts.display.bodies import describe_fields
from tracekit.transcripts.display.calls import describe_call
from tracekit.transcripts.first_prompt import prompt_on_one_line
from tracekit.transcripts.outline import Entry, Outline
from tracekit.transcripts.wording import user_words
from tracekit.tui.blocks import Block
from tracekit.tui.pages.messages import Slot
from tracekit.tui.text import Span, fit, line

_MAX_TEXT_LENGTH = 300


def outline_blocks(transcript: Transcript) -> list[Block]:
    """Make the outline's lines. That of a call has the key of the call's block in the transcript."""
    outline = Outline.of(transcript)
    seqs = {model_round.message: model_round.seq for model_round in transcript.rounds}
    number_width = len(f"#{len(transcript.detail.steps)}")

    def blocks(entries: list[Entry], bars: str) -> Iterator[Block]:
        for entry in entries:
            if entry.message.seeded or entry.conversation_kind == "role":
                continue
            number = f"#{seqs[entry.position]}" if entry.position in seqs else ""
            margin = line((number.rjust(number_width), "dim"), (f" {bars}", "blue"))
            blank_margin = line(" " * number_width, (f" {bars}", "blue"))
            words = _words(entry)
            if words:
                yield _text_block(("words", entry.position), line(margin, words), entry.position)
            for call_number, call in enumerate(entry.message.calls):
                yield _call_block(entry, call_number, call, blank_margin if call_number else margin)
                for sub_agent in entry.sub_agents.get(call_number, []):
                    title = line(blank_margin, ("┌ ", "blue"), (sub_agent.title, "bold blue"))
                    yield _text_block(("sub-agent", sub_agent.position), title, message=None)
                    yield from blocks(sub_agent.entries, f"{bars}│ ")

    return list(blocks(outline.unnested_entries, bars=""))


def call_line(call: Call, width: int) -> Text:
    """Draw a call on one line. If it is too long it is cut, but never so that its ending is lost."""
    view = describe_call(call)
    title = line(*view.title)
    ending = line(view.ending)
    if title.cell_len + ending.cell_len > width:
        return fit(title, width - ending.cell_len) + ending
    if view.kind != "tool":
        return line(title, ending)
    # A list of things to do reads better as its items than as JSON.
    texts = "" if view.arguments else " ".join(body.text for body in view.bodies if not body.label)
    gist = as_str(view.fields.get("description")) or texts or describe_fields(view.fields)
    if not view.fields and view.arguments.strip() != "{}":
        gist = view.arguments
    return line(title, ending, " ", (clip(gist, _MAX_TEXT_LENGTH), "dim"))


def _words(entry: Entry) -> Text | None:
    """Draw the start of what the user said, or of an answer that came with no call. Returns None for anything else."""
    message = entry.message
    label: Span
    if entry.conversation_kind != "main":
        return None
    if message.role == "user" and not message.continues:
        label = ("user ", "bold cyan")
        text = prompt_on_one_line(user_words(message.text))
    elif message.role == "assistant" and not message.calls:
        label = ("assistant ", "bold magenta")
        text = message.text
    else:
        return None
    return line(label, clip(text.strip(), _MAX_TEXT_LENGTH))


def _text_block(key: tuple[str, int], text: Text, message: int | None) -> Block:
    return Block(key, lambda width, is_open: [text], message=message)


def _call_block(entry: Entry, call_number: int, call: Call, margin: Text) -> Block:
    if call.nested:
        margin = line(margin, ("↳ ", "dim"))

    def draw(width: int, is_open: bool) -> list[Text]:
        return [line(margin, call_line(call, width - margin.cell_len))]

    key = (None, entry.position, Slot("call", call_number))
    return Block(key, draw, message=entry.position, subject=call)
