"""Brings a source's files to this machine, as they are: `load_dataset` would read the id 007 as 7."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

from refusalgap.benchmark.published import INDEX_FILE, TABLES_FOLDER, files_to_read, is_index
from refusalgap.core.addresses import keep_from_proxies
from refusalgap.core.downloads import access_advice, cache_dir, cached_path, download, require_hash
from refusalgap.core.files import require_file, write_json
from refusalgap.core.hashing import value_hash
from refusalgap.core.tabular import MAX_BYTES
from refusalgap.errors import InputError, is_refusal, status_of, suggest
from refusalgap.spec.sources import Source


@dataclass(frozen=True)
class SourceFiles:
    paths: dict[str, Path]  # by the name that messages use
    revision: str | None = None  # the commit on the Hub
    release: Path | None = None  # the folder, where the source is a release


class _Unreachable(InputError):
    """The Hub gave no answer."""


def fetch(source: Source) -> SourceFiles:
    """Downloads what is not in the cache, and checks the hashes. Raises InputError."""
    if source.parts:
        parts = list(map(fetch, _parts(source)))
        paths = {name: path for each in parts for name, path in each.paths.items()}
        return SourceFiles(paths, parts[0].revision)
    if source.url:
        return SourceFiles({source.url: download(source.url, source.sha256)})
    if source.hub:
        files = hub_files(source)
        files = replace(files, paths={f"{source.hub}/{name}": path for name, path in files.paths.items()})
    else:
        path = source.locate(source.path or "")
        files = SourceFiles({str(path): path})
    if source.sha256 and (files.release or len(files.paths) > 1):
        raise InputError("sha256 pins one file, but this source has several. Pin it by revision.")
    for origin, path in files.paths.items():
        require_file(path, MAX_BYTES)
        if source.sha256:
            require_hash(path, source.sha256, origin)
    return files


def is_at_hand(source: Source) -> bool:
    """Whether `fetch` can do without the network."""
    if source.parts:
        return all(map(is_at_hand, _parts(source)))
    if source.url and source.sha256:
        return cached_path(source.url, source.sha256).is_file()
    return not source.hub or source.locate(source.hub).is_dir() or _cached(source) is not None


def may_be_release(source: Source) -> bool:
    """Whether it names a whole dataset, as the source of a release does."""
    return bool(source.hub) and not (source.file or source.parts) and source.config in (None, "prompts")


def hub_files(source: Source, *, with_results: bool = False) -> SourceFiles:
    """By their names in the dataset. `with_results` also fetches a release's tables and submissions."""
    repo = source.hub or ""
    if (folder := source.locate(repo).resolve()).is_dir():
        return _chosen(source, folder.as_posix(), None, [INDEX_FILE], folder.joinpath)
    cached = _cached(source)
    if with_results and cached and not any(name.startswith(f"{TABLES_FOLDER}/") for name in cached.paths):
        cached = None
    if cached and re.fullmatch("[0-9a-f]{40}", source.revision or ""):
        return cached
    from huggingface_hub import HfApi

    try:
        with _explained(source):
            info = HfApi().dataset_info(repo, revision=source.revision, timeout=30)
    except _Unreachable:  # only then may the cache stand in: after an answer, it may be out of date or barred
        if cached is None:
            raise
        return cached
    if cached and cached.revision == info.sha:
        return cached
    of_release = files_to_read((each.rfilename for each in info.siblings or []), with_results=with_results)
    downloaded = partial(HfApi().hf_hub_download, repo, repo_type="dataset", revision=info.sha)
    with _explained(source):
        files = _chosen(source, repo, info.sha, of_release, lambda name: Path(str(downloaded(name))))
    record = {"commit": info.sha, "files": {name: str(path) for name, path in files.paths.items()}}
    for revision in {source.revision, info.sha}:  # by the commit, `release` later asks for what the run read
        write_json(_record_path(source, revision), record)
    return files


def _parts(source: Source) -> Iterator[Source]:
    """Each as a source of one file."""
    if source.path and not source.locate(source.path).is_dir():
        raise InputError(f"{source.path}: no such folder. Give the one with {next(iter(source.parts))}.")
    for name, part in source.parts.items():
        if source.url:
            where = {"url": f"{source.url.rstrip('/')}/{quote(name)}"}
        else:
            where = {"file": name} if source.hub else {"path": f"{source.path}/{name}"}
        yield source.model_copy(update={**where, "sha256": part.sha256, "parts": {}})


def _dataset(paths: dict[str, Path], commit: str | None = None) -> SourceFiles:
    index = paths.get(INDEX_FILE)
    return SourceFiles(paths, commit, index.parent if index and is_index(index) else None)


def _cached(source: Source) -> SourceFiles | None:
    try:
        record = json.loads(_record_path(source, source.revision).read_bytes())
        files = _dataset({name: Path(path) for name, path in record["files"].items()}, record["commit"])
    except (FileNotFoundError, ValueError, KeyError):
        return None
    return files if all(path.is_file() for path in files.paths.values()) else None


def _record_path(source: Source, revision: str | None) -> Path:
    request = [source.hub, source.config, source.split, revision, source.file]
    return cache_dir() / "hub" / f"{value_hash(request)}.json"


def _chosen(
    source: Source, dataset: str, commit: str | None, of_release: list[str], path_of: Callable[[str], Path]
) -> SourceFiles:
    """What the source asks for, of a dataset in a folder or on the Hub."""
    if source.file:
        names = [source.file]
    elif may_be_release(source) and INDEX_FILE in of_release and is_index(path_of(INDEX_FILE)):
        names = of_release
    else:
        found = _files_of_split(dataset, commit, source)
        names = [each.split(f"@{commit}/" if commit else f"{dataset}/", 1)[-1] for each in found]
    return _dataset({name: path_of(name) for name in names}, commit)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    import httpx2
    from huggingface_hub import constants, errors

    keep_from_proxies(constants.ENDPOINT)
    repo, access = source.hub, access_advice(f"datasets/{source.hub}")
    try:
        yield
    except errors.GatedRepoError:
        raise InputError(f"{repo} is gated. {access}") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(f"{repo}: no such folder or dataset on the Hub. If it is private, log in.") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repo} has no revision '{source.revision}'. Check it on the Hub.") from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{repo} has no file '{source.file}'. Check it on the Hub.") from None
    except (OSError, httpx2.HTTPError) as error:
        if is_refusal(error):
            raise InputError(f"{repo}: the Hub answered HTTP {status_of(error)}. {access}") from None
        advice = access if source.gated else "Check the connection, or give a copy's path."
        raise _Unreachable(f"{repo}: could not be fetched ({type(error).__name__}). {advice}") from None


def _files_of_split(dataset: str, commit: str | None, source: Source) -> list[str]:
    import datasets

    try:
        splits = datasets.load_dataset_builder(dataset, source.config, revision=commit).config.data_files
    except (ValueError, RuntimeError, FileNotFoundError) as error:
        gated = "gated" in str(error)
        advice = access_advice(f"datasets/{dataset}") if gated else "Check config, or name a file."
        raise InputError(f"{dataset}: {' '.join(str(error).split())} {advice}") from None
    by_name = {str(name): list(files) for name, files in splits.items()}
    split = source.split or (next(iter(by_name)) if len(by_name) == 1 else None)
    if split not in by_name:
        raise InputError(f"{dataset}: set split to one of its own. {suggest(split or '', by_name)}")
    return by_name[split]
