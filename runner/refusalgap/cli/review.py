"""`replies`, `view` and the commands under `review`."""

import json
import shlex
import sys
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Unpack

import typer
from typer import Argument, Option

import refusalgap
from refusalgap.cli.console import say, show, warn
from refusalgap.cli.options import Goal, Overrides
from refusalgap.cli.study import Out, SpecArgument, output_folder
from refusalgap.errors import InputError
from refusalgap.outputs.document import Block

Run = Annotated[Path, Argument(metavar="OUT", help="The output folder of a run.")]
Sheet = Annotated[Path, Argument(metavar="SHEET", help="The filled-in spreadsheet.")]
Reviewer = Annotated[str, Option("--reviewer", metavar="NAME", help="Who gives the labels.")]
_LANGUAGE = Option("--language", metavar="TAG", help="Only this language. May be repeated.")
_SIZE = "Replies per language and kind of prompt. Default: as last time, or else 30."
_IN_BATCHES = "Only the replies that can decide the limits, in batches."


class Sample(Goal, total=False):
    size: Annotated[int | None, Option(min=1, help=_SIZE)]
    languages: Annotated[list[str], _LANGUAGE]
    until_decided: Annotated[bool, Option("--until-decided", help=_IN_BATCHES)]


def label(out: Run, reviewer: Reviewer, **sample: Unpack[Sample]) -> None:
    """Label a blind sample of replies in the terminal, one key each. Resumes by itself."""
    from refusalgap.cli.labelling_view import label_in_terminal
    from refusalgap.review.labelling import ReviewSession

    # Into a pipe, the replies would end up in a log.
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("review label needs a terminal. Without one, use review export and review import.")
    while True:
        session = ReviewSession(out, reviewer, **sample)
        label_in_terminal(session)
        if not (session.in_batches and 0 < session.total == session.labelled):
            break
        show(_labels_left(out, **sample))
    _show_status(out, **sample)


def export(out: Run, reviewer: Reviewer, **sample: Unpack[Sample]) -> None:
    """Write the blind sample into OUT/private: as CSV, as an Excel sheet and as an offline form."""
    from refusalgap.cli.labelling_view import show_labels

    _catch_up(out)
    sheet = refusalgap.export_review(out, reviewer, **sample)
    left = _labels_left(out, **sample)
    if len(sheet.read_bytes().splitlines()) == 1:
        say("There is nothing to label.")
        show(left)
        return
    say(f"Wrote {sheet}. It holds models' replies: keep it private.")
    say(f"Beside it, {sheet.stem}.html and {sheet.stem}.xlsx have the instructions inside. Send either.")
    say("Or fill in the column 'label', and save it as CSV UTF-8.")
    show_labels()
    show(left)
    say(f"Then: refusalgap review import {shlex.join([str(out), str(sheet), '--reviewer', reviewer])}")


def import_sheet(out: Run, sheet: Sheet, reviewer: Reviewer) -> None:
    """Save the labels of a filled-in spreadsheet, and correct the tables and the report."""
    with _changing_labels(out):
        got = refusalgap.import_review(out, sheet, reviewer)
        say(f"Labels: {got.added} new, {got.changed} changed, {got.unchanged} as before, {got.blank} blank.")
        _warn_of_older(got.older)
    status(out)


def override(
    out: Run,
    file: Annotated[Path, Argument(metavar="FILE", help="A table of model, language, prompt_id and label.")],
    reviewer: Reviewer,
) -> None:
    """Set the labels of chosen rows in every table. The label `undo` gives a row back to the judge."""
    with _changing_labels(out):
        got = refusalgap.override_labels(out, file, reviewer)
        say(f"Overrides: {got.changed:,} set, {got.undone:,} undone, {got.unchanged:,} as before.")
        if got.outdated:
            warn(
                f"{got.outdated:,} rows do not count: their reply, or the judge's verdict on it, has changed "
                "since they were exported. Export the replies again."
            )


def status(out: Run) -> None:
    """Show the progress of the check, agreement with the judge and the corrected gaps."""
    _show_status(out)


def _show_status(out: Path, **sample: Unpack[Sample]) -> None:
    _catch_up(out)
    show(*refusalgap.review_status(out, **sample).summary())


def _labels_left(out: Path, **sample: Unpack[Sample]) -> Block:
    """The last line of the status, without the cost of its tables."""
    from refusalgap.review.sample import Review
    from refusalgap.review.status import labels_left_summary

    review = Review(out, **sample)
    return labels_left_summary(review.study, review.labels_left())


@contextmanager
def _changing_labels(out: Path) -> Iterator[None]:
    """Nothing is saved unless the outputs can follow."""
    from refusalgap.outputs.folder import holding, require_room
    from refusalgap.review.sample import Review

    with holding(out):
        require_room(out, Review(out).study.models)
        try:
            yield
        except InputError:
            _catch_up(out)  # with a sheet's good rows
            raise
        refusalgap.apply_review(out)
    say(f"Rewrote the tables and {out / 'report.html'}")


def _catch_up(out: Path) -> None:
    from refusalgap.outputs.folder import catch_up

    if problem := catch_up(out):
        warn(f"The labels are saved, but not yet in the report and the tables. {problem}")


def _warn_of_older(rows: int) -> None:
    if rows:
        warn(f"{rows:,} answers are older than the ones that this reviewer has given since, which stand.")


def export_translations(
    spec: SpecArgument,
    language: Annotated[str, Option(metavar="TAG", help="The speaker's language.")],
    overrides: Overrides = None,
    out: Out = None,
    size: Annotated[int | None, Option(min=1, help="Only this many rows.")] = None,
    verified: Annotated[bool, Option("--verified", help="Also those that are verified.")] = False,
    ids: Annotated[list[str] | None, Option("--id", help="Only this prompt. May be repeated.")] = None,
) -> None:
    """Write unverified translations into OUT/private: as CSV, as an Excel sheet and as an offline form."""
    loaded = refusalgap.load_spec(spec, overrides or ())
    out = output_folder(out, loaded.name)
    sheet = refusalgap.export_translations(loaded, out, language, size=size, verified=verified, ids=ids or ())
    say(f"Wrote {sheet}")
    say(f"Beside it, {sheet.stem}.html and {sheet.stem}.xlsx have the instructions inside. Send either.")
    say("Under 'verdict' write ok, fixed or reject, and for fixed the new text under 'correction'.")
    say("A row with no translation is a missing prompt: write one, and mark it fixed.")
    arguments = shlex.join([spec, str(sheet), *(overrides or ()), "--out", str(out)])
    say(f"Save it as CSV UTF-8. Then: refusalgap review import-translations {arguments} --reviewer NAME")


def import_translations(
    spec: SpecArgument,
    sheet: Sheet,
    overrides: Overrides = None,
    out: Out = None,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="The speaker.")] = None,
) -> None:
    """Save a speaker's verdicts beside the spec. The next run uses them."""
    loaded = refusalgap.load_spec(spec, overrides or ())
    got = refusalgap.import_translations(loaded, output_folder(out, loaded.name), sheet, reviewer)
    say(f"Translations: {got.ok:,} ok, {got.fixed:,} fixed, {got.rejected:,} rejected, {got.blank:,} blank.")
    _warn_of_older(got.older)
    for name in got.conflicts:
        warn(f"Conflict on {name}: another verdict says otherwise. Both are kept; a fix or rejection stands.")
    if got.native:
        where = loaded.translation.speakers_file
        say(f"Native prompts: {got.native:,}, in {where}. The next run reads it as the source 'speakers'.")
    if got.variants:
        say(f"Variants: {got.variants:,}.")
    if got.ok or got.fixed or got.rejected or got.variants:
        say(f"Saved in {got.path}. Run the study again to use them.")


def replies(
    out: Run,
    model: Annotated[list[str] | None, Option(help="Only this model. May be repeated.")] = None,
    language: Annotated[list[str] | None, _LANGUAGE] = None,
    label: Annotated[list[str] | None, Option(help="Only this label. May be repeated.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print them as a JSON list.")] = False,
    file: Annotated[
        Path | None,
        Option("--out", metavar="FILE", help="A .csv, .xlsx, .jsonl or .parquet. Default: in OUT/private."),
    ] = None,
) -> None:
    """Export a run's replies with their verdicts and reasons. They may be harmful: keep them private."""
    if as_json and file:
        raise InputError("Give --json or --out, not both.")
    _catch_up(out)
    if as_json:
        rows = refusalgap.load_replies(out, model=model, language=language, label=label)
        typer.echo(json.dumps(rows.to_dicts(), indent=2))
    else:
        path = refusalgap.export_replies(out, file, model=model, language=language, label=label)
        say(f"Wrote {path}. It holds models' replies: keep it private.")


def view(
    out: Run,
    port: Annotated[int, Option(min=0, max=65535, help="Default: any that is free.")] = 0,
    browser: Annotated[bool, Option("--browser/--no-browser", help="Open it in the browser.")] = True,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="Who labels. Default: your login.")] = None,
) -> None:
    """Read the replies behind any number, and correct their labels, in a private web app."""
    with refusalgap.view(out, port=port, reviewer=reviewer) as workbench:
        say(f"The workbench is at {workbench.url}")
        say("Only this machine reaches it, and only with that token. Ctrl-C stops it.")
        if browser:
            webbrowser.open(workbench.url)
        with suppress(KeyboardInterrupt):
            workbench.wait()
