"""Finds shipped files, reads users' text files, and writes so that a crash never leaves half a file."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from refusalgap.errors import InputError

PathName = str | os.PathLike[str]
PACKAGE = Path(__file__).resolve().parents[1]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Names `path` in an OSError. The system names no file when a disk is full."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def draft_of(path: Path) -> Path:
    """Where `path` is written until it is whole."""
    return path.with_name(f".{path.name}.draft")


def write_files(files: Mapping[Path, bytes]) -> None:
    """Drafts them all before it replaces any, so that a full disk leaves every file as it was."""
    try:
        for path, content in files.items():
            with naming(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft_of(path).write_bytes(content)
        for path in files:
            with naming(path):
                draft_of(path).replace(path)
    except BaseException:
        for path in files:
            with suppress(OSError):
                draft_of(path).unlink()
        raise


def write_bytes(path: Path, content: bytes) -> None:
    """Replaces the file whole, or raises an OSError that names it."""
    write_files({path: content})


def write_text(path: Path, text: str) -> None:
    """As UTF-8."""
    write_bytes(path, text.encode())


def json_bytes(value: object) -> bytes:
    """Indented, with every script as it is written."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def write_json(path: Path, value: object) -> None:
    """As `json_bytes` gives it."""
    write_bytes(path, json_bytes(value))


def read_text(path: Path, max_bytes: int, encoding: str | None = None) -> str:
    """A user's file, with its line endings as they are. By default it is UTF-8, UTF-16 or UTF-32."""
    require_file(path, max_bytes)
    content = path.read_bytes()
    try:
        return content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding or 'UTF-8'} text, and may be in a legacy code page. "
            "Save it as UTF-8 (in Excel, as 'CSV UTF-8'). A source can state its encoding instead."
        ) from None


def require_file(path: Path, max_bytes: int) -> None:
    """Raises InputError unless the file exists and is within the limit."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 2**20:.0f} MiB. Split it.")


def is_text_file(written: str) -> bool:
    """For a key that takes a text or a file's name. A mistyped name must not pass for the text."""
    return bool(re.fullmatch(r"[^\n]*\.(txt|md)|[\w./\\~:-]*[./\\][\w-]+", written.strip(), re.IGNORECASE))


def shipped(*parts: str) -> Path:
    """A path under `specs`, `datasets`, `cards` or `reports`, in a wheel or an editable install."""
    installed = PACKAGE / "_shipped"
    return (installed if installed.is_dir() else PACKAGE.parents[1]).joinpath(*parts)
