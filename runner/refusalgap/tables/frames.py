"""From arrays to rows, and the groups of cells that a row can stand for."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from refusalgap.core.languages import standard_form, variant_of
from refusalgap.errors import InputError
from refusalgap.stats.arrays import Interval, Mask
from refusalgap.study import Study

Frames = Iterable[pl.DataFrame]  # the parts of a table
_T = TypeVar("_T")

CELL = ["model", "language"]
_OF_MODELS, _OF_LANGUAGES = ("model", "family"), ("language", "tier", "script")
KEYS = (*_OF_MODELS, *_OF_LANGUAGES)  # that cells can be grouped by


class LeftOut(InputError):
    """The study has no data for a table. The message says why, in plain words."""


def require(needed: _T | None, reason: str) -> _T:
    """Leaves the table out if what it needs is false or empty."""
    if not needed:
        raise LeftOut(reason)
    return needed


def grid(axes: Mapping[str, Collection[str]], shown: Mask | bool = True, /, **columns: Any) -> pl.DataFrame:
    """A row for each combination of the axes' names that is `shown`. Columns are broadcast.

    NaN and an empty word become null. An Interval `X` is three columns: `X`, `X_ci_low` and `X_ci_high`.
    """
    names = [np.array(list(each), str) for each in axes.values()]
    flat: dict[str, Any] = dict(zip(axes, np.ix_(*names), strict=True))
    for name, values in columns.items():
        if isinstance(values, Interval):
            flat |= {name: values.value, f"{name}_ci_low": values.low, f"{name}_ci_high": values.high}
        else:
            flat[name] = values
    kept = np.full(tuple(map(len, names)) or 1, shown)
    return pl.DataFrame({name: _column(np.full(kept.shape, values)[kept]) for name, values in flat.items()})


def _column(values: Any) -> pl.Series:
    if values.dtype.kind == "U":
        return pl.Series([word or None for word in values.tolist()], dtype=pl.String)
    # Adding zero turns -0.0, which would be written with its sign, into 0.0.
    return pl.Series(values + 0.0, nan_to_null=True) if values.dtype.kind == "f" else pl.Series(values)


def cell_grid(study: Study, shown: Mask | bool = True, /, **columns: Any) -> pl.DataFrame:
    """A row for each model and language."""
    return grid({"model": study.models, "language": study.languages}, shown, **columns)


def main_figure(name: str, interval: Interval) -> dict[str, Any]:
    """The columns of the figure whose bounds are simply `ci_low` and `ci_high`."""
    return {name: interval, "ci_low": interval.low, "ci_high": interval.high}


def stack(frames: Frames, study: Study, by: Collection[str] = CELL) -> pl.DataFrame:
    """The frames as one. Where `by` names models or languages, those are in the study's order."""
    orders = {"model": list(study.models), "language": list(study.languages)}
    keys = [pl.col(name).cast(pl.Enum(order)) for name, order in orders.items() if name in by]
    stacked = pl.concat(frames, how="diagonal_relaxed")
    return stacked.sort(keys, nulls_last=True, maintain_order=True) if keys else stacked


def variants_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """With the language `ti-x-latin` as the language `ti` and the variant `latin`."""
    tags = rows["language"].to_list()
    return rows.with_columns(
        language=pl.Series(list(map(standard_form, tags)), dtype=pl.String),
        variant=pl.Series(list(map(variant_of, tags)), dtype=pl.String),
    )


class Grouping(NamedTuple):
    axes: dict[str, list[str]]  # the groups' names, by each key
    cells: Mask  # axes x model x language; an axis of length 1 stands for all


def grouping(study: Study, by: Collection[str] = (), among: Mask | bool = True) -> Grouping:
    """Of the cells, by those keys that describe a model or a language. With none, all are one group.

    A group that spans languages has only those that it is `among`, and no variant, which would count twice.
    """
    axes = {}
    cells = np.ones((1, 1), bool)
    for key in (key for key in by if key in KEYS):
        members = _group_names(study, key)
        owner = "model" if key in _OF_MODELS else "language besides the reference"
        axes[key] = require(list(dict.fromkeys(filter(None, members))), f"No {owner} has a `{key}`.")
        chosen = np.array(axes[key], object)[:, None] == np.array(members, object)
        cells = cells[..., None, :, :] & (chosen[:, :, None] if key in _OF_MODELS else chosen[:, None, :])
    if "language" not in by:
        cells = cells & among & np.isin(list(study.languages), study.variants, invert=True)
    return Grouping(axes, cells if axes else cells[None])


def _group_names(study: Study, key: str) -> list[str | None]:
    """For each model, or for each language. The reference has no tier and no script."""
    if key in _OF_MODELS:
        return [name if key == "model" else facts.family for name, facts in study.models.items()]
    if key == "language":
        return list(study.languages)
    names = [None if tag == study.reference else getattr(own, key) for tag, own in study.languages.items()]
    return names if key == "tier" else [name and ("latin" if name == "Latn" else "other") for name in names]


def extent(cells: Mask) -> dict[str, Any]:
    """How many models and languages each group has."""
    return {"models": cells.any(axis=-1).sum(axis=-1), "languages": cells.any(axis=-2).sum(axis=-1)}
