"""Short spellings of a shell command's acts, with `?` for what can't be known."""

from tracekit.core.acts import UNKNOWN
from tracekit.transcripts.acts.shell import acts_of_script


def commands(script):
    return [" ".join(act.words).replace(UNKNOWN, "?") for act in acts_of_script(script, ".") if act.kind == "run"]


def files(script, folder="."):
    """Spell the reads and edits in order, such as `read a, edit b`. A path that may be a folder ends in `/...`."""
    acts = [act for act in acts_of_script(script, folder) if act.kind != "run"]
    return ", ".join(f"{act.kind} {act.path}{'/...' if act.is_tree else ''}" for act in acts).replace(UNKNOWN, "?")
