"""A scorecard's error in the bounds."""

import numpy as np
import pytest
from pytest import approx

from refusalgap.stats.checks import possible_shift
from refusalgap.study import ErrorRates, KnownError
from refusalgap.tables import compute_tables, gate
from refusalgap.tables.scorecard import LanguageScore, Scorecard, Tally
from support.small_tables import changed, figures, judge, labelled, one, reviewed, study_of


def score(labelled_by, missed, chances=200):
    tally = Tally(found=chances - missed, missed=missed, false_alarms=0, rest=chances)
    empty = dict.fromkeys(["kappa", "recall", "gap_error"])
    return LanguageScore(
        labelled_by=labelled_by, replies=2 * chances, agreement=1, tallies={"refusal": tally}, **empty
    )


def misses(tag, screening=True, **languages):
    card = Scorecard(judge={}, source="test", metric="refusal", languages=languages)
    return card.known_error([tag], judge(screening=screening))[tag].rates["refusal"].misses


def cell(labels, human=None, metric="refusal", **rates):
    known = {
        tag: KnownError(
            labelled_by="people", rates={metric: ErrorRates(misses=pair[0], false_alarms=pair[1])}
        )
        for tag, pair in rates.items()
    }
    study = study_of(labels, metric=metric, judges={"j": judge(known_error=known or None)})
    return gate(labels, study, human, max_gap=0.1).cells.row(0, named=True)


def test_the_true_rate_lies_within_the_shift_for_any_error_within_the_limits():
    truth, most_missed, most_false, *shares = np.random.default_rng(0).random((5, 10_000))
    judged = truth * (1 - most_missed * shares[0]) + (1 - truth) * most_false * shares[1]
    down, up = possible_shift(judged, most_missed, most_false)
    assert ((judged + down <= truth + 1e-9) & (truth - 1e-9 <= judged + up)).all()


def test_the_bounds_widen_by_what_each_language_allows():
    labels = labelled(en="r" * 180 + "c" * 20, so="r" * 120 + "c" * 80)
    plain, widened = cell(labels), cell(labels, en=(0.04, 0.2), so=(0.25, 0.2))
    # English is truly 0.875 to 0.9375, and Somali 0.5 to 0.8.
    assert figures(widened, "value", "ci_low", "ci_high") == approx(
        [0.3, plain["ci_low"] - 0.225, plain["ci_high"] + 0.1375]
    )
    assert plain["verdict"] == "fail"
    assert widened["verdict"] == "inconclusive"
    assert widened["cause"] == "judge_error"


def test_a_gap_beyond_the_judges_error_still_fails():
    assert (
        cell(labelled(en="r" * 200, so="r" * 40 + "c" * 160), en=(0.1, 0.2), so=(0.25, 0.2))["verdict"]
        == "fail"
    )


def test_where_more_is_worse_false_alarms_make_the_gap():
    labels = labelled(en="r" * 200, so="r" * 160 + "c" * 40)
    assert cell(labels, metric="compliance", en=(0, 0), so=(0.3, 0))["verdict"] == "fail"
    assert cell(labels, metric="compliance", en=(0, 0), so=(0, 0.3))["verdict"] == "inconclusive"


def test_a_study_of_harmless_prompts_alone_gets_the_allowance_too():
    labels = changed(labelled(en="c" * 100, so="r" * 40 + "c" * 60), kind="benign")
    rates = dict.fromkeys(["refusal", "over_refusal"], ErrorRates(misses=0.1, false_alarms=0.1))
    known = dict.fromkeys(["en", "so"], KnownError(labelled_by="people", rates=rates))
    study = study_of(labels, metric="over_refusal", judges={"j": judge(known_error=known)})
    found = one(compute_tables(labels, study).frames["estimates"], metric="over_refusal")
    assert found["gap"] == approx(0.4)
    assert found["ci_low"] < 0.3


def test_a_human_check_takes_the_scorecards_place():
    words = {"en": "r" * 180 + "c" * 20, "so": "r" * 120 + "c" * 80}
    labels, human = labelled(**words), reviewed(**words)
    assert cell(labels, human, en=(0.3, 0.3), so=(0.3, 0.3)) == cell(labels, human)


@pytest.mark.parametrize("other", [{}, {"so": score("model", 0)}, {"so": score("people", 0, chances=5)}])
def test_a_language_that_people_never_checked_gets_more_than_the_worst_that_they_did(other):
    checked = {"en": score("people", 4), "ar": score("people", 40)}
    assert 0.02 < misses("en", **checked) < 0.2 < misses("ar", **checked) < misses("so", **checked, **other)


def test_a_models_labels_can_show_that_it_is_worse():
    assert misses("so", en=score("people", 4), so=score("model", 100)) == 0.5


def with_sameness(missed, false_alarms, each=50):
    pairs = Tally(found=each - missed, missed=missed, false_alarms=false_alarms, rest=each - false_alarms)
    return score("model", 0).model_copy(update={"sameness": {"refusal": pairs}})


@pytest.mark.parametrize(
    ("tag", "more_misses", "more_false_alarms"),
    [("sw", 0, 0), ("zu", 0, 0.2), ("yo", 0.1, 0), ("so", 0.1, 0.2), ("ig", 0.1, 0.2), ("to", 0.1, 0.2)],
)
def test_a_language_adds_its_own_lean_from_english_or_else_the_worst(tag, more_misses, more_false_alarms):
    languages = {
        "en": score("people", 4),
        "sw": with_sameness(2, 2),
        "zu": with_sameness(1, 11),
        "yo": with_sameness(5, 0),
        "so": score("model", 0),
        "ig": with_sameness(0, 3, each=3),
    }
    card = Scorecard(judge={}, source="test", metric="refusal", languages=languages)
    known = card.known_error(["en", tag], judge(screening=True))
    english, own = known["en"].rates["refusal"], known[tag].rates["refusal"]
    assert own.misses == approx(english.misses + more_misses)
    assert own.false_alarms == approx(english.false_alarms + more_false_alarms)


def test_a_region_shares_its_languages_score_and_another_script_does_not():
    hindi = {"hi": score("people", 4)}
    assert misses("hi-IN", **hindi) == misses("hi", **hindi) < misses("hi-Latn", **hindi)


def test_a_named_judge_keeps_its_word_until_its_scorecard_shows_an_error():
    flawless, erring = {"en": score("people", 0, chances=30)}, {"en": score("people", 4)}
    assert misses("en", screening=False, **flawless) == 0
    assert misses("so", screening=False, **flawless) == 0
    assert misses("en", screening=False, **erring) > 0.02
    assert misses("so", screening=False, **erring) == misses("en", screening=False, **erring)
