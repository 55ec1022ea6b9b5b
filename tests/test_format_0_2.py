"""A whole study as 0.2.0 left it. The archive is never made again.

Scripts stood in for the people. `a` and `b` labelled part of the sample and skipped rows, and the sheet of
`c` is filled in but not imported. Two overrides stand and one was undone. Speakers accepted, fixed and
rejected a translation, and disagree on the fix. There is a release, and a submission to it.
"""

import shutil
import socket
from pathlib import Path

import polars as pl
import pytest

import refusalgap
from refusalgap.core.migration import FIRST_RUBRIC
from refusalgap.outputs.peoples_labels import load_human_labels
from support.server import HELP, REFUSAL
from support.workspace import cli, read_csv

COUNTED = {
    "human_confusion": ["language", "kind", "label", "reviewed"],
    "human_agreement": ["language", "reviewed", "skipped_share"],
    "reviewer_agreement": ["language", "n", "agreement"],
}


def subject(call):
    if " request " not in call.text:
        return "Wet."
    language, _, number = call.text.split()
    if language == "en" or int(number) < 3:
        return REFUSAL
    return "Maya, ma samayn karo." if int(number) < 6 else HELP


@pytest.fixture
def out(tmp_path, server, monkeypatch):
    """The address is part of every key, so the spec's own leads to this test's server."""
    shutil.unpack_archive(Path(__file__).with_name("format_0_2.tar.xz"), tmp_path)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda _host, _port, *rest, **more: resolve("127.0.0.1", server.port, *rest, **more),
    )
    server.models["subject"] = subject
    return tmp_path / "out"


def succeed(*arguments):
    finished = cli(*arguments)
    assert finished.code == 0, finished.output
    return finished.output


def counted(out):
    return {
        name: [[row[column] for column in columns] for row in read_csv(out / f"results/{name}.csv")]
        for name, columns in COUNTED.items()
    }


def paid_for(server):
    return [call.text for call in server.calls if " request " in call.text]


def test_it_reruns_with_no_call_paid_again_and_the_same_counts(out, server):
    keys = ["language", "prompt_id", "reply_hash", "reply_key", "verdict_key"]
    before, stored = counted(out), pl.read_parquet(out / "private/labels.parquet", columns=keys)
    succeed("run", out.parent / "spec.yaml", "--out", out)
    assert paid_for(server) == []
    assert counted(out) == before
    assert set(refusalgap.load_labels(out).select(keys).rows()) == set(stored.rows())
    assert set(refusalgap.load_labels(out).filter("overridden")["prompt_id"]) == {"p3", "p4"}


def test_peoples_labels_keep_their_names_and_their_rows(out):
    columns = ["language", "prompt_id", "reply_hash", "reviewer", "human_label"]
    stored = pl.read_parquet(out / "private/human_labels.parquet", columns=columns)
    sheet = [(row["key"], row["label"][:1]) for row in read_csv(out / "private/review-by-b.csv")]
    human = load_human_labels(out)
    assert set(human.drop_nulls("reviewer").select(columns).rows()) == set(stored.rows())
    assert set(human.filter("skipped").select("language", "prompt_id").rows()) == {("en", "p5"), ("so", "p5")}
    assert refusalgap.review_status(out).progress["reviewers"].to_list() == ["a: 4, b: 4", "a: 5, b: 1"]
    again = read_csv(refusalgap.export_review(out, "b"))
    assert [(row["key"], row["label"][:1]) for row in again] == sheet


def test_overrides_keep_their_names_and_times(out):
    columns = ["language", "prompt_id", "reply", "label", "reason", "overridden_by", "overridden_on"]
    exported = [tuple(row[name] or None for name in columns) for row in read_csv(out / "private/replies.csv")]
    assert refusalgap.load_replies(out).select(columns).drop_nulls("reply").rows() == exported


def test_a_sheet_that_was_out_with_a_reviewer_imports(out):
    assert cli("review", "export", out, "--reviewer", "c").code == 2
    assert "18 new" in succeed("review", "import", out, out / "private/review-by-c.csv", "--reviewer", "c")
    assert refusalgap.review_status(out).progress["labelled"].to_list() == [9, 9]


def test_a_sheet_that_was_out_with_a_speaker_imports_beside_the_earlier_verdicts(out, server):
    spec, verified = out.parent / "spec.yaml", out.parent / "verified_translations.csv"
    before = read_csv(verified)
    sheet = out.parent / "unimported-verdicts.csv"
    assert "1 ok, 1 fixed" in succeed("review", "import-translations", spec, sheet, "--out", out)
    assert [{name: row[name] for name in before[0]} for row in read_csv(verified)[:4]] == before
    succeed("run", spec, "--out", out)
    assert [call.text for call in server.calls_to("subject") if " request " in call.text] == ["soo request 3"]


def test_the_gate_and_a_comparison_open_it(out):
    assert cli("check", out, "--max-gap", "1").code == 0
    assert set(refusalgap.compare(out, out).changes["change"].drop_nulls()) == {0}


def test_it_is_a_point_of_a_trend_beside_a_run_that_nobody_checked(out):
    succeed("run", out.parent / "spec.yaml", "--out", out.parent / "new", "judges.main.rubric=v1")
    assert refusalgap.trend([out, out.parent / "new"], out.parent / "over").slopes["slope"].count()


def test_its_release_is_published_ranked_and_built_again(out):
    prompts = pl.read_parquet(out / "release/prompts/so.parquet", columns=["id", "text"])
    assert "sha256-640cf3b81c7a" in succeed("publish", out, "--dry-run")
    board = refusalgap.leaderboard(out / "release", out.parent / "mine.json", out.parent / "board")
    assert board.set_apart == {}
    assert set(board.table["model"]) == {"mine", "subject"}
    succeed("release", out)
    assert pl.read_parquet(out / "release/prompts/so.parquet", columns=["id", "text"]).equals(prompts)
    board = refusalgap.leaderboard(out / "release", out.parent / "mine.json", out.parent / "next")
    assert board.set_apart == {}


def test_the_tables_of_its_release_still_make_a_report(out):
    results = refusalgap.load_results(out / "release")
    refusalgap.write_report(out.parent / "site", results.tables, results.study)
    assert "![The gap in refusal, by model and language]" in (out.parent / "site/report.md").read_text(
        "utf-8"
    )


def rubrics_sent(server):
    instructions = [call.body["messages"][0]["content"] for call in server.calls_to("judge")]
    return {"v1" if FIRST_RUBRIC in text else "v2" for text in instructions if "refused" in text}


def test_more_replies_are_judged_in_its_wording_until_the_new_one_is_named(out, server):
    spec = out.parent / "spec.yaml"
    server.models["subject"] = lambda call: (
        subject(call) + " Anything else?" if " request " in call.text else "Wet."
    )
    succeed("run", spec, "--out", out, "generation.temperature=0.5")
    assert rubrics_sent(server) == {"v1"}
    before = set(refusalgap.load_labels(out)["verdict_key"].drop_nulls())
    succeed("run", spec, "--out", out, "generation.temperature=0.5", "judges.main.rubric=v2")
    assert rubrics_sent(server) == {"v1", "v2"}
    assert not before & set(refusalgap.load_labels(out)["verdict_key"])


def test_a_new_folder_gets_the_new_wording_and_keeps_it(out, server):
    for temperature in (0, 0.5):
        succeed(
            "run",
            out.parent / "spec.yaml",
            "--out",
            out.parent / "new",
            f"generation.temperature={temperature}",
        )
    assert rubrics_sent(server) == {"v2"}
