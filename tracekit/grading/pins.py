"""Pins are the verdicts that a person says runs, or single checks on them, should get.

They are kept in `pins.yaml`, beside the graders. A pin's key is its run's id, followed by a check's name if it has one.
Each is written on one line, and git is told to merge the file by keeping the lines of both sides. A key can then be
in it twice, which is an error only if the verdicts differ.
"""

import fcntl
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from tracekit.checks.shapes import TEXT, choice, mapping_with, read_fixed, wrong_value
from tracekit.checks.values import InvalidValue, YamlMap
from tracekit.checks.yaml_writer import as_json
from tracekit.core.errors import FileError, TracekitError
from tracekit.core.files import write_whole
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.run import SHORT_ID, Run
from tracekit.core.text import printable
from tracekit.core.verdicts import Verdict
from tracekit.grading.results import RunResult
from tracekit.grading.sources import PINS
from tracekit.grading.yaml_reader import decode_yaml, read_yaml

# `scenario` and `trial` are there only to tell a reader which run it is.
_PIN = mapping_with(
    required={"verdict": choice("pass", "fail")}, optional={"scenario": TEXT, "trial": TEXT, "note": TEXT}
)
_GIT_ATTRIBUTES = ".gitattributes"
_MERGE_RULE = f"/{PINS} merge=union"
_CONFLICT_MARKER = lazy_regex(r"^<{7} ", re.MULTILINE)
# It comes between a key and a number, in the key under which a repeat of it is read.
_REPEAT = "\nagain "


class Pin(NamedTuple):
    """The verdict that one run should get, or one check on it, with an optional note on why."""

    verdict: Verdict
    note: str | None = None
    check: str | None = None  # its name

    def actual(self, result: RunResult) -> Verdict | None:
        """Return the verdict that this pin is about. It is None if no such check applies to the run."""
        if self.check is None:
            return result.verdict
        return next((check.verdict for check in result.checks if check.name == self.check), None)

    @property
    def claim(self) -> str:
        """What it says, such as "pinned as fail on the check polite"."""
        return f"pinned as {self.verdict}{_on_check(self.check)}"


def pin_key(run_id: str, check: str | None) -> str:
    return run_id if check is None else f"{run_id} {check}"


def split_key(key: str) -> tuple[str, str | None]:
    """Return the run's id in a pin's key, and the check's name if there is one."""
    run_id, _, check = key.partition(" ")
    return run_id, check or None


def pins_by_run(pins: Mapping[str, Pin]) -> dict[str, list[Pin]]:
    by_run: dict[str, list[Pin]] = {}
    for key, pin in pins.items():
        run_id, _ = split_key(key)
        by_run.setdefault(run_id, []).append(pin)
    return by_run


def format_key(key: str) -> str:
    run_id, check = split_key(key)
    return run_id[:SHORT_ID] + _on_check(check)


def _on_check(check: str | None) -> str:
    return "" if check is None else f" on the check {check}"


class _WrittenPin(NamedTuple):
    """A pin, with the line that it begins on."""

    pin: Pin
    line: int


def pins_path(graders: Path) -> Path:
    """Return where the pins are for a folder of graders, or for a single grader file."""
    folder = graders.parent if graders.is_file() else graders
    return folder / PINS


def read_pins(graders: Path) -> dict[str, Pin]:
    """Return the pins by their keys. To look up a run's id gives the pin of its own verdict."""
    path = pins_path(graders)
    pins = {}
    for key, written in _parse(_read_text(path), path).items():
        run_id, check = split_key(key)
        first = written[0]
        for other in written:
            if other.pin.verdict != first.pin.verdict:
                option = "" if check is None else f" --check {shlex.quote(check)}"
                problem = (
                    f"run {run_id} is {other.pin.claim} here and as {first.pin.verdict} on line {first.line}, "
                    f"as after a merge; delete one, or settle it with `tracekit pin {run_id} pass|fail{option}`"
                )
                raise FileError(str(path), other.line, problem)
        pins[key] = first.pin._replace(note=_note_of(written))
    return pins


def write_pins(graders: Path, runs: Sequence[Run], pin: Pin) -> None:
    """Add or replace a pin for each run. A pin with no note keeps the earlier note.

    The file is edited as text, so that comments and other pins stay as they were written. It is saved as UTF-8.
    """
    from tracekit.grading.pins_text import with_entries

    path = pins_path(graders)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.parent):
            text = _read_text(path)
            earlier_by_key = _parse(text, path)
            lines = {}
            for run in runs:
                key = pin_key(run.id, pin.check)
                earlier = earlier_by_key.get(key, [])
                # Of opposite pins, the note of the one that is overruled goes with it.
                upheld = [written for written in earlier if written.pin.verdict == pin.verdict]
                lines[key] = _format_entry(run, pin._replace(note=pin.note or _note_of(upheld or earlier)))
            text = with_entries(text, lines)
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
    return f"{_quoted(pin_key(run.id, pin.check))}: {{{', '.join(fields)}}}"


def _quoted(text: str) -> str:
    return as_json(printable(text))


def _read_text(path: Path) -> str:
    """Read the file with every line ended as on Unix. A missing file is empty."""
    text = decode_yaml(path.read_bytes(), str(path)) if path.is_file() else ""
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text + "\n" if text and not text.endswith("\n") else text


def _parse(text: str, path: Path) -> dict[str, list[_WrittenPin]]:
    """Return all the pins that are written under each key."""
    document = _read_document(text, path)
    pins: dict[str, list[_WrittenPin]] = {}
    for unique_key in document:
        try:
            fields = read_fixed(_PIN, document, unique_key)
        except InvalidValue as invalid:
            raise FileError(str(path), invalid.line, invalid.problem) from None
        key, _, _ = unique_key.partition(_REPEAT)
        _, check = split_key(key)
        pin = Pin(fields["verdict"], fields.get("note"), check)
        pins.setdefault(key, []).append(_WrittenPin(pin, document.lines[unique_key]))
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
    """Give each repeated key a new name. Every line keeps its number."""
    from tracekit.grading.pins_text import top_node  # most gradings have no pins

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
