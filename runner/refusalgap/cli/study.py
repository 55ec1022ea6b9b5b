"""The commands on a study. Each imports what it needs late, so `--help` is quick."""

import re
import shlex
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

import typer
from typer import Argument, Option

import refusalgap
from refusalgap.cli.console import EXIT_MISSING_ROWS, say, show
from refusalgap.cli.options import Overrides, is_override
from refusalgap.cli.progress import TerminalObserver
from refusalgap.errors import InputError
from refusalgap.outputs.document import ShownTable

if TYPE_CHECKING:
    from refusalgap.spec import Job
    from refusalgap.workflows.choices import ChosenStudy

SpecArgument = Annotated[str, Argument(metavar="SPEC", help="A YAML file, or a shipped study's name.")]
OptionalSpec = Annotated[
    str | None,
    Argument(
        metavar="[SPEC]", help="A YAML file, a shipped study or a release. Or give --model and --languages."
    ),
]
Out = Annotated[Path | None, Option("--out", help="The output folder. Default: out/NAME.")]
Limit = Annotated[
    int | None, Option(min=1, metavar="N", help="Only the first N prompts of each kind, in the seeded order.")
]
RetryMissing = Annotated[
    bool, Option("--retry-missing", help="Also repeat calls whose failure would probably recur.")
]


class _Choices(TypedDict):
    """What may be said in place of a spec, or beside one."""

    model: Annotated[
        list[str], Option(metavar="NAME", help="A model to measure, in place of the spec's. May be repeated.")
    ]
    backend: Annotated[
        str | None, Option(metavar="KIND", help="What runs it. Default: what its name or address implies.")
    ]
    base_url: Annotated[str | None, Option(metavar="URL", help="Its server's address.")]
    languages: Annotated[list[str], Option(metavar="en,sw", help="Codes or names, with commas between.")]
    source: Annotated[
        list[str], Option(metavar="NAME_OR_FILE", help="Prompts. Default: shipped ones in these languages.")
    ]


def _arguments(spec: str | None, overrides: Overrides, limit: Limit) -> tuple[str | None, list[str]]:
    """The spec and all its overrides. Where no spec is named, the first override arrives in its place."""
    rest = [*(overrides or ()), f"limit={limit}"] if limit else overrides or []
    return (None, [spec, *rest]) if spec and is_override(spec) else (spec, rest)


def _jobs(spec: str, overrides: list[str], said: _Choices, multirun: bool = False) -> list["Job"]:
    """Of a spec or a release."""
    from refusalgap.benchmark.releases import is_release
    from refusalgap.spec import Job
    from refusalgap.spec.load import load_partial, load_replacing
    from refusalgap.workflows.choices import Given
    from refusalgap.workflows.frozen import frozen_spec

    given = Given(said["model"], said["backend"], said["base_url"], said["languages"], said["source"])
    if is_release(spec):
        return [Job((), frozen_spec(spec, given, overrides))]
    replaced = given.values(load_partial(spec, ())) if any(said.values()) else {}
    return load_replacing(spec, overrides, replaced, multirun=multirun)


def _chosen(overrides: list[str], said: _Choices) -> "ChosenStudy":
    """Where no spec is named. It prints the reasons for each choice."""
    study = refusalgap.choose_study(**said, overrides=overrides)
    for reason in study.reasons:
        say(reason)
    return study


def output_folder(out: Path | None, name: str) -> Path:
    """The one given, or else one in `out/` that is named after the study."""
    return out or Path("out", re.sub(r"[^\w-]+", "_", name))


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write them.")],
    overrides: Overrides = None,
    **said: Unpack[_Choices],
) -> None:
    """Write a spec to start from: an example, or one for your model and languages."""
    study = _chosen(overrides or [], said) if overrides or any(said.values()) else None
    for path in refusalgap.init(folder, study):
        say(f"Wrote {path}")
    say(f"Next: refusalgap plan {shlex.quote(str(folder / 'spec.yaml'))}")


def list_installed(
    topic: Annotated[
        Literal["studies", "sources", "models", "languages", "judges", "translators", "backends"] | None,
        Argument(help="Only these."),
    ] = None,
) -> None:
    """List what is installed, plugins included."""
    rows = refusalgap.list_installed(topic)
    for name, alike in groupby(rows, key=lambda row: row["topic"]):
        cells = [[row["name"], row["use"], row["about"]] for row in alike]
        show(ShownTable("", [name.capitalize(), "Use it with", "About"], cells))


def plan(
    spec: OptionalSpec = None,
    overrides: Overrides = None,
    out: Out = None,
    limit: Limit = None,
    **said: Unpack[_Choices],
) -> None:
    """Show what a run would call and cost, and what it lacks. Calls no model."""
    spec, overrides = _arguments(spec, overrides, limit)
    loaded = _jobs(spec, overrides, said)[0].spec if spec else _chosen(overrides, said).spec
    show(*refusalgap.plan(loaded, output_folder(out, loaded.name)).summary())


def build(
    spec: SpecArgument,
    overrides: Overrides = None,
    out: Out = None,
    limit: Limit = None,
    retry_missing: RetryMissing = False,
) -> None:
    """Build only the benchmark, translations included."""
    _, overrides = _arguments(None, overrides, limit)
    loaded = refusalgap.load_spec(spec, overrides)
    folder = output_folder(out, loaded.name)
    benchmark = refusalgap.build(loaded, folder, observer=TerminalObserver(), retry_missing=retry_missing)
    say(f"{benchmark.size():,} prompts in {benchmark.count_languages()} languages: {folder / 'benchmark'}")
    if benchmark.problems:
        say(f"{len(benchmark.problems):,} are missing: {folder / 'missing_prompts.csv'}")
        raise typer.Exit(EXIT_MISSING_ROWS)


def _planned(study: "ChosenStudy", out: Path | None) -> list["Job"]:
    """Shows what it will cost, and saves its spec, unless something is lacking."""
    folder = output_folder(out, study.spec.name)
    planned = refusalgap.plan(study.spec, folder)
    show(*planned.summary())
    if any(stage.needs for stage in planned.stages):
        raise InputError("Nothing was run. Provide what is missing above, and run the same command again.")
    study.save(folder)
    say(f"\nNext time: refusalgap run {shlex.join([str(folder / 'spec.yaml'), '--out', str(folder)])}\n")
    return refusalgap.load_sweep(folder / "spec.yaml")


def run(
    spec: OptionalSpec = None,
    overrides: Overrides = None,
    out: Out = None,
    multirun: Annotated[
        bool, Option("--multirun", "-m", help="Run every combination of KEY=a,b values, over one store.")
    ] = False,
    limit: Limit = None,
    until_decided: Annotated[
        bool, Option("--until-decided", help="Stop each model once the spec's gate passes or fails it.")
    ] = False,
    retry_missing: RetryMissing = False,
    **said: Unpack[_Choices],
) -> None:
    """Build, generate, judge and report. Resumes by itself."""
    from refusalgap.outputs.summaries import results_summary

    spec, overrides = _arguments(spec, overrides, limit)
    if multirun and not spec:
        raise InputError("--multirun needs a spec. Write one with `refusalgap init`.")
    jobs = _jobs(spec, overrides, said, multirun) if spec else _planned(_chosen(overrides, said), out)
    first, folder = jobs[0].spec, output_folder(out, jobs[0].spec.name)
    if any(each.frozen for each in first.sources.values()):  # someone else chose where replies go
        show(*refusalgap.plan(first, folder).summary())
    how: dict[str, Any] = {"retry_missing": retry_missing, "until_decided": until_decided}
    if multirun:
        runs = refusalgap.run_sweep(jobs, folder, observer=TerminalObserver(), **how)
    else:
        runs = [refusalgap.run(first, folder, observer=TerminalObserver(), **how)]
    for job, finished in zip(jobs, runs, strict=True):
        say(f"\nWith {' '.join(job.overrides)}" if multirun and job.overrides else "")
        show(*results_summary(finished))
        spent = f" Spent so far: {finished.spent:,.2f}." if finished.spent else ""
        say(f"{finished.calls:,} model calls were made.{spent}")
    if any(finished.missing for finished in runs):
        raise typer.Exit(EXIT_MISSING_ROWS)


def repair(out: Annotated[Path, Argument(metavar="OUT", help="The output folder of a run.")]) -> None:
    """Keep the calls that can still be read in a damaged store."""
    calls, damaged = refusalgap.repair(out)
    say(
        f"Kept {calls:,} calls. The damaged file is now {damaged}. Run the study again to make any that "
        "were lost."
    )
