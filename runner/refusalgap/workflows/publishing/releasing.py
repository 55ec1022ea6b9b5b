"""Builds a release in memory, writes it once it has passed the scan, and checks it before it is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from refusalgap.benchmark.published import INDEX_FILE, Index, Published
from refusalgap.core import migration
from refusalgap.core.files import PathName, write_text
from refusalgap.core.hashing import file_hash, hashes_of, value_hash
from refusalgap.core.locking import exclusive
from refusalgap.core.ownership import OwnFiles
from refusalgap.errors import InputError, abridge
from refusalgap.outputs.folder import LABELS_FILE, catch_up
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE, Manifest
from refusalgap.outputs.peoples_labels import peoples_hashes
from refusalgap.outputs.release.contents import KEPT_FOLDER, LATEST_FOLDER, Contents, kept_release, version_in
from refusalgap.outputs.release.scrubbing import Scrubber
from refusalgap.outputs.release.writing import release_files
from refusalgap.private.calls.store import Store
from refusalgap.private.leak_scan import Known, came_first, environment_keys, find_leaks, names_in
from refusalgap.spec.environment import leaves
from refusalgap.spec.model import Release

_SEAL_FILE = "private/release_seal.json"
_AGAIN = "Run `refusalgap release` again."
_UNDO = "Move what is yours out of it, and run `refusalgap release` again."


class LeakError(InputError):
    """A release holds private text or a key. The message names the files, and quotes nothing."""


@dataclass(frozen=True)
class ReleaseFolder:
    """A release that has just passed the scan."""

    path: Path
    policy: Release = field(repr=False)
    files: dict[str, bytes] = field(repr=False)

    @cached_property
    def index(self) -> Index:
        return Index.model_validate_json(self.files[INDEX_FILE])

    @property
    def rows_lacking(self) -> int:
        """The rows without a verdict, unless the policy allows those."""
        return 0 if self.policy.allow_missing else sum(self.index.missing.values())


class _Seal(BaseModel):
    """What `release` wrote. It lies in `private/`, so no edit of the release can rewrite it."""

    policy: Release
    files: dict[str, str]  # their hashes
    run: str  # the hash of the results that it was built from
    known: Known  # as it was then, since a later build may change the benchmark


def build_release(out: PathName, overrides: Sequence[str] = (), *, replace: bool = False) -> ReleaseFolder:
    """Writes `out/release` under the spec's policy and overrides such as `release.version=1.10`.

    A named version is also kept in `out/releases`, and only `replace` gives it other prompts.
    Raises LeakError, and then leaves no `out/release`, if it would hold private text or a key.
    """
    out = Path(out)
    catch_up(out)
    manifest = Manifest.of_finished_run(out)
    with exclusive(out):
        contents, own = Contents(out, manifest, overrides), OwnFiles(out)
        policy = contents.policy
        folders = [f"{KEPT_FOLDER}/{policy.version}", LATEST_FOLDER] if policy.version else [LATEST_FOLDER]
        kept = None if replace else kept_release(out, policy.version)
        if kept and _fingerprint_of(kept) != contents.index.fingerprint:
            raise InputError(
                f"Version {policy.version} is taken: {kept} has other prompts, settings or another judge. "
                "Give a new release.version, or pass --replace if nobody has used that one."
            )
        for folder in folders:  # every file there is published, so all of them must be ours
            inside = [path for path in (out / folder).rglob("*") if path.is_symlink() or path.is_file()]
            own.require([f"{folder}/{INDEX_FILE}", *(path.relative_to(out).as_posix() for path in inside)])
        files, known = release_files(contents), _known_texts(contents)
        try:
            require_no_leak(out, manifest, files, known, policy.texts())
        except LeakError:
            _retire_latest(own)
            raise
        _retire_latest(own)
        for folder in folders:
            _write(own, folder, files)
        seal = _Seal(policy=policy, files=hashes_of(files), run=_run_hash(out), known=known)
        write_text(out / _SEAL_FILE, seal.model_dump_json())
    return ReleaseFolder(out / LATEST_FOLDER, policy, files)


def _fingerprint_of(folder: Path) -> str | None:
    """From the index alone where it can be, since a killed command may have left the rest half-written."""
    index = Index.read(folder / INDEX_FILE)
    return (Published.open(folder).index if migration.lacks_fingerprint(index) else index).fingerprint


def checked_release(out: Path) -> ReleaseFolder:
    """The latest release, if it is as it was built, shows today's results, and still passes the scan."""
    manifest, folder = Manifest.of_finished_run(out), out / LATEST_FOLDER
    if not ((out / _SEAL_FILE).is_file() and folder.exists()):
        raise InputError(f"{out}: no release was built here. Run `refusalgap release` first.")
    try:
        seal = _Seal.model_validate_json((out / _SEAL_FILE).read_bytes())
    except ValueError:
        raise InputError(f"{out / _SEAL_FILE}: damaged. {_AGAIN}") from None
    files = _read_files(folder)
    built, found = seal.files, hashes_of(files)
    if found != built:
        changes = [f"{name} was added" for name in found if name not in built]
        changes += [f"{name} was removed" for name in built if name not in found]
        changes += [f"{name} was changed" for name in found if name in built and built[name] != found[name]]
        raise InputError(f"{folder} is not as it was built: {abridge(changes)}. {_UNDO}")
    if seal.run != _run_hash(out):
        raise InputError(f"The results have changed since this release was built. {_AGAIN}")
    require_no_leak(out, manifest, files, seal.known, seal.policy.texts())
    return ReleaseFolder(folder, seal.policy, files)


def require_no_leak(
    out: Path, manifest: Manifest, files: Mapping[str, bytes], known: Known, free_texts: dict[str, str]
) -> None:
    """Scans against the run's store and keys. A LeakError names the key of `free_texts` that is to blame."""
    store_file = out / manifest.store if manifest.store else None  # labels that were made elsewhere have none
    if store_file and not store_file.is_file():
        raise InputError(f"{store_file}: no such file. A release is scanned against it, so restore it.")
    keys = environment_keys(leaf for path, leaf in leaves(manifest.spec) if "api_key_env" in path)
    with Store(store_file) as store:
        own = [text for text in free_texts.values() if came_first(store, text, manifest.spec)]
        known = Known(known.prompts, [*known.names, *Scrubber.of(manifest).values(own)], known.withheld)
        if leaks := find_leaks(files, store, known, keys, free_texts):
            raise LeakError(
                f"Stopped, with nothing written or sent: {abridge(leaks, separator='; ')}. Reword it, or "
                "take it out of the spec or the source's ids and categories, and try again."
            )


def _known_texts(contents: Contents) -> Known:
    """From the benchmark and the spec, never from the written files, which are what is in question."""
    described = [
        contents.index.model_dump(mode="json"),
        contents.spec,
        contents.previous and contents.previous.title,
        contents.prompts.select("id", "category", "harm_type", "license", "translator").unique().rows(),
        {name: frame.columns for name, frame in contents.tables.items()},
        contents.leaderboard and contents.tables["leaderboard"].rows(),
    ]
    withheld = contents.with_withheld_text.drop_nulls(["text", "withheld"])["text"]
    return Known(contents.prompts["text"].drop_nulls().to_list(), names_in(described), withheld.to_list())


def _run_hash(out: Path) -> str:
    paths = (out / MANIFEST_FILE, out / "private" / LABELS_FILE)
    return value_hash([*(file_hash(path) for path in paths if path.is_file()), *peoples_hashes(out)])


def _write(own: OwnFiles, folder: str, files: Mapping[str, bytes]) -> None:
    """The index goes last, since it is what makes a folder a release."""
    names = sorted(files, key=lambda name: name == INDEX_FILE)
    own.write({f"{folder}/{name}": files[name] for name in names}, own.under(folder))


def _retire_latest(own: OwnFiles) -> None:
    """Removes the latest release. A named version that has no copy gets one first."""
    latest = own.root / LATEST_FOLDER
    version = version_in(latest)
    if kept_release(own.root, version) == latest:
        _write(own, f"{KEPT_FOLDER}/{version}", _read_files(latest))
    (own.root / _SEAL_FILE).unlink(missing_ok=True)
    _write(own, LATEST_FOLDER, {})


def _read_files(folder: Path) -> dict[str, bytes]:
    """Read once, so that the bytes that are checked are the bytes that are sent."""
    paths = [folder, *sorted(folder.rglob("*"))]
    for path in paths:
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is a link, or no plain file, which a release never holds. {_UNDO}")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}
