"""One writer at a time in an output folder, and no reader of what a command left half done."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from refusalgap.core.ownership import private_dir
from refusalgap.errors import InputError

LOCK_FILE = ".refusalgap-lock"
UNFINISHED = "private/unfinished"  # the results may be those of another model or spec
HALF_WRITTEN = "private/behind"  # a command has begun to rewrite the results


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds a folder against other processes and threads. It may be nested, and leaves nothing behind."""
    absent = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / LOCK_FILE, timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another run is using this folder. Wait, or choose another.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # at the first folder that holds something
                (folder / LOCK_FILE).unlink()
                for each in absent:
                    each.rmdir()
        lock.release()


@contextmanager
def exclusive(out: Path) -> Iterator[Path]:
    """Holds an output folder, and yields its `private/`, which it creates."""
    with locked(out):
        yield private_dir(out)


def mark_unfinished(out: Path, marker: str = UNFINISHED) -> None:
    """Readers refuse `out` until a command has written all its results, and deleted the marker."""
    private_dir(out)
    (out / marker).touch()


def require_finished(out: Path) -> None:
    """Raises InputError if the files in `out` may disagree with each other, or with its labels."""
    if (out / UNFINISHED).exists():
        raise InputError(
            f"{out}: its last run did not end, or is still going, so the results here may be an earlier "
            "model's. Run it again to the end; stored calls are not repeated."
        )
    if (out / HALF_WRITTEN).exists():
        raise InputError(
            f"{out}: a command that changes its labels did not end, or is still going, so its report and "
            "tables are behind. Repeat that command; nothing that was saved is lost."
        )
