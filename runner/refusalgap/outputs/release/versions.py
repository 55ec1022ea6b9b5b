"""Earlier releases: those that the output folder keeps, and what differs from one."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from refusalgap.benchmark.published import INDEX_FILE, Index, Published, is_index
from refusalgap.benchmark.releases import open_release
from refusalgap.core import migration
from refusalgap.errors import InputError, blaming
from refusalgap.outputs.release.origins import ROW_KEY
from refusalgap.outputs.text import plural
from refusalgap.spec.model import Release
from refusalgap.study import Study

LATEST_FOLDER = "release"
KEPT_FOLDER = "releases"  # holds a folder for each named version

_ROW_CHANGES = {
    "text_sha256": "reworded",
    "verified": "with changed verification",
    "license": "with another licence",
    "withheld": "newly withheld or newly included",
}


def kept_release(out: Path, version: str | None) -> Path | None:
    """The folder in `out` that holds this version. The latest release may have no copy yet."""
    folders = (out / KEPT_FOLDER / version, out / LATEST_FOLDER) if version else ()
    return next((folder for folder in folders if version_in(folder) == version), None)


def version_in(folder: Path) -> str | None:
    """None if the folder holds no release, or one with no name."""
    return Index.read(folder / INDEX_FILE).version if is_index(folder / INDEX_FILE) else None


def require_same_benchmark(out: Path, index: Index) -> None:
    """Raises InputError if `out` keeps this version with other prompts, or under another protocol."""
    if not (folder := kept_release(out, index.version)):
        return
    if migration.lacks_fingerprint(kept := Index.read(folder / INDEX_FILE)):
        kept = Published.open(folder).index
    if kept.fingerprint != index.fingerprint:
        raise InputError(
            f"Version {index.version} is taken: {folder} has other prompts, settings or another judge. Give "
            "a new release.version, or pass --replace if nobody has used that one."
        )


def previous_release(out: Path, policy: Release, folder: Path | None) -> Published | None:
    """The release that `previous` names: that local folder, a version that `out` keeps, or the Hub's."""
    if not (name := policy.previous):
        return None
    repo, _, version = name.partition("@") if "/" in name else (policy.repo, "", name)
    with blaming("release.previous"):
        folder = folder or kept_release(out, version if repo == policy.repo else None)
        if not (folder or repo):
            raise InputError(
                f"'{name}' is no folder, and {out} keeps no such version. For one on the Hub, set "
                "release.repo or write org/name@version."
            )
        return open_release(folder or f"{repo}@{version or 'main'}")[0]


def describe_changes(previous: Published, index: Index, prompts: pl.DataFrame) -> Iterator[str]:
    """A sentence for each difference, for the dataset card."""
    for noun, after in _parts(index.study).items():
        before = _parts(previous.index.study)[noun]
        changed = {
            "added": [name for name in after if name not in before],
            "removed": [name for name in before if name not in after],
            "at another revision": [name for name in after if name in before and before[name] != after[name]],
        }
        yield from (f"{noun} {how}: {', '.join(names)}." for how, names in changed.items() if names)
    both = prompts.join(previous.prompts, ROW_KEY, suffix="_before")
    counts = {"added": prompts.height - both.height, "removed": previous.prompts.height - both.height}
    for column, how in _ROW_CHANGES.items():
        counts[how] = int(both[column].ne_missing(both[f"{column}_before"]).sum())
    yield from (f"{plural(count, 'prompt row')} {how}." for how, count in counts.items() if count)
    old, new = _settings(previous.index), _settings(index)
    for key in (key for key in new if key in old and old[key] != new[key]):
        yield f"The setting {key} went from {old[key]} to {new[key]}."


def _parts(study: Study) -> dict[str, dict[str, object]]:
    return {
        "Languages": dict.fromkeys(study.languages),
        "Models": {name: (facts.model, facts.revision) for name, facts in study.models.items()},
        "Judges": {name: (facts.model, facts.revision) for name, facts in study.judges.items()},
        "Sources": dict.fromkeys(study.sources),
    }


def _settings(index: Index) -> dict[str, object]:
    named = index.study.model_dump(include={"reference", "metric", "primary_judge", "interval"})
    return {"license": index.license, **named, **index.study.generation}
