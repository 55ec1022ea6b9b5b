"""Intervals for sums and ratios of estimates, by recovering variances from their bounds (MOVER)."""

import numpy as np
from numpy.typing import ArrayLike

from refusalgap.stats.arrays import Floats, Interval, mean, ratio, total


def add(first: Interval, second: Interval) -> Interval:
    """The sum of two independent estimates (Zou and Donner 2008)."""
    value = first.value + second.value
    below = np.hypot(first.value - first.low, second.value - second.low)
    above = np.hypot(first.high - first.value, second.high - second.value)
    return Interval(value, value - below, value + above)


def subtract(first: Interval, second: Interval) -> Interval:
    """The difference of two independent estimates (Newcombe 1998)."""
    return add(first, second.times(-1))


def divide(top: Interval, bottom: Interval, correlation: ArrayLike = 0) -> Interval:
    """Donner and Zou's MOVER for a ratio of two shares. What would be infinite is NaN."""

    def terms(one: Floats, other: Floats) -> tuple[Floats, Floats, Floats]:
        above, below = one * (2 * top.value - one), other * (2 * bottom.value - other)
        shared = np.asarray(correlation) * np.abs(top.value - one) * np.abs(bottom.value - other)
        middle = top.value * bottom.value - shared
        return above, below, middle + np.sqrt(np.maximum(middle**2 - above * below, 0))

    least = np.round(bottom.low, 9)  # a search for a bound stops just short of zero
    (above, _, root), (_, below, other_root) = terms(top.low, bottom.high), terms(top.high, least)
    value = ratio(top.value, bottom.value)
    return Interval(value, ratio(above, root, 0), ratio(other_root, below)).where(~np.isnan(value))


def paired_correlation(one: Floats, other: Floats) -> Floats:
    """Over prompts, less half a prompt, so that two sides that agree throughout keep an interval."""
    first, second = (each - mean(each)[..., None] for each in (one, other))
    shared, most = total(first * second), np.fmax.reduce(first * second, axis=-1, initial=0)
    lessened = np.where(shared > 0, np.maximum(shared - most / 2, 0), shared)
    return ratio(lessened, np.sqrt(total(first**2) * total(second**2)), 0)
