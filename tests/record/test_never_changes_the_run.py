"""What goes wrong around a recorder (its log, the clock, slow redaction) never reaches the client or its run."""

import os
import threading
import time

import httpx
import pytest

from tests.support.chat import said, user
from tests.support.traffic import chat, store_traffic
from tracekit.record.recorder import Recorder
from tracekit.store.writer import Writer

# It exits with 7 unless its request for an upstream that isn't there gets the proxy's own answer.
MISDIRECTED = """
import os, sys, urllib.error, urllib.request
open("starts", "a").write("x")
try:
    urllib.request.urlopen(os.environ["TRACEKIT_URL"] + "/nowhere/v1", b"{}")
except urllib.error.HTTPError as error:
    sys.exit(int(sys.argv[1]) if error.code == 404 else 7)
"""


def ask(base, text="hi"):
    return httpx.post(f"{base}/chat/completions", json={"model": "gpt-4o", "messages": [user(text)]})


def full_disk():
    if not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full")
    return open("/dev/full", "wb")


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "wb")


@pytest.mark.parametrize(("open_log", "status"), [(full_disk, 0), (closed_pipe, 5)])
def test_a_log_that_cannot_be_written_changes_no_answer_trial_or_exit_status(tk, upstream, open_log, status):
    with open_log() as log:
        process = tk.start(
            "record", "--scenario", "s", "--repeat", 2, "--", *tk.script(MISDIRECTED), status, stderr=log
        )
        process.communicate(timeout=60)
    assert process.returncode == status
    assert (tk.path / "starts").read_text() == "xx"


def test_a_fault_that_cannot_be_reported_never_reaches_the_client(tk, upstream, recording, monkeypatch):
    def no_space(*_, **__):
        raise OSError(28, "No space left on device")

    open_recorder = Recorder.open

    def open_with_a_full_log(project, *args, **kwargs):
        project.warn = no_space
        return open_recorder(project, *args, **kwargs)

    monkeypatch.setattr(Recorder, "open", open_with_a_full_log)
    monkeypatch.setattr(Writer, "begin", no_space)
    with recording() as proxy:
        assert ask(f"{proxy.url}/openai/v1").status_code == 200
    assert [run.model_calls for run in tk.project.catalog.runs] == [1]


@pytest.mark.parametrize("step", [-3600, 3600])
def test_setting_the_clock_changes_no_duration_or_order(tk, upstream, recording, monkeypatch, step):
    real_time = time.time
    with recording() as proxy:
        ask(f"{proxy.url}/openai/v1", "first")
        monkeypatch.setattr(time, "time", lambda: real_time() + step)
        ask(f"{proxy.url}/openai/v1", "second")
    first, second = tk.exchanges()
    assert first.started_at <= second.started_at < first.started_at + 600
    assert first.started_at == pytest.approx(real_time(), abs=600)
    assert 0 <= tk.project.catalog.runs[0].seconds < 600


def test_other_clients_are_answered_while_an_exchange_is_searched_for_patterns(tk, upstream, recording, monkeypatch):
    tk.write("tracekit.toml", "[secrets]\npatterns = ['made-up-\\d+']")
    is_stuck = threading.Event()
    may_go_on = threading.Event()
    add_exchange = Writer.add_exchange

    def slowly(writer, lane, exchange):
        with writer._lock:
            is_stuck.set()
            may_go_on.wait(30)
        add_exchange(writer, lane, exchange)

    monkeypatch.setattr(Writer, "add_exchange", slowly)
    with recording() as proxy:
        try:
            ask(f"{proxy.url}/run/a/1/openai/v1", "made-up-123")
            assert is_stuck.wait(30)
            assert ask(f"{proxy.url}/run/b/1/openai/v1").status_code == 200
            assert httpx.post(f"{proxy.url}/run/b/1/facts", json={"reward": 1}).status_code == 200
        finally:
            may_go_on.set()
    found = [(one.run.scenario, one.run.model_calls, one.run.complete, one.facts) for one in tk.transcripts()]
    assert found == [("a", 1, True, {}), ("b", 1, True, {"reward": 1})]
    assert b"made-up-123" not in tk.stored_bytes()


def test_a_warning_that_cannot_be_written_before_the_launch_does_not_stop_a_replay(tk):
    store_traffic(tk, chat([user("hi")], said("Hello.")), recording="damaged")
    [file] = tk.project.store.files()
    (tk.path / "traces" / file.path).write_bytes(b"not a recording" * 10)
    store_traffic(tk, chat([user("hi")], said("Hello.")), recording="whole")
    with full_disk() as log:
        process = tk.start("replay", "--recording", "whole", "--", *tk.script("open('started', 'w')"), stderr=log)
        process.communicate(timeout=60)
    assert (tk.path / "started").exists()
