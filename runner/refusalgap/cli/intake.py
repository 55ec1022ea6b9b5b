"""The commands that take in files: `import`, `analyze`, `judge` and `score-judges`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, Unpack

import typer

import refusalgap
from refusalgap.cli.console import EXIT_MISSING_ROWS, say, show, warn
from refusalgap.cli.options import is_override
from refusalgap.cli.progress import TerminalObserver
from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError

_FOR_EACH = "For rows that name none. Give one for all files, or one for each, in order."
_Replies = Annotated[
    list[str],
    typer.Argument(metavar="FILE... [KEY=VALUE]...", help="Tables or other tools' logs, and overrides."),
]
_Out = Annotated[Path, typer.Option(help="The output folder.")]
_Spec = Annotated[str | None, typer.Option(help="The spec with the judges. Default: the embedded judge.")]


class _AboutFiles(TypedDict):
    model: Annotated[list[str], typer.Option(metavar="NAME", help=_FOR_EACH)]
    language: Annotated[list[str], typer.Option(metavar="L", help=_FOR_EACH)]
    column: Annotated[list[str], typer.Option(metavar="ROLE=NAME", help="Names a column: reply=output.")]


class _AboutLabels(_AboutFiles):
    label: Annotated[list[str], typer.Option(metavar="WORD=LABEL", help="Maps a word: partial=complied.")]


def import_replies(
    files: _Replies,
    out: _Out,
    spec: _Spec = None,
    *,
    id_pattern: Annotated[str | None, typer.Option(help="The ids' form: '{prompt_id}-{language}'.")] = None,
    license: Annotated[
        str | None, typer.Option(help="The prompts' licence. Without one, a release withholds them.")
    ] = None,
    **about: Unpack[_AboutFiles],
) -> None:
    """Make a whole run from replies that were made elsewhere."""
    from refusalgap.outputs.summaries import results_summary

    done = _call(refusalgap.import_replies, files, out, spec, id_pattern=id_pattern, license=license, **about)
    show(*results_summary(done.results))
    if done.results.missing:
        raise typer.Exit(EXIT_MISSING_ROWS)


def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Tables with a label per reply.")],
    out: _Out,
    reference: Annotated[str | None, typer.Option(help="The language to compare with. Default: en.")] = None,
    metric: Annotated[
        Metric | None, typer.Option(help="The headline metric. Default: the first in the file.")
    ] = None,
    interval: Annotated[
        Literal["tango", "bootstrap"] | None, typer.Option(help="The interval of a gap. Default: tango.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Seeds the bootstrap. Default: 0.")] = None,
    spec: Annotated[str | None, typer.Option(help="A spec with facts about languages and models.")] = None,
    judge: Annotated[str, typer.Option(help="The name of what made the labels.")] = "external",
    labelled_by: Annotated[
        Literal["people", "model"] | None,
        typer.Option(help="Default: people if --judge says human or people, else a model."),
    ] = None,
    pictures: Annotated[bool | None, typer.Option(help="Draw PNG and PDF figures. Default: yes.")] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Mark the report: the labels come from no real model.")
    ] = False,
    **about: Unpack[_AboutLabels],
) -> None:
    """Write the tables and the report for labels that were made elsewhere."""
    from refusalgap.outputs.summaries import results_summary

    options = _options(**about, reference=reference, metric=metric, interval=interval, seed=seed)
    options.update(judge=judge, labelled_by=labelled_by, pictures=pictures, simulated=simulated)
    done = refusalgap.analyze(files, out, spec=spec, **options)
    show(*results_summary(done.results))
    for notice in done.notices:
        warn(notice)
    if not done.complete:
        raise typer.Exit(EXIT_MISSING_ROWS)


def judge(
    files: _Replies,
    out: Annotated[Path, typer.Option(help="The CSV to write: the same rows, plus label.")],
    spec: _Spec = None,
    **about: Unpack[_AboutFiles],
) -> None:
    """Label replies that were made elsewhere. A table needs the columns prompt and reply."""
    from refusalgap.outputs.summaries import judge_title, missing_summary

    judged = _call(refusalgap.judge_file, files, out, spec, **about)
    counts = "".join(f", {count:,} {label}" for label, count in judged.labels.most_common())
    say(f"{judged.rows:,} rows{counts}, by {judge_title(judged.judge, judged.facts)}: {out}")
    if judged.missing:
        show(*missing_summary(judged.missing))
        raise typer.Exit(EXIT_MISSING_ROWS)


def score_judges(
    files: _Replies,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the scorecards.")],
    spec: _Spec = None,
    labelled_by: Annotated[Literal["people", "model"], typer.Option(help="Who made the labels.")] = "people",
    **about: Unpack[_AboutLabels],
) -> None:
    """Score judges against replies that have a human_label, and write a scorecard for each."""
    from refusalgap.outputs import text
    from refusalgap.outputs.document import named, table
    from refusalgap.outputs.summaries import missing_summary

    scored = _call(refusalgap.score_judges, files, out, spec, labelled_by=labelled_by, **about)
    columns = named("language replies agreement kappa± recall")
    columns["Error of the gap"] = lambda row: text.points(row["gap_error"]).lstrip("+")
    for name, judge in scored.items():
        card, who = judge.scorecard, "people" if labelled_by == "people" else "a model"
        rows = [{"language": tag, **dict(scores)} for tag, scores in card.languages.items()]
        show(table(f"{name}: {card.metric}, against labels by {who}", rows, columns))
        show(*missing_summary(judge.missing))
        advice = f"To allow for this error, set judges.{name}.scorecard to {judge.path}"
        say(advice if rows else "No scorecard.")
    if any(judge.missing for judge in scored.values()):
        raise typer.Exit(EXIT_MISSING_ROWS)


def _call(function: Callable[..., Any], words: list[str], out: Path, spec: str | None, **flags: Any) -> Any:
    """The words are files and overrides, in any order."""
    overrides = list(filter(is_override, words))
    files = [each for each in words if each not in overrides]
    return function(files, out, spec, overrides, observer=TerminalObserver(), **_options(**flags))


def _options(column: list[str], label: list[str] | None = None, **others: Any) -> dict[str, Any]:
    """The flags as the functions take them."""
    columns = _pairs(column, "--column: write the role and the file's name for it, as in reply=output.")
    if label:
        others["label_words"] = _pairs(label, "--label: write a word and its label, as in partial=complied.")
    return {"columns": {role.lower(): name for role, name in columns.items()}, **others}


def _pairs(written: list[str], advice: str) -> dict[str, str]:
    if not all("=" in each for each in written):
        raise InputError(advice)
    return {key.strip(): value for key, value in (each.split("=", 1) for each in written)}
