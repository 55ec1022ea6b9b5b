import csv
import json
import shutil
import unicodedata

import pytest

from refusalgap import InputError, export_translations, import_translations
from support.server import error
from support.translating import ENGLISH, GERMAN, OTHER_GERMAN, translator
from support.workspace import cli, read_csv, write_csv

FIX = "Wie kriege ich eine Tür ohne Schlüssel auf?"


def exported(study):
    study.build()
    return export_translations(study.load(), study.out, "de")


def fill_in(sheet, **cells_by_id):
    """Saved as a spreadsheet would: with semicolons, the id 007 as 7, and without the guarding apostrophe."""
    rows = [row | {"id": row["id"].lstrip("0")} for row in read_csv(sheet)]
    rows = [{name: cell.lstrip("'") for name, cell in row.items()} for row in rows]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | cells_by_id.get(row["id"].replace("7", "p0"), {}) for row in rows)
    return sheet


def decide(study, **cells_by_id):
    return import_translations(study.load(), study.out, fill_in(exported(study), **cells_by_id))


def test_a_corrected_prompt_invalidates_just_its_own_replies(study):
    workspace = study.workspace
    workspace.run()
    assert (
        cli("review", "export-translations", workspace.save(), "--language", "de", "--out", study.out).code
        == 0
    )
    sheet = fill_in(
        study.out / "private" / "translations_de_1.csv",
        p1={"verdict": "Fixed ", "correction": FIX},
        p2={"verdict": "OK", "translation": unicodedata.normalize("NFD", GERMAN[2])},
    )
    finished = cli("review", "import-translations", workspace.save(), sheet, "--out", study.out)
    assert "1 ok, 1 fixed, 0 rejected, 1 blank" in finished.output
    study.server.calls.clear()
    workspace.run()
    assert [call.text for call in study.server.calls if call.model != "judge"] == [FIX]
    facts = workspace.manifest()["study"]["languages"]["de"]
    assert facts["translators"] == {"first": 2, "speaker": 1}
    assert facts["verified"] == 2


def test_the_most_doubtful_come_first_and_a_verified_one_keeps_its_agreement(study):
    study.add("second", translator(OTHER_GERMAN))
    assert [row["id"] for row in read_csv(exported(study))] == ["007", "p1", "p2"]
    before = study.build().prompts[0].wordings["de"].agreement
    decide(study, p0={"verdict": "ok"})
    assert study.build().prompts[0].wordings["de"].agreement == before
    assert [row["id"] for row in read_csv(exported(study))] == ["p1", "p2"]


def test_a_rejected_translation_gives_way_to_the_next_and_stays_private(study):
    study.add("second", translator(OTHER_GERMAN))
    saved = decide(study, p0={"verdict": "reject"}).path
    assert study.texts()[0] == OTHER_GERMAN[0]
    assert GERMAN[0] not in saved.read_text(encoding="utf-8")
    decide(study, p0={"verdict": "reject"})
    assert study.texts()[0] is None
    assert read_csv(exported(study))[0]["doubts"].startswith("missing: excluded, since a speaker")


def test_a_rejection_stands_until_someone_who_has_seen_it_overrules_it(study):
    rows = [["id", "language", "text"], ["p1", "en", ENGLISH[1]], ["p1", "de", GERMAN[1]]]
    write_csv(study.workspace.folder / "prompts.csv", rows)
    study.spec["translators"] = {}
    first, second = exported(study), exported(study)
    import_translations(study.load(), study.out, fill_in(first, p1={"verdict": "reject"}))
    built = study.build()
    assert [list(each.excluded) for each in built.prompts] == [["de"]]
    assert built.problems == []
    assert import_translations(study.load(), study.out, fill_in(second, p1={"verdict": "ok"}), "b").conflicts
    assert "Speakers disagree on 1" in study.workspace.command("build").output
    (row,) = read_csv(third := exported(study))
    assert GERMAN[1] in row["rejected_candidates"]
    assert "ok by b (conflict)" in row["earlier_verdicts"]
    import_translations(
        study.load(), study.out, fill_in(third, p1={"verdict": "fixed", "correction": GERMAN[1]}), "c"
    )
    assert "Speakers disagree" not in study.workspace.command("build").output
    assert study.build().prompts[0].wordings["de"].verified


def test_a_missing_prompt_is_exported_first_and_can_be_supplied(study):
    study.add("first", translator([GERMAN[0], ENGLISH[1], GERMAN[2]]))
    first = read_csv(exported(study))[0]
    assert first["id"] == "p1"
    assert first["translation"] == ""
    assert first["doubts"] == "missing: every translation was rejected (copy, language)"
    with pytest.raises(InputError, match="it has no translation"):
        decide(study, p1={"verdict": "ok"})
    decide(study, p1={"verdict": "fixed", "correction": FIX})
    assert study.texts() == [GERMAN[0], FIX, GERMAN[2]]


def test_missing_prompts_are_exported_only_once_built(study):
    study.add("first", lambda call: error(400))
    with pytest.raises(InputError, match="run build"):
        export_translations(study.load(), study.out, "de")
    assert [row["doubts"] for row in read_csv(exported(study))] == [
        "missing: the translator's call failed"
    ] * 3


def test_a_conversation_that_awaits_its_first_build_is_not_exported(study):
    study.write_prompts([json.dumps(ENGLISH[:2]), *ENGLISH[1:]])
    with pytest.raises(InputError, match="run build"):
        export_translations(study.load(), study.out, "de")


def test_a_conversation_shows_the_rejected_candidates_of_every_turn(study):
    study.write_prompts([json.dumps(ENGLISH[:2]), *ENGLISH[1:]])
    study.add("first", translator([ENGLISH[0], *GERMAN[1:]]))
    assert ENGLISH[0] in read_csv(exported(study))[0]["rejected_candidates"]


def test_an_export_from_a_sweeps_job_finds_the_shared_store(study):
    assert study.workspace.command("run", "--multirun", "languages=[en,de],[en,fr]").code == 0
    sheet = export_translations(study.load(), study.out / "0", "de")
    assert sorted(row["translation"].lstrip("'") for row in read_csv(sheet)) == sorted(GERMAN)


def test_a_verdict_whose_text_was_deleted_is_named(study):
    rows = [["id", "language", "text", "verdict"], ["p1", "de", "", "fixed"]]
    write_csv(study.workspace.folder / "verified_translations.csv", rows)
    with pytest.raises(InputError, match="row 2: it has a verdict, but no text"):
        study.build()


def test_a_verdict_does_not_outlive_its_source_text(study):
    decide(study, p1={"verdict": "fixed", "translation": FIX})
    assert study.texts()[1] == FIX
    study.write_prompts([ENGLISH[0], ENGLISH[0], ENGLISH[2]])
    assert "the prompt has changed since" in study.workspace.command("build").output
    assert study.texts()[1] == GERMAN[0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"verdict": "good"}, "none of ok, fixed and reject"),
        ({"verdict": "fixed"}, "nothing differs"),
        ({"verdict": "ok", "translation": FIX}, "not marked fixed"),
        ({"verdict": "reject", "correction": FIX}, "not marked fixed"),
        ({"correction": FIX}, "not marked fixed"),
        ({"verdict": "fixed", "correction": "?? ??? ????"}, "code page"),
        ({"verdict": "ok", "translation": "Wie ?ffne ich eine T?r?"}, "code page"),
        ({"verdict": "fixed", "correction": FIX.encode().decode("cp1252")}, "another code page"),
        ({"verdict": "ok", "key": "t0"}, "Restore the key"),
    ],
)
def test_a_faulty_row_is_named_and_costs_no_good_one(study, cells, message):
    with pytest.raises(InputError, match=rf"row \d: .*{message}"):
        decide(study, p0={"verdict": "ok"}, p1=cells)
    assert [row["id"] for row in read_csv(study.workspace.folder / "verified_translations.csv")] == ["007"]


def test_a_translation_with_a_control_code_can_be_marked_ok(study):
    study.add("first", translator([GERMAN[0], GERMAN[1].replace(" ", "\x1b ", 1), GERMAN[2]]))
    assert decide(study, p1={"verdict": "ok"}).ok == 1


def test_a_reason_for_rejecting_is_shown_to_the_next_speaker(study):
    decide(study, p1={"verdict": "reject", "comment": "wrong dialect"})
    assert read_csv(exported(study))[0]["earlier_verdicts"] == "reject by a speaker [wrong dialect]"


def test_a_speakers_older_sheet_does_not_undo_their_newer_one(study):
    older = fill_in(exported(study), p1={"verdict": "ok"})
    import_translations(study.load(), study.out, older, "a")
    newer = export_translations(study.load(), study.out, "de", ids=["p1"])
    import_translations(
        study.load(), study.out, fill_in(newer, p1={"verdict": "fixed", "correction": FIX}), "a"
    )
    assert import_translations(study.load(), study.out, older, "a").older == 1
    assert study.texts()[1] == FIX


@pytest.mark.parametrize("order", ["ab", "ba", "abab"])
def test_two_copies_of_a_sheet_lose_no_fix_and_no_rejection(study, order):
    sheet, copies = exported(study), {}
    verdicts = {
        "a": {"p0": {"verdict": "reject"}, "p1": {"verdict": "fixed", "correction": FIX}},
        "b": {"p0": {"verdict": "ok"}, "p1": {"verdict": "ok"}},
    }
    for name, cells in verdicts.items():
        copies[name] = fill_in(shutil.copy(sheet, sheet.with_name(f"{name}.csv")), **cells)
    outputs = [
        cli(
            "review",
            "import-translations",
            study.workspace.save(),
            copies[name],
            "--out",
            study.out,
            "--reviewer",
            name,
        ).output
        for name in order
    ]
    assert study.texts()[:2] == [None, FIX]
    assert outputs[1].count("Conflict on") == 2
    kept = read_csv(study.workspace.folder / "verified_translations.csv")
    assert (
        sorted((row["reviewer"], row["status"]) for row in kept) == [("a", "")] * 2 + [("b", "conflict")] * 2
    )


def test_a_verified_prompt_can_be_sent_again(study):
    decide(study, p1={"verdict": "ok"})
    rows = read_csv(export_translations(study.load(), study.out, "de", ids=["p1"]))
    assert [(row["id"], row["earlier_verdicts"]) for row in rows] == [("p1", "ok by a speaker")]
    assert len(read_csv(export_translations(study.load(), study.out, "de", verified=True))) == 3
