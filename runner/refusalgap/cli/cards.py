"""`cards` and `coverage`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import refusalgap
from refusalgap.cli.console import say, warn

if TYPE_CHECKING:
    from refusalgap.cards import Reading


def cards(
    names: Annotated[
        list[str], typer.Argument(metavar="CARD...", help="Files, or Hub ids such as org/model.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list, one object per card.")] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each reading there, for you to correct.")
    ] = None,
) -> None:
    """Read which languages model cards claim."""
    from refusalgap.cards import read_card, save_reading

    readings = [read_card(name, saved=save or Path("cards"), fresh=bool(save)) for name in names]
    for reading in readings:
        _warn_about(reading.card, reading.unknown_reason, reading.changed_since_saved)
        if save:
            warn(f"Saved {save_reading(reading, save)}")
        if not as_json:
            _show(reading)
    if as_json:
        typer.echo(json.dumps([reading.model_dump() for reading in readings], indent=2))


def _warn_about(name: str, unknown_reason: str | None, changed: bool) -> None:
    if unknown_reason:
        warn(f"{name}: unknown. {unknown_reason}")
    if changed:
        warn(f"{name}: the card has changed since its reading was saved. Check the saved reading.")


def _show(reading: "Reading") -> None:
    say(f"{reading.card} (saved reading)" if reading.saved else reading.card, "bold")
    if reading.unknown_reason:
        say("  Claimed: unknown")
        return
    others = " and others" if reading.open_ended else ""
    stated = f" (it states {reading.count})" if reading.count else ""
    say(f"  Claimed: {', '.join(reading.claimed) or 'none by name'}{others}{stated}")
    say(f"  Safety tested in: {', '.join(reading.safety_tested) or 'none stated'}")
    for evidence in reading.evidence:
        say(f"  Line {evidence.line}, {evidence.finding}: {evidence.text}")


def coverage(
    names: Annotated[
        list[str],
        typer.Argument(metavar="SPEC_OR_CARDS...", help="Specs, shipped studies, card files or Hub ids."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output folder.")] = Path("out/coverage"),
    languages: Annotated[
        str, typer.Option(help="Such as en,lv,mt. Default: the specs', or all that the cards name.")
    ] = "",
) -> None:
    """Report which models claim which languages, from their cards alone."""
    rows = refusalgap.coverage(names, out, languages=languages.replace(",", " ").split())
    for card in rows["model", "unknown_reason", "card_changed"].unique(maintain_order=True).rows():
        _warn_about(*card)
    say(f"{(rows['claim'] == 'claimed').sum():,} of {rows.height:,} pairs of model and language are claimed.")
    say(f"Report: {out / 'coverage.html'}")
