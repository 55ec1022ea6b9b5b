"""Figures and lists as words, and names made harmless."""

import re
from collections.abc import Iterable

NO_DATA = "no data"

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


def shown(value: object) -> str:
    """Any plain value, as a table shows it."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,.15g}"
        case list() | tuple():
            return ", ".join(value)
    return "" if value is None else str(value)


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
