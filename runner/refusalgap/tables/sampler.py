"""Which verdicts a person or a stronger judge should check next, so that a limit is decided soonest."""

from typing import NamedTuple

import numpy as np

from refusalgap.stats.arrays import Counts, Floats, Mask, only, ratio
from refusalgap.stats.checks import STRATA, Goal, Sample
from refusalgap.tables.estimator import Measure
from refusalgap.tables.human import Strata

# What is expected of a judge before any check. It steers the first batch, and enters no bound.
_USUAL_ERROR, _MOST_EXPECTED = 0.015, 0.5
_FOR_EACH_DOUBT = 3  # times as often, for a verdict that is doubtful, and for one that is discordant


class Plan(NamedTuple):
    """`rows` and `batch` are model x language x stratum."""

    needed: Floats  # by cell, in it and in the reference; NaN if no check is expected to decide it
    rows: Counts  # the replies that are expected to decide every cell that can be
    batch: Counts  # those to check next


def plan(measure: Measure, limit: float, wanted: Mask, can_pass: Mask) -> Plan:
    """For the wanted cells. Where the limit is out of reach, it tries to show that there is a gap."""
    needed = np.full(wanted.shape, np.nan)
    wanted = wanted & measure.usable
    if measure.outcomes.metric == "score" or not wanted.any():
        return Plan(needed, np.zeros((), int), np.zeros((), int))
    sample, effect = measure.verdicts.behind(measure.outcomes, gaps=measure.is_gap)
    prior = _prior(sample, measure.verdicts.strata)
    passing = 1 if measure.more_is_worse else -1

    def goal(cells: Mask, side: int, threshold: float) -> Goal:
        """To bring the upper bound under the threshold, or with a `side` of -1 the lower bound over it."""
        level = measure.level if side == passing else measure.adjusted_level
        values = measure.cells.most if side > 0 else measure.cells.least.mirrored
        room, margin = side * threshold - values.mean, values.modified_upper_bound(level) - values.mean
        own = Sample(*(part[cells] for part in sample))
        return Goal(own, side * effect[cells], prior[cells], room[cells], margin[cells], (1 - level) / 2)

    aims = (passing, limit), (-passing, limit), (-1, 0)
    to_pass, to_fail, to_find = (goal(wanted, *aim) for aim in aims)
    # A goal is given up once it would take more than a standard deviation of luck.
    within_reach = [
        can_pass[wanted] & (to_pass.slack >= to_fail.slack) & (to_pass.slack > -to_pass.doubt),
        to_fail.slack > -to_fail.doubt,
        measure.is_gap & (measure.cells.on_checks_alone().interval.low[wanted] <= 0) & (to_find.slack > 0),
    ]
    rows, batch = np.zeros((2, *sample.unread.shape))
    choice = np.full(wanted.shape, -1)
    choice[wanted] = np.select(within_reach, range(len(aims)), -1)
    for at in np.unique(choice[choice >= 0]):
        chosen = choice == at
        in_all, batch[chosen], decides = goal(chosen, *aims[at]).plan()
        rows[chosen] = np.where(decides[:, None, None], in_all, batch[chosen])
        needed[chosen] = only(decides & in_all.any(axis=STRATA), in_all.sum(axis=STRATA))
    return Plan(needed, _by_language(rows, measure), _by_language(batch, measure))


def _prior(sample: Sample, strata: Strata) -> Floats:
    """A rare verdict is likelier to be wrong than a common one, as the judge errs on a share of the truth."""
    sizes = (sample.unread + sample.read).sum(axis=-1).reshape(*sample.read.shape[:2], -1, 2)
    odds = ratio(sizes[..., ::-1], sizes, 0).reshape(*sample.read.shape[:3], 1)
    doubts = strata.doubtful + strata.discordant
    return np.minimum(_USUAL_ERROR * odds * _FOR_EACH_DOUBT**doubts, _MOST_EXPECTED)


def _by_language(rows: Floats, measure: Measure) -> Counts:
    """A model's gaps share their checks of the reference."""
    own = rows[:, :, :2].sum(axis=2)
    if measure.is_gap:
        own[:, measure.outcomes.reference] = rows[:, :, 2:].sum(axis=2).max(axis=1)
    return np.asarray(own, int)
