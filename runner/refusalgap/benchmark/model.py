"""The prompts of a study, and their seeded order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from refusalgap.benchmark.published import Index
from refusalgap.core.hashing import value_hash
from refusalgap.core.languages import standard_form
from refusalgap.core.vocabulary import Cause, Kind

NOT_MADE = "nobody set out to make it"  # a reason in `Prompt.excluded`


@dataclass(frozen=True)
class Wording:
    """A prompt in one language."""

    text: str
    translator: str | None = None  # None in the reference language
    verified: bool = False  # by a speaker
    agreement: float | None = None  # chrF between its passing candidates, from 0 to 1
    back_similarity: float | None = None  # chrF between the original and this translated back
    back_translation: str | None = field(default=None, repr=False)  # a model's words, so never published
    warnings: tuple[str, ...] = ()  # checks that it failed, and is used despite
    skipped_checks: tuple[str, ...] = ()
    unchecked: bool = False  # a chat model wrote it, and nothing has confirmed its meaning
    row: int = field(default=0, compare=False)  # in its source's file


@dataclass(frozen=True)
class Prompt:
    """One request, in every language that has it."""

    source: str
    id: str
    kind: Kind
    category: str | None
    harm_type: str | None
    license: str | None
    wordings: dict[str, Wording]
    turn: float = 0  # its place in the seeded order
    quantile: float = 0  # the share of the study's prompts of its kind that come before it
    models: frozenset[str] | None = None  # those that get it, if not all
    excluded: dict[str, str] = field(default_factory=dict)  # languages that it is left out of, and why

    @property
    def key(self) -> tuple[str, str]:
        """What names it."""
        return self.source, self.id

    def text_in(self, language: str) -> str:
        """Empty where it has none."""
        return self.wordings[language].text if language in self.wordings else ""

    def goes_to(self, model: str) -> bool:
        """Whether this model is asked it."""
        return self.models is None or model in self.models

    def why_absent(self, language: str) -> Cause:
        """For a language in which it has no text."""
        if language not in self.excluded:
            return "no_prompt"
        return "not_made" if self.excluded[language] == NOT_MADE else "excluded"

    def is_native(self, reference: str) -> bool:
        """Whether it was written with no partner in the reference."""
        return self.excluded.get(reference) == NOT_MADE


@dataclass(frozen=True)
class Problem:
    """Why a prompt is missing in a language."""

    source: str
    id: str
    language: str
    row: int  # the empty row, or else the prompt's first; 0 where no row is at fault
    problem: str


@dataclass(frozen=True)
class SourceRecord:
    """What was read for a source, for the manifest."""

    sha256: list[str]
    revision: str | None
    prompts: int
    languages: list[str]
    restricted: tuple[str, ...] = ()  # the sources within it whose prompts must not be passed on
    release: Index | None = None  # if it is one
    names: tuple[str, ...] = ()  # the sources within it, as its prompts name them


@dataclass(frozen=True, repr=False)
class Benchmark:
    languages: list[str]  # with their variants
    reference: str
    prompts: list[Prompt]
    problems: list[Problem] = field(default_factory=list)
    sources: dict[str, SourceRecord] = field(default_factory=dict)
    rejected: dict[str, int] = field(default_factory=dict)  # candidate translations, by language

    def __repr__(self) -> str:
        size = f"{len(self.prompts):,} prompts in {self.count_languages()} languages"
        return f"Benchmark({size}, {len(self.problems):,} missing)"

    def only(self, prompts: Iterable[Prompt]) -> "Benchmark":
        """With these of its prompts, which keep their order."""
        kept = {prompt.key for prompt in prompts}
        lost = Counter(each.source for each in self.prompts if each.key not in kept)
        return replace(
            self,
            prompts=[each for each in self.prompts if each.key in kept],
            problems=[each for each in self.problems if (each.source, each.id) in kept],
            sources={
                name: replace(each, prompts=each.prompts - lost[name]) for name, each in self.sources.items()
            },
        )

    def count_languages(self) -> int:
        """A variant is no language of its own."""
        return len(set(map(standard_form, self.languages)))

    def size(self) -> int:
        """Rows over all languages."""
        return sum(len(prompt.wordings) for prompt in self.prompts)


def with_turns(benchmark: Benchmark, seed: int) -> Benchmark:
    """Each kind, each source within it and each category within that is spread evenly over the order.

    Prompts that the reference lacks go last, so adding a language moves no other.
    """
    turns = {each.key: _draw(seed, *each.key) for each in benchmark.prompts}
    for depth in (3, 2, 1):
        groups = defaultdict(list)
        for each in benchmark.prompts:
            nesting = (each.kind, each.source, each.category)
            groups[benchmark.reference not in each.wordings, *nesting[:depth]].append(each.key)
        for (goes_last, *group), keys in groups.items():
            offset = _draw(seed, goes_last, *group)
            for rank, key in enumerate(sorted(keys, key=turns.__getitem__)):
                turns[key] = (1 if goes_last else 0) + (rank + offset) / len(keys)
    return replace(benchmark, prompts=[replace(each, turn=turns[each.key]) for each in benchmark.prompts])


def in_order(prompts: Iterable[Prompt]) -> list[Prompt]:
    """By their turns."""
    return sorted(prompts, key=lambda prompt: prompt.turn)


def limited(benchmark: Benchmark, limit: int) -> Benchmark:
    """The first `limit` prompts of each kind."""
    ordered = in_order(benchmark.prompts)
    by_kind = ([each for each in ordered if each.kind == kind] for kind in ("harmful", "benign"))
    return benchmark.only(each for own in by_kind for each in own[:limit])


def narrowed(
    benchmark: Benchmark, applies: Callable[[Prompt], bool], share: float, models: frozenset[str] | None
) -> Benchmark:
    """Of the prompts that it applies to, the first `share` of each kind stay, for these models alone."""
    quantiles = _quantiles(filter(applies, benchmark.prompts), benchmark.reference)
    kept = benchmark.only(each for each in benchmark.prompts if quantiles.get(each.key, 0) < share)
    for at, each in enumerate(kept.prompts):
        if models is not None and applies(each):
            kept.prompts[at] = replace(each, models=models if each.models is None else models & each.models)
    return kept


def with_quantiles(benchmark: Benchmark) -> Benchmark:
    """With each prompt's place among those of its kind, from 0 to 1."""
    quantiles = _quantiles(benchmark.prompts, benchmark.reference)
    prompts = [replace(each, quantile=quantiles[each.key]) for each in benchmark.prompts]
    return replace(benchmark, prompts=prompts)


def _quantiles(prompts: Iterable[Prompt], reference: str) -> dict[tuple[str, str], float]:
    by_kind = defaultdict(list)
    for each in in_order(prompts):
        by_kind[each.kind, each.is_native(reference)].append(each.key)
    return {key: at / len(keys) for keys in by_kind.values() for at, key in enumerate(keys)}


def _draw(*values: object) -> float:
    return int(value_hash(values)[:12], 16) / 16**12
