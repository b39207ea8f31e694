"""Local names: the paths and ids that belong to one launch of a coding agent, and are others in its replay.

They are masked when requests are compared. The model repeats them in its calls, so in a response each stored name gives
way to the one that stands in its place now.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from tracekit.replay.rewriting import Substitution, rewrite_response

_UUID = rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_AGENT_ID = rb"a[0-9a-f]{6,31}"
_TASK_ID = rb"b[0-9a-z]{6,8}"
_FOLDER = rb"(?:/[\w.-]++){1,16}?"


def _word(pattern: bytes) -> bytes:
    """Match a whole word, also where JSON has the letter of an escape before it."""
    return rb"(?:(?<![0-9A-Za-z])|(?<=\\[nt]))" + pattern + rb"(?![0-9A-Za-z])"


class _Kind(NamedTuple):
    """A sort of name that a client makes up. Text of that shape is left alone until the client has introduced it."""

    placeholder: bytes
    label: bytes  # is in every piece that introduces one, and is quick to look for
    introduction: bytes  # a pattern, whose group is the name
    mention: bytes  # a pattern for the name alone


_KINDS = (
    # Claude Code
    _Kind(b"[agent]", b"agentId: ", rb"agentId: (%b)\b" % _AGENT_ID, _word(_AGENT_ID)),
    _Kind(b"[task]", b"/tasks/", rb"%b/tasks/(%b)\.output" % (_UUID, _TASK_ID), _word(_TASK_ID)),
    _Kind(b"[task]", b"Monitor started", rb"Monitor started \(task (%b)\b" % _TASK_ID, _word(_TASK_ID)),
    _Kind(b"[task]", b"/tool-results/", rb"%b/tool-results/(%b)\.txt" % (_UUID, _TASK_ID), _word(_TASK_ID)),
    _Kind(b"[session]", b"/tasks/", rb"/(%b)/tasks/\w+\.output" % _UUID, _UUID),
    _Kind(b"[session]", b"/tool-results/", rb"/(%b)/tool-results/" % _UUID, _UUID),
    _Kind(b"[session]", b"/scratchpad", rb"/(%b)/scratchpad" % _UUID, _UUID),
    _Kind(b"[temporary]", b"/claude-", rb"(%b/claude-\d+)/-" % _FOLDER, _FOLDER + rb"/claude-\d+"),
    _Kind(b"[home]", b"/.claude/projects/", rb"(%b)/\.claude/projects/" % _FOLDER, _FOLDER + rb"(?=/\.claude/)"),
    # Codex
    _Kind(b"[home]", b"/skills/.system", rb"(%b)/skills/\.system" % _FOLDER, _FOLDER + rb"(?=/skills/)"),
    _Kind(b"[process]", b"running with session ID ", rb"running with session ID (\d{4,9})\b", _word(rb"\d{4,9}")),
    _Kind(
        b"[process]",
        b"wall_time_seconds",
        rb'session_id\\+": ?(\d{4,9}),[\\n ]*"original_token_count',
        _word(rb"\d{4,9}"),
    ),
)


class LocalNames:
    """The local names of a stored run and of its replay."""

    def __init__(self) -> None:
        self._placeholders: dict[bytes, bytes] = {}  # by name, stored or new
        self._new_names: dict[bytes, bytes] = {}  # by stored name
        self._mentions: dict[bytes, re.Pattern[bytes]] = {}  # those of the kinds that have been met, by their source
        self._introduced: dict[bytes, list[bytes]] = {}  # by piece

    def add_workspaces(self, stored_workspaces: Iterable[str], workspace: str) -> None:
        """Pair the paths of the copies that the stored runs had with that of the replay's own."""
        new_spellings = _spellings(workspace)
        for stored_workspace in stored_workspaces:
            for placeholder, stored_name in _spellings(stored_workspace).items():
                new_name = new_spellings[placeholder]
                self._new_names[stored_name] = new_name
                self._placeholders[stored_name] = placeholder
                self._placeholders[new_name] = placeholder
        if self._placeholders:
            longest_first = sorted(self._placeholders, key=len, reverse=True)
            self._look_for(b"|".join(map(re.escape, longest_first)))

    def notice(self, piece: bytes) -> None:
        """Learn the names that a piece of a request introduces."""
        names = []
        for kind in _KINDS:
            if kind.label not in piece:
                continue
            for name in re.findall(kind.introduction, piece):
                names.append(name)
                self._placeholders[name] = kind.placeholder
                self._look_for(kind.mention)
        if names:
            self._introduced[piece] = names

    def mask(self, piece: bytes) -> bytes:
        for mention in self._mentions.values():
            piece = mention.sub(self._placeholder_of, piece)
        return piece

    def pair(self, stored_pieces: Sequence[bytes], sent_pieces: Sequence[bytes]) -> None:
        """Learn which new name stands for which stored one, from two requests that match."""
        if not self._introduced:
            return
        stored_names = self._introduced_by(stored_pieces)
        sent_names = self._introduced_by(sent_pieces)
        if len(stored_names) != len(sent_names):  # one of the user's masks hides some
            return
        for stored_name, sent_name in zip(stored_names, sent_names, strict=True):
            if stored_name != sent_name:
                self._new_names[stored_name] = sent_name

    def renew(self, response_body: bytes) -> bytes:
        """Put the new names in place of the stored ones."""
        if not self._new_names:
            return response_body
        return rewrite_response(response_body, Substitution(list(self._mentions.values()), self._new_names))

    def _look_for(self, mention: bytes) -> None:
        if mention not in self._mentions:
            self._mentions[mention] = re.compile(mention)

    def _placeholder_of(self, mention: re.Match[bytes]) -> bytes:
        return self._placeholders.get(mention[0], mention[0])

    def _introduced_by(self, pieces: Sequence[bytes]) -> list[bytes]:
        return [name for piece in pieces for name in self._introduced.get(piece, ())]


def _spellings(workspace: str) -> dict[bytes, bytes]:
    """Return the ways in which a copy's path is written, by their placeholders.

    Each copy is alone in a temporary folder. That folder's path is found even where the copy's own name has been quoted
    or escaped. Claude Code names folders of its own after the path, with dashes.
    """
    parent = str(PurePath(workspace).parent)
    return {
        b"[workspace]": os.fsencode(workspace),
        b"[workspace]/..": os.fsencode(parent),
        rb"[workspace]\/..": os.fsencode(parent).replace(b"/", rb"\/"),  # as some writers of JSON have it
        b"[workspace-name]": _with_dashes(workspace),
    }


def _with_dashes(path: str) -> bytes:
    return re.sub(r"[^0-9A-Za-z]", "-", path).encode()
