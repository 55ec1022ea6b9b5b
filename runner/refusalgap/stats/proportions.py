"""The score interval for the mean of bounded values. Wilson's and Tango's intervals are cases of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv, ndtr, ndtri

from refusalgap.stats.arrays import Floats, Interval, fill, floats, ratio

LEVEL = 0.95
_FEW_EVENTS = 5  # Brown, Cai and DasGupta stop at 3, which leaves a coverage of 0.927
_MOST_POINTS = 100  # distinct values that are worth counting; more are kept as they are
_TINY, _MOST_STEPS = 1e-13, 60


def critical_value(level: float) -> float:
    """The normal quantile for a two-sided interval."""
    return float(ndtri((1 + level) / 2))


def simultaneous_level(n_intervals: int, level: float = LEVEL) -> float:
    """The level for each of several intervals at which all hold together (Bonferroni)."""
    return 1 - (1 - level) / max(n_intervals, 1)


def wilson(events: ArrayLike, n: ArrayLike, level: float = LEVEL) -> Interval:
    """The score interval for a proportion (Wilson 1927)."""
    counts = np.stack(np.broadcast_arrays(floats(n) - floats(events), events), axis=-1)
    return Multinomial(floats([0, 1]), counts, 0, 1).score_interval(level)


def tango(worse: ArrayLike, better: ArrayLike, n: ArrayLike, level: float = LEVEL) -> Interval:
    """The score interval for (worse - better) / n, from the counts of discordant pairs (Tango 1998)."""
    worse, better, n = np.broadcast_arrays(floats(worse), floats(better), floats(n))
    counts = np.stack([better, n - worse - better, worse], axis=-1)
    return Multinomial(floats([-1, 0, 1]), counts, -1, 1).score_interval(level)


def percentiles(value: Floats, draws: Floats, level: float = LEVEL) -> Interval:
    """`value`, with the bounds that hold the middle of the draws along the last axis."""
    tail = int(round((1 - level) / 2 * draws.shape[-1], 6))
    ordered = np.sort(draws, axis=-1)
    return Interval(value, np.minimum(ordered[..., tail], value), np.maximum(ordered[..., -1 - tail], value))


@dataclass(frozen=True)
class Multinomial:
    """How many prompts have each value, along the last axis.

    A mean is accepted if Pearson's test accepts the likeliest distribution that has it (Lang 2008). That
    distribution may put weight on either end of the range, which allows for prompts that the sample lacks.
    """

    points: Floats
    counts: Floats
    lowest: Floats | float
    highest: Floats | float
    seen: Floats | float = 1  # the share of the prompts that a typical cell behind these values has

    @classmethod
    def of(cls, values: Floats, lowest: Floats | float, highest: Floats | float) -> "Multinomial":
        """From a value for each prompt."""
        points = np.unique(values)
        points = points[~np.isnan(points)]
        if not 0 < len(points) <= min(values.shape[-1], _MOST_POINTS):
            return cls(fill(values, 0), floats(~np.isnan(values)), lowest, highest)
        counts = np.stack([(values == point).sum(axis=-1) for point in points], axis=-1)
        return cls(points, floats(counts), lowest, highest)

    @cached_property
    def n(self) -> Floats:
        return floats(self.counts.sum(axis=-1))

    @cached_property
    def mean(self) -> Floats:
        return ratio((self.points * self.counts).sum(axis=-1), self.n)

    @cached_property
    def mirrored(self) -> "Multinomial":
        """With every sign changed, so that its upper bound is minus this one's lower bound."""
        return replace(self, points=-self.points, lowest=-self.highest, highest=-self.lowest)

    def resized(self, n: ArrayLike) -> "Multinomial":
        """The same proportions among `n` prompts."""
        return replace(self, counts=self.counts * ratio(n, self.n, 0)[..., None])

    def score_interval(self, level: float = LEVEL) -> Interval:
        """The mean, with both bounds."""
        return Interval(self.mean, 0 - self.mirrored.upper_bound(level), self.upper_bound(level))  # no -0.0

    def upper_bound(self, level: float) -> Floats:
        """Of the two-sided interval."""
        square = critical_value(level) ** 2
        spread = self._pole_distance(ratio(square, self.n), 0) * square / (self.n + square)
        unseen = (self.highest - self.mean) * square / (self.n * self.seen + square)
        return np.minimum(self.mean + np.maximum(spread, unseen), self.highest)

    def modified_upper_bound(self, level: float) -> Floats:
        """Poisson's bound where only a few prompts fall short of the top (Brown, Cai and DasGupta 2001)."""
        short = (self.counts * (self.points < np.expand_dims(self.highest, -1))).sum(axis=-1)
        few = (short > 0) & (short <= _FEW_EVENTS) & (short < self.n / 2)
        poisson = self.highest - (self.highest - self.mean) * ratio(gammaincinv(short, 1 - level), short)
        return np.fmax(self.upper_bound(level), np.where(few, poisson, np.nan))

    def p_value(self, null: Floats | float = 0) -> Floats:
        """Two-sided, for the claim that the mean is below `null`; 1 where this mean is not."""
        below = (null - self.mean).round(9) > 0
        distance = np.where(below, null - self.mean, np.nan)
        by_spread = ratio(self.n * distance, self._pole_distance(0, distance) - distance, np.inf)
        by_unseen = ratio(self.n * self.seen * distance, self.highest - self.mean - distance, np.inf)
        statistic = np.abs(np.minimum(by_spread, by_unseen))
        return np.where(below, 2 * ndtr(-np.sqrt(statistic)), 1)

    def _pole_distance(self, excess: Floats | float, distance: Floats | float) -> Floats:
        """Solves (1 + excess) * H(c - values) = c - mean - distance for c - mean, by Newton's method.

        H is the harmonic mean. The likeliest distribution weighs a value x as 1 / (c - x), and its pole c
        stays at the top of the range where that has to take some weight.
        """
        shares = ratio(self.counts, self.n[..., None])
        deviations = np.where(self.counts > 0, self.points - self.mean[..., None], 0)
        pole = np.maximum(self.highest - self.mean, deviations.max(axis=-1, initial=0)) + _TINY
        for _ in range(_MOST_STEPS):
            inverse = 1 / (pole[..., None] - deviations)
            harmonic = ratio(1, (shares * inverse).sum(axis=-1))
            slope = (1 + excess) * harmonic**2 * (shares * inverse**2).sum(axis=-1) - 1
            shortfall = pole - distance - (1 + excess) * harmonic
            step = np.where((shortfall > 0) & (slope > 0), ratio(shortfall, slope), 0)
            pole = pole + step
            if not (step > 1e-8 * pole).any():
                break
        return floats(pole)
