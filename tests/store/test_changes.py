"""A file that changes after it was listed is never read as something that it wasn't."""

import pytest

from tracekit.store.layout import Store, StoreChanged, listing_again
from tracekit.store.reader import read_records


@pytest.fixture
def store(tmp_path):
    (tmp_path / "w.0.0.trace").write_bytes(b"as listed")
    return Store(tmp_path)


def replace_file(store, content):
    (store.root / ".new").write_bytes(content)
    (store.root / ".new").replace(store.root / "w.0.0.trace")


def test_a_deleted_file_is_not_an_empty_one(store):
    [file] = store.files()
    (store.root / file.path).unlink()
    with pytest.raises(StoreChanged, match="was removed or replaced"):
        read_records(store, file)


@pytest.mark.parametrize("content", [b"", b"same size", b"longer than it was"])
def test_a_replaced_file_is_not_read(store, content):
    [file] = store.files()
    with_key = file._replace(key=store.content_key(file))
    replace_file(store, content)
    for listed in (file, with_key):
        with pytest.raises(StoreChanged):
            store.read(listed)


def test_a_file_that_was_added_to_is_read_as_it_was(store):
    [file] = store.files()
    with open(store.root / file.path, "ab") as stream:
        stream.write(b", and more")
    assert store.read(file) == b"as listed"


def test_a_known_content_is_read_under_a_new_stamp(store):
    [file] = store.files()
    file = file._replace(key=store.content_key(file))
    replace_file(store, b"as listed")
    assert store.read(file) == b"as listed"


def test_a_reader_lists_again(store):
    replacements = [b"second"]

    @listing_again
    def read():
        [file] = store.files()
        if replacements:
            replace_file(store, replacements.pop())
        return store.read(file)

    assert read() == b"second"
