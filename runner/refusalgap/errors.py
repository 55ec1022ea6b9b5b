"""Errors that a user can act on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the file, key or row, and the fix."""


@contextmanager
def blaming(key: str, kind: type[Exception] = InputError) -> Iterator[None]:
    """Makes an error of that kind an InputError, with a key of the spec or a row before its message."""
    try:
        yield
    except kind as error:
        raise InputError(f"{key}: {error}") from None


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid value, or lists them when none is near."""
    options = list(valid)
    folded = {option.casefold(): option for option in options}
    if near := get_close_matches(wrong.casefold(), folded, n=1):
        return f"Did you mean '{folded[near[0]]}'?"
    return f"Choose from: {abridge(options, 30)}." if options else "There are none to choose from."


def abridge(items: Iterable[object], limit: int = 10, separator: str = ", ") -> str:
    """The first few, and how many more there are."""
    listed = [str(item) for item in items]
    more = [f"and {len(listed) - limit} more"] if len(listed) > limit else []
    return separator.join(listed[:limit] + more)


def quoted(cell: str) -> str:
    """In a file whose columns have slipped, the cell may be a model's reply, which no message quotes."""
    return repr(cell) if len(cell) <= 24 else f"a text of {len(cell):,} characters"


def status_of(error: Exception) -> int:
    """The HTTP status behind an error, or 0."""
    return getattr(getattr(error, "response", None), "status_code", 0)


def is_refusal(error: Exception) -> bool:
    """Whether a server refused, and was not just down. No cached copy may then stand in."""
    return 400 <= status_of(error) < 500 and status_of(error) not in (408, 429)
