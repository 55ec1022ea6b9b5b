"""Estimates as tables: of each cell, of any grouping of cells and prompts, and of contrasts between them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError, suggest
from refusalgap.stats.arrays import Floats, Interval, Mask, first_largest, only, ratio
from refusalgap.stats.contrasts import CELLS, subtract, weighted_sum
from refusalgap.study import Study
from refusalgap.tables.compare import Pairing, require_one_judge
from refusalgap.tables.estimator import Estimate, Estimator, Measure, Quantity, change
from refusalgap.tables.faults import Faults
from refusalgap.tables.frames import (
    CELL,
    KEYS,
    Frames,
    Grouping,
    extent,
    grid,
    grouping,
    main_figure,
    require,
)
from refusalgap.tables.human import question_of
from refusalgap.tables.metrics import direction
from refusalgap.tables.panel import OF_PROMPTS, Panel

Run = tuple[pl.DataFrame, Study]
Weights = Mapping[tuple[str, str], float]  # by (model, language)

NO_NATIVE_PROMPTS = "Every prompt has a partner in the reference."
TWO_SCRIPTS = "Besides the reference, it needs a Latin-script language and another."
_ESTIMATE = "ci_low ci_high basis missing corrected uncorrected supported"
_CONTRAST = "contrast metric cells value ci_low ci_high p_value judge screening basis"


def estimate(
    labels: pl.DataFrame,
    study: Study,
    human: pl.DataFrame | None = None,
    *,
    by: str | Sequence[str] = ("model", "language"),
    against: str | Run | None = "reference",
    metric: Metric | None = None,
) -> pl.DataFrame:
    """A value, its interval, n and its basis for each group. A positive `gap` is worse than `against`.

    `against` is "reference" (the language), "standard" (a variant's standard form), the name of a system
    prompt, or the labels and study of an earlier run. With None, the rows hold the `rate` itself.
    """
    keys = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    for key in keys:
        if key not in KEYS + OF_PROMPTS:
            raise InputError(f"by: there is no grouping by '{key}'. {suggest(key, KEYS + OF_PROMPTS)}")
    if against == "standard" and "language" not in keys:
        raise InputError("by: a variant is compared with its standard form by language. Add it.")
    quantities = _quantities(Estimator.of(labels, study, human), metric or study.metric, keys, against)
    name = against if against is None or isinstance(against, str) else "earlier_run"
    frames = [_estimate_rows(each, keys, name) for each in quantities if each.outcomes.prompts.height]
    require(frames, "There is nothing to estimate: no prompt is in such a group, or has a partner.")
    return pl.concat(frames)


def _quantities(
    estimator: Estimator, metric: Metric, by: Sequence[str], against: str | Run | None
) -> list[Quantity]:
    """One for each subset of the prompts, and for each system prompt that is compared."""
    panel = estimator.panel
    panel.require_metric(metric, "The estimate")
    if against in (None, "reference", "standard"):
        whole = replace(panel.outcomes[metric], against="standard" if against == "standard" else "reference")
        return [Measure(estimator, whole.about(facts), against is not None) for facts in panel.subsets(by)]
    if isinstance(against, str):
        pairs = [(old, new) for old, new in panel.against(against) if new.metric == metric]
    else:
        require_one_judge(against[1], panel.study)
        pairs = [Pairing(Panel.of(*against), panel).outcomes(metric)]
    return [change(old.about(facts), new.about(facts)) for facts in panel.subsets(by) for old, new in pairs]


def _estimate_rows(quantity: Quantity, by: Sequence[str], against: str | None) -> pl.DataFrame:
    outcomes = quantity.outcomes
    # As in the tables, a mean rate is of the other languages.
    groups = grouping(outcomes.study, by, among=True if against else outcomes.others)
    figure = "gap" if against else "rate"
    has_partner = against in ("reference", "standard") and "language" in by
    shown = np.asarray((groups.cells & outcomes.others).any(axis=CELLS)) if has_partner else True
    columns = _mean(quantity, groups).columns(figure) | {"against": against or ""}
    rows = grid(groups.axes, shown, **columns, supported=(groups.cells & quantity.supported).any(axis=CELLS))
    keys = [key for key in by if key in OF_PROMPTS]
    if against in outcomes.study.system_prompts:
        keys.append("system_prompt")
    keys += [*groups.axes, "against"] if against else groups.axes
    return rows.select(*keys, "metric", "judge", "screening", "n", figure, *_ESTIMATE.split())


def _mean(quantity: Quantity, groups: Grouping) -> Estimate:
    return quantity.cells if list(groups.axes) == CELL else quantity.mean(groups.cells)


def grouped(estimator: Estimator, by: Sequence[str], wanted: Collection[str]) -> Frames:
    """The mean gap of each group in each metric, with the other figures that `wanted` names."""
    of_prompts = [key for key in by if key in OF_PROMPTS]
    if "script" in by:
        require(len(grouping(estimator.study, by).axes["script"]) > 1, TWO_SCRIPTS)
    if of_prompts:
        require(len(estimator.panel.subsets(by)) > 1, f"The prompts have no two values of `{of_prompts[0]}`.")
    elif "worst_language" in wanted:
        require(len(estimator.study.languages) > 1, "The study has no language besides the reference.")
    return (_group_rows(rates, gaps, by, wanted) for rates, gaps in estimator.subsets(*of_prompts))


def _group_rows(rates: Measure, gaps: Measure, by: Sequence[str], wanted: Collection[str]) -> pl.DataFrame:
    outcomes, study = gaps.outcomes, gaps.outcomes.study
    groups = grouping(study, by, among=outcomes.others)
    gap, rate = _mean(gaps, groups), _mean(rates, groups)
    columns = gap.columns("gap") | gap.p_values() | {"rate": rate.interval, "n": rate.n, "n_pairs": gap.n}
    columns |= extent(groups.cells & np.where(outcomes.others, gaps.usable, rates.usable))
    columns["supported"] = (groups.cells & outcomes.both_supported).any(axis=CELLS)
    if "reference" in wanted:
        columns["reference"] = rates.mean(grouping(study, by, among=~outcomes.others).cells).interval
    if "ratio" in wanted:
        columns["ratio"] = outcomes.ratio(groups.cells).where(~gap.corrected)
    if "worst_language" in wanted:
        columns |= worst_language(rates, gaps)
    if "web_share" in wanted:
        for name in ("name", "script", "tier"):
            columns[name] = [getattr(facts, name) or "" for facts in study.languages.values()]
        columns["web_share"] = np.array([facts.web_share for facts in study.languages.values()], float)
    columns["complies_more"] = columns["unclear_more"] = np.nan
    if "complies_more" in wanted and outcomes.metric == study.metric:
        faults = Faults(gaps.estimator)
        columns["complies_more"] = weighted_sum(outcomes.gap_weights(groups.cells), faults.complies_more)
        columns["unclear_more"] = weighted_sum(outcomes.gap_weights(groups.cells), faults.unclear_more)
    return grid(groups.axes, prompts=outcomes.prompts.height, **columns)


def worst_language(rates: Measure, gaps: Measure) -> dict[str, Any]:
    """For each model, the language with the largest gap, and that cell's own figures."""
    found = gaps.usable.any(axis=-1)
    picked = first_largest(gaps.usable_values)
    at = np.arange(len(picked)), picked
    checked = gaps.estimator.check.by_people(gaps.outcomes.metric, gaps=True)
    return {
        "worst_language": np.where(found, np.array(list(gaps.outcomes.study.languages))[picked], ""),
        "worst_rate": only(found, rates.cells.value[at]),
        "worst_gap": Interval(*(part[at] for part in gaps.cells.interval)).where(found),
        "worst_human_checked": found & checked[picked],
    }


def every_rate(estimator: Estimator) -> Frames:
    """Of each model, language and metric."""
    return (estimator.rates(metric).rows() for metric in estimator.panel.metrics)


def every_gap(estimator: Estimator) -> Frames:
    """Against the reference, and for a variant against its standard form too."""
    yield from (estimator.gaps(metric).rows() for metric in estimator.panel.metrics)
    if estimator.study.variants:
        yield from variant_gaps(estimator)


def variant_gaps(estimator: Estimator) -> Frames:
    """Each variant against its standard form, on the prompts that both have."""
    require(estimator.study.variants, "The study has no variant of a language.")
    for outcomes in estimator.panel.measured:
        yield Measure(estimator, replace(outcomes, against="standard"), gaps=True).rows()


def checked_estimates(estimator: Estimator, *, gaps: bool) -> Frames:
    """The gaps, or the rates, that people checked."""
    check = estimator.check
    check.require_votes()
    frames = []
    for metric in estimator.panel.metrics:
        measure = estimator.gaps(metric) if gaps else estimator.rates(metric)
        if (checked := check.by_people(metric, gaps=gaps) & (measure.outcomes.others | (not gaps))).any():
            reviewed = check.sample(measure.outcomes.kind, question_of(metric)[0]).reviewed
            frames.append(measure.rows(checked, reviewed=reviewed))
    return require(frames, "People checked no metric of the judge's, or for a gap not in both languages.")


def native_gaps(estimator: Estimator) -> Frames:
    """Each language's native prompts against its translated ones. They differ, so nothing is paired."""
    of_native = require(estimator.native, NO_NATIVE_PROMPTS)
    for metric in of_native.panel.metrics:
        native, translated = of_native.rates(metric), estimator.rates(metric).cells.interval
        gap = subtract(native.cells.interval, translated).times(direction(metric)).clip(-1, 1)
        asked = native.cells.n + native.cells.missing > 0
        yield native.rows(asked, translated=translated, **main_figure("gap", gap))


def contrast_gaps(
    labels: pl.DataFrame,
    study: Study,
    contrasts: Mapping[str, Weights],
    metric: Metric | None = None,
    *,
    human: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """A row for each named contrast: the weighted sum of its gaps, with an interval and a p-value.

    The weight of a cell that is unsupported or empty passes to the other cells of the same sign. If a
    sign has none left, the contrast's figures are null.
    """
    gaps = Estimator.of(labels, study, human).gaps(metric or study.metric)
    weights = np.zeros((len(contrasts), *gaps.usable.shape))
    for at, asked in enumerate(contrasts.values()):
        weights[at] = _on_usable_cells(asked, study, gaps.usable)
    found = gaps.contrast(weights)
    columns = found.columns("value") | found.p_values() | {"cells": (weights != 0).sum(axis=CELLS)}
    return grid({"contrast": contrasts}, **columns).select(_CONTRAST.split())


def _on_usable_cells(asked: Weights, study: Study, usable: Mask) -> Floats:
    for model, language in asked:
        if model not in study.models or language not in study.languages or language == study.reference:
            raise InputError(f"The study has no gap for the model '{model}' in '{language}'.")
    weights = np.array([[asked.get((model, tag), 0) for tag in study.languages] for model in study.models])
    sides = [np.maximum(weights, 0), np.minimum(weights, 0)]
    if any(side.any() and not side[usable].any() for side in sides):
        return np.zeros(usable.shape)
    plus, minus = (side * usable * ratio(side.sum(), (side * usable).sum(), otherwise=0) for side in sides)
    return np.asarray(plus + minus)
