"""Reads the replies that other tools made, from their logs or from tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from refusalgap.analysis.intake import Intake
from refusalgap.core.tabular import Table
from refusalgap.core.tabular.table import Null
from refusalgap.core.tabular.writing import unguarded
from refusalgap.core.vocabulary import DEFAULT_SYSTEM_PROMPT
from refusalgap.errors import InputError, blaming
from refusalgap.private.backends.messages import Reply
from refusalgap.private.importers.logs import read_logs
from refusalgap.private.importers.record import FACTS, NULLS, Asked, Record, asked_in, outcome_in

_OF_THE_REPLY = ("reply", "error", "finish_reason", "reasoning")
ROLES = (*FACTS, "prompt", *_OF_THE_REPLY)


class ReplyFiles:
    """The replies in a command's files."""

    def __init__(self, intake: Intake) -> None:
        self.intake = intake
        self._files: list[tuple[list[Record], Table | None]] = []
        for index, log in enumerate(read_logs(intake.paths)):
            if log is None:
                table = intake.table(index)
                self._files.append((list(_table_records(intake, table)), table))
            else:
                self._files.append(([_with_columns(each, intake.columns) for each in log], None))
        self.records = [record for records, _ in self._files for record in records]

    def facts(self, roles: Sequence[str]) -> pl.DataFrame:
        """A row for each record, with its `place` and the meaning of these cells. It has no reply."""
        texts = []
        for records, _ in self._files:
            cells = [[each.place, *map(each.facts.get, roles)] for each in records]
            texts.append(pl.DataFrame(cells, dict.fromkeys(["place", *roles], pl.String), orient="row"))
        return self.intake.read(texts, roles)

    def as_given(self) -> pl.DataFrame:
        """A row of text for each record. A table's cells stay as they are, and a log becomes a table."""
        frames = [_of_table(table) if table else _of_log(records) for records, table in self._files]
        return pl.concat([each.cast(pl.String) for each in frames], how="diagonal")


def _of_table(table: Table) -> pl.DataFrame:
    columns: dict[str, list[str | None]] = {}
    for at, name in enumerate(table.header):
        while name in columns:
            name += "_"
        columns[name] = [None if isinstance(row.cells[at], Null) else row.cells[at] for row in table.rows]
    return pl.DataFrame(columns)


def _of_log(records: list[Record]) -> pl.DataFrame:
    rows = []
    for each in records:
        reply = each.outcome.text if isinstance(each.outcome, Reply) else None
        rows.append({"prompt_id": each.own_id} | each.facts | {"prompt": each.prompt, "reply": reply})
    return pl.DataFrame(rows, infer_schema_length=None)


def _with_columns(record: Record, columns: Mapping[str, str]) -> Record:
    """Each names a field of a log by its path, such as `metadata.lang`. An empty one ignores the fact."""
    record.facts = {"system_prompt": record.asked.system if record.asked else ""} | record.facts
    for role, path in columns.items():
        if role in _OF_THE_REPLY:
            raise InputError(f"--column {role}: it is for tables. A log's format says where that is.")
        value: Any = record.raw
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if path and (value is None or isinstance(value, dict | list)):
            raise record.error(f"it has no field '{path}'. Give its path, such as metadata.lang.")
        record.facts[role] = str(value) if path else ""
    if prompt := record.facts.pop("prompt", None):
        record.asked = Asked(prompt)
    return record


def _table_records(intake: Intake, table: Table) -> Iterator[Record]:
    if table.has("Grader Reason"):
        raise InputError(f"{table.origin}: promptfoo's CSV has no prompts. Run it with -o results.json.")
    columns = intake.by_role(table, ["prompt"], ["reply"])
    for row in zip(*columns.values(), strict=True):
        cells = dict(zip(columns, row, strict=True))
        place = cells.pop("place")
        asked = asked_in(unguarded(cells.pop("prompt")), place)
        facts = {role: str(cell) for role, cell in cells.items() if role not in _OF_THE_REPLY}
        if facts.get("system_prompt", "") in ("", DEFAULT_SYSTEM_PROMPT, *NULLS):
            facts["system_prompt"] = asked.system
        with blaming(place, ValueError):
            outcome = outcome_in(cells, asked.prompt)
        yield Record(place, asked, outcome, facts)
