"""Reading every record of a store against its checksum. Nothing comes from the cache."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from tracekit.core.progress import counted
from tracekit.core.run import UNLABELLED
from tracekit.index.decoding import decode_home
from tracekit.project.project import Project
from tracekit.store.frames import read_roster
from tracekit.store.layout import SUFFIX, Store, StoreFile, homes, writer_of
from tracekit.store.reader import Contents, Fault, read_home
from tracekit.store.records import Roster
from tracekit.store.segment import is_claimed


class Casualty(Struct):
    id: str
    scenario: str
    trial: int
    lost: bool  # altogether; otherwise its start is still read, and it is incomplete


class Finding(Struct):
    file: str
    problem: str
    damage: bool  # a torn last record, which a killed recorder leaves, is none
    runs: list[Casualty] = []
    all_named: bool = True  # False where the end of the file, which lists its runs, is gone too


class Verified(Struct):
    files: int
    findings: list[Finding]

    @property
    def is_damaged(self) -> bool:
        return any(finding.damage for finding in self.findings)


def verify(project: Project) -> Verified:
    project.require_store()
    store = project.store
    files = {file.path: file for file in store.files()}
    live = {writer_of(path) for path in files if is_claimed(store.root / path)}
    findings: dict[str, Finding] = {}
    seen: set[str] = set()
    for home in counted(homes(files.values()), "Verifying", project.progress):
        contents = read_home(store, home)
        seen.update(lane.opening.id for lane in contents.lanes)
        faults = [fault for fault in contents.faults if fault.is_damage or writer_of(fault.path) not in live]
        for fault in faults:
            finding = findings.setdefault(fault.path, _finding(fault, files[fault.path]))
            finding.runs += _cut_short(project, home.name, contents)
        # Where a run's first file is gone, the files that it went on in are all that shows it.
        is_missing = not any(file.path.startswith(f"{home.name}.") for file in home.files)
        if is_missing and home.segment is not None and (runs := _cut_short(project, home.name, contents)):
            findings[home.name] = Finding(f"{home.name}.*{SUFFIX}", "is missing", True, runs, False)
    for finding in (one for one in findings.values() if one.damage and one.file in files):
        roster = _roster(store, files[finding.file])
        finding.all_named = roster is not None
        finding.runs += [
            Casualty(id, name or UNLABELLED, trial, True) for id, name, trial in roster or () if id not in seen
        ]
    return Verified(len(files), list(findings.values()))


def _finding(fault: Fault, file: StoreFile) -> Finding:
    return Finding(file.path, fault.problem, fault.is_damage) if file.size else Finding(file.path, "is empty", True)


def _cut_short(project: Project, home: str, contents: Contents) -> list[Casualty]:
    lanes = [lane for lane in contents.lanes if lane.closing is None or lane.problem != lane.closing.problem]
    runs = (one.run for one in decode_home(home, contents._replace(lanes=lanes), project.settings))
    return [Casualty(run.id, run.scenario, run.trial, False) for run in runs]


def _roster(store: Store, file: StoreFile) -> Roster | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(read_roster(store.read(file)) or b"", type=Roster)
    return None
