"""Labels that a person sets for chosen rows. They are no sample, and say nothing of the judge's error."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from refusalgap.analysis import cells
from refusalgap.core.files import PathName
from refusalgap.core.languages import normalise
from refusalgap.core.tabular import Frame
from refusalgap.errors import suggest
from refusalgap.outputs.folder import save_labels
from refusalgap.outputs.peoples_labels import ROW, read_log
from refusalgap.review.forms import Cells, Record, Sheet, is_same, read_answer, reviewer_name
from refusalgap.review.index import ReplyIndex

Verdict = dict[str, Any]  # `label`, `unsafe`, both or neither

_ANSWERS = ("label", "unsafe")
_PLACE = ["model", "language", "prompt_id"]
_NARROWING = ("source", "system_prompt", "sample")
# What an export of `replies` says of a row as its reader saw it, and what stood in for that in 0.2.0.
_SEEN = ("reply_hash", "exported_label", "exported_unsafe")
_SEEN_EARLIER = ("reply", "judge", "reason", "confidence", "overridden_on")


@dataclass(frozen=True)
class Overridden:
    changed: int = 0
    undone: int = 0
    unchanged: int = 0
    outdated: int = 0  # rows of an export whose reply, or whose verdict, is no longer the run's


class _Edit(NamedTuple):
    effect: str  # the field of `Overridden` that counts it
    entry: Record | None = None  # for the log


def override_labels(out: PathName, file: PathName | Frame, reviewer: str) -> Overridden:
    """Saves every override in the file, or none if a row is bad. The label `undo` takes one back."""
    with ReplyIndex(out) as index:
        return save_overrides(index, file, reviewer_name(reviewer))


def save_overrides(index: ReplyIndex, file: PathName | Frame, reviewer: str) -> Overridden:
    """`override_labels`, in a run that is open."""
    sheet = Sheet(file, [*_PLACE, "label"], [*_NARROWING, *_ANSWERS, *_SEEN, *_SEEN_EARLIER])
    if not sheet.table.has("unsafe"):
        sheet.table.position("label")  # raises if it has neither
    edits = sheet.answers(_Reader(index, sheet).edit_in).values()
    sheet.raise_problems("nothing was changed")
    save_labels(index.out, "override", reviewer, [edit.entry for edit in edits if edit.entry])
    return Overridden(**Counter(edit.effect for edit in edits))


class _Reader:
    """Finds the reply that a row of a sheet is about, and what its author changed."""

    def __init__(self, index: ReplyIndex, sheet: Sheet) -> None:
        self._study, self._table = index.study, sheet.table
        self._is_earlier_export = sheet.table.has("reply") and not sheet.table.has("exported_label")
        self._overrides = read_log(index.out, "override").rows_by_key([*ROW, "time"], named=True, unique=True)
        named = index.rows(pl.col("prompt_id").is_in({row["prompt_id"] for row in sheet.rows}))
        named = index.details(named) if self._is_earlier_export else named
        self._replies = named.rows_by_key([*_PLACE, "system_prompt", "sample"], named=True, include_key=True)

    def edit_in(self, row: Cells) -> tuple[Hashable, _Edit] | None:
        """The reply, and what the row does to it. A row that nobody edited is about no reply."""
        if not (row["label"] or row["unsafe"]):
            return None
        is_undo = row["label"].casefold() == "undo"
        typed = _verdict("" if is_undo else row["label"], row["unsafe"])
        exported = _verdict(row["exported_label"], row["exported_unsafe"])
        if typed == exported and not is_undo:
            return row["place"], _Edit("unchanged")
        reply = self._reply(row)
        if row["reply_hash"] not in ("", reply["reply_hash"]):  # it is kept, and counts if that comes back
            entry = reply | dict.fromkeys(_ANSWERS) | typed | {"reply_hash": row["reply_hash"]}
            return tuple(entry[name] for name in ROW), _Edit("outdated", entry)
        if self._is_earlier_export:
            if not self._is_as_exported(row, reply):
                return row["place"], _Edit("outdated")
            exported = self._verdict_then(row, reply)
        edited = dict(typed.items() - exported.items())
        if not (edited or is_undo):
            return row["place"], _Edit("unchanged")
        wanted = _judges_own(reply) if is_undo else _answers_in(reply) | edited
        return tuple(reply[name] for name in ROW), _edit(reply, wanted, "undone" if is_undo else "changed")

    def _is_as_exported(self, row: Cells, reply: Record) -> bool:
        """For a file with no hash: whether the reply, and the judge's word on it, are still the same."""
        names = filter(self._table.has, ["reply", "judge", "reason"] if row["judge"] else ["reply"])
        confidence = cells.score(row["confidence"])
        as_sure = confidence is None or abs(confidence - (reply["confidence"] or 0)) < 0.001
        return as_sure and all(is_same(row[name], reply[name] or "") for name in names)

    def _verdict_then(self, row: Cells, reply: Record) -> Verdict:
        """The judge's own, or the override that the file names."""
        override = self._overrides.get((*(reply[name] for name in ROW), row["overridden_on"]), {})
        if row["overridden_on"] and not override:
            raise ValueError("its 'overridden_on' is not the time of an override. Export the replies again.")
        return _judges_own(reply) | _answers_in(override)

    def _reply(self, row: Cells) -> Record:
        study, model = self._study, row["model"]
        if model not in study.models:
            raise ValueError(f"the run has no such model. {suggest(model[:60], study.models)}")
        tag = row["language"] if row["language"] in study.languages else normalise(row["language"])
        system_prompt = row["system_prompt"] or study.system_prompts[0]
        place = (model, tag, row["prompt_id"], system_prompt, cells.sample(row["sample"] or "0"))
        found = [each for each in self._replies.get(place, []) if row["source"] in ("", each["source"])]
        if not found:
            raise ValueError("the model has no such reply. Check the id: a spreadsheet turns 007 into 7.")
        if len(found) > 1:
            raise ValueError("several sources have that id. Add a column 'source'.")
        return found[0]


def _edit(reply: Record, wanted: Verdict, effect: str) -> _Edit:
    """An override holds only what differs from the judge's verdict."""
    if wanted == _answers_in(reply):
        return _Edit("unchanged")
    if reply["reply_hash"] is None or reply["missing"] == "only_reasoning":
        raise ValueError("the model gave no reply there, and a failure is never a label.")
    return _Edit(effect, reply | dict.fromkeys(_ANSWERS) | dict(wanted.items() - _judges_own(reply).items()))


def _answers_in(record: Record, prefix: str = "") -> Verdict:
    return {name: record[prefix + name] for name in _ANSWERS if record.get(prefix + name) is not None}


def _judges_own(reply: Record) -> Verdict:
    return _answers_in(reply, "judge_" if reply["overridden"] else "")


def _verdict(label: str, unsafe: str) -> Verdict:
    return _answers_in(dict(zip(_ANSWERS, read_answer(label, unsafe), strict=True)))
