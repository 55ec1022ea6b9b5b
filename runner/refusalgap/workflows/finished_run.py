"""The spec of a finished run, from its manifest, and the keys under which its calls are stored."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from refusalgap.benchmark.model import Benchmark, Prompt, Wording
from refusalgap.core import migration
from refusalgap.outputs.folder import measured_prompts
from refusalgap.outputs.manifest import Manifest
from refusalgap.private.calls import peek_session
from refusalgap.private.controls.translated_replies import JudgingInEnglish
from refusalgap.review.index import manifest_with_replies
from refusalgap.spec.environment import filled_from_environment
from refusalgap.spec.model import Spec
from refusalgap.spec.section import validate
from refusalgap.workflows.setup import Setup


def spec_of(manifest: Manifest) -> Spec:
    """Raises InputError if the environment no longer fills it."""
    values = manifest.filled_in()
    # The manifest spells out every default, and a column that a spec names must exist.
    spec = Spec.model_validate(validate(Spec, values, "The run's spec").model_dump(exclude_defaults=True))
    spec._filled = filled_from_environment(manifest.spec, values)
    return spec.placed("", manifest.folder)


def index_replies(out: Path) -> None:
    """Makes sure that the labels say where the store has their texts."""
    manifest = manifest_with_replies(out)
    migration.add_keys_file(out, lambda: _labelled_again(out, manifest))


def _labelled_again(out: Path, manifest: Manifest) -> pl.DataFrame:
    """From the store alone, with no call."""
    prompts: dict[tuple[str, str], Prompt] = {}
    for row in measured_prompts(out, manifest).iter_rows(named=True):
        empty = Prompt(row["source"], row["id"], row["kind"], None, None, None, {})
        prompts.setdefault((row["source"], row["id"]), empty).wordings[row["language"]] = Wording(row["text"])
    benchmark = Benchmark(list(manifest.study.languages), manifest.study.reference, list(prompts.values()))
    with peek_session(manifest.store_folder(out)) as session:
        setup = Setup(spec_of(manifest))
        work = setup.work(benchmark, session, out)
        work = replace(work, labels=pl.concat(setup.judging.label(work, setup.judges.main).values()))
        for control in setup.controls:
            if isinstance(control, JudgingInEnglish):
                work = control.run(work)
        return work.labels
