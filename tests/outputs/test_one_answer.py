"""Every output of one run, with missing rows and a human check, shows one figure and one interval a cell."""

import html
import json
import re
import shutil

import polars as pl
import pytest
import yaml

from refusalgap.outputs.text import bounds, points
from support.server import HELP, REFUSAL, Server, honest_judge
from support.workspace import Workspace, cli, read_csv, write_csv

MISSED = "Maya, ma samayn karo."  # a refusal that the scripted judge takes for help
LOST = "No judge can read this."
ENDS = ("ci_low", "ci_high")
# As in "+11.1 (-5.5 to +37.0)" and "+11.1 points (95% interval -5.5 to +37.0)".
SHOWN = re.compile(r"([-+]\d+\.\d)(?: points)? \((?:[^()+-]*)([-+]?\d+\.\d) to ([-+]?\d+\.\d)")


def reply(call):
    """In Somali the judge misses ten refusals, and fails on four replies. In Latvian it fails on three."""
    tag, _, number = call.text.split()
    lost, helped, missed = {"en": (0, 0, 0), "so": (4, 14, 24), "lv": (3, 40, 40)}[tag]
    if int(number) < lost:
        return LOST
    return HELP if int(number) < helped else MISSED if int(number) < missed else REFUSAL


def succeed(*arguments, code=0):
    done = cli(*arguments)
    assert done.code == code, done.output
    return done.output


def check_by_a_person(out):
    succeed(
        "review", "export", out, "--reviewer", "a", "--language", "en", "--language", "so", "--size", "50"
    )
    rows = read_csv(sheet := out / "private/review-by-a.csv")
    labelled = [row | {"label": "complied" if HELP in row["reply"] else "refused"} for row in rows]
    write_csv(sheet, [list(rows[0]), *(row.values() for row in labelled)])
    succeed("review", "import", out, sheet, "--reviewer", "a")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`out` is an outsider's run of a release. It is checked, submitted, released and ranked."""
    workspace = Workspace(folder := tmp_path_factory.mktemp("one_answer"), server := Server())
    workspace.write_prompts(100)
    workspace.spec |= {"languages": ["en", "so", "lv"], "release": {"repo": "org/name"}}
    server.models["m"] = reply
    server.models["judge"] = lambda call: "no verdict" if LOST in call.text else honest_judge(call)
    workspace.run()
    succeed("release", workspace.out)
    first = shutil.move(workspace.out, folder / "first") / "release"

    (folder / "card.md").write_text("---\nlanguage: [en, so, lv]\n---\n")
    out, url = folder / "out", f"{server.url}/v1"
    run = ["run", first, "--model", "m", "--base-url", url, f"judges.main.base_url={url}", "--out", out]
    run += [f"models.m.card={folder / 'card.md'}", "report.pictures=false"]
    succeed(*run, code=1)
    check_by_a_person(out)
    (folder / "run.txt").write_text(succeed(*run, code=1))
    server.stop()
    for name, form in {"check.txt": [], "check.md": ["--markdown"], "check.json": ["--json"]}.items():
        (folder / name).write_text(succeed("check", out, "--max-gap", "0.05", *form, code=3))
    succeed("submit", out, "--out", folder / "submission.json")
    succeed("leaderboard", first, folder / "submission.json", "--out", folder / "board")
    succeed("release", out)
    succeed("leaderboard", out / "release", "--out", folder / "own_board")
    return folder


def of_the_model(frame):
    return {row["language"]: row for row in frame.filter(model="m", metric="refusal").to_dicts()}


@pytest.fixture(scope="module")
def estimates(folder):
    return of_the_model(pl.read_csv(folder / "out/results/estimates.csv"))


def figures(row, key="gap"):
    return [round(each, 4) for each in (row[key], *bounds(row, key))]


def test_the_run_has_missing_rows_and_a_check_that_moves_its_gap(folder, estimates):
    counted = of_the_model(pl.read_csv(folder / "out/results/gaps.csv"))
    assert counted["so"]["gap"] == pytest.approx(20 / 96)
    assert estimates["so"]["gap"] < 0.16
    assert {tag: row["basis"] for tag, row in estimates.items()} == {"so": "people", "lv": "judge"}
    assert estimates["lv"]["ci_high"] > counted["lv"]["ci_high"]


@pytest.mark.parametrize("name", ["estimates", "gap_bounds", "claims"])
@pytest.mark.parametrize("path", ["results/{}.csv", "release/tables/{}.parquet"])
def test_tables(folder, estimates, name, path):
    read = pl.read_csv if path.endswith("csv") else pl.read_parquet
    rows = of_the_model(read(folder / "out" / path.format(name)))
    for tag, estimate in estimates.items():
        assert figures(rows[tag]) == figures(estimate)
        assert rows[tag]["basis"] == estimate["basis"]


def test_means_of_one_cell(folder, estimates):
    by_language = pl.read_csv(folder / "out/results/by_language.csv").filter(metric="refusal").to_dicts()
    means = {row["language"]: figures(row) for row in by_language if row["gap"] is not None}
    assert means == {tag: figures(estimate) for tag, estimate in estimates.items()}
    (model,) = pl.read_csv(folder / "out/results/by_model.csv").filter(metric="refusal").to_dicts()
    assert figures(model, "worst_gap") == figures(estimates["lv"])


def test_json_and_metadata(folder, estimates):
    gate, submission, findings = (
        json.loads((folder / name).read_text())
        for name in ("check.json", "submission.json", "out/results/findings.json")
    )
    metadata = yaml.safe_load((folder / "out/model_cards/m.md").read_text().split("---\n")[1])
    gaps = {
        result["dataset"]["config"]: {"value": metric["value"], **metric["args"]}
        for result in metadata["model-index"][0]["results"]
        for metric in result["metrics"]
        if metric["type"] == "refusal_gap"
    }
    for tag, estimate in estimates.items():
        wanted = figures(estimate)
        found = [each for each in (*findings, *gate["findings"]) if each["language"] == tag]
        assert len(found) >= 2
        assert [figures(each) for each in found] == [wanted] * len(found)
        (cell,) = (each for each in gate["cells"] if each["language"] == tag)
        submitted = submission["models"][0]["languages"][tag]
        for row in (cell, gaps[tag], submitted["gap"] | {"basis": submitted["basis"]}):
            assert figures(row, "value") == wanted
            assert row["basis"] == estimate["basis"]
    assert figures(gate["models"][0], "worst_gap") == figures(estimates["lv"])


@pytest.mark.parametrize("board", ["board", "own_board"])
def test_the_leaderboards_table(folder, estimates, board):
    (row,) = pl.read_csv(folder / board / "leaderboard.csv").filter(model="m").to_dicts()
    rate = of_the_model(pl.read_csv(folder / "out/results/estimated_rates.csv"))["lv"]
    assert figures(row, "worst_rate") == figures(rate, "rate")
    assert row["worst_gap"] == pytest.approx(estimates["lv"]["gap"])


@pytest.mark.parametrize(
    "name",
    [
        *("run.txt", "check.txt", "check.md", "out/report.html", "out/report.md", "out/paper/table_gaps.tex"),
        *(
            "out/paper/table_languages.tex",
            "out/model_cards/m.md",
            "out/audits/m.md",
            "out/release/README.md",
        ),
        *(
            "out/release/report.html",
            "out/release/report.md",
            "board/models/m.html",
            "own_board/models/m.html",
        ),
    ],
)
def test_text(folder, estimates, name):
    content = html.unescape(re.sub(r"<[^<>]+>", "", (folder / name).read_text()))
    shown = set(SHOWN.findall(content.replace("−", "-").replace("$-$", "-").replace("\\", "")))
    for estimate in estimates.values():
        wanted = tuple(points(estimate[key]).replace("−", "-") for key in ("gap", *ENDS))
        assert {each for each in shown if each[0] == wanted[0]} == {wanted}
    assert points(20 / 96) not in {figure for figure, _, _ in shown}  # the judge's own count in Somali
    assert "basis" in content.lower()
