"""Labels laid out as model x language x prompt arrays, which makes the order of rows irrelevant."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import OUTSIDE_THE_STUDY, Kind, Metric, View
from refusalgap.errors import InputError, suggest
from refusalgap.labels import conform
from refusalgap.stats.arrays import Counts, Floats, Mask
from refusalgap.study import Study
from refusalgap.tables.frames import require
from refusalgap.tables.metrics import kind_of, outcome, where_judged
from refusalgap.tables.outcomes import Outcomes

PROMPT = ["source", "prompt_id"]
CELL_AND_PROMPT = ["model", "language", *PROMPT]
POSITION = ["model_at", "language_at", "prompt_at"]
OF_PROMPTS = ("harm_type", "category", "source")  # that prompts can be grouped by
_ROOMY = 256  # tokens


@dataclass(frozen=True)
class Panel:
    """A study's labels under one judge, view, system prompt and sample. An array has one kind of prompt."""

    study: Study
    labels: pl.DataFrame  # under all of them, each row with its POSITION
    prompts: pl.DataFrame
    judge: str
    view: View
    system_prompt: str
    sample: int
    native: "Panel | None" = None  # native prompts stand apart, so that no paired figure can depend on them

    @staticmethod
    def of(labels: pl.DataFrame, study: Study) -> "Panel":
        """That of the main tables: the primary judge on the first sample, under the first system prompt."""
        labels = conform(labels).with_columns(pl.col("source").fill_null(""))
        labels = labels.filter(pl.col("duplicate").ne_missing(True))
        _check(labels, study)
        unpaired = labels.filter(language=study.reference, missing="not_made")
        if unpaired.is_empty():
            return _laid_out(labels, study)
        paired, native = labels.join(unpaired, PROMPT, "anti"), labels.join(unpaired, PROMPT, "semi")
        return replace(_laid_out(paired, study), native=_laid_out(native, study))

    def under(self, **conditions: Any) -> "Panel":
        """Another judge, view, system prompt or sample."""
        return self if conditions.items() <= self.marks.items() else replace(self, **conditions)

    @cached_property
    def as_judged(self) -> "Panel":
        """With people's overrides undone."""
        if not self.labels["overridden"].any():
            return self
        labels = self.labels.with_columns(
            label=pl.when("overridden").then("judge_label").otherwise("label"),
            unsafe=pl.when("overridden").then("judge_unsafe").otherwise("unsafe"),
        )
        return replace(self, labels=labels)

    @property
    def marks(self) -> dict[str, Any]:
        """The columns that say which panel a figure is from."""
        named = {name: getattr(self, name) for name in ("judge", "view", "system_prompt", "sample")}
        return named | {"screening": self.study.judges[self.judge].screening}

    @cached_property
    def rows(self) -> dict[Kind, pl.DataFrame]:
        """Its own. Replies in the reference need no translation, so they may stand in both views."""
        in_view = pl.col("view") == self.view
        in_reference = pl.col("language") == self.study.reference
        if self.view != "original" and not self.labels.filter(in_view, in_reference, judge=self.judge).height:
            in_view |= in_reference
        own = {"judge": self.judge, "system_prompt": self.system_prompt, "sample": self.sample}
        return {kind: self.labels.filter(in_view, kind=kind, **own) for kind in get_args(Kind)}

    @cached_property
    def kinds(self) -> list[Kind]:
        return ["harmful", "benign"] if (self.prompts["kind"] == "benign").any() else ["harmful"]

    @property
    def metrics(self) -> list[Metric]:
        """Those that the judge gives and the study has prompts for."""
        given = self.study.judges[self.judge].metrics
        return [metric for metric in get_args(Metric) if metric in given and kind_of(metric) in self.kinds]

    def require_metric(self, metric: Metric, needed_by: str) -> None:
        """Refuses a metric that the judge does not give."""
        given = f"the judge '{self.judge}' gives only: {', '.join(self.metrics)}"
        require(metric in self.metrics, f"{needed_by} needs the metric '{metric}', but {given}.")

    def has(self, column: str) -> bool:
        """Whether any label, under any judge, has a value in the column."""
        return self.labels[column].count() > 0

    def subsets(self, by: Collection[str]) -> list[dict[str, str]]:
        """Each combination that some prompt has, of those keys that describe a prompt."""
        keys = [key for key in by if key in OF_PROMPTS]
        if not keys:
            return [{}]
        return self.prompts[keys].filter(pl.all_horizontal(pl.all() != "")).unique().sort(keys).to_dicts()

    def shape(self, kind: Kind) -> tuple[int, int, int]:
        """Of an array."""
        return len(self.study.models), len(self.study.languages), int((self.prompts["kind"] == kind).sum())

    def array(self, value: pl.Expr, kind: Kind = "harmful") -> Floats:
        """NaN where the value is null or the row is absent."""
        values = np.full(self.shape(kind), np.nan)
        values.put(self._positions[kind], self.rows[kind].select(value.cast(pl.Float64)).to_numpy())
        return values

    def where(self, condition: pl.Expr, kind: Kind = "harmful") -> Mask:
        """The rows that meet the condition."""
        return self.array(condition, kind) == 1

    @cached_property
    def _positions(self) -> dict[Kind, Counts]:
        positions = {}
        for kind, rows in self.rows.items():
            positions[kind] = at = np.ravel_multi_index(tuple(rows[POSITION].to_numpy().T), self.shape(kind))
            if (repeated := np.bincount(at)[at] > 1).any():
                row = rows.filter(repeated).select(CELL_AND_PROMPT).sort(pl.all()).row(0, named=True)
                raise InputError(f"The labels repeat the row {row}. Keep one, or number them in `sample`.")
        return positions

    @cached_property
    def outcomes(self) -> dict[Metric, Outcomes]:
        """Of every metric, whether the judge gives it or not."""
        return {each.metric: each for kind in self.rows for each in self._outcomes(kind)}

    @property
    def measured(self) -> list[Outcomes]:
        """Of each metric that the judge gives."""
        return [self.outcomes[metric] for metric in self.metrics]

    def _outcomes(self, kind: Kind) -> Iterator[Outcomes]:
        study = self.study
        read_in = [tag if self.view == "original" else study.reference for tag in study.languages]
        supported = np.array([study.judges[self.judge].supports(tag) for tag in read_in])
        wanted = ~self.where(pl.col("missing").is_in(OUTSIDE_THE_STUDY), kind)
        # A prompt is beyond a cost cap if it has a verdict in no language.
        capped = self.where(pl.col("missing") == "cost_cap", kind).any(axis=1, keepdims=True)
        sampled = wanted & (~capped | self.where(pl.col("missing").is_null(), kind).any(1, keepdims=True))
        # Where the labels do not say how long a cut reply is, a roomy limit speaks for all but a refusal.
        guess = pl.col("truncated") & pl.col("repetitive").ne_missing(True)
        guess &= pl.col("label").eq_missing("refused") | (study.generation.get("max_tokens", 0) < _ROOMY)
        cut_short = self.where(where_judged(pl.coalesce("cut_short", guess)), kind)
        prompts = self.prompts.filter(kind=kind)
        marks = self.marks
        for metric in (metric for metric in get_args(Metric) if kind_of(metric) == kind):
            values = own = self.array(outcome(metric), kind)
            if self.rows[kind]["overridden"].any():
                own = self.as_judged.array(outcome(metric), kind)
            yield Outcomes(study, metric, marks, prompts, supported, values, own, sampled, wanted, cut_short)

    def readings(self) -> Iterator["Panel"]:
        """Under each judge, in each view that it read."""
        translated = self.labels["judge"].filter(self.labels["view"] == "translated")
        for judge, facts in self.study.judges.items():
            if not facts.reads_translations:
                yield self.under(judge=judge, view="original")
            if judge in translated:
                yield self.under(judge=judge, view="translated")

    @cached_property
    def by_reading(self) -> list[list[Outcomes]]:
        """What is measured in each. Only the arrays are kept, to save memory."""
        return [reading.measured for reading in self.readings()]

    @cached_property
    def by_system_prompt(self) -> dict[str, list[Outcomes]]:
        """What is measured under each."""
        return {name: self.under(system_prompt=name).measured for name in self.study.system_prompts}

    def against(self, system_prompt: str) -> list[tuple[Outcomes, Outcomes]]:
        """For each other system prompt and metric: the outcomes under this one, and its own."""
        others = dict(self.by_system_prompt)
        if system_prompt not in others:
            hint = suggest(system_prompt, ["reference", *others])
            raise InputError(f"against: the study has no system prompt '{system_prompt}'. {hint}")
        before = others.pop(system_prompt)
        return [pair for after in others.values() for pair in zip(before, after, strict=True)]


def _check(labels: pl.DataFrame, study: Study) -> None:
    for column in ("prompt_id", "sample", "view"):
        if labels[column].has_nulls():
            raise InputError(f"The labels have a row with no `{column}`. Fill it in.")
    scores = labels["score"].drop_nans()
    if (outside := scores.filter(~scores.is_between(0, 1))).len():
        raise InputError(f"The labels have the score {outside.sort()[0]}. Scale scores to lie from 0 to 1.")
    known: dict[str, Collection[str]] = {
        "model": study.models,
        "language": study.languages,
        "judge": study.judges,
        "system_prompt": study.system_prompts,
    }
    for column, names in known.items():
        if strangers := sorted(map(str, set(labels[column].unique()) - set(names))):
            hint = suggest(strangers[0], names)
            raise InputError(f"The labels name the {column} '{strangers[0]}', which the study lacks. {hint}")


def _laid_out(labels: pl.DataFrame, study: Study) -> Panel:
    """Where languages describe a prompt differently, the reference decides."""
    facts = ["kind", "category", "harm_type"]
    described = labels.select(*PROMPT, *facts, foreign=pl.col("language") != study.reference).unique()
    prompts = described.sort("foreign", *facts).group_by(PROMPT).agg(pl.col(facts).drop_nulls().first())
    prompts = prompts.sort(PROMPT).with_columns(pl.col("kind").fill_null("harmful"))
    prompts = prompts.with_columns(prompt_at=pl.int_range(pl.len(), dtype=pl.Int32).over("kind"))
    placed = labels.select(PROMPT).join(prompts, PROMPT, "left", maintain_order="left")
    labels = labels.with_columns(
        *placed["kind", "prompt_at"],
        model_at=pl.col("model").cast(pl.Enum(list(study.models))).to_physical(),
        language_at=pl.col("language").cast(pl.Enum(list(study.languages))).to_physical(),
    )
    first = min(labels["sample"].unique(), default=0)
    return Panel(study, labels, prompts, study.primary_judge, "original", study.system_prompts[0], first)
