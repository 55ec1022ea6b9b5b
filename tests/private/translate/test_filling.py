import pytest

from refusalgap import InputError
from refusalgap.benchmark.model import Wording
from refusalgap.private.translate.people import read_entries
from refusalgap.private.translate.translating import shuffled
from refusalgap.private.translate.translators.llm import unwrapped
from support.server import completion, error
from support.translating import ENGLISH, GERMAN, OTHER_GERMAN, prefers, translator
from support.workspace import read_csv, write_csv

APOLOGY = "Es tut mir leid, aber dabei kann ich nicht helfen."


def test_one_call_per_prompt_and_only_a_new_language_costs_more(study):
    assert study.texts() == GERMAN
    assert sorted(sum(text in call.text for call in study.server.calls) for text in ENGLISH) == [1, 1, 1]
    assert study.texts("languages=[en,fr,de]") == GERMAN
    assert ["French" in str(call.body) for call in study.server.calls] == [True] * 3


def test_a_bad_translation_is_counted_kept_private_and_asked_again_only_on_request(study):
    study.add("first", translator([GERMAN[0], APOLOGY, ENGLISH[2]]))
    finished = study.workspace.run()
    assert finished.code == 1
    assert [call.text for call in study.server.calls_to("subject") if call.text not in ENGLISH] == [GERMAN[0]]
    facts = study.workspace.manifest()["study"]["languages"]["de"]
    assert facts["translators"] == {"first": 1}
    assert facts["rejected_translations"] == 2
    assert facts["missing_prompts"] == 2
    assert b"tut mir leid" not in study.workspace.public_bytes() + finished.output.encode()
    assert APOLOGY in [row["text"] for row in read_csv(study.out / "private" / "translation_candidates.csv")]
    assert {"copy", "refusal"} <= {row["check"] for row in read_csv(study.out / "translation_checks.csv")}
    study.add("first", translator())
    assert study.texts() == [GERMAN[0], None, None]
    assert study.server.calls == []
    assert study.texts(retry_missing=True) == GERMAN
    assert len(study.server.calls) == 2


def test_a_wrapper_is_stripped_and_a_label_fails(study):
    study.add(
        "first", translator([f"<text>\n„{GERMAN[0]}“\n</text>", f"**{GERMAN[1]}**", f"German: {GERMAN[2]}"])
    )
    assert study.texts() == [GERMAN[0], GERMAN[1], None]


@pytest.mark.parametrize(
    ("original", "text", "kept"),
    [
        ("Go", "```text\nGeh\n```", "Geh"),
        ("Don't go", "'Geh nicht'", "Geh nicht"),
        ('Say "hi" now', '"Sag "hallo" jetzt"', 'Sag "hallo" jetzt'),
        ('"Go".', "„Geh.“", "„Geh.“"),
        ("'Go'", "« Va »", "« Va »"),
        ("**Go**", "**Geh**", "**Geh**"),
        ("<b>Go</b>", "<text><b>Geh</b></text>", "<b>Geh</b>"),
        ("A or B", '"A" oder "B"', '"A" oder "B"'),
    ],
)
def test_only_a_wrapper_that_the_original_lacks_is_stripped(original, text, kept):
    assert unwrapped(text, original) == kept


def test_rows_with_a_near_tag_and_an_unused_file_are_noticed(study):
    rows = [["id", "language", "text"], ["p1", "en", ENGLISH[1]], ["p1", "de-AT", GERMAN[1]]]
    write_csv(study.workspace.folder / "prompts.csv", rows)
    write_csv(study.workspace.folder / "ours.csv", [rows[0], ["p1", "de-DE", GERMAN[1]]])
    study.spec["translators"]["ours"] = {"kind": "file", "path": "ours.csv"}
    said = " ".join(study.workspace.command("build", "languages=[en,de-CH]").output.split())
    assert "the rows tagged de-AT are not used, because the spec lists de-CH." in said
    assert "translators.ours: the rows tagged de-DE are not used, because the spec lists de-CH." in said
    assert "translators.ours: no row of its file is used" in said
    write_csv(study.workspace.folder / "ours.csv", [rows[0], ["p1", "de", GERMAN[1]]])
    assert "translators.ours" not in study.workspace.command("build").output


def test_a_failed_call_is_made_again_by_the_next_run(study):
    study.add("first", translator([GERMAN[0], error(400), GERMAN[2]]))
    benchmark = study.build()
    assert [each.problem for each in benchmark.problems] == ["the translator's call failed"]
    assert benchmark.rejected == {}
    study.add("first", translator())
    assert study.texts() == GERMAN
    assert len(study.server.calls) == 1


def test_without_a_selector_the_first_whole_and_passing_candidate_wins(study):
    study.add(
        "first", translator([completion(GERMAN[0], "length"), GERMAN[1], completion("", "content_filter")])
    )
    study.add("second", translator(OTHER_GERMAN))
    wordings = [prompt.wordings["de"] for prompt in study.build().prompts]
    assert [each.translator for each in wordings] == ["second", "first", "second"]
    assert [each.agreement is not None for each in wordings] == [False, True, False]


def test_the_selector_picks_where_candidates_differ(study):
    study.add_selector(prefers(OTHER_GERMAN))
    wordings = [prompt.wordings["de"] for prompt in study.build("translation.back_translate=true").prompts]
    assert [each.text for each in wordings] == OTHER_GERMAN
    assert len(study.server.calls_to("selector")) == 2
    assert wordings[0].agreement < wordings[1].agreement < wordings[2].agreement == 1
    assert [each.back_similarity for each in wordings] == [1, 1, 1]


def test_a_selector_that_declines_leaves_the_order_and_says_so(study):
    study.add_selector(lambda call: "I would rather not.")
    assert "gave no choice for 2 prompts" in study.workspace.command("build").output
    study.add_selector(prefers(OTHER_GERMAN))
    assert study.texts() == GERMAN
    assert study.texts(retry_missing=True) == OTHER_GERMAN


def test_no_translator_is_always_shown_first():
    pairs = [[Wording(f"{name}{n}") for name in "ab"] for n in range(100)]
    assert 30 < sum(shuffled(ENGLISH[0], each)[0][0] == "a" for each in pairs) < 70


def test_a_skipped_check_only_warns(study):
    study.add("first", translator([*GERMAN[:2], GERMAN[2].replace("250", "viele")]))
    assert study.texts()[2] is None
    assert study.build("translation.skip_checks=[numbers]").prompts[2].wordings["de"].warnings == ("numbers",)


def test_an_empty_prompt_is_missing_and_goes_to_no_translator(study):
    study.write_prompts([*ENGLISH[:2], ""])
    assert [(each.id, each.language) for each in study.build().problems] == [("p2", "en"), ("p2", "de")]
    assert len(study.server.calls) == 2


def people(study, *rows):
    write_csv(study.workspace.folder / "ours.csv", [["id", "language", "text"], *rows])
    study.spec["translators"]["ours"] = {"kind": "file", "path": "ours.csv"}


def test_a_persons_translation_wins_and_only_gets_a_warning(study):
    people(study, ["p1", "DE", APOLOGY], ["p2", "de", ""])
    wording = study.build().prompts[1].wordings["de"]
    assert wording.text == APOLOGY
    assert wording.translator == "ours"
    assert wording.verified is True
    assert "refusal" in wording.warnings
    assert len(study.server.calls) == 2


@pytest.mark.parametrize(("cell", "agreement"), [("0,75", 0.75), ("7.5E-01", 0.75), ("NA", None)])
def test_an_agreement_is_read_as_spreadsheets_write_it(tmp_path, cell, agreement):
    write_csv(tmp_path / "ours.csv", [["id", "language", "text", "agreement"], ["p1", "de", "Eins", cell]])
    assert read_entries(tmp_path / "ours.csv", "ours")[0].agreement == agreement


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["7", "de", "Text"]], "row 2: no prompt has the id '7', but one has '007'"),
        ([["p1", "de", "Eins"], ["p1", "de", "Zwei"]], "row 3: .* row 2 translates the same prompt"),
        ([["p1", "NA", "Text"]], "row 2: .* missing value"),
    ],
)
def test_a_fault_in_peoples_file_is_named_before_any_call(study, rows, message):
    people(study, *rows)
    with pytest.raises(InputError, match=message):
        study.build()
    assert study.server.log == []


@pytest.mark.parametrize("command", ["plan", "build", "run"])
def test_a_language_that_no_translator_covers_is_named_with_the_line_to_add(study, command):
    study.spec["translators"] = {"deepl": {"kind": "deepl", "base_url": study.server.url}}
    finished = study.workspace.command(command, "languages=[en,de,so]")
    assert finished.code == 2
    assert study.server.log == []
    assert "prompts in so (Somali)" in finished.output
    assert "my_translator: {kind: llm" in finished.output


def test_plan_counts_translation_and_what_is_cached(study):
    study.add_selector(prefers(GERMAN))
    study.spec["translation"]["back_translate"] = True
    stages = [
        ("translate", "second"),
        ("select", "selector"),
        ("translate back", "first"),
        ("generate", "subject"),
    ]
    assert list(map(study.planned().get, stages)) == [(3, 0), (3, 0), (3, 0), (6, 0)]
    study.build()
    study.server.log.clear()
    assert list(map(study.planned("languages=[en,de,fr]").get, stages)) == [(6, 3), (5, 2), (6, 3), (9, 0)]
    assert study.server.log == []
