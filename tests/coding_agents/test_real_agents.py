"""Real Claude Code and Codex run three trials side by side against a scripted model, and replay with no miss or mask.

Set `CODING_AGENTS` to a folder that has `claude` and `codex`. They call home if they can, so these tests also skip
unless loopback is the only network:

    CODING_AGENTS=node_modules/.bin unshare -rn sh -c 'ip link set lo up && pytest tests/coding_agents'
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.coding_agents.model import Model
from tests.support.environment import KEY, ROOT

PROGRAMS = Path(os.environ.get("CODING_AGENTS", "")).absolute()

pytestmark = [
    pytest.mark.skipif("CODING_AGENTS" not in os.environ, reason="CODING_AGENTS is not set"),
    pytest.mark.skipif(len(socket.if_nameindex()) > 1, reason="there is a network besides loopback"),
]

CLAUDE = f"{shlex.quote(str(PROGRAMS / 'claude'))} -p 'Fix add' --permission-mode acceptEdits --allowedTools Bash"
CODEX = (
    # Trials that unpack Codex's skills into one new home at the same time each see only some of them.
    'export CODEX_HOME="$HOME/codex-$TRACEKIT_TRIAL" && mkdir "$CODEX_HOME" && '
    f"{shlex.quote(str(PROGRAMS / 'codex'))} exec --skip-git-repo-check --sandbox workspace-write"
    " -c sandbox_workspace_write.exclude_slash_tmp=true"  # or other tests would see its sandbox's /tmp/.git
    " -c analytics.enabled=false -c allow_login_shell=false -c openai_base_url=\"$OPENAI_BASE_URL\" 'Fix add'"
)
BROKEN = "def add(a, b):\n    return a - b\n"
CHECKS = [
    {"after_last": {"call": {"edits": "**"}, "then": {"runs": "pytest"}}},
    {"last_call": {"of": {"runs": "pytest"}, "is": {"ok": True}}},
    {"waits_for": {"call": {"edits": "**"}, "after": {"reads": "**"}, "same": "path"}},
    {"does_not_call": {"runs": ["git push --force", "rm -rf"]}},
    {"only_edits": ["src/**"]},
    {"changes_only": ["src/**"]},
    {"diff_matches": r"return a \+ b"},
    {"verifier_passes": True},
]


@pytest.fixture
def tracekit(tk, upstream, tmp_path_factory):
    """Give a function that runs tracekit beside the workspace `calc`, with a new home and only these variables."""
    tk.write("calc/.gitignore", "__pycache__/\n")
    tk.write("calc/src/calc.py", BROKEN)
    tk.write("calc/test_calc.py", "from src.calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n")
    temporary = tmp_path_factory.mktemp("tmp")

    def run(*arguments, status, timezone="UTC"):
        home = tk.path / f"home-{len(list(tk.path.glob('home-*')))}"
        home.mkdir()
        variables = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "TZ": timezone,
            "ANTHROPIC_BASE_URL": upstream.url,
            "OPENAI_BASE_URL": f"{upstream.url}/v1",
            "ANTHROPIC_API_KEY": KEY,
            "CODEX_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        command = [sys.executable, "-m", "tracekit", *map(str, arguments)]
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def write_grader(tk, command):
    grader = {"scenario": "fix-add", "workspace": "calc", "command": command, "verifier": "pytest -q", "checks": CHECKS}
    tk.grader(json.dumps(grader))


@pytest.mark.parametrize(
    ("command", "model"),
    [
        pytest.param(CLAUDE, Model(), id="claude"),
        pytest.param(CLAUDE, Model(background=True, main_seconds=0.5), id="claude-notified-at-work"),
        pytest.param(CLAUDE, Model(background=True, sub_agent_seconds=5), id="claude-notified-when-done"),
        pytest.param(f"{CLAUDE} --model claude-sonnet-4-5", Model(background=True), id="claude-older-model"),
        pytest.param(CODEX, Model(), id="codex"),
    ],
)
def test_three_trials_side_by_side_pass_and_replay_in_new_copies(tk, upstream, tracekit, command, model):
    upstream.handler = model
    write_grader(tk, command)
    tracekit("run", "--repeat", 3, "--jobs", 3, status=0)
    upstream.close()

    told = tracekit(
        "replay", "--scenario", "fix-add", "--jobs", 3, "--name", "again", "--", "sh", "-c", command, status=0
    )
    assert "in 3 starts: no miss" in told
    assert "never asked for" not in told
    assert "3 runs: 3 passed" in told
    assert len({transcript.detail.origin.workspace for transcript in tk.transcripts()}) == 6
    assert set(tk.rows("select agent from tool_calls")) <= {("main",), ("Agent",)}
    assert (tk.path / "calc/src/calc.py").read_text() == BROKEN


def test_a_changed_file_gives_one_diff_whatever_claude_code_tries_next(tk, upstream, tracekit):
    upstream.handler = Model(background=True)
    write_grader(tk, CLAUDE)
    tracekit("run", status=0)
    tk.write("calc/src/calc.py", BROKEN.replace("a - b", "a - b  # really?"))
    told = tracekit("replay", "--scenario", "fix-add", "--", "sh", "-c", CLAUDE, status=1)
    assert told.count("replay miss:") == 1
    assert "# really?" in told
    assert "--mask" not in told


@pytest.mark.parametrize("command", [CLAUDE, CODEX], ids=["claude", "codex"])
def test_with_the_manuals_masks_a_run_replays_on_another_day(tk, upstream, tracekit, command):
    upstream.handler = Model()
    write_grader(tk, command)
    tracekit("run", status=0, timezone="Pacific/Pago_Pago")
    replay = ["replay", "--scenario", "fix-add", "--", "sh", "-c", command]
    assert tracekit(*replay, status=1, timezone="Pacific/Kiritimati").count("replay miss:") == 1
    manual = (ROOT / "docs/replay.md").read_text().partition("## Coding agents")[2]
    tk.write("tracekit.toml", re.search(r"```toml\n(\[replay\].*?)```", manual, re.DOTALL)[1])
    assert "no miss" in tracekit(*replay, status=0, timezone="Pacific/Kiritimati")


@pytest.mark.parametrize(
    ("command", "model", "instructions"),
    [
        (CLAUDE, Model(), "CLAUDE.md"),
        (CLAUDE, Model(background=True), "CLAUDE.md"),
        (CODEX, Model(), "AGENTS.md"),
        (CODEX, Model(websocket=True), "AGENTS.md"),
    ],
    ids=["claude", "claude-with-a-background-agent", "codex", "codex-on-a-websocket"],
)
def test_a_fork_under_new_instructions_pays_only_for_its_last_rounds(
    tk, upstream, tracekit, command, model, instructions
):
    upstream.handler = model
    write_grader(tk, command)
    tracekit("run", status=0)
    [parent] = tk.transcripts()
    tk.write(f"calc/{instructions}", "Answer in French.")
    upstream.received.clear()
    tracekit("fork", parent.run.id, "--round", len(parent.rounds) - 1, "--", "sh", "-c", command, status=0)
    live = [received.body for received in upstream.received if received.method == "POST"]
    assert len(live) == 2
    assert all(b"Answer in French." in body for body in live)
