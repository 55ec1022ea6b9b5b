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
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, filterfalse, islice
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

Codes = NDArray[np.uint32]
Hashes = NDArray[np.uint64]

WINDOW = 40
_BASE = 0x9E3779B97F4A7C15
_FILTER_BITS = 24
_CHUNK = 1 << 15  # characters, so that the arrays stay in the processor's cache
BREAK = 0  # stands between texts
_SPACE, _DROPPED = ord(" "), 1
_TABLE_END = 0x20000  # what lies above is nearly all ideographs
_MOST_LAYERS = 4
# Any number of backslashes, since each layer of JSON doubles them.
_BACKSLASHED = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|x([0-9a-fA-F]{2})|[nrtbf]|)")
_FOLDED_LINE = re.compile(r"\\\n *")  # as YAML wraps a quoted text, even within a word


def encode(texts: Iterable[str]) -> Codes:
    """The texts' letters and digits in lower case, with one space for whatever lies between words."""
    joined = "\0".join(unicodedata.normalize("NFKC", _unescaped(text)).casefold() for text in texts)
    raw = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
    codes = _table().take(raw)
    if (dropped := codes == _DROPPED).any():
        codes = codes[~dropped]
    keep = codes != _SPACE
    keep[1:] |= keep[:-1].copy()
    return codes[keep]


def _decode(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def normalise(texts: Iterable[str]) -> list[str]:
    """Each text as `encode` spells it."""
    return [text.strip() for text in _decode(encode(texts)).split("\0")]


def _unescaped(text: str) -> str:
    for _ in range(_MOST_LAYERS):
        if (plainer := _one_layer_less(text)) == text:
            break
        text = plainer
    return text.replace("\0", " ")


def _one_layer_less(text: str) -> str:
    text = unquote(html.unescape(text))
    if "\\" in text:
        text = _BACKSLASHED.sub(_character, _FOLDED_LINE.sub("", text))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins the halves of pairs
    return text


def _character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(int(digits, 16)) if digits else " "


@cache
def _table() -> Codes:
    table = np.arange(0x110000, dtype=np.uint32)
    categories = np.array([unicodedata.category(chr(code)) for code in range(_TABLE_END)])
    table[:_TABLE_END][~np.isin(categories.astype("U1"), ["L", "M", "N"])] = _SPACE
    table[:_TABLE_END][categories == "Cf"] = _DROPPED  # invisible, such as a soft hyphen
    table[BREAK] = BREAK
    return table


def _window_hashes(codes: Codes) -> Hashes:
    """Polynomial hashes modulo 2**64, of windows that double in width."""
    if len(codes) < WINDOW:
        return np.empty(0, np.uint64)
    hashes = codes * np.uint64(_BASE)
    for width in (1, 2, 4):
        hashes = _joined(hashes, hashes, width, width)
    of_16 = _joined(hashes, hashes, 8, 8)
    return _joined(_joined(of_16, of_16, 16, 16), hashes, 32, 8)


def _joined(left: Hashes, right: Hashes, left_width: int, right_width: int) -> Hashes:
    following = right[left_width:]
    hashes = left[: len(following)] * np.uint64(pow(_BASE, right_width, 1 << 64))
    hashes += following
    return hashes


class WindowIndex:
    """The windows of some texts, but for those of others, to look those of far more texts up in."""

    def __init__(self, texts: Iterable[str], but: Iterable[str] = ()) -> None:
        self._codes = encode(texts)
        hashes = _window_hashes(self._codes)
        breaks = np.concatenate([[0], np.cumsum(self._codes == BREAK)])
        starts = np.flatnonzero(breaks[WINDOW:] == breaks[: len(hashes)])
        hashes, first = np.unique(hashes[starts], return_index=True)
        kept = ~_are_in(hashes, but)
        self._hashes, self._starts = hashes[kept], starts[first][kept]

    def find(self, texts: Iterable[str]) -> list[str]:
        """The windows that the texts share with the index."""
        starts = self._starts[_are_in(self._hashes, texts)]
        return [_decode(self._codes[start : start + WINDOW]) for start in starts]


def _are_in(windows: Hashes, texts: Iterable[str]) -> NDArray[np.bool_]:
    """For each of the sorted hashes, whether one of the texts has that window. They are read as a stream."""
    # One look at this table rules out nearly every window, and is far quicker than a search.
    possible = np.zeros(1 << _FILTER_BITS, np.bool_)
    possible[_top_bits(windows)] = True
    found = np.zeros(len(windows), np.bool_)
    for chunk in _chunks(texts):
        hashes = _window_hashes(encode(chunk))
        likely = np.sort(hashes[possible.take(_top_bits(hashes))])
        positions = np.searchsorted(windows, likely).clip(max=len(windows) - 1)
        found[positions[windows[positions] == likely]] = True
    return found


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk, size = list[str](), 0
    for text in texts:
        chunk.append(text)
        if (size := size + len(text)) >= _CHUNK:
            yield chunk
            chunk, size = [], 0
    yield chunk


def _top_bits(hashes: Hashes) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _FILTER_BITS)).view(np.int64)


_EDGE = re.compile(r'[{}<>"`]')  # of a placeholder, a tag or a quoted text
_FREE = frozenset(" 0123456789")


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
    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = {piece for piece in normalise(pieces) if piece}
        self._pieces |= {f"{piece}s" for piece in self._pieces if len(piece) < WINDOW}  # plurals
        # Every tail of every piece, in order, so that a part of a piece is found by bisection.
        self._tails = sorted({piece[at : at + WINDOW] for piece in self._pieces for at in range(len(piece))})

    def explains(self, window: str) -> bool:
        """Whether it is whole pieces and figures; at its two ends, a piece may be cut off."""
        reached = set(range(self._longest_part(window) + 1))
        for start in range(len(window)):
            if start in reached:
                reached.update(self._ends(window, start))
        return self._is_part(window[max(reached) :])

    def _longest_part(self, window: str) -> int:
        return next(size for size in range(len(window), -1, -1) if self._is_part(window[:size]))

    def _is_part(self, text: str) -> bool:
        position = bisect_left(self._tails, text)
        return position < len(self._tails) and self._tails[position].startswith(text)

    def _ends(self, window: str, start: int) -> Iterator[int]:
        if window[start] in _FREE:
            yield start + 1
        for end in range(start + 1, len(window) + 1):
            if window[start:end] in self._pieces and _is_whole(window, start, end):
                yield end


def _is_whole(window: str, start: int, end: int) -> bool:
    """Short pieces would spell any word, so a piece must not start or end within one."""
    return all(
        edge in (0, len(window)) or window[edge - 1] in _FREE or window[edge] in _FREE
        for edge in (start, end)
    )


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
