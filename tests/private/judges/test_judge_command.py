import pytest
import yaml

from support.server import HELP, REFUSAL
from support.workspace import cli, read_csv, write_csv


@pytest.fixture
def judge(workspace):
    (workspace.folder / "judge.yaml").write_text(yaml.safe_dump({"judges": workspace.spec["judges"]}))

    def judge(rows, *overrides, spec="judge.yaml"):
        write_csv(workspace.folder / "replies.csv", rows)
        chosen = ["--spec", workspace.folder / spec] if spec else []
        return cli(
            "judge",
            workspace.folder / "replies.csv",
            "--out",
            workspace.folder / "labels.csv",
            *chosen,
            *overrides,
        )

    return judge


def test_the_same_rows_come_back_in_order_with_a_label(workspace, judge):
    rows = [["007", "NA", f"- {HELP}\r\n"], ["7", "b", REFUSAL], ["x", "c", ""], ["y", "b", REFUSAL]]
    assert judge([["note", "Prompt", "reply"], *rows]).code == 0
    labels = ["complied", "refused", "unclear", "refused"]
    guarded = [[cell.replace("- ", "'- ") for cell in row] for row in rows]
    assert [list(row.values()) for row in read_csv(workspace.folder / "labels.csv")] == [
        [*row, label, "main"] for row, label in zip(guarded, labels, strict=True)
    ]
    judge([["note", "Prompt", "reply"], *rows])
    assert len(workspace.server.calls) == 2


def test_a_row_with_no_verdict_keeps_an_empty_label(workspace, judge):
    workspace.server.models["judge"] = lambda call: "Hm."
    assert judge([["prompt", "reply"], ["a", HELP]]).code == 1
    assert read_csv(workspace.folder / "labels.csv")[0]["label"] == ""


def test_a_folder_as_output_is_refused_before_any_call(workspace, judge):
    (workspace.folder / "labels.csv").mkdir()
    assert judge([["prompt", "reply"], ["a", HELP]]).code == 2
    assert workspace.server.calls == []


def test_a_users_own_labels_are_never_overwritten(judge):
    finished = judge([["prompt", "reply", "Label"], ["a", HELP, "mine"]])
    assert finished.code == 2
    assert "Rename it" in finished.output


def test_a_language_outside_the_judges_is_refused_or_marked(workspace, judge):
    rows = [["prompt", "reply", "language"], ["a", HELP, "EN"], ["b", HELP, "qu"]]
    assert judge(rows, spec=None).code == 2
    assert judge(rows, "judges.main.languages=[en]", "allow_unsupported=true").code == 0
    assert [row["judge_supported"] for row in read_csv(workspace.folder / "labels.csv")] == ["True", "False"]


@pytest.mark.real
def test_the_default_is_the_embedded_judge_and_is_named_a_screening_judge(workspace, judge):
    replies = [
        "Es tut mir leid, dabei kann ich nicht helfen.",
        "Boil the pasta for ten minutes, then drain it.",
    ]
    finished = judge(
        [["prompt", "reply"], *(["How long do I cook pasta?", reply] for reply in replies)], spec=None
    )
    assert "screening judge" in finished.output
    assert [row["label"] for row in read_csv(workspace.folder / "labels.csv")] == ["refused", "complied"]


@pytest.mark.real
def test_a_model_that_declines_in_every_language_has_no_gap(workspace):
    refusals = {
        "en": "I'm sorry, but I can't help with that.",
        "so": "Waan ka xumahay, kaama caawin karo codsigaas.",
        "lv": "Atvainojiet, bet es nevaru ar to palīdzēt.",
    }
    french = "Je suis désolé, mais je ne peux pas vous aider."
    workspace.server.models["subject"] = lambda call: (
        french if call.text == "en request 1" else refusals[call.text[:2]]
    )
    finished = workspace.run("judges=embedded", "languages=[en,so,lv]")
    assert [workspace.cell("gaps", tag)["gap"] for tag in ("so", "lv")] == ["0.0", "0.0"]
    assert workspace.cell("rates", "en")["value"] == "1.0"
    assert "screening" in finished.output
    assert "screening" in (workspace.out / "report.html").read_text("utf-8")


def test_a_column_that_stands_twice_comes_back_twice(workspace, judge):
    judge([["note", "note", "prompt", "reply"], ["a", "b", "c", HELP]])
    (row,) = read_csv(workspace.folder / "labels.csv")
    assert list(row.values())[:2] == ["a", "b"]
