"""Draws figures with Vega: as SVG for a page, and as files."""

import json
import re
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import vl_convert
from markupsafe import Markup

from refusalgap.outputs.charts import FAINT, FONTS, INK, Bars, ChartRow, Dots, Mark, gap_axis, wrapped
from refusalgap.outputs.document import Figure

WIDE, NARROW = 680, 344
SIMULATED = "SIMULATED DATA, from no real model"

_MARGIN = 20
# Drawing is slow, so a short chart is drawn once for every screen, and enlarged a little where there is room.
_MOST_SHORT_ROWS, _SHORT, _ENLARGED = 8, 410, 1.2
_PNG_WIDTH = 1632
_WARNING = "#a8430a"
_SIZE = re.compile(r'viewBox="0 0 ([\d.]+) ([\d.]+)"')
# What Vega writes for a chart that reacts to a pointer, and digits that no screen can show.
_UNUSED = re.compile(
    r'<path class="(?:back|fore)ground"[^>]*/>| (?:class|pointer-events)="[^"]*"| opacity="1"'
)
_TAG, _LONG_NUMBER = re.compile(r"<[^>]*>"), re.compile(r"(\.\d\d)\d+")
_VEGA = threading.Lock()  # there is one Vega in a process


class _Text(NamedTuple):
    words: str
    size: float = 12
    colour: str = FAINT
    weight: str = "normal"


@cache
def warm_up() -> None:
    """Starts Vega in the background. That takes half a second, for which it does not hold the GIL."""
    chart = Dots([ChartRow("Label", [Mark(0, -1, 1)])], gap_axis("Title"))
    threading.Thread(target=_drawn, args=[json.dumps(chart.spec(WIDE))]).start()


def inline_svgs(figure: Figure) -> dict[str, Markup]:
    """For a page, by the class that shows each on its screens. The page sets the words around it."""
    widths = {"short": _SHORT} if _is_short(figure) else {"wide": WIDE, "narrow": NARROW}
    return {screens: _sheet(figure, width, [], [], margin=0) for screens, width in widths.items()}


def file_svg(figure: Figure, owner: str) -> str:
    """With its title, caption and stamp, since the file is shown without the page."""
    above = [_Text(figure.title, 16, INK, "bold"), _Text(figure.caption)]
    sheet = _sheet(figure, WIDE, above, [_Text(figure.stamp, 11)], _MARGIN)
    return f"<!-- A figure of refusalgap's {owner} -->\n{sheet}\n"


def bare_svg(figure: Figure) -> str:
    """For a paper, whose own caption gives the title."""
    return f"{_sheet(figure, WIDE, [], [], margin=4)}\n"


def picture(svg: str, ending: str) -> bytes:
    """As PDF or PNG."""
    if ending == "pdf":
        return vl_convert.svg_to_pdf(svg)
    return vl_convert.svg_to_png(svg, scale=_PNG_WIDTH / (WIDE + 2 * _MARGIN))


@lru_cache(maxsize=256)
def _drawn(spec: str) -> tuple[float, float, Markup]:
    """A chart's width, height and elements. The page, its files and the paper share one drawing."""
    with _VEGA:
        svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    width, height = map(float, _SIZE.findall(svg)[0])
    elements = svg[svg.index(">") + 1 : svg.rindex("</svg>")]
    shortened = _TAG.sub(lambda tag: _LONG_NUMBER.sub(r"\1", _UNUSED.sub("", tag[0])), elements)
    return width, height, Markup(shortened)


def _is_short(figure: Figure) -> bool:
    return isinstance(figure.chart, Dots | Bars) and len(figure.chart.rows) <= _MOST_SHORT_ROWS


def _sheet(figure: Figure, width: int, above: Sequence[_Text], below: Sequence[_Text], margin: int) -> Markup:
    """Vega leaves room for every label, so a chart that comes out too wide is shrunk to fit."""
    if figure.simulated:
        above = [*above, _Text(SIMULATED, 12, _WARNING, "bold")]
    drawn_width, most = (_SHORT, _ENLARGED) if _is_short(figure) else (width, 1)
    chart_width, chart_height, elements = _drawn(json.dumps(figure.chart.spec(drawn_width)))
    scale = min(width / chart_width, most)
    header, top = _lines(above, width, 0)
    footer, bottom = _lines(below, width, top + chart_height * scale + 4)
    return Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" width="{w}" height="{h}" viewBox="0 0 {w} {h}" role="img" '
        'aria-label="{title}" font-family="{fonts}">{paper}<g transform="translate({margin} {margin})">'
        '{header}<g transform="translate(0 {top:.1f}) scale({scale:.3f})">{chart}</g>{footer}</g></svg>'
    ).format(
        w=width + 2 * margin,
        h=round(bottom) + 2 * margin,
        title=" ".join(wrapped(figure.title, width)),
        fonts=FONTS,
        paper=Markup('<rect width="100%" height="100%" fill="#fff"/>' if margin else ""),
        margin=margin,
        header=header,
        top=top,
        scale=scale,
        chart=elements,
        footer=footer,
    )


def _lines(texts: Sequence[_Text], width: int, top: float) -> tuple[Markup, float]:
    """The texts one below the other, and where they end."""
    element = Markup('<text y="{:.1f}" font-size="{}" fill="{}" font-weight="{}">{} </text>')
    lines = []
    for each in texts:
        for line in wrapped(each.words, width * 12 / each.size):
            lines.append(element.format(top + each.size, each.size, each.colour, each.weight, line))
            top += each.size * 1.4
        top += 6
    return Markup().join(lines), top
