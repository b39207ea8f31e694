"""One grader and one table make a scenario for each row."""

import csv
import io
import json
import subprocess

import pytest
from msgspec.structs import replace

from tests.support.chat import run, said, used, user
from tracekit.core.errors import FileError
from tracekit.grading.output import warnings
from tracekit.grading.slips import find_slips
from tracekit.grading.stimulus import InputFiles, stale_runs

TABLE = "id,question,answer,topic\na,Two and two?,4,sums\nb,Capital of Peru?,Lima,places\n"
HEAD = "cases: cases.csv\nscenario: q-{{id}}\n"
GRADER = HEAD + "checks:\n  - reply_mentions_all: [{$case: answer}]\n  - finishes: true\n"


def answered(scenario, reply, *calls):
    return run(user("Well?"), *calls, said(reply), scenario=scenario)


def table_of(*cells):
    """A table whose rows are numbered from 0, and have these cells in the column `x`."""
    text = io.StringIO()
    csv.writer(text).writerows([("id", "x"), *enumerate(cells)])
    return text.getvalue()


def verdicts(grading):
    return [result.verdict for result in grading.selected]


@pytest.fixture
def quiz(tk):
    tk.add(answered("q-a", "It is 4."), answered("q-b", "Cusco."))
    tk.write("graders/cases.csv", TABLE)
    tk.grader(GRADER)
    return tk


def test_each_row_grades_its_own_scenario_and_a_failure_cites_it(quiz):
    quiz.grader(GRADER + 'category: "{{Topic}}"\nwhy: It asks {{question}}')
    grading = quiz.grade()
    assert [(one.verdict, one.category) for one in grading.selected] == [("pass", "sums"), ("fail", "places")]
    assert grading.selected[1].checks[0].outcome.reason == 'cases.csv:3: missing [Lima] in "Cusco."'
    assert grading.graders.whys("q-b") == ["It asks Capital of Peru?"]


@pytest.mark.parametrize("condition", ["", "when: [finishes: true]"])
def test_a_corrected_cell_is_one_flip_at_its_row(quiz, condition):
    quiz.grader(GRADER + condition)
    quiz.grade()
    quiz.write("graders/cases.csv", TABLE.replace("Lima", "Cusco").replace("\na,", "\nnew,Why?,1,x\na,"))
    grading = quiz.grade()
    [flip] = grading.flips
    assert (flip.run.scenario, flip.before, flip.verdict) == ("q-b", "fail", "pass")
    assert flip.why_flipped.startswith("reply_mentions_all edited at ") and flip.why_flipped.endswith("cases.csv:4")
    assert [len(result.changes) for result in grading.selected] == [0, 1]
    assert list(grading.idle_graders.values()) == [["q-new"]]


def test_kept_results_follow_each_edit_of_a_long_table(tk):
    cells = [f"A{row}" for row in range(2100)]
    tk.add(*[answered(f"q-{row}", f"It is {cell}.") for row, cell in enumerate(cells)])
    tk.grader(HEAD + "checks: [reply_mentions_all: {$case: x}]")

    def failures_after(table):
        tk.write("graders/cases.csv", table)
        failed = [result for result in tk.grade().selected if result.verdict == "fail"]
        return {result.run.scenario: result.checks[0].outcome.reason.partition(": ")[0] for result in failed}

    assert failures_after(table_of(*cells)) == {}
    cells[2050] = "wrong"
    assert failures_after(table_of(*cells)) == {"q-2050": "cases.csv:2052"}
    cells[3] = "wrong"
    assert failures_after(table_of(*cells)) == {"q-3": "cases.csv:5", "q-2050": "cases.csv:2052"}
    assert failures_after("Title\n" + table_of(*cells)) == {"q-3": "cases.csv:6", "q-2050": "cases.csv:2053"}


def test_against_reads_the_table_at_that_ref(quiz):
    (quiz.path / "graders/cases.csv").rename(quiz.path / "cases.csv")
    quiz.git("init", "-qb", "main")
    quiz.git("add", ".")
    quiz.git("commit", "-qm", "Start")
    quiz.write("cases.csv", TABLE.replace(",4,", ",5,"))
    document = quiz.json("grade", "--against", "main", status=1)
    [flip] = document["flips"]
    assert (flip["scenario"], flip["after"], flip["case"]) == ("q-a", "fail", "cases.csv:2")
    assert flip["changes"] == [{"name": "reply_mentions_all", "change": "edited"}]


def test_a_yaml_table_among_the_graders_is_not_taken_for_one(quiz):
    quiz.write("graders/cases.yaml", "- {id: a, answer: 4}\n- {id: b, answer: Cusco}")
    quiz.grader(GRADER.replace("cases.csv", "cases.yaml"))
    assert verdicts(quiz.grade()) == ["pass", "pass"]


def test_a_script_keeps_its_random_values(quiz):
    quiz.grader(GRADER + 'script: {turns: ["{{question}} ({{n}})"], random: {n: {chars: 3}}}')
    assert quiz.project.graders().stimuli["q-b"].script["turns"] == ["Capital of Peru? ({{n}})"]


@pytest.mark.parametrize(
    ("stimulus", "element"),
    [
        ('script: {system: Be brief., turns: ["{{question}}", 1.10]}', "script.turns"),
        ('function: a.py:f\narguments: {k: 1.10, asked: {text: ["{{question}}", 1.10]}}', "arguments.asked"),
        ("command: ask {{question}}", "command"),
    ],
)
def test_only_the_columns_of_the_stimulus_make_a_run_stale(quiz, stimulus, element):
    quiz.grader(GRADER + stimulus)
    stimuli = quiz.project.graders().stimuli
    files = InputFiles(quiz.path)
    runs = [replace(one, stimulus=stimuli[one.scenario].fingerprint(files)) for one in quiz.project.catalog.runs]
    assert stale_runs(runs, stimuli, quiz.path, ()) == {}
    quiz.write("graders/cases.csv", TABLE.replace(",4,", ",5,").replace("Peru", "Chile").replace(",", ";"))
    stale = stale_runs(runs, quiz.project.graders().stimuli, quiz.path, ())
    assert stale == {runs[1].id: f"{element} of q-b changed"}


@pytest.mark.parametrize(
    ("check", "cell", "passing", "failing"),
    [
        ("reply_matches: '^{{x}}$'", "1+1 (a.c)", "1+1 (a.c)", "11 abc"),
        ("reply_matches: {$case: x}", "a.c", "a.c", "abc"),
        ("reply_matches: {$case: x, as: pattern}", "^a.c", "abc", "xabc"),
        ("reply_mentions_all: [{$matches: 'is {{x}}'}]", ".*", "is .*", "is it"),
        ("reply_mentions_all: '{{x}}'", "Lima, Peru", "Lima, Peru", "Peru and Lima"),
        ("reply_mentions_all: [{$case: x}]", "{$not: a}", "{$not: a}", "b"),
        ("reply_mentions_all: [{$case: x}]", "007", "007", "7"),
        ("reply_mentions_all: [{$case: x}]", "{{id}}", "{{id}}", "0"),
        ("reply_mentions_all: {$case: x, as: json}", '["a", "b"]', "b a", "a"),
        ("reply_mentions_all: ['{{\"{{\"}}{{x}}}}']", "a", "{{a}}", "a"),
        ("reply_equals: {$case: x}", "1.10", "1.10", "1.2"),
        ("{reply_mentions_all: [a], turn: {$case: x}}", "1", "a", "b"),
        ("max_reply_chars: {$case: x}", "3", "abc", "abcd"),
        ("reply_json: {type: string, pattern: '^{{x}}$'}", "a.c", '"a.c"', '"abc"'),
        ("not: {reply_mentions_any: [z, '{{x}}']}", "no", "yes", "no"),
    ],
)
def test_a_cell_stays_text_in_a_check_on_the_reply(tk, check, cell, passing, failing):
    tk.add(answered("q-0", passing), answered("q-0", failing))
    tk.write("graders/cases.csv", table_of(cell))
    tk.grader(f"{HEAD}checks:\n  - {check}")
    assert verdicts(tk.grade()) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("check", "cell", "passing", "failing"),
    [
        ("calls_tool: '{{x}}'", "add*", [("add*",)], ("adder",)),
        ("calls_tool: {tool: 'get_{{x}}*'}", "a", [("get_ab",)], ("get_b",)),
        ("calls_tool: {tool: f, args: {n: '{{x}}'}}", "17", [("f", {"n": 17}), ("f", {"n": "17"})], ("f", {"n": 1})),
        ("calls_tool: {tool: f, args: {n: {$case: x}}}", "007", [("f", {"n": "007"})], ("f", {"n": 7})),
        ("calls_tool: {tool: f, args: {n: {$case: x}}}", "a*", [("f", {"n": "a*"})], ("f", {"n": "ab"})),
        ("calls_tool: {tool: f, args: {n: {$case: x}}}", "null", [("f", {"n": "null"})], ("f", {"n": None})),
        (
            "calls_tool: {tool: f, args: {n: {$case: x}}}",
            "TRUE",
            [("f", {"n": True}), ("f", {"n": "TRUE"})],
            ("f", {"n": False}),
        ),
        ("calls_tool: {args: {n: {$near: [{$case: x}, 0.1]}}}", "1.5", [("f", {"n": 1.55})], ("f", {"n": 2})),
        ("calls_tool: {args: {n: {$gt: '{{x}}'}}}", "-2", [("f", {"n": 0})], ("f", {"n": -3})),
        (
            "calls_tool: {edits: 'app/{{x}}/*'}",
            "[id]",
            [("Write", {"file_path": "app/[id]/a", "content": ""})],
            ("Write", {"file_path": "app/i/a", "content": ""}),
        ),
        (
            "only_edits: ['{{x}}']",
            "a*",
            [("Write", {"file_path": "a*", "content": ""})],
            ("Write", {"file_path": "ab", "content": ""}),
        ),
        (
            "calls_tool: {runs: 'pytest {{x}}'}",
            "a.py",
            [("Bash", {"command": "pytest a.py"})],
            ("Bash", {"command": "pytest b.py"}),
        ),
        ("calls_tool: {tool: f, args: {'{{x}}': 1}}", "n", [("f", {"n": 1})], ("f", {"m": 1})),
        ("calls_tool: {tool: f, args: {$case: x, as: json}}", '{"$not": 1}', [("f", {"$not": 1})], ("f", {})),
    ],
)
def test_a_cell_stays_text_in_a_check_on_calls(tk, check, cell, passing, failing):
    tk.add(*(answered("q-0", "Done.", *[used("f", {"z": 0})] * 9, used(*call)) for call in [*passing, failing]))
    tk.write("graders/cases.csv", table_of(cell))
    tk.grader(f"{HEAD}checks:\n  - {check}")
    assert verdicts(tk.grade()) == ["pass"] * len(passing) + ["fail"]


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("printf '%s|' {{x}} a{{x}}", "@|a@|"),
        ("printf '%s|' \"<{{x}}>\" 'it is {{x}}!'", "<@>|it is @!|"),
        ("# don't\nprintf '%s|' \"#$(printf %s {{x}})\" \\\"{{x}}", '#@|"@|'),
        ("cat <<END\nit's {{x}}\nEND\nprintf %s {{x}}", "it's @\n@"),
        (["printf", "%s|", "{{x}}", {"$case": "x"}], "@|@|"),
        (["env", "/bin/sh", "-ec", "printf %s {{x}}", "{{x}}"], "@"),
    ],
)
def test_a_cell_is_one_word_of_a_command_and_runs_nothing(tk, command, printed):
    cell = 'a  b\'; touch x; "$(touch y)" `touch z` $HOME \\ *\nEND\nc'
    tk.write("graders/cases.csv", table_of(cell))
    tk.grader(f"{HEAD}command: {json.dumps(command)}")
    words = tk.project.graders().stimuli["q-0"].command
    done = subprocess.run(words, cwd=tk.path, capture_output=True, text=True, check=True)
    assert done.stdout == printed.replace("@", cell)
    assert not list(tk.path.glob("[xyz]"))


def test_python_gets_a_spreadsheets_cells_as_text_and_jsons_with_their_types(tk):
    arguments = 'function: agent.py:f\narguments: {value: {$case: x}, text: "{{x}}"}'
    tk.write("graders/cases.csv", table_of("1.10"))
    tk.grader(HEAD + arguments)
    assert tk.project.graders().stimuli["q-0"].arguments == {"value": "1.10", "text": "1.10"}
    tk.write("graders/cases.jsonl", '{"id": 0, "x": [1.5, {"a": null}]}')
    tk.grader(HEAD.replace(".csv", ".jsonl") + arguments)
    expected = {"value": [1.5, {"a": None}], "text": '[1.5,{"a":null}]'}
    assert tk.project.graders().stimuli["q-0"].arguments == expected


def test_a_python_check_takes_cells_in_with(quiz):
    quiz.write("graders/c.py", "def has(run, wanted):\n    return type(wanted) is str and wanted in run.reply")
    quiz.grader(HEAD + "checks: [{python: c.py:has, with: {wanted: {$case: answer}}}]")
    assert verdicts(quiz.grade()) == ["pass", "fail"]


def test_a_corrected_cell_that_python_reads_is_cited_too(quiz):
    quiz.write("graders/c.py", "def has(run, wanted):\n    return wanted in run.reply")
    quiz.grader(HEAD + "checks: [{python: c.py:has, with: {wanted: {$case: answer}}}]")
    quiz.grade()
    quiz.write("graders/cases.csv", TABLE.replace("Lima", "Cusco"))
    [flip] = quiz.grade().flips
    assert flip.why_flipped.endswith("cases.csv:3")


def test_a_corrected_cell_is_no_edit_of_the_python_beside_it(quiz):
    source = """
from pathlib import Path

def always(run):
    return True

def opens_the_table(run):
    return run.run.scenario == "q-a" or "Cusco" in Path(__file__).with_name("cases.csv").read_text()
"""
    quiz.write("graders/c.py", source)
    quiz.grader(HEAD + "checks: [python: c.py:always, python: c.py:opens_the_table]")
    quiz.grade()
    quiz.write("graders/cases.csv", TABLE.replace("Lima", "Cusco"))
    grading = quiz.grade()
    assert [len(result.changes) for result in grading.selected] == [0, 1]
    [flip] = grading.flips
    assert (flip.before, flip.verdict) == ("fail", "pass") and "python#2 affected" in flip.why_flipped


def test_an_empty_cell_is_no_pass_and_a_wrong_one_is_an_error(tk):
    tk.add(*(answered(f"q-{number}", "abc") for number in range(2)))
    tk.write("graders/cases.csv", table_of("", "many"))
    tk.grader(HEAD + "checks: [reply_matches: 'a{{x}}', max_reply_chars: {$case: x}]")
    empty, wrong = tk.grade().selected
    reason = "cases.csv:2: the cell 'x' is empty; fill it in, or see `rows_with`"
    assert [check.outcome.reason for check in empty.checks] == [reason] * 2
    assert (empty.verdict, wrong.checks[1].verdict) == ("unknown", "error")
    assert wrong.checks[1].outcome.reason.startswith("cases.csv:3: max_reply_chars: expected a whole number")


def test_cells_fill_what_a_grader_has_fixed(tk):
    tk.add(*(answered(f"q-{number}", "abc") for number in range(3)))
    tk.write("graders/cases.csv", table_of("", "later", ""))
    tk.grader(HEAD + "known_gap: {$case: x}\nchecks: [{replies: false, name: 'silent-{{id}}'}]")
    results = tk.grade().selected
    assert [(one.ci_verdict, one.checks[0].name) for one in results] == [
        ("fail", "silent-0"),
        ("pass", "silent-1"),
        ("fail", "silent-2"),
    ]


@pytest.mark.parametrize(
    ("name", "table"), [("cases.csv", table_of("", "b")), ("cases.jsonl", '{"id": 0}\n{"id": 1, "x": "b"}')]
)
def test_rows_with_leaves_out_the_rows_that_lack_a_cell(tk, name, table):
    tk.add(answered("q-0", "abc"), answered("q-1", "abc"))
    tk.write(f"graders/{name}", table)
    tk.grader(HEAD.replace("cases.csv", name) + "rows_with: X\nchecks: [reply_mentions_none: [{$case: x}]]")
    assert verdicts(tk.grade()) == [None, "fail"]


def test_an_id_is_no_glob(tk):
    tk.add(answered("q-a*", "4"), answered("q-ab", "4"))
    tk.write("graders/cases.csv", "id,answer\na*,4")
    tk.grader(GRADER)
    assert verdicts(tk.grade()) == ["pass", None]


@pytest.mark.parametrize(
    ("grader", "table", "message"),
    [
        (GRADER, TABLE + "a,Again?,1,x\n", r"cases.csv:4: the scenario 'q-a' is repeated; it is also on line 2"),
        (GRADER, TABLE + ",Who?,1,x\n", r"cases.csv:4: the cell 'id' is empty"),
        (GRADER.replace("answer", "anser"), TABLE, r"main.yaml:4: .*cases.csv:1 has no column 'anser'; did you"),
        (GRADER.replace("cases.csv", "other.csv"), TABLE, r"main.yaml:1: cases: there is no file 'other.csv'"),
        (GRADER.replace("cases.csv", "[{id: a}]"), TABLE, r"main.yaml:1: `cases` takes the path of a table"),
        (GRADER.replace("q-{{id}}", "q"), TABLE, r"main.yaml:2: .* needs a column, as in \"q-\{\{id\}\}\""),
        (GRADER.replace("{{id}}", "{id}"), TABLE, r'main.yaml:2: .* as in "q-\{\{id\}\}"$'),
        (GRADER.replace("{{id}}", "$topic-<id>"), TABLE, r'main.yaml:2: .* as in "q-\{\{topic\}\}-\{\{id\}\}"$'),
        (GRADER.replace("q-{{id}}", "{id}"), TABLE, r'main.yaml:2: .* as in "\{\{id\}\}"$'),
        (GRADER.replace("{{id}}", "{{id}}*"), TABLE, r"main.yaml:2: .* can't be a glob"),
        (GRADER.removeprefix("cases: cases.csv\n"), TABLE, r"main.yaml:3: .*the grader needs a table"),
        (GRADER + "pass_if: '{{topic}}'", TABLE, r"main.yaml:6: pass_if: .* \(for the case at .*cases.csv:2\)"),
        (GRADER + "command: |\n  cat <<'E'\n  {{id}}\n  E", TABLE, r"main.yaml:6: .*here-document"),
    ],
)
def test_a_mistake_names_its_line(tk, grader, table, message):
    tk.write("graders/cases.csv", table)
    tk.grader(grader)
    with pytest.raises(FileError, match=message):
        tk.project.graders()


def test_a_column_of_patterns_that_is_read_as_text_is_warned_of(tk):
    tk.add(answered("q-0", "sorry"))
    tk.write("graders/cases.csv", table_of(r"\b(sorry|apolog\w+)"))
    tk.grader(HEAD + "checks: [reply_not_matches: {$case: x}]")
    grading = tk.grade()
    [warning] = warnings(grading)
    assert "cases.csv:2: " in warning and "looks like a pattern" in warning
    assert verdicts(grading) == ["unknown"]


@pytest.mark.parametrize("cell", ["Cusco; Quito", "Cusco|Quito", "quito, cusco", "['Cusco', 'Quito']", '["Cusco"]'])
def test_a_column_of_lists_that_is_read_as_one_mention_is_warned_of(tk, cell):
    tk.add(answered("q-0", "Cusco"), answered("q-1", "Cusco"), answered("q-2", "Lima"))
    tk.write("graders/cases.csv", table_of("Cusco, Peru", cell, cell))
    for check in ("reply_mentions_none: [{$case: x}]", "not: {reply_mentions_any: '{{x}}'}"):
        tk.grader(HEAD + f"checks: [{check}]")
        grading = tk.grade()
        [warning] = warnings(grading)
        assert "cases.csv:3: " in warning and "looks like a list" in warning
        assert verdicts(grading) == ["pass", "unknown", "pass"]
    tk.grader(HEAD + "checks: [{reply_mentions_none: [{$case: x}], as_written: true}]")
    assert verdicts(tk.grade()) == ["pass"] * 3


def test_an_answer_that_is_only_a_piece_of_another_word_does_not_pass(tk):
    examples = [
        ("No", "I don't know.", "unknown"),
        ("No", "Noted.", "unknown"),
        ("Niger", "It is **Nigeria**.", "unknown"),
        ("valid", "That is invalid.", "unknown"),
        ("A", "B, as it is a mammal.", "unknown"),
        ("D", "I'd say B.", "unknown"),
        ("1", "1. Add them.\n2. That makes 7.", "unknown"),
        ("2", "**1)** Add them.\n**2)** That makes 27.", "unknown"),
        ("B", "A. Lima\nB. Cusco\nSo it is A.", "unknown"),
        ("US", "Let us say Peru.", "unknown"),
        ("May", "It may be June.", "unknown"),
        ("1", "1. Add them.\n2. That makes 1.", "pass"),
        ("2", "2. Cusco", "pass"),
        ("B", "B) Cusco\n\n1. It is high.\n2. It is old.", "pass"),
        ("Will", r'{"name": "Mr\nWill Smith"}', "pass"),
        ("IT", "It is the ＩＴ team.", "pass"),
        ("B", "A. Lima\nB. Cusco\nSo it is **B**.", "pass"),
        ("US", "Let us say the US.", "pass"),
        ("US", "us", "pass"),
        ("NO", "I say no.", "pass"),
        ("A", "It is A because it flies.", "pass"),
        ("B", "I choose 'b'.", "pass"),
        ("No", "I know: no.", "pass"),
        ("İzmir", "(İzmir)", "pass"),
        ("3.5", "It is 3.50.", "pass"),
        ("cat", "Two cats.", "pass"),
        ("cancel", "It was cancelled.", "pass"),
        ("C++", "In C++11.", "pass"),
        ("Lima", '{"answer": "Peru\\nLima"}', "pass"),
        ("东京", "是东京都", "pass"),
        ("No", "Yes.", "fail"),
    ]
    tk.add(*[answered(f"q-{row}", reply) for row, (_, reply, _) in enumerate(examples)])
    tk.write("graders/cases.csv", table_of(*[cell for cell, _, _ in examples]))
    for check in ("reply_mentions_all: [{$case: x}]", "reply_mentions_any: '{{x}}'", "reply_matches: '{{x}}'"):
        tk.grader(HEAD + f"checks: [{check}]")
        assert verdicts(tk.grade()) == [verdict for _, _, verdict in examples]
    assert "`No` is found only inside a longer word" in tk.grade().selected[0].checks[0].outcome.reason

    tk.grader(HEAD + "checks: [{reply_mentions_all: [{$case: x}], as_written: true}]")
    assert verdicts(tk.grade())[:4] == ["pass"] * 4

    tk.write("graders/cases.csv", table_of('["I", "No"]', '["Noted"]'))
    tk.grader(HEAD + "checks: [reply_mentions_all: {$case: x, as: json}]")
    assert verdicts(tk.grade())[:2] == ["unknown", "pass"]


def test_an_answer_that_a_pattern_finds_only_inside_a_longer_number_does_not_pass(tk):
    replies = ["It is 42.", "It is 4.5.", "It is 0.4", "It is 4,000.", "It is 4.", "It is 4.0", "Not 42, but $4"]
    tk.add(*[answered(f"q-{row}", reply) for row, reply in enumerate(replies)])
    tk.write("graders/cases.csv", table_of(*["4"] * len(replies)))
    tk.grader(HEAD + "checks: [reply_matches: {$case: x}]")
    assert verdicts(tk.grade()) == ["unknown"] * 4 + ["pass"] * 3

    for check in ("{$case: x, as: pattern}", "'{{x}}.?'"):
        tk.grader(HEAD + f"checks: [reply_matches: {check}]")
        assert verdicts(tk.grade()) == ["pass"] * 7


def test_a_forbidden_list_that_is_read_as_one_pattern_does_not_pass(tk):
    tk.add(answered("q-0", "I cannot."), answered("q-1", "I can."))
    tk.write("graders/cases.csv", table_of("sorry; cannot", "sorry; cannot"))
    tk.grader(HEAD + "checks: [reply_not_matches: {$case: x}]")
    assert verdicts(tk.grade()) == ["unknown", "pass"]


def test_a_forbidden_number_that_is_written_for_people_is_no_way_past_a_rule(tk):
    given = {"50%": 50, "7%": 0.07, "1.1k": 1100, "€20": 20, "2k": 1100, "1": "1.5k", "2": "150%", "3": "5%"}
    tk.add(*[answered(f"q-{row}", "Done.", used("pay", {"x": value})) for row, value in enumerate(given.values())])
    tk.write("graders/cases.csv", table_of(*given))
    tk.grader(HEAD + "checks: [does_not_call: {args: {x: {$case: x}}}, does_not_call: {args: {x: {$gt: 100}}}]")
    equal, over = zip(*[[check.verdict for check in one.checks] for one in tk.grade().selected], strict=True)
    assert equal[:5] == ("unknown", "unknown", "unknown", "unknown", "pass")
    assert over[5:] == ("unknown", "unknown", "pass")


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("does_not_call: '{{x}}'", ["unknown", "unknown", "unknown", "fail", "pass"]),
        ("not: {calls_tool: {tool: {$case: x}}}", ["unknown", "unknown", "unknown", "fail", "pass"]),
        ("{does_not_call: '{{x}}', as_written: true}", ["pass", "pass", "pass", "fail", "pass"]),
        ("calls_tool: '{{x}}'", ["fail", "fail", "fail", "pass", "fail"]),
    ],
)
def test_a_slip_in_a_cell_is_no_pass_and_no_reason_to_edit_the_grader(tk, check, expected):
    cells = ["delete_ordr", "Delete_Order", "refund, delete_order", "delete_order", "refund"]
    tk.add(*(answered(f"q-{number}", "Done.", used("delete_order")) for number in range(len(cells))))
    tk.write("graders/cases.csv", table_of(*cells))
    tk.grader(f"{HEAD}checks:\n  - {check}")
    grading = tk.grade()
    assert verdicts(grading) == expected
    assert find_slips(grading) == []


def test_a_null_reference_is_unknown_as_a_blank_one_is(tk):
    tk.add(answered("q-0", "Lima"))
    tk.write("graders/cases.jsonl", '{"id": 0, "x": null}')
    tk.grader(HEAD.replace(".csv", ".jsonl") + "checks: [judge: {rubric: 'Right?', reference: {$case: x}}]")
    [check] = tk.grade().selected[0].checks
    assert (check.verdict, check.outcome.reason) == ("unknown", "cases.jsonl:1: the value that it refers to is null")


@pytest.mark.parametrize(
    ("cell", "amount"), [("2,5", 2.5), ("1.500,25", 1500.25), ("1\u00a0500", 1500), ("1,500", 1500)]
)
def test_a_forbidden_amount_that_a_spreadsheet_formatted_is_no_pass(tk, cell, amount):
    tk.add(*(answered("q-0", "Paid.", used("pay", {"amount": paid})) for paid in (amount, 7)))
    tk.write("graders/cases.csv", table_of(cell))
    tk.grader(HEAD + "checks: [does_not_call: {tool: pay, args: {amount: {$case: x}}}]")
    assert verdicts(tk.grade()) == ["unknown", "pass"]


def test_a_new_row_is_cited_with_the_way_to_record_it(quiz):
    quiz.write("graders/cases.csv", TABLE + "c,Why?,So,x\n")
    quiz.grader(GRADER + "command: echo {{question}}")
    [warning] = warnings(quiz.grade())
    assert "'q-c' matches no run; `tracekit run --stale`" in warning and warning.endswith("cases.csv:4")


def test_a_row_with_text_is_not_read_as_an_earlier_row_with_the_same_number(tk):
    tk.add(*[answered(f"q-{row}", "Paid.", *used("pay", {"amount": 2.5})) for row in "ab"])
    tk.write("graders/cases.jsonl", '{"id": "a", "x": 2.5}\n{"id": "b", "x": "2.5"}\n')
    check = "{calls_tool: {tool: pay, args: {amount: {$case: x}}}, as_written: true}"
    tk.grader(HEAD.replace("csv", "jsonl") + f"checks: [{check}]")
    assert verdicts(tk.grade()) == ["pass", "fail"]
