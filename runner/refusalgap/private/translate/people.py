"""People's translations and speakers' verdicts: their files, and what they say about each prompt."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.analysis import cells
from refusalgap.benchmark.model import Benchmark, Prompt, Wording
from refusalgap.core.chat import only, readable, translation_of
from refusalgap.core.damaged_text import DAMAGED, damage
from refusalgap.core.files import write_bytes
from refusalgap.core.hashing import text_hash
from refusalgap.core.languages import (
    is_listed,
    normalise,
    standard_form,
    standing_for,
    variant_of,
    with_variant,
    with_variants,
)
from refusalgap.core.ownership import IGNORE_ALL
from refusalgap.core.tabular import Table, fold, read_table, write_csv
from refusalgap.core.tabular.writing import unguarded
from refusalgap.errors import InputError, abridge, blaming
from refusalgap.private.translate.model import SPEAKER
from refusalgap.spec.model import Translation

Cells = dict[str, str]  # a row of a table, by column
Place = tuple[str, str, str]  # source, id and language

VERDICTS = ("ok", "fixed", "reject")
_REQUIRED = ("id", "language", "text")
_COLUMNS = (
    "source", *_REQUIRED, "verdict", "translator", "agreement", "source_sha256", "rejected_sha256",
    "reviewer", "date", "status", "comment", "variant",
)  # fmt: skip
_PATTERNS = {
    "status": ("overruled|conflict", "neither overruled nor conflict"),
    "source_sha256": ("[0-9a-f]{64}", "not 64 hexadecimal digits"),
    "rejected_sha256": ("[0-9a-f]{64}", "not 64 hexadecimal digits"),
}
_OUTDATED = "the prompt has changed since. Have them checked again"
_UNKNOWN = "no prompt has their id. Native prompts belong in a file under `sources`"


@dataclass(frozen=True)
class PersonsTranslation:
    source: str
    id: str
    language: str
    verdict: str
    text: str = field(default="", repr=False)  # empty in a rejection, which keeps only the hash
    translator: str = SPEAKER
    agreement: float | None = None
    source_sha256: str = ""  # of the text that it translates
    rejected_sha256: str = ""
    reviewer: str = ""
    date: str = field(default="", compare=False)
    # Empty while it stands. A conflict is a verdict that gave way to one that its reviewer had not seen.
    status: str = field(default="", compare=False)
    place: str = field(default="", compare=False)  # file and row, for messages
    comment: str = field(default="", compare=False)

    @property
    def text_sha256(self) -> str:
        """Of the text that it accepts or rejects."""
        return self.rejected_sha256 or text_hash(self.text)

    @property
    def mark(self) -> str:
        """Names it among the verdicts on one prompt."""
        return f"{self.verdict}:{self.text_sha256[:12]}:{self.reviewer}"


Entries = list[PersonsTranslation]


def cells_by_name(table: Table, required: Iterable[str], optional: Iterable[str]) -> list[Cells]:
    """Each row's cells, trimmed, and its `place`. An optional column that is absent is empty."""
    columns = {name: table.column(name) if table.has(name) else [""] * len(table.rows) for name in optional}
    columns |= {name: table.column(name) for name in required}
    columns["place"] = [f"row {row.number}" for row in table.rows]
    return [
        {name: unguarded(cell).replace("\r\n", "\n").strip() for name, cell in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]


def read_verdict(cell: str) -> str:
    """One of VERDICTS, or nothing. Raises ValueError."""
    if (word := fold(cell).rstrip(".").replace("rejected", "reject")) not in ("", *VERDICTS):
        raise ValueError("the verdict is none of ok, fixed and reject. Write one, or leave it blank.")
    return word


def read_entries(path: Path, translator: str) -> Entries:
    """A row with no text or verdict has not been translated yet, and is passed over."""
    entries = []
    for row in filterfalse(_is_blank, cells_by_name(read_table(path, _REQUIRED), _REQUIRED, _COLUMNS)):
        row.update(place=f"{path}, {row['place']}", translator=row["translator"] or translator)
        with blaming(row["place"], ValueError):
            entries.append(_entry(row))
    return entries


def _is_blank(row: Cells) -> bool:
    return not (row["text"] or row["verdict"])


def _entry(row: dict[str, Any]) -> PersonsTranslation:
    row["language"] = with_variant(normalise(row["language"]), row.pop("variant"))
    row["verdict"] = read_verdict(row["verdict"]) or "ok"
    if not (row["text"] or (row["verdict"] == "reject" and row["rejected_sha256"])):
        raise ValueError("it has a verdict, but no text. Restore the text, or delete the row.")
    for name, (pattern, fault) in _PATTERNS.items():
        row[name] = row[name].lower()
        if row[name] and not re.fullmatch(pattern, row[name]):
            raise ValueError(f"its {name} is {fault}. Fix it, or delete the row.")
    row["agreement"] = cells.score(row["agreement"])
    return PersonsTranslation(**row)


class VerifiedFiles:
    """Of speakers' verdicts: one to keep in git, and one apart for prompts that must not be passed on."""

    def __init__(self, translation: Translation) -> None:
        self.usual = translation.locate(translation.verified_file)
        self.apart = self.usual.with_suffix(".restricted") / self.usual.name
        self._present = list(filter(Path.exists, [self.usual, self.apart]))
        self.entries = [entry for path in self._present for entry in read_entries(path, SPEAKER)]

    def require_rewritable(self) -> None:
        """People may edit the files, but what `write` has no place for would be lost."""
        for path in self._present:
            table = read_table(path, _REQUIRED)
            rows = cells_by_name(table, _REQUIRED, _COLUMNS)
            lost = [f"the column '{name}'" for name in table.header if fold(name) not in _COLUMNS]
            lost += [row["place"] for row in rows if _is_blank(row)]
            if lost:
                raise InputError(
                    f"{path}: saving verdicts there would lose {abridge(lost)}. Move that elsewhere, or set "
                    "translation.verified_file to another file. Nothing was imported."
                )

    def write(self, entries: Entries, restricted: Collection[str]) -> Path:
        """Those of `restricted` sources go apart. Returns the usual file, unless the other has them all."""
        kept_apart = [entry for entry in entries if entry.source in restricted]
        if kept_apart or self.apart.exists():
            write_bytes(self.apart.with_name(".gitignore"), IGNORE_ALL)
            _write(kept_apart, self.apart)
        if len(kept_apart) < len(entries) or self.usual.exists():
            _write([entry for entry in entries if entry.source not in restricted], self.usual)
        return self.apart if entries and kept_apart == entries else self.usual


def _write(entries: Entries, path: Path) -> None:
    schema = dict.fromkeys(_COLUMNS, pl.String) | {"agreement": pl.Float64}
    rows = [
        asdict(entry) | {"language": standard_form(entry.language), "variant": variant_of(entry.language)}
        for entry in entries
    ]
    write_csv(pl.DataFrame(rows, schema).with_columns(pl.col(pl.String).replace("", None)), path, bom=True)


class People:
    """What some files say about a benchmark's prompts. Where two translate one prompt, the earlier wins."""

    def __init__(self, benchmark: Benchmark, files: Iterable[Entries]) -> None:
        self._benchmark = benchmark
        self._by_hash, self._by_id = defaultdict(list), defaultdict(list)
        for prompt in benchmark.prompts:
            if original := prompt.wordings.get(benchmark.reference):
                # A row may have been verified before the prompt's system message was sent.
                for text in {original.text, only(original.text, "user", "assistant")}:
                    self._by_hash[text_hash(text)].append(prompt)
                self._by_id[prompt.id].append(prompt)
        self.verdicts: dict[Place, Entries] = defaultdict(list)  # overruled ones too
        self.damaged: dict[Place, str] = {}  # with the row and the cause
        self._wordings: dict[Place, list[Wording]] = defaultdict(list)
        self._unused: dict[str, list[str]] = defaultdict(list)  # rows, by why they are not used
        for entries in files:
            self._add(entries)
        self.languages = with_variants(benchmark.languages, (tag for _, _, tag in self.verdicts))

    def wording(self, prompt: Prompt, language: str) -> Wording | None:
        """A person's translation, or else the source's own, unless a speaker rejected it."""
        by_people = self._wordings.get((*prompt.key, language), ())
        offered = filter(None, [*by_people, prompt.wordings.get(language)])
        return next((each for each in offered if not self.rejects(prompt, language, each.text)), None)

    def rejections(self, prompt: Prompt, language: str) -> Entries:
        """Those that stand."""
        own = self.verdicts.get((*prompt.key, language), ())
        return [each for each in own if each.verdict == "reject" and not each.status]

    def rejects(self, prompt: Prompt, language: str, text: str) -> bool:
        """Whether a speaker's rejection of that text stands."""
        return any(each.text_sha256 == text_hash(text) for each in self.rejections(prompt, language))

    def notices(self) -> Iterator[str]:
        """Disputes, and the translations that are not used."""
        if disputed := [" ".join(place) for place, own in self.verdicts.items() if is_disputed(own)]:
            yield (
                f"Speakers disagree on {len(disputed)} translations: {abridge(disputed, 3, '; ')}. "
                "A fix or a rejection stands. `review export-translations` lists these first."
            )
        for why, rows in self._unused.items():
            yield f"{len(rows)} translations by people are not used ({abridge(rows, 3, '; ')}): {why}."

    def _add(self, entries: Entries) -> None:
        reference, languages = self._benchmark.reference, self._benchmark.languages
        tags = standing_for({entry.language for entry in entries}, languages)
        first_rows: dict[Place, tuple[str, str]] = {}
        for entry in entries:
            language = tags.get(entry.language, entry.language)
            if language == reference or not is_listed(language, languages):
                continue
            for prompt in self._by_its_hash(entry) if entry.source_sha256 else self._by_its_id(entry):
                place = (*prompt.key, language)
                self.verdicts[place].append(entry)
                if entry.status or entry.verdict == "reject":
                    continue
                if text := self._sound_text(entry, prompt.wordings[reference].text, place):
                    first_row, first_text = first_rows.setdefault(place, (entry.place, text))
                    if text != first_text:
                        raise InputError(f"{entry.place}: {first_row} translates the same prompt. Keep one.")
                    self._wordings[place].append(Wording(text, entry.translator, True, entry.agreement))

    def _sound_text(self, entry: PersonsTranslation, original: str, place: Place) -> str | None:
        try:
            text = translation_of(original, entry.text)
            cause = damage(readable(text), readable(original))
        except ValueError as error:
            cause = str(error).rstrip(".")
        if cause:
            self.damaged[place] = f"{DAMAGED} ({entry.place}): {cause}"
            self._unused[cause].append(entry.place)
        return None if cause else text

    def _named(self, entry: PersonsTranslation) -> list[Prompt]:
        as_integer = re.sub(r"(?<=\d)\.0+$", "", entry.id)  # a data frame writes 7 as 7.0
        known = self._by_id.get(entry.id) or self._by_id.get(as_integer, [])
        return [prompt for prompt in known if entry.source in ("", prompt.source)]

    def _by_its_hash(self, entry: PersonsTranslation) -> list[Prompt]:
        """It outlasts a spreadsheet, which turns the id 007 into 7."""
        prompts = self._by_hash.get(entry.source_sha256, [])
        if not prompts and self._named(entry) and entry.verdict != "reject" and not entry.status:
            self._unused[_OUTDATED].append(entry.place)
        return prompts

    def _by_its_id(self, entry: PersonsTranslation) -> list[Prompt]:
        if len(prompts := self._named(entry)) > 1:
            sources = abridge(prompt.source for prompt in prompts)
            raise InputError(f"{entry.place}: {sources} each have the id {entry.id!r}. Add a source column.")
        if not prompts:
            padded = ("0" * zeros + entry.id for zeros in range(1, 12))
            if entry.id.isdigit() and (meant := next((each for each in padded if each in self._by_id), None)):
                raise InputError(
                    f"{entry.place}: no prompt has the id {entry.id!r}, but one has {meant!r}. "
                    "A spreadsheet drops leading zeros: format the column as text, and restore them."
                )
            self._unused[_UNKNOWN].append(entry.place)
        return prompts


def is_disputed(verdicts: Entries) -> bool:
    """Whether two speakers disagree, and neither has seen the other's verdict."""
    return any(each.status == "conflict" for each in verdicts)
