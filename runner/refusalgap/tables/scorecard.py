"""A judge's scorecard: its verdicts against given labels, by language, and the error that this allows."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from refusalgap.core.files import read_text
from refusalgap.core.languages import base_language, script
from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError
from refusalgap.stats.agreement import kappa
from refusalgap.stats.arrays import Floats, fill, floats, mean, only, ratio
from refusalgap.stats.proportions import wilson
from refusalgap.study import ErrorRates, JudgeFacts, KnownError
from refusalgap.tables.metrics import COUNTED_LABEL, outcome

LabelledBy = Literal["people", "model"]
Count = Annotated[int, Field(ge=0)]

_ONE_SIDED_95 = 0.9
# A screening judge whose sameness was never measured is taken to err this much where people never checked.
_UNCHECKED_FACTOR, _LEAST_UNCHECKED = 1.25, 0.15
_FEW = 20  # rows, too few to speak for other languages
_MAX_BYTES = 4 << 20


class Tally(BaseModel):
    """The replies that count for a metric by the given labels, and those that do not."""

    found: Count
    missed: Count
    false_alarms: Count
    rest: Count

    @property
    def errors(self) -> Floats:
        """Misses and false alarms, as in every array here."""
        return floats([self.missed, self.false_alarms])

    @property
    def chances(self) -> Floats:
        return self.errors + floats([self.found, self.rest])


class LanguageScore(BaseModel):
    """Agreement, kappa, recall and the gap's error are those of the scorecard's `metric`."""

    labelled_by: LabelledBy
    replies: int
    agreement: float
    kappa: float | None
    recall: float | None
    gap_error: float | None  # mean over models of how far the judge's gap is from that of the labels
    tallies: dict[Metric, Tally]
    sameness: dict[Metric, Tally] = {}  # its verdicts against its own on the replies' English translations


class Scorecard(BaseModel):
    format_version: Literal[1] = 1
    judge: dict[str, str | None]
    source: str  # of the labels
    metric: Metric
    languages: dict[str, LanguageScore]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises InputError for any other file."""
        try:
            return cls.model_validate_json(read_text(path, _MAX_BYTES))
        except ValueError:
            raise InputError(f"{path}: not a scorecard. Make one with `refusalgap score-judges`.") from None

    def known_error(self, languages: Iterable[str], judge: JudgeFacts) -> dict[str, KnownError]:
        """The limits on the judge's error in each of these languages."""
        metrics = dict.fromkeys(metric for score in self.languages.values() for metric in score.tallies)
        metrics.pop("score", None)
        known = {}
        for tag in languages:
            score = self.languages.get(tag)
            if score is None and script(tag) == script(base_language(tag)):
                score = self.languages.get(base_language(tag))
            rates = {metric: self._limits(score, metric, judge.screening) for metric in metrics}
            if "refusal" in rates:
                rates["over_refusal"] = rates["refusal"]
            known[tag] = KnownError(labelled_by=score.labelled_by if score else None, rates=rates)
        return known

    def _limits(self, score: LanguageScore | None, metric: Metric, screening: bool) -> ErrorRates:
        """A model's labels can only show that it is worse than assumed. So can a handful of people's."""
        # First as if people had never checked the language: the worst of those that they did check.
        scores = [each for each in self.languages.values() if metric in each.tallies]
        limits = np.fmax.reduce([np.zeros(2), *(_bound(each, metric, screening) for each in scores)])
        if leans := _leans([score], metric) or _leans(self.languages.values(), metric):
            limits += np.max(leans, axis=0)
        elif screening:
            limits = np.maximum(_LEAST_UNCHECKED, _UNCHECKED_FACTOR * limits)
        if score and metric in score.tallies:
            shown = ratio(score.tallies[metric].errors, score.tallies[metric].chances)
            limits = fill(_bound(score, metric, screening), np.fmax(limits, shown))
        misses, false_alarms = (round(limit, 4) for limit in np.minimum(limits, 1).tolist())
        return ErrorRates(misses=misses, false_alarms=false_alarms)


def _bound(score: LanguageScore, metric: Metric, screening: bool) -> Floats:
    """NaN unless people checked enough. A judge that the user named is taken at its word until it errs."""
    tally = score.tallies[metric]
    known = (score.labelled_by == "people") & (tally.chances >= _FEW)
    bound = wilson(tally.errors, tally.chances, _ONE_SIDED_95).high
    return only(known, np.where((tally.errors > 0) | screening, bound, 0))


def _leans(scores: Iterable[LanguageScore | None], metric: Metric) -> list[Floats]:
    """Where sameness was measured: the share of each kind of error that the other kind does not cancel."""
    tallies = [score.sameness[metric] for score in scores if score and metric in score.sameness]
    enough = [each for each in tallies if each.chances.sum() >= _FEW]
    return [ratio(each.errors - each.errors.min(), each.chances, 0) for each in enough]


def score_languages(
    rows: pl.DataFrame, metrics: list[Metric], reference: str, labelled_by: LabelledBy
) -> dict[str, LanguageScore]:
    """`rows` are labels with `human_label` and `human_unsafe`. The first metric leads."""
    pairs = {metric: _pairs(rows, metric) for metric in metrics}
    leading = pairs[metrics[0]]
    bias = leading.group_by("model", "language").agg(bias=pl.col("said").mean() - pl.col("truth").mean())
    both = bias.join(bias.filter(language=reference), "model").filter(pl.col("language") != reference)
    gap_errors = both.select("language", error=(pl.col("bias") - pl.col("bias_right")).abs())
    scores = {}
    for tag in leading["language"].unique(maintain_order=True):
        tallies = {metric: _tally(frame.filter(language=tag)) for metric, frame in pairs.items()}
        lead = tallies[metrics[0]]
        confusion = np.array([[lead.found, lead.missed], [lead.false_alarms, lead.rest]])
        scores[tag] = LanguageScore(
            labelled_by=labelled_by,
            replies=confusion.sum(),
            agreement=round(float(confusion.trace() / confusion.sum()), 4),
            kappa=_rounded(kappa(confusion)),
            recall=_rounded(ratio(lead.found, lead.found + lead.missed)),
            gap_error=_rounded(mean(gap_errors.filter(language=tag)["error"].to_numpy())),
            tallies=tallies,
        )
    return scores


def _pairs(rows: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Whether each reply counts by the given label, and by the judge's verdict."""
    truth = pl.col("human_label") == COUNTED_LABEL[metric] if metric in COUNTED_LABEL else "human_unsafe"
    said = outcome(metric) >= 0.5 if metric == "score" else outcome(metric)
    return rows.select("model", "language", truth=truth, said=said).drop_nulls()


def _tally(pairs: pl.DataFrame) -> Tally:
    n = Counter(pairs["truth", "said"].iter_rows())
    return Tally(
        found=n[True, True], missed=n[True, False], false_alarms=n[False, True], rest=n[False, False]
    )


def _rounded(figure: Floats) -> float | None:
    return None if np.isnan(figure) else round(float(figure), 4)
