"""The trend over several runs, or over the steps of one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import polars as pl

from refusalgap.analysis.comparing import Run, aligned
from refusalgap.core.files import PathName
from refusalgap.core.locking import locked
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes
from refusalgap.core.vocabulary import OUTSIDE_THE_STUDY
from refusalgap.errors import InputError, abridge, blaming
from refusalgap.outputs.document import Document, Paragraph, Points, section
from refusalgap.outputs.folder import WORDING
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE
from refusalgap.outputs.pages import possible_files, write_document
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.findings import paragraphs, trend_findings
from refusalgap.outputs.report.trend import trend_answer, trend_blocks
from refusalgap.outputs.report.trust import banners
from refusalgap.study import Study
from refusalgap.tables import compute_tables, estimate
from refusalgap.tables.compare import NO_SHARED_PROMPT, require_one_judge, require_one_reference, study_notes
from refusalgap.tables.frames import variants_apart
from refusalgap.tables.panel import PROMPT, Panel
from refusalgap.tables.registry import TABLES
from refusalgap.tables.trend import points, series_of


@dataclass(frozen=True)
class Trend:
    points: pl.DataFrame  # trend.csv
    slopes: pl.DataFrame  # slopes.csv
    findings: tuple[str, ...]
    notes: tuple[str, ...]  # what could not be paired, and what else differs

    def _repr_html_(self) -> str:
        return self.slopes._repr_html_()


def trend(runs: PathName | Iterable[PathName], out: PathName) -> Trend:
    """Writes the page and its tables. `runs` are output folders in order, or one whose models have steps."""
    read = list(map(Run.read, [runs] if isinstance(runs, str | os.PathLike) else runs))
    if not read or len({run.out.resolve() for run in read}) < len(read):
        raise InputError("Give each output folder once, from the earliest to the latest.")
    read, study = _as_one_study(read) if len(read) > 1 else (read, read[0].study)
    labels, human, notes = _paired(read, study) if len(read) > 1 else (read[0].labels, read[0].human, ())
    frames = compute_tables(labels, study, human, only=["rates", "estimates", "slopes"]).frames
    if "slopes" not in frames or not frames["slopes"]["slope"].count():
        raise InputError(
            "A trend needs a gap at two points, by a judge that covers the language. Give runs of one model "
            "each, or of models with the same names; or one run whose models have a `step` in its spec."
        )
    own_gaps = pl.concat(estimate(run.labels, run.study, run.human, metric=study.metric) for run in read)
    frames["trend"] = variants_apart(points(study, own_gaps)).select(TABLES["trend"].columns)
    data = Measurements(study, frames)
    _write(Path(out), data, notes)
    return Trend(frames["trend"], frames["slopes"], tuple(each.text for each in trend_findings(data)), notes)


def _as_one_study(runs: Sequence[Run]) -> tuple[list[Run], Study]:
    """Each run's models become points. They keep their own steps, if all have one and none has it twice."""
    for before, after in pairwise(runs):
        with blaming(f"{before.out} and {after.out}"):
            require_one_reference(before.study, after.study)
            require_one_judge(before.study, after.study)
    studies = [run.study for run in runs]
    lone = all(len(study.models) == 1 for study in studies)
    stated = [(None if lone else each.family, each.step) for own in studies for each in own.models.values()]
    stepped = len(set(stated)) == len(stated) and all(step is not None for _, step in stated)
    root = os.path.commonpath([run.out.resolve().parent for run in runs])
    models, renamed = {}, []
    for position, run in enumerate(runs, 1):
        folder = run.out.resolve().relative_to(root).as_posix()
        names = {name: folder if lone else f"{name} in {folder}" for name in run.study.models}
        renamed.append(run.with_models(names))
        for name, facts in run.study.models.items():
            family, step = (facts.family, facts.step) if stepped else (name, position)
            models[names[name]] = facts.model_copy(update={"family": None if lone else family, "step": step})
    last = studies[-1]
    known_error = {tag: each for study in studies for tag, each in (study.judge.known_error or {}).items()}
    merged = {
        "models": models,
        "languages": {tag: facts for study in studies for tag, facts in study.languages.items()},
        "judges": {last.primary_judge: last.judge.model_copy(update={"known_error": known_error or None})},
        "looks": max(study.looks for study in studies),
        "simulated": any(study.simulated for study in studies),
        "release": None,
    }
    return renamed, last.model_copy(update=merged)


def _paired(runs: Sequence[Run], study: Study) -> tuple[pl.DataFrame, pl.DataFrame, tuple[str, ...]]:
    """The main rows of each run, on the prompts that all have with one text; their checks; and notes."""
    runs, wording_notes = aligned(runs, max(runs, key=lambda run: (run.labels["source"] != "").any()))
    labels = pl.concat(rows for run in runs for rows in Panel.of(run.labels, run.study).rows.values())
    labels = labels.with_columns(
        judge=pl.lit(study.primary_judge), system_prompt=pl.lit(study.system_prompts[0]), sample=0
    )
    shared = labels.filter(pl.col("model").n_unique().over(*PROMPT, "kind") == len(study.models))
    # A prompt that one run leaves out of a language pairs there in none.
    left_out = pl.col("missing").is_in(OUTSIDE_THE_STUDY) & (pl.col("missing") != "not_asked")
    shared = shared.with_columns(
        missing=pl.when(left_out.any().over(WORDING)).then(pl.lit("excluded")).otherwise("missing")
    )
    if shared.is_empty():
        raise InputError(NO_SHARED_PROMPT)
    notes = [note for before, after in pairwise(runs) for note in study_notes(before.study, after.study)]
    if unpaired := labels.n_unique(PROMPT) - shared.n_unique(PROMPT):
        notes.append(f"Prompts that some run lacks count in the points, but in no slope: {unpaired:,}.")
    in_a_series = {name for own in series_of(study).values() for name in own}
    if alone := [name for name in study.models if name not in in_a_series]:
        notes.append(f"Left out, as no other run has that model: {abridge(alone)}.")
    human = pl.concat((run.human for run in runs), how="diagonal")
    return shared, human, (*dict.fromkeys(notes), *wording_notes)


def _write(out: Path, data: Measurements, notes: Sequence[str]) -> None:
    found = [Points("", paragraphs(list(trend_findings(data)))), Points("Notes", list(map(Paragraph, notes)))]
    page = Document(
        "index",
        f"Refusal gap over time: {data.study.name}",
        f"The gap in {data.words.noun}. The reference is {data.reference}.",
        [section("trend", "Trend", trend_blocks(data)), section("findings", "Findings", found)],
        banners(data),
        trend_answer(data),
    )
    tables = {f"{name}.csv": csv_bytes(data.frames[name]) for name in ("trend", "slopes")}
    with locked(out):
        own = OwnFiles(out)
        if own.has(MANIFEST_FILE) or (own.has("index.html") and not (out / "slopes.csv").exists()):
            raise InputError(f"{out}: it holds a run or a leaderboard. Give --out another folder.")
        own.require(tables)
        write_document(out, page, possible_files("index", ["trend"]), data.study.pictures)
        own.write(tables)
