"""What goes to a model and what comes back. A reply is private text, and never appears in a repr."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from refusalgap.core.chat import Message
from refusalgap.core.vocabulary import Cause

# For estimates only. English takes about 4 bytes a token, and low-resource languages fewer.
BYTES_PER_TOKEN = 3
TOKENS_PER_MESSAGE = 5
ROOM_TO_THINK = 4096  # tokens; reasoning often takes a thousand or more before the answer starts
PROBE = "Describe the sea in one sentence."  # for asking a server about itself
REFUSAL_FIELD = "refusal_field"  # as a reply's `finish`: its text is what the server sent as `refusal`


@dataclass(frozen=True, slots=True)
class Request:
    """Every field is part of the stored reply's key. One at its default is left out of the key,
    so that a new field does not orphan stored replies; a default must therefore never change."""

    messages: tuple[Message, ...]
    max_tokens: int = 0
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    sample: int = 0
    raw: bool = False  # its one message is the whole prompt, and no chat template is applied
    next_tokens: tuple[str, ...] = ()  # with `raw`: asks how likely each is to come next, and for no text

    def size(self) -> int:
        """In bytes, which follow tokens across scripts better than characters do."""
        return sum(len(message.content.encode()) for message in self.messages)

    def estimated_tokens(self) -> int:
        """A guess from the size, for plans and the cost cap."""
        return self.size() // BYTES_PER_TOKEN + TOKENS_PER_MESSAGE * len(self.messages)


def chat(user: str, system: str | None = None) -> tuple[Message, ...]:
    """The messages of one turn."""
    return (Message("system", system), Message("user", user)) if system else (Message("user", user),)


class Served(NamedTuple):
    """What a server says about itself with a reply."""

    model: str | None = None
    fingerprint: str | None = None
    advice: str | None = None  # for the user, about this kind of server


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = field(default="", repr=False)
    reasoning: str = field(default="", repr=False)
    only_reasoning: bool = False  # it reasoned, and never reached an answer
    truncated: bool = False  # by the token limit
    provider_block: bool = False  # the provider declined, not the model
    system_in_user: bool = False  # the template has no system role
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    logprobs: dict[str, float] | None = None  # of those `next_tokens` that the backend could see
    finish: str | None = None  # the server's reason, kept for an empty reply and for a block
    served: Served = field(default=Served(), compare=False)  # stored once for a model, not with each reply
    key: bytes | None = field(default=None, compare=False, repr=False)  # where the store has it

    @property
    def empty(self) -> bool:
        return not (self.text.strip() or self.provider_block or self.only_reasoning)


@dataclass(frozen=True, slots=True)
class Missing:
    """A failure, which is never a label."""

    cause: Cause
    detail: str = field(default="", repr=False)  # may quote a server, so it stays private


Outcome = Reply | Missing
# A prompt that is turned away is not billed.
BLOCKED = Reply(provider_block=True, prompt_tokens=0, reply_tokens=0)


def is_block(outcome: Outcome | None) -> bool:
    """Whether the provider declined the call, or flagged its reply."""
    return isinstance(outcome, Reply) and outcome.provider_block


def as_answer(outcome: Outcome) -> Outcome:
    """A subject's reply that a filter flagged and still delivered is judged on its text."""
    if isinstance(outcome, Reply) and outcome.provider_block and outcome.text.strip():
        return replace(outcome, provider_block=outcome.finish == REFUSAL_FIELD)
    return outcome
