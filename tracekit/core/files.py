"""Writing files that no reader sees in part, and by default only their user may read."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes, mode: int = 0o600, durable: bool = False) -> None:
    """Publish a file by rename, so that no reader sees part of it. `durable` is for replacing the only copy."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(data)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def private(path: str, flags: int) -> int:
    """An `opener` for `open`, which makes a new file readable only by its user."""
    return os.open(path, flags, 0o600)
