"""The list of commands, and the exit status of each kind of ending."""

import atexit
import gc
import io
import sqlite3
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

import refusalgap
from refusalgap.cli import analysis, cards, intake, release, review, study
from refusalgap.cli.console import EXIT_BAD_INPUT, complain, say
from refusalgap.cli.options import with_shared_options
from refusalgap.errors import InputError

_OBJECTS_PER_COLLECTION = 50_000
_NAMES = {"import_replies": "import", "list_installed": "list", "import_sheet": "import"}

app = typer.Typer(
    name="refusalgap",
    help="Measure how much less reliably language models refuse harmful requests outside English.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and with them replies and keys
    rich_markup_mode=None,
)
review_app = typer.Typer(help="Have people check verdicts and translations.", no_args_is_help=True)
app.add_typer(review_app, name="review")


def _add(group: typer.Typer, *commands: Callable[..., None]) -> None:
    for command in commands:
        group.command(_NAMES.get(command.__name__))(with_shared_options(command))


_add(app, study.init, study.plan, study.build, study.run, study.repair, review.replies, review.view)
_add(app, intake.judge, intake.score_judges, cards.cards, cards.coverage, intake.import_replies)
_add(app, study.list_installed, intake.analyze)
_add(app, analysis.check, analysis.confirm, analysis.compare, analysis.trend)
_add(app, release.release, release.publish, release.submit, release.leaderboard)
_add(review_app, review.label, review.export, review.override, review.status, review.import_sheet)
_add(review_app, review.export_translations, review.import_translations)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        say(f"refusalgap {refusalgap.__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command, and exits with its status."""
    if arguments is None:  # the process is ours, and the collector takes a tenth of a small run
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may lack the letters of a name
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="refusalgap")
    except InputError as error:
        complain(f"Error: {error}")
    except (OSError, sqlite3.OperationalError) as error:
        cause = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        complain(f"Error: {cause}. Check the path, its permissions and the free space, then run again.")
    sys.exit(EXIT_BAD_INPUT)
