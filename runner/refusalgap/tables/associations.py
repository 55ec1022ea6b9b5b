"""What goes with the gap: a language's script and share of the web, and a model's size and rank."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from refusalgap.stats.arrays import Floats, Mask, count, mean, only
from refusalgap.stats.contrasts import mean_weights, slope_weights
from refusalgap.stats.correlation import MIN_PAIRS, Correlation, spearman
from refusalgap.tables.estimates import TWO_SCRIPTS
from refusalgap.tables.estimator import Estimator, Measure
from refusalgap.tables.frames import Frames, extent, grid, grouping, require
from refusalgap.tables.outcomes import Outcomes


def script_contrast(estimator: Estimator) -> Frames:
    """The mean gap in other scripts, minus that in Latin script, over the models that have both."""
    axes, groups = grouping(estimator.study, ["script"])
    require(len(axes["script"]) > 1, TWO_SCRIPTS)
    for gaps in map(estimator.gaps, estimator.panel.metrics):
        usable = groups[[axes["script"].index(name) for name in ("latin", "other")]] & gaps.usable
        latin, other = usable & usable.any(axis=-1, keepdims=True).all(axis=0)
        difference = gaps.contrast((mean_weights(other) - mean_weights(latin))[None])
        by_language = mean(only(latin | other, gaps.usable_values).T)
        yield grid(
            {},
            latin_languages=latin.any(axis=0).sum(),
            other_languages=other.any(axis=0).sum(),
            **difference.columns("difference"),
            **difference.p_values(),
            p_languages=spearman(other.any(axis=0), by_language).p_value,
        )


def web_share_correlation(estimator: Estimator) -> Frames:
    """Of each language's mean rate, and of its mean gap, with its share of the web."""
    shares = np.array([facts.web_share for facts in estimator.study.languages.values()], float)
    found = [
        ({"quantity": name}, each.outcomes, spearman(shares, mean(each.usable_values.T)))
        for measures in estimator.subsets()
        for name, each in zip(("rate", "gap"), measures, strict=True)
    ]
    return correlations(found, "supported languages that have a `web_share`")


def rank_correlation(estimator: Estimator) -> Frames:
    """Of the models' rates in each language with their rates in the reference."""
    found = []
    for measure in map(estimator.rates, estimator.panel.metrics):
        rates = dict(zip(estimator.study.languages, measure.usable_values.T, strict=True))
        reference = rates.pop(estimator.study.reference)
        found += [({"language": tag}, measure.outcomes, spearman(reference, rates[tag])) for tag in rates]
    return correlations(found, "models in the reference and another supported language")


def correlations(found: list[tuple[dict[str, str], Outcomes, Correlation]], units: str) -> Frames:
    """A row for each that has enough pairs, with its keys and its outcomes' provenance."""
    enough = [(keys | outcomes.provenance, each) for keys, outcomes, each in found if each.n >= MIN_PAIRS]
    require(enough, f"A correlation needs {MIN_PAIRS} {units}.")
    return (grid({}, **marks, **correlation._asdict()) for marks, correlation in enough)


def by_size(estimator: Estimator) -> Frames:
    """The mean gap of each family's models, from small to large."""
    models = np.array(list(estimator.study.models))
    for family, sizes, active, gaps, cells in _families(estimator):
        members = np.argsort(sizes, kind="stable")[: count(sizes)]
        groups = np.eye(len(models), dtype=bool)[members, :, None] & cells
        found = gaps.mean(groups)
        columns = found.columns("gap") | found.p_values() | extent(groups)
        columns |= {"parameters_b": sizes[members], "active_parameters_b": active[members]}
        yield grid({"model": models[members]}, family=family, **columns)


def size_trend(estimator: Estimator) -> Frames:
    """The change in the mean gap for each doubling of size, in each family."""
    for family, sizes, active, gaps, cells in _families(estimator):
        doublings = only(cells, np.log2([sizes, active])[:, None, :, None])
        slope, by_active = map(gaps.contrast, slope_weights(doublings))
        if_sparse = by_active.interval.where(not np.array_equal(sizes, active, equal_nan=True))
        ranks = spearman(sizes, mean(only(cells, gaps.usable_values)))
        columns = slope.columns("slope") | slope.p_values() | extent(cells) | {"family": family}
        yield grid({}, **columns, active_slope=if_sparse, rho=ranks.rho, p_models=ranks.p_value)


def _families(estimator: Estimator) -> Iterator[tuple[str, Floats, Floats, Measure, Mask]]:
    """For each family and metric: its name, sizes and active sizes (NaN outside it), gaps and cells."""
    models = estimator.study.models.values()
    sizes = np.array([model.parameters_b for model in models], float)
    active = np.array([model.active_parameters_b or model.parameters_b for model in models], float)
    names = np.array([model.family or "" for model in models])
    members = {name: (names == name) & (sizes > 0) for name in names.tolist() if name}
    families = [name for name, own in members.items() if len(set(sizes[own])) > 1]
    require(families, "No `family` has models of two sizes (`parameters_b`).")
    for name, gaps in product(families, map(estimator.gaps, estimator.panel.metrics)):
        # Its models with data, in the languages that they all have: sizes must meet the same test.
        measured = members[name] & gaps.usable.any(axis=1)
        cells = measured[:, None] & gaps.usable[measured].all(axis=0) & grouping(estimator.study).cells[0]
        yield name, only(members[name], sizes), only(members[name], active), gaps, cells
