"""Having a baseline graded. That takes another process, since its checks import modules with today's names."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tracekit.core.errors import TracekitError
from tracekit.core.git import REPOSITORY_VARIABLES
from tracekit.core.run import Run
from tracekit.grading.state import State
from tracekit.project.baseline.places import baseline_place
from tracekit.project.baseline.request import Answer, Request
from tracekit.project.selection import Selection

if TYPE_CHECKING:
    from tracekit.project.project import Project

_TODAYS_VARIABLES = ("TRACEKIT_STORE", "TRACEKIT_GRADERS", *REPOSITORY_VARIABLES)
# It must be this very tracekit that grades both sides, even if the baseline's folder holds another.
_PROGRAM = """
import sys
sys.path.insert(0, sys.argv[1])
import tracekit
del sys.path[0]
from tracekit.project.baseline.process import main
main(*sys.argv[2:])
"""


def evaluate_baseline(
    project: "Project", against: str, selection: Selection, runs: list[Run], judge: str | None, *, no_cache: bool
) -> State:
    """Grade the project as it is at `against`, and have its graders judge `runs` too."""
    store = str(project.store)
    with baseline_place(project, against) as place, tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
        request = Request(
            place=place,
            selection=selection,
            judge=judge,
            # A cluster's workers have today's files, and not those of another tree.
            cluster=project.cluster if place.root is None else None,
            no_cache=no_cache,
            todays_store=store if "://" in store else os.path.abspath(store),
            todays_cache=os.path.abspath(project.catalog.cache.folder),
            todays_runs=[run.id for run in runs],
            module_path=[os.path.abspath(entry) for entry in sys.path],
        )
        answer = _ask(request, Path(folder))
    if answer.state is None:
        raise TracekitError(f"--against {against}: the project as it is there can't be graded: {answer.error}")
    return answer.state


def _ask(request: Request, folder: Path) -> Answer:
    request_file = folder / "request"
    answer_file = folder / "answer"
    request_file.write_bytes(msgspec.msgpack.encode(request))
    environment = {name: value for name, value in os.environ.items() if name not in _TODAYS_VARIABLES}
    environment["PWD"] = request.place.folder
    package_parent = Path(__file__).absolute().parents[3]
    command = [sys.executable, "-P", "-c", _PROGRAM, str(package_parent), str(request_file), str(answer_file)]
    # What its checks print is dropped, since today's print the same.
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode or not answer_file.exists():
        last_words = done.stderr.decode(errors="replace").strip()[-2000:]
        return Answer(error=f"its process ended with status {done.returncode}\n{last_words}".strip())
    return msgspec.msgpack.decode(answer_file.read_bytes(), type=Answer)
