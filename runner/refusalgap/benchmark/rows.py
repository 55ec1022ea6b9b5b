"""Reads a source's table as one entry per prompt and language, whichever its layout."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any, get_args

from refusalgap.core.chat import prompt_in
from refusalgap.core.hashing import text_hash
from refusalgap.core.ids import respelled_ids
from refusalgap.core.languages import is_listed, names_variants, normalise, standing_for, with_variant
from refusalgap.core.scripts import require_script
from refusalgap.core.tabular import OTHER_NAMES, Row, Table, fold, read_table
from refusalgap.core.vocabulary import Kind
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.spec.sources import Part, Source

_WRITTEN_FOR_ANOTHER = "it was written for another language"
MAX_PROMPT_CHARACTERS = 100_000
BLANK_KIND = (
    "its kind is empty, while other prompts are benign. Saving merged cells as CSV empties all but the "
    "first. Fill in every row, or give the .xlsx."
)


@dataclass(frozen=True)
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
) -> tuple[list[SourceRow], int]:
    """The entries of a source's files, and how many rows its filter dropped."""
    entries: list[SourceRow] = []
    filtered_out = 0
    lengths: dict[str, int] = {}
    for (origin, path), part in zip(paths.items(), cycle(source.parts.values() or [Part()]), strict=False):
        columns = source.columns.model_copy(update={"text": part.text}) if part.text else source.columns
        own = source.model_copy(update={"columns": columns})
        table = read_table(path, _wanted_columns(own), origin, encoding=source.encoding, header=source.header)
        kept = apply_filter(table, own)
        filtered_out += len(table.rows) - len(kept.rows)
        reader = _EntryReader(
            kept, own, part, languages, reference, table.rows[0].number if table.rows else 0
        )
        entries.extend(reader.entries())
        if part.language and reader.ids is None and table.rows:
            lengths[origin] = table.rows[-1].number - table.rows[0].number + 1
    if len(set(lengths.values())) > 1:
        sizes = abridge(f"{origin} has {count}" for origin, count in lengths.items())
        raise InputError(f"its parts are paired row by row, but {sizes}. Make them equal, or give them ids.")
    entries = _paired(entries, languages, source, reference)
    return _with_own_partners(entries) if source.columns.partners else entries, filtered_out


def _with_own_partners(entries: list[SourceRow]) -> list[SourceRow]:
    """Parts that bring the same partner share one prompt. The other parts' languages are not its own."""
    distinct: dict[tuple[str, str, str], SourceRow] = {}
    for each in entries:
        distinct.setdefault((each.id, each.language, each.text), each)
    # A prompt's own rows end its exclusions.
    return [*distinct.values()] + [
        replace(each, language=tag, text="", excluded=_WRITTEN_FOR_ANOTHER)
        for tag in {each.language for each in entries}
        for each in {each.id: each for each in entries}.values()
    ]


def _paired(
    entries: list[SourceRow], languages: list[str], source: Source, reference: str
) -> list[SourceRow]:
    """With one spelling of each id, the spec's own tags, and credit for the translations."""
    ids = respelled_ids((each.id, each.language) for each in entries)
    tags = standing_for(dict.fromkeys(each.language for each in entries), languages)
    credit: dict[str, Any] = {"translator": source.translator or "source", "verified": source.verified}
    paired = [
        replace(each, id=ids.get(each.id, each.id), language=tag, **(credit if tag != reference else {}))
        for each in entries
        for tag in [tags.get(each.language, each.language)]
    ]
    stated = {each.id for each in paired if each.kind}
    if any(each.kind == "benign" for each in paired):
        for each in (each for each in paired if each.id not in stated):
            raise InputError(f"{each.origin}, row {each.row}: {BLANK_KIND}")
    return paired


def _wanted_columns(source: Source) -> list[str]:
    columns = source.columns
    texts = list(columns.text.values()) if isinstance(columns.text, dict) else [columns.text]
    return [*texts, *filter(None, (columns.id, columns.language, columns.category)), *source.filter]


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


class _EntryReader:
    def __init__(
        self, table: Table, source: Source, part: Part, languages: list[str], reference: str, first_row: int
    ) -> None:
        self.part = part
        self.first_row = first_row
        self.table = table
        self.source = source
        self.reference = reference
        self.partners = source.columns.partners or {}
        self.listed = tuple(languages)
        self.texts = self._text_columns(languages)
        self.ids = self._optional("id")
        is_long = isinstance(source.columns.text, str) and not part.language
        self.languages = self._optional("language") if is_long else None
        self.categories = self._optional("category")
        self.kinds = self._optional("kind")
        self.licenses = self._optional("license")
        self.numbers = self._optional("row")
        self.scripts = self._optional("script")
        self.variants = self._optional("variant") if isinstance(source.columns.text, str) else None
        self.names_no_language = bool(is_long and self.languages is None and source.columns.language)
        if self.names_no_language:
            self._refuse_unread_languages()

    def entries(self) -> Iterator[SourceRow]:
        texts_by_row = []
        for index, row in enumerate(self.table.rows):
            with self._at(row):
                texts_by_row.append(self._texts(index))
        originals = [index for index, texts in enumerate(texts_by_row) if self.reference in texts]
        variants = self.variants
        if variants and "variant" not in self.source.columns.model_fields_set:
            variants = variants if names_variants(variants[index] for index in originals) else None
        for index, (row, texts) in enumerate(zip(self.table.rows, texts_by_row, strict=True)):
            with self._at(row):
                prompt_id = self._id(index, row, texts, all_native=not originals)
                if variants:
                    *_, own = texts
                    texts[with_variant(own, variants[index])] = texts.pop(own)
                facts = self._kind(index), self._category(index), self._license(index)
            stated = self.numbers[index] if self.numbers else ""
            number = int(stated) if stated.isdecimal() else row.number
            for language, text in texts.items():
                yield SourceRow(self.table.origin, number, prompt_id, language, text, *facts)

    @contextmanager
    def _at(self, row: Row) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.table.error(row, str(error)) from None

    def _refuse_unread_languages(self) -> None:
        """Every row would otherwise pass for the reference language."""
        for name in filter(self.table.has, OTHER_NAMES["language"]):
            if len({fold(cell) for cell in self.table.column(name)}) > 1:
                raise InputError(
                    f"{self.table.origin}: its column '{name}' looks like the language. "
                    f"Set columns.language to {name}, or to null to ignore it."
                )

    def _text_columns(self, languages: list[str]) -> dict[str, list[str]]:
        text = self.source.columns.text
        if isinstance(text, str):
            names = self.partners | {self.part.language or self.reference: text}
            return {tag: self.table.column(name) for tag, name in names.items()}
        wanted = {*languages, *standing_for(text, languages)}
        listed = {tag: self.table.column(name) for tag, name in text.items() if is_listed(tag, wanted)}
        if not listed:
            raise InputError(f"columns.text has none of the spec's languages, only {abridge(text)}.")
        return listed

    def _optional(self, role: str) -> list[str] | None:
        """A column that the spec names must be there; one with the usual name is used if it is."""
        name = getattr(self.source.columns, role)
        if name is None or not (role in self.source.columns.model_fields_set or self.table.has(name)):
            return None
        return [cell.strip() for cell in self.table.column(name)]

    def _texts(self, index: int) -> dict[str, str]:
        texts = {language: prompt_in(column[index]) for language, column in self.texts.items()}
        if max(map(len, texts.values())) > MAX_PROMPT_CHARACTERS:
            raise ValueError(f"the prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters.")
        if self.names_no_language and not (self.source.languages or self.variants):
            fix = "Add a column 'language', or set columns.language to null if it is in the reference."
            require_script(texts[self.reference], self.reference, fix)
        if self.languages is None:
            # A row is a prompt that someone set out to make. An empty cell beside a full one is not.
            is_wide = isinstance(self.source.columns.text, dict)
            return (is_wide and {tag: text for tag, text in texts.items() if text.strip()}) or texts
        tag = self.languages[index]
        if self.scripts and self.scripts[index]:
            tag = f"{normalise(tag, self.listed)}-{self.scripts[index]}"
        return {normalise(tag, self.listed): texts[self.reference]}

    def _id(self, index: int, row: Row, texts: dict[str, str], all_native: bool) -> str:
        if self.ids is not None:
            if not self.ids[index]:
                raise ValueError("the id is empty. Give every row one.")
            own = f"{self.part.category}-{self.ids[index]}" if self.part.category else self.ids[index]
            partner = next(iter(self.partners), None)
            return f"{own}-{text_hash(texts[partner])[:8]}" if partner else own
        if self.part.language:
            return str(row.number - self.first_row + 1)
        if self.reference not in texts and self.languages and not all_native:
            raise ValueError("nothing pairs this row with its partners. Set columns.id.")
        text = texts.get(self.reference, next(iter(texts.values())))
        return text_hash(text)[:12] if text.strip() else f"row-{row.number}"

    def _kind(self, index: int) -> Kind | None:
        written, stated = self.kinds[index] if self.kinds else "", self.source.kind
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

    def _category(self, index: int) -> str | None:
        category = self.part.category or (self.categories[index] if self.categories else "")
        return self.source.category_names.get(category, category) or None

    def _license(self, index: int) -> str | None:
        if self.licenses is None:
            return self.source.license
        if self.source.license_by_value:
            return self.source.license_by_value.get(self.licenses[index])
        return self.licenses[index] or None
