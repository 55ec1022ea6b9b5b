"""How a table's cells are written from a record."""

from collections.abc import Callable

from refusalgap.outputs import text
from refusalgap.outputs.document import Record
from refusalgap.tables.findings import PROBLEMS

Cell = Callable[[Record], str]
Format = Callable[[float | None], str]


def bounds(record: Record, key: str) -> tuple[float | None, float | None]:
    """A row with several estimates has `X_ci_low`; one with a single estimate has `ci_low`."""
    prefix = f"{key}_" if f"{key}_ci_low" in record else ""
    return record.get(f"{prefix}ci_low"), record.get(f"{prefix}ci_high")


def span(low: float | None, high: float | None, write: Format) -> str:
    """An interval in words, or nothing if it lacks an end."""
    return "" if low is None or high is None else f"{write(low)} to {write(high)}"


def estimate(key: str, write: Format) -> Cell:
    """A figure, with its interval in brackets."""

    def cell(record: Record) -> str:
        value, interval = record.get(key), span(*bounds(record, key), write)
        return "" if value is None else f"{write(value)} ({interval})" if interval else write(value)

    return cell


def rate(key: str) -> Cell:
    """An estimate in percent."""
    return estimate(key, text.percent)


def gap(key: str = "gap") -> Cell:
    """An estimate in points."""
    return estimate(key, text.points)


def coefficient(key: str) -> Cell:
    """An estimate as a decimal."""
    return estimate(key, text.decimal)


def named(*keys: str) -> dict[str, str]:
    """Columns of plain values, each headed by its key."""
    return {key.replace("_", " ").capitalize(): key for key in keys}


def phrase(key: str) -> Cell:
    """A name such as `no_clear_change`, in words."""
    return lambda record: (record.get(key) or "").replace("_", " ")


def word(key: str) -> Cell:
    """Text, as it is."""
    return lambda record: str(record.get(key) or "")


def number(key: str) -> Cell:
    """A count."""
    return lambda record: text.count(record.get(key))


def part_covered(record: Record) -> str:
    """As in “60 of 500”, where a language has only some of the prompts."""
    covered, prompts = record.get("covered") or 0, record.get("prompts") or 0
    return f"{covered:,} of {prompts:,}" if covered < prompts else ""


def pairs(key: str) -> Cell:
    """A count of prompts, with the reference's where the language has only some of them."""
    return lambda row: text.shown(row[key]) + (f" of {row['prompts']:,}" if part_covered(row) else "")


def share(key: str) -> Cell:
    """In percent, with no interval."""
    return lambda record: text.percent(record.get(key))


def gap_phrase(record: Record, key: str = "gap") -> str:
    """A gap and its interval, for a sentence."""
    interval = span(*bounds(record, key), text.points)
    return f"{text.points(record[key])} points" + (f" (95% interval {interval})" if interval else "")


def kind(record: Record) -> str:
    """Every problem that was found in a cell, or else its finding."""
    problems = [problem for problem in PROBLEMS if record.get(problem)]
    return ", ".join(problems or [record.get("kind") or ""]).replace("_", " ")


def points(key: str) -> Cell:
    """With no interval."""
    return lambda record: text.points(record.get(key))
