import numpy as np
import pytest

from refusalgap.stats.arrays import Interval
from refusalgap.stats.contrasts import Cells, divide, paired_correlation
from refusalgap.stats.proportions import wilson


def pooled(models_worse):
    """Over 34 models, with so many of them worse on each prompt."""
    values = (np.arange(34)[:, None, None] < np.abs(models_worse)) * np.sign(models_worse).astype(float)
    found = Cells(values, gaps=True).contrast(np.full((1, 34, 1), 1 / 34))
    return *(part.item() for part in found.interval), found.p_value.item()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_gap_that_every_prompt_shows_is_clear_once_a_rare_reversal_cannot_undo_it(sign):
    ten = sign * np.array([5, 6, 7, 7, 8, 8, 8, 8, 9, 9])
    assert pooled(ten)[-1] > 0.05
    assert pooled(np.tile(ten, 2))[-1] < 0.05


def test_ten_prompts_that_show_next_to_nothing_still_allow_for_rare_ones_either_way():
    _, low, high, _ = pooled(np.array([0] * 9 + [1]))
    assert round(low, 2) == -0.28
    assert round(high, 2) == 0.28


@pytest.mark.parametrize(
    ("own", "reference", "n"), [(0.25, 0.1, 100), (0.06, 0.02, 300), (0.5, 0.45, 30), (0.2, 0.2, 100)]
)
def test_the_interval_of_a_ratio_holds_the_truth(own, reference, n):
    random = np.random.default_rng(0)
    first = random.random((2000, n))
    second = np.where(random.random((2000, n)) < 0.7, first, random.random((2000, n)))
    sides = (first < own).astype(float), (second < reference).astype(float)
    _, low, high = divide(*(Cells(each).interval for each in sides), paired_correlation(*sides))
    assert 0.93 < 1 - ((low > own / reference) | (high < own / reference)).mean() < 0.99


def test_a_ratio_to_nothing_is_undefined():
    assert np.isnan(divide(wilson(5, 10), wilson(0, 10))).all()
    assert divide(wilson(0, 10), Interval(0.5, 0.3, 0.7))[:2] == (0, 0)


def test_a_ratio_to_what_may_be_nothing_has_no_upper_bound():
    assert np.isnan(divide(wilson(5, 10), Interval(0.04, 1e-42, 0.2)).high)
