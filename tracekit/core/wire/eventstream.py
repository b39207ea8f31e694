"""The binary event stream of AWS.

Each frame has a prelude (its own length, the length of its headers, and a checksum of those two), then headers, a
payload and another checksum.
"""

import base64
import struct
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from tracekit.core import jsonish

_LENGTHS = struct.Struct(">II")
_CHECKSUM_BYTES = 4
_PRELUDE_BYTES = _LENGTHS.size + _CHECKSUM_BYTES
_OVERHEAD_BYTES = _PRELUDE_BYTES + _CHECKSUM_BYTES

# A header's value has a type. Bytes and strings begin with their length, and the other types have fixed sizes.
_BYTES_TYPE = 6
_STRING_TYPE = 7
_VALUE_LENGTH_BYTES = 2
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class Frame(NamedTuple):
    """One message of an event stream."""

    raw_headers: bytes
    payload: bytes

    @property
    def size(self) -> int:
        """The frame's length in bytes, once it is encoded."""
        return _OVERHEAD_BYTES + len(self.raw_headers) + len(self.payload)

    def encode(self) -> bytes:
        lengths = _LENGTHS.pack(self.size, len(self.raw_headers))
        message = lengths + _checksum(lengths) + self.raw_headers + self.payload
        return message + _checksum(message)

    @property
    def headers(self) -> dict[str, str]:
        """The frame's text headers, as far as they can be read."""
        # Each header is the length of its name in one byte, the name, the value's type in one byte, and the value.
        data = self.raw_headers
        headers = {}
        position = 0
        while position < len(data):
            name_end = position + 1 + data[position]
            if name_end >= len(data):
                break
            name = data[position + 1 : name_end]
            value_type = data[name_end]
            position = name_end + 1
            if value_type in (_STRING_TYPE, _BYTES_TYPE):
                value_start = position + _VALUE_LENGTH_BYTES
                value_end = value_start + int.from_bytes(data[position:value_start])
                headers[name.decode(errors="replace")] = data[value_start:value_end].decode(errors="replace")
                position = value_end
            elif value_type in _FIXED_SIZES:
                position += _FIXED_SIZES[value_type]
            else:
                break
        return headers

    @property
    def wrapped(self) -> bytes | None:
        """The model's own event, if Bedrock's invoke API has wrapped one in base64."""
        if b'"bytes"' not in self.payload:
            return None
        wrapper = jsonish.loads_or(self.payload)
        if not isinstance(wrapper, dict):
            return None
        try:
            return base64.b64decode(wrapper["bytes"])
        except (TypeError, KeyError, ValueError):
            return None


def is_eventstream(body: bytes, start: int = 0) -> bool:
    """Tell whether a frame begins at `start`, by the checksum in its prelude."""
    lengths_end = start + _LENGTHS.size
    prelude_end = start + _PRELUDE_BYTES
    return len(body) >= prelude_end and _checksum(body[start:lengths_end]) == body[lengths_end:prelude_end]


def frames(body: bytes) -> Iterator[Frame]:
    """Yield the whole frames at the start of a body."""
    start = 0
    while is_eventstream(body, start):
        size, headers_size = _LENGTHS.unpack_from(body, start)
        end = start + size
        if size < _OVERHEAD_BYTES + headers_size or end > len(body):
            return
        headers_start = start + _PRELUDE_BYTES
        payload_start = headers_start + headers_size
        yield Frame(body[headers_start:payload_start], body[payload_start : end - _CHECKSUM_BYTES])
        start = end


def is_torn_frame(rest: bytes) -> bool:
    """Tell whether the bytes after a body's whole frames are the start of another, rather than damage."""
    if len(rest) < _PRELUDE_BYTES:
        return True
    size, _ = _LENGTHS.unpack_from(rest)
    return is_eventstream(rest) and size > len(rest)


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(_CHECKSUM_BYTES)
