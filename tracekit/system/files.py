"""Writing files that are private to the user, and never seen in part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def appearing_whole(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """What the block writes is published by rename, so that no reader sees part of it and a failure costs nothing."""
    partial = path.with_name(f".{path.name[:200]}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, mode: int = 0o600, durable: bool = False) -> None:
    """`durable` is for replacing the only copy."""
    with appearing_whole(path, mode) as stream:
        stream.write(data)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
