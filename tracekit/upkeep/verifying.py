"""Reading every record of a store against its checksum. No record comes from the cache.

The fields of the classes here are the keys of `tracekit verify --format json`.
"""

from msgspec import Struct

from tracekit.core.progress import counted
from tracekit.core.run import UNLABELLED
from tracekit.index.decoding import decode_home
from tracekit.index.lost_repeats import StrayRepeat, faults_of_lost_repeats, stray_repeats
from tracekit.project.project import Project
from tracekit.store.homes import Home, homes
from tracekit.store.layout import SUFFIX, listing_again, writer_of
from tracekit.store.reader import HomeContents, read_home, roster_of
from tracekit.store.records import Roster
from tracekit.upkeep.deleting import live_writers


class AffectedRun(Struct):
    """A run that is wholly or partly lost because of a faulty file."""

    id: str
    scenario: str
    trial: int
    lost: bool  # False if its start can still be read, so that it is only incomplete


class Finding(Struct):
    """A file that is missing or can't be read to its end, with the runs that this affects."""

    file: str
    problem: str
    damage: bool  # False for a torn last record, which a killed recorder leaves
    runs: list[AffectedRun] = []
    all_named: bool = True  # False where the end of the file, which lists its runs, is gone too


class VerifyReport(Struct):
    """How many files were read, and what is wrong with them."""

    files: int
    findings: list[Finding]

    @property
    def is_damaged(self) -> bool:
        return any(finding.damage for finding in self.findings)


@listing_again
def verify(project: Project) -> VerifyReport:
    project.require_store()
    store = project.store
    files = {file.path: file for file in store.files()}
    still_writing = live_writers(store, files.values())
    findings: dict[str, Finding] = {}
    readable_ids: set[str] = set()
    strays: list[StrayRepeat] = []

    for home in counted(homes(files.values()), "Verifying", project.progress):
        contents = read_home(store, home)
        readable_ids.update(lane.opening.id for lane in contents.lanes)
        strays += stray_repeats(home, contents)
        for fault in contents.faults:
            # A recorder may be halfway through writing its last record.
            if not fault.is_damage and writer_of(fault.path) in still_writing:
                continue
            if fault.path not in findings:
                findings[fault.path] = Finding(fault.path, fault.problem, damage=fault.is_damage)
            findings[fault.path].runs += _incomplete_runs(project, home, contents)

        if _lacks_first_file(home):
            runs = _incomplete_runs(project, home, contents)
            if runs:
                pattern = f"{home.name}.*{SUFFIX}"
                findings[home.name] = Finding(pattern, "is missing", damage=True, runs=runs, all_named=False)

    for finding in findings.values():
        if finding.damage and finding.file in files:
            _add_lost_runs(finding, roster_of(store, files[finding.file]), readable_ids)
    if strays:
        for fault in faults_of_lost_repeats(strays, project.catalog.runs):
            findings.setdefault(fault.path, Finding(fault.path, fault.problem, damage=True))
    return VerifyReport(len(files), list(findings.values()))


def _lacks_first_file(home: Home) -> bool:
    """Whether the file that a home's runs began in is gone. Only the files that they went on in show that."""
    if home.segment is None:
        return False
    return not any(file.path.startswith(f"{home.name}.") for file in home.files)


def _incomplete_runs(project: Project, home: Home, contents: HomeContents) -> list[AffectedRun]:
    """List the runs of a home whose lanes were never closed, or have a problem that their closing doesn't give."""
    lanes = [lane for lane in contents.lanes if lane.closing is None or lane.problem != lane.closing.problem]
    transcripts = decode_home(home.name, contents._replace(lanes=lanes), project.settings)
    runs = [transcript.run for transcript in transcripts]
    return [AffectedRun(run.id, run.scenario, run.trial, lost=False) for run in runs]


def _add_lost_runs(finding: Finding, roster: Roster | None, readable_ids: set[str]) -> None:
    """Add the runs that a damaged file lists, but of which nothing could be read."""
    if roster is None:
        finding.all_named = False
        return
    for run_id, scenario, trial in roster:
        if run_id not in readable_ids:
            finding.runs.append(AffectedRun(run_id, scenario or UNLABELLED, trial, lost=True))
