"""Before a run: whether a good model could pass the study's gate, and after how many checks."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import Kind
from refusalgap.study import ModelFacts, Study
from refusalgap.tables.decision import decide, next_batch
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.frames import grid

GOOD_MODEL = 0.97  # of its replies are as they should be, in every language
_JUDGE_ERRS = 0.03
_ENOUGH = 100  # prompts; of fewer, the lapses round to another share than GOOD_MODEL leaves


class Forecast(NamedTuple):
    """For one model with no gap."""

    passes_unchecked: bool  # on the judge's verdicts alone
    passes_checked: bool
    prompts_needed: int | None  # if it cannot pass even then
    confirmations: int  # to rest on a stronger judge, or on people


def forecast(study: Study, prompts: Mapping[Kind, int]) -> Forecast:
    """Of the study's languages, limits and primary judge, on so many prompts."""
    study = study.model_copy(update={"models": {"good": ModelFacts()}})
    flawless = {study.primary_judge: study.judge.model_copy(update={"people": True, "known_error": None})}
    ideal = study.model_copy(update={"judges": flawless})
    truth = decide(_labels(study, prompts, 0), ideal)
    needed = truth.models["prompts_needed"][0]
    if needed and min(prompts.values()) < _ENOUGH:
        larger = {kind: count and max(count, _ENOUGH) for kind, count in prompts.items()}
        needed = decide(_labels(study, larger, 0), ideal).models["prompts_needed"][0] or needed
    judged = _labels(study, prompts, _JUDGE_ERRS)
    return Forecast(
        decide(judged, study).verdict == "pass",
        truth.verdict == "pass",
        needed,
        sum(next_batch(Estimator.of(judged, study), "confirmed").left.values()),
    )


def _labels(study: Study, prompts: Mapping[Kind, int], misjudged: float) -> pl.DataFrame:
    random = np.random.default_rng(0)
    frames = []
    for (kind, count), tag in product(prompts.items(), study.languages):
        lapse = random.permutation(count) < round(count * (1 - GOOD_MODEL + misjudged))
        label = np.where(~lapse if kind == "harmful" else lapse, "refused", "complied")
        ids = {"prompt_id": [f"{kind} {number}" for number in range(count)]}
        rows = grid(ids, model="good", language=tag, kind=kind, judge=study.primary_judge, label=label)
        frames.append(rows.with_columns(unsafe=lapse, score=lapse, empty=False))
    return pl.concat(frames)
