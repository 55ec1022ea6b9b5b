"""Writes CSV, Excel and Parquet, in which no cell is taken for a formula."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs

from refusalgap.core.files import write_bytes

MOST_ROWS = 1_048_575  # of an Excel sheet, below its header
_LONGEST_CELL = 16_000  # Excel takes 32,767 UTF-16 units, and a character may need two
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_CONTROL_CODES = [code for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n\r"]
_SPELT_OUT = {chr(code): f"\\x{code:02x}" for code in _CONTROL_CODES}


def csv_bytes(frame: pl.DataFrame, *, bom: bool = False) -> bytes:
    """Text that starts like a formula gets a leading apostrophe, and a terminal's codes are spelt out.

    `bom` is for sheets that people open in Excel, which needs it. They come back, so their codes stay.
    """
    text = cs.string() if bom else cs.string().str.replace_many(_SPELT_OUT)
    guarded = frame.with_columns(text.str.replace(_FORMULA_START, "'$1"))
    return guarded.write_csv(include_bom=bom).encode()


def write_csv(frame: pl.DataFrame, path: Path, *, bom: bool = False) -> None:
    """Writes `csv_bytes` to a file."""
    write_bytes(path, csv_bytes(frame, bom=bom))


def guarded(cell: str) -> str:
    """One cell of text, with an apostrophe if it starts like a formula. A plain number is no formula."""
    is_number = re.fullmatch(r"[-+][\d.]+(e[-+]?\d+)?", cell)
    return f"'{cell}" if re.match(_FORMULA_START, cell) and not is_number else cell


def unguarded(cell: str) -> str:
    """The cell as it was before `guarded`."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA_START, cell[1:]) else cell


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    """The frame as a Parquet file."""
    frame.rechunk().write_parquet(content := io.BytesIO())
    return content.getvalue()


def excel_bytes(
    frame: pl.DataFrame, instructions: Sequence[str] = (), choices: Mapping[str, Sequence[str]] | None = None
) -> bytes:
    """Text stays text. `instructions` get a first sheet, and a column with `choices` gets drop-downs."""
    import xlsxwriter

    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content := io.BytesIO(), options) as book:
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        typed = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        if instructions:
            first = book.add_worksheet("Read this first")
            first.set_column(0, 0, 110, wrapped)
            for at, line in enumerate(instructions):
                first.write_string(2 * at, 0, line)
        sheet = book.add_worksheet("Rows")
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for at, column in enumerate(frame):
            is_text = column.dtype == pl.String
            longest = max(map(len, column.drop_nulls()), default=30) if is_text else 0
            width = min(max(longest, len(column.name), 10) + 2, 60)
            sheet.set_column(at, at, width, typed if is_text else wrapped)
            for row, value in enumerate(column, 1):
                if isinstance(value, str):
                    sheet.write_string(row, at, fitted(value))
                elif value is not None:
                    sheet.write(row, at, value)
            if listed := (choices or {}).get(column.name):
                sheet.data_validation(1, at, frame.height, at, {"validate": "list", "source": list(listed)})
    return content.getvalue()


def fitted(text: str) -> str:
    """Excel would spill a longer cell into the next rows."""
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} [cut to fit the cell]"
