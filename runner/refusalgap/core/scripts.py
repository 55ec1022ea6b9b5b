"""Whether a text is written in its language's script."""

import re
import unicodedata

from refusalgap.core.chat import turns_of
from refusalgap.core.languages import language_name, script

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
    asked = unicodedata.normalize("NFKC", turns_of(prompt)[-1].content)
    if is_other_script(asked, reference):
        name = language_name(reference)
        raise ValueError(f"it names no language, and its prompt is not in the script of {name}. {fix}")
