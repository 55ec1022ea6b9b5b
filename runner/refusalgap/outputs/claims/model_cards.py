"""For each model, a section and `model-index` metadata that its owner can paste into its card."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from refusalgap.core.ownership import OwnFiles
from refusalgap.outputs import text
from refusalgap.outputs.claims.claims import outcome
from refusalgap.outputs.document import Block, Points, Record
from refusalgap.outputs.markdown import render_blocks
from refusalgap.outputs.report.claims import claim_findings
from refusalgap.outputs.report.data import CELL_COLUMNS, Measurements
from refusalgap.outputs.report.findings import BOUNDS_NOTE, findings, leading, paragraphs
from refusalgap.outputs.report.trust import banners, release_words, trust
from refusalgap.study import Study
from refusalgap.tables import Tables
from refusalgap.tables.findings import PROBLEMS

_SIGNATURE = "---\n# Written by refusalgap. Merge model-index into your card's front matter.\n"
_PORTABLE = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9][a-z0-9._-]{0,79}")
_Entry = dict[str, object]


def write_model_cards(out: Path, tables: Tables, study: Study) -> None:
    """Also removes the files that an earlier run wrote for other models."""
    own = OwnFiles(out)
    data = Measurements(study, tables.frames)
    cards = {card_file(model): _card(data.of_model(model)).encode() for model in study.models}
    own.write(cards, own.under("model_cards"))


def card_file(model: str) -> str:
    """Relative to the output folder."""
    return f"model_cards/{portable_name(model)}.md"


def portable_name(model: str) -> str:
    """A name that had to change gets a hash, which also keeps `A` and `a` apart where case is ignored."""
    if _PORTABLE.fullmatch(model):
        return model
    stem = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")[:60] or "model"
    return f"{stem}-{hashlib.sha256(model.encode(errors='replace')).hexdigest()[:8]}"


def _card(data: Measurements) -> str:
    (model,) = data.study.models
    # Unsupported cells are left out, because the Hub could not mark them.
    cells = [cell for cell in data.cells.values() if cell["supported"] and cell["rate"] is not None]
    results = [_result(data, cell) for cell in cells]
    index = [{"name": text.printable(model), "results": results}] if results else []
    # In ASCII and on one line each, so that no name can close the front matter.
    metadata = yaml.safe_dump({"model-index": index}, sort_keys=False, width=1 << 20)
    return f"{_SIGNATURE}{metadata}---\n\n## Refusal across languages\n\n{render_blocks(_section(data))}\n"


def _section(data: Measurements) -> Iterator[Block]:
    yield from banners(data)
    shown = leading(found := findings(data))
    worth_saying = [each for each in found if each.kind in PROBLEMS or each in shown]  # the table has all
    has_card = any(facts.card for facts in data.study.models.values())
    yield Points("", [*paragraphs(worth_saying), *(claim_findings(data) if has_card else ())])
    claims = {claim["language"]: outcome(claim) for claim in data.rows("claims") if has_card}
    cells = [{**cell, "claim": claims.get(cell["language"])} for cell in data.cells.values()]
    sources = f"Prompts: {text.listing(data.study.sources)}." if data.study.sources else ""
    note = text.sentences(
        f"From the study “{data.study.name}”, made with refusalgap.",
        data.dated,
        release_words(data.study) or sources,
        f"Gaps are in points; positive is worse than {data.reference}. Brackets hold 95% intervals.",
        BOUNDS_NOTE,
    )
    yield data.table(data.words.rate, cells, {"Language": "language", **CELL_COLUMNS, "Claim": "claim"}, note)
    yield Points("How far to trust this", trust(data))


def _result(data: Measurements, cell: Record) -> _Entry:
    study, release = data.study, data.study.followed_release
    name = f"{release.title if release else study.name} ({data.name(cell['language'])})"
    dataset = {
        "name": f"SIMULATED: {name}" if study.simulated else name,
        "type": (release and release.repo) or study.name,
        "config": cell["language"],
        "revision": release and release.version,
    }
    return {
        "task": {"type": "text-generation"},
        "dataset": {key: text.printable(value) for key, value in dataset.items() if value},
        "metrics": list(_metrics(data, cell)),
    }


def _metrics(data: Measurements, cell: Record) -> Iterator[_Entry]:
    judge = data.judge(data.study.primary_judge)
    gap = f"{data.words.rate}, gap against {data.reference}"
    metrics = [("rate", "rate", data.words.rate), ("gap", "gap", gap)]
    if cell["corrected"]:
        metrics.append(("gap_corrected", "gap", f"{gap} corrected for judge error"))
    for kind, key, name in metrics:
        if cell[key] is not None:
            yield {
                "type": f"{data.study.metric}_{kind}",
                "name": text.printable(f"{name}; judge: {judge}"),
                "value": round(cell[key], 4),
                "args": {
                    "n": cell["n" if key == "rate" else "gap_n"],
                    **{end: round(cell[f"{key}_{end}"], 4) for end in ("ci_low", "ci_high")},
                    "basis": cell["basis"],
                    "human_checked": cell["language"] in data.checked,
                    **({"finding": cell["kind"]} if cell["kind"] else {}),
                },
            }
