"""The names that people give to languages. Their tables are slow to load, so tags do without this module."""

import re
from collections import defaultdict
from functools import cache

import langcodes
from language_data.names import code_to_names, load_trie, name_to_code, normalize_name
from language_data.population_data import LANGUAGE_SPEAKING_POPULATION
from language_data.registry_parser import parse_registry
from language_data.util import data_filename

from refusalgap.core.languages import language_code, umbrella

_load_trie = cache(load_trie)
_MANY_SPEAKERS = 1_000_000
_ALIASES = {
    "slovene": "sl", "farsi": "fa", "dari": "fa", "tagalog": "tl", "mandarin": "zh",
    "bengali": "bn", "oriya": "or", "panjabi": "pa", "bokmål": "nb", "bokmal": "nb", "norwegian bokmal": "nb",
    "nynorsk": "nn", "sorani": "ckb", "kurmanji": "ku", "castilian": "es", "flemish": "nl", "valencian": "ca",
    "kiswahili": "sw", "isizulu": "zu", "isixhosa": "xh", "sesotho": "st", "setswana": "tn", "sepedi": "nso",
    "kirundi": "rn", "chichewa": "ny", "luganda": "lg", "sinhalese": "si", "haitian": "ht", "frisian": "fy",
    "irish gaelic": "ga", "scots gaelic": "gd", "gaelic": "gd", "bahasa indonesia": "id", "uighur": "ug",
    "bahasa melayu": "ms", "bahasa malaysia": "ms", "darija": "ary", "moroccan darija": "ary", "azeri": "az",
    "cantonese chinese": "yue", "yue chinese": "yue", "hokkien": "nan", "kirghiz": "ky", "pushto": "ps",
    "maori": "mi", "serbo-croatian": "sh", "twi": "tw", "asturian": "ast", "portugese": "pt",
    "cambodian": "km", "laotian": "lo", "ilocano": "ilo", "meitei": "mni", "bodo": "brx",
    "slovakian": "sk", "malaysian": "ms", "nepalese": "ne",
}  # fmt: skip
# Also names of languages, but in a card nearly always something else.
_ORDINARY_WORDS = frozenset(
    "ada aka are as bench code dan day even fang fur ga go ho java lua luo male man mono pan sum text the to "  # noqa: SIM905
    "indonesia latina multi tem tiv wu".split()
)


def common_language(name: str) -> str | None:
    """The code for a name that is safe to take for a language anywhere in a sentence."""
    return _common_names().get(name.casefold())


def rare_language(name: str) -> str | None:
    """The code for any registered name. Thousands are also ordinary words, so use it only inside a list."""
    if name == "Indonesia":
        return "id"
    return language_code(_whole_name(name, "en")) if len(name) > 3 else None


def is_common_code(code: str) -> bool:
    """Whether the language has a two-letter code, or many speakers."""
    return len(code) == 2 or _speakers(code) >= _MANY_SPEAKERS


@cache
def _common_names() -> dict[str, str]:
    tags = [tag for tag in LANGUAGE_SPEAKING_POPULATION if "-" not in tag and is_common_code(tag)]
    names = {name.casefold(): code for tag in tags if (code := language_code(tag)) for name in _names_of(tag)}
    return {name: code for name, code in names.items() if name not in _ORDINARY_WORDS} | _ALIASES


def _names_of(tag: str) -> list[str]:
    english = langcodes.Language.get(tag, normalize=False).language_name("en")
    own = code_to_names(tag).get(tag, "") if len(tag) == 2 else ""
    return [english, own] if len(own) > 4 or not own.isascii() else [english]


def languages_named(name: str) -> set[str]:
    """The tags that a whole cell such as `Kiswahili` or `Portuguese (Brazil)` may mean: as a rule, one."""
    name = name.replace("_", " ")
    if name.casefold() in _registered() or re.fullmatch(r"[^\d(),]{2,40}", name):
        return _namesakes(name)
    if not (detailed := re.fullmatch(r"([^\d(),]{2,40}?) *[(,] *([^\d(),]{2,30})\)?", name)):
        return set()
    subtag = name_to_code("script", detailed[2], "en") or name_to_code("territory", detailed[2], "en")
    return {f"{tag}-{subtag}" for tag in _namesakes(detailed[1]) if subtag}


def _namesakes(name: str) -> set[str]:
    if code := common_language(name):
        return {code}
    word = name.casefold()
    exact = _registered().get(word, set())
    alike = exact.union(*(tags for each, tags in _registered().items() if word in each.split()))
    if len(exact) == 1 and word not in _ORDINARY_WORDS:
        # `Batak` is registered for a tiny language of Palawan, but millions speak Batak Toba.
        is_overshadowed = not any(map(_speakers, exact)) and max(map(_speakers, alike)) >= _MANY_SPEAKERS
        return alike if is_overshadowed else exact
    usual = _whole_name(name, "en") or _whole_name(name, "und")
    contested = any(_speakers(tag) > _speakers(usual) for tag in alike if umbrella(tag) != usual)
    if len(alike) > 1 and (contested or (exact and not (usual in exact and _speakers(usual)))):
        return alike
    return {usual} if usual else set()


@cache
def _registered() -> dict[str, set[str]]:
    """The codes for each name in the registry, with and without its detail in brackets."""
    codes = defaultdict(set)
    for entry in parse_registry():
        is_current = "Deprecated" not in entry and entry.get("Scope") != "collection"
        if entry.get("Type") == "language" and is_current:
            for name in map(str.casefold, entry["Description"]):
                codes[name].add(entry["Subtag"])
                codes[name.partition(" (")[0]].add(entry["Subtag"])
    return codes


def widely_named(word: str) -> str | None:
    """The language with many speakers whose English name this is, such as Ga."""
    tag = name_to_code("language", word, "en")
    known = _speakers(tag) >= _MANY_SPEAKERS / 10
    return str(tag) if known and langcodes.Language.get(tag).language_name("en") == word else None


def _speakers(tag: str) -> int:
    return int(LANGUAGE_SPEAKING_POPULATION.get(tag, 0))


def _whole_name(name: str, written_in: str) -> str:
    """`name_to_code` would also match a name's first letters, and read `english_translation` as English."""
    tags = _load_trie(data_filename(f"trie/{written_in}/name_to_language.marisa")).get(normalize_name(name))
    return tags[0].decode() if tags and name.casefold() not in _ORDINARY_WORDS else ""
