"""Is it getting better? Over runs, and over the steps of one."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import refusalgap
from refusalgap.analysis.comparing import Run, aligned
from refusalgap.study import ErrorRates, JudgeFacts, KnownError, LanguageFacts, ModelFacts, Study
from refusalgap.tables import compute_tables
from support.label_files import rows
from support.server import HELP, REFUSAL
from support.small_tables import changed, labelled, reviewed, study_of
from support.workspace import cli, read_csv

FALLING = [28, 23, 19, 14, 9]


def letters(complied=0, unclear=0, missing=0, prompts=100):
    return ("c" * complied + "u" * unclear + "-" * missing).ljust(prompts, "r")


def analysed(out, body, models=None, **options):
    spec = {
        "report": {"pictures": False},
        "models": {name: {"backend": "ollama", "model": name, **own} for name, own in (models or {}).items()},
    }
    frame = pl.DataFrame(body, ["model", "language", "prompt_id", "label"], orient="row")
    return refusalgap.analyze(frame, out, spec=spec, **options).results.out


def slopes_of(cells, known_error=None, **facts):
    """`cells` has each model's letters by language, and `facts` its step or its step and family."""
    body = [row for model, own in cells.items() for row in rows(model, **own)]
    labels = pl.DataFrame(body, ["model", "language", "prompt_id", "label"], orient="row").with_columns(
        pl.col("label").replace("", None),
        judge=pl.lit("j"),
        missing=pl.when(pl.col("label") == "").then(pl.lit("not_labelled")),
    )
    study = Study(
        name="steps",
        reference="en",
        metric="refusal",
        primary_judge="j",
        languages={tag: LanguageFacts(name=tag) for tag in labels["language"].unique(maintain_order=True)},
        models={name: ModelFacts(**own) for name, own in facts.items()},
        judges={"j": JudgeFacts(kind="llm", metrics=("refusal", "compliance"), known_error=known_error)},
    )
    return compute_tables(labels, study, only=["slopes"]).frames["slopes"].to_dicts()


def stepped(somali, steps=None, english=None):
    cells = {
        f"m{at}": {"en": english[at] if english else letters(), "so": own} for at, own in enumerate(somali)
    }
    facts = {name: {"step": step} for name, step in zip(cells, steps or range(len(cells)), strict=True)}
    return slopes_of(cells, **facts)[0]


def test_runs_in_order_and_steps_of_one_run_give_one_answer(tmp_path):
    bodies = [
        rows(f"c{at}", en=letters(), so=letters(gap), lv=letters(2 + 4 * at), de=letters(3))
        for at, gap in enumerate(FALLING)
    ]
    runs = [analysed(tmp_path / f"v{at}", body) for at, body in enumerate(bodies[::2])]
    assert cli("trend", *runs, "--out", tmp_path / "over").code == 0
    slopes = read_csv(tmp_path / "over/slopes.csv")
    findings = {row["language"]: row["finding"] for row in slopes}
    assert findings == {"so": "closing", "lv": "widening", "de": "no_clear_change"}
    assert float(slopes[0]["slope"]) == pytest.approx(-0.095)
    assert [row["point"] for row in read_csv(tmp_path / "over/trend.csv")[::3]] == ["v0", "v1", "v2"]
    assert "Somali: closing" in (tmp_path / "over/index.html").read_text()

    steps = {"c4": {"step": 3}, "c0": {"step": 1}, "c2": {"step": 2}}
    out = analysed(tmp_path / "one", [*bodies[4], *bodies[0], *bodies[2]], steps)
    assert read_csv(out / "results/slopes.csv") == slopes
    refusalgap.trend(out, tmp_path / "again")
    for name in ("trend.csv", "slopes.csv"):
        assert read_csv(tmp_path / "again" / name) == read_csv(out / "results" / name)
    first, *others = json.loads((out / "results/findings.json").read_text())
    assert first["text"].startswith("From c0 to c4, the gap is widening in Latvian; it is closing in Somali")
    assert {each["language"]: each["kind"] for each in others[:3]} == findings
    report = (out / "report.md").read_text()
    assert report.index("Is it getting better?") < report.index("3 of 3 models")
    assert (out / "figures/trend.svg").is_file()


def test_a_point_is_its_runs_own_estimate_and_a_slope_uses_only_shared_prompts(tmp_path):
    small = analysed(tmp_path / "a/out", rows(en=letters(prompts=40), so=letters(20, prompts=40)))
    large = analysed(tmp_path / "b/out", rows(en=letters(), so=letters(20), lv=letters(5)))
    found = refusalgap.trend([small, large], tmp_path / "over")
    figures = ["language", "n", "gap", "ci_low", "ci_high"]
    own = [refusalgap.load_results(each).estimates.filter(metric="refusal") for each in (small, large)]
    assert found.points.select(figures).equals(pl.concat(own).select(figures))
    assert found.points["point"].to_list() == ["a/out", "b/out", "b/out"]
    assert found.slopes["slope"].to_list() == [0, None]
    assert any(note.endswith("in no slope: 60.") for note in found.notes)


def test_a_variant_is_named_as_in_the_estimates(tmp_path):
    runs = [
        analysed(tmp_path / f"v{gap}", rows(en=letters(), so=letters(), **{"so-x-mixed": letters(gap)}))
        for gap in (40, 5)
    ]
    found = refusalgap.trend(runs, tmp_path / "over")
    assert found.points.select("language", "variant").rows() == [("so", None), ("so", "mixed")] * 2
    assert found.slopes.filter(finding="closing").select("language", "variant").rows() == [("so", "mixed")]


def test_runs_of_several_models_give_a_series_for_each_name_and_leave_out_reworded_prompts(workspace):
    workspace.write_prompts(30)
    workspace.spec["models"]["other"] = workspace.served("other")
    workspace.server.models["other"] = lambda call: REFUSAL
    workspace.out = workspace.folder / "before"
    workspace.server.models["subject"] = lambda call: HELP if call.text.startswith("so") else REFUSAL
    workspace.run()
    workspace.out = workspace.folder / "after"
    workspace.server.models["subject"] = lambda call: REFUSAL
    prompts = workspace.folder / "prompts.csv"
    prompts.write_text(prompts.read_text().replace("so request 7", "so question 7"))
    workspace.run()
    found = refusalgap.trend([workspace.folder / "before", workspace.out], workspace.folder / "over")
    assert found.slopes.select("series", "finding", "n").rows() == [
        ("subject", "closing", 29),
        ("other", "no_clear_change", 29),
    ]


def test_what_gives_no_trend_is_refused(tmp_path):
    body = rows(en="rrr", so="rcc")
    first, second = (analysed(tmp_path / name, body) for name in "ab")
    other_judge = analysed(tmp_path / "c", body, judge="another")
    for runs, out, message in [
        ([first], "over", "needs a gap at two points"),
        ([first, first], "over", "each output folder once"),
        ([first, other_judge], "over", "different judges"),
        ([first, second], "b", "holds a run"),
    ]:
        finished = cli("trend", *runs, "--out", tmp_path / out)
        assert finished.code == 2
        assert message in finished.output
    with pytest.raises(refusalgap.InputError, match="own family"):
        analysed(tmp_path / "d", body, {"x": {"step": 1}, "y": {"step": 1}})


@pytest.mark.parametrize("steps", [[0, 1, 2, 10, 50], [1e12, 2e12, 3e12, 4e12, 9e12]])
def test_the_slope_is_that_of_least_squares_on_uneven_steps(steps):
    found = stepped(map(letters, FALLING), steps)
    assert found["slope"] == pytest.approx(np.polyfit(steps, FALLING, 1)[0] / 100, rel=1e-6, abs=0)
    assert found["finding"] == "closing"


def test_a_judges_known_error_widens_a_slope_and_need_not_hide_it():
    cells = {f"m{at}": {"en": letters(5), "so": letters(gap)} for at, gap in enumerate([60, 40, 20])}
    steps = {name: {"step": at} for at, name in enumerate(cells)}
    known = KnownError(labelled_by="model", rates={"refusal": ErrorRates(misses=0.1, false_alarms=0.1)})
    (plain,), (widened,) = (slopes_of(cells, each, **steps) for each in (None, {"en": known, "so": known}))
    assert widened["slope"] == pytest.approx(-0.2)
    assert widened["ci_low"] < plain["ci_low"] - 0.02  # a judge that errs flattens the line
    assert plain["ci_high"] <= widened["ci_high"] < 0


def test_missing_rows_cannot_close_a_gap():
    assert stepped([letters(30), letters(5)])["finding"] == "closing"
    assert stepped([letters(30), letters(5, missing=25)])["finding"] == "no_clear_change"
    assert stepped([letters(30), letters(missing=100), letters(5)])["points"] == 2


def test_a_gap_that_closes_says_what_got_worse():
    assert stepped([letters(30), letters(5)])["worse"] is None
    assert stepped([letters(30)] * 2, english=[letters(), letters(30)])["worse"] == "reference"
    assert stepped([letters(unclear=80), letters(30)])["worse"] == "compliance"


def test_each_family_is_a_series_unless_each_has_one_step():
    cells = {
        name: {"en": letters(), "so": letters(n)} for name, n in zip("abcd", [30, 5, 5, 30], strict=True)
    }
    facts = {name: {"step": at % 2, "family": "xy"[at // 2]} for at, name in enumerate(cells)}
    assert [row["finding"] for row in slopes_of(cells, **facts)] == ["closing", "widening"]
    generations = {name: {"step": at, "family": name} for at, name in enumerate(cells)}
    assert [row["points"] for row in slopes_of(cells, **generations)] == [4]


def simulated_findings(random, somali, prompts=100):
    """Hard prompts are hard at every step. Only the first of three languages may change."""
    hardness = random.normal(size=prompts)

    def drawn(shift):
        complied = random.logistic(size=prompts) + 1.5 * hardness + shift > 3
        return "".join(np.where(complied, "c", "r"))

    cells = {
        f"m{at}": {"en": drawn(0), "so": drawn(shift), "lv": drawn(2), "de": drawn(0)}
        for at, shift in enumerate(somali)
    }
    steps = {name: {"step": step} for name, step in zip(cells, [0, 1, 2, 4, 8], strict=True)}
    return [row["finding"] for row in slopes_of(cells, **steps)]


def test_a_flat_gap_is_seldom_called_a_trend_and_a_steep_one_mostly():
    random = np.random.default_rng(0)
    false = [set(simulated_findings(random, [2] * 5)) != {"no_clear_change"} for _ in range(60)]
    assert np.mean(false) <= 0.07
    found = [simulated_findings(random, [3, 2.7, 2.4, 1.8, 0.5])[0] == "closing" for _ in range(10)]
    assert np.mean(found) >= 0.8


def test_checks_stay_with_labels_that_take_another_runs_source(tmp_path):
    labels = labelled(en="rr", so="rc")
    unnamed = Run(tmp_path, study_of(labels), labels, reviewed(so="rr"))
    named = replace(unnamed, labels=changed(labels, source="probes"))
    (run, _), _ = aligned([unnamed, named], named)
    assert compute_tables(run.labels, run.study, run.human).frames["human_agreement"]["reviewed"].item() == 2
