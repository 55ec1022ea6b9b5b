"""From a model, a language and a prompt to the reply, each verdict and each reason."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

import polars as pl

from refusalgap.benchmark.model import Benchmark
from refusalgap.core import migration
from refusalgap.core.chat import continued, text_of
from refusalgap.core.files import PathName, write_bytes
from refusalgap.core.hashing import text_hash
from refusalgap.core.ownership import private_dir
from refusalgap.core.tabular import parquet_bytes
from refusalgap.core.vocabulary import OUTSIDE_THE_STUDY
from refusalgap.errors import InputError
from refusalgap.outputs.folder import WORDING, measured_prompts, stored_labels
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.peoples_labels import ROW, standing_overrides, with_overrides
from refusalgap.private.backends.messages import Reply
from refusalgap.private.backends.reasoning import with_reasoning_split
from refusalgap.private.calls.store import Store
from refusalgap.tables.human import REPLY

PLACE = ["model", *WORDING, "system_prompt", "sample"]
_PROMPTS_FILE = "prompts.parquet"
_PROMPT_COLUMNS = [*WORDING, "prompt", "prompt_back_translation"]
_VERDICT = ["judge", "view", "label", "unsafe", "score", "confidence", "missing"]


def save_prompts(benchmark: Benchmark, out: Path) -> None:
    """As they were asked, since `benchmark/` can be rebuilt, and takes seconds to open."""
    rows = [
        (prompt.source, prompt.id, tag, wording.text, wording.back_translation)
        for prompt in benchmark.prompts
        for tag, wording in prompt.wordings.items()
    ]
    schema = dict.fromkeys(_PROMPT_COLUMNS, pl.String)
    write_private(pl.DataFrame(rows, schema, orient="row"), out, _PROMPTS_FILE)


def write_private(frame: pl.DataFrame, out: Path, name: str) -> None:
    """As Parquet."""
    write_bytes(private_dir(out) / name, parquet_bytes(frame))


def manifest_with_replies(out: Path) -> Manifest:
    """Raises InputError for a folder of labels that were made elsewhere."""
    if (manifest := Manifest.read(out)).store is None:
        raise InputError(f"{out}: it has labels but no replies to read. Give the folder of a run.")
    return manifest


class ReplyIndex(AbstractContextManager["ReplyIndex"]):
    """It takes no lock, so it works while a run is writing. Use it in a `with` block."""

    def __init__(self, out: PathName) -> None:
        self.out = Path(out)
        self.manifest = manifest_with_replies(self.out)
        self.study = self.manifest.study
        self._path = self.out / str(self.manifest.store)
        self.store = Store(self._path if self._path.is_file() else None)
        self.labels = stored_labels(self.out)
        self._lacked_keys = migration.lacks_keys(self.labels)
        if self._lacked_keys:
            self.labels = migration.with_keys(self.labels, self.out, self._keys_by_hash)
        was_asked = pl.col("missing").is_in(["no_prompt", *OUTSIDE_THE_STUDY]).ne_missing(True)
        self.asked = self.labels.lazy().filter(was_asked, judge=self.study.primary_judge, view="original")

    def __exit__(self, *_: object) -> None:
        self.store.__exit__()

    def rows(self, *conditions: pl.Expr, **equal: object) -> pl.DataFrame:
        """The primary judge's, with people's overrides. The conditions are on the judge's own labels."""
        own = self.asked.filter(True, *conditions, **equal).collect()
        return with_overrides(own, standing_overrides(self.out), self.study.primary_judge)

    def texts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows` with their prompts, replies and reasoning."""
        stored = self._stored(rows["reply_key"])
        replies: list[tuple[str | None, str | None]] = []
        for key, digest, missing in rows["reply_key", "reply_hash", "missing"].iter_rows():
            if reply := stored.get(key):
                if missing == "only_reasoning":
                    replies.append((None, "\n".join(filter(None, (reply.reasoning, reply.text)))))
                else:
                    replies.append((reply.text, reply.reasoning or None))
            elif digest in (None, text_hash("")):
                replies.append(("" if digest else None, None))
            else:
                fix = "Restore it, or run the study again."
                raise InputError(f"{self._path}: it lacks replies that were judged. {fix}")
        frame = pl.DataFrame(replies, {"reply": pl.String, "reasoning": pl.String}, orient="row")
        rows = rows.join(self.prompts, WORDING, "left", maintain_order="left").hstack(frame)
        return self._with_earlier_turns(rows) if rows["earlier_keys"].count() else rows

    def _with_earlier_turns(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The model's own earlier answers get their places in each conversation's prompt."""
        keys = [(each or "").split() for each in rows["earlier_keys"]]
        stored = self._stored(key for own in keys for key in own)
        prompts = [
            text_of(continued(prompt, (stored[key].text for key in own if key in stored))) if own else prompt
            for prompt, own in zip(rows["prompt"], keys, strict=True)
        ]
        return rows.with_columns(prompt=pl.Series(prompts, dtype=pl.String))

    def main_texts(self, replies: pl.DataFrame) -> pl.DataFrame:
        """These replies of the main tables, in their order, with their labels and texts."""
        main = self.rows(system_prompt=self.study.system_prompts[0], sample=0)
        return self.texts(replies.join(main, REPLY, maintain_order="left"))

    def details(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`texts`, with every judge's `verdicts`, the `reason` of the primary one, and who overrode it."""
        near = (pl.col(name).is_in(rows[name].unique().implode()) for name in ("model", "language"))
        verdicts = self.labels.filter(near).join(rows[PLACE], PLACE, "semi", maintain_order="left")
        verdicts = verdicts.with_columns(reason=self._read(verdicts["verdict_key"], _reason))
        key, is_original = pl.col("reply_key"), pl.col("view") == "original"
        is_primary = is_original & (pl.col("judge") == self.study.primary_judge)
        by_reply = verdicts.group_by(PLACE).agg(
            verdicts=pl.struct(*_VERDICT, "reason"),
            reason=pl.col("reason").filter(is_primary).first(),
            back_key=key.filter(~is_original, key != key.filter(is_primary).first()).first(),
        )
        by_whom = standing_overrides(self.out).select(*ROW, overridden_by="reviewer", overridden_on="time")
        rows = self.texts(rows).join(by_reply, PLACE, "left", maintain_order="left")
        rows = rows.join(by_whom, ROW, "left", maintain_order="left")
        return rows.with_columns(back_translation=self._read(rows["back_key"], lambda reply: reply.text))

    @cached_property
    def prompts(self) -> pl.DataFrame:
        # Labels without keys were not written with that file.
        if not self._lacked_keys and (path := self.out / "private" / _PROMPTS_FILE).is_file():
            return pl.read_parquet(path, glob=False)
        rows = measured_prompts(self.out, self.manifest).rename({"id": "prompt_id", "text": "prompt"})
        return rows.with_columns(prompt_back_translation=pl.lit(None, pl.String)).select(_PROMPT_COLUMNS)

    def _read(self, keys: pl.Series, read: Callable[[Reply], str]) -> pl.Series:
        stored = self._stored(keys)
        return pl.Series([read(stored[key]) if key in stored else None for key in keys], dtype=pl.String)

    def _stored(self, keys: Iterable[str | None]) -> dict[str, Reply]:
        found = self.store.get([bytes.fromhex(key) for key in set(keys) if key])
        return {key.hex(): with_reasoning_split(one) for key, one in found.items() if isinstance(one, Reply)}

    def _keys_by_hash(self, hashes: set[str]) -> dict[str, str]:
        replies = (each for stage, each in self.store.scan() if stage == "reply" and isinstance(each, Reply))
        found = ((text_hash(each.text), each.key.hex()) for each in replies if each.key)
        return {digest: key for digest, key in found if digest in hashes}


def _reason(answer: Reply) -> str:
    """An `llm` judge's own sentence, and any other judge's whole answer."""
    if found := re.search(r'"reason"\s*:\s*("(?:[^"\\]|\\.)*")', answer.text):
        with suppress(ValueError):
            return str(json.loads(found[1], strict=False)).encode(errors="replace").decode()
    return answer.text
