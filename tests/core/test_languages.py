import json

import langcodes
import pytest

from refusalgap.core.files import PACKAGE
from refusalgap.core.languages import covers, normalise, standing_for
from refusalgap.errors import InputError

MEANT = {
    "en": "English|ENGLISH|eng_Latn|eng|En",
    "sw": "Kiswahili|swahili|swh|swa|swh_Latn",
    "zh-Hant": "zho_Hant|Chinese (Traditional)|Traditional Chinese|chinese_traditional|cmn-hant",
    "ar": "arb_Arab|arb",
    "he": "iw|heb",
    "jv": "jw",
    "ko": "kor_Hang",
    "lv": "lvs_Latn|latvies\u030cu",
    "pt-BR": "pt_br|Portuguese (Brazil)",
    "ga": "GA|Irish",
    "sr-Latn": "srp_Latn",
    "tl": "tgl|Tagalog",
    "gag": "Gagauz|gagauz",  # more people speak Balkan Gagauz Turkish
    "meu": "Motu",
    "laj": "Lango (Uganda)",
    "toi": "Tonga (Zambia)",
}


@pytest.mark.parametrize("tag", MEANT)
def test_every_spelling_gives_the_language_meant(tag):
    assert {normalise(each) for each in [tag, *MEANT[tag].split("|")]} == {tag}


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("NA", "missing value"),
        ("NaN", "missing value"),
        ("Ga", "gaa or ga"),
        ("batak", "names several languages"),
        ("Luri", "names several languages"),
        ("Buru", "names several languages"),
        ("Ndebele", r"nd \(North Ndebele\), nr"),
        ("English is nice", "not a BCP"),
        ("english_translation", "not a BCP"),
        ("Hindustan", "not a BCP"),
    ],
)
def test_what_is_ambiguous_gets_a_message(written, said):
    with pytest.raises(ValueError, match=said):
        normalise(written)


def test_a_long_cell_is_not_quoted():
    with pytest.raises(ValueError, match=r"^a text of 60 characters"):
        normalise("a secret reply, " * 3 + "in a column.")


def test_a_variety_stands_in_only_where_it_is_the_one_candidate():
    found = ["en-US", "fil", "zh-TW", "sr-Latn", "pt"]
    assert standing_for(found, ["en", "tl", "zh-Hant", "sr", "pt-BR"]) == {
        "en-US": "en",
        "fil": "tl",
        "zh-TW": "zh-Hant",
    }
    assert covers(["tl"], "fil")
    with pytest.raises(InputError, match="pt-BR and pt-PT"):
        standing_for(["pt-BR", "pt-PT"], ["pt"])


def test_the_copy_of_common_names_is_true_to_langcodes():
    copied = json.loads((PACKAGE / "core/common_languages.json").read_bytes())
    assert copied["so"] == "Somali"
    assert copied == {tag: langcodes.Language.get(tag).display_name() for tag in copied}
