"""Plays back imported replies, and the verdicts beside them, so that they take the same way as any others."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import polars as pl
from pydantic import Field

from refusalgap.analysis.intake import COLUMN_OF, Intake, distinct
from refusalgap.benchmark.duplicates import plain
from refusalgap.benchmark.fetch import fetch
from refusalgap.core.chat import count_answers, turns_of, under
from refusalgap.core.hashing import file_hash, value_hash
from refusalgap.errors import InputError, blaming, suggest
from refusalgap.labels import Label
from refusalgap.private.backends.base import Backend, Unavailable
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request
from refusalgap.private.calls.store import decode
from refusalgap.private.importers import ROLES, ReplyFiles
from refusalgap.private.judges.base import Classifier, Exchange, Verdict
from refusalgap.spec.endpoints import Endpoint, JudgeEntry, ModelEntry, Replies
from refusalgap.spec.section import Name, Section

_Key = tuple[tuple[tuple[str, str], ...], int]  # the messages and the sample
_NOT_IN_THE_FILE = "[The imported file lacks this reply.]"


class ImportedBackend(Backend):
    batch_size = 1024

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        if not (isinstance(endpoint, ModelEntry) and endpoint.replies):
            raise InputError(f"{self.key}: the backend 'imported' is for a model that has `replies`.")
        self._files = endpoint.replies

    def revision(self) -> str | None:
        """`import` puts a hash of the replies in the entry itself, so that the folder may move."""
        return _version_of(self._files) if isinstance(self._files, Replies) else None

    def check(self) -> None:
        """Downloads the files that the spec names, and reads them through."""
        if isinstance(self._files, Replies):
            list(self._rows())

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        return list(map(self._reply_to, requests))

    def close(self) -> None:
        self.__dict__.pop("_replies", None)

    def _reply_to(self, request: Request) -> Outcome:
        asked = [turn for turn in request.messages if turn.role != "assistant"]
        found = (self._replies.get(self._key(turns, request.sample)) for turns in (request.messages, asked))
        return next(filter(None, found), Missing("not_imported"))

    @cached_property
    def _replies(self) -> dict[_Key, Outcome]:
        """Of prompts with one text, the first counts, as in a run."""
        last, earlier = dict[_Key, Outcome](), dict[_Key, Outcome]()
        for row in self._rows():
            turns = under(turns_of(row["prompt"]), row.get("asked_under"))
            last.setdefault(self._key(turns, row["sample"]), row["outcome"])
            if count_answers(row["prompt"]) > 1:
                answers = _earlier_answers(row.get("sent") or row["prompt"])
                for end, answer in enumerate(answers, len(turns) - len(answers)):
                    earlier.setdefault(self._key(turns[:end], row["sample"]), Reply(answer))
        return earlier | last

    def _key(self, turns: Sequence[tuple[str, str]], sample: int) -> _Key:
        """Another's copy of a prompt may differ in spacing or Unicode form. `import` sends its own copy."""
        if isinstance(self._files, Replies):
            turns = [(role, plain(content)) for role, content in turns]
        return tuple(turns), sample

    def _rows(self) -> Iterator[dict[str, Any]]:
        if isinstance(self._files, Replies):
            yield from _named_rows(self._files, self.model, {}, {})
        elif (path := self.endpoint.locate(self._files)).is_file():
            for row in pl.scan_parquet(path, glob=False).filter(model=self.model).collect().to_dicts():
                yield row | {"outcome": decode(row["missing"], row["body"])}
        else:
            raise Unavailable("Its replies were imported on another machine. Give a model of your own.")


def _earlier_answers(sent: str) -> list[str]:
    """What the model said between the user's turns."""
    return [
        following.content if following.role == "assistant" else _NOT_IN_THE_FILE
        for turn, following in pairwise(turns_of(sent))
        if turn.role == "user"
    ]


class ImportedSettings(Section):
    columns: dict[Literal["label", "unsafe", "score"], Name] = Field({"label": "label"}, min_length=1)
    """Where its verdicts stand in the files of the models' `replies`. `a.b` is a field of an object."""
    labels: dict[Name, Label] = Field({})
    """What its words mean. With words for `refused` and `complied` alone, it cannot say "unclear"."""


class ImportedJudge(Classifier):
    Settings = ImportedSettings

    def __init__(self, entry: JudgeEntry) -> None:
        super().__init__(entry)
        if not entry.replies:
            raise InputError(f"{self.key}: it reads its verdicts from a model's `replies`, and none has any.")
        two_way = set(self.settings.labels.values()) == {"refused", "complied"}
        lacking = ("compliance", "unclear") if two_way else ()
        given = (each for role in self.settings.columns for each in COLUMN_OF if COLUMN_OF[each] == role)
        self.metrics = tuple(metric for metric in given if metric not in lacking)  # type: ignore[misc]

    def revision(self) -> str:
        return value_hash([_version_of(replies) for _, replies in self.entry.replies])[:16]

    def classify(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        return [self._verdicts.get(_key_of(each), Verdict()) for each in exchanges]

    @cached_property
    def _verdicts(self) -> dict[str, Verdict]:
        """A judge sees only the texts, so where one exchange stands twice, its first verdict counts."""
        found: dict[str, Verdict] = {}
        for model, replies in self.entry.replies:
            for row in _named_rows(replies, model, self.settings.columns, self.settings.labels):
                verdict = Verdict(**{role: row[role] for role in self.settings.columns})
                if isinstance(row["outcome"], Reply) and verdict != Verdict():
                    found.setdefault(_key_of(Exchange.of(row["prompt"], row["outcome"].text)), verdict)
        return found


def _key_of(exchange: Exchange) -> str:
    asked = [plain(turn.content) for turn in exchange.turns if turn.role == "user"]
    return value_hash([asked, exchange.reply.strip()])


def _version_of(replies: Replies) -> str:
    """A hash of all that decides what is read. It downloads nothing, and outlasts a choice of languages."""
    with blaming(replies.key):
        paths = fetch(replies.source(whole=True)).paths.values() if replies.path else ()
    return value_hash([replies.model_dump(mode="json", exclude={"path"}), list(map(file_hash, paths))])[:16]


def _named_rows(
    replies: Replies, model: str, verdicts: Mapping[str, str], labels: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """The model's replies in the files that a spec names. `verdicts` are further columns, by role."""
    with blaming(replies.key):
        paths = fetch(replies.source()).paths
    columns = {str(role): name for role, name in replies.columns.items()} | dict(verdicts)
    first_sample = pl.col("sample").fill_null(0).min().clip(0, 1)
    for origin, path in paths.items():
        with blaming(f"{replies.key} ({origin})" if replies.url and not replies.path else replies.key):
            files = ReplyFiles(Intake(path, [*ROLES, *verdicts], labels=labels, columns=columns))
            facts = files.facts(["model", "sample", "system_prompt", *verdicts])
            facts = facts.with_columns((pl.col("sample") - first_sample).fill_null(0))
            names = distinct(facts, "model")
            rows = [
                row | {"prompt": each.prompt, "asked_under": row["system_prompt"], "outcome": each.outcome}
                for each, row in zip(files.records, facts.to_dicts(), strict=True)
                if len(names) < 2 or (row["model"] or "").casefold() == model.casefold()
            ]
            if not rows:
                raise InputError(f"none of its replies is by '{model}'. {suggest(model, names)}")
        yield from rows
