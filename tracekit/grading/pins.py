"""Pins are the verdicts that a person says runs should get. They are kept in `pins.yaml`, beside the graders.

Each is written on one line, and git is told to merge the file by keeping the lines of both sides. A run can then be
in it twice, which is an error only if the verdicts differ.
"""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from tracekit.checks.shapes import TEXT, choice, mapping_with, read_fixed, wrong_value
from tracekit.checks.values import InvalidValue, YamlMap
from tracekit.core.errors import FileError, TracekitError
from tracekit.core.files import write_whole
from tracekit.core.run import Run
from tracekit.core.text import printable
from tracekit.core.verdicts import Verdict
from tracekit.grading.pins_text import top_node, with_entry
from tracekit.grading.sources import PINS
from tracekit.grading.yaml_reader import decode_yaml, read_yaml

# `scenario` and `trial` are there only to tell a reader which run it is.
_PIN = mapping_with(
    required={"verdict": choice("pass", "fail")}, optional={"scenario": TEXT, "trial": TEXT, "note": TEXT}
)
_GIT_ATTRIBUTES = ".gitattributes"
_MERGE_RULE = f"/{PINS} merge=union"
_CONFLICT_MARKER = re.compile(r"^<{7} ", re.MULTILINE)
# It comes between a run's id and a number, in the key under which a repeat of that id is read.
_REPEAT = " again "


class Pin(NamedTuple):
    """The verdict that one run should get, with an optional note on why."""

    verdict: Verdict
    note: str | None = None


class _WrittenPin(NamedTuple):
    """A pin, with the line that it begins on."""

    pin: Pin
    line: int


def pins_path(graders: Path) -> Path:
    """Return where the pins are for a folder of graders, or for a single grader file."""
    folder = graders.parent if graders.is_file() else graders
    return folder / PINS


def read_pins(graders: Path) -> dict[str, Pin]:
    """Return the pins by run id."""
    path = pins_path(graders)
    pins = {}
    for run_id, written in _parse(_read_text(path), path).items():
        first = written[0]
        for other in written:
            if other.pin.verdict != first.pin.verdict:
                problem = (
                    f"run {run_id} is pinned as {other.pin.verdict} here and as {first.pin.verdict} on line "
                    f"{first.line}, as after a merge; delete one, or settle it with `tracekit pin {run_id} pass|fail`"
                )
                raise FileError(str(path), other.line, problem)
        pins[run_id] = Pin(first.pin.verdict, _note_of(written))
    return pins


def write_pin(graders: Path, run: Run, pin: Pin) -> None:
    """Add or replace a run's pin. A pin with no note keeps the earlier note.

    The file is edited as text, so that comments and other pins stay as they were written. It is saved as UTF-8.
    """
    path = pins_path(graders)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.parent):
            text = _read_text(path)
            earlier = _parse(text, path).get(run.id, [])
            # Of opposite pins, the note of the one that is overruled goes with it.
            upheld = [written for written in earlier if written.pin.verdict == pin.verdict]
            pin = Pin(pin.verdict, pin.note or _note_of(upheld or earlier))
            text = with_entry(text, run.id, _format_entry(run, pin))
            _parse(text, path)  # never save a file that can't be read again
            _add_merge_rule(path.with_name(_GIT_ATTRIBUTES))
            write_whole(path, text.encode(), mode=0o666)
    except OSError as error:
        raise TracekitError(f"can't write {path}: {error.strerror}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Wait for any other writer of pins. The lock is on the folder, so that it leaves no file among the graders."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems can't lock a folder, which is no reason to refuse a pin.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _add_merge_rule(attributes: Path) -> None:
    """Tell git how to merge the pins, unless the file has a rule for them."""
    rules = attributes.read_bytes() if attributes.is_file() else b""
    if PINS.encode() in rules:
        return
    if rules and not rules.endswith(b"\n"):
        rules += b"\n"
    write_whole(attributes, rules + f"{_MERGE_RULE}\n".encode(), mode=0o666)


def _note_of(written: list[_WrittenPin]) -> str | None:
    """Return the different notes of a run's pins, as one."""
    notes = dict.fromkeys(one.pin.note for one in written)
    return "; ".join(filter(None, notes)) or None


def _format_entry(run: Run, pin: Pin) -> str:
    fields = [f"verdict: {pin.verdict}", f"scenario: {_quoted(run.scenario)}"]
    if run.trial:
        fields.append(f"trial: {run.trial}")
    if pin.note:
        fields.append(f"note: {_quoted(pin.note)}")
    return f"{_quoted(run.id)}: {{{', '.join(fields)}}}"


def _quoted(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)


def _read_text(path: Path) -> str:
    """Read the file with every line ended as on Unix. A missing file is empty."""
    text = decode_yaml(path.read_bytes(), str(path)) if path.is_file() else ""
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text + "\n" if text and not text.endswith("\n") else text


def _parse(text: str, path: Path) -> dict[str, list[_WrittenPin]]:
    """Return every pin of each run, by its id."""
    document = _read_document(text, path)
    pins: dict[str, list[_WrittenPin]] = {}
    for key in document:
        try:
            fields = read_fixed(_PIN, document, key)
        except InvalidValue as invalid:
            raise FileError(str(path), invalid.line, invalid.problem) from None
        written = _WrittenPin(Pin(fields["verdict"], fields.get("note")), document.lines[key])
        pins.setdefault(key.partition(_REPEAT)[0], []).append(written)
    return pins


def _read_document(text: str, path: Path) -> YamlMap:
    """Read the file's one mapping. An empty file gives an empty one."""
    try:
        documents = read_yaml(text.encode(), str(path))
    except FileError:
        marker = _CONFLICT_MARKER.search(text)
        if marker:
            line = text.count("\n", 0, marker.start()) + 1
            problem = "a merge is unfinished; keep the pins of both sides, and delete git's marker lines"
            raise FileError(str(path), line, problem) from None
        # The reader refuses a repeated key. Any other mistake is found again.
        documents = read_yaml(_with_repeats_renamed(text).encode(), str(path))
    if documents in ([], [None]):
        return YamlMap()
    if len(documents) > 1 or not isinstance(documents[0], YamlMap):
        raise FileError(str(path), 1, wrong_value(documents[0], "one mapping from run ids to pins").problem)
    return documents[0]


def _with_repeats_renamed(text: str) -> str:
    """Give each repeat of a run's id a key of its own. Every line keeps its number."""
    try:
        entries = top_node(text).entries
    except (yaml.YAMLError, RecursionError):
        return text
    seen = set()
    pieces = []
    position = 0
    for entry in entries:
        if entry.key and entry.name in seen:
            pieces += [text[position : entry.start], json.dumps(f"{entry.name}{_REPEAT}{entry.start}")]
            position = entry.key.end
        seen.add(entry.name)
    return "".join(pieces) + text[position:]
