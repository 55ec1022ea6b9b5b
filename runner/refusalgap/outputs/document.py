"""What a page holds, whatever its format. Every string here is plain text; the writers escape it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from refusalgap.outputs.text import shown

if TYPE_CHECKING:
    from refusalgap.outputs.charts import Chart

Record = Mapping[str, Any]
Columns = Mapping[str, str | Callable[[Record], object]]  # by heading: a record's key, or how to write it

_NUMBER = re.compile(r"[+−<-]?\d[\d,.]*%?( \(.* to .*\)| to .*)?|no data|")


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
    addresses: Sequence[str] = ()  # the columns whose web addresses are links; only for a study's own maker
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
    cells = {
        header: [shown(each.get(cell) if isinstance(cell, str) else cell(each)) for each in records]
        for header, cell in columns.items()
    }
    filled = {header: column for header, column in cells.items() if any(column)}
    return ShownTable(title, list(filled), list(zip(*filled.values(), strict=True)), note)
