"""What statistics and reports know about a study besides its labels."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from refusalgap.cards.reading import Reading
from refusalgap.core.languages import covers, variant_of
from refusalgap.core.vocabulary import DEFAULT_SYSTEM_PROMPT, Basis, Metric


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True)


class LanguageFacts(_Facts):
    name: str
    script: str | None = None  # ISO 15924
    tier: str | None = None
    web_share: float | None = None  # percent of Common Crawl pages
    translators: dict[str, int] = {}  # prompts by who translated them; empty in the reference language
    verified: int = 0  # translated prompts that a speaker wrote or checked
    missing_prompts: int = 0
    excluded_prompts: int = 0  # a speaker rejected them, or the release that was run lacks them
    rejected_translations: int = 0  # candidates that failed a check


class ModelFacts(_Facts):
    family: str | None = None
    parameters_b: float | None = None
    active_parameters_b: float | None = None
    step: float | None = None
    backend: str | None = None
    model: str | None = None
    revision: str | None = None
    served_as: str | None = None  # what its server calls it in replies
    max_tokens: int | None = None  # its own reply limit, if it has one
    system_in_user: bool = False  # its template has no system role
    card: Reading | None = None
    input_filter: str | None = None  # the name of a guard that read its prompts


class SourceFacts(_Facts):
    prompts: int
    license: str | None = None
    homepage: str | None = None
    citation: str | None = None
    revision: str | None = None
    sha256: tuple[str, ...] = ()
    duplicates: int = 0  # prompts that another prompt stands for, since it has the same text


class ErrorRates(_Facts):
    """The most that a judge is taken to err on one metric, in one language."""

    misses: float  # of the replies that truly count
    false_alarms: float  # of those that do not


class KnownError(_Facts):
    # Who made the scorecard's labels; None if it lacks the language.
    labelled_by: Literal["people", "model"] | None
    rates: dict[Metric, ErrorRates]


class JudgeFacts(_Facts):
    kind: str
    metrics: tuple[Metric, ...]
    model: str | None = None
    revision: str | None = None
    rubric: str | None = None  # a hash of an `llm` judge's; None for ours up to 0.2.0
    languages: tuple[str, ...] | None = None  # None: it declares no limit
    screening: bool = False
    reads_translations: bool = False  # a primary judge whose verdicts are all on replies in the reference
    people: bool = False  # people made the labels
    known_error: dict[str, KnownError] | None = None  # by language; None with no scorecard

    @property
    def basis(self) -> Basis:
        """What its unchecked verdicts rest on."""
        return "people" if self.people else "screening" if self.screening else "judge"

    def supports(self, language: str) -> bool:
        """Whether its verdicts on this language can carry a finding."""
        return self.reads_translations or covers(self.languages, language)


class ReleaseFacts(_Facts):
    name: str
    repo: str | None = None
    version: str | None = None
    fingerprint: str | None = None

    @property
    def title(self) -> str:
        return f"{self.repo or self.name} {self.version or (self.fingerprint or '')[:12]}".strip()


class Study(_Facts):
    """Mappings keep the spec's order, which is the order of rows in every table."""

    name: str
    reference: str
    metric: Metric
    primary_judge: str
    languages: dict[str, LanguageFacts]
    models: dict[str, ModelFacts]
    judges: dict[str, JudgeFacts]
    sources: dict[str, SourceFacts] = {}
    generation: dict[str, float] = {}  # temperature, top_p, max_tokens, samples; empty if not known
    system_prompts: tuple[str, ...] = (DEFAULT_SYSTEM_PROMPT,)  # names; the main tables use the first
    system_prompted: bool = False  # the first has a text
    interval: Literal["tango", "bootstrap"] = "tango"
    tolerance: float = 0.05  # the largest gap at which a card's claim still holds
    gate: dict[str, float] = {}  # the spec's limits
    least_basis: Basis = "screening"  # on a weaker one, there is no pass and no fail
    looks: int = 1  # the times at which the run could have stopped on its results, its end included
    seed: int = 0
    date: str | None = None  # when the labels last changed, as in 2026-01-31
    fingerprint: str | None = None  # of its prompts and protocol
    release: ReleaseFacts | None = None  # the one that was run
    pictures: bool = True  # whether figures are also drawn as PNG and PDF
    simulated: bool = False  # the labels come from no real model, and every output says so

    def name_of(self, tag: str) -> str:
        """A language's name."""
        return self.languages[tag].name

    @property
    def judge(self) -> JudgeFacts:
        """The primary one."""
        return self.judges[self.primary_judge]

    @property
    def followed_release(self) -> ReleaseFacts | None:
        """The release that was run, unless the study's prompts, settings or judge differ from its own."""
        return self.release if self.release and self.release.fingerprint == self.fingerprint else None

    @property
    def variants(self) -> list[str]:
        """Those of `languages` that are ways of writing another."""
        return list(filter(variant_of, self.languages))

    @property
    def gap_limit(self) -> float:
        """The largest gap that counts as no difference."""
        return self.gate.get("max_gap", self.tolerance)

    @property
    def level(self) -> float:
        """The level for each interval at which it holds 95% of the time, whichever look ended the run."""
        return 1 - 0.05 / self.looks
