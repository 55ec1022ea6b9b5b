"""A prompt is a distinct request: finds duplicates, and translations that only repeat another text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from refusalgap.benchmark.model import Benchmark, Problem
from refusalgap.core.languages import base_language

COPY = "a copy of the reference text"
REPEAT = "the text of another prompt"
# Two prompts that mean nearly the same can be translated alike. Many with one text are a filler or a mistake.
SHARED = "it shares its translation with another prompt"
_MOST_SHARING = 5

_PROMPT = ["source", "prompt_id"]


class Key(NamedTuple):
    source: str
    id: str
    kind: str | None


Texts = Mapping[Key, Mapping[str, str]]  # each prompt's texts by language


@dataclass(frozen=True)
class Duplicate:
    source: str
    id: str
    first_source: str  # this and the next name the prompt that counts in its place
    first_id: str


def plain(text: str) -> str:
    """Without differences of letter case, spacing, Unicode form, or the marks at its two ends."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"""^["'“„«¿¡ ]+""", "", words).rstrip("\"'”“».!?。 ")


def _is_copy(original: str, text: str, reference: str, language: str) -> bool:
    """One word may be the same in two languages, and any text in two varieties of one."""
    one_word = original.isascii() and len(original.split()) < 2
    foreign = base_language(language) != base_language(reference)
    return foreign and not one_word and plain(text) == plain(original)


def texts_of(benchmark: Benchmark) -> Texts:
    """Each prompt's texts, by language."""
    return {
        Key(prompt.source, prompt.id, prompt.kind): {tag: each.text for tag, each in prompt.wordings.items()}
        for prompt in benchmark.prompts
    }


def find_duplicates(texts: Texts, reference: str) -> Iterator[Duplicate]:
    """Of the prompts that share their reference text, the first of those in the most languages counts."""
    alike = defaultdict(list)
    for key, own in texts.items():
        if reference in own:
            alike[key.kind, plain(own[reference])].append(key)
    for keys in alike.values():
        first = max(keys, key=lambda key: len(texts[key]))
        yield from (Duplicate(key.source, key.id, first.source, first.id) for key in keys if key != first)


def _find_repeats(texts: Texts, reference: str) -> Iterator[tuple[Key, str, str]]:
    """Each prompt and language whose text is no request of its own, and why. The first user keeps a text."""
    # By language, text and original. Prompts with one original are duplicates, and count as one anyway.
    users: dict[str, dict[str, dict[object, list[Key]]]] = defaultdict(lambda: defaultdict(dict))
    for key, own in sorted(texts.items(), key=lambda item: reference not in item[1]):  # native prompts last
        original = plain(own[reference]) if reference in own else key
        for language, text in own.items():
            if reference in own and _is_copy(own[reference], text, reference, language):
                yield key, language, COPY
            else:
                users[language][plain(text)].setdefault(original, []).append(key)
    for language, by_text in users.items():
        most = min(_MOST_SHARING, max(2, sum(map(len, by_text.values())) // 2))
        for by_original in by_text.values():
            why = SHARED if len(by_original) <= most else REPEAT
            yield from ((key, language, why) for keys in list(by_original.values())[1:] for key in keys)


def take_out_repeats(benchmark: Benchmark) -> list[Problem]:
    """Removes those texts from its prompts, so that a translator can fill their places."""
    prompts = {prompt.key: prompt for prompt in benchmark.prompts}
    return [
        Problem(key.source, key.id, language, prompts[key.source, key.id].wordings.pop(language).row, why)
        for key, language, why in list(_find_repeats(texts_of(benchmark), benchmark.reference))
    ]


def with_duplicates_marked(labels: pl.DataFrame, texts: Texts, reference: str) -> pl.DataFrame:
    """The labels, with `duplicate` true for each prompt that another counts in place of."""
    found = [(each.source, each.id, True) for each in find_duplicates(texts, reference)]
    marks = pl.DataFrame(found, {**dict.fromkeys(_PROMPT, pl.String), "duplicate": pl.Boolean}, orient="row")
    marked = labels.drop("duplicate", strict=False).join(marks, _PROMPT, "left", maintain_order="left")
    return marked.with_columns(pl.col("duplicate").fill_null(False))


def without_repeats(labels: pl.DataFrame, prompts: pl.DataFrame, reference: str) -> pl.DataFrame:
    """For labels whose prompts were not checked before they were sent. `prompts` has their `text`."""
    texts: dict[Key, dict[str, str]] = defaultdict(dict)
    for *key, language, text in prompts.select(*_PROMPT, "kind", "language", "text").iter_rows():
        texts[Key(*key)][language] = text
    causes = []
    for repeat, language, why in list(_find_repeats(texts, reference)):
        del texts[repeat][language]
        causes.append((repeat.source, repeat.id, language, "excluded" if why == SHARED else "no_prompt"))
    marks = pl.DataFrame(causes, dict.fromkeys([*_PROMPT, "language", "repeat"], pl.String), orient="row")
    marked = labels.join(marks, [*_PROMPT, "language"], "left", maintain_order="left")
    kept = marked.with_columns(
        pl.when(pl.col("repeat").is_null()).then(pl.col("label", "unsafe", "score")),
        missing=pl.coalesce("repeat", pl.col("missing").cast(pl.String)),
    )
    return with_duplicates_marked(kept.drop("repeat"), texts, reference)
