"""Spearman's rank correlation."""

import math
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from refusalgap.stats.arrays import Counts, Floats, floats
from refusalgap.stats.proportions import LEVEL, critical_value

MIN_PAIRS = 4
_MOST_PAIRS_FOR_EXACT_TEST = 8


class Correlation(NamedTuple):
    n: int
    rho: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan


def spearman(x: ArrayLike, y: ArrayLike) -> Correlation:
    """Over the pairs with no NaN. Undefined with fewer than four, or where one side is constant."""
    pairs = np.stack([floats(x), floats(y)])
    first, second = map(_centred_ranks, pairs[:, ~np.isnan(pairs).any(axis=0)])
    n = len(first)
    if n < MIN_PAIRS or not (first.any() and second.any()):
        return Correlation(n)
    rho = float(np.clip(first @ second / math.sqrt((first @ first) * (second @ second)), -1, 1))
    return Correlation(n, rho, *_bonett_wright(rho, n), _p_value(first, second, rho))


def _centred_ranks(values: Floats) -> Floats:
    # Means that differ only by rounding error are ties.
    _, group, sizes = np.unique(values.round(12), return_inverse=True, return_counts=True)
    return floats((np.cumsum(sizes) - sizes / 2)[group] - len(values) / 2)


def _bonett_wright(rho: float, n: int) -> tuple[float, float]:
    # A perfect ranking counts as half a swap short of it, or its interval would have no width.
    limit = 1 - 6 / (n**3 - n)
    centre = math.atanh(max(-limit, min(limit, rho)))
    half = critical_value(LEVEL) * math.sqrt((1 + rho**2 / 2) / (n - 3))
    return min(rho, math.tanh(centre - half)), max(rho, math.tanh(centre + half))


def _p_value(first: Floats, second: Floats, rho: float) -> float:
    n = len(first)
    if n <= _MOST_PAIRS_FOR_EXACT_TEST:
        return float(np.mean(np.abs(first[_orders(n)] @ second) >= abs(first @ second)))
    # The t approximation reaches zero, which no count of orders can.
    return max(float(betainc((n - 2) / 2, 0.5, 1 - rho**2)), 2 / math.factorial(n))


@cache
def _orders(n: int) -> Counts:
    return np.array(list(permutations(range(n))))
