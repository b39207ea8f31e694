"""Searching a body as it reads: each JSON string on its own and unescaped, and likewise the JSON inside a string."""

from collections.abc import Callable, Iterator

from tracekit.store.redaction.edits import UNSEARCHED, Edit, merge_edits
from tracekit.store.redaction.escapes import Unescaped
from tracekit.store.redaction.structure import MAX_DEPTH, STRING_CONTENT, json_stretches

# Finds the secrets in one text, taken exactly as it is. Its edits are sorted and don't overlap.
Finder = Callable[[str], list[Edit]]


def find_as_it_reads(find: Finder, text: str, depth: int = 0) -> list[Edit]:
    """Return what a finder finds in a text and in its JSON strings, merged."""
    if '"' not in text and "\\" not in text and "\x1b" not in text:
        return find(text)
    stretches = json_stretches(text) if '"' in text and depth < MAX_DEPTH else []
    strings = [match.span(1) for start, end in stretches for match in STRING_CONTENT.finditer(text, start, end)]
    in_strings = list(_find_in_strings(find, text, strings, depth))

    # This finds what is outside the strings, or runs over several, such as `"pin": "1234"`.
    rest = _blanked(text, in_strings)
    edits = find(rest)
    is_all_json = stretches == [(0, len(text))]
    if not is_all_json and ("\\" in rest or "\x1b" in rest):
        unescaped = Unescaped.fully(_blanked(rest, [edit for edit in edits if edit.replacement == UNSEARCHED]))
        edits += map(unescaped.to_written, find(unescaped.text))
    return merge_edits(in_strings + [edit for edit in edits if not _misreads_a_string(edit, text, strings)])


def _misreads_a_string(edit: Edit, text: str, strings: list[tuple[int, int]]) -> bool:
    """Tell whether a match may be due to a string's escapes. One that starts the string may be due to its key."""
    has_escape = "\\" in text[max(edit.start - len(r"\u000"), 0) : edit.end]
    return has_escape and edit.is_inside_one_of(strings) and text[edit.start - 1] != '"'


def _find_in_strings(find: Finder, text: str, strings: list[tuple[int, int]], depth: int) -> Iterator[Edit]:
    # Most of a stream's strings are the same in every event.
    found: dict[str, list[Edit]] = {}
    for start, end in strings:
        content = text[start:end]
        edits = found.get(content)
        if edits is None:
            if "\\" in content:
                string = Unescaped.json_string(content)
                edits = list(map(string.to_written, find_as_it_reads(find, string.text, depth + 1)))
            else:
                edits = find_as_it_reads(find, content, depth + 1)
            found[content] = edits
        for edit in edits:
            yield Edit(start + edit.start, start + edit.end, edit.replacement)


def _blanked(text: str, edits: list[Edit]) -> str:
    """Fill what has been found with line breaks, so that it isn't found again with the JSON that follows it."""
    kept = []
    position = 0
    for start, end, _ in edits:
        kept += [text[position:start], "\n" * (end - start)]
        position = end
    return "".join(kept) + text[position:]
