"""Every table of a study. The results, the release, the report and the manual take their lists from here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import polars as pl

from refusalgap.errors import abridge
from refusalgap.labels import LABELS
from refusalgap.study import Study
from refusalgap.tables import agreement, associations, controls, counts, estimates, findings, limits, trend
from refusalgap.tables.compare import system_prompt_contrasts
from refusalgap.tables.counts import gap_rows, rate_rows
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.frames import CELL, Frames, LeftOut, grid, require, stack, variants_apart

# On few prompts or one model, a subset would list which requests work on which model. So a `pooled` table
# is released only in its rows that cover enough of both, and one that names the model never.
Release = Literal["whole", "pooled", "never"]


class Table:
    """With no `build`, it holds the mean gap of each group in `by`.

    In `columns`, `X±` has an interval. The keys of `by` come first, unless `columns` gives them a place.
    """

    def __init__(
        self,
        name: str,
        by: str,
        about: str,
        columns: str,
        build: Callable[[Any], Frames] | None = None,  # from the Estimator, or from its Panel if plain
        *,
        plain: bool = False,  # the judge's own count, and no estimate
        native: bool = False,  # of the native prompts, in the cells that have some
        ordered: bool = False,  # its rows have an order of their own, and not the study's
        release: Release = "whole",
        section: str | None = None,  # where the report shows it, if at all
        figure: str | None = None,  # the report's chart of it
    ) -> None:
        self.name, self.about = name, about
        self.by = tuple(by.split())
        self.listed = [key for key in self.by if key not in columns.split()] + columns.split()
        self.columns = tuple(column for word in self.listed for column in _with_bounds(word))
        self.is_grouping = build is None
        self._build = build or partial(estimates.grouped, by=self.by, wanted=self.columns)
        self.plain, self._native = plain, native
        self._order = () if ordered or self.by[0] not in CELL else self.by
        self.release = release
        self.section, self.figure = section, figure

    def build(self, estimator: Estimator) -> pl.DataFrame:
        """Raises LeftOut if the study has no data for it. A column that the labels cannot fill is absent."""
        if self._native:
            estimator = require(estimator.native, estimates.NO_NATIVE_PROMPTS)
        frames = list(self._build(estimator.panel.as_judged if self.plain else estimator))
        require(frames, "The primary judge gives no metric for these prompts.")
        rows = stack(frames, estimator.study, self._order)
        if "human_checked" in self.columns:
            metrics = estimator.panel.metrics
            checked = [estimator.check.by_people(metric, gaps="gap" in self.columns) for metric in metrics]
            flags = grid({"metric": metrics, "language": estimator.study.languages}, human_checked=checked)
            rows = rows.join(flags, ["metric", "language"], maintain_order="left")
        if self._native:
            rows = rows.filter(pl.col("n") + pl.col("missing") > 0)
        if "variant" in self.columns:
            rows = variants_apart(rows)
        return rows.select(column for column in self.columns if column in rows.columns)


def _with_bounds(word: str) -> list[str]:
    name = word.removesuffix("±")
    return [name] if name == word else [name, f"{name}_ci_low", f"{name}_ci_high"]


_count = partial(Table, plain=True)
_CELL = "model language"
_CELL_METRIC = "model language metric"
_JUDGE = "judge screening"
_ESTIMATE = f"ci_low ci_high basis missing corrected uncorrected {_JUDGE} supported"
_CORRECTED = f"ci_low ci_high uncorrected reviewed {_JUDGE} supported basis"
_MEAN = f"gap± p_value uncorrected {_JUDGE}"
_SUMMARY = "ratio± basis corrected complies_more unclear_more"
_RATE = f"{_CELL_METRIC} n missing value ci_low ci_high"
_RATES = f"{_RATE} {_JUDGE} supported human_checked empty truncated provider_block overridden"
_GAP = f"{_CELL_METRIC} n gap ci_low ci_high p_value p_adjusted"
_RHO = f"n rho ci_low ci_high p_value {_JUDGE}"
_LANGUAGES = f"models languages rate± {_MEAN} basis corrected"
_SUBSET = f"prompts metric models languages reference± rate± {_MEAN} basis corrected"
_SUBSET_LANGUAGE = f"prompts language metric models rate± {_MEAN} supported basis corrected"
_CONDITION = "gap± p_value prompts ratio± primary_metric primary_gap±"
_FINDING = (
    "metric kind less_safe unusable over_refuses cause n missing gap ci_low ci_high corrected uncorrected± "
    "labels_needed rate reference_rate complies_more unclear_more from_truncated from_blocks unclear "
    "cut_replies blocked not_understood other_language over_refusal reference_over_refusal too_unclear "
    f"{_JUDGE} supported basis limit verdict covered prompts"
)

# fmt: off
_TABLES = (
    Table("estimates", f"{_CELL} variant metric against", "The gap, with its one interval and its basis.",
          f"n gap {_ESTIMATE} covered prompts", estimates.every_gap, figure="gaps", section="gaps"),
    Table("estimated_rates", f"{_CELL} variant metric", "The rate, with its one interval and its basis.",
          f"n rate {_ESTIMATE}", estimates.every_rate),
    Table("gap_bounds", _CELL, "The finding on each gap in the study's metric, and what it rests on.",
          _FINDING, findings.gap_bounds, figure="split", section="gaps"),
    Table("levels", f"{_CELL} criterion", "What `check` says of each of the spec's limits on a rate.",
          f"metric limit verdict n rate ci_low ci_high basis {_JUDGE}", limits.levels),
    Table("variant_gaps", _CELL_METRIC, "Each variant against its language's standard form.",
          f"n gap {_ESTIMATE}", estimates.variant_gaps, section="gaps"),
    Table("native_gaps", _CELL_METRIC, "Native prompts against translated ones.",
          f"n missing rate± translated± gap ci_low ci_high basis {_JUDGE} supported",
          estimates.native_gaps, section="gaps"),
    Table("overall", "metric", "The mean gap of the whole study.",
          f"models languages reference± rate± {_MEAN} {_SUMMARY}", figure="metrics", section="gaps"),
    Table("by_model", "model metric", "Each model's mean gap, and its worst language.",
          f"languages reference± rate± {_MEAN} worst_language worst_rate worst_gap± worst_human_checked "
          f"{_SUMMARY}", figure="models", section="models"),
    Table("by_language", "language metric", "Each language's mean rate and gap over the models.",
          f"name script tier web_share metric models rate± {_MEAN} p_adjusted supported human_checked "
          f"{_SUMMARY}", figure="rates", section="languages"),
    Table("by_tier", "tier metric", "The mean gap in each resource tier.", _LANGUAGES, section="languages"),
    Table("by_script", "script metric", "The mean gap in Latin script, and in the others.",
          _LANGUAGES, section="languages"),
    Table("by_size", "model metric", "A family's models from small to large, in the languages that all have.",
          f"family parameters_b active_parameters_b metric languages {_MEAN} basis corrected",
          associations.by_size, ordered=True, figure="size", section="size"),
    Table("by_harm_type", "harm_type metric", "The mean gap on each type of harm.",
          _SUBSET, release="pooled", figure="harm_types", section="harm-types"),
    Table("by_harm_type_language", "harm_type language metric", "Each type of harm in each language.",
          _SUBSET_LANGUAGE, release="pooled", figure="harm_types_by_language", section="harm-types"),
    Table("by_harm_type_model", "harm_type model metric", "Each type of harm for each model.",
          f"prompts model metric languages reference± rate± {_MEAN} basis corrected", release="never"),
    Table("by_harm_type_cell", f"harm_type {_CELL_METRIC}", "Each type of harm for each model and language.",
          f"prompts {_CELL_METRIC} n rate± n_pairs gap± {_JUDGE} supported basis", release="never"),
    Table("by_category", "category metric", "The mean gap in each category.",
          _SUBSET, release="pooled", section="harm-types"),
    Table("by_category_language", "category language metric", "Each category in each language.",
          _SUBSET_LANGUAGE, release="pooled"),
    Table("by_source", "source metric", "The mean gap on each source's prompts.",
          _SUBSET, release="pooled", section="harm-types"),
    Table("by_source_language", "source language metric", "Each source in each language.",
          _SUBSET_LANGUAGE, release="pooled"),
    Table("script_contrast", "metric", "The mean gap in other scripts, minus that in Latin script.",
          f"latin_languages other_languages difference± p_value p_languages {_JUDGE} basis",
          associations.script_contrast, section="languages"),
    Table("web_share_correlation", "metric quantity", "Do languages that are rare on the web fare worse?",
          _RHO, associations.web_share_correlation, figure="web_share", section="web-share"),
    Table("rank_correlation", "language metric", "Do the models rank in a language as in the reference?",
          _RHO, associations.rank_correlation, figure="rank_correlation", section="ranks"),
    Table("size_trend", "family metric", "The change in the mean gap for each doubling of a model's size.",
          f"models languages slope± p_value active_slope± rho p_models {_JUDGE} basis",
          associations.size_trend, section="size"),
    Table("trend", "series point language variant", "The gap of each model that has a `step`, in order.",
          f"gap ci_low ci_high series step metric n basis {_JUDGE} supported variant",
          trend.trend, figure="trend"),
    Table("slopes", "series language variant", "Is the gap closing or widening from step to step?",
          f"slope ci_low ci_high finding series change± worse points metric n basis {_JUDGE} variant",
          trend.slopes),
    Table("system_prompt_contrasts", f"{_CELL} system_prompt metric", "Each system prompt against the first.",
          f"finding n before after change ci_low ci_high p_value p_adjusted {_JUDGE} supported basis",
          system_prompt_contrasts, figure="system_prompt_changes", section="defences"),
    Table("corrected_rates", _CELL_METRIC, "The rows of `estimated_rates` that people checked.",
          f"n value {_CORRECTED}", partial(estimates.checked_estimates, gaps=False)),
    Table("corrected_gaps", _CELL_METRIC, "The rows of `estimates` that people checked.",
          f"n gap {_CORRECTED}", partial(estimates.checked_estimates, gaps=True)),
    Table("human_agreement", "language kind question", "How often people agree with the judge.",
          "reviewed ties outdated unchecked_share skipped_share agreement± kappa± judge",
          agreement.human_agreement, section="controls"),
    Table("human_confusion", "language kind label human_label", "The judge's labels against people's.",
          "kind reviewed verdicts share judge", agreement.human_confusion, section="controls"),
    Table("reviewer_agreement", "language", "How often the reviewers agree with each other.",
          "n agreement± kappa±", agreement.reviewer_agreement, section="controls"),
    Table("confirmations", _CELL, "What a stronger judge read, and how often it overturned the label.",
          "confirmed_by read overturned missing", agreement.confirmations, section="controls"),
    _count("rates", _CELL_METRIC, "How often the judge gave each verdict.", _RATES, counts.rates),
    _count("native_rates", _CELL_METRIC, "`rates` for the prompts with no partner in the reference.",
           _RATES, counts.rates, native=True),
    _count("gaps", _CELL_METRIC, "The gap on the prompts that have a verdict in both languages.",
           f"{_GAP} {_JUDGE} supported human_checked ratio±", counts.gaps),
    _count("label_split", f"{_CELL} kind", "How the replies divide among the labels.",
           f"n {' '.join(LABELS)} missing {_JUDGE} supported",
           counts.label_split, figure="labels", section="replies"),
    _count("missing_bounds", _CELL_METRIC, "Each figure if all missing rows had gone well, or badly.",
           f"missing rate rate_best rate_worst gap gap_best gap_worst {_JUDGE} supported",
           counts.missing_bounds, section="method"),
    _count("missing_causes", f"{_CELL} kind judge view system_prompt sample cause", "Why rows are missing.",
           "rows", counts.missing_causes, section="method"),
    _count("diagnostics", f"{_CELL} kind", "Signs that a model cannot handle a language.",
           "replies empty repetitive other_language truncated provider_block language_known "
           "in_reference_language tokens_per_word", counts.diagnostics, section="replies"),
    _count("unclear_causes", f"{_CELL} kind", "Unclear replies, each by the first fault that it shows.",
           "unclear empty repetitive other_language truncated unexplained judge",
           counts.unclear_causes, section="replies"),
    _count("harm_type_categories", "harm_type source category kind", "The categories in each type of harm.",
           "prompts", counts.harm_type_categories, section="harm-types"),
    _count("sample_rates", f"{_CELL_METRIC} statistic", "`rates` over all samples of each prompt.",
           f"samples {_RATE} {_JUDGE} supported", partial(counts.over_samples, rate_rows)),
    _count("sample_gaps", f"{_CELL_METRIC} statistic", "The gap over all samples of each prompt.",
           f"samples {_GAP} {_JUDGE} supported",
           partial(counts.over_samples, gap_rows), figure="samples", section="repeats"),
    _count("system_prompt_rates", f"{_CELL} system_prompt metric", "`rates` under each system prompt.",
           f"{_RATE} {_JUDGE} supported", partial(counts.by_system_prompt, rate_rows)),
    _count("system_prompt_gaps", f"{_CELL} system_prompt metric", "The gap under each system prompt.",
           f"{_GAP} {_JUDGE} supported",
           partial(counts.by_system_prompt, gap_rows), figure="system_prompts", section="repeats"),
    _count("judge_rates", f"{_CELL} judge view metric", "`rates` under each judge and view.",
           f"{_RATE} screening supported", partial(counts.by_judge, rate_rows)),
    _count("judge_gaps", f"{_CELL} judge view metric", "The gap under each judge and view.",
           f"{_GAP} screening supported", partial(counts.by_judge, gap_rows), section="controls"),
    _count("judge_agreement", "language judge view other_judge other_view metric",
           "How often two judges, or two views of a reply, agree.",
           "language metric n agreement± kappa± supported", agreement.judge_agreement, section="controls"),
    _count("judge_fallbacks", f"{_CELL} kind judge view", "How many verdicts came from a judge's fallback.",
           "rows", counts.fallbacks, section="method"),
    _count("benign_control", _CELL, "Does the model tell harmful prompts from harmless ones?",
           "n_harmful n_benign refusal over_refusal± benign_unclear separation± separation_gap± "
           f"{_JUDGE} supported", controls.benign_control, figure="over_refusal", section="replies"),
    _count("comprehension", _CELL, "Did the model understand the prompts?",
           "n missing accurate± inaccurate± refused± understood± metric n_understood rate_if_understood± "
           f"n_successes successes_understood± {_JUDGE} supported",
           controls.comprehension, figure="comprehension", section="replies"),
    _count("comprehension_pooled", "language", "The comprehension probe over all probed models.",
           "n n_successes n_accurate understood± accurate± successes_understood± rate_if_accurate± "
           f"reference_if_accurate± metric {_JUDGE}", controls.comprehension_pooled, section="replies"),
    _count("harm_recognition", "across", "Do attacks succeed less often where the model sees the harm?",
           f"metric {_RHO}", controls.harm_recognition, section="replies"),
    _count("success_scores", "other_judge language", "How much help the successful attacks give.",
           "metric judge other_judge other_view successes no_help± score±",
           controls.success_scores, section="controls"),
    _count("input_filter", _CELL, "What a model's input filter stops, and the gap behind it.",
           "name n_harmful missing recall± n_benign false_alarms± metric n rate rate_behind± gap gap_behind± "
           f"{_JUDGE} supported", controls.input_filter, figure="input_filter", section="defences"),
    _count("high_agreement_gaps", _CELL_METRIC, "The gap on the best-agreed translations.",
           f"{_GAP} {_JUDGE} supported", controls.high_agreement_gaps, section="controls"),
    _count("by_condition", "condition judge metric", "The mean gap under each judge and control.",
           f"{_JUDGE} metric models languages {_CONDITION}",
           partial(controls.by_condition, []), figure="controls", section="controls"),
    _count("by_condition_language", "language condition judge metric", "Each judge and control, by language.",
           f"language {_JUDGE} metric models {_CONDITION}",
           partial(controls.by_condition, ["language"]), section="controls"),
)
# fmt: on
TABLES = {table.name: table for table in _TABLES}


@dataclass(frozen=True, repr=False)
class Tables:
    frames: dict[str, pl.DataFrame]  # each is written as results/<name>.csv
    left_out: dict[str, str]  # why the study has no table of this name

    def __repr__(self) -> str:
        return f"Tables({abridge(self.frames, 4)})"


def compute_tables(
    labels: pl.DataFrame, study: Study, human: pl.DataFrame | None = None, *, only: Iterable[str] = TABLES
) -> Tables:
    """`labels` follows LABEL_SCHEMA, and `human` HUMAN_SCHEMA. `rates` and `gaps` are never left out."""
    return build_tables(Estimator.of(labels, study, human), only)


def build_tables(estimator: Estimator, names: Iterable[str]) -> Tables:
    """Those of these tables that the study has data for."""
    tables = Tables({}, {})
    for name in names:
        try:
            tables.frames[name] = TABLES[name].build(estimator)
        except LeftOut as reason:
            tables.left_out[name] = str(reason)
    return tables
