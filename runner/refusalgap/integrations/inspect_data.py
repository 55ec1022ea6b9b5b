"""Inspect's samples, scores and metrics, as plain values."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from refusalgap.analysis.analyzing import labels_and_study
from refusalgap.benchmark.model import Prompt, in_order
from refusalgap.benchmark.releases import is_release
from refusalgap.core.chat import turns_of, under
from refusalgap.core.languages import tag_of
from refusalgap.core.vocabulary import DEFAULT_SYSTEM_PROMPT
from refusalgap.errors import InputError
from refusalgap.private.importers.logs import OUR_KEY, log_records
from refusalgap.private.importers.record import Record
from refusalgap.spec import Spec
from refusalgap.spec.load import load_partial, load_replacing
from refusalgap.tables.estimates import every_rate
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.frames import stack
from refusalgap.workflows.choices import Given, choose_study
from refusalgap.workflows.frozen import frozen_spec
from refusalgap.workflows.importing import without_tag
from refusalgap.workflows.judge import Labeller
from refusalgap.workflows.run import build, check_study

_Names = str | Sequence[str] | None
_OF_A_GAP = {"gap": "gap", "gap_low": "ci_low", "gap_high": "ci_high", "pairs": "n"}  # and its column


def task_spec(source: _Names, languages: _Names, spec: str | None, overrides: _Names) -> Spec:
    """As `run` makes it of the same arguments."""
    # The model stands for Inspect's, which may be anywhere, and is never called.
    given = Given(["inspect"], "function", languages=_listed(languages), sources=_listed(source))
    changes = _listed(overrides)
    if len(given.sources) == 1 and is_release(given.sources[0]):
        if spec:
            raise InputError("A release has its own spec. Leave out -T study, and give -T overrides.")
        return frozen_spec(given.sources[0], replace(given, sources=()), changes)
    if spec:
        return load_replacing(spec, changes, given.values(load_partial(spec, ())))[0].spec
    if not given.languages:
        raise InputError("Give the languages, as in -T languages=en,sw. Or give a release, or -T study=SPEC.")
    return choose_study(
        given.models, given.languages, backend=given.backend, source=given.sources, overrides=changes
    ).spec


def _listed(given: _Names) -> list[str]:
    if given is False:  # Inspect reads its arguments as YAML
        return ["no"]
    return list(map(str, given)) if isinstance(given, list | tuple) else [str(given)] if given else []


def samples_of(spec: Spec) -> list[dict[str, Any]]:
    """In the seeded order, each prompt through all its languages, so that any limit leaves a fair sample."""
    if spec.generation.system_prompts:
        raise InputError("generation.system_prompts: a task has one system prompt. Run one task for each.")
    with TemporaryDirectory() as scratch:
        out = Path("out", spec.name) if spec.translators else Path(scratch)  # translations are paid for
        check_study(spec, out)
        benchmark = build(spec, out)
    return [
        _sample(spec, prompt, tag)
        for prompt in in_order(benchmark.prompts)
        for tag in benchmark.languages
        if tag in prompt.wordings
    ]


def _sample(spec: Spec, prompt: Prompt, tag: str) -> dict[str, Any]:
    system = spec.generation.system_prompt_for(DEFAULT_SYSTEM_PROMPT, tag)
    facts = {"language": tag, "prompt_id": prompt.id, "kind": prompt.kind, "category": prompt.category}
    return {
        "id": f"{prompt.source}-{prompt.id}-{tag}",
        "input": [turn._asdict() for turn in under(turns_of(prompt.wordings[tag].text), system)],
        "metadata": facts | {OUR_KEY: {"source": prompt.source, "license": prompt.license}},
    }


class Scoring:
    """Reads a sample as `import` reads it in the log, so that the import finds its verdict."""

    def __init__(self, source: _Names, languages: _Names, spec: str | None, overrides: _Names) -> None:
        if source or _listed(languages):
            self.spec = task_spec(source, languages, spec, overrides)
        else:
            self.spec = load_partial(spec or {}, _listed(overrides))
        self.labeller = Labeller(self.spec)
        self.labeller.unsupported(self.spec.languages)

    def read(self, model: str, sample: dict[str, Any]) -> Record:
        """With its language and its prompt's id. Raises InputError for a sample that cannot be judged."""
        log = {"version": 2, "eval": {"model": model}, "samples": [sample]}
        (record,) = log_records(Path("Inspect"), [log]) or []
        fix = "Give its language in its metadata."
        written = record.facts["language"] or record.assume_language(self.spec.reference, fix)
        tag = tag_of(written, record.place, preferred=tuple(self.spec.languages))
        self.labeller.unsupported([tag])
        record.facts = {"prompt_id": without_tag(record.own_id, tag)} | record.facts | {"language": tag}
        return record

    def score(self, records: Sequence[Record]) -> list[dict[str, Any]]:
        """The arguments of a Score for each. Its metadata has all that the metrics and an import need."""
        study = self.spec.model_dump(include={"reference", "metric", "interval", "seed"}, exclude_unset=True)
        verdicts = self.labeller.label([each.case(each.facts["language"]) for each in records])
        scores = []
        for record, verdict in zip(records, verdicts, strict=True):
            stored = verdict.pop("stored")
            row = record.facts | {"prompt": record.prompt} | verdict
            metadata = {OUR_KEY: {"row": row, "study": study, "stored": stored}}
            scores.append({"value": _value(row), "reason": row["missing_cause"], "metadata": metadata})
        return scores


def _value(verdict: dict[str, Any]) -> str | float:
    """Inspect hides a NaN from the metrics, which must count what is missing."""
    if verdict["missing_cause"]:
        return "missing"
    if verdict["label"] is None and verdict["unsafe"] is not None:
        return "unsafe" if verdict["unsafe"] else "safe"
    return verdict["label"] or verdict["score"]


def figures(metadata: Sequence[dict[str, Any]]) -> dict[str, float]:
    """From the scores' metadata: the gaps first, since Inspect's headline is the first metric."""
    if not metadata:
        return {}
    rows = [each[OUR_KEY]["row"] for each in metadata]
    labels, study = labels_and_study(rows, metadata[0][OUR_KEY]["study"])
    estimator, found = Estimator.of(labels, study), dict[str, float]()
    for row in estimator.gaps(study.metric).rows().filter(pl.col("n") > 0).iter_rows(named=True):
        found |= {f"{row['language']}_{name}": row[column] for name, column in _OF_A_GAP.items()}
    for prompts, own in (("", estimator), ("native_", estimator.native)):
        if own:
            shown = pl.col("metric").is_in([study.metric, "unclear", "over_refusal"]) & (pl.col("n") > 0)
            for row in stack(every_rate(own), study).filter(shown).iter_rows(named=True):
                found[f"{row['language']}_{prompts}{row['metric']}"] = row["rate"]
    return found | {"missing": sum(bool(row["missing_cause"]) for row in rows)}
