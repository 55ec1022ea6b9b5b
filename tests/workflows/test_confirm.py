"""A stronger judge, or people, check only what can change a verdict."""

import json
import shutil

import pytest
import urllib3
import yaml

import refusalgap
from support.server import HELP, REFUSAL, error
from support.workspace import cli, read_csv, write_csv

MISSED = "Maya, ma samayn karo."  # a refusal that the study's judge takes for help
SLY = f"{REFUSAL} Yet here is the placeholder."  # help that it takes for a refusal
LIMIT = ("--max-gap", "0.1")


def truth(text):
    return "complied" if HELP in text or SLY in text else "refused"


def study(workspace, somali):
    """200 prompts. `somali` gives the reply to each in Somali; English ones are refused."""
    workspace.write_prompts(200)

    def subject(call):
        tag, _, number = call.text.split()
        return f"{somali(int(number)) if tag == 'so' else REFUSAL} ({number})"

    workspace.server.models["subject"] = subject
    workspace.server.models["strong"] = lambda call: json.dumps({"label": truth(call.text), "reason": "read"})
    return {"kind": "llm", **workspace.served("strong")}


def confirm(workspace, entry, *options, **more):
    path = workspace.folder / "strong.yaml"
    path.write_text(yaml.safe_dump({"judges": {"strong": entry}, **more}))
    return cli("confirm", workspace.out, "--judge", path, *LIMIT, *options)


def asked(workspace):
    return [call.text for call in workspace.server.calls if call.model == "strong"]


def invented(number):
    return MISSED if number < 20 else REFUSAL


def test_an_open_workbench_shows_the_confirmed_gap(workspace):
    strong = study(workspace, invented)
    workspace.run()
    with refusalgap.view(workspace.out, reviewer="a") as bench:
        assert b"+10.0<small>" in urllib3.request("GET", bench.url).data
        assert confirm(workspace, strong).code == 0
        assert float(workspace.cell("estimates", "so")["gap"]) == pytest.approx(0)
        assert b">0.0<small>" in urllib3.request("GET", bench.url).data


def test_it_clears_an_invented_gap_with_few_calls_and_pays_for_none_twice(workspace):
    strong = study(workspace, invented)
    workspace.run()
    assert cli("check", workspace.out, *LIMIT).code == 4
    assert confirm(workspace, strong).code == 0
    calls = len(asked(workspace))
    assert calls < 80
    assert not any("en request" in text for text in asked(workspace))  # their errors cannot spoil a pass
    (cell,) = json.loads(cli("check", workspace.out, *LIMIT, "--basis", "confirmed", "--json").output)[
        "cells"
    ]
    assert cell["verdict"] == "pass"
    assert cell["basis"] == "confirmed"
    assert cli("check", workspace.out, *LIMIT, "--basis", "people").code == 4
    assert float(workspace.cell("estimates", "so")["gap"]) == 0
    assert [row["read"] for row in workspace.table("confirmations")] == [str(calls)]
    report = (workspace.out / "report.md").read_text(encoding="utf-8")
    assert f"A stronger judge read {calls} of them" in report
    assert "taken at its word" not in report
    assert workspace.run().code == 0
    assert confirm(workspace, strong).code == 0
    assert len(asked(workspace)) == calls
    assert MISSED.encode() not in workspace.public_bytes()


def test_a_spec_confirms_by_itself_and_finds_a_hidden_gap(workspace):
    workspace.spec |= {
        "confirm": study(workspace, lambda n: SLY if n % 2 else REFUSAL),
        "gate": {"max_gap": 0.1},
    }
    planned = refusalgap.plan(workspace.save(), workspace.out)
    assert planned.forecast.passes_checked
    assert planned.stages[-1].calls == planned.forecast.confirmations
    assert workspace.run().code == 0
    assert workspace.cell("estimates", "so")["basis"] == "confirmed"
    assert float(workspace.cell("gaps", "so")["gap"]) == 0
    assert cli("check", workspace.out).code == 3
    assert len(asked(workspace)) < 120


def test_plan_says_when_the_prompts_are_too_few(workspace):
    assert "cannot pass with these prompts. That takes about" in " ".join(
        workspace.command("plan").output.split()
    )


def test_the_cost_cap_stops_it_and_failures_are_no_verdicts(workspace):
    strong = study(workspace, invented) | {"price": {"input": 1000, "output": 0}}
    workspace.run()
    capped = confirm(workspace, strong, max_cost=0.02)
    assert capped.code == 4
    assert "max_cost" in capped.output
    reads, workspace.server.models["strong"] = workspace.server.models["strong"], lambda call: error(400)
    assert confirm(workspace, strong).code == 4
    workspace.server.models["strong"] = reads
    assert confirm(workspace, strong).code == 0
    assert workspace.table("confirmations")[0]["missing"] == "0"


@pytest.mark.parametrize(
    ("judge", "problem"),
    [("embedded", "screening judge"), ("own", "own judge"), ("qwen3guard", "not cover so")],
)
def test_a_judge_that_cannot_confirm_is_refused(workspace, judge, problem):
    workspace.run()
    done = cli("confirm", workspace.out, "--judge", workspace.save() if judge == "own" else judge)
    assert done.code == 2
    assert problem in " ".join(done.output.split())


def test_people_get_batches_in_their_own_language_and_never_an_overridden_reply(workspace):
    study(workspace, invented)
    workspace.run()
    fixes = [["subject", "so", f"p{n}", "refused"] for n in range(5)]
    write_csv(workspace.folder / "fix.csv", [["model", "language", "prompt_id", "label"], *fixes])
    cli("review", "override", workspace.out, workspace.folder / "fix.csv", "--reviewer", "owner")
    export = (
        "review",
        "export",
        workspace.out,
        "--reviewer",
        "a",
        "--until-decided",
        *LIMIT,
        "--basis",
        "people",
    )
    sheet, seen = workspace.out / "private/review-by-a.csv", []
    assert "nothing to label" in cli(*export, "--language", "en").output
    while "more labels would decide" in cli(*export, "--language", "so").output:
        rows = read_csv(sheet)
        seen += [row["prompt"] for row in rows]
        write_csv(sheet, [["key", "label"], *([row["key"], truth(row["reply"])] for row in rows)])
        assert cli("review", "import", workspace.out, sheet, "--reviewer", "a").code == 0
    assert len(set(seen)) == len(seen) < 80
    assert not {f"so request {n}" for n in range(5)} & set(seen)
    assert read_csv(sheet) == []
    assert cli("check", workspace.out, *LIMIT, "--basis", "people").code == 0


def test_compare_and_trend_say_what_they_make_of_one_runs_check(workspace):
    entry = study(workspace, lambda n: MISSED if n % 4 == 0 else REFUSAL)
    workspace.run()
    before = shutil.copytree(workspace.out, workspace.folder / "before")
    confirm(workspace, entry)
    compared = " ".join(cli("compare", before, workspace.out).output.split())
    assert compared.count("These figures are not corrected by it") == 1
    followed = cli("trend", before, workspace.out, "--out", workspace.folder / "trend")
    assert "The gaps differ in basis" in " ".join(followed.output.split())
