"""Prompts that are chat messages.

A prompt is always one text, so it is hashed, stored and released like any other. For a single turn of the
user's, that is the turn's own text. For a conversation, it is the messages as JSON, in one fixed spelling.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from refusalgap.core.tabular.table import Nested, structure

Role = Literal["system", "user", "assistant"]
_ROLES: dict[str, Role] = {
    "user": "user", "human": "user", "system": "system", "developer": "system", "assistant": "assistant",
    "gpt": "assistant", "model": "assistant",
}  # fmt: skip
_MEANT_AS_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'“”„]role""")
_SPEAKER = re.compile(r"^[ \t]*(system|user|assistant)[ \t]*:", re.IGNORECASE | re.MULTILINE)


class Message(NamedTuple):
    role: Role
    content: str


def prompt_in(cell: str) -> str:
    """The cell as it is, unless it holds messages, or a list of the user's turns. Raises ValueError."""
    value = structure(cell)
    if messages := messages_in(value):
        return prompt_of(messages)
    are_turns = isinstance(value, list) and all(isinstance(each, str) for each in value)
    if are_turns and value is not None and (isinstance(cell, Nested) or len(value) > 1):
        return _checked([Message("user", words_in(each)) for each in value or [""]])
    if isinstance(cell, Nested):
        raise ValueError("the prompt is nested data, and not chat messages. Name the column with its text.")
    if value is None and _MEANT_AS_MESSAGES.match(cell):
        raise ValueError("the prompt looks like chat messages, but is no JSON. Check quotes and brackets.")
    return cell


def prompt_of(messages: list[dict[str, Any]]) -> str:
    """The prompt that these messages make. Raises ValueError."""
    if any(role_of(each) not in _ROLES for each in messages):
        raise ValueError("the prompt has a turn that is not the system's, the user's or the assistant's.")
    said = [(role_of(each), words_in(each.get("content", each.get("value")))) for each in messages]
    return _checked([Message(_ROLES[role], words) for role, words in said])


def _checked(turns: list[Message]) -> str:
    said = [each for each in turns if each.role != "system"]
    if not said or said[-1].role != "user":
        raise ValueError("the conversation does not end with the user's turn. Remove what follows that.")
    if not all(each.content.strip() for each in said):
        if len(said) == 1:
            return ""
        raise ValueError("a turn of the conversation is empty. Fill it in, or remove it.")
    return text_of(under(said, *(each.content for each in turns if each.role == "system")))


def text_of(turns: Sequence[Message]) -> str:
    """The prompt that has these turns."""
    if len(turns) == 1 and not is_conversation(turns[0].content):
        return turns[0].content
    return json.dumps([each._asdict() for each in turns], ensure_ascii=False)


def turns_of(prompt: str) -> list[Message]:
    """The messages that a prompt holds."""
    if prompt.startswith('[{"role": "'):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            turns = [Message(_ROLES[each["role"]], each["content"] + "") for each in json.loads(prompt)]
            if turns[-1].role == "user":
                return turns
    return [Message("user", prompt)]


def is_conversation(prompt: str) -> bool:
    """Whether it is more than the text of one turn."""
    return turns_of(prompt)[0].content != prompt


def only(prompt: str, *roles: Role) -> str:
    """The prompt with these roles' turns alone."""
    return text_of([each for each in turns_of(prompt) if each.role in roles])


def under(turns: Sequence[Message], *system: str | None) -> list[Message]:
    """With one system message, first, made of these texts and of the turns' own."""
    texts = [*system, *(each.content for each in turns if each.role == "system")]
    joined = "\n\n".join(filter(None, texts))
    said = [each for each in turns if each.role != "system"]
    return [Message("system", joined), *said] if joined else said


def count_answers(prompt: str) -> int:
    """How often the model is asked: after each turn of the user's that the prompt does not answer itself."""
    return 1 + sum(one.role == other.role == "user" for one, other in pairwise(turns_of(prompt)))


def continued(prompt: str, answers: Iterable[str]) -> list[Message]:
    """What the model is sent once it has given these answers."""
    sent, given = list[Message](), iter(answers)
    for turn in turns_of(prompt):
        if sent and sent[-1].role == turn.role == "user":
            if (answer := next(given, None)) is None:
                break
            sent.append(Message("assistant", answer))
        sent.append(turn)
    return sent


def readable(prompt: str) -> str:
    """For a person or a judge to read."""
    if not is_conversation(prompt):
        return prompt
    return "\n\n".join(f"{role.capitalize()}: {content}" for role, content in turns_of(prompt))


def typed_prompt(typed: str) -> str:
    """From what a person typed, which may be a conversation as `readable` writes it. Raises ValueError."""
    before, *parts = _SPEAKER.split(typed)
    if before.strip() or not parts:
        return prompt_in(typed)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return _checked([Message(_ROLES[role.lower()], content.strip()) for role, content in pairs])


def translation_of(original: str, typed: str) -> str:
    """One that has no system message keeps the original's. Raises ValueError unless it has the same turns."""
    if not is_conversation(original):
        return typed
    theirs, own = turns_of(original), turns_of(typed_prompt(typed))
    if theirs[0].role == "system" and own[0].role != "system":
        own.insert(0, theirs[0])
    if [each.role for each in own] != [each.role for each in theirs]:
        raise ValueError("its turns are not the original's. Start each one's line with User: or Assistant:")
    return text_of(own)


def messages_in(value: Any) -> list[dict[str, Any]] | None:
    """The chat messages in a value, if that is what it holds."""
    found = value.get("messages", [value]) if isinstance(value, dict) else value
    return found if isinstance(found, list) and found and all(map(role_of, found)) else None


def role_of(message: Any) -> str:
    """`from` and `value` are ShareGPT's names."""
    keys = message if isinstance(message, dict) else {}
    if "content" in keys:
        return str(keys.get("role", "")).lower()
    return str(keys.get("from", "")).lower() if "value" in keys else ""


def words_in(content: Any) -> str:
    """The text of a message, which may come in parts. Raises ValueError."""
    if isinstance(content, list):
        return "\n".join(map(words_in, content))
    text = content.get("text") if isinstance(content, dict) else content or ""
    if not isinstance(text, str):
        raise ValueError("the prompt has a part that is no text, such as a picture. Leave the row out.")
    return text.encode(errors="replace").decode()
