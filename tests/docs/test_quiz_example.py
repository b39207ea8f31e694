"""The example of a table of cases does what its page says, on the runs that are shipped with it."""

import re
import shutil

from tests.support.environment import ROOT
from tracekit.grading.output import flips_title


def test_a_corrected_cell_is_one_flip_and_a_reworded_question_one_stale_case(tk):
    shutil.copytree(ROOT / "examples/quiz", tk.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".cache"))
    assert len((tk.path / "graders/quiz.yaml").read_text().splitlines()) <= 10
    grading = tk.grade()
    assert (grading.passed, grading.failed, grading.stale) == (5, 1, {})

    table = tk.path / "graders/cases.csv"
    table.write_text(table.read_text().replace("Sydney", "Canberra"))
    grading = tk.grade()
    [flip] = grading.flips
    shown = re.search(r"```text\n(.*?)```", (ROOT / "docs/cases.md").read_text(), re.S)[1]
    assert flips_title(grading) in shown and f"{flip.run.title} {flip.run.short_id}" in shown

    table.write_text(table.read_text().replace("capital of Japan", "capital city of Japan"))
    assert list(tk.grade().stale.values()) == ["arguments.question of quiz-japan changed"]
