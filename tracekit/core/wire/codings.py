"""Undoing `Content-Encoding`, in bounded memory."""

import zlib
from collections.abc import Callable, Iterable, Iterator

_STEP = 1 << 20


class TooLarge(Exception):
    pass


class Undecodable(Exception):
    pass


Inflate = Callable[[bytes], Iterator[bytes]]


def _zlib() -> Inflate:
    state = None

    def inflate(data: bytes) -> Iterator[bytes]:
        nonlocal state
        while data:
            if state is None or state.eof:
                # "deflate" is sent both with a zlib header and bare, and gzip may have several members.
                has_header = data[0] == 0x1F or data[0] & 0x0F == 8
                state = zlib.decompressobj(32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
            while block := state.decompress(data, _STEP):
                yield block
                data = state.unconsumed_tail
                if state.eof:
                    break
            data = state.unused_data

    return inflate


def _brotli() -> Inflate:
    import brotli

    state = brotli.Decompressor()

    def inflate(data: bytes) -> Iterator[bytes]:
        while block := state.process(data, output_buffer_limit=_STEP):
            yield block
            data = b""

    return inflate


def _zstd() -> Inflate:
    import zstandard

    state = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    def inflate(data: bytes) -> Iterator[bytes]:
        # It takes no output limit, but 512 bytes of input can give no more than 16 MB.
        for start in range(0, len(data), 512):
            yield state.decompress(data[start : start + 512])

    return inflate


_CODINGS = {"gzip": _zlib, "x-gzip": _zlib, "deflate": _zlib, "br": _brotli, "zstd": _zstd}


def decode_chunks(chunks: Iterable[bytes], content_encoding: str, limit: int) -> list[bytes]:
    """What each chunk adds to the decoded body. A body that was cut gives the part that came."""
    decoded = list(chunks)
    for coding in reversed(content_encoding.lower().replace(",", " ").split()):
        if coding == "identity":
            continue
        if coding not in _CODINGS:
            raise Undecodable(f"unknown content encoding {coding!r}")
        inflate, size = _CODINGS[coding](), 0
        for position, chunk in enumerate(decoded):
            blocks = []
            try:
                for block in inflate(chunk):
                    if (size := size + len(block)) > limit:
                        raise TooLarge
                    blocks.append(block)
            except TooLarge:
                raise
            except Exception as error:  # each library has an error class of its own
                raise Undecodable(f"not valid {coding}: {error}") from None
            decoded[position] = b"".join(blocks)
    return decoded
