"""Tests that a spreadsheet runs nothing in CSV, and that a terminal obeys nothing in CSV or JSON."""

import csv
import io
import json

import pytest

from tests.support.chat import run, said, user

OBEYED = "\x1b[2J\x7f\x85\x9b\u200f\u202e\u2066"


def csv_rows(tk, query, *options):
    tk("sql", query, "-o", "rows.csv", *options, status=0)
    return list(csv.reader(io.StringIO((tk.path / "rows.csv").read_bytes().decode(), newline="")))


def test_csv_guards_text_and_names_and_leaves_numbers_alone(tk):
    tk.add(run(said("=1+1\x1b[2J")))
    query = """select reply as "@name", ' +1' as a, -5 as b, -1.5 as c, -2.5::double as d, 'x-1' as e from runs"""
    assert csv_rows(tk, query) == [
        ["'@name", "a", "b", "c", "d", "e"],
        ["'=1+1\\x1b[2J", "' +1", "-5", "-1.5", "-2.5", "x-1"],
    ]
    assert csv_rows(tk, query, "--raw") == [
        ["@name", "a", "b", "c", "d", "e"],
        ["=1+1\x1b[2J", " +1", "-5", "-1.5", "-2.5", "x-1"],
    ]


def test_csv_quotes_text_that_has_another_separator(tk):
    tk.add(run(said("a;=1+1")))
    assert tk("sql", "select reply, -1 as n from runs", "--format", "csv").stdout.split() == ["reply,n", '"a;=1+1",-1']


def test_raw_is_refused_for_a_table(tk):
    assert "use --raw with --format csv" in tk("sql", "select 1", "--raw", status=2).stderr


@pytest.mark.parametrize("command", ["sql", "list", "show", "grade", "report", "export"])
def test_json_has_no_character_that_a_terminal_obeys(tk, command):
    [stored] = tk.add(run(user("hi"), said(f"é{OBEYED}"), model=f"é{OBEYED}"))
    tk.write("graders/g.yaml", "scenario: '*'\nchecks:\n  - reply_matches: absent\n")
    arguments = {
        "sql": ["select reply from runs", "--format", "json"],
        "show": [stored.id, "--format", "json"],
        "export": ["--to", "chat"],
    }
    output = tk(command, *arguments.get(command, ["--format", "json"])).stdout
    assert not set(output) & set("\x1b\x7f\x85\x9b\u200f\u202e\u2066")
    assert "\x9b\u200f\u202e\u2066" in json.dumps(json.loads(output), ensure_ascii=False)
