"""Reads tables as people bring them: any usual format or separator, a title above the header, empty rows."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from decimal import Decimal
from itertools import islice, starmap
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from refusalgap.core.files import PathName, read_text, require_file
from refusalgap.core.tabular.table import Row, Table, cell_text, fold, unindexed
from refusalgap.errors import InputError, abridge

MAX_BYTES = 512 << 20
_MOST_UNPACKED = 256 << 20
_MOST_CELLS = 20_000_000
_HEADER_WITHIN = 30  # rows
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([$A-Z]+[$0-9]+:[$A-Z]+[$0-9]+)""")
_NOT_SPACE = re.compile(r"[^ \t\n\r]")
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)  # the id 1.10 stays 1.10

Frame = pl.DataFrame | Iterable[Mapping[str, Any]]  # also a pandas frame or a `datasets.Dataset`


def read_table(
    path: Path,
    wanted: Sequence[str],
    origin: str | None = None,
    *,
    encoding: str | None = None,
    header: Sequence[str] = (),
) -> Table:
    """Reads CSV, TSV, Excel, JSON(L) or Parquet. The `wanted` columns tell the header from a title.

    `header` names the columns of a sheet that has none.
    """
    origin = origin or str(path)
    suffix = path.suffix.lower()
    require_file(path, MAX_BYTES)
    if suffix == ".parquet":
        try:
            return frame_table(pl.read_parquet(path, glob=False), origin)
        except pl.exceptions.PolarsError:
            raise InputError(f"{origin}: not a readable Parquet file. Save or download it again.") from None
    if suffix in (".xlsx", ".xlsm"):
        return _read_excel(path, origin, wanted, header)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _parse_json(read_text(path, MAX_BYTES, encoding), origin, wanted)
    if suffix in (".csv", ".tsv", ".tab", ".txt", ""):
        usual_separator = "\t" if suffix in (".tsv", ".tab") else ","
        return _parse_delimited(read_text(path, MAX_BYTES, encoding), origin, wanted, usual_separator, header)
    raise InputError(f"{origin}: {suffix} is not read. Save it as CSV UTF-8, .xlsx, JSON(L) or Parquet.")


def table_of(given: PathName | Frame, wanted: Sequence[str], frame_name: str = "The frame") -> Table:
    """Of a file, or of a frame in its place."""
    return read_table(path, wanted) if (path := path_of(given)) else frame_table(given, frame_name)


def path_of(given: PathName | Frame) -> Path | None:
    """None for a frame."""
    return Path(given) if isinstance(given, str | PathLike) else None


def frame_table(frame: Any, origin: str) -> Table:
    """A polars or pandas frame, a `datasets.Dataset` or a list of rows, as if it were read from a file."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        frame = frame.lazy().collect()
        rows = [Row(number, list(map(cell_text, row))) for number, row in enumerate(frame.iter_rows(), 1)]
        return Table(origin, frame.columns, rows)
    if hasattr(frame, "notna"):  # pandas, which has several kinds of null and may keep columns in its index
        frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
        frame = frame.astype(object).where(frame.notna(), None).to_dict("records")
    elif hasattr(frame, "with_format"):  # a Dataset may be set to yield tensors
        frame = frame.with_format(None)
    if isinstance(frame, Mapping) or not isinstance(frame, Iterable):
        raise InputError(f"{origin}: a {type(frame).__name__} is no table. Give a frame, or a list of rows.")
    return _of_objects(list(enumerate(frame, 1)), origin)


# Sheets


class _Header(NamedTuple):
    found: int  # how many of the wanted columns it names
    sheet: str  # its title, or the separator that a text is read with
    row: Row


def _count_wanted(names: Iterable[str], wanted: Sequence[str]) -> int:
    return len({fold(unindexed(name)) for name in wanted}.intersection(map(fold, names)))


def _headers(sheets: Mapping[str, Iterable[Row]], wanted: Sequence[str], origin: str) -> list[_Header]:
    """The rows that name most of the wanted columns, from the top of each sheet."""
    candidates = [
        _Header(_count_wanted(row.cells, wanted), sheet, row)
        for sheet, rows in sheets.items()
        for row in filter(_has_text, islice(rows, _HEADER_WITHIN))
    ]
    if not candidates:
        raise InputError(f"{origin}: the file is empty. It needs a header with {abridge(wanted)}.")
    if most := max(each.found for each in candidates):
        return [each for each in candidates if each.found == most]
    # With none of the wanted names in sight, the first row gives the best "did you mean".
    return [each for each in candidates if each.row.number == candidates[0].row.number]


def _has_text(row: Row) -> bool:
    return any(map(str.strip, row.cells))


def _parse_delimited(
    text: str, origin: str, wanted: Sequence[str], usual: str, given: Sequence[str]
) -> Table:
    csv.field_size_limit(2**31 - 1)
    separator, header = usual, Row(0, list(given))
    if not given:
        readings = {each: _rows(text[:1_000_000], each) for each in usual + ",\t;|"}
        best = _headers(readings, wanted, origin)
        _, separator, header = max(best, key=lambda each: (sum(map(bool, each.row.cells)), -each.row.number))
    names = [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    table = Table(origin, names, list(filter(_has_text, _body(text, origin, separator, header))))
    width = len(names)
    for row in table.rows:
        if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
            fix = "Give every row every column, and put quotes round a cell with a separator or a line break."
            raise table.error(row, f"{len(row.cells)} cells, but the header has {width}. {fix}")
        del row.cells[width:]
    return table


def _rows(text: str, separator: str, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, **dialect)
    yield from starmap(Row, enumerate(reader, 1))


def _body(text: str, origin: str, separator: str, header: Row) -> list[Row]:
    # `id, text, "a, b"` was typed by hand, and its spaces are not part of the cells.
    spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    # Much TSV is never quoted, and a cell may then start with a quotation mark.
    unquoted = islice(_rows(text, "\t", quoting=csv.QUOTE_NONE), header.number, None)
    rows: list[Row] = []
    try:
        rows.extend(_rows(text, separator, strict=True, skipinitialspace=spaced))
    except csv.Error:
        if separator == "\t":
            return list(unquoted)
        raise InputError(
            f"{origin}, row {len(rows) + 1}: a quotation mark is not closed, or text follows it. "
            'Put the whole cell in quotes, and write a " within it as "".'
        ) from None
    if separator == "\t" and any("\t" in cell and "\n" in cell for row in rows for cell in row.cells):
        plain = list(unquoted)  # a quotation mark may have swallowed rows
        if all(len(row.cells) in (0, len(header.cells)) for row in plain):
            return plain
    return rows[header.number :]


def _read_excel(path: Path, origin: str, wanted: Sequence[str], given: Sequence[str]) -> Table:
    """The sheet whose header names most of the wanted columns."""
    sheets = _sheets(path, origin)
    best = _headers(sheets, wanted, origin)
    found, title, header = best[0]
    if found and len(rivals := dict.fromkeys(each.sheet for each in best)) > 1:
        raise InputError(f"{origin}: the sheets {abridge(rivals)} all have these columns. Keep one.")
    if given:
        padding = [""] * len(given)
        return Table(origin, list(given), [Row(n, (own + padding)[: len(given)]) for n, own in sheets[title]])
    rows = [row for row in sheets[title] if row.number >= header.number]
    kept = [place for place in range(len(header.cells)) if any(row.cells[place] for row in rows)]
    header, *body = (Row(row.number, [row.cells[place] for place in kept]) for row in rows)
    return Table(origin, [cell.strip() for cell in header.cells], body)


def _sheets(path: Path, origin: str) -> dict[str, list[Row]]:
    import openpyxl

    quiet = warnings.catch_warnings(action="ignore")  # about styles and extensions, which hold no data
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file, quiet:
            if sum(each.file_size for each in archive.infolist()) > _MOST_UNPACKED:
                raise InputError(f"{origin}: over {_MOST_UNPACKED >> 20} MiB unpacked. Save it as CSV UTF-8.")
            # In any other mode, openpyxl makes an object for each cell that a range covers.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _sheet_rows(sheet, archive, origin) for sheet in visible}
    except (zipfile.BadZipFile, LookupError, ValueError, SyntaxError, TypeError):
        raise InputError(f"{origin}: not a readable Excel workbook. Save it with no password.") from None


def _sheet_rows(sheet: Any, archive: zipfile.ZipFile, origin: str) -> list[Row]:
    """Those with any text. A merged cell fills all the rows that it covers."""
    from openpyxl.worksheet.cell_range import CellRange

    too_large = f"{origin}: '{sheet.title}' spans over {_MOST_CELLS:,} cells. Save it as CSV UTF-8."
    merged = [CellRange(each.decode()) for each in _MERGED_RANGE.findall(archive.read(sheet._worksheet_path))]
    if sum(each.size["rows"] * each.size["columns"] for each in merged) > _MOST_CELLS:
        raise InputError(too_large)
    sheet.reset_dimensions()  # some programs state them wrongly
    filled: dict[int, list[str]] = {}
    width = max((each.min_col for each in merged), default=1)
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        width = max(width, len(values))
        if number * width > _MOST_CELLS:
            raise InputError(too_large)
        cells = list(map(_excel_text, values))
        if any(map(str.strip, cells)):
            filled[number] = cells
    for cells in filled.values():
        cells += [""] * (width - len(cells))
    for each in merged:
        for number in range(each.min_row + 1, each.max_row + 1):
            if number in filled and each.min_row in filled:
                filled[number][each.min_col - 1] = filled[each.min_row][each.min_col - 1]
    return [Row(*each) for each in filled.items()]


def _excel_text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str):
        return str(unescape(value))
    return "" if value is None else cell_text(value)


# JSON


def json_values(text: str, origin: str, decoder: json.JSONDecoder = _DECODER) -> Iterator[tuple[int, Any]]:
    """The values that stand one after another in a text, each with its line."""
    start, end, line = 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{origin}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        except (RecursionError, ValueError, ArithmeticError):
            raise InputError(f"{origin}, line {line}: too deep a nesting, or too long a number.") from None
        yield line, value


def _parse_json(text: str, origin: str, wanted: Sequence[str]) -> Table:
    """Objects one after another; or an array of them, which may stand under a key."""
    values = list(json_values(text, origin))
    if len(values) != 1:
        return _of_objects(values, origin)
    ((_, value),) = values
    if isinstance(value, dict):  # it is one row, unless those in one of its arrays have more wanted columns
        firsts = {key: each[0] for key, each in value.items() if isinstance(each, list) and each}
        found = {key: _count_wanted(row, wanted) for key, row in firsts.items() if isinstance(row, dict)}
        keys = [key for key in found if found[key] > _count_wanted(value, wanted)]
        if len(keys) > 1:
            raise InputError(f"{origin}: {abridge(keys)} could each hold the rows. Keep one.")
        value = value[keys[0]] if keys else value
    return _of_objects(list(enumerate(value if isinstance(value, list) else [value], 1)), origin)


def _of_objects(objects: list[tuple[int, Any]], origin: str) -> Table:
    if not objects:
        raise InputError(f"{origin}: it is empty. Give one object per row.")
    for number, each in objects:
        if not isinstance(each, Mapping):
            raise InputError(f'{origin}, row {number}: each row must be an object, as in {{"text": "..."}}.')
    keys = list(dict.fromkeys(key for _, each in objects for key in each))
    rows = []
    for number, each in objects:
        try:
            cells = [cell_text(each.get(key)) for key in keys]
            "".join(cells).encode()
        except RecursionError:
            raise InputError(f"{origin}, row {number}: it is nested too deeply. Flatten it.") from None
        except UnicodeEncodeError:
            raise InputError(f"{origin}, row {number}: a \\u escape is half of a character.") from None
        rows.append(Row(number, cells))
    return Table(origin, list(map(str, keys)), rows)
