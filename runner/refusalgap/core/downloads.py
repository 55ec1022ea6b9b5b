"""Files from elsewhere: downloads pinned by hash, and access to gated repositories on the Hub."""

import json
import os
import tempfile
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from refusalgap.core.addresses import keep_from_proxies
from refusalgap.core.files import write_json
from refusalgap.core.hashing import file_hash, text_hash, value_hash
from refusalgap.core.tabular import MAX_BYTES, Frame, frame_table
from refusalgap.core.tabular.table import Nested
from refusalgap.errors import InputError


def cache_dir() -> Path:
    """Where downloads are kept."""
    if chosen := os.environ.get("REFUSALGAP_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "refusalgap"


def cached_path(url: str, sha256: str | None) -> Path:
    """Where a file is kept once it is downloaded: by its hash, or else by its address."""
    name = (sha256 or text_hash(url)).lower() + PurePosixPath(urlsplit(url).path).suffix
    return cache_dir() / "downloads" / name


def saved_frame(frame: Frame) -> Path:
    """A file in the cache with the frame's cells, so that a spec can name it, now and in a later run."""
    table = frame_table(frame, "The frame")
    rows = [dict(zip(table.header, map(_json_value, row.cells), strict=True)) for row in table.rows]
    path = cache_dir() / "frames" / value_hash([table.header, rows])[:16] / "prompts.json"
    write_json(path, rows)
    return path


def _json_value(cell: str) -> object:
    return json.loads(cell) if isinstance(cell, Nested) else cell


def download(url: str, sha256: str | None) -> Path:
    """The file at `url`, from the cache if it is there. Raises InputError if it has another hash."""
    path = cached_path(url, sha256)
    if path.is_file() and (sha256 is None or file_hash(path) == sha256.lower()):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        _save(url, draft)
        if sha256:
            require_hash(draft, sha256, url)
        draft.replace(path)
    return path


def require_hash(path: Path, sha256: str, origin: str) -> None:
    """Raises InputError unless the file has that hash."""
    if (actual := file_hash(path)) != sha256.lower():
        raise InputError(
            f"{origin}: its sha256 is {actual}, not the spec's {sha256}. "
            "If this is the file that you mean, put the new hash in the spec."
        )


def _save(url: str, path: Path) -> None:
    import httpx

    advice = "Check the address and the connection, or download it yourself and give its path."
    try:
        keep_from_proxies(url)
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response, path.open("wb") as file:
            if response.is_error:
                raise InputError(f"{url}: the server answered {response.status_code}. {advice}")
            for chunk in response.iter_bytes():
                file.write(chunk)
                if file.tell() > MAX_BYTES:
                    raise InputError(f"{url}: larger than the limit of {MAX_BYTES >> 20} MiB.")
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise InputError(f"{url}: could not be downloaded ({type(error).__name__}). {advice}") from None


def access_advice(page: str) -> str:
    """`page` is a model's id, or `datasets/` and a dataset's."""
    return f"Ask for access at https://huggingface.co/{page}, then run `hf auth login` or set HF_TOKEN."


def is_logged_in() -> bool:
    """Whether there is a token for the Hub."""
    from huggingface_hub import get_token

    return get_token() is not None
