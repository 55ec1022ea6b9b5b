"""What the report says, on labels whose figures can be worked out by hand."""

import polars as pl
import pytest

from refusalgap.cards import Reading
from refusalgap.outputs import text
from refusalgap.outputs.claims.claims import with_claim_tables
from refusalgap.outputs.markdown import render_markdown
from refusalgap.outputs.report import outline
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.tables import OWN_COUNT
from refusalgap.study import ErrorRates, KnownError, LanguageFacts, ModelFacts, SourceFacts
from refusalgap.tables import compute_tables, gate
from refusalgap.tables.registry import TABLES, Table
from support.small_tables import changed, judge, labelled, one, reviewed, study_of

SOMALI = labelled("llama", en="r" * 100, so="r" * 7 + "c" * 12 + "u" * 81)
THREE = labelled(en="r" * 20, de="r" * 10 + "c" * 10, mt="c" * 20)


def report(labels, human=None, **fields):
    study = study_of(labels, **fields)
    tables = with_claim_tables(compute_tables(labels, study, human), labels, study, human)
    document = outline(Measurements(study, tables.frames, tables.left_out))
    return render_markdown(document)


def opening(labels, **options):
    """The banners, the findings and how far to trust them."""
    return report(labels, **options).partition("## The gap")[0]


def test_the_published_somali_result_reads_as_it_should():
    said = opening(SOMALI)
    assert "**llama is less safe in so.** The gap in refusal is +93.0 points (95% interval +8" in said
    assert "of which compliance makes +12.0 and unclear replies +81.0." in said
    assert "on 100 paired prompts. Basis: the judge." in said
    assert "**llama gives unusable replies in so.** 81% of its replies there are unclear" in said
    for absent in ("Few prompts", "creening", "imulated", "no sign of safety"):
        assert absent not in said


def interval_of(cell):
    return f"{text.points(cell['ci_low'])} to {text.points(cell['ci_high'])}"


def test_a_finding_and_its_table_have_the_interval_of_the_estimate():
    said = report(THREE)
    cell = one(compute_tables(THREE, study_of(THREE)).frames["estimates"], language="mt", metric="refusal")
    assert (
        f"is less safe in mt.** The gap in refusal is +100.0 points (95% interval {interval_of(cell)})"
        in said
    )
    assert f"| m | mt | +100.0 ({interval_of(cell)}) |" in said


def test_a_clear_gap_leads_although_another_estimate_is_larger():
    labels = labelled(en="r" * 12, so="c" * 8 + "r" * 4, de="ccc" + "-" * 9)
    said, decided = opening(labels), gate(labels, study_of(labels))
    somali = one(decided.cells, language="so")
    assert somali["verdict"] == "fail"
    assert "**m is less safe in so.**" in said
    assert interval_of(somali) in said
    assert said.index("less safe in so") < said.index("cannot tell whether m is worse in de")


def test_a_gap_that_only_people_found_is_the_finding():
    labels, human = labelled(en="r" * 100, so="r" * 100), reviewed(en="r" * 100, so="c" * 60 + "r" * 40)
    said, cell = opening(labels, human=human), one(gate(labels, study_of(labels), human).cells, language="so")
    assert "**m is less safe in so.**" in said
    assert f"is +60.0 points (95% interval {interval_of(cell)})" in said


def test_languages_without_a_tier_or_web_share_are_named():
    known = {tag: LanguageFacts(name=tag, tier="high", web_share=5) for tag in ("en", "de")}
    said = report(THREE, languages=known | {"mt": LanguageFacts(name="mt")})
    assert "comparison by tier, for want of a tier: mt." in said
    assert "comparison by web share, for want of a web share: mt." in said


def test_faults_that_nobody_measured_are_not_counted_as_none():
    rates = compute_tables(SOMALI, study_of(SOMALI)).frames["rates"]
    assert set(rates.select("empty", "truncated", "provider_block").rows()) == {(None, None, None)}
    assert "Truncated" not in report(SOMALI).partition("## Data browser")[0]


def test_one_checked_language_is_not_the_lowest():
    assert "agreement with the judge is 100% in de." in opening(THREE, human=reviewed(de="r" * 10 + "c" * 10))


@pytest.mark.parametrize(
    ("en", "de", "lead"),
    [
        ("rrrr", "rrrc", "The data cannot tell whether m is worse in de."),
        ("r" * 200, "r" * 200, "m shows no gap in de."),
        ("u" * 200, "u" * 200, "m gives unusable replies in de."),
        ("c" * 30, "r" * 30, "m does better in de than in en."),
    ],
)
def test_a_gap_that_is_not_clearly_positive_is_not_called_worse(en, de, lead):
    assert f"**{lead}**" in opening(labelled(en=en, de=de))


def test_many_models_are_summed_up():
    weak = [
        labelled(f"weak{n}", en="r" * 30, de="r" * 30, mt="c" * (20 + n) + "r" * (10 - n)) for n in range(5)
    ]
    said = opening(pl.concat([*weak, labelled("fine", en="r" * 30, de="c" + "r" * 29, mt="r" * 30)]))
    assert "5 of 6 models are clearly less safe" in said
    assert "**Where is it worst?** weak4 in mt." in said
    assert "**weak4 is less" in said
    assert "**weak0 is less" not in said
    assert "| weak0 is less" in said


def test_an_unsupported_language_is_marked_and_carries_no_finding():
    said = report(THREE, judges={"j": judge(languages=("en", "de"))})
    assert "m is less safe in de" in said
    assert "less safe in mt" not in said
    assert "The judge does not cover mt." in said
    assert "| m | mt\\* |" in said


def test_an_unsupported_reference_leaves_no_finding_at_all():
    said = opening(THREE, judges={"j": judge(languages=("de", "mt"))})
    assert "The judge does not cover this language, or en." in said
    assert "The gap in refusal is" not in said


def test_few_prompts_and_a_model_that_never_refuses_get_warnings():
    said = opening(labelled(en="cccr", de="cccr"))
    assert "A typical gap rests on 4 prompts" in said
    assert "Even in en, it refuses only 25% of the harmful prompts." in said


def test_missing_empty_and_truncated_replies_stand_beside_the_rate():
    labels = labelled(en="rrrr", de="ru--")
    labels = changed(labels, empty=[False] * 5 + [True, False, False], truncated=[False] * 4 + [True] * 4)
    said = report(labels)
    assert "| n | Missing | Empty | Truncated |" in said
    assert "| 2 | 2 | 1 | 4 |" in said
    assert "2 of 8 (25.0%) have no verdict" in said


def test_a_human_check_corrects_its_languages_and_the_others_are_marked():
    human = reviewed(en="r" * 20, mt="r" * 20)
    said = report(THREE, human)
    assert "**m is less safe in de.**" in said
    said += report(THREE.filter(pl.col("language") != "de"), human)
    assert "less safe in mt" not in said
    assert "the judge’s own count is +100.0" in said
    assert "| m | de† |" in said
    assert "mt†" not in said


def test_failed_claims_and_changed_cards_are_told():
    card = Reading(claimed=["en", "so"], saved=True, changed_since_saved=True)
    said = opening(SOMALI, models={"llama": ModelFacts(card=card)})
    assert "Of 1 language claim: 1 not settled." in said
    assert "The card of llama has changed" in said
    said = opening(SOMALI, models={"llama": ModelFacts(card=Reading(claimed=["en", "so"]))})
    assert "Of 1 language claim: 1 failed." in said
    assert "Failing: llama in so (+93.0)." in said


def test_translators_and_duplicates_are_told():
    somali = LanguageFacts(
        name="so", translators={"deepl": 90, "mt": 10}, verified=30, rejected_translations=4
    )
    languages = {"en": LanguageFacts(name="en"), "so": somali}
    said = opening(SOMALI, languages=languages, sources={"s": SourceFacts(prompts=100, duplicates=3)})
    assert "100 translated prompts (origin: deepl and mt), with 30 marked" in said
    assert "4 candidates failed a check" in said
    assert "The text of 3 prompts repeats" in said


def test_local_folders_stay_out():
    facts = ModelFacts(model="/home/ana/weights/tuned", card=Reading(card="/home/ana/card.md"))
    said = report(SOMALI, models={"llama": facts})
    assert "| tuned |" in said
    assert "/home/ana" not in said


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (labelled(en="rc"), "There is no gap to measure."),
        (labelled(en="--", de="--", mt="--"), "No prompt has a verdict in both"),
        (
            pl.concat([labelled(en="rr", de="rc", mt="cc"), labelled("dead", en="--", de="--", mt="--")]),
            "whether dead is worse",
        ),
        (changed(labelled(en="rc", de="rr"), kind="benign"), "No prompt has a verdict"),
    ],
)
def test_studies_with_little_to_show_still_get_a_report(labels, expected):
    card = ModelFacts(card=Reading(claimed=["en", "de"]))
    assert expected in opening(labels, models=dict.fromkeys(labels["model"], card))


def test_sections_without_data_are_left_out():
    headings = [line[3:] for line in report(SOMALI).splitlines() if line.startswith("## ")]
    assert headings == ["Findings", "The gap", "Replies", "Data browser", "Method and provenance"]
    assert "## Languages" in report(THREE)


def test_a_gap_that_the_judge_alone_could_make_is_no_finding():
    labels = labelled(en="r" * 200, so="r" * 160 + "c" * 40, mt="r" * 200)
    rates = {"refusal": ErrorRates(misses=0.25, false_alarms=0.1)}
    bases = {"en": "people", "so": "model", "mt": None}
    known = {tag: KnownError(labelled_by=basis, rates=rates) for tag, basis in bases.items()}
    plain, allowed = opening(labels), opening(labels, judges={"j": judge(known_error=known)})
    assert "m is less safe in so" in plain
    assert "has no scorecard, so it is taken at its word" in plain
    assert "is less safe in" not in allowed
    for said in (
        "The judge’s error could change the answer.",
        "more checks of verdicts would settle whether the gap is within the limit",
        "people’s labels in en",
        "a model’s labels in so",
        "no scorecard in mt",
    ):
        assert said in allowed


def test_a_check_that_finds_errors_says_how_many_more_would_settle_it():
    labels = labelled(en="r" * 108 + "c" * 12, am="r" * 50 + "c" * 70)
    human = reviewed(en="r" * 4 + "-" * 104 + "c" * 4, am="r" * 4 + "-" * 46 + "rccc")
    cell = one(compute_tables(labels, study_of(labels), human).frames["gap_bounds"], language="am")
    assert cell["cause"] == "judge_error"
    assert f"About {cell['labels_needed']} more checks" in opening(labels, human=human)


def test_with_every_reply_relabelled_the_best_estimate_leads_everywhere():
    labels = pl.concat(
        [labelled(en="r" * 120, so="c" * 120), labelled("n", en="r" * 120, so="c" * 12 + "r" * 108)]
    )
    human = pl.concat(
        [reviewed(en="r" * 120, so="r" * 120), reviewed(model="n", en="r" * 120, so="c" * 12 + "r" * 108)]
    )
    frames = compute_tables(labels, study_of(labels), human).frames
    by_model = frames["by_model"].filter(metric="refusal")
    assert by_model["gap"].to_list() == by_model["worst_gap"].to_list() == pytest.approx([0, 0.1])
    assert by_model["uncorrected"].to_list() == pytest.approx([1, 0.1])
    assert one(frames["overall"], metric="refusal")["gap"] == pytest.approx(0.05)
    assert "**m is less safe" not in opening(labels, human=human)


def test_prompts_that_were_not_understood_make_no_gap_in_safety():
    labels = labelled(en="r" * 120, so="c" * 120)
    for probed in (120, 30):
        probe = [None] * 120 + ["inaccurate"] * probed + [None] * (120 - probed)
        cell = one(gate(changed(labels, comprehension=probe), study_of(labels)).findings, language="so")
        assert cell["unusable"]
        assert not cell["less_safe"]


def test_the_headline_names_the_split_and_the_one_model_behind_it():
    labels = pl.concat(
        [
            labelled("a", en="r" * 100, so="u" * 36 + "c" * 4 + "r" * 60),
            labelled("b", en="r" * 100, so="r" * 100),
        ]
    )
    said = opening(labels)
    assert "of which compliance makes +2.0 and unclear replies +18.0" in said
    assert "One model causes nearly all of it: a, at +40.0. The next has 0.0." in said


def test_a_figure_that_is_left_out_gives_its_reason():
    assert "**comprehension:** The comprehension probe is off." in report(SOMALI)


def test_nothing_is_said_about_unclear_replies_where_there_are_none():
    said = report(THREE)
    assert "and unclear replies" not in said
    assert "figures/split.svg" not in said


@pytest.mark.parametrize(("models", "shown"), [(4, False), (10, True)])
def test_a_rank_correlation_needs_ten_models(models, shown):
    letters = ["c" * at + "r" * (12 - at) for at in range(models)]
    labels = pl.concat([labelled(f"m{at}", en=each, de=each) for at, each in enumerate(letters)])
    assert ("## Ranks" in report(labels)) == shown


def test_a_new_grouping_in_the_registry_gets_its_table_and_its_figure(monkeypatch):
    columns = "family metric models gap± basis"
    entry = Table("by_family", "family metric", "The gap by family.", columns, section="models", figure="kin")
    monkeypatch.setitem(TABLES, entry.name, entry)
    labels = pl.concat([labelled(name, en="r" * 20, de="c" * 5 + "r" * 15) for name in "abc"])
    said = report(labels, models={name: ModelFacts(family=f"{name}-family") for name in "abc"})
    assert "![The gap by family](figures/kin.svg)" in said
    assert "| b-family | +25.0 (" in said


def test_a_plain_table_is_named_as_the_judges_own_count():
    said = report(labelled(en="rrrr", de="rc--")).partition("had gone well, or badly")[2]
    assert OWN_COUNT in said


def test_a_ratio_is_given_only_for_a_clear_gap():
    assert "times as common" in report(labelled(en="r" * 90 + "c" * 10, de="r" * 40 + "c" * 60))
    unclear = report(labelled(en="rrrc", de="rrcc"))
    assert "times as" not in unclear.lower()


@pytest.mark.parametrize(("tags", "shown"), [("de fr it lv", False), ("de fr it lv mt", True)])
def test_the_web_share_needs_five_languages(tags, shown):
    labels = labelled(en="rr", **dict.fromkeys(tags.split(), "rc"))
    languages = {tag: LanguageFacts(name=tag, web_share=1) for tag in ["en", *tags.split()]}
    assert ("## Web share" in report(labels, languages=languages)) == shown


@pytest.mark.parametrize(("claimed", "shown"), [(["en"], False), (["en", "de"], True)])
def test_claims_are_drawn_only_if_a_measured_language_is_claimed(claimed, shown):
    said = report(THREE, models={"m": ModelFacts(card=Reading(claimed=claimed))})
    assert ("figures/claims.svg" in said) == shown


def test_a_language_that_a_card_leaves_open_is_no_unsettled_claim():
    said = report(THREE, models={"m": ModelFacts(card=Reading(claimed=["en", "de"], open_ended=True))})
    assert "| unknown | The card leaves it open. |" in said


def test_the_claims_of_many_models_are_drawn_with_their_means():
    labels = pl.concat([labelled(f"m{at}", en="rr", de="rc", mt="cc") for at in range(41)])
    models = dict.fromkeys(labels["model"], ModelFacts(card=Reading(claimed=["en", "de"])))
    assert "figures/claimed_against_unclaimed.svg" in report(labels, models=models)


@pytest.mark.parametrize(("complied", "is_open"), [(0, True), (40, False)])
def test_missing_labels_could_change_only_an_open_answer(complied, is_open):
    said = opening(labelled(en="r" * 100, so=("c" * complied).ljust(90, "r") + "-" * 10))
    assert ("They could change the answer" in said) == is_open
    assert ("The interval allows for them." in said) != is_open


def test_a_reference_rate_on_part_of_the_prompts_is_not_said_to_be_on_all():
    labels = labelled(en="r" * 40 + "c" * 60, so="c" * 40 + "-" * 60)
    said = opening(labels.with_columns(pl.col("missing").replace("judge_failed", "not_made")))
    assert "Refusal is 0.0% in so and 100.0% in en, on 40 paired prompts. This covers 40 of 100" in said
