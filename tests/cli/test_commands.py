import json
import os
import signal
import subprocess
import sys
from itertools import takewhile

from tests.support.chat import run, said, used, user
from tests.support.traffic import chat, store_traffic

HOSTILE = "[bold]a[/] \x1b[2J\x1b]0;title\x07 \x9b31m"


def test_import_gives_default_names_and_adds_a_file_once(tk):
    lines = [{"messages": [said("a")]}, {"messages": [said("a")]}, run(said("b"), trial=5), run(said("c"))]
    path = tk.write("runs.jsonl", "\n".join(map(json.dumps, lines)))
    assert "Imported 4 runs" in tk("import", path, status=0).stderr
    assert "Imported 0 runs; 4 already" in tk("import", path, status=0).stderr
    assert [(one["scenario"], one["trial"]) for one in tk.json("list")] == [
        ("unlabelled", 1),
        ("unlabelled", 2),
        ("s", 5),
        ("s", 6),
    ]


def test_a_bad_line_is_named_and_the_import_stores_nothing(tk):
    tk.write("good.jsonl", json.dumps(run(said("a"))))
    tk.write("bad.jsonl", json.dumps(run(said("b"))) + '\n\n{"messages": [{"role": "us')
    assert "bad.jsonl:3: " in tk("import", "good.jsonl", "bad.jsonl", status=2).stderr
    assert not [path for path in (tk.path / "traces").rglob("*") if ".trace" in path.name]


def test_ctrl_c_ends_an_import_quietly_and_stores_nothing(tk):
    process = tk.start("import", "-", stdin=subprocess.PIPE, process_group=0)
    # Enough for its workers to have started, and the pipe stays open so that it can't finish.
    process.stdin.writelines(json.dumps(run(said(f"{number} " * 20_000))) + "\n" for number in range(400))
    process.stdin.flush()
    os.killpg(process.pid, signal.SIGINT)
    # Ctrl-C ends the writer of a pipeline too. A signal that comes between two reads waits for the second.
    process.stdin.close()
    assert (process.wait(60), process.stderr.read().strip(), tk.transcripts()) == (130, "", [])


def test_label_makes_runs_one_recordings_trials_and_changes_no_file(tk):
    first, second = (
        read.run.id
        for read in store_traffic(tk, chat([user("a")], said("A")), chat([user("b")], said("B")), scenario=None)
    )
    before = {path: path.read_bytes() for path in tk.path.rglob("*.trace")}
    done = tk("label", second[:6], first, "--as", "greet", "--fact", "reward=1", "--fact", "note=007", status=0)
    assert done.stderr.count("and moved it from r to ") == 2
    tk("label", first, "--fact", "reward=0.5", status=0)
    assert tk.rows("select id, scenario, trial, facts from runs order by trial") == [
        (second, "greet", 1, '{"reward":1,"note":"007"}'),
        (first, "greet", 2, '{"reward":0.5,"note":"007"}'),
    ]
    assert tk.rows("select count(distinct recording) from runs where recording != 'r'") == [(1,)]
    assert all(path.read_bytes() == content for path, content in before.items())


def test_show_gives_verdicts_then_the_transcript_and_requests_on_demand(tk):
    [stored] = tk.add(run(user("Weather?"), used("weather", {"city": "Oslo"}, "21 C"), said("Sunny.")))
    tk.grader("{scenario: s, why: It should warn of rain., checks: [reply_matches: rain]}")
    shown = tk("show", stored.id[:4], status=0).stdout
    parts = [
        "✗ fail",
        "It should warn of rain.",
        '/rain/ did not match "Sunny."',
        "Turn 1",
        'weather({"city": "Oslo"})',
        "21 C",
    ]
    assert sorted(parts, key=shown.index) == parts and "Request 2" not in shown
    assert "Request 2" in tk("show", stored.id, "--requests").stdout
    assert "no run's id begins with 'zz'" in tk("show", "zz", status=2).stderr


def test_recorded_text_is_shown_and_never_obeyed(tk):
    [stored] = tk.add(run(user(HOSTILE), used(HOSTILE), said(HOSTILE), scenario=HOSTILE, model=HOSTILE))
    tk.grader("{scenario: '*', checks: [reply_matches: zzz]}")
    for command in (["list"], ["show", stored.id], ["grade"], ["sql", "select reply from runs"]):
        printed = tk(*command).stdout
        assert r"[bold]a[/] \x1b[2J\x1b]0;title\x07 \x9b31m" in printed and "\x1b" not in printed


def test_a_re_grade_loads_none_of_the_heavy_packages(tk):
    tk.add(run(said("a")))
    tk.grader("{scenario: s, checks: [replies: true]}")
    command = [sys.executable, "-X", "importtime", "-m", "tracekit", "grade"]
    loaded = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "tracekit.grading.cache" in loaded
    assert not loaded & {"duckdb", "aiohttp", "textual", "rich", "httpx", "jsonschema", "pydantic", "asyncio"}


def test_watch_grades_again_on_save_and_outlives_a_broken_file(tk):
    tk.add(run(said("It has shipped.")))
    tk.grader("{scenario: s, checks: [reply_matches: sent]}")
    process = tk.start("grade", "--watch", stderr=subprocess.STDOUT)

    def next_screen():
        lines = list(takewhile(lambda line: "Watching" not in line, process.stdout))
        assert lines, "it has stopped"
        return "".join(lines)

    try:
        assert "1 failed" in next_screen()
        tk.grader("{scenario: s, checks: [reply_matches: '(sent']}")
        while "bad pattern" not in next_screen():
            pass
        tk.grader("{scenario: s, checks: [reply_matches: sent|shipped]}")
        while "1 passed" not in (screen := next_screen()):
            pass
        assert screen.startswith("1 flip")
    finally:
        process.kill()
