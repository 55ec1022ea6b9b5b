"""Reads a card from a file or the Hub, or the saved reading that a maintainer can correct in its place."""

import hashlib
import os
import re
from pathlib import Path

import yaml

from refusalgap.cards.reading import Reading
from refusalgap.core import files
from refusalgap.core.addresses import keep_from_proxies
from refusalgap.core.files import PathName, shipped
from refusalgap.errors import InputError, blaming, is_refusal, status_of, suggest
from refusalgap.spec.endpoints import ModelEntry
from refusalgap.spec.section import validate
from refusalgap.spec.yaml_text import load_yaml

MAX_BYTES = 2_000_000
_HUB_ID = re.compile(r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.A)
_FILE_ENDINGS = (".md", ".markdown", ".mdx", ".txt", ".rst", ".html", ".yaml", ".yml")
_README = "README.md"
_SAVED = [key for key in Reading.model_fields if key not in ("saved", "changed_since_saved")]
_FINDINGS = {"claimed", "open_ended", "count", "safety_tested"}
_HEADER = """\
# What this card says about languages. This file is used in place of the card.
# Correct claimed, open_ended, count and safety_tested here; sha256 tells when the card has changed.
"""


def read_text(text: str) -> Reading:
    """What the text of a card says about languages."""
    # Its patterns are slow to compile, and most users of this package only hold a `Reading`.
    from refusalgap.cards.facts import reading_of

    if len(text) > MAX_BYTES:
        raise InputError(f"The card is longer than {MAX_BYTES:,} characters, the limit. Shorten it.")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    return reading_of(text).model_copy(update={"sha256": _digest(text)})


def read_card(
    card: PathName,
    *,
    base: PathName = ".",
    revision: str | None = None,
    saved: PathName | None = None,
    fresh: bool = False,
) -> Reading:
    """Reads a file under `base` or a Hub id. A saved reading wins, unless `fresh` is set."""
    reading = _read(os.fspath(card), Path(base), revision)
    for folder in [] if fresh else filter(None, [saved, shipped("cards")]):
        if kept := _load_reading(reading.card, folder):
            changed = not reading.unknown_reason and kept.sha256 != reading.sha256
            return kept.model_copy(update={"saved": True, "changed_since_saved": changed})
    return reading


def card_of(model: ModelEntry) -> Reading | None:
    """None if the model names no card. A reading saved in `cards/` beside the spec wins."""
    if not model.card:
        return None
    with blaming(f"{model.key}.card"):
        return read_card(model.card, base=model.locate("."), saved=model.locate("cards"))


def _read(card: str, base: Path, revision: str | None) -> Reading:
    path = base / os.path.expanduser(card)  # noqa: PTH111 (Path's version raises for an unknown user)
    if card and os.path.exists(path):  # noqa: PTH110 (Path's test raises for a name that is too long)
        text = _text_of(path / _README if path.is_dir() else path)
        return read_text(text).model_copy(update={"card": card})
    if not _HUB_ID.fullmatch(card) or card.lower().endswith(_FILE_ENDINGS):
        raise InputError(f"Card '{card}': there is no file {path}. Give one, or a Hub id such as org/model.")
    try:
        path = _download(card, revision)
        text = _text_of(path)
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        return Reading(card=card, unknown_reason=_reason(error))
    # The cache names the folder after its commit.
    return read_text(text).model_copy(update={"card": card, "revision": path.parent.name})


def _text_of(path: Path) -> str:
    with blaming("The card cannot be read", OSError):
        text = files.read_text(path, MAX_BYTES, "UTF-8")
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is binary or UTF-16. Save it as UTF-8 text.")
    return text


def _download(repo: str, revision: str | None) -> Path:
    import huggingface_hub as hub
    from huggingface_hub import constants

    keep_from_proxies(constants.ENDPOINT)
    try:
        # Asked first because the download would retry a dead server for half a minute.
        head = hub.get_hf_file_metadata(hub.hf_hub_url(repo, _README, revision=revision), timeout=10)
    except Exception as error:
        cached = hub.try_to_load_from_cache(repo, _README, revision=revision)
        if isinstance(cached, str) and not is_refusal(error):
            return Path(cached)
        raise
    if (head.size or 0) > MAX_BYTES:
        raise InputError(f"it is larger than {MAX_BYTES:,} bytes")
    return Path(hub.hf_hub_download(repo, _README, revision=revision))


def _reason(error: Exception) -> str:
    """In our own words, because a server's message may echo the token."""
    from huggingface_hub import errors

    reasons = {
        errors.GatedRepoError: "The model is gated: accept its terms on the Hub and set HF_TOKEN.",
        errors.RevisionNotFoundError: "The model has no such revision.",
        errors.RepositoryNotFoundError: "The Hub has no such model, or it is private.",
        errors.RemoteEntryNotFoundError: "The model has no card.",
        errors.OfflineModeIsEnabled: "HF_HUB_OFFLINE is set, and the card is not in the cache.",
        errors.HFValidationError: "This is neither a file nor a valid Hub id.",
        errors.HfHubHTTPError: f"The Hub answered HTTP {status_of(error)}.",
        InputError: f"The card cannot be used: {error}",
    }
    unreachable = f"The Hub could not be reached ({type(error).__name__})."
    return next((reason for kind, reason in reasons.items() if isinstance(error, kind)), unreachable)


def save_reading(reading: Reading, folder: PathName) -> Path:
    """Writes a reading into `folder`. Refuses to replace a file that may hold corrections."""
    if not reading.card:
        raise InputError("A reading of bare text has no card to be saved under. Use read_card.")
    path = _saved_path(reading.card, folder)
    if kept := _load_reading(reading.card, folder):
        if _as_yaml(kept) == _as_yaml(reading):
            return path
        agree = kept.model_dump(include=_FINDINGS) == reading.model_dump(include=_FINDINGS)
        # Earlier releases put Norwegian's `no` in double quotes.
        is_edited = _text_of(path).replace('"', "'").split() != _as_yaml(kept).replace('"', "'").split()
        if reading.unknown_reason or is_edited or not agree:
            raise InputError(f"{path} differs from this reading and may hold corrections. Edit or delete it.")
    with blaming("The reading cannot be saved", OSError):
        files.write_text(path, _as_yaml(reading))
    return path


def _as_yaml(reading: Reading) -> str:
    fields = reading.model_dump(include=set(_SAVED))
    text = yaml.safe_dump(fields, default_flow_style=None, sort_keys=False, allow_unicode=True, width=110)
    return _HEADER + text


def _load_reading(card: str, folder: PathName) -> Reading | None:
    """None also for a failure that was saved and never filled in, since the card may be readable now."""
    if not (path := _saved_path(card, folder)).is_file():
        return None
    fields = load_yaml(path)
    if not isinstance(fields, dict):
        raise InputError(f"{path} should hold keys and values, such as `claimed: [en, lv]`.")
    if unknown := [key for key in fields if key not in _SAVED]:
        raise InputError(f"{path}: unknown key '{unknown[0]}'. {suggest(unknown[0], _SAVED)}")
    given = {key: value for key, value in fields.items() if value is not None}
    reading = validate(Reading, {"card": card} | given, str(path))
    if reading.card != card:
        raise InputError(f"{path} is a reading of '{reading.card}', not of '{card}'. Correct it, or move it.")
    if reading.unknown_reason and (reading.claimed or reading.open_ended or reading.safety_tested):
        raise InputError(f"{path} has both findings and an unknown_reason. Delete the unknown_reason.")
    return None if reading.unknown_reason else reading


def _saved_path(card: str, folder: PathName) -> Path:
    """`org/model` is `org--model.yaml`; any other path also gets a hash, to keep it apart from its likes."""
    name = re.sub(r"[^\w.-]", "_", card.replace("/", "--"), flags=re.A).strip(".-")[-150:]
    suffix = "" if name.replace("--", "/") == card else f"-{_digest(card)[:8]}"
    return Path(folder, f"{name}{suffix}.yaml")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
