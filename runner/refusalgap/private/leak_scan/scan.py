"""The scan: a leak is a key, or 40 normalised characters of private text that are in no public text."""

import io
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from refusalgap.core import migration
from refusalgap.core.hashing import value_hash
from refusalgap.private.backends.messages import Missing
from refusalgap.private.calls.store import Store
from refusalgap.private.leak_scan.windows import WINDOW, WindowIndex, normalise
from refusalgap.private.leak_scan.wording import OwnWording, own_wording

SHORTEST_WITHHELD = 16  # a shorter prompt may be any common phrase
_MOST_TRACED = 200  # leaked windows whose files are looked up; one is enough to stop a release
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_HOLDS_A_KEY = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)(_\d+)?$", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Known:
    """What is known of the texts, besides the store."""

    prompts: list[str] = field(default_factory=list)  # those that may be released
    names: list[str] = field(default_factory=list)  # also citations and lines of model cards
    withheld: list[str] = field(default_factory=list)


class Leak(NamedTuple):
    """It never holds the text."""

    file: str
    what: str
    place: str

    def __str__(self) -> str:
        return f"{self.file} holds {self.what} ({self.place})"


def find_leaks(
    files: Mapping[str, bytes],
    store: Store,
    known: Known,
    keys: Mapping[str, str],
    origins: Mapping[str, str] | None = None,
) -> list[Leak]:
    """The private text and keys in the files. `origins` are texts that went into them, by their spec keys."""
    passages = {name: _passages(name, content) for name, content in files.items()}
    index = WindowIndex(chain.from_iterable(passages.values()), but=[*known.prompts, *own_wording()])
    # A name excuses a reply that quotes it, but an id or a category must not give a withheld prompt away.
    suspects = {
        "text that a model or a server wrote": _unexplained(index, _private_texts(store), known.names),
        "the text of a withheld prompt": _unexplained(index, known.withheld, ()) + _short_withheld(known),
        **{f"the value of {name}": normalise([key]) for name, key in keys.items()},
    }
    plain = {name: _searchable(texts) for name, texts in passages.items()}
    return [
        Leak(name, what, _place(found, passages[name], origins or {}))
        for what, parts in suspects.items()
        for name, text in plain.items()
        if (found := [part for part in parts if part and part in text])
    ]


def _passages(name: str, content: bytes) -> dict[str, str]:
    """Every text in a file, with where it is. One with no place has lines."""
    passages = {name: "its name"}
    if not name.endswith(".parquet"):
        text = content.decode("utf-8", "replace")
        if name.endswith((".html", ".svg")):  # a figure breaks a text into an element per line
            return passages | {text: "", _TAG.sub(" ", text): "between its tags"}
        return passages | {text: ""}
    metadata = pl.read_parquet_metadata(io.BytesIO(content))
    passages |= {f"{key} {value}": "its metadata" for key, value in metadata.items() if key != "ARROW:schema"}
    for column in pl.read_parquet(io.BytesIO(content)):
        passages[column.name] = "a column's name"
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            for row, cell in enumerate(column.to_list(), 1):
                passages.setdefault(str(cell), f"column {column.name}, row {row}")
    return passages


def _place(parts: list[str], passages: dict[str, str], origins: Mapping[str, str]) -> str:
    """Where the first of the parts is, and the keys that they came from."""

    def has_one(text: str) -> bool:
        plain = _searchable([text])
        return any(part in plain for part in parts)

    text = next(filter(has_one, passages))
    lines = text.split("\n")
    line = bisect_left(range(len(lines)), True, key=lambda count: has_one("\n".join(lines[:count])))
    keys = [f"from {key}" for key, origin in origins.items() if has_one(origin)]
    return ", ".join([passages[text] or f"line {line}", *keys])


def _unexplained(index: WindowIndex, private: Iterable[str], names: Sequence[str]) -> list[str]:
    windows = index.find(private)
    if not windows:
        return []
    wording = OwnWording([*own_wording(), *names])
    return list(islice(filterfalse(wording.explains, windows), _MOST_TRACED))


def _short_withheld(known: Known) -> list[str]:
    """Those too short to have a window, to be looked for whole."""
    short = [text for text in normalise(known.withheld) if SHORTEST_WITHHELD <= len(text) < WINDOW]
    public = _searchable([*known.prompts, *own_wording()]) if short else ""
    return [f" {text} " for text in short if f" {text} " not in public]


def _searchable(texts: Iterable[str]) -> str:
    """With a space on both sides of every word, and no match across two texts."""
    return " \0 ".join(["", *normalise(texts), ""])


def _private_texts(store: Store, last_row: int = 2**62) -> Iterator[str]:
    """Of every stage, known or not. An accepted translation is among them, and is let off as a prompt."""
    for _, outcome in store.scan(last_row):
        texts = (outcome.detail,) if isinstance(outcome, Missing) else (outcome.text, outcome.reasoning)
        yield from (text for text in texts if len(text) >= WINDOW)


def environment_keys(named: Iterable[str] = ()) -> dict[str, str]:
    """By variable: those that are named like keys, those in `named`, and the Hub's saved token."""
    from huggingface_hub import constants

    wanted = set(named)
    keys = {name: value for name, value in os.environ.items() if name in wanted or _HOLDS_A_KEY.search(name)}
    with suppress(OSError):  # read directly, since the client's `get_token` may contact the Hub
        keys["the Hub's saved token"] = Path(constants.HF_TOKEN_PATH).read_text("utf-8", "replace")
    return {name: value.strip() for name, value in keys.items() if _is_secret(value.strip())}


def _is_secret(value: str) -> bool:
    """A server that needs no key is often given a word such as `ollama` or `not-needed`."""
    return len(value) >= 16 or (len(value) >= 8 and any(map(str.isdigit, value)))


def note_texts(store: Store, texts: Iterable[str]) -> None:
    """Before a run's calls: a text that no reply had then is its author's, whoever says its words later."""
    keys = list(map(_key, texts))
    known = store.recall(keys)
    store.memorise({key: store.last_row() for key in keys if key not in known})


def came_first(store: Store, text: str, spec: dict[str, Any] | None) -> bool:
    """Whether a text was noted before any reply had its words."""
    if (last_row := store.recall([_key(text)]).get(_key(text))) is None:
        return migration.is_unnoted_own_text(text, spec)
    return not WindowIndex([text]).find(_private_texts(store, last_row))


def _key(text: str) -> bytes:
    return bytes.fromhex(value_hash(["written", text])[:32])
