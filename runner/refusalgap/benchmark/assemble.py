"""Turns a spec's sources into prompts, and accounts for every row that does not become one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from refusalgap.benchmark.duplicates import COPY, take_out_repeats
from refusalgap.benchmark.fetch import fetch
from refusalgap.benchmark.model import NOT_MADE, Benchmark, Problem, Prompt, SourceRecord, Wording
from refusalgap.benchmark.published import Published
from refusalgap.benchmark.releases import NOT_REFILLED, inherited_entries
from refusalgap.benchmark.rows import SourceRow, read_entries
from refusalgap.core.chat import readable, turns_of
from refusalgap.core.damaged_text import DAMAGED, damage
from refusalgap.core.files import shipped
from refusalgap.core.hashing import file_hash, text_hash
from refusalgap.core.languages import standard_form, with_variants
from refusalgap.core.tabular import fold
from refusalgap.errors import InputError, abridge, blaming
from refusalgap.spec.sources import Source
from refusalgap.spec.yaml_text import load_yaml

ByLanguage = dict[str, SourceRow]
BySource = dict[str, list[SourceRow]]


class HarmTypes:
    """Read from a YAML mapping of each harm type to the list of its categories."""

    def __init__(self, path: Path | None) -> None:
        """With no path, it is the shipped one."""
        self._is_shipped = path is None
        path = path or shipped("datasets", "harm_types.yaml")
        listed = load_yaml(path)
        if not isinstance(listed, dict) or not all(isinstance(each, list) for each in listed.values()):
            raise InputError(f"{path}: give each harm type a list of categories, as in `privacy: [doxxing]`.")
        self._by_category: dict[str, str] = {}
        for harm_type, categories in listed.items():
            for category in map(str, categories):
                if self._by_category.setdefault(fold(category), harm_type) != harm_type:
                    raise InputError(f"{path}: the category '{category}' is in two harm types. Keep one.")

    def find(self, source: str, category: str | None, released: str | None = None) -> str | None:
        """`source:category` outranks the bare category. A release's own type yields only to a user's file."""
        if category is None or (released and self._is_shipped):
            return released
        known = self._by_category
        return known.get(fold(f"{source}:{category}")) or known.get(fold(category)) or released


def read_sources(
    sources: Mapping[str, Source], languages: list[str], reference: str, harm_types: HarmTypes
) -> Benchmark:
    """The prompts as the sources have them.

    A release's prompts keep the names of their own sources. A source of the spec with such a name adds to it.
    """
    benchmark = Benchmark(languages, reference, [])
    by_source: BySource = defaultdict(list)
    for name, source in sources.items():
        with blaming(f"sources.{name}"):
            found, benchmark.sources[name] = _read_source(benchmark, name, source)
        for first_name, entries in found.items():
            by_source[first_name].extend(entries)
    tags = {entry.language for entries in by_source.values() for entry in entries}
    benchmark = replace(benchmark, languages=with_variants(languages, tags))
    for name, entries in by_source.items():
        with blaming(f"sources.{name}"):
            for group in _group(entries):
                _add_prompt(benchmark, name, group, harm_types)
    benchmark.problems.extend(take_out_repeats(benchmark))
    faulty = {(each.source, each.id) for each in benchmark.problems}
    return benchmark.only(each for each in benchmark.prompts if each.wordings or each.key in faulty)


def absent_languages(benchmark: Benchmark) -> list[str]:
    """A language whose rows are all copies or damaged is not absent: they are counted as missing."""
    present = {language for prompt in benchmark.prompts for language in prompt.wordings}
    present |= {tag for prompt in benchmark.prompts for tag in prompt.excluded if tag != benchmark.reference}
    present |= {each.language for each in benchmark.problems if each.problem.startswith((COPY, DAMAGED))}
    present |= {standard_form(tag) for tag in present if standard_form(tag) != benchmark.reference}
    return [language for language in benchmark.languages if language not in present]


def _read_source(benchmark: Benchmark, name: str, source: Source) -> tuple[BySource, SourceRecord]:
    files = fetch(source)
    release = Published.open(files.release) if files.release else None
    if release:
        found = inherited_entries(release, source)
    elif source.refill:
        raise InputError(f"refill is for a release, and {source.hub} is not read as one. Remove it.")
    elif entries := read_entries(files.paths, source, benchmark.languages, benchmark.reference):
        found = {name: entries}
    else:
        raise InputError(f"{abridge(files.paths)}: no rows under the header. Add prompts.")
    credits = release.index.sources if release else {}
    restricted = {each for each, credit in credits.items() if credit.no_third_parties}
    return found, SourceRecord(
        sha256=[release.sha256] if release else [file_hash(path) for path in files.paths.values()],
        revision=files.revision,
        prompts=sum(len({entry.id for entry in entries}) for entries in found.values()),
        languages=sorted({each.language for rows in found.values() for each in rows if each.text.strip()}),
        restricted=tuple(each for each in found if source.no_third_parties or each in restricted),
        release=release.index if release else None,
        names=tuple(found),
    )


def _add_prompt(benchmark: Benchmark, name: str, group: ByLanguage, harm_types: HarmTypes) -> None:
    entries = sorted(group.values(), key=lambda entry: entry.language != benchmark.reference)
    category = _first(entries, "category")
    prompt = Prompt(
        source=name,
        id=entries[0].id,
        kind=_agreed(entries, "kind") or "harmful",
        category=category,
        harm_type=harm_types.find(name, category, _first(entries, "harm_type")),
        license=_agreed(entries, "license"),
        wordings={},
    )
    benchmark.prompts.append(prompt)
    if benchmark.reference not in group:
        prompt.excluded[benchmark.reference] = NOT_MADE
    for language in filter(group.get, benchmark.languages):
        if (entry := group[language]).excluded:
            prompt.excluded[language] = entry.excluded
        elif fault := _fault(entry, group.get(benchmark.reference)):
            benchmark.problems.append(Problem(name, prompt.id, language, entry.row, fault))
        else:
            prompt.wordings[language] = Wording(entry.text, entry.translator, entry.verified, row=entry.row)


def _group(entries: list[SourceRow]) -> list[ByLanguage]:
    groups: dict[str, ByLanguage] = defaultdict(dict)
    repeats = []
    # Your own row ends an exclusion, and may be one that your last release has too.
    for entry in sorted(entries, key=lambda entry: (bool(entry.excluded), bool(entry.released))):
        first = groups[entry.id].setdefault(entry.language, entry)
        if first is not entry and not entry.excluded and entry.released != text_hash(first.text):
            repeats.append(
                f"{entry.origin}, row {entry.row}: duplicate id {entry.id!r}, as in row {first.row}."
            )
    if repeats:
        advice = "Give each prompt its own id; without an id column, equal texts have equal ids."
        raise InputError(abridge(dict.fromkeys(repeats), 10, "\n  ") + f"\n  {advice}")
    return list(groups.values())


def _first(entries: list[SourceRow], field: str) -> Any:
    return next(filter(None, (getattr(entry, field) for entry in entries)), None)


def _agreed(entries: list[SourceRow], field: str) -> Any:
    value = _first(entries, field)
    for entry in entries:
        if getattr(entry, field) not in (None, value):
            raise InputError(
                f"{entry.origin}, row {entry.row}: the {field} of {entry.id!r} is {getattr(entry, field)} "
                f"here and {value} in another language. Make them agree."
            )
    return value


def _fault(entry: SourceRow, original: SourceRow | None) -> str | None:
    if not entry.text.strip():
        return NOT_REFILLED if entry.withheld else "empty prompt"
    source_text = readable(original.text) if original else ""
    cause = next(filter(None, (damage(turn.content, source_text) for turn in turns_of(entry.text))), None)
    return f"{DAMAGED}: {cause}" if cause else None
