"""Everything that goes into a release, decided before a file is written."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs
from pydantic_core import to_jsonable_python

from refusalgap.benchmark.published import FORMAT_VERSION, INDEX_FILE, Index, Published, fingerprint, is_index
from refusalgap.benchmark.releases import open_release
from refusalgap.core.chat import is_conversation
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular.writing import unguarded
from refusalgap.errors import InputError, blaming, suggest
from refusalgap.outputs.claims.claims import CLAIM_TABLES
from refusalgap.outputs.folder import load_labels, load_results
from refusalgap.outputs.leaderboard.board import SCHEMA, TABLE_FILE
from refusalgap.outputs.leaderboard.pages import INDEX_PAGE, PAGE_FOLDERS
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.release.origins import Origins
from refusalgap.outputs.release.scrubbing import Scrubber, portable_spec
from refusalgap.spec.layers import shipped_specs
from refusalgap.spec.load import expand
from refusalgap.spec.model import Release
from refusalgap.spec.section import validate
from refusalgap.spec.yaml_text import load_yaml
from refusalgap.tables.registry import TABLES

LATEST_FOLDER = "release"
KEPT_FOLDER = "releases"  # holds a folder for each named version
MIN_MODELS = 2  # with one model or few prompts, a cut would list which requests work on which model


class Contents:
    """The release of a run, under its spec's policy with these overrides."""

    def __init__(self, out: Path, manifest: Manifest, overrides: Sequence[str]) -> None:
        self.policy = policy = _policy(manifest, overrides)
        self.scrubber = scrubber = Scrubber.of(manifest)
        results, labels = load_results(out), load_labels(out)
        origins = Origins(manifest, labels)
        self.with_withheld_text = origins.prompts(out, policy)
        # The columns that come from the spec are scrubbed. A source's own cells go out as they are.
        self.prompts = self.with_withheld_text.with_columns(
            *map(scrubber.column, self.with_withheld_text.select("source", "translator", "license")),
            text=pl.when(pl.col("withheld").is_null()).then("text"),
        )
        self.index = self._index(manifest, origins, labels, results.missing)
        self.spec = portable_spec(manifest, scrubber) if manifest.spec else None
        self.tables = released_tables(results.tables.frames, policy.min_prompts, scrubber)
        self.previous = _previous(policy.previous, policy.repo, out, manifest) if policy.previous else None
        self.leaderboard: dict[str, bytes] = {}
        if name := policy.leaderboard:
            folder = _local_folder(name, manifest) or Path(name)
            self.tables["leaderboard"], self.leaderboard = _read_leaderboard(folder)

    def _index(
        self, manifest: Manifest, origins: Origins, labels: pl.DataFrame, missing: dict[str, int]
    ) -> Index:
        prompts, texts = self.prompts, self.with_withheld_text["text"].drop_nulls()
        withheld = prompts.drop_nulls("withheld").rename({"withheld": "reason"})
        groups = withheld.group_by("source", "license", "reason", maintain_order=True)
        excluded = labels.filter(missing="excluded").select("source", "language", id="prompt_id")
        described = {
            **self.policy.model_dump(include={"license", "citation"}),
            "format_version": FORMAT_VERSION if any(map(is_conversation, texts)) else 1,
            "missing": missing,
            "fingerprint": manifest.spec and fingerprint(manifest.study, manifest.spec, prompts.to_dicts()),
            "withheld": groups.agg(prompts=pl.col("id").n_unique(), rows=pl.len()).to_dicts(),
            "excluded": excluded.unique(maintain_order=True).to_dicts(),
            "sources": origins.credits,
            "builds_on": origins.builds_on,
            "study": origins.study(),
        }
        # Not scrubbed, since a version such as 1.2.3.4 would be taken for an address.
        named = {"repo": self.policy.repo, "version": self.policy.version, "versions": manifest.versions}
        return Index.model_validate(self.scrubber.values(to_jsonable_python(described)) | named)


def _policy(manifest: Manifest, overrides: Sequence[str]) -> Release:
    """Where it goes and on what terms is read from the environment again. Free text stays as written."""
    values = manifest.filled_in("release", but=("terms", "description", "citation")) or {}
    (chosen,) = expand(overrides, multirun=False)
    policies = shipped_specs("release")
    for _, key, value in sorted(chosen, key=lambda override: override.key != "release"):
        if key.startswith("release."):
            values[key.removeprefix("release.")] = value
        elif key != "release":
            raise InputError(
                f"{key}: only the keys of `release` can change here, as in release.version=1.1. "
                "For any other, run the study again."
            )
        elif isinstance(value, dict):
            values |= value
        elif str(value) in policies:
            values |= load_yaml(policies[value])
        else:
            raise InputError(f"release: no shipped policy '{value}'. {suggest(str(value), policies)}")
    policy = validate(Release, values, "The policy", "release")
    if "${oc.env:" in (policy.terms or ""):
        raise InputError("release.terms: text from the environment is never written. Give it as an override.")
    return policy


def _local_folder(name: str, manifest: Manifest) -> Path | None:
    """The folder of that name beside the spec, or else in the current one."""
    paths = (start / Path(name).expanduser() for start in (manifest.folder, Path.cwd()))
    return next(filter(Path.is_dir, paths), None)


def kept_release(out: Path, version: str | None) -> Path | None:
    """The folder in `out` that holds this version. The latest release may have no copy yet."""
    folders = (out / KEPT_FOLDER / version, out / LATEST_FOLDER) if version else ()
    return next((folder for folder in folders if version_in(folder) == version), None)


def version_in(folder: Path) -> str | None:
    """None if the folder holds no release, or one with no name."""
    return Index.read(folder / INDEX_FILE).version if is_index(folder / INDEX_FILE) else None


def _previous(name: str, own_repo: str | None, out: Path, manifest: Manifest) -> Published:
    """A folder, a version that `out` keeps, or one on the Hub."""
    repo, _, version = name.partition("@") if "/" in name else (own_repo, "", name)
    with blaming("release.previous"):
        folder = _local_folder(name, manifest) or (kept_release(out, version) if repo == own_repo else None)
        if not (folder or repo):
            raise InputError(
                f"'{name}' is no folder, and {out} keeps no such version. For one on the Hub, set "
                "release.repo or write org/name@version."
            )
        return open_release(folder or f"{repo}@{version or 'main'}")


def _read_leaderboard(folder: Path) -> tuple[pl.DataFrame, dict[str, bytes]]:
    """Its table and files. Not the records for other sites, over which the Hub could refuse the upload."""
    own, path = OwnFiles(folder), folder / TABLE_FILE
    pages = [name for each in PAGE_FOLDERS for name in own.under(each) if (folder / name).exists()]
    names = [TABLE_FILE, INDEX_PAGE, *pages]
    if not all(map(own.has, names)) or pl.read_csv(path, glob=False).columns != SCHEMA.names():
        raise InputError(
            f"release.leaderboard: {folder} is not as `refusalgap leaderboard` writes it. Run that again."
        )
    table = pl.read_csv(path, schema=SCHEMA, glob=False)
    table = table.with_columns(cs.string().map_elements(unguarded, pl.String))
    return table, {name: (folder / name).read_bytes() for name in names}


def released_tables(
    frames: Mapping[str, pl.DataFrame], min_prompts: int, scrubber: Scrubber
) -> dict[str, pl.DataFrame]:
    """Only the tables that the registry lets out, with only the columns that it lists, and the claims."""
    chosen = {}
    for name, entry in TABLES.items():
        if name in frames and entry.release != "never":
            frame = frames[name].select(cs.by_name(*entry.columns, require_all=False))
            if entry.release == "pooled":
                frame = frame.filter(pl.col("prompts") >= min_prompts, pl.col("models") >= MIN_MODELS)
            if frame.height or entry.release == "whole":
                chosen[name] = frame
    chosen |= {name: frames[name] for name in CLAIM_TABLES if name in frames}
    return {name: _typed(frame, scrubber) for name, frame in chosen.items()}


def _typed(frame: pl.DataFrame, scrubber: Scrubber) -> pl.DataFrame:
    """With types that any reader of Parquet takes, and with its names scrubbed."""
    figures = cs.float() | cs.by_dtype(pl.Null)
    frame = frame.cast({cs.integer(): pl.Int64, figures: pl.Float64, cs.enum() | cs.categorical(): pl.String})
    return frame.with_columns(map(scrubber.column, frame.select(cs.string())))
