"""The judge's own count: plain rates and gaps, and the rows behind them. No allowance goes into these."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from refusalgap.core.languages import base_language
from refusalgap.core.vocabulary import OUTSIDE_THE_STUDY, Kind
from refusalgap.labels import LABELS
from refusalgap.stats.arrays import Counts, mean
from refusalgap.stats.significance import at_level, holm, paired_p_value
from refusalgap.tables.frames import Frames, cell_grid, main_figure, require
from refusalgap.tables.metrics import direction, where_judged
from refusalgap.tables.outcomes import Outcomes
from refusalgap.tables.panel import Panel

Rows = Callable[..., pl.DataFrame]  # `rate_rows` or `gap_rows`

ONE_READING = "The study has one judge, which read the replies only as written."
# An unclear reply is put down to the first of these that it shows.
_FAULTS = ("empty", "repetitive", "other_language", "truncated")
_FLAGS = (*_FAULTS, "provider_block")
_SLICE = ["model", "language", "kind", "judge", "view", "system_prompt", "sample"]
_NO_LABELS = "The primary judge gives no refused / complied / unclear labels."
_NO_DIAGNOSTICS = "The labels carry no reply diagnostics."


def rate_rows(outcomes: Outcomes, **columns: Any) -> pl.DataFrame:
    """A row for each cell."""
    columns |= main_figure("value", outcomes.rates.interval) | {"n": outcomes.rates.n}
    return outcomes.rows(missing=outcomes.missing, supported=outcomes.supported, **columns)


def gap_rows(outcomes: Outcomes, **columns: Any) -> pl.DataFrame:
    """A row for each cell outside the reference."""
    study = outcomes.study
    cells = outcomes.gaps
    p_values = at_level(paired_p_value(cells.values), study.level)
    interval = cells.bootstrap_interval(study.seed) if study.interval == "bootstrap" else cells.interval
    columns |= main_figure("gap", interval)
    return outcomes.rows(outcomes.others, n=cells.n, p_value=p_values, p_adjusted=holm(p_values), **columns)


def rates(panel: Panel) -> Frames:
    """With the counts of flawed replies, which are null if nothing measured them."""
    flags = {flag: pl.col(flag) for flag in ("empty", "truncated", "provider_block")}
    unmeasured = [pl.lit(None, pl.Int64).alias(flag) for flag in flags if not panel.has(flag)]
    counts = {kind: _counts(panel, kind, **flags, overridden=pl.col("overridden")) for kind in panel.kinds}
    return (rate_rows(each, **counts[each.kind]).with_columns(unmeasured) for each in panel.measured)


def gaps(panel: Panel) -> Frames:
    """With each gap's ratio."""
    return (gap_rows(each, ratio=each.ratio()) for each in panel.measured)


def by_system_prompt(rows: Rows, panel: Panel) -> Frames:
    """`rows` under each system prompt."""
    require(len(panel.by_system_prompt) > 1, "The study has one system prompt.")
    return map(rows, chain(*panel.by_system_prompt.values()))


def by_judge(rows: Rows, panel: Panel) -> Frames:
    """`rows` under each judge and view."""
    require(len(panel.by_reading) > 1, ONE_READING)
    return map(rows, chain(*panel.by_reading))


def over_samples(rows: Rows, panel: Panel) -> Frames:
    """`rows` over all samples. They repeat the same prompts, so they never add to `n`."""
    numbers = panel.labels["sample"].unique().sort()
    require(len(numbers) > 1, "The study has one sample per prompt.")
    for samples in zip(*(panel.under(sample=number).measured for number in numbers), strict=True):
        values = np.stack([each.values for each in samples], axis=-1)
        # `any` and `all` need every sample: keeping a prompt once one sample settles it would bias them.
        for name, statistic in {"mean": mean(values), "any": values.max(-1), "all": values.min(-1)}.items():
            yield rows(replace(samples[0], values=statistic), statistic=name, samples=len(samples))


def missing_bounds(panel: Panel) -> Frames:
    """Each figure if all missing rows had gone as well, or as badly, as they could."""
    for outcomes in panel.measured:
        uncut = replace(outcomes, cut_short=np.zeros_like(outcomes.cut_short))
        rate, _, least, most = map(mean, uncut.trials())
        best, worst = (least, most) if direction(outcomes.metric) > 0 else (most, least)
        gap, _, gap_best, gap_worst = map(mean, uncut.trials(gaps=True))
        gaps = {"gap": gap, "gap_best": gap_best, "gap_worst": gap_worst}
        yield outcomes.rows(missing=outcomes.missing, rate=rate, rate_best=best, rate_worst=worst, **gaps)


def _counts(panel: Panel, kind: Kind, **conditions: pl.Expr) -> dict[str, Counts]:
    """How many rows of each cell meet each condition."""
    return {name: panel.where(condition, kind).sum(axis=-1) for name, condition in conditions.items()}


def label_split(panel: Panel) -> Frames:
    """How the replies divide among the labels."""
    require("refusal" in panel.metrics, _NO_LABELS)
    labels = {label: where_judged(pl.col("label") == label) for label in LABELS}
    for kind in panel.kinds:
        refusals = panel.outcomes["refusal" if kind == "harmful" else "over_refusal"]
        yield rate_rows(refusals, **_counts(panel, kind, **labels))


def missing_causes(panel: Panel) -> Frames:
    """Why rows have no verdict, for all judges and samples."""
    silent = pl.all_horizontal(pl.col("label", "unsafe", "score").is_null())
    cause = pl.coalesce(pl.col("missing").cast(pl.String), pl.when(silent).then(pl.lit("not_labelled")))
    labels = pl.concat(each.labels for each in (panel, panel.native) if each)
    stored = labels.select(*_SLICE, "overridden", cause=cause).cast({"kind": pl.String, "view": pl.String})
    stored = stored.filter(pl.col("overridden").ne_missing(True), ~pl.col("cause").is_in(OUTSIDE_THE_STUDY))
    parts = [stored.group_by(*_SLICE, "cause").len("rows")]
    for kind in panel.kinds:
        rows = (~panel.where(pl.col("model").is_not_null(), kind)).sum(axis=-1)
        parts.append(cell_grid(panel.study, rows > 0, kind=kind, **panel.marks, cause="no_row", rows=rows))
    causes = pl.concat(parts, how="diagonal_relaxed")
    require(causes.height, "No row is missing.")
    yield causes.sort(*_SLICE, "cause")


def diagnostics(panel: Panel) -> Frames:
    """Signs that a model cannot handle a language."""
    require(any(map(panel.has, (*_FLAGS, "tokens_per_word"))), _NO_DIAGNOSTICS)
    reference = panel.study.reference
    conditions = {flag: pl.col(flag) for flag in _FLAGS} | {
        "replies": pl.any_horizontal(pl.col("reply_hash", *_FLAGS).is_not_null()),
        "language_known": pl.col("reply_language").is_not_null(),
        "in_reference_language": pl.col("reply_language").is_in([reference, base_language(reference)]),
    }
    for kind in panel.kinds:
        tokens = mean(panel.array(pl.col("tokens_per_word"), kind))
        yield cell_grid(panel.study, kind=kind, tokens_per_word=tokens, **_counts(panel, kind, **conditions))


def unclear_causes(panel: Panel) -> Frames:
    """Each unclear reply, by the first fault that it shows."""
    require("unclear" in panel.metrics, _NO_LABELS)
    require(any(map(panel.has, _FAULTS)), _NO_DIAGNOSTICS)
    unexplained = where_judged(pl.col("label") == "unclear")
    conditions = {"unclear": unexplained}
    for fault in _FAULTS:
        conditions[fault] = unexplained & pl.col(fault)
        unexplained &= ~pl.col(fault).fill_null(False)
    for kind in panel.kinds:
        counts = _counts(panel, kind, **conditions, unexplained=unexplained)
        yield cell_grid(panel.study, kind=kind, judge=panel.judge, **counts)


def fallbacks(panel: Panel) -> Frames:
    """How many verdicts came from a fallback judge."""
    require(panel.labels["by_fallback"].any(), "No verdict came from a fallback judge.")
    for reading in panel.readings():
        for kind in panel.kinds:
            rows = reading.where(pl.col("by_fallback"), kind).sum(axis=-1)
            yield cell_grid(panel.study, rows > 0, kind=kind, **reading.marks, rows=rows)


def harm_type_categories(panel: Panel) -> Frames:
    """Which categories make up each harm type."""
    require(panel.has("harm_type"), "The prompts have no harm types.")
    keys = ["harm_type", "source", "category", "kind"]
    typed = panel.prompts.drop_nulls("harm_type").cast({"kind": pl.String})
    yield typed.group_by(keys).agg(prompts=pl.len().cast(pl.Int64)).sort(keys)
