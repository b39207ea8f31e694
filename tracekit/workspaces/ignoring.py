"""Which paths git would ignore, by a folder's own `.gitignore` files."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Tools leave these behind, whether or not a .gitignore says so.
ALWAYS_IGNORED = frozenset({".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"})

# pathspec lets a rule match all that is under a folder, where git asks about each name on its own. That differs once
# there is a `!` rule, so globs and paths are both given this last character.
_END = "\0"


class _Rule(NamedTuple):
    """One line of a `.gitignore`."""

    matches: Callable[[str], bool]
    is_negated: bool
    is_for_folders: bool


class IgnoreRules:
    """The `.gitignore` files of a folder, and of the folders in it. Each is read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rules: dict[str, list[_Rule]] = {}

    def ignores(self, name: str, *, is_folder: bool) -> bool:
        """Say whether a path is ignored, given that the folders above it are not."""
        parts = name.split("/")
        if parts[-1] in ALWAYS_IGNORED:
            return True
        # The last rule of the nearest file decides.
        for depth in reversed(range(len(parts))):
            rest = "/".join(parts[depth:]) + _END
            for rule in reversed(self._rules_in("/".join(parts[:depth]))):
                if (is_folder or not rule.is_for_folders) and rule.matches(rest):
                    return not rule.is_negated
        return False

    def _rules_in(self, subfolder: str) -> list[_Rule]:
        if subfolder not in self._rules:
            path = self._folder / subfolder / ".gitignore"
            self._rules[subfolder] = list(_read_rules(path)) if os.path.isfile(path) else []
        return self._rules[subfolder]


def _read_rules(path: Path) -> Iterator[_Rule]:
    for line in path.read_text("utf-8-sig", "surrogateescape").splitlines():
        line = re.sub(r"(?<![\\ ]) +$", "", line)
        glob = line.removeprefix("!").removesuffix("/")
        if glob.strip() and not line.startswith("#"):
            # Git passes over a rule that it can't read.
            with suppress(ValueError, re.error):
                yield _Rule(_matcher(glob), is_negated=line.startswith("!"), is_for_folders=line.endswith("/"))


def _matcher(glob: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec  # many workspaces have no rules

    if glob.rpartition("/")[2] == "**":
        glob += "/*"
    anchored = glob if "/" in glob else f"**/{glob}"
    [pattern] = GitIgnoreSpec.from_lines([anchored + _END]).patterns
    return lambda path: pattern.match_file(path) is not None
