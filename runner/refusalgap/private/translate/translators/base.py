"""What every translator offers, and the one that only reads a file."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from refusalgap.core.entry_points import load
from refusalgap.core.languages import base_language, covers, language_name
from refusalgap.private.backends import Backend, make_backend
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request
from refusalgap.private.calls import Caller, Session
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.private.translate.people import read_entries
from refusalgap.spec.model import TranslatorEntry
from refusalgap.spec.section import Name, Section

Unusable = Callable[[Passage, Reply], bool]  # whether a stored translation is to be asked for again


class BaseTranslator:
    group: ClassVar[str] = "translators"
    Settings: ClassVar[type[Section]] = Section  # its own keys in an entry of the spec

    def __init__(self, entry: TranslatorEntry, reference: str) -> None:
        self.entry, self.key, self.reference = entry, entry.key, reference
        self.name = entry.key.removeprefix("translators.")
        self.settings: Any = entry.settings(self.Settings)

    def is_listed(self, pair: Pair) -> bool:
        """Whether the spec's `languages`, if it has any, admit the pair."""
        return all(covers(self.entry.languages, tag) for tag in pair if tag != self.reference)


def make_translator(entry: TranslatorEntry, reference: str) -> BaseTranslator:
    """It loads no model and contacts nothing yet."""
    return load("translators", entry.kind)(entry, reference)


class Translator(BaseTranslator, ABC):
    """Words a request, and reads the answer. Calling and storing are done for it."""

    # A chat model may answer or refuse a request in place of translating it.
    may_answer: ClassVar[bool] = True

    def __init__(self, entry: TranslatorEntry, reference: str) -> None:
        super().__init__(entry, reference)
        self.backend = self.make_backend()

    def make_backend(self) -> Backend:
        """What runs its model."""
        return make_backend(self.entry)

    @abstractmethod
    def request(self, passage: Passage) -> Request:
        """The call that translates a passage."""

    def usual_code(self, language: str) -> str | None:
        """Its name for a language; None for one that its makers do not list."""
        return language_name(language)

    def code(self, language: str) -> str | None:
        """Its name for a language: the spec's, or else its usual one."""
        return self.entry.codes.get(language) or self.usual_code(language) or self._declared(language)

    def covers(self, pair: Pair) -> bool:
        """Whether it translates in that direction."""
        return self.is_listed(pair) and all(map(self.code, pair))

    def read(self, answer: str, original: str) -> str:
        """The translation in a model's answer."""
        return answer.strip()

    def tokens(self, passage: Passage) -> tuple[float, float]:
        """What one call is billed for at most: sent and received."""
        request = self.request(passage)
        return request.estimated_tokens(), request.max_tokens

    def caller(self, session: Session, stage: str) -> Caller:
        """What makes and stores its calls."""
        return Caller(session, self.backend, stage, f"Translator {self.name}")

    def translate(self, caller: Caller, passages: Sequence[Passage], unusable: Unusable) -> list[Outcome]:
        """An outcome for each passage. Pairs are asked in turn, so that no batch mixes two."""
        if caller.session.dry and not caller.session.store.has_calls():  # spares a first plan seconds
            return [Missing("call_failed")] * len(passages)
        by_pair = defaultdict(list)
        for passage in dict.fromkeys(passages):
            by_pair[passage.pair].append(passage)
        outcomes: dict[Passage, Outcome] = {}
        for group in by_pair.values():
            outcomes.update(zip(group, self._ask(caller, group, unusable), strict=True))
        return [outcomes[passage] for passage in passages]

    def stored(self, caller: Caller, passages: Sequence[Passage]) -> list[Outcome]:
        """What the store has for each passage. It calls nothing."""
        return list(map(self._cleaned, caller.stored([self.request(p) for p in passages]), passages))

    def _ask(self, caller: Caller, passages: list[Passage], unusable: Unusable) -> list[Outcome]:
        source, target = map(language_name, passages[0].pair)
        answers = caller.ask(
            [self.request(passage) for passage in passages],
            f"{caller.name}, {source} to {target}",
            lambda index, reply: unusable(passages[index], self._read(reply, passages[index])),
        )
        return list(map(self._cleaned, answers, passages))

    def _cleaned(self, outcome: Outcome, passage: Passage) -> Outcome:
        return self._read(outcome, passage) if isinstance(outcome, Reply) else outcome

    def _read(self, reply: Reply, passage: Passage) -> Reply:
        return replace(reply, text=self.read(reply.text, passage.text))

    def _declared(self, language: str) -> str | None:
        """The spec may know of a language that was added after this list was made."""
        listed = self.entry.languages is not None and covers(self.entry.languages, language)
        return base_language(language) if listed else None


class FileSettings(Section):
    path: Name
    """A table of people's translations, with the columns `id`, `language` and `text`."""


class FileTranslator(BaseTranslator):
    Settings = FileSettings

    def __init__(self, entry: TranslatorEntry, reference: str) -> None:
        super().__init__(entry, reference)
        rows = read_entries(entry.locate(self.settings.path), self.name)
        self.entries = [row for row in rows if self.is_listed(Pair(reference, row.language))]
