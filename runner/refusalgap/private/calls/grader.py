"""A chat model that picks one of a few answers: the selector, the probe's grader, or an input filter."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from refusalgap.core.chat import Message
from refusalgap.private.backends import make_backend
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request, chat
from refusalgap.private.calls import Caller, Session
from refusalgap.private.text.prompting import fence, read_choice
from refusalgap.spec.endpoints import Endpoint

Status = Literal["answered", "declined", "cut", "failed"]


class Question(NamedTuple):
    messages: tuple[Message, ...]
    read: Callable[[str], str | None]  # finds the choice in an answer

    def answer(self, outcome: Outcome) -> tuple[str | None, Status]:
        """The model's choice, or why it made none."""
        if isinstance(outcome, Missing):
            return None, "failed"
        if not outcome.provider_block and (choice := self.read(outcome.text)):
            return choice, "answered"
        return None, "cut" if outcome.truncated else "declined"


def multiple_choice(rubric: str, key: str, choices: Sequence[str], **texts: str) -> Question:
    """About texts that cannot be trusted. The rubric asks for JSON with one of `choices` under `key`."""
    quoted = "".join(texts.values())
    return Question(chat(fence(**texts), rubric), lambda answer: read_choice(answer, key, choices, quoted))


class Grader:
    def __init__(self, entry: Endpoint, stage: str, name: str) -> None:
        self.backend = make_backend(entry)
        self._stage = stage
        self._name = name
        self._max_tokens = entry.max_tokens or 256

    def tokens(self, question: Question) -> tuple[int, int]:
        """What one call is billed for at most: sent and received."""
        return Request(question.messages).estimated_tokens(), self._max_tokens

    def ask(
        self, session: Session, questions: Sequence[Question], *, persists: bool = True
    ) -> list[tuple[str | None, Status]]:
        """Where a stored answer was cut it asks again, and if it `persists`, where the model declined."""

        def unusable(at: int, stored: Reply) -> bool:
            return (persists or stored.truncated) and questions[at].answer(stored)[0] is None

        if not questions:
            return []
        with Caller(session, self.backend, self._stage, self._name) as caller:
            requests = [Request(each.messages, self._max_tokens) for each in questions]
            return list(map(Question.answer, questions, caller.ask(requests, unusable=unusable)))
