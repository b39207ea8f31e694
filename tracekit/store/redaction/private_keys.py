"""Finding PEM private keys, whatever stands around their lines: numbers, file names, a diff's signs or quotes.

A *block* is a series of lines of base64 that are near each other, with a BEGIN line, an END line or both.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from tracekit.store.redaction.edits import Edit, merge_edits

# Every key has this word, even if a search has coloured a part of its first line.
PRIVATE_KEY_WORD = b"PRIVATE"

_LINE = re.compile(
    r"-----(?P<marker>BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----|(?P<base64>[A-Za-z0-9+/_]{16,}+=*+)"
)
# The most that may lie between two lines, which has room for the headers of an encrypted key.
_MAX_GAP_CHARACTERS = 400
_MAX_GAP_LINES = 5

_BLANK = re.compile(r"(?:\s|\\+[nr])*+")
# Lines are 64, 70 or 76 characters long, and may follow a `+`. Hex is a digest.
_FULL_LINE = re.compile(r"(?![0-9a-f]+\Z)[A-Za-z0-9+/=]{60,80}")
_SHORT_LINE = re.compile(r'[A-Za-z0-9+/=]{4,}+(?!\\*"\s*:)')
# The last line of a key that has no END line. It has padding, or the text stops in it.
_LAST_LINE = re.compile(r"\r?\n(?:[^\n]{0,200}?[A-Za-z0-9+/]={1,2}(?!\S)|\S{0,200}\s{0,8}[A-Za-z0-9+/]{1,15}\Z)")
# Between both of its markers, a key is known however short its lines are.
_WHOLE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----\r?\n\s*+[\w+/=][\w+/=\s]*+-----END [A-Z ]{0,30}PRIVATE KEY-----"
)

_Block = list[re.Match[str]]


def find_private_keys(text: str) -> list[Edit]:
    """Find the private keys in a text. A BEGIN or END line with no key beside it is no secret."""
    if "PRIVATE KEY" not in text:
        return []
    edits = [Edit(*match.span()) for match in _WHOLE_KEY.finditer(text)]
    for block in _blocks(text):
        if _is_key(block, text):
            edits += _edits_of(block, text)
    return merge_edits(edits)


def _blocks(text: str) -> Iterator[_Block]:
    block: _Block = []
    for line in _LINE.finditer(text):
        if block and not _continues(block[-1], line, text):
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def _continues(last: re.Match[str], line: re.Match[str], text: str) -> bool:
    if last["marker"] == "END" or line["marker"] == "BEGIN" or line.start() - last.end() > _MAX_GAP_CHARACTERS:
        return False
    return text.count("\n", last.end(), line.start()) <= _MAX_GAP_LINES


def _is_key(block: _Block, text: str) -> bool:
    has_begin = block[0]["marker"] == "BEGIN"
    has_end = block[-1]["marker"] == "END"
    lines = [line for line in block if line["base64"]]
    if not lines or not (has_begin or has_end):
        return False
    if has_begin and _BLANK.fullmatch(text, block[0].end(), lines[0].start()):
        return True
    if has_begin and has_end and any(_looks_random(line[0]) for line in lines):
        return True
    return any(_FULL_LINE.fullmatch(line[0]) for line in lines)


def _looks_random(line: str) -> bool:
    return len(line) >= 40 or all(re.search(characters, line) for characters in ("[0-9]", "[a-z]", "[A-Z]"))


def _edits_of(block: _Block, text: str) -> list[Edit]:
    """Return one edit for a block, or one for each line if they are quoted, since JSON may lie between them."""
    edits = [Edit(*block[0].span())]
    for last, line in pairwise(block):
        if text.find('"', last.end(), line.start()) < 0:
            edits[-1] = Edit(edits[-1].start, line.end())
            continue
        if line["marker"]:
            edits += [Edit(*match.span()) for match in _SHORT_LINE.finditer(text, last.end(), line.start())]
        edits.append(Edit(*line.span()))
    last_line = _LAST_LINE.match(text, block[-1].end())
    if last_line and not block[-1]["marker"]:
        edits[-1] = Edit(edits[-1].start, last_line.end())
    return edits
