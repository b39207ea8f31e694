"""Time how soon the count of a drafted check follows a key, in `tracekit browse` in a pseudo-terminal."""

import time

from benchmarks import airline
from benchmarks.bench_browse import BROWSE, FIRST_SCREEN, describe_waits
from benchmarks.tables import figure
from tests.support.terminal import Terminal

RUNS = 2000
KEYS = 20
SECONDS_BEFORE_TYPING = 1  # a person first reads the suggestions
BACKSPACE = "\x7f"
CLEAR_FIELD = "\x15"
LEFT = "\x1b[D"
END = "\x05"
# Each is a draft that some runs pass, and a last character with which none does.
DRAFTS = {
    "a tool": ("calls_tool: get_user_details", "x"),
    "a call's arguments": ("calls_tool: {tool: update_reservation_flights, args: {cabin: economy}}", "x"),
    "the reply": ("reply_matches: reservation", "x"),
    "all that was said": ("{text: all, reply_matches: reservation}", "x"),
}
NONE_PASS = f" 0 of {RUNS:,} pass"
COUNTED = f"of {RUNS:,} pass"


def key_waits(terminal, draft, extra):
    """Spoil a draft and mend it, again and again. Return the seconds from each key to its whole count."""
    waits = []
    terminal.press(CLEAR_FIELD + draft).shows(draft)
    terminal.shows(COUNTED)
    terminal.press(LEFT * draft.count("}"))  # to the last value
    for _ in range(KEYS // 2):
        waits.append(terminal.press(extra).shows(NONE_PASS))
        waits.append(terminal.press(BACKSPACE).shows(COUNTED))
    terminal.press(END)  # since the field is cleared leftwards
    return waits


def measure(scratch):
    airline.make_project(scratch / "draft", RUNS).unlink()
    with Terminal(BROWSE, scratch / "draft", size=(120, 40)) as terminal:
        terminal.shows(FIRST_SCREEN)
        terminal.press("\r").shows("Checks ─")
        terminal.press("/Thank you").shows("Thank you")
        terminal.press("\r").shows("▌")  # on a reply
        time.sleep(1)
        terminal.press("w").shows(COUNTED)
        time.sleep(SECONDS_BEFORE_TYPING)
        for name, (draft, extra) in DRAFTS.items():
            waits = key_waits(terminal, draft, extra)
            what = f"Counting the passes of a drafted check on {name} among {RUNS:,} runs, after a key"
            yield figure(what, describe_waits(waits))
