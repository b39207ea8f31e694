"""Short, stable names for content."""

from hashlib import sha256


def digest(*parts: str | bytes | int) -> str:
    """Sixteen hex digits. Run ids are made with this, so it must never change."""
    state = sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode("utf-8", "surrogatepass")
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()[:16]
