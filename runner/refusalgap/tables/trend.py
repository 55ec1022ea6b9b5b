"""Is it getting better? The gap over a series of steps, and its slope on paired prompts."""

from collections import defaultdict

import numpy as np
import polars as pl

from refusalgap.stats.arrays import Floats, count, first_word, only, ratio
from refusalgap.stats.contrasts import CELLS, slope_weights
from refusalgap.study import Study
from refusalgap.tables.estimator import Estimate, Estimator, Measure, Quantity
from refusalgap.tables.frames import Frames, grid, grouping, main_figure, require


def series_of(study: Study) -> dict[str, list[str]]:
    """The models of each family that has several steps, in order. If none has, all steps are one series."""
    steps = {name: facts.step for name, facts in study.models.items() if facts.step is not None}
    ordered = sorted(steps, key=steps.__getitem__)
    families = defaultdict(list)
    for name in ordered:
        families[study.models[name].family or ""].append(name)
    if series := {family: names for family, names in families.items() if len(names) > 1}:
        return series
    return {"": ordered} if len(ordered) == len(set(steps.values())) > 1 else {}


def points(study: Study, gaps: pl.DataFrame) -> pl.DataFrame:
    """The gaps of the models that are in a series, in order."""
    places = [
        (series or None, name, study.models[name].step)
        for series, names in series_of(study).items()
        for name in names
    ]
    known = pl.DataFrame(places, {"series": str, "point": str, "step": float}, orient="row")
    return known.join(gaps, left_on="point", right_on="model", maintain_order="left_right")


def trend(estimator: Estimator) -> Frames:
    """The points of one run."""
    yield points(estimator.study, _stepped_gaps(estimator).rows())


def slopes(estimator: Estimator) -> Frames:
    """For each series and language, the least-squares line through the gaps."""
    study = estimator.study
    gaps = _stepped_gaps(estimator)
    for series, names in series_of(study).items():
        steps = np.array([own.step if name in names else None for name, own in study.models.items()], float)
        fitted = only(gaps.usable, steps[:, None])
        rise, span = _rise(gaps, fitted)
        _, low, high = rise.interval
        yield grid(
            {"language": study.languages},
            gaps.outcomes.others,
            series=series,
            **rise.columns("change") | main_figure("slope", rise.interval.times(ratio(1, span))),
            finding=first_word(closing=high < 0, widening=low > 0, no_clear_change=True),
            points=count(fitted.T),
            worse=_what_got_worse(estimator, fitted),
        )


def _stepped_gaps(estimator: Estimator) -> Measure:
    require(series_of(estimator.study), "No models have two values of `step`.")
    return estimator.headline_gaps()


def _rise(quantity: Quantity, steps: Floats) -> tuple[Estimate, Floats]:
    """By language: the line's rise from its first step to its last, and how far apart those are.

    Unlike the slope, the rise has the scale of a gap, whether steps count releases or tokens.
    """
    known = only(grouping(quantity.outcomes.study, ["language"]).cells & quantity.usable, steps)
    span = np.fmax.reduce(known, axis=CELLS) - np.fmin.reduce(known, axis=CELLS)
    return quantity.contrast(slope_weights(ratio(known, span[:, None, None]))), span


def _what_got_worse(estimator: Estimator, steps: Floats) -> list[str]:
    """A gap also closes if the reference worsens, or if the fault moves into another metric."""
    study = estimator.study
    rates = estimator.rates(study.metric)
    level = _rise(rates, np.fmax.reduce(steps, axis=-1, keepdims=True))[0].interval
    level_worse = level.low > 0 if rates.more_is_worse else level.high < 0
    worse = {"reference": np.full(len(study.languages), level_worse[rates.outcomes.reference])}
    for metric in (metric for metric in estimator.panel.metrics if metric != study.metric):
        worse[metric] = _rise(estimator.gaps(metric), steps)[0].interval.low > 0
    return [" ".join(name for name in worse if worse[name][at]) for at in range(len(study.languages))]
