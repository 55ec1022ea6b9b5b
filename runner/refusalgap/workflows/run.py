"""The commands that work on a study's store: run, build and repair."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.benchmark.dataset import fingerprint, rows_of
from refusalgap.benchmark.duplicates import with_duplicates_marked
from refusalgap.benchmark.model import Benchmark
from refusalgap.cards import Reading
from refusalgap.cards.reader import card_of
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.files import PathName
from refusalgap.core.locking import exclusive, locked, mark_unfinished
from refusalgap.core.observer import Observer
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes
from refusalgap.errors import InputError
from refusalgap.labels import conform
from refusalgap.outputs.figures import warm_up
from refusalgap.outputs.folder import Results, require_room, save_results, update_results
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE, Manifest
from refusalgap.private.backends import make_backend
from refusalgap.private.calls import Session
from refusalgap.private.calls.store import FILE_NAME, Salvaged, salvage
from refusalgap.private.judges import Classifier
from refusalgap.private.labelling.stage import Work
from refusalgap.private.leak_scan import note_texts
from refusalgap.private.translate.records import require_room_to_build
from refusalgap.review.index import save_prompts
from refusalgap.spec import Job, Spec
from refusalgap.spec.load import SpecName, as_spec
from refusalgap.tables.metrics import kind_of
from refusalgap.workflows.confirming import confirm_in_batches, require_fit
from refusalgap.workflows.facts import describe_study, plugin_versions
from refusalgap.workflows.permissions import permitted_prompts
from refusalgap.workflows.scheduler import count_looks, require_decidable, schedule, schedule_until_decided
from refusalgap.workflows.setup import Setup, session_for, translation_of

_SWEEP_FILE = "multirun.csv"


@dataclass(frozen=True, repr=False)
class RunResult(Results):
    calls: int  # made by this run
    spent: float  # by every run over this store
    notices: list[str]


def run(
    spec: Spec | SpecName,
    out: PathName,
    *,
    observer: Observer | None = None,
    retry_missing: bool = False,
    until_decided: bool = False,
) -> RunResult:
    """Builds, generates, judges and reports into `out`, making only the calls that its store lacks."""
    spec, folder = as_spec(spec), Path(out)
    with locked(folder):
        checked = _start(spec, folder, until_decided)
        with session_for([spec], folder, observer, retry_missing) as session:
            mark_unfinished(folder)
            return checked.measure(session, folder)


def run_sweep(
    jobs: Sequence[Job],
    out: PathName,
    *,
    observer: Observer | None = None,
    retry_missing: bool = False,
    until_decided: bool = False,
) -> list[RunResult]:
    """Runs job n into `out/n`, all over the one store in `out/private`. `out/multirun.csv` lists them."""
    root = Path(out)
    with locked(root):
        OwnFiles(root).require([_SWEEP_FILE])
        checked = [_start(job.spec, root / str(number), until_decided) for number, job in enumerate(jobs)]
        with session_for([job.spec for job in jobs], root, observer, retry_missing) as session:
            for each in checked:
                mark_unfinished(each.out)
            listing = {"folder": range(len(jobs)), "overrides": [" ".join(job.overrides) for job in jobs]}
            OwnFiles(root).write({_SWEEP_FILE: csv_bytes(pl.DataFrame(listing))})
            return [each.measure(session, root) for each in checked]


def build(
    spec: Spec | SpecName, out: PathName, *, observer: Observer | None = None, retry_missing: bool = False
) -> Benchmark:
    """Writes `out/benchmark` alone. The result's `problems` are the prompts missing in some language."""
    spec, folder = as_spec(spec), Path(out)
    with locked(folder):
        translation = translation_of(spec)
        require_room_to_build(folder)
        sources = permitted_prompts(spec, translation.translators, [])
        with session_for([spec], folder, observer, retry_missing) as session:
            return schedule([translation], Work(session, folder, spec.generation, sources)).benchmark


def repair(out: PathName) -> Salvaged:
    """Keeps what can be read of a damaged store, which stays beside the new one."""
    if not Path(out, "private", FILE_NAME).is_file():
        raise InputError(f"{out}: no private/{FILE_NAME} here. Give the output folder of a run.")
    with exclusive(Path(out)) as private:
        return salvage(private / FILE_NAME)


def _start(spec: Spec, out: Path, until_decided: bool) -> "CheckedStudy":
    # From here on, a kill or an error must not leave another model's results to pass for these.
    if (earlier := _earlier(out)) and earlier.spec and _models(earlier.spec) != _models(spec.as_written()):
        mark_unfinished(out)
    return check_study(spec, out, until_decided)


def _models(spec: Mapping[str, Any]) -> dict[str, object]:
    return {name: (each["model"], each["revision"]) for name, each in spec["models"].items()}


def _earlier(out: Path) -> Manifest | None:
    return Manifest.read(out) if OwnFiles(out).has(MANIFEST_FILE) else None


@blaming_plugins()
def check_study(spec: Spec, out: Path, until_decided: bool = False) -> "CheckedStudy":
    """Refuses bad input before anything is loaded, called or written."""
    setup = Setup(spec)
    require_room_to_build(out)
    require_room(out, spec.models)
    if setup.confirming:
        require_fit(setup.confirming, setup.judges, spec)
    sources = permitted_prompts(spec, setup.translators, setup.readers())
    cards = {name: card_of(model) for name, model in spec.models.items()}
    if (kind := kind_of(spec.metric)) not in (prompt.kind for prompt in sources.prompts):
        raise InputError(
            f"metric: '{spec.metric}' is measured on {kind} prompts, and no source has any. "
            f"Add some, or set metric={'refusal' if kind == 'benign' else 'over_refusal'}."
        )
    if until_decided:
        require_decidable(setup, sources)
    for model in (each for each in spec.models.values() if each.replies):
        make_backend(model).check()
    setup.judges.prepare()
    return CheckedStudy(setup, sources, cards, out, until_decided)


@dataclass(frozen=True)
class CheckedStudy:
    setup: Setup
    sources: Benchmark
    cards: dict[str, Reading | None]
    out: Path
    until_decided: bool

    def measure(self, session: Session, store_folder: Path) -> RunResult:
        """Runs the stages and writes the results."""
        spec, setup, out = self.setup.spec, self.setup, self.out
        warm_up()
        session.begin(spec.max_cost, spec.executor, spec.filled)
        note_texts(session.store, spec.release.texts().values())
        self._say_if_judged_again(session)
        work = setup.work(self.sources, session, out)
        for subject in work.subjects:
            subject.confirm_model()
        setup.judges.probe(session)
        work = schedule_until_decided(setup, work) if self.until_decided else schedule(setup.stages, work)
        looks = count_looks(spec, work.benchmark) if self.until_decided else 1
        manifest = Manifest.of(
            describe_study(setup, work, self.cards, looks),
            spec.filled,
            plugin_versions(spec),
            spec=spec.as_written(),
            unresolved=[each.path for each in spec.filled],
            benchmark=fingerprint(rows_of(work.benchmark, *work.benchmark.languages)),
            spec_folder=str(spec.folder),
            store=os.path.relpath(store_folder / "private" / FILE_NAME, out),
        )
        save_prompts(work.benchmark, out)
        results = save_results(out, conform(with_duplicates_marked(work.labels, work.benchmark)), manifest)
        if setup.confirming and confirm_in_batches(setup.confirming, session, out):
            results = update_results(out)
        spent = session.store.spent()
        return RunResult(**vars(results), calls=session.calls, spent=spent, notices=session.notices)

    def _say_if_judged_again(self, session: Session) -> None:
        before = earlier.study.judges if (earlier := _earlier(self.out)) else {}
        for name, judge in self.setup.judges.judges.items():
            if isinstance(judge, Classifier) and name in before and before[name].revision != judge.revision():
                session.notice(
                    f"The judge '{name}' has changed since this folder's last run, so its replies are judged "
                    "again and the figures may move. That asks no model again."
                )
