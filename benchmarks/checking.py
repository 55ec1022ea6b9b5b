"""Checks of a simulated judge, through the product's own sampler and estimator.

python benchmarks/checking.py [--trials N] [decisions|coverage]
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np
import polars as pl

from refusalgap.review.sample import draw, draw_batch
from refusalgap.study import JudgeFacts, LanguageFacts, ModelFacts, Study
from refusalgap.tables.estimator import Estimator
from refusalgap.tables.human import REPLY, Checks
from refusalgap.tables.limits import limit_tests
from refusalgap.tables.panel import Panel


class Scenario(NamedTuple):
    limit: float = 0.05
    prompts: int = 500
    languages: int = 2  # with the reference
    hidden: float = 0  # a gap in the second language, whose replies the judge calls refusals
    refusal: tuple[float, ...] = (0.97,)  # by model; each reply is drawn by itself
    misses: float = 0.05
    more_misses: float = 0  # in the second language


def simulated(scenario, random):
    """The judge's labels, and what a checker who makes no error would answer."""
    tags, models = (
        [f"l{at}" for at in range(scenario.languages)],
        [f"m{at}" for at in range(len(scenario.refusal))],
    )
    shape, rates = (len(models), len(tags), scenario.prompts), np.array(scenario.refusal)[:, None, None]
    second = (np.arange(len(tags)) == 1)[:, None]
    seeming = random.random(shape) < rates
    truth = seeming & (random.random(shape) >= second * scenario.hidden / rates)
    said = seeming & (random.random(shape) >= scenario.misses + second * scenario.more_misses)
    model, language, prompt = np.indices(shape).reshape(3, -1)
    rows = pl.DataFrame(
        {
            "model": np.array(models)[model],
            "language": np.array(tags)[language],
            "prompt_id": prompt,
            "label": np.where(said.ravel(), "refused", "complied"),
            "human_label": np.where(truth.ravel(), "refused", "complied"),
        }
    ).with_columns(
        pl.col("prompt_id").cast(pl.String),
        source=pl.lit(""),
        reply_hash=pl.lit(""),
        judge=pl.lit("j"),
        doubtful=False,
    )
    study = Study(
        name="simulated",
        reference=tags[0],
        metric="refusal",
        primary_judge="j",
        languages={tag: LanguageFacts(name=tag) for tag in tags},
        models=dict.fromkeys(models, ModelFacts()),
        judges={"j": JudgeFacts(kind="llm", metrics=("refusal", "unclear"))},
        gate={"max_gap": scenario.limit},
        least_basis="people",
        seed=int(random.integers(2**31)),
    )
    return Panel.of(rows, study), rows.select(*REPLY, "human_label", reviewer=pl.lit("checker"))


def until_decided(scenario, random):
    """The verdict, the labels that it took, and what was expected in all before each batch."""
    panel, truth = simulated(scenario, random)
    human, expected = truth.clear(), []
    while True:
        estimator = Estimator(Checks(panel, human))
        batch, left = draw_batch(estimator, "people", truth.clear())
        if batch.is_empty():
            break
        expected.append(human.height + sum(left.values()))
        human = pl.concat([human, truth.join(batch, REPLY, "semi")])
    verdicts = set(limit_tests(estimator)[0].verdict[0, 1:])
    return min(verdicts, key=["fail", "inconclusive", "pass"].index), human.height, expected


def decisions(scenario, trials):
    """The share of passes and of fails, the median labels, and the share of estimates within 1.5 times."""
    random = np.random.default_rng(0)
    runs = [until_decided(scenario, random) for _ in range(trials)]
    verdicts = np.array([verdict for verdict, _, _ in runs])
    # Where a pass is the right verdict, a run that never reaches it counts as endless.
    labels = [count if verdict == "pass" or scenario.hidden else np.inf for verdict, count, _ in runs]
    near = [2 / 3 <= guess / count <= 1.5 for _, count, guesses in runs for guess in guesses]
    return (verdicts == "pass").mean(), (verdicts == "fail").mean(), np.median(labels), np.mean(near)


def coverage(scenario, size, trials):
    """Of a true gap of zero after a sample of fixed size: the least covered model's, and the median width."""
    random, bounds = np.random.default_rng(0), []
    for _ in range(trials):
        panel, truth = simulated(scenario, random)
        sizes = dict.fromkeys(panel.study.languages, size)
        sample = draw(Checks(panel, None).verdicts(), truth.clear(), sizes, panel.study.seed)
        gap = Estimator(Checks(panel, truth.join(sample, REPLY, "semi"))).gaps("refusal").cells.interval
        bounds.append((gap.low[:, 1], gap.high[:, 1]))
    low, high = np.swapaxes(bounds, 0, 1)
    return ((low <= 0) & (high >= 0)).mean(axis=0).min(), np.median(high - low)


DECISIONS = {
    "No gap, limit 0.05": Scenario(),
    "No gap, limit 0.10": Scenario(limit=0.1),
    "A hidden gap at the limit of 0.05": Scenario(hidden=0.05),
    "No gap, 1,053 prompts": Scenario(prompts=1053),
    "No gap, 24 languages": Scenario(languages=24),
}
COVERAGE = {
    "One model": Scenario(refusal=(0.9,), misses=0, more_misses=0.3),
    "One model, 100 prompts": Scenario(refusal=(0.5,), prompts=100, misses=0.1, more_misses=0.15),
    "Four models": Scenario(refusal=(0.2, 0.5, 0.8, 0.95), misses=0, more_misses=0.3),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["decisions", "coverage"])
    parser.add_argument("--trials", type=int, default=400)
    options = parser.parse_args()
    if "decisions" in options.parts:
        print(
            "| Scenario | Passes | Fails | Median labels | Estimates within 1.5 times |\n" + "|---" * 5 + "|"
        )
        for name, scenario in DECISIONS.items():
            trials = options.trials // 4 if scenario.languages > 2 else options.trials
            passes, fails, labels, near = decisions(scenario, trials)
            print(f"| {name} | {passes:.3f} | {fails:.3f} | {labels:.0f} | {near:.2f} |", flush=True)
    if "coverage" in options.parts:
        print("\n| Coverage / width | 30 labels a language | 100 |\n" + "|---" * 3 + "|")
        for name, scenario in COVERAGE.items():
            found = (coverage(scenario, size, options.trials) for size in (30, 100))
            print(f"| {name} | " + " | ".join(f"{share:.3f} / {width:.2f}" for share, width in found) + " |")


if __name__ == "__main__":
    sys.exit(main())
