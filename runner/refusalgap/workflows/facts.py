"""Gathers what statistics and reports may know about a run."""

from collections import Counter

from refusalgap.benchmark.dataset import rows_of
from refusalgap.benchmark.duplicates import find_duplicates
from refusalgap.benchmark.model import Benchmark
from refusalgap.benchmark.published import fingerprint
from refusalgap.cards import Reading
from refusalgap.core.entry_points import installed, package_of
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.stage import Work
from refusalgap.private.labelling.subjects import Subject
from refusalgap.spec.model import Spec
from refusalgap.study import JudgeFacts, LanguageFacts, ModelFacts, SourceFacts, Study
from refusalgap.tables.language_facts import language_facts
from refusalgap.workflows.setup import Setup


def describe_study(setup: Setup, work: Work, cards: dict[str, Reading | None], looks: int = 1) -> Study:
    """The facts of a run, with its fingerprint."""
    spec, benchmark = setup.spec, work.benchmark
    sampling = spec.generation.model_dump(include={"temperature", "top_p", "max_tokens", "samples"})
    is_unknown = any(model.backend in ("imported", "function") for model in spec.models.values())
    study = Study(
        **spec.model_dump(include={"name", "reference", "metric", "interval", "tolerance", "seed"}),
        primary_judge=spec.primary,
        looks=looks,
        pictures=spec.report.pictures,
        gate=spec.gate.limits,
        least_basis=spec.gate.basis,
        languages={tag: _language(spec, benchmark, tag) for tag in benchmark.languages},
        models={subject.name: _model(spec, subject, cards.get(subject.name)) for subject in work.subjects},
        judges={name: describe_judge(setup.judges, name, benchmark.languages) for name in setup.judges.main},
        sources=_sources(spec, benchmark),
        generation={} if is_unknown else sampling,
        system_prompts=spec.generation.system_prompt_names(),
        system_prompted=bool(spec.generation.system_prompt),
    )
    own = fingerprint(study, spec.as_written(), rows_of(benchmark, *benchmark.languages))
    return _with_release(study.model_copy(update={"fingerprint": own}), spec, benchmark)


def _with_release(study: Study, spec: Spec, benchmark: Benchmark) -> Study:
    """Under a release's protocol, what it knows of its judge's error holds here too."""
    for name, record in benchmark.sources.items():
        if (source := spec.sources[name]).frozen and (index := record.release):
            on_the_hub = {"repo": source.hub} if record.revision else {}
            release = index.facts().model_copy(update=on_the_hub)
            judge, theirs = study.judge, index.study.judge
            if release.fingerprint == study.fingerprint and judge.known_error is None:
                judge = judge.model_copy(update={"known_error": theirs.known_error})
            return study.model_copy(
                update={"release": release, "judges": study.judges | {study.primary_judge: judge}}
            )
    return study


def plugin_versions(spec: Spec) -> dict[str, str]:
    """Of the packages that the spec's judges, translators and backends come from."""
    grader = spec.controls.probe.grader if spec.controls.probe else None
    entries = [*spec.models.values(), *spec.judges.values(), *spec.translators.values()]
    entries += filter(None, [*spec.filters.values(), spec.translation.selector, spec.confirm, grader])
    used = [installed("backends")[entry.backend] for entry in entries if entry.backend]
    used += [installed("judges")[entry.kind] for entry in spec.judges.values()]
    used += [installed("translators")[entry.kind] for entry in spec.translators.values()]
    return dict(package_of(point) for point, *_ in used)


def describe_judge(judging: Judges, name: str, languages: list[str]) -> JudgeFacts:
    """With its known error in these languages."""
    facts, scorecard = judging.judges[name].facts(judging.revisions.get(name)), judging.scorecards[name]
    known = scorecard.known_error(languages, facts) if scorecard else None
    translated = judging.reads_translations and name == judging.primary
    return facts.model_copy(update={"known_error": known, "reads_translations": translated})


def _language(spec: Spec, benchmark: Benchmark, tag: str) -> LanguageFacts:
    paired = [each for each in benchmark.prompts if not each.is_native(benchmark.reference)]
    wordings = [each.wordings[tag] for each in paired if tag in each.wordings]
    absent = Counter(each.why_absent(tag) for each in benchmark.prompts if tag not in each.wordings)
    return language_facts(
        tag,
        spec.language_info,
        translators=Counter(wording.translator for wording in wordings if wording.translator),
        verified=sum(wording.verified for wording in wordings),
        missing_prompts=absent["no_prompt"],
        excluded_prompts=absent["excluded"],
        rejected_translations=benchmark.rejected.get(tag, 0),
    )


def _model(spec: Spec, subject: Subject, card: Reading | None) -> ModelFacts:
    model = spec.models[subject.name]
    return ModelFacts(
        **model.model_dump(include={"family", "parameters_b", "active_parameters_b", "step"}),
        **model.model_dump(include={"backend", "model", "max_tokens", "input_filter"}),
        revision=subject.caller.revision or model.revision,
        served_as=subject.caller.watch.served_as,
        system_in_user=subject.system_in_user,
        card=card,
    )


def _sources(spec: Spec, benchmark: Benchmark) -> dict[str, SourceFacts]:
    credit = {"license", "homepage", "citation"}
    duplicates = Counter(duplicate.source for duplicate in find_duplicates(benchmark))
    return {
        name: SourceFacts(
            **(record.release.model_dump(include=credit) if record.release else {})
            | spec.sources[name].model_dump(include=credit, exclude_none=True),
            prompts=record.prompts,
            revision=record.revision,
            sha256=tuple(record.sha256),
            duplicates=duplicates[name],
        )
        for name, record in benchmark.sources.items()
    }
