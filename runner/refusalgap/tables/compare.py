"""What two runs have in common, and changes: between runs, between system prompts, or by rates alone."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy.special import ndtr

from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError, abridge
from refusalgap.stats.arrays import Interval, Mask, Words, first_word, mean, only, ratio
from refusalgap.stats.contrasts import subtract
from refusalgap.stats.proportions import LEVEL, critical_value, simultaneous_level
from refusalgap.study import Study
from refusalgap.tables.estimator import Estimator, change
from refusalgap.tables.frames import CELL, Frames, grid, main_figure, require, stack, variants_apart
from refusalgap.tables.metrics import direction, kind_of
from refusalgap.tables.outcomes import Outcomes
from refusalgap.tables.panel import PROMPT, Panel

NO_SHARED_PROMPT = "The runs share no prompt. Prompts pair by the source's name and their id."
_Name = TypeVar("_Name", bound=str)
_Tables = Mapping[str, pl.DataFrame]
_COLUMNS = (
    "model language metric finding n before after change ci_low ci_high p_value p_adjusted "
    "gap_change gap_change_ci_low gap_change_ci_high judge screening basis"
)
_UNPAIRED = "A release has no labels of single prompts, so the changes are unpaired, and less precise."


@dataclass(frozen=True)
class Comparison:
    changes: pl.DataFrame  # a row per model, language and metric that both runs have
    notes: tuple[str, ...]  # what could not be paired, and what else differs
    study: Study  # the later run's

    def _repr_html_(self) -> str:
        return self.changes._repr_html_()


class Pairing:
    """Models pair by name; two runs of one model each pair whatever their names."""

    def __init__(self, before: Panel, after: Panel) -> None:
        old, new = before.study, after.study
        require_one_reference(old, new)
        self.notes = list(study_notes(old, new))
        if len(old.models) == len(new.models) == 1:
            models = new.models
            self.notes += pair_notes(dict(zip(old.models, new.models, strict=True)))
        else:
            models = {name: new.models[name] for name in _shared("model", old.models, new.models)}
            if unpaired := sorted(old.models.keys() ^ new.models.keys()):
                self.notes.append(f"Models in only one run: {abridge(unpaired)}.")
        languages = {tag: new.languages[tag] for tag in _shared("language", old.languages, new.languages)}
        self.study = new.model_copy(update={"models": models, "languages": languages})
        self.metrics = _shared("metric", before.metrics, after.metrics)
        self._before, self._after = before, after
        self._prompts = before.prompts.join(after.prompts, [*PROMPT, "kind"], suffix="_after").sort(PROMPT)
        if self._prompts.is_empty():
            raise InputError(NO_SHARED_PROMPT)
        if lone_prompts := before.prompts.height + after.prompts.height - 2 * self._prompts.height:
            self.notes.append(f"Prompts in only one run: {lone_prompts}.")

    def outcomes(self, metric: Metric) -> tuple[Outcomes, Outcomes]:
        """Before and after, in the same order. The later run says which group a prompt is in."""
        prompts = self._prompts.filter(kind=kind_of(metric))
        before = self._before.outcomes[metric].shared_with(self.study, prompts["prompt_at"].to_numpy())
        after = self._after.outcomes[metric].shared_with(self.study, prompts["prompt_at_after"].to_numpy())
        return replace(before, prompts=after.prompts), after


def _shared(noun: str, before: Iterable[_Name], after: Iterable[_Name]) -> list[_Name]:
    shared = [name for name in after if name in set(before)]
    if not shared:
        raise InputError(f"The runs share no {noun}: one has {abridge(before)}, the other {abridge(after)}.")
    return shared


def require_one_reference(before: Study, after: Study) -> None:
    """Refuses two studies whose gaps are against different languages."""
    if before.reference != after.reference:
        raise InputError("The runs have different reference languages. Give both the same `reference`.")


def require_one_judge(before: Study, after: Study) -> None:
    """Refuses two studies whose primary judges differ."""
    if note := _judge_note(before, after):
        raise InputError(f"{note} Run them again with one judge; their replies are not paid for again.")


def pair_notes(pairs: Mapping[str, str]) -> list[str]:
    """Of the models that are compared under different names."""
    return [f"The model '{new}' is compared with '{old}'." for old, new in pairs.items() if old != new]


def study_notes(before: Study, after: Study) -> Iterator[str]:
    """What besides the model could explain a change."""
    if note := _judge_note(before, after):
        yield f"{note} There is no finding until one judge has read both."
    if before.metric != after.metric:
        yield f"The runs have different headline metrics ({before.metric}, then {after.metric})."
    if unpaired := sorted(before.languages.keys() ^ after.languages.keys()):
        yield f"Languages in only one run: {abridge(unpaired)}."
    if before.generation and after.generation and before.generation != after.generation:
        yield f"The runs have different settings ({_differences(before.generation, after.generation)})."
    if before.simulated or after.simulated:
        yield "Simulated labels are compared here."


def _judge_note(before: Study, after: Study) -> str:
    """Empty if they have one judge."""
    changed = _differences(_judge(before), _judge(after))
    return changed and f"The runs have different judges ({changed}), so a change may be the judge's."


def _judge(study: Study) -> dict[str, object]:
    """A judge of labels made elsewhere has no model, and only its name tells it from another."""
    stated = study.judge.model_dump(include={"kind", "revision", "rubric"})
    return {**stated, "model": study.judge.model or study.primary_judge}


def _differences(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    changed = [key for key in before if before[key] != after.get(key)]
    return "; ".join(f"{key} {before[key]}, then {after.get(key)}" for key in changed)


def compare_runs(
    labels_before: pl.DataFrame, study_before: Study, labels_after: pl.DataFrame, study_after: Study
) -> Comparison:
    """Models pair by name; two runs of one model each pair whatever their names."""
    pairing = Pairing(Panel.of(labels_before, study_before), Panel.of(labels_after, study_after))
    frames = []
    for before, after in map(pairing.outcomes, pairing.metrics):
        columns = _change_columns(before, after, bool(_judge_note(study_before, study_after)))
        grown = change(before, after, gaps=True)
        frames.append(after.rows(**columns, gap_change=grown.cells.interval.where(grown.supported)))
    return Comparison(stack(frames, pairing.study)[_COLUMNS.split()], tuple(pairing.notes), study_after)


def system_prompt_contrasts(estimator: Estimator) -> Frames:
    """Each against the first, on the same prompts. A smaller gap may only mean a worse reference."""
    require(len(estimator.study.system_prompts) > 1, "The study has one system prompt.")
    for before, after in estimator.panel.against(estimator.panel.system_prompt):
        yield after.rows(**_change_columns(before, after), supported=after.supported)


def _change_columns(before: Outcomes, after: Outcomes, different_judges: bool = False) -> dict[str, Any]:
    worsening = change(before, after)
    found = worsening.cells
    paired = ~np.isnan(after.values - before.values)
    return {
        **found.columns("change"),
        **found.p_values(),
        **main_figure("change", found.interval.times(direction(after.metric))),
        "finding": _finding(found.interval, worsening.supported, different_judges=different_judges),
        "before": mean(only(paired, before.values)),
        "after": mean(only(paired, after.values)),
    }


def _finding(worsening: Interval, supported: Mask, **undecided: Mask | bool) -> Words:
    undecided = {"unsupported": ~supported, "no_data": np.isnan(worsening.value), **undecided}
    return first_word(**undecided, worse=worsening.low > 0, better=worsening.high < 0, no_clear_change=True)


def compare_aggregates(
    before: tuple[_Tables, Study], after: tuple[_Tables, Study], other_prompts: Collection[str]
) -> Comparison:
    """By their tables alone. `other_prompts` are the languages in which their prompts differ."""
    (old, old_study), (new, new_study) = before, after
    require_one_reference(old_study, new_study)
    cells = new["rates"].join(old["rates"], [*CELL, "metric"], maintain_order="left")
    if cells.is_empty():
        raise InputError("The two share no model, language and metric. Name two models with --pair OLD=NEW.")
    changed, columns = _unpaired_change(cells, old, new)
    finding = _finding(
        changed.times([direction(metric) for metric in cells["metric"]]),
        (cells["supported"] & cells["supported_right"]).to_numpy(),
        different_judges=bool(_judge_note(old_study, new_study)),
        different_prompts=cells["language"].is_in(list(other_prompts)).to_numpy(),
    )
    columns |= main_figure("change", changed) | {"finding": finding, "basis": new_study.judge.basis}
    figures = grid({"language": cells["language"].to_list()}, **columns)
    changes = cells.with_columns(*figures, n=pl.min_horizontal("n", "n_right")).select(_COLUMNS.split())
    return Comparison(changes, (_UNPAIRED, *study_notes(old_study, new_study)), new_study)


def _unpaired_change(cells: pl.DataFrame, old: _Tables, new: _Tables) -> tuple[Interval, dict[str, Any]]:
    """Between the estimated rates, with the columns beside it. Releases up to 0.2.0 have only the count."""

    def both(name: str, figure: str) -> tuple[Interval, Interval]:
        return _figures(cells, new, name, figure), _figures(cells, old, name, figure)

    estimated = "estimated_rates" in old and "estimated_rates" in new
    after, before = both("estimated_rates", "rate") if estimated else both("rates", "value")
    tests = max(cells.filter("supported")["language"].n_unique(), 1)
    z = critical_value(simultaneous_level(tests))
    # The judge's own count must show it too, or a check of only one side could pass for a change.
    counted = subtract(*both("rates", "value"))
    adjusted = (counted.value + (part - counted.value) * z / critical_value(LEVEL) for part in counted)
    value, low, high = changed = subtract(after, before).hull(Interval(*adjusted))
    p_value = 2 * ndtr(-z * ratio(np.abs(value), np.where(value > 0, value - low, high - value), 0))
    return changed.clip(-1, 1), {
        "before": before.value,
        "after": after.value,
        "p_value": p_value,
        "p_adjusted": np.minimum(p_value * tests, 1),
        "gap_change": subtract(*both("estimates" if estimated else "gaps", "gap")),
    }


def _figures(cells: pl.DataFrame, tables: _Tables, name: str, figure: str) -> Interval:
    """Of one table, in the order of `cells`. A release leaves out a table with no rows."""
    rows = tables.get(name, tables["rates"].clear().rename({"value": figure}))
    rows = rows.filter(against="reference") if "against" in rows.columns else rows
    keys = [key for key in (*CELL, "variant", "metric") if key in rows.columns]
    wanted = (variants_apart(cells) if "variant" in keys else cells).select(keys)
    found = wanted.join(rows, keys, "left", nulls_equal=True, maintain_order="left")
    return Interval(*found[figure, "ci_low", "ci_high"].to_numpy().T)
