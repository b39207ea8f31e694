"""Tags: the names, such as `fixture-bug`, that people give to runs while they sort through failures.

Each act of tagging or untagging is a new file of JSON Lines, so tags merge in git. The files are read in the order of
their stamps, and the last word on a run's tag counts. They are kept apart from the runs, so a tag changes no verdict
and has nothing decoded or graded again.
"""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from tracekit.core.errors import FileError, TracekitError
from tracekit.core.files import write_whole
from tracekit.core.lazy_regex import lazy_regex
from tracekit.store.layout import Store, StoreFile, last_stamp_time, listing_again, new_stamp

# By run id, the note of each of the run's tags. It is "" where there is none.
Tags = dict[str, dict[str, str]]

_FOLDER = "_tags"
_SUFFIX = ".jsonl"
_NAME = lazy_regex(r"\w[\w.:/-]{0,63}")
_TICK_SECONDS = 1e-3


class TagChange(Struct, omit_defaults=True):
    """A tag that was given to a run, or taken from it. These are kept for ever: add fields only with defaults."""

    run: str
    tag: str
    note: str = ""  # if empty, any earlier note stays
    removed: bool = False


_decode_change = msgspec.json.Decoder(TagChange).decode


def check_tag_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise TracekitError(
            f"{name!r} is not a valid tag; use one word of up to 64 letters, digits and _ . : / -, such as fixture-bug"
        )


def tag_files(store: Store) -> list[StoreFile]:
    return store.files(_FOLDER, _SUFFIX)


@listing_again
def read_tags(store: Store) -> Tags:
    """Return the tags of the runs that have any. Some of those runs may have been pruned."""
    tags: Tags = {}
    for file in tag_files(store):
        for change in _changes_in(store, file):
            notes = tags.setdefault(change.run, {})
            if change.removed:
                notes.pop(change.tag, None)
            else:
                notes[change.tag] = change.note or notes.get(change.tag, "")
    return {run_id: dict(sorted(notes.items())) for run_id, notes in tags.items() if notes}


def write_tags(store: Store, changes: Sequence[TagChange]) -> None:
    if not changes:
        return
    # The last file may be from a clock that was ahead of this one.
    stamp = new_stamp(not_before=last_stamp_time(tag_files(store)) + _TICK_SECONDS)
    path = store.make_folder(_FOLDER) / f"{stamp}{_SUFFIX}"
    write_whole(path, msgspec.json.Encoder().encode_lines(changes), durable=True)


def _changes_in(store: Store, file: StoreFile) -> Iterator[TagChange]:
    text = store.read(file).decode("utf-8-sig", errors="replace")
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            yield _decode_change(line)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = f"this tag can't be read ({error}); correct the line, or delete it"
            raise FileError(f"{store}/{file.path}", number, problem) from None
