"""The importer for Claude Code's transcripts (under ~/.claude/projects) and its `--output-format stream-json`.

A stored record is the list of a session's lines. After them come the lines that `files` adds about other files.
"""

from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.claude_code.files import is_sub_agent_file, split
from tracekit.importers.formats.claude_code.lines import is_message
from tracekit.importers.formats.claude_code.reading import read
from tracekit.importers.importer import Importer

_TRANSCRIPT_KEYS = ("sessionId", "leafUuid", "isSnapshotUpdate")


def recognises(source: InputFile) -> bool:
    return any(
        is_message(line)
        or ("type" in line and any(key in line for key in _TRANSCRIPT_KEYS))
        or (line.get("type") == "system" and "session_id" in line)
        for line in source.preview_without_chats
    )


IMPORTER = Importer(recognises, split, read, may_be_part=is_sub_agent_file)
