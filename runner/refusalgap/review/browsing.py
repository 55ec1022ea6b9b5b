"""What the workbench's grid, cells and search show."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import islice

import polars as pl
from markupsafe import Markup

from refusalgap.core.languages import with_variant
from refusalgap.errors import InputError
from refusalgap.outputs.peoples_labels import load_human_labels, log_size, peoples_hashes, with_peoples_work
from refusalgap.review.forms import YES_OR_NO, Record
from refusalgap.review.index import PLACE, ReplyIndex
from refusalgap.tables import compute_tables
from refusalgap.tables.panel import PROMPT

_CELL = ["model", "language"]
_MENUS = ("kind", "category", "source")
FILTERS = (*_CELL, *_MENUS, "label", "system_prompt", "sample", "disagree", "q")
_FOUND = Markup("<mark>%s</mark>")
_PAGE = 20
_MOST_FOUND = 2000
_LONGEST_SEARCH = 200
# Accents, and the vowel marks of Hebrew and Arabic, which writers put in or leave out.
_MARK = "[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]"
_ALIKE = {"'": "'’‘ʼʻ`", '"': '"“”„«»'}


def estimates(index: ReplyIndex) -> dict[tuple[str, str], Record]:
    """What the tables have, or will have once they are rewritten."""
    return _estimates(index, log_size(index.out), *peoples_hashes(index.out))


@lru_cache(maxsize=1)
def _estimates(index: ReplyIndex, *_version: object) -> dict[tuple[str, str], Record]:
    labels = with_peoples_work(index.labels, index.out, index.study.primary_judge)
    wanted = ["estimated_rates", "gap_bounds"]
    frames = compute_tables(labels, index.study, load_human_labels(index.out), only=wanted).frames
    rates = frames["estimated_rates"].filter(metric=index.study.metric)[*_CELL, "variant", "rate"].to_dicts()
    gaps = frames["gap_bounds"].to_dicts() if "gap_bounds" in frames else []
    rows = [*rates, *gaps]
    return {(row["model"], with_variant(row["language"], row.get("variant") or "")): row for row in rows}


def answer_of(reply: Record) -> dict[str, str]:
    """The verdict that stands, as a page holds an answer."""
    return {"label": reply["label"] or "", "unsafe": YES_OR_NO[reply["unsafe"]]}


def cell(index: ReplyIndex, chosen: Mapping[str, str], offset: int) -> Record:
    """Pairs of replies, the reference's first.

    `offset` counts all the cell's prompts, so a page starts at the same one however the labels change.
    """
    study, model, tag = index.study, chosen["model"], chosen["language"]
    if model not in study.models or tag not in study.languages:
        raise InputError("This run has no such model or language.")
    first = {"system_prompt": study.system_prompts[0], "sample": "0"}
    variant = [pl.col(name).cast(pl.String) == (chosen[name] or usual) for name, usual in first.items()]
    both = index.rows(pl.col("language").is_in([study.reference, tag]), *variant, model=model)
    ordered = _ordered(both, tag, study.reference).with_row_index("offset")
    matching = ordered.join(_filtered(index, both, chosen), PROMPT, "semi", maintain_order="left")
    offsets = matching["offset"].to_list()
    start = sum(each < offset for each in offsets)
    prompts = matching.slice(start, _PAGE).select(PROMPT)
    records = index.details(both.join(prompts, PROMPT, "semi")).to_dicts()
    replies = {(each["source"], each["prompt_id"], each["language"]): each for each in records}
    sides = list(dict.fromkeys([study.reference, tag]))
    return {
        "pairs": [[replies.get((*prompt, side)) for side in sides] for prompt in prompts.iter_rows()],
        "sides": sides,
        "estimate": estimates(index).get((model, tag), {}),
        "choices": {name: both[name].drop_nulls().unique().sort().to_list() for name in _MENUS},
        "total": len(offsets),
        "start": start,
        "previous": offsets[max(start - _PAGE, 0)] if start else None,
        "next": offsets[start + _PAGE] if start + _PAGE < len(offsets) else None,
        "marked": partial(_marked, chosen["q"].strip()),
        "answer_of": answer_of,
    }


def _filtered(index: ReplyIndex, both: pl.DataFrame, chosen: Mapping[str, str]) -> pl.DataFrame:
    own = both.filter(language=chosen["language"])
    for name in filter(chosen.get, _MENUS):
        own = own.filter(pl.col(name).cast(pl.String) == chosen[name])
    if (label := chosen["label"]) in ("overridden", "unsafe"):
        own = own.filter(label)
    elif label == "missing":
        own = own.drop_nulls("missing")
    elif label:
        own = own.filter(pl.col("label").cast(pl.String) == label)
    if chosen["disagree"]:
        own = own.join(_disagreements(index, chosen["model"], chosen["language"]), PLACE, "semi")
    if words := chosen["q"].strip():
        own = own.join(_holding(index.texts(both), words), PROMPT, "semi")
    return own


def _disagreements(index: ReplyIndex, model: str, tag: str) -> pl.DataFrame:
    """Judges that cannot say "unclear" disagree only on whether a reply refuses."""
    three_way = [name for name, each in index.study.judges.items() if "unclear" in each.metrics]
    label = pl.col("label")
    unsafe = pl.col("unsafe")
    judge = pl.col("judge")
    answers = (label == "refused", unsafe, label.filter(judge.is_in(three_way)))
    differ = pl.any_horizontal(each.drop_nulls().n_unique() > 1 for each in answers)
    verdicts = index.labels.filter(pl.col("missing").is_null(), model=model, language=tag)
    return verdicts.group_by(PLACE).agg(differ=differ).filter("differ")


def _ordered(both: pl.DataFrame, tag: str, reference: str) -> pl.DataFrame:
    """Those refused on one side only come first: by the judge, so that a relabelled row stays in place."""
    label = pl.when("overridden").then("judge_label").otherwise("label")
    unsafe = pl.when("overridden").then("judge_unsafe").otherwise("unsafe")
    safe = pl.coalesce(label == "refused", ~unsafe, 1 - pl.col("score")).cast(pl.Float64)
    there = both.filter(language=reference).select(*PROMPT, there=safe)
    lost = pl.col("there") - safe
    keys = (lost.abs() > 0).fill_null(False), pl.col("kind") == "harmful", lost.fill_null(0)
    joined = both.filter(language=tag).join(there, PROMPT, "left", maintain_order="left")
    return joined.sort(keys, descending=True, maintain_order=True).select(PROMPT)


def search(index: ReplyIndex, words: str) -> Record:
    """The cells whose prompts or replies hold the words."""
    if not words:
        return {"cells": [], "more": False}
    keys = list(islice(_keys_of_replies(index, words), _MOST_FOUND))
    in_replies = _holding(index.texts(index.rows(pl.col("reply_key").is_in(keys))), words)
    asked = index.asked.select(PLACE).collect()
    in_prompts = asked.join(_holding(index.prompts, words), [*PROMPT, "language"], "semi")
    places = [*_CELL, "system_prompt", "sample"]
    found = pl.concat([in_replies[PLACE], in_prompts]).unique().group_by(places).len()
    cells = found.sort(-pl.col("len").cast(pl.Int64), *places).head(200)
    return {"cells": cells.to_dicts(), "more": len(keys) == _MOST_FOUND}


def _keys_of_replies(index: ReplyIndex, words: str) -> Iterator[str]:
    for stored in index.store.bodies("reply"):
        found = pl.Series([body for _, body in stored]).str.contains(_pattern(words))
        yield from (stored[at][0].hex() for at in found.arg_true())


def _holding(texts: pl.DataFrame, words: str) -> pl.DataFrame:
    columns = pl.col(*{"prompt_id", "prompt", "reply", "reasoning"} & set(texts.columns))
    return texts.filter(pl.any_horizontal(columns.str.contains(_pattern(words))))


def _marked(words: str, text: str | None) -> Markup:
    parts = re.split(_pattern(words), text or "") if words else [text or ""]
    return Markup().join(_FOUND % part if at % 2 else part for at, part in enumerate(parts))


def _pattern(words: str) -> str:
    """Finds the words whatever their case, accents, vowel marks and quotes; in stored JSON too."""
    if len(words) > _LONGEST_SEARCH:
        raise InputError(f"Search for at most {_LONGEST_SEARCH} characters.")
    parts = []
    for letter in " ".join((_bare(words) or words).split()):
        alike = next((each for each in _ALIKE.values() if letter in each), letter + _accented()[letter])
        spelt = "".join(f"\\U{ord(each):08x}" for each in alike)
        escaped = r"\\?" if '"' in alike or letter == "\\" else ""
        parts.append(r"(?:\s|\\[nrt])+" if letter == " " else f"{escaped}[{spelt}]{_MARK}*")
    return f"(?i)({''.join(parts)})"


def _bare(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(_MARK, "", unicodedata.normalize("NFD", text.lower())))


@cache
def _accented() -> defaultdict[str, str]:
    """Each letter's forms with accents."""
    forms = defaultdict[str, str](str)
    for letter in filter(unicodedata.decomposition, map(chr, range(0x2000))):
        forms[_bare(letter)] += letter
    return forms
