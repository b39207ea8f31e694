"""This module glances at code in another language that a command carries, as `python -c` does.

The code isn't parsed. But where it plainly uses files or starts programs, a check must not pass on their absence.
"""

import re

from tracekit.core.acts import UNKNOWN_COMMAND, UNKNOWN_EDIT, Act
from tracekit.transcripts.acts.shell.programs.command import Command, as_copies, file_acts

_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|py|node|deno|bun|ruby|perl|php|[gm]?awk")
_STARTS_PROGRAMS = re.compile(
    r"(?<![\w.])system\s*[(\"']|\.system\([^)]|\bos\.(?:popen|exec\w+)\(|\bsubprocess\b|child_process"
)
_WRITES_FILES = re.compile(
    r"""(?:\bopen\([^\n]{0,200}?(?:,\s{0,40}|mode= *)|\.open\()["'](?:[wax][bt+]{0,2}|rb?\+b?)["']\s*[,)]"""
    r"|\.(?:write_text|write_bytes|unlink|touch)\(|\bPath\([^\n]{0,200}?\)\.rename\(|\bfs\.(?:rm|rename|cp)\("
    r"|\bos\.(?:remove|rename|replace)\(|\bshutil\.(?:rmtree|move|copy\w*)\(|\binplace=True"
    r"|\b(?:writeFile|appendFile|rmSync|unlinkSync|renameSync|copyFile|File\.write|FileUtils|file_put_contents)"
)
# The name of a file that is opened for reading, where the code spells it out.
_READS_FILE = re.compile(
    r"""(?:(?<![\w.])open|\breadFileSync|\bread_csv|\bFile\.read)\(["']([^"'\n]+)["']"""
    r"""(?:\)|, *(?:(?:mode=)?["'](?:r[bt]?|utf-?8)["']|encoding=[^,)]{1,20}\)))"""
    r"""|\bPath\(["']([^"'\n]+)["']\)\.read_"""
)


def acts_of_inline_code(command: Command) -> list[Act]:
    if not _INTERPRETER.fullmatch(command.program) or command.arguments[:1] == ["-m"]:
        return []
    code = "\n".join([*command.arguments, command.stdin or ""])
    names = [match[1] or match[2] for match in _READS_FILE.finditer(code)]
    # Nothing says that the code prints what it reads.
    return as_copies(file_acts("read", names, command.folder)) + acts_of_code(code)


def acts_of_code(code: str) -> list[Act]:
    """Return the unknown acts of code that plainly starts programs or writes files."""
    if _STARTS_PROGRAMS.search(code):
        return list(UNKNOWN_COMMAND)
    return [UNKNOWN_EDIT] if _WRITES_FILES.search(code) else []
