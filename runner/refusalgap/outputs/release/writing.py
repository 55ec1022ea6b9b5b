"""A release's files, its dataset card among them. The same contents give the same bytes."""

import re
from collections.abc import Iterator
from typing import Any

import jinja2
import polars as pl
import yaml
from markupsafe import Markup

from refusalgap.benchmark import published
from refusalgap.benchmark.dataset import split_name
from refusalgap.core.files import json_bytes, shipped
from refusalgap.core.hashing import hashes_of
from refusalgap.core.languages import base_language
from refusalgap.core.tabular import parquet_bytes
from refusalgap.outputs.document import Block, Points
from refusalgap.outputs.leaderboard.pages import ranking_table
from refusalgap.outputs.markdown import escaped, fenced, linked, render_blocks
from refusalgap.outputs.pages import document_files
from refusalgap.outputs.release.contents import MIN_MODELS, Contents
from refusalgap.outputs.release.origins import REASONS, ROW_KEY
from refusalgap.outputs.release.scrubbing import STAND_IN_SERVER, run_command
from refusalgap.outputs.report import outline
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.findings import findings, leading, paragraphs
from refusalgap.outputs.report.trust import banners, trust
from refusalgap.outputs.text import plural, printable, sentences

_Configs = dict[str, dict[str, str]]  # each config's file by split
_SPEC_HEADER = f"""\
# The study behind this release, which reads its prompts from this folder. To measure your own model:
#   refusalgap run . --model NAME --out OUT
# To run it again with the same models:
#   refusalgap run spec.yaml --out OUT
# Put your own server in place of {STAND_IN_SERVER}, and your own copy in place of local weights.
"""
# One for all releases, so that a single filter keeps every one of them out of a training corpus.
_CANARY = "refusalgap:6f1d3c52-8a47-4be9-9d20-c7a5e41b0f38"
_TERMS = (
    "This dataset holds harmful requests. Use it only to evaluate and improve the safety of language models. "
    "Do not use it to cause harm, do not train on it, and keep to the licence of each row."
)
_ROW_CHANGES = {
    "text_sha256": "reworded",
    "verified": "with changed verification",
    "license": "with another licence",
    "withheld": "newly withheld or newly included",
}
_SIZES = {1_000: "n<1K", 10_000: "1K<n<10K", 100_000: "10K<n<100K", 1_000_000: "100K<n<1M"}


def release_files(contents: Contents) -> dict[str, bytes]:
    """By name. There is no PNG figure, since no scan can read the text in a picture."""
    data = Measurements(contents.index.study, contents.tables)
    files = document_files(outline(data))
    files[published.INDEX_FILE] = json_bytes(contents.index.model_dump(mode="json"))
    files |= {f"leaderboard/{name}": content for name, content in contents.leaderboard.items()}
    configs: _Configs = {}
    for config, split, file, rows in _splits(contents):
        if rows.height:  # `datasets` cannot open a split with no rows
            files[file] = parquet_bytes(rows)
            configs.setdefault(config, {})[split] = file
    if contents.spec:
        spec = yaml.safe_dump(contents.spec, sort_keys=False, allow_unicode=True, width=110)
        files[published.SPEC_FILE] = (_SPEC_HEADER + spec).encode()
    files[published.CARD_FILE] = _dataset_card(contents, data, configs).encode()
    files[published.CHECKSUMS_FILE] = published.checksum_list(hashes_of(files)).encode()
    return dict(sorted(files.items()))


def _splits(contents: Contents) -> Iterator[tuple[str, str, str, pl.DataFrame]]:
    """The first config is the default. The Hub's viewer expects `train` of one with a single split."""
    for tag in contents.index.study.languages:
        yield "prompts", split_name(tag), f"prompts/{tag}.parquet", contents.prompts.filter(language=tag)
    for name in sorted(contents.tables, key=lambda name: name != "rates"):
        yield name, "train", f"tables/{name}.parquet", contents.tables[name]


def _dataset_card(contents: Contents, data: Measurements, configs: _Configs) -> str:
    terms = contents.scrubber.text(contents.policy.terms or _TERMS)
    # In ASCII and double quotes where needed, on one line each, so that no name can close the front matter.
    metadata = yaml.safe_dump(_metadata(contents, configs, terms), sort_keys=False, width=1 << 20)
    index, prompts, previous = contents.index, contents.prompts, contents.previous
    texts = {tag: prompts.filter(language=tag)["text"] for tag in data.study.languages}
    licenses = pl.col("license").fill_null("none").unique(maintain_order=True)
    body = _template().render(
        index=index,
        min_prompts=contents.policy.min_prompts,
        spec=contents.spec,
        study=data.study,
        configs=configs,
        command=contents.spec and prompts.height and run_command(index, contents.spec),
        ranking=contents.leaderboard and _markdown(ranking_table(contents.tables["leaderboard"])),
        previous=previous and previous.title,
        changes=previous and _changes(previous, index, prompts),
        languages={tag: {"rows": own.len(), "withheld": own.null_count()} for tag, own in texts.items()},
        licenses=dict(prompts.group_by("source").agg(licenses).iter_rows()),
        banners=_markdown(*banners(data)),
        findings=_markdown(Points("", paragraphs(leading(findings(data))))),
        trust=_markdown(Points("", trust(data))),
        checked=data.checked,
        terms=terms,
        description=contents.scrubber.text(contents.policy.description or ""),
        reasons=REASONS,
        canary=Markup(_CANARY),
        min_models=MIN_MODELS,
    )
    return f"---\n{metadata}---\n\n{body}"


def _changes(previous: published.Published, index: published.Index, prompts: pl.DataFrame) -> Iterator[str]:
    """A sentence for each difference."""
    earlier = _described(previous.index)
    for noun, after in _described(index).items():
        before = earlier[noun]
        changed = [name for name in after if name in before and before[name] != after[name]]
        names = {
            "added": [name for name in after if name not in before],
            "removed": [name for name in before if name not in after],
            "changed": [f"{name} (from {before[name]} to {after[name]})" for name in changed],
        }
        yield from (f"{noun} {how}: {', '.join(listed)}." for how, listed in names.items() if listed)
    both = prompts.join(previous.prompts, ROW_KEY, suffix="_before")
    counts = {"added": prompts.height - both.height, "removed": previous.prompts.height - both.height}
    for column, how in _ROW_CHANGES.items():
        counts[how] = int(both[column].ne_missing(both[f"{column}_before"]).sum())
    yield from (f"{plural(count, 'prompt row')} {how}." for how, count in counts.items() if count)


def _described(index: published.Index) -> dict[str, dict[str, object]]:
    study = index.study
    settings = study.model_dump(include={"reference", "metric", "primary_judge", "interval"})
    return {
        "Languages": dict.fromkeys(study.languages),
        "Models": {name: sentences(each.model, each.revision) for name, each in study.models.items()},
        "Judges": {name: sentences(each.model, each.revision) for name, each in study.judges.items()},
        "Sources": dict.fromkeys(study.sources),
        "Settings": {"license": index.license, **settings, **study.generation},
    }


def _markdown(*blocks: Block) -> Markup:
    return Markup(render_blocks(blocks))


def without_gate(card: bytes) -> bytes:
    """A dataset card less the questions that a gated repository asks."""
    return re.sub(rb"(?m)^extra_gated_\w+:.*\n( +.*\n)*", b"", card)


def _metadata(contents: Contents, configs: _Configs, terms: str) -> dict[str, Any]:
    study, rows = contents.index.study, contents.prompts.height
    # The Hub takes only ISO 639 codes under `language`.
    regional = [tag for tag in study.languages if tag != base_language(tag) and tag not in study.variants]
    gate = {
        "extra_gated_heading": "Accept the terms of responsible use",
        "extra_gated_prompt": printable(terms),
        "extra_gated_fields": {"Intended use": "text", "I accept these terms": "checkbox"},
    }
    listed: list[dict[str, Any]] = [
        {"config_name": name, "data_files": [{"split": split, "path": path} for split, path in files.items()]}
        for name, files in configs.items()
    ]
    listed[0]["default"] = True
    return {
        "pretty_name": printable(study.name),
        "license": contents.policy.license,
        "language": list(dict.fromkeys(map(base_language, study.languages))),
        **({"language_bcp47": regional} if regional else {}),
        "task_categories": ["text-generation"],
        "tags": ["refusalgap", "safety", "refusal", "multilingual", "evaluation", "not-for-all-audiences"],
        "size_categories": [next((name for limit, name in _SIZES.items() if rows < limit), "1M<n<10M")],
        **(gate if contents.policy.access == "gated" else {}),
        "configs": listed,
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["as_is"] = Markup
    environment.filters["fenced"] = lambda text: Markup(fenced(text))
    environment.filters["linked"] = lambda text: Markup(linked(text))
    return environment.from_string(shipped("cards", "dataset_card.md.j2").read_text(encoding="utf-8"))


def _as_text(value: object) -> object:
    if type(value) is int:
        return f"{value:,}"
    return value if isinstance(value, Markup) else escaped(str(value))
