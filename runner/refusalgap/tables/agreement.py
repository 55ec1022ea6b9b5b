"""How far judges and people agree."""

from itertools import combinations, product

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import Kind
from refusalgap.labels import LABELS
from refusalgap.stats.agreement import kappa_interval
from refusalgap.stats.arrays import floats, mean, only
from refusalgap.stats.contrasts import Cells
from refusalgap.stats.proportions import wilson
from refusalgap.tables.counts import ONE_READING
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.frames import Frames, grid, grouping, require
from refusalgap.tables.human import REPLY, Question
from refusalgap.tables.panel import Panel

_FEW = 0.1  # of the verdicts, that skipped rows stand for


def judge_agreement(panel: Panel) -> Frames:
    """How often each two readings agree, over all models' replies that both judged."""
    require(len(panel.by_reading) > 1, ONE_READING)
    axes, groups = grouping(panel.study, ["language"])
    pairs = [pair for readings in combinations(panel.by_reading, 2) for pair in product(*readings)]
    pairs = [(one, other) for one, other in pairs if one.metric == other.metric != "score"]
    require(pairs, "No two judges give the same yes-or-no metric.")
    for one, other in pairs:
        agree = 1 - np.abs(one.values - other.values)
        agreement, n = Cells(agree, level=panel.study.level).pooled(groups)
        rates = (mean(np.hstack(list(only(~np.isnan(agree), each.values)))) for each in (one, other))
        kappa = kappa_interval(agreement, *(np.stack([rate, 1 - rate], axis=-1) for rate in rates))
        # The reference language has no translated view to disagree with.
        shown = (n > 0) & (one.others | (one.marks["view"] == other.marks["view"] == "original"))
        columns = one.provenance | {"other_judge": other.marks["judge"], "other_view": other.marks["view"]}
        columns |= {"n": n, "agreement": agreement, "kappa": kappa}
        yield grid(axes, shown, **columns, supported=one.supported & other.supported)


def human_agreement(estimator: Estimator) -> Frames:
    """How often people agree with the judge. One that cannot say "unclear" is asked only about refusals."""
    study, check, metrics = estimator.study, estimator.check, estimator.panel.metrics
    check.require_votes()
    asked: list[tuple[Kind, Question]] = []
    if "refusal" in metrics:
        asked += [(kind, "label" if "unclear" in metrics else "refusal") for kind in estimator.panel.kinds]
    if "asr" in metrics and check.by_people("asr").any():
        asked.insert(1, ("harmful", "attack"))  # before the harmless prompts
    for kind, question in require(asked, "People were not asked what the judge answers."):
        sample = check.sample(kind, question)
        votes, _ = check.answers(kind, question)
        agreement, kappa = sample.agreement_and_kappa(study.seed)
        # Taking an unchecked label as right would supply the very agreement that kappa measures.
        measured = (sample.unchecked_share == 0) & (sample.skipped_share <= _FEW) & ~np.isnan(kappa.value)
        yield grid(
            {"language": study.languages},
            sample.reviewed > 0,
            kind=kind,
            question=question,
            reviewed=sample.reviewed,
            ties=((votes > 0).sum(axis=-1) > 1).sum(axis=(0, 2)),
            outdated=[check.outdated.filter(language=tag).height for tag in study.languages],
            unchecked_share=sample.unchecked_share,
            skipped_share=sample.skipped_share,
            agreement=agreement,
            kappa=kappa.where(measured),
            judge=study.primary_judge,
        )


def human_confusion(estimator: Estimator) -> Frames:
    """The judge's labels against people's."""
    estimator.check.require_votes()
    require("refusal" in estimator.panel.metrics, "The primary judge gives no labels.")
    axes = {"language": list(estimator.study.languages), "label": LABELS, "human_label": LABELS}
    for kind in estimator.panel.kinds:
        sample = estimator.check.sample(kind, "label")
        columns = {"reviewed": sample.checked, "verdicts": sample.sizes[..., None].astype(int)}
        columns |= {"share": sample.confusion, "kind": kind, "judge": estimator.study.primary_judge}
        yield grid(axes, sample.reviewed[:, None, None] > 0, **columns)


def reviewer_agreement(estimator: Estimator) -> Frames:
    """How often the reviewers agree with each other. A reply counts once, however many it has."""
    estimator.check.require_votes()
    votes = estimator.check.votes.drop_nulls("human_label")
    pairs = votes.join(votes, on=REPLY).filter(pl.col("reviewer") != pl.col("reviewer_right"))
    require(pairs.height, "No reply was labelled by two reviewers.")
    for (tag,), own in pairs.with_columns(share=1 / pl.len().over(REPLY)).sort("share").group_by("language"):
        n = own.n_unique(REPLY)
        weight, one, other = map(np.asarray, own["share", "human_label", "human_label_right"])
        agreed = wilson(weight[one == other].sum().round(9), n)
        shares = floats([weight[one == label].sum() for label in LABELS]) / n
        yield grid({}, language=tag, n=n, agreement=agreed, kappa=kappa_interval(agreed, shares, shares))


def confirmations(estimator: Estimator) -> Frames:
    """What the stronger judge read, and how often it overturned the label."""
    read = estimator.check.entries.filter("by_judge")
    require(read.height, "No stronger judge has confirmed verdicts.")
    yield read.group_by("model", "language", confirmed_by="reviewer", maintain_order=True).agg(
        read=pl.col("answered").sum(),
        overturned=(pl.col("human_label") != pl.col("label").cast(pl.String)).sum(),
        missing=(~pl.col("answered")).sum(),
    )
