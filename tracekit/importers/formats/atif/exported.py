"""The `extra.tracekit` key of a trajectory, which `export --to atif` writes.

ATIF has no place for much that verdicts depend on, such as gaps. So the key holds the whole run as a line of the chat
format, which an import reads in place of the steps. A digest of the steps shows whether they were edited since.
"""

import hashlib

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.scanning import RawValue
from tracekit.importers.formats import chat
from tracekit.importers.formats.atif.references import results_of
from tracekit.importers.importer import FoundRun
from tracekit.transcripts.logs import Log

_KEY = "tracekit"
_EDITED = "its steps were edited after tracekit exported it; remove `extra.tracekit` to import them as they are now"


def with_exported_run(trajectory: Json, chat_record: Json) -> Json:
    """Return a trajectory with its run's chat record added."""
    exported = {"digest": _digest(trajectory), "run": chat_record}
    return trajectory | {"extra": as_dict(trajectory.get("extra")) | {_KEY: exported}}


def is_exported(trajectory: Json) -> bool:
    return _exported(trajectory).keys() >= {"digest", "run"}


def find_exported_run(value: RawValue, trajectory: Json) -> FoundRun:
    """Validate an exported trajectory, given both raw and parsed. Raises BadRecord."""
    exported = _exported(trajectory)
    if exported["digest"] != _digest(trajectory):
        raise BadRecord(_EDITED)
    return chat.run_from_line(value, as_dict(exported["run"]))


def read_exported_run(trajectory: Json) -> Log:
    """Read a stored trajectory. Its digest no longer counts, since the store may have redacted the steps."""
    log = chat.read(jsonish.dumps(_exported(trajectory)["run"]).encode())
    log.facts = log.facts | {name: value for name, value in trajectory["extra"].items() if name != _KEY}
    return log


def _exported(trajectory: Json) -> Json:
    return as_dict(as_dict(trajectory.get("extra")).get(_KEY))


def _digest(trajectory: Json) -> str:
    """Digest what was said and done, so that a tool which only adds nulls or reorders keys changes nothing."""
    agents = [trajectory, *as_dicts(trajectory.get("subagent_trajectories"))]
    content = [[_content_of(step) for step in as_dicts(agent.get("steps"))] for agent in agents]
    return hashlib.sha256(jsonish.canonical(content)).hexdigest()


def _content_of(step: Json) -> list[object]:
    calls = [[call.get("function_name"), call.get("arguments")] for call in as_dicts(step.get("tool_calls"))]
    results = [result.get("content") for result in results_of(step)]
    return [step.get("source"), step.get("message"), calls, results]
