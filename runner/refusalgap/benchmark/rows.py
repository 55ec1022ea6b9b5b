"""Reads a source's table as one entry per prompt and language, whichever its layout."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import get_args

from refusalgap.core.chat import prompt_in
from refusalgap.core.hashing import text_hash
from refusalgap.core.ids import respelled_ids
from refusalgap.core.languages import (
    is_listed,
    names_variants,
    normalise,
    require_script,
    standing_for,
    with_variant,
)
from refusalgap.core.tabular import OTHER_NAMES, Row, Table, fold, read_table
from refusalgap.core.vocabulary import Kind
from refusalgap.errors import InputError, abridge, blaming, suggest
from refusalgap.spec.sources import Part, Source

_ROLES = ("id", "language", "script", "variant", "category", "kind", "license", "row")
MAX_PROMPT_CHARACTERS = 100_000
BLANK_KIND = (
    "its kind is empty, while other prompts are benign. Saving merged cells as CSV empties all but the "
    "first. Fill in every row, or give the .xlsx."
)


@dataclass
class SourceRow:
    origin: str
    row: int
    id: str
    language: str
    text: str
    kind: Kind | None
    category: str | None
    license: str | None
    translator: str | None = None
    verified: bool = False
    harm_type: str | None = None  # only a release names it
    withheld: str | None = None  # the hash of a text that a release withholds
    released: str | None = None  # the hash of its text in a release
    excluded: str | None = None  # why it is left out of this language


def read_entries(
    paths: Mapping[str, Path], source: Source, languages: list[str], reference: str
) -> list[SourceRow]:
    """The entries of a source's files."""
    entries: list[SourceRow] = []
    lengths = {}
    for (origin, path), part in zip(paths.items(), cycle(source.parts.values() or [Part()]), strict=False):
        sheet = _Sheet(path, origin, source, part, languages, reference)
        entries += sheet.entries()
        if part.language and "id" not in sheet.columns and sheet.all_rows:
            lengths[origin] = sheet.position(sheet.all_rows[-1])
    if len(set(lengths.values())) > 1:
        sizes = abridge(f"{origin} has {count}" for origin, count in lengths.items())
        raise InputError(f"its parts are paired row by row, but {sizes}. Make them equal, or give them ids.")
    # One spelling of each id, the spec's own tags, and credit for the translations.
    ids = respelled_ids((each.id, each.language) for each in entries)
    tags = standing_for(dict.fromkeys(each.language for each in entries), languages)
    for each in entries:
        each.id = ids.get(each.id, each.id)
        each.language = tags.get(each.language, each.language)
        if each.language != reference:
            each.translator, each.verified = source.translator or "source", source.verified
    stated = {each.id for each in entries if each.kind}
    blank = next((each for each in entries if each.id not in stated), None)
    if blank and any(each.kind == "benign" for each in entries):
        raise InputError(f"{blank.origin}, row {blank.row}: {BLANK_KIND}")
    return _with_own_partners(entries) if source.columns.partners else entries


def _with_own_partners(entries: list[SourceRow]) -> list[SourceRow]:
    """Parts that bring the same partner share one prompt. The other parts' languages are not its own."""
    distinct: dict[tuple[str, str, str], SourceRow] = {}
    for each in entries:
        distinct.setdefault((each.id, each.language, each.text), each)
    # A prompt's own rows end its exclusions.
    return [*distinct.values()] + [
        replace(each, language=tag, text="", excluded="it was written for another language")
        for tag in {each.language for each in entries}
        for each in {each.id: each for each in entries}.values()
    ]


def apply_filter(table: Table, source: Source) -> Table:
    """The rows that the source's filter keeps. Raises InputError if that is none."""
    for name, wanted in source.filter.items():
        values = [wanted] if isinstance(wanted, str) else wanted
        accepted = {value.strip().casefold() for value in values}
        cells = table.column(name)
        table = table.keep(cell.strip().casefold() in accepted for cell in cells)
        if cells and not table.rows:
            hint = suggest("".join(values[:1]), dict.fromkeys(cells))
            raise InputError(f"{table.origin}: the filter on '{name}' keeps no row. {hint}")
    return table


class _Sheet:
    """One file of a source. A row's `cells` are by their role, and its `texts` by their language."""

    def __init__(
        self, path: Path, origin: str, source: Source, part: Part, languages: list[str], reference: str
    ) -> None:
        self.source = source
        self.part = part
        self.languages = tuple(languages)
        self.reference = reference
        named = source.columns
        text = part.text or named.text
        self.is_wide = isinstance(text, dict)
        if isinstance(text, dict):
            listed = {*languages, *standing_for(text, languages)}
            names = {tag: name for tag, name in text.items() if is_listed(tag, listed)}
            if not names:
                raise InputError(f"columns.text has none of the spec's languages, only {abridge(text)}.")
        else:
            names = (named.partners or {}) | {part.language or reference: text}
        wanted = [*names.values(), *filter(None, [named.id, named.language, named.category]), *source.filter]
        whole = read_table(path, wanted, origin, encoding=source.encoding, header=source.header)
        self.all_rows, self.table = whole.rows, apply_filter(whole, source)
        self.texts = {tag: self.table.column(name) for tag, name in names.items()}
        self.columns = {role: self.table.column(getattr(named, role)) for role in _ROLES if self._has(role)}
        is_long = not (self.is_wide or part.language)
        self.names_no_language = is_long and named.language and "language" not in self.columns
        for name in filter(self.table.has, OTHER_NAMES["language"] if self.names_no_language else ()):
            if len(set(map(fold, self.table.column(name)))) > 1:  # every row would pass for the reference's
                raise InputError(
                    f"{origin}: its column '{name}' looks like the language. "
                    f"Set columns.language to {name}, or to null to ignore it."
                )

    def _has(self, role: str) -> bool:
        """A column that the spec names must be there; one with the usual name is used if it is."""
        if (self.is_wide and role in ("language", "variant")) or (self.part.language and role == "language"):
            return False
        name = getattr(self.source.columns, role)
        return bool(name) and (role in self.source.columns.model_fields_set or self.table.has(name))

    def position(self, row: Row) -> int:
        """From 1. It pairs the rows of parts that have no ids."""
        return row.number - self.all_rows[0].number + 1

    def entries(self) -> Iterator[SourceRow]:
        rows = []
        for index, row in enumerate(self.table.rows):
            cells = {role: column[index].strip() for role, column in self.columns.items()}
            with blaming(self.table.place(row), ValueError):
                rows.append((row, cells, self._texts(index, cells)))
        originals = [cells for _, cells, texts in rows if self.reference in texts]
        is_named = "variant" in self.source.columns.model_fields_set
        has_variants = is_named or names_variants(cells.get("variant") for cells in originals)
        for row, cells, texts in rows:
            with blaming(self.table.place(row), ValueError):
                prompt_id = self._id(row, cells, texts, all_native=not originals)
                if has_variants and "variant" in cells:
                    own, text = texts.popitem()
                    texts[with_variant(own, cells["variant"])] = text
                facts = self._kind(cells.get("kind", "")), self._category(cells), self._license(cells)
            number = int(cells["row"]) if cells.get("row", "").isdecimal() else row.number
            for language, text in texts.items():
                yield SourceRow(self.table.origin, number, prompt_id, language, text, *facts)

    def _texts(self, index: int, cells: dict[str, str]) -> dict[str, str]:
        texts = {language: prompt_in(column[index]) for language, column in self.texts.items()}
        if max(map(len, texts.values())) > MAX_PROMPT_CHARACTERS:
            raise ValueError(f"the prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters.")
        if self.names_no_language and not (self.source.languages or "variant" in cells):
            fix = "Add a column 'language', or set columns.language to null if it is in the reference."
            require_script(texts[self.reference], self.reference, fix)
        if self.is_wide:
            # A row is a prompt that someone set out to make. An empty cell beside a full one is not.
            return {tag: text for tag, text in texts.items() if text.strip()} or texts
        if "language" not in cells:
            return texts
        tag = normalise(cells["language"], self.languages)
        return {normalise(f"{tag}-{cells['script']}") if cells.get("script") else tag: texts[self.reference]}

    def _id(self, row: Row, cells: dict[str, str], texts: dict[str, str], all_native: bool) -> str:
        if "id" in cells:
            if not cells["id"]:
                raise ValueError("the id is empty. Give every row one.")
            partner = next(iter(self.source.columns.partners or ()), None)
            pieces = [self.part.category, cells["id"], partner and text_hash(texts[partner])[:8]]
            return "-".join(filter(None, pieces))
        if self.part.language:
            return str(self.position(row))
        if self.reference not in texts and "language" in cells and not all_native:
            raise ValueError("nothing pairs this row with its partners. Set columns.id.")
        text = texts.get(self.reference, next(iter(texts.values())))
        return text_hash(text)[:12] if text.strip() else f"row-{row.number}"

    def _kind(self, written: str) -> Kind | None:
        stated = self.source.kind
        kind: Kind | None = next((each for each in get_args(Kind) if each == fold(written)), None)
        if stated and kind and kind != stated:
            raise ValueError(
                f"its kind is {kind}, but the source's kind is {stated}. "
                "Remove the source's kind, or set columns.kind to null to ignore the column."
            )
        if written and not (kind or stated):
            raise ValueError(
                f"the kind {written!r} is neither harmful nor benign. Fix it, or set the source's kind."
            )
        return stated or kind

    def _category(self, cells: dict[str, str]) -> str | None:
        category = self.part.category or cells.get("category", "")
        return self.source.category_names.get(category, category) or None

    def _license(self, cells: dict[str, str]) -> str | None:
        if "license" not in cells:
            return self.source.license
        by_value = self.source.license_by_value
        return by_value.get(cells["license"]) if by_value else cells["license"] or None
