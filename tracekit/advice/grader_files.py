"""Adding grader files to a project, without ever replacing one."""

import glob
from pathlib import Path

from tracekit.checks.yaml_writer import as_yaml
from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.grading.schema import grader_schema
from tracekit.store.layout import folder_of

_SCHEMA_FILE = ".schema.json"
SCHEMA_LINE = f"# yaml-language-server: $schema={_SCHEMA_FILE}"


def scenario_line(scenario: str) -> str:
    """Return the line that applies a grader to this scenario alone, even if its name looks like a glob."""
    return f"scenario: {as_yaml(glob.escape(scenario))}"


def add_grader_files(folder: Path, texts_by_scenario: dict[str, str]) -> dict[str, Path]:
    """Write a new file for each scenario, and the schema that editors use. Returns the paths by scenario."""
    if folder.is_file():
        raise TracekitError(f"{folder} is a file, and new graders go in a folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _SCHEMA_FILE).write_text(grader_schema())
        return {scenario: _add_file(folder, scenario, text) for scenario, text in texts_by_scenario.items()}
    except OSError as error:
        raise TracekitError(f"can't write {error.filename or folder}: {error.strerror}") from None


def _add_file(folder: Path, scenario: str, text: str) -> Path:
    path = folder / f"{folder_of(scenario)}.yaml"
    while path.exists() or path.is_symlink() or path.stem.lower() == "pins":
        path = path.with_stem(f"{path.stem}-starter")
    write_whole(path, text.encode(), 0o666)
    return path
