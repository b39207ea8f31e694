"""This module gets a message's images and files back, of which a transcript keeps only the start."""

import base64
import mimetypes
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import as_str
from tracekit.core.transcript import Message, Part
from tracekit.providers.drafts import shortened
from tracekit.providers.requests.model import Model

_URL_KEYS = ("url", "image_url", "file_url", "file_data", "fileUri")
_DATA_KEYS = ("data", "bytes", "file_data")
_TYPE_KEYS = ("media_type", "mimeType", "mime_type")
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)
_SHORTENED = re.compile(r"… \([\d,]+ characters\)$")


class Attachment(NamedTuple):
    """An image or a file. It has either data or a link, or neither if the run didn't keep it."""

    is_image: bool
    media_type: str = ""
    data: str = ""  # in base64
    link: str = ""

    @property
    def url(self) -> str:
        return self.link or f"data:{self.media_type};base64,{self.data}"

    @property
    def text(self) -> str | None:
        """The content of a text file, which any model can be sent as text."""
        if self.data and self.media_type.startswith("text/"):
            with suppress(ValueError):
                return base64.b64decode(self.data).decode(errors="replace")
        return None

    def check(self, model: Model) -> None:
        """Refuse what can't be written in every dialect."""
        if not self.data and not self.link:
            noun = "an image" if self.is_image else "a file"
            raise TracekitError(
                f"{model} can't be sent {noun} in the history, since the run has only a reference to it"
            )
        if not self.is_image and self.media_type != "application/pdf":
            kind = self.media_type or "unknown"
            raise TracekitError(f"{model} can be sent images, PDFs and text, but the history has a file of type {kind}")


def attachments_of(messages: Sequence[Message], bodies: Sequence[bytes]) -> list[tuple[Attachment, ...]]:
    """Return each message's attachments. `bodies` are the requests that may have their data, oldest first."""
    parts = [_attached_parts(message) for message in messages]
    wanted: Counter[str] = Counter()
    for part in chain.from_iterable(parts):
        wanted.update(text for _, text in _strings(jsonish.loads_or(part.text)) if _SHORTENED.search(text))
    originals = _find_originals(wanted, bodies) if wanted else {}
    attachments = [[_read(part, originals) for part in own] for own in parts]
    return [tuple(attachment for attachment in own if attachment) for own in attachments]


def _attached_parts(message: Message) -> list[Part]:
    if message.role not in ("user", "tool"):
        return []
    return [part for part in message.parts if part.kind in ("image", "file")]


def _strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string in a JSON value, with its key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)


def _find_originals(wanted: Counter[str], bodies: Sequence[bytes]) -> dict[str, Iterator[str]]:
    """Find the long strings that were shortened. Two screenshots can be shortened alike, so they are kept in order."""
    found: dict[str, list[str]] = defaultdict(list)
    for body in bodies:
        for _, text in _strings(jsonish.loads_or(body)):
            if shortened(text) in wanted:
                found[shortened(text)].append(text)
    originals = {}
    for short, texts in found.items():
        if len(texts) == wanted[short]:
            originals[short] = iter(texts)
        elif len(set(texts)) == 1:
            originals[short] = iter(texts[:1] * wanted[short])
    return originals


def _read(part: Part, originals: dict[str, Iterator[str]]) -> Attachment | None:
    """Read a block of any dialect. Returns None for a plain-text document, which is in the message's text."""
    is_image = part.kind == "image"
    block = jsonish.as_dict(jsonish.loads_or(part.text))
    if jsonish.as_dict(block.get("source")).get("type") in ("text", "content"):
        return None
    fields = {}
    for key, text in _strings(block):
        fields[key] = next(originals.get(text, iter(())), "") if _SHORTENED.search(text) else text

    def first(keys: tuple[str, ...]) -> str:
        return next((fields[key] for key in keys if fields.get(key)), "")

    url = first(_URL_KEYS)
    data_url = _DATA_URL.fullmatch(url)
    if data_url:
        return Attachment(is_image, data_url[1], data=data_url[2])
    name = fields.get("filename") or url or f"file.{as_str(fields.get('format'))}"
    media_type = first(_TYPE_KEYS) or mimetypes.guess_type(name)[0] or ""
    if url.startswith(("http://", "https://")):
        return Attachment(is_image, media_type, link=url)
    data = first(_DATA_KEYS).replace("-", "+").replace("_", "/")  # Gemini's SDK uses the URL-safe alphabet
    return Attachment(is_image, media_type, data=data if media_type else "")
