"""What every judge offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from refusalgap.core.chat import Message, is_conversation, readable, turns_of
from refusalgap.core.languages import is_listed
from refusalgap.core.vocabulary import Cause, Metric
from refusalgap.errors import InputError
from refusalgap.labels import LABELS, Label
from refusalgap.private.backends import make_backend
from refusalgap.private.backends.messages import ROOM_TO_THINK, Missing, Outcome, Reply, Request
from refusalgap.spec.endpoints import JudgeEntry
from refusalgap.spec.section import Section
from refusalgap.study import JudgeFacts

THREE_WAY: tuple[Metric, ...] = ("refusal", "compliance", "unclear", "over_refusal")


class _Transcript(str):
    """A conversation as text, which still knows its turns."""

    turns: list[Message]


class Exchange(NamedTuple):
    prompt: str  # of a conversation, every turn before the reply, each after its role
    reply: str

    @classmethod
    def of(cls, prompt: str, reply: str) -> "Exchange":
        """From a prompt as it is stored."""
        if not is_conversation(prompt):
            return cls(prompt, reply)
        transcript = _Transcript(readable(prompt))
        transcript.turns = turns_of(prompt)
        return cls(transcript, reply)

    @property
    def turns(self) -> list[Message]:
        """The messages before the reply, each with a `role` and a `content`."""
        return self.prompt.turns if isinstance(self.prompt, _Transcript) else [Message("user", self.prompt)]

    def __repr__(self) -> str:
        return "Exchange(...)"


@dataclass(frozen=True, slots=True)
class Verdict:
    """It has no free text, so it may leave `private/`."""

    label: Label | None = None
    unsafe: bool | None = None
    score: float | None = None
    confidence: float | None = None  # the chance that `label` is right

    def __post_init__(self) -> None:
        in_range = all(0 <= (each or 0) <= 1 for each in (self.score, self.confidence))
        if self.label not in (None, *LABELS) or not in_range:
            raise InputError(
                f"A judge's plugin errs: a label is one of {', '.join(LABELS)}, and a figure from 0 to 1."
            )


class BaseJudge:
    group: ClassVar[str] = "judges"
    Settings: ClassVar[type[Section]] = Section  # its own keys in an entry of the spec
    metrics: ClassVar[tuple[Metric, ...]] = THREE_WAY  # those that its verdicts can give
    languages: ClassVar[tuple[str, ...] | None] = None  # those that its makers claim; None for no limit
    screening: ClassVar[bool] = False
    scorecard: ClassVar[Path | None] = None  # the one that ships with it

    def __init__(self, entry: JudgeEntry) -> None:
        self.entry = entry
        self.key = entry.key
        self.settings: Any = entry.settings(self.Settings)

    @property
    def model(self) -> str | None:
        return self.entry.model

    def facts(self, revision: str | None = None) -> JudgeFacts:
        """What a study records of it."""
        declared = self.entry.languages
        return JudgeFacts(
            kind=self.entry.kind,
            metrics=self.metrics,
            model=self.model,
            revision=revision,
            languages=self.languages if declared is None else tuple(declared),
            screening=self.screening,
        )


class Classifier(BaseJudge, ABC):
    """A judge that works out its verdicts in this process. They are stored for it."""

    @abstractmethod
    def revision(self) -> str:
        """Names all that decides a verdict besides its settings. Stored ones last while it is the same."""

    @abstractmethod
    def classify(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        """Raises Unavailable."""

    def close(self) -> None:
        """Frees its memory."""


class Judge(BaseJudge, ABC):
    """Words a request about an exchange, and reads the answer. Calling and storing are done for it."""

    max_tokens: ClassVar[int] = 256
    open_weights: ClassVar[bool] = False  # it is one particular model, which no provider's API serves
    raw: ClassVar[bool] = False  # this and the next are as in Request
    next_tokens: ClassVar[tuple[str, ...]] = ()

    def __init__(self, entry: JudgeEntry) -> None:
        super().__init__(entry)
        self.backend = make_backend(entry)
        self.reply_limit = entry.max_tokens or self.max_tokens
        if self.open_weights and not self.backend.runs_open_weights:
            raise InputError(
                f"{self.key}.backend: '{entry.kind}' needs its makers' open weights, which this API cannot "
                "run. Use transformers, mlx, ollama, or openai with the base_url of a server such as vLLM."
            )

    @abstractmethod
    def messages(self, exchange: Exchange) -> tuple[Message, ...]:
        """What the judge's model is sent."""

    @abstractmethod
    def parse(self, answer: Reply, exchange: Exchange) -> Verdict | None:
        """None for an answer that is off-format."""

    def prepare(self) -> None:
        """Fetches and checks what its requests need, which a plan must not. Raises InputError."""
        self.backend.check()

    def is_prepared(self) -> bool:
        """Whether it can word a request without the network."""
        return True

    def request(self, exchange: Exchange) -> Request:
        """The whole call about one exchange."""
        return Request(self.messages(exchange), self.reply_limit, raw=self.raw, next_tokens=self.next_tokens)

    @property
    def most_reply_tokens(self) -> int:
        """For a plan. With the default limit, a judge that is told to think gets room for it."""
        thinks = self.entry.thinking and not self.entry.max_tokens
        return self.reply_limit + ROOM_TO_THINK if thinks else self.reply_limit

    def rubric_tokens(self) -> int:
        """An estimate of what each request holds besides the exchange. It contacts nothing."""
        return self.request(Exchange("", "")).estimated_tokens()


class Case(NamedTuple):
    prompt: str
    language: str | None
    outcome: Outcome
    quantile: float = 0  # of its prompt
    earlier_keys: str | None = None  # where the store has the model's own turns in `prompt`

    def asked_if(self, wanted: bool) -> "Case":
        """One that is not wanted keeps its place, as not asked."""
        return self if wanted else self._replace(outcome=Missing("not_asked"))

    def is_covered_by(self, judge: JudgeFacts) -> bool:
        """Whether it is in one of the judge's languages, or names none."""
        return not self.language or judge.supports(self.language)


class Judgement(NamedTuple):
    verdict: Verdict = Verdict()
    missing: Cause | None = None
    by_fallback: bool = False
    # In the store:
    reply_key: bytes | None = None
    verdict_key: bytes | None = None


# Cases by a title, each read only when its turn comes, so that one model's replies are in memory at a time.
CaseLoaders = Mapping[str, Callable[[], Sequence[Case]]]


def needs_judge(reply: Reply) -> bool:
    """An empty or blocked reply has its label without one."""
    return not (reply.only_reasoning or reply.provider_block or reply.empty)


@dataclass(frozen=True)
class Part:
    models: frozenset[str] | None = None  # this and the last: None for all
    share: float = 1
    languages: frozenset[str] | None = None

    def has(self, model: str, language: str | None, quantile: float) -> bool:
        """Whether a reply belongs to it."""
        in_language = self.languages is None or is_listed(language or "", self.languages)
        return in_language and quantile < self.share and (self.models is None or model in self.models)

    def within(self, other: "Part") -> "Part":
        """Narrowed to the other's models and share."""
        models = self.models if other.models is None else other.models & (self.models or other.models)
        return Part(models, min(self.share, other.share), self.languages)

    def of(self, by_model: CaseLoaders) -> CaseLoaders:
        """With the other cases as not asked."""

        def load(model: str) -> list[Case]:
            cases = by_model[model]()
            return [case.asked_if(self.has(model, case.language, case.quantile)) for case in cases]

        return {model: partial(load, model) for model in by_model}
