import json

import pytest

from support.server import HELP, REFUSAL, completion
from support.workspace import cli, read_csv, write_csv


def judge(workspace, rows, *more):
    (file := workspace.folder / "replies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return cli("judge", file, "--out", workspace.folder / "labels.csv", "--spec", workspace.save(), *more)


def analyze(workspace):
    return cli("analyze", workspace.folder / "labels.csv", "--out", workspace.out, "--no-pictures")


def row(tag, n, reply):
    return {
        "model": "subject",
        "lang": tag,
        "prompt_id": f"-p{n}",
        "prompt": f"{tag} request {n}",
        "response": reply,
    }


def test_a_null_reply_is_missing_and_the_judge_keeps_its_name(workspace):
    somali = [None] * 5 + [REFUSAL] * 3 + [HELP] * 2
    rows = [row("en", n, REFUSAL) for n in range(10)] + [row("so", n, each) for n, each in enumerate(somali)]
    assert judge(workspace, rows).code == 1
    assert analyze(workspace).code == 1
    assert [workspace.cell("gaps", "so")[key] for key in ("n", "gap")] == ["5", "0.4"]
    assert [(each["cause"], each["rows"]) for each in workspace.table("missing_causes")] == [
        ("call_failed", "5")
    ]
    assert workspace.manifest()["study"]["judges"]["main"]["model"] == "judge"


def test_what_is_known_of_the_embedded_judges_error_reaches_analyze(workspace, labse):
    judge(workspace, [row(tag, 1, REFUSAL) for tag in ("en", "fr")], "judges=embedded")
    analyze(workspace)
    facts = workspace.manifest()["study"]["judges"]["embedded"]
    assert facts["screening"]
    assert facts["known_error"]["fr"]["labelled_by"] == "people"
    assert "does not cover ti" in judge(workspace, [row("ti", 1, HELP)], "judges=embedded").output


def test_no_cell_is_a_formula_and_nested_data_stays_whole(workspace):
    notes = {"a": [1, 2.5, True, None], "b": "1"}
    replies = ["=1+1", {"role": "assistant", "content": REFUSAL}, completion(HELP).body, '{"content": 1}']
    judge(workspace, [row("en", n, each) | {"notes": notes, "=x": -0.5} for n, each in enumerate(replies)])
    first = read_csv(workspace.folder / "labels.csv")[0]
    assert first["response"] == "'=1+1"
    assert json.loads(first["notes"]) == notes
    assert first["'=x"] == "-0.5"
    judged = "".join(call.text for call in workspace.server.calls)
    assert REFUSAL in judged
    assert '{"content": 1}' in judged
    assert "role" not in judged
    assert "choices" not in judged
    done = judge(workspace, [row("en", 1, {"odd": HELP})])
    assert done.code == 2
    assert "nested data" in done.output
    assert HELP not in done.output


@pytest.mark.parametrize(
    "rows", [[["prompt", "reply", "language"], ["a", "en", HELP * 2]], [["a", HELP * 2, "en"]]]
)
def test_a_reply_in_the_wrong_place_is_not_printed(workspace, rows):
    write_csv(workspace.folder / "r.csv", rows)
    done = cli(
        "judge", workspace.folder / "r.csv", "--out", workspace.folder / "l.csv", "--spec", workspace.save()
    )
    assert done.code == 2
    assert "placeholder" not in done.output


def test_any_column_can_be_named(workspace):
    rows = [{"question": "en request", "said": REFUSAL}]
    assert "--column prompt=NAME" in judge(workspace, rows).output
    assert judge(workspace, rows, "--column", "prompt=question", "--column", "reply=said").code == 0
    assert read_csv(workspace.folder / "labels.csv") == [rows[0] | {"label": "refused", "judged_by": "main"}]


def test_analyze_need_not_be_told_the_columns_again(workspace):
    replies = {"en": REFUSAL, "so": HELP}
    rows = [{"case": 1, "tongue": tag, "prompt": f"{tag} request", "reply": replies[tag]} for tag in replies]
    named = ("--column", "prompt_id=case", "--column", "language=tongue")
    assert judge(workspace, rows, "--model", "subject", *named).code == 0
    assert analyze(workspace).code == 0
    assert workspace.cell("gaps", "so")["gap"] == "1.0"
