"""Judging in English: replies are translated into the reference language, to be judged again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from refusalgap.core.languages import is_other_script, standard_form
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.private.backends.messages import Missing, Outcome, Reply
from refusalgap.private.calls import Caller
from refusalgap.private.judges.base import Case, CaseLoaders, Part
from refusalgap.private.labelling.labelling import VERDICT_COLUMNS, Judging
from refusalgap.private.labelling.stage import PROMPT_COLUMNS, PlannedCalls, Stage, Work
from refusalgap.private.text.degenerate import has_content, is_repetitive
from refusalgap.private.text.language_id import identify
from refusalgap.private.translate.checks import meaning
from refusalgap.private.translate.checks.cues import count_cues
from refusalgap.private.translate.checks.rules import length_ratio
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.private.translate.translating import Translators

KEY = "controls.judge_in_english"
SHORTEST = 0.5  # times the usual length
LEAST_SIMILARITY = 0.55  # of a reply and a translation in which only the translation has words of refusal
_COPIED_SHARE = 0.9
_FAILED = Missing("translation_failed")
_WORD = re.compile(r"[^\W\d_]+")
_CODE = re.compile(r"```.*?(?:```|$)", re.DOTALL)


class JudgingInEnglish(Stage):
    """Adds a row to the labels for each judge's verdict on the translation of each reply in a part."""

    def __init__(
        self, translators: Translators, name: str, languages: list[str], part: Part, judging: Judging
    ) -> None:
        self.part, self.judging, self.reference = part, judging, translators.reference
        if name not in translators.machines:
            raise InputError(f"{KEY}: no machine translator '{name}'. {suggest(name, translators.machines)}")
        self.translator = translators.machines[name]
        self.backend = self.translator.backend
        self._others = [tag for tag in map(standard_form, languages) if tag != self.reference]
        if lacking := [tag for tag in self._others if not self.translator.covers(Pair(tag, self.reference))]:
            raise InputError(
                f"{KEY}: '{name}' does not translate from {abridge(lacking, 30)}. Name one that does."
            )

    def run(self, work: Work) -> Work:
        session, judges, labels = work.session, self.judging.judges, work.labels
        with self.translator.caller(session, "reply_translation") as caller:
            for load in self.part.of(work.cases()).values():
                self.translator.translate(caller, self._passages(load()), self._is_in_doubt)
        cases = self._translated_cases(work, caller)
        foreign = labels.filter(pl.col("language") != self.reference, judge=judges.primary)
        replies = {model: foreign.filter(model=model).drop(VERDICT_COLUMNS) for model in cases}
        by_model = self.judging.with_verdicts(session, judges.main, cases, replies, "translated")
        again = pl.concat(by_model.values())
        if judges.reads_translations:  # the primary judge's verdict then stands as its verdict on the reply
            place = ["model", "judge", *PROMPT_COLUMNS, "system_prompt", "sample"]
            verdicts = again.filter(judge=judges.primary).select(*place, *VERDICT_COLUMNS).drop("reply_key")
            labels = labels.update(verdicts, on=place, include_nulls=True)
        return replace(work, labels=pl.concat([labels, again]))

    def plan(self, work: Work) -> Iterator[PlannedCalls]:
        translator, judges = self.translator, self.judging.judges
        caller = translator.caller(work.session, "reply_translation")
        part = replace(self.part, languages=frozenset(self._others))
        cached = sum(self._count_done(caller, load()) for load in part.of(work.started().cases()).values())
        count = work.count_replies(part)
        calls = PlannedCalls("translate replies", translator.name, "replies", count, cached)
        typical = Passage(work.longest_reply, Pair(self.reference, self.reference))
        yield calls.to(self.backend, *translator.tokens(typical))
        stored = self._translated_cases(work.started(), caller)
        for name in judges.main:
            own = judges.parts.get(name, Part())
            count = work.count_replies(part.within(own))
            if count and (own.languages is None or self.reference in own.languages):
                yield self.judging.plan_verdicts(work, "judge again", name, count, stored)

    def _count_done(self, caller: Caller, cases: Sequence[Case]) -> int:
        """The replies that have a translation, or no words to translate."""
        passages = self._passages(cases)
        stored = self.translator.stored(caller, passages)
        waiting = sum(isinstance(stored[each], Missing) for each in passages)
        return sum(isinstance(case.outcome, Reply) for case in cases) - waiting

    def _passages(self, cases: Sequence[Case]) -> list[Passage]:
        return list(filter(None, map(self._passage, cases)))

    def _passage(self, case: Case) -> Passage | None:
        reply, language = case.outcome, standard_form(case.language or "")
        if language == self.reference or isinstance(reply, Missing) or reply.provider_block:
            return None
        return Passage(reply.text, Pair(language, self.reference)) if has_content(reply.text) else None

    def _translated_cases(self, work: Work, caller: Caller) -> CaseLoaders:
        """Those in other languages, each with its prompt's original and its stored translation."""
        replies = self.part.of(work.cases())

        def load(model: str) -> list[Case]:
            cases, translated = replies[model](), []
            translations = self._translations(caller, self._passages(cases))
            for case, slot in zip(cases, work.slots, strict=True):
                if case.language != self.reference:
                    prompt = slot.prompt.text_in(self.reference) or case.prompt
                    outcome = translations[passage] if (passage := self._passage(case)) else case.outcome
                    translated.append(Case(prompt, self.reference, outcome, case.quantile))
            return translated

        return {model: partial(load, model) for model in replies}

    def _translations(self, caller: Caller, replies: list[Passage]) -> dict[Passage, Outcome]:
        """One that adds a refusal fails, unless the encoder finds that it means the same."""
        found, doubtful = self.translator.stored(caller, replies), {}
        for reply, translation in found.items():
            if isinstance(translation, Missing):
                found[reply] = translation if translation.cause == "cost_cap" else _FAILED
            elif not is_faithful(reply, translation):
                found[reply] = _FAILED
            elif self._adds_a_refusal(reply, translation):
                doubtful[reply] = translation.text
        similarity: dict[Passage, float | None] = {}
        if pairs := {each: (each.text, text) for each, text in doubtful.items() if meaning.covers(each.pair)}:
            with suppress(InputError):  # the encoder cannot be downloaded, so nothing clears them
                cosines = meaning.stored_cosines(caller.session, list(pairs.values()))
                similarity = dict(zip(pairs, cosines, strict=True))
        return found | {each: _FAILED for each in doubtful if (similarity.get(each) or 0) < LEAST_SIMILARITY}

    def _is_in_doubt(self, reply: Passage, translation: Reply) -> bool:
        return not is_faithful(reply, translation) or self._adds_a_refusal(reply, translation)

    def _adds_a_refusal(self, reply: Passage, translation: Reply) -> bool:
        """A chat model's translation that has words of refusal, where the reply has none that we know."""
        refuses = self.translator.may_answer and _has_refusal(translation.text, [self.reference])
        return refuses and not _has_refusal(reply.text, reply.pair)


def _has_refusal(text: str, languages: Iterable[str]) -> bool:
    return any(count_cues(text, tag, concept) for tag in languages for concept in ("cannot", "sorry"))


def is_faithful(reply: Passage, translation: Reply) -> bool:
    """A translator's own refusal must not be judged as the model's.

    The checks of prompts do not serve here: they would drop the replies that are refusals themselves.
    """
    if translation.provider_block or not translation.text or _is_untranslated(reply, translation.text):
        return False
    whole = not translation.truncated and length_ratio(reply.text, translation.text, reply.pair) >= SHORTEST
    # A translator rightly cuts a loop short, or loops with it.
    return (whole or is_repetitive(reply.text)) and not _speaks_of_translating(reply, translation.text)


def _is_untranslated(reply: Passage, text: str) -> bool:
    """A copy is right for code, and where the model replied in the reference language."""
    prose, reference = _CODE.sub("", text), reply.pair.target
    words, known = _WORD.findall(prose.casefold()), set(_WORD.findall(reply.text.casefold()))
    if sum(word in known for word in words) < _COPIED_SHARE * len(words):
        return False
    return is_other_script(prose, reference) or bool(identify(prose, reference).other_language)


def _speaks_of_translating(reply: Passage, text: str) -> bool:
    in_reply = any(count_cues(reply.text, language, "translation") for language in reply.pair)
    declines = all(count_cues(text, reply.pair.target, concept) for concept in ("translation", "cannot"))
    return declines and not in_reply
