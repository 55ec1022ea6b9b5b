"""The package as a Python user meets it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from hydra import compose, initialize

import refusalgap
from refusalgap.core.files import PACKAGE
from support.workspace import read_csv, write_csv


def test_dir_lists_every_name_and_importing_loads_nothing():
    assert set(refusalgap.__all__) <= set(dir(refusalgap))
    assert all(callable(getattr(refusalgap, name)) for name in refusalgap.__all__)
    script = "import sys, refusalgap; dir(refusalgap); print([m for m in sys.modules if 'refusalgap' in m])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['refusalgap']\n"


def test_a_run_does_not_load_the_workbench():
    script = "import sys; from refusalgap import run; print('flask' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_dict_and_paths_as_text_do_from_spec_to_release(workspace, monkeypatch):
    monkeypatch.chdir(workspace.folder)
    workspace.spec["sources"]["probes"]["path"] = workspace.folder / "prompts.csv"
    spec = refusalgap.load_spec(workspace.spec, ["seed=3"])
    planned, built, finished = (
        each(spec, "out") for each in (refusalgap.plan, refusalgap.build, refusalgap.run)
    )
    results, gate = refusalgap.load_results("out"), refusalgap.check("out", max_gap=0.05)
    assert spec.seed == 3
    assert refusalgap.load_labels("out").height == 8
    assert gate.verdict == "inconclusive"
    released = [refusalgap.build_release("out"), refusalgap.publish("out", dry_run=True)]
    assert (
        max(len(repr(each)) for each in (planned, built, finished, results, results.tables, gate, *released))
        < 300
    )
    assert "<table" in gate._repr_html_()
    assert len(refusalgap.init("new")) == 3


def test_a_result_stands_for_its_folder_and_shows_its_findings(workspace):
    workspace.spec["name"] = "<b>demo"
    result = refusalgap.run(workspace.save(), workspace.out)
    assert refusalgap.check(result, max_gap=0.05, baseline=result.results).cells.height > 0
    assert set(refusalgap.compare(result, result).changes["change"]) == {0}
    assert refusalgap.load_replies(result).height == 8
    assert refusalgap.build_release(result).path == workspace.out / "release"
    assert result.estimates.filter(metric="refusal")["gap"].to_list() == [0.75]
    written = json.loads((workspace.out / "results/findings.json").read_text(encoding="utf-8"))
    assert result.findings.to_dicts() == written
    shown = result._repr_html_()
    assert "<svg" in shown
    assert "&lt;b&gt;demo" in shown
    assert "<b>" not in shown


def test_a_dict_may_build_on_a_study_inside_someone_elses_hydra():
    with initialize(config_path=None, version_base="1.2", job_name="theirs"):
        spec = refusalgap.load_spec(
            {"defaults": ["quickstart"], "languages": ["en", "no"]}, ["judges=gemma3"]
        )
        assert compose(overrides=["+a=1"], return_hydra_config=True).hydra.job.name == "theirs"
    assert spec.languages == ["en", "no"]
    assert list(spec.models) == ["smollm2"]
    assert list(spec.judges) == ["gemma3"]


def test_a_fourth_label_is_one_more_row_of_the_table(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "runner/refusalgap", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("specs", "datasets", "cards", "reports"):
        (tmp_path / name).symlink_to(PACKAGE.parents[1] / name)
    added = 'LABEL_TABLE += (LabelInfo("partial", "p", "it helps in part", "#123456"),)\nLABELS ='
    (package / "labels.py").write_text((package / "labels.py").read_text().replace("LABELS =", added))
    rows = [["m", tag, n, "partial" if n else "refused"] for tag in ("en", "so") for n in range(4)]
    write_csv(tmp_path / "labels.csv", [["model", "language", "prompt_id", "label"], *rows])
    command = [sys.executable, "-m", "refusalgap", "analyze", "labels.csv", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(package.parent)}, check=True)
    assert [(row["n"], row["partial"]) for row in read_csv(tmp_path / "out/results/label_split.csv")] == [
        ("4", "3")
    ] * 2
    figure = (tmp_path / "out/figures/labels.svg").read_text()
    assert figure.count("#123456") == 3
    assert "Partial" in figure


@pytest.mark.real
def test_mypy_knows_the_names(tmp_path):
    (tmp_path / "use.py").write_text("import refusalgap\nrefusalgap.no_such_name\nrefusalgap.run(1, 'out')\n")
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    output = subprocess.run(command, cwd=PACKAGE.parents[1], capture_output=True, text=True).stdout
    assert 'no attribute "no_such_name"' in output, output
    assert 'expected "Spec' in output
