"""What is known of the judge's error, from its scorecard and from checks of this run's verdicts."""

from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from refusalgap.core.vocabulary import Basis, Metric
from refusalgap.stats.arrays import Counts, Floats, Mask, fill, mean, only, ratio
from refusalgap.stats.checks import STRATA, Sample, Widening, possible_shift, widening
from refusalgap.stats.contrasts import CELLS
from refusalgap.study import Study
from refusalgap.tables.human import Checks, count_by, question_of
from refusalgap.tables.metrics import direction
from refusalgap.tables.outcomes import Outcomes

BASES: tuple[Basis, ...] = get_args(Basis)
_EFFECT = np.array([1, -1])  # on a rate, of a miss and of a false alarm
_ENOUGH_TO_STAND_ALONE = 10  # labels of one model in a stratum
_LEAST_POWER = 0.5  # a judge that barely tells the labels apart would have noise scaled up without limit


class JudgeError(NamedTuple):
    """By cell, or by group of cells."""

    shift: Floats  # added to the value
    trusting: Widening  # the judge keeps its allowance wherever the checks do not speak against it
    alone: Widening  # from the checks alone
    checked: Mask

    @property
    def allowed_for(self) -> Mask:
        return self.checked | (self.trusting.low < self.trusting.high)

    def lower(self, centre: Floats, bound: Floats) -> Floats:
        """The lower bound of the truth, from the labels' figure and its lower bound."""
        return np.maximum(self.trusting.lower(centre, bound), self.alone.lower(centre, bound))

    def upper(self, centre: Floats, bound: Floats) -> Floats:
        """The upper bound of the truth, from the labels' figure and its upper bound."""
        return np.minimum(self.trusting.upper(centre, bound), self.alone.upper(centre, bound))

    def without_trust(self) -> "JudgeError":
        """What the checks show by themselves."""
        return self._replace(trusting=self.alone)

    def pooled(self, weights: Floats) -> "JudgeError":
        """Of weighted sums of cells. A trusted judge errs alike for all models in a language, or never."""
        return JudgeError(
            (weights * self.shift).sum(axis=CELLS),
            _pooled(self.trusting, weights, alike=True),
            _pooled(self.alone, weights, alike=False),
            (self.checked & (weights != 0)).any(axis=CELLS),
        )


def _pooled(cells: Widening, weights: Floats, *, alike: bool) -> Widening:
    ends = np.stack([weights * cells.low, weights * cells.high])
    if alike:
        ends = ends.sum(axis=-2, keepdims=True)
    margins = weights * -cells.margin_low, weights * cells.margin_high
    return Widening(
        np.minimum(ends, 0).sum(axis=(0, *CELLS)),
        np.maximum(ends, 0).sum(axis=(0, *CELLS)),
        -np.minimum(*margins).sum(axis=CELLS),
        np.maximum(*margins).sum(axis=CELLS),
    )


def scorecard_limits(study: Study, metric: Metric) -> Floats:
    """Language x 2: on the share of events that are missed, and of other replies that raise an alarm."""
    known = (study.judge.known_error or {}) if metric != "score" else {}
    rates = (known[tag].rates.get(metric) if tag in known else None for tag in study.languages)
    return np.array([(each.misses, each.false_alarms) if each else (0, 0) for each in rates], float)


class CheckedVerdicts:
    """One metric's verdicts, with what people and a stronger judge say of them."""

    def __init__(self, checks: Checks, metric: Metric, people_only: bool) -> None:
        panel = checks.panel
        self._outcomes = outcomes = panel.outcomes[metric]
        self._limits = scorecard_limits(panel.study, metric)
        self.strata = checks.strata[outcomes.kind]
        self._group = (outcomes.own == 1) * len(self.strata.label) + self.strata.of

        answers, offered = _answers(checks, outcomes, by_judge=False)
        if not people_only:
            stronger, asked = _answers(checks, outcomes, by_judge=True)
            # Where people contradict the stronger judge, only they count.
            asked &= self._by_reply(self._count(np.abs(answers - stronger) > 0.5)) == 0
            answers = fill(answers, only(asked, stronger))
            offered |= asked
        overridden = panel.where(pl.col("overridden"), outcomes.kind)
        offered &= ~np.isnan(outcomes.own) & ~(overridden & np.isnan(answers))
        self._known = np.where(overridden, outcomes.values, only(offered, answers))
        self._unread = ~np.isnan(outcomes.own) & ~offered & ~overridden
        self._skipped = offered & np.isnan(self._known)

        # A draw leaves out the replies that had been overridden by then.
        not_drawn = np.isnan(panel.array(pl.col("doubtful"), outcomes.kind)) & panel.has("doubtful")
        self.sample = self._sample(offered, overridden & ~offered & ~not_drawn)
        self._answered = (self.sample.read > self.sample.skipped).any(axis=STRATA)
        self.read = np.asarray(self._answered | ~self.sample.unread.any(axis=STRATA))  # or none is left

    def _sample(self, offered: Mask, overridden_since: Mask) -> Sample:
        """Model x language x (misses, false alarms) x stratum."""
        errors = fill(np.abs(self._known - self._outcomes.own), 0)
        unread = self._count(self._unread)
        read = self._count(offered)
        wrong = self._count(errors * offered)
        # The sample also stands for replies that were overridden after its draw: do not mend those twice.
        expected = ratio(wrong, read, 0) * (unread + self._count(overridden_since))
        left = expected - self._count(errors * overridden_since)
        wrong = np.where(unread > 0, read * ratio(left, unread, 0).clip(0, 1), wrong).round(9)
        return Sample(unread, read, wrong, self._count(self._skipped))

    def corrected(self, outcomes: Outcomes, *, borrowing: bool = False) -> Outcomes:
        """With each checked reply's answer, and each unread one's chance. `outcomes` may be a subset."""
        if not self.sample.read.any():
            return outcomes
        wrong = self._by_reply(self._borrowed_shares() if borrowing else self.sample.share) * self._unread
        values = fill(self._known, np.abs(self._outcomes.values - wrong))
        return replace(outcomes, values=_on(outcomes, values))

    def behind(self, outcomes: Outcomes, *, gaps: bool) -> tuple[Sample, Floats]:
        """What each cell's gap or rate rests on, and the effect of one error on it.

        The groups are the misses and false alarms in its language, and for a gap those in its partner.
        """
        counted = outcomes.counted(gaps=gaps)
        group, unread, skipped = (_on(outcomes, rows) for rows in (self._group, self._unread, self._skipped))
        samples = [
            np.broadcast_arrays(
                self._count(unread[:, at] & counted, group[:, at]),
                self.sample.read[:, at],
                self.sample.wrong[:, at],
                self._count(skipped[:, at] & counted, group[:, at]),
            )
            for at in _sides(outcomes, gaps)
        ]
        effect = direction(outcomes.metric) * np.concatenate([_EFFECT, -_EFFECT]) if gaps else _EFFECT
        return Sample(*np.concatenate(samples, axis=-2)), ratio(effect, counted.sum(-1, keepdims=True), 0)

    def error(self, outcomes: Outcomes, level: float, *, gaps: bool) -> JudgeError:
        """Of each cell's gap or rate."""
        tail = (1 - level) / 2
        sample, effect = self.behind(outcomes, gaps=gaps)
        moved = self.corrected(outcomes, borrowing=True)
        shift = moved.gaps.means - outcomes.gaps.means if gaps else moved.rates.means - outcomes.rates.means
        trusting = widening(sample, effect, tail, self._allowance(outcomes, gaps, sample, tail))
        checked = self._answered | (fill(shift, 0) != 0)
        return JudgeError(fill(shift, 0), trusting, widening(sample, effect, tail), checked)

    def _allowance(self, outcomes: Outcomes, gaps: bool, sample: Sample, tail: float) -> Floats:
        """The most errors that each group is taken to have; no limit where its own check shows more."""
        shown, bound = self._error_rates(tail)
        # Where all models' checks show more errors than the scorecard, their upper bound takes its place.
        raised = np.where(shown > self._limits, bound, 0)
        # Errors that were found on one side of a gap speak against an unchecked other side too.
        unchecked = self.sample.read.sum(axis=(0, -1)) == 0
        claimed, allowed = [], []
        for own, other in zip(_sides(outcomes, gaps), reversed(_sides(outcomes, gaps)), strict=True):
            rates = mean(only(outcomes.counted(gaps=gaps), outcomes.own[:, own]))
            found = np.maximum(raised[own], raised[other] * unchecked[own])
            claimed.append(_shares_wrong(rates, self._limits[own]))
            allowed.append(_shares_wrong(rates, np.maximum(self._limits[own], found)))
        unanswered = (sample.unread + sample.skipped).sum(axis=-1)
        contradicted = (sample.unread * sample.share).sum(axis=-1) > np.dstack(claimed) * unanswered
        return np.where(contradicted, np.inf, np.dstack(allowed) * unanswered)

    def _error_rates(self, tail: float = 0.5) -> tuple[Floats, Floats]:
        """What all models' checks show, in the terms of `scorecard_limits`; and its upper bound."""
        unread, read, wrong, _ = (part.sum(axis=0) for part in self.sample)
        value, _, high = np.add(Sample(unread, read, wrong, 0 * read).errors(tail), wrong.sum(axis=-1))
        rightly_the_other = ((unread + read).sum(axis=-1) - value)[:, ::-1]
        return ratio(value, value + rightly_the_other, 0), ratio(high, high + rightly_the_other, 0)

    def _borrowed_shares(self) -> Floats:
        """A model with few labels in a stratum borrows from the others', for its value only.

        The judge is taken to misread a given kind of reply equally often for all (Rogan and Gladen 1978).
        """
        _, read, wrong, _ = self.sample
        misses, false_alarms = self._error_rates()[0].T
        power = 1 - misses - false_alarms
        judged = fill(mean(self._outcomes.own), 0)
        overall = judged.mean(axis=0)
        true = ratio(overall - false_alarms, power, 0) + (judged - overall) / np.maximum(power, _LEAST_POWER)
        missed = misses * true.clip(0, 1)
        shares = ratio(missed, 1 - judged, 0), ratio(judged - true.clip(0, 1) + missed, judged, 0)
        expected = np.stack(shares, axis=-1).clip(0, 1)[..., None]
        borrowed = np.clip(_ENOUGH_TO_STAND_ALONE - read, 0, read.sum(axis=0) - read)
        return ratio(wrong + borrowed * expected, read + borrowed, 0)

    def _by_reply(self, by_stratum: Floats) -> Floats:
        return np.take_along_axis(by_stratum.reshape(*by_stratum.shape[:2], -1), self._group, axis=-1)

    def _count(self, rows: Floats | Mask, group: Counts | None = None) -> Floats:
        strata = len(self.strata.label)
        sums = count_by(self._group if group is None else group, 2 * strata, rows)
        return sums.reshape(*sums.shape[:2], 2, strata)


def _answers(checks: Checks, outcomes: Outcomes, *, by_judge: bool) -> tuple[Floats, Mask]:
    """Each reply's value by the check, or NaN; and the replies that were offered to a checker."""
    question, event = question_of(outcomes.metric)
    votes, offered = checks.answers(outcomes.kind, question, by_judge=by_judge)
    answered = votes.any(axis=-1)
    # A checker who was never asked this question has skipped nothing.
    return only(answered, votes[..., event]), offered & answered.any()


def _sides(outcomes: Outcomes, gaps: bool) -> list[slice | list[int]]:
    """The languages on each side of a figure: its own, and for a gap its partner."""
    return [slice(None), outcomes.partners] if gaps else [slice(None)]


def _shares_wrong(rates: Floats, limits: Floats) -> Floats:
    """From limits on misses and false alarms to the most of each verdict that can be wrong."""
    down, up = possible_shift(rates, limits[:, 0], limits[:, 1])
    return fill(np.stack([ratio(up, 1 - rates, 0), ratio(-down, rates, 0)], axis=-1), 0)


def _on(outcomes: Outcomes, rows: NDArray[Any]) -> NDArray[Any]:
    """Of an array over all the prompts, the part that `outcomes` has."""
    if outcomes.prompts.height == rows.shape[-1]:
        return rows
    return rows.take(outcomes.prompts["prompt_at"].to_numpy(), axis=-1)
