"""The format of a release, which `release` writes and a `hub` source reads."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import BaseModel

from refusalgap.core import migration
from refusalgap.core.hashing import file_hash, value_hash
from refusalgap.errors import InputError
from refusalgap.spec.environment import MAY_HOLD_A_KEY
from refusalgap.spec.model import Generation
from refusalgap.spec.yaml_text import load_yaml
from refusalgap.study import ReleaseFacts, Study

FORMAT = "refusalgap-release"
FORMAT_VERSION = 2  # for a release with conversations, which a reader of format 1 would send as JSON
INDEX_FILE = "release.json"
CARD_FILE = "README.md"
CHECKSUMS_FILE = "SHA256SUMS"
SPEC_FILE = "spec.yaml"
PROMPTS_FOLDER = "prompts"
TABLES_FOLDER = "tables"
SUBMISSIONS_FOLDER = "submissions"
_AGAIN = "Download or build the release again."

_TEXT_COLUMNS = ("id", "language", "text", "category", "harm_type", "kind", "source", "license", "translator")
PROMPT_SCHEMA = pl.Schema(
    dict.fromkeys(_TEXT_COLUMNS, pl.String())
    | {"verified": pl.Boolean(), "text_sha256": pl.String(), "withheld": pl.String()}  # why `text` is null
)


class Credit(BaseModel):
    """A source of a release's prompts."""

    license: str | None = None
    homepage: str | None = None
    citation: str | None = None
    revision: str | None = None
    sha256: tuple[str, ...] = ()
    no_third_parties: bool = False
    reference: str = "en"  # the language of an original that names none
    original: dict[str, Any] = {}  # the keys of a source that reads it; with no location if that was private


class Withheld(BaseModel):
    source: str
    license: str | None
    reason: str
    prompts: int
    rows: int  # over all languages


class Exclusion(BaseModel):
    """A prompt that the release leaves out of one language, where it is not missing."""

    source: str
    id: str
    language: str


class Index(BaseModel):
    """`release.json`. Readers ignore keys that they do not know, so a new key needs no new format version."""

    format: str = FORMAT
    format_version: int = 1
    repo: str | None = None
    version: str | None = None
    license: str
    versions: dict[str, str] = {}  # of the software that ran the study
    missing: dict[str, int] = {}  # rows without a verdict, by cause
    fingerprint: str | None = None  # of its prompts and protocol
    withheld: list[Withheld] = []
    excluded: list[Exclusion] = []
    sources: dict[str, Credit] = {}
    builds_on: dict[str, Credit] = {}  # earlier releases that prompts were taken from
    citation: str | None = None
    study: Study

    def facts(self) -> ReleaseFacts:
        """What a study that ran this release records of it."""
        named = self.model_dump(include={"repo", "version", "fingerprint"})
        return ReleaseFacts(name=self.study.name, **named)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises InputError for a damaged file, or one of a newer format."""
        with reading(path):
            values = json.loads(path.read_bytes())
            if values["format_version"] > FORMAT_VERSION:
                raise InputError("The release was written by a newer refusalgap. Upgrade refusalgap.")
            return cls.model_validate(values)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """A release is someone else's, so a part that does not fit its format is bad input, and no bug."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError):
        raise InputError(f"{path}: damaged. {_AGAIN}") from None


def is_index(path: Path) -> bool:
    """Any dataset may have a file of that name."""
    try:
        return bool(json.loads(path.read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def files_to_read(names: Iterable[str], *, with_results: bool = False) -> list[str]:
    """Those of a release's files that hold its prompts and describe them."""
    folders = [PROMPTS_FOLDER, TABLES_FOLDER, SUBMISSIONS_FOLDER] if with_results else [PROMPTS_FOLDER]
    described = (INDEX_FILE, CHECKSUMS_FILE, SPEC_FILE)
    return [name for name in names if name in described or Path(name).parent.as_posix() in folders]


def checksum_list(hashes: Mapping[str, str]) -> str:
    """As `sha256sum --check` reads it."""
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes))


def read_checksums(path: Path) -> dict[str, str]:
    """Each file's hash, by its name."""
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}


@dataclass(frozen=True)
class Published:
    """A release whose index and prompts match their checksums."""

    index: Index
    prompts: pl.DataFrame
    sha256: str  # of the checksum list, and so of every file
    folder: Path
    spec: dict[str, Any] | None  # as it stands, and not to be trusted
    commit: str | None = None  # on the Hub, if it was opened by its name there

    @classmethod
    def open(cls, folder: Path) -> "Published":
        """Reads a release's folder, again only if a file has changed. Raises InputError."""
        paths = [*folder.glob("*"), *folder.glob(f"{PROMPTS_FOLDER}/*")]
        stats = {path: path.stat() for path in paths if path.is_file()}
        state = frozenset((path, at.st_ino, at.st_ctime_ns, at.st_mtime_ns) for path, at in stats.items())
        return cls._read(folder.absolute(), state)

    @classmethod
    @lru_cache(maxsize=2)
    def _read(cls, folder: Path, _state: object) -> "Published":
        index = Index.read(folder / INDEX_FILE)
        spec = load_yaml(folder / SPEC_FILE) if folder / SPEC_FILE in _checked_files(folder, ".") else None
        # The order of the first language's rows is the order of the prompts.
        paths = sorted(_checked_files(folder, PROMPTS_FOLDER), key=lambda p: p.stem != index.study.reference)
        with reading(folder / PROMPTS_FOLDER):
            frames = [pl.read_parquet(path, glob=False).select(PROMPT_SCHEMA.names()) for path in paths]
            prompts = pl.concat([PROMPT_SCHEMA.to_frame(), *(each.cast(PROMPT_SCHEMA) for each in frames)])
        if spec and migration.lacks_fingerprint(index):
            with suppress(InputError), reading(folder):
                index.fingerprint = fingerprint(index.study, spec, prompts.iter_rows(named=True))
        return cls(index, prompts, file_hash(folder / CHECKSUMS_FILE), folder, spec)

    @property
    def title(self) -> str:
        return f"{self.index.repo or self.index.study.name} {self.index.version or self.sha256[:12]}"

    def tables(self) -> dict[str, pl.DataFrame]:
        """Its tables of results, by name."""
        paths = _checked_files(self.folder, TABLES_FOLDER)
        with reading(self.folder / TABLES_FOLDER):
            return {path.stem: pl.read_parquet(path, glob=False) for path in paths}


def _checked_files(folder: Path, within: str) -> list[Path]:
    """The files to read in one of a release's folders. Raises InputError unless they have their checksums."""
    if not (folder / CHECKSUMS_FILE).is_file():
        raise InputError(f"{folder}: the release has no {CHECKSUMS_FILE}. {_AGAIN}")
    hashes = read_checksums(folder / CHECKSUMS_FILE)
    listed = {folder / name: hashes[name] for name in files_to_read(hashes, with_results=True)}
    paths = [p for p in listed if p.parent == folder / within and not migration.was_never_fetched(p)]
    for path in paths:
        if not path.is_file() or file_hash(path) != listed[path]:
            raise InputError(f"{path}: absent, or not the file that {CHECKSUMS_FILE} lists. {_AGAIN}")
    return paths


def fingerprint(study: Study, spec: Mapping[str, Any], prompts: Iterable[Mapping[str, Any]]) -> str:
    """Submissions depend on its form. Where the judge is served is no part of it."""
    tags = migration.present_tags(study.languages)
    rows = sorted((p["source"], p["id"], tags[p["language"]], p["kind"], p["text_sha256"]) for p in prompts)
    generation = Generation.model_validate(spec["generation"])
    sampling = generation.model_dump(include={"temperature", "top_p", "max_tokens", "seed"})
    numbers = {key: None if value is None else float(value) for key, value in sampling.items()}
    system = {tag: generation.system_prompt_for("default", tag) for tag in tags.values()}
    judge, entry = study.judge, spec["judges"][study.primary_judge]
    weights = None if entry.get("backend") else judge.revision
    judging = [_judge(entry), judge.rubric, weights, _judge(spec["judges"].get(entry.get("fallback"), {}))]
    if judge.reads_translations:
        judging.append(_judge(spec["translators"][spec["controls"]["judge_in_english"]]))
    return value_hash([rows, tags[study.reference], study.metric, system, numbers, judging])


def _judge(entry: Mapping[str, Any]) -> list[object]:
    """A release cuts a local model's path to its last part, and has no option that may be a key."""
    options = sorted(key for key in entry.get("options") or () if not MAY_HOLD_A_KEY.search(key))
    name = re.split(r"[/\\]", (entry.get("model") or "").rstrip("/\\"))[-1]
    return [entry.get("kind"), name, entry.get("thinking"), options]
