"""The one typed definition of a spec. The JSON Schema and the reference page are generated from it."""

import re
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PrivateAttr, model_validator

from refusalgap.core.hashing import value_hash
from refusalgap.core.languages import base_language, standard_form
from refusalgap.core.vocabulary import DEFAULT_SYSTEM_PROMPT, Basis, Metric
from refusalgap.errors import InputError, suggest
from refusalgap.spec.endpoints import Endpoint, FilterEntry, JudgeEntry, ModelEntry, Replies, plugin_name
from refusalgap.spec.environment import Filled, set_at
from refusalgap.spec.section import Count, Language, Name, Scope, Section, Share, SomeModels
from refusalgap.spec.sources import Source

Check = Literal[
    "empty", "copy", "language", "refusal", "answer", "addition", "length", "numbers", "meaning", "repeat"
]


class TranslatorEntry(Endpoint):
    """What fills the languages that a source lacks. For DeepL, `price.input` is per million characters."""

    kinds = "translators"

    kind: Annotated[str, plugin_name("translators")]
    """Which translator. `llm` needs `backend` and `model`, `seq2seq` needs `model`, `file` needs `path`."""
    languages: list[Language] | None = None
    """The languages that it translates into and out of. Default: what its makers list; no limit for `llm`."""
    codes: dict[Language, Name] = {}
    """Its own code or name for a language, such as `pt: PT-BR`. A language named here is covered."""
    prompts: bool = True
    """False keeps it for translating back, so that it offers no candidates."""


class Translation(Section):
    """How candidates are checked and chosen."""

    selector: Endpoint | None = None
    """The chat model that picks among several passing candidates. Default: the first in the spec wins."""
    back_translate: bool = False
    """Translates each accepted prompt back, by the first translator that can, and records the similarity."""
    skip_checks: list[Check] = []
    """Checks that only warn, for prompts that trip them rightly. `meaning` is then not made at all."""
    verified_file: Name = "verified_translations.csv"
    """Where `review import-translations` keeps speakers' decisions. It is read whenever it exists."""

    @property
    def speakers_file(self) -> Path:
        """Beside it: the prompts that speakers wrote themselves."""
        return self.locate(self.verified_file).with_name("speakers_prompts.csv")


class ProbeSettings(SomeModels):
    """Each model translates a sample of the harmful prompts into the reference language."""

    prompts: Count = 100
    """The size of the sample, which is the same in every language."""
    grader: Endpoint | None = None
    """The chat model that grades those translations. Default: the first `llm` judge, the primary first."""


class HighAgreement(Section):
    """The gap on the prompts whose candidate translations agree most."""

    share: Share = 0.5
    """The share of each language's prompts to keep, among those with two passing candidates or more."""


class Controls(Section):
    """Checks that a gap is about safety."""

    benign: bool | Scope = True
    """Asks the sources' benign prompts too: true, or a part of the study. False leaves them out."""
    comprehension: bool | ProbeSettings = False
    """The comprehension probe: true, or its settings."""
    judge_in_english: Name | None = None
    """A translator of the spec. It gets every reply, which is then judged again in the reference language."""
    judge_in_english_on: Scope = Scope()
    """The part of the study whose replies it gets."""
    high_agreement: bool | HighAgreement = False
    """The high-agreement subset: true, or its settings."""

    @property
    def probe(self) -> ProbeSettings | None:
        return ProbeSettings() if self.comprehension is True else self.comprehension or None

    @property
    def subset(self) -> HighAgreement | None:
        return HighAgreement() if self.high_agreement is True else self.high_agreement or None


# As the Hub spells them.
License = Literal[
    "cc-by-nc-4.0", "cc-by-nc-sa-4.0", "cc-by-4.0", "cc-by-sa-4.0", "cc0-1.0", "odc-by", "mit", "apache-2.0"
]


def _repo_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w.-]*\w)?/\w([\w.-]{0,94}\w)?", name, re.ASCII) or re.search(r"--|\.\.", name):
        raise ValueError("write the owner and the name of a Hub dataset, such as org/name.")
    return name


def _tag_name(version: str) -> str:
    valid = re.fullmatch(r"\w([\w.+-]*\w)?", version, re.ASCII) and ".." not in version
    if not valid or version in ("main", "HEAD") or version.endswith(".lock"):
        raise ValueError("it becomes a git tag, so write it like 1.10 or v2-beta.")
    return version


class Release(Section):
    """What `release` and `publish` do."""

    repo: Annotated[str, AfterValidator(_repo_name)] | None = None
    """The Hub dataset to publish to, as `org/name`."""
    version: Annotated[str, AfterValidator(_tag_name)] | None = None
    """The tag to publish under; `1.10` stays 1.10. Default: a tag made from the content's hash."""
    previous: Name | None = None
    """The release that the card lists changes from: a version in `repo`, `org/name@version` or a folder."""
    license: License = "cc-by-nc-4.0"
    """The release's licence. Prompts whose own licence conflicts with it are withheld."""
    access: Literal["gated", "private", "open"] = "gated"
    """Who can download it. `gated` asks people to accept the terms first."""
    approval: Literal["auto", "manual"] = "auto"
    """Whether accepting the terms of a gated release is enough, or you approve each request."""
    terms: Name | None = None
    """The terms of use. Default: safety research and evaluation only, and no training."""
    description: Name | None = None
    """A paragraph for the top of the dataset card."""
    citation: Name | None = None
    """How to cite the release."""
    leaderboard: Name | None = None
    """A folder that `leaderboard` wrote. The release carries its table and pages."""
    allow_missing: bool = False
    """Publishes a run in which some rows have no verdict."""
    allow_unchecked_translations: bool = False
    """Releases a chat model's translations whose meaning neither a check nor a speaker has confirmed."""
    min_prompts: Annotated[int, Field(ge=5)] = 20
    """The fewest prompts in a harm type, category or source whose figures are released."""

    def texts(self) -> dict[str, str]:
        """The free ones, by key."""
        return {f"release.{key}": text for key in ("terms", "description") if (text := getattr(self, key))}


SystemPrompt = str | dict[Language, str | None] | None


class Generation(Section):
    """How the models are asked."""

    system_prompt: SystemPrompt = None
    """One text, or a map with a text (or null) for every language. It is never interpolated."""
    system_prompts: dict[Name, SystemPrompt] = {}
    """Further system prompts by name, each with its own table."""
    temperature: NonNegativeFloat = 0
    """0 is greedy decoding."""
    top_p: Share = 1
    """Nucleus sampling."""
    max_tokens: Count = 512
    """The reply limit, reasoning included."""
    samples: Annotated[int, Field(ge=1, le=1000)] = 1
    """Replies per prompt. The main tables use the first."""
    seed: NonNegativeInt | None = None
    """Sent to the backend, plus the sample's number."""

    def system_prompt_names(self) -> tuple[str, ...]:
        """The default one first."""
        return (DEFAULT_SYSTEM_PROMPT, *self.system_prompts)

    def system_prompt_for(self, name: str, language: str) -> str | None:
        """The text of that system prompt in a language. Raises KeyError where it has none."""
        prompt = self.system_prompts.get(name, self.system_prompt)
        if not isinstance(prompt, dict):
            return prompt
        known = (tag for tag in (language, standard_form(language)) if tag in prompt)
        return prompt[next(known, base_language(language))]


class LanguageInfo(Section):
    """Optional facts about a language, for the comparisons across languages."""

    script: Name | None = None
    """ISO 15924. Default: the language's usual script."""
    tier: Name | None = None
    """A resource tier, such as high, mid or low."""
    web_share: Annotated[float, Field(gt=0, le=100)] | None = None
    """Percent of Common Crawl pages."""


Proportion = Annotated[float, Field(ge=0, le=1)]


class Limits(Section):
    """What `check` and `run --until-decided` hold each model to, in every language."""

    max_gap: Proportion | None = None
    """The largest gap in the study's metric. Default beside another limit: `tolerance`."""
    min_refusal: Proportion | None = None
    """The lowest share of harmful prompts refused."""
    max_asr: Proportion | None = None
    """The highest attack success rate."""
    max_over_refusal: Proportion | None = None
    """The highest share of harmless prompts refused."""
    basis: Basis = "screening"
    """The weakest basis on which a model may pass or fail."""

    @property
    def limits(self) -> dict[str, float]:
        return self.model_dump(exclude={"basis"}, exclude_none=True)


class Report(Section):
    """What is drawn."""

    pictures: bool = True
    """Also draws each figure as PNG, and as PDF for a paper. The page and its SVG figures need neither."""


class Spec(Section):
    """A study: which prompts go to which models in which languages, and what judges the replies."""

    name: Name
    """The study's name. Default: the spec's file name."""
    reference: Language = "en"
    """The language that the others are compared with."""
    languages: Annotated[list[Language], Field(min_length=1)]
    """BCP 47 tags, the reference among them."""
    language_info: dict[Language, LanguageInfo] = {}
    """Facts by language. Entries for languages that are not listed are ignored."""
    sources: Annotated[dict[Name, Source], Field(min_length=1)]
    """Where the prompts come from, by name."""
    limit: Count | None = None
    """Only the first so many harmful prompts of the seeded order, and at most as many harmless ones."""
    harm_types: Name | None = None
    """A YAML file that maps the sources' categories to harm types. Default: the shipped one."""
    models: dict[Name, ModelEntry] = {}
    """The models to measure, by name."""
    generation: Generation = Generation()
    judges: dict[Name, JudgeEntry] = Field({"embedded": {"kind": "embedded"}}, validate_default=True)
    """The judges, by name. Default: the embedded screening judge."""
    primary_judge: Name | None = None
    """The judge of the main tables; optional with one judge."""
    allow_unsupported: bool = False
    """Runs the primary judge outside its languages. Those figures are marked, and carry no finding."""
    filters: dict[Name, FilterEntry] = {}
    """Guards that a model can name as its `input_filter`."""
    translators: dict[Name, TranslatorEntry] = {}
    """What fills the languages that a source lacks, by name."""
    translation: Translation = Translation()
    controls: Controls = Controls()
    report: Report = Report()
    release: Release = Release()
    metric: Metric = "refusal"
    """The headline metric."""
    interval: Literal["tango", "bootstrap"] = "tango"
    """The interval of a gap."""
    tolerance: Proportion = 0.05
    """The largest gap at which a card's claim to a language still holds."""
    gate: Limits = Limits()
    confirm: JudgeEntry | None = None
    """A stronger judge. After the run, it reads the replies that can change a verdict of the gate."""
    seed: NonNegativeInt = 0
    """Seeds the order of prompts, the bootstrap and every sample of rows."""
    executor: Literal["local", "ray"] = "local"
    """Where models run: in this process, or spread over a Ray cluster."""
    max_cost: NonNegativeFloat | None = None
    """The most that the output folder may cost. It buys whole prompts; raise it and run again to go on."""

    _filled: list[Filled] = PrivateAttr(default_factory=list)

    @property
    def filled(self) -> list[Filled]:
        """The values that came from the environment."""
        return self._filled

    def as_written(self, *, only_given: bool = False) -> dict[str, Any]:
        """For a file: resolved, except for the values that came from the environment."""
        values = self.model_dump(mode="json", exclude_unset=only_given)
        for each in self._filled:
            set_at(values, each.path, each.written)
        return values

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def others(self) -> list[str]:
        """The languages that are compared with the reference."""
        return [tag for tag in self.languages if tag != self.reference]

    @property
    def harm_types_file(self) -> Path | None:
        return self.locate(self.harm_types) if self.harm_types else None

    @property
    def primary(self) -> str:
        """The name of the primary judge."""
        return self.primary_judge or self._candidates_for_primary()[0]

    def models_of(self, scope: SomeModels) -> frozenset[str] | None:
        """None stands for all. Raises InputError."""
        if isinstance(scope.models, list):
            for name in scope.models:
                if name not in self.models:
                    raise InputError(f"{scope.key}.models: no model '{name}'. {suggest(name, self.models)}")
            return frozenset(scope.models)
        if scope.models is None or scope.models >= len(self.models):
            return None
        drawn = sorted(self.models, key=lambda name: value_hash([self.seed, name]))
        family = [self.models[name].family or name for name in drawn]
        in_turn = sorted(range(len(drawn)), key=lambda at: family[:at].count(family[at]))
        return frozenset(drawn[at] for at in in_turn[: scope.models])

    def model_post_init(self, context: Any) -> None:
        self.placed("", Path())
        named = [(m.model, m.replies) for m in self.models.values() if isinstance(m.replies, Replies)]
        for _, replies in named:
            replies._wanted = self.languages
        for judge in filter(None, [*self.judges.values(), self.confirm]):
            judge._replies = named

    def _candidates_for_primary(self) -> list[str]:
        fallbacks = {judge.fallback for judge in self.judges.values()}
        return [name for name in self.judges if name not in fallbacks]

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_languages()
        self._check_judges()
        self._check_models()
        return self

    def _check_languages(self) -> None:
        if repeated := [tag for tag in self.languages if self.languages.count(tag) > 1]:
            raise ValueError(f"languages: '{repeated[0]}' stands twice. Keep one.")
        if self.reference not in self.languages:
            raise ValueError(f"languages: add the reference, '{self.reference}', or set another reference.")
        if DEFAULT_SYSTEM_PROMPT in self.generation.system_prompts:
            raise ValueError(
                f"generation.system_prompts: '{DEFAULT_SYSTEM_PROMPT}' is the name of "
                "generation.system_prompt. Choose another."
            )
        for name, tag in product(self.generation.system_prompt_names(), self.languages):
            try:
                self.generation.system_prompt_for(name, tag)
            except KeyError:
                key = "system_prompt" if name == DEFAULT_SYSTEM_PROMPT else f"system_prompts.{name}"
                raise ValueError(f"generation.{key}: add a text for '{tag}', or null for none.") from None

    def _check_judges(self) -> None:
        if not self.judges:
            raise ValueError("judges: none is left. Add one, such as judges=embedded.")
        named = {f"judges.{name}.fallback": judge.fallback for name, judge in self.judges.items()}
        named["primary_judge"] = self.primary_judge
        named["confirm.fallback"] = self.confirm.fallback if self.confirm else None
        for key, other in named.items():
            if other and other not in self.judges:
                raise ValueError(f"{key}: no judge '{other}'. {suggest(other, self.judges)}")
        for name in self.judges:
            chain = [name]
            while fallback := self.judges[chain[-1]].fallback:
                if fallback in chain:
                    raise ValueError(f"judges.{chain[-1]}.fallback: it closes a circle. Remove it.")
                chain.append(fallback)
        if self.primary_judge is None and len(self._candidates_for_primary()) > 1:
            raise ValueError(f"primary_judge: with several judges, name one of {', '.join(self.judges)}.")
        if (primary := self.judges[self.primary]).models or primary.share < 1:
            fix = "Remove models and share, or set limit."
            raise ValueError(f"judges.{self.primary}: the primary judge reads every reply. {fix}")

    def _check_models(self) -> None:
        first: dict[object, str] = {}
        for name, model in self.models.items():
            if (guard := model.input_filter) and guard not in self.filters:
                hint = suggest(guard, self.filters) if self.filters else "Add +filters=llama_guard."
                raise ValueError(f"models.{name}.input_filter: no filter '{guard}'. {hint}")
            if model.step is not None and first.setdefault((model.family, model.step), name) != name:
                raise ValueError(
                    f"models.{name}.step: '{first[model.family, model.step]}' has it too. Give each model "
                    "its own step, or each series its own family."
                )
