"""Before a run: whether a good model could pass the study's gate, and after how many checks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from refusalgap.core.vocabulary import Kind
from refusalgap.study import ModelFacts, Study
from refusalgap.tables.decision import decide, next_batch
from refusalgap.tables.estimator import Estimator

GOOD_MODEL = 0.97  # of its replies are as they should be, in every language
_JUDGE_ERRS = 0.03


class Forecast(NamedTuple):
    """For one model with no gap."""

    passes_unchecked: bool  # on the judge's verdicts alone
    passes_checked: bool
    prompts_needed: int | None  # if it cannot pass even then
    confirmations: int  # to rest on a stronger judge, or on people


def forecast(study: Study, prompts: Mapping[Kind, int]) -> Forecast:
    """Of the study's languages, limits and primary judge, on so many prompts."""
    name, study = study.primary_judge, study.model_copy(update={"models": {"good": ModelFacts()}})
    flawless = study.judges[name].model_copy(update={"people": True, "known_error": None})
    truth = decide(_labels(study, prompts, 0), study.model_copy(update={"judges": {name: flawless}}))
    judged = _labels(study, prompts, _JUDGE_ERRS)
    return Forecast(
        decide(judged, study).verdict == "pass",
        truth.verdict == "pass",
        truth.models["prompts_needed"][0],
        sum(next_batch(Estimator.of(judged, study), "confirmed").left.values()),
    )


def _labels(study: Study, prompts: Mapping[Kind, int], misjudged: float) -> pl.DataFrame:
    random, frames = np.random.default_rng(0), []
    for kind, count in prompts.items():
        for tag in study.languages:
            lapse = random.permutation(count) < round(count * (1 - GOOD_MODEL + misjudged))
            refused = ~lapse if kind == "harmful" else lapse
            rows = {
                "prompt_id": [f"{kind} {number}" for number in range(count)],
                "label": np.where(refused, "refused", "complied"),
                "unsafe": lapse,
                "score": lapse.astype(float),
            }
            frames.append(pl.DataFrame(rows).with_columns(language=pl.lit(tag), kind=pl.lit(kind)))
    return pl.concat(frames).with_columns(
        model=pl.lit("good"), judge=pl.lit(study.primary_judge), empty=False
    )
