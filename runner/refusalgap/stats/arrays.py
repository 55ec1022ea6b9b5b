"""Array conventions: NaN is a missing value, and prompts run along the last axis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Words = NDArray[np.str_]

TIE_DIGITS = 9  # figures that agree this far are tied, and the first in the study's order wins


class Interval(NamedTuple):
    """Estimates with their confidence bounds; all three are NaN where there is no data."""

    value: Floats
    low: Floats
    high: Floats

    def clip(self, lowest: ArrayLike, highest: ArrayLike) -> "Interval":
        """With all three figures kept in this range."""
        return Interval(*(np.clip(part, floats(lowest), floats(highest)) for part in self))

    def hull(self, other: "Interval") -> "Interval":
        """This estimate, with bounds that hold both intervals."""
        return Interval(self.value, np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def times(self, factor: ArrayLike) -> "Interval":
        """A negative factor swaps the bounds."""
        value, *bounds = (part * floats(factor) for part in self)
        return Interval(value, np.minimum(*bounds), np.maximum(*bounds))

    def where(self, keep: ArrayLike) -> "Interval":
        """NaN wherever `keep` is false."""
        return Interval(*(only(keep, part) for part in self))


def floats(values: ArrayLike) -> Floats:
    """As an array of floats."""
    return np.asarray(values, dtype=np.float64)


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, or `otherwise` where `bottom` is zero."""
    above, below = floats(top), floats(bottom)
    out = np.full(np.broadcast(above, below).shape, float(otherwise))
    return np.divide(above, below, out=out, where=below != 0)[()]  # a scalar for scalars


def count(values: Floats) -> Counts:
    """How many values are present."""
    return np.asarray((~np.isnan(values)).sum(axis=-1))


def total(values: Floats) -> Floats:
    """The sum of the values that are present."""
    return np.asarray(fill(values, 0).sum(axis=-1))


def mean(values: Floats) -> Floats:
    """The mean of the values that are present."""
    return ratio(total(values), count(values))


def fill(values: Floats, replacement: ArrayLike) -> Floats:
    """With each NaN replaced."""
    return np.where(np.isnan(values), replacement, values)


def only(chosen: ArrayLike, values: ArrayLike) -> Floats:
    """NaN for the values that are not chosen."""
    return np.where(chosen, values, np.nan)


def first_word(*words: Words, **cases: ArrayLike) -> Words:
    """In each place, the first word that is not empty, or else the name of the first case that holds."""
    holds = [*(each != "" for each in words), *map(np.asarray, cases.values())]
    return np.select(holds, [*words, *cases], "")


def first_largest(values: Floats) -> NDArray[np.intp]:
    """Its place along the last axis. NaN counts as the smallest."""
    return np.asarray(np.nan_to_num(values, nan=-np.inf).round(TIE_DIGITS).argmax(axis=-1))
