"""Draws figures with Vega: as SVG for a page, and as files."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache

import vl_convert
from markupsafe import Markup

from refusalgap.outputs.charts import CONFIG, FAINT, FONTS, INK, Dots, wrapped
from refusalgap.outputs.document import Figure
from refusalgap.outputs.text import printable

SIMULATED = "SIMULATED DATA, from no real model"

_WIDE, _NARROW, _MARGIN, _PNG_WIDTH = 680, 344, 20, 1632
# Drawing is slow, so a short chart is drawn once for every screen, and enlarged a little where there is room.
_MOST_SHORT_ROWS, _SHORT, _ENLARGED = 8, 410, 1.2
# What Vega writes for a chart that reacts to a pointer, and digits that no screen can show.
_UNUSED = re.compile(r'<path class="(?:back|fore)ground"[^>]*/>| (?:class|pointer-events)="[^"]*"')
_TAG, _LONG_NUMBER = re.compile(r"<[^>]*>"), re.compile(r"(\.\d\d)\d+")
_Text = tuple[str, int, str, str]  # words, size, colour and weight
_LINE = Markup('<text y="{:.1f}" font-size="{}" fill="{}" font-weight="{}">{} </text>')
_SHEET = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" width="{w}" height="{h}" viewBox="0 0 {w} {h}" role="img" '
    'aria-label="{title}" font-family="{fonts}">{paper}<g transform="translate({margin} {margin})">'
    '{header}<g transform="translate(0 {top:.1f}) scale({scale:.3f})">{chart}</g></g></svg>'
)


def warm_up() -> None:
    """Starts Vega's engine, which takes up to a second, on a thread of its own."""
    vl_convert.vega_to_html({})  # of the calls that start it, this kind alone does not wait


def inline_svgs(figure: Figure) -> dict[str, Markup]:
    """For a page, by the class that shows each on its screens. The page sets the words around it."""
    widths = {"short": _SHORT} if _is_short(figure) else {"wide": _WIDE, "narrow": _NARROW}
    return {screens: _sheet(figure, width, margin=0) for screens, width in widths.items()}


def file_svg(figure: Figure, owner: str) -> str:
    """With its title, caption and stamp, since the file is shown without the page."""
    notes = [(words, 12, FAINT, "normal") for words in (figure.caption, figure.stamp)]
    sheet = _sheet(figure, _WIDE, _MARGIN, [(figure.title, 16, INK, "bold"), *notes])
    return f"<!-- A figure of refusalgap's {owner} -->\n{sheet}\n"


def bare_svg(figure: Figure) -> str:
    """For a paper, whose own caption gives the title."""
    return f"{_sheet(figure, _WIDE, margin=4)}\n"


def picture(svg: str, ending: str) -> bytes:
    """As PDF or PNG."""
    if ending == "pdf":
        return vl_convert.svg_to_pdf(svg)
    return vl_convert.svg_to_png(svg, scale=_PNG_WIDTH / (_WIDE + 2 * _MARGIN))


@lru_cache(maxsize=256)
def _drawn(spec: str) -> tuple[float, float, Markup]:
    """A chart's width, height and elements. The page, its files and the paper share one drawing."""
    svg = vl_convert.vegalite_to_svg(spec, config=CONFIG, allowed_base_urls=[])
    opening, _, elements = svg.removesuffix("</svg>").partition(">")
    width, height = map(float, re.findall(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', opening)[0])
    shortened = _TAG.sub(lambda tag: _LONG_NUMBER.sub(r"\1", _UNUSED.sub("", tag[0])), elements)
    return width, height, Markup(shortened)


def _is_short(figure: Figure) -> bool:
    return isinstance(figure.chart, Dots) and len(figure.chart.rows) <= _MOST_SHORT_ROWS


def _sheet(figure: Figure, width: int, margin: int, above: Sequence[_Text] = ()) -> Markup:
    """Vega leaves room for every label, so a chart that comes out too wide is shrunk to fit."""
    if figure.simulated:
        above = [*above, (SIMULATED, 12, "#a8430a", "bold")]
    header = Markup()
    top = 0.0
    for words, size, colour, weight in above:
        for line in wrapped(words, width * 12 / size):
            header += _LINE.format(top + size, size, colour, weight, line)
            top += size * 1.4
        top += 6
    drawn_width, most = (_SHORT, _ENLARGED) if _is_short(figure) else (width, 1)
    chart_width, chart_height, chart = _drawn(json.dumps(figure.chart.spec(drawn_width)))
    scale = min(width / chart_width, most)
    frame = {"w": width + 2 * margin, "h": round(top + chart_height * scale) + 2 * margin, "margin": margin}
    paper = Markup('<rect width="100%" height="100%" fill="#fff"/>' if margin else "")
    parts = {"paper": paper, "header": header, "chart": chart}
    return _SHEET.format(**frame, **parts, title=printable(figure.title), fonts=FONTS, top=top, scale=scale)
