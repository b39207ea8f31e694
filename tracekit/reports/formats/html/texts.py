"""The table of the page's distinct texts. Runs repeat their prompts, so all else refers to a text by its number."""

from tracekit.core.json_output import encode_json
from tracekit.core.text import printable
from tracekit.reports.formats.html.markup import mark_up
from tracekit.transcripts.display.bodies import Body

_MAX_TEXT = 20_000
_MARKED_UP_KINDS = ("markdown", "code", "diff")


class Texts:
    """Each entry is a text, or the nodes of one. The empty text is number 0, which the script takes for false."""

    def __init__(self) -> None:
        self._numbers: dict[str | Body, int] = {"": 0}
        self.encoded = [b'""']

    def number(self, text: str | None) -> int:
        """Return a text's position in the table, adding it if it is new."""
        text = text or ""
        if text not in self._numbers:
            self._add(text, _shown(text))
        return self._numbers[text]

    def body(self, body: Body) -> tuple[str, int, int]:
        """Return a body's kind, its label, and its nodes or else its text."""
        label = self.number(body.summary if body.kind == "harness" else body.label)
        if body.kind in _MARKED_UP_KINDS and body not in self._numbers:
            nodes = mark_up(body._replace(text=_shown(body.text)))
            if nodes:
                self._add(body, nodes)
        content = self._numbers[body] if body in self._numbers else self.number(body.text)
        return body.kind, label, content

    def _add(self, key: str | Body, entry: object) -> None:
        self._numbers[key] = len(self.encoded)
        self.encoded.append(script_json(entry))

    def bytes_after(self, count: int) -> int:
        """Return the size in the JSON of all but the first `count` entries, with their commas."""
        return sum(len(entry) + 1 for entry in self.encoded[count:])

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` entries."""
        while len(self.encoded) > count:
            self._numbers.popitem()
            self.encoded.pop()


def _shown(text: str) -> str:
    """Make a text printable. A very long one keeps its head and its tail."""
    hidden = len(text) - _MAX_TEXT
    if hidden > 0:
        half = _MAX_TEXT // 2
        text = f"{text[:half]}\n… {hidden:,} more characters; `tracekit show --full` has them\n{text[-half:]}"
    return printable(text)


def script_json(value: object) -> bytes:
    """Encode JSON for a <script> element. It has no "<", so nothing in it can end the element."""
    return encode_json(value).replace(b"<", b"\\u003c")
