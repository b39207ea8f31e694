"""The references from a trajectory to other files: those of its sub-agents, and the one that continues it."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts
from tracekit.importers.files import streams
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import RawValue
from tracekit.importers.files.surroundings import Surroundings

# The key under which a stored record has the other files' trajectories, by their paths from its own folder.
JOINED_FILES = "tracekit_joined_files"

_REFERENCE = re.compile(rb'"(?:trajectory_path|continued_trajectory_ref)"\s*:\s*("[^"]{1,1000}")')
_MAX_REFERENCE_MATCH = 1100
_URL_OR_ABSOLUTE = re.compile(r"[A-Za-z][\w+.-]*:|[/\\]")


def path_of(reference: object, referrer: str) -> str | None:
    """Return the path that a reference in the file at `referrer` names, or None unless it is a relative one."""
    if not isinstance(reference, str) or not reference or _URL_OR_ABSOLUTE.match(reference):
        return None
    return posixpath.normpath(posixpath.join(posixpath.dirname(referrer), reference))


def results_of(step: Json) -> list[Json]:
    return as_dicts(as_dict(step.get("observation")).get("results"))


def read_referred_files(source: InputFile, trajectory: Json) -> dict[str, tuple[RawValue, Json]]:
    """Read the trajectories that one refers to, directly or not, as far as they are in the imported folder."""
    files: dict[str, tuple[RawValue, Json]] = {}
    if source.place is None:
        return files
    visited = {source.place.path.resolve()}
    pending = [("", trajectory)]
    while pending:
        referrer, document = pending.pop()
        for reference in _references_in(document):
            path = path_of(reference, referrer)
            real_path = source.place.find(source.place.path.parent / path) if path else None
            if path is None or real_path is None or real_path in visited:
                continue
            visited.add(real_path)
            objects = source.read_joined(real_path)
            if len(objects) == 1 and isinstance(objects[0][1].get("steps"), list):
                files[path] = objects[0]
                pending.append((path, objects[0][1]))
            elif objects:  # it is no trajectory, and may hold runs of its own
                source.place.surroundings.joined.discard(real_path)
    return files


def _references_in(trajectory: Json) -> Iterator[object]:
    for step in as_dicts(trajectory.get("steps")):
        for result in results_of(step):
            for reference in as_dicts(result.get("subagent_trajectory_ref")):
                yield reference.get("trajectory_path")
    for embedded in as_dicts(trajectory.get("subagent_trajectories")):
        yield from _references_in(embedded)
    yield trajectory.get("continued_trajectory_ref")


def is_referred_to(source: InputFile) -> bool:
    """Tell whether a file of the import refers to this one."""
    place = source.place
    return place is not None and place.path.resolve() in place.surroundings.once(_find_referred_paths)


def _find_referred_paths(surroundings: Surroundings) -> set[Path]:
    referred = set()
    for path in surroundings.paths:
        if ".json" not in path.suffixes:
            continue
        for quoted in streams.find_all(_REFERENCE, path, max_match_bytes=_MAX_REFERENCE_MATCH):
            relative_path = path_of(jsonish.loads_or(quoted), "")
            with suppress(OSError, RuntimeError, ValueError):
                if relative_path:
                    referred.add((path.parent / relative_path).resolve())
    return referred
