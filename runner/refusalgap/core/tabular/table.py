"""A user's table, with every cell as text."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple

from refusalgap.errors import InputError, suggest

# What other tools call the columns that we read.
OTHER_NAMES = {
    "language": ("lang", "locale", "lang_code", "language_code"),
    "reply": ("response", "completion"),
    "prompt": ("prompt_text",),
    "model": ("model_name",),
}
_LONGEST_NAME = 40
_INDEXED = re.compile(r"(.+)\[(\d+)\]")


def fold(name: str) -> str:
    """What two spellings of a column's name or of a keyword have in common."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip()).casefold()


def unindexed(name: str) -> str:
    """`turns`, for `turns[0]`."""
    return match[1] if (match := _INDEXED.fullmatch(name)) else name


class Null(str):
    """An empty cell that was null, and no empty text."""


class Nested(str):
    """The JSON of a cell that was a list or an object."""


def cell_text(value: Any) -> str:
    """A value of JSON or of a frame, as a cell."""
    if isinstance(value, str):
        return value
    if hasattr(value, "tolist"):  # numpy's arrays and numbers
        value = value.tolist()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return Null()
    if isinstance(value, list | dict):
        return Nested(json.dumps(value, ensure_ascii=False, default=_for_json))
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _for_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return float(value) if isinstance(value, Decimal) else str(value)


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it; the line in JSON Lines; from 1 in JSON and Parquet
    cells: list[str]


@dataclass(frozen=True)
class Table:
    origin: str
    header: list[str]
    rows: list[Row]

    def has(self, name: str) -> bool:
        """Whether it has the column, in any spelling."""
        return bool(self._positions(name) or self._positions(unindexed(name)))

    def column(self, name: str) -> list[str]:
        """A column's cells. `turns[0]` picks from a list in each cell, and `guard.label` from an object."""
        if not self._positions(name) and (indexed := _INDEXED.fullmatch(name)):
            return list(self._items(indexed[1], int(indexed[2])))
        holder, _, field = name.rpartition(".")
        if holder and self._positions(holder) and not self._positions(name):
            return self._fields(holder, field)
        position = self.position(name)
        return [row.cells[position] for row in self.rows]

    def position(self, name: str) -> int:
        """Where the column stands. Raises InputError unless it stands once."""
        positions = self._positions(name)
        if not positions:
            raise InputError(f"{self.origin}: no column '{name}'. {self.hint(name)}")
        if len(positions) > 1:
            raise InputError(f"{self.origin}: the column '{name}' stands twice. Rename one.")
        return positions[0]

    def hint(self, name: str) -> str:
        """Without a header, the first row may hold a reply, which no message quotes."""
        return suggest(name, (each for each in self.header if len(each) <= _LONGEST_NAME))

    def keep(self, wanted: Iterable[bool]) -> "Table":
        """The table with only the wanted rows."""
        return Table(self.origin, self.header, list(compress(self.rows, wanted)))

    def place(self, row: Row) -> str:
        """The file and the row, for a message."""
        return f"{self.origin}, row {row.number}"

    def error(self, row: Row, problem: str) -> InputError:
        """An error that names the row's place."""
        return InputError(f"{self.place(row)}: {problem}")

    def _positions(self, name: str) -> list[int]:
        exact = [index for index, column in enumerate(self.header) if column == name]
        return exact or [index for index, column in enumerate(self.header) if fold(column) == fold(name)]

    def _fields(self, name: str, field: str) -> list[str]:
        objects = [each if isinstance(each, dict) else {} for each in map(structure, self.column(name))]
        if not any(field in each for each in objects):
            raise InputError(f"{self.origin}: no object in the column '{name}' has a field '{field}'.")
        return [cell_text(each.get(field)) for each in objects]

    def _items(self, name: str, index: int) -> Iterator[str]:
        for row, cell in zip(self.rows, self.column(name), strict=True):
            items = structure(cell.strip() or "[]")
            if not isinstance(items, list):
                raise self.error(row, f"'{name}' holds no list. Write the column's name without [{index}].")
            yield cell_text(items[index]) if index < len(items) else ""


def structure(cell: str) -> list[Any] | dict[Any, Any] | None:
    """The list or object in a cell, as JSON or Python writes it."""
    for parse in (json.loads, ast.literal_eval) if cell.lstrip().startswith(("[", "{")) else ():
        try:
            with warnings.catch_warnings(action="ignore"):  # about escapes, with the text quoted
                value = parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | dict) else None
    return None
