"""Decompressing a body by its `Content-Encoding`, in bounded memory."""

import zlib
from collections.abc import Callable, Iterable, Iterator

_MAX_BLOCK_BYTES = 1 << 20
# zstandard takes no output limit, but this much input can give no more than 16 MB.
_ZSTD_INPUT_BYTES = 512

_GZIP_FIRST_BYTE = 0x1F
# These values of `wbits` have zlib expect a zlib or gzip header, or no header.
_WITH_HEADER = 32 + zlib.MAX_WBITS
_WITHOUT_HEADER = -zlib.MAX_WBITS


class TooLarge(Exception):
    """A body decompresses to more than the limit."""


class Undecodable(Exception):
    """A body's content encoding is unknown, or its bytes are not valid in that encoding."""


# Takes the chunks of one body, a call for each, and yields what a chunk decompresses to in blocks of bounded size.
_Decompressor = Callable[[bytes], Iterator[bytes]]


def _zlib_decompressor() -> _Decompressor:
    stream = None

    def decompress(data: bytes) -> Iterator[bytes]:
        nonlocal stream
        while data:
            if stream is None or stream.eof:
                # "deflate" is sent both with a zlib header and bare, and gzip may have several members.
                has_header = data[0] == _GZIP_FIRST_BYTE or (data[0] & 0x0F) == zlib.DEFLATED
                stream = zlib.decompressobj(_WITH_HEADER if has_header else _WITHOUT_HEADER)
            while block := stream.decompress(data, _MAX_BLOCK_BYTES):
                yield block
                data = stream.unconsumed_tail
                if stream.eof:
                    break
            data = stream.unused_data

    return decompress


def _brotli_decompressor() -> _Decompressor:
    import brotli

    stream = brotli.Decompressor()

    def decompress(data: bytes) -> Iterator[bytes]:
        while block := stream.process(data, output_buffer_limit=_MAX_BLOCK_BYTES):
            yield block
            data = b""

    return decompress


def _zstd_decompressor() -> _Decompressor:
    import zstandard

    stream = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    def decompress(data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _ZSTD_INPUT_BYTES):
            yield stream.decompress(data[start : start + _ZSTD_INPUT_BYTES])

    return decompress


_DECOMPRESSORS = {
    "gzip": _zlib_decompressor,
    "x-gzip": _zlib_decompressor,
    "deflate": _zlib_decompressor,
    "br": _brotli_decompressor,
    "zstd": _zstd_decompressor,
}


def decode_chunks(chunks: Iterable[bytes], content_encoding: str, limit: int) -> list[bytes]:
    """Decompress a body, and return the bytes that each chunk adds to it.

    A body that was cut short gives as much as arrived. Raises TooLarge past `limit` bytes, or Undecodable.
    """
    decoded = list(chunks)
    codings = content_encoding.lower().replace(",", " ").split()
    for coding in reversed(codings):
        if coding != "identity":
            _decompress_in_place(decoded, coding, limit)
    return decoded


def _decompress_in_place(chunks: list[bytes], coding: str, limit: int) -> None:
    if coding not in _DECOMPRESSORS:
        raise Undecodable(f"unknown content encoding {coding!r}")
    decompress = _DECOMPRESSORS[coding]()
    size = 0
    for index, chunk in enumerate(chunks):
        blocks = []
        try:
            for block in decompress(chunk):
                size += len(block)
                if size > limit:
                    raise TooLarge
                blocks.append(block)
        except TooLarge:
            raise
        except Exception as error:  # each library has an error class of its own
            raise Undecodable(f"not valid {coding}: {error}") from None
        chunks[index] = b"".join(blocks)
