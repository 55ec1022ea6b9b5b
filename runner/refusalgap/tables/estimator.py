"""The one estimator: a value, one interval, n and a basis for any rate, gap or change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from refusalgap.core.vocabulary import Basis, Metric
from refusalgap.stats.arrays import Counts, Floats, Interval, Mask, Words, count, fill, mean
from refusalgap.stats.contrasts import CELLS, Cells, mean_weights, prompts_in, weighted_sum
from refusalgap.stats.proportions import Multinomial, simultaneous_level
from refusalgap.stats.significance import at_level
from refusalgap.study import Study
from refusalgap.tables.frames import interval_columns
from refusalgap.tables.human import Checks
from refusalgap.tables.judge_error import BASES, Checked, JudgeError, at_its_word, basis_of
from refusalgap.tables.metrics import LEVEL_LIMITS, direction
from refusalgap.tables.outcomes import Outcomes, Trials
from refusalgap.tables.panel import Panels

ErrorAt = Callable[[float], JudgeError]  # by the level of the interval
BasisAt = Callable[[float | None], Counts]  # a place in BASES, by the limit; None for the study's own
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
    error_at: ErrorAt
    basis_at: BasisAt
    one_language: Mask | bool = True  # and so one of many chances to find something

    @cached_property
    def error(self) -> JudgeError:
        return self.error_at(self.quantity.level)

    @cached_property
    def value(self) -> Floats:
        return np.clip(self.labelled + self.error.shift, self.least.lowest, self.least.highest)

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
        bounds = Interval(np.clip(self.value, low, high), low, high)
        return bounds.clip(self.least.lowest, self.least.highest).where(~np.isnan(self.value))

    @cached_property
    def p_value(self) -> Floats:
        """Against zero, with the same allowances as the interval. No test allows for a check's sample."""
        allowed = self.error.trusting
        above, below = self.least.mirrored.p_value(allowed.low), self.most.p_value(-allowed.high)
        untested = self.error.checked | np.isnan(self.value)
        return np.where(untested, np.nan, at_level(np.minimum(above, below), self.quantity.level))

    @property
    def p_adjusted(self) -> Floats:
        """Under 0.05 where the interval leaves out zero."""
        return np.minimum(self.p_value * np.where(self.one_language, self.quantity.languages, 1), 1)

    @property
    def basis(self) -> Words:
        return np.array(BASES)[self.basis_at(None)]

    @property
    def corrected(self) -> Mask:
        """By a check of the judge, or by people's overrides."""
        return (self.error.checked | ~np.isclose(self.labelled, self.own)) & ~np.isnan(self.value)

    @property
    def missing(self) -> Counts:
        return np.asarray(self.least.n.astype(int) - self.n)

    def columns(self, name: str, prefix: str = "") -> dict[str, Any]:
        """All that a table says of one estimate."""
        return {
            **self.quantity.outcomes.provenance(),
            "n": self.n,
            **interval_columns(name, self.interval, prefix),
            "basis": self.basis,
            "missing": self.missing,
            "corrected": self.corrected,
            "uncorrected": np.where(self.corrected, self.own, np.nan),
        }

    def with_prompts(self, prompts: ArrayLike) -> "Estimate":
        """What a study of this many prompts would give, if it showed the same proportions."""
        return replace(self, least=self.least.resized(prompts), most=self.most.resized(prompts))

    def sides(self, limit: float) -> tuple[Mask, Mask]:
        """Where the whole interval is within the limit, and where it is beyond."""
        _, low, high = self.interval
        return (high <= limit, low > limit) if self.quantity.more_is_worse else (low >= limit, high < limit)

    def claim(self, limit: float | None) -> Words:
        """The most that the interval shows: a side of the limit, or else a gap above zero, or nothing."""
        within, beyond = (False, False) if limit is None else self.sides(limit)
        worse = (self.interval.low > 0) & (self.least.lowest < 0)
        return np.select([within, beyond, worse], ["within", "beyond", "worse"], "")

    def on_checks_alone(self) -> "Estimate":
        """With no trust in any verdict that no check has read."""
        return replace(self, error_at=lambda level: self.error_at(level).without_trust())

    def _lower(self, level: float) -> Floats:
        return self.error_at(level).lower(self.least.mean, -self.least.mirrored.modified_upper_bound(level))

    def _upper(self, level: float) -> Floats:
        return self.error_at(level).upper(self.most.mean, self.most.modified_upper_bound(level))


class Quantity:
    """What is estimated, prompt by prompt. `scale` is 0 for a rate, and else the most that it can be."""

    def __init__(
        self,
        outcomes: Outcomes,
        trials: Trials,
        supported: Mask,
        scale: float,
        error_at: ErrorAt | None = None,
        basis_at: BasisAt | None = None,
    ) -> None:
        self.outcomes, self.supported = outcomes, supported
        self.more_is_worse = scale > 0 or direction(outcomes.metric) > 0
        self.level, self.languages = outcomes.study.level, int(supported.sum())
        self.adjusted_level = simultaneous_level(self.languages, self.level)
        self._present = ~np.isnan(trials.values)
        self._least = self._most = Cells(trials.least, scale > 0, scale=scale or 1)
        if (trials.least < trials.most).any():
            self._most = replace(self._least, values=trials.most)
        self.cells = Estimate(
            self,
            mean(trials.values),
            mean(trials.own),
            count(trials.values),
            self._least.each,
            self._most.each,
            cache(error_at or (lambda level: at_its_word(outcomes))),
            cache(basis_at or (lambda limit: basis_of(outcomes))),
        )
        self.usable: Mask = (self.cells.n > 0) & supported  # the cells that a mean or a finding may rest on

    @property
    def usable_values(self) -> Floats:
        return np.where(self.usable, self.cells.value, np.nan)

    def mean(self, groups: Mask) -> Estimate:
        """Each usable cell of a group (... x model x language) weighs the same."""
        return self.contrast(mean_weights(groups & self.usable))

    def contrast(self, weights: Floats) -> Estimate:
        """The weighted sums of the cells (... x model x language)."""
        cells, least = self.cells, self._least.sums(weights)
        # Where a weight is negative, the cell's largest value gives the smallest sum.
        if self._most is self._least:
            most = least
        elif (weights >= 0).all():
            most = self._most.sums(weights)
        else:
            least, most = self._signed_sums(weights, least)
        return Estimate(
            self,
            weighted_sum(weights, cells.labelled),
            weighted_sum(weights, cells.own),
            prompts_in(weights, self._present).sum(axis=-1),
            least,
            most,
            lambda level: cells.error_at(level)._replace(shift=self._shift).pooled(weights),
            lambda limit: np.where(weights != 0, cells.basis_at(None), cells.basis_at(None).max()).min(CELLS),
            weights.any(axis=CELLS[0]).sum(axis=-1) == 1,
        )

    @cached_property
    def _shift(self) -> Floats:
        """Of each cell as it is shown, which is never outside its interval."""
        cells = self.cells
        return (
            fill(cells.interval.value - cells.labelled, 0) if cells.error.shift.any() else cells.error.shift
        )

    def _signed_sums(self, weights: Floats, like: Multinomial) -> list[Multinomial]:
        both = replace(self._least, values=np.concatenate([self._least.values, self._most.values]))
        added, taken = np.maximum(weights, 0), np.minimum(weights, 0)
        sums = (both.sums(np.concatenate(order, axis=-2)) for order in ((added, taken), (taken, added)))
        return [replace(each, lowest=like.lowest, highest=like.highest) for each in sums]


def change(before: Outcomes, after: Outcomes) -> Quantity:
    """How much worse each cell's rate is than before, on the same prompts."""
    trials = after.trials().minus(before.trials()).times(direction(after.metric))
    return Quantity(after, trials, before.supported & after.supported, 1)


def gap_change(before: Outcomes, after: Outcomes) -> Quantity:
    """How much each cell's gap has grown."""
    trials = after.gap_trials().minus(before.gap_trials())
    return Quantity(after, trials, before.gap_supported & after.gap_supported, 2)


@dataclass(frozen=True)
class Measure:
    """One metric's rates and gaps, on all the prompts or on a subset."""

    outcomes: Outcomes
    checked: Checked

    @cached_property
    def rates(self) -> Quantity:
        plain, corrected = self.outcomes.trials(), self._corrected.trials()
        return self._quantity(plain, corrected, self.outcomes.supported, gaps=False)

    @cached_property
    def gaps(self) -> Quantity:
        plain = self.outcomes.gap_trials()
        corrected = plain if self._corrected is self.outcomes else self._corrected.gap_trials()
        return self._quantity(plain, corrected, self.outcomes.gap_supported, gaps=True)

    @cached_property
    def against_standard(self) -> "Measure":
        return replace(self, outcomes=replace(self.outcomes, against_standard=True))

    def cells(self, *, gaps: bool) -> Estimate:
        """The gap, or the rate, of each model and language."""
        return (self.gaps if gaps else self.rates).cells

    def on(self, basis: Basis) -> "Measure":
        """With only the checks that can give this basis."""
        return self._by_people if basis == "people" and "confirmed" in self.checked.checks.bases else self

    @cached_property
    def _by_people(self) -> "Measure":
        return replace(self, checked=self.checked.by_people)

    @cached_property
    def _corrected(self) -> Outcomes:
        return self.checked.corrected(self.outcomes)

    def _quantity(self, plain: Trials, corrected: Trials, supported: Mask, *, gaps: bool) -> Quantity:
        trials = plain._replace(least=corrected.least, most=corrected.most)
        error_at = partial(self.checked.error, self.outcomes, gaps=gaps)
        return Quantity(self.outcomes, trials, supported, gaps, error_at, partial(self._basis, gaps))

    def _basis(self, gaps: bool, limit: float | None) -> Counts:
        """The strongest check that shows as much by itself; if nothing is shown, that went into it."""
        study, basis = self.outcomes.study, basis_of(self.outcomes)
        if limit is None:
            limit = study.gap_limit if gaps else study.gate.get(_LIMIT_OF.get(self.outcomes.metric, ""))
        for name in self.checked.checks.bases if self.outcomes.metric != "score" else ():
            claim, measure = self.cells(gaps=gaps).claim(limit), self.on(name)
            alone, read = measure.cells(gaps=gaps).on_checks_alone().claim(limit), measure.checked.cells
            if gaps:
                read = read & read[:, self.outcomes.partners]
            # Short of a verdict, a figure rests on a check that has moved it.
            moved = (claim == "worse") & (measure.cells(gaps=gaps).error.shift != 0)
            supports = np.where(claim == "", read, (alone == claim) | (moved & read))
            basis = np.where(supports, np.maximum(basis, BASES.index(name)), basis)
        return basis


class Estimator:
    """A study's labels and the checks of them. Each estimate is computed once."""

    def __init__(self, panels: Panels, human: pl.DataFrame | None = None) -> None:
        self.panels, self.study, self.check = panels, panels.study, Checks(panels, human)
        self.native = Estimator(panels.native, human) if panels.native else None
        self._measures: dict[Metric, Measure] = {}
        self._split: tuple[Sequence[str], list[tuple[dict[str, str], Measure]]] = (), []

    @classmethod
    def of(cls, labels: pl.DataFrame, study: Study, human: pl.DataFrame | None = None) -> "Estimator":
        """`labels` follows LABEL_SCHEMA, and `human` HUMAN_SCHEMA."""
        return cls(Panels(labels, study), human)

    def measure(self, metric: Metric) -> Measure:
        """On all the prompts."""
        if metric not in self._measures:
            self._measures[metric] = Measure(self.panels.outcomes(metric), Checked(self.check, metric))
        return self._measures[metric]

    def measures(self) -> list[Measure]:
        """One for each metric that the primary judge gives."""
        return [self.measure(metric) for metric in self.panels.metrics()]

    def subsets(self, keys: Sequence[str]) -> list[tuple[dict[str, str], Measure]]:
        """Each metric on each subset of the prompts. Only the last split is kept, to save memory."""
        if not keys:
            return [({}, measure) for measure in self.measures()]
        if self._split[0] != keys:
            subsets = [
                (facts, Measure(outcomes, self.measure(outcomes.metric).checked))
                for facts in self.panels.subsets(keys)
                for outcomes in (whole.about(facts) for whole in self.panels.main_outcomes())
                if outcomes.prompts.height
            ]
            self._split = keys, subsets
        return self._split[1]
