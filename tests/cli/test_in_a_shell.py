"""What every command does with pipes, closed streams, Ctrl-C, files to write and Tab."""

import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.chat import run, said, user
from tests.support.terminal import Terminal
from tests.support.workspace import TRACEKIT, wait_until
from tracekit.cli import console


def shell(tk, line):
    script = f'set -o pipefail; tracekit() {{ {shlex.join(TRACEKIT)} "$@"; }}; {line}'
    return subprocess.run(["bash", "-c", script], cwd=tk.path, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("command", ["list", "export --to chat", "sql 'from runs'"])
def test_a_reader_that_leaves_early_is_no_failure(tk, command):
    tk.add(*[run(said("a"), scenario="s" * 400)] * 500)
    done = shell(tk, f"tracekit {command} | head -1")
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize(
    ("line", "status", "told"),
    [
        ("browse <&-", 2, "needs a terminal"),
        ("import - <&-", 0, "standard input holds no runs"),
        ("scrub --secret - <&-", 2, "found no secret"),
        ("prune --recording r <&-", 2, "no answer came"),
        ("list >&-", 0, ""),
        ("show zz 2>&-", 2, ""),
    ],
)
def test_a_closed_stream_is_an_empty_one(tk, line, status, told):
    tk.add(run(said("a")), name="r")
    done = shell(tk, f"tracekit {line}")
    assert done.returncode == status and told in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_ctrl_c_ends_a_long_query_quietly_and_the_earlier_file_stays(tk, name):
    tk.add(run(said("a")))
    earlier = tk.write(name, "earlier")
    process = tk.start("sql", "select count(*) from range(1e13::bigint) where range % 7 = 1", "-o", earlier)
    try:
        wait_until(lambda: psutil.Process(process.pid).cpu_times().user > 1.5)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read().strip()) == (130, "")
    finally:
        process.kill()
    assert earlier.read_text() == "earlier"


def test_a_file_that_is_written_again_keeps_its_mode_and_a_link_stays_a_link(tk):
    (shared := tk.write("shared.txt", "old")).chmod(0o666)
    (link := tk.path / "link.txt").symlink_to(shared)
    for path in (shared, link):
        with console.destination(path, "text") as stream:
            stream.write(path.name.encode())
        assert (shared.read_text(), shared.stat().st_mode & 0o777) == (path.name, 0o666)
    tk("sql", "selec 1", "-o", link, status=2)
    assert shared.read_text() == "link.txt"


def test_what_was_written_is_named_with_its_format_and_what_was_not_with_its_cause(tk):
    tk.add(run(said("a")))
    assert "Wrote rows.xlsx as text" in tk("sql", "from runs", "-o", "rows.xlsx", status=0).stderr
    assert "Wrote runs.jsonl as chat" in tk("export", "-o", "runs.jsonl", status=0).stderr
    assert "--to chat, or --to har" in tk("export", status=2).stderr
    assert "can't write rows.xlsx/a: rows.xlsx is not a folder" in tk("report", "-o", "rows.xlsx/a", status=2).stderr
    assert "can't write /dev/full: No space" in tk("report", "-o", "/dev/full", status=2).stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_behind_a_stream_is_neither_a_crash_nor_a_failed_check(tk, unbuffered):
    tk.add(run(said("a")))
    tk.grader("{scenario: s, checks: [replies: true]}")

    def grade(redirection):
        command = ["sh", "-c", f'"$0" -m tracekit grade {redirection}', sys.executable]
        environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        ended = subprocess.run(command, cwd=tk.path, env=environment, capture_output=True, text=True)
        return ended.returncode, ended.stderr

    assert grade(">/dev/full") == (2, "error: No space left on device\n")
    assert grade(">/dev/full 2>&1") == (2, "")


def test_long_work_shows_its_progress_on_a_terminal(tk):
    tk.add(run(said("a")), run(said("b")))
    at_once = tk.script("from tracekit import cli; cli.console.progress._next_draw = 0; cli.main()")
    with Terminal([*at_once, "copy", "--to", "other"], tk.path) as terminal:
        terminal.shows("Copied 2 runs")
    assert "Copying ███" in terminal.written.decode()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("gr", ["grade"]),
        ("grade --ag", ["--against"]),
        ("report --format j", ["json", "junit"]),
        ("list --verdict un", ["unknown", "ungraded"]),
        ("import --from codex", ["codex", "codex-exec"]),
        ("list --recording ", ["latest", "nightly"]),
        ("list --store nowhere --recording ", ["latest"]),
        ("replay --scenario ", ["refund"]),
        ("compare nightly g", ["gpt-4o"]),
        ("show ", None),
    ],
)
def test_tab_offers_commands_flags_and_what_the_store_has(tk, line, offered):
    hostile = run(user("b"), said("b"), scenario="$(reboot)")
    stored, other = tk.add(run(said("a"), scenario="refund", model="gpt-4o"), hostile, name="nightly")
    words = {"COMP_WORDS": f"tracekit {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    printed = tk(env={"_TRACEKIT_COMPLETE": "complete_bash", **words}, status=0).stdout.split()
    assert printed == ([other.short_id, stored.short_id] if line == "show " else offered)
