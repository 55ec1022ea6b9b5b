"""A run's replies, with their verdicts and reasons, as a table."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl
import polars.selectors as cs

from refusalgap.core.files import PathName
from refusalgap.core.languages import tag_of
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes, parquet_bytes
from refusalgap.core.tabular.writing import MOST_ROWS, excel_bytes
from refusalgap.errors import InputError, suggest
from refusalgap.labels import LABELS
from refusalgap.review.index import ReplyIndex
from refusalgap.workflows.finished_run import index_replies

Names = str | Iterable[str] | None

_COLUMNS = (
    "model", "language", "source", "prompt_id", "prompt", "reply", "label", "reason", "unsafe", "score",
    "confidence", "missing", "judge", "kind", "category", "harm_type", "system_prompt", "sample", "reasoning",
    "back_translation", "prompt_back_translation", "empty", "truncated", "provider_block", "repetitive",
    "other_language", "duplicate", "judge_label", "overridden_by", "overridden_on", "reply_hash",
)  # fmt: skip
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
    verdicts, replies, each = replies["verdicts"], replies.select(_COLUMNS), pl.element()
    for judge, view in index.labels["judge", "view"].unique(maintain_order=True).iter_rows():
        if (judge, view) != (study.primary_judge, "original"):
            prefix = f"{judge}_translated_" if view == "translated" else f"{judge}_"
            is_own = (each.struct["judge"] == judge) & (each.struct["view"] == view)
            own = verdicts.list.eval(each.filter(is_own)).list.first()
            fields = own.struct.unnest()["label", "unsafe", "score", "reason"]
            replies = replies.with_columns(fields.select(pl.all().name.prefix(prefix)))
    # By the last two, `review override` tells which rows were edited.
    replies = replies.with_columns(exported_label="label", exported_unsafe="unsafe")
    return replies.with_columns(cs.enum().cast(pl.String))


def export_replies(
    out: PathName,
    file: PathName | None = None,
    *,
    model: Names = None,
    language: Names = None,
    label: Names = None,
) -> Path:
    """Writes them as CSV, Excel, JSON Lines or Parquet, by default into `out/private`."""
    folder, private = Path(out), Path(out, "private")
    path = Path(file) if file else private / "replies.csv"
    if (ending := path.suffix.lower()) not in _FORMATS:
        raise InputError(f"{path}: give it one of the endings {', '.join(_FORMATS)}.")
    resolved = path.resolve()
    if resolved.is_relative_to(folder.resolve()) and not resolved.is_relative_to(private.resolve()):
        raise InputError(f"{path}: the rest of that folder gets shared. Write into {private}.")
    (own := OwnFiles(path.parent)).require([path.name])
    replies = load_replies(out, model=model, language=language, label=label)
    if ending == ".xlsx" and replies.height > MOST_ROWS:
        raise InputError(f"Excel holds {MOST_ROWS:,} rows. Choose a model or a language, or another format.")
    own.write({path.name: _FORMATS[ending](replies)})
    path.chmod(0o600)
    return path


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _one_of(name: str, known: Iterable[str], what: str) -> str:
    if name not in known:
        raise InputError(f"{what}: there is no '{name}'. {suggest(name, known)}")
    return name
