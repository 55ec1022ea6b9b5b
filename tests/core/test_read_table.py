import csv
import io
import json
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings, strategies as st

from refusalgap import InputError
from refusalgap.core import tabular
from refusalgap.core.tabular import read_table, write_csv
from refusalgap.core.tabular.writing import excel_bytes
from support.workspace import read_csv

ROWS = [("007", "NA"), ("7", 'a, "b"; c\nd')]
RECORDS = [{"id": key, "text": text} for key, text in ROWS]


def read(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(path, ["id", "text"])
    return list(zip(table.column("id"), table.column("text"), strict=True))


def delimited(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(delimited([("id", "text"), *ROWS], separator) for separator in ",;\t|"),
        "\ufeff" + delimited([("id", "text"), *ROWS], quoting=csv.QUOTE_ALL),
        delimited([(" ID", "Text "), *ROWS]),
        delimited([("My prompts, second draft",), (), ("id", "text"), *ROWS]),
        delimited([("Text", ""), ("id", "text"), *ROWS]),
        "sep=;\n" + delimited([("id", "text"), *ROWS], ";"),
        delimited([("id", "text"), (), ROWS[0], ("", ""), ROWS[1], (" ", "")]),
        delimited([("id", "text", "", ""), *((*row, "", "") for row in ROWS)]),
        delimited([("id", "text"), *ROWS], lineterminator="\r"),
        'id, text\n007, NA\n7, "a, ""b""; c\nd"\n',
    ],
)
def test_csv_as_people_save_it_reads_like_a_clean_file(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_json_json_lines_and_parquet_read_alike(tmp_path):
    assert read(tmp_path, json.dumps(RECORDS, indent=1), "t.json") == ROWS
    assert read(tmp_path, "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)), "t.JSONL") == ROWS
    parquet = io.BytesIO()
    pl.DataFrame(RECORDS).write_parquet(parquet)
    assert read(tmp_path, parquet.getvalue(), "t[1].parquet") == ROWS


def test_json_numbers_keep_their_spelling(tmp_path):
    assert read(tmp_path, '{"id": 1.10, "text": null}', "t.jsonl") == [("1.10", "")]


@pytest.mark.parametrize("texts", [['"Hi" he said', "plain"], ['"opens', 'closes"']])
def test_unquoted_tsv_keeps_its_quotation_marks(tmp_path, texts):
    content = f"id\ttext\n1\t{texts[0]}\n2\t{texts[1]}\n"
    assert read(tmp_path, content, "t.tsv") == [("1", texts[0]), ("2", texts[1])]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.text(), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_text_survives(tmp_path_factory, texts, separator):
    rows = [(str(number), text) for number, text in enumerate(texts)]
    assert read(tmp_path_factory.mktemp("t"), delimited([("id", "text"), *rows], separator)) == rows


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("id,text\n1,a\n2,b,c\n", "t.csv", "row 3: 3 cells, but the header has 2"),
        ("id,text\n1\n", "t.csv", "row 2: 1 cells"),
        ('id,text\n1,"open\n2,b\n', "t.csv", "row 2: a quotation mark is not closed"),
        ("id,txet\n1,a\n", "t.csv", "no column 'text'. Did you mean 'txet'"),
        ("id,text,text\n1,a,b\n", "t.csv", "stands twice"),
        ("id,text\n1,ā\n".encode("cp1257"), "t.csv", "line 2: this is not UTF-8"),
        ("id,text\n".encode("utf-16")[:-1], "t.csv", "not UTF-8"),
        ("\n\n", "t.csv", "empty"),
        ("\n", "t.jsonl", "it is empty"),
        ("[]", "t.json", "it is empty"),
        ('{"id": 1}\n{"id": }', "t.jsonl", "line 2: not valid JSON"),
        ('{"id": 1}\n\n"text"', "t.jsonl", "row 3: each row must be an object"),
        ('{"id": 1, "text": "\\ud83d"}', "t.jsonl", "half of a character"),
        pytest.param('{"id": 1}\n' + "[" * 100_000, "t.jsonl", "line 2: too deep a nesting", id="deep"),
        pytest.param(f'{{"id": {"1" * 5000}}}', "t.jsonl", "too long a number", id="long"),
        ("x", "t.parquet", "not a readable Parquet"),
        ("x", "t.ods", "Save it as CSV"),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tabular.reading, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path, "id,text\n")


def test_written_text_is_no_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(pl.DataFrame({"name": ["=1+1", "@x", "-y", "a=b"], "gap": [-0.5] * 4}), tmp_path / "t.csv")
    rows = read_csv(tmp_path / "t.csv")
    assert [row["name"] for row in rows] == ["'=1+1", "'@x", "'-y", "a=b"]
    assert rows[0]["gap"] == "-0.5"


def workbook_with(tmp_path, element):
    """A few kilobytes, however many cells the element covers."""
    with (
        zipfile.ZipFile(io.BytesIO(excel_bytes(pl.DataFrame(RECORDS)))) as plain,
        zipfile.ZipFile(content := io.BytesIO(), "w") as changed,
    ):
        for name in plain.namelist():
            changed.writestr(name, plain.read(name).replace(b"</sheetData>", b"</sheetData>" + element))
    return read(tmp_path, content.getvalue(), "t.xlsx")


def test_a_huge_merged_range_is_refused_before_it_is_loaded(tmp_path):
    with pytest.raises(InputError, match="spans over 20,000,000 cells"):
        workbook_with(tmp_path, b'<mergeCells><mergeCell ref="C5:XFD1048576"/></mergeCells>')


@pytest.mark.parametrize(
    "element",
    [
        b'<mergeCells><mergeCell ref="C5:XFD1000"/></mergeCells>',
        b'<hyperlinks><hyperlink ref="C5:XFD1048576" location="A1"/></hyperlinks>',
    ],
)
def test_the_empty_cells_of_a_range_are_never_made(tmp_path, element):
    assert workbook_with(tmp_path, element) == ROWS


@pytest.mark.parametrize("kind", ["list", "polars", "pandas", "indexed", "dataset"])
def test_a_frame_reads_like_a_file(kind):
    import pandas as pd

    import datasets

    records = [{"id": "007", "n": 1.5, "turns": ["a"]}, {"id": "7", "n": None, "turns": ["b"]}]
    make = {
        "list": list,
        "polars": pl.DataFrame,
        "pandas": lambda rows: pl.DataFrame(rows).to_pandas(),
        "indexed": lambda rows: pd.DataFrame(rows).set_index("id"),
        "dataset": lambda rows: datasets.Dataset.from_list(rows).with_format("numpy"),
    }
    table = tabular.frame_table(make[kind](records), "the frame")
    assert table.header == ["id", "n", "turns"]
    assert [row.cells for row in table.rows] == [["007", "1.5", '["a"]'], ["7", "", '["b"]']]


def test_arrays_within_a_pandas_cell_stay_lists():
    messages = [{"role": "user", "content": [{"type": "text", "text": "a"}]}]
    table = tabular.frame_table(pl.DataFrame({"text": [messages]}).to_pandas(), "the frame")
    assert json.loads(table.column("text")[0]) == messages


def test_a_workbook_with_no_header_is_read_from_its_first_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column(1, 0, ["a", "b"])
        book.add_worksheet().write(0, 0, "A note")
    assert read_table(tmp_path / "t.xlsx", ["text"], header=["text"]).column("text") == ["a", "b"]
