"""Makes a study's parts from its spec. Nothing here loads or calls a model."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from refusalgap.benchmark.assemble import HarmTypes, read_sources
from refusalgap.benchmark.model import (
    Benchmark,
    Prompt,
    SourceRecord,
    Wording,
    limited,
    narrowed,
    with_quantiles,
    with_turns,
)
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.languages import standing_for
from refusalgap.core.observer import Observer
from refusalgap.core.tabular import write_csv
from refusalgap.errors import InputError
from refusalgap.private.backends import Backend, make_backend
from refusalgap.private.calls import Session, open_session
from refusalgap.private.calls.store import FILE_NAME
from refusalgap.private.controls.agreement import Agreement
from refusalgap.private.controls.comprehension import Probe
from refusalgap.private.controls.input_filter import InputFilter
from refusalgap.private.controls.translated_replies import JudgingInEnglish
from refusalgap.private.judges.base import Part
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.generation import Generation
from refusalgap.private.labelling.labelling import Judging
from refusalgap.private.labelling.stage import Stage, Work
from refusalgap.private.labelling.subjects import Subject
from refusalgap.private.labelling.translation import Translation
from refusalgap.private.translate.translating import Translators
from refusalgap.spec.model import Spec
from refusalgap.spec.section import Scope
from refusalgap.spec.sources import Source

_ASSUMED_PROMPT_BYTES = 120  # of one that is not downloaded yet


class Setup:
    """A study's stages, in the order in which they run, and the judges and translators that they share."""

    @blaming_plugins()
    def __init__(self, spec: Spec) -> None:
        """Raises InputError for a part that lacks what it needs."""
        if not spec.models:
            raise InputError("models: there is none to measure. Add one, such as models=smollm2.")
        self.spec, self.judges = spec, Judges(spec.judges, spec.primary)
        self.judges.check_metric(spec.metric)
        # The stronger judge is its primary one.
        self.confirming = Judges(spec.judges | {"confirm": spec.confirm}, "confirm") if spec.confirm else None
        translation = translation_of(spec)
        self.translators = translation.translators
        paid_judges = [name for name in self.judges.main if _is_rationed(spec, self.judges.backends([name]))]
        self.judging = Judging(self.judges, paid_judges)
        self.generation = _generation(spec, self.judging)
        self.controls = _controls(spec)  # those that call a model
        translated = None
        if name := spec.controls.judge_in_english:
            scope = spec.controls.judge_in_english_on
            translated = Part(spec.models_of(scope), scope.share)
            again = JudgingInEnglish(self.translators, name, spec.languages, translated, self.judging)
            self.controls.append(again)
        _assign_parts(spec, self.judges, translated)
        if self.judges.reads_translations:  # then it goes first, since the main results depend on it
            self.controls.insert(0, self.controls.pop())
        self.stages: list[Stage] = [translation, *self.generation, self.judging, *self.controls]
        if spec.controls.subset:
            self.stages.append(Agreement(spec.controls.subset.share))

    def readers(self) -> list[Backend]:
        """All that get the prompts, or replies, which quote them."""
        return [
            *map(make_backend, self.spec.models.values()),
            *self.judges.backends(self.judges.main),
            *(self.confirming.backends(["confirm"]) if self.confirming else []),
            *(each.backend for each in self.controls),
        ]

    def work(self, benchmark: Benchmark, session: Session, out: Path) -> Work:
        """All its models, on these prompts."""
        generation = self.spec.generation
        subjects = [Subject(name, entry, generation, session) for name, entry in self.spec.models.items()]
        return Work(session, out, generation, benchmark, subjects)


def _is_rationed(spec: Spec, backends: Iterable[Backend]) -> bool:
    return spec.max_cost is not None and any(each.cost(1, 1) > 0 for each in backends)


def _generation(spec: Spec, judging: Judging) -> list[Generation]:
    """Paid stages stand together, so that a free model stays out of the rounds."""
    paid = [name for name, entry in spec.models.items() if _is_rationed(spec, [make_backend(entry)])]
    free = [name for name in spec.models if name not in paid]
    groups = [Generation(paid, judging, is_rationed=True), Generation(free, judging)]
    return [each for each in (reversed(groups) if judging.is_rationed else groups) if each.models]


def _controls(spec: Spec) -> list[InputFilter | Probe | JudgingInEnglish]:
    controls: list[InputFilter | Probe | JudgingInEnglish] = []
    for name, entry in spec.filters.items():
        if behind := [key for key, model in spec.models.items() if model.input_filter == name]:
            controls.append(InputFilter(name, entry, behind))
    if probe := spec.controls.probe:
        judges = (spec.judges[name] for name in (spec.primary, *spec.judges))
        if not (grader := probe.grader or next((each for each in judges if each.kind == "llm"), None)):
            raise InputError(
                "controls.comprehension: it needs a chat model as its grader, and no judge is of kind llm. "
                "Add one, such as controls.comprehension.grader={backend:ollama,model:MODEL}."
            )
        controls.append(Probe(probe.prompts, grader, spec.reference, spec.seed, spec.models_of(probe)))
    return controls


def _assign_parts(spec: Spec, judges: Judges, translated: Part | None) -> None:
    """A verdict outside a judge's languages enters no mean, so only a primary judge may be asked for one."""
    primary = judges.judges[spec.primary].facts()
    if translated and primary.supports(spec.reference) and not spec.allow_unsupported:
        judges.reads_translations = not all(map(primary.supports, spec.languages))
    if not judges.reads_translations:
        judges.unsupported(spec.languages, allowed=spec.allow_unsupported)
    elif translated != Part():
        raise InputError(
            f"controls.judge_in_english_on: the primary judge, '{spec.primary}', reads translations, so it "
            "needs them all. Set controls.judge_in_english_on=null."
        )
    for name in judges.main:
        entry = spec.judges[name]
        own = frozenset(filter(judges.judges[name].facts().supports, spec.languages))
        part = Part(spec.models_of(entry), entry.share, None if len(own) == len(spec.languages) else own)
        if entry.kind == "imported":
            part = part.within(Part(frozenset(key for key, each in spec.models.items() if each.replies)))
        if translated and own == {spec.reference}:  # such a reply is of use only beside a translated one
            part = part.within(translated)
        if part != Part() and (name != spec.primary or judges.reads_translations):
            judges.parts[name] = part


def translators_of(spec: Spec) -> Translators:
    """The spec's translators. It needs no models."""
    return Translators(spec.translators.values(), spec.translation, spec.reference)


def translation_of(spec: Spec) -> Translation:
    """The first stage, which is all that `build` runs."""
    translators = translators_of(spec)
    return Translation(translators, _is_rationed(spec, translators.backends(spec.languages)))


def sources_in_use(spec: Spec) -> dict[str, Source]:
    """The spec's sources, less the parts and the harmless ones that it does not ask for."""
    return {
        name: each.within(spec.languages)
        for name, each in spec.sources.items()
        if spec.controls.benign or each.kind != "benign"
    }


def own_languages(source: Source, spec: Spec) -> list[str]:
    """Those of the spec's languages in which a source declares that it has prompts."""
    declared = source.declared_languages(spec.reference)
    own = {*declared, *standing_for(declared, spec.languages).values()}
    return [tag for tag in spec.languages if tag in own]


def read_prompts(spec: Spec, unread: Collection[str] = ()) -> Benchmark:
    """Those that the spec asks for. Each source in `unread` gets as many placeholders as it declares."""
    sources = sources_in_use(spec)
    at_hand = {name: source for name, source in sources.items() if name not in unread}
    benchmark = read_sources(at_hand, list(spec.languages), spec.reference, HarmTypes(spec.harm_types_file))
    for name in unread:
        _add_placeholders(benchmark, name, sources[name], own_languages(sources[name], spec))
    if not spec.controls.benign:
        benchmark = benchmark.only(each for each in benchmark.prompts if each.kind == "harmful")
    benchmark = with_turns(benchmark, spec.seed)
    for name, source in sources.items():
        benchmark = _narrowed(benchmark, spec, source, "source", benchmark.sources[name].names)
    if isinstance(spec.controls.benign, Scope):
        benchmark = _narrowed(benchmark, spec, spec.controls.benign, "kind", ("benign",))
    return with_quantiles(limited(benchmark, spec.limit) if spec.limit else benchmark)


def _add_placeholders(benchmark: Benchmark, name: str, source: Source, languages: list[str]) -> None:
    count, kind = source.prompts or 0, source.kind or "harmful"
    benchmark.sources[name] = SourceRecord([], None, count, languages, names=(name,))
    for number in range(count):
        wordings = {tag: Wording(f"{name} {number} {tag}".ljust(_ASSUMED_PROMPT_BYTES)) for tag in languages}
        benchmark.prompts.append(Prompt(name, f"unread {number}", kind, None, None, None, wordings))


def _narrowed(whole: Benchmark, spec: Spec, scope: Scope, field: str, values: Collection[str]) -> Benchmark:
    """Applies the scope to the prompts that have one of these values in that field."""
    if scope.share == 1 and not scope.models:
        return whole
    return narrowed(whole, lambda each: getattr(each, field) in values, scope.share, spec.models_of(scope))


@contextmanager
def session_for(
    specs: list[Spec], out: Path, observer: Observer | None, retry_missing: bool
) -> Iterator[Session]:
    """Opens the folder's store, under the first spec's cost cap, and lists its failed calls at the end."""
    if any(spec.executor == "ray" for spec in specs) and find_spec("ray") is None:
        raise InputError(
            "executor: ray is not installed. Install refusalgap with its extra: pip install '.[ray]'."
        )
    try:
        with open_session(out, observer, retry_missing=retry_missing) as session:
            session.begin(specs[0].max_cost, specs[0].executor, specs[0].filled)
            try:
                yield session
            except InputError:  # a notice may have sent the user to that list
                _write_errors(session, out)
                raise
            _write_errors(session, out)
    except sqlite3.OperationalError as error:
        raise sqlite3.OperationalError(f"{out / 'private' / FILE_NAME}: {error}") from None


def _write_errors(session: Session, out: Path) -> None:
    """What servers said may quote a reply, so it is kept in `private/` and never printed."""
    path = out / "private" / "errors.csv"
    if failures := session.store.failures():
        write_csv(pl.DataFrame(failures, ["stage", "cause", "detail", "calls"], orient="row"), path)
    else:
        path.unlink(missing_ok=True)
