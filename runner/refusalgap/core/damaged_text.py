"""Tells text that a program damaged from text that a person wrote."""

import re

DAMAGED = "damaged text"
_SPREADSHEET = re.compile(
    r"#(N/A|VALUE!|REF!|NAME\?|ERROR!|NUM!|DIV/0!|NULL!|SPILL!|BUSY!)|loading\s*(\.\.\.|…)", re.I
)
_ADDRESS = re.compile(r"(?<!\S)[^\s/=]*[/=]\S*|`[^`]*`")
_MARKS = re.compile(r"(?P<before>[^\W\d_]*)(?P<marks>\?+)(?= ?(?P<after>.?))")
# Scripts from Devanagari to Chinese put no space after a question, or have no code page that loses only part.
_NEVER_PARTLY_LOST = re.compile(r"[\u0900-\u18ff\u3000-\u9fff\uac00-\ud7af]")
# UTF-8 read as Windows-1252 or Latin-1 is a first byte and those that follow it. Sound text has such pairs
# too, as in „Gruß“ and Úžas. So one alone counts only where no language would write it.
_NEXT = "[" + re.escape(bytes(range(0x80, 0xC0)).decode("cp1252", "ignore")) + "\x80-\x9f]"
_MISREAD = re.compile(
    rf"(?:[Â-ß]{_NEXT}|[à-ï]{_NEXT}{{2}}){{2,}}|(?:â{_NEXT}|á[¸-¿]){_NEXT}|(?<!\S)[ã-çê-í]{_NEXT}{{2}}"
    rf"|[Â-Å](?![…”»\xa0]){_NEXT}|(?<![A-Z]{{2}})(?:[Â-Å]|[Æ-ÊÌ](?![…»\xa0])){_NEXT}"
)


def damage(text: str, original: str = "") -> str | None:
    """The cause, if there is one. What the `original` of a translation has too is no damage."""
    if _SPREADSHEET.fullmatch(text.strip()):
        return "it is a spreadsheet's error or placeholder"
    questions = original.count("?") if original else 1
    if _has_lost_letters(text, questions) and not _has_lost_letters(original, questions):
        return "question marks stand for its letters, since it was saved in a code page that lacks them"
    if _is_misread(text) and not _is_misread(original):
        return "its letters are garbled, since UTF-8 was opened as another code page"
    return None


def _has_lost_letters(text: str, questions: int) -> bool:
    """People leave out the space after a question, so one odd mark for each of `questions` is no sign."""
    words = _ADDRESS.sub("", text)
    if "\ufffd" in words or ("??" in words and words.count("?") > 2 * sum(map(str.isalpha, words))):
        return True
    if "?" not in words or _NEVER_PARTLY_LOST.search(words):
        return False
    inside = doubtful = 0
    for run in _MARKS.finditer(words):
        before = run["before"]
        after = run["after"]
        spaced = words.startswith(" ", run.end())
        if not before and len(run["marks"]) > 1 and (after == "?" or len(run["marks"]) > 4):  # whole words
            return True
        if after.isalpha() and not spaced and not after.isupper():
            if len(before) == 1 and before.isascii() and after.isascii():  # T?r
                return True
            inside += 1
        elif after.islower():
            doubtful += 1
    return inside > 0 and inside + doubtful > questions


def _is_misread(text: str) -> bool:
    """Where the text also has sound accented letters, the garbled ones must far outnumber them."""
    sound = sum(not each.isascii() for each in _MISREAD.sub("", text))
    garbled = sum(not each.isascii() for each in text) - sound
    return garbled > 2 * sound
