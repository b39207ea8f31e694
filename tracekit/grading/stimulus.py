"""What is put to the agent in a scenario, and which runs were made before that last changed."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.checks.compiler import read_fixed
from tracekit.checks.matchers import MATCHER
from tracekit.checks.shapes import COUNT, JSON, TEXT, Shape, choice, many, mapping, record, wrong
from tracekit.checks.values import Invalid, Map, written
from tracekit.core import jsonish
from tracekit.core.keys import digest
from tracekit.core.run import Run

Fingerprint = dict[str, str]


def _read_object(value: Any) -> Any:
    if not isinstance(value, dict):
        raise wrong(value, "a mapping")
    return JSON.read(value)


def _read_result(value: Any) -> str:
    return (
        jsonish.dumps(JSON.read(value)) if isinstance(value, dict | list) else "" if value is None else written(value)
    )


def _read_seeded(value: Any) -> dict[str, Any]:
    """`{user: text}` is short for `{role: user, content: text}`."""
    if isinstance(value, dict) and len(value) == 1 and (role := next(iter(value))) in ("user", "assistant"):
        return {"role": role, "content": TEXT.read(value[role])}
    seeded: dict[str, Any] = _SEEDED_MESSAGE.read(value)
    return seeded


def _read_random(value: Any) -> dict[str, Any]:
    kinds: dict[str, Any] = _RANDOM_KINDS.read(value)
    if len(kinds) != 1:
        raise Invalid("give one of `between`, `one_of` and `chars`")
    if "between" in kinds and (len(kinds["between"]) != 2 or kinds["between"][0] > kinds["between"][1]):
        raise Invalid("`between` takes the least and the greatest, such as [1000, 9999]")
    if not 0 < kinds.get("chars", 1) <= 1000:
        raise Invalid("`chars` takes a length from 1 to 1000")
    return kinds


_OBJECT = Shape({"type": "object"}, _read_object)
_RESULT = Shape({}, _read_result)
_SEEDED_MESSAGE = record({"role": choice("user", "assistant"), "content": TEXT})
_RANDOM_KINDS = record({}, {"between": many(COUNT), "one_of": many(TEXT), "chars": COUNT})
_TOOL = record(
    {"name": TEXT},
    {"description": TEXT, "parameters": _OBJECT, "results": many(record({"result": _RESULT}, {"args": MATCHER}))},
)
SCRIPT = record(
    {"turns": many(TEXT)},
    {
        "system": TEXT,
        "tools": many(_TOOL, may_be_empty=True),
        "history": many(Shape({"type": "object"}, _read_seeded), may_be_empty=True),
        "random": mapping(Shape(_RANDOM_KINDS.schema, _read_random)),
        "max_rounds": COUNT,
        "parameters": _OBJECT,
    },
)
FIELDS = {"script": SCRIPT, "command": many(TEXT), "inputs": many(TEXT, may_be_empty=True)}


class Stimulus(NamedTuple):
    script: Map | None  # as written, since each trial puts its own random values in
    command: list[str] | None
    inputs: list[str]
    folder: Path  # of its grader file

    def input_files(self, root: Path) -> dict[str, Path | None]:
        """By name, with None for a pattern that matches nothing."""
        files: dict[str, Path | None] = {}
        for pattern in self.inputs:
            found = next(
                filter(None, (_files(base, pattern) for base in (root, self.folder, self.folder.parent))), None
            )
            files |= found or {pattern: None}
        return files

    def fingerprint(self, root: Path) -> Fingerprint:
        """A digest of each part, so that a stale run can say which one changed."""
        parts = {f"script.{key}": jsonish.canonical(_as_typed(value)) for key, value in (self.script or {}).items()}
        parts |= {"command": jsonish.canonical(self.command)} if self.command else {}
        for name, path in self.input_files(root).items():
            # A checkout on Windows changes line ends, and not what the agent is asked.
            parts[name] = path.read_bytes().replace(b"\r\n", b"\n") if path else b"\0missing"
        return {name: digest(content) for name, content in parts.items()}


def _as_typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_typed(item) for key, item in value.items()}
    return list(map(_as_typed, value)) if isinstance(value, list) else str(value) if isinstance(value, str) else value


def _files(base: Path, pattern: str) -> dict[str, Path | None]:
    """The files that a name or a glob stands for, and all that is in its folders."""
    base = Path("/") if pattern.startswith("/") else base
    matched = [base / pattern] if (base / pattern).exists() else base.glob(pattern.lstrip("/"))
    files = sorted(
        file for path in matched for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file()
    )
    return {file.relative_to(base).as_posix(): file for file in files if not {"__pycache__", ".git"} & set(file.parts)}


def read_stimulus(source: Map, folder: Path) -> Stimulus | None:
    given = {key: read_fixed(shape, source, key) for key, shape in FIELDS.items() if key in source}
    if not given:
        return None
    if ("script" in given) == ("command" in given):
        raise Invalid(
            "a stimulus is either a `script` or a `command`, with any `inputs`", source.lines[list(given)[-1]]
        )
    command = given.get("command")
    if command and not isinstance(source["command"], list):
        command = ["sh", "-c", *command]
    return Stimulus(source.get("script"), command, given.get("inputs", []), folder)


def stale_runs(runs: Iterable[Run], stimuli: Mapping[str, Stimulus], root: Path) -> dict[str, str]:
    """By run id, what has changed since the run was made."""
    fingerprints: dict[str, Fingerprint] = {}
    stale = {}
    for run in runs if stimuli else ():
        if run.stimulus and run.scenario in stimuli:
            if run.scenario not in fingerprints:
                fingerprints[run.scenario] = stimuli[run.scenario].fingerprint(root)
            if changed := sorted({name for name, _ in run.stimulus.items() ^ fingerprints[run.scenario].items()}):
                more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
                stale[run.id] = f"{', '.join(changed[:3])}{more} of {run.scenario} changed"
    return stale
