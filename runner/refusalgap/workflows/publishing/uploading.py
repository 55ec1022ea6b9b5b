"""Sends exactly what `release` wrote to the Hub."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import httpx2
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile, errors

from refusalgap.benchmark.published import (
    CARD_FILE,
    CHECKSUMS_FILE,
    INDEX_FILE,
    Index,
    is_index,
    read_checksums,
)
from refusalgap.core.addresses import keep_from_proxies
from refusalgap.core.downloads import is_logged_in
from refusalgap.core.files import PathName, write_text
from refusalgap.core.hashing import file_hash, text_hash
from refusalgap.errors import InputError, abridge
from refusalgap.outputs.release.writing import without_gate
from refusalgap.outputs.text import plural
from refusalgap.workflows.publishing.releasing import ReleaseFolder, checked_release

_NO_REPO = "The release names no repository. Build it with release.repo=org/name."
_MANUAL = "gated, with manual approval"
# Each kind of access, narrowest first, with the settings that are made before the data goes up, and after.
_ACCESS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "private": ({"private": True}, {}),
    _MANUAL: ({"gated": "manual"}, {"private": False}),
    "gated": ({"gated": "auto"}, {"private": False}),
    "open": ({}, {"private": False, "gated": False}),
}


@dataclass
class Publication:
    release: ReleaseFolder
    tag: str
    access: str
    status: Literal["planned", "declined", "unchanged", "access_changed", "published"] = "planned"
    url: str | None = None
    warnings: list[str] = field(default_factory=list)


def publish(
    out: PathName,
    *,
    dry_run: bool = False,
    allow_drop: bool = False,
    widen_access: bool = False,
    overwrite_files: bool = False,
    confirm: Callable[[Publication], bool] = lambda _: True,
) -> Publication:
    """Checks and scans `out/release` again, asks `confirm`, and uploads it. A dry run contacts nothing."""
    release = checked_release(Path(out))
    if release.rows_lacking:
        raise InputError(
            f"The run lacks {plural(release.rows_lacking, 'row')}. Run the study again, or build the release "
            "with release.allow_missing=true."
        )
    policy = release.policy
    tag = policy.version or f"sha256-{text_hash(release.files[CHECKSUMS_FILE].decode())[:12]}"
    is_manual = policy.access == "gated" and policy.approval == "manual"
    plan = Publication(release, tag, _MANUAL if is_manual else policy.access)
    if dry_run:
        return replace(plan, warnings=[] if policy.repo else [_NO_REPO])
    if not policy.repo:
        raise InputError(_NO_REPO)
    if not is_logged_in():
        raise InputError("Publishing needs a token that may write. Run `hf auth login` or set HF_TOKEN.")
    with connected(policy.repo) as api:
        upload = _Upload(api, policy.repo, plan)
        if head := upload.head:
            upload.check_access(head, widen_access)
            upload.check_files(head, allow_drop, overwrite_files)
        if head and upload.tagged and not upload.commits and head.access == plan.access:
            return replace(plan, status="unchanged")
        if not confirm(plan):
            return replace(plan, status="declined")
        upload.send()
        return replace(plan, status="access_changed" if upload.tagged else "published")


@contextmanager
def connected(repo: str) -> Iterator[HfApi]:
    """The client, with a message for each of its errors. It wraps a large file's failure in RuntimeError."""
    again = "Publishing again is safe, and goes on from here."
    api = HfApi()
    keep_from_proxies(api.endpoint)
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


class _Snapshot:
    """A repository at one revision."""

    def __init__(self, api: HfApi, repo: str, revision: str | None) -> None:
        self._api, self._repo = api, repo
        info = api.dataset_info(repo, revision=revision, timeout=30)
        self.commit, self.gated = info.sha, info.gated
        gate = _MANUAL if info.gated == "manual" else "gated"
        self.access = "private" if info.private else gate if info.gated else "open"
        tree = api.list_repo_tree(repo, recursive=True, revision=info.sha, repo_type="dataset")
        files = [entry for entry in tree if isinstance(entry, RepoFile) and entry.path != ".gitattributes"]
        # SHA-256 for a large file, and git's own hash for any other.
        self.hashes = {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files}

    @classmethod
    def find(cls, api: HfApi, repo: str, revision: str | None = None) -> "_Snapshot | None":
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

    def history(self) -> Iterator["_Snapshot"]:
        """Every commit that a visitor could reach, on any branch, tag or pull request."""
        api, repo, tips = self._api, self._repo, ["main"]
        try:
            refs = api.list_repo_refs(repo, repo_type="dataset", include_pull_requests=True)
            tips += [ref.target_commit for ref in (*refs.branches, *refs.tags, *(refs.pull_requests or ()))]
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 404:  # as from a mirror that keeps no branches
                raise
        logs = (api.list_repo_commits(repo, repo_type="dataset", revision=tip) for tip in tips)
        return (_Snapshot(api, repo, commit) for commit in {each.commit_id for log in logs for each in log})


def _hashes(content: bytes) -> tuple[str, str]:
    blob = b"blob %d\0" % len(content) + content
    return hashlib.sha256(content).hexdigest(), hashlib.sha1(blob, usedforsecurity=False).hexdigest()


class _Upload:
    """Its checks refuse what was not allowed, and add their warnings to the plan. Only `send` writes."""

    def __init__(self, api: HfApi, repo: str, plan: Publication) -> None:
        self.api, self.repo, self.plan, self.files = api, repo, plan, plan.release.files
        self.url = plan.url = f"{api.endpoint}/datasets/{repo}"
        self.head = _Snapshot.find(api, repo)
        self.tagged = _Snapshot.find(api, repo, plan.tag) if self.head else None
        if self.tagged and not self._is_this_release(self.tagged):
            raise InputError(
                f"{repo} already has a version {plan.tag}, with other content. "
                "Build the release with a new release.version."
            )
        self.commits = True
        self.removed: list[str] = []
        # Names a repository that an unfinished upload created, whose history is therefore known.
        self._created = plan.release.path.parent / "private/created_repository.txt"

    def _is_this_release(self, tagged: _Snapshot) -> bool:
        """Its card may differ in the gate, which follows the access."""
        if not (lacking := tagged.lacks(self.files)):
            return True
        if lacking - {CARD_FILE, CHECKSUMS_FILE} or CARD_FILE not in tagged.hashes:
            return False
        return without_gate(tagged.download(CARD_FILE).read_bytes()) == without_gate(self.files[CARD_FILE])

    def check_access(self, head: _Snapshot, may_widen: bool) -> None:
        """`approval: auto` is also the default, so it does not undo manual approval by itself."""
        plan = self.plan
        now = head.access
        kinds = list(_ACCESS)
        if plan.access == "gated" and head.gated == "manual" and not may_widen:
            plan.access = _MANUAL
            plan.warnings.append("The repository keeps its manual approval, unless you pass --widen-access.")
        if kinds.index(plan.access) > kinds.index(now) and not (may_widen or self._shows_nothing_else(head)):
            raise InputError(
                f"{self.repo} is {now}, and this release would make it {plan.access}, with all that its "
                "history holds, deleted files included. Build the release with the repository's access "
                "(release=private, on_request or gated), choose a new repository, or read its history and "
                "publish with --widen-access."
            )
        if now != plan.access:
            plan.warnings.append(
                f"The repository is {now}. It becomes {plan.access}, with its earlier versions."
            )

    def _shows_nothing_else(self, head: _Snapshot) -> bool:
        """True if it is empty, or its first upload broke off. A finished one was closed on purpose."""
        if self.tagged or head.others(self.files):
            return False
        ours = self._created.is_file() and self._created.read_text(encoding="utf-8") == self.url
        return ours or not any(commit.others(self.files) for commit in head.history())

    def check_files(self, head: _Snapshot, may_drop: bool, may_overwrite: bool) -> None:
        """Works out whether there is a commit to make, and what it removes."""
        if self.tagged and self.tagged.commit != head.commit:
            self.commits = False  # an earlier version must not displace a later one
            return
        new = self.plan.release.index.study
        old = head.index.study if head.index else new
        lost = [f"the language {tag}" for tag in old.languages if tag not in new.languages]
        lost += [f"the model {name}" for name in old.models if name not in new.models]
        if lost and not may_drop:
            raise InputError(
                f"{self.repo} has {abridge(lost)}, which this release lacks. Add that to the study, "
                "or publish with --allow-drop."
            )
        others = head.others(self.files)
        released = head.released(others)
        foreign = [name for name in others if name not in released]
        if (in_the_way := [name for name in foreign if name in self.files]) and not may_overwrite:
            raise InputError(
                f"{self.repo} has {abridge(in_the_way)}, which no release wrote, or which was changed since. "
                "Move that away on the Hub, or publish with --overwrite-files."
            )
        self.removed = [name for name in released if name not in self.files]
        self.commits = bool(self.removed or head.lacks(self.files))
        effects = {
            "This drops": lost,
            "These files are overwritten:": in_the_way,
            "These files of the earlier release are removed:": self.removed,
            "These files are no release's, and stay:": [name for name in foreign if name not in self.files],
        }
        self.plan.warnings += [f"{effect} {abridge(names)}." for effect, names in effects.items() if names]

    def send(self) -> None:
        """Access narrows before the data and widens after it. The tag comes last, and means "finished"."""
        api, repo, tag = self.api, self.repo, self.plan.tag
        before, after = _ACCESS[self.plan.access]
        commit = self.head.commit if self.head else None
        if not self.head:  # private, so that nobody sees it before it is gated and complete
            api.create_repo(repo, repo_type="dataset", private=True, exist_ok=True)
            write_text(self._created, self.url)
        if before:
            api.update_repo_settings(repo, repo_type="dataset", **before)
        if self.commits:  # with a parent, it fails if someone else has committed since
            changes: list[Any] = [CommitOperationAdd(*file) for file in self.files.items()]
            changes += map(CommitOperationDelete, self.removed)
            commit = api.create_commit(
                repo, changes, commit_message=f"Release {tag}", repo_type="dataset", parent_commit=commit
            ).oid
        if after:
            api.update_repo_settings(repo, repo_type="dataset", **after)
        if not self.tagged:
            api.create_tag(repo, tag=tag, revision=commit, repo_type="dataset")
        self._created.unlink(missing_ok=True)
