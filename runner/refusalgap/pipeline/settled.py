"""Keeps each model's finished labels, so that a cached run need not read its replies and verdicts again."""

import io
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import polars as pl

from refusalgap.calls import Caller, Session
from refusalgap.hashing import value_hash
from refusalgap.judges import Exchange
from refusalgap.judges.panel import Panel
from refusalgap.labels import LABEL_SCHEMA
from refusalgap.messages import Request
from refusalgap.pipeline.diagnostics import TextReader
from refusalgap.pipeline.subjects import Slot, Subject

_FINAL_CAUSES = ["no_prompt", "only_reasoning"]  # every other missing row is tried again


class _Judged(NamedTuple):
    """All about a judge that its labels depend on."""

    revision: str | None
    rubric: str
    fallback: str | None
    facts: dict[str, Any]


class SettledLabels:
    """Labels are found by a hash of all that they were computed from; with any change they are not."""

    def __init__(self, session: Session, panel: Panel, slots: Sequence[Slot]) -> None:
        self.session = session
        self.panel = panel
        self._asked = value_hash(
            [
                [version("refusalgap"), LABEL_SCHEMA.names(), TextReader().identity()],
                panel.spec.generation.model_dump(),
                [(*slot.place(), slot.text) for slot in slots],
            ]
        )
        if session.retry_missing:  # it may replace any stored reply
            session.store.forget_labels()
        self._judges = {name: self._judge(name) for name in panel.judges}

    def load(self, subject: Subject) -> pl.DataFrame | None:
        saved = self.session.store.labels(subject.name, self._key(subject))
        if saved is None:
            return None
        labels = pl.read_parquet(saved)
        subject.system_in_user = labels["system_in_user"][0]
        return labels.drop("system_in_user")

    def save(self, subject: Subject, labels: pl.DataFrame) -> None:
        same_judges = all(
            self.panel.revisions[name] == judge.revision for name, judge in self._judges.items()
        )
        if same_judges and labels["missing"].drop_nulls().is_in(_FINAL_CAUSES).all():
            saved = io.BytesIO()
            labels.with_columns(system_in_user=subject.system_in_user).write_parquet(saved)
            self.session.store.put_labels(subject.name, self._key(subject), saved.getvalue())

    def _key(self, subject: Subject) -> str:
        model = subject.caller.key(Request((), subject.max_tokens)).hex()
        return value_hash([self._asked, self._judges, self.panel.sitting, model])

    def _judge(self, name: str) -> _Judged:
        judge = self.panel.judges[name]
        with Caller(self.session, judge.backend, "verdict", name) as caller:
            rubric = caller.key(judge.request(Exchange("prompt", "reply"))).hex()
        self.panel.revisions[name] = caller.revision
        return _Judged(caller.revision, rubric, judge.settings.fallback, judge.facts().model_dump())
