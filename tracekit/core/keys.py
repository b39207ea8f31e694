"""Short, stable keys for content: the digests behind run ids, and the keys of everything that is cached."""

import os
from collections.abc import Sequence
from functools import cache
from hashlib import sha256

import msgspec

_PACKAGE_ROOT = os.path.dirname(os.path.dirname(__file__))
KEY_LENGTH = 16


def digest(*values: str | bytes | int) -> str:
    """Hash some values to sixteen hex digits. Run ids are made with this, so it must never change."""
    state = sha256()
    for value in values:
        data = value if isinstance(value, bytes) else str(value).encode("utf-8", "surrogatepass")
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()[:KEY_LENGTH]


def cache_key(*inputs: object, code: Sequence[str] = ()) -> str:
    """Make the key of something derived, from all that it is derived from.

    `code` names the packages of tracekit that derive it, so that a fix to one of them repairs what was cached.
    """
    encoded = [value if isinstance(value, str | bytes) else msgspec.msgpack.encode(value) for value in inputs]
    return digest(*map(_code_version, code), *encoded)


@cache
def _code_version(package: str) -> str:
    """Make a digest of a package's source. It is of the content, so that a fresh install finds the same cache."""
    contents: list[str | bytes] = []
    for folder, subfolders, names in os.walk(os.path.join(_PACKAGE_ROOT, package)):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        for name in sorted(names):
            # An editor's lock file is hidden, and may be a link to nothing.
            if name.endswith(".py") and not name.startswith("."):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    contents += [name, file.read()]
    return digest(*contents)
