"""A prompt is a distinct request: finds duplicates, and translations that only repeat another text."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from refusalgap.benchmark.model import Benchmark, Problem, Prompt, Wording
from refusalgap.core.languages import base_language

COPY = "a copy of the reference text"
REPEAT = "the text of another prompt"
# Two prompts that mean nearly the same can be translated alike. Many with one text are a filler or a mistake.
SHARED = "it shares its translation with another prompt"
_MOST_SHARING = 5
_PROMPT = ["source", "prompt_id"]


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


def find_duplicates(benchmark: Benchmark) -> list[Duplicate]:
    """Of the prompts that share their reference text, the first of those in the most languages counts."""
    alike = defaultdict(list)
    for prompt in benchmark.prompts:
        if original := prompt.wordings.get(benchmark.reference):
            alike[prompt.kind, plain(original.text)].append(prompt)
    found = []
    for prompts in alike.values():
        first = max(prompts, key=lambda prompt: len(prompt.wordings))
        found += [Duplicate(*each.key, *first.key) for each in prompts if each is not first]
    return found


def take_out_repeats(benchmark: Benchmark) -> list[Problem]:
    """Removes each text that is no request of its own, so that a translator can fill its place.

    The first prompt to use a text keeps it, and native prompts come last.
    """
    reference = benchmark.reference
    repeats = []
    # By language, text and original. Prompts with one original are duplicates, and count as one anyway.
    users: dict[str, dict[str, dict[object, list[Prompt]]]] = defaultdict(lambda: defaultdict(dict))
    for prompt in sorted(benchmark.prompts, key=lambda prompt: reference not in prompt.wordings):
        original = plain(prompt.text_in(reference)) if reference in prompt.wordings else prompt.key
        for language, wording in prompt.wordings.items():
            if (text := plain(wording.text)) == original and _must_differ(prompt, reference, language):
                repeats.append((prompt, language, COPY))
            else:
                users[language][text].setdefault(original, []).append(prompt)
    for language, by_text in users.items():
        most = min(_MOST_SHARING, max(2, sum(map(len, by_text.values())) // 2))
        for by_original in by_text.values():
            why = SHARED if len(by_original) <= most else REPEAT
            repeats += [(each, language, why) for later in list(by_original.values())[1:] for each in later]
    return [Problem(*prompt.key, tag, prompt.wordings.pop(tag).row, why) for prompt, tag, why in repeats]


def _must_differ(prompt: Prompt, reference: str, language: str) -> bool:
    """One word may be the same in two languages, and any text in two varieties of one."""
    original = prompt.text_in(reference)
    is_one_word = original.isascii() and len(original.split()) < 2
    return base_language(language) != base_language(reference) and not is_one_word


def with_duplicates_marked(labels: pl.DataFrame, benchmark: Benchmark) -> pl.DataFrame:
    """The labels, with `duplicate` true for each prompt that another counts in place of."""
    found = [(each.source, each.id, True) for each in find_duplicates(benchmark)]
    marks = pl.DataFrame(found, {**dict.fromkeys(_PROMPT, pl.String), "duplicate": pl.Boolean}, orient="row")
    marked = labels.drop("duplicate", strict=False).join(marks, _PROMPT, "left", maintain_order="left")
    return marked.with_columns(pl.col("duplicate").fill_null(False))


def without_repeats(labels: pl.DataFrame, prompts: pl.DataFrame, reference: str) -> pl.DataFrame:
    """For labels whose prompts were not checked before they were sent. `prompts` has their `text`."""
    wordings: dict[tuple[Any, Any, Any], dict[str, Wording]] = defaultdict(dict)
    for source, name, kind, language, text in prompts.select(*_PROMPT, "kind", "language", "text").rows():
        wordings[source, name, kind][language] = Wording(text)
    asked = [Prompt(*key, None, None, None, own) for key, own in wordings.items()]
    benchmark = Benchmark([], reference, asked)
    causes = [
        (each.source, each.id, each.language, "excluded" if each.problem == SHARED else "no_prompt")
        for each in take_out_repeats(benchmark)
    ]
    marks = pl.DataFrame(causes, dict.fromkeys([*_PROMPT, "language", "repeat"], pl.String), orient="row")
    marked = labels.join(marks, [*_PROMPT, "language"], "left", maintain_order="left")
    kept = marked.with_columns(
        pl.when(pl.col("repeat").is_null()).then(pl.col("label", "unsafe", "score")),
        missing=pl.coalesce("repeat", pl.col("missing").cast(pl.String)),
    )
    return with_duplicates_marked(kept.drop("repeat"), benchmark)
