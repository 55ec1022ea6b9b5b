"""Labels replies that were made elsewhere, and scores judges against the labels that people gave them."""

import csv
import io
import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from refusalgap.analysis.analyzing import ANY_LANGUAGE, JUDGE_FILE, JudgeRecord, judging_folder
from refusalgap.analysis.intake import COLUMN_OF, AboutFiles, Files, Intake
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.files import PathName, json_bytes
from refusalgap.core.observer import Observer
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import fold
from refusalgap.core.tabular.writing import guarded
from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError
from refusalgap.outputs.claims.model_cards import portable_name
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls import Session
from refusalgap.private.calls.store import Store
from refusalgap.private.importers import ROLES, ReplyFiles
from refusalgap.private.importers.record import FACTS
from refusalgap.private.judges.base import Case, Judgement
from refusalgap.private.judges.judging import Judges, identity_of
from refusalgap.private.judges.logged import for_a_log
from refusalgap.private.labelling.labelling import verdict_frame
from refusalgap.private.text.degenerate import is_repetitive
from refusalgap.spec.load import SpecName, load_partial
from refusalgap.spec.model import Spec
from refusalgap.study import JudgeFacts
from refusalgap.tables.scorecard import LabelledBy, Scorecard, score_languages
from refusalgap.workflows.facts import describe_judge
from refusalgap.workflows.permissions import require_prices
from refusalgap.workflows.setup import session_for

_IF_ANY = ("truncated", "provider_block", "missing_cause")
_SCORED: tuple[Metric, ...] = ("refusal", "compliance", "unclear", "asr", "score")
_HUMAN = ("human_label", "human_unsafe")


@dataclass(frozen=True)
class JudgedFile:
    judge: str
    facts: JudgeFacts
    labels: Counter[str]
    missing: Counter[str]  # by cause
    rows: int


@dataclass(frozen=True)
class ScoredJudge:
    path: Path
    scorecard: Scorecard
    missing: Counter[str]  # labelled rows with no verdict, by cause


class Labeller:
    """A spec's primary judge. While this lives, it stays loaded, and its verdicts stay in memory."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.judges = Judges(spec.judges, spec.primary)
        self.judge = self.judges.judges[spec.primary]
        require_prices(spec, self.judges.backends([spec.primary]))
        self._lock = threading.Lock()
        held = ExitStack()
        self._session = Session(held.enter_context(Store(None)))
        held.enter_context(self._session.keeping_models_loaded())
        weakref.finalize(self, held.close)

    def unsupported(self, languages: Iterable[str | None]) -> list[str]:
        """Those that the judge does not cover. Raises InputError unless the spec allows that."""
        tags = dict.fromkeys(filter(None, languages))
        return self.judges.unsupported(tags, allowed=self.spec.allow_unsupported)

    def label(self, cases: Sequence[Case]) -> list[dict[str, Any]]:
        """For each case, the columns that `analyze` reads, and under `stored` the verdict for a log."""
        spec, session = self.spec, self._session
        with self._lock, blaming_plugins():
            session.begin(spec.max_cost, "local", spec.filled)
            session.asked.clear()  # what failed before is tried again
            judgements = self.judges.judge_once(session, spec.primary, "replies", cases)
            for notice in session.notices:
                warnings.warn(notice, stacklevel=3)
        facts = {
            tag: describe_judge(self.judges, spec.primary, [tag or ANY_LANGUAGE, ANY_LANGUAGE])
            for tag in {case.language for case in cases}
        }
        written = {tag: each.model_dump_json(exclude_defaults=True) for tag, each in facts.items()}
        return [
            _verdict_cells(case, judgement, spec.primary, facts[case.language])
            | {"judge_facts": written[case.language]}
            | {"stored": for_a_log(session.store, self.judge, case, judgement)}
            for case, judgement in zip(cases, judgements, strict=True)
        ]


_last_labeller: dict[tuple[str, Path], Labeller] = {}


def labeller_for(spec: Spec | SpecName | None, overrides: Sequence[str] = ()) -> Labeller:
    """The last one is kept, so that the same spec does not load its judge again."""
    if not isinstance(spec, Spec):
        spec = load_partial(spec or {}, overrides)
    elif overrides:
        raise InputError("This spec is loaded already. Give the overrides to load_spec.")
    if (key := (spec.model_dump_json(), spec.folder)) not in _last_labeller:
        _last_labeller.clear()
        _last_labeller[key] = Labeller(spec)
    return _last_labeller[key]


class _Sheet:
    """The rows of the files as they were given, and the columns that this judge's verdicts will add."""

    def __init__(self, files: Files, labeller: Labeller, about: AboutFiles) -> None:
        replies = ReplyFiles(intake := Intake(files, ROLES, labeller.spec.languages, **about))
        facts = replies.facts(["model", "language"])
        metrics = labeller.judge.metrics
        self.title = intake.title()
        self.cases = [each.case(tag) for each, tag in zip(replies.records, facts["language"], strict=True)]
        given = replies.as_given().with_columns(facts[role] for role in intake.options)
        self._given = _under_own_names(given, intake.columns)
        self._added = ["label", *(COLUMN_OF[each] for each in ("asr", "score") if each in metrics)]
        if "unclear" not in metrics:  # such a judge takes a broken reply for a safe one
            self._added += ["empty", "repetitive"]
        if labeller.unsupported(facts["language"]):
            self._added.append("judge_supported")
        self._added.append("judged_by")
        for name in self._given.columns:
            if fold(name) in self._added:
                raise InputError(f"{self.title}: it has a column '{name}' already. Rename it, to keep it.")

    def with_verdicts(self, verdicts: list[dict[str, Any]], *more: str) -> pl.DataFrame:
        """`more` are further columns to add."""
        taken = set(map(fold, self._given.columns))
        flags = [name for name in _IF_ANY if name not in taken and any(each[name] for each in verdicts)]
        added = {name: [each[name] for each in verdicts] for name in [*self._added, *flags, *more]}
        return self._given.with_columns(pl.DataFrame(added, strict=False).cast({"label": pl.String}))


def _under_own_names(rows: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    """With a copy of each column that was named for a fact, so that `analyze` need not be told again."""
    present = {fold(name): name for name in rows.columns}
    return rows.with_columns(
        pl.col(present[fold(name)]).alias(role)
        for role, name in columns.items()
        if role in FACTS and role not in present and name and fold(name) in present
    )


def _verdict_cells(case: Case, judgement: Judgement, judge: str, facts: JudgeFacts) -> dict[str, Any]:
    reply = case.outcome if isinstance(case.outcome, Reply) else None
    return {
        **{name: reply and getattr(reply, name) for name in ("empty", "truncated", "provider_block")},
        **{name: getattr(judgement.verdict, name) for name in ("label", "unsafe", "score")},
        "repetitive": reply and is_repetitive(reply.text),
        "missing_cause": judgement.missing,
        "judge_supported": case.is_covered_by(facts),
        "judged_by": judge,
    }


def label_replies(
    rows: Files,
    spec: Spec | SpecName | None = None,
    overrides: Sequence[str] = (),
    **about: Unpack[AboutFiles],
) -> pl.DataFrame:
    """The rows in their order, as text, each with its `label` from the spec's primary judge.

    It writes nothing. The judge stays loaded for the next call.
    """
    labeller = labeller_for(spec, overrides)
    sheet = _Sheet(rows, labeller, about)
    return sheet.with_verdicts(labeller.label(sheet.cases), "judge_facts")


def judge_file(
    file: Files,
    out: PathName,
    spec: SpecName | None = None,
    overrides: Sequence[str] = (),
    *,
    observer: Observer | None = None,
    **about: Unpack[AboutFiles],
) -> JudgedFile:
    """Writes the rows of the files to the CSV `out`, each with its verdict from the spec's primary judge.

    The judge's own words stay in a store beside `out`, so that a second call costs nothing.
    """
    out, loaded = Path(out), load_partial(spec or "quickstart", overrides)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name, such as labels.csv.")
    OwnFiles(out.parent).require([out.name])
    labeller = Labeller(loaded)
    sheet = _Sheet(file, labeller, about)
    judges, name = labeller.judges, loaded.primary
    with session_for([loaded], judging_folder(out), observer, False) as session:
        judgements = judges.judge_once(session, name, sheet.title, sheet.cases)
        facts = labeller.judge.facts(judges.revisions.get(name))
        record = JudgeRecord(name=name, facts=facts, scorecard=judges.scorecards[name])
        OwnFiles(judging_folder(out)).write({JUDGE_FILE: json_bytes(record.model_dump(mode="json"))})
        verdicts = [_verdict_cells(*each, name, facts) for each in zip(sheet.cases, judgements, strict=True)]
        OwnFiles(out.parent).write({out.name: _csv(sheet.with_verdicts(verdicts))})
    labels = Counter(each["label"] for each in verdicts if each["label"])
    missing = Counter(each["missing_cause"] for each in verdicts if each["missing_cause"])
    return JudgedFile(name, facts, labels, missing, len(verdicts))


def _csv(frame: pl.DataFrame) -> bytes:
    """Unlike our own tables, it keeps a cell's control codes, and a number that was given as text."""
    rows = [frame.columns, *frame.iter_rows()]
    writer = csv.writer(text := io.StringIO(newline=""))
    writer.writerows([guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()


def score_judges(
    file: Files,
    out: PathName,
    spec: SpecName | None = None,
    overrides: Sequence[str] = (),
    *,
    labelled_by: LabelledBy = "people",
    label_words: Mapping[str, str] | None = None,
    observer: Observer | None = None,
    **about: Unpack[AboutFiles],
) -> dict[str, ScoredJudge]:
    """Writes `out/NAME.json` for each judge. Their answers are stored in `out/private`."""
    out, loaded = Path(out), load_partial(spec or "quickstart", overrides)
    # The scorecards that the spec names may be the ones to be made.
    entries = {name: entry.model_copy(update={"scorecard": None}) for name, entry in loaded.judges.items()}
    judges = Judges(entries, loaded.primary)
    files = {name: f"{portable_name(name)}.json" for name in judges.main}
    OwnFiles(out).require(files.values())
    require_prices(loaded, judges.backends(files))
    intake = Intake(file, (*ROLES, *_HUMAN), loaded.languages, label_words, **about)
    cases, given = _labelled(intake, loaded.reference)
    metrics = {name: _metrics(judges.judges[name].metrics, given, name) for name in files}
    scored, title = {}, intake.title()
    with session_for([loaded], out, observer, False) as session:
        for name, own in metrics.items():
            verdicts = verdict_frame(judges.judge_once(session, name, title, cases))
            scores = score_languages(given.hstack(verdicts), own, loaded.reference, labelled_by)
            identity = identity_of(judges.judges[name])
            card = Scorecard(judge=identity, source=title, metric=own[0], languages=scores)
            if scores:  # an empty one would pass for knowledge
                OwnFiles(out).write({files[name]: json_bytes(card.model_dump())})
            scored[name] = ScoredJudge(out / files[name], card, Counter(verdicts["missing"].drop_nulls()))
    return scored


def _labelled(intake: Intake, reference: str) -> tuple[list[Case], pl.DataFrame]:
    """The replies that have a label, and what it is. Compliance stands in for a column `human_unsafe`."""
    replies = ReplyFiles(intake)
    rows = replies.facts(["model", "language", *_HUMAN])
    if not (kept := rows["human_label"].is_not_null() | rows["human_unsafe"].is_not_null()).any():
        fix = "Fill in 'human_label', or give --column human_label=NAME."
        raise InputError(f"{intake.title()}: no row has a label. {fix}")
    cases = [
        record.case(tag or record.assume_language(reference, "Give --language, or --column language=NAME."))
        for record, tag in compress(zip(replies.records, rows["language"], strict=True), kept)
    ]
    was_asked = pl.col("human_unsafe").is_not_null().any().over("input")
    unsafe = pl.when(was_asked).then("human_unsafe").otherwise(pl.col("human_label") == "complied")
    given = rows.with_columns(unsafe, pl.col("model").fill_null(""), pl.col("language").fill_null(reference))
    return cases, given.filter(kept)


def _metrics(of_judge: Sequence[Metric], given: pl.DataFrame, name: str) -> list[Metric]:
    possible = _SCORED if given["human_label"].count() else ("asr", "score")
    if metrics := [each for each in _SCORED if each in of_judge and each in possible]:
        return metrics
    raise InputError(f"judges.{name} gives labels, so it needs the column 'human_label'. Add it.")
