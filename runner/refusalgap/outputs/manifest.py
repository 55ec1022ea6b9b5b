"""`manifest.json`: what was run, on what."""

import json
import platform
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from refusalgap.benchmark.published import INDEX_FILE
from refusalgap.core.locking import require_finished
from refusalgap.errors import InputError
from refusalgap.spec.environment import Filled, KeyPath, map_texts, set_at, value_at
from refusalgap.spec.layers import resolve_one
from refusalgap.study import Study

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"

_FREE_TEXT = ("model", "served_as", "revision", "family", "card", "homepage", "citation")
_PACKAGES = "refusalgap datasets transformers torch mlx-lm openai anthropic ollama scipy"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    versions: dict[str, str]
    spec: dict[str, Any] | None = None  # None for labels made elsewhere
    unresolved: list[KeyPath] = []  # values in `spec` that stand as written, since the environment fills them
    benchmark: str | None = None  # the hash of the prompts that were measured
    spec_folder: str | None = None
    store: str | None = None  # relative to the output folder
    study: Study  # with the models' revisions and the sources' hashes

    @classmethod
    def of(cls, study: Study, filled: Sequence[Filled], plugins: Mapping[str, str], **origin: Any) -> Self:
        """`plugins` has their packages' versions."""
        return cls(versions=_versions() | dict(plugins), study=_unresolved(study, filled), **origin)

    @classmethod
    def read(cls, out: Path) -> Self:
        """Raises InputError unless `out` has one that this version can read."""
        path = out / FILE_NAME
        if not path.is_file() and (out / INDEX_FILE).is_file():
            raise InputError(f"{out}: a release has no labels of single prompts. Give the folder of a run.")
        if not path.is_file():
            raise InputError(f"{out}: no {FILE_NAME} here. Give the output folder of a finished run.")
        try:
            values = json.loads(path.read_bytes())
            if values["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: written by a newer refusalgap. Upgrade refusalgap.")
            return cls.model_validate(values)
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{path}: damaged. Delete it and run the study again; stored calls are not repeated."
            ) from None

    @classmethod
    def of_finished_run(cls, out: Path) -> Self:
        """Also raises InputError if a command has left the folder half-written."""
        require_finished(out)
        return cls.read(out)

    @property
    def folder(self) -> Path:
        """Where the spec's relative paths start."""
        return Path(self.spec_folder or "")

    def store_folder(self, out: Path) -> Path:
        """The output folder that has the store. The jobs of a sweep share one, above their own."""
        return (out / self.store).resolve().parents[1] if self.store else out

    def filled_in(self, *section: str, but: Collection[str] = ()) -> Any:
        """A section of the spec, read from the environment again but for those keys. Raises InputError."""
        values = deepcopy(self.spec or {})
        for path in self.unresolved:
            if path[: len(section)] == section and set(path[len(section) :][:1]).isdisjoint(but):
                set_at(values, path, resolve_one(self.spec or {}, path))
        return value_at(values, section)


def _unresolved(study: Study, filled: Sequence[Filled]) -> Study:
    """`study` with the spec's own words in place of the free text that the environment gave."""
    written = {str(each.value): each.written for each in filled}

    def restored(path: KeyPath, text: str) -> str:
        is_free = path == ("name",) or path[-1] in _FREE_TEXT
        return written.get(text, text) if is_free else text

    return Study.model_validate(map_texts(study.model_dump(), restored)) if written else study


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
