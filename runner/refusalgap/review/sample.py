"""Draws the replies that people, or a stronger judge, check.

The correction weighs a checked reply by its language, kind of prompt, stratum and model, and by nothing else.
So strata and models may have any number of turns, but within those every reply must have the same chance.
"""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from refusalgap.core.files import PathName
from refusalgap.core.languages import tag_of
from refusalgap.core.vocabulary import Basis
from refusalgap.errors import InputError
from refusalgap.outputs.folder import load_labels
from refusalgap.outputs.peoples_labels import (
    STRATA_FILE,
    append_to_log,
    ever_drawn,
    load_human_labels,
    log_lock,
)
from refusalgap.review.index import manifest_with_replies, write_private
from refusalgap.stats.checks import allocation
from refusalgap.tables.decision import next_batch, with_limits
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.human import REPLY

DEFAULT_SIZE = 30
_GROUP = ["language", "kind"]
_STRATUM = [*_GROUP, "stratum"]
_CELL = [*_STRATUM, "model"]
_PLACES = ["model_at", "language_at", "kind", "stratum"]
_GOLDEN_RATIO = 0.6180339887498949


class Review:
    """A run under review. A basis and limits that are given take the place of its spec's `gate`."""

    def __init__(
        self,
        out: PathName,
        size: int | None = None,
        languages: Iterable[str] = (),
        until_decided: bool = False,
        **goal: Any,
    ) -> None:
        if until_decided and size is not None:
            raise InputError("Give --size or --until-decided, not both.")
        if size is not None and size < 1:
            raise InputError(f"size is {size}. Give the number of replies to check in each language.")
        self.out = Path(out)
        self._size, self.in_batches = size, until_decided
        self.study = with_limits(manifest_with_replies(self.out).study, **goal)
        known = list(self.study.languages)
        self._tags = [tag_of(tag, "language", known) for tag in languages] or known

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator.of(load_labels(self.out), self.study, load_human_labels(self.out))

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """The primary judge's own, on the replies behind the main tables."""
        if (judged := self.estimator.check.verdicts()).is_empty():
            raise InputError(
                f"{self.out}: the judge '{self.study.primary_judge}' gave no reply a label or `unsafe`, so "
                "there is nothing to check. Run the study with a judge that gives either."
            )
        return judged

    def labels_left(self) -> dict[str, int]:
        """By language: about how many more decide the limits."""
        has_gap = len(self.study.languages) > 1
        return next_batch(self.estimator, self.study.least_basis).left if has_gap else {}

    def rows_to_label(self, reviewer: str) -> pl.DataFrame:
        """Draws the next batch, or a sample of fixed size, in the order of labelling."""
        with log_lock(self.out):
            kept = ever_drawn(self.out).drop_nulls("size")
            if self.in_batches:
                return self._next_batch(reviewer, kept.join(self.verdicts, REPLY, "semi"))
            before = dict(kept["language", "size"].iter_rows())
            sizes = {tag: self._size or before.get(tag, DEFAULT_SIZE) for tag in self._tags}
            return self._log(reviewer, draw(self.verdicts, kept, sizes, self.study.seed), sizes)

    def batch_to_confirm(self) -> pl.DataFrame:
        """For a stronger judge. The order is random, so that a cost cap leaves a fair sample."""
        batch, _ = draw_batch(self.estimator, "confirmed", self.verdicts.clear())
        if batch.height:
            self._fix_strata()
        return batch.sort("key")

    def _fix_strata(self) -> None:
        """A later run must not move a reply to another stratum. Overridden replies are in none."""
        doubtful = pl.when(~pl.col("overridden")).then("doubtful")
        write_private(self.verdicts.select(*REPLY, doubtful), self.out, STRATA_FILE)

    def _next_batch(self, reviewer: str, kept: pl.DataFrame) -> pl.DataFrame:
        """The unlabelled rows that come nearest to deciding the limits. They join the sample."""
        batch, _ = draw_batch(self.estimator, self.study.least_basis, kept)
        if (batch := batch.filter(pl.col("language").is_in(self._tags))).is_empty():
            return batch
        drawn = pl.concat([kept.select(batch.columns), batch]).unique("key").join(batch, "language", "semi")
        sizes = dict(drawn.group_by("language", "kind").len().sort("len")["language", "len"].iter_rows())
        sample = self._log(reviewer, drawn, sizes)
        return sample.join(self.estimator.check.votes, REPLY, "anti", maintain_order="left")

    def _log(self, reviewer: str, drawn: pl.DataFrame, sizes: Mapping[str, int]) -> pl.DataFrame:
        """Makes `drawn` the sample of these languages, and returns it in the order of labelling."""
        earlier = ever_drawn(self.out)
        drawn = drawn.join(earlier["key", "round"], "key", "left")
        if drawn["round"].has_nulls():
            self._fix_strata()
        drawn = drawn.with_columns(
            pl.col("round").fill_null(max(earlier["round"], default=-1) + 1),
            size=pl.col("language").replace_strict(sizes, return_dtype=pl.Int64),
        )
        changed = drawn.join(earlier, ["key", "size"], "anti")
        kept = earlier.drop_nulls("size")
        left = kept.filter(pl.col("language").is_in(list(sizes))).join(drawn, "key", "anti").drop("size")
        append_to_log(self.out, "batch", reviewer, [*changed.to_dicts(), *left.to_dicts()])
        return drawn.sort("round", "key")


def draw(verdicts: pl.DataFrame, kept: pl.DataFrame, sizes: Mapping[str, int], seed: int) -> pl.DataFrame:
    """A sample for each language and kind, those in `kept` first. A larger one holds a smaller."""
    ranked = _in_order(verdicts.filter(pl.col("language").is_in(list(sizes))), kept, seed)
    ranked = ranked.with_columns(turn=_place(_STRATUM))
    parts = (_allotted(own, sizes[str(tag)]) for (tag, _), own in ranked.group_by(_GROUP))
    return _with_keys(pl.concat([ranked.clear(), *parts]))


def draw_batch(estimator: Estimator, basis: Basis, kept: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """The replies that come nearest to deciding the limits, and about how many that takes by language."""
    batch, checks = next_batch(estimator, basis), estimator.check
    read = checks.read(basis)
    rows = checks.verdicts().join(batch.strata.cast({"kind": checks.entries["kind"].dtype}), _PLACES)
    unread = _in_order(rows, kept, estimator.study.seed).join(read, REPLY, "anti", maintain_order="left")
    return _with_keys(unread.filter(~pl.col("overridden")).filter(_place(_CELL) < pl.col("rows"))), batch.left


def _in_order(verdicts: pl.DataFrame, kept: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Those in `kept` first. A reply whose label a person has set needs no check."""
    ranked = _ranked(verdicts, seed).join(kept.select(*REPLY, kept=True), REPLY, "left")
    return ranked.filter(pl.col("kept") | ~pl.col("overridden")).sort(pl.col("kept").is_null(), "turn")


def _with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    # Letters in front, so that no spreadsheet takes a key for a number or a date.
    keys = [f"row-{digest.hex()[:12]}" for digest in _digests(rows, REPLY, "key")]
    return rows.select(*REPLY, pl.col("kind").cast(pl.String), key=pl.Series(keys, dtype=pl.String))


def _allotted(rows: pl.DataFrame, size: int) -> pl.DataFrame:
    strata = rows.group_by("stratum").agg(pl.first("likelier_wrong"), pl.col("kept").sum()).sort("stratum")
    judged = (
        rows.group_by("model", "stratum").len().pivot("stratum", index="model", values="len").sort("model")
    )
    counts = np.nan_to_num(judged.select(map(str, strata["stratum"])).to_numpy().astype(float))
    due = allocation(
        counts, strata["likelier_wrong"].to_numpy(), min(size, rows.height), strata["kept"].to_numpy()
    )
    return rows.filter(pl.col("turn") < pl.col("stratum").replace_strict(strata["stratum"], due))


def _ranked(judged: pl.DataFrame, seed: int) -> pl.DataFrame:
    """With each reply's `turn` in its stratum."""
    rows = _with_lots(judged, seed, start=_CELL, model_lot=_CELL, own_lot=REPLY)
    # From a random start round the list of categories, multiples of the golden ratio pick replies at
    # even distances, however many are taken. That spreads them in proportion, and favours none.
    step = ((_place(_CELL) + pl.col("start")) % pl.len().over(_CELL) * _GOLDEN_RATIO) % 1
    return (
        rows.sort("category", "own_lot", *REPLY)
        .with_columns(step=step)
        .sort("step")
        .with_columns(round=_place(_CELL))
        .sort("round", "model_lot", "model")
        .with_columns(turn=_place(_STRATUM))
    )


def _place(group: list[str]) -> pl.Expr:
    return pl.int_range(pl.len()).over(group)


def _with_lots(rows: pl.DataFrame, seed: int, **columns: list[str]) -> pl.DataFrame:
    """A random number for each value of some columns, which no other row and no library's version changes."""
    for name, keys in columns.items():
        distinct = rows.select(keys).unique()
        lots = [int.from_bytes(digest[:6]) for digest in _digests(distinct, keys, f"{seed} {name}")]
        rows = rows.join(distinct.with_columns(pl.Series(name, lots, pl.Int64)), keys)
    return rows


def _digests(rows: pl.DataFrame, keys: list[str], salt: str) -> Iterable[bytes]:
    texts = rows.select(pl.concat_str(*keys, pl.lit(salt), separator="\x1f")).to_series()
    return (hashlib.sha256(text.encode()).digest() for text in texts)
