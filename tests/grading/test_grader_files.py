import errno
import os

import pytest

from tests.support.chat import asks, run, said
from tracekit.core.errors import FileError
from tracekit.grading.pins import Pin, read_pins, write_pins

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("scenario: s\ncheks: []", 2, "unknown key 'cheks'; did you mean 'checks'?"),
        (
            "scenario: s\nchecks:\n- replies: true\n- call_tool: x",
            4,
            "unknown check 'call_tool'; did you mean 'calls_tool'?",
        ),
        ("scenario: s\nchecks:\n- replies: true\n  trun: 2", 4, "unknown key 'trun'; did you mean 'turn'?"),
        ("scenario: s\nchecks:\n- reply_matches: '(a'", 3, "bad pattern /(a/"),
        ("scenario: s\nreply_from: 'You are a{99999999999}'", 2, "bad pattern /You are"),
        ("scenario: s\nchecks:\n- reply_matches: [a]", 3, "expected text, not [a]"),
        ("scenario: s\nchecks:\n- reply_matches:", 3, "expected text, not nothing"),
        ("scenario: s\nchecks:\n- max_rounds: many", 3, "expected a whole number, 0 or more, not many"),
        ("scenario: s\nchecks:\n- replies: true\n  turn: 0", 4, "a turn's number"),
        ("scenario: s\nchecks:\n- reply_mentions_all: []", 3, "the list is empty"),
        (
            "scenario: s\nchecks:\n- calls_tool:\n    tool: a\n    args:\n      x: {$match: b}",
            6,
            "did you mean '$matches'?",
        ),
        ("scenario: s\nchecks:\n- calls_tool: {tool: {$fact: t}, arg: {}}", 3, "did you mean 'args'?"),
        ("scenario: s\nchecks:\n- calls_tool: a\n  replies: true", 4, "start each with its own '-'"),
        ("scenario: s\nchecks:\n- any:\n  - not: {max_cost: free}", 4, "expected a number"),
        ("scenario: s\nchecks:\n- reply_json: {type: objekt}", 3, "not a valid JSON Schema"),
        ("scenario: s\nchecks:\n- python: gone.py:f", 3, "no Python file 'gone.py'"),
        ("scenario: s\nchecks:\n- reply_matches:refund", 3, "a space after the colon"),
        ("scenario: s\nchecks:\n- contains: refund", 3, "did you mean 'reply_mentions_all'?"),
        ("scenario: s\nchecks:\n- reply_contains: refund", 3, "did you mean 'reply_mentions_all'?"),
        ("scenario: s\nchecks:\n- not-contains: sorry", 3, "did you mean 'reply_mentions_none'?"),
        ("scenario: s\nchecks:\n- reply_not_contains: sorry", 3, "did you mean 'reply_mentions_none'?"),
        ("scenario: s\nchecks:\n- not_calls_tool: refund", 3, "did you mean 'does_not_call'?"),
        ("scenario: s\nchecks:\n- never_edits: tests/**", 3, "did you mean 'does_not_call: {edits: GLOB}'?"),
        ("scenario: s\nchecks:\n- calls_match: {expected: [], only: [a*, b]}", 3, "write {tool: [a*, b]}"),
        *(
            (f"scenario: s\nchecks:\n  - replies: true\n{line}", 4, "indentation")
            for line in ("- max_rounds: 1", "   - max_rounds: 1", "    - max_rounds: 1", "      name: a", "   name: a")
        ),
        ("scenario: s\nchecks:\n- reply_matches: a: b", 3, "goes in single quotes"),
        ("scenario:s\nchecks: []", 1, "a space after"),
        ("scenario: s\ncategory:a\nchecks: []", 2, "a space after"),
        ("scenario: s\nchecks:\n  - calls_tool:a\n    turn: 1", 3, "a space after"),
        ("scenario: s\nchecks:\n  - replies: true\n  -calls_tool: a", 4, "a space after"),
        ('scenario: s\nwhy: "unclosed\nchecks:\n- replies: true', 4, "quoted scalar that begins on line 2"),
        ("scenario: s\nwhy a\nchecks: []", 3, "simple key that begins on line 2"),
        ("checks: []", 1, "`scenario` is missing"),
        ("- scenario: s\n- just text", 2, "expected a grader"),
        ("scenario: s\nwhy: a\nwhy: b", 3, "duplicate key 'why'; it is also on line 2"),
        ("scenario: s\nchecks:\n\t- replies: true", 3, "a tab"),
        ('scenario: s\nchecks:\n- reply_matches: "\\d+"', 3, "single quotes"),
        ("scenario: !!python/object/apply:os.system [exit]", 1, "tags such as"),
        pytest.param(LAUGHS, 11, "expands to more than", id="laughs"),
        pytest.param("[" * 500, 1, "nests more than", id="deep"),
        ("scenario: &a [*a]", 1, "undefined YAML alias"),
    ],
)
def test_a_wrong_grader_is_refused_with_its_line(tk, text, line, problem):
    tk.grader(text)
    with pytest.raises(FileError) as raised:
        tk.project.graders()
    assert (raised.value.line, raised.value.path.endswith("main.yaml")) == (line, True)
    assert problem in raised.value.problem


def test_a_grader_that_is_a_broken_link_is_not_left_out(tk):
    tk.grader("scenario: s")
    (tk.path / "graders/.#main.yaml").symlink_to("an editor's lock")
    (tk.path / "graders/notes.txt").symlink_to("gone")
    assert len(tk.project.graders().all) == 1
    (tk.path / "graders/safety.yaml").symlink_to("../shared/safety.yaml")
    with pytest.raises(FileError, match=r"safety\.yaml: it is a link to \.\./shared/safety\.yaml, which isn't there"):
        tk.project.graders()


def test_a_folder_of_graders_that_cannot_be_listed_is_not_left_out(tk, monkeypatch):
    tk.grader("scenario: s", "safety/main.yaml")
    scandir = os.scandir

    def refusing(path):  # a file's mode doesn't stop root
        if str(path).endswith("safety"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(FileError, match="safety: can't be read: Permission denied"):
        tk.project.graders()


def test_a_wrong_grader_stops_before_any_grading(tk):
    tk.add(run(said("Hi")))
    tk.grader("scenario: s\nchecks:\n  - replys: true")
    done = tk("grade", "--format", "json", status=2)
    assert (done.stdout, done.stderr) == (
        "",
        "error: graders/main.yaml:3: unknown check 'replys'; did you mean 'replies'?\n",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_they_were_typed(tk, encoding):
    args = {"answer": "no", "agent": "007", "version": "1.10", "price": 1.1, "at": "12:30"}
    tk.add(
        run(asks(("note", args)), said("no, 007 ships 1.10 at 12:30"), scenario="007"),
        run(said("false 7 1.1 750"), scenario="007"),
    )
    text = """scenario: 007
checks:
  - reply_mentions_any: [no]
  - reply_mentions_any: [007]
  - {reply_mentions_any: [1.10], as_written: true}
  - reply_mentions_any: [12:30]
  - tool_args: {args: {answer: no, agent: 007, version: 1.10, price: 1.10, at: 12:30}}
"""
    tk.write("graders/deep/typed.yml", text.replace("\n", "\r\n").encode(encoding))
    assert [{check.verdict for check in result.checks} for result in tk.grade().selected] == [{"pass"}, {"fail"}]


def test_a_file_may_hold_a_mapping_a_list_or_several_documents(tk):
    tk.add(run(said("Hi")))
    tk.grader(
        "- &base {scenario: [a, 's*'], checks: [replies: true]}\n- {<<: *base, why: again}\n"
        "---\n---\nscenario: s\nchecks: {max_rounds: 1}"
    )
    assert [check.name for check in tk.grade().selected[0].checks] == [
        "replies",
        "replies#2",
        "max_rounds",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_given_a_second_byte_order_mark_loads(tk, encoding):
    tk.write("graders/main.yaml", "\ufeffscenario: s\nwhy: café".encode(encoding))
    assert tk.project.graders().whys("s") == ["café"]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-32", 1), ("utf-16-le", 1)])
def test_a_file_in_another_encoding_is_refused_with_its_line(tk, encoding, line):
    tk.write("graders/main.yaml", "scenario: s\nwhy: café\nchecks: []".encode(encoding))
    with pytest.raises(FileError) as raised:
        tk.project.graders()
    assert (raised.value.line, raised.value.problem) == (line, "not UTF-8 text; save it as UTF-8")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pin_can_be_added_to_a_file_in_any_encoding_that_is_read(tk, encoding):
    [stored] = tk.add(run(said("Hi")))
    path = tk.write("graders/pins.yaml", "# café\r\nother:\r\n  verdict: fail\r\n".encode(encoding))
    write_pins(path.parent, [stored], Pin("pass"))
    assert read_pins(path.parent) == {"other": Pin("fail"), stored.id: Pin("pass")}
    assert path.read_text("utf-8").startswith("# café\n")
