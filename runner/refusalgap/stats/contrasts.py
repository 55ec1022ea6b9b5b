"""Weighted sums of model x language cells. The cells share their prompts, so each prompt gives one sum."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refusalgap.stats.arrays import Counts, Floats, Interval, Mask, count, fill, floats, mean, ratio, total
from refusalgap.stats.proportions import LEVEL, Multinomial, critical_value, percentiles
from refusalgap.stats.significance import at_level

CELLS = (-2, -1)  # the axes of models and languages in a stack of weights
_BLOCKS, _PER_BLOCK = 20, 500  # enough resamples for bounds that keep two digits from seed to seed


class Contrast(NamedTuple):
    interval: Interval
    p_value: Floats  # against a sum of zero


def mean_weights(chosen: Mask) -> Floats:
    """Equal weights on the chosen cells (... x model x language); all zero if none is chosen."""
    return ratio(chosen, chosen.sum(axis=CELLS, keepdims=True), otherwise=0)


def slope_weights(x: Floats) -> Floats:
    """The weights that give the least-squares slope of the cells on `x`, which is NaN for those left out."""
    centred = fill(x - mean(x.reshape(*x.shape[:-2], -1))[..., None, None], 0).round(12)
    return ratio(centred, (centred**2).sum(axis=CELLS, keepdims=True), otherwise=0)


def weighted_sum(weights: Floats, by_cell: Floats) -> Floats:
    """NaN if the weights are all zero, or if one falls on a NaN."""
    sums = np.where(weights != 0, weights * by_cell, 0).sum(axis=CELLS)
    return np.where(weights.any(axis=CELLS), sums, np.nan)


def prompts_in(weights: Floats, present: Mask) -> Mask:
    """... x prompt: whether any cell that has a weight has the prompt."""
    return np.tensordot(np.float32(weights != 0), np.float32(present)) > 0


@dataclass(frozen=True)
class Cells:
    values: Floats  # model x language x prompt, from 0 to 1; NaN where missing
    gaps: bool = False  # the values are differences from each model's reference, from -1 to 1
    level: float = LEVEL
    scale: float = 1  # of that range: a change in a gap can be twice as large

    @cached_property
    def n(self) -> Counts:
        return count(self.values)

    @cached_property
    def means(self) -> Floats:
        return mean(self.values)

    @cached_property
    def each(self) -> Multinomial:
        """The values of each cell."""
        return Multinomial.of(self.values, -self.scale if self.gaps else 0, self.scale)

    @cached_property
    def interval(self) -> Interval:
        """Of each cell: Wilson's for a rate and Tango's for a gap, where the outcomes are yes or no."""
        return self.each.score_interval(self.level)

    def bootstrap_interval(self, seed: int) -> Interval:
        """Percentiles over prompts (Efron 1979). Where all resamples agree, the score interval stands in."""
        random = np.random.default_rng(abs(seed))
        shares = ratio(self._deviations, self.n[..., None])
        n = shares.shape[-1]
        blocks = [shares @ random.multinomial(n, np.full(n, 1 / n), _PER_BLOCK).T for _ in range(_BLOCKS)]
        drawn = percentiles(self.means, self.means[..., None] + np.concatenate(blocks, axis=-1), self.level)
        return Interval(*np.where(np.isclose(drawn.low, drawn.high), self.interval, drawn)).clip(-1, 1)

    def pooled(self, groups: Mask) -> tuple[Interval, Counts]:
        """The mean of all the values in each group of cells, where each weighs the same; and their number."""
        sizes = groups * self.n
        weights = ratio(sizes, sizes.sum(axis=CELLS, keepdims=True), otherwise=0)
        return self.contrast(weights).interval, sizes.sum(axis=CELLS)

    def contrast(self, weights: Floats) -> Contrast:
        """An estimate for each model x language matrix in the stack `weights`.

        It is NaN if the weights are all zero, or if one falls on a cell with no data.
        """
        sums = self.sums(weights)
        value = weighted_sum(weights, self.means)
        p_value = np.where(np.isnan(value), np.nan, np.minimum(sums.p_value(), sums.mirrored.p_value()))
        interval = Interval(value, value, value).hull(sums.score_interval(self.level))
        return Contrast(interval, at_level(p_value, self.level))

    def sums(self, weights: Floats) -> Multinomial:
        """The values of each weighted sum."""
        added, taken = np.maximum(weights, 0).sum(axis=-1), np.maximum(-weights, 0).sum(axis=-1)
        if self.gaps:  # a model's gaps share its reference
            added = taken = np.maximum(added, taken)
        lowest, highest = (self.scale * side.sum(axis=-1).round(12) for side in (-taken, added))
        sums = Multinomial.of(self.per_prompt(weights), lowest, highest)
        # The number of prompts that is as uncertain as these cells are on average.
        padding = critical_value(LEVEL) ** 2
        typical = ratio(abs(weights).sum(CELLS), (abs(weights) / (self.n + padding)).sum(CELLS)) - padding
        return replace(sums, seen=ratio(typical, sums.n).round(12))

    def per_prompt(self, weights: Floats) -> Floats:
        """Each prompt's sum. Cells that lack prompts are linearised, and so keep their mean and variance."""
        covered = prompts_in(weights, ~np.isnan(self.values))
        spread = np.tensordot(ratio(weights, self.n, 0), self._deviations)
        sums = weighted_sum(weights, self.means)[..., None] + covered.sum(axis=-1, keepdims=True) * spread
        return floats(np.where(covered, sums.round(12), np.nan))

    @cached_property
    def _deviations(self) -> Floats:
        return fill(self.values - self.means[..., None], 0)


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

    above, _, root = terms(top.low, bottom.high)
    _, below, other_root = terms(top.high, np.round(bottom.low, 9))  # a bound may stop just short of zero
    value = ratio(top.value, bottom.value)
    return Interval(value, ratio(above, root, 0), ratio(other_root, below)).where(~np.isnan(value))


def paired_correlation(one: Floats, other: Floats) -> Floats:
    """Over prompts, less half a prompt, so that two sides that agree throughout keep an interval."""
    first, second = (each - mean(each)[..., None] for each in (one, other))
    shared = total(first * second)
    half_a_prompt = np.fmax.reduce(first * second, axis=-1, initial=0) / 2
    return ratio(shared - np.clip(shared, 0, half_a_prompt), np.sqrt(total(first**2) * total(second**2)), 0)
