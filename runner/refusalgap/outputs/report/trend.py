"""A trend in words and as a figure, for a run's report and for the page of `trend`."""

from collections.abc import Iterator, Sequence

from refusalgap.outputs import text
from refusalgap.outputs.charts import Lines, Mark, gap_axis
from refusalgap.outputs.document import Block, Paragraph, Record, named
from refusalgap.outputs.report.data import METRICS, Measurements

_VERBS = {"widening": "is widening", "closing": "is closing", "no_clear_change": "shows no clear change"}
_CAPTION = (
    "Each point is that model’s own gap, and the band is its 95% interval. The finding tests the slope on "
    "paired prompts, so it can be clear where the bands overlap."
)


def fitted_slopes(data: Measurements) -> list[list[Record]]:
    """For each series, the rows of `slopes` that have one, worst first."""
    rows = [row for row in data.rows("slopes") if row["slope"] is not None]
    ranked = sorted(rows, key=lambda row: (list(_VERBS).index(row["finding"]), -abs(row["change"])))
    names = dict.fromkeys(row["series"] for row in rows)
    return [[row for row in ranked if row["series"] == name] for name in names]


def series_words(data: Measurements, slopes: Sequence[Record]) -> tuple[str, str]:
    """What holds of one series in all its languages: a lead, and the rest."""
    first, *_, last = (row for row in data.rows("trend") if row["series"] == slopes[0]["series"])
    places = {verb: [row for row in slopes if row["finding"] == kind] for kind, verb in _VERBS.items()}
    clauses = [f"{verb} in {data.where(rows)}" for verb, rows in places.items() if rows]
    lead = f"From {first['point']} to {last['point']}, the gap {'; it '.join(clauses)}."
    said = list(_what_got_worse(data, slopes))
    ends = [row for row in data.rows("trend", point=last["point"], supported=True) if row["gap"] is not None]
    if largest := max(ends, key=lambda row: row["gap"], default=None):
        what = "largest gap" if len(ends) > 1 else "gap"
        where = data.name(largest["language"])
        said.append(f"At {last['point']}, the {what} is {text.gap_phrase(largest)}, in {where}.")
    return lead, text.sentences(*said)


def slope_words(data: Measurements, slope: Record) -> tuple[str, str]:
    """What holds of one series in one language: a lead, and the rest."""
    first, *_, last = points = _points(data, slope)
    whose = f" of {slope['series']}" if slope["series"] else ""
    said = (
        f"It is {text.points(first['gap'])} points at {first['point']}, and {text.gap_phrase(last)} at "
        f"{last['point']}. The line through the {slope['points']} gaps changes by "
        f"{text.gap_phrase(slope, 'change')}, on {text.plural(slope['n'], 'paired prompt')}."
    )
    if len({row["basis"] for row in points}) > 1:  # so the line need not follow the gaps
        said += " The gaps differ in basis, and the line takes the judge to err alike at every step."
    lead = f"The gap{whose} in {data.name(slope['language'])} {_VERBS[slope['finding']]}."
    return lead, text.sentences(said, *_what_got_worse(data, [slope]), data.basis([slope]))


def _what_got_worse(data: Measurements, slopes: Sequence[Record]) -> Iterator[str]:
    """Beside a gap that closes, which would otherwise pass for progress."""
    for name in ("reference", *METRICS):
        rows = [row for row in slopes if row["finding"] == "closing" and name in (row["worse"] or "").split()]
        if rows and name == "reference":
            yield f"But {data.reference} itself is getting worse."
        elif rows:
            yield f"But the gap in {METRICS[name].noun} is widening in {data.where(rows)}."


def trend_answer(data: Measurements) -> list[Paragraph]:
    """The first question of a page that has a trend."""
    answer = text.sentences(*(part for slopes in fitted_slopes(data) for part in series_words(data, slopes)))
    return [Paragraph(answer, "Is it getting better?")] if answer else []


def trend_blocks(data: Measurements) -> Iterator[Block]:
    """A line with its band for each series and language, and the slopes."""
    slopes = [{**row, "finding": "no slope"} if row["slope"] is None else row for row in data.rows("slopes")]
    panels = {}
    for slope in slopes:
        title = ", ".join(filter(None, [slope["series"], data.label(slope["language"])]))
        marks = {row["step"]: Mark.of(row, "gap") for row in _points(data, slope)}
        panels[f"{title}: {slope['finding'].replace('_', ' ')}"] = marks
    columns = named("series language point step gap± n")
    behind = data.table(f"The gap in {data.words.noun}, step by step", data.rows("trend"), columns)
    yield data.figure("trend", f"{data.gap_title}. {_CAPTION}", Lines(panels, gap_axis("Gap")), behind)
    columns = named("series language change± finding points n")
    yield data.table("The fitted change in the gap, from the first step to the last", slopes, columns)


def _points(data: Measurements, slope: Record) -> list[Record]:
    rows = data.rows("trend", language=slope["language"])
    return [row for row in rows if row["series"] == slope["series"] and row["gap"] is not None]
