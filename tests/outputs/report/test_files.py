"""The files that a report is made of."""

import io
import re
from itertools import pairwise
from xml.etree import ElementTree

import polars as pl
import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from refusalgap.outputs.charts import ChartRow, Dots, HeatMap, Mark, gap_axis, rate_axis
from refusalgap.outputs.document import Figure, ShownTable
from refusalgap.outputs.figures import inline_svgs
from refusalgap.outputs.markdown import escaped, render_markdown
from refusalgap.outputs.pages import render_html
from refusalgap.outputs.report import outline, write_report
from refusalgap.outputs.report.data import Measurements
from refusalgap.tables import Tables

FIGURES = {
    "gaps", "metrics", "rates", "web_share", "models", "size", "claims", "harm_types",
    "claimed_against_unclaimed", "harm_types_by_language", "controls", "labels", "over_refusal",
    "comprehension", "split",
}  # fmt: skip
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def svg_words(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


def figures(written):
    found = sorted((written.out / "figures").glob("*.svg"))
    assert found
    return found


def figure_of(chart):
    return Figure("name", "Title", "", chart, ShownTable("", [], []))


def bare(written):
    return Tables({name: written.tables.frames[name] for name in ("rates", "gaps")}, {})


def through_parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return pl.read_parquet(buffer.getvalue())


def test_every_figure_is_an_svg_and_a_png_that_the_markdown_shows(full):
    assert {path.stem for path in figures(full)} == FIGURES
    assert set(re.findall(r"\(figures/(\w+)\.svg\)", (full.out / "report.md").read_text("utf-8"))) == FIGURES
    for path in figures(full):
        assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_simulated_and_screening_figures_say_so_on_their_face(full, hostile):
    assert all("SIMULATED" in svg_words(path) for path in figures(full))
    assert all("Basis: " in svg_words(full.out / "figures" / f"{name}.svg") for name in ("gaps", "rates"))
    assert all("screening" in svg_words(path) for path in figures(hostile))
    assert "screen (screening)" in svg_words(full.out / "figures" / "controls.svg")
    assert "screening" not in svg_words(full.out / "figures" / "gaps.svg")


def test_the_heat_map_shows_each_gap_under_its_language(full):
    words = list(ElementTree.parse(full.out / "figures" / "gaps.svg").getroot().itertext())
    tags = {facts.name: tag for tag, facts in full.study.languages.items()}
    columns = [tags[word.rstrip("†")] for word in words if word.rstrip("†") in tags]
    gaps = full.tables.frames["gap_bounds"]
    expected = [
        round(gaps.filter(model=model, language=tag)["gap"].item() * 100)
        for model in full.study.models
        for tag in columns
    ]
    assert len(expected) == 42
    assert [int(word.replace("−", "-")) for word in words if re.fullmatch(r"−?\d+", word)] == expected


def test_the_primary_judge_is_not_drawn_beside_itself(full):
    document = outline(Measurements(full.study, full.tables.frames))
    (figure,) = (each for each in document.figures() if each.name == "controls")
    alone = [row.label for row in figure.chart.rows if row.marks[1].value is None]
    assert alone == ["main, replies as written"]


def test_tables_read_back_from_parquet_give_the_same_bytes(hostile, tmp_path):
    frames = {name: through_parquet(frame) for name, frame in reversed(hostile.tables.frames.items())}
    write_report(tmp_path, Tables(frames, hostile.tables.left_out), hostile.study)
    again = [path for path in tmp_path.rglob("[!.]*") if path.is_file()]
    assert len(again) == 2 + 2 * len(figures(hostile))
    for path in again:
        assert path.read_bytes() == (hostile.out / path.relative_to(tmp_path)).read_bytes()


def test_any_table_but_rates_and_gaps_may_be_absent(hostile, full):
    for absent in hostile.tables.frames.keys() - {"rates", "gaps"}:
        frames = {name: frame for name, frame in hostile.tables.frames.items() if name != absent}
        assert "gaps" in {figure.name for figure in outline(Measurements(hostile.study, frames)).figures()}
    document = outline(Measurements(full.study, bare(full).frames))
    assert "There is no finding." in render_markdown(document)
    assert "No prompt has a verdict" not in render_markdown(document)
    assert render_html(document).count("<figure ") == 1


def test_stale_figures_go_and_other_files_stay(hostile, tmp_path):
    folder = tmp_path / "figures"
    folder.mkdir()
    for path in (hostile.out / "figures").iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    (folder / "mine.svg").write_text("<svg/>")
    before = (folder / "gaps.png").read_bytes()
    write_report(tmp_path, bare(hostile), hostile.study.model_copy(update={"simulated": False}))
    assert {path.stem for path in folder.iterdir()} == {"gaps", "over_refusal", "mine"}
    assert (folder / "gaps.png").read_bytes() != before


def test_names_stay_text_in_svg(hostile):
    for path in figures(hostile):
        tags = {element.tag.partition("}")[2] for element in ElementTree.parse(path).iter()}
        assert tags <= {"svg", "g", "text", "tspan", "line", "rect", "path"}
    assert '=1+1,"</script>' in svg_words(hostile.out / "figures" / "gaps.svg")


@pytest.mark.parametrize("name", ["constructor", "__proto__", "datum.x", "'+1+'", '"]+1+["', "a.b[0]\\"])
def test_a_name_is_no_expression_to_vega(name):
    row = ChartRow(name, [Mark(0.1, 0, 0.2), Mark(0.3)], name, name)
    chart = Dots([row], gap_axis(f"Than {name}"), [name, "b"])
    drawn = ElementTree.fromstring(inline_svgs(figure_of(chart))["short"])
    assert list(drawn.itertext()).count(name) == 4  # label, note, heading and legend
    assert f"Than {name}" in drawn.itertext()


def test_on_a_phone_long_names_that_differ_in_the_middle_stay_distinct():
    names = {name: name for name in (f"some-laboratory/Model-{at}B-Instruct-2026-v1" for at in range(34))}
    languages = {str(at): f"Language {at}" for at in range(24)}
    drawn = inline_svgs(figure_of(HeatMap(names, languages, {})))["narrow"]
    labels = {"".join(each.itertext()) for each in ElementTree.fromstring(drawn).findall(".//{*}text")}
    assert labels >= names.keys()


def test_on_a_phone_the_labels_of_an_axis_stay_apart():
    row = ChartRow("some-laboratory/Model-3B", [Mark(0.8, 0.6, 1)], "unusable 80.0%")
    drawn = ElementTree.fromstring(inline_svgs(figure_of(Dots([row] * 9, rate_axis("Refused"))))["narrow"])
    shown = [each for each in drawn.findall(".//{*}text") if each.get("opacity") != "0"]
    ticks = [each for each in shown if re.fullmatch(r"\d+%", each.text or "")]
    places = [float(re.findall(r"[\d.]+", each.get("transform"))[0]) for each in ticks]
    assert {each.get("text-anchor") for each in ticks} == {"middle"}
    assert min(after - before for before, after in pairwise(places)) > 32  # the width of "100%"


def test_names_stay_text_in_markdown(hostile):
    cards = [ModelCard.load(path).text for path in (hostile.out / "model_cards").iterdir()]
    for text in [(hostile.out / "report.md").read_text("utf-8"), *cards]:
        html = MARKDOWN.render(text)
        assert (
            "&lt;/script&gt;&lt;img src=//x.invalid onerror=alert(1)&gt;&quot; | [a](http://x.invalid) *b*"
            in html
        )
        assert not re.search(r"<(script|em|code|hr)|(src|href)=\"(?!figures/|report\.html)", html)
        assert not re.search("[\x00\u202e]", text)


def test_a_name_cannot_open_a_list_a_heading_or_a_link():
    for name in ("1. x", "2) x", "- x", "+ x", "# x", "> x", "---", "    x", "~~x~~", "<http://x.invalid>"):
        (inline,) = MARKDOWN.parse(escaped(name))[1:-1]
        assert [(token.type, token.content) for token in inline.children] == [("text", name.strip())]
    assert escaped("www.x.invalid http://x.invalid") == r"www\.x.invalid http\://x.invalid"
