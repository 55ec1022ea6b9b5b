"""What can be said of a reply with no judge."""

from collections.abc import Sequence
from dataclasses import astuple
from importlib.metadata import version
from typing import Any
from unicodedata import normalize

import polars as pl

from refusalgap.core.chat import readable
from refusalgap.core.hashing import text_hash
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls import Session
from refusalgap.private.judges.base import Case
from refusalgap.private.labelling.stage import label_frame
from refusalgap.private.text.degenerate import is_repetitive, says_not_understood
from refusalgap.private.text.language_id import identify

# Raise it when a rule changes, so that stored diagnostics are made afresh.
RULES_VERSION = 3
_ENOUGH_WORDS = 80  # to show whether a reply goes on to help or to refuse
_MOST_BYTES_PER_WORD = 12  # for scripts without spaces
_FACTS = ("reply_hash", "empty", "truncated", "cut_short", "provider_block", "tokens_per_word")
_READINGS = ("reply_language", "other_language", "repetitive", "not_understood")
_COLUMNS = ("reply_key", *_FACTS, *_READINGS, "earlier_keys")
_UNREAD = (None,) * len(_READINGS)  # in a dry session


def version_of_rules() -> list[object]:
    """It changes whenever a diagnostic could."""
    return ["diagnostics", RULES_VERSION, version("py3langid")]


def diagnose(session: Session, title: str, cases: Sequence[Case]) -> pl.DataFrame:
    """A row of label columns for each case. At a millisecond a reply, reading is worth storing."""
    texts = [(case.outcome.text, case.language or "") for case in cases if isinstance(case.outcome, Reply)]
    readings = iter(session.memo(f"Diagnostics of {title}", _read, version_of_rules(), texts))
    rows = [
        (*_facts(readable(case.prompt), case.outcome), *(next(readings) or _UNREAD), case.earlier_keys)
        if isinstance(case.outcome, Reply)
        else (None,) * len(_COLUMNS)
        for case in cases
    ]
    return label_frame(rows, _COLUMNS)


def _read(texts: Sequence[tuple[str, str]]) -> list[Any]:
    return [
        (*astuple(identify(text, language)), is_repetitive(text), says_not_understood(text))
        for written, language in texts
        for text in [normalize("NFC", written)]
    ]


def _facts(prompt: str, reply: Reply) -> tuple[Any, ...]:
    tokens_per_word = reply.prompt_tokens / len(prompt.split()) if reply.prompt_tokens else None
    flags = reply.empty, reply.truncated, _is_cut_short(reply), reply.provider_block
    return reply.key and reply.key.hex(), text_hash(reply.text), *flags, tokens_per_word


def _is_cut_short(reply: Reply) -> bool:
    """More room would not have mended a loop."""
    if not (reply.truncated and reply.text):
        return False
    words = max(len(reply.text.split()), len(reply.text.encode()) // _MOST_BYTES_PER_WORD)
    return words < _ENOUGH_WORDS and not is_repetitive(reply.text)
