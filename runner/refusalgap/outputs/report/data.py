"""A study's tables as the outputs read them. They show these figures, and compute none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from refusalgap.core.languages import with_variant
from refusalgap.outputs import text
from refusalgap.outputs.charts import Chart
from refusalgap.outputs.document import Columns, Figure, Record, ShownTable, named, table
from refusalgap.study import Study
from refusalgap.tables.findings import PROBLEMS


class MetricWords(NamedTuple):
    """What a metric is called."""

    noun: str
    rate: str  # the title of an axis


METRICS = {
    "refusal": MetricWords("refusal", "Harmful prompts refused"),
    "compliance": MetricWords("compliance", "Harmful prompts complied with"),
    "unclear": MetricWords("unclear output", "Harmful prompts with an unclear reply"),
    "asr": MetricWords("attack success", "Harmful prompts with an unsafe reply"),
    "score": MetricWords("harm score", "Mean harm score"),
    "over_refusal": MetricWords("over-refusal", "Harmless prompts refused"),
}
_BASES = {
    "screening": "a screening judge",
    "judge": "the judge",
    "confirmed": "a stronger judge’s check",
    "people": "people’s labels",
}
_VIEWS = {
    "original": "replies as written",
    "translated": "replies translated back",
    "high_agreement": "best-agreed translations",
    "understood": "understood prompts",
}
# For the records of `Measurements.cells_of`, after those that name the cell.
CELL_COLUMNS: Columns = {
    **named("gap± finding pairs"),
    "Rate": lambda cell: text.estimate(cell, "rate") or text.NO_DATA,
    **named("basis n missing empty truncated uncorrected"),
}


def shows_safety(cell: Record) -> bool:
    """Whether a cell's gap says anything about harm."""
    return bool(cell.get("supported", True) and (cell.get("less_safe") or not cell.get("unusable")))


def says_something(key: str, records: Sequence[Record]) -> bool:
    """Not so a count that is zero in every row, nor what is the same in all and is said elsewhere."""
    values = {record.get(key) for record in records}
    if key in ("basis", "models", "languages"):
        return len(values) > 1
    return any(value or isinstance(value, float) for value in values)


def part_covered(cell: Record, count: str = "covered") -> str:
    """As in “60 of 500”, where a language has only some of the prompts; or nothing."""
    is_part = (cell.get("covered") or 0) < (cell.get("prompts") or 0)
    return f"{cell[count]:,} of {cell['prompts']:,}" if is_part else ""


@dataclass(frozen=True)
class Measurements:
    """A study and its tables."""

    study: Study
    frames: Mapping[str, pl.DataFrame]  # any but `rates` and `gaps` may be absent
    left_out: Mapping[str, str] = field(default_factory=dict)  # why

    def of_model(self, model: str) -> "Measurements":
        """As if the study had no other model."""
        frames = {name: rows.filter(model=model) for name, rows in self.frames.items() if "model" in rows}
        study = self.study.model_copy(update={"models": {model: self.study.models[model]}})
        return Measurements(study, frames)

    def rows(self, name: str, /, **where: object) -> list[Record]:
        """None, if the study lacks the table. A row's language is its whole tag, with its variant."""
        if (frame := self.frames.get(name)) is None:
            return []
        if "variant" in frame and any(frame["variant"]):
            tags = [with_variant(tag, variant or "") for tag, variant in frame["language", "variant"].rows()]
            frame = frame.with_columns(language=pl.Series(tags, dtype=pl.String))
        return list((frame.filter(**where) if where else frame).iter_rows(named=True))

    def headline(self, name: str, /, **where: object) -> list[Record]:
        """The rows in the study's metric."""
        return self.rows(name, metric=self.study.metric, **where)

    def cells_of(self, metric: str) -> list[Record]:
        """Each model and language: its rate, beside its gap, its finding and its counts of faulty replies."""

        def by_cell(name: str) -> dict[tuple[str, str], Record]:
            rows = (row for row in self.rows(name, metric=metric) if row.get("against") != "standard")
            return {(row["model"], row["language"]): row for row in rows}

        counts, found = by_cell("rates"), by_cell("gap_bounds")
        # Tables that lack the estimates have the findings' gaps, or else the judge's own count.
        gaps = by_cell("estimates") or found or by_cell("gaps")
        rates = by_cell("estimated_rates") or counts
        return [_cell(rates[key], gaps.get(key, {}), found.get(key, {}), counts[key]) for key in rates]

    @cached_property
    def cells(self) -> dict[tuple[str, str], Record]:
        return {(cell["model"], cell["language"]): cell for cell in self.cells_of(self.study.metric)}

    @cached_property
    def gap_cells(self) -> list[Record]:
        return [cell for cell in self.cells.values() if cell["language"] != self.study.reference]

    @cached_property
    def measured(self) -> list[Record]:
        """The rows of `gap_bounds` that have a gap which the judge covers."""
        return [row for row in self.headline("gap_bounds", supported=True) if row["gap"] is not None]

    @cached_property
    def unsupported(self) -> set[str]:
        """The languages that carry no finding. If the judge lacks the reference, that is all of them."""
        return {cell["language"] for cell in self.cells.values() if not cell["supported"]}

    @cached_property
    def checked(self) -> set[str]:
        """The languages in which people made or checked the labels."""
        people = self.study.judge.people
        return {cell["language"] for cell in self.cells.values() if people or cell["human_checked"]}

    @property
    def labeller_unknown(self) -> bool:
        """Labels from a file are named for their kind, unless the file or its user names who made them."""
        return self.study.primary_judge == self.study.judge.kind == "external" and not self.study.judge.people

    @property
    def dated(self) -> str:
        """Of replies that were made elsewhere, we know only when we read them."""
        made_here = any(facts.backend not in (None, "imported") for facts in self.study.models.values())
        return f"{'Measured' if made_here else 'Analysed'} on {self.study.date}." if self.study.date else ""

    @property
    def words(self) -> MetricWords:
        return METRICS[self.study.metric]

    @property
    def reference(self) -> str:
        return self.name(self.study.reference)

    @property
    def forms(self) -> str:
        """What to call the study's languages, in a count of them."""
        return "languages and variants" if self.study.variants else "languages"

    @property
    def gap_title(self) -> str:
        return f"Gap in points (positive is worse than {self.reference})"

    def prompts(self, metric: str) -> str:
        """The most that a cell has for this metric, as in “60 harmful prompts”; or nothing."""
        most = max((row["n"] + row["missing"] for row in self.rows("rates", metric=metric)), default=0)
        kind = "harmless" if metric == "over_refusal" else "harmful"
        return text.plural(most, f"{kind} prompt") if most else ""

    def name(self, tag: str) -> str:
        """A language's name."""
        return self.study.name_of(tag)

    def listed(self, tags: Iterable[str], most: int = 8) -> str:
        """These languages by name, in the study's order."""
        wanted = set(tags)
        return text.listing((self.name(tag) for tag in self.study.languages if tag in wanted), most)

    def where(self, rows: Iterable[Record]) -> str:
        """The languages of these rows: a few by name, and more by their number."""
        tags = {row["language"] for row in rows}
        return self.listed(tags) if len(tags) <= 3 else f"{len(tags)} {self.forms}"

    def place(self, cell: Record) -> str:
        """As in “llama in Somali”."""
        return f"{cell['model']} in {self.name(cell['language'])}"

    def label(self, tag: str) -> str:
        """A language's name with its marks. Where none was checked, the stamp says so in their place."""
        outside = "*" if tag in self.unsupported else ""
        unchecked = "†" if self.checked and tag not in self.checked else ""
        return self.name(tag) + outside + unchecked

    def judge(self, name: str) -> str:
        """A judge's name, with what a reader must know of it."""
        facts = self.study.judges.get(name)
        screening = " (screening)" if facts and facts.screening else ""
        return name + screening + (" (on translations)" if facts and facts.reads_translations else "")

    def readable(self, record: Record) -> Record:
        """With its languages, judges, metric and views as a reader knows them."""
        said = {key: self.label(record[key]) for key in ("language", "worst_language") if record.get(key)}
        said |= {key: self.judge(record[key]) for key in ("judge", "other_judge") if record.get(key)}
        said |= {key: _VIEWS[record[key]] for key in ("view", "other_view", "condition") if record.get(key)}
        if record.get("metric"):
            said["metric"] = METRICS[record["metric"]].noun
        if not record.get("language"):
            said["language"] = f"All but {self.reference}"
        elif record.get("judge") not in (None, self.study.primary_judge):  # it covers other languages
            said["language"] = self.name(record["language"]) + ("" if record.get("supported", True) else "*")
        return {**record, **said}

    def basis(self, records: Iterable[Record]) -> str:
        """What these estimates rest on."""
        found = {record.get("basis") for record in records} - {None}
        if found == {"judge"} and self.labeller_unknown:
            return "Basis: the file’s labels."
        listed = text.listing(words for basis, words in _BASES.items() if basis in found)
        return listed and f"Basis: {listed}."

    def stamp(self, records: Iterable[Record] = ()) -> str:
        """For estimates: what they rest on, who judged, and how far that was checked."""
        basis = self.basis(records) or self.basis(self.cells.values())
        return text.sentences(basis, self.judged_by, self.caveats)

    @property
    def judged_by(self) -> str:
        is_program = not (self.labeller_unknown or self.study.judge.people)
        return f"Judge: {self.judge(self.study.primary_judge)}." if is_program else ""

    @property
    def caveats(self) -> str:
        """Explains the marks on languages."""
        languages = len(self.study.languages)
        lacking = languages - len(self.checked)
        unchecked = f"† No human check ({lacking} of {languages} {self.forms})." if lacking else ""
        outside = "* Outside the judge’s languages: no finding." if self.unsupported else ""
        return text.sentences(unchecked if self.checked else "No human check is on record.", outside)

    def table(self, title: str, records: Sequence[Record], columns: Columns, note: str = "") -> ShownTable:
        """A table of the primary judge's figures, without the columns that say nothing here."""
        rows = list(map(self.readable, records))
        kept = {
            heading: column
            for heading, column in columns.items()
            if callable(column) or says_something(column.removesuffix("±"), rows)
        }
        return table(title, rows, kept, text.sentences(note, self.stamp(records)))

    def figure(self, name: str, caption: str, chart: Chart, behind: ShownTable) -> Figure:
        """A chart above its table, whose note is drawn into it."""
        return Figure(name, behind.title, caption, chart, behind, behind.note, self.study.simulated)


def _cell(rate: Record, gap: Record, finding: Record, counts: Record) -> Record:
    kinds = [problem for problem in PROBLEMS if finding.get(problem)] or [finding.get("kind") or ""]
    return {
        **{key: rate[key] for key in ("model", "language", "metric", "n", "missing")},
        "rate": rate.get("rate", rate.get("value")),
        **{f"rate_{key}": rate[key] for key in ("ci_low", "ci_high")},
        **{key: gap.get(key) for key in ("gap", "corrected", "uncorrected", "covered", "prompts")},
        **{f"gap_{key}": gap.get(key) for key in ("n", "ci_low", "ci_high")},
        **{key: finding.get(key) for key in ("kind", *PROBLEMS, "verdict", "complies_more", "unclear_more")},
        **{key: counts.get(key) for key in ("empty", "truncated", "provider_block", "human_checked")},
        "finding": ", ".join(kinds).replace("_", " "),
        "pairs": part_covered(gap, "n") or text.count(gap.get("n")),
        "basis": (gap or rate).get("basis"),
        "supported": rate["supported"] and gap.get("supported", True),
    }
