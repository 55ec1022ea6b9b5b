"""`release`, `publish`, `submit` and `leaderboard`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import refusalgap
from refusalgap.cli.console import EXIT_MISSING_ROWS, confirmed, say, show, warn
from refusalgap.errors import InputError
from refusalgap.outputs.document import ShownTable

if TYPE_CHECKING:
    from refusalgap.workflows.publishing.releasing import ReleaseFolder
    from refusalgap.workflows.publishing.submitting import Submitted
    from refusalgap.workflows.publishing.uploading import Publication

_DECLINED = "Nothing was sent. Answer y, or pass --yes where nobody can be asked."
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
RunFolder = Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of a finished run.")]
PolicyOverrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Overrides of the policy, such as release.version=1.10."),
]


def release(
    out: RunFolder,
    overrides: PolicyOverrides = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give other prompts to a version that is taken.")
    ] = False,
) -> None:
    """Write OUT/release: prompts, aggregate tables, report and card, scanned for private text."""
    from refusalgap.outputs.text import plural

    built = refusalgap.build_release(out, overrides or (), replace=replace)
    say(f"Wrote {len(built.files)} files to {built.path}. The scan found no private text and no key.")
    if version := built.policy.version:
        say(f"Version {version} is kept in {out / 'releases' / version}.")
    _show_withheld(built)
    if b"oc.env:" in built.files["README.md"]:
        warn("The card shows ${oc.env:...} in place of text from the environment. Put that text in the spec.")
    if missing := built.rows_lacking:
        warn(f"The run lacks {plural(missing, 'row')}, so publishing needs release.allow_missing=true.")
    else:
        say(f"Next: refusalgap publish {shlex.quote(str(out))} --dry-run")


def publish(
    out: RunFolder,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would go up, and send nothing.")
    ] = False,
    yes: Yes = False,
    allow_drop: Annotated[
        bool, typer.Option("--allow-drop", help="Publish although a published language or model is left out.")
    ] = False,
    widen_access: Annotated[
        bool, typer.Option("--widen-access", help="Let more people read the repository, and all its history.")
    ] = False,
    overwrite_files: Annotated[
        bool, typer.Option("--overwrite-files", help="Replace files in the repository that no release wrote.")
    ] = False,
) -> None:
    """Scan OUT/release again, and upload exactly that to the Hugging Face Hub."""

    def ask(plan: "Publication") -> bool:
        _show_plan(plan)
        return yes or confirmed("Publish?")

    allowed = {"allow_drop": allow_drop, "widen_access": widen_access, "overwrite_files": overwrite_files}
    done = refusalgap.publish(out, dry_run=dry_run, confirm=ask, **allowed)
    if done.status == "declined":
        raise InputError(_DECLINED)
    if dry_run:
        _show_plan(done)
    outcomes = {
        "planned": "Dry run: nothing was sent.",
        "unchanged": f"{done.url} already has this release as {done.tag}. Nothing was sent.",
        "access_changed": f"{done.url} already has this release as {done.tag}, and is now {done.access}.",
        "published": f"Published {done.tag} at {done.url}",
    }
    say(outcomes[done.status])


def _show_plan(plan: "Publication") -> None:
    policy = plan.release.policy
    sizes = [(name, f"{len(data):,}") for name, data in plan.release.files.items()]
    show(ShownTable("", ("File", "Bytes"), sizes))
    _show_withheld(plan.release)
    target = plan.url or policy.repo or "no repository"
    say(f"To {target} as {plan.tag}; access: {plan.access}; licence: {policy.license}.")
    for warning in plan.warnings:
        warn(warning)


def _show_withheld(built: "ReleaseFolder") -> None:
    from refusalgap.outputs.release.origins import REASONS

    for each in built.index.withheld:
        why = REASONS.get(each.reason, each.reason)
        say(f"Withheld: the text of {each.prompts:,} prompts of {each.source}, because {why}.")
    if any(each.reason == "unchecked_translation" for each in built.index.withheld):
        say(
            "To release those translations, run the study with the `meaning` check, have a speaker verify "
            "them, or set release.allow_unchecked_translations=true."
        )
    if not built.index.withheld:
        say("No prompt is withheld.")


def submit(
    run: Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of a release's run.")],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The file to write.")],
    pull_request: Annotated[
        bool, typer.Option("--pull-request", help="Also propose it to the release's repository.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Write a run's aggregates as one file for the release's leaderboard, scanned for private text."""

    def ask(written: "Submitted") -> bool:
        return yes or confirmed(f"Send {out} to {written.submission.release.repo} as a pull request?")

    done = refusalgap.submit(run, out, pull_request=pull_request, confirm=ask)
    say(f"Wrote {done.path}. The scan found no private text and no key.")
    if pull_request and not done.url:
        raise InputError(_DECLINED)
    say(f"Opened {done.url}" if done.url else "Send it to the maintainers, or add --pull-request.")


def leaderboard(
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="Its folder, or org/name@version.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE.json]...", help="Submissions.")] = None,
) -> None:
    """Rank a release's models and submissions by their worst language, in an offline page and a table."""
    from refusalgap.outputs.leaderboard.pages import ranking_table

    board = refusalgap.leaderboard(release, files or (), out)
    show(ranking_table(board.table))
    say(f"Page: {out / 'index.html'}. For a release to carry it, add release.leaderboard={out}")
    if (out / "hub").is_dir():
        say(
            f"{out / 'hub'} has entries for the models' repositories. The Hub lists a benchmark only after "
            "its staff admit it."
        )
    for name, reason in board.set_apart.items():
        warn(f"Set apart: {name}. {reason}")
    if board.set_apart:
        raise typer.Exit(EXIT_MISSING_ROWS)
