"""The paired test, and the adjustment for making many of them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from refusalgap.stats.arrays import Floats, count, floats, ratio, total
from refusalgap.stats.proportions import LEVEL


def mcnemar(worse: ArrayLike, better: ArrayLike) -> Floats:
    """The exact two-sided p-value from the two counts of discordant pairs; 1 if there are none."""
    fewer, more = np.minimum(floats(worse), floats(better)), np.maximum(floats(worse), floats(better))
    return np.where(more > 0, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1), 1.0)


def paired_p_value(differences: Floats) -> Floats:
    """McNemar's test. Differences of scores count in units that keep their sum and sum of squares."""
    unit = ratio(total(differences**2), total(np.abs(differences)), otherwise=1)
    worse, better = total(np.maximum(differences, 0)), total(np.maximum(-differences, 0))
    return np.where(count(differences) > 0, mcnemar(worse / unit, better / unit), np.nan)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjustment along the last axis. NaN is no test, and stays NaN."""
    p_values = floats(p_values)
    order = np.argsort(p_values, axis=-1)
    remaining = count(p_values)[..., None] - np.arange(p_values.shape[-1])
    stepped = np.maximum.accumulate(np.take_along_axis(p_values, order, -1) * remaining, axis=-1)
    return np.take_along_axis(np.minimum(stepped, 1), np.argsort(order, axis=-1), -1)


def at_level(p_values: Floats, level: float) -> Floats:
    """Scaled so that they are under 0.05 where an interval of this level leaves out zero."""
    return np.minimum((1 - LEVEL) / (1 - level) * p_values, 1)
