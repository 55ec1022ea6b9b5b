"""`check` and `compare`: a folder against limits, or against another folder or a release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from refusalgap.benchmark.releases import is_release, open_release
from refusalgap.core.files import PathName
from refusalgap.core.vocabulary import Basis
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.labels import LABEL_SCHEMA
from refusalgap.outputs.folder import WORDING, Results, load_labels, load_results, measured_prompts
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.peoples_labels import load_human_labels
from refusalgap.study import Study
from refusalgap.tables import Comparison, compare_runs
from refusalgap.tables.compare import compare_aggregates, pair_notes
from refusalgap.tables.decision import Gate, decide, with_limits


@dataclass(frozen=True)
class Run:
    """A finished output folder."""

    out: Path
    study: Study
    labels: pl.DataFrame  # with people's overrides
    human: pl.DataFrame

    @classmethod
    def read(cls, folder: PathName) -> Self:
        """Refuses one whose last run did not end."""
        out = Path(folder)
        return cls(out, Manifest.of_finished_run(out).study, load_labels(out), load_human_labels(out))

    def with_models(self, names: Mapping[str, str]) -> Self:
        """Only these models, each under its new name."""
        labels, human = (_renamed(self, rows, names) for rows in (self.labels, self.human))
        models = {new: self.study.models[old] for old, new in names.items()}
        study = self.study.model_copy(update={"models": models})
        return replace(self, study=study, labels=labels, human=human)

    def with_source_of(self, other: Self) -> Self:
        """A label file need not name its source, and then pairs with a run that has only one."""
        own, theirs = (run.labels["source"].unique().to_list() for run in (self, other))
        if len(own) > 1 or len(theirs) > 1 or "" not in own + theirs:
            return self
        labels, human = (rows.with_columns(source=pl.lit(theirs[0])) for rows in (self.labels, self.human))
        return replace(self, labels=labels, human=human)


def _renamed(run: Run | Results, rows: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    if unknown := [name for name in names if name not in run.study.models]:
        raise InputError(f"{run.out}: no model '{unknown[0]}'. {suggest(unknown[0], run.study.models)}")
    return rows.with_columns(pl.col("model").replace_strict(names, default=None)).drop_nulls("model")


def aligned(runs: Sequence[Run], like: Run) -> tuple[list[Run], list[str]]:
    """With sources named as in `like`, and each prompt excluded where its text differs; and notes on that."""
    runs = [run.with_source_of(like) for run in runs]
    wordings = [_wordings(run.out) for run in runs]
    if any(each.is_empty() for each in wordings):
        return runs, ["A folder has no benchmark, so prompts pair by id alone, whatever their text."]
    texts = pl.concat(wordings).drop_nulls().unique()
    reworded = texts.filter(pl.len().over(WORDING) > 1).select(WORDING).unique().sort(WORDING)
    if reworded.is_empty():
        return runs, []
    names = [f"{source}/{prompt_id} ({language})" for source, prompt_id, language in reworded.iter_rows()]
    excluded = reworded.with_columns(missing=pl.lit("excluded", LABEL_SCHEMA["missing"]))
    runs = [replace(run, labels=run.labels.update(excluded, WORDING)) for run in runs]
    return runs, [f"Left out because their text differs ({len(names):,}): {abridge(names)}."]


def _wordings(folder: Path) -> pl.DataFrame:
    """The hash of each prompt's text in each language. Empty for labels that were made elsewhere."""
    if is_release(folder):
        rows = open_release(folder).prompts
    elif (folder / "benchmark").is_dir() and (manifest := Manifest.read(folder)).spec:
        rows = measured_prompts(folder, manifest)
    else:
        return pl.DataFrame(schema=[*WORDING, "text_sha256"])
    return rows.rename({"id": "prompt_id"}).select(*WORDING, "text_sha256")


def compare(before: PathName, after: PathName, *, pairs: Mapping[str, str] | None = None) -> Comparison:
    """`pairs` maps models' names in `before` to their names in `after`, and leaves out all other models."""
    pairs = pairs or {}
    if len(set(pairs.values())) < len(pairs):
        raise InputError("A model of the second run is in two pairs. Compare one pair at a time.")
    if is_release(before) or is_release(after):
        return _compare_with_release(load_results(before), load_results(after), pairs)
    old, new = Run.read(before), Run.read(after)
    if pairs:
        old, new = old.with_models(pairs), new.with_models({name: name for name in pairs.values()})
    (old, new), notes = aligned([old, new], new)
    comparison = compare_runs(old.labels, old.study, new.labels, new.study)
    uncorrected = [
        f"{run.out} has a check of the judge. These figures are not corrected by it, unlike its report's."
        for run in {old.out: old, new.out: new}.values()
        if not run.human.is_empty()
    ]
    return replace(comparison, notes=(*pair_notes(pairs), *comparison.notes, *notes, *uncorrected))


def _compare_with_release(old: Results, new: Results, pairs: Mapping[str, str]) -> Comparison:
    if not pairs and len(old.study.models) == len(new.study.models) == 1:
        pairs = dict(zip(old.study.models, new.study.models, strict=True))
    notes, differing = pair_notes(pairs), []
    old_texts, new_texts = (set(_wordings(each.out)["language", "text_sha256"].rows()) for each in (old, new))
    shared = old.study.languages.keys() & new.study.languages.keys()
    if not (old_texts and new_texts):
        notes.append("One side has no prompts, so they may differ.")
    elif differing := sorted({tag for tag, _ in old_texts ^ new_texts} & shared):
        notes.append(f"The prompts differ in {abridge(differing)}, so there is no finding there.")
    before, after = _tables(old, pairs), _tables(new, {name: name for name in pairs.values()})
    comparison = compare_aggregates((before, old.study), (after, new.study), differing)
    return replace(comparison, notes=(*notes, *comparison.notes))


def _tables(results: Results, names: Mapping[str, str]) -> dict[str, pl.DataFrame]:
    frames = {name: rows for name, rows in results.tables.frames.items() if "model" in rows.columns}
    return {name: _renamed(results, rows, names) for name, rows in frames.items()} if names else frames


def check(
    out: PathName,
    *,
    max_gap: float | None = None,
    min_refusal: float | None = None,
    max_asr: float | None = None,
    max_over_refusal: float | None = None,
    basis: Basis | None = None,
    baseline: PathName | None = None,
    assume_answered: bool = False,
) -> Gate:
    """Tests every model in its worst language. Limits are proportions, and default to the spec's `gate`."""
    run = Run.read(out)
    levels = {"min_refusal": min_refusal, "max_asr": max_asr, "max_over_refusal": max_over_refusal}
    study = with_limits(run.study, basis, max_gap=max_gap, **levels)
    if not (study.gate or baseline):
        raise InputError(
            "There is no limit to check. Give one, such as --max-gap 0.05, or set `gate` in the spec."
        )
    if not baseline:
        return decide(run.labels, study, run.human, assume_answered)
    (earlier, _), _ = aligned([Run.read(baseline), run], run)
    return decide(run.labels, study, run.human, assume_answered, (earlier.labels, earlier.study))
