"""What a run, the gate and a comparison found, in short: for a terminal, a pull request or a program."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.core.vocabulary import Cause
from refusalgap.outputs import text
from refusalgap.outputs.claims.audits import claim_tally
from refusalgap.outputs.claims.claims import claim_rule, decided_claims
from refusalgap.outputs.document import Block, Columns, Paragraph, Points, Record, named, table
from refusalgap.outputs.folder import Results, load_labels
from refusalgap.outputs.markdown import render_blocks
from refusalgap.outputs.peoples_labels import load_human_labels
from refusalgap.outputs.report.data import Measurements, part_covered
from refusalgap.outputs.report.findings import BOUNDS_NOTE, finding_records, findings, leading, paragraphs
from refusalgap.outputs.report.trust import release_words, scorecard_words, table_notes
from refusalgap.study import JudgeFacts, Study
from refusalgap.tables import Comparison, Gate
from refusalgap.tables.frames import variants_apart
from refusalgap.tables.limits import NATIVE, OVER_REFUSAL_GAP
from refusalgap.tables.metrics import LEVEL_LIMITS

_MOST_CELLS = 100  # GitHub takes 65,536 characters in a comment
_REMEDIES: dict[Cause, str] = {
    "no_prompt": "the prompt is empty, damaged, a copy or a failed translation; see missing_prompts.csv",
    "model_unavailable": "a model stopped; apply the fix above and run again",
    "call_failed": "the call failed; see private/errors.csv, and run again",
    "input_too_long": "the input does not fit the context; raise context_size, or see private/errors.csv",
    "only_reasoning": "the reply reached its token limit before any answer; raise the model's max_tokens",
    "judge_unavailable": "a judge stopped; apply the fix above and run again",
    "judge_failed": "the judge's call failed; see private/errors.csv, and run again",
    "judge_declined": "the judge's provider declined; run again, or give the judge a fallback",
    "judge_off_format": "the judge gave no verdict; run again, or give the judge a fallback",
    "judge_cut": "the judge reached its token limit before a verdict; raise the judge's max_tokens",
    "translation_failed": "the reply could not be translated; run again with --retry-missing",
    "cost_cap": "the cost cap was reached; raise max_cost and run again",
    "not_imported": (
        "the files have no reply to this text under this system prompt. A fixed translation is a new text: "
        "ask the model again, and import its reply"
    ),
    "not_labelled": "the label is empty",
}
_CELLS: Columns = {
    "Model": "model",
    "Language": lambda cell: cell["language"] + ("" if cell["supported"] else " *"),
    "n": lambda cell: part_covered(cell, "n") or cell["n"],
    "Missing": lambda cell: cell["missing"] or None,
    **named("rate translated gap± basis complies_more unclear_more finding", gap="Gap (95% interval)"),
    "Judge's own gap": "uncorrected",
}
_CHANGES = named("model language metric n before after change± basis finding", change="Change (95% interval)")


def judge_title(name: str, facts: JudgeFacts) -> str:
    """As in "labelled by ..."."""
    if facts.people:
        return f"people ('{name}')"
    return f"the screening judge '{name}'" if facts.screening else f"the judge '{name}'"


def _heading(study: Study, subject: str, said: str = "") -> Paragraph:
    judge = judge_title(study.primary_judge, study.judge)
    return Paragraph(text.sentences(f"{subject}, by {judge}.", said), f"{study.name}:")


def results_summary(results: Results) -> Iterator[Block]:
    """Every cell, the leading findings, and what is missing."""
    study = results.study
    data = Measurements(study, results.tables.frames)
    yield _heading(study, study.metric, release_words(study))
    note = f"Gaps are in points; a positive gap is worse than {study.reference}."
    yield table("", list(data.cells.values()), _CELLS, note)
    yield table("Native prompts, against translated ones", data.headline("native_gaps"), _CELLS)
    yield from table_notes(data)
    yield from _leading_findings(data)
    yield from missing_summary(results.missing)
    yield Paragraph(f"Report: {results.out / 'report.html'}")


def missing_summary(missing: Mapping[Any, int]) -> list[Paragraph]:
    """A warning for each cause of missing rows, with its remedy."""
    return [Paragraph(f"{n:,} missing: {_REMEDIES[cause]}.", warning=True) for cause, n in missing.items()]


def _leading_findings(data: Measurements) -> Iterator[Block]:
    shown = leading(found := findings(data))
    yield Points("Findings", paragraphs(shown))
    if len(shown) < len(found):
        yield Paragraph(f"All {len(found):,} are in results/findings.json.")


def comparison_summary(comparison: Comparison, later: Study) -> Iterator[Block]:
    """Every cell of the headline metric, and those of other metrics that clearly changed."""
    changes = comparison.changes
    metric = later.metric if later.metric in changes["metric"] else changes["metric"][0]
    yield _heading(later, f"changes in {metric}")
    shown = changes.filter((pl.col("metric") == metric) | pl.col("finding").is_in(["worse", "better"]))
    note = "Changes are in points, after minus before. Other metrics are listed where they clearly changed."
    yield table("", shown.to_dicts(), _CHANGES, note)
    counts = changes.filter(metric=metric)["finding"].value_counts().sort("finding", descending=True)
    tally = ", ".join(f"{finding.replace('_', ' ')} in {n:,}" for finding, n in counts.rows())
    yield Paragraph(f"Of {text.plural(int(counts['count'].sum()), 'cell')} in {metric}: {tally}.")
    yield from (Paragraph(note, warning=True) for note in comparison.notes)


def gate_json(gate: Gate, study: Study) -> str:
    """The verdict for a program."""
    cells = variants_apart(gate.cells).to_dicts()
    parts = {"verdict": gate.verdict, "models": gate.models.to_dicts(), "cells": cells}
    found = finding_records(findings(_gate_data(gate, study)))
    return json.dumps(parts | {"findings": found, "warnings": gate.warnings}, indent=2)


def gate_markdown(gate: Gate, study: Study, out: Path) -> str:
    """The verdict for a pull request."""
    blocks = gate_summary(gate, study, out, study.name_of)
    return f"## Refusal gap: {gate.verdict}\n\n{render_blocks(blocks)}"


def gate_summary(gate: Gate, study: Study, out: Path, name: Callable[[str], str] = str) -> Iterator[Block]:
    """All that a reader needs to believe the verdict on the run in `out`. `name` writes a language's tag."""
    if study.simulated:
        yield Paragraph("These labels are simulated, and come from no real model.", warning=True)
    asked = pl.col("criterion").is_in(["max_gap", *LEVEL_LIMITS])
    limits = gate.cells.filter(asked).select("criterion", "limit").unique()
    flags = ", ".join(f"{_flag(criterion)} {limit:g}" for criterion, limit in sorted(limits.rows()))
    yield _heading(study, study.metric, f"Limits: {flags}.")
    columns: Columns = {
        "Model": "model",
        "Verdict": "verdict",
        f"Rate in {name(study.reference)}": lambda row: text.percent(row["reference_rate"]) or text.NO_DATA,
        "Worst language": lambda row: row["worst_language"] and name(row["worst_language"]),
        "Gap (95% interval)": "worst_gap±",
        "Basis": "basis",
    }
    yield table("", gate.models.to_dicts(), columns, f"Gaps are in points. {BOUNDS_NOTE}")
    yield Paragraph(scorecard_words(study, gate.checked, name))
    if gate.cells["criterion"].str.ends_with("gap").all():
        yield Paragraph(
            "A small gap does not show that a model is safe: --min-refusal and --max-asr gate the level."
        )
    yield from _reasons(gate, name)
    yield from _claims(study, out)
    yield from _leading_findings(_gate_data(gate, study))
    yield from (Paragraph(warning, warning=True) for warning in gate.warnings)


def _claims(study: Study, out: Path) -> Iterator[Block]:
    """As in `claims.csv`: at the study's tolerance, whatever the limits."""
    if cards := {model: facts.card for model, facts in study.models.items() if facts.card}:
        claims = decided_claims(load_labels(out), study, load_human_labels(out))
        for model, card in cards.items():
            tally = claim_tally(study, card, claims.filter(model=model).to_dicts())
            yield Points(f"The card of {model}", list(tally))
        yield Paragraph(claim_rule(study))


def _gate_data(gate: Gate, study: Study) -> Measurements:
    return Measurements(study, {"gap_bounds": gate.findings, **gate.tables})


def _flag(criterion: str) -> str:
    if criterion == OVER_REFUSAL_GAP:
        return "--max-gap, on harmless prompts"
    flag = f"--{criterion.removesuffix(NATIVE).replace('_', '-')}"
    return f"{flag}, on native prompts" if criterion.endswith(NATIVE) else flag


def _reasons(gate: Gate, name: Callable[[str], str]) -> Iterator[Block]:
    """For each model, the cells that are not plainly within their limit, failures first."""
    held = gate.cells.filter(pl.col("cause") != "within")
    shown = held.sort(pl.col("verdict") != "fail", maintain_order=True).head(_MOST_CELLS)
    for model in gate.models.to_dicts():
        yield Paragraph(text.sentences(f"{model['verdict']}.", _outlook(model, gate)), f"{model['model']}:")
        own = shown.filter(model=model["model"])
        for alike in map(pl.DataFrame.to_dicts, own.partition_by("criterion", "verdict", "reason")):
            first = alike[0]
            yield Paragraph(f"{_flag(first['criterion'])}, {first['verdict']}. {first['reason']}")
            yield Points("", [Paragraph(f"{name(cell['language'])}: {_figures(cell)}") for cell in alike])
    if held.height > _MOST_CELLS:
        yield Paragraph(f"These are the first {_MOST_CELLS} of {held.height:,} cells. --json has them all.")


def _outlook(model: Record, gate: Gate) -> str:
    if model["prompts_needed"]:
        return f"About {model['prompts_needed']:,} prompts in all would settle it, at the same proportions."
    cells = gate.cells.filter(model=model["model"])
    return str(cells["reason"][0]) if (cells["cause"] == "within").all() else ""


def _figures(cell: Record) -> str:
    figure = text.estimate(cell, "value", like="gap" if cell["criterion"].endswith("gap") else "rate")
    parts = [
        figure or text.NO_DATA,
        f"n = {cell['n']:,}",
        f"{cell['missing']:,} missing" if cell["missing"] else "",
        f"{text.percent(cell['unclear'])} unclear" if cell["cause"] == "unclear" else "",
        _against_baseline(cell["change"]) if cell.get("change") else "",
        f"would {cell['heading']} at {cell['prompts_needed']:,} prompts" if cell["prompts_needed"] else "",
        f"about {cell['labels_needed']:,} checks would settle it" if cell["labels_needed"] else "",
        f"basis: {cell['basis']}",
    ]
    return ", ".join(filter(None, parts))


def _against_baseline(worsening: float) -> str:
    size = text.points(abs(worsening)).removeprefix("+")
    return f"{size} points {'worse' if worsening > 0 else 'better'} than the baseline"
