"""What a page holds, whatever its format. Every string here is plain text; the writers escape it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from refusalgap.outputs.text import estimate, shown

if TYPE_CHECKING:
    from refusalgap.outputs.charts import Chart

Record = Mapping[str, Any]
Column = str | Callable[[Record], object]  # a record's key, with ± for its interval too; or how to write it
Columns = Mapping[str, Column]  # by heading

_NUMBER = re.compile(r"[+−<-]?\d[\d,.]*%?( \(.* to .*\)| to .*)?|no data|")
_HEADINGS = {
    "n": "n",
    "uncorrected": "The judge’s own count",
    "web_share": "Web share (%)",
    "parameters_b": "Parameters (billions)",
}


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # set in bold before the text
    warning: bool = False
    link: tuple[str, str] | None = None  # its words and its address, after the text

    def __bool__(self) -> bool:
        return bool(self.text or self.link)


@dataclass(frozen=True)
class Code:
    """Commands, or a quotation, shown exactly as written."""

    text: str

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True)
class Points:
    title: str
    items: Sequence[Paragraph]

    def __bool__(self) -> bool:
        return bool(self.items)


@dataclass(frozen=True)
class ShownTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    links: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # our own pages, by column and cell
    unfolded: bool = False

    def __bool__(self) -> bool:
        return bool(self.rows)

    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures, which are aligned to the right."""
        return [all(map(_NUMBER.fullmatch, column)) for column in zip(*self.rows, strict=True)]


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    title: str
    caption: str
    chart: "Chart"
    table: ShownTable
    stamp: str = ""  # drawn into the figure, so that it travels with it
    simulated: bool = False

    def __bool__(self) -> bool:
        return bool(self.table)


Block = Paragraph | Code | Points | ShownTable | Figure


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    blocks: Sequence[Block]
    browser: Mapping[str, object] | None = None  # the data browser's rows, which only HTML can show

    @property
    def figures(self) -> list[Figure]:
        return [block for block in self.blocks if isinstance(block, Figure)]


@dataclass
class Document:
    """A section without data is left out."""

    name: str  # of its files
    title: str
    summary: str
    sections: Sequence[Chapter]
    banners: Sequence[Paragraph] = field(default_factory=list)
    brief: Sequence[Paragraph] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sections = [each for each in self.sections if each.blocks or each.browser]

    def figures(self) -> Iterator[Figure]:
        """In the order of the page."""
        return (figure for part in self.sections for figure in part.figures)


def section(name: str, title: str, blocks: Iterable[Block]) -> Chapter:
    """Blocks without data are dropped."""
    return Chapter(name, title, [block for block in blocks if block])


def table(title: str, records: Sequence[Record], columns: Columns, note: str = "") -> ShownTable:
    """A column that is empty in every row is dropped."""
    cells = {heading: [_cell(each, column) for each in records] for heading, column in columns.items()}
    filled = {heading: column for heading, column in cells.items() if any(column)}
    return ShownTable(title, list(filled), list(zip(*filled.values(), strict=True)), note)


def _cell(record: Record, column: Column) -> str:
    if not isinstance(column, str):
        return shown(column(record))
    return estimate(record, column[:-1]) if column.endswith("±") else shown(record.get(column), column)


def named(columns: str, /, **headings: str) -> dict[str, Column]:
    """The columns of a list such as "model gap±", each headed by its key unless `headings` has another."""
    keys = {column: column.removesuffix("±") for column in columns.split()}
    headings = _HEADINGS | headings
    return {headings.get(key) or key.replace("_", " ").capitalize(): column for column, key in keys.items()}
