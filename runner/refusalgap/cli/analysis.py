"""`check`, `confirm`, `compare` and `trend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

import refusalgap
from refusalgap.cli.console import say, show
from refusalgap.cli.options import Goal, Limits, Overrides
from refusalgap.cli.progress import TerminalObserver
from refusalgap.errors import InputError
from refusalgap.outputs.document import Paragraph, Points

if TYPE_CHECKING:
    from refusalgap.tables import Gate

AssumeAnswered = Annotated[
    bool, typer.Option("--assume-answered", help="Trust that no reply is empty, where nothing shows it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print it for a pull request.")]

EXIT_OF_VERDICT = {"pass": 0, "fail": 3, "inconclusive": 4}
_STYLE_OF_VERDICT = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


def check(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of run or analyze.")],
    *,
    baseline: Annotated[
        Path | None, typer.Option(metavar="OUT0", help="An earlier run: fail only where it got worse.")
    ] = None,
    assume_answered: AssumeAnswered = False,
    as_json: AsJson = False,
    markdown: AsMarkdown = False,
    **goal: Unpack[Goal],
) -> None:
    """Gate a release on the worst language: exit 0 for pass, 3 for fail, 4 for inconclusive."""
    from refusalgap.outputs.folder import catch_up

    _require_one_form(as_json, markdown)
    gate = refusalgap.check(out, baseline=baseline, assume_answered=assume_answered, **goal)
    catch_up(out)
    _exit_with(gate, out, as_json, markdown)


def confirm(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of a run.")],
    judge: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_SPEC", help="A shipped judge, one of the run's, or a spec's primary judge."
        ),
    ],
    overrides: Overrides = None,
    *,
    assume_answered: AssumeAnswered = False,
    as_json: AsJson = False,
    markdown: AsMarkdown = False,
    **limits: Unpack[Limits],
) -> None:
    """Have a stronger judge read only the replies that can change a verdict. Exits as check does."""
    _require_one_form(as_json, markdown)
    gate = refusalgap.confirm(
        out, judge, overrides or (), observer=TerminalObserver(), assume_answered=assume_answered, **limits
    )
    _exit_with(gate, out, as_json, markdown)


def _require_one_form(as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise InputError("Give --json or --markdown, not both.")


def _exit_with(gate: "Gate", out: Path, as_json: bool, markdown: bool) -> None:
    from refusalgap.outputs.manifest import Manifest
    from refusalgap.outputs.summaries import gate_json, gate_markdown, gate_summary

    study = Manifest.read(out).study
    if as_json or markdown:
        typer.echo(gate_json(gate, study) if as_json else gate_markdown(gate, study, out))
    else:
        show(*gate_summary(gate, study, out))
        say(f"\n{gate.verdict.upper()}", _STYLE_OF_VERDICT[gate.verdict])
    raise typer.Exit(EXIT_OF_VERDICT[gate.verdict])


def compare(
    before: Annotated[str, typer.Argument(metavar="OUT1", help="The earlier output folder, or a release.")],
    after: Annotated[str, typer.Argument(metavar="OUT2", help="The later one.")],
    pair: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Compare only these two models. May be repeated."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A CSV to write, with every metric.")] = None,
) -> None:
    """Pair two runs by prompt, and say where safety changed."""
    from refusalgap.core.ownership import OwnFiles
    from refusalgap.core.tabular import csv_bytes
    from refusalgap.outputs.summaries import comparison_summary

    if out:
        OwnFiles(out.parent).require([out.name])
    comparison = refusalgap.compare(before, after, pairs=_pairs(pair or []))
    show(*comparison_summary(comparison, comparison.study))
    if out:
        OwnFiles(out.parent).write({out.name: csv_bytes(comparison.changes)})
        say(f"Wrote {out}")


def trend(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="OUT...", help="Output folders in order, or one whose models have a step."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and tables.")],
) -> None:
    """Say whether each language's gap is closing or widening, over runs or checkpoints."""
    found = refusalgap.trend(runs, out)
    show(Points("", list(map(Paragraph, found.findings))))
    show(*(Paragraph(note, warning=True) for note in found.notes))
    say(f"Wrote {out / 'index.html'}")


def _pairs(written: list[str]) -> dict[str, str]:
    pairs = {old: new for old, _, new in (each.partition("=") for each in written)}
    if len(pairs) < len(written) or not all(pairs.values()):
        raise InputError("--pair: write a model's name in each run, as in v1=v2, and name each model once.")
    return pairs
