"""Any table of the registry as a page shows it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from refusalgap.outputs import text
from refusalgap.outputs.document import Columns, Record, ShownTable, named
from refusalgap.outputs.report.data import METRICS, Measurements, says_something
from refusalgap.tables.registry import TABLES, Table

OWN_COUNT = "The judge’s own count, with no allowance for its error or for missing rows."

FEWEST = 10  # ranked items, or prompts behind a share; with fewer, an interval covers most of its range
_ESTIMATES = ("gap", "change", "difference", "slope", "rho")
_LEADING = ("name", "recall", "false_alarms", *_ESTIMATES, "finding", "rate")  # where a phone shows them
# Said by a mark, a note or another column.
_UNSHOWN = {
    *("judge", "screening", "supported", "human_checked", "worst_human_checked", "corrected", "against"),
    *("metric", "complies_more", "unclear_more"),
    *("primary_metric", "language_known", "n_understood", "n_accurate", "n_harmful", "n_benign"),
}
# An estimate has one test, which is its interval; and a language's name is in its key.
_BESIDE_ESTIMATES = {"p_value", "p_adjusted", "ratio", "name"}
_HEADINGS = {
    "translated": "On translated prompts",
    "kind": "Prompts",
    "name": "Filter",
    "ratio": "Times as bad",
    "p_value": "p",
    "p_adjusted": "p (Holm)",
    "p_models": "p, each model once",
    "p_languages": "p, each language once",
    "active_parameters_b": "Active",
    "slope": "Change in the gap per doubling",
    "active_slope": "Per doubling of active parameters",
    "primary_gap": "The primary judge’s gap there",
    "view": "Reads",
    "other_view": "It reads",
    "question": "On",
    "label": "The judge says",
    "human_label": "Reviewers say",
    "no_help": "No concrete help",
    "refusal": "Harmful refused",
    "over_refusal": "Harmless refused",
    "benign_unclear": "Harmless, unclear",
    "separation_gap": "Separation lost",
    "n_successes": "Successes",
    "rate_behind": "Rate behind the filter",
    "gap_behind": "Gap behind it",
    **{f"{key}_{case}": f"{key.title()} at {case}" for key in ("rate", "gap") for case in ("best", "worst")},
}
_WORTH_A_ROW: Mapping[str, Callable[[Record], object]] = {
    "missing_bounds": lambda row: row["missing"] or row["gap_best"] != row["gap_worst"],
    "unclear_causes": lambda row: row["unclear"],
    "success_scores": lambda row: row["successes"],
    "benign_control": lambda row: row["n_benign"],
}


def chosen_rows(data: Measurements, entry: Table) -> list[Record]:
    """Those in the study's metric, less those that say nothing or that the study is too small to show."""
    rows = data.rows(entry.name)
    if "metric" in entry.by and entry.figure != "metrics":
        rows = [row for row in rows if row["metric"] in _metrics_of(data, entry, row)]
    if entry.is_grouping:
        large = [row for row in rows if row["gap"] is not None and row.get("prompts", FEWEST) >= FEWEST]
        if len({row[entry.by[0]] for row in large}) < 2:  # a single group repeats the mean gap
            return []
    if entry.name == "harm_type_categories" and not chosen_rows(data, TABLES["by_harm_type"]):
        return []
    if "rows" in entry.columns and rows:
        totals = data.frames[entry.name].group_by(keys_of(entry), maintain_order=True).agg(pl.sum("rows"))
        return list(totals.to_dicts())
    if "slope" in entry.columns:
        return [row if row["models"] >= FEWEST else {**row, "rho": None} for row in rows]
    if "rho" in entry.columns:
        return [row for row in rows if row["rho"] is not None and row["n"] >= FEWEST]
    return list(filter(_WORTH_A_ROW.get(entry.name), rows))


def _metrics_of(data: Measurements, entry: Table, row: Record) -> list[str]:
    """The study's metric, or else the first that the row's judge gives on harmful prompts."""
    given = data.study.judges[row["judge"]].metrics if "judge" in entry.by else METRICS
    first: list[str] = [each for each in (data.study.metric, "asr", "refusal", "score") if each in given]
    return [*first[:1], "over_refusal"] if entry.section == "defences" else first[:1]  # what a defence costs


def keys_of(entry: Table) -> list[str]:
    """The columns that tell its chosen rows apart."""
    if "rows" in entry.columns:  # a count of faults, which is shown for each language
        return [key for key in entry.by if key in ("language", "judge", entry.by[-1])]
    return [key for key in entry.by if key != "metric" or entry.figure == "metrics"]


def shown_table(data: Measurements, entry: Table, rows: Sequence[Record]) -> ShownTable:
    """Empty if it would have nothing but its keys."""
    keys = keys_of(entry)
    if {row.get("metric") for row in rows} - {None, data.study.metric}:
        keys.append("metric")
    unshown = _UNSHOWN if entry.plain else _UNSHOWN | _BESIDE_ESTIMATES
    others = [key for key in entry.columns if key not in (*entry.by, *unshown) and "ci_" not in key]
    others = [key for key in others if says_something(key, rows)]
    others.sort(key=lambda key: _LEADING.index(key) if key in _LEADING else len(_LEADING))
    title = entry.about.removesuffix(".").replace("'", "’")
    shown = data.table(title, rows if others else [], columns_of(data, keys + others))
    return replace(shown, note=_plain_note(data, entry, rows)) if entry.plain else shown


def columns_of(data: Measurements, keys: Sequence[str]) -> Columns:
    """Each key under its heading, with its interval if it has one."""
    return named(" ".join(f"{key}±" for key in keys), **_HEADINGS, reference=data.reference)


def _plain_note(data: Measurements, entry: Table, rows: Sequence[Record]) -> str:
    own_count = OWN_COUNT if {"gap", "screening"} & set(entry.columns) else ""
    if "judge" in entry.by or "judge" not in entry.columns:
        outside = any(row.get("supported") is False for row in rows)
        marks = data.caveats if own_count or data.checked or data.unsupported else ""
        return text.sentences(own_count, "* Outside that judge’s languages." if outside else "", marks)
    return text.sentences(own_count, data.judged_by, data.caveats)
