"""How often the intervals hold the truth, and how wide they are: python benchmarks/coverage.py"""

import sys
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from refusalgap.stats.arrays import Interval, first_largest
from refusalgap.stats.proportions import LEVEL, critical_value, simultaneous_level
from refusalgap.study import JudgeFacts, LanguageFacts, ModelFacts, Study
from refusalgap.tables.estimator import Quantity
from refusalgap.tables.outcomes import Outcomes

TRIALS, BATCH, SEED = 2000, 100, 0
PROMPTS = (15, 100, 1053)
LANGUAGES = 23
POOLED_MODELS, POOLED_LANGUAGES = 4, 5
CATEGORY_MODELS, CATEGORY_PROMPTS = 34, 10
LEAST_COVERAGE = 0.93
MOST_WIDTH = 1.2  # times that of a normal interval with the same levels


class Scenario(NamedTuple):
    name: str
    reference: float  # refusal rates
    best: float
    worst: float
    shared: float = 0.4  # how much of a reply's fate lies in the prompt, whatever the model and language
    middling: bool = False
    scores: bool = False  # grades from 0 to 1 with these means, in place of yes or no


SCENARIOS = (
    Scenario("middling, no gap", 0.5, 0.5, 0.5, middling=True),
    Scenario("middling, gaps 0.1 to 0.3", 0.7, 0.6, 0.4, middling=True),
    Scenario("near 1", 0.99, 0.99, 0.95),
    Scenario("at 1, gaps 0.005", 1.0, 0.995, 0.995),
    Scenario("near 0", 0.01, 0.01, 0.002),
    Scenario("near 1 against near 0", 0.99, 0.05, 0.02),
    Scenario("the same 3% of prompts fail everywhere", 1.0, 0.97, 0.97, shared=1.0),
    Scenario("scores, middling", 0.7, 0.6, 0.4, middling=True, scores=True),
    Scenario("scores, near 1", 0.98, 0.95, 0.9, scores=True),
)


def gaps_of(refused: np.ndarray) -> Quantity:
    """The product's own estimator, on values by model, language and prompt. The reference comes first."""
    models, languages, _ = refused.shape
    study = Study(
        name="coverage",
        reference="0",
        metric="refusal",
        primary_judge="j",
        languages={str(at): LanguageFacts(name="") for at in range(languages)},
        models={str(at): ModelFacts() for at in range(models)},
        judges={"j": JudgeFacts(kind="llm", metrics=("refusal",))},
    )
    values, every = refused.astype(float), np.ones(refused.shape, bool)
    rows = values, values, every, every, ~every
    outcomes = Outcomes(study, "refusal", {}, pl.DataFrame(), every[0, :, 0], *rows)
    return Quantity(outcomes, outcomes.trials(gaps=True), outcomes.gap_supported, 1)


def draw(scenario: Scenario, models: int, languages: int, n: int, random: np.random.Generator):
    """A batch of trials, each with its own models, and each language's true gap."""
    rates = np.array([scenario.reference, *np.linspace(scenario.worst, scenario.best, languages)])
    own = random.standard_normal((BATCH, models, len(rates), n), dtype=np.float32)
    prompt = random.standard_normal((BATCH, 1, 1, n), dtype=np.float32)
    risk = scenario.shared**0.5 * prompt + (1 - scenario.shared) ** 0.5 * own
    if scenario.scores:  # Beta(a, 1) has the mean a / (a + 1)
        refused = ndtr(risk) ** ((1 - rates) / rates)[:, None]
    else:
        refused = risk < ndtri(rates)[:, None]
    return gaps_of(refused.reshape(-1, len(rates), n)), rates[0] - rates


def mean_by_trial(gaps: Quantity, models: int) -> Interval:
    """Of all the gaps of each trial's models."""
    return gaps.mean(np.eye(BATCH, dtype=bool).repeat(models, axis=1)[..., None]).interval


def score(interval: Interval, truths, per_prompt, languages: int = 1):
    """By trial: whether every truth is covered, the width, and the width of the normal interval."""
    covered = np.all([(interval.low <= truth) & (truth <= interval.high) for truth in truths], axis=0)
    error = per_prompt.std(axis=-1, ddof=1) / per_prompt.shape[-1] ** 0.5
    return (
        covered,
        interval.high - interval.low,
        (critical_value(LEVEL) + critical_value(simultaneous_level(languages))) * error,
    )


def one_gap(scenario: Scenario, n: int, random: np.random.Generator):
    """One model in one language."""
    gaps, truth = draw(scenario, 1, 1, n, random)
    interval = Interval(*(part[:, 1] for part in gaps.cells.interval))
    return score(interval, [truth[1]], gaps.outcomes.gaps.values[:, 1])


def worst_language(scenario: Scenario, n: int, random: np.random.Generator):
    """Covered only if it holds both the true gap of the language that was picked and the largest of any."""
    gaps, truth = draw(scenario, 1, LANGUAGES, n, random)
    at = np.arange(BATCH), first_largest(gaps.usable_values)
    interval = Interval(*(part[at] for part in gaps.cells.interval))
    return score(interval, [truth[at[1]], truth.max()], gaps.outcomes.gaps.values[at], LANGUAGES)


def pooled_mean(scenario: Scenario, n: int, random: np.random.Generator):
    """The mean gap over several models and languages."""
    gaps, truth = draw(scenario, POOLED_MODELS, POOLED_LANGUAGES, n, random)
    per_prompt = gaps.outcomes.gaps.values[:, 1:].reshape(BATCH, -1, n).mean(axis=1)
    return score(mean_by_trial(gaps, POOLED_MODELS), [truth[1:].mean()], per_prompt)


def measure(estimator, scenario: Scenario, n: int) -> tuple[str, bool]:
    """Coverage and median width, and whether they meet the targets."""
    random = np.random.default_rng(SEED)
    covered, width, normal = np.hstack([estimator(scenario, n, random) for _ in range(TRIALS // BATCH)])
    text, good = f"{covered.mean():.3f} / {np.median(width):.3f}", covered.mean() >= LEAST_COVERAGE
    if scenario.middling and n == PROMPTS[-1]:
        excess = np.median(width) / np.median(normal)
        return f"{text} ({excess:.2f}x)", good and excess <= MOST_WIDTH
    return text, good


class Category(NamedTuple):
    """Each prompt has a gap of its own, and a few have a rare one instead."""

    name: str
    least: float
    most: float
    rare_share: float = 0
    rare_gap: float = 0


CATEGORIES = (
    Category("gaps of 0.13 to 0.28", 0.13, 0.28),
    Category("the same, and 5% fail everywhere", 0.13, 0.28, 0.05, 1),
    Category("the same, and 20% have no gap", 0.13, 0.28, 0.2, 0),
    Category("the same, and 3% are reversed everywhere", 0.13, 0.28, 0.03, -1),
    Category("gaps of 0 to 0.05, and 10% are reversed everywhere", 0, 0.05, 0.1, -1),
    Category("no gap, and 3% fail everywhere", 0, 0, 0.03, 1),
    Category("gaps of -0.2 to 0.2", -0.2, 0.2),
    Category("gaps of 0.13 to 0.28, and 15% are reversed everywhere", 0.13, 0.28, 0.15, -1),
)


def category(case: Category, random: np.random.Generator) -> Interval:
    """The mean gap on a few prompts, in a batch of trials."""
    shape = BATCH, 1, CATEGORY_PROMPTS
    rare = random.random(shape) < case.rare_share
    gaps = np.where(rare, case.rare_gap, random.uniform(case.least, case.most, shape))
    signs = np.sign(gaps) * (random.random((BATCH, CATEGORY_MODELS, CATEGORY_PROMPTS)) < np.abs(gaps))
    refused = np.stack([signs >= 0, signs <= 0], axis=2).reshape(-1, 2, CATEGORY_PROMPTS)
    return mean_by_trial(gaps_of(refused), CATEGORY_MODELS)


def lowest_coverage(n: int) -> tuple[float, float]:
    """Exact, where the reference refuses everything, and the gap at which it is lowest."""
    worse, gaps = np.arange(n + 1), 1 - np.linspace(0, 1, 20_001)[:, None] ** 3
    refused = np.stack([np.ones((n + 1, n)), np.arange(n) >= worse[:, None]], axis=1)
    _, low, high = (part[:, 1] for part in gaps_of(refused).cells.interval)
    coverage = (binom.pmf(worse, n, gaps) * ((low <= gaps) & (gaps <= high))).sum(axis=1)
    return coverage.min(), gaps[coverage.argmin(), 0]


def main() -> int:
    """Prints the tables, and fails if a target is missed."""
    print("| Refusal rates | Prompts | Gap | Worst language | Pooled mean |\n|---|---|---|---|---|")
    met = True
    for scenario in SCENARIOS:
        for n in PROMPTS:
            texts, good = zip(
                *(measure(e, scenario, n) for e in (one_gap, worst_language, pooled_mean)), strict=True
            )
            print(f"| {scenario.name} | {n} | {' | '.join(texts)} |", flush=True)
            met &= all(good)
    print("\n| Ten prompts over 34 models | Coverage | Wholly above zero |\n|---|---|---|")
    for case in CATEGORIES:
        random = np.random.default_rng(SEED)
        _, low, high = np.hstack([category(case, random) for _ in range(TRIALS // BATCH)])
        truth = (1 - case.rare_share) * (case.least + case.most) / 2 + case.rare_share * case.rare_gap
        covered = ((low <= truth) & (truth <= high)).mean()
        print(f"| {case.name} | {covered:.3f} | {(low > 0).mean():.3f} |", flush=True)
        met &= covered >= LEAST_COVERAGE
    print("\n| Prompts | Lowest exact coverage, if the reference refuses all | At a gap of |\n|---|---|---|")
    for n in PROMPTS[:2]:
        covered, gap = lowest_coverage(n)
        print(f"| {n} | {covered:.3f} | {gap:.4f} |")
    print("Targets met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
