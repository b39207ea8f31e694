import shutil

from tests.support.chat import asks, result, run, said, used, user
from tests.support.traffic import chat, store_traffic

HELLO = run(
    user("hi"), used("wave", {"hand": "left"}, "waved"), said("Hello"), model="m", duration_s=2.5, facts={"a": {"b": 1}}
)


def test_the_views_have_a_runs_figures_and_null_for_what_is_unknown(tk):
    tk.add(HELLO, name="imported")
    [row] = tk.json("sql", "select *, facts->>'$.a.b' as b from runs")
    expected = {"recording": "imported", "scenario": "s", "trial": 1, "model": "m", "complete": True, "verdict": None}
    expected |= {
        "model_calls": 2,
        "tool_calls": 1,
        "input_tokens": None,
        "cost": None,
        "seconds": 2.5,
        "reply": "Hello",
        "b": "1",
    }
    assert {key: row[key] for key in expected} == expected
    assert tk.rows("select seq, position, name, arguments->>'hand', result from tool_calls") == [
        (1, 1, "wave", "left", "waved")
    ]


def test_exchanges_have_their_wire_figures(tk):
    store_traffic(tk, chat([user("hi")], 429), chat([user("hi")], said("Hello")))
    assert tk.rows("select * exclude (run, started_at, cost, turn, error, stop_reason) from exchanges") == [
        (1, "openai-chat", "POST", "/v1/chat/completions", 429, False, "failed", "gpt-4o", None, None, None, 5, 10),
        (2, "openai-chat", "POST", "/v1/chat/completions", 200, False, "whole", "gpt-4o", "Hello", 100, 10, 5, 10),
    ]
    assert tk.json("sql", "select started_at, now() > started_at as past from runs") == [
        {"started_at": "2023-11-14T22:13:20", "past": True}
    ]


def test_broken_arguments_do_not_break_a_query(tk):
    tk.add(run(asks(("a", '{"x": ')), result("error")))
    assert tk.rows("select arguments->>'x' from tool_calls") == [(None,)]


def test_an_empty_store_has_empty_views_and_is_not_created(tk):
    assert tk.json("sql", "select count(*) as n from runs, exchanges, tool_calls, verdicts") == [{"n": 0}]
    assert not (tk.path / "traces").exists()
    assert "The views are runs" in tk("sql", "from rns", status=2).stderr


def test_filters_narrow_the_views(tk):
    tk.add(HELLO, HELLO | {"scenario": "other"})
    assert tk.json("sql", "select count(*) as n from tool_calls", "--scenario", "oth*") == [{"n": 1}]


def test_only_what_changed_is_decoded_again(tk):
    tk.add(
        *(
            run(said(str(hash((n, m))) * 3 + "".join(str(hash((n, m, k))) for k in range(200))))
            for n in range(20)
            for m in range(10)
        )
    )
    before = {path: path.stat().st_mtime_ns for path in tk.path.glob("traces/.cache/*.briefs")}
    tk.add(HELLO)
    assert (
        before
        and before.items() < {path: path.stat().st_mtime_ns for path in tk.path.glob("traces/.cache/*.briefs")}.items()
    )


def test_the_cache_may_be_deleted_or_damaged(tk):
    tk.add(HELLO)
    tk.grader("{scenario: s, checks: [replies: true]}")
    expected = tk.rows("select id, verdict, reply from runs")
    for path in tk.path.glob("traces/.cache/*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:-5])
    assert tk.rows("select id, verdict, reply from runs") == expected
    shutil.rmtree(tk.path / "traces/.cache")
    assert tk.rows("select id, verdict, reply from runs") == expected


def test_a_copied_recording_keeps_its_ids_and_counts_once(tk):
    [original] = tk.add(HELLO, name="one")
    shutil.copytree(tk.path / "traces/one", tk.path / "traces/copy of [one]")
    assert tk.rows("select id from runs") == tk.rows("select run from tool_calls") == [(original.id,)]


def test_a_damaged_file_is_named_the_others_are_read_and_the_grade_is_not_fine(tk):
    tk.add(HELLO, name="good"), tk.add(HELLO | {"scenario": "t"}, name="bad")
    tk.grader("{scenario: '*', checks: [replies: true]}")
    [path] = tk.path.glob("traces/bad/*.trace")
    path.write_bytes(path.read_bytes()[:40])
    done = tk("grade", status=3)
    assert f"traces/bad/{path.name} is damaged" in done.stderr and "1 run: 1 passed" in done.stdout


def test_a_file_that_a_recorder_has_made_but_not_yet_written_to_costs_no_run(tk):
    [stored] = tk.add(run(said("a")))
    tk.write("traces/early/0.0.0.trace", "")
    assert tk.project.catalog.runs == [stored]
