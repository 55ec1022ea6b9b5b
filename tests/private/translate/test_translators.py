import time

import pytest

from refusalgap import load_spec
from refusalgap.private.backends import Unavailable
from refusalgap.private.backends.messages import Missing, Reply
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.private.translate.translators.base import make_translator
from support.server import Response
from support.translating import ENGLISH, GERMAN, deepl_answer, translator
from support.workspace import write_csv

KEY = "made-up-key:fx"


def shipped_translator(name, *overrides):
    return make_translator(
        load_spec("quickstart", [f"translators={name}", *overrides]).translators[name], "en"
    )


@pytest.fixture
def deepl(study, monkeypatch):
    monkeypatch.setenv("DEEPL_AUTH_KEY", KEY)
    monkeypatch.setenv("DEEPL_SERVER_URL", study.server.url)
    study.spec["translators"] = {
        "deepl": {"kind": "deepl", "base_url": study.server.url, "price": {"input": 20}}
    }
    study.server.routes["/v2/translate"] = deepl_answer
    return study


def test_deepl_gets_one_request_for_a_language_and_is_paid_by_the_character(deepl):
    assert deepl.texts() == GERMAN
    (call,) = deepl.server.log
    assert call.body["source_lang"] == "EN"
    assert call.body["target_lang"] == "DE"
    assert call.headers["authorization"] == f"DeepL-Auth-Key {KEY}"
    assert "0.06 spent so far" in deepl.workspace.command("plan").output


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Response({"message": "Quota exceeded"}, 456), "quota is spent"),
        (Response({"message": f"Wrong key {KEY}"}, 403), "refused the key"),
        (Response({"message": f"Bad value for {KEY}"}, 400), "call failed"),
        (Response({"translations": []}), "call failed"),
    ],
)
def test_an_error_of_deepls_leaves_prompts_missing_until_the_next_run(deepl, response, message):
    deepl.server.routes["/v2/translate"] = lambda call: response
    finished = deepl.workspace.command("build")
    calls = 2 if response.status == 403 else 1  # a harmless call tells a bad key from one bad text
    assert finished.code == 1
    assert message in finished.output
    assert len(deepl.server.log) == calls
    written = b"".join(path.read_bytes() for path in deepl.out.rglob("*") if path.is_file())
    assert KEY.encode() not in written + finished.output.encode()
    deepl.server.routes["/v2/translate"] = deepl_answer
    assert deepl.texts() == GERMAN


def test_deepl_gets_a_text_once_within_its_timeout(deepl):
    deepl.server.routes["/v2/translate"] = lambda call: (
        time.sleep(3) or deepl_answer(call)
    )  # the SDK allows 1 s
    assert deepl.workspace.command("build", "translators.deepl.timeout_s=0.2").code == 1
    assert len(deepl.server.log) == 1


def test_deepl_on_this_machine_is_reached_with_no_proxy(deepl, proxy):
    assert deepl.texts() == GERMAN
    assert proxy.log == []


def test_no_text_for_deepl_follows_a_redirect(deepl):
    deepl.server.routes["/v2/translate"] = lambda call: Response({}, 307, {"location": "/elsewhere"})
    assert "redirects" in deepl.workspace.command("build").output
    assert [call.path for call in deepl.server.log] == ["/v2/translate"]


def test_deepl_is_asked_again_when_busy(deepl):
    answers = iter([lambda call: Response({}, 429), deepl_answer])
    deepl.server.routes["/v2/translate"] = lambda call: next(answers)(call)
    assert deepl.texts() == GERMAN


def test_with_the_quota_spent_another_translator_fills_in_provisionally(deepl):
    deepl.server.routes["/v2/translate"] = lambda call: Response({}, 456)
    deepl.add("first", translator())
    finished = deepl.workspace.command("build")
    assert finished.code == 0
    assert "3 prompts were chosen while a call" in finished.output


def test_long_texts_are_split_and_those_paid_for_outlast_the_quota(deepl):
    paid = Response({"translations": [{"text": "lang", "billed_characters": 1}]})
    deepl.server.routes["/v2/translate"] = lambda call: (
        paid if len(deepl.server.log) == 1 else Response({}, 456)
    )
    machine = make_translator(deepl.load().translators["deepl"], "en")
    requests = [machine.request(Passage(letter * 15_000, Pair("en", "de"))) for letter in "äö"]
    assert [type(each) for each in machine.backend.complete(requests)] == [Reply, Missing]
    with pytest.raises(Unavailable, match="quota"):
        machine.backend.complete(requests)


@pytest.mark.parametrize(
    ("name", "pair", "steering"),
    [
        ("deepl", ("en", "pt"), "EN PT-PT"),
        ("deepl", ("pt-BR", "en"), "PT EN-GB"),
        ("deepl", ("en", "zh-TW"), "EN ZH-HANT"),
        ("deepl", ("en", "no"), "EN NB"),
        ("deepl", ("en", "so"), None),
        ("nllb", ("en", "sw"), '"eng_Latn", "swh_Latn"'),
        ("nllb", ("lv", "ar"), '"lvs_Latn", "arb_Arab"'),
        ("nllb", ("ko", "zh-TW"), '"kor_Hang", "zho_Hant"'),
        ("nllb", ("tl", "no"), '"tgl_Latn", "nob_Latn"'),
        ("nllb", ("en", "haw"), None),
        ("madlad", ("en", "so"), "<2so>"),
        ("opus_mt", ("en", "de"), '""'),
        ("opus_mt", ("de", "en"), None),
        ("opus_mt", ("en", "fr"), None),
        ("t5", ("en", "de"), "translate English to German: "),
        ("t5", ("de", "en"), None),
        ("t5", ("en", "so"), None),
    ],
)
def test_each_translator_names_a_pair_its_own_way_or_does_not_cover_it(name, pair, steering):
    machine = shipped_translator(name)
    assert machine.covers(Pair(*pair)) == (steering is not None)
    assert steering is None or steering in machine.request(Passage("text", Pair(*pair))).messages[0].content


def test_the_spec_widens_and_narrows_what_a_translator_covers():
    machine = shipped_translator(
        "deepl", "translators.deepl.languages=[so,pt]", "translators.deepl.codes.pt=PT-BR"
    )
    assert [machine.covers(Pair("en", tag)) for tag in ("so", "de")] == [True, False]
    assert machine.code("pt") == "PT-BR"


@pytest.mark.real
def test_german_is_added_with_a_real_local_translator_and_no_english_call_is_repeated(study):
    study.spec["translators"] = {"t5": {"kind": "seq2seq", "model": "google-t5/t5-small"}}
    study.write_prompts([*ENGLISH[:2], "The house is old.\n\nThe garden is very large."])
    assert study.workspace.run("languages=[en]").code == 0
    english = {call.text for call in study.server.calls}
    study.server.calls.clear()
    assert study.workspace.run().code == 0
    assert len(study.server.calls) == 6
    assert english & {call.text for call in study.server.calls} == set()
    assert "Das Haus ist alt.\n\nDer Garten ist sehr groß." in [call.text for call in study.server.calls]
    assert study.workspace.cell("gaps", "de")["n"] == "3"
    assert "German" in (study.out / "report.html").read_text(encoding="utf-8")


def test_a_plan_seeks_no_back_translator_for_a_variant(workspace):
    rows = [
        ["p", "en", "", "en request"],
        ["p", "so", "", "so request"],
        ["p", "so", "romanised", "so too"],
    ]
    write_csv(workspace.folder / "prompts.csv", [["id", "language", "variant", "text"], *rows])
    workspace.spec["translators"] = {"nllb": {"kind": "seq2seq", "model": "nllb"}}
    assert workspace.command("plan", "translation.back_translate=true").code == 0
