"""Pins are the verdicts that a person says runs should get. They are kept in `pins.yaml`, beside the graders."""

import json
from pathlib import Path
from typing import NamedTuple

from tracekit.checks.shapes import TEXT, choice, mapping_with, read_fixed, wrong_value
from tracekit.checks.values import InvalidValue, YamlMap
from tracekit.core.errors import FileError, TracekitError
from tracekit.core.files import write_whole
from tracekit.core.run import Run
from tracekit.core.text import printable
from tracekit.core.verdicts import Verdict
from tracekit.grading.sources import PINS
from tracekit.grading.yaml_reader import decode_yaml, read_yaml

# `scenario` and `trial` are there only to tell a reader which run it is.
_PIN = mapping_with(
    required={"verdict": choice("pass", "fail")}, optional={"scenario": TEXT, "trial": TEXT, "note": TEXT}
)


class Pin(NamedTuple):
    """The verdict that one run should get, with an optional note on why."""

    verdict: Verdict
    note: str | None = None


def pins_path(graders: Path) -> Path:
    """Return where the pins are for a folder of graders, or for a single grader file."""
    folder = graders.parent if graders.is_file() else graders
    return folder / PINS


def read_pins(graders: Path) -> dict[str, Pin]:
    """Return the pins by run id."""
    path = pins_path(graders)
    document = _read_document(path)
    pins = {}
    for run_id in document:
        try:
            fields = read_fixed(_PIN, document, run_id)
        except InvalidValue as invalid:
            raise FileError(str(path), invalid.line, invalid.problem) from None
        pins[run_id] = Pin(fields["verdict"], fields.get("note"))
    return pins


def write_pin(graders: Path, run: Run, pin: Pin) -> None:
    """Add or replace a run's pin. A pin with no note keeps the earlier note.

    The file is edited as text, so that comments and other pins stay as they were written. It is saved as UTF-8.
    """
    path = pins_path(graders)
    if not pin.note:
        earlier = read_pins(graders).get(run.id)
        pin = Pin(pin.verdict, earlier.note if earlier else None)
    try:
        document = _read_document(path)
        lines = decode_yaml(path.read_bytes(), str(path)).splitlines() if path.exists() else []
        if run.id in document:
            start = document.lines[run.id] - 1
            lines[start : _end_of_entry(lines, start)] = _format_entry(run, pin)
        else:
            lines += _format_entry(run, pin)
        content = ("\n".join(lines) + "\n").encode()
        read_yaml(content, str(path))  # never save a file that can't be read again
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content, mode=0o666)
    except OSError as error:
        raise TracekitError(f"can't write {path}: {error.strerror}") from None


def _end_of_entry(lines: list[str], start: int) -> int:
    """Return the position after the entry that begins at `start` and its indented lines."""
    end = start + 1
    while end < len(lines) and lines[end].startswith(" "):
        end += 1
    return end


def _format_entry(run: Run, pin: Pin) -> list[str]:
    lines = [f"{_quoted(run.id)}:", f"  verdict: {pin.verdict}", f"  scenario: {_quoted(run.scenario)}"]
    if run.trial:
        lines.append(f"  trial: {run.trial}")
    if pin.note:
        lines.append(f"  note: {_quoted(pin.note)}")
    return lines


def _quoted(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)


def _read_document(path: Path) -> YamlMap:
    """Read the file's one mapping. A missing or empty file gives an empty one."""
    documents = read_yaml(path.read_bytes(), str(path)) if path.is_file() else []
    if documents in ([], [None]):
        return YamlMap()
    if len(documents) > 1 or not isinstance(documents[0], YamlMap):
        raise FileError(str(path), 1, wrong_value(documents[0], "one mapping from run ids to pins").problem)
    return documents[0]
