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

Retried = Callable[[Passage, Reply], bool]  # whether --retry-missing asks for a stored translation again
Translations = dict[Passage, Outcome]


class BaseTranslator:
    group: ClassVar[str] = "translators"
    Settings: ClassVar[type[Section]] = Section  # its own keys in an entry of the spec

    def __init__(self, entry: TranslatorEntry, reference: str) -> None:
        self.entry, self.key, self.reference = entry, entry.key, reference
        self.name = entry.key.removeprefix("translators.")
        self.settings: Any = entry.settings(self.Settings)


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
        listed = all(covers(self.entry.languages, tag) for tag in pair if tag != self.reference)
        return listed and all(map(self.code, pair))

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

    def translate(self, caller: Caller, passages: Sequence[Passage], retried: Retried) -> Translations:
        """Pairs are asked in turn, so that no batch mixes two."""
        found: Translations = dict.fromkeys(passages, Missing("call_failed"))
        if not caller.session.dry or caller.session.store.has_calls():  # spares a first plan seconds
            by_pair = defaultdict(list)
            for passage in found:
                by_pair[passage.pair].append(passage)
            for group in by_pair.values():
                found |= self._ask(caller, group, retried)
        return found

    def stored(self, caller: Caller, passages: Sequence[Passage]) -> Translations:
        """What the store has for each passage. It calls nothing."""
        return self._read_all(passages, caller.stored(list(map(self.request, passages))))

    def _ask(self, caller: Caller, passages: list[Passage], retried: Retried) -> Translations:
        def unusable(at: int, stored: Reply) -> bool:
            return caller.session.retry_missing and retried(passages[at], self._read(passages[at], stored))

        source, target = map(language_name, passages[0].pair)
        title = f"{caller.name}, {source} to {target}"
        return self._read_all(passages, caller.ask(list(map(self.request, passages)), title, unusable))

    def _read_all(self, passages: Sequence[Passage], answers: list[Outcome]) -> Translations:
        asked = zip(passages, answers, strict=True)
        return {each: self._read(each, got) if isinstance(got, Reply) else got for each, got in asked}

    def _read(self, passage: Passage, reply: Reply) -> Reply:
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
        self.entries = [row for row in rows if covers(entry.languages, row.language)]
