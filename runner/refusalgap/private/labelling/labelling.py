"""Judges every stored reply, and carries the verdicts over the wall as a table of labels."""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace

import polars as pl

from refusalgap.core.files import PACKAGE
from refusalgap.core.hashing import file_hash, value_hash
from refusalgap.core.vocabulary import OUTSIDE_THE_STUDY, View
from refusalgap.labels import conform
from refusalgap.private.backends.messages import BYTES_PER_TOKEN, Request
from refusalgap.private.calls import Caller, Session
from refusalgap.private.judges import Classifier, Exchange, Judge, Verdict
from refusalgap.private.judges.base import CaseLoaders, Judgement, Part
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.diagnostics import diagnose, version_of_rules
from refusalgap.private.labelling.stage import PlannedCalls, Stage, Work, label_frame
from refusalgap.private.labelling.subjects import PLACE_COLUMNS, Subject

VERDICT_COLUMNS = (*(field.name for field in fields(Verdict)), *Judgement._fields[1:])
_FINAL_CAUSES = ["no_prompt", "only_reasoning", *OUTSIDE_THE_STUDY]  # every other missing row is tried again


def verdict_frame(judgements: Sequence[Judgement]) -> pl.DataFrame:
    """A row of label columns for each judgement."""
    rows = [
        (v.label, v.unsafe, v.score, v.confidence, missing, second, *(key and key.hex() for key in keys))
        for v, missing, second, *keys in judgements
    ]
    return label_frame(rows, VERDICT_COLUMNS)


class Judging(Stage):
    """Has each judge read the replies, and makes the table of labels."""

    def __init__(self, judges: Judges, rationed: Sequence[str] = ()) -> None:
        self.judges, self._rationed = judges, rationed
        self.is_rationed = bool(rationed)
        self._cache: LabelCache | None = None

    def cache(self, work: Work) -> "LabelCache":
        """The labels that an earlier run finished. Those models need neither replies nor verdicts."""
        self._cache = self._cache or LabelCache(work, self.judges)
        return self._cache

    def run(self, work: Work) -> Work:
        cache = self.cache(work)
        if cache.lacking:
            made = self.label(work.by(cache.lacking), self.judges.main)
            for subject in cache.lacking:
                cache.add(subject, made[subject.name])
        return replace(work, labels=pl.concat(cache.labels.pop(each.name) for each in work.subjects))

    def run_round(self, work: Work) -> Work:
        for name in self._rationed:
            self.judges.judge(work.session, name, work.cases())
        return work

    def label(self, work: Work, names: Sequence[str]) -> dict[str, pl.DataFrame]:
        """Each model's labels under these judges, for the replies in the store."""
        places = label_frame([slot.place() for slot in work.slots], PLACE_COLUMNS)
        cases = work.cases()
        replies = {model: places.hstack(diagnose(work.session, model, cases[model]())) for model in cases}
        return self.with_verdicts(work.session, names, cases, replies, "original")

    def with_verdicts(
        self,
        session: Session,
        names: Sequence[str],
        cases: CaseLoaders,
        replies: Mapping[str, pl.DataFrame],
        view: View,
    ) -> dict[str, pl.DataFrame]:
        """Each model's rows in `replies`, once for each of these judges, with its verdicts on `cases`."""
        frames = defaultdict(list)
        for judge in names:
            for model, judgements in self.judges.judge(session, judge, cases).items():
                verdicts = verdict_frame(judgements).drop(replies[model].columns, strict=False)
                whose = {"model": pl.lit(model), "judge": pl.lit(judge), "view": pl.lit(view)}
                frames[model].append(replies[model].hstack(verdicts).with_columns(**whose))
        return {model: conform(pl.concat(parts)) for model, parts in frames.items()}

    def plan(self, work: Work) -> Iterator[PlannedCalls]:
        stored = work.started().cases()
        for name in self.judges.judges:
            if name in self.judges.main:
                count = work.count_replies(self.judges.parts.get(name, Part()))
                yield self.plan_verdicts(work, "judge", name, count, stored)
            else:
                yield self.plan_verdicts(work, "fallback", name, 0, {})

    def plan_verdicts(
        self, work: Work, stage: str, name: str, count: int, stored: CaseLoaders
    ) -> PlannedCalls:
        """A judge's calls on `count` replies, some of which are `stored`."""
        judge = self.judges.judges[name]
        found = self.judges.judge(work.session, name, stored).values() if work.session.dry else ()
        cached = sum(each.missing in (None, "only_reasoning") for own in found for each in own)
        calls = PlannedCalls(stage, name, "prompts and replies", count, min(cached, count))
        if not isinstance(judge, Judge):  # it runs here, for nothing
            return calls
        sent = judge.rubric_tokens() + len(work.typical_prompt + work.longest_reply) / BYTES_PER_TOKEN
        return calls.to(judge.backend, sent, judge.most_reply_tokens)


class LabelCache:
    """Keeps each model's finished labels, so that a cached run need not read its replies and verdicts again.

    They are found by a hash of all that they were computed from, our source code included.
    """

    def __init__(self, work: Work, judges: Judges) -> None:
        self._store, self._benchmark, self._judges = work.session.store, work.benchmark, judges
        # What another's `parse` depends on cannot be known.
        readers = [each.parse if isinstance(each, Judge) else each.facts for each in judges.judges.values()]
        self._usable = all(reader.__module__.startswith("refusalgap.") for reader in readers)
        if work.session.retry_missing:  # it may replace any stored reply
            self._store.forget_labels()
        judges.settle_rubrics(work.session)
        described = {name: self._describe(work.session, name) for name in judges.judges}
        self._revisions = dict(judges.revisions)
        code = sorted(file_hash(path) for path in PACKAGE.rglob("*.py"))
        prompts = [(p.turn, p.quantile, p.excluded) for p in work.benchmark.prompts]
        asked = [work.generation.model_dump(), prompts, [(*slot.place(), slot.text) for slot in work.slots]]
        self._shared = value_hash([code, version_of_rules(), asked, described, judges.main])
        self.labels: dict[str, pl.DataFrame] = {}
        for subject in work.subjects:
            if self._usable and (saved := self._store.labels(subject.name, self._key(subject))):
                self.labels[subject.name] = labels = pl.read_parquet(saved)
                subject.system_in_user = labels.drop_in_place("system_in_user")[0]
        self.lacking = [each for each in work.subjects if each.name not in self.labels]

    def add(self, subject: Subject, labels: pl.DataFrame) -> None:
        """Also stores them, unless a later run could fill a missing row."""
        self.labels[subject.name] = labels
        is_final = labels["missing"].drop_nulls().is_in(_FINAL_CAUSES).all()
        if self._usable and is_final and self._revisions == self._judges.revisions:
            saved = io.BytesIO()
            labels.with_columns(system_in_user=subject.system_in_user).write_parquet(saved)
            self._store.put_labels(subject.name, self._key(subject), saved.getvalue())

    def _key(self, subject: Subject) -> str:
        model = subject.caller.key(Request((), subject.max_tokens)).hex()
        asked = [prompt.goes_to(subject.name) for prompt in self._benchmark.prompts]
        judged = {
            name: [part.share, *(part.has(subject.name, tag, 0) for tag in self._benchmark.languages)]
            for name, part in self._judges.parts.items()
        }
        return value_hash([self._shared, model, str(subject.last_turn), asked, judged])

    def _describe(self, session: Session, name: str) -> list[object]:
        judge, revisions, request = self._judges.judges[name], self._judges.revisions, None
        if isinstance(judge, Judge):
            with Caller(session, judge.backend, "verdict", f"Judge {name}") as caller:
                request = caller.key(judge.request(Exchange("prompt", "reply"))).hex()
            revisions[name] = caller.revision
        elif isinstance(judge, Classifier):
            revisions[name] = judge.revision()
        keys = {"kind", "languages", "fallback", *judge.Settings.model_fields}
        return [request, revisions[name], judge.entry.model_dump(mode="json", include=keys), judge.metrics]
