"""The data browser's rows: the estimates by model, language, harm type and metric, in one table."""

from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from refusalgap.outputs import text
from refusalgap.outputs.report.data import METRICS, Measurements
from refusalgap.tables.findings import PROBLEMS

_AXES = ("model", "language", "harm_type", "metric")
_MEANS = ("overall", "by_model", "by_language", "by_harm_type", "by_harm_type_model", "by_harm_type_language")
_ESTIMATES = [name + end for name in ("rate", "gap") for end in ("", "_ci_low", "_ci_high")] + ["uncorrected"]
_COUNTS = ("n", "n_pairs", "missing", "empty", "truncated")
_FIGURES = (*_COUNTS, *_ESTIMATES, "kind", "supported", "human_checked", "basis", "finding", *PROBLEMS)
# These two keep the page small. The files in results/ have everything, at full precision.
_DIGITS, _MOST_FINE_ROWS = 5, 12_000


def browser_rows(data: Measurements) -> dict[str, object]:
    """What the page's script reads. Names become their places in `keys`, and -1 stands for all of them."""
    rows = pl.concat(_frames(data), how="diagonal_relaxed")
    study = data.study
    keys = {axis: rows[axis].drop_nulls().unique(maintain_order=True).to_list() for axis in _AXES}
    places = (pl.col(axis).cast(pl.Enum(names)).to_physical().cast(pl.Int32) for axis, names in keys.items())
    columns = rows.with_columns(place.fill_null(-1) for place in places).to_dict(as_series=False)
    labels = keys | {
        "language": [data.label(tag) for tag in keys["language"]],
        "metric": [text.capitalised(METRICS[metric].noun) for metric in keys["metric"]],
    }
    screening = data.study.judge.screening
    return {
        "columns": columns
        | {key: [each and _shortened(each) for each in columns[key]] for key in _ESTIMATES},
        "keys": keys,
        "labels": {axis: list(map(text.printable, names)) for axis, names in labels.items()},
        "metric": str(keys["metric"].index(study.metric)) if study.metric in keys["metric"] else None,
        "categories": {
            kind: [_categories(data, harm_type, kind) for harm_type in keys["harm_type"]]
            for kind in ("harmful", "benign")
        },
        "constants": {"judge": study.primary_judge, "screening": screening, "simulated": study.simulated},
        "stamp": text.printable(f"Gaps are in points; brackets hold 95% intervals. {data.stamp()}"),
    }


def _frames(data: Measurements) -> Iterator[pl.DataFrame]:
    yield pl.DataFrame(schema=dict.fromkeys(_AXES, pl.String) | dict.fromkeys(_FIGURES, pl.Null))
    frames = [_cells(data), *(data.frames[name] for name in _MEANS if name in data.frames)]
    if (finest := data.frames.get("by_harm_type_cell")) is not None:
        frames.append(finest if finest.height <= _MOST_FINE_ROWS else finest.filter(metric=data.study.metric))
    for frame in frames:
        kept = frame.select(cs.by_name(*_AXES, *_FIGURES, require_all=False))
        yield kept.with_columns(cs.by_name(*_AXES, require_all=False).cast(pl.String))


def _cells(data: Measurements) -> pl.DataFrame:
    metrics = data.frames["rates"]["metric"].unique(maintain_order=True)
    rows = [cell for metric in metrics for cell in data.cells_of(metric)]
    covered = data.study.reference not in data.unsupported
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return frame.with_columns(pl.col("supported") & covered, n_pairs="gap_n")


def _shortened(value: float) -> float:
    """Kept off the halfway points, so that the page's script rounds it as the rest of the report does."""
    shown = round(value * 100, 1) / 100
    return round(min(max(value, shown - 0.00049), shown + 0.00049), _DIGITS)


def _categories(data: Measurements, harm_type: str, kind: str) -> str:
    parts = data.rows("harm_type_categories", harm_type=harm_type, kind=kind)
    said = (f"{part['category'] or 'no category'} ({part['source']}, {part['prompts']:,})" for part in parts)
    return text.printable("; ".join(said))
