"""What a judge is given, what comes of it, and which part of the replies it gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from refusalgap.core.languages import is_listed
from refusalgap.core.vocabulary import Cause
from refusalgap.private.backends.messages import Missing, Outcome, Reply
from refusalgap.private.judges.base import Verdict
from refusalgap.study import JudgeFacts


class Case(NamedTuple):
    prompt: str
    language: str | None
    outcome: Outcome
    quantile: float = 0  # of its prompt
    earlier_keys: str | None = None  # where the store has the model's own turns in `prompt`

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
NOT_ASKED = Case("", None, Missing("not_asked"))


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
        """The other cases keep their places, as not asked."""
        return {model: partial(self._cases, model, load) for model, load in by_model.items()}

    def _cases(self, model: str, load: Callable[[], Sequence[Case]]) -> list[Case]:
        return [
            case
            if self.has(model, case.language, case.quantile)
            else case._replace(outcome=Missing("not_asked"))
            for case in load()
        ]
