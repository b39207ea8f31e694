"""Writing to the graders' folder."""

from pathlib import Path

from tracekit.analysis.starters import SCHEMA_FILE, starter_grader
from tracekit.api.project import Project
from tracekit.grading.pins import Pin, write_pin
from tracekit.grading.schema import grader_schema
from tracekit.grading.selection import superseded
from tracekit.model.errors import TracekitError
from tracekit.model.grouping import grouped
from tracekit.model.progress import counted
from tracekit.model.run import Run
from tracekit.store.layout import folder_of
from tracekit.system.files import write_whole


def pin_run(project: Project, run: Run, pin: Pin) -> None:
    write_pin(project.graders_path, run, pin._replace(note=pin.note and project.secrets().text(pin.note)))


def write_starters(project: Project, runs: list[Run]) -> list[Path]:
    """One file for each scenario that no grader covers yet. Nothing that is there is changed."""
    folder, graders = project.graders_path, project.graders()
    if folder.is_file():
        raise TracekitError(f"{folder} is a file, and starter graders go in a folder")
    runs = [run for run in runs if not graders.matching(run.scenario)]
    older = superseded(runs)
    trials = grouped((run for run in runs if run.id not in older), lambda run: run.scenario)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SCHEMA_FILE).write_text(grader_schema())
    written = []
    for scenario, runs in counted(list(trials.items()), "Writing graders", project.progress):
        path = folder / f"{folder_of(scenario)}.yaml"
        while path.exists() or path.stem == "pins":
            path = path.with_stem(f"{path.stem}-starter")
        write_whole(path, starter_grader(scenario, list(project.catalog.transcripts(runs))).encode(), 0o666)
        written.append(path)
    return written
