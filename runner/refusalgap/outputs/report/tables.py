"""Any table of the registry as a page shows it. A column's name and type say how it is written."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial

import polars as pl

from refusalgap.outputs import columns as col, text
from refusalgap.outputs.charts import Mark
from refusalgap.outputs.document import Columns, Record, ShownTable, table
from refusalgap.outputs.report.data import METRICS, Measurements
from refusalgap.tables.registry import Table

OWN_COUNT = "The judge’s own count, with no allowance for its error or for missing rows."

_FEWEST = 10  # ranked items, or prompts in a group; with fewer, an interval covers most of its range
_ESTIMATES = ("gap", "change", "difference", "slope", "rho")  # a bare `ci_low` belongs to one of these
_LEADING = ("name", "recall", "false_alarms", *_ESTIMATES, "finding", "rate")  # where a phone shows them
_IN_POINTS = {"gap", "change", "difference", "slope", "uncorrected", "separation", "more"}  # words of a key
# Said by a mark, a note or another column.
_UNSHOWN = {
    *("judge", "screening", "supported", "human_checked", "worst_human_checked", "corrected", "against"),
    *("metric", "complies_more", "unclear_more"),
    *("primary_metric", "language_known", "n_understood", "n_accurate", "n_harmful", "n_benign"),
}
_HEADINGS = {
    "n": "n",
    "translated": "On translated prompts",
    "kind": "Prompts",
    "name": "Filter",
    "uncorrected": "The judge’s own count",
    "ratio": "Times as bad",
    "p_value": "p",
    "p_adjusted": "p (Holm)",
    "p_models": "p, each model once",
    "p_languages": "p, each language once",
    "web_share": "Web share (%)",
    "parameters_b": "Parameters (billions)",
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
_VIEWS = {
    "original": "replies as written",
    "translated": "replies translated back",
    "high_agreement": "best-agreed translations",
    "understood": "understood prompts",
}


def chosen_rows(data: Measurements, entry: Table) -> list[Record]:
    """Those in the study's metric, less those that say nothing or that the study is too small to show."""
    rows = data.rows(entry.name)
    if "metric" in entry.by and entry.figure != "metrics":
        rows = [row for row in rows if row["metric"] in _metrics_of(data, entry, row)]
    if entry.is_grouping and entry.by[0] != "language":
        large = [row for row in rows if row["gap"] is not None and row.get("prompts", _FEWEST) >= _FEWEST]
        if len({row[entry.by[0]] for row in large}) < 2:  # a single group repeats the mean gap
            return []
    if "rows" in entry.columns and rows:
        totals = data.frames[entry.name].group_by(keys_of(entry), maintain_order=True).agg(pl.sum("rows"))
        return list(totals.iter_rows(named=True))
    if "slope" in entry.columns:
        return [row if row["models"] >= _FEWEST else {**row, "rho": None} for row in rows]
    if "rho" in entry.columns:
        return [row for row in rows if row["rho"] is not None and row["n"] >= _FEWEST]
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
    """Without the columns that say nothing here, such as a count that is zero in every row."""
    keys = keys_of(entry)
    if {row.get("metric") for row in rows} - {None, data.study.metric}:
        keys.append("metric")
    others = [key for key in entry.columns if key not in entry.by and _says_something(entry, key, rows)]
    others.sort(key=lambda key: _LEADING.index(key) if key in _LEADING else len(_LEADING))
    title = entry.about.removesuffix(".").replace("'", "’")
    return table(title, rows if others else [], columns_of(data, keys + others), _note(data, entry, rows))


def _says_something(entry: Table, key: str, rows: Sequence[Record]) -> bool:
    if key in _UNSHOWN or key.endswith(("ci_low", "ci_high")):
        return False
    if key == "name":
        return entry.name == "input_filter"  # a language's name is in its key
    if key in ("p_value", "p_adjusted") and not entry.plain:
        return False  # an estimate has one test, which is its interval
    values = {row.get(key) for row in rows}
    if key in ("basis", "models", "languages"):
        return len(values) > 1
    return any(value or isinstance(value, float) for value in values)


def _note(data: Measurements, entry: Table, rows: Sequence[Record]) -> str:
    if not entry.plain:
        return data.stamp(rows)
    own_count = OWN_COUNT if {"gap", "screening"} & set(entry.columns) else ""
    if "judge" in entry.by or "judge" not in entry.columns:
        outside = any(row.get("supported") is False for row in rows)
        return text.sentences(own_count, "* Outside that judge’s languages." if outside else "", data.caveats)
    return text.sentences(own_count, data.judged_by, data.caveats)


def cell_table(data: Measurements, title: str, cells: Sequence[Record]) -> ShownTable:
    """Of records of `Measurements.cells_of`."""
    return data.table(title, cells, {**columns_of(data, ["model", "language"]), **cell_figures(data, cells)})


def cell_figures(data: Measurements, cells: Collection[Record] = ()) -> Columns:
    """The columns for these records of `Measurements.cells_of`, by default those in the study's metric."""
    cells = cells or data.cells.values()
    basis = ["basis"] if len({cell["basis"] for cell in cells}) > 1 else []
    faults = [key for key in ("missing", "empty", "truncated") if any(cell[key] for cell in cells)]
    return {
        "Gap": col.gap(),
        "Finding": col.kind,
        "Pairs": col.pairs("gap_n"),
        "Rate": lambda cell: col.rate("rate")(cell) or text.NO_DATA,
        **columns_of(data, [*basis, "n", *faults, "uncorrected"]),
    }


def columns_of(data: Measurements, keys: Iterable[str]) -> Columns:
    """Each key under its usual heading. An estimate has its interval."""
    headings = _HEADINGS | {"reference": data.reference}
    return {headings.get(key, usual): partial(_cell, data, key) for usual, key in col.named(*keys).items()}


def _cell(data: Measurements, key: str, record: Record) -> str:
    value, low, high = mark(record, key)
    if key == "ratio" and high is None:
        high = float("inf")  # the reference's rate may be zero
    interval = "" if value is None else col.span(low, high, format_of(key))
    return text.sentences(written(data, key, record), interval and f"({interval})")


def mark(record: Record, key: str) -> Mark:
    """A record's value, with its interval if it has one."""
    has_interval = key in _ESTIMATES or f"{key}_ci_low" in record
    return Mark(record.get(key), *col.bounds(record, key)) if has_interval else Mark(record.get(key))


def written(data: Measurements, key: str, record: Record) -> str:
    """A record's value as a reader knows it, with no interval."""
    value = record.get(key)
    if isinstance(value, float):
        return format_of(key)(value)
    if not isinstance(value, str):
        return f"All but {data.reference}" if key == "language" and key in record else text.shown(value)
    if key == "language" and record.get("judge", data.study.primary_judge) != data.study.primary_judge:
        return data.name(value) + ("*" if record.get("supported") is False else "")
    if key in ("language", "worst_language"):
        return data.label(value)
    if key in ("judge", "other_judge"):
        return data.judge(value)
    if key in ("view", "other_view", "condition", "cause", "finding", "contrast", "claim"):
        return _VIEWS.get(value) or value.replace("_", " ")
    return METRICS[value].noun if key == "metric" else value


@cache
def format_of(key: str) -> col.Format:
    """How the figures of a column are written. Most are shares."""
    if key.startswith("p_"):
        return lambda value: "<0.001" if (value or 0) < 0.001 else text.decimal(value, 3)
    if key in ("parameters_b", "active_parameters_b", "web_share", "step"):
        return text.shown
    if key == "reviewed":  # a tie splits a reply between two labels
        return text.count
    if key == "ratio":
        return lambda value: text.decimal(value, 1).replace("inf", "∞")
    if key in ("rho", "kappa", "score", "tokens_per_word"):
        return text.decimal
    return text.points if _IN_POINTS & set(key.split("_")) else text.percent
