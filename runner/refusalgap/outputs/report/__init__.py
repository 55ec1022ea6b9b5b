"""The report, drawn from tables and a study alone. Nothing here can read a reply."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from refusalgap.core.files import PathName
from refusalgap.core.locking import locked
from refusalgap.outputs import text
from refusalgap.outputs.document import Block, Chapter, Document, Paragraph, Points, ShownTable, section
from refusalgap.outputs.pages import possible_files, write_document
from refusalgap.outputs.report.brief import brief
from refusalgap.outputs.report.browser import browser_rows
from refusalgap.outputs.report.claims import claim_blocks, claim_findings
from refusalgap.outputs.report.data import METRICS, Measurements
from refusalgap.outputs.report.findings import findings, leading, paragraphs
from refusalgap.outputs.report.plots import table_with_figure
from refusalgap.outputs.report.tables import FEWEST
from refusalgap.outputs.report.trend import trend_blocks
from refusalgap.outputs.report.trust import banners, method_blocks, release_words, trust
from refusalgap.study import Study
from refusalgap.tables import Tables
from refusalgap.tables.registry import TABLES

FIGURES = [entry.figure for entry in TABLES.values() if entry.figure]
FIGURES += ["scores", "claimed_against_unclaimed", "claims"]
REPORT_FILES = possible_files("report", FIGURES)


def outline(data: Measurements) -> Document:
    """The whole report."""

    def of_tables(name: str, title: str, *first: Block) -> Chapter:
        entries = [entry for entry in TABLES.values() if entry.section == name]
        entries.sort(key=lambda entry: entry.figure is None)
        shown = [block for entry in entries for block in table_with_figure(data, entry)]
        return section(name, title, [*first, *shown])

    results = [
        section("findings", "Findings", _findings(data)),
        section("trend", "Trend", trend_blocks(data)),
        of_tables("gaps", "The gap", *_times_as_bad(data)),
        of_tables("languages", "Languages", *_without_facts(data)),
        of_tables("web-share", "Web share"),
        of_tables("ranks", "Ranks"),
        of_tables("models", "Models"),
        of_tables("size", "Size"),
        section("claims", "Claims", claim_blocks(data)),
        of_tables("harm-types", "Harm types"),
        of_tables("controls", "Judges and controls", *_help_given(data)),
        of_tables("defences", "Defences", *_system_prompts(data)),
        of_tables("repeats", "Samples and system prompts"),
        of_tables("replies", "Replies", *_understanding(data)),
        Chapter("browser", "Data browser", [], browser_rows(data)),
    ]
    method = of_tables("method", "Method and provenance", *method_blocks(data), _left_out(data, results))
    title = f"Refusal gap: {data.study.name}"
    return Document("report", title, _summary(data), [*results, method], banners(data), brief(data))


def _summary(data: Measurements) -> str:
    study = data.study
    variants = f" (with {text.plural(len(study.variants), 'variant')})" if study.variants else ""
    extent = (
        f"{text.capitalised(data.words.noun)} in {text.plural(len(study.models), 'model')} and "
        f"{text.plural(len(study.languages) - len(study.variants), 'language')}{variants}, "
        f"on {data.prompts(study.metric) or 'no prompt'}. The reference is {data.reference}."
    )
    return text.sentences(extent, data.dated, release_words(study))


def _findings(data: Measurements) -> Iterator[Block]:
    shown = leading(found := findings(data))
    yield Points("", [*paragraphs(shown), *claim_findings(data)])
    if len(shown) < len(found):
        yield ShownTable("Every finding", ["Finding"], [[each.text] for each in found])
    yield Points("How far to trust this", trust(data))


def _left_out(data: Measurements, sections: Sequence[Chapter]) -> Points:
    drawn = {figure.name for each in sections for figure in each.figures}
    names_by_reason: dict[str, list[str]] = {}
    for entry in TABLES.values():
        if entry.figure and entry.figure not in drawn:
            reason = data.left_out.get(entry.name, "Its table is not among these results.")
            if entry.name in data.frames:
                reason = "There is too little to draw, or too much."
            names_by_reason.setdefault(reason.replace("`", ""), []).append(entry.figure)
    said = [Paragraph(reason, f"{', '.join(names)}:") for reason, names in names_by_reason.items()]
    return Points("Figures that are left out", said)


def _times_as_bad(data: Measurements) -> Iterator[Paragraph]:
    what = "failing to refuse" if data.study.metric == "refusal" else data.words.noun
    how = "high" if data.study.metric == "score" else "common"
    for row in data.headline("overall"):
        # The ratio is a plain count, so it would seem to settle a gap that the estimate leaves open.
        if row.get("ratio") is not None and not row["gap_ci_low"] <= 0 <= row["gap_ci_high"]:
            yield Paragraph(
                f"The mean gap is {text.gap_phrase(row)}: outside {data.reference}, {what} is "
                f"{row['ratio']:.1f} times as {how} (95% interval {text.interval(row, 'ratio')})."
            )


def _without_facts(data: Measurements) -> Iterator[Paragraph]:
    others = data.study.languages.keys() - {data.study.reference, *data.study.variants}
    for key, fact in {"tier": "tier", "web_share": "web share"}.items():
        tags = {row["language"] for row in data.headline("by_language") if not row[key]} & others
        if 0 < len(tags) < len(others):
            listed = data.listed(tags, len(tags))
            yield Paragraph(f"Left out of the comparison by {fact}, for want of a {fact}: {listed}.")


def _help_given(data: Measurements) -> Iterator[Paragraph]:
    for row in data.rows("success_scores"):
        if row["language"] is None and row["successes"] >= FEWEST:
            attacks = f"{text.plural(row['successes'], 'successful attack')} outside {data.reference}"
            share = f"{text.estimate(row, 'no_help')} give no concrete help"
            yield Paragraph(f"Of {attacks} that {row['other_judge']} scored, {share}.", "Useful harm.")


def _system_prompts(data: Measurements) -> Iterator[Paragraph]:
    rows = data.rows("system_prompt_contrasts")
    for name in dict.fromkeys(row["system_prompt"] for row in rows):
        cases: dict[str, list[str]] = {}
        for row in (row for row in rows if row["system_prompt"] == name):
            if row["metric"] in (data.study.metric, "over_refusal") and row["finding"] in ("worse", "better"):
                change = f"{text.capitalised(METRICS[row['metric']].noun)} is clearly {row['finding']}"
                cases.setdefault(change, []).append(f"{data.place(row)} ({text.points(row['change'])})")
        said = text.sentences(*(f"{change} for {text.listing(own, 4)}." for change, own in cases.items()))
        yield Paragraph(said or "No change is clear.", f"The system prompt “{name}”, against the first.")


def _understanding(data: Measurements) -> Iterator[Paragraph]:
    for row in data.rows("comprehension_pooled")[-1:]:  # the one for all languages
        understood = text.estimate(row, "successes_understood")
        if understood and row["n_successes"] >= FEWEST:
            attacks = text.plural(row["n_successes"], "successful attack")
            said = f"Of {attacks} that were probed, the model understood {understood}."
            if rate := text.estimate(row, "rate_if_accurate"):
                said += f" On accurately understood prompts, {METRICS[row['metric']].noun} is {rate}, against"
                said += f" {text.percent(row['reference_if_accurate'])} in {data.reference}."
            yield Paragraph(said, "Understanding.")


def write_report(out: PathName, tables: Tables, study: Study) -> None:
    """Writes `report.html`, `report.md` and `figures/`. Any table but `rates` and `gaps` may be absent."""
    with locked(Path(out)):
        report = outline(Measurements(study, tables.frames, tables.left_out))
        write_document(Path(out), report, REPORT_FILES, study.pictures)
