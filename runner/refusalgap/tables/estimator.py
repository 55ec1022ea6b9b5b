"""The one estimator: a value, one interval, n and a basis for any rate, gap or change."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import Basis
from refusalgap.stats.arrays import Counts, Floats, Interval, Mask, Words, count, fill, first_word, mean, only
from refusalgap.stats.checks import Widening
from refusalgap.stats.contrasts import CELLS, Cells, mean_weights, prompts_in, weighted_sum
from refusalgap.stats.proportions import Multinomial, simultaneous_level
from refusalgap.stats.significance import at_level
from refusalgap.study import Study
from refusalgap.tables.frames import main_figure, require
from refusalgap.tables.human import Checks
from refusalgap.tables.judge_error import BASES, CheckedVerdicts, JudgeError, scorecard_limits
from refusalgap.tables.metrics import LEVEL_LIMITS, direction
from refusalgap.tables.outcomes import Outcomes, Trials
from refusalgap.tables.panel import Panel

_LIMIT_OF = {metric: name for name, metric in LEVEL_LIMITS.items()}


@dataclass(frozen=True)
class Estimate:
    """Of each cell, or of each group of cells."""

    quantity: "Quantity"
    labelled: Floats  # the plain mean of the labels
    own: Floats  # the same, with people's overrides undone
    n: Counts
    least: Multinomial  # with missing and cut rows filled in to make the figure as small as it can be
    most: Multinomial
    error_at: Callable[[float], JudgeError]  # by the level of the interval
    basis: Callable[[], Counts]  # a place in BASES
    one_language: Mask | bool = True  # and so one of many chances to find something

    @cached_property
    def error(self) -> JudgeError:
        return self.error_at(self.quantity.level)

    @property
    def value(self) -> Floats:
        return self.interval.value

    @cached_property
    def interval(self) -> Interval:
        """A pass needs every language to pass, so its bound is not adjusted for their number (Berger 1982).

        The bound that a fail rests on is adjusted, and so is a bound that would claim an improvement.
        """
        level, adjusted = self.quantity.level, self.quantity.adjusted_level
        low, high = self._lower(level), self._upper(level)
        if adjusted != level and np.any(self.one_language):
            if self.quantity.more_is_worse:
                low = np.where(self.one_language, self._lower(adjusted), low)
                if (improved := self.one_language & (high < 0)).any():
                    high = np.where(improved, np.minimum(self._upper(adjusted), 0), high)
            else:
                high = np.where(self.one_language, self._upper(adjusted), high)
        low, high = low.round(12), high.round(12)
        bounds = Interval(np.clip(self.labelled + self.error.shift, low, high), low, high)
        return bounds.clip(self.least.lowest, self.least.highest).where(~np.isnan(self.labelled))

    def _lower(self, level: float) -> Floats:
        return self.error_at(level).lower(self.least.mean, -self.least.mirrored.modified_upper_bound(level))

    def _upper(self, level: float) -> Floats:
        return self.error_at(level).upper(self.most.mean, self.most.modified_upper_bound(level))

    @property
    def corrected(self) -> Mask:
        """By a check of the judge, or by people's overrides."""
        return (self.error.checked | ~np.isclose(self.labelled, self.own)) & ~np.isnan(self.labelled)

    @property
    def missing(self) -> Counts:
        return np.asarray(self.least.n.astype(int) - self.n)

    def columns(self, name: str) -> dict[str, Any]:
        """All that a table says of one estimate, but for its test."""
        return {
            **self.quantity.outcomes.provenance,
            **main_figure(name, self.interval),
            "n": self.n,
            "basis": np.array(BASES)[self.basis()],
            "missing": self.missing,
            "corrected": self.corrected,
            "uncorrected": only(self.corrected, self.own),
        }

    def p_values(self) -> dict[str, Floats]:
        """Against zero, with the same allowances as the interval. No test allows for a check's sample.

        `p_adjusted` is under 0.05 where the interval leaves out zero.
        """
        allowed = self.error.trusting
        p_value = np.minimum(self.least.mirrored.p_value(allowed.low), self.most.p_value(-allowed.high))
        p_value = only(~self.error.checked & ~np.isnan(self.labelled), at_level(p_value, self.quantity.level))
        tests = np.where(self.one_language, self.quantity.languages, 1)
        return {"p_value": p_value, "p_adjusted": np.minimum(p_value * tests, 1)}

    def sides(self, limit: float) -> tuple[Mask, Mask]:
        """Where the whole interval is within the limit, and where it is beyond."""
        _, low, high = self.interval
        return (high <= limit, low > limit) if self.quantity.more_is_worse else (low >= limit, high < limit)

    def claim(self, limit: float | None) -> Words:
        """The most that the interval shows: a side of the limit, or else a gap above zero, or nothing."""
        within, beyond = (False, False) if limit is None else self.sides(limit)
        worse = (self.interval.low > 0) & (self.least.lowest < 0)
        return first_word(within=within, beyond=beyond, worse=worse)

    def on_checks_alone(self) -> "Estimate":
        """With no trust in any verdict that no check has read."""
        return replace(self, error_at=lambda level: self.error_at(level).without_trust())


class Quantity:
    """What is estimated, prompt by prompt, with the judge taken at its word.

    `scale` is 0 for a rate, and else the most that it can be.
    """

    def __init__(self, outcomes: Outcomes, trials: Trials, supported: Mask, scale: float) -> None:
        self.outcomes, self.supported = outcomes, supported
        self.more_is_worse = scale > 0 or direction(outcomes.metric) > 0
        self.level = outcomes.study.level
        self.languages = int(supported.sum())
        self.adjusted_level = simultaneous_level(self.languages, self.level)
        self._present = ~np.isnan(trials.values)
        self._least = self._most = Cells(trials.least, scale > 0, scale=scale or 1)
        if (trials.least < trials.most).any():
            self._most = replace(self._least, values=trials.most)
        plain = mean(trials.values), mean(trials.own), count(trials.values)
        extremes = self._least.each, self._most.each
        self.cells = Estimate(self, *plain, *extremes, cache(self._error_at), cache(self._basis))
        self.usable: Mask = (self.cells.n > 0) & supported  # the cells that a mean or a finding may rest on

    def _error_at(self, level: float) -> JudgeError:
        zeros = np.zeros(self.usable.shape)
        return JudgeError(zeros, Widening(*[zeros] * 4), Widening(*[zeros] * 4), zeros > 0)

    def _basis(self) -> Counts:
        return np.full(self.usable.shape, BASES.index(self.outcomes.study.judge.basis))

    @property
    def usable_values(self) -> Floats:
        return only(self.usable, self.cells.value)

    def mean(self, groups: Mask) -> Estimate:
        """Each usable cell of a group (... x model x language) weighs the same."""
        return self.contrast(mean_weights(groups & self.usable))

    def contrast(self, weights: Floats) -> Estimate:
        """The weighted sums of the cells (... x model x language)."""
        cells = self.cells
        # Each cell counts as it is shown, which is never outside its interval.
        shift = fill(cells.value - cells.labelled, 0) if cells.error.shift.any() else cells.error.shift
        return Estimate(
            self,
            weighted_sum(weights, cells.labelled),
            weighted_sum(weights, cells.own),
            prompts_in(weights, self._present).sum(axis=-1),
            *self._sums(weights),
            lambda level: cells.error_at(level)._replace(shift=shift).pooled(weights),
            lambda: np.where(weights != 0, cells.basis(), cells.basis().max()).min(CELLS),
            weights.any(axis=CELLS[0]).sum(axis=-1) == 1,
        )

    def _sums(self, weights: Floats) -> tuple[Multinomial, Multinomial]:
        """The least and the most. Where a weight is negative, a cell's largest value gives the least sum."""
        sums = self._least.sums(weights)
        if self._most is self._least:
            return sums, sums
        if (weights >= 0).all():
            return sums, self._most.sums(weights)
        both = replace(self._least, values=np.concatenate([self._least.values, self._most.values]))
        signs = np.maximum(weights, 0), np.minimum(weights, 0)
        least, most = (
            replace(both.sums(np.concatenate(order, axis=-2)), lowest=sums.lowest, highest=sums.highest)
            for order in (signs, signs[::-1])
        )
        return least, most


def change(before: Outcomes, after: Outcomes, *, gaps: bool = False) -> Quantity:
    """How much worse each cell's rate or gap is than before. One judge's error is on both sides of it."""
    old, new = before.trials(gaps=gaps), after.trials(gaps=gaps)
    if gaps:
        return Quantity(after, new.worse_than(old), before.gap_supported & after.gap_supported, 2)
    worsening = new.worse_than(old, direction(after.metric))
    return Quantity(after, worsening, before.supported & after.supported, 1)


class Measure(Quantity):
    """A metric's rate or gap, on all prompts or a subset, with what is known of the judge's error."""

    def __init__(
        self, estimator: "Estimator", outcomes: Outcomes, gaps: bool, people_only: bool = False
    ) -> None:
        self.estimator, self.outcomes, self.is_gap, self._people_only = estimator, outcomes, gaps, people_only
        self._checked_on = estimator.check.bases if outcomes.metric != "score" else []
        trials = outcomes.trials(gaps=gaps)
        if self._checked_on:
            corrected = self.verdicts.corrected(outcomes).trials(gaps=gaps)
            trials = trials._replace(least=corrected.least, most=corrected.most)
        super().__init__(outcomes, trials, outcomes.gap_supported if gaps else outcomes.supported, gaps)

    @property
    def verdicts(self) -> CheckedVerdicts:
        return self.estimator.verdicts(self.outcomes.metric, self._people_only)

    def on(self, basis: Basis) -> "Measure":
        """With only the checks that can give this basis."""
        return self._by_people if basis == "people" and "confirmed" in self._checked_on else self

    @cached_property
    def _by_people(self) -> "Measure":
        return Measure(self.estimator, self.outcomes, self.is_gap, people_only=True)

    def rows(self, shown: Mask | bool = True, /, **columns: Any) -> pl.DataFrame:
        """A row for each cell that has this figure, with how many of the reference's prompts it covers."""
        outcomes = self.outcomes
        own = self.cells.columns("gap" if self.is_gap else "rate") | {"value": self.cells.value}
        return outcomes.rows(
            shown & outcomes.others if self.is_gap else shown,
            covered=outcomes.counted(gaps=self.is_gap).sum(axis=-1),
            prompts=outcomes.sampled[:, [outcomes.reference]].sum(axis=-1),
            supported=self.supported,
            **own | columns,
        )

    def _error_at(self, level: float) -> JudgeError:
        if self._checked_on or scorecard_limits(self.outcomes.study, self.outcomes.metric).any():
            return self.verdicts.error(self.outcomes, level, gaps=self.is_gap)
        return super()._error_at(level)

    def _basis(self) -> Counts:
        """The strongest check that shows as much by itself; if nothing is shown, that went into it."""
        study = self.outcomes.study
        limit = study.gap_limit if self.is_gap else study.gate.get(_LIMIT_OF.get(self.outcomes.metric, ""))
        basis = super()._basis()
        for name in self._checked_on:
            checked = self.on(name)
            claim, alone = self.cells.claim(limit), checked.cells.on_checks_alone().claim(limit)
            read = checked.verdicts.read
            if self.is_gap:
                read = read & read[:, self.outcomes.partners]
            # Short of a verdict, a figure rests on a check that has moved it.
            moved = (claim == "worse") & (checked.cells.error.shift != 0)
            supports = np.where(claim == "", read, (alone == claim) | (moved & read))
            basis = np.where(supports, np.maximum(basis, BASES.index(name)), basis)
        return basis


class Estimator:
    """A study's labels and the checks of them. `rates(metric)` and `gaps(metric)` are each computed once."""

    def __init__(self, check: Checks) -> None:
        self.check, self.panel, self.study = check, check.panel, check.panel.study
        self.native = Estimator(check.native) if check.native else None
        self.verdicts = cache(partial(CheckedVerdicts, check))
        self.rates = cache(lambda metric: Measure(self, self.panel.outcomes[metric], gaps=False))
        self.gaps = cache(lambda metric: Measure(self, self.panel.outcomes[metric], gaps=True))
        self.subsets = lru_cache(maxsize=1)(self._subsets)  # only the last split is kept, to save memory

    @classmethod
    def of(cls, labels: pl.DataFrame, study: Study, human: pl.DataFrame | None = None) -> "Estimator":
        """`labels` follows LABEL_SCHEMA, and `human` HUMAN_SCHEMA."""
        return cls(Checks(Panel.of(labels, study), human))

    def headline_gaps(self) -> Measure:
        """In the study's metric. Raises LeftOut if there are none."""
        require(len(self.study.languages) > 1, "The study has no gap. Add a language besides the reference.")
        self.panel.require_metric(self.study.metric, "The study's gap")
        return self.gaps(self.study.metric)

    def _subsets(self, *keys: str) -> list[tuple[Measure, Measure]]:
        """The rates and the gaps of each metric, on each subset of the prompts."""
        if not keys:
            return [(self.rates(metric), self.gaps(metric)) for metric in self.panel.metrics]
        parts = (whole.about(facts) for facts in self.panel.subsets(keys) for whole in self.panel.measured)
        kept = (part for part in parts if part.prompts.height)
        return [(Measure(self, part, gaps=False), Measure(self, part, gaps=True)) for part in kept]
