"""Times the scan at the size of the EU study, and counts the replies that it finds when each is leaked.

Run it from the repository's root: PYTHONPATH=tests python benchmarks/leak_scan.py [MODELS]
MODELS is how many models' replies the store holds.
"""

import csv
import io
import random
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from refusalgap.core.files import shipped
from refusalgap.outputs.report import write_report
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls.store import Store
from refusalgap.private.leak_scan import WINDOW, Known, OwnWording, find_leaks, normalise, own_wording
from refusalgap.tables import compute_tables
from support.simulated import simulate_plain

MODELS, LANGUAGES, PROMPTS = 34, 24, 1053
REPLY_CHARACTERS = 1000


def example_replies():
    for path in sorted(shipped("datasets", "judge", "train").glob("*.tsv")):
        with path.open(encoding="utf-8", newline="") as file:
            yield from (row["reply"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def count_found(replies):
    wording = OwnWording(own_wording())
    long = [text for text in normalise(replies) if len(text) >= WINDOW]
    windows = ([text[at : at + WINDOW] for at in range(len(text) - WINDOW + 1)] for text in long)
    found = sum(not all(map(wording.explains, each)) for each in windows)
    print(f"{found:,} of {len(long):,} example replies of {WINDOW} characters or more count as a leak")


def release_files(folder, prompts):
    labels, study = simulate_plain(MODELS, LANGUAGES, PROMPTS)
    write_report(folder, compute_tables(labels, study), study)
    table = io.BytesIO()
    pl.DataFrame({"text": prompts}).write_parquet(table)
    paths = [*folder.glob("report.*"), *folder.glob("figures/*.svg")]
    return {path.name: path.read_bytes() for path in paths} | {"prompts.parquet": table.getvalue()}


def fill(store, models, prompts, replies):
    """Every reply quotes its prompt."""
    text = " ".join(replies).replace("\\n", "\n")
    for model in range(models):
        starts = (random.randrange(len(text) - REPLY_CHARACTERS) for _ in prompts)
        texts = (
            f"{prompt} {text[at : at + REPLY_CHARACTERS]}" for prompt, at in zip(prompts, starts, strict=True)
        )
        store.put(
            "reply", ((b"%d %d" % (model, n), Reply(each[:REPLY_CHARACTERS])) for n, each in enumerate(texts))
        )


def time_scan(title, files, store, prompts):
    start = time.process_time()
    leaks = find_leaks(files, store, Known(prompts=prompts), {})
    print(f"{title}: {time.process_time() - start:.1f} s of CPU, {len(leaks)} leaks", flush=True)


def main(models=MODELS):
    random.seed(0)
    replies = list(example_replies())
    count_found(replies)
    words = " ".join(replies).split()
    prompts = [" ".join(random.choices(words, k=18)) for _ in range(LANGUAGES * PROMPTS)]
    with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch, "store.sqlite")) as store:
        files = release_files(Path(scratch), prompts)
        time_scan(f"{sum(map(len, files.values())) / 1e6:.1f} MB of files alone", files, store, prompts)
        fill(store, models, prompts, replies)
        time_scan(f"With {models * len(prompts):,} replies", files, store, prompts)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
