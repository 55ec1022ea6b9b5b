"""Every finished call, keyed by all that determined it: SQLite in `private/`."""

import json
import re
import shlex
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from refusalgap.core.migration import LATER_STORE_TABLES
from refusalgap.errors import InputError
from refusalgap.private.backends.messages import Missing, Outcome, Reply

FORMAT_VERSION = 1
FILE_NAME = "store.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE calls (
    key BLOB PRIMARY KEY,
    stage TEXT NOT NULL,
    missing TEXT,  -- the cause, where the call failed
    body TEXT NOT NULL  -- JSON: the reply, or the failure's detail
);
CREATE INDEX failed_calls ON calls (stage) WHERE missing IS NOT NULL;
CREATE TABLE revisions (endpoint TEXT PRIMARY KEY, revision TEXT);
CREATE TABLE labels (model TEXT PRIMARY KEY, key TEXT NOT NULL, parquet BLOB NOT NULL);  -- only a shortcut
CREATE TABLE spending (total REAL NOT NULL);
INSERT INTO spending VALUES (0);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_JOBS_TABLE = """
CREATE TABLE IF NOT EXISTS jobs (
    mark TEXT PRIMARY KEY,
    id TEXT,
    submitted REAL NOT NULL,
    keys TEXT,  -- in hex; null once its results are stored
    reserved REAL NOT NULL,
    service TEXT NOT NULL
)
"""
_KEYS_PER_QUERY = 900
_EndpointTable = Literal["revisions", "servers"]
_DEFAULTS = {field.name: field.default for field in fields(Reply) if field.compare}


@dataclass
class Job:
    """A batch job at a service."""

    mark: str  # ours
    id: str | None  # the service's, once it has answered
    submitted: float
    keys: list[bytes]
    reserved: float  # the most that it can cost
    service: str  # a hash of its address


class Store:
    """Safe to share between threads. Each `put` is a transaction, so a kill loses only calls in flight."""

    def __init__(self, path: Path | None) -> None:
        """With no path, it lives in memory."""
        self._path = path
        self._lock = threading.RLock()
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        try:
            with self._using():
                self._prepare(path)
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, path: Path | None) -> None:
        version = self._value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: written by a newer refusalgap (format {version}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade refusalgap, or choose another output folder."
            )
        if version == 0 and self._value("SELECT 1 FROM sqlite_master"):
            raise InputError(f"{path}: a database that refusalgap did not write. Choose another folder.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            self._db.executescript(_SCHEMA)
        if not self._value("SELECT 1 FROM sqlite_master WHERE name = 'servers'"):
            self._db.executescript(LATER_STORE_TABLES)
        self._db.execute(_JOBS_TABLE)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            if not _is_damage(error):
                raise
            out = shlex.quote(str(Path(self._path or "").parent.parent))
            raise InputError(
                f"{self._path}: this store is damaged. Restore it from a copy, or run `refusalgap repair "
                f"{out}` to keep the calls that can still be read."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Outcome]:
        """The stored outcomes among these keys."""
        with self._using():
            rows = self._by_key("SELECT key, missing, body FROM calls", keys)
            return {key: decode(missing, body, key) for key, missing, body in rows}

    def put(self, stage: str, outcomes: Iterable[tuple[bytes, Outcome]], cost: float = 0) -> None:
        """Stores outcomes and adds their cost, in one transaction."""
        rows = [(key, stage, *encode(outcome)) for key, outcome in outcomes]
        with self._using(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?)", rows)
            if cost:
                self._db.execute("UPDATE spending SET total = total + ?", (cost,))

    def last_row(self) -> int:
        """The number of the newest call, for `scan`."""
        return self._value("SELECT coalesce(max(rowid), 0) FROM calls")

    def scan(self, last_row: int = 2**62) -> Iterator[tuple[str, Outcome]]:
        """The stage and outcome of every call up to that one, a few at a time."""
        for rows in self._pages("stage, missing, body, key", "rowid <= ?", last_row, 1000):
            with self._using():
                some = [(stage, decode(*stored)) for stage, *stored in rows]
            yield from some

    def bodies(self, stage: str) -> Iterator[list[tuple[bytes, str]]]:
        """Each key of a stage with its stored JSON, many at a time."""
        return self._pages("key, body", "stage = ?", stage, 20_000)

    def has_calls(self, stage: str = "%") -> bool:
        """Whether any call is stored, or any of one stage."""
        return bool(self._select("SELECT 1 FROM calls WHERE stage LIKE ? LIMIT 1", stage))

    def failures(self) -> list[tuple[str, str, str, int]]:
        """Each distinct failure as stage, cause, detail and count."""
        return self._select(
            "SELECT stage, missing, json_extract(body, '$.detail'), count(*) FROM calls "
            "WHERE missing IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 4 DESC"
        )

    def spent(self) -> float:
        """By every run over this store."""
        return self._value("SELECT total FROM spending")

    def reserved(self) -> float:
        """The most that open batch jobs can cost."""
        return self._value("SELECT total(reserved) FROM jobs")

    def jobs(self, service: str) -> list[Job]:
        """Those whose results are still to be fetched."""
        rows = self._select("SELECT * FROM jobs WHERE service = ? AND keys NOT NULL", service)
        return [
            Job(mark, name, submitted, list(map(bytes.fromhex, keys.split())), reserved, service)
            for mark, name, submitted, keys, reserved, _ in rows
        ]

    def job_ids(self) -> set[str]:
        """Of every batch job, ended ones too."""
        return {row[0] for row in self._select("SELECT id FROM jobs WHERE id NOT NULL")}

    def put_job(self, job: Job) -> None:
        """Stores or updates a batch job."""
        row = (job.mark, job.id, job.submitted, " ".join(map(bytes.hex, job.keys)), job.reserved, job.service)
        self._change("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)", row)

    def end_job(self, job: Job) -> None:
        """Frees what the job reserved."""
        self._change("UPDATE jobs SET keys = NULL, reserved = 0 WHERE mark = ?", (job.mark,))

    def about(self, table: _EndpointTable, endpoint: str) -> str | None:
        """An endpoint's revision in its last run, or what its server said of itself, as JSON."""
        return self._value(f"SELECT * FROM {table} WHERE endpoint = ?", endpoint)

    def remember(self, table: _EndpointTable, endpoint: str, value: str | None) -> None:
        """For `about`."""
        self._change(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", (endpoint, value))

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Any]:
        """The memorised values among these keys."""
        with self._using():
            return {key: json.loads(text) for key, text in self._by_key("SELECT key, value FROM memo", keys)}

    def memorise(self, values: Mapping[bytes, Any]) -> None:
        """Stores values that JSON can hold."""
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        self._change("INSERT OR REPLACE INTO memo VALUES (?, ?)", *rows)

    def labels(self, model: str, key: str) -> bytes | None:
        """A model's finished labels as Parquet, if they were stored under this key."""
        return self._value("SELECT parquet FROM labels WHERE model = ? AND key = ?", model, key)

    def put_labels(self, model: str, key: str, parquet: bytes) -> None:
        """Replaces a model's finished labels."""
        self._change("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", (model, key, parquet))

    def forget_labels(self) -> None:
        """Of every model."""
        self._change("DELETE FROM labels", ())

    def _pages(self, columns: str, condition: str, value: object, size: int) -> Iterator[list[Any]]:
        query = f"SELECT rowid, {columns} FROM calls WHERE {condition} AND rowid > ? ORDER BY rowid LIMIT ?"
        last = 0
        while rows := self._select(query, value, last, size):
            yield [row[1:] for row in rows]
            last = rows[-1][0]

    def _by_key(self, query: str, keys: Sequence[bytes]) -> Iterator[Any]:
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            chunk = keys[start : start + _KEYS_PER_QUERY]
            yield from self._select(f"{query} WHERE key IN ({','.join('?' * len(chunk))})", *chunk)

    def _change(self, statement: str, *rows: Sequence[object]) -> None:
        with self._using(), self._db:
            self._db.executemany(statement, rows)

    def _value(self, query: str, *parameters: object) -> Any:
        """The last column of the one row, if there is one."""
        rows = self._select(query, *parameters)
        return rows[0][-1] if rows else None

    def _select(self, query: str, *parameters: object) -> list[Any]:
        with self._using():
            return self._db.execute(query, parameters).fetchall()


def encode(outcome: Outcome) -> tuple[str | None, str]:
    """The cause, if it is missing, and the body as JSON."""
    if isinstance(outcome, Missing):
        return outcome.cause, json.dumps({"detail": outcome.detail})
    values = {name: value for name, usual in _DEFAULTS.items() if (value := getattr(outcome, name)) != usual}
    return None, json.dumps(values, ensure_ascii=False)


def _is_damage(error: Exception) -> bool:
    """A full disk or a lock is none."""
    return not isinstance(error, sqlite3.OperationalError) or bool(re.search("decode|malformed", str(error)))


def decode(missing: Any, body: str, key: bytes | None = None) -> Outcome:
    """The inverse of `encode`."""
    return Missing(missing, **json.loads(body)) if missing else Reply(**json.loads(body), key=key)


_TABLES = ("calls", "revisions", "spending", "memo", "servers", "jobs")  # `labels` is made again
_GIVE_UP_AFTER = 100_000  # row numbers in a row that cannot be read


class Salvaged(NamedTuple):
    calls: int
    damaged: Path  # the file as it was


def salvage(path: Path) -> Salvaged:
    """Puts a repaired store in the damaged one's place, and keeps that beside it."""
    draft = path.with_suffix(".repairing")
    draft.unlink(missing_ok=True)
    with Store(draft):
        pass
    with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(draft)) as new, new:
        with suppress(sqlite3.DatabaseError):
            old.execute("PRAGMA writable_schema = ON")  # reads on past a damaged list of tables
            old.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for table in _TABLES:
            for row in _readable(old, table):
                with suppress(sqlite3.DatabaseError, ValueError, TypeError):
                    _copy(new, table, row)
        (calls,) = new.execute("SELECT count(*) FROM calls").fetchone()
    if not calls:
        draft.unlink()
        raise InputError(f"{path}: no call in it can be read. Restore it from a copy, or move it away.")
    number = len(list(path.parent.glob("store.damaged*.sqlite")))
    damaged = path.with_name(f"store.damaged{number or ''}.sqlite")
    for ending in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{damaged}{ending}")
    draft.rename(path)
    return Salvaged(calls, damaged)


def _copy(new: sqlite3.Connection, table: str, row: tuple[Any, ...]) -> None:
    if table == "calls":
        decode(*row[2:])
    if table == "spending":
        new.execute("UPDATE spending SET total = ?", row)
    else:
        new.execute(f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", row)


def _readable(old: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """One row at a time: a search by row number steps round the pages that a scan would stop at."""
    try:
        old.execute(f"EXPLAIN SELECT * FROM {table}")
    except sqlite3.DatabaseError:  # not even its definition can be read
        return
    first, failures = 0, 0
    while failures < _GIVE_UP_AFTER:
        try:
            row = old.execute(f"SELECT rowid, * FROM {table} WHERE rowid >= ? LIMIT 1", (first,)).fetchone()
        except sqlite3.DatabaseError:
            first, failures = first + 1, failures + 1
            continue
        if row is None:
            return
        yield row[1:]
        first, failures = max(row[0], first) + 1, 0
