"""A document as one HTML file that needs no network, and as the files of every other format."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from refusalgap.core.files import shipped
from refusalgap.core.ownership import OwnFiles
from refusalgap.outputs.document import Document
from refusalgap.outputs.figures import file_svg, inline_svgs, picture
from refusalgap.outputs.markdown import render_markdown
from refusalgap.outputs.text import printable


def document_files(document: Document) -> dict[str, bytes]:
    """The page, its Markdown, and each figure as SVG."""
    texts = {f"{document.name}.html": render_html(document), f"{document.name}.md": render_markdown(document)}
    texts |= {f"figures/{each.name}.svg": file_svg(each, document.name) for each in document.figures()}
    return {name: text.encode() for name, text in texts.items()}


def possible_files(document: str, figures: Iterable[str]) -> list[str]:
    """Every file that a document of this name, with any of these figures, can have."""
    pages = [f"{document}.html", f"{document}.md"]
    return pages + [f"figures/{name}.{ending}" for name in figures for ending in ("svg", "png")]


def write_document(
    out: Path, document: Document, possible: Iterable[str], with_pictures: bool = True
) -> None:
    """Also removes those of the `possible` files that an earlier document had and this one lacks."""
    write_with_pictures(out, document_files(document), possible, "png" if with_pictures else None)


def write_with_pictures(
    out: Path, files: dict[str, bytes], possible: Iterable[str], ending: str | None
) -> None:
    """Each SVG among the files also gets a PNG or a PDF, by `ending`."""
    own = OwnFiles(out)
    pictures = {}
    figures = {name: markup for name, markup in files.items() if name.endswith(".svg")}
    if ending:
        for name, markup in figures.items():
            beside = name.removesuffix("svg") + ending
            # Drawing is slow, so the picture beside the same SVG is kept.
            unchanged = own.has(name) and own.has(beside) and (out / name).read_bytes() == markup
            pictures[beside] = (out / beside).read_bytes() if unchanged else picture(markup.decode(), ending)
    own.require([*files, *pictures])
    # An SVG goes first and comes back last, so that it never vouches for a picture of other data.
    own.write({}, figures)
    own.write(pictures | files, possible)


def render_html(document: Document) -> str:
    """With its style, script and figures inside."""
    return _template().render(document=document)


@cache
def _template() -> jinja2.Template:
    page, style, script = (
        shipped("reports", "templates", f"report.{ending}").read_text(encoding="utf-8")
        for ending in ("html.j2", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"kind": lambda block: type(block).__name__, "drawn": inline_svgs}
    # The page's content security policy lets this script run, and no other.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.from_string(page, {"style": Markup(style), "script": Markup(script), "digest": digest})
