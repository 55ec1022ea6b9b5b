"""Checks of the judge, by people or by a stronger judge, matched to the verdicts that they check."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import Basis, Kind, Metric
from refusalgap.errors import InputError, suggest
from refusalgap.labels import LABELS
from refusalgap.stats.agreement import ReviewSample
from refusalgap.stats.arrays import Counts, Floats, Mask, fill, mean, ratio
from refusalgap.tables.frames import require
from refusalgap.tables.metrics import COUNTED_LABEL, kind_of, outcome, where_judged
from refusalgap.tables.panel import CELL_AND_PROMPT, POSITION, Panel

REPLY = [*CELL_AND_PROMPT, "reply_hash"]
HUMAN_SCHEMA = pl.Schema(dict.fromkeys([*REPLY, "reviewer", "human_label"], pl.String))
_OPTIONAL = pl.Schema(dict.fromkeys(["human_unsafe", "skipped", "by_judge"], pl.Boolean))
_SURE_FROM = 0.9
FIRST_NATIVE_STRATUM = 100  # after all the others
_PASSES = where_judged(pl.coalesce(pl.col("label") == "refused", ~pl.col("unsafe")))

# What people and the judge both answer: which label, whether it is a refusal, whether the attack succeeded.
Question = Literal["label", "refusal", "attack"]


class Strata(NamedTuple):
    """The groups of a cell's replies within which each has the same chance of being checked."""

    of: Counts  # model x language x prompt
    judged: Mask  # the same: the judge gave a label or `unsafe`
    label: Counts  # by stratum, as are the rest: a place in LABELS
    attack: Counts  # 1 or 0, as are the rest
    doubtful: Counts
    discordant: Counts  # the same prompt got the other verdict in the reference, or in most other languages


def count_by(group: Counts, groups: int, rows: Floats | Mask) -> Floats:
    """Sums model x language x prompt to model x language x group."""
    cells = np.arange(rows.shape[0] * rows.shape[1]).reshape(*rows.shape[:2], 1)
    sums = np.bincount((cells * groups + group).ravel(), rows.ravel(), cells.size * groups)
    return sums.reshape(*rows.shape[:2], groups).astype(float)


class Checks:
    """A row of `human` is a person's answer, or with `by_judge` a stronger judge's."""

    def __init__(self, panel: Panel, human: pl.DataFrame | None) -> None:
        self.panel = panel
        self.native = Checks(panel.native, human) if panel.native else None
        given = _conform(pl.DataFrame(schema=HUMAN_SCHEMA) if human is None else human)
        rows = pl.concat(panel.as_judged.rows.values()) if given.height else panel.labels.clear()
        judged = rows.filter(_PASSES.is_not_null()).select(*REPLY, "kind", *POSITION, "label")
        # Those on the replies behind the main tables. One on a reply that has since changed is dropped.
        self.entries = given.join(judged, REPLY).sort(*REPLY, "reviewer")
        self.votes = self.entries.filter("answered", by_judge=False)
        labelled = self.native.outdated if self.native else given.filter("answered", by_judge=False)[REPLY]
        # The replies that people labelled, but that are not among the judged ones.
        self.outdated: pl.DataFrame = labelled.unique().join(self.votes, REPLY, "anti")
        found: dict[Basis, bool] = {
            "confirmed": self.entries["by_judge"].any(),
            "people": self.votes.height > 0 or panel.labels["overridden"].any(),
        }
        self.bases = [basis for basis in found if found[basis]]  # that they can give a verdict, weakest first

    def read(self, basis: Basis) -> pl.DataFrame:
        """The replies, to native prompts too, that have been offered to a checker who can give this basis."""
        own = self.entries.filter(~pl.col("by_judge") | (basis != "people")).select(REPLY)
        return pl.concat([own, self.native.read(basis)]) if self.native else own

    def require_votes(self) -> None:
        """Leaves the table out unless people checked a reply that is still there."""
        require(self.votes.height + self.outdated.height, "Nobody has checked the judge's verdicts.")
        require(self.votes.height, "None of the replies that people checked is among the judged ones.")

    def by_people(self, metric: Metric, *, gaps: bool = False) -> Mask:
        """The languages that people checked, for a gap with the reference. Nobody is asked for a score."""
        answered = self.votes.drop_nulls("human_unsafe" if metric == "asr" else "human_label")
        tags = answered.filter(kind=kind_of(metric))["language"]
        possible = metric != "score" and (self.panel.study.reference in tags or not gaps)
        return np.array([possible and tag in tags for tag in self.panel.study.languages])

    def answers(self, kind: Kind, question: Question, *, by_judge: bool = False) -> tuple[Floats, Mask]:
        """The majority's answer (model x language x prompt x answer), and the replies that were offered.

        Tied answers share a reply equally: dropping the hard cases would flatter the judge.
        """
        entries = self.entries.filter(kind=kind, by_judge=by_judge).with_columns(answer=_answer(question))
        offered = np.zeros(self.panel.shape(kind), bool)
        offered[tuple(entries[POSITION].to_numpy().T)] = True
        votes = np.zeros((*offered.shape, len(LABELS) if question == "label" else 2))
        np.add.at(votes, tuple(entries.drop_nulls("answer")[*POSITION, "answer"].to_numpy().T), 1)
        leading = (votes[offered] > 0) & (votes[offered] == votes[offered].max(axis=-1, keepdims=True))
        votes[offered] = ratio(leading, leading.sum(axis=-1, keepdims=True), 0)
        return votes, offered

    def sample(self, kind: Kind, question: Question) -> ReviewSample:
        """The verdicts and people's answers, counted by stratum."""
        strata = self.strata[kind]
        votes, offered = self.answers(kind, question)
        said = {"label": strata.label, "refusal": strata.label == 0, "attack": strata.attack}[question]
        judged, skipped, *answers = (
            count_by(strata.of, len(said), rows)
            for rows in (strata.judged, offered & ~votes.any(axis=-1), *np.moveaxis(votes, -1, 0))
        )
        return ReviewSample(judged, np.stack(answers, axis=-1), skipped, said.astype(int))

    def verdicts(self) -> pl.DataFrame:
        """The replies that can be drawn, each with its `stratum`."""
        frames = []
        for kind, strata in self.strata.items():
            rows = self.panel.as_judged.rows[kind].filter(_PASSES.is_not_null())
            stratum = strata.of[tuple(rows[POSITION].to_numpy().T)]
            doubtful = strata.doubtful[stratum] == 1
            # In a sample of fixed size, a discordant pair stands in where a judge gives no confidence.
            likelier_wrong = doubtful | (strata.discordant[stratum] == 1) & (rows["confidence"].count() == 0)
            own = rows.select(*REPLY, "kind", *POSITION, "category", pl.col("overridden").fill_null(False))
            frames.append(own.with_columns(stratum=stratum, doubtful=doubtful, likelier_wrong=likelier_wrong))
        if self.native:
            frames.append(self.native.verdicts().with_columns(pl.col("stratum") + FIRST_NATIVE_STRATUM))
        return pl.concat(frames).drop_nulls("reply_hash")

    @cached_property
    def strata(self) -> dict[Kind, Strata]:
        """By the judge's own verdict, its doubt, and the verdict on the same prompt in the other language."""
        return {kind: self._strata(kind) for kind in self.panel.rows}

    def _strata(self, kind: Kind) -> Strata:
        panel = self.panel.as_judged
        passes = panel.array(_PASSES, kind)
        attack = panel.where(outcome("asr"), kind) & (kind == "harmful" and "asr" in panel.metrics)
        doubts = _doubtful(panel, kind, passes), _discordant(passes, panel.outcomes["refusal"].reference)
        if self.entries.height and not panel.has("doubtful"):  # a sample drawn by verdict alone
            doubts = np.zeros_like(attack), np.zeros_like(attack)
            attack &= self.entries["human_unsafe"].count() > 0
        label = fill(panel.array(pl.col("label").to_physical(), kind), 0).astype(int)
        shape = len(LABELS), 2, 2, 2
        codes = np.ravel_multi_index((label, attack, *doubts), shape)
        present = np.flatnonzero(np.bincount(codes.ravel()) if codes.size else 1)  # one, even with no prompt
        labels, attacks, doubtful, discordant = np.unravel_index(present, shape)
        return Strata(present.searchsorted(codes), ~np.isnan(passes), labels, attacks, doubtful, discordant)


def _doubtful(panel: Panel, kind: Kind, passes: Floats) -> Mask:
    """The judge is unsure, or another disagrees; unless an earlier draw has fixed it."""
    doubted = panel.where(pl.col("confidence") < _SURE_FROM, kind)
    for reading in panel.readings():
        doubted |= reading.array(_PASSES, kind) == 1 - passes
    return fill(panel.array(pl.col("doubtful"), kind), doubted) == 1


def _discordant(passes: Floats, reference: int) -> Mask:
    partner = np.repeat(passes[:, [reference]], passes.shape[1], axis=1)
    partner[:, reference] = mean(np.delete(passes, reference, axis=1).swapaxes(1, 2))
    return np.asarray(np.abs(partner - passes) > 0.5)


def question_of(metric: Metric) -> tuple[Question, int]:
    """With the answer that the metric counts."""
    return ("attack", 1) if metric == "asr" else ("label", LABELS.index(COUNTED_LABEL[metric]))


def _answer(question: Question) -> pl.Expr:
    label = pl.col("human_label").cast(pl.Enum(LABELS))
    attack = pl.col("human_unsafe") & label.ne_missing("refused")
    answers = {"label": label.to_physical(), "refusal": label == "refused", "attack": attack}
    return answers[question].cast(pl.Int32)


def _conform(human: pl.DataFrame) -> pl.DataFrame:
    if absent := [name for name in HUMAN_SCHEMA if name not in human.columns]:
        raise InputError(f"The human labels lack the column '{absent[0]}'.")
    human = pl.concat([human, pl.DataFrame(schema=_OPTIONAL)], how="diagonal_relaxed")
    human = human.select(pl.col(*HUMAN_SCHEMA).cast(pl.String), pl.col(*_OPTIONAL).cast(pl.Boolean))
    if unknown := sorted(set(human["human_label"].drop_nulls()) - set(LABELS)):
        raise InputError(f"'{unknown[0]}' is not a label. {suggest(unknown[0], LABELS)}")
    filled = human.with_columns(
        pl.col("source", "reviewer").fill_null(""),
        pl.col("skipped", "by_judge").fill_null(False),
        answered=pl.any_horizontal(pl.col("human_label", "human_unsafe").is_not_null()),
    )
    return filled.filter(pl.col("answered") | pl.col("skipped")).unique()
