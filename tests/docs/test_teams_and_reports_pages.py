import os
import re
import subprocess
import sys

import yaml

from tests.reports.samples import GRADER, trials
from tests.support.environment import ROOT


def blocks(page):
    return re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def test_the_graders_on_the_reports_page_load(tk):
    tk.grader("---\n".join(blocks("reports.md")))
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
    regrade, _ = map(yaml.safe_load, blocks("teams.md"))
    steps = {step.get("name"): step.get("run") for step in regrade["jobs"]["regrade"]["steps"]}
    environment = {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(summary := tk.path / "summary.md"),
    }
    statuses = [
        subprocess.run(["sh", "-ec", steps[name]], cwd=tk.path / "clone", env=environment).returncode
        for name in ("Grade", "Summarise")
    ]
    assert statuses == [1, 0]
    assert summary.read_text().startswith("### 1 flip against origin/main")
