"""One writer at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from refusalgap.errors import InputError
from refusalgap.files import private_dir


@contextmanager
def exclusive(out: Path) -> Iterator[Path]:
    """Holds an output folder against other processes, and yields its `private/`."""
    private = private_dir(out)
    lock = FileLock(private / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{out}: another run is using this folder. Wait for it, or choose another."
        ) from None
    try:
        yield private
    finally:
        lock.release()
