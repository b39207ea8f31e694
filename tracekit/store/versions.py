"""Telling which of two versions of an imported run is the later, by the checksums in their closing records."""

CHECKSUM_BYTES = 4
# Stands between the checksums of a run's own items and those of its joined files, if it has any.
SEPARATOR = bytes(2 * CHECKSUM_BYTES)


def own_checksums(all_checksums: bytes) -> bytes:
    """Leave out the checksums of a run's joined files."""
    position = all_checksums.find(SEPARATOR)
    # A checksum before the separator may end in zeros.
    while position > 0 and position % CHECKSUM_BYTES:
        position = all_checksums.find(SEPARATOR, position + 1)
    return all_checksums if position < 0 else all_checksums[:position]


def extent(all_checksums: bytes) -> tuple[int, int]:
    """Return a key by which the later of two versions of a run is the greater."""
    return len(own_checksums(all_checksums)), len(all_checksums)
