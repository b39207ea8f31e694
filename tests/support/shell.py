"""Short spellings of a shell command's acts, with `?` for what can't be known, and bash to compare with."""

import shutil
import subprocess
import sys

import pytest

from tracekit.core.acts import UNKNOWN
from tracekit.transcripts.acts.shell import follow_script

_BASH = shutil.which("bash")
# With this PATH no program is found, so bash reports each and runs none. An argument of 1 makes it fail.
_REPORTER = r"""
exec 9>&1 >/dev/null
PATH=/nonexistent
command_not_found_handle() {
    local line
    printf -v line '%s\1' "$@"
    printf '%s\2' "${line//$'\n'/$'\3'}" >&9
    [[ $* != *' 1' ]]
}
"""

needs_bash = pytest.mark.skipif(not _BASH or sys.platform != "linux", reason="needs bash 4 or later")


def acts_of_script(script, folder):
    acts, _ = follow_script(script, folder)
    return acts


def run_in_bash(script, folder):
    """Return the words of each program that bash would start, and the script's exit status."""
    done = subprocess.run([_BASH, "-c", _REPORTER + script], cwd=folder, env={}, capture_output=True, text=True)
    started = [line.replace("\3", "\n").split("\1")[:-1] for line in done.stdout.split("\2")[:-1]]
    return started, done.returncode


def commands(script):
    return [" ".join(act.words).replace(UNKNOWN, "?") for act in acts_of_script(script, ".") if act.kind == "run"]


def files(script, folder="."):
    """Spell the reads and edits in order, such as `read a, edit b`. A path that may be a folder ends in `/...`."""
    acts = [act for act in acts_of_script(script, folder) if act.kind != "run"]
    return ", ".join(f"{act.kind} {act.path}{'/...' if act.is_tree else ''}" for act in acts).replace(UNKNOWN, "?")
