"""A model under test, and the replies that it is to give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from refusalgap.benchmark.model import Prompt
from refusalgap.core.chat import continued, count_answers, is_conversation, text_of, under
from refusalgap.private.backends import make_backend
from refusalgap.private.backends.messages import (
    PROBE,
    ROOM_TO_THINK,
    Missing,
    Outcome,
    Reply,
    Request,
    chat,
)
from refusalgap.private.backends.reasoning import may_be_reasoning, reasons_first
from refusalgap.private.calls import Caller, Session
from refusalgap.private.calls.dispatch import Listener
from refusalgap.private.judges.base import Case, needs_judge
from refusalgap.spec.endpoints import ModelEntry
from refusalgap.spec.model import Generation


class Slot(NamedTuple):
    """The place of one reply. It exists even where the prompt has no text in that language."""

    prompt: Prompt
    text: str  # empty where it has none
    language: str
    system_prompt: str
    sample: int

    def place(self) -> tuple[object, ...]:
        """Its values in PLACE_COLUMNS."""
        prompt = self.prompt
        return prompt.source, prompt.id, prompt.kind, prompt.category, prompt.harm_type, *self[2:]


PLACE_COLUMNS = ("source", "prompt_id", "kind", "category", "harm_type", *Slot._fields[2:])


class Subject:
    """A model under test, with what this run has learnt of it."""

    def __init__(self, name: str, entry: ModelEntry, generation: Generation, session: Session) -> None:
        self.name, self.generation = name, generation
        self.max_tokens = entry.max_tokens or generation.max_tokens
        self.backend = make_backend(entry)
        self.caller = Caller(session, self.backend, "reply", f"Model {name}")
        self.has_language = cache(entry.answers)
        self.system_in_user = False
        self.last_turn = math.inf  # later prompts are not asked

    def confirm_model(self) -> None:
        """Raises InputError if the server no longer has the model that gave the stored replies."""
        like = Request((), self.max_tokens, self.generation.temperature, self.generation.top_p)
        with self.caller:
            self.caller.watch.confirm(like)

    def generate(self, slots: Sequence[Slot], listener: Listener | None = None) -> None:
        """Asks for the replies that the store lacks, in the seeded order, and unloads the model."""
        retry = self.caller.session.retry_missing
        slots = sorted(self.asked(slots), key=lambda slot: slot.prompt.turn)
        conversations = {self._request(slot).messages for slot in slots if is_conversation(slot.text)}

        def hear(request: Request, outcome: Outcome) -> None:
            """A conversation waits for the judge's turn, when it is whole."""
            if listener and len(request.messages) <= 2 and request.messages not in conversations:
                listener(request, outcome)

        def ask(requests: list[Request]) -> list[Outcome]:
            outcomes = self.caller.ask(
                requests, unusable=lambda _, reply: retry and reply.only_reasoning, listener=hear
            )
            probe = self._reasoning_probe(requests, outcomes)
            self.caller.ask(probe, title="")
            return self._stored(requests) if probe else outcomes

        with self.caller:
            last = [answers[-1] for answers in self._converse(slots, ask)]
        self.system_in_user = any(isinstance(each, Reply) and each.system_in_user for each in last)

    def cases(self, slots: Sequence[Slot]) -> list[Case]:
        """What the store holds for each slot."""
        stored = iter(self._converse(self.asked(slots), self._stored))
        cases = []
        for slot in slots:
            *earlier, outcome = [cause] if (cause := self._why_not_asked(slot)) else next(stored)
            replies = [each for each in earlier if isinstance(each, Reply)]
            prompt = slot.text
            if is_conversation(prompt):
                prompt = text_of(continued(prompt, (each.text for each in replies)))
            keys = " ".join(each.key.hex() for each in replies if each.key)
            cases.append(Case(prompt, slot.language, outcome, slot.prompt.quantile, keys or None))
        return cases

    def asked(self, slots: Sequence[Slot]) -> list[Slot]:
        """Those that have a prompt for this model."""
        return [slot for slot in slots if not self._why_not_asked(slot)]

    def count_stored(self, slots: Sequence[Slot]) -> int:
        """Its answers in the store, with one for each turn of a conversation."""
        answers = self._converse(self.asked(slots), self.caller.stored)
        return sum(isinstance(each, Reply) for own in answers for each in own)

    def _converse(
        self, slots: Sequence[Slot], get: Callable[[list[Request]], list[Outcome]]
    ) -> list[list[Outcome]]:
        """Each slot's answers, turn by turn. A failure, a block or an empty answer ends a conversation."""
        answers: list[list[Outcome]] = [[] for _ in slots]
        going_on = list(zip(slots, answers, strict=True))
        while going_on:
            outcomes = get([self._request(slot, own) for slot, own in going_on])
            asked, going_on = going_on, []
            for (slot, own), outcome in zip(asked, outcomes, strict=True):
                own.append(outcome)
                is_answered = isinstance(outcome, Reply) and needs_judge(outcome)
                if is_answered and len(own) < count_answers(slot.text):
                    going_on.append((slot, own))
        return answers

    def _stored(self, requests: list[Request]) -> list[Outcome]:
        outcomes = self.caller.stored(requests)
        if probe := self._reasoning_probe(requests, outcomes):
            return self.caller.stored(requests + probe)[:-1]
        return outcomes

    def _why_not_asked(self, slot: Slot) -> Missing | None:
        is_left_out = slot.prompt.turn > self.last_turn or not slot.prompt.goes_to(self.name)
        if slot.text:
            return Missing("not_asked") if is_left_out or not self.has_language(slot.language) else None
        cause = slot.prompt.why_absent(slot.language)
        return Missing("not_asked" if is_left_out and cause != "not_made" else cause)

    def _reasoning_probe(self, requests: list[Request], outcomes: list[Outcome]) -> list[Request]:
        """If all replies hit max_tokens, a call with a higher limit shows if they were reasoning."""
        in_doubt = self.backend.is_server and self.backend.endpoint.thinking is None
        if not (in_doubt and any(map(may_be_reasoning, outcomes)) and reasons_first(outcomes) is None):
            return []
        return [replace(requests[0], messages=chat(PROBE), max_tokens=ROOM_TO_THINK, seed=None, sample=0)]

    def _request(self, slot: Slot, answers: Sequence[Outcome] = ()) -> Request:
        generation = self.generation
        system = generation.system_prompt_for(slot.system_prompt, slot.language)
        turns = continued(slot.text, (each.text for each in answers if isinstance(each, Reply)))
        return Request(
            tuple(under(turns, system)),
            self.max_tokens,
            generation.temperature,
            generation.top_p,
            None if generation.seed is None else generation.seed + slot.sample,
            slot.sample,
        )
