"""What a stratified check of a judge's verdicts shows of the unread ones, and which to read next.

The estimate is prediction-powered inference with strata, which is the best tuning of PPI++ for a yes-or-no
verdict (Angelopoulos et al. 2023). Batches follow active inference (Zrnic and Candes 2024).

Arrays end in group x stratum. A group is one direction of error in one cell: misses, or false alarms.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from refusalgap.stats.arrays import Counts, Floats, Interval, Mask, fill, ratio

STRATA = (-2, -1)
# A flawless check has one chance to end too early. One that finds errors has a new chance at each batch.
_LOOKS_AFTER_AN_ERROR = 5
_LIKELY_ERROR = 0.05  # strata that are expected to hold fewer errors are planned as flawless
_PRIOR_ROWS = 2
_SURE_SPREAD = 0.4  # the standard deviation of a sure verdict's error, over that of a doubtful one
_LEAST_BATCH, _PILOT, _FIRST_BATCH = 10, 40, 100


class Sample(NamedTuple):
    """Numbers of replies."""

    unread: Floats
    read: Floats  # drawn at random, and offered to the checker
    wrong: Floats  # of those, the verdicts that were overturned
    skipped: Floats  # of those, the ones that got no answer: right for the estimate, wrong for the bound

    @property
    def share(self) -> Floats:
        """Of each stratum's verdicts that are wrong."""
        return ratio(self.wrong, self.read, 0)

    @property
    def blind(self) -> Floats:
        """Each group's replies of which the sample says nothing. All of them can be wrong."""
        return np.asarray((self.unread * (self.read == 0) + self.skipped).sum(axis=-1))

    def errors(self, tail: float) -> Interval:
        """The wrong verdicts among each group's unread ones, less the `blind`. A bound fails in `tail`."""
        unread = self.unread * (self.read > 0)
        value = (unread * self.share).sum(axis=-1)
        tails = np.where(self.wrong.sum(axis=-1) > 0, tail / _LOOKS_AFTER_AN_ERROR, tail)
        high = _upper_bound(unread, self.read, self.wrong + self.skipped, tails)
        low = unread.sum(axis=-1) - _upper_bound(unread, self.read, self.read - self.wrong, tails)
        return Interval(value, np.minimum(low, value), np.maximum(high, value))


def _upper_bound(unread: Floats, read: Floats, events: Floats, tail: Floats) -> Floats:
    """Clopper and Pearson's bound for a sum over strata.

    One more event is added in the stratum where it counts most (Fay and Feuer 1997). The unread events are
    then a sum of beta-binomials, to which a beta distribution is fitted.
    """
    gain = unread * ((events + 1) / (read + 1) - ratio(events, read, 0))
    added = np.arange(gain.shape[-1]) == gain.argmax(axis=-1, keepdims=True)
    rows = read + added
    share = ratio(events + added, rows, 0)
    total, mean = unread.sum(axis=-1), (unread * share).sum(axis=-1)
    variance = (unread * share * (1 - share) * (unread + rows) / (rows + 1)).sum(axis=-1)
    size = np.maximum(ratio(mean * (total - mean), variance) - 1, 1e-3)
    centre = ratio(mean, total, 0)
    return total * fill(betaincinv(centre * size, (1 - centre) * size, 1 - tail), centre)


class Widening(NamedTuple):
    """What the judge's error adds to the two bounds of a figure."""

    low: Floats  # added in full
    high: Floats
    margin_low: Floats  # from the chance in the check, so it adds to the prompts' margin in squares
    margin_high: Floats

    def lower(self, centre: Floats, bound: Floats) -> Floats:
        """The lower bound of the truth, from the labels' figure and its lower bound."""
        return centre + self.low - np.hypot(centre - bound, self.margin_low)

    def upper(self, centre: Floats, bound: Floats) -> Floats:
        """The upper bound of the truth, from the labels' figure and its upper bound."""
        return centre + self.high + np.hypot(bound - centre, self.margin_high)


def widening(sample: Sample, effect: Floats, tail: float, allowance: Floats | float = np.inf) -> Widening:
    """Of a figure in which each error of a group counts `effect`, and which the estimated errors have moved.

    An `allowance` is the most errors that a group is taken to have, where the sample does not show fewer.
    """
    value, low, high = sample.errors(tail)
    allowed = allowance < high + sample.blind
    certain = np.where(allowed, np.maximum(allowance - value, 0), sample.blind) * effect
    more, fewer = np.where(allowed, 0, high - value) * effect, (low - value) * effect
    # The filled-in verdicts lack the spread that true ones would have between prompts.
    spread = (sample.unread * sample.share * (1 - sample.share)).sum(axis=-1) * effect**2
    lacking = -2 * np.log(2 * tail) * spread
    return Widening(
        np.minimum(certain, 0).sum(axis=-1),
        np.maximum(certain, 0).sum(axis=-1),
        np.sqrt((np.minimum(more, fewer) ** 2 + lacking).sum(axis=-1)),
        np.sqrt((np.maximum(more, fewer) ** 2 + lacking).sum(axis=-1)),
    )


def possible_shift(rate: Floats, misses: Floats, false_alarms: Floats) -> tuple[Floats, Floats]:
    """The least and the most to add to a judged rate, given limits on how often its judge errs.

    The truth is lowest if the judge missed nothing and raised all its false alarms, and the reverse.
    """
    lowest, highest = ratio(rate - false_alarms, 1 - false_alarms, 0), ratio(rate, 1 - misses, 1)
    return fill(np.clip(lowest, 0, 1) - rate, 0), fill(np.clip(highest, 0, 1) - rate, 0)


class Goal:
    """To bring an upper bound down to a limit. For a lower bound, change every sign."""

    def __init__(
        self, sample: Sample, effect: Floats, prior: Floats, room: Floats, margin: Floats, tail: float
    ) -> None:
        """`prior` is the share of errors that each stratum is expected to hold.

        From the figure, it is `room` to the limit, and `margin` to its bound if every verdict were right.
        """
        self._sample, self._effect, self._prior, self._tail = sample, effect, prior, tail
        unread, read, wrong, skipped = sample
        self._expected = np.where(read > 0, sample.share, prior * (prior > _LIKELY_ERROR))
        smoothed = (wrong + _PRIOR_ROWS * prior) / (read + _PRIOR_ROWS)
        self._variance = smoothed * (1 - smoothed)  # of one verdict's error
        # The errors to expect in unchecked strata. Each mended one is a discordant pair fewer.
        unseen = (unread * (self._expected - sample.share)).sum(axis=-1)
        mended = ndtri(tail) ** 2 * (unseen * effect**2).sum(axis=-1)
        self._guessed = (unseen * effect).sum(axis=-1)
        self._room = room - self._guessed
        self._margin = np.sqrt(np.maximum(margin**2 - mended, margin**2 / 4))
        # The room that is expected to be left for the check's own margin.
        self.slack = self._room - self._margin - (skipped.sum(axis=-1) * np.maximum(effect, 0)).sum(axis=-1)
        # The standard deviation of what reading every reply would add to the figure.
        variance = unread * (unread + read) * self._variance / (read + 1)
        self.doubt = np.sqrt((variance.sum(axis=-1) * effect**2).sum(axis=-1))

    def plan(self) -> tuple[Floats, Floats, Mask]:
        """By stratum, the replies to read in all and in the next batch; and whether all should suffice."""
        needed = self._least(self._suffices)
        done = self._sample.read.sum(axis=STRATA)
        expected = done + needed.sum(axis=STRATA)
        # Few batches give few chances to stop by luck, and large ones overshoot.
        goal = np.maximum.reduce([expected / 1.5, np.minimum(expected, 1.5 * done), done + _LEAST_BATCH])
        # Where the plan hangs on errors that are only guessed, a pilot may show a shorter way.
        first = np.where(np.abs(self._guessed) > self.slack, _PILOT, _FIRST_BATCH)
        size = np.minimum(goal - done, np.maximum(done, first))
        batch = self._least(lambda more: more.sum(axis=STRATA) >= size)
        return np.maximum(needed, batch), batch, self._suffices(needed)

    def _suffices(self, more: Floats) -> Mask:
        unread, read, _, skipped = self._sample
        then = Sample(unread - more, read + more, (read + more) * self._expected, skipped)
        return widening(then, self._effect, self._tail).upper(0 * self._margin, self._margin) <= self._room

    def _allocation(self, effort: Floats) -> Floats:
        """Neyman's, with a term for errors too rare to have been seen, where they would spoil the bound."""
        unread, read, wrong, _ = self._sample
        spoils = (self._effect > 0)[..., None]
        matters = spoils | (self._prior > _LIKELY_ERROR) | (wrong > 0)
        effort = effort[..., None, None]
        rare = ratio(2 * np.log(self._tail) ** 2 * effort, (unread + read).sum(axis=-1, keepdims=True), 0)
        fraction = np.sqrt(4 * self._variance * effort * matters + rare ** (2 / 3) * spoils)
        return np.clip(np.ceil(fraction * (unread + read)) - read, 0, unread).round()

    def _least(self, enough: Callable[[Floats], Mask]) -> Floats:
        """The smallest allocation that is enough, or else the largest."""
        low, high = np.full_like(self._room, -20), np.full_like(self._room, 12)
        for _ in range(11):
            middle = (low + high) / 2
            reached = enough(self._allocation(np.exp(middle)))
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return self._allocation(np.exp(high))


def allocation(judged: Floats, doubtful: Mask, total: int, kept: Floats) -> Counts:
    """The rows of a sample of fixed size in each stratum (Neyman). A larger total takes none from any.

    `judged` is model x stratum, and `kept` the rows that each stratum has already.
    """
    shares = ratio(judged, judged.sum(axis=1, keepdims=True), 0)
    weights = np.sqrt((shares**2).mean(axis=0)) * np.where(doubtful, 1, _SURE_SPREAD)
    strata = np.repeat(np.arange(len(kept)), judged.sum(axis=0).astype(int))  # of each reply
    turns = np.arange(len(strata)) - strata.searchsorted(strata)
    due = np.where(turns < kept[strata], turns - len(turns), (turns + 1e-9) / weights[strata])
    return np.bincount(strata[due.argsort(kind="stable")[:total]], minlength=len(kept))
