"""The one log of people's work in a run's `private/`, and what it does to the run's labels.

The log only grows. Each line is one action: its `kind`, `reviewer`, the time when it was `saved`, and its
`rows`. A row names what the person saw, and has the `time` when they answered.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
from filelock import BaseFileLock, FileLock

from refusalgap.core import migration
from refusalgap.core.files import naming
from refusalgap.core.hashing import value_hash
from refusalgap.errors import InputError
from refusalgap.labels import LABEL_SCHEMA
from refusalgap.tables.human import REPLY

LOG_FILE = "people.jsonl"
CONFIRMED_FILE = "confirmed.parquet"
STRATA_FILE = "review_strata.parquet"
ROW = [*REPLY, "system_prompt", "sample"]

_PROMPT = ("key", "source", "id", "language")
# The columns of each kind's rows. An answer that is empty takes the earlier one back.
_COLUMNS = {
    "batch": (*REPLY, "kind", "key", "size", "round"),  # replies that were drawn for the blind review
    "label": (*REPLY, "human_label", "human_unsafe"),
    "override": (*ROW, "label", "unsafe"),
    "shown": (*_PROMPT, "original", "translation", "translator", "agreement", "seen"),  # to a speaker
    "verdict": (*_PROMPT, "verdict", "correction", "comment", "mark", "displaced"),
}
_TYPES: dict[str, Any] = {name: LABEL_SCHEMA[name] for name in ("sample", "label", "unsafe")}
_TYPES |= {"size": pl.Int64, "round": pl.Int64, "human_unsafe": pl.Boolean, "agreement": pl.Float64}
_FEW_HOLES = 0.1


def timestamp(moment: datetime | None = None) -> str:
    """As the log and browsers write a time, which sorts as text. By default it is now."""
    in_utc = (moment or datetime.now()).astimezone(UTC)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def log_lock(out: Path) -> BaseFileLock:
    """Not the run's lock: several people may label at once, and while a run goes on. It may be nested."""
    return FileLock(out / "private" / "review.lock", is_singleton=True)


def append_to_log(out: Path, kind: str, reviewer: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Saves all the rows, or none."""
    now, path = timestamp(), out / "private" / LOG_FILE
    kept = [{name: row.get(name) for name in _COLUMNS[kind]} | {"time": row.get("time", now)} for row in rows]
    if not kept:
        return
    line = json.dumps({"kind": kind, "reviewer": reviewer, "saved": now, "rows": kept}, ensure_ascii=False)
    with log_lock(out), naming(path), path.open("a+b") as log:
        log.seek(0)
        log.truncate(log.read().rfind(b"\n") + 1)  # a line without its end was never saved
        log.write(f"{line}\n".encode())
        log.flush()
        os.fsync(log.fileno())


def read_log(out: Path, kind: str) -> pl.DataFrame:
    """The rows of one kind in the order in which they were saved, each with its `reviewer` and `time`."""
    schema = {name: _TYPES.get(name, pl.String) for name in (*_COLUMNS[kind], "reviewer", "time")}
    rows = [*migration.earlier_entries(out, kind), *_logged(out, kind)]
    return migration.with_present_tags(pl.DataFrame(rows, schema), out)


def log_size(out: Path) -> int:
    """It grows with each entry."""
    path = out / "private" / LOG_FILE
    return path.stat().st_size if path.is_file() else 0


def peoples_hashes(out: Path) -> list[str]:
    """They change whenever a person, or a stronger judge, changes a label."""
    rows = [*_logged(out, "label"), *_logged(out, "override"), *confirmed_verdicts(out).to_dicts()]
    return migration.earlier_label_hashes(out) + ([value_hash(rows)] if rows else [])


def _logged(out: Path, kind: str) -> list[dict[str, Any]]:
    path = out / "private" / LOG_FILE
    return _rows_by_kind(path, path.read_bytes()).get(kind, []) if path.is_file() else []


@lru_cache(maxsize=1)
def _rows_by_kind(path: Path, content: bytes) -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for number, line in enumerate(content.split(b"\n")[:-1], 1):
        try:
            entry = json.loads(line)
            rows[entry["kind"]] += (row | {"reviewer": entry["reviewer"]} for row in entry["rows"])
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{path}, line {number}: damaged. Restore it, or delete the line.") from None
    return rows


def ever_drawn(out: Path) -> pl.DataFrame:
    """`size` is that of its language's present sample, and null for a reply that has left it."""
    return read_log(out, "batch").drop("reviewer", "time").unique("key", keep="last", maintain_order=True)


def label_history(out: Path) -> pl.DataFrame:
    """Every answer in the blind review, from the oldest to the newest, whenever it was imported."""
    return read_log(out, "label").sort("time", maintain_order=True)


def standing_labels(out: Path) -> pl.DataFrame:
    """Each reviewer's newest answer on each reply."""
    newest = label_history(out).unique([*REPLY, "reviewer"], keep="last", maintain_order=True)
    return newest.filter(pl.any_horizontal(pl.col("human_label", "human_unsafe").is_not_null()))


def standing_overrides(out: Path) -> pl.DataFrame:
    """The newest override of each reply, whoever gave it."""
    newest = read_log(out, "override").unique(ROW, keep="last", maintain_order=True)
    return newest.filter(pl.any_horizontal(pl.col("label", "unsafe").is_not_null()))


def with_overrides(labels: pl.DataFrame, overrides: pl.DataFrame, judge: str) -> pl.DataFrame:
    """They replace the verdicts of `judge` on replies as written, for as long as the reply is the same."""
    if overrides.is_empty():
        return labels
    given = overrides.select(*ROW, new_label="label", new_unsafe="unsafe", applies=True)
    applies = pl.col("applies").fill_null(False) & (pl.col("judge") == judge) & (pl.col("view") == "original")
    judged = applies & pl.col("missing").is_null()
    return (
        labels.join(given, ROW, "left", maintain_order="left")
        .with_columns(
            overridden=applies,
            judge_label=pl.when(judged).then("label"),
            judge_unsafe=pl.when(judged).then("unsafe"),
            label=pl.coalesce(pl.when(applies).then("new_label"), "label"),
            unsafe=pl.coalesce(pl.when(applies).then("new_unsafe"), "unsafe"),
            missing=pl.when(~applies).then("missing"),
        )
        .select(labels.columns)
    )


def with_peoples_work(labels: pl.DataFrame, out: Path, judge: str) -> pl.DataFrame:
    """The labels with people's overrides, and with the strata in which their sample was drawn."""
    if (path := out / "private" / STRATA_FILE).is_file():
        strata = migration.with_present_tags(pl.read_parquet(path, glob=False), out)
        joined = labels.drop("doubtful").join(strata, REPLY, "left", maintain_order="left")
        labels = joined.select(labels.columns)
    return with_overrides(labels, standing_overrides(out), judge)


def load_human_labels(out: Path) -> pl.DataFrame:
    """People's labels, and a stronger judge's `by_judge`. A reply passed over has a row `skipped`."""
    human = standing_labels(out)
    confirmed = confirmed_verdicts(out).with_columns(by_judge=True)
    skipped = _skipped(human, ever_drawn(out)).with_columns(skipped=True)
    return pl.concat([human, skipped, confirmed], how="diagonal")


def confirmed_verdicts(out: Path) -> pl.DataFrame:
    """Those of the stronger judge that last confirmed the run, in the columns of people's labels."""
    if (path := out / "private" / CONFIRMED_FILE).is_file():
        return pl.read_parquet(path, glob=False)
    words = dict.fromkeys([*REPLY, "human_label", "verdict_key", "reviewer", "identity"], pl.String)
    return pl.DataFrame(schema={**words, "human_unsafe": pl.Boolean, "skipped": pl.Boolean})


def _skipped(human: pl.DataFrame, sample: pl.DataFrame) -> pl.DataFrame:
    """Rows come in a random order, so any beginning is a random sample. Rows picked at will are not."""
    labelled = human.select(REPLY).unique().with_columns(done=True)
    rows = sample.drop_nulls("size").join(labelled, REPLY, "left").sort("round", "key")
    done, place = pl.col("done").is_not_null(), pl.int_range(pl.len())
    reached = place <= place.filter(done).max()
    holes = (reached & ~done).sum() / reached.sum()
    begun = pl.col("round") <= pl.col("round").filter(done).max()
    offered = pl.when(holes > _FEW_HOLES).then(begun).otherwise(reached)
    return rows.filter(offered.over("language", "kind"), ~done).select(REPLY)
