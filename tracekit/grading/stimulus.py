"""A stimulus is what a scenario gives the agent: a script, a command or a function, with any input files.

A run keeps the fingerprint of its stimulus, and is *stale* once the stimulus has changed.
"""

import os
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.checks.matchers import MATCHER
from tracekit.checks.shapes import (
    COUNT,
    JSON,
    TEXT,
    Shape,
    choice,
    list_of,
    mapping_of,
    mapping_with,
    read_fixed_keys,
    wrong_value,
)
from tracekit.checks.values import InvalidValue, YamlMap, plain, written
from tracekit.core import jsonish
from tracekit.core.keys import digest
from tracekit.core.run import Run
from tracekit.core.text import some_of
from tracekit.core.workspace import WORKSPACE_KEY

# A digest for each key of the script, for the command, for the function and each argument, and for each input file.
Fingerprint = dict[str, str]

_MAX_RANDOM_CHARS = 1000
_IGNORED_FOLDERS = {"__pycache__", ".git"}
_SEEDED_ROLES = ("user", "assistant")
_KINDS = ("script", "command", "function")


def _read_object(value: Any) -> Any:
    if not isinstance(value, dict):
        raise wrong_value(value, "a mapping")
    return JSON.read(value)


def _read_tool_result(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, dict | list):
        return jsonish.dumps(JSON.read(value))
    return written(value)


def _read_seeded_message(value: Any) -> dict[str, Any]:
    """Read a message of `history`. `{user: text}` is short for `{role: user, content: text}`."""
    if isinstance(value, dict) and len(value) == 1:
        [(role, content)] = value.items()
        if role in _SEEDED_ROLES:
            return {"role": role, "content": TEXT.read(content)}
    message: dict[str, Any] = _SEEDED_MESSAGE.read(value)
    return message


def _read_random_value(value: Any) -> dict[str, Any]:
    rule: dict[str, Any] = _RANDOM_RULE.read(value)
    if len(rule) != 1:
        raise InvalidValue("give one of `between`, `one_of` and `chars`")
    if "between" in rule:
        bounds = rule["between"]
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise InvalidValue("`between` takes a minimum and a maximum, such as [1000, 9999]")
    if "chars" in rule and not 1 <= rule["chars"] <= _MAX_RANDOM_CHARS:
        raise InvalidValue(f"`chars` takes a length from 1 to {_MAX_RANDOM_CHARS}")
    return rule


def _read_function(value: Any) -> str:
    target: str = TEXT.read(value)
    source, _, name = target.rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise wrong_value(value, "file.py:function or module:function")
    return target


_OBJECT = Shape({"type": "object"}, _read_object)
_SEEDED_MESSAGE = mapping_with(required={"role": choice(*_SEEDED_ROLES), "content": TEXT})
_RANDOM_RULE = mapping_with(optional={"between": list_of(COUNT), "one_of": list_of(TEXT), "chars": COUNT})
_TOOL_RESULT = mapping_with(required={"result": Shape({}, _read_tool_result)}, optional={"args": MATCHER})
_TOOL = mapping_with(
    required={"name": TEXT},
    optional={"description": TEXT, "parameters": _OBJECT, "results": list_of(_TOOL_RESULT)},
)
SCRIPT = mapping_with(
    required={"turns": list_of(TEXT)},
    optional={
        "system": TEXT,
        "tools": list_of(_TOOL, may_be_empty=True),
        "history": list_of(Shape({"type": "object"}, _read_seeded_message), may_be_empty=True),
        "random": mapping_of(Shape(_RANDOM_RULE.schema, _read_random_value)),
        "max_rounds": COUNT,
        "parameters": _OBJECT,
    },
)
STIMULUS_FIELDS = {
    "script": SCRIPT,
    "command": list_of(TEXT),
    "function": Shape({"type": "string"}, _read_function),
    "arguments": _OBJECT,
    "inputs": list_of(TEXT, may_be_empty=True),
    "workspace": TEXT,
}


class Stimulus(NamedTuple):
    """What a scenario gives the agent. It has one of a script, a command and a function, or only a workspace."""

    script: YamlMap | None  # as written, since each trial puts its own random values in
    command: list[str] | None
    inputs: list[str]  # paths and globs
    folder: Path  # of its grader file
    function: str | None = None  # file.py:name or module:name
    arguments: jsonish.Json | None = None  # the function's, by name
    workspace: str | None = None  # as written

    @property
    def is_runnable(self) -> bool:
        return bool(self.script or self.command or self.function)

    def workspace_folder(self, root: Path) -> Path | None:
        """Find the workspace where an input would be found. One that is nowhere is taken to be under `root`."""
        if self.workspace is None:
            return None
        candidates = [base / os.path.expanduser(self.workspace) for base in (root, self.folder, self.folder.parent)]
        return next((folder for folder in candidates if folder.is_dir()), candidates[0])

    def fingerprint(self, files: "InputFiles") -> Fingerprint:
        """Digest each element of the stimulus on its own, so that a stale run can say which one changed.

        The workspace's digest is added by whoever copies or reads it.
        """
        fingerprint = {}
        for key, value in (self.script or {}).items():
            fingerprint[f"script.{key}"] = element_digest("script", value)
        if self.command:
            fingerprint["command"] = element_digest("command", self.command)
        if self.function:
            fingerprint["function"] = element_digest("function", self.function)
        for name, value in (self.arguments or {}).items():
            fingerprint[f"arguments.{name}"] = element_digest("arguments", value)
        return fingerprint | files.digests(self)


def element_digest(field: str, value: Any) -> str:
    """Digest a field of a stimulus, or one key of its `script` or its `arguments`."""
    if type(value) is not str:
        value = _as_typed(value) if field == "script" else plain(value)
    return digest(jsonish.canonical(value))


class Stimuli(Mapping[str, Stimulus]):
    """The stimulus of each scenario that has one."""

    @abstractmethod
    def similar_scenario(self, scenario: str) -> tuple[str, Fingerprint]:
        """Return a scenario whose stimulus is this one's but for some elements, and this one's digests of those."""


class InputFiles:
    """The files of stimuli's `inputs`. Each pattern is read once, since all the rows of a table may share it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._digests: dict[tuple[str, Path], Fingerprint] = {}  # by pattern and grader's folder

    def digests(self, stimulus: Stimulus) -> Fingerprint:
        """Digest each input file, by its name. A pattern that matches nothing has a digest that stands for that."""
        digests: Fingerprint = {}
        for pattern in stimulus.inputs:
            digests |= self._matched(pattern, stimulus.folder) or {pattern: digest(b"\0missing")}
        return digests

    def unmatched(self, stimulus: Stimulus) -> list[str]:
        return [pattern for pattern in stimulus.inputs if not self._matched(pattern, stimulus.folder)]

    def _matched(self, pattern: str, folder: Path) -> Fingerprint:
        if (pattern, folder) not in self._digests:
            found = (_matching_files(base, pattern) for base in (self._root, folder, folder.parent))
            files: dict[str, Path] = next(filter(None, found), {})
            # A checkout on Windows changes line ends, but not what the agent is asked.
            self._digests[pattern, folder] = {
                name: digest(path.read_bytes().replace(b"\r\n", b"\n")) for name, path in files.items()
            }
        return self._digests[pattern, folder]


def _as_typed(value: Any) -> Any:
    """Convert to ordinary JSON values. An ambiguous scalar, such as `1.10`, stays the text that was typed."""
    if isinstance(value, dict):
        return {key: _as_typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_typed(item) for item in value]
    return str(value) if isinstance(value, str) else value


def _matching_files(base: Path, pattern: str) -> dict[str, Path]:
    """Return the files that a path or a glob matches, by their names under `base`. A folder matches all in it."""
    if pattern.startswith("/"):
        base = Path("/")
    paths = [base / pattern] if (base / pattern).exists() else base.glob(pattern.lstrip("/"))
    files = []
    for path in paths:
        if path.is_file():
            files.append(path)
        else:
            files += [inner for inner in path.rglob("*") if inner.is_file()]
    kept = [file for file in sorted(files) if _IGNORED_FOLDERS.isdisjoint(file.parts)]
    return {file.relative_to(base).as_posix(): file for file in kept}


def read_stimulus(source: YamlMap, folder: Path) -> Stimulus | None:
    """Read the stimulus from a grader's mapping. Returns None if it has none."""
    fields = _read_fields(source)
    if not fields:
        return None
    if "arguments" in fields and "function" not in fields:
        raise InvalidValue("`arguments` are for a `function`, and this grader has none", source.lines["arguments"])
    if "workspace" in fields and "script" in fields:
        raise InvalidValue("a `script` touches no file, so it takes no `workspace`", source.lines["workspace"])
    if len(fields.keys() & _KINDS) != 1 and fields.keys() != {"workspace"}:
        problem = "a scenario is run by either a `script` or a `command` or a `function`, with any `inputs`"
        raise InvalidValue(problem, source.lines[list(fields)[-1]])
    return Stimulus(script=None, command=None, inputs=[], folder=folder)._replace(**fields)


def _read_fields(source: YamlMap) -> dict[str, Any]:
    """Read those fields of a `Stimulus` that a mapping has."""
    fields = read_fixed_keys(STIMULUS_FIELDS, source)
    if "workspace" in fields and not fields["workspace"].strip():
        raise InvalidValue("`workspace` is empty; give the path of a folder", source.lines["workspace"])
    if "script" in fields:
        fields["script"] = source["script"]
    if "command" in fields and not isinstance(source["command"], list):
        fields["command"] = ["sh", "-c", *fields["command"]]
    return fields


def stale_runs(runs: Iterable[Run], stimuli: Stimuli, root: Path, own_paths: Sequence[Path]) -> dict[str, str]:
    """Find the runs whose stimulus has changed since they were made. Returns what changed, by run id.

    `own_paths` are the project's, which are no part of a workspace.
    """
    if not stimuli:
        return {}

    @cache  # many scenarios may share one
    def workspace_digest(folder: Path) -> str:
        from tracekit.workspaces.copies import Original

        return Original.at(folder, root, own_paths).digest()

    files = InputFiles(root)

    @cache
    def fingerprint_of(scenario: str) -> Fingerprint:
        stimulus = stimuli[scenario]
        fingerprint = stimulus.fingerprint(files)
        folder = stimulus.workspace_folder(root)
        if folder:
            fingerprint[WORKSPACE_KEY] = workspace_digest(folder)
        return fingerprint

    fingerprints: dict[str, Fingerprint] = {}
    stale = {}
    for run in runs:
        if not run.stimulus or run.scenario not in stimuli:
            continue
        if run.scenario not in fingerprints:
            similar, own_elements = stimuli.similar_scenario(run.scenario)
            fingerprints[run.scenario] = fingerprint_of(similar) | own_elements
        if run.stimulus == fingerprints[run.scenario]:
            continue
        changed = _changed_elements(run.stimulus, fingerprints[run.scenario])
        if changed:
            stale[run.id] = f"{some_of(changed)} of {run.scenario} changed"
    return stale


def _changed_elements(recorded: Fingerprint, todays: Fingerprint) -> list[str]:
    changed = {name for name, _ in recorded.items() ^ todays.items()}
    # `record --workspace` takes its command from the command line, so only the workspace can be compared.
    if recorded.keys() == {WORKSPACE_KEY}:
        changed &= recorded.keys() & todays.keys()
    return sorted(changed)
