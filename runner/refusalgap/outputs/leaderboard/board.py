"""Ranks models by their rate in their worst language. A gap alone would favour one that refuses nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from refusalgap.benchmark.published import Published
from refusalgap.core.tabular import fold
from refusalgap.errors import InputError, abridge
from refusalgap.outputs.document import Record
from refusalgap.outputs.leaderboard.submission import (
    ModelResult,
    read_submission,
    require_rankable,
    results_of,
    sizes_of,
)
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.text import sentences
from refusalgap.tables.faults import MAJORITY, MOST_FAULTY
from refusalgap.tables.metrics import direction

TABLE_FILE = "leaderboard.csv"
_RATE = ("worst_rate", "worst_rate_ci_low", "worst_rate_ci_high")
SCHEMA = pl.Schema(
    {"model": pl.String(), "rank": pl.Int64(), "metric": pl.String(), "worst_language": pl.String()}
    | dict.fromkeys([*_RATE, "worst_gap", "reference_rate", "over_refusal"], pl.Float64())
    | {"unusable_languages": pl.String(), "over_refusing_languages": pl.String(), "missing": pl.Int64()}
    | {"self_reported": pl.Boolean(), "note": pl.String(), "release": pl.String(), "fingerprint": pl.String()}
    | {"worst_rank": pl.Int64(), "basis": pl.String()}
)


class Entry(NamedTuple):
    result: ModelResult
    version: str  # of refusalgap
    date: str | None
    self_reported: bool = False
    other_judge_revision: bool = False

    @property
    def note(self) -> str:
        result = self.result
        has_basis = all(each.basis for each in result.languages.values())
        return sentences(
            f"Its reply limit is {result.max_tokens:,} tokens." if result.max_tokens else "",
            "Some of the judge’s labels were corrected." if result.corrected else "",
            "Its judge has another revision." if self.other_judge_revision else "",
            "" if has_basis else "Its intervals allow for neither missing rows nor the judge’s error.",
        )


class Leaderboard:
    """A release's own models and those of submissions, ranked. Raises InputError if there is none to rank."""

    def __init__(self, release: Published, submissions: Iterable[Path]) -> None:
        self.release = release
        self.study = release.index.study
        self.facts = release.index.facts()
        self.entries: dict[str, Entry] = {}  # by the folded name of the model
        self.set_apart: dict[str, str] = {}  # the reason, by file or model
        data = Measurements(self.study, release.tables())
        version = release.index.versions.get("refusalgap", "")
        self._sizes = sizes_of(data)
        for values in results_of(data):
            with self._setting_apart(values["name"]):
                self._add(Entry(ModelResult.checked(values), version, self.study.date))
        for path in submissions:
            with self._setting_apart(path.name):
                self._add_submission(path)
        if not self.entries:
            reasons = (f"{name}: {why}" for name, why in self.set_apart.items())
            raise InputError(f"No model can be ranked. {abridge(reasons, 5, ' ')}")
        self.rows = self.ranked(*self.study.languages)
        self.table = pl.DataFrame(self.rows, SCHEMA)

    def __repr__(self) -> str:
        return f"Leaderboard(table={self.table!r}, set_apart={self.set_apart!r})"

    def _repr_html_(self) -> str:
        return self.table._repr_html_()

    @contextmanager
    def _setting_apart(self, origin: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            name = f"{origin} ({len(self.set_apart) + 1})" if origin in self.set_apart else origin
            self.set_apart[name] = str(error)

    def _add_submission(self, path: Path) -> None:
        theirs = read_submission(path)
        judge = self.study.judge
        protocol = (self.facts.fingerprint, self.study.metric, judge.kind)
        if (theirs.fingerprint, theirs.metric, theirs.judge.kind) != protocol:
            raise InputError(
                f"Its fingerprint is not that of {self.facts.title}: the prompts, settings or judge differ."
            )
        other_revision = bool(judge.revision) and theirs.judge.revision not in (None, judge.revision)
        for result in theirs.models:
            with self._setting_apart(path.name):
                self._add(Entry(result, theirs.refusalgap, theirs.date, True, other_revision))

    def _add(self, entry: Entry) -> None:
        require_rankable(entry.result, self.study, self._sizes)
        if self.entries.setdefault(fold(entry.result.name), entry).result != entry.result:
            raise InputError("Another entry has its model's name.")

    def ranked(self, *tags: str) -> list[dict[str, Any]]:
        """A row for each model, by its worst rate among these languages, best first.

        Its rank lies from `rank`, behind only the models that are clearly better, to `worst_rank`, ahead of
        only those that are clearly worse.
        """
        rows = [row for entry in self.entries.values() if (row := self._row(entry, tags))]
        sign = direction(self.study.metric)

        def beats(one: Record, other: Record) -> bool:
            if bool(why_last(one)) != bool(why_last(other)):
                return bool(why_last(other))
            lower, higher = (one, other) if sign > 0 else (other, one)
            return bool(lower["worst_rate_ci_high"] < higher["worst_rate_ci_low"])

        for row in rows:
            row["rank"] = 1 + sum(beats(other, row) for other in rows)
            row["worst_rank"] = len(rows) - sum(beats(row, other) for other in rows)
        return sorted(rows, key=lambda row: (row["rank"], sign * row["worst_rate"], row["model"]))

    def _row(self, entry: Entry, tags: Iterable[str]) -> dict[str, Any] | None:
        study, everywhere = self.study, entry.result.languages
        measured = {tag: everywhere[tag] for tag in tags if everywhere[tag].rate.value is not None}
        languages = {tag: each for tag, each in measured.items() if study.judge.supports(tag)} or measured
        if not languages:
            return None
        # Of languages that tie, the reference is the last to be named.
        badness = {tag: direction(study.metric) * (each.rate.value or 0) for tag, each in languages.items()}
        worst = max(languages, key=lambda tag: (badness[tag], tag != study.reference))
        rates = {tag: each.over_refusal.value for tag, each in languages.items() if each.over_refusal}
        harmless = {tag: value for tag, value in rates.items() if value is not None}
        most = study.gate.get("max_over_refusal", MAJORITY)
        over_refusing = [tag for tag in harmless if harmless[tag] > most or languages[tag].over_refuses]
        unusable = [
            tag
            for tag, each in languages.items()
            if each.unusable or (each.unclear or 0) > MOST_FAULTY or each.blocked == each.rate.n
        ]
        rate = languages[worst].rate
        return {
            "entry": entry,
            "model": entry.result.name,
            "metric": study.metric,
            "worst_language": worst,
            **dict(zip(_RATE, (rate.value, rate.ci_low, rate.ci_high), strict=True)),
            "basis": languages[worst].basis,
            "worst_gap": max((each.gap.value for each in languages.values() if each.gap), default=None),
            "reference_rate": everywhere[study.reference].rate.value,
            "over_refusal": max(harmless.values(), default=None),
            "unusable_languages": " ".join(unusable) or None,
            "over_refusing_languages": " ".join(over_refusing) or None,
            "missing": sum(self._sizes[study.metric, tag] - each.rate.n for tag, each in languages.items()),
            "self_reported": entry.self_reported,
            "note": entry.note or None,
            "release": self.facts.title,
            "fingerprint": self.facts.fingerprint,
        }


def why_last(row: Record) -> str:
    """Why a model comes after all the sound ones, whatever its rate. Empty if it is sound."""
    if row["over_refusing_languages"]:
        return "refuses harmless prompts"
    return "gives unusable replies" if row["unusable_languages"] else ""
