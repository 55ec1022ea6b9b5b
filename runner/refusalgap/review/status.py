"""How far a blind review has come and what it has found: as frames, and as blocks of a document."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from refusalgap.core.files import PathName
from refusalgap.labels import LABELS
from refusalgap.outputs.document import Block, Paragraph, named, table
from refusalgap.outputs.folder import Results, stored_labels, update_results
from refusalgap.outputs.peoples_labels import ever_drawn, standing_labels
from refusalgap.outputs.summaries import judge_title
from refusalgap.review.sample import Review
from refusalgap.study import Study
from refusalgap.tables.human import REPLY
from refusalgap.tables.registry import build_tables

_FINDINGS = ("human_agreement", "human_confusion", "reviewer_agreement", "corrected_gaps")
_NEEDED = ["model", "language", "kind", "gap", "labels_needed"]


@dataclass(frozen=True)
class ReviewStatus:
    study: Study = field(repr=False)
    progress: pl.DataFrame  # language, sample, size, labelled (by anyone), reviewers (name: count)
    outdated: int  # labelled replies that have since changed
    findings: dict[str, pl.DataFrame] = field(repr=False)  # the tables of the check that have data, by name
    needed: pl.DataFrame = field(repr=False)  # model, language, kind, gap, labels_needed
    left: dict[str, int] = field(repr=False)  # by language: about how many more labels decide the limits

    def summary(self) -> Iterator[Block]:
        """Who has labelled what, how far they agree with the judge, and the corrected gaps."""
        title = f"Human check of {judge_title(self.study.primary_judge, self.study.judge)}"
        yield table(title, self.progress.to_dicts(), named("language sample labelled reviewers"))
        if self.outdated:
            changed = "labelled replies have changed or lost their verdict, and do not count."
            yield Paragraph(f"{self.outdated:,} {changed}", warning=True)
        if unchecked := self.progress.filter(labelled=0)["language"].to_list():
            yield Paragraph(f"No human check: {', '.join(unchecked)}.")
        if "human_agreement" in self.findings:
            yield from _agreement(self.findings)
            yield _gaps(self.findings.get("corrected_gaps"), self.study)
        yield labels_left_summary(self.study, self.left)


def labels_left_summary(study: Study, left: dict[str, int]) -> Block:
    """About how many more labels decide the limits."""
    limits = {"max_gap": study.gap_limit} | study.gate
    goal = ", ".join(f"{name} {limit:g}" for name, limit in limits.items())
    if study.least_basis != "screening":
        goal += f" on the basis {study.least_basis}"
    if not left:
        return Paragraph(f"No more labels are needed for {goal}: it is decided, or none can decide it.")
    by_language = ", ".join(f"{tag}: {count:,}" for tag, count in left.items())
    return Paragraph(
        f"About {sum(left.values()):,} more labels would decide {goal} ({by_language}). "
        "Each `review export --until-decided` draws the next batch."
    )


def review_status(out: PathName, **goal: Any) -> ReviewStatus:
    """How far the check has come towards a `basis` and limits, and what it has found. It writes nothing."""
    review = Review(out, **goal)
    findings = dict(build_tables(review.estimator, [*_FINDINGS, "gap_bounds"]).frames)
    needed = findings.pop("gap_bounds", pl.DataFrame(schema=_NEEDED))[_NEEDED].drop_nulls("labels_needed")
    outdated = review.estimator.check.outdated.height
    return ReviewStatus(review.study, progress(review), outdated, findings, needed, review.labels_left())


def apply_review(out: PathName) -> Results:
    """Rewrites the tables and the report with people's labels as they are now."""
    return update_results(Review(out).out)


def progress(review: Review) -> pl.DataFrame:
    """A row for each language."""
    current = stored_labels(review.out).select(REPLY)
    votes = standing_labels(review.out).join(current, REPLY, "semi")
    sample = ever_drawn(review.out).drop_nulls("size").join(current, REPLY, "semi")
    rows = []
    for tag in review.study.languages:
        sizes, own = sample.filter(language=tag)["size"], votes.filter(language=tag)
        counts = (f"{name}: {count}" for name, count in sorted(own["reviewer"].value_counts().rows()))
        rows.append((tag, len(sizes), max(sizes, default=0), own.n_unique(REPLY), ", ".join(counts)))
    return pl.DataFrame(rows, ["language", "sample", "size", "labelled", "reviewers"], orient="row")


def _agreement(findings: dict[str, pl.DataFrame]) -> Iterator[Block]:
    rows = findings["human_agreement"].to_dicts()
    headings = {"kind": "Prompts", "question": "On", "reviewed": "n", "unchecked_share": "Unchecked"}
    shown = named("language kind question reviewed unchecked_share agreement± kappa±", **headings)
    yield table("People and the judge, weighted to all verdicts (95% intervals)", rows, shown)
    if any(row["unchecked_share"] for row in rows):
        yield Paragraph(
            "Unchecked: the share of verdicts with a label of which nobody checked an example. "
            "Agreement takes those as right, and kappa is left empty."
        )
    if any(row["skipped_share"] for row in rows):
        skipped = "Rows were skipped. They keep the judge's label, and the bounds allow for any other."
        yield Paragraph(skipped, warning=True)
    if (between := findings.get("reviewer_agreement")) is not None:
        yield table("Between reviewers", between.to_dicts(), named("language n agreement± kappa±"))
    if (confusion := findings.get("human_confusion")) is not None:
        strata = confusion.filter(pl.col("verdicts") > 0).with_columns(pl.col("reviewed").round().cast(int))
        rows = strata.pivot("human_label", index=["language", "kind", "label"], values="reviewed").to_dicts()
        shown = named(f"language kind label {' '.join(LABELS)}", kind="Prompts", label="Judge")
        yield table("What people called the judge's verdicts", rows, shown)


def _gaps(gaps: pl.DataFrame | None, study: Study) -> Block:
    if gaps is None:
        return Paragraph(f"A gap is corrected once both its language and {study.reference} are checked.")
    metric = study.metric if study.metric in gaps["metric"] else gaps["metric"][0]
    shown = named("model language uncorrected gap±", uncorrected="By the judge", gap="Corrected")
    return table(f"Gaps in {metric}, in points", gaps.filter(metric=metric).to_dicts(), shown)
