"""Every run of 40 characters in a text, as rolling hashes, however the text was escaped or punctuated."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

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
