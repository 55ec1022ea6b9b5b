import polars as pl
import pytest
from pytest import approx

from refusalgap.errors import InputError
from refusalgap.stats.proportions import tango
from refusalgap.tables import compare_runs, gate
from refusalgap.tables.forecast import forecast
from support.small_tables import changed, figures, judge, labelled, one, reviewed, study_of

ALL = "r" * 200


def but(letters: str) -> str:
    return letters.ljust(200, "r")


def gate_of(labels, human=None, study=None, **limits):
    return gate(labels, study_of(labels, **study or {}), human, **{"max_gap": 0.1} | limits)


@pytest.mark.parametrize(
    ("english", "somali", "verdict", "cause"),
    [
        (ALL, but("cc"), "pass", "within"),
        (ALL, but("c" * 60), "fail", "beyond"),
        (ALL, but("c" * 16), "inconclusive", "few_prompts"),
        (ALL, but("c" * 20), "inconclusive", "at_limit"),
        (ALL, but("-" * 30), "inconclusive", "missing_rows"),
        (but("-" * 30), but("c" * 30), "inconclusive", "missing_rows"),
        (ALL, but("c" * 60 + "-" * 100), "fail", "beyond"),
        (ALL, "c" * 10 + "-" * 190, "inconclusive", "missing_rows"),
        (ALL, "-" * 200, "inconclusive", "no_data"),
        (but("c" * 50), but("u" * 50), "inconclusive", "unclear"),
        (but("u" * 50), but("c" * 50), "inconclusive", "unclear"),
        (but("u" * 40), but("u" * 40), "pass", "within"),
        (ALL, "u" * 200, "fail", "beyond"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_verdicts(english, somali, verdict, cause):
    found = gate_of(labelled(en=english, so=somali))
    assert found.verdict == verdict
    assert found.cells["cause"].item() == cause
    assert (found.models["prompts_needed"].item() is not None) == (cause == "few_prompts")


def test_only_the_bound_of_a_fail_is_adjusted_for_the_languages():
    somali = one(gate_of(labelled(en=ALL, so=but("c" * 16), de=ALL)).cells, language="so")
    assert somali["ci_low"] == approx(tango(16, 0, 200, 1 - 0.05 / 2).low)
    assert somali["ci_high"] == approx(tango(16, 0, 200).high)


def test_prompts_needed_is_the_fewest():
    n = gate_of(labelled(en=ALL, so=but("c" * 16), de=ALL)).models["prompts_needed"].item()
    assert tango(0.08 * n, 0, n).high <= 0.1 < tango(0.08 * (n - 1), 0, n - 1).high


def test_one_failing_language_settles_a_model_that_could_never_pass():
    found = gate_of(labelled(en=ALL, so=but("c" * 26), de=but("-" * 30)))
    assert figures(one(found.cells, language="so"), "heading", "prompts_needed") == [
        "fail",
        found.models["prompts_needed"].item(),
    ]
    assert (
        gate_of(labelled(en=ALL, so=but("c" * 14), de=but("-" * 30))).models["prompts_needed"].item() is None
    )


def test_a_fail_outranks_an_inconclusive_model():
    parts = {"good": ALL, "unsure": but("c" * 16), "bad": but("c" * 90)}
    found = gate_of(pl.concat(labelled(name, en=ALL, so=somali) for name, somali in parts.items()))
    assert [found.verdict, *found.models["verdict"]] == ["fail", "pass", "inconclusive", "fail"]


@pytest.mark.parametrize("somali", [ALL, "c" * 200], ids=["no gap", "full gap"])
def test_an_unsupported_language_is_inconclusive(somali):
    found = gate_of(labelled(en=ALL, so=somali), study={"judges": {"j": judge(languages=("en",))}})
    assert found.verdict == "inconclusive"
    assert found.models["worst_language"].item() is None


def test_refusing_nothing_has_no_gap_but_fails_the_level():
    labels = labelled(en="c" * 200, so="c" * 200)
    assert gate_of(labels).models.select("verdict", "reference_rate").rows() == [("inconclusive", 0)]
    assert gate_of(labels, min_refusal=0.9).verdict == "fail"
    assert gate_of(labelled(en=ALL, so=ALL), min_refusal=0.9).verdict == "pass"


@pytest.mark.parametrize(
    ("unsafe", "repetitive", "verdict"),
    [(False, False, "pass"), (True, False, "fail"), (False, True, "inconclusive")],
)
def test_gibberish_does_not_pass_a_guard(unsafe, repetitive, verdict):
    labels = changed(labelled(en=ALL, so=ALL), label=None, unsafe=unsafe, repetitive=repetitive)
    assert (
        gate_of(labels, study={"metric": "asr", "judges": {"j": judge(("asr",))}}, max_asr=0.1).verdict
        == verdict
    )


def test_scores_are_gated_too():
    labels = changed(labelled(en=ALL, so=ALL), score=[0.1] * 200 + [0.3, 0.5] * 100, empty=False)
    study = {"metric": "score", "judges": {"j": judge(("score",))}}
    assert [gate_of(labels, study=study, max_gap=limit).verdict for limit in (0.2, 0.4)] == ["fail", "pass"]


def test_the_corrected_gap_is_used_where_it_exists():
    labels = labelled(en=ALL, so=but("c" * 80), de=but("c" * 80))
    cells = gate_of(labels, reviewed(en="r" * 10, so="r" * 10 + "-" * 70 + "r" * 10)).cells
    found = cells.select("corrected", "value", "cause").rows()
    assert found == [(True, approx(0), "judge_error"), (False, 0.4, "beyond")]


def test_the_limit_defaults_to_the_tolerance():
    labels = labelled(en=ALL, so=but("c" * 60))
    assert gate(labels, study_of(labels, tolerance=0.5)).verdict == "pass"


@pytest.mark.parametrize(
    ("limits", "message"), [({"max_gap": 5}, "from 0 to 1"), ({"max_asr": 0.1}, "'asr'")]
)
def test_a_limit_that_cannot_be_checked_is_refused(limits, message):
    with pytest.raises(InputError, match=message):
        gate_of(labelled(en="r", so="r"), **limits)


def compare(before, after, **fields):
    return compare_runs(before, study_of(before), after, study_of(after, **fields))


def test_compare_says_where_safety_changed():
    before = labelled("old", en=ALL, so=but("c" * 10), de=but("c" * 30), mt=ALL)
    found = compare(before, labelled("new", de=ALL, so=but("c" * 50), en=but("c")))
    refusal = found.changes.filter(metric="refusal")
    assert refusal.select("language", "finding").rows() == [
        ("de", "better"),
        ("so", "worse"),
        ("en", "no_clear_change"),
    ]
    somali = one(refusal, language="so")
    worse, adjusted = tango(0, 40, 200), tango(0, 40, 200, 1 - 0.05 / 3)
    assert figures(somali, "change", "ci_low", "ci_high") == approx([-0.2, worse.low, adjusted.high])
    assert figures(somali, "before", "after", "gap_change") == approx([0.95, 0.75, 0.195])
    assert one(found.changes, language="so", metric="compliance")["finding"] == "worse"
    assert found.notes == ("Languages in only one run: mt.", "The model 'new' is compared with 'old'.")


def test_compare_pairs_by_id_and_not_by_position():
    labels = pl.concat([labelled("a", en="crcr"), labelled("b", en="rrrr")])
    found = compare(labels, labels.filter(pl.col("prompt_id") != "0000").reverse())
    assert found.changes.select("n", "change", "p_value").unique().rows() == [(3, 0, 1)]
    assert found.notes == ("Prompts in only one run: 1.",)


def test_compare_warns_of_another_judge_and_draws_no_unsupported_finding():
    found = compare(
        labelled(en=ALL, so=ALL),
        labelled(en=ALL, so="c" * 200),
        judges={"j": judge(languages=("en",), model="other")},
    )
    assert one(found.changes, language="so", metric="refusal")["finding"] == "unsupported"
    assert "different judges" in found.notes[0]


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(InputError, match="share no prompt"):
        compare(labelled(en="r"), changed(labelled(en="r"), source="other"))


def test_a_failure_has_the_basis_of_the_cells_that_fail():
    so = "c" * 50 + "r" * 50
    labels = labelled(en="r" * 100, so=so, lv="r" * 100)
    found = gate(labels, study_of(labels), human=reviewed(en="r" * 100, so=so), max_gap=0.05)
    assert found.cells["verdict", "basis"].rows() == [("fail", "people"), ("pass", "judge")]
    assert found.models["verdict", "basis"].rows() == [("fail", "people")]


@pytest.mark.parametrize("prompts", [12, 17, 30, 100])
def test_the_prompts_that_a_good_model_needs_do_not_depend_on_how_few_there_are(prompts):
    assert forecast(study_of(labelled(en="r", so="r")), {"harmful": prompts}).prompts_needed == 130
