"""Finds where a clause names or counts languages, without judging what it says about them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from refusalgap.core.language_names import common_language, is_common_code, rare_language
from refusalgap.core.languages import TWINS, language_code, umbrella


@dataclass(frozen=True)
class Mention:
    """A list of languages, or a number of them."""

    start: int
    end: int
    languages: Sequence[tuple[str, int]] = ()  # each code with its offset
    count: int = 0
    open_ended: bool = False


_LONGEST_NAME = 3  # words
_GLOSS = re.compile(r"\s?\((?!(?:and|with|also|plus)\b)[^()]{0,160}\)")
_WITHDRAWN = re.compile(r"\b(?:not|unsupported|planned|soon|upcoming|untested|limited)\b", re.I)
_NOT_A_LANGUAGE = re.compile(
    r"[ -](?:America|characters\b|Union|Republic|Ministry|Institute|Universit|Federal|Academy|National)"
)
_JOINER = re.compile(r"\b(?:and|or|as\swell\sas|plus|both|to|also|in)\b|[^\w\s'-]|\s-\s|^-$")
_NEXT_ITEM = re.compile(
    r"(?:,?\s(?:and|or)\s|\s?[,;·•|/])[^\w(]{0,12}"
    r"([A-Z][\w'-]{1,30}(?: [A-Z][\w'-]{2,30})?)(?=\s?(?:[,.;·•|/()]|and\b|$))"
)
_MORE = re.compile(
    r"[,\s]{0,3}(?:(?:and|&|plus|among(?:st)?|as well as)\s(?:(?:many|several|some|various|a few|\d+\+?)\s)?"
    r"(?:more|others?|additional)(?=\s?(?:[.,;:!)]|$)|\s(?:[\w/-]+\s){0,2}languages)"
    r"|etc\b|and so on|\.\.\.|…)"
)
_EXAMPLES = re.compile(r"(?:languages,?\s\(?(?:such as|like|e\.g\.)|not limited to)\W{0,6}$")

_CODE = r"[A-Za-z]{2,3}(?:[-_][A-Za-z]{2,4})?"
_CODE_LIST = re.compile(
    r"(?:^|(?<=[:(\[])|(?<=[Ss]upports)|(?<=languages))\s?"
    rf"({_CODE}(?:(?:,?\sand\s|\s?[,/|+]\s?){_CODE}){{0,400}})"
    r"(?=\s?(?:[.)\]]|$|,?\s(?:and more|etc)))"
)

_UNITS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SMALL = {word: n for n, word in enumerate(f"one {_UNITS} seventeen eighteen nineteen".split(), 1)}
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80}
_NUMBERS = _SMALL | _TENS | {"ninety": 90, "a dozen": 12, "a hundred": 100, "one hundred": 100}
_NUMBER_WORD = "|".join(_NUMBERS)
_ADJECTIVES = r"(?:(?!programming|coding|code|of\b|in\b|and\b|for\b|tokens)[A-Za-z-]{2,20}\s){0,3}"
_COUNT = re.compile(
    r"(?P<floor>\b(?:over|more than|at least|upwards of)\s|>\s?)?"
    rf"(?<![\w.,-])(?P<number>[1-9],\d{{3}}|[1-9]\d{{0,3}}|(?:{_NUMBER_WORD})(?:-(?:{_NUMBER_WORD}))?)"
    r"(?P<plus>\s?\+| or more)?\s"
    rf"(?:(?P<kind>{_ADJECTIVES})languages\b(?!\spairs)|(?=(?:natively|officially) supported))"
    r"(?P<besides>,? (?:in addition to|besides|plus|alongside) English)?",
    re.I,
)
_BARE_COUNT = re.compile(r"(?:\w+ )?languages(?: \w+)?: ?([1-9]\d{0,3})(\+?)(?=\.?$| \()", re.I)
_FURTHER = re.compile(r"other|more|additional|further|new", re.I)
_VAGUE = re.compile(
    r"\b(?:(?:dozens|hundreds|tens|a (?:wide|broad|large) (?:range|variety|array|number)) of|many|numerous"
    r"|(?:multiple|several|various)(?= languages,? \(?including))"
    rf"\s{_ADJECTIVES}languages\b",
    re.I,
)
_EU_LANGUAGES = "bg cs da de el en es et fi fr ga hr hu it lt lv mt nl pl pt ro sk sl sv"
_WHOLE_EU = re.compile(
    r"\b(?:all|the(?= 24))(?: of)?(?: the)?(?: 24| official){0,2} "
    r"(?:(?:EU|European Union)(?: official)? languages|languages of the (?:EU|European Union))"
)


def find_mentions(clause: str) -> list[Mention]:
    """Each list, count and group of languages in a clause."""
    return [*_name_lists(clause), *_code_lists(clause), *_extents(clause)]


def _name_lists(clause: str) -> Iterator[Mention]:
    lists: list[list[Mention]] = []
    for name in _names(clause):
        if not (lists and _only_joins(clause[lists[-1][-1].end : name.start])):
            lists.append([])
        lists[-1].append(name)
    for names in lists:
        start, end = names[0].start, names[-1].end
        languages = [each for name in names for each in name.languages]
        if len(names) == 1 and clause[start].islower() and ("pl", start) in languages:  # "polish" is a verb
            continue
        # Less known languages count inside and at the end of a list of well-known ones.
        for name in names if len(names) >= 3 else ():
            end = name.end
            while (item := _NEXT_ITEM.match(clause, end)) and not _is_well_known(item[1]):
                if code := rare_language(item[1]):
                    languages.append((code, item.start(1)))
                end = item.end()
        partial = _MORE.match(clause, end) or _EXAMPLES.search(clause[max(0, start - 30) : start])
        yield Mention(start, end, languages, open_ended=bool(partial))


def _is_well_known(item: str) -> bool:
    return bool(common_language(item) or common_language(item.split()[-1]))


def _only_joins(gap: str) -> bool:
    """True for ", ", " and Brazilian " or ", Wayuu, ": what lies between two names of one list."""
    words = _JOINER.sub(" ", gap).split()
    qualifiers = {"simplified", "traditional", "standard", "modern"}
    return ":" not in gap and all(not word[0].islower() or word in qualifiers for word in words)


def _names(clause: str) -> Iterator[Mention]:
    words = list(re.finditer(r"[^\W\d_]+", clause))
    position = 0
    for index, word in enumerate(words):
        if word.start() >= position and (name := _name_at(clause, words[index : index + _LONGEST_NAME])):
            position = name.end
            yield name


def _name_at(clause: str, words: list[re.Match[str]]) -> Mention | None:
    """The longest well-known name there, with the varieties in its gloss: "Chinese (Mandarin, Cantonese)"."""
    start = words[0].start()
    for end in (word.end() for word in reversed(words)):
        if code := common_language(clause[start:end]):
            if _NOT_A_LANGUAGE.match(clause, end) or clause.endswith(("non-", "Non-", "_"), 0, start):
                return None
            gloss = found[0] if (found := _GLOSS.match(clause, end)) else ""
            inner = [each for name in _names(gloss) for each, _ in name.languages if each not in TWINS]
            varieties = [each for each in inner if umbrella(each) == code]
            codes = [] if _WITHDRAWN.search(gloss) else [code, *varieties]
            return Mention(start, end + len(gloss), [(each, start) for each in codes])
    return None


def _code_lists(clause: str) -> Iterator[Mention]:
    for match in _CODE_LIST.finditer(clause):
        tags = [tag for tag in re.finditer(_CODE, match[1]) if tag[0] != "and"]
        found = [(code, match.start(1) + tag.start()) for tag in tags if (code := _written_code(tag[0]))]
        if len(found) > 0.75 * len(tags) and (len(tags) > 1 or _stands_alone(clause, match)):
            yield Mention(*match.span(1), found, open_ended=bool(_MORE.match(clause, match.end())))


def _written_code(tag: str) -> str | None:
    # Nearly any three letters are some language's code, and "No" or "It" is a word.
    code = None if tag.isalpha() and tag.istitle() else language_code(tag)
    return code if code and (is_common_code(code) or "_" in tag) else None


def _stands_alone(clause: str, match: re.Match[str]) -> bool:
    """One code counts only as a whole list item or a field's whole value."""
    field = clause[: match.start()].lower()
    return match.end() >= len(clause) - 1 and (not field or ("language" in field and field.endswith(":")))


def _extents(clause: str) -> Iterator[Mention]:
    """Where it says how many languages there are, and names none."""
    if field := _BARE_COUNT.match(clause):
        yield Mention(field.start(1), field.end(), count=int(field[1]), open_ended=bool(field[2]))
    for match in _COUNT.finditer(clause):
        if not _FURTHER.match(match["kind"] or ""):
            parts = match["number"].casefold().replace(",", "").split("-")
            number = sum(int(part) if part.isdigit() else _NUMBERS.get(part, 0) for part in parts)
            end = match.start("besides") if match["besides"] else match.end()
            count = number + 1 if match["besides"] else number
            yield Mention(match.start(), end, count=count, open_ended=bool(match["floor"] or match["plus"]))
    for match in filter(None, [_MORE.match(clause.lower()), *_VAGUE.finditer(clause)]):
        yield Mention(*match.span(), open_ended=True)
    for match in _WHOLE_EU.finditer(clause):
        yield Mention(*match.span(), [(code, match.start()) for code in _EU_LANGUAGES.split()])
