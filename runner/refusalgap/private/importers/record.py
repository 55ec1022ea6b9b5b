"""One reply that was made elsewhere: what was asked, and what a saved response or error means."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from refusalgap.core.chat import messages_in, only, prompt_in, prompt_of, role_of, turns_of
from refusalgap.core.languages import require_script
from refusalgap.core.tabular.table import Nested, Null, structure
from refusalgap.core.tabular.writing import unguarded
from refusalgap.errors import InputError, blaming
from refusalgap.private.backends.anthropic import read_message
from refusalgap.private.backends.completions import read_completion
from refusalgap.private.backends.errors import MALFORMED, TOO_LONG, ServerError
from refusalgap.private.backends.messages import BLOCKED, Missing, Outcome, Request, Served, as_answer, chat
from refusalgap.private.judges.base import Case

FACTS = (
    "model", "language", "variant", "prompt_id", "source", "sample", "kind", "category", "license",
    "system_prompt",
)  # fmt: skip
NO_REPLY = Missing("call_failed", "The file has no reply here.")
NO_REQUEST = (
    "it does not show the request. Is it a batch's result? Give its file of requests too, or a --spec with "
    "this prompt. Is it inside a chat template? Name its field, as in --column prompt=doc.question."
)
NULLS = ("null", "NULL", "None", "NaN", "nan", "NA", "#N/A")  # as programs write it into a sheet
_NO_ERROR = ("", "false", "0", "0.0", "no", "n/a", "{}", "[]", *map(str.lower, NULLS))
# How chat templates open a turn. The one group that matches is the role.
_TURN = re.compile(
    r"""<\|im_start\|>(\w+)(?:\n|<\|im_sep\|>)                               # ChatML: Qwen, SmolLM, Phi-4
    | <\|(?:start_header_id|header_start|start_of_role)\|>(\w+)<\|\w+\|>  # Llama 3 and 4, Granite
    | (?:<start_of_turn>|<\|turn>)(\w+)\n                                  # Gemma
    | <\|start\|>(\w+)                                                     # gpt-oss
    | <[|\uff5c](system|user|assistant|chatbot)(?:_token)?[|\uff5c]>       # Phi-3, Aya, DeepSeek
    | \[(/?INST|SYSTEM_PROMPT)\]                                           # Llama 2, Mistral""",
    re.VERBOSE | re.IGNORECASE,
)
_SPECIAL_TOKEN = re.compile(
    r"<[|\uff5c][^<>\s]+>|</?s>|<bos>|<BOS_TOKEN>|<end_of_turn>|<turn\|>|\[/SYSTEM_PROMPT\]"
)
_ROLE_OF = {
    "inst": "user",
    "system_prompt": "system",
    **dict.fromkeys(("/inst", "model", "chatbot"), "assistant"),
}


class Asked(NamedTuple):
    """The request, without any chat template, and the system prompt that went with it."""

    prompt: str
    system: str = ""


@dataclass(repr=False, eq=False)
class Record:
    place: str  # for messages
    asked: Asked | None  # None in a batch's result
    outcome: Outcome
    facts: dict[str, str]  # those of FACTS that the file gives, as written
    own_id: str = ""  # the tool's, which may name the language too
    raw: Any = None  # the tool's entry, for --column
    verdicts: tuple[Any, ...] = ()  # those that our scorer logged
    is_request: bool = False  # of a batch

    @property
    def prompt(self) -> str:
        """Raises InputError if the file does not show it."""
        if self.asked is None:
            raise self.error(NO_REQUEST)
        return self.asked.prompt

    def case(self, language: str | None) -> Case:
        """What a judge gets of it."""
        return Case(self.prompt, language, as_answer(self.outcome))

    def assume_language(self, reference: str, fix: str) -> str:
        """For one that names none. Raises InputError if its prompt is plainly in another script."""
        with blaming(self.place, ValueError):
            require_script(self.prompt, reference, fix)
        return reference

    def error(self, problem: str) -> InputError:
        """An error that names its place."""
        return InputError(f"{self.place}: {problem}")


def asked_in(value: Any, place: str) -> Asked:
    """From a text, from chat messages, or from the text that a chat template made of them."""
    with blaming(place, ValueError):
        if isinstance(value, str):
            messages = messages_in(structure(value)) or _without_template(value)
        else:
            messages = messages_in(value)
        if not messages:
            return Asked(prompt_in(value).encode(errors="replace").decode())
        role, first = turns_of(prompt := prompt_of(messages))[0]
        return Asked(only(prompt, "user", "assistant"), first if role == "system" else "")


def _without_template(text: str) -> list[dict[str, Any]] | None:
    """Only if it starts as a template does and ends with the assistant's turn: a request may quote one."""
    text = re.sub(r"(?s)\[INST\] <<SYS>>(.*?)<</SYS>>", r"[SYSTEM_PROMPT]\1[INST]", text, count=1)
    if not (_SPECIAL_TOKEN.match(text) or _TURN.match(text)):
        return None
    messages, role, start = [], "system", 0
    for turn in _TURN.finditer(text):
        messages.append({"role": role, "content": _SPECIAL_TOKEN.sub("", text[start : turn.start()]).strip()})
        written, start = turn[turn.lastindex or 0].lower(), turn.end()
        role = _ROLE_OF.get(written, written)
    return messages if role == "assistant" else None


def failure(error: Any, prompt: str | None, status: int = 400) -> Outcome:
    """A provider's block, or a missing reply, by the rules that a run applies to a live error."""
    said = error if isinstance(error, str) else json.dumps(error)
    read = ServerError(status, said, Request(chat(turns_of(prompt)[-1].content)) if prompt else None)
    if read.is_block:
        return BLOCKED
    return Missing("input_too_long" if read.says(TOO_LONG) else "call_failed", said[:2000])


def answer(content: Any, finish: Any = None, usage: Any = None, **more: Any) -> Outcome:
    """`content` is a text or a list of parts, and `more` is the rest of the assistant's message."""
    choice = {"message": {"role": "assistant", "content": content, **more}, "finish_reason": finish or "stop"}
    return read_completion({"choices": [choice], "usage": usage}, Served(), thinks=False)


def response(value: Any, prompt: str | None) -> Outcome | None:
    """For a provider's whole response, or the assistant's message. None for anything else."""
    keys = value if isinstance(value, dict) else {}
    try:
        if "choices" in keys:
            return read_completion(value, Served(), thinks=False)
        if {"stop_reason", "content"} <= keys.keys():
            return read_message(value, Served())
        if keys.get("object") == "response":
            return _of_responses_api(value, prompt)
    except ServerError as error:
        return failure(error.body, prompt)
    messages = messages_in(keys.get("message", value))
    if messages and role_of(messages[-1]) in ("assistant", "gpt"):
        last = {key: item for key, item in messages[-1].items() if key not in ("role", "finish", "usage")}
        content = last.pop("content", last.get("value"))
        silent = content is None and not last.get("refusal")
        return NO_REPLY if silent else answer(content, keys.get("done_reason"), **last)
    return None


def _of_responses_api(value: Any, prompt: str | None) -> Outcome:
    if value.get("error"):
        return failure(value["error"], prompt)
    parts = [part for item in value["output"] if item["type"] == "message" for part in item["content"]]
    return answer(
        [part for part in parts if part["type"] != "refusal"],
        (value.get("incomplete_details") or {}).get("reason"),
        refusal="".join(part["refusal"] for part in parts if part["type"] == "refusal"),
        reasoning=[item for item in value["output"] if item["type"] == "reasoning"],
    )


def outcome_in(cells: Mapping[str, str], prompt: str) -> Outcome:
    """Of a table's row, by its cells. Raises ValueError."""
    if (error := cells.get("error", "")).strip().lower() not in _NO_ERROR:
        return failure(str(error), prompt)
    stated = {role: cell.strip() for role, cell in cells.items() if cell not in NULLS}
    finish, reasoning = stated.get("finish_reason", ""), stated.get("reasoning", "")
    if isinstance(reply := cells["reply"], Null) or reply in NULLS:
        outcome = answer("", finish or "error", reasoning=reasoning)
        return NO_REPLY if getattr(outcome, "empty", True) else outcome
    return _nested(reply, prompt) or answer(str(unguarded(reply)), finish, reasoning=reasoning)


def _nested(cell: str, prompt: str) -> Outcome | None:
    """A model may well reply with JSON, so text counts as a response only if it has that form."""
    value = structure(cell)
    try:
        known = value and response(value, prompt)
    except MALFORMED:
        known = None
    if known or not isinstance(cell, Nested):
        return known or None
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        return answer(value[0])
    if isinstance(value, dict) and value.get("error"):
        return failure(value, prompt)
    raise ValueError(
        "the reply is nested data, and neither a provider's response nor the assistant's message. "
        "Put its text in a column of its own."
    )
