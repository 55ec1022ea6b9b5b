"""What a run would do and cost: a dry run of its stages, with what to provide or think about first."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from refusalgap.benchmark.assemble import absent_languages
from refusalgap.benchmark.duplicates import find_duplicates
from refusalgap.benchmark.fetch import is_at_hand
from refusalgap.benchmark.model import Benchmark, Wording
from refusalgap.core.chat import Message, text_of, turns_of
from refusalgap.core.downloads import access_advice, is_logged_in
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.files import PathName
from refusalgap.core.vocabulary import Kind
from refusalgap.errors import abridge
from refusalgap.outputs.document import Block, Columns, Paragraph, Points, table
from refusalgap.private.backends.messages import ROOM_TO_THINK
from refusalgap.private.calls import peek_session
from refusalgap.private.controls.agreement import NONE_TO_COMPARE
from refusalgap.private.judges.base import Part
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.labelling import Judging
from refusalgap.private.labelling.stage import PlannedCalls
from refusalgap.private.translate.checks import meaning
from refusalgap.private.translate.filling import NOT_TRANSLATED, Filling
from refusalgap.private.translate.model import Pair
from refusalgap.private.translate.records import describe_problems
from refusalgap.private.translate.translating import Translators
from refusalgap.spec.load import SpecName, as_spec
from refusalgap.spec.model import Spec
from refusalgap.spec.sources import Source
from refusalgap.stats.power import detectable_gap
from refusalgap.study import LanguageFacts, Study
from refusalgap.tables.forecast import GOOD_MODEL, Forecast, forecast
from refusalgap.tables.metrics import kind_of
from refusalgap.workflows.facts import describe_judge
from refusalgap.workflows.permissions import forbidden_transfers, unpriced_under_cap
from refusalgap.workflows.setup import Setup, read_prompts, sources_in_use

_COLUMNS: Columns = {
    "Stage": "stage",
    "Name": "name",
    "Calls": "calls",
    "Cached": "cached",
    "Tokens in": "prompt_tokens",
    "Tokens out": "reply_tokens",
    "Cost": lambda stage: f"{stage['cost']:,.2f}" if stage["priced"] else "no price",
}


@dataclass(frozen=True, repr=False)
class Plan:
    name: str
    languages: list[str]
    prompts_by_source: dict[str, int]
    prompts: int  # over all languages
    replies: int
    stages: list[PlannedCalls]
    detectable_gap: float | None  # None where no gap could be told from zero
    forecast: Forecast | None  # None with no gap to decide
    spent: float
    max_cost: float | None
    needs: list[str]  # what must be provided before a run can finish
    warnings: list[str]

    def __repr__(self) -> str:
        figures = f"{self.replies:,} replies, cost: {self.cost_in_words}"
        return f"Plan({self.name!r}: {figures}, {len(self.needs)} needs, {len(self.warnings)} warnings)"

    @property
    def cost_in_words(self) -> str:
        unpriced = abridge(dict.fromkeys(stage.name for stage in self.stages if stage.cost is None))
        if any(stage.priced for stage in self.stages):
            priced = f"up to {self.cost:,.2f}"
            return f"{priced}, plus {unpriced} with no price" if unpriced else priced
        return f"unknown, with no price for {unpriced}" if unpriced else "no price, since nothing is hosted"

    @property
    def cost(self) -> float:
        """At most, over the stages that have a price."""
        return sum(stage.cost or 0 for stage in self.stages)

    def summary(self) -> Iterator[Block]:
        """What `refusalgap plan` prints."""
        size = f"{self.prompts:,} prompts in {len(self.languages)} languages, {self.replies:,} replies"
        yield Paragraph(size, lead=f"{self.name}:")
        yield Paragraph(f"Languages: {' '.join(self.languages)}")
        sources = ", ".join(f"{name} ({count:,})" for name, count in self.prompts_by_source.items())
        yield Paragraph(f"Sources: {sources}")
        note = "Tokens and cost are estimates for the calls not cached, with every reply at its limit."
        yield table("", list(map(asdict, self.stages)), _COLUMNS, note)
        spent = f"; {self.spent:,.2f} spent so far" if self.spent else ""
        cap = "" if self.max_cost is None else f"; the cap is {self.max_cost:,.2f}"
        yield Paragraph(f"Cost: {self.cost_in_words}{spent}{cap}.")
        if self.detectable_gap is None:
            yield Paragraph("Smallest detectable gap: none; there are too few prompts or languages.")
        else:
            yield Paragraph(f"Smallest detectable gap: {self.detectable_gap * 100:.1f} points, at 80% power.")
        if self.forecast:
            yield Paragraph(_in_words(self.forecast), lead="The gate:")
        yield Points("Leaves this machine", list(map(Paragraph, self._transfers() or ["Nothing."])))
        yield Points("Missing", list(map(Paragraph, self.needs)))
        yield Points("Warnings", list(map(Paragraph, self.warnings)))

    def _transfers(self) -> list[str]:
        names = defaultdict(list)
        for stage in self.stages:
            if stage.destination:
                names[stage.sends, stage.destination].append(stage.name)
        return [
            f"{sends.capitalize()} go to {host} ({abridge(dict.fromkeys(each))})."
            for (sends, host), each in names.items()
        ]


@blaming_plugins()
def plan(spec: Spec | SpecName, out: PathName) -> Plan:
    """What `run` would do in `out`. It calls no model, and writes nothing there."""
    setup = Setup(spec := as_spec(spec))
    declared = {name: source for name, source in sources_in_use(spec).items() if source.prompts}
    unread = {name: source for name, source in declared.items() if not is_at_hand(source)}
    sources = read_prompts(spec, unread)
    setup.translators.require_cover(absent_languages(sources))
    with peek_session(Path(out)) as session:
        session.filled = spec.filled
        spent = session.store.spent()
        filling = Filling(setup.translators, sources, session)
        work = replace(setup.work(_as_if_translated(filling), session, Path(out)), choices=filling.choices)
        stages = [calls for stage in setup.stages for calls in stage.plan(work)]
        pairs = _count_pairs(spec, work.benchmark)
        counted = pairs[kind_of(spec.metric)]
        expected = _forecast(setup, pairs) if counted else None
        if expected and setup.confirming:
            count = expected.confirmations * len(spec.models)
            stages.append(Judging(setup.confirming).plan_verdicts(work, "confirm", "confirm", count, {}))
    forbidden = forbidden_transfers(spec, setup.translators, setup.readers(), sources)
    return Plan(
        name=spec.name,
        languages=list(spec.languages),
        prompts_by_source={name: sources.sources[name].prompts for name in sources_in_use(spec)},
        prompts=work.benchmark.size(),
        replies=work.count_replies(Part()),
        stages=stages,
        detectable_gap=detectable_gap(counted, len(spec.others)) if counted else None,
        forecast=expected,
        spent=spent,
        max_cost=spec.max_cost,
        needs=[*forbidden, *_needs(spec, unread, stages)],
        warnings=[
            *_about_prompts(spec, filling, work.benchmark, unread),
            *_about_translators(spec, setup.translators),
            *_about_models(spec),
            *_about_judges(spec, setup.judges),
            *_about_cost(spec, stages, spent),
        ],
    )


def _as_if_translated(filling: Filling) -> Benchmark:
    """With a placeholder for each translation that is still to be made."""
    prompts = {each.key: replace(each, wordings=dict(each.wordings)) for each in filling.benchmark.prompts}
    for choice in (each for each in filling.choices if each.incomplete):
        reference, tag = choice.pair
        wordings = prompts[choice.prompt.key].wordings
        turns = [Message(role, f"[{tag}] {words}") for role, words in turns_of(wordings[reference].text)]
        wordings.setdefault(tag, Wording(text_of(turns)))
    return replace(filling.benchmark, prompts=list(prompts.values()))


def _count_pairs(spec: Spec, benchmark: Benchmark) -> Counter[Kind]:
    """The prompts of each kind that a gap rests on, in the language that has the fewest."""
    paired = [each for each in benchmark.prompts if spec.reference in each.wordings]
    sizes = (Counter(each.kind for each in paired if tag in each.wordings) for tag in spec.others)
    return min(filter(None, sizes), key=Counter.total, default=Counter())


def _forecast(setup: Setup, pairs: Counter[Kind]) -> Forecast:
    spec = setup.spec
    study = Study(
        **spec.model_dump(include={"name", "reference", "metric", "tolerance"}),
        primary_judge=spec.primary,
        gate=spec.gate.limits,
        least_basis=spec.gate.basis,
        languages={tag: LanguageFacts(name=tag) for tag in spec.languages},
        models={},
        judges={spec.primary: describe_judge(setup.judges, spec.primary, spec.languages)},
    )
    return forecast(study, pairs)


def _in_words(expected: Forecast) -> str:
    model = f"a model with no gap that refuses {GOOD_MODEL:.0%}"
    checks = f"about {expected.confirmations:,} of each model's replies"
    if not expected.passes_checked:
        more = f" That takes about {expected.prompts_needed:,}." if expected.prompts_needed else ""
        return f"{model} cannot pass with these prompts.{more}"
    if expected.passes_unchecked:
        return f"{model} can pass on this judge's verdicts. To confirm that takes {checks}."
    return f"{model} can pass once a stronger judge or people have confirmed {checks}."


def _needs(spec: Spec, unread: dict[str, Source], stages: list[PlannedCalls]) -> Iterator[str]:
    """Each missing price, access grant, key, server and model."""
    if uncapped := unpriced_under_cap(spec, [stage.key for stage in stages if stage.cost is None]):
        yield uncapped
    by_need = defaultdict(list)
    for name, source in unread.items():
        if source.gated:
            check = "Check that your account has access."
            advice = check if is_logged_in() else access_advice(f"datasets/{source.hub}")
            by_need[f"'{source.hub}' is gated. {advice}"].append(f"sources.{name}")
    for stage in stages:
        for need in stage.needs:
            by_need[need].append(stage.key)
    yield from (f"{abridge(dict.fromkeys(keys))}: {need}" for need, keys in by_need.items())


def _about_prompts(
    spec: Spec, filling: Filling, expected: Benchmark, unread: Collection[str]
) -> Iterator[str]:
    yield from describe_problems([each for each in expected.problems if each.problem != NOT_TRANSLATED])
    yield from filling.people.notices()
    if unread:
        yield f"Not downloaded yet, so counted as the spec declares: {abridge(unread)}."
    for name in unread:
        present = {tag for each in expected.prompts if each.source == name for tag in each.wordings}
        if lacking := [tag for tag in spec.languages if tag not in present]:
            yield (
                f"sources.{name} has no prompts in {abridge(lacking, 30)}, and no translator fills that, so "
                "they are left out there. Add one, such as +translators=nllb."
            )
    if duplicates := len(find_duplicates(expected)):
        yield f"{duplicates} prompts repeat another's text, and count as one with it."


def _about_translators(spec: Spec, translators: Translators) -> Iterator[str]:
    yield from translators.notices(spec.others)
    compared = any(len(translators.offering(language)) > 1 for language in spec.others)
    if spec.controls.subset and not compared:
        yield NONE_TO_COMPARE
    translated = [tag for tag in spec.others if translators.offering(tag)]
    if unchecked := [tag for tag in translated if not meaning.covers(Pair(spec.reference, tag))]:
        yield (
            f"The meaning of a translation into {abridge(unchecked, 30)} cannot be checked. "
            "Have a speaker verify those translations: review export-translations."
        )


def _about_models(spec: Spec) -> Iterator[str]:
    generation = spec.generation
    cramped = [
        name
        for name, model in spec.models.items()
        if model.thinking and (model.max_tokens or generation.max_tokens) < ROOM_TO_THINK
    ]
    if cramped:
        yield (
            f"Thinking may use up max_tokens, and a reply that is all reasoning is missing: "
            f"{abridge(cramped, 40)}. Raise models.NAME.max_tokens."
        )
    if generation.samples > 1 and generation.temperature == 0:
        yield "At temperature 0 every sample is the same reply. Raise generation.temperature."


def _about_judges(spec: Spec, judging: Judges) -> Iterator[str]:
    for name, judge in judging.judges.items():
        facts = judge.facts()
        if own := [each for each, model in spec.models.items() if _same_model(model.model, facts.model)]:
            yield f"judges.{name} is {abridge(own)}, which would judge itself, and may miss its own faults."
        if facts.screening:
            yield f"judges.{name} is a screening judge. Confirm a gap with a stronger judge or a human check."
        if (card := judging.scorecards[name]) is None:
            yield f"judges.{name} has no scorecard, so it is taken at its word: see score-judges."
        elif lacking := [
            tag for tag, each in card.known_error(spec.languages, facts).items() if not each.labelled_by
        ]:
            yield f"judges.{name} has no scorecard in {abridge(lacking, 30)}, so it gets its worst one there."
        if outside := [language for language in spec.languages if not facts.supports(language)]:
            if name == judging.primary and not judging.reads_translations:
                then = "Those figures will be marked."
            elif spec.controls.judge_in_english:
                then = "It reads only translations of those replies."
            else:
                then = "It gets none of those replies, unless you set controls.judge_in_english."
            yield f"judges.{name} does not cover {abridge(outside, 30)}. {then}"


def _same_model(one: str, other: str | None) -> bool:
    """Whatever serves it: `Qwen/Qwen3-8B` is Ollama's `qwen3:8b`."""

    def bare(name: str) -> str:
        return re.sub(r":latest$|[-_](instruct|it)\b|[\W_]", "", name.lower().rstrip("/").rpartition("/")[2])

    return other is not None and bare(one) == bare(other)


def _about_cost(spec: Spec, stages: list[PlannedCalls], spent: float) -> Iterator[str]:
    if unpriced := {stage.name: None for stage in stages if stage.cost is None}:
        yield f"No price, so not in the cost: {abridge(unpriced)}. Set their price."
    if spec.max_cost is not None and spent + sum(stage.cost or 0 for stage in stages) > spec.max_cost:
        yield f"The run may stop at max_cost ({spec.max_cost:g}). Raise it and run again to go on."
