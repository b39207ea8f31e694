"""The canonical form of a request: what is left of it without its spacing, key order, secrets and masked values.

Each request repeats the history, so the work is done once for each piece. A body is first *abridged*: every piece that
is a whole JSON value gives way to a short reference, and only that outline is parsed. The form is then a tree of the
body's objects and lists, whose leaves are *parts*: the items of the lists, and the other values of the objects. Where a
body was cut makes no difference to it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

import msgspec

from tracekit.core import jsonish
from tracekit.core.exchange import Headers, header
from tracekit.core.transcript import PLACEHOLDER
from tracekit.replay.masks import Masks, Paths, named_positions, paths_into_field, paths_into_item

REDACTED = PLACEHOLDER.encode()

# It is random so that no request can hold it.
_REFERENCE_PREFIX = os.urandom(8).hex()
# What stands before an item of a list, in the item's piece.
_BEFORE_ITEM = re.compile(rb"\s*[\[,]")
_validate_json = msgspec.json.Decoder(msgspec.Raw).decode


class Part:
    """One masked value of a request. Equal parts of a run are the same object.

    It doesn't keep its text, which would be a second copy of the run, but the way to make that again.
    """

    __slots__ = ("digest", "has_redactions", "make_text", "size")

    def __init__(self, make_text: Callable[[], bytes]) -> None:
        text = make_text()
        self.make_text = make_text
        self.digest = sha256(text).digest()
        self.size = len(text)
        self.has_redactions = REDACTED in text

    def value(self) -> Any:
        text = self.make_text()
        return jsonish.loads_or(text, text.decode(errors="replace"))


Tree = Part | list[Part] | dict[str, "Tree"]


class CanonicalRequest:
    """A request in the form in which it is compared. Two match if they have the same `key`."""

    def __init__(self, route: str, body: Tree, shape: Part) -> None:
        self.route = route  # method and path
        self.body = body
        self.parts = [shape, *_leaves(body)]

    @cached_property
    def key(self) -> bytes:
        return self.key_of(self.parts)

    @cached_property
    def size(self) -> int:
        return sum([part.size for part in self.parts])

    def key_of(self, parts: Iterable[Part]) -> bytes:
        """Return a digest of the route and some of the parts."""
        route = sha256(self.route.encode(errors="surrogatepass")).digest()
        return sha256(route + b"".join([part.digest for part in parts])).digest()


class Canonicalizer:
    """Puts the requests of one run in canonical form, both stored and new, and remembers each piece that it meets."""

    def __init__(self, masks: Masks) -> None:
        self._masks = masks
        self._pieces: dict[bytes, bytes] = {}  # the first copy that was met of each
        self._abridged: dict[bytes, bytes] = {}  # by piece
        self._referred: dict[str, tuple[bytes, int]] = {}  # by reference: the piece, and where its value starts
        self._parts: dict[bytes, Part] = {}  # by digest
        # What each reference became, under the mask paths that lead into it.
        self._items: defaultdict[Paths, dict[str, Part]] = defaultdict(dict)
        self._trees: dict[tuple[str, Paths], Tree] = {}

    def request(self, method: str, path: str, headers: Headers, pieces: Sequence[bytes]) -> CanonicalRequest:
        """Put a request in canonical form, given the pieces of its decompressed body."""
        boundary = re.search(r'boundary="?([^";]+)', header(headers, "content-type"))
        if boundary:
            pieces = [b"".join(pieces).replace(b"--" + boundary[1].encode(errors="replace"), b"--boundary")]
        route = f"{method} {self._masks.mask_url(path)}"
        return self.request_of(route, self._body(pieces))

    def request_of(self, route: str, body: Tree) -> CanonicalRequest:
        shape = jsonish.canonical(_shape(body))
        return CanonicalRequest(route, body, self._part(lambda: shape))

    def without_copies(self, pieces: list[bytes]) -> list[bytes]:
        """Return the same pieces, as the objects that are kept already where there are any."""
        return list(map(self._pieces.get, pieces, pieces))

    def _body(self, pieces: Sequence[bytes]) -> Tree:
        abridged = b"".join([self._abridged.get(piece) or self._abridge(piece) for piece in pieces])
        outline = jsonish.loads_or(abridged)
        if outline is not None:
            with suppress(RecursionError):
                return self._tree(outline, self._masks.paths)
        return self._part(partial(self._plain_text, pieces))

    def _abridge(self, piece: bytes) -> bytes:
        if self._masks.for_coding_agent:
            self._masks.local_names.notice(piece)
        start = _start_of_value(piece)
        if start is None:
            abridged = self._masks.clean(piece)
        else:
            reference = f"{_REFERENCE_PREFIX}{len(self._referred)}"
            self._referred[reference] = (piece, start)
            abridged = piece[:start] + f'"{reference}"'.encode()
        self._pieces[piece] = piece
        self._abridged[piece] = abridged
        return abridged

    def _tree(self, value: Any, paths: Paths) -> Tree:
        if isinstance(value, dict):
            fields = {key: paths_into_field(paths, key) for key in sorted(value)}
            return {key: self._tree(value[key], rest) for key, rest in fields.items() if () not in rest}
        if isinstance(value, list):
            return self._list(value, paths)
        if not self._is_reference(value):
            return self._leaf(value, paths)
        if (value, paths) not in self._trees:
            referred = self._load(value)
            is_container = isinstance(referred, dict | list)
            self._trees[value, paths] = self._tree(referred, paths) if is_container else self._leaf(value, paths)
        return self._trees[value, paths]

    def _list(self, items: list[Any], paths: Paths) -> list[Part]:
        into_every_item = paths_into_field(paths, "*")
        known = self._items[into_every_item]
        # This runs for every message of every request, so a known one costs no call of ours.
        parts = [(isinstance(item, str) and known.get(item)) or self._leaf(item, into_every_item) for item in items]
        for position in named_positions(paths, len(items)):
            parts[position] = self._leaf(items[position], paths_into_item(paths, position, len(items)))
        return parts

    def _leaf(self, value: Any, paths: Paths) -> Part:
        if not self._is_reference(value):
            text = self._json_text(self._expanded(value), paths)
            return self._part(lambda: text)
        known = self._items[paths]
        if value not in known:
            known[value] = self._part(lambda: self._json_text(self._load(value), paths))
        return known[value]

    def _part(self, make_text: Callable[[], bytes]) -> Part:
        part = Part(make_text)
        return self._parts.setdefault(part.digest, part)

    def _json_text(self, value: Any, paths: Paths) -> bytes:
        return jsonish.canonical(self._masks.mask_value(value, paths))

    def _plain_text(self, pieces: Sequence[bytes]) -> bytes:
        text = self._masks.clean(b"".join(pieces)).decode(errors="surrogateescape")
        return self._masks.mask_text(text).encode(errors="surrogateescape")

    def _is_reference(self, value: Any) -> bool:
        return isinstance(value, str) and value in self._referred

    def _load(self, reference: str) -> Any:
        piece, start = self._referred[reference]
        text = self._masks.clean(piece[start:])
        return jsonish.loads_or(text, text.decode(errors="replace"))

    def _expanded(self, value: Any) -> Any:
        """Put back the pieces that were cut from inside a value."""
        if isinstance(value, dict):
            return {key: self._expanded(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expanded(item) for item in value]
        return self._load(value) if self._is_reference(value) else value


def _start_of_value(piece: bytes) -> int | None:
    """Return where the JSON value that ends a piece starts, or None if the piece is not a value or a list's item."""
    before_item = _BEFORE_ITEM.match(piece)
    for start in (0, before_item.end()) if before_item else (0,):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            _validate_json(memoryview(piece)[start:])
            return start
    return None


def _shape(tree: Tree) -> Any:
    """Return a tree without its parts: its keys, and the lengths of its lists."""
    if isinstance(tree, dict):
        return {key: _shape(branch) for key, branch in tree.items()}
    return len(tree) if isinstance(tree, list) else None


def _leaves(tree: Tree) -> list[Part]:
    if isinstance(tree, Part):
        return [tree]
    if isinstance(tree, list):
        return tree
    leaves = []
    for branch in tree.values():
        leaves += _leaves(branch)
    return leaves
