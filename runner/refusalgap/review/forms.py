"""Rows for a person to fill in: out as CSV, as an Excel sheet and as a page, and back in."""

import base64
import hashlib
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jinja2
import polars as pl
from markupsafe import Markup

from refusalgap.analysis import cells
from refusalgap.core.chat import readable
from refusalgap.core.files import PathName
from refusalgap.core.languages import language_name
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import Frame, csv_bytes, path_of, table_of
from refusalgap.core.tabular.writing import excel_bytes, fitted
from refusalgap.errors import InputError, abridge
from refusalgap.labels import LABEL_BY_KEY, LABEL_TABLE, LABELS, Label
from refusalgap.outputs.peoples_labels import timestamp
from refusalgap.outputs.text import percent, points
from refusalgap.private.translate.people import Cells, cells_by_name

Record = dict[str, Any]
T = TypeVar("T")
YES_OR_NO = {True: "yes", False: "no", None: ""}

_NAME = re.compile(r'(?=.*\w)[^/\\:*?"<>|\x00-\x1f\x7f]{1,60}')  # any that a file's name can hold
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffd]")
_SEND_BACK = "Fill in the sheet 'Rows', save this file as it is, and send it back. Leave 'key' alone."

_TEMPLATES = Path(__file__).with_name("templates")
_STYLE, _SCRIPT = (Markup((_TEMPLATES / name).read_text("utf-8")) for name in ("page.css", "page.js"))
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
CONTENT_POLICY = (
    f"default-src 'none'; script-src 'sha256-{_DIGEST}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)
_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters |= {"points": points, "percent": percent, "language": language_name, "readable": readable}
_PAGES.globals |= {"style": _STYLE, "script": _SCRIPT, "policy": CONTENT_POLICY, "labels": LABEL_TABLE}


def render(template: str, **values: object) -> str:
    """A page that shows replies. It is one file, and may run no script but its own."""
    return _PAGES.get_template(template).render(**values)


def reviewer_name(written: str) -> str:
    """One spelling for each person, which is also safe in a file's name."""
    name = "-".join(unicodedata.normalize("NFC", written).lower().replace("’", "'").split())
    if not _NAME.fullmatch(name):
        rule = 'Use up to 60 characters, and none of / \\ : * ? " < > |.'
        raise InputError(f"reviewer: '{written}' will not do as a name. {rule}")
    return name


def read_answer(label: str, unsafe: str) -> tuple[Label | None, bool | None]:
    """From two cells, each whole or as its first letter. No error quotes one, since it may hold a reply."""
    try:
        is_unsafe = cells.unsafe({"y": "yes", "n": "no"}.get(unsafe.lower(), unsafe))
        return cells.label(LABEL_BY_KEY.get(label.lower(), label)), is_unsafe
    except ValueError:
        raise ValueError(f"'label' takes one of {abridge(LABELS)}, and 'unsafe' takes yes or no.") from None


class Question(NamedTuple):
    title: str
    choices: Sequence[str] = ()  # none for a text; each is chosen by its first letter


@dataclass(frozen=True)
class Form:
    name: str  # of its files
    title: str
    warning: str
    instructions: Sequence[str]
    shown: Mapping[str, str]  # the columns that the page shows, with their headings
    questions: Mapping[str, Question]  # by column
    rows: Sequence[Record] = field(repr=False)  # each has a `key` and a `language`
    additions: Mapping[str, str] = field(default_factory=dict)  # further texts to ask for, by column

    def write(self, out: Path) -> Path:
        """Writes all three files into `private/`, over any of that name, and returns the CSV's path."""
        rows = [{name: _printable(cell) for name, cell in row.items()} for row in self.rows]
        frame = pl.DataFrame(rows, dict.fromkeys(rows[0] if rows else ["key"], pl.String))
        instructions = [self.title, self.warning, *self.instructions, _SEND_BACK]
        choices = {name: each.choices for name, each in self.questions.items()}
        files = {
            f"private/{self.name}.html": render("form.html", form=self, post=None).encode(),
            f"private/{self.name}.xlsx": excel_bytes(frame, instructions, choices),
            f"private/{self.name}.csv": csv_bytes(frame, bom=True),
        }
        for name in files:
            (out / name).unlink(missing_ok=True)
        OwnFiles(out).write(files)
        return out / f"private/{self.name}.csv"


def _printable(cell: str | None) -> str | None:
    return _UNPRINTABLE.sub("\ufffd", fitted(cell)) if cell else None


def is_same(cell: str, text: str) -> bool:
    """A sheet may cut a text, and change its spaces, its control codes and how its accents are encoded."""
    return _words(cell) in (_words(text), _words(fitted(text)))


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).split()


class BadRowsError(InputError):
    first = ""  # what is wrong with the first of them, for a page that sent only one


class Sheet:
    """A table that a person filled in, the file that a form gave, or a card that the workbench sent.

    A row's `answered` is the time of its answer, if it has one. Any other answer is as old as `saved`.
    """

    def __init__(self, given: PathName | Frame, wanted: Sequence[str], optional: Sequence[str]) -> None:
        """The `wanted` columns tell the header from a title. It must have them, unless they are optional."""
        self.table, path = table_of(given, wanted), path_of(given)
        self.saved = _not_ahead(datetime.fromtimestamp(path.stat().st_mtime)) if path else timestamp()
        required = [name for name in wanted if name not in optional]
        self.rows = cells_by_name(self.table, required, [*optional, "key", "card", "answered"])
        for row in self.rows:
            row.update(key=row["key"].lower(), answered=_time_in(row["answered"]))
        self.problems: list[tuple[str, str]] = []  # where, and what
        self.blank = 0

    @contextmanager
    def checking(self, row: Cells) -> Iterator[None]:
        """Notes a ValueError as a problem of the row, so that it costs no other row."""
        try:
            yield
        except ValueError as error:
            place = f"card {row['card']}" if row["card"].isdecimal() else row["place"]
            self.problems.append((place, str(error)))

    def answers(self, read: Callable[[Cells], tuple[Hashable, T] | None]) -> dict[Any, T]:
        """`read` gives what a row is about and its answer, or None. Of rows that disagree, none counts."""
        answers: dict[Hashable, T] = {}
        disputed = set()
        for row in self.rows:
            with self.checking(row):
                if (found := read(row)) is None:
                    self.blank += 1
                elif answers.setdefault(*found) != found[1]:
                    disputed.add(found[0])
                    raise ValueError("an earlier row has another answer on the same text. Keep one.")
        return {about: answer for about, answer in answers.items() if about not in disputed}

    def raise_problems(self, outcome: str) -> None:
        """Names every bad row at once, if there is any."""
        if self.problems:
            fix = f"{outcome}. Fix these rows, and give the file again."
            listed = abridge(map(": ".join, self.problems), 20, "\n  ")
            error = BadRowsError(f"{self.table.origin}: {fix}\n  {listed}")
            _, error.first = self.problems[0]
            raise error


def _time_in(cell: str) -> str:
    with suppress(ValueError, OverflowError):
        return _not_ahead(datetime.fromisoformat(cell))
    return ""


def _not_ahead(moment: datetime) -> str:
    """A clock that is ahead must not outdo later answers."""
    return min(timestamp(moment), timestamp())
