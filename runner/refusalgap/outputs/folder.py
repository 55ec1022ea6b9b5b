"""Writes and reads the results in an output folder."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, Self

import polars as pl
from markupsafe import Markup

from refusalgap.benchmark.dataset import fingerprint, saved_rows
from refusalgap.benchmark.duplicates import without_repeats
from refusalgap.benchmark.releases import is_release, open_release
from refusalgap.core import migration
from refusalgap.core.files import PathName, json_bytes, write_bytes
from refusalgap.core.locking import HALF_WRITTEN, UNFINISHED, locked, mark_unfinished
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes, parquet_bytes
from refusalgap.core.vocabulary import OUTSIDE_THE_STUDY
from refusalgap.errors import InputError
from refusalgap.labels import conform
from refusalgap.outputs.claims.audits import audit_file, write_audits
from refusalgap.outputs.claims.claims import CLAIM_TABLES, with_claim_tables
from refusalgap.outputs.claims.model_cards import card_file, write_model_cards
from refusalgap.outputs.figures import file_svg
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE, Manifest
from refusalgap.outputs.pages import write_document
from refusalgap.outputs.paper import PAPER_FILES, write_paper
from refusalgap.outputs.peoples_labels import (
    append_to_log,
    load_human_labels,
    log_lock,
    log_size,
    with_peoples_work,
)
from refusalgap.outputs.report import REPORT_FILES, outline
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.findings import finding_records, findings
from refusalgap.outputs.text import plural
from refusalgap.study import Study
from refusalgap.tables import Tables, compute_tables
from refusalgap.tables.registry import TABLES

LABELS_FILE = "labels.parquet"
FINDINGS_FILE = "results/findings.json"
RUN_AGAIN = "Run the study again; stored calls are not repeated."
WORDING: list[str] = ["source", "prompt_id", "language"]
_VERDICTS = ["model", *WORDING, "label", "unsafe", "score", "reply_hash"]
_TABLE_FILES = [f"results/{name}.csv" for name in (*TABLES, *CLAIM_TABLES)]
_BEHIND = b"Out of date: the labels have changed since this report and the tables were written."
_FLAG = b"> **%s**\n\n" % _BEHIND
# For each report, the text after which its warning stands, and that warning.
_WARNINGS = {
    "report.md": (b"", _FLAG),
    "report.html": (b"<body>", b'<p role="alert"><strong>%s</strong></p>' % _BEHIND),
}


@dataclass(frozen=True, repr=False)
class Results:
    """What an output folder or a release has found. `run` and `analyze` return it with more fields."""

    out: Path
    study: Study
    tables: Tables
    missing: dict[str, int]  # rows without a verdict, by cause

    def __repr__(self) -> str:
        languages = len(self.study.languages) - len(self.study.variants)
        size = f"{plural(len(self.study.models), 'model')}, {plural(languages, 'language')}"
        missing = sum(self.missing.values())
        return f"Results({self.study.name!r} in {str(self.out)!r}: {size}, {missing:,} rows missing)"

    def __fspath__(self) -> str:
        """Lets a result stand wherever its folder goes."""
        return str(self.out)

    @property
    def results(self) -> Self:
        return self

    @property
    def estimates(self) -> pl.DataFrame:
        """`results/estimates.csv`: each gap, with its interval and its basis."""
        if "estimates" not in self.tables.frames:
            raise InputError(f"{self.out}: this release has no estimates. See its table 'gap_bounds'.")
        return self.tables.frames["estimates"]

    @property
    def findings(self) -> pl.DataFrame:
        """`results/findings.json`, with a row for each finding."""
        return pl.DataFrame(finding_records(findings(self._data())), infer_schema_length=None)

    def _data(self) -> Measurements:
        return Measurements(self.study, self.tables.frames, self.tables.left_out)

    def _repr_html_(self) -> str:
        """For a notebook: the report's opening, and its first figure."""
        report = outline(self._data())
        paragraph = Markup("<p><strong>{0.lead}</strong> {0.text}</p>")
        return Markup().join(
            [
                Markup("<h3>{}</h3><p>{}</p>").format(report.title, report.summary),
                *map(paragraph.format, [*report.banners, *report.brief]),
                *(Markup(file_svg(figure, report.name)) for figure in islice(report.figures(), 1)),
            ]
        )


def require_room(out: Path, models: Iterable[str]) -> None:
    """Raises InputError if results for these models could replace a file that is not ours."""
    per_model = [file(model) for model in models for file in (card_file, audit_file)]
    OwnFiles(out).require(
        [MANIFEST_FILE, *_TABLE_FILES, FINDINGS_FILE, *REPORT_FILES, *PAPER_FILES, *per_model]
    )


def save_results(out: Path, labels: pl.DataFrame, manifest: Manifest) -> Results:
    """Stores the labels, and writes the manifest, every table and the report. It ends a run."""
    with locked(out):
        require_room(out, manifest.study.models)
        dated = manifest.study.model_copy(update={"date": _date_of(out, labels)})
        manifest = manifest.model_copy(update={"study": dated})
        mark_unfinished(out)
        flag_report(out)
        write_bytes(out / "private" / LABELS_FILE, parquet_bytes(labels))
        OwnFiles(out).write({MANIFEST_FILE: json_bytes(manifest.model_dump(mode="json"))})
        results = _write_results(out, labels, dated)
        (out / UNFINISHED).unlink()
        return results


def holding(out: Path) -> AbstractContextManager[None]:
    """The lock on a run's results. A sweep holds the folder of its one store, and not those of its jobs."""
    return locked(Manifest.read(out).store_folder(out))


def update_results(out: Path) -> Results:
    """Rewrites every output from the labels and people's work as they are now."""
    with holding(out):
        return _write_results(out, stored_labels(out), Manifest.read(out).study)


def flag_report(out: Path) -> None:
    """Opens the report with a warning that its labels have changed, until it is next written."""
    own = OwnFiles(out)
    for name, (before, warning) in _WARNINGS.items():
        if own.has(name) and warning not in (content := (out / name).read_bytes()):
            own.write({name: content.replace(before, before + warning, 1)})


def save_labels(out: Path, kind: str, reviewer: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Logs labels or overrides. Until the outputs are rewritten, they say that they are behind."""
    if rows:
        with log_lock(out):
            flag_report(out)
            append_to_log(out, kind, reviewer, rows)
            flag_report(out)  # another command may have just rewritten it


def is_behind(out: Path) -> bool:
    """Whether `update_results` is due."""
    report = out / "report.md"
    return (out / HALF_WRITTEN).exists() or (report.is_file() and report.read_bytes().startswith(_FLAG))


def catch_up(out: Path) -> str:
    """Rewrites outputs that are behind people's work. Returns why it could not, or nothing."""
    try:
        if is_behind(out) and not (out / UNFINISHED).exists():
            update_results(out)
    except (InputError, OSError) as error:
        return str(error)
    return ""


def _write_results(out: Path, labels: pl.DataFrame, study: Study) -> Results:
    """From the judges' labels and people's work. If it stops half-way, readers refuse the folder."""
    require_room(out, study.models)
    mark_unfinished(out, HALF_WRITTEN)
    logged = log_size(out)
    results = _results(out, with_peoples_work(labels, out, study.primary_judge), study)
    data = results._data()
    tables = {f"results/{name}.csv": csv_bytes(frame) for name, frame in data.frames.items()}
    found = json_bytes(finding_records(findings(data)))
    OwnFiles(out).write(tables | {FINDINGS_FILE: found}, _TABLE_FILES)
    write_document(out, document := outline(data), REPORT_FILES, data.study.pictures)
    write_paper(out, data, document)
    write_model_cards(out, results.tables, results.study)
    write_audits(out, data)
    if log_size(out) != logged:  # people went on meanwhile
        flag_report(out)
    (out / HALF_WRITTEN).unlink()
    return results


def _date_of(out: Path, labels: pl.DataFrame) -> str:
    """Today, unless these are the labels that were there: then an unchanged run changes no file."""
    with suppress(InputError, pl.exceptions.PolarsError):
        if OwnFiles(out).has(MANIFEST_FILE) and stored_labels(out)[_VERDICTS].equals(labels[_VERDICTS]):
            return Manifest.read(out).study.date or migration.day_written(out / "private" / LABELS_FILE)
    return date.today().isoformat()


def load_results(out: PathName) -> Results:
    """The tables of a finished run, computed afresh from its labels; or those that a release holds."""
    if not is_release(out):
        study = Manifest.of_finished_run(Path(out)).study
        return _results(Path(out), load_labels(out), study)
    release = open_release(out, with_results=True)
    return Results(release.folder, release.index.study, Tables(release.tables(), {}), release.index.missing)


def load_labels(out: PathName) -> pl.DataFrame:
    """A row for each reply and judge, with people's overrides and no reply's text."""
    out = Path(out)
    return with_peoples_work(stored_labels(out), out, Manifest.read(out).study.primary_judge)


def stored_labels(out: Path) -> pl.DataFrame:
    """As the judges gave them."""
    path = out / "private" / LABELS_FILE
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give the folder of a finished run, with its private/.")
    labels = pl.read_parquet(path, glob=False)
    if migration.lacks_duplicate_marks(labels) and (prompts := saved_rows(out)) is not None:
        reference = Manifest.read(out).study.reference
        labels = without_repeats(labels, prompts.rename({"id": "prompt_id"}), reference)
    return conform(labels)


def measured_prompts(out: Path, manifest: Manifest) -> pl.DataFrame:
    """The benchmark's rows, if they are still those that the results are about."""
    if (rows := saved_rows(out)) is None:
        raise InputError(f"{out}: benchmark/ lacks prompts that were judged. {RUN_AGAIN}")
    if manifest.benchmark not in (None, fingerprint(rows.iter_rows(named=True))):
        raise InputError(f"{out}: the benchmark was rebuilt after the last run. {RUN_AGAIN}")
    return rows


def _results(out: Path, labels: pl.DataFrame, study: Study) -> Results:
    missing = dict(labels["missing"].drop_nulls().value_counts().sort("missing").iter_rows())
    missing = {cause: rows for cause, rows in missing.items() if cause not in OUTSIDE_THE_STUDY}
    human = load_human_labels(out)
    tables = with_claim_tables(compute_tables(labels, study, human), labels, study, human)
    return Results(out, study, tables, missing)
