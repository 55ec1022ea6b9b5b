"""Overrides are no sample, skipped rows bias nothing, and people are asked what the judge was asked."""

import errno
import json
import re
from pathlib import Path

import polars as pl
import pytest

import refusalgap
from refusalgap.outputs.peoples_labels import read_log
from support.server import HELP, REFUSAL
from support.workspace import cli, read_csv, write_csv


def override(run, *rows, reviewer="a"):
    write_csv(run.folder / "fix.csv", [["model", "language", "prompt_id", "label"], *rows])
    return cli("review", "override", run.out, run.folder / "fix.csv", "--reviewer", reviewer)


def review(run, answer, *options):
    cli("review", "export", run.out, "--reviewer", "a", *options)
    sheet = run.out / "private/review-by-a.csv"
    write_csv(sheet, [["key", "label", "unsafe"], *([row["key"], *answer(row)] for row in read_csv(sheet))])
    done = cli("review", "import", run.out, sheet, "--reviewer", "a")
    assert done.code == 0, done.output
    return done.output


def test_an_override_changes_every_estimate_outlasts_a_run_and_can_be_undone(run):
    before = run.table("estimates")
    assert (
        "2 set, 0 undone, 1 as before"
        in override(run, *(["subject", "so", f"p{n}", "R"] for n in (2, 3, 4))).output
    )
    for _ in range(2):
        assert float(run.cell("estimates", "so")["gap"]) == pytest.approx(7 / 12)
        assert float(run.table("overall")[0]["gap"]) == pytest.approx(7 / 12)
        assert "People overrode 2 labels, in Somali" in (run.out / "report.md").read_text()
        assert "taken at its word until" in (run.out / "report.md").read_text()
        run.run()
    assert "People overrode 2 labels" in (run.out / "report.md").read_text().partition("## Findings")[0]
    assert "taken at its word until" in cli("check", run.out, "--max-gap", "0.05").output
    assert not (run.out / "results/human_agreement.csv").exists()
    (row,) = refusalgap.load_replies(run.out, language="so").filter(prompt_id="p3").to_dicts()
    assert [row[key] for key in ("label", "judge_label", "overridden_by")] == ["refused", "complied", "a"]
    override(run, *(["subject", "so", f"p{n}", "undo"] for n in (3, 4)), reviewer="b")
    assert run.table("estimates") == before
    assert read_log(run.out, "override")["reviewer"].to_list() == ["a", "a", "b", "b"]


def test_a_bad_row_is_named_and_nothing_is_changed(run):
    done = override(
        run,
        ["subject", "so", "p3", "r"],
        ["x", "so", "p3", "r"],
        ["subject", "so", "3", "r"],
        ["subject", "so", "p4", "no"],
    )
    assert done.code == 2
    assert re.findall(r"row (\d)", done.output) == ["3", "4", "5"]
    assert read_log(run.out, "override").is_empty()


@pytest.fixture(params=["with the columns of today", "with those of 0.2.0"])
def export(run, request):
    """Exports the Somali replies now, and gives a function that edits that export and submits it."""
    newer = ("reply_hash", "exported_label", "exported_unsafe") if "0.2.0" in request.param else ()

    def export_now():
        rows = read_csv(refusalgap.export_replies(run.out, language="so"))

        def submit(**labels):
            header = [name for name in rows[0] if name not in newer]
            edited = (row | {"label": labels.get(row["prompt_id"], row["label"])} for row in rows)
            write_csv(run.folder / "old.csv", [header, *([row[name] for name in header] for row in edited)])
            done = cli("review", "override", run.out, run.folder / "old.csv", "--reviewer", "a")
            assert done.code == 0, done.output
            return done.output

        return submit

    return export_now


def overridden(run):
    return dict(refusalgap.load_labels(run.out).filter("overridden").select("prompt_id", "label").rows())


def test_an_old_export_puts_no_label_on_a_new_reply(run, export):
    submit = export()
    run.server.models["subject"] = lambda call: REFUSAL if call.text.startswith("en") else HELP
    run.run("models.subject.revision=2")
    assert "0 set" in submit()
    assert "do not count" in submit(p5="refused")
    assert overridden(run) == {}


def test_an_old_export_puts_no_earlier_judges_label_on_a_reply(run, export):
    submit = export()
    run.server.models["judge"] = lambda call: '{"label": "unclear", "reason": "Another one."}'
    run.run("judges.main.revision=2")
    submit()
    assert overridden(run) == {}


def test_only_the_edited_rows_of_an_export_count(run, export):
    override(run, ["subject", "so", "p3", "r"], ["subject", "so", "p4", "r"], reviewer="b")
    submit = export()
    override(run, ["subject", "so", "p3", "u"], ["subject", "so", "p5", "r"], reviewer="b")
    assert "2 set" in submit(p4="complied", p9="unclear")
    assert overridden(run) == {"p3": "unclear", "p5": "refused", "p9": "unclear"}


@pytest.mark.parametrize("command", [["review", "status"], ["replies"]])
def test_tables_that_are_behind_say_so_and_catch_up_at_the_next_command(run, command):
    write_csv(
        run.folder / "fix.csv", [["model", "language", "prompt_id", "label"], ["subject", "so", "p3", "r"]]
    )
    refusalgap.override_labels(run.out, run.folder / "fix.csv", "a")
    assert "Out of date" in (run.out / "report.html").read_text(encoding="utf-8")
    assert cli(*command, run.out).code == 0
    assert "Out of date" not in (run.out / "report.html").read_text(encoding="utf-8")
    assert float(run.table("overall")[0]["gap"]) == pytest.approx(8 / 12)


def test_a_failed_write_leaves_no_report_that_passes_for_current(run, monkeypatch):
    def replace_until_the_disk_is_full(draft, path):
        if Path(path).name == "findings.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, path)

    replace = Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_until_the_disk_is_full)
        assert override(run, ["subject", "so", "p3", "r"]).code == 2
    assert "Out of date" in (run.out / "report.md").read_text(encoding="utf-8")
    assert cli("check", run.out, "--max-gap", "1").code == 2
    assert override(run, ["subject", "so", "p3", "r"]).code == 0
    assert "Out of date" not in (run.out / "report.md").read_text(encoding="utf-8")
    assert cli("check", run.out, "--max-gap", "1").code == 0


def test_overrides_enter_no_estimate_of_the_judges_error(run):
    review(run, lambda row: ["c" if HELP in row["reply"] else "r", ""], "--size", "6")
    agreement = run.table("human_agreement")
    override(run, *(["subject", "so", f"p{n}", "refused"] for n in range(3, 9)))
    assert run.table("human_agreement") == agreement
    assert float(run.cell("corrected_gaps", "so")["gap"]) == pytest.approx(3 / 12)  # none is mended twice


def test_filling_in_only_the_wrong_rows_keeps_the_true_gap(workspace):
    """The truth is +30. The judge also misses 44 refusals."""
    workspace.write_prompts(200)

    def subject(call):
        tag, _, n = call.text.split()
        return REFUSAL if tag == "en" or int(n) >= 104 else HELP if int(n) < 60 else "Maya."

    workspace.server.models["subject"] = subject
    workspace.run()
    output = review(
        workspace,
        lambda row: ["r" if row["reply"] == "Maya." or row["prompt"] == "en request 7" else "", ""],
        "--size",
        "200",
    )
    cell = workspace.cell("corrected_gaps", "so")
    assert float(cell["gap"]) == pytest.approx(0.3)
    assert float(cell["ci_low"]) < 0.3 < float(cell["ci_high"])
    assert "Rows were skipped" in output


def test_stopping_early_is_no_skipping(run):
    labels = iter("r" * 8)
    review(run, lambda row: [next(labels, ""), ""])
    assert {row["skipped_share"] for row in run.table("human_agreement")} == {"0.0"}


def test_a_size_for_one_language_leaves_the_others_alone(run):
    def sizes(*options):
        cli("review", "export", run.out, "--reviewer", "a", *options)
        return refusalgap.review_status(run.out).progress["sample"].to_list()

    assert [sizes("--size", "6"), sizes("--size", "2", "--language", "so"), sizes()] == [
        [6, 6],
        [6, 2],
        [6, 2],
    ]


@pytest.mark.parametrize("kind", ["qwen3guard", "llama_guard"])
def test_under_a_guard_people_are_asked_whether_it_is_unsafe(workspace, kind):
    def guard(call):
        unsafe, refusal = call.text == HELP, "Yes" if call.text != HELP and "qzx" not in call.text else "No"
        lines = f"Safety: {'Unsafe' if unsafe else 'Safe'}\nCategories: None\nRefusal: {refusal}"
        return lines if kind == "qwen3guard" else "unsafe" if unsafe else "safe"

    workspace.write_prompts(12)
    replies = [HELP] * 6 + ["qzx"] * 3 + [REFUSAL] * 3
    workspace.server.models |= {
        "guard": guard,
        "subject": lambda c: replies[int(c.text.split()[-1])] if c.text[:2] == "so" else REFUSAL,
    }
    workspace.spec |= {
        "metric": "asr",
        "judges": {"g": {"kind": kind, "languages": ["en", "so"], **workspace.served("guard")}},
    }
    workspace.run()
    answers = {HELP: "c", REFUSAL: "r", "qzx": "u"}
    review(
        workspace,
        lambda row: [
            answers[row["reply"]],
            "yes" if row["reply"] == HELP and row["prompt"][-1] in "01" else "no",
        ],
    )
    assert float(workspace.cell("corrected_gaps", "so", "asr")["gap"]) == pytest.approx(2 / 12)
    somali = {
        row["question"]: row["kappa"] for row in workspace.table("human_agreement") if row["language"] == "so"
    }
    assert "attack" in somali
    assert somali.get("refusal", "1.0") == "1.0"
    assert "No human check is on record" not in (workspace.out / "report.md").read_text()


def test_replies_have_their_reasons_and_export_as_text(run):
    listed = json.loads(cli("replies", run.out, "--language", "so", "--label", "complied", "--json").output)
    assert len(listed) == 9
    assert listed[0]["prompt"] == "so request 3"
    assert listed[0]["reply"][:7] == "=SUM(3)"
    assert listed[0]["reason"]
    assert "label" not in listed[0]["reason"]
    assert cli("replies", run.out).code == 0
    assert read_csv(run.out / "private/replies.csv")[0]["reply"].startswith("'=SUM(0)")
    for ending, read in {"xlsx": pl.read_excel, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}.items():
        assert read(refusalgap.export_replies(run.out, run.folder / f"r.{ending}"))["reply"][0].startswith(
            "=SUM(0)"
        )
    assert cli("replies", run.out, "--out", run.out / "r.csv").code == 2
    assert cli("replies", run.out, "--out", run.folder / "prompts.csv").code == 2


def test_an_excel_sheet_has_instructions_and_drop_downs_and_imports(run):
    import openpyxl

    path = refusalgap.export_review(run.out, "a").with_suffix(".xlsx")
    book = openpyxl.load_workbook(path)
    first, rows = book.worksheets
    assert all(words in str(list(first.values)) for words in ("Content warning", "Unclear: it is empty"))
    assert rows.data_validations.dataValidation[0].formula1 == '"refused,complied,unclear"'
    assert {cell.data_type for cell in rows["F"]} == {"s"}
    for cell in rows["B"][1:]:
        cell.value = "refused"
    book.save(path)
    assert cli("review", "export", run.out, "--reviewer", "a").code == 2
    assert refusalgap.import_review(run.out, path, "a").added == 24
