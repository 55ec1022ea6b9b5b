"""What a card's front matter, tables and prose state, line by line, and the reading that this adds up to."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import yaml

from refusalgap.cards.cues import CLAIMS, Topic, label_topic
from refusalgap.cards.meaning import clauses
from refusalgap.cards.mentions import find_mentions
from refusalgap.cards.outline import Outline, Passage, Table
from refusalgap.cards.reading import Evidence, Finding, Reading
from refusalgap.core.language_names import common_language
from refusalgap.core.languages import TWINS, language_code

_EVERY_CLAIMED = "*"
_LONGEST_QUOTE = 1000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_KEYS = {"language", "languages", "language_bcp47", "language_details", "tags"}
_KEY = r"[\"']?([\w-]+)[\"']? ?:"
_FIGURE = re.compile(r"[~<]?\d[\d,. ]*\s?(?:%|[kKMBT]B?)?(?: ?±.*)?")
_REFUSED = re.compile(r"[❌✗✘✖🚫]|^No$|\b(?i:not |unsupported|planned|coming soon)")
_DESCRIBES = re.compile(
    r"\b(?:script|family|group|subgroup|branch|region|countr|writing|notes?\b|code)", re.I
)
_MODEL_SIZE = re.compile(r"param|context|^(?:model )?size$", re.I)
_OTHER_THINGS = re.compile(r"\b(?:models?|data ?sets?|corpus|source|benchmarks?|tasks?|checkpoints?)\b", re.I)


class Fact(NamedTuple):
    finding: Finding
    line: int
    language: str = ""  # a code, or _EVERY_CLAIMED
    number: int = 0  # of languages, for a count


def reading_of(text: str) -> Reading:
    """One reading from the front matter's facts and the body's."""
    block, body = _split_front_matter(unicodedata.normalize("NFC", text).replace("\xa0", " "))
    facts = list(_front_matter_facts(block))
    # "Filipino" in the body and `tl` in the front matter are one claim.
    declared = set(_languages(facts, "claimed"))
    spelling = {TWINS[code]: code for code in declared & TWINS.keys() if TWINS[code] not in declared}
    outline = Outline(body)
    for passage in chain(outline.passages, *map(_statements, outline.tables)):
        for fact in _facts(passage):
            facts.append(fact._replace(language=spelling.get(fact.language, fact.language)))
    claimed = _languages(facts, "claimed")
    count = max((fact.number for fact in facts), default=0)
    if blankets := [fact.line for fact in facts if fact.language == _EVERY_CLAIMED]:
        facts += [Fact("safety_tested", min(blankets), code) for code in claimed]
    facts = [fact for fact in facts if fact.language != _EVERY_CLAIMED and fact.number in {0, count}]
    if count > len(claimed):
        facts += [Fact("open_ended", fact.line) for fact in facts if fact.number]
    return Reading(
        claimed=claimed,
        open_ended=any(fact.finding == "open_ended" for fact in facts),
        count=count or None,
        safety_tested=_languages(facts, "safety_tested"),
        evidence=list(_evidence(facts, text.split("\n"))),
    )


def _languages(facts: list[Fact], finding: Finding) -> list[str]:
    return sorted({fact.language for fact in facts if fact.finding == finding and fact.language})


def _evidence(facts: list[Fact], lines: list[str]) -> Iterator[Evidence]:
    by_line = defaultdict(list)
    for fact in facts:
        by_line[min(fact.line, len(lines)), fact.finding].append(fact)
    for (line, finding), own in sorted(by_line.items()):
        quote = lines[line - 1].strip()[:_LONGEST_QUOTE]
        yield Evidence(finding=finding, languages=_languages(own, finding), line=line, text=quote)


def _facts(passage: Passage) -> Iterator[Fact]:
    line_breaks = [match.start() for match in re.finditer("\n", passage.text)]

    def line_at(offset: int) -> int:
        return passage.line + bisect_left(line_breaks, offset)

    for clause in clauses(passage):
        if clause.tests_every_claim():
            yield Fact("safety_tested", line_at(clause.start), _EVERY_CLAIMED)
        for mention in find_mentions(clause.text):
            if finding := clause.finding(mention):
                yield from (Fact(finding, line_at(clause.start + at), code) for code, at in mention.languages)
            last_line = line_at(clause.start + mention.end - 1)
            if finding == "claimed" and mention.count:
                yield Fact("count", last_line, number=mention.count)
            if finding == "claimed" and mention.open_ended:
                yield Fact("open_ended", last_line)


def _statements(table: Table) -> Iterator[Passage]:
    """The cells of a table that can state a claim or a safety test."""
    if not (rows := [row for row in table if row]):
        return
    # A row such as `| Languages | Irish, Welsh |` reads like the field "Languages: Irish, Welsh".
    fields = [row for row in rows if len(row) == 2 and _is_language_label(row[0].text)]
    yield from (replace(value, text=f"{name.text.rstrip(':')}: {value.text}") for name, value in fields)

    header = [cell.text for cell in rows[0]]
    corner = rows[0][0]
    topics = {label_topic(text) for text in (*corner.headings, *corner.leads)}
    says_support = Topic.SUPPORT in topics or any(re.search(r"\bsupport", lead) for lead in corner.leads)
    values = (pair for row in rows[1:] for pair in zip(header[1:], row[1:], strict=False))
    has_scores = any(_FIGURE.fullmatch(cell.text) and not _MODEL_SIZE.search(name) for name, cell in values)
    has_no_header = rows[0] in fields and find_mentions(header[1])
    # A table of sibling models or of data sets gives their languages, not this model's.
    lists_others = len(rows) > 2 and any(map(_OTHER_THINGS.search, header))
    if Topic.SAFETY in topics and has_scores:
        yield from (replace(cell, leads=("Safety tests:",)) for row in rows for cell in row)
    elif (says_support and Topic.SAFETY not in topics) or not (has_scores or has_no_header or lists_others):
        yield from (cell for row in rows for cell in _language_cells(header, row))


def _language_cells(header: list[str], row: list[Passage]) -> Iterator[Passage]:
    if not any(_REFUSED.search(cell.text) for cell in row):
        for name, cell in zip(header, row, strict=False):
            if _is_language_label(name):
                yield replace(cell, leads=(*cell.leads, name))
            elif not _DESCRIBES.search(name):
                yield cell


def _is_language_label(text: str) -> bool:
    return len(text) < 60 and label_topic(text) in CLAIMS


def _split_front_matter(text: str) -> tuple[str, str]:
    """The front matter and the body, each padded with empty lines so that it keeps its line numbers."""
    match = _FRONT_MATTER.match(text)
    if not match or not re.search(rf"^ *\{{*{_KEY}", match[1] or "", re.M):
        return "", text
    above = "\n" * text.count("\n", 0, match.start(1))
    return above + match[1], "\n" * match[0].count("\n") + text[match.end() :]


def _front_matter_facts(block: str) -> Iterator[Fact]:
    for key, value, line in _values(block):
        for item in re.split(r"[,;]", value):
            name = item.strip(" \t\n\"'[]")
            if name.lower() in {"multilingual", "mul"}:
                yield Fact("open_ended", line)
            elif key != "tags" and (code := common_language(name) or language_code(name)):
                yield Fact("claimed", line, code)


def _values(block: str) -> Iterator[tuple[str, str, int]]:
    """Each value under one of the keys, with that key and its line."""
    # PyYAML takes seconds over long or deeply nested blocks.
    if len(block) <= 20_000 and block.count("[") + block.count("{") <= 200:
        with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
            # Nodes, not objects: `no` stays text, and an alias is never expanded.
            return _parsed_values(yaml.compose(block, yaml.BaseLoader))
    return _scanned_values(block)  # a slip elsewhere in the block should not hide the languages


def _parsed_values(root: yaml.Node | None) -> Iterator[tuple[str, str, int]]:
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    entries = {key.value.lower(): node for key, node in pairs if isinstance(key, yaml.ScalarNode)}
    for key in _KEYS & entries.keys():
        node = entries[key]
        for item in set(node.value) if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(item, yaml.ScalarNode):
                yield key, item.value, item.start_mark.line + 1


def _scanned_values(block: str) -> Iterator[tuple[str, str, int]]:
    key = ""
    for number, line in enumerate(block.split("\n"), 1):
        if entry := re.match(_KEY, line):
            key = entry[1].lower()
            line = line[entry.end() :]
        if key in _KEYS:
            yield key, line.partition("#")[0].lstrip(" \t-"), number
