"""A cache that comes with a pull request."""

import shutil

import pytest

from tests.support.chat import run, said
from tracekit.core.errors import TracekitError
from tracekit.upkeep.scrubbing import scrub


def test_against_refuses_a_committed_cache(tk):
    tk.add(run(said("Hello")))
    tk.grader("{scenario: s, checks: [replies: true]}")
    tk.git("init", "-b", "main")
    tk.git("add", "-A")
    tk.git("commit", "-m", "base")
    tk.git("add", "--force", "traces/.cache/contents")
    with pytest.raises(TracekitError, match=r"traces/\.cache is committed.*git rm -r traces/\.cache"):
        tk.grade(against="main")


def test_scrub_does_not_empty_the_folder_that_a_committed_link_leads_to(tk):
    tk.add(run(said("Hello")))
    notes = tk.write("elsewhere/notes.txt", "mine")
    shutil.rmtree(tk.path / "traces/.cache")
    (tk.path / "traces/.cache").symlink_to("../elsewhere")
    tk.git("init", "-b", "main")
    tk.git("add", "--force", "traces/.cache")
    with pytest.raises(TracekitError, match="is a committed link"):
        scrub(tk.project)
    assert notes.read_text() == "mine"
