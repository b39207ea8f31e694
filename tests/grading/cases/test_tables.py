"""Tables as people save them give the same cases, or a message that names the cause."""

import pytest

from tracekit.core.errors import FileError
from tracekit.grading.cases.table import MissingColumn, read_table
from tracekit.grading.sources import MAX_TABLE_BYTES

COLUMNS = ["id", "question", "answer"]
CASES = [["a", "Two, and\ntwo?", "4"], ["b", "Perú?", "007"]]
CLEAN = 'id,question,answer\na,"Two, and\ntwo?",4\nb,Perú?,007\n'
JSON_A = '{"id": "a", "question": "Two, and\\ntwo?", "answer": "4"}'
JSON_B = '{" ID": "b", "question": "Perú?", "Answer": "007", "more": 1}'


def read(content, name="t.csv", columns=COLUMNS):
    return read_table(content.encode() if isinstance(content, str) else content, name, tuple(columns)).rows


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("t.csv", CLEAN, [2, 4]),
        ("t.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 4]),
        ("t.csv", CLEAN.replace("\n", "\r").removesuffix("\r"), [2, 4]),
        ("t.csv", 'id;question;answer\na;"Two, and\ntwo?";4\nb;Perú?;007\n', [2, 4]),
        ("t.csv", 'sep=;\nid;question;answer;\na;"Two, and\ntwo?";4;\n;;;\n  \nb;Perú?;007;\n;;;\n', [3, 7]),
        ("t.csv", 'id\tquestion\tanswer\na\t"Two, and\ntwo?"\t4\nb\tPerú?\t007\n', [2, 4]),
        ("t.tsv", 'id\tquestion\tanswer\na\t"Two, and\ntwo?"\t4\nb\tPerú?\t007\n', [2, 4]),
        ("t.csv", 'The "big" sheet, by id, v2, final,\n\n' + CLEAN, [4, 6]),
        ("t.csv", ' ID , Question ,ANSWER\na, "Two, and\ntwo?", 4 \n b ,Peru\u0301?,007', [2, 4]),
        ("t.csv", ',answer,note,question,id\n0,4,,"Two, and\ntwo?",a\n1,007,x,Perú?,b\n', [2, 4]),
        ("t.csv", CLEAN.replace("b,", "id,question,answer\nb,"), [2, 5]),
        ("t.csv", CLEAN.replace("b,", "\ufeffID,Question,Answer\nb,"), [2, 5]),
        ("t.jsonl", f"\ufeff{JSON_A}\r\n\r\n{JSON_B}", [1, 3]),
        ("t.json", f"[\n\t{JSON_A},\n\n\t{JSON_B}\n]", [2, 4]),
        ("t.yaml", f"# Sums\n- {JSON_A}\n- id: b\n  question: Perú?\n  answer: 007\n", [2, 3]),
    ],
)
def test_a_table_is_read_however_it_was_saved(name, text, lines):
    rows = read(text, name)
    assert [[row.cells[column] for column in COLUMNS] for row in rows] == CASES
    assert [row.line for row in rows] == lines


def test_cells_are_read_as_typed():
    typed = ["007", "1.10", "no", "null", "1e3", "[a, b]", "{$not: 1}", "=1+1", "  if x:\n    y", "x" * 200_000]
    text = "id,answer\n" + "".join(f'r,"{cell}"\n' for cell in typed)
    assert [row.cells["answer"] for row in read(text, columns=["id", "answer"])] == typed
    assert str(read('{"answer": 1.10}', "t.jsonl", ["answer"])[0].cells["answer"]) == "1.10"
    assert read('{"answer": NaN}', "t.jsonl", ["answer"])[0].cells["answer"] is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "id,question,answer\na,One, two,3\n", "t.csv:2: this row has 4 cells, and the header on line 1"),
        ("t.csv", "id,question,answer,note\na,Q,1,\nb,One, two,3,\n", "t.csv:3: this row has 5 cells"),
        ("t.csv", CLEAN + "Exported today\n", "t.csv:5: this row has 1 cell"),
        ("t.csv", CLEAN + "Total,,\n", "t.csv:5: this row has only 'Total'"),
        ("t.csv", 'id,question,answer\na,"Open,1\nb,Q,2\n', "t.csv:2: this row can't be read"),
        ("t.csv", "id,question,Answer,answer\na,Q,1,2\n", "t.csv:1: two columns are named 'answer'"),
        ("t.csv", CLEAN + "id,answer,question\nc,1,Q\n", "t.csv:5: this header has the columns in another order"),
        ("t.tsv", 'id\tquestion\tanswer\na\t"Cat" in French?\tchat\n', "download the sheet as CSV"),
        ("t.csv", CLEAN.encode("cp1252"), "t.csv:4: not UTF-8"),
        ("t.tsv", CLEAN.encode("utf-16"), "t.tsv:1: not UTF-8"),
        ("t.csv", "\n", "the file is empty"),
        ("t.csv", "id,question,answer\n,,\n", "the table has no rows"),
        ("t.xlsx", b"PK", "save it as CSV"),
        ("t.jsonl", f"{JSON_A}\n{{'id': 1}}", "t.jsonl:2: not valid JSON"),
        ("t.jsonl", "[" * 100_000, "t.jsonl:1: this JSON nests too deeply"),
        ("t.jsonl", "[1]", "t.jsonl:1: expected a case"),
        ("t.json", JSON_A, "expected a list"),
        ("t.yaml", "id: a", "expected a list"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubtful_table_is_refused_with_its_line(name, content, message):
    with pytest.raises(FileError) as error:
        read(content, name)
    assert message in str(error.value)


def test_a_table_that_is_too_large_is_refused():
    with pytest.raises(FileError, match="at most 64 MB"):
        read(bytes(MAX_TABLE_BYTES + 1))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "Sums\nid;question;anwser\na;Q;1\n", "t.csv:2 has no column 'answer'; did you mean 'anwser'"),
        ("t.jsonl", f'{JSON_A}\n{{"id": "b", "question": "Q"}}', "t.jsonl:2 has no column 'answer'"),
    ],
)
def test_a_missing_column_names_its_line(name, text, message):
    with pytest.raises(MissingColumn, match=message):
        read(text, name)


@pytest.mark.parametrize("row", ["b,Well, what is it?,4", "b,A thousand?,1,000", "b,Peru?,Lima, of course"])
def test_a_comma_in_a_cell_is_refused_even_where_a_cell_that_is_left_out_makes_room_for_it(row):
    start = 'id,question,answer,note\na,Two?,2\n1,"200, or 1,000?",200,noted\n'
    assert len(read(start)) == 2
    with pytest.raises(FileError, match=r"t.csv:4: .* put that cell in double quotes"):
        read(start + row)
