import csv
import io

import openpyxl
import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.spreadsheets import read_sheet, write_csv

COLUMNS = {"name": (), "x": ("column",)}


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    sheet = read_sheet(path, COLUMNS)
    return [(sheet.text(row, "name"), sheet.number(row, "x")) for row in sheet.rows]


@pytest.mark.parametrize(
    "text",
    [
        "name,x\nré,1.5\nb,-2\n",
        "\ufeffname,x\r\nré,1.5\r\nb,-2",
        "ｎａｍｅ,x\nre\u0301,１．５\nb,－２\n",
        "name,x\rré,1.5\rb,-2\r",
        "sep=;\nName;X (px)\nré;1,5\n;\nb;-2\n",
        'Cells, counted by hand\n\n COLUMN ,NAME,\n"1,5", ré ,\n−2,b\n',
        "name\tx\nré\t1.5\nname\tx\n# a remark\nb\t-2.0\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [("ré", 1.5), ("b", -2)]


@pytest.mark.parametrize("number", ["1,215.5", "1.215,5", "1 215,5"])
def test_thousands_may_be_marked_where_the_decimals_are_too(tmp_path, number):
    assert read(tmp_path, f"name;x\na;{number}\n") == [("a", 1215.5)]


@pytest.mark.parametrize("number", ["1 215 000", "1\u202f215\u202f000", "1'215'000", "1.215.000"])
def test_marks_that_can_only_be_of_thousands_are_taken_so(tmp_path, number):
    assert read(tmp_path, f"name;x\na;{number}\n") == [("a", 1_215_000)]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    page = book.create_sheet()
    for row in (["Title"], [], ["Name", "X"], ["a", 1.234]):
        page.append(row)
    book.save(tmp_path / "table.XLSX")
    sheet = read_sheet(tmp_path / "table.XLSX", COLUMNS)
    assert [(row.line, sheet.number(row, "x")) for row in sheet.rows] == [(4, 1.234)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name,x\na,"1,234"\n', "line 2: '1,234' in column 'x' is ambiguous"),
        ("name;x\na;1,5\nb;1.234\n", "line 3: '1.234' in column 'x' is ambiguous"),
        ("name,x\na,nan\n", "'nan' in column 'x' is not a number"),
        ("name,x\na,1,5\n", "line 2: the row has 3 cells"),
        ('name,x\n"a,1\nb,2\n', "line 2: a cell does not end"),
        ("name,x,X\na,1,2\n", "two columns are called 'x'"),
        ("name,x\na,\n", "line 2: the empty cell in column 'x'"),
        ("Cells\nname;y\na;1\n", "line 2: the header lacks 'x'"),
        ("a,1\n", "no header row with the columns 'name', 'x'"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path, "name,x\nré,1\n", encoding)


def test_a_row_with_numbers_is_no_remark(tmp_path):
    assert read(tmp_path, "name,x\n# 1,4\n# counted twice, by eye\n") == [("# 1", 4)]


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    out = io.StringIO(newline="")
    write_csv(out, ["a"], [["=1+1"], ["\t@SUM(A1)"], ["-2.5"], [-3], ["x\r=1"], ["+/-"]])
    cells = [row[0] for row in csv.reader(io.StringIO(out.getvalue()))]
    assert cells == ["a", "'=1+1", "'\t@SUM(A1)", "-2.5", "-3", "x\n=1", "+/-"]
