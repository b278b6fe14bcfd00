"""Tables as people save them, read in one place; and CSV that spreadsheets open safely."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.texts import comparable, one_line

MAX_BYTES = 500_000_000
_ROWS_ABOVE_HEADER = 100
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([+-]?\d{1,3}([,. '’])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?")
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．，－−\xa0\u202f", "0123456789.,--  ")
_UNIT = re.compile(r"[(\[（]([^()\[\]（）]*)[)\]）]\s*$")

Columns = Mapping[str, Sequence[str]]


class Row(NamedTuple):
    """The cells of one row, as written, and its line in the file."""

    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Sheet:
    """A table's header and its rows, each as long as the header. Empty rows are left out."""

    path: Path
    header: tuple[str, ...]
    rows: tuple[Row, ...] = field(repr=False)
    columns: Mapping[str, int]  # where each column that was asked for, and found, stands
    delimiter: str

    def text(self, row: Row, column: str) -> str:
        """A cell without its padding; empty if the table has no such column."""
        cell = row.cells[self.columns[column]] if column in self.columns else ""
        return unicodedata.normalize("NFC", cell.strip())

    def number(self, row: Row, column: str) -> float:
        """A cell as a finite number, with a decimal point or a decimal comma."""
        return float(self._decimal(row, column))

    def integer(self, row: Row, column: str) -> int:
        """A cell as a whole number, exactly."""
        text = self._numeral(row, column)
        if _MAYBE_THOUSANDS.fullmatch(text):
            raise self.error(row, column, "is ambiguous. Write whole numbers with no separator.")
        value = self._decimal(row, column)
        if value != value.to_integral_value():
            raise self.error(row, column, "must be a whole number.")
        if "E" in text and int(value.as_tuple().exponent) > 0:
            raise self.error(row, column, "may have been rounded. Write all of its digits.")
        return int(value)

    def unit(self, column: str) -> str:
        """What stands in brackets after a column's heading, such as the "µm" of "z (µm)"."""
        match = _UNIT.search(self.header[self.columns[column]])
        return match[1].strip() if match else ""

    def error(self, row: Row, column: str, problem: str) -> InputError:
        """An error that names the file, the line, the column and the value."""
        heading = self.header[self.columns[column]].strip()
        text = one_line(self.text(row, column)[:80])
        cell = f"'{text}'" if text else "the empty cell"
        return InputError(f"{self.path}, line {row.line}: {cell} in column '{heading}' {problem}")

    def _numeral(self, row: Row, column: str) -> str:
        """A cell in plain digits, without those marks of thousands that can be nothing else."""
        text = self.text(row, column).translate(_PLAIN_DIGITS)
        grouped = _GROUPED.fullmatch(text)
        if not grouped or _NUMBER.fullmatch(text):
            return text
        return grouped[1].replace(grouped[2], "") + (grouped[3] or "")

    def _decimal(self, row: Row, column: str) -> Decimal:
        text = self._numeral(row, column)
        if not _NUMBER.fullmatch(text):
            raise self.error(row, column, "is not a number. Write it as 1234.5, or delete the row.")
        if _MAYBE_THOUSANDS.fullmatch(text) and text[-4] != self._decimal_mark:
            plain = f"{text.replace(',', '.')}0 or {text[:-4]}{text[-3:]}"
            raise self.error(row, column, f"is ambiguous. Write {plain}.")
        return Decimal(text.replace(",", "."))

    @cached_property
    def _decimal_mark(self) -> str:
        """The mark of the numbers that leave no doubt, or else the one usual with the delimiter."""
        cells = [row.cells[i].strip() for row in self.rows for i in self.columns.values()]
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        clear = "".join(number for number in numbers if not _MAYBE_THOUSANDS.fullmatch(number))
        if "," in clear or "." in clear:
            return "." if "." in clear else ","
        return "," if self.delimiter == ";" and any("," in n for n in numbers) else "."


def read_sheet(path: Path, required: Columns, optional: Columns | None = None) -> Sheet:
    """Read a CSV, TSV or xlsx table whose header is the first row with all `required` columns.

    Each column is given as its name and other headings that it may have, best first. Letter case,
    spaces, punctuation and a unit in brackets make no difference to a heading.
    """
    sheet = find_sheet(path, required, optional)
    if sheet is None:
        raise _no_header(path, required)
    return sheet


def find_sheet(path: Path, required: Columns, optional: Columns | None = None) -> Sheet | None:
    """As `read_sheet`, but None where no row has the required columns."""
    for delimiter, rows in _readings(path):
        for row in islice(rows, _ROWS_ABOVE_HEADER):
            columns = _find_columns(row, {**required, **(optional or {})})
            if all(name in columns for name in required):
                _check_distinct(path, row, columns)
                return Sheet(path, row.cells, tuple(_body(path, row, rows)), columns, delimiter)
    return None


def read_text(path: Path) -> str:
    """A user's UTF-8 text file, with any kind of line end as a line feed."""
    _check_size(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not UTF-8 text. Save it with the encoding UTF-8, "
            "or from a spreadsheet as 'CSV UTF-8' or .xlsx."
        )
    return text


def write_csv(out: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table to a stream opened with `newline=""`. No cell will run as a formula."""
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def csv_file(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """The same as a whole file, with the byte order mark without which Excel garbles accents."""
    text = io.StringIO(newline="")
    write_csv(text, header, rows)
    return text.getvalue().encode("utf-8-sig")


def _no_header(path: Path, required: Columns) -> InputError:
    """Names the columns that the likeliest header lacks."""
    tops = [row for _, rows in _readings(path) for row in islice(rows, _ROWS_ABOVE_HEADER)]
    best = max(tops, key=lambda row: len(_find_columns(row, required)), default=Row(0, ()))
    found = _find_columns(best, required)
    lacking = ", ".join(f"'{name}'" for name in required if name not in found)
    if not found:
        return InputError(f"{path} has no header row with the columns {lacking}. Add one.")
    return InputError(f"{path}, line {best.line}: the header lacks {lacking}. Add or rename it.")


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\r\n", "\n").replace("\r", "\n")  # the writer leaves a bare CR unquoted
    harmless = _NUMBER.fullmatch(text.strip()) or not text.strip("+-/ ")  # scores such as "+/-"
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not harmless else text


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the {MAX_BYTES // 10**6} MB that a table may be.")


def _readings(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each way of cutting the file into rows: by each delimiter, or by each worksheet."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from (("", iter(rows)) for rows in _worksheets(path))
    elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of spreadsheet that is not read. Save it as .xlsx.")
    else:
        text = read_text(path)
        yield from ((mark, _text_rows(path, text, mark)) for mark in _DELIMITERS)


def _text_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # An open quotation mark would swallow all later rows, and this last one with them.
    reader = csv.reader(io.StringIO(f"{text}\n\0"), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == ["\0"]:
                return
            if cells and cells[-1].endswith("\0"):
                raise csv.Error
            if any(map(str.strip, cells)):
                yield Row(line, tuple(cells))
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a cell does not end. Close its quotation mark."
        ) from None


def _worksheets(path: Path) -> list[list[Row]]:
    import openpyxl

    _check_size(path)
    try:
        with path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            return [list(_filled_rows(sheet)) for sheet in sheets if sheet.sheet_state == "visible"]
    except Exception as error:
        raise InputError(f"{path} is not a whole workbook ({error}). Save it again.") from error


def _filled_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = tuple("" if value is None else str(value) for value in values)
        if any(map(str.strip, cells)):
            yield Row(line, cells)


def _heading(text: str) -> str:
    return re.sub(r"[\W_]+", "", _UNIT.sub("", comparable(text[:200])))


def _find_columns(row: Row, wanted: Columns) -> dict[str, int]:
    headings = [_heading(cell) for cell in row.cells]
    columns: dict[str, int] = {}
    for name, others in wanted.items():
        places = (headings.index(h) for h in map(_heading, (name, *others)) if h in headings)
        place = next((place for place in places if place not in columns.values()), None)
        if place is not None:
            columns[name] = place
    return columns


def _check_distinct(path: Path, header: Row, columns: Mapping[str, int]) -> None:
    headings = [_heading(cell) for cell in header.cells]
    for place in columns.values():
        if headings.count(headings[place]) > 1:
            raise InputError(
                f"{path}, line {header.line}: two columns are called "
                f"'{header.cells[place].strip()}'. Rename one."
            )


def _body(path: Path, header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    width = len(header.cells)
    for line, cells in rows:
        remark = cells[0].startswith("# ") and not any(map(_NUMBER.fullmatch, cells[1:]))
        if remark or cells == header.cells:
            continue
        if any(map(str.strip, cells[width:])):
            raise InputError(
                f"{path}, line {line}: the row has {len(cells)} cells, and the header {width}. "
                "Put quotation marks around a name or number that holds the separator."
            )
        yield Row(line, (cells + ("",) * width)[:width])
