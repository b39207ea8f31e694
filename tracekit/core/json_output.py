"""Encoding the JSON that a command prints or exports, so that a terminal obeys nothing in it."""

import re

import msgspec

# In UTF-8: DEL, the C1 controls, the marks and overrides of direction, and the separators of lines and paragraphs.
_OBEYED = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]")

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def encode_json(value: object) -> bytes:
    """Encode a value, with every control character as an escape. A value of a type that JSON lacks becomes text."""
    data = _encode(value)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _OBEYED.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), data)
