"""Readers that are at work while the store or its cache changes. Each change is made at the worst moment."""

import gc
import os
import shutil
import subprocess
import sys

import duckdb
import pytest

from tests.support.chat import run, said, used, user
from tests.support.traffic import chat, store_traffic
from tracekit.core.errors import TracekitError
from tracekit.grading import packing
from tracekit.index import cache, decoding, tables
from tracekit.index.cache import Cache
from tracekit.store.layout import Store, StoreChanged
from tracekit.upkeep.pruning import prune
from tracekit.upkeep.scrubbing import scrub

SECRET = "made-up-passphrase"
GRADER = "{scenario: '*', checks: [reply_matches: good]}"


def once(monkeypatch, owner, name, *, before=None, after=None):
    """Have something happen around the next call of a function."""
    original = getattr(owner, name)

    def interrupted(*args, **kwargs):
        monkeypatch.setattr(owner, name, original)
        if before:
            before()
        value = original(*args, **kwargs)
        if after:
            after()
        return value

    monkeypatch.setattr(owner, name, interrupted)


def empty_cache(tk):
    shutil.rmtree(tk.path / "traces/.cache")


def verdicts(tk):
    return sorted(result.verdict for result in tk.project.grade().selected)


@pytest.mark.parametrize("moment", [(Store, "files"), (Cache, "put")], ids=["once listed", "once its key is known"])
@pytest.mark.parametrize("change", ["removed", "replaced", "cut short"])
def test_a_file_that_changes_while_it_is_indexed_counts_again_once_it_is_back(tk, monkeypatch, moment, change):
    tk.add(run(said("good")), name="a")
    tk.add(run(said("bad"), scenario="t"), name="b")
    tk.grader(GRADER)
    [other], [path] = tk.path.glob("traces/a/*.trace"), tk.path.glob("traces/b/*.trace")
    content = path.read_bytes()
    empty_cache(tk)

    def check_out_another_branch():
        path.unlink()
        if change != "removed":
            path.write_bytes(other.read_bytes() if change == "replaced" else content[:40])

    once(monkeypatch, *moment, after=check_out_another_branch)
    assert [stored.scenario for stored in tk.project.catalog.runs] == ["s"]
    path.write_bytes(content)
    assert verdicts(tk) == ["fail", "pass"]


def test_a_store_that_never_holds_still_is_an_error(tk, monkeypatch):
    tk.add(run(said("good")))
    empty_cache(tk)

    def gone(store, file):
        raise store.changed(file)

    monkeypatch.setattr(Store, "read", gone)
    with pytest.raises(TracekitError, match="removed or replaced while it was being read"):
        tk.project.grade()


def test_a_listing_that_misses_a_file_on_the_move_is_made_again(tk, monkeypatch):
    tk.add(run(said("good")))
    original = Store.files
    answers = [[]]
    monkeypatch.setattr(Store, "files", lambda store: answers.pop() if answers else original(store))
    assert len(tk.project.catalog.runs) == 1


@pytest.mark.parametrize("damage", ["one value", "zeroed", "swapped"])
def test_a_damaged_parquet_file_is_made_again(tk, damage):
    tk.add(run(said("good")), run(said("bad")))
    tk.grader(GRADER)
    query = "select verdict from runs order by 1"
    assert tk.rows(query) == [("fail",), ("pass",)]
    [path] = tk.path.glob("traces/.cache/*.run_results.parquet")
    whole = path.read_bytes()
    damaged = {
        "one value": whole.replace(b"fail", b"faim"),
        "zeroed": whole[:4] + bytes(len(whole) - 8) + whole[-4:],
        "swapped": next(tk.path.glob("traces/.cache/*.runs.parquet")).read_bytes(),
    }[damage]
    assert damaged != whole
    path.write_bytes(damaged)
    assert tk.rows(query) == [("fail",), ("pass",)]


def test_a_whole_parquet_file_is_not_made_again(tk, monkeypatch):
    tk.add(run(said("good")))
    tk.rows("from runs")
    monkeypatch.delattr(tables, "_write_json_lines")
    assert tk.rows("select reply from runs") == [("good",)]


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_reader_keeps_the_store_as_it_was_through_a_prune(tk, is_cached):
    traffic = [chat([user(text)], said(text)) for text in ("good", "bad")]
    kept, pruned = store_traffic(tk, *traffic, scenario=None)
    tk.grader(GRADER)
    if not is_cached:
        empty_cache(tk)
    reader = tk.project
    database = reader.database()
    assert list(database.query("select count(*) from runs").rows) == [(2,)]

    prune(tk.project, [pruned.run])
    assert list(database.query("select reply from runs order by 1").rows) == [("bad",), ("good",)]
    assert list(database.query("select count(*) from exchanges").rows) == [(2,)]
    assert sorted(result.verdict for result in reader.grade(afresh=True).selected) == ["fail", "pass"]
    [exchange] = reader.catalog.exchanges(reader.catalog.find(kept.run.id))
    assert b"good" in exchange.request_body
    with pytest.raises(StoreChanged, match=f"run {pruned.run.id} was removed"):
        reader.catalog.exchanges(reader.catalog.find(pruned.run.id))


def test_a_query_outlasts_a_sweep_and_the_deletion_of_the_cache(tk, monkeypatch):
    tk.add(run(said("good")))
    database = tk.project.database()
    database.query("from runs")
    monkeypatch.setattr(cache, "_SPARE_BYTES", 0)
    monkeypatch.setattr(cache, "_GRACE_SECONDS", -1)
    Cache.of(tk.project.store).sweep(())
    assert not list(tk.path.glob("traces/.cache/*.parquet"))
    assert list(database.query("select reply from runs").rows) == [("good",)]
    empty_cache(tk)
    assert list(database.query("select reply from runs").rows) == [("good",)]


def test_nothing_is_held_once_a_reader_has_ended_or_been_killed(tk):
    tk.add(run(said("good")))
    program = "import os; from tracekit.project.project import Project; c = Project().catalog; os._exit(0)"
    gc.collect()
    subprocess.run([sys.executable, "-c", program], check=True)
    assert list(tk.path.glob("traces/.cache/leases/*/*.runs"))
    tk.rows("from runs")
    gc.collect()
    assert not list(tk.path.glob("traces/.cache/leases/*"))


@pytest.mark.parametrize(
    "moment",
    [(decoding, "decode_home"), (cache, "compress"), (tables, "_write_json_lines"), (tables, "_checksum")],
    ids=lambda moment: moment[1],
)
def test_a_reader_writes_no_scrubbed_secret_back(tk, monkeypatch, moment):
    tk.add(run(used("log_in", {"with": SECRET}), said(SECRET)))
    tk.grader(GRADER)
    empty_cache(tk)
    once(monkeypatch, *moment, after=lambda: scrub(tk.project, [SECRET]))
    reader = tk.project
    try:
        reader.database().query("from runs, tool_calls, verdicts")
    except StoreChanged as error:
        assert "try again" in str(error)
    assert SECRET.encode() not in tk.stored_bytes()
    for path in tk.stored_files():
        if path.suffix == ".parquet":
            assert SECRET not in str(duckdb.read_parquet(str(path)).fetchall())


def test_a_reader_caches_no_result_that_may_quote_a_scrubbed_secret(tk, monkeypatch):
    tk.add(run(said(SECRET)))
    tk.grader(GRADER)
    once(monkeypatch, packing, "_grade", after=lambda: scrub(tk.project, [SECRET]))
    assert verdicts(tk) == ["fail"]
    assert not list(tk.path.glob("traces/.cache/*.verdicts"))


def block_leases(tk, obstacle):
    leases = tk.path / "traces/.cache/leases"
    shutil.rmtree(leases, ignore_errors=True)
    leases.parent.mkdir(exist_ok=True)
    if obstacle == "a file":
        leases.touch(0o700)
    elif obstacle == "a broken link":
        leases.symlink_to("nowhere")
    else:
        leases.mkdir(0o500)
        if os.access(leases, os.W_OK):
            pytest.skip("root can write anywhere")


@pytest.mark.parametrize("obstacle", ["a read-only folder", "a file", "a broken link"])
def test_a_query_works_where_no_lease_can_be_taken(tk, obstacle):
    tk.add(run(said("good")))
    tk.grader(GRADER)
    block_leases(tk, obstacle)
    assert tk.json("sql", "select reply, verdict from runs", status=0) == [{"reply": "good", "verdict": "pass"}]


def test_a_reader_that_could_take_no_lease_writes_no_scrubbed_secret_back(tk, monkeypatch):
    tk.add(run(said(SECRET)))
    block_leases(tk, "a file")
    once(monkeypatch, tables, "_write_json_lines", after=lambda: scrub(tk.project, [SECRET]))
    tk.project.database().query("from runs, tool_calls, exchanges")
    assert not list(tk.path.glob("traces/.cache/*.parquet"))


def test_a_query_goes_on_if_the_cache_is_deleted_while_it_loads(tk, monkeypatch):
    tk.add(run(said("good")))
    once(monkeypatch, tables, "_write_json_lines", after=lambda: empty_cache(tk))
    assert tk.rows("select reply from runs") == [("good",)]
