"""Looking for mentions in a text that grows at its end, as a prompt does, without reading it all again each time."""

from msgspec import Struct

from tracekit.checks.patterns import Mention
from tracekit.checks.text.emphasis import leaves_marks_open
from tracekit.checks.text.escapes import unescaped

# A passage has so many letters at least. A match is then within a few, even if it is longer than its mention.
_MIN_PASSAGE_LETTERS = 500
_MENTION_LENGTH_PER_PASSAGE = 100


class _Progress(Struct):
    """How far one mention has been looked for."""

    searched: int = 0  # how many passages
    needed: int = 0  # how many of those it takes to have all its matches
    count: tuple[int, int] = (0, 0)  # a number of passages, and the matches in them


class GrowingText:
    """A text, kept as passages that read the same alone as together. Only the last one may still change."""

    def __init__(self, text: str) -> None:
        self._passages = [text]
        self._length = len(text)
        self._progress: dict[str, _Progress] = {}

    def __str__(self) -> str:
        return "\n".join(self._passages)

    def __len__(self) -> int:
        return self._length

    def add_line(self, text: str) -> None:
        """Add a line break and then a text."""
        self._length += 1 + len(text)
        if _may_cut_between(self._passages[-1], text):
            self._passages.append(text)
        else:
            self._passages[-1] += f"\n{text}"

    def has(self, mention: Mention) -> bool:
        return self._search(mention).needed > 0 or self._is_near_end(mention, len(self._passages))

    def count(self, mention: Mention) -> int:
        """Count a mention's occurrences. The text is read again only when it has gained one."""
        if len(self._passages) == 1 or self._is_near_end(mention, len(self._passages)):
            return mention.count(str(self))
        progress = self._search(mention)
        if progress.count[0] != progress.needed:
            progress.count = (progress.needed, mention.count("\n".join(self._passages[: progress.needed])))
        return progress.count[1]

    def _search(self, mention: Mention) -> _Progress:
        """Search the finished passages that haven't been searched."""
        progress = self._progress.setdefault(mention.text, _Progress())
        while progress.searched < len(self._passages) - 1:
            progress.searched += 1
            if self._is_near_end(mention, progress.searched):
                progress.needed = progress.searched
        return progress

    def _is_near_end(self, mention: Mention, end: int) -> bool:
        """Search the last of the first `end` passages, and those before it in which such a match could begin."""
        start = max(end - 2 - len(mention.text) // _MENTION_LENGTH_PER_PASSAGE, 0)
        return mention.count("\n".join(self._passages[start:end])) > 0


def _may_cut_between(before: str, after: str) -> bool:
    # Whether a quote mark begins a JSON string depends on what is before it.
    if after.lstrip()[:1] in ("", '"'):
        return False
    before = unescaped(before)
    return sum(map(str.isalpha, before)) >= _MIN_PASSAGE_LETTERS and not leaves_marks_open(before)
