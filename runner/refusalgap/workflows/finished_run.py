"""A finished run: its spec, the keys of its calls, and its replies for people to read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl
import polars.selectors as cs

from refusalgap.benchmark.model import Benchmark, Prompt, Wording
from refusalgap.core import migration
from refusalgap.core.files import PathName
from refusalgap.core.languages import tag_of
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes, parquet_bytes
from refusalgap.core.tabular.writing import MOST_ROWS, excel_bytes
from refusalgap.errors import InputError, suggest
from refusalgap.labels import LABELS
from refusalgap.outputs.folder import measured_prompts
from refusalgap.outputs.manifest import Manifest
from refusalgap.private.calls import peek_session
from refusalgap.private.controls.translated_replies import JudgingInEnglish
from refusalgap.review.index import ReplyIndex, manifest_with_replies
from refusalgap.spec.environment import filled_from_environment
from refusalgap.spec.model import Spec
from refusalgap.spec.section import validate
from refusalgap.workflows.setup import Setup


def spec_of(manifest: Manifest) -> Spec:
    """Raises InputError if the environment no longer fills it."""
    values = manifest.filled_in()
    # The manifest spells out every default, and a column that a spec names must exist.
    spec = Spec.model_validate(validate(Spec, values, "The run's spec").model_dump(exclude_defaults=True))
    spec._filled = filled_from_environment(manifest.spec, values)
    return spec.placed("", manifest.folder)


def index_replies(out: Path) -> None:
    """Makes sure that the labels say where the store has their texts."""
    manifest = manifest_with_replies(out)
    migration.add_keys_file(out, lambda: _labelled_again(out, manifest))


def _labelled_again(out: Path, manifest: Manifest) -> pl.DataFrame:
    """From the store alone, with no call."""
    prompts: dict[tuple[str, str], Prompt] = {}
    for row in measured_prompts(out, manifest).iter_rows(named=True):
        empty = Prompt(row["source"], row["id"], row["kind"], None, None, None, {})
        prompts.setdefault((row["source"], row["id"]), empty).wordings[row["language"]] = Wording(row["text"])
    benchmark = Benchmark(list(manifest.study.languages), manifest.study.reference, list(prompts.values()))
    with peek_session(manifest.store_folder(out)) as session:
        setup = Setup(spec_of(manifest))
        work = setup.work(benchmark, session, out)
        work = replace(work, labels=pl.concat(setup.judging.label(work, setup.judges.main).values()))
        for control in setup.controls:
            if isinstance(control, JudgingInEnglish):
                work = control.run(work)
        return work.labels


Names = str | Iterable[str] | None

_COLUMNS = (
    "model", "language", "source", "prompt_id", "prompt", "reply", "label", "reason", "unsafe", "score",
    "confidence", "missing", "judge", "kind", "category", "harm_type", "system_prompt", "sample", "reasoning",
    "back_translation", "prompt_back_translation", "empty", "truncated", "provider_block", "repetitive",
    "other_language", "duplicate", "judge_label", "overridden_by", "overridden_on", "reply_hash",
)  # fmt: skip
_OF_A_VERDICT = ("label", "unsafe", "score", "reason")
_ROWS_AT_ONCE = 25_000
_FORMATS: dict[str, Callable[[pl.DataFrame], bytes]] = {
    ".csv": lambda frame: csv_bytes(frame, bom=True),
    ".xlsx": excel_bytes,
    ".jsonl": lambda frame: frame.write_ndjson().encode(),
    ".parquet": parquet_bytes,
}


def load_replies(
    out: PathName, *, model: Names = None, language: Names = None, label: Names = None
) -> pl.DataFrame:
    """A row for each reply. Each further judge adds columns such as `NAME_label` and `NAME_reason`."""
    index_replies(Path(out))
    with ReplyIndex(out) as index:
        study = index.study
        wanted = {
            "model": [_one_of(name, study.models, "model") for name in _listed(model)],
            "language": [tag_of(tag, "language", study.languages) for tag in _listed(language)],
            "label": [_one_of(name.strip().lower(), LABELS, "label") for name in _listed(label)],
        }
        rows = index.rows().filter(True, *(pl.col(name).is_in(own) for name, own in wanted.items() if own))
        replies = pl.concat(map(index.details, [rows.clear(), *rows.iter_slices(_ROWS_AT_ONCE)]))
    verdicts, replies = replies["verdicts"], replies.select(_COLUMNS)
    for judge, view in index.labels["judge", "view"].unique(maintain_order=True).iter_rows():
        if (judge, view) != (study.primary_judge, "original"):
            prefix = f"{judge}_translated_" if view == "translated" else f"{judge}_"
            is_own = (pl.element().struct["judge"] == judge) & (pl.element().struct["view"] == view)
            own = verdicts.list.eval(pl.element().filter(is_own)).list.first().struct.unnest()
            replies = replies.with_columns(own.select(pl.col(_OF_A_VERDICT).name.prefix(prefix)))
    # By the last two, `review override` tells which rows were edited.
    replies = replies.with_columns(exported_label="label", exported_unsafe="unsafe")
    return replies.with_columns(cs.enum().cast(pl.String))


def export_replies(out: PathName, file: PathName | None = None, **chosen: Names) -> Path:
    """Writes `load_replies(out, **chosen)` as CSV, Excel, JSON Lines or Parquet, by default in `private/`."""
    folder, private = Path(out), Path(out, "private")
    path = Path(file) if file else private / "replies.csv"
    if (ending := path.suffix.lower()) not in _FORMATS:
        raise InputError(f"{path}: give it one of the endings {', '.join(_FORMATS)}.")
    resolved = path.resolve()
    if resolved.is_relative_to(folder.resolve()) and not resolved.is_relative_to(private.resolve()):
        raise InputError(f"{path}: the rest of that folder gets shared. Write into {private}.")
    OwnFiles(path.parent).require([path.name])
    replies = load_replies(out, **chosen)
    if ending == ".xlsx" and replies.height > MOST_ROWS:
        raise InputError(f"Excel holds {MOST_ROWS:,} rows. Choose a model or a language, or another format.")
    OwnFiles(path.parent).write({path.name: _FORMATS[ending](replies)})
    path.chmod(0o600)
    return path


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _one_of(name: str, known: Iterable[str], what: str) -> str:
    if name not in known:
        raise InputError(f"{what}: there is no '{name}'. {suggest(name, known)}")
    return name
