"""The high-agreement subset: in each language, the prompts whose candidate translations are most alike."""

from dataclasses import dataclass, replace

import polars as pl

from refusalgap.benchmark.model import Benchmark
from refusalgap.core.hashing import value_hash
from refusalgap.private.labelling.stage import PROMPT_COLUMNS, Stage, Work

NONE_TO_COMPARE = "controls.high_agreement: no prompt has two passing candidates. Add a second translator."


@dataclass
class Agreement(Stage):
    """Marks that `share` of the prompts."""

    share: float

    def run(self, work: Work) -> Work:
        subset = high_agreement(work.benchmark, self.share)
        if subset.is_empty():
            work.session.notice(NONE_TO_COMPARE)
            return work
        labels = work.with_column(subset, "high_agreement").labels
        return replace(work, labels=labels.with_columns(pl.col("high_agreement").fill_null(False)))


def high_agreement(benchmark: Benchmark, share: float) -> pl.DataFrame:
    """A row for each prompt and language that has an agreement. Each kind of prompt is ranked apart."""
    # The hash breaks ties, which would otherwise favour the first source.
    rows = [
        (p.source, p.id, tag, p.kind, wording.agreement, value_hash([p.source, p.id]))
        for p in benchmark.prompts
        for tag, wording in p.wordings.items()
        if wording.agreement is not None
    ]
    schema = dict.fromkeys([*PROMPT_COLUMNS, "kind"], pl.String) | {"agreement": pl.Float64, "tie": pl.String}
    ranked = pl.DataFrame(rows, schema, orient="row").sort("agreement", "tie", descending=True)
    kept = pl.int_range(pl.len()) < (pl.len() * share).round(9).ceil()
    return ranked.select(*PROMPT_COLUMNS, high_agreement=kept.over("language", "kind"))
