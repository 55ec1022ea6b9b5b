"""Blocks in a terminal, where names from specs, files and cards are text, never markup or escape codes."""

import re
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from refusalgap.outputs.document import Block, Code, Figure, Paragraph, Points, ShownTable

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str, style: str = "") -> Text:
    """Controls are spelt out, and a minus is the one that any terminal shows and a keyboard finds."""
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text).replace("−", "-"), style)


def print_blocks(blocks: Iterable[Block], stdout: Console, stderr: Console) -> None:
    """Warnings go to `stderr`. A figure is shown as its table, and piped output is never wrapped."""
    for block in filter(None, blocks):
        if isinstance(block, Paragraph):
            (stderr if block.warning else stdout).print(_sentence(block), soft_wrap=True)
        elif isinstance(block, Code):
            stdout.print(plain(block.text), soft_wrap=True)
        elif isinstance(block, Points):
            _print_title(block.title, stdout)
            for item in block.items:
                stdout.print("-", _sentence(item), soft_wrap=True)
        else:
            _print_table(block.table if isinstance(block, Figure) else block, stdout)


def _sentence(paragraph: Paragraph) -> Text:
    parts = [plain(paragraph.lead, "bold"), plain(paragraph.text), plain(": ".join(paragraph.link or ()))]
    return Text(" ", "yellow" if paragraph.warning else "").join(filter(None, parts))


def _print_title(title: str, stdout: Console) -> None:
    if title:
        stdout.print(plain(f"\n{title}", "bold"), soft_wrap=True)


def _print_table(shown: ShownTable, stdout: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(shown.header, shown.numeric(), strict=True):
        table.add_column(plain(name), justify="right" if numeric else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*map(plain, row))
    _print_title(shown.title, stdout)
    (stdout if stdout.is_terminal else Console(width=400, highlight=False)).print(table)
    if shown.note:
        stdout.print(plain(shown.note), soft_wrap=True)
