"""Reads a dataset repository on the Hub."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, RepoFile, errors

from refusalgap.benchmark.published import CHECKSUMS_FILE, INDEX_FILE, Index, is_index, read_checksums
from refusalgap.core.addresses import keep_from_proxies
from refusalgap.core.hashing import file_hash
from refusalgap.errors import InputError


@contextmanager
def connected(repo: str) -> Iterator[HfApi]:
    """The client, with a message for each of its errors. It wraps a large file's failure in RuntimeError."""
    again = "Publishing again is safe, and goes on from here."
    keep_from_proxies((api := HfApi()).endpoint)
    try:
        yield api
    except errors.HfHubHTTPError as error:
        if (status := error.response.status_code) in (401, 403):
            again = "Run `hf auth login` or set HF_TOKEN, with a token that may write there."
        raise InputError(f"{repo}: the Hub answered {status}. {again}") from None
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        raise InputError(f"{repo}: connecting to the Hub failed ({type(error).__name__}). {again}") from None
    except ValueError as error:
        raise InputError(f"{repo}: the Hub refused the release. {' '.join(str(error).split())}") from None


class Snapshot:
    """A repository at one revision."""

    def __init__(self, api: HfApi, repo: str, revision: str | None) -> None:
        self._api, self._repo = api, repo
        info = api.dataset_info(repo, revision=revision, timeout=30)
        self.commit, self.private, self.gated = info.sha, bool(info.private), info.gated
        tree = api.list_repo_tree(repo, recursive=True, revision=info.sha, repo_type="dataset")
        files = [entry for entry in tree if isinstance(entry, RepoFile) and entry.path != ".gitattributes"]
        # SHA-256 for a large file, and git's own hash for any other.
        self.hashes = {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files}

    @classmethod
    def find(cls, api: HfApi, repo: str, revision: str | None = None) -> "Snapshot | None":
        """None if there is no such repository or revision."""
        try:
            return cls(api, repo, revision)
        except errors.GatedRepoError:
            raise
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            return None

    def lacks(self, files: Mapping[str, bytes]) -> set[str]:
        """Those of the files that it does not have, with this content."""
        return {name for name, content in files.items() if self.hashes.get(name) not in _hashes(content)}

    def others(self, files: Mapping[str, bytes]) -> list[str]:
        """Its files that are not among these, or have other content."""
        return sorted(self.hashes.keys() - (files.keys() - self.lacks(files)))

    def download(self, name: str) -> Path:
        """The path of a copy of that file."""
        path = self._api.hf_hub_download(self._repo, name, repo_type="dataset", revision=self.commit)
        return Path(str(path))

    @cached_property
    def index(self) -> Index | None:
        """That of its release, if it holds one."""
        if INDEX_FILE in self.hashes and is_index(path := self.download(INDEX_FILE)):
            return Index.read(path)
        return None

    def released(self, names: list[str]) -> list[str]:
        """Those of these files that are as its release wrote them."""
        if CHECKSUMS_FILE not in self.hashes or not self.index:
            return []
        listed = read_checksums(self.download(CHECKSUMS_FILE))

        def is_as_listed(name: str) -> bool:
            return listed[name] == self.hashes[name] or listed[name] == file_hash(self.download(name))

        return [name for name in names if name == CHECKSUMS_FILE or (name in listed and is_as_listed(name))]

    def history(self) -> Iterator["Snapshot"]:
        """Every commit that a visitor could reach, on any branch, tag or pull request."""
        api, repo, tips = self._api, self._repo, ["main"]
        try:
            refs = api.list_repo_refs(repo, repo_type="dataset", include_pull_requests=True)
            tips += [ref.target_commit for ref in (*refs.branches, *refs.tags, *(refs.pull_requests or ()))]
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 404:  # as from a mirror that keeps no branches
                raise
        logs = (api.list_repo_commits(repo, repo_type="dataset", revision=tip) for tip in tips)
        return (Snapshot(api, repo, commit) for commit in {each.commit_id for log in logs for each in log})


def _hashes(content: bytes) -> tuple[str, str]:
    blob = b"blob %d\0" % len(content) + content
    return hashlib.sha256(content).hexdigest(), hashlib.sha1(blob, usedforsecurity=False).hexdigest()
