"""What the commands print and ask. Names from specs, files and cards are text, never markup or escapes."""

import re
import signal

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from refusalgap.outputs.document import Block, Code, Figure, Paragraph, Points, ShownTable

EXIT_MISSING_ROWS = 1
EXIT_BAD_INPUT = 2

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

stdout = Console(highlight=False)
stderr = Console(stderr=True, highlight=False)


def plain(text: str, style: str = "") -> Text:
    """Controls are spelt out, and a minus is the one that any terminal shows and a keyboard finds."""
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text).replace("−", "-"), style)


def say(text: str = "", style: str = "") -> None:
    """One line of plain text."""
    stdout.print(plain(text, style), soft_wrap=True)


def warn(text: str) -> None:
    """One line on stderr, for what the user should know."""
    stderr.print(plain(text, "yellow"), soft_wrap=True)


def complain(text: str) -> None:
    """One line on stderr, for what stopped the command."""
    stderr.print(plain(text, "red"), soft_wrap=True)


def show(*blocks: Block) -> None:
    """Prints those blocks of a document that have data. Warnings go to stderr, and a figure is its table."""
    for block in filter(None, blocks):
        if isinstance(block, Paragraph):
            (stderr if block.warning else stdout).print(_sentence(block), soft_wrap=True)
            continue
        if isinstance(block, Code):
            say(block.text)
            continue
        if block.title:
            say(f"\n{block.title}", "bold")
        if isinstance(block, Points):
            for item in block.items:
                stdout.print("-", _sentence(item), soft_wrap=True)
        else:
            _print_table(block.table if isinstance(block, Figure) else block)


def _sentence(paragraph: Paragraph) -> Text:
    parts = [plain(paragraph.lead, "bold"), plain(paragraph.text), plain(": ".join(paragraph.link or ()))]
    return Text(" ", "yellow" if paragraph.warning else "").join(filter(None, parts))


def _print_table(shown: ShownTable) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(shown.header, shown.numeric(), strict=True):
        table.add_column(plain(name), justify="right" if numeric else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*map(plain, row))
    # Piped output is never wrapped.
    (stdout if stdout.is_terminal else Console(width=400, highlight=False)).print(table)
    if shown.note:
        say(shown.note)


def confirmed(question: str) -> bool:
    """Asks for a yes. With no terminal the answer is no."""
    # With the handler that polars sets, Ctrl-C would not end the wait for an answer.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return typer.confirm(question)
    except (typer.Abort, OSError):  # no terminal to answer from
        return False
