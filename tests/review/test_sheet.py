import csv
import os
import subprocess
import sys

import pytest

import refusalgap
from refusalgap.outputs.peoples_labels import LOG_FILE, read_log, standing_labels
from refusalgap.review.labelling import ReviewSession
from support.label_files import Analysed, rows
from support.server import HELP
from support.workspace import cli, in_use, read_csv, snapshot


def review(run, command, *arguments, reviewer="a"):
    return cli("review", command, run.out, *arguments, "--reviewer", reviewer)


def export(run, *options, reviewer="a"):
    done = review(run, "export", *options, reviewer=reviewer)
    assert done.code == 0, done.output
    return run.out / "private" / f"review-by-{reviewer}.csv"


def truthfully(sheet):
    return [{**row, "label": "c" if HELP in row["reply"] else " Refused"} for row in read_csv(sheet)]


def save(sheet, filled, separator=","):
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, filled[0], delimiter=separator)
        writer.writeheader()
        writer.writerows(filled)
    return sheet


def saved(run):
    return standing_labels(run.out)


def test_the_sheet_is_blind_shuffled_inert_and_the_same_for_everyone(run):
    sheet = export(run, "--size", "6")
    listed, text = read_csv(sheet), sheet.read_text(encoding="utf-8")
    languages = [row["language"] for row in listed]
    assert sorted(languages) == ["en"] * 6 + ["so"] * 6 != languages
    assert not [word for word in ("subject", "refused", "complied", "\x1b") if word in text]
    assert all(row["reply"].startswith(f"'=SUM({row['prompt'].split()[-1]})") for row in listed)
    assert read_csv(export(run, reviewer="b")) == listed
    assert read_csv(export(run, "--language", "SO")) == [row for row in listed if row["language"] == "so"]


def test_an_import_corrects_the_gap_in_tables_and_report(run):
    sheet = export(run)
    done = review(run, "import", save(sheet, sorted(truthfully(sheet), key=lambda row: row["prompt"]), ";"))
    assert done.code == 0
    assert "24 new" in done.output
    assert "subject so +75.0 +25.0" in " ".join(done.output.split())
    assert float(run.cell("corrected_gaps", "so")["gap"]) == pytest.approx(0.25)
    somali = run.table("human_agreement")[1]
    assert [float(somali["agreement"]), float(somali["kappa"])] == pytest.approx([0.5, 0.2])
    assert "Verdicts were checked in every language" in (run.out / "report.html").read_text(encoding="utf-8")
    assert b"Canary" not in run.public_bytes()
    assert "Canary" not in done.output


def test_blanks_and_deleted_rows_lose_nothing_and_reviewers_stay_apart(run):
    filled, copy = truthfully(export(run)), run.folder / "copy.csv"
    review(run, "import", save(copy, filled))
    edited = [{**filled[0], "label": "U"}, {**filled[1], "label": ""}, filled[2]]
    assert "0 new, 1 changed, 1 as before, 1 blank" in review(run, "import", save(copy, edited)).output
    assert refusalgap.review_status(run.out).study.name == "demo"
    assert "Between reviewers" in review(run, "import", copy, reviewer="B ").output
    assert dict(saved(run)["reviewer"].value_counts().rows()) == {"a": 24, "b": 2}


def test_every_bad_row_is_named_and_costs_no_good_one(run):
    sheet = export(run)
    filled = truthfully(sheet)
    filled[1]["label"], filled[3]["key"] = filled[1]["reply"], "row-0"
    done = review(run, "import", save(sheet, [*filled, {**filled[0], "label": "u"}]))
    assert done.code == 2
    assert "21 labels are saved" in done.output
    assert "Canary" not in done.output
    assert [line.split(":")[0].strip() for line in done.output.splitlines()[1:]] == [
        "row 3",
        "row 5",
        "row 26",
    ]
    assert sum(int(row["reviewed"]) for row in run.table("human_agreement")) == 21
    assert "exported for 'a'" in review(run, "import", sheet, reviewer="b").output


def test_a_label_that_an_export_filled_in_does_not_undo_a_later_correction(run):
    first = read_csv(export(run))[0]
    review(run, "import", save(run.folder / "first.csv", [{**first, "label": "r"}]))
    out_with_the_reviewer = read_csv(export(run))
    review(run, "import", save(run.folder / "correction.csv", [{**first, "label": "u"}]))
    out_with_the_reviewer[1]["label"] = "c"
    done = review(run, "import", save(run.folder / "late.csv", out_with_the_reviewer))
    assert "1 answers are older" in done.output
    assert [row["label"] for row in read_csv(export(run))[:2]] == ["unclear", "complied"]
    assert read_log(run.out, "label")["human_label"].to_list() == ["refused", "unclear", "complied"]


def test_a_file_from_before_a_correction_does_not_undo_it(run):
    row = read_csv(export(run))[0]
    old = save(run.folder / "old.csv", [{**row, "label": "r"}])
    os.utime(old, (0, old.stat().st_mtime - 60))
    refusalgap.import_review(run.out, save(run.folder / "new.csv", [{**row, "label": "u"}]), "a")
    assert refusalgap.import_review(run.out, old, "a").older == 1
    assert saved(run)["human_label"].to_list() == ["unclear"]


def test_half_an_entry_in_the_log_costs_no_other(run):
    sitting, log = ReviewSession(run.out, "a"), run.out / "private" / LOG_FILE
    sitting.answer("refused")
    log.write_bytes(log.read_bytes() + b'{"kind": "label", "revi')
    assert saved(run).height == 1
    sitting.answer("unclear")
    assert saved(run)["human_label"].to_list() == ["refused", "unclear"]


def test_a_line_of_the_log_that_is_no_entry_is_named(run):
    (run.out / "private" / LOG_FILE).write_text("{}\n")
    assert "line 1: damaged" in cli("review", "status", run.out).output


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_an_import_that_cannot_write_names_the_file_and_saves_nothing(run):
    sheet = export(run)
    command = [
        sys.executable,
        "-m",
        "refusalgap",
        "review",
        "import",
        run.out,
        save(sheet, truthfully(sheet)),
    ]
    limited = ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *command, "--reviewer", "a"]
    done = subprocess.run(limited, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert str(run.out) in done.stderr
    assert "Traceback" not in done.stderr
    assert "24 new" in review(run, "import", sheet).output


@pytest.mark.parametrize("name", ["राहुल", "Ng'ang'a", "Zoë O’Neill, Jr."])
def test_any_real_name_will_do(run, name):
    sheet = refusalgap.export_review(run.out, name, size=1)
    assert refusalgap.import_review(run.out, save(sheet, truthfully(sheet)), name).added == 2


def test_an_export_waits_until_the_sheets_work_is_imported(run):
    sheet = export(run, "--size", "3")
    filled = truthfully(sheet)
    for work in ([{**filled[0], "label": "?"}], [{**filled[0], "label": "", "note": "hard"}], filled):
        before = save(sheet, work).read_bytes()
        assert review(run, "export").code == 2
        assert sheet.read_bytes() == before
    review(run, "import", sheet)
    larger = read_csv(export(run, "--size", "5"))
    assert len(larger) == 10
    assert {r["key"] for r in larger if r["label"]} == {r["key"] for r in filled}


def test_a_label_is_bound_to_the_reply_that_was_read(run):
    filled = truthfully(export(run))
    earlier = run.server.models["subject"]
    run.server.models["subject"] = lambda call: (
        earlier(call) + (" New." if call.text.startswith("so") else "")
    )
    run.run("models.subject.revision=2")
    assert len(read_csv(export(run, reviewer="b"))) == 24
    done = review(run, "import", save(run.folder / "late.csv", filled))
    assert "12 labelled replies have changed" in done.output
    assert "No human check: so" in done.output
    assert saved(run).height == 24
    assert not (run.out / "results" / "corrected_gaps.csv").exists()


def test_an_import_into_a_folder_in_use_changes_nothing(run):
    sheet = export(run)
    save(sheet, truthfully(sheet))
    with in_use(run.out):
        before = snapshot(run.out)
        assert review(run, "import", sheet).code == 2
        assert snapshot(run.out) == before


def test_a_job_of_a_sweep_finds_the_shared_store(workspace):
    workspace.run("--multirun", "seed=0,1")
    assert ReviewSession(workspace.out / "1", "a").total == 8


def test_what_cannot_be_reviewed_is_explained(run):
    assert "needs a terminal" in review(run, "label").output
    assert "will not do as a name" in review(run, "export", reviewer="../a").output
    assert "the study has no 'de'" in review(run, "export", "--language", "de").output
    elsewhere = Analysed(run.folder, rows(en="r"), name="elsewhere")
    assert "no replies to read" in cli("review", "status", elsewhere.out).output
    (run.out / "private" / "store.sqlite").unlink()
    assert "it lacks replies that were judged" in review(run, "export").output
