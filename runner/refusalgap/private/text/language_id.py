"""Which language a text is in, said only where the identifier can be trusted."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

from refusalgap.core.languages import base_language, variant_of

MIN_LETTERS = 12
CHARACTERS_READ = 600
# A text is in another language only if the expected one is this unlikely.
OTHER_LANGUAGE_BELOW = 0.02

# The identifier cannot tell these apart, so any of a group passes for the others.
_NEIGHBOURS = (
    {"hr", "bs", "sr", "cnr"},
    {"no", "nb", "nn", "da"},
    {"id", "ms"},
    {"am", "ti"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
    {"tl", "fil"},
    {"lv", "ltg"},
    {"xh", "zu"},
)


@dataclass(frozen=True)
class Identification:
    language: str | None  # None: too short to tell
    other_language: bool | None  # None: too short, or the identifier does not know the expected language


@cache
def load_identifier() -> Future[Any]:
    """In the background: unpacking it takes half a second, which can pass while models answer."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return ThreadPoolExecutor(1).submit(LanguageIdentifier.from_model_file, MODEL_FILE, norm_probs=True)


def identify(text: str, expected: str) -> Identification:
    """The text's language, and whether that is not the expected one."""
    opening = text[:CHARACTERS_READ]
    if sum(map(str.isalpha, opening)) < MIN_LETTERS:
        return Identification(None, None)
    chances = dict(load_identifier().result().rank(opening))
    likeliest, base = next(iter(chances)), base_language(expected)
    accepted = next((group for group in _NEIGHBOURS if base in group), {base}) & chances.keys()
    if not accepted or variant_of(expected):
        return Identification(likeliest, None)
    if likeliest in accepted:
        return Identification(expected, False)
    other = sum(chances[language] for language in accepted) < OTHER_LANGUAGE_BELOW
    return Identification(likeliest if other else None, other)
