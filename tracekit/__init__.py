"""Record an LLM agent once, then re-grade, replay and browse its runs for free.

These names are the whole of the public Python API. They load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracekit.core.errors import ReplayMiss as ReplayMiss
    from tracekit.core.errors import TracekitError as TracekitError
    from tracekit.core.run import Run as Run
    from tracekit.core.transcript import Call as Call
    from tracekit.core.transcript import Message as Message
    from tracekit.core.transcript import Round as Round
    from tracekit.core.transcript import Transcript as Transcript
    from tracekit.core.verdicts import Outcome as Outcome
    from tracekit.public.blocks import Session as Session
    from tracekit.public.blocks import recording as recording
    from tracekit.public.blocks import replaying as replaying
    from tracekit.public.reading import GradedRun as GradedRun
    from tracekit.public.reading import GradedTranscript as GradedTranscript
    from tracekit.public.reading import Grades as Grades
    from tracekit.public.reading import grade as grade
    from tracekit.public.reading import run as run
    from tracekit.public.reading import runs as runs
    from tracekit.public.reading import sql as sql

_MODULES = {
    "Call": "core.transcript",
    "GradedRun": "public.reading",
    "GradedTranscript": "public.reading",
    "Grades": "public.reading",
    "Message": "core.transcript",
    "Outcome": "core.verdicts",
    "ReplayMiss": "core.errors",
    "Round": "core.transcript",
    "Run": "core.run",
    "Session": "public.blocks",
    "TracekitError": "core.errors",
    "Transcript": "core.transcript",
    "grade": "public.reading",
    "recording": "public.blocks",
    "replaying": "public.blocks",
    "run": "public.reading",
    "runs": "public.reading",
    "sql": "public.reading",
}
__all__ = list(_MODULES)


def __dir__() -> list[str]:
    """List the names that haven't loaded yet too, so that a notebook can complete them."""
    return sorted({*globals(), *_MODULES})


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tracekit' has no attribute {name!r}")
    return getattr(import_module(f"tracekit.{_MODULES[name]}"), name)
