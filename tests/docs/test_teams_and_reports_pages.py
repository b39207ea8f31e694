import os
import re
import subprocess
import sys

import yaml

from tests.reports.samples import GRADER, trials
from tests.support.environment import ROOT


def blocks(page, language="yaml"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_examples_of_a_gate_and_of_phases_load(tk):
    tk.grader("---\n".join([blocks("graders.md")[-1], *blocks("reports.md")]))
    gated, phased = tk.project.graders().all
    assert (gated.pass_if, list(phased.phases)) == ((2, 3), ["read", "analyse", "compose"])


def test_the_recipe_regrades_a_pull_request_in_a_fresh_clone_with_no_key(tk):
    tk.add(*trials("s", "pf"))
    tk.grader("{scenario: s, checks: [replies: true]}")
    tk.git("init", "-b", "main")
    tk.git("add", ".")
    tk.git("commit", "-m", "Record")
    tk.git("clone", ".", "clone")
    tk.write("clone/graders/main.yaml", GRADER)
    [command] = blocks("teams.md", "bash")
    environment = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    assert subprocess.run(["sh", "-ec", command], cwd=tk.path / "clone", env=environment).returncode == 1
    assert (tk.path / "clone/flips.md").read_text().startswith("### 1 flip against origin/main")


def test_the_workflows_are_valid_yaml():
    assert [yaml.safe_load(workflow)["name"] for workflow in blocks("teams.md")] == ["regrade", "nightly"]
