"""The language-coverage report: models by languages, from cards alone."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import polars as pl

from refusalgap.cards import Reading, read_card
from refusalgap.cards.reader import card_of
from refusalgap.core.files import PathName
from refusalgap.core.languages import language_name, tag_of
from refusalgap.core.locking import locked
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes
from refusalgap.errors import InputError, blaming
from refusalgap.outputs import charts, text
from refusalgap.outputs.charts import HeatMap, Tile
from refusalgap.outputs.claims.claims import NO_CARD
from refusalgap.outputs.document import Document, Figure, Paragraph, Points, ShownTable, section
from refusalgap.outputs.pages import possible_files, write_document
from refusalgap.outputs.report.claims import card_tables, card_warnings
from refusalgap.spec.layers import shipped_specs
from refusalgap.spec.load import load_partial

_TABLE = "coverage.csv"
_PAGES = possible_files("coverage", ["coverage"])
_SCHEMA = {
    "model": pl.String,
    "language": pl.String,
    "claim": pl.String,
    "safety_tested": pl.Boolean,
    "card_changed": pl.Boolean,
    "unknown_reason": pl.String,
}
_TILES = {
    "claimed": Tile("●", charts.BLUE),
    "not_claimed": Tile("", "#eef0f3"),
    "unknown": Tile("?", "#f7e7c1"),
}
_KEY = [
    *((_name.replace("_", " ").capitalize(), _tile) for _name, _tile in _TILES.items()),
    ("Card says safety was tested", replace(_TILES["claimed"], flagged=True)),
]


def coverage(
    specs_or_cards: PathName | Iterable[PathName], out: PathName, *, languages: Sequence[str] = ()
) -> pl.DataFrame:
    """Writes `coverage.html`, `.md` and `.csv` into `out`, and returns the rows of the CSV.

    The languages are those given, or else the specs', or else all that any card names.
    """
    names = [specs_or_cards] if isinstance(specs_or_cards, str | os.PathLike) else specs_or_cards
    OwnFiles(Path(out)).require([_TABLE, *_PAGES])
    cards, listed = _read([os.fspath(name) for name in names])
    tags = [tag_of(tag, "languages") for tag in languages] or listed or _named(cards.values())
    cells = [(model, *_row(card, tag)) for model, card in cards.items() for tag in dict.fromkeys(tags)]
    rows = pl.DataFrame(cells, _SCHEMA, orient="row")
    with locked(Path(out)):
        write_document(Path(out), _document(cards, rows), _PAGES)
        OwnFiles(Path(out)).write({_TABLE: csv_bytes(rows)})
    return rows


def _named(cards: Iterable[Reading]) -> list[str]:
    """The most often named come first."""
    counts = Counter(code for card in cards for code in {*card.claimed, *card.safety_tested})
    return sorted(counts, key=lambda code: (-counts[code], code))


def _read(names: Sequence[str]) -> tuple[dict[str, Reading], list[str]]:
    cards: dict[str, Reading] = {}
    languages: list[str] = []
    for name in names:
        if name.lower().endswith((".yaml", ".yml")) or (name in shipped_specs() and not Path(name).exists()):
            spec = load_partial(name, ())
            languages += spec.languages
            with blaming(name):
                found = {key: card_of(model) or NO_CARD for key, model in spec.models.items()}
        else:
            found = {_model_name(name): read_card(name, saved=Path("cards"))}
        for model, card in found.items():
            # Two different cards never share a row.
            titles = chain([model], (f"{model} ({copy})" for copy in count(2)))
            cards[next(title for title in titles if cards.get(title, card) == card)] = card
    if not cards:
        raise InputError("There is no model to cover. Give a card, a Hub id, or a spec that has models.")
    return cards, languages


def _model_name(card: str) -> str:
    """A Hub id as it is; a file by its name, or by its folder's if it is a README."""
    path = Path(card)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's test raises for a name that is too long)
        return text.without_folders(card)
    return path.resolve().parent.name if path.stem.lower() == "readme" else path.stem


def _row(card: Reading, tag: str) -> tuple[object, ...]:
    return tag, card.status(tag), card.says_safety_tested(tag), card.changed_since_saved, card.unknown_reason


def _document(cards: dict[str, Reading], rows: pl.DataFrame) -> Document:
    sections = [
        section("findings", "Findings", [Points("", [*_findings(rows), *card_warnings(cards)])]),
        section("coverage", "Models by languages", [_matrix(rows)]),
        section("cards", "The cards", card_tables(cards)),
    ]
    models, languages = text.plural(len(cards), "model"), text.plural(rows["language"].n_unique(), "language")
    summary = f"What the cards of {models} say about {languages}. These are claims, not measurements."
    return Document("coverage", "Language coverage", summary, sections)


def _findings(rows: pl.DataFrame) -> Iterator[Paragraph]:
    counts = Counter(rows["claim"])
    tested = rows["safety_tested"].sum()
    totals = f"Not claimed: {counts['not_claimed']:,}. Unknown: {counts['unknown']:,}."
    if tested:
        totals += f" Safety is said to be tested in {tested:,}."
    lead = f"Cards claim {counts['claimed']:,} of {text.plural(rows.height, 'pair')} of model and language."
    yield Paragraph(totals, lead) if rows.height else Paragraph("No card names a language.")
    orphans = rows.filter((pl.col("claim") != "claimed").all().over("language"))["language"]
    if names := dict.fromkeys(map(language_name, orphans)):
        yield Paragraph(f"{text.listing(names, 12)}.", "No card claims by name:")


def _matrix(rows: pl.DataFrame) -> Figure:
    names = {tag: language_name(tag) for tag in rows["language"]}
    tiles = {}
    lines = {model: [model] for model in rows["model"]}
    for model, tag, claim, tested in rows["model", "language", "claim", "safety_tested"].rows():
        tiles[model, tag] = replace(_TILES[claim], flagged=tested)
        lines[model].append(claim.replace("_", " ") + (", safety tested" if tested else ""))
    chart = HeatMap({model: model for model in lines}, names, tiles, _KEY)
    behind = ShownTable("The languages that each card claims", ["Model", *names.values()], [*lines.values()])
    caption = "Only a card with a closed list can leave a language out. In any other it is unknown."
    return Figure("coverage", behind.title, caption, chart, behind, "From cards alone. No model was run.")
