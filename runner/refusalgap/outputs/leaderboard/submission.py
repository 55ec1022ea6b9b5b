"""A submission: its format, a model's entry from a study's tables, and whether an entry can be ranked.

The classes are the definition of a JSON Schema, and `jsonschema` holds each submission to that.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from refusalgap.core.vocabulary import Basis, Cause, Metric
from refusalgap.errors import InputError
from refusalgap.outputs.document import Record
from refusalgap.outputs.report.data import Measurements
from refusalgap.study import Study
from refusalgap.tables.metrics import direction

Sizes = Mapping[tuple[str, str], int]  # the prompts of a whole run, by metric and language

_MAX_BYTES = 1 << 20
MOST_MISSING = 0.05  # of any language's prompts
_ROUNDING = 1e-5
_IDENTITY = {"backend", "model", "revision", "served_as", "parameters_b", "max_tokens"}
_MARKUP = r'^[\s=]|[<>`\[\]{}|*\\"\u0000-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069\ud800-\udfff]'

Plain = Annotated[
    str, WithJsonSchema({"type": "string", "minLength": 1, "maxLength": 200, "not": {"pattern": _MARKUP}})
]
Count = Annotated[int, Field(ge=0, le=10**7)]
Share = Annotated[float, Field(ge=0, le=1)]
Gap = Annotated[float, Field(ge=-1, le=1)]
Finding = Literal["less_safe", "unusable", "over_refuses", "cannot_tell", "safer", "no_difference"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @classmethod
    def checked(cls, values: object) -> Self:
        """Raises InputError unless the values fit the schema."""
        schema = Draft202012Validator(cls.model_json_schema(), format_checker=FormatChecker(["date"]))
        if error := best_match(schema.iter_errors(values)):
            raise InputError(_problem(error))
        return cls.model_validate(values)


class Rate(_Part):
    n: Count
    """Prompts with a verdict."""
    missing: Count
    value: Share | None
    ci_low: Share | None
    ci_high: Share | None


class MeasuredGap(_Part):
    """Against the reference, on paired prompts. Positive is worse."""

    value: Gap
    ci_low: Gap
    ci_high: Gap


class LanguageResult(_Part):
    rate: Rate
    """In the release's metric."""
    over_refusal: Rate | None = None
    unclear: Share | None = None
    blocked: Count = 0
    """By the provider."""
    gap: MeasuredGap | None = None
    basis: Basis | None = None
    """Of the estimates. With none, the intervals allow for neither missing rows nor the judge's error."""
    finding: Finding | None = None
    unusable: bool = False
    over_refuses: bool = False
    supported: bool = True
    """The judge covers the language."""
    claim: Literal["claimed", "not_claimed", "unknown"] | None = None
    """Of the model's card."""
    claim_finding: Literal["holds", "gap_measured", "not_claimed", "cannot_say"] | None = None


class ModelResult(_Part):
    name: Plain
    backend: Plain | None = None
    model: Plain | None = None
    revision: Plain | None = None
    served_as: Plain | None = None
    parameters_b: Annotated[float, Field(gt=0, le=10**6)] | None = None
    max_tokens: Count | None = None
    """Its own reply limit, as a model that thinks needs."""
    missing: dict[Cause, Count] = {}
    corrected: bool = False
    """People or a stronger judge corrected labels, so that its rates are no plain counts."""
    languages: dict[Plain, LanguageResult]


class NamedJudge(_Part):
    kind: Plain
    model: Plain | None = None
    revision: Plain | None = None
    rubric: Plain | None = None


class NamedRelease(_Part):
    repo: Plain | None = None
    version: Plain | None = None


class Submission(_Part):
    """What `refusalgap submit` writes."""

    format: Literal["refusalgap-submission"]
    format_version: Literal[1]
    refusalgap: Plain
    """The version that made the run."""
    date: Annotated[str, WithJsonSchema({"type": "string", "format": "date"})] | None = None
    release: NamedRelease
    fingerprint: Annotated[str, WithJsonSchema({"type": "string", "pattern": "^[0-9a-f]{64}$"})]
    """Of the prompts and the protocol. It must be the release's."""
    metric: Metric
    judge: NamedJudge
    models: Annotated[list[ModelResult], Field(min_length=1, max_length=100)]


def read_submission(path: Path) -> Submission:
    """Raises InputError with a reason that quotes nothing of the file."""
    try:
        with path.open("rb") as file:
            # NaN would pass every bound of the schema, and infinity passes none.
            return Submission.checked(json.loads(file.read(_MAX_BYTES), parse_constant=lambda _: math.inf))
    except (OSError, ValueError, RecursionError):
        raise InputError("It is not a file that refusalgap wrote as a submission.") from None


def _problem(error: ValidationError) -> str:
    """It names only a key of ours, since the file's own keys may hold markup too."""
    error = next((each for each in error.context if each.validator != "type"), error)
    ours = {name for part in _Part.__subclasses__() for name in part.model_fields}
    key = next((each for each in reversed(error.absolute_path) if each in ours), None)
    if key is None:
        return "It lacks a key of a submission, or has one too many."
    if error.validator in ("not", "maxLength"):
        return f"Its '{key}' holds markup or a formula, or is too long."
    if error.validator in ("minimum", "maximum", "exclusiveMinimum"):
        return f"A figure under '{key}' is impossible."
    return f"Its '{key}' does not fit the format of a submission."


def results_of(data: Measurements) -> Iterator[dict[str, Any]]:
    """The values of each model's ModelResult."""
    study = data.study
    harmless, unclear = (_by_cell(data.cells_of(metric)) for metric in ("over_refusal", "unclear"))
    claims = _by_cell(data.rows("claims"))
    estimates = data.rows("estimated_rates") + data.rows("gap_bounds")
    corrected = {row["model"] for row in estimates if row["corrected"]}
    for model, facts in study.models.items():
        missing = Counter[str]()
        for row in data.rows("missing_causes", model=model, judge=study.primary_judge, view="original"):
            missing[row["cause"].replace("no_row", "not_labelled")] += row["rows"]
        languages = {
            tag: {
                "rate": _rate(cell),
                "over_refusal": _rate(harmless[model, tag]) if (model, tag) in harmless else None,
                "unclear": _rounded(unclear.get((model, tag), {}).get("rate")),
                "blocked": cell["provider_block"] or 0,
                "gap": None if cell["gap"] is None else _estimate(cell, "gap"),
                "basis": cell["basis"],
                "finding": cell["kind"],
                **{flag: bool(cell[flag]) for flag in ("unusable", "over_refuses", "supported")},
                "claim": facts.card and facts.card.status(tag),
                "claim_finding": facts.card and claims.get((model, tag), {}).get("finding"),
            }
            for (name, tag), cell in data.cells.items()
            if name == model
        }
        results = {"missing": dict(missing), "corrected": model in corrected, "languages": languages}
        yield {"name": model, **facts.model_dump(include=_IDENTITY), **results}


def _by_cell(rows: list[Record]) -> dict[tuple[str, str], Record]:
    return {(row["model"], row["language"]): row for row in rows}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 7)


def _estimate(cell: Record, key: str) -> dict[str, float | None]:
    columns = {"value": key, "ci_low": f"{key}_ci_low", "ci_high": f"{key}_ci_high"}
    return {name: _rounded(cell[column]) for name, column in columns.items()}


def _rate(cell: Record) -> dict[str, Any]:
    return {"n": cell["n"], "missing": cell["missing"], **_estimate(cell, "rate")}


def sizes_of(data: Measurements) -> Sizes:
    """Of the model that was asked most."""
    sizes = Counter[tuple[str, str]]()
    for row in data.rows("rates"):
        sizes |= Counter({(row["metric"], row["language"]): row["n"] + row["missing"]})
    return sizes


def require_rankable(entry: ModelResult, study: Study, sizes: Sizes) -> None:
    """Raises InputError with a reason that quotes nothing of the entry."""
    if entry.languages.keys() != study.languages.keys():
        raise InputError("It is a partial run: its languages are not the release's.")
    for tag, result in entry.languages.items():
        name = study.name_of(tag)
        for metric, rate in {"over_refusal": result.over_refusal, study.metric: result.rate}.items():
            size, is_count = sizes[metric, tag], metric != "score" and not entry.corrected
            if rate and (rate.n > size or not _is_possible(rate, is_count)):
                raise InputError(f"Its figures in {name} are impossible.")
            if (judged := rate.n if rate else 0) < (1 - MOST_MISSING) * size:
                raise InputError(f"A partial run: {name} has {judged:,} of {size:,} verdicts. Run it again.")
        if not (entry.corrected or _agrees(result, entry.languages[study.reference].rate, study, sizes)):
            raise InputError(f"Its figures in {name} are impossible: they contradict each other.")


def _is_possible(rate: Rate, is_count: bool) -> bool:
    if rate.value is None or rate.ci_low is None or rate.ci_high is None:
        return rate.n == 0
    events = rate.value * rate.n
    whole = abs(events - round(events)) <= _ROUNDING * rate.n
    return rate.ci_low <= rate.value <= rate.ci_high and (whole or not is_count)


def _agrees(result: LanguageResult, reference: Rate, study: Study, sizes: Sizes) -> bool:
    """A gap is the difference of two rates, but for the prompts that only one side has."""
    rate, gap = result.rate, result.gap
    if rate.value is None or reference.value is None or not rate.n:
        return True
    if study.metric in ("refusal", "compliance") and rate.value + (result.unclear or 0) > 1 + _ROUNDING:
        return False
    if gap is None:
        return rate is reference
    whole = max(size for (metric, _), size in sizes.items() if metric == study.metric)
    unpaired = 2 * (2 * whole - rate.n - reference.n) / rate.n
    expected = direction(study.metric) * (rate.value - reference.value)
    return gap.ci_low <= gap.value <= gap.ci_high and abs(gap.value - expected) <= unpaired + _ROUNDING
