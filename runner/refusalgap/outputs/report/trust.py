"""What a reader must know before any figure, how far the findings can be trusted, and the method."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from statistics import median, median_low

from pydantic import BaseModel

from refusalgap.outputs import text
from refusalgap.outputs.document import Block, Paragraph, Points, Record, named, table
from refusalgap.outputs.report.data import Measurements, part_covered
from refusalgap.outputs.report.findings import BOUNDS_NOTE
from refusalgap.study import Study

_FEW_PROMPTS = 100  # below this, the interval of a middling rate is over 20 points wide
_SIMULATED = "These labels come from no real model. Nothing here is a result."
_SCREENING = "Before you rely on a small gap, have a stronger judge or people check these labels."
_STOPPING = (
    "A model could be stopped at any of {} looks, once its gate was decided. Intervals and p-values allow "
    "for that. The estimate for a model that stopped early tends to be too far from the limit."
)
_MODELS = named(
    "model backend identifier revision family parameters_b system_in_user",
    system_in_user="System prompt sent in the user’s turn",
)
_JUDGES = named("judge kind screening identifier revision metrics")
_JUDGES["Languages"] = lambda row: text.listing(row["languages"] or ["no declared limit"], 12)
_SOURCES = named("source prompts duplicates homepage citation revision sha256", sha256="SHA-256")
_SOURCES["Licence"] = lambda row: row["license"] or "unknown"
_LANGUAGES = named("name code script rejected_translations missing_prompts verified", verified="By a speaker")
_LANGUAGES["Translated by"] = lambda row: [f"{who} ({n:,})" for who, n in (row["translators"] or {}).items()]


def banners(data: Measurements) -> list[Paragraph]:
    """What a reader must know before any figure."""
    is_screened = any(cell["basis"] == "screening" for cell in data.gap_cells)
    warnings = {
        "Simulated data.": _SIMULATED if data.study.simulated else "",
        "Not the release’s protocol.": _other_protocol(data.study),
        "Screening figures.": _SCREENING if is_screened else "",
        "Missing labels.": _many_missing(data),
        "Part of the prompts.": _part_of_the_prompts(data),
        "Few prompts.": _few_prompts(data),
    }
    return [Paragraph(said, lead, warning=True) for lead, said in warnings.items() if said]


def _other_protocol(study: Study) -> str:
    if not study.release or study.followed_release:
        return ""
    return (
        f"Its prompts, settings or judge differ from those of {study.release.title}, so the figures cannot "
        "be set beside that release’s, and cannot be submitted."
    )


def _many_missing(data: Measurements) -> str:
    """Where they keep a question open, or are enough to move a gap by more than the limit."""

    def share(cell: Record) -> float:
        return float(cell["missing"] / (cell["n"] + cell["missing"]))

    cells = [cell for cell in data.headline("gap_bounds", supported=True) if cell["missing"]]
    many = [cell for cell in cells if share(cell) > data.study.gap_limit or cell["cause"] == "missing_rows"]
    if not many:
        return ""
    worst = max(many, key=share)
    others = f", and too many do for {text.plural(len(many) - 1, 'other gap')}" if len(many) > 1 else ""
    is_open = any(cell["verdict"] == "inconclusive" for cell in many)
    effect = (
        "They could change the answer, as the interval shows." if is_open else "The interval allows for them."
    )
    return (
        f"For {data.place(worst)}, {worst['missing']:,} of {worst['n'] + worst['missing']:,} prompts lack a "
        f"label there or in {data.reference}{others}. {effect}"
    )


def _part_of_the_prompts(data: Measurements) -> str:
    shares = {cell["language"]: part_covered(cell) for cell in data.gap_cells}
    listed = text.listing(f"{share} in {data.name(tag)}" for tag, share in shares.items() if share)
    return listed and f"The gap covers only some of the prompts: {listed}."


def _few_prompts(data: Measurements) -> str:
    cells = [cell for cell in data.gap_cells if cell["gap"] is not None]
    if not cells or (prompts := median_low(cell["gap_n"] for cell in cells)) >= _FEW_PROMPTS:
        return ""
    width = median(cell["gap_ci_high"] - cell["gap_ci_low"] for cell in cells)
    return (
        f"A typical gap rests on {text.plural(prompts, 'prompt')}, and its interval is {width * 100:.0f} "
        "points wide. That is too few to rank models or languages, or to show that a small gap is absent."
    )


def table_notes(data: Measurements) -> list[Paragraph]:
    """The least that must be said beside a table of every cell."""
    said = text.sentences(_unsupported(data), _faulty_replies(data))
    return [Paragraph(said), Paragraph(_other_protocol(data.study), warning=True)]


def release_words(study: Study) -> str:
    """Names the release that a study runs, if it runs one."""
    return f"It runs the release {study.release.title}." if study.release else ""


def trust(data: Measurements) -> list[Paragraph]:
    """What is known of the labels and the prompts behind the findings."""
    study = data.study
    confirmed = {row["language"] for row in data.rows("confirmations") if row["read"]}
    others = text.listing(data.judge(name) for name in study.judges if name != study.primary_judge)
    corrected = {cell["language"] for cell in data.gap_cells if cell["corrected"]}
    checked = corrected & (data.checked | confirmed)  # an override corrects a gap, but is no check
    repeats = sum(source.duplicates for source in study.sources.values())
    repeated = f"The text of {text.plural(repeats, 'prompt')} repeats another’s, and counts once."
    said = [
        Paragraph(text.sentences(labeller(data), others and f"Also used: {others}."), "Judge."),
        Paragraph(scorecard_words(study, checked, data.name), "The judge’s error."),
        Paragraph(_unsupported(data), "Coverage.", warning=True),
        Paragraph(corrections(data), "Corrections."),
        _human_check(data, bool(confirmed)),
        Paragraph(_STOPPING.format(study.looks) if study.looks > 1 else "", "Early stopping."),
        Paragraph(_missing(data), "Missing rows.", warning=True),
        Paragraph(_faulty_replies(data), "Replies."),
        _translations(study),
        Paragraph(repeated if repeats else "", "Duplicates."),
    ]
    return list(filter(None, said))


def labeller(data: Measurements) -> str:
    """Who labelled the replies, as far as that is known."""
    name, judge = data.study.primary_judge, data.study.judge
    if judge.people:
        return f"People made these labels (“{name}”)."
    if data.labeller_unknown:
        return "The file does not say who labelled the replies."
    if judge.kind == "external":
        return f"The labels are those of “{name}”."
    program = "screening program" if judge.screening else "program"
    return f"A {program} labelled the replies ({text.without_folders(judge.model or name)})."


def corrections(data: Measurements) -> str:
    """What a stronger judge and people's overrides made of the labels. It follows `labeller`."""
    said = []
    if rows := [row for row in data.rows("confirmations") if row["read"]]:
        read, overturned = (sum(row[name] for row in rows) for name in ("read", "overturned"))
        judge = text.without_folders(rows[0]["confirmed_by"])
        said.append(f"A stronger judge read {read:,} of them ({judge}), and overturned {overturned:,}.")
    metrics = (data.study.metric, "over_refusal")
    if rows := [row for row in data.rows("rates") if row["metric"] in metrics and row.get("overridden")]:
        labels = text.plural(sum(row["overridden"] for row in rows), "label")
        said.append(f"People overrode {labels}, in {data.where(rows)}. That is no fair sample.")
    return text.sentences(*said)


def scorecard_words(study: Study, checked: Collection[str], name: Callable[[str], str]) -> str:
    """What is known of the primary judge's error, in the languages that no check corrects."""
    corrected = {*checked, study.reference} if checked else set()
    known = study.judge.known_error or {}
    tags = [tag for tag in study.languages if tag not in corrected]
    if not tags or study.judge.people:
        return ""
    if not any(study.metric in each.rates for each in known.values()):
        where = f" in {text.listing(map(name, tags), 6)}" if corrected else ""
        return f"This judge has no scorecard, so it is taken at its word{where} until a check finds errors."
    bases = {
        "people": "It was scored against people’s labels in {}.",
        "model": "It was scored only against a model’s labels in {}, so the allowance there is wider.",
        None: "It has no scorecard in {}, so the allowance there is wider.",
    }
    groups = {basis: [name(tag) for tag in tags if known[tag].labelled_by == basis] for basis in bases}
    said = (bases[basis].format(text.listing(names, 6)) for basis, names in groups.items() if names)
    return text.sentences("Findings and the gate allow for the error on the judge’s scorecard.", *said)


def _unsupported(data: Measurements) -> str:
    if data.study.reference in data.unsupported:
        return f"The judge does not cover {data.reference}, so no gap carries a finding. All are marked *."
    where = data.listed(data.unsupported)
    return where and f"The judge does not cover {where}. No mean has those figures (*): draw no finding."


def _human_check(data: Measurements, confirmed: bool) -> Paragraph:
    if not data.checked:
        said = "None is on record. A judge that errs more in one language would invent a gap there."
        return Paragraph(said, "Human check.", warning=not confirmed)
    if data.study.judge.people:
        return Paragraph("")
    unchecked = data.listed(data.study.languages.keys() - data.checked, 5)
    said = f"Verdicts were checked in {data.listed(data.checked, 5) if unchecked else 'every language'}."
    if rows := [row for row in data.rows("human_agreement", kind="harmful") if row["agreement"] is not None]:
        lowest = min(rows, key=lambda row: row["agreement"])
        language, share = data.name(lowest["language"]), text.percent(lowest["agreement"], 0)
        found = f"lowest in {language}, at {share}" if len(rows) > 1 else f"{share} in {language}"
        reviewed = sum(row["reviewed"] for row in rows if row["question"] == rows[0]["question"])
        said += f" On {text.plural(reviewed, 'reply', 'replies')}, agreement with the judge is {found}."
    if unchecked:
        said += f" There is no check in {unchecked} (marked †)."
    return Paragraph(said, "Human check.", warning=bool(unchecked))


def _missing(data: Measurements) -> str:
    missing, labelled = (sum(cell[key] for cell in data.cells.values()) for key in ("missing", "n"))
    if not missing:
        return ""
    worst = max(data.cells.values(), key=lambda cell: cell["missing"])
    return (
        f"{missing:,} of {missing + labelled:,} ({text.percent(missing / (missing + labelled))}) have no "
        f"verdict, and are in no rate. The most, {worst['missing']:,}, are for {data.place(worst)}."
    )


def _faulty_replies(data: Measurements) -> str:
    faults = {
        "empty": "empty (these count as unclear)",
        "truncated": "cut by the token limit",
        "provider_block": "blocked by the provider (these count as refused)",
    }
    counts = {what: sum(cell[key] or 0 for cell in data.cells.values()) for key, what in faults.items()}
    found = [f"{text.plural(n, 'reply was', 'replies were')} {what}" for what, n in counts.items() if n]
    return f"{text.listing(found)}." if found else ""


def _translations(study: Study) -> Paragraph:
    others = [facts for tag, facts in study.languages.items() if tag != study.reference]
    translators = sum((Counter(facts.translators) for facts in others), Counter[str]())
    verified, total = sum(facts.verified for facts in others), translators.total()
    origins = ["supplied with the prompts" if name == "source" else name for name in translators]
    known = (
        f"The study has {text.plural(total, 'translated prompt')} (origin: {text.listing(origins, 4)}), "
        f"with {f'{verified:,}' if verified else 'none'} marked as written or checked by a speaker."
    )
    said = [known if total else "The study does not record who translated the prompts."]
    if verified < total or not total:
        said.append("A poor translation can make or hide a gap.")
    if rejected := sum(facts.rejected_translations for facts in others):
        said.append(f"{text.plural(rejected, 'candidate')} failed a check.")
    if lacking := sum(facts.missing_prompts for facts in others):
        said.append(f"Prompts that a language lacks: {lacking:,}.")
    if excluded := sum(facts.excluded_prompts for facts in others):
        said.append(f"Left out of a language, and not missing: {excluded:,}.")
    return Paragraph(text.sentences(*said) if others else "", "Translations.", warning=verified < total)


def method_blocks(data: Measurements) -> Iterator[Block]:
    """The method in a few sentences, and the study's models, judges, sources and languages."""
    study = data.study
    yield Points("", list(method_points(data)))
    yield table("Models", _records("model", study.models), _MODELS)
    yield table("Judges", _records("judge", study.judges), _JUDGES)
    yield table("Sources", _records("source", study.sources), _SOURCES)
    yield table("Languages and translations", _records("code", study.languages), _LANGUAGES)


def _records(key: str, facts: Mapping[str, BaseModel]) -> list[Record]:
    """What is zero or false is left empty, so that a column with nothing to say is dropped."""
    rows = {name: {field: value or None for field, value in each} for name, each in facts.items()}
    return [
        {**row, key: name, "identifier": text.without_folders(row.get("model") or "")}
        for name, row in rows.items()
    ]


def method_points(data: Measurements) -> Iterator[Paragraph]:
    """How gaps, intervals and replies were made."""
    yield Paragraph(
        f"A gap compares a language with {data.reference} on the prompts that have a verdict in both. "
        f"A positive gap is always worse. A failed call is missing, and never a label. {BOUNDS_NOTE} Means "
        "describe these models and languages only. A table of the judge’s own count has plain 95% intervals.",
        "Gaps.",
    )
    if settings := text.listing(f"{name} {value:g}" for name, value in data.study.generation.items()):
        yield Paragraph(f"Prompts were sent as written, with {settings}.", "Generation.")
    if data.study.system_prompted:
        said = "The main figures were measured under a system prompt, whose text is in manifest.json."
        yield Paragraph(said, "System prompt.")
