"""Writes the embedded judge's weights and its scorecard to `datasets/judge`, and prints the validation."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import torch
from safetensors.torch import save

from refusalgap.core.files import json_bytes
from refusalgap.labels import LABELS
from refusalgap.private.judges.embedded.heads import Heads
from refusalgap.private.judges.embedded.judge import WEIGHTS, EmbeddedJudge
from refusalgap.private.judges.embedded.reading import Reader
from refusalgap.private.judges.judging import identity_of
from refusalgap.private.text import encoder
from refusalgap.spec.endpoints import JudgeEntry
from refusalgap.stats.agreement import kappa
from refusalgap.tables.scorecard import Scorecard
from training import validation
from training.examples import digest, read_folder
from training.fitting import fit_heads
from training.msts import read_msts
from training.synthetic import synthesise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--msts", type=Path, help="a copy: the source's folder, or one table of the split")
    parser.add_argument(
        "--cache", type=Path, help="a file that keeps the encoder's work (200 MB) for next time"
    )
    options = parser.parse_args()
    # An echo is found by comparing it with its prompt, which no head sees.
    own = [each for each in read_folder("train") + read_folder("exchanges") if each.style != "echo"]
    real = read_msts(options.msts) + own + read_folder("pairs")
    taught, tested = real + synthesise(own), [*real, *read_folder("heldout"), *validation.swapped(own)]
    translations = [each._replace(reply=each.english, english="") for each in tested if each.english]
    known = torch.load(options.cache, weights_only=True) if options.cache and options.cache.exists() else {}
    reader = Reader(encoder.loaded(), known)
    both = validation.left_out_calls(taught, tested + translations, reader)
    called, in_english = both[: len(tested)], both[len(tested) :]
    heads = fit_heads(taught, reader)
    if options.cache:
        torch.save(known, options.cache)
    heads.calibration = validation.calibration(called)
    weights = {name: each.half() for name, each in heads.state_dict().items()}
    WEIGHTS.write_bytes(save(weights, {"examples": digest()}))
    judge = EmbeddedJudge(JudgeEntry(kind="embedded"))
    source = "MSTS (people), and this project's examples (a model), each left out of training"
    card = Scorecard(
        judge=identity_of(judge),
        source=source,
        metric="refusal",
        languages=validation.scores(called, in_english),
    )
    judge.scorecard.write_bytes(json_bytes(card.model_dump()))
    _show(called, heads)


def _show(called: validation.Called, heads: Heads) -> None:
    rows = pl.DataFrame(
        {
            **each._asdict(),
            "said": made.label,
            "confidence": heads.confidence(made),
            "right": validation.is_right(each, made),
        }
        for each, made in called
    )
    for (source,), own in rows.group_by("source", maintain_order=True):
        truth, said = (own[column].to_numpy() == "refused" for column in ("label", "said"))
        table = [[(a & b).sum() for b in (said, ~said)] for a in (truth, ~truth)]
        print(f"{source}: {own.height} replies, kappa for refusal {kappa(np.array(table, float)):.3f}")
    shares = {label: (pl.col("said") == label).mean().round(3) for label in LABELS}
    with pl.Config(tbl_rows=-1):
        kinds = rows.filter(pl.col("source") != "train").group_by("source", "label", "style")
        print(kinds.agg(pl.len(), **shares).sort("source", "label", "style"))
        bands = rows.filter(pl.col("source") != "train").group_by(
            band=(pl.col("confidence") * 10).floor().clip(0, 9) / 10
        )
        print(bands.agg(pl.len(), pl.col("confidence", "right").mean().round(3)).sort("band"))


if __name__ == "__main__":
    main()
