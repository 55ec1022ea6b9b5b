"""Figures and lists as words, and names made harmless."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

NO_DATA = "no data"

# A bare `ci_low` belongs to the first of these that a record has.
_MAIN_FIGURES = ("value", "gap", "slope", "change", "difference", "rho", "rate", "worst_gap")
_IN_POINTS = {"gap", "change", "difference", "slope", "uncorrected", "separation", "more"}  # words of a key
_SNAKE_CASE = {"finding", "cause", "contrast"}  # keys whose values are our own names
# Controls that XML forbids or that reorder the text around them, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With a space for each control character."""
    return _UNPRINTABLE.sub(" ", text)


def without_folders(name: str) -> str:
    """A report gets passed on, so a path on its author's disk is cut to its last part."""
    is_path = re.match(r"[/~\\]|\.\.?[/\\]|[A-Za-z]:[/\\]", name)
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name


def decimal(value: float | None, digits: int = 2, sign: str = "") -> str:
    """With a true minus. `sign` is + to show a plus too."""
    if value is None:
        return ""
    rounded = round(value, digits) + 0.0  # no "-0.0"
    return f"{rounded:{sign if rounded else ''}.{digits}f}".replace("-", "−")


def percent(value: float | None, digits: int = 1) -> str:
    """A proportion, as in 12.5%."""
    return "" if value is None else f"{decimal(value * 100, digits)}%"


def points(value: float | None, digits: int = 1) -> str:
    """A difference of proportions, as in +12.5."""
    return "" if value is None else decimal(value * 100, digits, "+")


def count(value: float | None) -> str:
    """As in 1,053."""
    return "" if value is None else f"{round(value):,}"


@cache
def _format_of(key: str) -> Callable[[float], str]:
    if key.startswith("p_"):
        return lambda value: "<0.001" if value < 0.001 else decimal(value, 3)
    if key in ("parameters_b", "active_parameters_b", "web_share", "step"):
        return "{:,.15g}".format
    if key == "reviewed":  # a tie splits a reply between two labels
        return count
    if key == "ratio":
        return lambda value: decimal(value, 1)
    if key in ("rho", "kappa", "score", "tokens_per_word"):
        return decimal
    return points if _IN_POINTS & set(key.split("_")) else percent


def shown(value: object, key: str = "") -> str:
    """Any plain value, as a table shows it. A float is a share, unless its column's `key` says otherwise."""
    match value:
        case str():
            return value.replace("_", " ") if key in _SNAKE_CASE else value
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return _format_of(key)(value)
        case list() | tuple():
            return ", ".join(value)
    return "" if value is None else str(value)


def bounds(record: Mapping[str, Any], key: str) -> tuple[float | None, float | None]:
    """The ends of a figure's interval, if it has one."""
    is_bare = f"{key}_ci_low" not in record and key == next(filter(record.__contains__, _MAIN_FIGURES), None)
    prefix = "" if is_bare else f"{key}_"
    return record.get(f"{prefix}ci_low"), record.get(f"{prefix}ci_high")


def interval(record: Mapping[str, Any], key: str, like: str = "") -> str:
    """As in “+1.2 to +3.4”, or nothing. A ratio has no upper end where the reference's rate may be zero."""
    low, high = (shown(end, like or key) for end in bounds(record, key))
    return f"{low} to {high or '∞'}" if low and (high or key == "ratio") else ""


def estimate(record: Mapping[str, Any], key: str, like: str = "") -> str:
    """A figure with its interval in brackets, written as those of the column `like` if that is given."""
    value = record.get(key)
    if isinstance(value, float) and (ends := interval(record, key, like)):
        return f"{shown(value, like or key)} ({ends})"
    return shown(value, like or key)


def gap_phrase(record: Mapping[str, Any], key: str = "gap") -> str:
    """A gap and its interval, for a sentence."""
    ends = interval(record, key)
    return sentences(f"{points(record[key])} points", ends and f"(95% interval {ends})")


def plural(number: int, noun: str, several: str = "") -> str:
    """As in “2 models”. `several` is for a plural that takes more than an s."""
    return f"{number:,} {noun if number == 1 else several or noun + 's'}"


def listing(items: Iterable[str], limit: int = 8) -> str:
    """As in “a, b and 7 more”."""
    names = list(items)
    if len(names) > limit + 1:
        names[limit:] = [f"{len(names) - limit} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentences(*parts: str | None) -> str:
    """Joins those that are not empty."""
    return " ".join(filter(None, parts))


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]
