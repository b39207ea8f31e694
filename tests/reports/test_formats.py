"""Tests of the output formats, and that recorded text stays text in each."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.reports.samples import GRADER, HOSTILE, add_hostile_runs, trials
from tracekit.core.text import printable
from tracekit.project.selection import Selection
from tracekit.reports import formats
from tracekit.reports.compare.figures import make_comparison
from tracekit.reports.report.figures import make_report
from tracekit.reports.timing.figures import make_timing


def written(command, format, result):
    stream = io.BytesIO()
    formats.writer(command, format)(result, stream)
    return stream.getvalue().decode()


def results(tk):
    project = tk.project
    return {
        "grade": tk.grade(),
        "report": make_report(project, Selection(scenario="*"), by="model"),
        "compare": make_comparison(project, "first", "latest"),
        "timing": make_timing(project),
    }


def test_hostile_text_is_only_text_in_markdown(tk):
    add_hostile_runs(tk)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for command, result in results(tk).items():
        text = written(command, "markdown", result)
        blocks = parser.parse(text)
        inline = [token for block in blocks for token in block.children or ()]
        assert {token.type for token in inline} <= {"text", "strong_open", "strong_close"}, command
        html = [block.content for block in blocks if block.type == "html_block"]
        assert all(re.match("<details><summary>Checks|</details>", content) for content in html)
        assert {block.tag for block in blocks if block.type == "heading_open"} == {"h3"}
        shown = "".join(token.content for token in inline)
        assert printable(HOSTILE.replace("\n", " ")) in shown.replace("\u200b", ""), command
        assert not re.search(r"@team|#12|://|www\.|[\x00\x1b]", shown + text)


def test_hostile_text_is_only_text_in_the_other_formats(tk):
    add_hostile_runs(tk)
    by_command = results(tk)
    for command in ("grade", "report"):
        root = ElementTree.fromstring(written(command, "junit", by_command[command]))
        assert {element.tag for element in root.iter()} <= {
            "testsuites",
            "testsuite",
            "testcase",
            "failure",
            "error",
            "skipped",
            "system-out",
        }
        assert all(case.get("classname").startswith(("=1+1 </script>", "tracekit.")) for case in root.iter("testcase"))
    rows = list(csv.DictReader(io.StringIO(written("report", "csv", by_command["report"]))))
    assert [row["scenario"] for row in rows] == ["'" + printable(HOSTILE)] * 3
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@\t\r"))]
    for command, result in by_command.items():
        assert not re.search("[\x00\x1b\u202e]", written(command, "text", result))
        assert json.dumps(HOSTILE) in json.dumps(json.loads(written(command, "json", result)))


def test_junit_tells_each_kind_of_outcome_apart(tk):
    tk.add(*trials("plain", "pfu", duration_s=2), *trials("gap", "f"), *trials("voted", "ppf"), *trials("short", "p"))
    tk.grader("""
        - {scenario: plain, checks: [fact: {ok: true}]}
        - {scenario: gap, known_gap: soon, checks: [fact: {ok: true}]}
        - {scenario: [voted, short], pass_if: 2/3, checks: [fact: {ok: true}]}
    """)
    root = ElementTree.fromstring(written("report", "junit", make_report(tk.project)))
    problems = {case.get("name"): (case[0].tag, case[0].get("type")) for case in root.iterfind(".//*[@message]/..")}
    assert problems == {
        "plain #2": ("failure", "wrong side effect"),
        "plain #3": ("error", "unknown"),
        "gap #1": ("skipped", None),
        "voted #3": ("skipped", None),
        "short pass_if 2/3": ("error", "unknown"),
    }
    assert root.attrib == {
        "name": "tracekit",
        "tests": "10",
        "failures": "1",
        "errors": "2",
        "skipped": "2",
        "time": "6.000",
    }


def test_junit_names_trials_of_different_recordings_apart(tk):
    tk.add(*trials("s", "f"), name="a")
    tk.add(*trials("s", "p"), name="b")
    tk.grader(GRADER)
    root = ElementTree.fromstring(written("report", "junit", make_report(tk.project, every_run=True)))
    assert [case.get("name") for case in root.iter("testcase")] == ["s #1 in a", "s #1 in b"]


def test_grade_puts_flips_first_and_leaves_a_summary_on_the_terminal(tk):
    tk.add(*trials("steady", "p"), *trials("strict", "pf"))
    tk.grader("{scenario: '*', checks: [replies: true]}")
    tk.grade()
    tk.grader(GRADER)
    done = tk("grade", "-o", "out/grade.xml", status=1)
    assert done.stdout == ""
    assert all(words in done.stderr for words in ("1 flip since", "3 runs: 2 passed, 1 failed", "Wrote out/grade.xml"))
    root = ElementTree.parse(tk.path / "out/grade.xml").getroot()
    assert (root[0].get("name"), root[0][0].get("name"), root.get("tests")) == ("flips", "strict #2", "3")
    lines = tk("grade", "--format", "markdown", status=1).stdout.splitlines()
    assert lines[0] == "### 1 flip since the graders' last edit"
    assert lines[4].startswith("| ✓ pass | ✗ fail | strict | 2 |")


def test_markdown_fits_a_comment_however_much_there_is(tk):
    tk.add(*[run for number in range(60) for run in trials(f"{number}" + "<" * 300, "ff")])
    tk.grader(GRADER)
    text = written("report", "markdown", make_report(tk.project, Selection(scenario="*")))
    assert len(text) < 65_536
    assert text.endswith("`--format json` has it all.\n")


@pytest.mark.parametrize("format", formats.FORMATS)
def test_an_empty_store_is_reported_in_every_format(tk, format):
    report = make_report(tk.project)
    assert written("report", format, report).strip()
    assert report.grading.exit_status == 3


def test_a_format_that_a_command_lacks_is_refused_before_the_file_is_touched(tk):
    assert "`timing` doesn't write html" in tk("timing", "-o", "t.html", status=2).stderr
    assert not (tk.path / "t.html").exists()


@pytest.mark.parametrize("format", ["text", "json"])
def test_grade_loads_only_its_own_format(tk, format):
    tk.add(*trials("s", "p"))
    tk.grader(GRADER)
    loaded = tk("grade", "--format", format, status=0, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "tracekit.grading.grading" in loaded
    assert set(re.findall(r"tracekit\.reports\.([\w.]+)", loaded)) <= {"formats", f"formats.{format}"}
    assert not re.search(r"tracekit\.(advice|grading\.gates)|jinja2", loaded)
