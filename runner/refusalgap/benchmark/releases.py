"""Opens a release by its name, and reads it as a source, with withheld text refilled by hash."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

from refusalgap.benchmark.fetch import fetch, hub_files
from refusalgap.benchmark.model import NOT_MADE
from refusalgap.benchmark.published import INDEX_FILE, Credit, Published, is_index, reading
from refusalgap.benchmark.rows import SourceRow, apply_filter, read_entries
from refusalgap.core import migration
from refusalgap.core.addresses import is_public_url
from refusalgap.core.files import PathName
from refusalgap.core.hashing import text_hash
from refusalgap.core.tabular import Row, Table, frame_table
from refusalgap.core.vocabulary import Kind
from refusalgap.errors import InputError, suggest
from refusalgap.spec.section import SHIPPED_PREFIX, validate
from refusalgap.spec.sources import LOCATION_DETAILS, LOCATIONS, Source

NOT_REFILLED = "withheld by the release, and in no original at hand (see refill)"
_LEFT_OUT = "the release leaves it out"
_KINDS = get_args(Kind)


def is_release(name: PathName) -> bool:
    """Whether it names a release: its folder, or `org/name@version`."""
    if Path(name).exists():
        return is_index(Path(name) / INDEX_FILE)
    return bool(re.fullmatch(r"[\w.-]+/[\w.-]+@\S+", os.fspath(name)))


def open_release(name: PathName, *, with_results: bool = False) -> Published:
    """The release of that name. Raises InputError."""
    if not is_release(name):
        inner = Path(name, "release")
        hint = f" Did you mean {inner}?" if is_index(inner / INDEX_FILE) else ""
        raise InputError(f"{name}: no release. Give its folder, or org/name@version.{hint}")
    if Path(name).exists():
        return Published.open(Path(name))
    repo, _, version = os.fspath(name).partition("@")
    found = hub_files(Source(hub=repo, revision=version), with_results=with_results)
    if found.release is None:
        raise InputError(f"{name}: this dataset is no release of refusalgap.")
    release = Published.open(found.release)
    return replace(release, index=release.index.model_copy(update={"repo": repo}), commit=found.revision)


def has_public_location(source: Source) -> bool:
    """Whether its `path`, `url` or `hub` means the same on any machine."""
    if path := source.path:
        return path.startswith(SHIPPED_PREFIX) and ".." not in path and "///" not in path
    return not source.hub.startswith((".", "/", "~")) if source.hub else is_public_url(source.url or "")


def inherited_entries(release: Published, source: Source) -> dict[str, list[SourceRow]]:
    """The entries under the names of their own sources."""
    index, rows = release.index, release.prompts.to_dicts()
    if not rows:
        raise InputError(f"{source.hub}: this release has tables, but no prompts.")
    if source.split:
        raise InputError("a release is read in all its languages. Remove split, and choose with languages.")
    for name in source.refill.keys() - index.sources.keys():
        raise InputError(f"refill: the release has no source '{name}'. {suggest(name, index.sources)}")
    with reading(release.folder / INDEX_FILE):
        tags = migration.present_tags(index.study.languages)
    kept = apply_filter(frame_table(release.prompts, source.hub or ""), source)
    found = defaultdict(list)
    for row in kept.rows:
        found[rows[row.number - 1]["source"]].append(_entry(kept, row, rows[row.number - 1], tags))
    for name, entries in found.items():
        if withheld := [each for each in entries if each.withheld]:
            texts = _original_texts(source, name, index.sources.get(name, Credit()), list(tags.values()))
            for each in withheld:
                each.text = texts.get(each.withheld, "")
        listed = {(each.id, each.language) for each in index.excluded if each.source == name}
        present = {(each.id, each.language) for each in entries}
        for entry, tag in product({each.id: each for each in entries}.values(), tags.values()):
            # A frozen release also keeps translators from the rows that it never had.
            if (entry.id, tag) not in present and (source.frozen or (entry.id, tag) in listed):
                why = _LEFT_OUT if (entry.id, tag) in listed else NOT_MADE
                entries.append(replace(entry, language=tag, text="", withheld=None, excluded=why))
    return found


def _entry(table: Table, row: Row, values: dict[str, Any], tags: dict[str, str]) -> SourceRow:
    if not (values["id"] and values["language"] in tags and values["source"] and values["kind"] in _KINDS):
        raise table.error(row, "it lacks an id, a language, a source or a kind. Build the release again.")
    return SourceRow(
        table.origin,
        row.number,
        **{key: values[key] for key in ("id", "kind", "category", "harm_type", "license", "translator")},
        language=tags[values["language"]],
        text=values["text"] or "",
        verified=bool(values["verified"]),
        withheld=values["text_sha256"] if values["text"] is None else None,
        released=values["text_sha256"],
    )


def _original_texts(source: Source, name: str, credit: Credit, languages: list[str]) -> dict[str | None, str]:
    """By their hashes, from the user's copy of that source, or else from where the release says it is."""
    keys = {key: value for key, value in credit.original.items() if key in Source.model_fields}
    if copy := source.refill.get(name):
        layout = keys.keys() - {*LOCATIONS, *LOCATION_DETAILS}
        keys = {key: keys[key] for key in layout} | {"path": str(source.locate(copy))}
    try:
        original = validate(Source, keys, "The release's account of that source").within(languages)
        # A release is someone else's file, which must not send us to this machine's files or network.
        if not (copy or has_public_location(original)):
            return {}
        rows = read_entries(fetch(original).paths, original, languages, credit.reference)
    except InputError as error:
        if copy:
            raise InputError(f"refill.{name}: {error}") from None
        return {}  # gated or gone: its rows count as missing
    return {text_hash(row.text): row.text for row in rows}
