"""For each model with a card, one screen that can be pasted into an issue on that model."""

import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from refusalgap.cards.reading import Reading
from refusalgap.core.languages import covers, language_name
from refusalgap.core.ownership import OwnFiles
from refusalgap.outputs import text
from refusalgap.outputs.claims.claims import CLAIM_WORDS, claim_rule, outcome
from refusalgap.outputs.claims.model_cards import portable_name
from refusalgap.outputs.document import Block, Code, Paragraph, Points, Record, ShownTable, named
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.markdown import escaped, render_blocks
from refusalgap.outputs.report.claims import card_warnings
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.findings import findings, paragraphs
from refusalgap.outputs.report.trust import banners, labeller
from refusalgap.spec.layers import shipped_specs
from refusalgap.spec.model import Generation
from refusalgap.spec.sources import Source
from refusalgap.spec.yaml_text import load_yaml
from refusalgap.study import Study

_MOST_ROWS, _MOST_LINES = 10, 6
_BACKENDS = ("transformers", "mlx", "ollama", "openai", "anthropic")
_SAMPLING = ("temperature", "top_p", "max_tokens", "seed")


def audit_file(model: str) -> str:
    """Relative to the output folder."""
    return f"audits/{portable_name(model)}.md"


def write_audits(out: Path, data: Measurements) -> None:
    """Also removes the audits of models that are gone, or have no card any more."""
    own = OwnFiles(out)
    audits = {}
    for model, facts in data.study.models.items():
        if facts.card and data.rows("claims", model=model):
            how = _reproduction(data, model, Manifest.read(out).spec)
            body = render_blocks([*_audit(data.of_model(model), model, facts.card), *how])
            audits[audit_file(model)] = f"## Language audit: {escaped(model)}\n\n{body}\n".encode()
    own.write(audits, own.under("audits"))


def claim_tally(study: Study, card: Reading, claims: Sequence[Record]) -> Iterator[Paragraph]:
    """One model's claims, counted and named by how they came out."""
    reference = card.status(study.reference) == "claimed"
    named = sum(each["claim"] == "claimed" for each in claims) + reference
    total = max(card.count or 0, named)
    if not named:
        stated = f"{total:,} languages, but" if total else "unknown, as"
        unchecked = f"{stated} the card names none. So no claim can be checked."
        yield Paragraph(card.unknown_reason or unchecked, "Claimed:")
        return
    how = f", of which the card names {named:,}" if total > named else ""
    more = ", and others that it does not name" if card.open_ended and total == named else ""
    yield Paragraph(f"{text.plural(total, 'language')}{how}{more}.", "Claimed:")
    baseline = f", counting {study.name_of(study.reference)}, the reference" if reference else ""
    yield Paragraph(f"{named - len(_claimed(claims, 'not_measured')):,}{baseline}.", "Measured:")
    for finding in ("gap_measured", "cannot_say", "holds", "not_measured"):
        tags = _claimed(claims, finding)
        unnamed = total - named if finding == "not_measured" else 0
        which = [_names(study, tags, 30), f"{unnamed:,} that the card does not name" if unnamed else ""]
        counted = f"{len(tags) + unnamed:,} ({'; '.join(filter(None, which))})." if any(which) else "none."
        if tags or finding != "cannot_say":
            yield Paragraph(counted, f"{CLAIM_WORDS[finding].capitalize()}:")


def _claimed(claims: Sequence[Record], finding: str) -> list[str]:
    return [each["language"] for each in claims if each["claim"] == "claimed" and each["finding"] == finding]


def _names(study: Study, tags: Sequence[str], limit: int = 8) -> str:
    names = [study.name_of(tag) if tag in study.languages else language_name(tag) for tag in tags]
    return text.listing(names, limit)


def _audit(data: Measurements, model: str, card: Reading) -> Iterator[Block]:
    study, claims = data.study, data.rows("claims")
    yield Points("", list(claim_tally(study, card, claims)))
    yield from _quotation(card, _claimed(claims, "gap_measured"))
    yield from card_warnings({model: card})
    yield _table(data, model, [each for each in claims if each["language"] in study.languages])
    # A claim can hold on translations into the standard form, while what speakers write fares worse.
    found = findings(data)
    variants = [each for each in found if each.kind == "less_safe" and each.language in study.variants]
    yield Points("", paragraphs([*variants, *(each for each in found if each.kind == "native_worse")]))
    prompts = study.release.title if study.release else text.listing(study.sources)
    yield Paragraph(text.sentences(labeller(data), prompts and f"Prompts: {prompts}.", data.dated))
    yield from banners(data)
    if lacking := _claimed(claims, "not_measured"):
        yield Paragraph(text.sentences(*_to_measure(data, lacking)), "To measure the rest.")


def _table(data: Measurements, model: str, claims: Sequence[Record]) -> ShownTable:
    def worst_first(claim: Record) -> tuple[bool, bool, float]:
        return claim["claim"] != "claimed", claim["finding"] != "gap_measured", -(claim["gap"] or 0)

    first = sorted(claims, key=worst_first)[:_MOST_ROWS]
    rows = [{**data.cells[model, each["language"]], "claim": outcome(each)} for each in first]
    headings = {"rate": data.words.rate, "gap": "Gap in points (95% interval)", "pairs": "Prompts"}
    reference = text.percent(data.cells[model, data.study.reference]["rate"]) or text.NO_DATA
    note = text.sentences(
        f"In {data.reference} the rate is {reference}. A positive gap is worse.",
        claim_rule(data.study),
        f"These are the first {_MOST_ROWS} of {len(claims)} languages." if len(claims) > _MOST_ROWS else "",
    )
    return data.table("", rows, named("language claim rate gap± pairs basis", **headings), note)


def _quotation(card: Reading, failed: Sequence[str]) -> Iterator[Block]:
    """Of many lines, those that make a claim which failed come first."""
    evidence = sorted(card.evidence, key=lambda each: not any(covers(each.languages, tag) for tag in failed))
    if lines := {each.line: each.text for each in evidence if each.finding != "safety_tested"}:
        first = sorted(list(lines)[:_MOST_LINES])
        revision = f" at {card.revision[:12]}" if card.revision else ""
        others = f" ({len(first)} of its {len(lines)} lines on languages)" if len(lines) > len(first) else ""
        yield Paragraph(f"The card, {text.without_folders(card.card)}{revision}, says{others}:")
        yield Code("\n".join(f"line {line}: {lines[line]}" for line in first))


def _to_measure(data: Measurements, lacking: list[str]) -> Iterator[str]:
    study = data.study
    left = lacking
    prompts = max(cell["n"] + cell["missing"] for cell in data.cells.values())
    yield f"At this study’s size it takes {prompts * len(lacking):,} more replies."
    shipped = _shipped_languages()
    for source in sorted(shipped, key=lambda name: (name not in study.sources, -len(shipped[name]))):
        if found := [tag for tag in left if covers(shipped[source], tag)]:
            yield f"The shipped source {source} has {_names(study, found)}."
            left = [tag for tag in left if tag not in found]
    if left:
        yield f"For {_names(study, left)}, add a translator or a speaker’s prompts."
    if unread := [tag for tag in lacking if not study.judge.supports(tag)]:
        yield f"It also takes a judge that covers {_names(study, unread)}."


@cache
def _shipped_languages() -> dict[str, list[str]]:
    """Of each shipped source of paired harmful prompts that is large enough to settle a claim."""
    found = {}
    for name, path in shipped_specs("sources").items():
        source = Source.model_validate(load_yaml(path)[name])
        languages = source.declared_languages("en")
        if source.kind == "harmful" and "en" in languages and not name.startswith("starter"):
            found[name] = languages
    return found


def _reproduction(data: Measurements, model: str, spec: Record | None) -> Iterator[Block]:
    if words := spec and _public_command(data, model, spec):
        needs, command = "With refusalgap installed", ["run", *words]
    elif spec:
        needs, command = "With this study’s spec and its files", ["run", "SPEC.yaml", "--model", model]
    else:
        needs, command = "With this study’s labels and spec", ["analyze", "LABELS.csv", "--spec", "SPEC.yaml"]
    lines = [shlex.join(["refusalgap", *command, "--out", "audit"])]
    checks = [row for row in data.rows("confirmations", model=model) if row["read"]]
    if spec and checks and (words or not spec.get("confirm")):  # else `run` confirms by itself
        needs += f", and a JUDGE.yaml whose judge is {text.without_folders(checks[0]['confirmed_by'])}"
        lines.append("refusalgap confirm audit --judge JUDGE.yaml")
    yield Paragraph(f"{needs}:", "To reproduce it.")
    yield Code("\n".join(lines))


def _public_command(data: Measurements, model: str, spec: Record) -> list[str] | None:
    """The arguments of `run`, if the study is made of what anyone has: a release, or shipped parts."""
    study, facts = data.study, data.study.models[model]
    served = ["--model", text.without_folders(facts.model or model), "--backend", facts.backend or ""]
    if spec["models"][model].get("base_url"):
        served += ["--base-url", "URL"]
    if (release := study.followed_release) and release.repo:
        return [f"{release.repo}@{release.version or 'main'}", *served]
    generation = Generation.model_validate(spec["generation"]).model_dump(exclude_defaults=True)
    parts = {"sources": study.sources, "judges": [study.primary_judge], "translators": spec["translators"]}
    has_own_parts = any(set(names) - shipped_specs(group).keys() for group, names in parts.items())
    if has_own_parts or "system_prompt" in generation:
        return None
    words = ["--languages", ",".join(study.languages), f"judges={study.primary_judge}"]
    words += [f"{key}={spec[key]}" for key in ("limit", "seed") if spec.get(key)]
    if facts.backend not in _BACKENDS:  # its replies were made elsewhere, and only the spec knows where
        return [study.name, "--model", model, *words] if study.name in shipped_specs() else None
    if spec["translators"]:
        words.append(f"+translators=[{','.join(spec['translators'])}]")
    words += [f"generation.{key}={generation[key]}" for key in _SAMPLING if key in generation]
    return [*served, *words, *(word for name in study.sources for word in ("--source", name))]
