"""What a step of a run gets, and what it offers: it can make its calls, or count them for a plan."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Self

import polars as pl

from refusalgap.benchmark.model import Benchmark
from refusalgap.labels import LABEL_SCHEMA, conform
from refusalgap.private.backends import Backend
from refusalgap.private.backends.messages import BYTES_PER_TOKEN
from refusalgap.private.calls import Session
from refusalgap.private.judges.base import CaseLoaders, Part
from refusalgap.private.labelling.subjects import Slot, Subject
from refusalgap.private.translate.model import Choice
from refusalgap.spec.model import Generation

PROMPT_COLUMNS = ("source", "prompt_id", "language")


def label_frame(rows: Sequence[tuple[object, ...]], columns: Sequence[str]) -> pl.DataFrame:
    """Rows that hold these columns of the labels."""
    return pl.DataFrame(rows, schema={name: LABEL_SCHEMA[name] for name in columns}, orient="row")


@dataclass(frozen=True)
class Work:
    """What one stage hands to the next."""

    session: Session
    out: Path
    generation: Generation
    benchmark: Benchmark
    subjects: Sequence[Subject] = ()
    labels: pl.DataFrame = field(default_factory=pl.DataFrame)
    choices: Sequence[Choice] = ()  # for a plan: the machines' translations so far

    def on(self, benchmark: Benchmark) -> Self:
        """The same work on other prompts."""
        return replace(self, benchmark=benchmark)

    def by(self, subjects: Sequence[Subject]) -> Self:
        """The same work with other models."""
        return replace(self, subjects=subjects)

    def with_column(self, values: pl.DataFrame, name: str) -> Self:
        """Fills a column of the labels. The other columns of `values` say in which rows."""
        joined = self.labels.drop(name).join(values, values.drop(name).columns, "left", maintain_order="left")
        return replace(self, labels=conform(joined))

    @cached_property
    def slots(self) -> list[Slot]:
        """One for each sample, system prompt, prompt and language."""
        return [
            Slot(prompt, prompt.text_in(tag), tag, system_prompt, sample)
            for sample in range(self.generation.samples)
            for system_prompt in self.generation.system_prompt_names()
            for prompt in self.benchmark.prompts
            for tag in self.benchmark.languages
        ]

    def cases(self) -> CaseLoaders:
        """What the store holds for each model and slot."""
        return {each.name: partial(each.cases, self.slots) for each in self.subjects}

    @cached_property
    def stored(self) -> dict[str, int]:
        """For a plan: each model's count of stored replies. A run estimates its cost as if it had none."""
        if not (self.session.dry and self.session.store.has_calls()):
            return {}
        return {each.name: each.count_stored(self.slots) for each in self.subjects}

    def started(self) -> Self:
        """With only the models that have stored replies. To read the others' empty slots takes a minute."""
        return self.by([each for each in self.subjects if self.stored.get(each.name)])

    def count_replies(self, part: Part) -> int:
        """How many there will be in a part of the study."""
        prompts = (each for each in self.benchmark.prompts if each.quantile < part.share)
        alike = Counter((tag, each.models) for each in prompts for tag in each.wordings)
        asked = sum(
            count
            for (tag, models), count in alike.items()
            for each in self.subjects
            if models is None or each.name in models
            if part.has(each.name, tag, 0) and each.has_language(tag)
        )
        return asked * self.generation.samples * len(self.generation.system_prompt_names())

    @cached_property
    def typical_prompt(self) -> str:
        """A placeholder of the prompts' mean length, from which a call's tokens are estimated."""
        sizes = [len(each.text.encode()) for p in self.benchmark.prompts for each in p.wordings.values()]
        return "x" * round(fmean(sizes or [0]))

    @property
    def longest_reply(self) -> str:
        """A placeholder as long as the models' mean limit."""
        return "x" * round(fmean(each.max_tokens for each in self.subjects) * BYTES_PER_TOKEN)


@dataclass(frozen=True)
class PlannedCalls:
    """A stage's calls to one model. Tokens and cost are of those not cached, each reply at its limit."""

    stage: str
    name: str
    sends: str  # what text the model gets
    calls: int
    cached: int
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float | None = 0.0  # None for a hosted model with no price in the spec
    priced: bool = False
    destination: str | None = None  # the host that gets the text, if it leaves this machine
    key: str = ""  # where the model stands in the spec
    needs: tuple[str, ...] = ()  # what it lacks for the calls not cached

    def to(self, backend: Backend, sent: float, received: float) -> Self:
        """These calls, made to `backend` with so many tokens in each."""
        pending = self.calls - self.cached
        sent, received = round(sent * pending), round(received * pending)
        return replace(
            self,
            prompt_tokens=sent,
            reply_tokens=received,
            cost=None if backend.lacks_price() else backend.cost(sent, received),
            priced=backend.endpoint.price is not None,
            destination=backend.destination(),
            key=backend.key,
            needs=() if self.calls and not pending else tuple(backend.needs()),
        )


class Stage(ABC):
    """A step of a run. Its calls go through the store, so to run it again pays for nothing twice."""

    # Whether a cost cap takes it a few prompts at a time. The other stages get the money that is left.
    is_rationed = False

    @abstractmethod
    def run(self, work: Work) -> Work:
        """Takes all the prompts through it."""

    def run_round(self, work: Work) -> Work:
        """Stores its calls for a few prompts, which `run` then finds."""
        return work

    def plan(self, work: Work) -> Iterator[PlannedCalls]:
        """The calls that `run` would make."""
        yield from ()
