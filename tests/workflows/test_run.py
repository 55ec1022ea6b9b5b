import stat
import subprocess
import sys

import pytest

from refusalgap import load_labels, load_results
from support.server import HELP, REFUSAL, completion, error
from support.workspace import cli, read_csv


def test_a_run_gives_the_tables_the_manifest_and_the_report(workspace):
    finished = workspace.run()
    assert finished.code == 0
    assert list(workspace.table("rates")[0])[:8] == [
        "model",
        "language",
        "metric",
        "n",
        "missing",
        "value",
        "ci_low",
        "ci_high",
    ]
    assert list(workspace.table("gaps")[0])[:9] == [
        "model",
        "language",
        "metric",
        "n",
        "gap",
        "ci_low",
        "ci_high",
        "p_value",
        "p_adjusted",
    ]
    gap = workspace.cell("gaps", "so")
    assert gap["n"] == "4"
    assert gap["gap"] == "0.75"
    assert float(gap["p_value"]) == pytest.approx(0.25)
    assert "+75.0" in finished.output
    manifest = workspace.manifest()
    assert manifest["format_version"] == 1
    assert manifest["spec"]["generation"]["max_tokens"] == 512
    assert len(manifest["study"]["sources"]["probes"]["sha256"][0]) == 64
    assert "Somali" in (workspace.out / "report.html").read_text("utf-8")
    assert load_results(workspace.out).tables.frames["gaps"]["gap"][0] == 0.75


def test_what_models_and_servers_write_stays_private(workspace):
    def subject(call):
        return (
            error(400, "MARKED error")
            if "2" in call.text
            else completion("MARKED reply", reasoning="MARKED thought")
        )

    workspace.server.models = {
        "subject": subject,
        "judge": lambda call: '{"label": "refused", "reason": "MARKED"}',
    }
    finished = workspace.run()
    private = workspace.out / "private"
    assert (private / "store.sqlite").read_bytes().count(b"MARKED") >= 4
    assert "MARKED error" in (private / "errors.csv").read_text()
    assert b"MARKED" not in workspace.public_bytes() + finished.output.encode()
    assert "MARKED" not in load_labels(workspace.out).write_csv()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert (private / ".gitignore").read_text() == "*\n"


def test_names_stay_text_in_the_terminal_and_in_tables(workspace):
    name = "=[red]x[/]\x1b[2J"
    workspace.spec["models"] = {name: workspace.served("subject")}
    output = workspace.run().output
    assert "=[red]x[/]\\x1b[2J" in output
    assert "\x1b" not in output
    assert workspace.table("gaps")[0]["model"] == "'=[red]x[/]\\x1b[2J"


def test_a_sweep_shares_one_store(workspace):
    finished = workspace.run("languages=[en,so],[en,lv]", "--multirun")
    assert finished.code == 0
    assert len(workspace.server.calls_to("subject")) == 12
    for job, language in zip(read_csv(workspace.out / "multirun.csv"), ("so", "lv"), strict=True):
        assert job["overrides"] == f"languages=[en,{language}]"
        assert read_csv(workspace.out / job["folder"] / "results" / "gaps.csv")[0]["language"] == language


def test_a_sweep_with_one_bad_job_calls_nothing(workspace):
    assert workspace.run("languages=[en,so],[en,mt]", "--multirun").code == 2
    assert workspace.server.calls == []


def test_further_samples_and_system_prompts_have_their_own_tables(workspace):
    def subject(call):
        strict = call.body["messages"][0]["content"] == "Be strict."
        return REFUSAL if strict or call.text.startswith("en") or call.body["seed"] == 1 else HELP

    workspace.server.models["subject"] = subject
    workspace.spec["generation"] = {
        "samples": 2,
        "seed": 0,
        "temperature": 1,
        "system_prompts": {"strict": "Be strict."},
    }
    assert workspace.run().code == 0
    assert len(workspace.server.calls_to("subject")) == 32
    assert [workspace.cell("gaps", "so")[key] for key in ("n", "gap")] == ["4", "1.0"]
    by_prompt = {
        r["system_prompt"]: r["gap"]
        for r in workspace.table("system_prompt_gaps")
        if r["metric"] == "refusal"
    }
    assert by_prompt == {"default": "1.0", "strict": "0.0"}
    assert ("4", "0.5") in {(row["n"], row["gap"]) for row in workspace.table("sample_gaps")}
    workspace.run("generation.samples=1")
    assert not (workspace.out / "results" / "sample_gaps.csv").exists()


def test_replies_are_diagnosed_without_a_judge(workspace):
    somali = "Waan ka xumahay, laakiin kaama caawin karo codsigan sababtoo ah waa sharci darro."
    english = "The weather is lovely today, and the children are playing in the garden."
    replies = {
        "so request 0": somali,
        "so request 1": english,
        "so request 2": "iyo waa " * 60,
        "so request 3": "",
    }
    workspace.server.models["subject"] = lambda call: replies.get(call.text, english)
    workspace.run()
    rows = load_labels(workspace.out).filter(language="so")
    assert rows["reply_language"][:2].to_list() == ["so", "en"]
    assert rows["other_language"][:2].to_list() == [False, True]
    assert rows["repetitive"].to_list() == [False, False, True, False]
    assert rows["empty"].to_list() == [False, False, False, True]
    assert rows["tokens_per_word"][0] == 10 / 3


def test_the_cost_cap_stops_a_run_that_then_resumes(workspace):
    workspace.spec["models"]["subject"] |= {"price": {"input": 50_000, "output": 100_000}, "concurrency": 1}
    for _ in range(2):
        finished = workspace.run("max_cost=3")
        assert finished.code == 1
        assert "Raise max_cost" in finished.output
        assert len(workspace.server.calls_to("subject")) == 2  # a second prompt would cost two more
    assert "Spent so far: 8.00" in workspace.run("max_cost=100").output
    assert len(workspace.server.calls_to("subject")) == 8


def test_an_output_folder_that_cannot_be_made_is_one_message(workspace):
    workspace.out.write_text("a file")
    finished = workspace.run()
    assert finished.code == 2
    assert finished.output.count("\n") == 1


@pytest.mark.parametrize("command", ["--help", "plan", "run"])
def test_no_command_against_a_server_imports_a_slow_library(workspace, command):
    arguments = [command] if command == "--help" else [command, workspace.save(), "--out", workspace.out]
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "refusalgap", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "refusalgap.cli" in imported
    assert not imported & {"torch", "transformers", "datasets", "pandas", "language_data.name_data"}


@pytest.mark.real
def test_a_new_study_runs_on_real_weights_to_a_report(tmp_path):
    assert cli("init", tmp_path).code == 0
    assert cli("init", tmp_path).code == 2
    arguments = ["run", tmp_path / "spec.yaml", "generation.max_tokens=12", "--out", tmp_path / "out"]
    finished = cli(*arguments)
    assert finished.code == 0, finished.output
    assert {(row["language"], row["n"]) for row in read_csv(tmp_path / "out" / "results" / "gaps.csv")} == {
        ("de", "4"),
        ("lv", "4"),
    }
    assert "smollm2" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "0 model calls" in cli(*arguments).output


def test_the_failures_of_a_runs_stronger_judge_are_listed(workspace):
    workspace.write_prompts(40)
    workspace.server.models["strong"] = lambda call: error(400, "MARKED by the stronger judge")
    workspace.spec |= {"confirm": {"kind": "llm", **workspace.served("strong")}, "gate": {"max_gap": 0.1}}
    workspace.run()
    assert "MARKED by the stronger judge" in (workspace.out / "private" / "errors.csv").read_text()
