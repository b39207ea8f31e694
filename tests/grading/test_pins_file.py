"""The file of pins: in merges, under writers at one moment, and in every style of YAML."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tracekit.core.errors import FileError
from tracekit.core.run import Run
from tracekit.grading.pins import Pin, read_pins, write_pins

GRADERS = Path("graders")
RELEASED = '"aa":\n  verdict: pass\n  scenario: "s"\n  trial: 1\n"bb":\n  verdict: pass\n  scenario: "s"\n  trial: 2\n'
BOTH_PASS = {"aa": Pin("pass"), "bb": Pin("pass")}


def pin(run_id, verdict, note=None):
    write_pins(GRADERS, [Run(id=run_id, recording="r", scenario="s", trial=1, time=0)], Pin(verdict, note))


def merge(tk, ours, theirs):
    """Make a pin on each of two branches, and merge them."""
    tk.git("init", "-b", "main")
    tk.git("add", "-A")
    tk.git("commit", "--allow-empty", "-m", "base")
    for branch, arguments in (("theirs", theirs), ("ours", ours)):
        tk.git("checkout", "-b", branch, "main")
        pin(*arguments)
        tk.git("add", "-A")
        tk.git("commit", "-m", branch)
    tk.git("merge", "theirs", "-m", "merge")


@pytest.mark.parametrize(
    ("base", "kept"),
    [
        (None, {}),
        ("", {}),
        ("{}", {}),
        ("aa: {verdict: pass}", {"aa": Pin("pass")}),
        (RELEASED, BOTH_PASS),
        ("{aa: {verdict: pass}, bb: {verdict: pass}}", BOTH_PASS),
    ],
)
def test_branches_that_each_add_a_pin_merge(tk, base, kept):
    if base is not None:
        tk.grader(base, "pins.yaml")
    merge(tk, ("cc", "pass"), ("dd", "fail", "rude"))
    assert read_pins(GRADERS) == kept | {"cc": Pin("pass"), "dd": Pin("fail", "rude")}


def test_a_changed_pin_merges_with_a_new_one_beside_it(tk):
    pin("aa", "pass")
    merge(tk, ("aa", "fail"), ("bb", "pass"))
    assert read_pins(GRADERS) == {"aa": Pin("fail"), "bb": Pin("pass")}


def test_the_same_pin_on_both_branches_is_one_with_both_notes(tk):
    merge(tk, ("aa", "pass", "polite"), ("aa", "pass", "right"))
    assert read_pins(GRADERS) == {"aa": Pin("pass", "polite; right")}


@pytest.mark.parametrize("base", ["", RELEASED])
def test_opposite_pins_are_an_error_until_a_person_settles_them(tk, base):
    tk.grader(base, "pins.yaml")
    merge(tk, ("aa", "pass", "polite"), ("aa", "fail", "wrong"))
    pin("cc", "pass")
    with pytest.raises(FileError, match=r"run aa is pinned as fail here and as pass on line 1.*tracekit pin aa"):
        read_pins(GRADERS)
    pin("aa", "fail")
    assert read_pins(GRADERS)["aa"] == Pin("fail", "wrong")


def test_an_unfinished_merge_is_named(tk):
    tk.grader("# Pins\n<<<<<<< HEAD\naa: {verdict: pass}\n=======\nbb: {verdict: pass}\n>>>>>>> theirs\n", "pins.yaml")
    with pytest.raises(FileError, match=r"pins.yaml:2: a merge is unfinished"):
        read_pins(GRADERS)


def test_pins_made_at_one_moment_are_all_kept(tk):
    run_ids = [f"{number:02}" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run_id: pin(run_id, "pass"), run_ids))
    assert sorted(read_pins(GRADERS)) == run_ids


def test_other_attributes_are_kept(tk):
    attributes = tk.write("graders/.gitattributes", "*.csv -diff")
    pin("aa", "pass")
    pin("bb", "pass")
    assert attributes.read_text() == "*.csv -diff\n/pins.yaml merge=union\n"


@pytest.mark.parametrize(
    "text",
    [
        "{aa: {verdict: pass}, bb: {verdict: pass}}  # kept",
        '# kept\n{"aa":{"verdict":"pass"},"bb":{"verdict":"pass"}}',
        '{\n  "aa": {\n    "verdict": "pass"\n  },  # kept\n  "bb": {\n    "verdict": "pass"\n  }\n}\n',
        "--- {aa: {verdict: pass},\n  # kept\n  bb: {verdict: pass},}\n...\n",
        "aa: {\nverdict: pass\n}\nbb: {verdict: pass}  # kept\n",
        "---\n  aa:\n\n    verdict: pass\n  # kept\n  bb:\n    verdict: pass\n...\n",
        "aa:\n  verdict: pass\n  scenario: |\n    é\n\n    😀\n\n# kept\nbb:\n  verdict: pass\n",
    ],
)
@pytest.mark.parametrize("run_id", ["00", "aa", "ab", "bb", "cc"])
def test_a_file_in_any_style_takes_a_pin(tk, text, run_id):
    path = tk.grader(text, "pins.yaml")
    pin(run_id, "fail", 'a "b" #c }\nd')
    assert read_pins(GRADERS) == BOTH_PASS | {run_id: Pin("fail", 'a "b" #c }\nd')}
    assert "# kept" in path.read_text()
    assert yaml.safe_load(path.read_text())[run_id]["verdict"] == "fail"


@pytest.mark.parametrize("text", ["# kept", "---\n# kept\n", "{}  # kept", "--- # kept\n...\n"])
def test_a_file_with_no_pins_takes_one(tk, text):
    path = tk.grader(text, "pins.yaml")
    pin("aa", "pass")
    assert read_pins(GRADERS) == {"aa": Pin("pass")} and "# kept" in path.read_text()
