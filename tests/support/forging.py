"""Store files that no honest writer would make."""

from zlib import crc32

import zstandard

from tracekit.store import frames


def forged(*payloads):
    """Return a file with these frames, from a writer that heeds no limit."""
    stream = zstandard.ZstdCompressor().compressobj()
    content = frames.MAGIC
    for payload in payloads:
        data = stream.compress(payload) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        content += frames._encode_varint(len(data)) + crc32(data).to_bytes(4) + data
    return content + frames.SEAL
