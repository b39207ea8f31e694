"""This module finds the files that a patch edits, in the format of `apply_patch` and in a unified diff."""

import codecs
import re

from tracekit.core.acts import UNKNOWN_EDIT, Act
from tracekit.transcripts.acts.paths import resolve

_PATCH_HEADER = re.compile(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to):(.+)", re.MULTILINE)
# An added file may replace one that was there, but a patch's author takes it to be new.
_CREATES = {"Add File": True, "Update File": False, "Delete File": False, "Move to": True}

_NO_FILE = "/dev/null"
_QUOTED_NAME = r'"(?:[^"\\\n]|\\.)*"'
# A hunk's own lines can look like `---` and `+++`, so those count only just before a hunk.
_DIFF_HEADER = re.compile(
    r"^--- (?P<old>.*)\n\+\+\+ (?P<new>.*)\n(?=@@)"
    r"|^(?P<verb>rename from|rename to|copy to) (?P<moved>.*)"
    rf"|^diff --git (?:{_QUOTED_NAME}|\S+) (?P<listed>{_QUOTED_NAME}|\S+)$(?P<is_new>\nnew file)?"
    r"|^(?P<unreadable>\*{15}$|diff --git .*\n(?:.*\n){0,2}(?:GIT binary|Binary files))",
    re.MULTILINE,
)


def acts_of_patch(text: str, folder: str | None) -> list[Act]:
    """Return the edits of a patch that begins with `*** Begin Patch`. They are unknown if it names no file."""
    edits = [
        Act("edit", path=resolve(path.strip(), folder), creates=_CREATES[verb])
        for verb, path in _PATCH_HEADER.findall(text)
    ]
    return edits or [UNKNOWN_EDIT]


def acts_of_diff(text: str, folder: str | None, strip: int = 1) -> list[Act]:
    """Return the edits of a unified diff. `strip` is how many folders to take off each name, as `patch -p` has it."""
    creates_by_name: dict[str, bool] = {}
    has_unreadable_part = False
    for header in _DIFF_HEADER.finditer(text.replace("\r\n", "\n")):
        if header["unreadable"]:
            has_unreadable_part = True
        elif header["verb"]:  # git writes these names without its prefixes
            creates_by_name[_file_name(header["moved"], 0)] = header["verb"] != "rename from"
        elif header["listed"]:
            creates_by_name[_file_name(header["listed"], strip)] = bool(header["is_new"])
        else:
            old_name = _file_name(header["old"], strip)
            new_name = _file_name(header["new"], strip)
            name = old_name if new_name == _NO_FILE else new_name
            creates_by_name.setdefault(name, old_name == _NO_FILE)
    edits = [Act("edit", path=resolve(name, folder), creates=creates) for name, creates in creates_by_name.items()]
    return [*edits, UNKNOWN_EDIT] if has_unreadable_part or not edits else edits


def _file_name(written: str, strip: int) -> str:
    """Read a name in a diff's header. A time may follow it, and git quotes an unusual one as C would."""
    name = written.partition("\t")[0].strip()
    if re.fullmatch(_QUOTED_NAME, name):
        name = re.sub(r"(?:\\[0-3][0-7]{2})+|\\[\\\"tn]", _unescape, name[1:-1])
    return name if name == _NO_FILE else name.split("/", strip)[-1]


def _unescape(escapes: re.Match[str]) -> str:
    return codecs.decode(escapes[0], "unicode_escape").encode("latin-1").decode(errors="replace")
