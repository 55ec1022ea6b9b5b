from collections import Counter

import polars as pl

from refusalgap.review.sample import draw


def judged(labels, models="a", languages=("en",), categories=None):
    rows = [
        (model, tag, "s", str(n), f"{model}{tag}{n}", "harmful", label, categories[n] if categories else None)
        for model in models
        for tag in languages
        for n, label in enumerate(labels)
    ]
    columns = ["model", "language", "source", "prompt_id", "reply_hash", "kind", "label", "category"]
    frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return frame.with_columns(stratum="label", overridden=False, likelier_wrong=pl.col("label") == "c")


def drawn(rows, size, seed=0, kept=None):
    sample = draw(rows, rows.clear() if kept is None else kept, dict.fromkeys(rows["language"], size), seed)
    return rows.join(sample.select("reply_hash", "key"), "reply_hash")


MANY = judged("r" * 80 + "c" * 19 + "u", "abc", ("en", "so"))


def test_doubtful_verdicts_get_more_turns_and_models_equal_ones():
    somali = drawn(MANY, 22).filter(language="so")
    assert Counter(somali["label"]) == {"r": 13, "c": 8, "u": 1}
    assert sorted(Counter(somali.filter(label="r")["model"]).values()) == [4, 4, 5]


def test_the_seed_alone_decides_and_a_larger_sample_holds_a_smaller():
    small = set(drawn(MANY, 10)["key"])
    assert small == set(drawn(MANY.reverse(), 10)["key"]) != set(drawn(MANY, 10, seed=1)["key"])
    assert small < set(drawn(MANY, 11)["key"]) < set(drawn(MANY, 40)["key"])


def test_a_sample_outlasts_a_change_in_the_other_rows():
    first = drawn(MANY.filter(pl.col("prompt_id") != "5", pl.col("model") != "c"), 10)
    assert set(drawn(MANY, 10, kept=first)["key"]) == set(first["key"]) != set(drawn(MANY, 10)["key"])


def test_categories_are_spread_in_proportion_and_no_reply_is_favoured():
    """Each language is an independent trial. Equal turns for categories would bias the correction."""
    rows = judged("r" * 20, languages=map(str, range(400)), categories=["big"] * 15 + ["small"] * 5)
    sample = drawn(rows, 4)
    chances = sample["prompt_id"].value_counts()["count"] / 400
    assert len(chances) == 20 and (chances - 0.2).abs().max() < 0.07
    # A simple random sample would miss the small category in 28% of trials.
    assert sample.filter(category="small")["language"].n_unique() > 320
