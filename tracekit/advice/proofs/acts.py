"""Made-up acts that fit what a call pattern's `runs`, `reads` and `edits` ask for."""

import re

from tracekit.advice.proofs.examples import MADE_UP
from tracekit.checks.acts.paths import PathFilter
from tracekit.checks.acts.pattern import ActPattern
from tracekit.core.acts import Act

_ONE_CHARACTER = re.compile(r"\?|\[(.).*?\]")


def acts_for(pattern: ActPattern) -> tuple[Act, ...]:
    """Make one act of each kind that a pattern asks for. They are only a guess, so test the call that has them."""
    acts = []
    if pattern.commands:
        words = tuple(word.replace("*", MADE_UP) for word in pattern.commands[0].words)
        acts.append(Act("run", words=words))
    for kind, paths in pattern.paths.items():
        acts += [Act(kind, path=path, creates=pattern.new_file) for path in paths_for(paths)[:1]]
    return tuple(acts)


def paths_for(paths: PathFilter) -> list[str]:
    """Make up a path for each glob of a filter."""
    texts = [re.sub(r"\*+", MADE_UP, "/".join(glob)) for glob in paths.globs]
    return list(filter(paths.has, [_ONE_CHARACTER.sub(lambda match: match[1] or "x", text) for text in texts]))


def paths_outside(paths: PathFilter) -> list[str]:
    """Make up some paths of which a filter leaves one out, unless it takes in everything."""
    excluded = PathFilter([text[1:] for text in paths.texts if text.startswith("!")])
    return [MADE_UP, f"{MADE_UP}/" * 20 + "x", f"/{MADE_UP}", *paths_for(excluded)]
