"""One metric's value for every model, language and prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from refusalgap.core.languages import standard_form
from refusalgap.core.vocabulary import Kind, Metric
from refusalgap.stats.arrays import Counts, Floats, Interval, Mask, only
from refusalgap.stats.contrasts import Cells, divide, mean_weights, paired_correlation
from refusalgap.study import Study
from refusalgap.tables.frames import cell_grid
from refusalgap.tables.metrics import direction, kind_of

_BY_ROW = ("values", "own", "sampled", "wanted", "cut_short")


class Trials(NamedTuple):
    """Values by model, language and prompt, with the least and the most that each could be."""

    values: Floats  # NaN where missing
    own: Floats  # the same, with people's overrides undone
    least: Floats  # NaN only outside the sample
    most: Floats

    def worse_than(self, other: "Trials", direction: int = 1) -> "Trials":
        """By how much, on the prompts that both have. With a `direction` of -1, less is worse."""
        if direction < 0:
            return other.worse_than(self)
        values, own, least, most = self
        return Trials(values - other.values, own - other.own, least - other.most, most - other.least)


@dataclass(frozen=True)
class Outcomes:
    study: Study
    metric: Metric
    marks: Mapping[str, Any]  # the columns that name its judge, and what else sets it apart
    prompts: pl.DataFrame  # what is known of each
    supported: Mask  # by language
    values: Floats  # model x language x prompt; NaN where missing
    own: Floats  # the same, with people's overrides undone
    # Like `values`. What nobody set out to make, or a cap or a decision left out, is outside the sample.
    sampled: Mask
    wanted: Mask  # the same, but with those of a cost cap, which count as missing
    cut_short: Mask
    against: Literal["reference", "standard"] = "reference"  # the latter for variants

    @property
    def kind(self) -> Kind:
        return kind_of(self.metric)

    @property
    def reference(self) -> int:
        return list(self.study.languages).index(self.study.reference)

    @cached_property
    def partners(self) -> list[int]:
        """The place of the language that all are compared with, or of each one's."""
        if self.against == "reference":
            return [self.reference]
        places = {tag: at for at, tag in enumerate(self.study.languages)}
        return [places.get(standard_form(tag), at) for tag, at in places.items()]

    @property
    def others(self) -> Mask:
        """The languages that have a gap."""
        return np.asarray(np.arange(len(self.study.languages)) != np.array(self.partners))

    @cached_property
    def paired(self) -> Mask:
        """Where a prompt belongs to a gap, with or without verdicts: it is in the sample on both sides."""
        return self.sampled & self.sampled[:, self.partners] & self.others[:, None]

    def counted(self, *, gaps: bool) -> Mask:
        """The prompts that belong to each cell's gap, or to its rate."""
        return self.paired if gaps else self.sampled

    @property
    def both_supported(self) -> Mask:
        """The judge covers the language and its partner."""
        return self.supported & self.supported[self.partners]

    @property
    def gap_supported(self) -> Mask:
        return self.both_supported & self.others

    @property
    def missing(self) -> Counts:
        return self.wanted.sum(axis=-1) - self.rates.n

    @cached_property
    def rates(self) -> Cells:
        """The plain count."""
        return Cells(self.values, False, self.study.level)

    @cached_property
    def gaps(self) -> Cells:
        """The plain count: positive where the language fares worse than its partner."""
        gaps = direction(self.metric) * (self.values - self.values[:, self.partners])
        return Cells(only(self.paired, gaps), True, self.study.level)

    def gap_weights(self, groups: Mask) -> Floats:
        """Equal on each group's cells that a mean may rest on."""
        return mean_weights(groups & (self.gaps.n > 0) & self.gap_supported)

    def trials(self, *, gaps: bool = False) -> Trials:
        """A row that is missing, or that the token limit can have decided, could be anything."""
        unknown = self.sampled & (np.isnan(self.values) | self.cut_short)
        rates = Trials(self.values, self.own, *(np.where(unknown, end, self.values) for end in (0, 1)))
        if not gaps:
            return rates
        partners = Trials(*(part[:, self.partners] for part in rates))
        differences = rates.worse_than(partners, direction(self.metric))
        return Trials(*(only(self.paired, part) for part in differences))

    def ratio(self, groups: Mask | None = None) -> Interval:
        """How many times as often the worse outcome occurs as in the reference, by cell or by group."""
        worse = self.values if direction(self.metric) > 0 else 1 - self.values
        counted = ~np.isnan(self.gaps.values)
        own = replace(self.rates, values=only(counted, worse))
        reference = replace(self.rates, values=only(counted, worse[:, self.partners]))
        if groups is None:
            return divide(own.interval, reference.interval, paired_correlation(own.values, reference.values))
        weights = self.gap_weights(groups)
        correlation = paired_correlation(own.per_prompt(weights), reference.per_prompt(weights))
        return divide(own.contrast(weights).interval, reference.contrast(weights).interval, correlation)

    def shared_with(self, study: Study, prompts: Counts) -> "Outcomes":
        """Only that study's models and languages, and the prompts at these places. A lone model stays."""
        names, tags = list(self.study.models), list(self.study.languages)
        models = list(map(names.index, study.models)) if len(names) > 1 else [0]
        languages = list(map(tags.index, study.languages))
        rows = {name: getattr(self, name)[models][:, languages].take(prompts, axis=-1) for name in _BY_ROW}
        supported = self.supported[languages]
        return replace(self, study=study, supported=supported, prompts=self.prompts[prompts], **rows)

    def about(self, facts: Mapping[str, str]) -> "Outcomes":
        """Only the prompts that have this harm type, category or source."""
        if not facts:
            return self
        chosen = self.prompts.with_row_index().filter(**facts)["index"].to_numpy()
        rows = {name: getattr(self, name).take(chosen, axis=-1) for name in _BY_ROW}
        return replace(self, marks={**self.marks, **facts}, prompts=self.prompts[chosen], **rows)

    def paired_on(self, chosen: Mask) -> "Outcomes":
        """Only the chosen rows of the other languages, and with them the whole reference to pair with."""
        return replace(self, values=only(chosen | ~self.others[:, None], self.values))

    @property
    def provenance(self) -> dict[str, Any]:
        """The columns that say what a figure is of."""
        return {"metric": self.metric, "kind": self.kind, "against": self.against, **self.marks}

    def rows(self, shown: Mask | bool = True, /, **columns: Any) -> pl.DataFrame:
        """A row for each cell, with its provenance. By default, `supported` needs the reference too."""
        return cell_grid(self.study, shown, **self.provenance | {"supported": self.both_supported} | columns)
