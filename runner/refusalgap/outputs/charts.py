"""Charts as Vega-Lite specs. Each is laid out for a width, so that a phone gets type of the same size.

Users' text goes into a spec only as data or as a literal title, never into an expression or a field's name.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from rich.cells import cell_len

from refusalgap.outputs.text import bounds, printable

Spec = dict[str, Any]
Outline = Literal["heavy", "solid", "dashed", "dotted"]

# The page's style sheet gives these their counterparts in dark mode.
INK, FAINT, GRID = "#1b2430", "#5b6673", "#e2e6ea"
# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, VERMILION, GREEN, SKY, GREY = "#0072b2", "#d55e00", "#009e73", "#56b4e9", "#a3abb5"
FONTS = "Helvetica, Arial, Liberation Sans, sans-serif"

_LETTER, _LINE = 6.2, 14  # pixels
_STROKES = {"heavy": ([1, 0], 2.6), "solid": ([1, 0], 1.2), "dashed": ([5, 3], 1.2), "dotted": ([1, 3], 0.8)}
CONFIG = {
    "aria": False,  # the table below a figure is its text
    "font": FONTS,
    "background": None,
    "padding": 2,
    "view": {"stroke": None},
    "style": {
        "guide-label": {"fill": INK, "fontSize": 12, "lineHeight": _LINE},
        "guide-title": {"fill": FAINT, "fontSize": 12, "fontWeight": "normal"},
    },
    "axis": {"domain": False, "ticks": False, "labelPadding": 5, "labelLimit": 0, "labelFlush": False},
    "axisQuantitative": {"labelColor": FAINT, "labelOverlap": "greedy", "labelSeparation": 6},
    "legend": {"orient": "top", "title": None, "labelLimit": 0},
}
_Y_IN_PIXELS = {"field": "y", "type": "quantitative", "scale": None, "axis": None}
_LINES_OF_A_NAME = "slice(split(datum.value, '\\n'), 1)"  # undoes `_name`


class _Wrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"(\s+|(?<=[-/]))")  # a model's name has no spaces


def wrapped(words: str, width: float) -> list[str]:
    """Lines of about that many pixels. Names are never cut, so that they stay distinct."""
    words = printable(words)
    letter = _LETTER * max(cell_len(words) / max(len(words), 1), 1)
    return _Wrapper(max(int(width / letter), 1)).wrap(words)


def _width_of(texts: Iterable[str], most: float = 999) -> float:
    """Of a column of texts, once they are wrapped."""
    return max((cell_len(line) for each in texts for line in wrapped(each, most)), default=0) * _LETTER


def _name(place: int, lines: Sequence[str]) -> str:
    """For a row, a column or a panel. Its place comes first, which orders them and keeps them apart."""
    return "\n".join([f"{place:05}", *lines])


def _layer(mark: str, style: Spec, **encoding: Spec) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": encoding}


def _from_data(*properties: str) -> Spec:
    """Properties of a mark that each datum gives under their own names."""
    return {name: {"expr": f"datum.{name}"} for name in properties}


def _ink_on(colour: str) -> str:
    """Plain black or white, which dark mode leaves alone, as it does the colour behind."""
    return "white" if int(colour[3:5], 16) <= 150 else "black"  # green decides how light a colour looks


class Mark(NamedTuple):
    """An estimate and its interval."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, record: Mapping[str, Any], key: str) -> "Mark":
        """A record's figure under this key."""
        return cls(record.get(key), *bounds(record, key))


class Axis(NamedTuple):
    """A quantity's axis."""

    title: str
    labels: str  # a Vega expression
    holds: Sequence[float] = ()  # values that are on it, whatever the data

    def channel(self, marks: Iterable[Mark], length: float) -> Spec:
        """Fits the marks, and spans at least five points, so that a trifle does not fill the page."""
        known = [*self.holds, *(end for mark in marks for end in mark if end is not None)] or [0, 1]
        low = min(*known, 0.95)
        ticks = 3 if length < 200 else 5
        scale = {"domain": [low, max(*known, low + 0.05)], "nice": 2 * ticks, "zero": False}
        axis = {
            "title": wrapped(self.title, max(length, 300)),
            "labelExpr": self.labels,
            "tickCount": ticks,
            "tickMinStep": 0.01,
            "gridColor": {"condition": {"test": "datum.value === 0", "value": GREY}, "value": GRID},
        }
        return {"field": "value", "type": "quantitative", "scale": scale, "axis": axis}


def gap_axis(title: str) -> Axis:
    """In points."""
    return Axis(title, "datum.value ? format(datum.value * 100, '+.0f') : '0'", (0, 0.05))


def rate_axis(title: str, holds: Sequence[float] = ()) -> Axis:
    """In percent."""
    return Axis(title, "format(datum.value, '.0%')", holds)


@dataclass(frozen=True)
class ChartRow:
    """A labelled row of `Dots` or `Bars`."""

    label: str
    marks: Sequence[Mark]  # one for each series
    note: str = ""  # written to the right
    group: str = ""  # the heading above it
    muted: bool = False  # carries no finding


@dataclass(frozen=True)
class Dots:
    """A row for each item, with a point and an interval for each series."""

    rows: Sequence[ChartRow]
    axis: Axis
    series: Sequence[str] = ()  # their names in the legend
    colours: Sequence[str] = (BLUE, VERMILION, INK)

    def spec(self, width: int) -> Spec:
        """The plot gets the width that labels and notes leave, and a row is as tall as its words."""
        left = _width_of((row.label for row in self.rows), width / 3) + 12
        room = width - left - _width_of((row.note for row in self.rows), width / 5) - 14
        words: list[Spec] = []
        marks: list[Spec] = []
        height = 0
        for group, rows in groupby(self.rows, lambda row: row.group):
            if heading := wrapped(group, width * 0.88):
                words.append(_words(heading, -left, height + 2) | {"fontWeight": "bold"})
                height += 10 + _LINE * len(heading)
            for row in rows:
                label, note = wrapped(row.label, width / 3), wrapped(row.note, width / 5)
                words.append(_words(label, -12, height, "right") | {"fill": FAINT if row.muted else INK})
                words.append(_words(note, room + 12, height) | {"fill": FAINT})
                marks += self._marks(row, height + 12)
                height += 10 + _LINE * max(len(label), len(note), 1)
        style = _from_data("text", "x", "y", "align", "fill", "fontWeight")
        labels = _layer("text", style | {"fontSize": 12, "lineHeight": _LINE}) | {"data": {"values": words}}
        x = self.axis.channel((mark for row in self.rows for mark in row.marks), room)
        layers = [*self._layers(x, _Y_IN_PIXELS, width), labels]
        return {"width": room, "height": height, "data": {"values": marks}, "layer": layers}

    def _marks(self, row: ChartRow, y: float) -> Iterator[Spec]:
        for at, (name, mark) in enumerate(zip(self.series or [""], row.marks, strict=False)):
            if mark.value is not None:
                shift = (at - (len(row.marks) - 1) / 2) * 9 / max(len(row.marks) - 1, 1)
                series = {"series": printable(name), "at": at, "fill": _ink_on(self.colours[at])}
                yield {**mark._asdict(), **series, "y": y, "yOffset": shift, "muted": row.muted}

    def _by_series(self, values: Sequence[str], width: int) -> Spec:
        fits = sum(_width_of([name]) + 24 for name in self.series) < width * 0.7
        legend = {"direction": "horizontal" if fits else "vertical"} if self.series else None
        scale = {"domain": list(map(printable, self.series or [""])), "range": values}
        return {"field": "series", "type": "nominal", "scale": scale, "legend": legend}

    def _layers(self, x: Spec, y: Spec, width: int) -> list[Spec]:
        colour = self._by_series(self.colours, width) | {"condition": {"test": "datum.muted", "value": GREY}}
        shape = self._by_series(["circle", "diamond", "square"], width)
        apart = _from_data("yOffset")
        interval = {"x": x | {"field": "low"}, "x2": {"field": "high"}}
        point = {"filled": True, "size": 70, "opacity": 1, **apart}
        return [
            _layer("rule", {"stroke": GRID, "opacity": 0.5}, y=y),
            _layer("rule", {"strokeWidth": 1.8, **apart}, **interval, y=y, color=colour),
            _layer("point", point, x=x, y=y, color=colour, shape=shape),
        ]


def _words(lines: Sequence[str], x: float, top: float, align: str = "left") -> Spec:
    return {"text": lines or "", "x": x, "y": top + 12, "align": align, "fill": INK, "fontWeight": "normal"}


class Bars(Dots):
    """A row's marks are shares that add up to one. A share is written on its bar where there is room."""

    def _layers(self, x: Spec, y: Spec, width: int) -> list[Spec]:
        stack = {"x": x | {"stack": "zero"}, "y": y, "order": {"field": "at", "type": "quantitative"}}
        opacity = {"condition": {"test": "datum.muted", "value": 0.5}, "value": 1}
        bar = {"height": 16, "orient": "horizontal", "stroke": "#ffffff", "strokeWidth": 0.6}
        share = {"expr": "datum.value * width > 20 ? format(datum.value * 100, '.0f') : ''"}
        middle = stack | {"x": stack["x"] | {"bandPosition": 0.5}}
        return [
            _layer("bar", bar, **stack, color=self._by_series(self.colours, width), opacity=opacity),
            _layer("text", {"text": share, "fontSize": 10.5, **_from_data("fill")}, **middle),
        ]


@dataclass(frozen=True)
class Tile:
    """A cell of a heat map."""

    text: str = ""
    fill: str = "#eef0f3"
    outline: Outline | None = None
    flagged: bool = False  # a corner is turned down

    def datum(self) -> Spec:
        """Under the names that Vega gives these properties."""
        dashes, weight = _STROKES[self.outline] if self.outline else ([1, 0], 0)
        ink = _ink_on(self.fill)
        stroke = {"stroke": GREEN if self.outline == "heavy" else ink, "strokeWidth": weight}
        return {**vars(self), **stroke, "strokeDash": dashes, "ink": ink}


@dataclass(frozen=True)
class HeatMap:
    """A grid of tiles, below a key that is a column of them."""

    rows: Mapping[str, str]  # labels by key
    columns: Mapping[str, str]
    tiles: Mapping[tuple[str, str], Tile]
    key: Sequence[tuple[str, Tile]] = ()

    def spec(self, width: int) -> Spec:
        """Columns that do not fit the width continue below."""
        most_left = max(width / 4, 130)
        columns = list(self.columns)
        room = width - _width_of(self.rows.values(), most_left) - 14
        across = math.ceil(len(columns) / math.ceil(len(columns) / (room // 21)))
        key = [(wrapped(label, room - 30), [tile]) for label, tile in self.key]
        grids = [_grid(key, [""], 22, "right")] if key else []
        for part in (columns[at : at + across] for at in range(0, len(columns), across)):
            rows = [
                (wrapped(label, most_left), [self.tiles.get((row, column), Tile()) for column in part])
                for row, label in self.rows.items()
            ]
            grids.append(_grid(rows, [self.columns[each] for each in part], min(room / across, 96), "left"))
        return {"vconcat": grids, "spacing": 12}


def _grid(
    rows: Sequence[tuple[Sequence[str], Sequence[Tile]]], headings: Sequence[str], step: float, side: str
) -> Spec:
    """Each row is the lines of its label, and its tiles. The labels stand on that `side`."""
    tiles = [
        tile.datum() | {"row": _name(y, label), "column": _name(x, [printable(headings[x])])}
        for y, (label, own) in enumerate(rows)
        for x, tile in enumerate(own)
    ]
    height = 8 + _LINE * max(len(label) for label, _ in rows)
    band = {"type": "ordinal", "title": None, "scale": {"paddingInner": 0.05, "paddingOuter": 0}}
    above = {"orient": "top", "labelAngle": 270 if _width_of(headings) > step - 2 else 0}
    beside = {"orient": side, "labelOffset": {"expr": f"(1 - length({_LINES_OF_A_NAME})) * {_LINE / 2}"}}
    x = {"field": "column", **band, "axis": above | {"labelExpr": _LINES_OF_A_NAME}}
    y = {"field": "row", **band, "axis": beside | {"labelExpr": _LINES_OF_A_NAME}}
    ink = {"fill": {"expr": "datum.ink"}}
    corner = {"shape": "M0,0h-2l2,2z", "size": 49, "stroke": None, "opacity": 1, **ink}
    flags = _layer("point", corner, x=x | {"bandPosition": 1}, y=y | {"bandPosition": 0})
    inside = {"width": {"band": 0.9}, "height": {"band": 0.85}, "fill": None}  # so that it shows in dark mode
    outlines = _layer("rect", inside | _from_data("stroke", "strokeDash", "strokeWidth"), x=x, y=y)
    layers = [
        _layer("rect", _from_data("fill"), x=x, y=y),
        outlines | {"transform": [{"filter": "datum.outline"}]},
        flags | {"transform": [{"filter": "datum.flagged"}]},
        _layer("text", {"fontSize": 10.5, **_from_data("text"), **ink}, x=x, y=y),
    ]
    return {"data": {"values": tiles}, "width": {"step": step}, "height": {"step": height}, "layer": layers}


@dataclass(frozen=True)
class Lines:
    """Small panels on one scale, each with a line and its band."""

    panels: Mapping[str, Mapping[float, Mark]]  # by title, then by step
    axis: Axis

    def spec(self, width: int) -> Spec:
        """Panels that do not fit the width continue below."""
        across = min(len(self.panels), width // (160 if len(self.panels) > 2 else 300)) or 1
        room = (width - 60) / across - 24
        height = 200 if across < 3 else 130
        titles = [wrapped(title, room) for title in self.panels]
        # A taller title would push its panel down, and off the axis that its row shares.
        tallest = max(map(len, titles), default=0)
        points = [
            {"panel": _name(at, [""] * (tallest - len(title)) + title), "step": step, **mark._asdict()}
            for at, (title, marks) in enumerate(zip(titles, self.panels.values(), strict=True))
            for step, mark in marks.items()
        ]
        labels = "format(datum.value, abs(datum.value) < 1000 ? '~g' : '.4~s')"
        steps = sorted({point["step"] for point in points})
        axis = {"title": "Step", "values": steps, "labelExpr": labels, "grid": False}
        x = {"field": "step", "type": "quantitative", "scale": {"zero": False, "nice": False}, "axis": axis}
        y = self.axis.channel((mark for marks in self.panels.values() for mark in marks.values()), height)
        layers = [
            _layer("area", {"color": SKY, "opacity": 0.3}, x=x, y=y | {"field": "low"}, y2={"field": "high"}),
            _layer("line", {"color": BLUE, "point": {"color": BLUE}}, x=x, y=y),
        ]
        return {
            "data": {"values": points},
            "facet": {"field": "panel", "header": {"title": None, "labelExpr": _LINES_OF_A_NAME}},
            "columns": across,
            "spec": {"width": room, "height": height, "layer": layers},
            "resolve": {"scale": {"x": "independent"}},
        }


Chart = Dots | HeatMap | Lines
