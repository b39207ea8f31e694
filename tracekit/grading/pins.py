"""`pins.yaml`: what a person says that a run's verdict ought to be."""

import json
from pathlib import Path
from typing import NamedTuple

from tracekit.checks.compiler import read_fixed
from tracekit.checks.shapes import TEXT, choice, record, wrong
from tracekit.checks.values import Invalid, Map
from tracekit.core.errors import FileError, TracekitError
from tracekit.core.files import write_whole
from tracekit.core.run import Run
from tracekit.core.text import printable
from tracekit.core.verdicts import Verdict
from tracekit.grading.sources import PINS
from tracekit.grading.yaml_reader import read_yaml

_PIN = record({"verdict": choice("pass", "fail")}, {"scenario": TEXT, "trial": TEXT, "note": TEXT})


class Pin(NamedTuple):
    verdict: Verdict
    note: str | None = None


def pins_path(graders: Path) -> Path:
    return (graders.parent if graders.is_file() else graders) / PINS


def read_pins(graders: Path) -> dict[str, Pin]:
    """By run id."""
    document = _document(pins_path(graders))
    try:
        fields = {run: read_fixed(_PIN, document, run) for run in document}
    except Invalid as invalid:
        raise FileError(str(pins_path(graders)), invalid.line, invalid.problem) from None
    return {run: Pin(pin["verdict"], pin.get("note")) for run, pin in fields.items()}


def write_pin(graders: Path, run: Run, pin: Pin) -> None:
    """Edit the file as text, so that comments and other pins stay as they were written."""
    path = pins_path(graders)
    note = pin.note or getattr(read_pins(graders).get(run.id), "note", None)
    fields = {
        "verdict": pin.verdict,
        "scenario": _quoted(run.scenario),
        "trial": run.trial,
        "note": note and _quoted(note),
    }
    entry = [f"{_quoted(run.id)}:", *(f"  {key}: {value}" for key, value in fields.items() if value)]
    try:
        document = _document(path)
        lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
        start = end = document.lines[run.id] - 1 if run.id in document else len(lines)
        while end < len(lines) and (end == start or lines[end].startswith(" ")):
            end += 1
        lines[start:end] = entry
        content = "\n".join([*lines, ""]).encode()
        read_yaml(content, str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content, mode=0o666)
    except OSError as error:
        raise TracekitError(f"can't write {path}: {error.strerror}") from None


def _quoted(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)


def _document(path: Path) -> Map:
    documents = read_yaml(path.read_bytes(), str(path)) if path.is_file() else []
    if documents in ([], [None]):
        return Map()
    if len(documents) > 1 or not isinstance(documents[0], Map):
        raise FileError(str(path), 1, wrong(documents[0], "one mapping from run ids to pins").problem)
    return documents[0]
