"""Tests of `action.yml`, whose scripts are run here as GitHub's runner would run them."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.support.chat import run, said, user
from tests.support.environment import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["name"]: step for step in ACTION["runs"]["steps"]}


@pytest.fixture
def pull_request(tk):
    """Make a clone of a repository on whose main branch one run passes and one fails."""
    tk.add(run(user("Hi"), said("Hello there.")), run(user("Hi"), said("Go away."), trial=2))
    tk.grader("{scenario: s, checks: [reply_mentions_all: [Hello]]}")
    tk.git("init", "-b", "main")
    tk.git("add", ".")
    tk.git("commit", "-m", "Record")
    tk.git("clone", ".", "clone")
    return tk


def grade(tk, inputs=None, base="main"):
    """Run the step that grades. Returns the ended process, its outputs and the job's summary."""
    values = {name: declared["default"] for name, declared in ACTION["inputs"].items()} | (inputs or {})

    def fill(text):
        return re.sub(r"\$\{\{ inputs\.(\S+) }}", lambda match: values[match[1]], text)

    step = STEPS["Grade"]
    outputs = tk.write("outputs", "")
    summary = tk.write("summary", "")
    environment = {name: fill(value) for name, value in step["env"].items()} | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "GITHUB_BASE_REF": base,
        "GITHUB_OUTPUT": str(outputs),
        "GITHUB_STEP_SUMMARY": str(summary),
        "RUNNER_TEMP": str(tk.path),
    }
    process = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=tk.path / "clone" / fill(step["working-directory"]),
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    return process, dict(line.split("=", 1) for line in outputs.read_text().splitlines()), summary.read_text()


def test_a_pull_request_that_makes_a_verdict_worse_fails_with_a_summary(pull_request):
    pull_request.write("clone/graders/main.yaml", "{scenario: s, checks: [reply_mentions_all: [Welcome]]}")
    process, outputs, summary = grade(pull_request)
    assert (process.returncode, outputs["exit-status"]) == (1, "1")
    assert summary.startswith("### 1 flip against origin/main")
    assert (pull_request.path / outputs["report"]).read_text() == summary


@pytest.mark.parametrize(
    ("inputs", "base", "status"),
    [({"require-all": "true"}, "main", 0), ({}, "", 1), ({"min-pass-rate": "50%"}, "", 0)],
    ids=["already failing on main", "no pull request", "within the rate"],
)
def test_the_inputs_choose_the_gate(pull_request, inputs, base, status):
    process, outputs, _ = grade(pull_request, inputs, base)
    assert (process.returncode, outputs["exit-status"]) == (status, str(status))


def test_an_input_stays_text(pull_request):
    process, outputs, summary = grade(pull_request, {"against": "a b $(echo c)"})
    assert "a b $(echo c)" in process.stderr
    assert (process.returncode, outputs, summary) == (2, {"exit-status": "2"}, "")
    assert [name for name, step in STEPS.items() if "${{" in step["run"]] == []


def test_a_mistyped_switch_does_not_turn_its_gate_off(pull_request):
    process, _, _ = grade(pull_request, {"require-all": "yes"})
    assert (process.returncode, process.stderr) == (2, "require-all must be true or false\n")
