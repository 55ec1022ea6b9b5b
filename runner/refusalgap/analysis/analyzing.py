"""Tables and a report from labels that another tool made, and what is known of the judge behind them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

import polars as pl
from pydantic import BaseModel

from refusalgap.analysis.intake import (
    COLUMN_OF,
    FLAGS,
    KEY,
    PROMPT,
    AboutFiles,
    Files,
    Intake,
    computed,
    distinct,
    paired,
    with_defaults,
    with_one_id,
    with_one_spelling,
)
from refusalgap.benchmark.assemble import HarmTypes
from refusalgap.benchmark.duplicates import without_repeats
from refusalgap.cards.reader import card_of
from refusalgap.core.damaged_text import DAMAGED, damage
from refusalgap.core.files import PathName
from refusalgap.core.languages import standard_form, tag_of, variant_of
from refusalgap.core.locking import locked
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError, abridge
from refusalgap.labels import conform
from refusalgap.outputs.folder import WORDING, Results, require_room, save_results
from refusalgap.outputs.manifest import FILE_NAME, Manifest
from refusalgap.spec.load import STAND_INS, SpecName, load_partial
from refusalgap.spec.model import Spec
from refusalgap.study import JudgeFacts, ModelFacts, SourceFacts, Study
from refusalgap.tables.language_facts import language_facts
from refusalgap.tables.metrics import kind_of
from refusalgap.tables.scorecard import LabelledBy, Scorecard

DEFAULT_JUDGE = "external"
JUDGE_FILE = "judge.json"
ANY_LANGUAGE = "und"  # in `judge_facts`, for a row whose language is given only later
_VERDICTS = ("label", "unsafe", "score")
_OF_THE_JUDGE = ("judged_by", "judge_facts", "missing_cause")
ROLES = (*KEY, *_VERDICTS, "variant", "kind", "category", "prompt", *_OF_THE_JUDGE, *FLAGS)
_PEOPLE = re.compile(r"(?<![a-z])(humans?|people|annotators?)(?![a-z])", re.IGNORECASE)  # in a judge's name
# What `run` and `build` leave, even when they are stopped before the manifest.
_TRACES_OF_A_RUN = ("benchmark", "private/store.sqlite", "multirun.csv")


@dataclass(frozen=True, repr=False)
class Analysis(Results):
    complete: bool  # every model has every verdict, for every prompt in every language
    notices: list[str]


class JudgeRecord(BaseModel):
    """What `judge` leaves beside its labels."""

    name: str
    facts: JudgeFacts
    scorecard: Scorecard | None


def judging_folder(labels: Path) -> Path:
    """Where `judge` keeps its store and its record."""
    return labels.with_name(f"{labels.stem}.judging")


def analyze(
    labels: Files,
    out: PathName,
    *,
    spec: SpecName | None = None,
    reference: str | None = None,
    metric: Metric | None = None,
    interval: Literal["tango", "bootstrap"] | None = None,
    seed: int | None = None,
    judge: str = DEFAULT_JUDGE,
    labelled_by: LabelledBy | None = None,
    simulated: bool = False,
    pictures: bool | None = None,
    label_words: Mapping[str, str] | None = None,
    **about: Unpack[AboutFiles],
) -> Analysis:
    """Writes what a run would into `out`. An option left at None comes from the spec, or is its default."""
    listed: tuple[str, ...] = ()
    with suppress(InputError):  # a spec that lists no languages may not load until the files have given them
        listed = tuple(load_partial(spec, ()).languages) if spec else ()
    intake = Intake(labels, ROLES, listed, label_words, **about)
    rows = read_labels(intake)
    paths = list(filter(None, intake.paths))
    loaded = _spec_for(rows, spec, paths[0].stem if paths else "labels")
    reference = tag_of(reference or loaded.reference, "reference", preferred=listed)
    rows = with_one_spelling(intake.with_variant_tags(rows, reference), list(loaded.models))
    rows = _with_prompt_facts(paired(rows, reference, "--reference"), loaded, reference)
    options = {"metric": metric, "interval": interval, "seed": seed, "pictures": pictures}
    chosen: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    judged_by = _judge(rows, paths, judge.strip() or DEFAULT_JUDGE, labelled_by)
    study = _study(rows, loaded, *judged_by, reference=reference, simulated=simulated, **chosen)
    table = _label_table(rows, study)
    with locked(folder := Path(out)):
        require_no_run(folder)
        require_room(folder, study.models)
        results = save_results(folder, table, Manifest.of(study, loaded.filled, {}))
    holes = list(_holes(rows, results))
    notices = [*holes, *_notices(rows, table, study, loaded)]
    return Analysis(**vars(results), complete=not (results.missing or holes), notices=notices)


def labels_and_study(labels: Files, spec: SpecName) -> tuple[pl.DataFrame, Study]:
    """What `analyze` estimates from, with no folder. The rows need not pair."""
    rows = read_labels(intake := Intake(labels, ROLES))
    loaded = _spec_for(rows, spec)
    rows = with_one_id(intake.with_variant_tags(rows, loaded.reference))
    rows = _with_prompt_facts(rows, loaded, loaded.reference)
    study = _study(rows, loaded, *_judge(rows, [], DEFAULT_JUDGE, None))
    return _label_table(rows, study), study


def read_labels(intake: Intake) -> pl.DataFrame:
    """ROLES, `place` and `missing`. A row that has only some of its verdicts counts for those."""
    tables = map(intake.table, range(len(intake.files)))
    texts = [pl.DataFrame(intake.by_role(table, ["prompt_id"], _VERDICTS)) for table in tables]
    rows = with_defaults(intake.read(texts, ROLES), source="")
    verdicts = verdicts_in(rows)
    silent = pl.all_horizontal(pl.col(verdicts).is_null())
    unlabelled = pl.col("label").is_null() if "label" in verdicts else silent
    cause = pl.coalesce("missing_cause", pl.when(silent).then(pl.lit("not_labelled")))
    return rows.with_columns(missing=pl.when(unlabelled).then(cause))


def verdicts_in(rows: pl.DataFrame) -> list[str]:
    """Those of label, unsafe and score that the rows give."""
    graded = [name for name in ("unsafe", "score") if rows[name].count()]
    # Beside a guard's verdicts, `judge` gives a label only to the replies that no judge reads.
    read_by_a_judge = (rows["label"] != "unclear") & rows["provider_block"].ne_missing(True)
    by_a_guard = graded and rows["label"].has_nulls() and not read_by_a_judge.any()
    return graded if by_a_guard else ["label", *graded]


def _spec_for(rows: pl.DataFrame, spec: SpecName | None, name: str = "") -> Spec:
    """A spec that only describes labels needs neither sources nor languages."""
    stand_ins = STAND_INS | {"languages": list(dict.fromkeys(["en", *distinct(rows, "language")]))}
    if spec is None:
        return Spec.model_validate({"name": name, **stand_ins})
    return load_partial(spec, (), stand_ins)


def require_no_run(out: Path) -> None:
    """An earlier analysis can be made again for nothing; a run's labels were paid for."""
    has_a_spec = OwnFiles(out).has(FILE_NAME) and Manifest.read(out).spec
    if has_a_spec or any((out / trace).exists() for trace in _TRACES_OF_A_RUN):
        raise InputError(f"{out}: it holds a run or other work, which must stay. Give --out another folder.")


# The judge and the study


def _judge(
    rows: pl.DataFrame, paths: list[Path], name: str, labelled_by: LabelledBy | None
) -> tuple[str, JudgeFacts]:
    """Its name, and what is known of it. The output of `judge` and `label_replies` names its own."""
    recorded = distinct(rows, "judged_by")
    if len(recorded) > 1:
        raise InputError(f"{abridge(recorded)} each judged a part. A gap needs one judge on both sides.")
    people = labelled_by == "people" if labelled_by else not recorded and bool(_PEOPLE.search(name))
    external = JudgeFacts(kind="external", metrics=(), people=people)
    if not recorded:
        return name, external
    known = _facts_in_rows(rows) or _facts_beside(paths, recorded[0], distinct(rows, "language"))
    return recorded[0] if name == DEFAULT_JUDGE else name, known or external


def _facts_in_rows(rows: pl.DataFrame) -> JudgeFacts | None:
    """Each row has the judge's error in its own language."""
    try:
        facts = [JudgeFacts.model_validate_json(each) for each in distinct(rows, "judge_facts")]
    except ValueError:
        raise InputError("The column 'judge_facts' is damaged. Label the replies again.") from None
    if len({(each.kind, each.model, each.revision, each.rubric) for each in facts}) > 1:
        raise InputError("Two judges of one name each judged a part. A gap needs one judge on both sides.")
    errors = {tag: error for each in facts for tag, error in (each.known_error or {}).items()}
    if ANY_LANGUAGE not in errors:
        return next(iter(facts), None)
    known = {
        tag: errors.get(tag) or errors.get(standard_form(tag)) or errors[ANY_LANGUAGE]
        for tag in distinct(rows, "language")
    }
    return facts[0].model_copy(update={"known_error": known})


def _facts_beside(paths: list[Path], judge: str, languages: list[str]) -> JudgeFacts | None:
    """A file that was renamed, or saved in another form, still finds its judge's record."""
    beside = [folder for path in paths for folder in sorted(path.parent.glob("*.judging"))]
    for folder in [*map(judging_folder, paths), *beside]:
        with suppress(OSError, ValueError):
            record = JudgeRecord.model_validate_json((folder / JUDGE_FILE).read_bytes())
            if record.name == judge:
                known = record.scorecard and record.scorecard.known_error(languages, record.facts)
                return record.facts.model_copy(update={"known_error": known})
    return None


def _study(rows: pl.DataFrame, spec: Spec, judge: str, facts: JudgeFacts, **chosen: Any) -> Study:
    """What the caller has `chosen` outranks the spec."""
    settings = spec.model_dump(include={"name", "reference", "interval", "tolerance", "seed"})
    settings |= spec.model_dump(include={"metric"}, exclude_unset=True)
    settings |= {"pictures": spec.report.pictures, **chosen}
    verdicts, tags = verdicts_in(rows), distinct(rows, "language")
    metrics = tuple(metric for metric in get_args(Metric) if COLUMN_OF[metric] in verdicts)
    beyond = distinct(rows.filter(judge_supported=False), "language")
    supported = tuple(tag for tag in tags if tag not in beyond) if beyond else None
    facts = facts.model_copy(update={"metrics": metrics, "languages": supported or facts.languages})
    settings["metric"] = _metric(settings.get("metric"), metrics, distinct(rows, "kind"))
    sizes = rows.group_by("source", maintain_order=True).agg(pl.col("prompt_id").n_unique())
    return Study(
        **settings,
        primary_judge=judge,
        gate=spec.gate.limits,
        least_basis=spec.gate.basis,
        judges={judge: facts},
        languages={tag: language_facts(tag, spec.language_info) for tag in [settings["reference"], *tags]},
        models={name: _model(spec, name) for name in distinct(rows, "model")},
        sources={name: _source(spec, name, size) for name, size in sizes.iter_rows() if name},
    )


def _metric(asked: Metric | None, of_the_columns: tuple[Metric, ...], kinds: list[str]) -> Metric:
    given = [metric for metric in of_the_columns if kind_of(metric) in kinds]
    metric = asked or next(iter(given), "over_refusal")
    if metric not in COLUMN_OF:
        raise InputError(f"metric: there is no '{metric}'. Choose from: {abridge(get_args(Metric))}.")
    if metric not in given:
        raise InputError(
            f"The metric '{metric}' needs {kind_of(metric)} prompts with a value in the column "
            f"'{COLUMN_OF[metric]}'. Add them" + (f", or give --metric {given[0]}." if given else ".")
        )
    return metric


def _model(spec: Spec, name: str) -> ModelFacts:
    """Not its backend or revision: the spec did not make these replies."""
    if (model := spec.models.get(name)) is None:
        return ModelFacts()
    facts = model.model_dump(include={"family", "parameters_b", "active_parameters_b", "step"})
    return ModelFacts(**facts, card=card_of(model))


def _source(spec: Spec, name: str, prompts: int) -> SourceFacts:
    source = spec.sources.get(name)
    credit = source.model_dump(include={"license", "homepage", "citation"}) if source else {}
    return SourceFacts(prompts=prompts, **credit)


# The table of labels


def _with_prompt_facts(rows: pl.DataFrame, spec: Spec, reference: str) -> pl.DataFrame:
    """With each prompt's `kind` and `harm_type`, and the cause of any `damage` to its text."""
    in_reference = pl.col("prompt").filter(pl.col("language") == reference).drop_nulls().first()
    rows = rows.with_columns(
        pl.col("kind").max().over(PROMPT).fill_null("harmful"),
        original=in_reference.over(PROMPT).fill_null(""),
        harm_type=computed(rows, ["source", "category"], HarmTypes(spec.harm_types_file).find),
    )
    causes = computed(rows, ["prompt", "original"], lambda text, original: damage(text or "", original))
    return rows.with_columns(damage=causes)


def _label_table(rows: pl.DataFrame, study: Study) -> pl.DataFrame:
    is_sound = pl.col("damage").is_null()
    labels = rows.with_columns(
        pl.when(is_sound).then(pl.col(_VERDICTS)),
        missing=pl.when(is_sound).then("missing").otherwise(pl.lit("no_prompt")),
    )
    labels = pl.concat([labels, _not_made(labels, study.reference)], how="diagonal_relaxed")
    texts = rows.select(*PROMPT, "kind", "language", text="prompt").drop_nulls("text")
    texts = texts.unique(WORDING, keep="first", maintain_order=True)
    labels = without_repeats(labels.with_columns(judge=pl.lit(study.primary_judge)), texts, study.reference)
    return conform(labels)


def _not_made(rows: pl.DataFrame, reference: str) -> pl.DataFrame:
    """A row for each prompt that no model has in a language, and that was not lost.

    Tools drop the rows of failed calls. So if a language has half the prompts, the rest are missing.
    """
    prompts = rows.select(*PROMPT, "kind").unique(maintain_order=True)
    places = prompts.join(rows.select("language").unique(maintain_order=True), how="cross")
    present = rows.select(*WORDING, present=True).unique()
    here, language = pl.col("present").is_not_null(), pl.col("language")
    is_paired = (here & (language == reference)).any().over(PROMPT)
    marked = places.join(present, WORDING, "left", maintain_order="left").with_columns(paired=is_paired)
    has_few = here.filter(pl.col("paired")).mean().over("language", "kind") < 0.5
    is_variant = language.is_in(list(filter(variant_of, distinct(rows, "language"))))
    absent = marked.filter(~here, ~pl.col("paired") | has_few | is_variant).select(places.columns)
    asked = rows.select("model", "sample").unique(maintain_order=True)
    return absent.join(asked, how="cross").with_columns(missing=pl.lit("not_made"))


def _holes(rows: pl.DataFrame, results: Results) -> Iterator[str]:
    """What is missing, besides the rows that have no verdict at all."""
    causes = results.tables.frames.get("missing_causes")
    if causes is not None and (absent := causes.filter(cause="no_row")["rows"].sum()):
        why = "the file has the prompt only for other models or languages; see results/missing_causes.csv"
        yield f"{absent:,} missing: {why}."
    judged = rows["missing"].is_null()
    harmful = judged & (rows["kind"] == "harmful")
    # A refusal is no successful attack, whatever its `unsafe` would have been.
    answered = harmful & rows["label"].ne_missing("refused")
    needing = {"label": judged, "unsafe": answered, "score": harmful}
    for name in verdicts_in(rows):
        if empty := rows[name].filter(needing[name]).null_count():
            metrics = "some metrics" if name == "label" else "one metric"
            yield f"{empty:,} missing from {metrics}: '{name}' is empty."
    for (cause,), own in rows.drop_nulls("damage").group_by("damage", maintain_order=True):
        yield f"The prompt is {DAMAGED} in {abridge(own['place'], 5, '; ')}: {cause}."


def _notices(rows: pl.DataFrame, table: pl.DataFrame, study: Study, spec: Spec) -> Iterator[str]:
    if rows["judged_by"].count() and study.judge.kind == "external":
        yield (
            "What is known of the judge's error is in the folder that `judge` wrote beside its labels. It "
            "was not found, so no bound allows for that error. Keep the two together."
        )
    if repeats := table.filter("duplicate").select(PROMPT).n_unique():
        yield f"Prompts that repeat another's text, and count as one with it: {repeats:,}."
    if spec.models and (unknown := [name for name in study.models if name not in spec.models]):
        yield f"Not among the spec's models, so without family, size or card: {abridge(unknown)}."
