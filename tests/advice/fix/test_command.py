"""`tracekit fix`, as it is typed."""

import pytest

from tests.advice.fix.support import by_models, verdicts
from tests.support.terminal import Terminal
from tests.support.workspace import TRACEKIT

GRADERS = """\
# Prices are in euros (€).
- scenario: s
  checks:
    - calls_tool: {tool: book, args: {price: 290}}   # from the price list
      name: pays
- scenario: other
  checks: [max_rounds: 1]"""
FIXED = GRADERS.replace("290", "375")


@pytest.fixture
def path(tk):
    tk.add(*by_models(("book", {"price": 375}), count=4), *by_models("look", scenario="other"))
    return tk.grader(GRADERS)


def ids(tk, *arguments):
    return [fix["id"] for fix in tk.json("fix", *arguments, status=0)["fixes"]]


def test_a_proposal_has_a_diff_that_git_applies_and_changes_nothing_itself(tk, path):
    first, second = tk.json("fix", status=0)["fixes"]
    assert path.read_text() == GRADERS
    assert [first[key] for key in ("scenarios", "check", "place", "basis", "summary")] == [
        ["s"],
        "pays",
        "graders/main.yaml:4",
        "consensus",
        "book: expect price 375, not 290.",
    ]
    assert [(flip["before"], flip["after"]) for flip in first["flips"]] == [("fail", "pass")] * 4
    tk.git("apply", tk.write("first.diff", first["diff"].encode()))
    assert path.read_text() == FIXED
    path.write_text(GRADERS)
    tk.git("apply", tk.write("second.diff", second["diff"].encode()))
    assert path.read_text() == GRADERS.replace("max_rounds: 1", "max_rounds: 2")


def test_fixes_are_applied_one_after_another_and_grade_then_shows_the_flips(tk, path):
    first, second = ids(tk)
    assert "4 flips" in tk("fix", "--apply", first, status=0).stdout
    assert path.read_text() == FIXED
    assert "4 flips since the graders' last edit" in tk("grade", status=1).stdout
    tk("fix", "--apply", second, status=0)
    assert set(verdicts(tk)) == {"pass"}
    assert "may be applied already" in tk("fix", "--apply", first, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_keeps_its_encoding_line_ends_mode_and_link(tk, path, encoding):
    target = tk.write("elsewhere.yaml", GRADERS.replace("\n", "\r\n").encode(encoding))
    target.chmod(0o664)
    path.unlink()
    path.symlink_to(target)
    tk("fix", "--apply", *ids(tk), status=0)
    expected = FIXED.replace("max_rounds: 1", "max_rounds: 2").replace("\n", "\r\n")
    assert target.read_bytes() == expected.encode(encoding)
    assert path.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o664


def test_a_file_that_has_changed_is_refused_and_the_id_outlasts_the_change(tk, path):
    first, _ = ids(tk)
    path.write_text(f"# A new line.\n{GRADERS}")
    assert "main.yaml has changed since" in tk("fix", "--apply", first, status=2).stderr
    assert path.read_text() == f"# A new line.\n{GRADERS}"
    assert ids(tk)[0] == first
    tk("fix", "--apply", first, status=0)
    assert path.read_text() == f"# A new line.\n{FIXED}"


def test_the_fix_for_a_named_run_is_applied_by_its_id_alone(tk):
    [named] = tk.add(*by_models(("book", {"price": 375}), count=1))
    path = tk.grader(GRADERS)
    assert ids(tk) == []
    tk("fix", "--apply", *ids(tk, named.short_id), status=0)
    assert path.read_text() == FIXED
    assert "passes already" in tk("fix", named.short_id, status=0).stderr


def test_mistakes_on_the_command_line_are_named(tk, path):
    assert "needs the ids of fixes" in tk("fix", "--apply", status=2, input="y\n").stderr
    assert "is a fix, not a run" in tk("fix", "fix-12345678", status=2).stderr
    assert path.read_text() == GRADERS


def test_a_terminal_is_offered_the_fixes_one_by_one(tk, path):
    with Terminal([*TRACEKIT, "fix", "--apply"], tk.path) as terminal:
        terminal.shows("(1/2) Apply this fix")
        terminal.press("y\n").shows("(2/2) Apply this fix")
        assert terminal.quit("n\n") == 0
    assert path.read_text() == FIXED
