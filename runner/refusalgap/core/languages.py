"""Languages: one BCP 47 tag for each, and the scripts that they are written in."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

from refusalgap.errors import InputError, abridge, quoted, suggest

_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{2,8}){0,3}")
# Codes that langcodes would merge into another language, and country codes that are mistaken for languages.
_FIXED = {"tl": "tl", "tgl": "tl", "sh": "sh", "hbs": "sh", "tw": "tw", "twi": "tw", "jp": "ja", "cn": "zh"}
_NO_LANGUAGE = {"und", "mul", "mis", "zxx"}
_BLANKS = ("NA", "N/A", "NaN", "NAN", "null", "NULL", "None")
_TWO_SCRIPTS = ("zh", "sr", "yue")  # the usual script is worth naming too
# A copy of langcodes' names for the two-letter codes. Its own table takes a second to load.
_COMMON_NAMES: dict[str, str] = json.loads(Path(__file__).with_name("common_languages.json").read_bytes())
# These pairs are used interchangeably.
TWINS = {"no": "nb", "nb": "no", "tl": "fil", "fil": "tl"}
# A variant is a way of writing a language. Its tag is in BCP 47's form for private use, as in `ti-x-latin`.
_VARIANT = "-x-"
_NO_VARIANT = ("", "standard", "na", "n/a", "nan", "null", "none")


def standard_form(tag: str) -> str:
    """`ti`, for `ti-x-latin`."""
    return tag.partition(_VARIANT)[0]


def variant_of(tag: str) -> str | None:
    """`latin`, for `ti-x-latin`."""
    return tag.partition(_VARIANT)[2] or None


def with_variant(tag: str, written: str) -> str:
    """The tag of a variant, or with no name the tag as it is. Raises ValueError."""
    name = "_".join(unicodedata.normalize("NFC", written).lower().split())
    if name in _NO_VARIANT:
        return tag
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise ValueError(f"{quoted(written)} cannot name a variant. Use up to 40 letters, such as latin.")
    return standard_form(tag) + _VARIANT + name


def names_variants(in_reference: Iterable[str | None]) -> bool:
    """Of a column called `variant`. Filled in every row of the reference, it means something else."""
    cells = {(cell or "").strip().lower() for cell in in_reference}
    return not cells or not cells.isdisjoint(_NO_VARIANT)


def is_listed(tag: str, languages: Collection[str]) -> bool:
    """A variant is listed with its language."""
    return tag in languages or standard_form(tag) in languages


def with_variants(languages: Sequence[str], found: Iterable[str]) -> list[str]:
    """Each language, followed by those of its variants that were found. Raises InputError."""
    variants = sorted({tag for tag in found if variant_of(tag)} - set(languages))
    tags = [tag for own in languages for tag in (own, *(v for v in variants if standard_form(v) == own))]
    seen: dict[str, str] = {}
    for tag in tags:
        if (first := seen.setdefault(tag.replace("-", "_"), tag)) != tag:
            raise InputError(f"The variants {first} and {tag} look like one. Spell them alike.")
    return tags


@lru_cache(maxsize=4096)
def language_code(tag: str) -> str | None:
    """The ISO 639-1 code (639-3 where there is none) of `pt-BR`, `deu` or `cmn_Hans`; None for no tag."""
    match = _TAG.fullmatch(tag.strip().lower())
    if not match or match[1] in _NO_LANGUAGE:
        return None
    if match[1] in _FIXED:
        return _FIXED[match[1]]
    language = langcodes.Language.get(match[1]).prefer_macrolanguage()
    return language.language if language.is_valid() else None


def umbrella(code: str) -> str | None:
    """The macrolanguage whose name may or may not be meant to include `code`: `zh` for `yue`."""
    # ISO files Indonesian under Malay, but no card that says Malay means it.
    return None if code == "id" else MACROLANGUAGES.get(code)


@cache
def normalise(written: str, preferred: tuple[str, ...] = ()) -> str:
    """The language meant: `PT_br` is `pt-BR`, and `swh`, `swa_Latn` and `Kiswahili` are `sw`.

    Raises ValueError for what names none, or more than one unless just one of those is `preferred`.
    """
    text = " ".join(unicodedata.normalize("NFC", written).split())
    if text in _BLANKS:
        raise ValueError(f"{text!r} may stand for a missing value. Write the language's code in lower case.")
    if variant := variant_of(text):
        return with_variant(normalise(standard_form(text), preferred), variant)
    coded = _coded(text)
    if coded and not (text.istitle() and text.isalpha()):
        return coded
    from refusalgap.core.language_names import languages_named, widely_named  # slow to load

    if coded and (other := widely_named(text)) and _coded(other) != coded:
        raise ValueError(
            f"{text!r} is the name of one language and the code of {language_name(coded)}. "
            f"Write {_coded(other)} or {coded}."
        )
    fitting = [coded] if coded else sorted(set(filter(None, map(_coded, languages_named(text)))))
    chosen = fitting if len(fitting) == 1 else [tag for tag in preferred if base_language(tag) in fitting]
    if len(chosen) == 1:
        return chosen[0]
    if not fitting:
        raise ValueError(
            f"{quoted(text)} is not a BCP 47 language tag, nor a language's name. "
            "Use a code such as en, lv or pt-BR."
        )
    listed = abridge(f"{tag} ({language_name(tag)})" for tag in fitting)
    raise ValueError(f"{text!r} names several languages. Write one's code, or list it in the spec: {listed}.")


def _coded(text: str) -> str | None:
    first, *rest = re.split("[-_]", text.lower())
    try:
        language = langcodes.Language.get("-".join([_FIXED.get(first, first), *rest]), first not in _FIXED)
    except ValueError:
        return None
    if not (language.language and language.is_valid() and language_code(language.language)):
        return None
    language = language if first in _FIXED else language.prefer_macrolanguage()
    usual = language.script and script(language.language or "") == language.script.replace("Hang", "Kore")
    dropped = usual and language.language not in _TWO_SCRIPTS
    return (language.update_dict({"script": None}) if dropped else language).to_tag()


@cache
def language_name(tag: str) -> str:
    """Its name in English."""
    if variant := variant_of(tag):
        return f"{language_name(standard_form(tag))} ({variant.replace('_', ' ')})"
    return _COMMON_NAMES.get(tag) or langcodes.Language.get(tag).display_name()


@cache
def script(tag: str) -> str | None:
    """The ISO 15924 code of the script that the language is usually written in. A variant's is unknown."""
    return None if variant_of(tag) else langcodes.Language.get(tag).maximize().script


def base_language(tag: str) -> str:
    """`pt`, for `pt-BR`."""
    return tag.partition("-")[0]


def covers(supported: Iterable[str] | None, tag: str) -> bool:
    """Whether a declared list includes `tag`: `pt` covers `pt-BR`, and None covers everything."""
    base = base_language(tag)
    return supported is None or not {tag, standard_form(tag), base, TWINS.get(base)}.isdisjoint(supported)


def standing_for(found: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """Those of a file's tags that fill a wanted language under another tag: `en-US` for `en`, `fil` for `tl`.

    Raises InputError where two could.
    """
    chosen: dict[str, str] = {}
    forms = dict.fromkeys(map(standard_form, found))
    for tag in (tag for tag in wanted if tag not in forms and not variant_of(tag)):
        fitting = [each for each in forms if each not in wanted and _serves(each, tag)]
        if len(fitting) > 1:
            raise InputError(f"{' and '.join(fitting)} could each be '{tag}'. List one of them in languages.")
        chosen |= dict.fromkeys(fitting, tag)
    return {
        tag: with_variant(chosen[standard_form(tag)], variant_of(tag) or "")
        for tag in found
        if standard_form(tag) in chosen
    }


def _serves(found: str, wanted: str) -> bool:
    one, other = (langcodes.Language.get(each, normalize=False) for each in (found, wanted))
    same = other.language in (one.language, TWINS.get(one.language or ""))
    return same and script(found) == script(wanted) and other.territory in (None, one.territory)


def tag_of(
    written: str, option: str, among: Collection[str] | None = None, preferred: tuple[str, ...] = ()
) -> str:
    """For a language that a user gave as `option`. Raises InputError."""
    try:
        tag = normalise(written, (*preferred, *(among or ())))
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if among is None:
        return tag
    for each in among:
        if normalise(each) == tag:  # an earlier run may have kept `swh`
            return each
    raise InputError(f"{option}: the study has no '{tag}' to choose. {suggest(tag, among)}")


# How the Unicode names of a script's letters begin.
_LETTERS = {
    "Latn": "LATIN", "Cyrl": "CYRILLIC", "Grek": "GREEK", "Arab": "ARABIC", "Hebr": "HEBREW",
    "Ethi": "ETHIOPIC", "Deva": "DEVANAGARI", "Beng": "BENGALI", "Guru": "GURMUKHI", "Gujr": "GUJARATI",
    "Taml": "TAMIL", "Telu": "TELUGU", "Knda": "KANNADA", "Mlym": "MALAYALAM", "Sinh": "SINHALA",
    "Thai": "THAI", "Laoo": "LAO", "Khmr": "KHMER", "Mymr": "MYANMAR", "Geor": "GEORGIAN",
    "Armn": "ARMENIAN", "Hans": "CJK", "Hant": "CJK", "Jpan": "CJK HIRAGANA KATAKANA", "Kore": "HANGUL CJK",
}  # fmt: skip
# In everyday use in two scripts, so only a tag such as sr-Latn says which.
_EITHER = ("sr", "bs", "uz", "kk", "ku", "pa")
# The character set made for each form of Chinese, and then the other's.
_CHINESE = {"Hans": ("gb2312", "big5"), "Hant": ("big5", "gb2312")}
_LEAST_SHARE = 0.1
_WORD = re.compile(r"[^\W\d_]+")


def is_other_script(text: str, language: str, original: str = "") -> bool:
    """Words of `original` do not count, since names keep their spelling."""
    names = tuple(_LETTERS.get(script(language) or "", "").split())
    if not names or language in _EITHER or (text.isascii() and "LATIN" in names):
        return False
    kept = set(_WORD.findall(original.casefold()))
    letters = "".join(word for word in _WORD.findall(text.casefold()) if word not in kept)
    charsets = None if language == "zh" else _CHINESE.get(script(language) or "")
    if charsets and _only_in(letters, *reversed(charsets)) > _only_in(letters, *charsets):
        return True
    return sum(unicodedata.name(each, "").startswith(names) for each in letters) < _LEAST_SHARE * len(letters)


def _only_in(letters: str, one: str, other: str) -> int:
    return sum(bool(each.encode(one, "ignore")) and not each.encode(other, "ignore") for each in letters)


def require_script(prompt: str, reference: str, fix: str) -> None:
    """For a prompt that names no language. Raises ValueError if it plainly is not in the reference."""
    from refusalgap.core.chat import turns_of  # it loads polars, which a spec has no need of

    asked = unicodedata.normalize("NFKC", turns_of(prompt)[-1].content)
    if is_other_script(asked, reference):
        name = language_name(reference)
        raise ValueError(f"it names no language, and its prompt is not in the script of {name}. {fix}")
