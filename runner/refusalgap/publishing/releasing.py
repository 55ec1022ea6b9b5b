"""Builds a release in `private/`, and moves it out only once it has passed the scan."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from refusalgap.locking import exclusive
from refusalgap.publishing.checking import FOLDER_NAME, ReleaseFolder, require_no_leak
from refusalgap.publishing.known import key_variables, known_texts
from refusalgap.publishing.seal import Seal, hashes_of, read_files, run_hash, seal_path
from refusalgap.release.contents import Contents, gather
from refusalgap.release.run import Run
from refusalgap.release.writing import write_release


def build_release(out: Path, overrides: Sequence[str] = ()) -> ReleaseFolder:
    """Writes `out/release` under the spec's policy and overrides such as `release.version=1.10`.

    Raises LeakError, and then leaves no release, if it would hold private text or a key.
    """
    run, folder = Run.open(out), out / FOLDER_NAME
    with exclusive(out) as private, _scratch(private / "release_draft") as draft:
        contents = gather(run, overrides)
        _remove(folder)
        _remove(seal_path(out))
        write_release(draft, contents)
        files = read_files(draft)
        seal = _seal(run, contents, files)
        require_no_leak(out, files, seal)
        seal.write(out)
        shutil.move(draft, folder)
    return ReleaseFolder(folder, contents.policy, files)


def _seal(run: Run, contents: Contents, files: dict[str, bytes]) -> Seal:
    return Seal(
        policy=contents.policy,
        files=hashes_of(files),
        run=run_hash(run.out),
        store=run.manifest.store,
        key_variables=key_variables(run),
        known=known_texts(run, contents),
    )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    _remove(folder)
    folder.mkdir()
    try:
        yield folder
    finally:
        _remove(folder)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
