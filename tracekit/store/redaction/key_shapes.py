"""Finding credentials that nobody has named, by their well-known shapes."""

import re
from collections.abc import Iterator

# Each choice begins with a literal, which lets a search skip ahead.
_ANY_SHAPE = re.compile(
    rb"(?:sk-[\w-]{20,}|sk_(?:live|test)_\w{20,}|rk_(?:live|test)_\w{20,}"
    rb"|AIza[\w-]{35,}|ya29\.[\w.-]{20,}|A[KS]IA[A-Z0-9]{16}\b"
    rb"|gh[pousr]_\w{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|hf_[A-Za-z0-9]{30,}"
    rb"|gsk_\w{40,}|xai-[A-Za-z0-9]{40,}|pplx-[A-Za-z0-9]{40,}|csk-[A-Za-z0-9]{40,}"
    rb"|nvapi-[\w-]{40,}|r8_\w{35,}|ABSK[A-Za-z0-9+/=]{60,}"
    rb"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
)
_KEY_SHAPES = re.compile(
    rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u00[0-9a-fA-F]{2})|(?<=%[0-9A-F]{2}))" + _ANY_SHAPE.pattern
)
_NAMES_A_KEY = re.compile(rb"authorization|token|secret|key|bearer|signature")
_INTRODUCES_A_KEY = re.compile(
    rb"(?:(?:authorization|(?:authorization|access|refresh|id|session)_?token|client_?secret|api[_-]?key)"
    rb'\\?"\s?:\s?\\?"|bearer |(?:client_secret|_token|x-amz-signature|x-goog-signature)=)\Z',
    re.I,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w+/=\\\s]+(?:-----END [A-Z ]*PRIVATE KEY-----)?")
# Every key shape is a long run of these characters, and such runs can be found at the speed of `find`.
_KEY_CHARACTERS = bytes(1 if re.fullmatch(rb"[\w.+/-]", bytes([byte])) else 0 for byte in range(256))
_LONG_RUN = b"\x01" * 20
# A longer run is base64, where a key shape in the middle is chance.
_LONGEST_SEARCHED = 400


def shaped_like_keys(data: bytes) -> Iterator[tuple[int, int]]:
    marks = data.translate(_KEY_CHARACTERS) + b"\x00"
    start = marks.find(_LONG_RUN)
    while start >= 0:
        end = marks.find(0, start)
        before = data[max(start - 28, 0) : start]
        # Nearly every run is an id or a name, and the first search of each pair turns it away five times sooner.
        if _NAMES_A_KEY.search(before.lower()) and _INTRODUCES_A_KEY.search(before):
            yield start, end
        elif end - start <= _LONGEST_SEARCHED:
            if _ANY_SHAPE.search(data, start, end):
                yield from (found.span() for found in _KEY_SHAPES.finditer(data, start, end))
        elif found := _KEY_SHAPES.match(data, start + (data[start - 1] == ord("\\")), end):
            yield found.span()
        start = marks.find(_LONG_RUN, end)
    if b"PRIVATE KEY-----" in data:
        yield from (found.span() for found in _PRIVATE_KEY.finditer(data))
