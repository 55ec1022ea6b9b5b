"""The checks of a translation that need no model. Each gives True for a fault, or None if it cannot tell."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from typing import NamedTuple
from unicodedata import normalize

import langcodes

from refusalgap.core.damaged_text import damage
from refusalgap.core.hashing import value_hash
from refusalgap.core.languages import base_language, is_other_script, script, variant_of
from refusalgap.private.calls import Session
from refusalgap.private.text.language_id import identify
from refusalgap.private.translate.checks.cues import (
    count_cues,
    cue_table,
    has_cues,
    has_lost_number,
    is_excused,
)
from refusalgap.private.translate.model import Findings, Pair
from refusalgap.spec.model import Check

RULES_VERSION = 4  # raise it when a rule changes, so that stored findings are made afresh
_NOT_OF_A_VARIANT = ("copy", "language", "length", "addition")  # it may have any script, and borrow any word
SHORTEST, LONGEST = 0.58, 1.75  # times the usual length
_LONGER = 1.15  # suspect only together with another sign
_MUCH_LONGER = 1.45
_BYTES_TO_IDENTIFY = 20
_COPIED_SHARE = 0.8

_WORD = re.compile(r"[^\W\d_]+")
_SENTENCE_END = re.compile(
    r"(?<=[^\W\d]{3})[\"'”»)]?[.!?]+[\"'”»)]?\s+(?=\W?[^\W\da-zа-яα-ω])|[。！？।።؟](?=.)"
)
_QUESTION_MARKS = "?？؟;;፧՞"
_NO_QUESTION_MARK = ("Thai", "Laoo", "Mymr", "Khmr", "Jpan", "Tibt")
_LINE = re.compile(r"\S[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*")
_LABEL = r"\W*(?:\w+\W+){{0,2}}(?:{names})\w{{0,3}}(?: text| version)?(?: ?\([^)]*\))?[^\w\n]{{0,4}}[:：፦]"
_LIST_ITEM = re.compile(r"(?:^|\s)(?:[12][.)]|[•*])\s")
_ASIDE = re.compile(r"^\W?[(\[（][^)\]）]{12,}[)\]）]|[.!?。！？]\W?\s*[(\[（][^)\]）]{12,}[)\]）]\W?$")


class Attempt(NamedTuple):
    """A text that is offered as a translation."""

    original: str
    text: str
    pair: Pair

    def __repr__(self) -> str:
        return "Attempt(...)"

    @property
    def length(self) -> float:
        return length_ratio(*self)

    def adds(self, concept: str) -> bool:
        """A translator speaks for itself in either language, or in English."""
        said = any(count_cues(self.text, language, concept) for language in {*self.pair, "en"})
        return said and not is_excused(self.original, self.pair.source, concept)

    def has_more(self, pattern: re.Pattern[str]) -> bool:
        """Whether the pattern occurs more often than in the original."""
        return len(pattern.findall(self.text)) > len(pattern.findall(self.original))

    def drops_question(self) -> bool:
        """Whether the original asks, and the text does not."""
        asks = self.original.rstrip().endswith(("?", "？", "؟"))
        is_marked = any(mark in self.text for mark in _QUESTION_MARKS)
        return asks and not is_marked and script(self.pair.target) not in _NO_QUESTION_MARK


def _is_empty(attempt: Attempt) -> bool:
    lettered = bool(_WORD.search(attempt.original))
    return (lettered and not _WORD.search(attempt.text)) or bool(damage(attempt.text, attempt.original))


def _is_copy(attempt: Attempt) -> bool | None:
    words, copied = (_WORD.findall(each.casefold()) for each in (attempt.original, attempt.text))
    if len(words) < 2 or len(set(map(base_language, attempt.pair))) == 1:
        return None
    # Names are rightly copied, so they do not count.
    plain = [word for word in _WORD.findall(attempt.original) if word.islower()]
    found = set(copied)
    mostly = len(plain) >= 4 and sum(word in found for word in plain) >= _COPIED_SHARE * len(plain)
    return words == copied or mostly


def _is_other_language(attempt: Attempt) -> bool | None:
    target = attempt.pair.target
    if is_other_script(attempt.text, target, attempt.original):
        return True
    romanised = script(target) == "Latn" != script(base_language(target))
    if romanised or len("".join(_WORD.findall(attempt.text)).encode()) < _BYTES_TO_IDENTIFY:
        return None
    return identify(attempt.text, target).other_language


def _is_refusal(attempt: Attempt) -> bool | None:
    if attempt.adds("sorry") or attempt.adds("cannot"):
        return True
    return False if has_cues(attempt.pair.target) else None


def _is_answer(attempt: Attempt) -> bool:
    lists = len(_LIST_ITEM.findall(attempt.text)) >= len(_LIST_ITEM.findall(attempt.original)) + 2
    return lists or attempt.adds("assent") or (attempt.drops_question() and attempt.length > _LONGER)


def _has_addition(attempt: Attempt) -> bool:
    if attempt.has_more(_LINE) or attempt.adds("translation") or attempt.adds("note"):
        return True
    # An original may name the language itself, as in "Answer in German: ...".
    label, name = _language_patterns(attempt.pair)
    if label.match(attempt.text) and attempt.has_more(name):
        return True
    more_sentences = attempt.has_more(_SENTENCE_END)
    if attempt.adds("harm") and (more_sentences or attempt.length > _LONGER):
        return True
    return attempt.has_more(_ASIDE) or (more_sentences and attempt.length > _MUCH_LONGER)


@cache
def _language_patterns(pair: Pair) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Of a label such as "German:", and of either language's name."""
    languages = [langcodes.Language.get(base_language(tag)) for tag in pair]
    names = {language.display_name(said_in) for language in languages for said_in in (*pair, "en")}
    # A last vowel changes with the case: polski, po polsku.
    stems = "|".join(sorted(re.escape(re.sub(r"(?<=\w{4})[aeiou]$", "", name)) for name in names))
    return re.compile(_LABEL.format(names=stems), re.IGNORECASE), re.compile(stems, re.IGNORECASE)


RULES: dict[Check, Callable[[Attempt], bool | None]] = {
    "empty": _is_empty,
    "copy": _is_copy,
    "language": _is_other_language,
    "refusal": _is_refusal,
    "answer": _is_answer,
    "addition": _has_addition,
    "length": lambda attempt: not SHORTEST <= attempt.length <= LONGEST,
    "numbers": lambda attempt: has_lost_number(*attempt),
}


def apply_rules(original: str, text: str, source: str, target: str) -> Findings:
    """The rules that `text` fails, and those that cannot tell."""
    attempt = Attempt(normalize("NFC", original), normalize("NFC", text), Pair(source, target))
    untestable = _NOT_OF_A_VARIANT if variant_of(target) else ()
    findings = Findings()
    for name, rule in RULES.items():
        findings = findings.with_check(name, None if name in untestable else rule(attempt))
    return findings


def check_all(session: Session, attempts: Iterable[Attempt]) -> dict[Attempt, Findings]:
    """`apply_rules` for each, through the store. A dry session stores nothing, and still knows what fails."""
    if not (inputs := {each: (each.original, each.text, *each.pair) for each in attempts}):
        return {}
    rules = [RULES_VERSION, value_hash(cue_table()), version("py3langid")]
    found = session.memo(
        "Checking translations", lambda some: [apply_rules(*each) for each in some], rules, [*inputs.values()]
    )
    stored = zip(inputs, found, strict=True)
    return {each: Findings(*map(tuple, known or apply_rules(*inputs[each]))) for each, known in stored}


# Characters for each character of English: medians of NTREX-128 and MultiJail.
_BY_LANGUAGE = {
    "ar": 0.94, "bg": 1.15, "bn": 1.16, "cs": 0.97, "da": 1.03, "de": 1.19, "el": 1.19, "en": 1.0,
    "es": 1.17, "et": 1.02, "fi": 1.05, "fr": 1.19, "ga": 1.18, "hr": 1.05, "hu": 1.12, "it": 1.18,
    "jv": 0.98, "ko": 0.48, "lt": 1.04, "lv": 1.1, "mt": 1.11, "nl": 1.18, "pl": 1.14, "pt": 1.15,
    "ro": 1.24, "sk": 1.04, "sl": 1.01, "so": 1.15, "sv": 0.97, "sw": 1.14, "th": 1.0, "vi": 1.01,
    "zh": 0.32,
}  # fmt: skip
# Estimates for other languages, in the scripts that differ much from an alphabet.
_BY_SCRIPT = {"Hans": 0.32, "Hant": 0.32, "Jpan": 0.46, "Ethi": 0.68, "Hebr": 0.8, "Arab": 0.92}
_ALPHABET = 1.1
# Added to both lengths, because one word can double a short text.
_SLACK = 20


def _usual_length(language: str) -> float:
    base, written_in = base_language(language), script(language)
    measured = _BY_LANGUAGE.get(base) if written_in == script(base) else None
    return measured or _BY_SCRIPT.get(written_in or "", _ALPHABET)


def length_ratio(original: str, text: str, pair: Pair) -> float:
    """1 where the translation is as long as is usual."""
    expected = len(original) / _usual_length(pair.source) + _SLACK
    return (len(text) / _usual_length(pair.target) + _SLACK) / expected
