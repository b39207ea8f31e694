"""The binary event stream of AWS: two lengths, a checksum, headers, a payload and another checksum."""

import base64
import struct
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from tracekit.core import jsonish

_STRING, _BYTES = 7, 6
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class Frame(NamedTuple):
    raw_headers: bytes
    payload: bytes

    def encode(self) -> bytes:
        lengths = struct.pack(">II", 16 + len(self.raw_headers) + len(self.payload), len(self.raw_headers))
        body = lengths + crc32(lengths).to_bytes(4) + self.raw_headers + self.payload
        return body + crc32(body).to_bytes(4)

    @property
    def headers(self) -> dict[str, str]:
        """Its text headers, as far as they can be read."""
        data, at, found = self.raw_headers, 0, {}
        while at < len(data) and (type_at := at + 1 + data[at]) < len(data):
            name, kind, at = data[at + 1 : type_at], data[type_at], type_at + 1
            if kind in (_STRING, _BYTES):
                end = at + 2 + int.from_bytes(data[at : at + 2])
                found[name.decode(errors="replace")] = data[at + 2 : end].decode(errors="replace")
                at = end
            else:
                at += _VALUE_SIZES.get(kind, len(data))
        return found

    @property
    def wrapped(self) -> bytes | None:
        """The model's own event, where Bedrock's invoke API has wrapped one in base64."""
        outer = jsonish.loads_or(self.payload) if b'"bytes"' in self.payload else None
        try:
            return base64.b64decode(outer["bytes"])  # type: ignore[index]
        except (TypeError, KeyError, ValueError):
            return None


def is_eventstream(body: bytes, at: int = 0) -> bool:
    return len(body) >= at + 12 and crc32(body[at : at + 8]).to_bytes(4) == body[at + 8 : at + 12]


def frames(body: bytes) -> Iterator[Frame]:
    """The whole frames at the start of `body`."""
    at = 0
    while is_eventstream(body, at):
        total, headers_size = struct.unpack_from(">II", body, at)
        if total < 16 + headers_size or at + total > len(body):
            return
        payload_at = at + 12 + headers_size
        yield Frame(body[at + 12 : payload_at], body[payload_at : at + total - 4])
        at += total
