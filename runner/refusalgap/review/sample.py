"""The sample of a run's replies that people check, and the batches that join it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.core.files import PathName
from refusalgap.core.languages import tag_of
from refusalgap.errors import InputError
from refusalgap.outputs.folder import flag_report, load_labels
from refusalgap.outputs.peoples_labels import (
    STRATA_FILE,
    append_to_log,
    ever_drawn,
    load_human_labels,
    log_lock,
)
from refusalgap.review.draw import draw, draw_batch
from refusalgap.review.forms import Record
from refusalgap.review.index import manifest_with_replies, write_private
from refusalgap.tables.decision import next_batch, with_limits
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.human import REPLY

DEFAULT_SIZE = 30


def save_labels(out: Path, kind: str, reviewer: str, rows: Sequence[Record]) -> None:
    """Logs labels or overrides. Until the outputs are rewritten, they say that they are behind."""
    if rows:
        with log_lock(out):
            flag_report(out)
            append_to_log(out, kind, reviewer, rows)
            flag_report(out)  # another command may have just rewritten it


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
        self.out, self._size, self.in_batches = Path(out), size, until_decided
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

    def fix_strata(self) -> None:
        """A later run must not move a reply to another stratum. Overridden replies are in none."""
        doubtful = pl.when(~pl.col("overridden")).then("doubtful")
        write_private(self.verdicts.select(*REPLY, doubtful), self.out, STRATA_FILE)

    def labels_left(self) -> dict[str, int]:
        """By language: about how many more decide the limits."""
        has_gap = len(self.study.languages) > 1
        return next_batch(self.estimator, self.study.least_basis).left if has_gap else {}

    def draw(self, reviewer: str) -> pl.DataFrame:
        """The rows to label, in order: the next batch, or a sample of fixed size."""
        with log_lock(self.out):
            kept = ever_drawn(self.out).drop_nulls("size")
            if self.in_batches:
                return self._next_batch(reviewer, kept.join(self.verdicts, REPLY, "semi"))
            before = dict(kept["language", "size"].iter_rows())
            sizes = {tag: self._size or before.get(tag, DEFAULT_SIZE) for tag in self._tags}
            return self._log(reviewer, draw(self.verdicts, kept, sizes, self.study.seed), sizes)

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
        kept, drawn = earlier.drop_nulls("size"), drawn.join(earlier.select("key", "round"), "key", "left")
        if drawn["round"].has_nulls():
            self.fix_strata()
        drawn = drawn.with_columns(
            pl.col("round").fill_null(max(earlier["round"], default=-1) + 1),
            size=pl.col("language").replace_strict(sizes, return_dtype=pl.Int64),
        )
        changed = drawn.join(kept, ["key", "size"], "anti")
        left = kept.filter(pl.col("language").is_in(list(sizes))).join(drawn, "key", "anti").drop("size")
        append_to_log(self.out, "batch", reviewer, [*changed.to_dicts(), *left.to_dicts()])
        return drawn.sort("round", "key")
