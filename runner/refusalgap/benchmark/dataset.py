"""The benchmark on disk: a Hugging Face dataset with one split per language."""

import json
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.benchmark.model import Benchmark
from refusalgap.benchmark.published import PROMPT_SCHEMA
from refusalgap.core.files import json_bytes
from refusalgap.core.hashing import text_hash, value_hash
from refusalgap.core.ownership import IGNORE_ALL, OwnFiles

FOLDER = "benchmark"
_SPLITS_FILE = "dataset_dict.json"
_DATA_FILE = "data-00000-of-00001.arrow"
_CHECKS = {"agreement": pl.Float64(), "back_similarity": pl.Float64(), "unchecked": pl.Boolean()}
_COLUMNS = {name: dtype for name, dtype in PROMPT_SCHEMA.items() if name != "withheld"} | _CHECKS
_TYPE_NAMES = {str: "string", bool: "bool", float: "float64"}


def split_name(language: str) -> str:
    """A language's tag as the name of a split, which may have no hyphen."""
    return language.replace("-", "_")


def rows_of(benchmark: Benchmark, *languages: str) -> list[dict[str, Any]]:
    """A row for each prompt in each of these languages."""
    known = (
        vars(prompt) | vars(wording) | {"language": tag, "text_sha256": text_hash(wording.text)}
        for tag in languages
        for prompt in benchmark.prompts
        if (wording := prompt.wordings.get(tag))
    )
    return [{name: values[name] for name in _COLUMNS} for values in known]


def save_dataset(benchmark: Benchmark, out: Path) -> None:
    """Writes what `datasets.load_from_disk` reads. That library itself takes longer to load than a run."""
    splits = {split_name(tag): rows for tag in benchmark.languages if (rows := rows_of(benchmark, tag))}
    # Ignored by git, since it holds every prompt, whatever its licence.
    files = {".gitignore": IGNORE_ALL, _SPLITS_FILE: json_bytes({"splits": list(splits)})}
    for split, rows in splits.items():
        files |= {f"{split}/{name}": content for name, content in _split_files(rows).items()}
    own = OwnFiles(out)
    own.write({f"{FOLDER}/{name}": content for name, content in files.items()}, own.under(FOLDER))


def _split_files(rows: list[dict[str, Any]]) -> dict[str, bytes]:
    import pyarrow as pa

    types = {name: _TYPE_NAMES[dtype.to_python()] for name, dtype in _COLUMNS.items()}
    # The rows go through polars, since pyarrow would import pandas to convert them.
    batches = pa.RecordBatchReader.from_stream(pl.DataFrame(rows, _COLUMNS)).cast(pa.schema(types))
    stream = BytesIO()
    with pa.ipc.new_stream(stream, batches.schema) as writer:
        writer.write_table(batches.read_all())
    info = {"features": {name: {"dtype": dtype, "_type": "Value"} for name, dtype in types.items()}}
    state: dict[str, Any] = {
        "_data_files": [{"filename": _DATA_FILE}],
        "_fingerprint": value_hash(rows)[:16],
        "_format_kwargs": {},
        "_output_all_columns": False,
        **dict.fromkeys(("_format_columns", "_format_type", "_split")),
    }
    described = {"dataset_info.json": json_bytes(info), "state.json": json_bytes(state)}
    return {_DATA_FILE: stream.getvalue(), **described}


def require_room(out: Path) -> None:
    """Raises InputError if saving would overwrite someone else's files."""
    own = OwnFiles(out)
    own.require_folder(FOLDER)
    own.require(own.under(FOLDER))


def saved_rows(out: Path) -> pl.DataFrame | None:
    """Every language's rows, or None where the folder has no benchmark."""
    try:
        splits = json.loads((out / FOLDER / _SPLITS_FILE).read_bytes())["splits"]
        streams = [(out / FOLDER / split / _DATA_FILE).read_bytes() for split in splits]
        return pl.concat(map(pl.read_ipc_stream, streams))
    except FileNotFoundError:
        return None


def fingerprint(rows: Iterable[dict[str, Any]]) -> str:
    """One hash for these rows' ids and texts."""
    return value_hash(sorted((row["source"], row["id"], row["language"], row["text_sha256"]) for row in rows))
