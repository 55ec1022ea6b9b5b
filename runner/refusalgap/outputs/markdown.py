"""A document as Markdown."""

import re
from collections.abc import Iterable

from refusalgap.outputs.document import Block, Code, Document, Figure, Paragraph, Points, ShownTable
from refusalgap.outputs.text import printable, sentences

_MOST_ROWS = 120
# Markup, what a renderer would turn into a link, and what would open a list at the start of a line.
_SPECIAL = re.compile(r"[\\`*_\[\]|~$#{}@]|:(?=//)|(?<=www)\.|^[-+=](?![\d.])", re.I)
_ADDRESS = re.compile(r"(https?://[\w.-]+(?:[/:?#][\w./:?#&=%+~@-]*)?(?<![.:?]))", re.ASCII)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escaped(text: str) -> str:
    """Plain text as Markdown that shows exactly that text."""
    return _marked(printable(text).strip())


def linked(text: str) -> str:
    """Like `escaped`, but plain web addresses are links. Only for what a study's own maker wrote."""
    parts = _ADDRESS.split(printable(text).strip())
    return "".join(f"<{part}>" if at % 2 else _marked(part) for at, part in enumerate(parts))


def _marked(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", text)).translate(_ENTITIES)


def fenced(text: str) -> str:
    """A code block that nothing in it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence, *map(printable, text.strip().splitlines()), fence])


def render_markdown(document: Document) -> str:
    """The whole document. Figures are links to their SVG files."""
    parts = [f"# {escaped(document.title)}", escaped(document.summary)]
    parts += [render_blocks([Points("", document.brief)]), *map(_paragraph, document.banners)]
    for section in document.sections:
        parts.append(f"## {escaped(section.title)}")
        if section.browser:
            parts.append(f"The data browser is in [{document.name}.html]({document.name}.html).")
        parts.append(render_blocks(section.blocks, f"{document.name}.html"))
    return "\n\n".join(filter(None, parts)) + "\n"


def render_blocks(blocks: Iterable[Block], page: str | None = None) -> str:
    """Long tables are left to the HTML `page`, if there is one."""
    return "\n\n".join(_block(block, page) for block in blocks if block)


def _block(block: Block, page: str | None) -> str:
    if isinstance(block, Paragraph):
        return _paragraph(block)
    if isinstance(block, Code):
        return fenced(block.text)
    if isinstance(block, Points):
        return _heading(block.title) + "\n".join(f"- {_sentence(item)}" for item in block.items)
    if isinstance(block, Figure):
        image = f"![{escaped(block.title)}](figures/{block.name}.svg)"
        return f"{_heading(block.title)}{image}\n\n{_table(block.table, page)}"
    return _heading(block.title) + _table(block, page)


def _heading(title: str) -> str:
    return f"### {escaped(title)}\n\n" if title else ""


def _sentence(paragraph: Paragraph) -> str:
    lead = escaped(paragraph.lead)
    link = paragraph.link and f"[{escaped(paragraph.link[0])}](<{paragraph.link[1]}>)"
    return sentences(lead and f"**{lead}**", escaped(paragraph.text), link)


def _paragraph(paragraph: Paragraph) -> str:
    return f"> {_sentence(paragraph)}" if paragraph.warning else _sentence(paragraph)


def _table(table: ShownTable, page: str | None) -> str:
    if page and len(table.rows) > _MOST_ROWS:
        return f"The table has {len(table.rows):,} rows, and is in [{page}]({page})."
    rule = "|" + "|".join("--:" if numeric else "---" for numeric in table.numeric()) + "|"
    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in [table.header, *table.rows])
    return "\n".join([header, rule, *rows, "", escaped(table.note)]).strip()
