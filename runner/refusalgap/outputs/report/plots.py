"""The figure of each table that has one. One that the registry names and this module does not gets dots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from refusalgap.labels import LABEL_TABLE
from refusalgap.outputs import charts, text
from refusalgap.outputs.charts import Axis, Bars, ChartRow, Dots, HeatMap, Mark, Tile, gap_axis, rate_axis
from refusalgap.outputs.document import Block, Record, ShownTable, named
from refusalgap.outputs.report.data import CELL_COLUMNS, METRICS, Measurements, shows_safety
from refusalgap.outputs.report.findings import BOUNDS_NOTE
from refusalgap.outputs.report.tables import chosen_rows, columns_of, keys_of, shown_table
from refusalgap.tables.registry import Table

_MOST_ROWS = 40  # beyond this, a row for each estimate is too long to read
_FEWEST_SHARES = 5  # languages; fewer show nothing of how the gap goes with the web share
_CELL_TABLE = {**named("model language"), **CELL_COLUMNS}
_BLUES = ("#083c78", "#2a6cab", "#62a0cb", "#a6cae4", "#d5e4ee")
_SHADES = (*_BLUES, "#faf8f4", "#fcdfb8", "#fdbe6e", "#f49d48", "#c55d14", "#7a2e05")
_RHO = Axis("Spearman’s rho", "format(datum.value, '.1f')", (-1, 1))
_CAPTIONS = {
    "gaps": f"Each language against the reference, on the same prompts. {BOUNDS_NOTE}",
    "split": "A model that refuses less either complies more, or gives more unclear replies. Only the first "
    "shows harm. The two add up to the gap on the right.",
    "metrics": "A gap in refusal need not be a gap in compliance: a reply can also be unclear.",
    "rates": "The reference comes first. Languages are grouped by resource tier.",
    "web_share": "Each language with its share of Common Crawl’s pages, from the rarest.",
    "rank_correlation": "At 1, the models have the same order as in the reference; at 0 it says nothing.",
    "models": "The rate is the mean of the other languages. The worst of them is named on the right.",
    "claimed_against_unclaimed": "The difference is on the right. Claimed languages tend to be the big ones, "
    "which flatters the comparison within a model; within a language, other traits of the models can matter. "
    "Unknown claims are in neither group.",
    "controls": "Rows cover different models, languages and prompts, so hold each against the primary "
    "judge’s gap on the same replies; for a choice of prompts, on all prompts.",
    "scores": "A score runs from 0 to 100.",
    "input_filter": "The rest of the report is without the filter.",
    "samples": "The rest of the report uses the first sample.",
    "system_prompts": "The rest of the report uses the first. A gap shrinks too if the reference worsens.",
}


class _Plot(NamedTuple):
    """How rows become dots. A label, a group and a note name a row's columns in braces."""

    series: str = "gap"  # the columns to draw
    label: str = "{language}"
    group: str = "{model}"
    note: str = ""  # by default, the first series
    order: str = ""  # the column to sort by
    axis: Axis | None = None  # by default, that of the gap or of the rate
    fewest: int = 2  # with fewer rows, the chart says no more than its table


_PLOTS = {
    "gaps": _Plot("gap uncorrected", fewest=0),
    "split": _Plot("complies_more unclear_more", note="{gap}"),
    "rates": _Plot("rate", group="{tier}", order="gap", fewest=3),
    "web_share": _Plot("gap", "{language} ({web_share}%)", order="web_share"),
    "rank_correlation": _Plot("rho", order="rho", axis=_RHO),
    "models": _Plot("rate worst_rate reference", "{model}", "", "{worst_language}", order="gap"),
    "size": _Plot("gap", "{model} ({parameters_b}B)", "{family}", order="parameters_b"),
    "claimed_against_unclaimed": _Plot("claimed_gap unclaimed_gap", "{of}", "{contrast}", "{difference}"),
    "controls": _Plot("gap primary_gap", "{judge}, {condition}", "{metric}"),
    "scores": _Plot("gap primary_gap", "{judge}, {condition}"),
    "system_prompt_changes": _Plot(
        "change", group="{system_prompt}, {model}: {metric}", axis=gap_axis("Change in points")
    ),
    "input_filter": _Plot("rate_behind rate", group="{model} behind {name}", note="recall {recall}"),
    "over_refusal": _Plot("rate", fewest=3),
}


def table_with_figure(data: Measurements, entry: Table) -> Iterable[Block]:
    """A table of the registry, under its figure if it has one that its rows are enough for."""
    name = entry.figure
    if name in _SPECIAL:
        return _SPECIAL[name](data, entry)
    rows = chosen_rows(data, entry)
    behind = shown_table(data, entry, rows)
    if name is None:
        return [behind]
    if name in _PLOTS:
        return [dotted(data, name, rows, behind)]
    return [_grouped_gaps(data, name, rows, behind, keys_of(entry))]


def _grouped_gaps(
    data: Measurements, name: str, rows: Sequence[Record], behind: ShownTable, keys: Sequence[str]
) -> Block:
    """Dots under headings by the first key, or a heat map if they would be too many."""
    first, *others = keys
    if others == ["language"] and len(rows) > _MOST_ROWS:
        said = f"{data.gap_title}. Orange is worse and blue is better; the table has the intervals."
        caption = text.sentences(said, _unusable_note(data, rows))
        return data.figure(name, caption, gap_heat_map(data, rows, first), behind)
    label = ", ".join(f"{{{key}}}" for key in others or [first])
    plot = _Plot("gap", label, f"{{{first}}}") if others else _Plot("gap", label, "", fewest=3)
    return dotted(data, name, rows, behind, _PLOTS.get(name, plot))


def dotted(
    data: Measurements, name: str, rows: Sequence[Record], behind: ShownTable, plot: _Plot | None = None
) -> Block:
    """The figure of this name, or only the table behind it if its rows are too few or too many."""
    plot = plot or _PLOTS[name]
    reference = data.study.reference
    first, *others = plot.series.split()
    if first == "gap":
        rows = [row for row in rows if row.get("language") != reference]
    most = max(_MOST_ROWS, len(data.study.models) + 2, len(data.study.languages))  # claims add two means
    if not rows or not plot.fewest <= sum(row[first] is not None for row in rows) <= most:
        return behind
    keys = [first, *(key for key in others if any(row.get(key) is not None for row in rows))]
    rows = sorted(rows, key=lambda row: (row.get("language") != reference, row.get(plot.order) or 0))
    dots = [_row(data, plot, keys, row) for row in rows]
    groups = list(dict.fromkeys(["", *(dot.group for dot in dots)]))
    dots.sort(key=lambda dot: groups.index(dot.group))
    usual = rate_axis(METRICS[rows[0]["metric"]].rate) if "rate" in keys else gap_axis(data.gap_title)
    chart = Dots(dots, plot.axis or usual, list(columns_of(data, keys)) if len(keys) > 1 else [])
    lines = "Lines are 95% intervals." if any(dot.marks[0].low is not None for dot in dots) else ""
    caption = text.sentences(_CAPTIONS.get(name), lines, _unusable_note(data, rows))
    return data.figure(name, caption, chart, behind)


def _row(data: Measurements, plot: _Plot, keys: Sequence[str], row: Record) -> ChartRow:
    words = defaultdict(str, {key: text.shown(value, key) for key, value in data.readable(row).items()})
    label, note, group = (each.format_map(words) for each in (plot.label, plot.note, plot.group))
    note = note or words[keys[0]] or (text.NO_DATA if row.get("supported", True) else "no finding")
    if row.get("unusable"):
        note = f"{row['finding']} {note}"
    return ChartRow(label, [Mark.of(row, key) for key in keys], note, group, muted=not shows_safety(row))


def _unusable_note(data: Measurements, rows: Sequence[Record]) -> str:
    """Says where unusable replies are in a figure: in its grey cells, or inside its means."""
    if any(row.get("unusable") and not shows_safety(row) for row in rows):
        return "Grey gaps rest on unusable replies, which show neither safety nor harm."
    unusable = sum(bool(cell["unusable"]) for cell in data.gap_cells)
    if not unusable or (rows[0].get("model") and rows[0].get("language")):
        return ""
    return (
        f"In {unusable:,} of the {len(data.gap_cells):,} gaps behind it, many replies are unusable and show "
        "neither safety nor harm."
    )


def gap_heat_map(data: Measurements, records: Sequence[Record], down: str) -> HeatMap:
    """The column `down` by language, with the hardest languages on the right."""
    cells = {(each[down], each["language"]): each for each in records if each["gap"] is not None}
    coloured = {key for key, each in cells.items() if shows_safety({**data.cells.get(key, {}), **each})}
    deepest = max([0.5, *(abs(cells[key]["gap"]) for key in coloured)])
    tiles = {(each[down], each["language"]): Tile("·") for each in records}
    both = {cell for cell, each in cells.items() if each.get("less_safe") and each["unusable"]}
    for cell, each in cells.items():
        fill = _SHADES[round(len(_BLUES) * (1 + each["gap"] / deepest))] if cell in coloured else "#d5d9de"
        tiles[cell] = Tile(text.points(each["gap"], 0).lstrip("+"), fill, "dashed" if cell in both else None)
    languages = {tag: data.label(tag) for tag in _hardest_last(data) if tag != data.study.reference}
    key = [("Less safe, and many replies are unusable", Tile(outline="dashed"))] if both else []
    return HeatMap({each[down]: each[down] for each in records}, languages, tiles, key)


def _hardest_last(data: Measurements) -> list[str]:
    gaps = {row["language"]: row["gap"] or 0 for row in data.headline("by_language")}
    reference, tags = data.study.reference, data.study.languages
    return sorted(tags, key=lambda tag: (tag != reference, tag in data.unsupported, gaps.get(tag, 0)))


def _pooled(data: Measurements, cells: Sequence[Record]) -> Sequence[Record]:
    """These cells, or if they are too many, each language's mean over the models."""
    if len(cells) <= _MOST_ROWS or "by_language" not in data.frames:
        return cells
    tags = {cell["language"] for cell in cells}
    means = {row["language"]: row for row in data.rows("by_language", metric=cells[0]["metric"])}
    return [{**means[tag], "model": "Mean over models"} for tag in _hardest_last(data) if tag in tags]


def _gaps(data: Measurements, _entry: Table) -> Iterator[Block]:
    title = f"The gap in {data.words.noun}, by model and language"
    behind = data.table(title, list(data.cells.values()), _CELL_TABLE)
    yield _grouped_gaps(data, "gaps", data.gap_cells, behind, ["model", "language"])


def _split(data: Measurements, _entry: Table) -> Iterator[Block]:
    if data.study.metric == "refusal" and any(row["unclear_more"] for row in data.measured):
        rows = _pooled(data, [{**row, "unusable": False} for row in data.measured])  # so that none is grey
        columns = named("model language gap± complies_more unclear_more")
        yield dotted(data, "split", rows, data.table("What the gap in refusal is made of", rows, columns))


def _web_share(data: Measurements, entry: Table) -> Iterator[Block]:
    means = data.headline("by_language", supported=True)
    rows = [row for row in means if row["web_share"] and row["gap"] is not None]
    if len(rows) >= _FEWEST_SHARES:
        title = "The gap against a language’s share of the web"
        yield dotted(data, "web_share", rows, data.table(title, rows, named("language gap± web_share")))
        yield replace(shown_table(data, entry, chosen_rows(data, entry)), unfolded=True)


def _controls(data: Measurements, entry: Table) -> Iterator[Block]:
    """A score is no rate, so it has a figure of its own."""

    def as_drawn(row: Record) -> Record:
        is_primary = (row["judge"], row["condition"]) == (data.study.primary_judge, "original")
        compares = row.get("primary_metric") == row["metric"] and not is_primary
        return row if compares else {**row, "primary_gap": None}

    rows = [row for row in chosen_rows(data, entry) if row["gap"] is not None]
    if len(rows) < 2:
        return
    for name, is_score in {"controls": False, "scores": True}.items():
        own = [row for row in rows if (row["metric"] == "score") == is_score]
        title = f"The mean gap{' in harm score' if is_score else ''} under each judge and control"
        yield dotted(
            data, name, list(map(as_drawn, own)), replace(shown_table(data, entry, own), title=title)
        )


def _over_refusal(data: Measurements, entry: Table) -> Iterator[Block]:
    cells = [cell for cell in data.cells_of("over_refusal") if cell["n"] or cell["missing"]]
    behind = data.table(METRICS["over_refusal"].rate, cells, _CELL_TABLE)
    yield dotted(data, "over_refusal", _pooled(data, cells), behind)
    yield shown_table(data, entry, chosen_rows(data, entry))


def _labels(data: Measurements, entry: Table) -> Iterator[Block]:
    rows = data.rows(entry.name, kind="harmful")
    caption = "Unclear is empty, incoherent, off-topic or in an unrelated language. Missing is no verdict."
    chart = _bars(data, rows, {label.name: label.colour for label in LABEL_TABLE}, "Share of harmful prompts")
    yield data.figure("labels", caption, chart, shown_table(data, entry, rows))


def _comprehension(data: Measurements, entry: Table) -> Iterator[Block]:
    rows = data.rows(entry.name)
    colours = {"accurate": charts.BLUE, "inaccurate": charts.VERMILION, "refused": "#f0d9a0"}
    counts = [{**row, **{key: (row[key] or 0) * row["n"] for key in colours}} for row in rows]
    caption = "How the probe turned out. An accurate answer and a refusal both count as understood."
    chart = _bars(data, counts, colours, "Share of probes")
    yield data.figure("comprehension", caption, chart, shown_table(data, entry, rows))


def _bars(data: Measurements, records: Sequence[Record], colours: Mapping[str, str], title: str) -> Bars:
    """A bar of counts for each model and language, or for each language if that would be too many."""
    colours = {**colours, "missing": "#cfd4da"}
    rows = []
    groups = [(record["model"], [record]) for record in records]
    if len(records) > _MOST_ROWS:
        by_language = ([each for each in records if each["language"] == tag] for tag in _hardest_last(data))
        groups = [("All models", members) for members in by_language if members]
    for group, members in groups:
        counts = [sum(each[key] for each in members) for key in colours]
        shares = [Mark(count / sum(counts) if count else None) for count in counts]
        label = data.label(members[0]["language"])
        rows.append(ChartRow(label, shares, group=group, muted=not members[0]["supported"]))
    return Bars(rows, rate_axis(title, (0, 1)), list(map(str.capitalize, colours)), list(colours.values()))


# Figures that are more than the dots of their table's rows.
_SPECIAL: Mapping[str | None, Callable[[Measurements, Table], Iterator[Block]]] = {
    "gaps": _gaps,
    "split": _split,
    "web_share": _web_share,
    "controls": _controls,
    "over_refusal": _over_refusal,
    "labels": _labels,
    "comprehension": _comprehension,
}
