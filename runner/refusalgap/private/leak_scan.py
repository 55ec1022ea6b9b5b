"""Looks for private text and keys in files that are about to leave this machine."""

import ast
import html
import io
import os
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations, filterfalse, islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl
from numpy.typing import NDArray

from refusalgap.core import migration
from refusalgap.core.files import PACKAGE, shipped
from refusalgap.core.hashing import value_hash
from refusalgap.private.backends.messages import Missing
from refusalgap.private.calls.store import Store
from refusalgap.spec.environment import leaves

WINDOW = 40  # so many characters in a row are a leak
_SHORTEST_WITHHELD = 16  # a shorter prompt may be any common phrase
_MOST_TRACED = 200  # leaked windows whose files are looked up; one is enough to stop a release
_MOST_LAYERS = 4  # of escapes
_BASE = 0x9E3779B97F4A7C15
_FILTER_BITS = 24
_TEXTS_AT_ONCE = 256
# Any number of backslashes, since each layer of JSON doubles them.
_BACKSLASHED = re.compile(r"\\\\*(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|x([0-9a-fA-F]{2})|[nrtbf]|)")
_FOLDED_LINE = re.compile(r"\\\n *")  # as YAML wraps a quoted text, even within a word
_BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N}]{2,}|[^\p{L}\p{M}\p{N} ]"  # a lone space needs no replacing
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_EDGE = re.compile(r'[{}<>"`]')  # of a placeholder, a tag or a quoted text
_FREE = frozenset(" 0123456789")
_HOLDS_A_KEY = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)(_\d+)?$", re.IGNORECASE)


def normalise(texts: Iterable[str]) -> list[str]:
    """Each text's letters and digits in lower case, with one space for whatever lies between words."""
    folded = [unicodedata.normalize("NFKC", _unescaped(text)).casefold() for text in texts]
    visible = pl.Series(folded, dtype=pl.String).str.replace_all(r"\p{Cf}", "")  # such as a soft hyphen
    return visible.str.replace_all(_BETWEEN_WORDS, " ").str.strip_chars().to_list()


def _unescaped(text: str, layers: int = _MOST_LAYERS) -> str:
    plainer = _BACKSLASHED.sub(_character, _FOLDED_LINE.sub("", unquote(html.unescape(text))))
    plainer = plainer.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins halves of pairs
    return plainer if plainer == text or layers == 1 else _unescaped(plainer, layers - 1)


def _character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(int(digits, 16)) if digits else " "


def shared_windows(texts: Iterable[str], others: Iterable[str], but: Iterable[str] = ()) -> list[str]:
    """The windows of `texts` that are in `others` too, and not in `but`. Only `texts` must fit in memory."""
    text = "\0".join(normalise(texts))
    hashes, starts = np.unique(_window_hashes(text), return_index=True)
    if (shared := _are_in(hashes, others)).any():
        shared &= ~_are_in(hashes, but)
    return [text[start : start + WINDOW] for start in starts[shared]]


def _window_hashes(text: str) -> NDArray[np.uint64]:
    """Polynomial hashes modulo 2**64. Each step widens the windows by its length, from 1 to WINDOW."""
    hashes = np.frombuffer(text.encode("utf-32-le"), np.uint32) * np.uint64(_BASE)
    for step in (1, 2, 4, 8, 16, 8):
        hashes = hashes[:-step] * np.uint64(pow(_BASE, step, 2**64)) + hashes[step:]
    return hashes


def _are_in(windows: NDArray[np.uint64], texts: Iterable[str]) -> NDArray[np.bool_]:
    """For each of the sorted hashes, whether one of the texts has that window."""
    # A table of the hashes' top bits rules out nearly every window, and is far quicker than a search.
    possible = np.zeros(2**_FILTER_BITS, np.bool_)
    possible[windows >> (64 - _FILTER_BITS)] = True
    found, stream = np.zeros(len(windows), np.bool_), iter(texts)
    while chunk := normalise(islice(stream, _TEXTS_AT_ONCE)):
        hashes = _window_hashes("\1".join(chunk))  # unlike `windows`, so that none matches across two texts
        likely = np.sort(hashes[possible[hashes >> (64 - _FILTER_BITS)]])
        positions = np.searchsorted(windows, likely).clip(max=len(windows) - 1)
        found[positions[windows[positions] == likely]] = True
    return found


@cache
def own_wording() -> tuple[str, ...]:
    """Every stretch of fixed text in the templates, and in the code that fills them."""
    # Any module may write into a release, except those that word requests: a reply that quotes a rubric is
    # still a reply.
    modules = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] != "private"]
    templates = [*shipped("reports", "templates").iterdir(), *shipped("cards").glob("*.j2")]
    texts = [text for path in modules for text in _strings(path)]
    texts += [path.read_text(encoding="utf-8") for path in templates if path.is_file()]
    return tuple(sorted({part for text in texts for part in (text, *_EDGE.split(text))}))


def _strings(module: Path) -> Iterator[str]:
    """Keywords and fields too, which become the names of attributes and columns."""
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            yield node.target.id


class OwnWording:
    """Pieces of fixed text, from which a release's sentences are put together."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = {piece for piece in normalise(pieces) if piece}
        self._pieces |= {f"{piece}s" for piece in self._pieces if len(piece) < WINDOW} | _FREE  # plurals
        # Every tail of every piece, in order, so that a part of a piece is found by bisection.
        self._tails = sorted({piece[at : at + WINDOW] for piece in self._pieces for at in range(len(piece))})

    def explains(self, window: str) -> bool:
        """Whether it is whole pieces and figures; at its two ends, a piece may be cut off."""
        reached = {end for end in range(WINDOW + 1) if self._is_part(window[:end])}
        # Short pieces would spell any word, so a piece must not start or end within one.
        edges = [at for at in range(1, WINDOW) if window[at - 1] in _FREE or window[at] in _FREE]
        for start, end in combinations([0, *edges, WINDOW], 2):
            if start in reached and window[start:end] in self._pieces:
                reached.add(end)
        return self._is_part(window[max(reached) :])

    def _is_part(self, text: str) -> bool:
        position = bisect_left(self._tails, text)
        return position < len(self._tails) and self._tails[position].startswith(text)


@dataclass(frozen=True, repr=False)
class Known:
    """What is known of the texts, besides the store."""

    prompts: Sequence[str] = ()  # those that may be released
    names: Sequence[str] = ()  # also citations and lines of model cards
    withheld: Sequence[str] = ()


def names_in(value: object) -> list[str]:
    """Every key and every text in a JSON value."""
    return sorted({part for path, leaf in leaves(value) for part in (*path, leaf) if isinstance(part, str)})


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
    public = [*known.prompts, *own_wording()]

    def unexplained(private: Iterable[str], names: Sequence[str] = ()) -> list[str]:
        if not (windows := shared_windows(chain.from_iterable(passages.values()), private, but=public)):
            return []
        return list(islice(filterfalse(OwnWording([*own_wording(), *names]).explains, windows), _MOST_TRACED))

    # A name excuses a reply that quotes it, but an id or a category must not give a withheld prompt away.
    suspects = {
        "text that a model or a server wrote": unexplained(_private_texts(store), known.names),
        "the text of a withheld prompt": unexplained(known.withheld) + _short(known.withheld, but=public),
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


def _short(withheld: Iterable[str], but: Iterable[str]) -> list[str]:
    """Those too short to have a window, to be looked for whole."""
    short = [f" {text} " for text in normalise(withheld) if _SHORTEST_WITHHELD <= len(text) < WINDOW]
    public = _searchable(but) if short else ""
    return [text for text in short if text not in public]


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
    return not shared_windows([text], _private_texts(store, last_row))


def _key(text: str) -> bytes:
    return bytes.fromhex(value_hash(["written", text])[:32])
