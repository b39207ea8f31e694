"""Record an LLM agent once, then re-grade, replay and browse its runs for free.

These names are the whole of the public Python API. They load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracekit.api.public.blocks import Session as Session
    from tracekit.api.public.blocks import recording as recording
    from tracekit.api.public.blocks import replaying as replaying
    from tracekit.api.public.reading import GradedRun as GradedRun
    from tracekit.api.public.reading import Grades as Grades
    from tracekit.api.public.reading import grade as grade
    from tracekit.api.public.reading import runs as runs
    from tracekit.model.errors import ReplayMiss as ReplayMiss
    from tracekit.model.errors import TracekitError as TracekitError
    from tracekit.model.messages import Call as Call
    from tracekit.model.messages import Message as Message
    from tracekit.model.run import Run as Run
    from tracekit.model.transcript import Round as Round
    from tracekit.model.transcript import Transcript as Transcript
    from tracekit.model.verdicts import Outcome as Outcome

_MODULES = {
    "Call": "model.messages",
    "GradedRun": "api.public.reading",
    "Grades": "api.public.reading",
    "Message": "model.messages",
    "Outcome": "model.verdicts",
    "ReplayMiss": "model.errors",
    "Round": "model.transcript",
    "Run": "model.run",
    "Session": "api.public.blocks",
    "TracekitError": "model.errors",
    "Transcript": "model.transcript",
    "grade": "api.public.reading",
    "recording": "api.public.blocks",
    "replaying": "api.public.blocks",
    "runs": "api.public.reading",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tracekit' has no attribute {name!r}")
    return getattr(import_module(f"tracekit.{_MODULES[name]}"), name)
