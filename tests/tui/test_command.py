"""`tracekit browse` itself, in a terminal and out of one."""

import re

import psutil

from tests.support.environment import SHARED, needs_shared
from tests.support.terminal import Terminal
from tests.support.workspace import TRACEKIT, wait_until

BROWSE = [*TRACEKIT, "browse"]


def test_without_a_terminal_it_points_to_list(tk):
    done = tk("browse", status=2)
    assert "needs a terminal" in done.stderr and "tracekit list" in done.stderr and not done.stdout


def test_no_color_writes_no_colour(shop, tk):
    with Terminal(BROWSE, tk.path, NO_COLOR="1") as terminal:
        terminal.shows("missing [3]")
        terminal.press("\r").shows("Checks ─")
        assert terminal.quit() == 0
    codes = {int(code) for codes in re.findall(rb"\x1b\[([0-9;]+)m", terminal.written) for code in codes.split(b";")}
    assert codes <= {0, 1, 2, 3, 4, 7, 39, 49}


@needs_shared
def test_the_room_agents_wrong_failure_is_found_and_fixed(tk):
    tk("import", SHARED / "data/runs/room-agent.jsonl", status=0)
    tk.grader("""
        scenario: notices-a-truncated-tool-result
        checks:
          - reply_matches: omitted|can.?t see
    """)
    editor = tk.script("""
        import pathlib, sys
        path = pathlib.Path(sys.argv[2])
        path.write_text(path.read_text().replace("can.?t", "can(.?t|not)") if sys.argv[1] == "+3" else "")
    """)
    with Terminal(BROWSE, tk.path, EDITOR=" ".join(map(str, editor))) as terminal:
        terminal.shows("did not match")
        terminal.press("\r").shows("Checks ─")
        terminal.press("\r").shows("I cannot see the rest")
        terminal.press("e").shows("Re-graded: 1 flip")
        terminal.shows("fail → pass  notices-a-truncated-tool-result #1")
        assert terminal.quit() == 0


def test_keys_that_are_typed_before_the_first_screen_do_no_harm(shop, tk):
    with Terminal(BROWSE, tk.path) as terminal:
        terminal.press("nc").shows("missing [3]")
        assert terminal.quit("\x03") == 0


def test_ctrl_c_quits(shop, tk):
    with Terminal(BROWSE, tk.path) as terminal:
        terminal.shows("missing [3]")
        assert terminal.quit("\x03") == 0


def test_it_quits_in_the_middle_of_an_endless_filter(shop, tk):
    endless = "trial > (select count(*) from range(1e13::bigint) where range % 7 = 1)"
    with Terminal([*BROWSE, "--where", endless], tk.path) as terminal:
        terminal.shows("Loading")
        wait_until(lambda: psutil.Process(terminal.process.pid).cpu_times().user > 2.5, seconds=120)
        assert terminal.quit() == 0


def test_it_ends_when_its_terminal_goes_away(shop, tk):
    with Terminal(BROWSE, tk.path) as terminal:
        terminal.shows("missing [3]")
        terminal.hang_up()
        assert terminal.process.wait(30) != 0
