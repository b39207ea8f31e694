"""A message's text as what it is, with a harness's text set apart, and its attachments in a line each."""

import re
from itertools import groupby
from operator import itemgetter

from tracekit.core import jsonish
from tracekit.core.text import clip
from tracekit.core.transcript import Message, Part
from tracekit.transcripts.display.bodies import Body
from tracekit.transcripts.wording import as_typed, split_harness_text

_MEDIA_TYPE = re.compile(r'(?:"data:|"(?:media_?type|mime_?type|format)":")([\w.+/-]+)', re.IGNORECASE)
# An attachment's part keeps the start of its data, and how long that was.
_SHORTENED_DATA = re.compile(r'"(?!https?:)(?P<scheme>data:[^",]*,)?[^"]*… \((?P<length>[\d,]+) characters\)"')
_SHORT_DATA = re.compile(r'(?:;base64,|"(?:data|bytes)":")([\w+/]+)=*"')
_NAME = re.compile(r'"(?:file_?name|name|title|path|file_?id)":"([^"]+)"|"((?:https?|gs|s3|file)://[^"]+)"', re.I)


def describe_text(text: str, message: Message, *, whole: bool = False) -> list[Body]:
    """Split some text of a message into bodies. Only what the model wrote is taken for Markdown.

    Unless `whole`, a slash command is given as it was typed.
    """
    if message.role == "assistant":
        is_json = text.lstrip().startswith(("{", "[")) and jsonish.loads_or(text) is not None
        return [Body("text" if is_json else "markdown", text)]
    if message.role != "user":
        return [Body("text", text)]
    stretches = [(stretch, label) for stretch, label in split_harness_text(text) if stretch.strip()]
    bodies = []
    # A harness may put a dozen reminders before a prompt, and one line stands for them all.
    for label, alike in groupby(stretches, key=itemgetter(1)):
        joined = "\n".join(stretch for stretch, _ in alike)
        if label:
            bodies.append(Body("harness", joined, label=label))
        else:
            bodies.append(Body("text", joined if whole else as_typed(joined)))
    return bodies


def is_withheld_reasoning(part: Part) -> bool:
    """Whether a part is reasoning that the provider encrypted. Some models send that with every response."""
    return part.kind == "reasoning" and not part.text


def describe_attachment(part: Part) -> str | None:
    """Word an image or a file on one line, such as `image/png · 13.7 kB`. Returns None for any other part."""
    if part.kind not in ("image", "file"):
        return None
    media_type = _MEDIA_TYPE.search(part.text)
    name = _NAME.search(part.text)
    words = [media_type[1] if media_type else "", _data_size(part.text), clip(name[1] or name[2]) if name else ""]
    if not words[0].startswith(part.kind):
        words.insert(0, part.kind)
    return " · ".join(word for word in words if word)


def _data_size(description: str) -> str:
    shortened = _SHORTENED_DATA.search(description)
    short = _SHORT_DATA.search(description)
    if shortened:
        characters = int(shortened["length"].replace(",", "")) - len(shortened["scheme"] or "")
    elif short:
        characters = len(short[1])
    else:
        return ""
    is_base64 = '"type":"text"' not in description
    size = characters * 3 // 4 if is_base64 else characters
    if size < 1000:
        return f"{size} B"
    return f"{size / 1e3:.1f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"
