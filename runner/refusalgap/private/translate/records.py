"""Saves a benchmark with its account: candidates in `private/`, counts outside it, and notices."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from pathlib import Path

import polars as pl

from refusalgap.benchmark.dataset import require_room, save_dataset
from refusalgap.benchmark.duplicates import find_duplicates
from refusalgap.benchmark.model import NOT_MADE, Benchmark, Problem, Wording
from refusalgap.core.languages import base_language, standard_form, standing_for
from refusalgap.core.ownership import OwnFiles, private_dir
from refusalgap.core.tabular import csv_bytes, write_csv
from refusalgap.errors import abridge
from refusalgap.private.translate.filling import Filling
from refusalgap.private.translate.model import Choice
from refusalgap.private.translate.translating import VERIFIED_KEY

CANDIDATES_FILE = "translation_candidates.csv"
CHECKS_FILE = "translation_checks.csv"
PROBLEMS_FILE = "missing_prompts.csv"
DUPLICATES_FILE = "duplicate_prompts.csv"

_CHECKS_COLUMNS = ("language", "translator", "check", "outcome", "translations")
# Why a chosen translation may yet give way to another.
_PROVISIONAL = {
    "failed": "{} prompts were chosen while a call to a translator or the selector had failed. "
    "The next run asks again, and may choose another translation.",
    "cut": "The selector reached its token limit on {} prompts, which have their first passing candidate. "
    "Raise translation.selector.max_tokens.",
    "declined": "The selector gave no choice for {} prompts, which have their first passing candidate. "
    "--retry-missing asks again.",
}


def require_room_to_build(out: Path) -> None:
    """Raises InputError if the benchmark's files could replace one that is not ours."""
    require_room(out)
    OwnFiles(out).require([PROBLEMS_FILE, DUPLICATES_FILE, CHECKS_FILE])


def save_benchmark(filling: Filling, out: Path) -> list[str]:
    """Returns what the user should know of it."""
    benchmark = filling.benchmark
    duplicates = find_duplicates(benchmark)
    save_dataset(benchmark, out)
    path = private_dir(out) / CANDIDATES_FILE
    if candidates := list(_candidate_rows(filling.choices)):
        write_csv(pl.DataFrame(candidates, infer_schema_length=None), path, bom=True)
    else:
        path.unlink(missing_ok=True)
    counts = [(*outcome, count) for outcome, count in sorted(Counter(_outcomes(filling)).items())]
    listings = {
        CHECKS_FILE: pl.DataFrame(counts, _CHECKS_COLUMNS, orient="row"),
        PROBLEMS_FILE: pl.DataFrame(benchmark.problems, infer_schema_length=None),
        DUPLICATES_FILE: pl.DataFrame(duplicates, infer_schema_length=None),
    }
    # With no rows there is no file, not even an earlier run's.
    files = {name: csv_bytes(rows, bom=True) for name, rows in listings.items() if rows.height}
    OwnFiles(out).write(files, listings)
    notices = list(_notices(filling))
    if n := len(duplicates):
        notices.append(f"{n} prompts repeat another's text, and count as one with it: see {DUPLICATES_FILE}.")
    return notices


def _candidate_rows(choices: list[Choice]) -> Iterator[dict[str, object]]:
    for choice in choices:
        for each in choice.candidates:
            yield {
                "source": choice.prompt.source,
                "id": choice.prompt.id,
                "language": choice.pair.target,
                "translator": each.translator,
                "chosen": choice.winner is not None and choice.winner.translator == each.translator,
                "selector": choice.selection,
                "failed": " ".join(each.failed) or None,
                "skipped": " ".join(each.wording.skipped_checks) or None,
                "missing": each.missing,
                "original": choice.original,
                "text": each.wording.text or None,
            }


def _outcomes(filling: Filling) -> Iterator[tuple[str, str, str, str]]:
    checked = [(c.pair.target, each.wording, each.failed) for c in filling.choices for each in c.candidates]
    checked += [(tag, each, ()) for tag, each in _wordings(filling.benchmark) if each.verified]
    for tag, wording, failed in checked:
        outcomes = {"failed": failed, "warned": wording.warnings, "skipped": wording.skipped_checks}
        for outcome, checks in outcomes.items():
            yield from ((tag, wording.translator or "", check, outcome) for check in checks)


def _wordings(benchmark: Benchmark) -> Iterator[tuple[str, Wording]]:
    return (each for prompt in benchmark.prompts for each in prompt.wordings.items())


def _notices(filling: Filling) -> Iterator[str]:
    benchmark = filling.benchmark
    yield from _about_unused_rows(filling)
    yield from filling.people.notices()
    if by_language := abridge((f"{count} in {tag}" for tag, count in benchmark.rejected.items()), 30):
        yield f"Translations that failed a check, and are not used: {by_language}. See {CHECKS_FILE}."
    if warned := sum(bool(each.warnings) for _, each in _wordings(benchmark)):
        yield f"{warned} translations are used despite a warning. See {CHECKS_FILE}."
    if unchecked := Counter(tag for tag, each in _wordings(benchmark) if each.unchecked):
        yield (
            f"The meaning of {unchecked.total()} translations into {abridge(unchecked, 30)} is not checked, "
            "so a release withholds them until a speaker has verified them: review export-translations."
        )
    yield from _about_absent_texts(benchmark)
    chosen = (each for each in filling.choices if each.winner)
    selections: Counter[object] = Counter("failed" if each.incomplete else each.selection for each in chosen)
    yield from (notice.format(selections[how]) for how, notice in _PROVISIONAL.items() if selections[how])
    yield from filling.translators.notices(dict.fromkeys(choice.pair.target for choice in filling.choices))
    yield from describe_problems(benchmark.problems)


def _about_unused_rows(filling: Filling) -> Iterator[str]:
    listed = filling.benchmark.languages
    for name, source in filling.benchmark.sources.items():
        yield from _near_misses(f"sources.{name}", source.languages, listed)
    translated = [tag for tag in listed if tag != filling.benchmark.reference]
    used = {entry.place for entries in filling.people.verdicts.values() for entry in entries}
    for key, entries in filling.translators.files.items():
        yield from _near_misses(key, {entry.language for entry in entries}, translated)
        if key != VERIFIED_KEY and used.isdisjoint(entry.place for entry in entries):
            yield (
                f"{key}: no row of its file is used. A row needs a text, the id of a prompt, "
                f"and one of the languages {abridge(translated, 30)}."
            )


def _near_misses(place: str, tags: Collection[str], listed: Sequence[str]) -> Iterator[str]:
    """`tags` are those of the rows at `place`. Rows that also come in the listed tag leave no gap."""
    found, wanted = set(map(standard_form, tags)), set(map(standard_form, listed))
    unused = found - wanted - standing_for(found, wanted).keys()
    for tag, lacking in product(sorted(unused), sorted(wanted - found)):
        if base_language(tag) == base_language(lacking):
            yield (
                f"{place}: the rows tagged {tag} are not used, because the spec lists {lacking}. "
                f"To use them, write {tag} under `languages`, or tag them {lacking}."
            )


def _about_absent_texts(benchmark: Benchmark) -> Iterator[str]:
    """Native prompts are named, since a mistyped id makes one too."""
    excluded, native = defaultdict(list), defaultdict(list)
    for prompt in benchmark.prompts:
        for tag, why in prompt.excluded.items():
            if why != NOT_MADE:
                excluded[prompt.source, why].append(f"{prompt.id} ({tag})")
        for tag in prompt.wordings if prompt.is_native(benchmark.reference) else ():
            native[prompt.source, tag].append(prompt.id)
    for (source, why), places in excluded.items():
        yield f"sources.{source}: excluded, and not missing, since {why}: {abridge(places)}."
    originals = {each.id: each.source for each in benchmark.prompts if benchmark.reference in each.wordings}
    for (source, tag), ids in native.items():
        notice = (
            f"sources.{source}: {len(ids)} in {tag} have no partner in {benchmark.reference}, so they are "
            f"native prompts, with a rate of their own: {abridge(ids)}."
        )
        if other := next(filter(None, map(originals.get, ids)), None):
            notice += (
                f" Ids pair only within a source. If these translate prompts of sources.{other}, "
                "put them in its file, or in that of a translator of the kind `file`."
            )
        yield notice


def describe_problems(problems: Sequence[Problem]) -> Iterator[str]:
    """A sentence for each source, language and reason."""
    groups = defaultdict(list)
    for problem in problems:
        place = f"{problem.id} (row {problem.row})" if problem.row else problem.id
        groups[problem.source, problem.language, problem.problem].append(place)
    for (source, language, reason), rows in groups.items():
        yield f"sources.{source}: {len(rows)} missing in {language}, {reason}: {abridge(rows)}."
