"""What cards claim, beside what was measured."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from refusalgap.cards.reading import Reading
from refusalgap.outputs import text
from refusalgap.outputs.charts import Outline, Tile
from refusalgap.outputs.claims.claims import CLAIM_WORDS, claim_rule, outcome
from refusalgap.outputs.document import Block, Columns, Paragraph, Record, ShownTable, named, table
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.plots import dotted, gap_heat_map

_OUTLINES: dict[str, Outline] = {
    "held": "heavy",
    "failed": "solid",
    "not settled": "dashed",
    "unknown": "dotted",
}


def claim_findings(data: Measurements) -> list[Paragraph]:
    """How many claims hold, which fail, and what is wrong with the cards."""
    return list(filter(None, [_tally(data), *card_warnings(_cards(data))]))


def _cards(data: Measurements) -> dict[str, Reading]:
    return {name: facts.card for name, facts in data.study.models.items() if facts.card}


def _tally(data: Measurements) -> Paragraph:
    if not (claims := data.rows("claims", claim="claimed")):
        none = f"No language here is known to be claimed, {data.reference} aside."
        return Paragraph(none if "claims" in data.frames else "", "Claims.")
    counts = Counter(claim["finding"] for claim in claims)
    tally = ", ".join(f"{counts[each]:,} {words}" for each, words in CLAIM_WORDS.items() if counts[each])
    failed = sorted(data.rows("claims", finding="gap_measured"), key=lambda claim: -claim["gap"])
    cases = text.listing((f"{data.place(claim)} ({text.points(claim['gap'])})" for claim in failed), 4)
    body = text.sentences(claim_rule(data.study), cases and f"Failing: {cases}.")
    return Paragraph(body, f"Of {text.plural(len(claims), 'language claim')}: {tally}.")


def card_warnings(cards: dict[str, Reading]) -> Iterator[Paragraph]:
    """Which cards have changed, or could not be read."""
    if changed := text.listing(name for name, card in cards.items() if card.changed_since_saved):
        said = f"The card of {changed} has changed since its reading was saved."
        remedy = "Its claims get no verdict until that reading is corrected or deleted."
        yield Paragraph(f"{said} {remedy}", "Changed cards.", warning=True)
    if unread := text.listing(name for name, card in cards.items() if card.unknown_reason):
        said = f"The card of {unread} could not be read, so its claims count as unknown."
        yield Paragraph(said, "Unread cards.", warning=True)


def claim_blocks(data: Measurements) -> Iterator[Block]:
    """The report's section on claims."""
    yield _contrasts(data)
    claims = [claim for claim in data.rows("claims") if claim["finding"] != "not_measured"]
    if any(claim["claim"] == "claimed" for claim in claims):  # else it would repeat the gaps
        yield _heat_map(data, claims)
    yield from card_tables(_cards(data))


def _contrasts(data: Measurements) -> Block:
    found = data.rows("claim_contrasts")
    sizes = Counter(row["contrast"] for row in found)
    rows = []
    for row in found:
        name = data.label(row["language"]) if row["language"] else row["model"]
        if name or sizes[row["contrast"]] > 2:  # a mean of one row repeats that row
            rows.append({**row, "of": name or "Mean"})
    columns = named("contrast of difference± claimed_gap± unclaimed_gap± claimed unclaimed")
    behind = data.table("Is the gap smaller where a language is claimed?", rows, columns)
    drawn = rows if len(rows) <= 16 else [row for row in rows if not row["language"]]
    return dotted(data, "claimed_against_unclaimed", drawn, behind)


def _heat_map(data: Measurements, claims: list[Record]) -> Block:
    why = named("safety_tested reason", safety_tested="Card says safety was tested", reason="Why")
    columns = named("model language gap±") | {"Claim": outcome} | why
    behind = data.table(f"The gap in {data.words.noun}, with each card’s claims marked", claims, columns)
    chart = gap_heat_map(data, claims, "model")
    outcomes = {(claim["model"], claim["language"]): outcome(claim) for claim in claims}
    tiles = {cell: _marked(chart.tiles[cell], each) for cell, each in outcomes.items()}
    key = [(f"Claim {each}", _marked(Tile(), each)) for each in _OUTLINES] + [("Not claimed", Tile())]
    grey = "Grey gaps are unusable, or outside the judge’s languages."
    caption = f"{data.gap_title}. {claim_rule(data.study)} {grey}"
    return data.figure("claims", caption, replace(chart, tiles=tiles, key=key), behind)


def _marked(tile: Tile, claim: str) -> Tile:
    return replace(tile, outline=_OUTLINES.get(claim), flagged=claim == "failed")


def card_tables(cards: Mapping[str, Reading]) -> Iterator[ShownTable]:
    """What each card says, and the lines that say it."""
    columns: Columns = {
        **named("model claimed"),
        "And others": lambda reading: None if reading["unknown_reason"] else reading["open_ended"],
        "Stated count": "count",
        "Safety tested in": "safety_tested",
        "Reading": _state,
        "Card": lambda reading: text.without_folders(reading["card"]),
        "Revision": "revision",
    }
    readings = [{"model": name, **dict(card)} for name, card in cards.items()]
    yield table("What each card says", readings, columns)
    lines = [{"model": name, **dict(line)} for name, card in cards.items() for line in card.evidence]
    yield table("The lines behind each reading", lines, named("model finding languages line text"))


def _state(reading: Record) -> str:
    if reading["changed_since_saved"]:
        return "saved, and the card has changed since"
    return str(reading["unknown_reason"] or ("saved" if reading["saved"] else "automatic"))
