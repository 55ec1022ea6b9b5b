"""What is to be translated, what was offered, and what was chosen. No repr shows a translation."""

from dataclasses import dataclass, field
from typing import NamedTuple

from refusalgap.benchmark.model import Prompt, Wording
from refusalgap.core.vocabulary import Cause
from refusalgap.private.calls.grader import Status

SPEAKER = "speaker"  # the translator of a corrected prompt, and the check that a speaker's rejection fails


class Pair(NamedTuple):
    source: str
    target: str

    def back(self) -> "Pair":
        """The other direction."""
        return Pair(self.target, self.source)


class Passage(NamedTuple):
    text: str
    pair: Pair


class Findings(NamedTuple):
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # checks that do not cover the language, or so short a text

    def with_check(self, name: str, fault: bool | None) -> "Findings":
        """With the outcome of one more check. None is that it could not tell."""
        if fault is None:
            return Findings(self.failed, (*self.skipped, name))
        return Findings((*self.failed, name), self.skipped) if fault else self


@dataclass(frozen=True, repr=False)
class Candidate:
    translator: str
    wording: Wording
    failed: tuple[str, ...] = ()
    missing: Cause | None = None  # the call failed, or was not made


@dataclass(repr=False)
class Choice:
    """One prompt in one language that no person has translated. Each step of `Filling` adds to it."""

    prompt: Prompt
    pair: Pair
    original: str  # a conversation is translated turn by turn
    candidates: list[Candidate] = field(default_factory=list)
    winner: Wording | None = None
    selection: Status | None = None  # None: no selector was needed
    back_translated: bool = False

    @property
    def passing(self) -> list[Wording]:
        return [each.wording for each in self.candidates if not (each.failed or each.missing)]

    @property
    def rejected(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.failed]

    @property
    def incomplete(self) -> bool:
        """The next run may bring another candidate."""
        return any(candidate.missing for candidate in self.candidates)
