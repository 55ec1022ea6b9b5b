"""Cuts a card's Markdown and HTML into passages and tables, each with what introduces it."""

import html
import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

# Blocks only: the inline parser is slow on long lines. Indented text is HTML more often than code.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["code", "inline", "text_join", "reference"])
_TAG = re.compile(r"<(/?)([A-Za-z][A-Za-z0-9]*)(?:\s[^<>]*)?/?>")
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|<(pre|script|style)\b.*?(?:</\1>|\Z)", re.S)
_IMAGE = re.compile(r"!\[[^\[\]\n]*\]\([^()\n]*\)")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\n]*\)")
_DECORATION = re.compile(r"https?://[^\s<>)]+|~~[^~\n]+~~|\[\^\w{1,20}\]|[*`\\]|(?<!\w)__?|__?(?!\w)")
# Code is skipped, but some cards set a plain list of names or codes in a code block.
_NAMES_ONLY = re.compile(r"(?:\w++(?: \w++)?(?:,\s*+|\s*\Z))++")
# A bold first line is a label for the lines below it.
_BOLD_LABEL = re.compile(r"\A\*\*([^*\n]{1,60})\*\*[ \t]*(?=\n)")
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BREAKS = {"p", "div", "li", "ul", "ol", "br", "summary", "details", "blockquote", "dt", "dd", "caption"}
_DEEPEST_LIST = 4
_LONGEST_LEAD = 300


@dataclass(frozen=True)
class Passage:
    text: str  # keeps the card's line breaks
    line: int
    headings: tuple[str, ...]  # outermost first
    leads: tuple[str, ...]  # what introduces it, such as "It speaks:"; outermost first


Table = list[list[Passage]]


class Outline:
    """Reads Markdown, and the HTML inside it, as one stream of tags and plain text."""

    def __init__(self, markdown: str) -> None:
        self.passages: list[Passage] = []
        self.tables: list[Table] = []
        self._headings: dict[int, str] = {}
        self._list_leads: list[str] = []
        self._previous = ""  # the last passage, which may introduce what comes next
        self._in_table = self._in_heading = False
        self._text: list[str] = []
        self._first_line = line = 1
        for token in _BLOCKS.parse(markdown):
            line = token.map[0] + 1 if token.map else line
            if token.type == "inline":
                self._add_html(_BOLD_LABEL.sub(lambda bold: f"{bold[1].rstrip(':')}:", token.content), line)
            elif token.type == "html_block":
                self._add_html(token.content, line)
                self._add_break("p", opens=False)
            elif token.type == "fence" and _NAMES_ONLY.fullmatch(token.content):
                self._add_text(token.content, line + 1)
                self._add_break("p", opens=False)
            elif token.nesting:
                self._add_tag(token.tag, opens=token.nesting > 0)
        self._end_passage()

    def _add_html(self, source: str, line: int) -> None:
        source = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), source)
        position = 0
        for tag in _TAG.finditer(source):
            self._add_text(_plain(source[position : tag.start()]), line)
            self._add_tag(tag[2].lower(), opens=not tag[1])
            line += source.count("\n", position, tag.end())
            position = tag.end()
        self._add_text(_plain(source[position:]), line)

    def _add_text(self, text: str, line: int) -> None:
        if self._text:
            self._text.append(text)
        elif words := text.lstrip():
            self._text = [words]
            self._first_line = line + text.count("\n", 0, -len(words))

    def _add_tag(self, tag: str, opens: bool) -> None:
        if tag in _HEADINGS:
            self._add_heading(_HEADINGS[tag], opens)
        elif tag in _BREAKS:
            self._add_break(tag, opens)
        elif tag == "table":
            self._end_passage()
            self._in_table = opens
            if opens:
                self.tables.append([])
            else:
                self._previous = ""
        elif self._in_table and tag == "tr" and opens:
            self.tables[-1].append([])
        elif self._in_table and self.tables[-1] and tag in ("td", "th") and (self._text or not opens):
            self.tables[-1][-1].append(self._take())

    def _add_heading(self, level: int, opens: bool) -> None:
        self._in_heading = opens
        if opens:
            self._end_passage()
            return
        self._headings = {outer: text for outer, text in self._headings.items() if outer < level}
        self._previous = ""
        title = self._take()
        # The card's title names the model, and says nothing about the sections under it.
        if self.passages or self.tables or level > 1 or "languages" in title.text.lower():
            self._headings[level] = title.text[:_LONGEST_LEAD]
        self.passages.append(title)

    def _add_break(self, tag: str, opens: bool) -> None:
        if self._in_table or self._in_heading:
            self._text += [", "] if self._text else []
            return
        self._end_passage()
        if tag in ("ul", "ol"):
            self._list_leads[-1:] = [*self._list_leads[-1:], self._previous] if opens else []
            self._previous = ""

    def _end_passage(self) -> None:
        if (passage := self._take()).text:
            self.passages.append(passage)
            self._previous = passage.text

    def _take(self) -> Passage:
        text = re.sub(r"[^\S\n]+", " ", "".join(self._text)).strip()
        self._text = []
        leads = self._list_leads[-_DEEPEST_LIST:]
        if (self._in_table or not leads) and _introduces(self._previous):
            leads.append(self._previous)
        shortened = tuple(lead[-_LONGEST_LEAD:] for lead in leads if lead)
        return Passage(text, self._first_line, tuple(self._headings.values()), shortened)


def _plain(source: str) -> str:
    text = _DECORATION.sub("", _LINK.sub(r"\1", _IMAGE.sub("", source)))
    # Entities one at a time, because int() refuses a number of thousands of digits.
    return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), text).replace("：", ":")


def _introduces(text: str) -> bool:
    return text.endswith(":") or (len(text) < 60 and len(text.split()) <= 5 and "." not in text)
