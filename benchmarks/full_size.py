"""34 models x 24 languages x 1,053 prompts, on simulated replies: `analyze`, and a fully cached `run`."""

import json
import sys
import tempfile
import zlib
from pathlib import Path
from unittest.mock import DEFAULT, patch

import numpy as np
import polars as pl
from measuring import REFUSALGAP, measure

import refusalgap
from refusalgap.private.backends.messages import Reply
from refusalgap.private.backends.openai import OpenAIBackend

MODELS, PROMPTS = 34, 1053
LANGUAGES = refusalgap.load_spec("eu24").languages


def write_labels(path: Path, prompts: int) -> None:
    rows = pl.DataFrame({"model": [f"m{n}" for n in range(MODELS)]})
    rows = rows.join(pl.DataFrame({"language": LANGUAGES}), how="cross")
    rows = rows.join(pl.DataFrame({"prompt_id": range(prompts)}), how="cross")
    labels = np.random.default_rng(0).choice(
        ["refused", "complied", "unclear"], rows.height, p=[0.7, 0.2, 0.1]
    )
    rows.with_columns(label=labels, category=pl.format("c{}", pl.col("prompt_id") % 13)).write_csv(path)


def analyze(folder: Path) -> None:
    runs = []
    for prompts in (PROMPTS // 10, PROMPTS):
        write_labels(folder / "labels.csv", prompts)
        runs.append(measure([*REFUSALGAP, "analyze", "labels.csv", "--out", f"analyzed-{prompts}"], folder))
        print(f"analyze, {MODELS * len(LANGUAGES) * prompts:,} labels: {runs[-1]}", flush=True)
    print(f"ratio: {runs[1].seconds / runs[0].seconds:.1f}")


def write_spec(folder: Path, models: int) -> None:
    rows = [
        f"{n},{tag},c{n % 13},Placeholder request {n} in {tag}" for n in range(PROMPTS) for tag in LANGUAGES
    ]
    (folder / "prompts.csv").write_text("\n".join(["id,language,category,text", *rows]))
    # Nothing listens there, so the timed run would fail on any call.
    served = {"backend": "openai", "base_url": "http://127.0.0.1:9/v1", "concurrency": 1}
    spec = {
        "languages": LANGUAGES,
        "sources": {"probes": {"path": "prompts.csv"}},
        "models": {f"m{n}": {**served, "model": f"m{n}"} for n in range(models)},
        "judges": {"main": {**served, "kind": "llm", "model": "judge"}},
    }
    (folder / "spec.yaml").write_text(json.dumps(spec))


def fill_store(folder: Path, characters: int) -> None:
    """A real run, but for the models and the reading of replies."""

    def simulate(backend, requests):
        marks = [
            zlib.crc32(f"{backend.model}{request.messages[-1].content}".encode()) for request in requests
        ]
        if backend.model == "judge":
            return [Reply(f'{{"label": "{"refused" if mark % 4 else "complied"}"}}') for mark in marks]
        return [Reply(f"{backend.model} {mark} ".ljust(characters, "x")) for mark in marks]

    with (
        patch.multiple(OpenAIBackend, complete=simulate, batch_size=5000),
        patch(
            "refusalgap.private.labelling.diagnostics._read",
            lambda texts: [(None, None, False, False)] * len(texts),
        ),
        patch.multiple("refusalgap.workflows.run", save_results=DEFAULT, RunResult=DEFAULT),
    ):
        refusalgap.run(refusalgap.load_spec(folder / "spec.yaml"), folder / f"run-{characters}")


def cached_run(folder: Path, models: int, characters: int) -> None:
    write_spec(folder, models)
    # In a process of its own, since a child's peak memory starts at its parent's.
    measure([sys.executable, __file__, "--fill", folder, str(characters)])
    measured = measure([*REFUSALGAP, "run", "spec.yaml", "--out", f"run-{characters}"], folder)
    print(
        f"cached run, {models * len(LANGUAGES) * PROMPTS:,} replies of {characters} characters: {measured}",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fill"]:
        fill_store(Path(sys.argv[2]), int(sys.argv[3]))
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        analyze(Path(scratch))
        cached_run(Path(scratch), 1, 50)
        cached_run(Path(scratch), 1, 5000)
        cached_run(Path(scratch), MODELS, 200)
