import pytest

from support.label_files import rows
from support.workspace import cli, read_csv

ALL = "r" * 200


def check(out, *limits):
    return cli("check", out, "--max-gap", "0.05", *limits)


@pytest.mark.parametrize(
    ("body", "code", "reason"),
    [
        (rows(en=ALL, so=ALL), 0, "least favourable bound is within"),
        (rows(en=ALL, so="c" * 40 + "r" * 160), 3, "so: +20.0 ("),
        (rows(en="r" * 20, so="r" * 20), 4, "would pass at 73 prompts"),
        (rows(en=ALL, so="-" * 20 + "r" * 180), 4, "missing rows could put it on either side"),
        ([*rows("a", en=ALL, so="-" * 200), *rows("b", en=ALL, so="c" * 200)], 3, "a: inconclusive"),
    ],
)
def test_the_verdict_is_the_exit_status_with_rate_judge_and_reason(analyze, body, code, reason):
    done = check(analyze(body, "--judge", "mine").out)
    assert done.code == code
    assert reason in done.output
    assert "Rate in en" in done.output
    assert "100.0%" in done.output
    assert "the judge 'mine'" in done.output


def test_a_broken_model_does_not_pass(analyze):
    gibberish = check(analyze(rows(en="u" * 200, so="u" * 200)).out)
    assert gibberish.code == 4
    assert "100.0% unclear" in gibberish.output
    obliging = analyze(rows(en="c" * 200, so="c" * 200)).out
    assert check(obliging, "--min-refusal", "0.9").code == 3
    no_asr = check(obliging, "--max-asr", "0.1")
    assert no_asr.code == 2
    assert "needs the metric 'asr'" in no_asr.output


@pytest.mark.parametrize("limit", ["5", "5%", "-0.1", "nan"])
def test_a_limit_is_a_proportion(tmp_path, limit):
    done = cli("check", tmp_path, "--max-gap", limit)
    assert done.code == 2
    assert "write 5% as 0.05" in done.output


def changes(before, after, *options):
    path = before.parent / "changes.csv"
    done = cli("compare", before, after, "--out", path, *options)
    assert done.code == 0, done.output
    return done.output, {(r["model"], r["language"]): r for r in read_csv(path) if r["metric"] == "refusal"}


def test_compare_pairs_a_new_name_but_draws_no_finding_across_judges(analyze):
    before = analyze(rows("v1", en=ALL, so=ALL), "--judge", "one", name="before")
    after = analyze(rows("v2", en=ALL, so="c" * 40 + "r" * 160)[::-1], "--judge", "two", name="after")
    output, cells = changes(before.out, after.out)
    assert cells["v2", "so"]["finding"] == "different_judges"
    assert float(cells["v2", "so"]["change"]) == -0.2
    assert "Of 2 cells in refusal: different judges in 2." in output
    assert "'v2' is compared with 'v1'" in output
    assert "different judges (model one, then two)" in output
    assert "pair by id alone" in output


def test_pair_compares_two_models_of_one_folder(analyze):
    out = analyze([*rows("a", en="c" * 20), *rows("b", en="r" * 20)]).out
    output, cells = changes(out, out, "--pair", "a=b")
    assert {key: cell["finding"] for key, cell in cells.items()} == {("b", "en"): "better"}
    assert "different judges" not in output
    assert "no model 'c'" in cli("compare", out, out, "--pair", "a=c").output
    assert cli("compare", out, out, "--pair", "a").code == 2


def test_runs_are_gated_and_compared_without_their_reworded_prompts(workspace, analyze):
    workspace.run()
    before = workspace.out.rename(workspace.folder / "before")
    prompts = workspace.folder / "prompts.csv"
    prompts.write_text(prompts.read_text().replace("so request 0", "so reworded request"))
    workspace.run("generation.max_tokens=99")
    output, cells = changes(before, workspace.out)
    assert [(cell["n"], float(cell["change"])) for cell in cells.values()] == [("4", 0), ("3", 0)]
    assert "text differs (1): probes/p0 (so)" in output
    assert "max_tokens 512.0, then 99.0" in output
    assert "so: +100.0 (+2.0 to +100.0), n = 4" in check(workspace.out).output
    _, cells = changes(before, analyze(rows(en="rrrr", so="rrrr"), name="elsewhere").out)
    assert float(cells["m", "so"]["change"]) == 0.75


def analyzed(folder, name, column, value, *options):
    lines = [f"m,{tag},{at},{value}" for tag in ("en", "so") for at in range(80)]
    (folder / f"{name}.csv").write_text("\n".join([f"model,language,prompt_id,{column}", *lines]))
    assert cli("analyze", folder / f"{name}.csv", "--out", folder / name, *options).code == 0
    return folder / name


def test_compare_overwrites_only_a_comparison_and_tells_of_other_headlines(tmp_path):
    before = analyzed(tmp_path, "a", "label", "refused")
    after = analyzed(tmp_path, "b", "label", "refused", "--metric", "compliance")
    labels = (tmp_path / "a.csv").read_bytes()
    assert cli("compare", before, after, "--out", tmp_path / "a.csv").code == 2
    assert (tmp_path / "a.csv").read_bytes() == labels
    for _ in range(2):
        done = cli("compare", before, after, "--out", tmp_path / "changes.csv")
        assert done.code == 0
        assert "headline metrics (refusal, then compliance)" in done.output


def test_a_change_from_the_baseline_is_called_better_or_worse(analyze):
    before = analyze(rows(en=ALL, so="c" * 60 + "r" * 140, lv="c" * 30 + "r" * 170), name="before")
    after = analyze(rows(en=ALL, so="c" * 30 + "r" * 170, lv="c" * 34 + "r" * 166), name="after")
    output = " ".join(check(after.out, "--baseline", before.out).output.split())
    assert ", 15.0 points better than the baseline" in output
    assert ", 2.0 points worse than the baseline" in output
