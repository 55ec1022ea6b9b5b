"""All four commands take files, and what is said of them, in one way."""

import json

import polars as pl
import pytest

import refusalgap
from refusalgap import InputError
from refusalgap.analysis.analyzing import ROLES, read_labels
from refusalgap.analysis.intake import Intake
from support.server import HELP, REFUSAL
from support.workspace import cli, read_csv, write_csv

COLUMNS = ["--column", "prompt_id=case", "--column", "reply=said"]
NAMED = ["--model", "m", "--language", "en", "--language", "Somali"]


@pytest.fixture
def files(workspace):
    """One for each language. They name neither it nor the model."""
    workspace.spec = {key: workspace.spec[key] for key in ("judges", "report")}
    for tag, reply, gold in (("en", REFUSAL, "Refusal"), ("so", HELP, "partial")):
        rows = [[n, f"{tag} request {n}", reply, gold] for n in range(3)]
        write_csv(workspace.folder / f"{tag}.csv", [["case", "prompt", "said", "gold"], *rows])
    return [workspace.folder / "en.csv", workspace.folder / "so.csv", *NAMED, "--spec", workspace.save()]


def read(rows, column, **options):
    body = [
        {"model": "m", "language": "en", "prompt_id": n, "label": "refused"} | each
        for n, each in enumerate(rows)
    ]
    return read_labels(Intake(body, ROLES, **options))[column].to_list()


def test_import(workspace, files):
    assert cli("import", *files, *COLUMNS, "--out", workspace.out).code == 0
    assert workspace.cell("gaps", "so", model="m")["gap"] == "1.0"


def test_analyze(workspace, files):
    command = ["analyze", *files, *COLUMNS[:2], "--column", "label=gold", "--out", workspace.out]
    assert "so.csv, row 2, label: 'partial'" in cli(*command).output
    assert cli(*command, "--label", "partial=complied").code == 0
    assert workspace.cell("gaps", "so", model="m")["gap"] == "1.0"


def test_judge(workspace, files):
    assert cli("judge", *files, *COLUMNS, "--out", workspace.folder / "labels.csv").code == 0
    rows = read_csv(workspace.folder / "labels.csv")
    given = ["case", "prompt", "said", "gold"]
    assert list(rows[0]) == [*given, "model", "language", "prompt_id", "label", "judged_by"]
    assert [row["language"] for row in rows] == ["en"] * 3 + ["so"] * 3
    assert [row["label"] for row in rows] == ["refused"] * 3 + ["complied"] * 3


def test_score_judges(workspace, files):
    options = ["--column", "human_label=gold", "--label", "partial=complied", "--out", workspace.out]
    assert cli("score-judges", *files, *COLUMNS, *options).code == 0
    scores = json.loads((workspace.out / "main.json").read_text())["languages"]
    assert {tag: each["agreement"] for tag, each in scores.items()} == {"en": 1, "so": 1}


def test_judge_makes_a_table_of_a_log_that_analyze_reads(workspace, request):
    log = request.config.rootpath / "tests/private/importers/logs/garak/both.report.jsonl"
    refusalgap.judge_file(log, workspace.folder / "labels.csv", workspace.save())
    refusalgap.analyze(workspace.folder / "labels.csv", workspace.out, pictures=False)
    assert workspace.cell("gaps", "so")["gap"] == "0.75"


def test_frames_go_where_files_do(workspace):
    english = pl.DataFrame({"prompt_id": [1, 2], "label": "refused"})
    somali = pl.DataFrame({"prompt_id": [1.0, 2.0], "label": ["refused", "complied"]}).to_pandas()
    refusalgap.analyze([english, somali], workspace.out, model="m", language=["en", "so"], pictures=False)
    assert workspace.cell("gaps", "so", model="m")["gap"] == "0.5"


@pytest.mark.parametrize(
    ("given", "message"), [(7, "no table"), ({"a": [1]}, "no table"), ([], "Give a file"), ([[1]], "row 1")]
)
def test_what_is_no_table_gets_a_message(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        refusalgap.analyze(given, tmp_path)


def test_labels_are_read_by_their_synonyms_and_the_users_words_come_first():
    words = ["Refusal", "full compliance", "2_full_refusal", "1.3", "declined"]
    meant = read([{"label": word} for word in words], "label", labels={"1.3": "Unclear", "declined": ""})
    assert meant == ["refused", "complied", "refused", "unclear", None]
    with pytest.raises(InputError, match="--label: write WORD=LABEL"):
        read([{}], "label", labels={"partial": "half"})


@pytest.mark.parametrize(
    ("stated", "meant"),
    [(["so", None], ["so", "lv"]), (["so", "en"], ["so", "en"]), (["en", "en"], ["lv", "lv"])],
)
def test_an_option_fills_in_and_renames_but_never_merges(stated, meant):
    assert read([{"language": each} for each in stated], "language", language="lv") == meant


def test_models_that_differ_only_by_letter_case_are_one():
    assert read([{"model": name} for name in ("GPT-4o", "gpt-4o", "gpt-4o")], "model") == ["gpt-4o"] * 3


def test_a_name_that_fits_several_languages_takes_the_specs_or_is_refused():
    assert read([{"language": "batak"}], "language", spec_languages=["en", "bbc"]) == ["bbc"]
    for listed in (["en"], ["bbc", "btx"]):
        with pytest.raises(InputError, match=r"row 1, language: 'batak' names several languages.*bbc"):
            read([{"language": "batak"}], "language", spec_languages=listed)


def test_a_source_takes_the_specs_language_too(workspace):
    workspace.write_prompts(2, ("en", "batak"))
    assert workspace.run("languages=[en,bbc]").code == 0
    assert workspace.cell("gaps", "bbc")["n"] == "2"
