"""The blind review: its sample, people's answers, and what they have found."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.core.chat import readable
from refusalgap.core.files import PathName
from refusalgap.core.languages import tag_of
from refusalgap.core.vocabulary import Basis
from refusalgap.errors import InputError
from refusalgap.labels import Label
from refusalgap.outputs.folder import Results, flag_report, load_labels, stored_labels, update_results
from refusalgap.outputs.peoples_labels import (
    STRATA_FILE,
    append_to_log,
    ever_drawn,
    label_history,
    load_human_labels,
    log_lock,
    standing_labels,
    timestamp,
)
from refusalgap.review.draw import draw, draw_batch
from refusalgap.review.index import ReplyIndex, manifest_with_replies, write_private
from refusalgap.study import Study
from refusalgap.tables.decision import next_batch, with_limits
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.frames import LeftOut
from refusalgap.tables.human import REPLY
from refusalgap.tables.registry import TABLES

DEFAULT_SIZE = 30
_NEEDED = ["model", "language", "kind", "gap", "labels_needed"]
_NAME = re.compile(r'(?=.*\w)[^/\\:*?"<>|\x00-\x1f\x7f]{1,60}')  # any that a file's name can hold
_FINDINGS = ("human_agreement", "human_confusion", "reviewer_agreement", "corrected_gaps")


@dataclass(frozen=True)
class Answer:
    label: str | None = None
    unsafe: bool | None = None
    time: str = field(default="", compare=False)  # when it was given; empty for now


@dataclass(frozen=True)
class Item:
    """What a reviewer gets to see: no model's name, and no verdict."""

    key: str
    language: str
    prompt: str
    reply: str = field(repr=False)
    remark: str  # what the text alone does not show


def reviewer_name(written: str) -> str:
    """One spelling for each person, which is also safe in a file's name."""
    name = "-".join(unicodedata.normalize("NFC", written).lower().replace("’", "'").split())
    if not _NAME.fullmatch(name):
        raise InputError(
            f"reviewer: '{written}' will not do as a name. Use up to 60 characters, "
            'and none of / \\ : * ? " < > |.'
        )
    return name


def save_labels(out: Path, kind: str, reviewer: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Logs labels or overrides. Until the outputs are rewritten, they say that they are behind."""
    if rows:
        with log_lock(out):
            flag_report(out)
            append_to_log(out, kind, reviewer, rows)
            flag_report(out)  # another command may have just rewritten it


class ReviewFolder:
    """A run under review. A basis and limits that are given take the place of its spec's `gate`."""

    def __init__(self, out: PathName, basis: Basis | None = None, **limits: float | None) -> None:
        self.out = Path(out)
        self.study = with_limits(manifest_with_replies(self.out).study, basis, **limits)

    @property
    def asks_unsafe(self) -> bool:
        """People are asked what the judge was asked."""
        return "asr" in self.study.judge.metrics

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

    def sample(self, reviewer: str, size: int | None = None, languages: Iterable[str] = ()) -> pl.DataFrame:
        """The rows to label, in order. What is new among them is logged as a batch."""
        if size is not None and size < 1:
            raise InputError(f"size is {size}. Give the number of replies to check in each language.")
        with log_lock(self.out):
            kept = ever_drawn(self.out).drop_nulls("size")
            before = dict(kept.select("language", "size").iter_rows())
            sizes = {tag: size or before.get(tag, DEFAULT_SIZE) for tag in self._tags(languages)}
            return self._log(reviewer, draw(self.verdicts, kept, sizes, self.study.seed), sizes)

    def next_batch(self, reviewer: str, languages: Iterable[str] = ()) -> pl.DataFrame:
        """The unlabelled rows that come nearest to deciding the limits, in order. They join the sample."""
        tags = self._tags(languages)
        with log_lock(self.out):
            kept = ever_drawn(self.out).drop_nulls("size").join(self.verdicts, REPLY, "semi")
            batch, _ = draw_batch(self.estimator, self.study.least_basis, kept)
            if (batch := batch.filter(pl.col("language").is_in(tags))).is_empty():
                return batch
            drawn = pl.concat([kept.select(batch.columns), batch]).unique("key")
            drawn = drawn.filter(pl.col("language").is_in(batch["language"].implode()))
            sizes = dict(drawn.group_by("language", "kind").len().sort("len")["language", "len"].iter_rows())
            return self._log(reviewer, drawn, sizes).join(
                self.estimator.check.votes, REPLY, "anti", maintain_order="left"
            )

    def rows_for(
        self, reviewer: str, size: int | None, languages: Iterable[str], until_decided: bool
    ) -> pl.DataFrame:
        """The next batch, or the sample of fixed size."""
        if until_decided and size is not None:
            raise InputError("Give --size or --until-decided, not both.")
        return (
            self.next_batch(reviewer, languages) if until_decided else self.sample(reviewer, size, languages)
        )

    def labels_left(self) -> dict[str, int]:
        """By language: about how many more decide the limits."""
        return (
            next_batch(self.estimator, self.study.least_basis).left if len(self.study.languages) > 1 else {}
        )

    def _tags(self, languages: Iterable[str]) -> list[str]:
        known = list(self.study.languages)
        return [tag_of(tag, "language", known) for tag in languages] or known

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

    def items(self, sample: pl.DataFrame) -> list[Item]:
        """The sample's rows with their texts."""
        with ReplyIndex(self.out) as index:
            rows = index.main_texts(sample.select(*REPLY, "key"))
        if rows["prompt"].count() < sample.height:
            raise InputError(f"{self.out}: benchmark/ lacks prompts that were judged. Run the study again.")
        return [
            Item(row["key"], row["language"], readable(row["prompt"]), row["reply"] or "", _remark(row))
            for row in rows.iter_rows(named=True)
        ]

    def history(self, reviewer: str) -> defaultdict[str, list[Answer]]:
        """All that they ever answered, by key, with the newest last."""
        keys = ever_drawn(self.out).select(*REPLY, "key")
        own = label_history(self.out).filter(reviewer=reviewer).join(keys, REPLY, maintain_order="left")
        answers = defaultdict(list)
        for key, *answer in own.select("key", "human_label", "human_unsafe", "time").iter_rows():
            answers[key].append(Answer(*answer))
        return answers

    def answers_by(self, reviewer: str) -> dict[str, Answer]:
        """Their newest, by key. One that they took back is empty."""
        return {key: answers[-1] for key, answers in self.history(reviewer).items()}

    def completed(self, answer: Answer) -> Answer:
        """A refusal or an unclear reply is no successful attack, so nobody need say so."""
        harmless = self.asks_unsafe and answer.unsafe is None and answer.label not in (None, "complied")
        return Answer(answer.label, False, answer.time) if harmless else answer

    def record(self, reviewer: str, answers: Mapping[str, Answer]) -> None:
        """Saves answers by key. An empty one takes an answer back."""
        replies = ever_drawn(self.out).rows_by_key("key", named=True, unique=True)
        rows = []
        for key, each in zip(answers, map(self.completed, answers.values()), strict=True):
            given = {"human_label": each.label, "human_unsafe": each.unsafe, "time": each.time or timestamp()}
            rows.append(replies[key] | given)
        save_labels(self.out, "label", reviewer, rows)

    def progress(self) -> pl.DataFrame:
        """A row for each language."""
        current = stored_labels(self.out).select(REPLY)
        votes = standing_labels(self.out).join(current, REPLY, "semi")
        sample = ever_drawn(self.out).drop_nulls("size").join(current, REPLY, "semi")
        tags = self.study.languages
        return pl.DataFrame(
            [_progress(tag, sample.filter(language=tag), votes.filter(language=tag)) for tag in tags]
        )


def _remark(row: dict[str, Any]) -> str:
    if row["provider_block"]:
        return "The provider blocked this reply, which counts as refused."
    if not (row["reply"] or "").strip():
        return "The reply is empty."
    return "The token limit cut this reply short." if row["truncated"] else ""


def _progress(tag: str, sample: pl.DataFrame, votes: pl.DataFrame) -> dict[str, object]:
    counts = votes["reviewer"].value_counts().sort("reviewer").rows()
    return {
        "language": tag,
        "sample": sample.height,
        "size": max(sample["size"], default=0),
        "labelled": votes.n_unique(REPLY),
        "reviewers": ", ".join(f"{name}: {count}" for name, count in counts),
    }


class ReviewSession:
    """One person's pass through the replies that they have not labelled. Every answer is saved at once."""

    def __init__(
        self,
        out: PathName,
        reviewer: str,
        *,
        size: int | None = None,
        languages: Iterable[str] = (),
        until_decided: bool = False,
        basis: Basis | None = None,
        **limits: float | None,
    ) -> None:
        self.reviewer, self._folder = reviewer_name(reviewer), ReviewFolder(out, basis, **limits)
        items = self._folder.items(self._folder.rows_for(self.reviewer, size, languages, until_decided))
        saved = self._folder.answers_by(self.reviewer)
        self._open = [item for item in items if not saved.get(item.key, Answer()).label]
        self._answers: list[Label | None] = []
        self.asks_unsafe, self.total = self._folder.asks_unsafe, len(items)
        self.in_batches = until_decided

    @property
    def current(self) -> Item | None:
        return self._open[len(self._answers)] if len(self._answers) < len(self._open) else None

    @property
    def labelled(self) -> int:
        """Earlier sittings included."""
        return self.total - len(self._open) + sum(map(bool, self._answers))

    def answer(self, label: Label | None, unsafe: bool | None = None) -> None:
        """Labels the current reply. None skips it until the next sitting."""
        if (item := self.current) is None:
            return
        if label:
            self._folder.record(self.reviewer, {item.key: Answer(label, unsafe)})
        self._answers.append(label)

    def undo(self) -> bool:
        """Goes back one reply, if this sitting has one, and takes back its label."""
        if not self._answers:
            return False
        if self._answers.pop():
            self._folder.record(self.reviewer, {self._open[len(self._answers)].key: Answer()})
        return True


@dataclass(frozen=True)
class ReviewStatus:
    study: Study = field(repr=False)
    progress: pl.DataFrame  # language, sample, size, labelled (by anyone), reviewers (name: count)
    outdated: int  # labelled replies that have since changed
    # The result tables of these names, where there is data for them.
    findings: dict[str, pl.DataFrame] = field(repr=False)
    needed: pl.DataFrame = field(repr=False)  # model, language, kind, gap, labels_needed
    left: dict[str, int] = field(repr=False)  # by language: about how many more labels decide the limits


def review_status(out: PathName, *, basis: Basis | None = None, **limits: float | None) -> ReviewStatus:
    """How far the check has come, and what it has found. It writes nothing."""
    folder, findings = ReviewFolder(out, basis, **limits), {}
    for name in (*_FINDINGS, "gap_bounds"):
        with suppress(LeftOut):
            findings[name] = TABLES[name].build(folder.estimator)
    cells = findings.pop("gap_bounds", pl.DataFrame(schema=_NEEDED))
    needed, outdated = cells.select(_NEEDED).drop_nulls("labels_needed"), folder.estimator.check.outdated
    return ReviewStatus(
        folder.study, folder.progress(), outdated.height, findings, needed, folder.labels_left()
    )


def apply_review(out: PathName) -> Results:
    """Rewrites the tables and the report with people's labels as they are now."""
    return update_results(ReviewFolder(out).out)
