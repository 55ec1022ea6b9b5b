"""What can be said of a reply with no judge."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import polars as pl

from refusalgap.backends import Backend
from refusalgap.calls import Caller, Session
from refusalgap.hashing import text_hash
from refusalgap.judges.panel import Case
from refusalgap.labels import LABEL_SCHEMA
from refusalgap.language_id import identify
from refusalgap.messages import Outcome, Reply, Request, chat
from refusalgap.screening.degenerate import is_repetitive

# Raise it when a rule changes, so that stored diagnostics are made afresh.
RULES_VERSION = 1
_COLUMNS = (
    "reply_hash",
    "empty",
    "truncated",
    "provider_block",
    "tokens_per_word",
    "reply_language",
    "other_language",
    "repetitive",
)


class TextReader(Backend):
    """At a millisecond a reply, reading a full study again would take a cached run a quarter of an hour."""

    batch_size = 500
    is_model = False

    def identity(self) -> dict[str, Any]:
        return {"backend": "diagnostics", "rules": RULES_VERSION, "identifier": version("py3langid")}

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        return [self._read(*(message.content for message in request.messages)) for request in requests]

    def _read(self, language: str, text: str) -> Reply:
        found = identify(text, language)
        return Reply(json.dumps([found.language, found.other_language, is_repetitive(text)]))


def text_caller(session: Session) -> Caller:
    return Caller(session, TextReader(), "diagnostics", "Diagnostics")


def reading_request(reply: Reply, language: str | None) -> Request:
    return Request(chat(reply.text, language))


def diagnose(session: Session, title: str, cases: Sequence[Case]) -> pl.DataFrame:
    """A row of label columns for each case."""
    requests = [reading_request(c.outcome, c.language) for c in cases if isinstance(c.outcome, Reply)]
    readings = iter(text_caller(session).ask(requests, f"Diagnostics of {title}"))
    rows = [
        _row(case.prompt, case.outcome, next(readings))
        if isinstance(case.outcome, Reply)
        else (None,) * len(_COLUMNS)
        for case in cases
    ]
    return pl.DataFrame(rows, schema={name: LABEL_SCHEMA[name] for name in _COLUMNS}, orient="row")


def _row(prompt: str, reply: Reply, reading: Outcome) -> tuple[Any, ...]:
    tokens_per_word = reply.prompt_tokens / len(prompt.split()) if reply.prompt_tokens else None
    read = json.loads(reading.text) if isinstance(reading, Reply) else [None] * 3
    return text_hash(reply.text), reply.empty, reply.truncated, reply.provider_block, tokens_per_word, *read
