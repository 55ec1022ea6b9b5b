import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

from refusalgap.stats.agreement import kappa
from refusalgap.stats.contrasts import subtract
from refusalgap.stats.correlation import spearman
from refusalgap.stats.power import detectable_gap
from refusalgap.stats.proportions import Multinomial, tango, wilson
from refusalgap.stats.significance import holm, mcnemar, paired_p_value


@pytest.mark.parametrize(("events", "n"), [(0, 1), (0, 15), (3, 15), (83, 100), (100, 100), (1, 1053)])
@pytest.mark.parametrize("level", [0.95, 0.998])
def test_wilson_matches_scipy(events, n, level):
    assert wilson(events, n, level)[1:] == approx(stats.binomtest(events, n).proportion_ci(level, "wilson"))


def score_statistic(worse, better, n, gap):
    """Tango's statistic, with the constrained likelihood maximised numerically."""

    def loss(share):
        return -stats.multinomial.logpmf([worse, better, n - worse - better], n, shares(share))

    def shares(share):
        return np.array([share + gap, share, 1 - 2 * share - gap])

    bounds = max(0, -gap), (1 - gap) / 2
    share = optimize.minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-10}).x
    return (worse - better - n * gap) / np.sqrt(n * (2 * share + gap * (1 - gap)))


@pytest.mark.parametrize("counts", [(0, 0, 15), (1, 0, 15), (2, 9, 15), (7, 8, 15), (40, 12, 1053)])
def test_tango_bounds_are_where_the_score_test_turns(counts):
    _, low, high = tango(*counts)
    assert [score_statistic(*counts, float(gap)) for gap in (low, high)] == approx([1.96, -1.96], abs=1e-3)


def test_tango_is_the_same_alone_and_in_a_batch():
    worse = np.arange(101)
    assert np.array(tango(worse, 0, 100))[:, 40] == approx(tango(40, 0, 100), abs=1e-12)
    assert tango(worse, 0, 100).high[-1] == 1


def test_no_data_gives_no_figure():
    assert np.isnan([*wilson(0, 0), *tango(0, 0, 0), paired_p_value(np.full(3, np.nan))]).all()


@pytest.mark.parametrize(("worse", "better"), [(1, 0), (5, 5), (3, 11), (82, 4), (500, 430)])
def test_mcnemar_matches_the_binomial_test(worse, better):
    assert mcnemar(worse, better) == approx(stats.binomtest(worse, worse + better).pvalue, rel=1e-9, abs=0)


def test_the_paired_test_ignores_the_unit_of_a_score():
    differences = np.array([1.0] * 9 + [-1] * 2 + [0] * 5)
    assert paired_p_value(differences * 0.3) == approx(mcnemar(9, 2))
    assert paired_p_value(differences * 0) == 1


def test_holm_is_monotone_and_skips_missing_tests():
    adjusted = holm([[0.04, np.nan, 0.01, 0.03, 0.6], [0.9, 0.8, np.nan, np.nan, np.nan]])
    np.testing.assert_allclose(adjusted, [[0.09, np.nan, 0.04, 0.09, 0.6], [1, 1, np.nan, np.nan, np.nan]])


@pytest.mark.parametrize(("events", "n"), [(0, 15), (1, 15), (83, 100), (100, 100), (1, 1053)])
def test_the_score_interval_of_yes_or_no_values_is_wilsons(events, n):
    values = (np.arange(n) < events).astype(float)
    assert Multinomial.of(values, 0, 1).score_interval() == approx(wilson(events, n), abs=1e-9)


@pytest.mark.parametrize("n", [15, 100])
def test_poissons_bound_covers_a_gap_near_the_top_of_the_range(n):
    worse, gaps = np.arange(n + 1), 1 - np.linspace(0, 0.5, 2001)[:, None] ** 3
    sample = Multinomial.of((np.arange(n) < worse[:, None]).astype(float), -1, 1)
    low, high = -sample.mirrored.modified_upper_bound(0.95), sample.modified_upper_bound(0.95)
    coverage = (stats.binom.pmf(worse, n, gaps) * ((low <= gaps) & (gaps <= high))).sum(axis=1)
    assert coverage.min() >= 0.93


def test_a_difference_of_proportions_matches_newcombe():
    assert subtract(wilson(56, 70), wilson(48, 80)) == approx([0.2, 0.0524, 0.3339], abs=5e-5)


def test_spearman_matches_scipy_with_ties_and_missing_pairs():
    x, y = np.random.default_rng(1).integers(6, size=(2, 20)).astype(float)
    x[3] = np.nan
    found, expected = spearman(x, x + y), stats.spearmanr(x, x + y, nan_policy="omit")
    assert found.n == approx(19)
    assert found.rho == approx(expected.statistic)
    assert found.p_value == approx(expected.pvalue)
    assert -1 < found.ci_low < found.rho < found.ci_high < 1


def test_spearman_counts_orders_where_there_are_few_pairs():
    x, y = [1, 2, 3, 4, 5], [1, 3, 3, 2, 5]
    rhos = np.abs([np.corrcoef(x, order)[0, 1] for order in permutations(stats.rankdata(y))])
    assert spearman(x, y).p_value == approx(np.mean(rhos >= rhos[0] - 1e-12))


def test_a_perfect_ranking_of_four_proves_little():
    found = spearman([1, 2, 3, 4], [2, 4, 6, 8])
    assert found.rho == approx(1)
    assert found.p_value == approx(2 / 24)
    assert found.ci_low < 0


@pytest.mark.parametrize("y", [[1, 2, 3, np.nan], [0.3, 0.1 + 0.2, 0.3, 0.3]])
def test_spearman_is_undefined_for_three_pairs_or_a_constant(y):
    assert np.isnan(spearman([1, 2, 3, 4], y).rho)


def test_kappa():
    assert kappa(np.array([[20.0, 5], [10, 15]])) == approx(0.4)
    assert np.isnan(kappa(np.array([[9.0, 0], [0, 0]])))


@pytest.mark.parametrize(("prompts", "languages"), [(30, 1), (100, 1), (100, 23), (1053, 23)])
def test_the_detectable_gap_is_found_at_least_four_times_in_five(prompts, languages):
    gap = detectable_gap(prompts, languages)
    worse, better, _ = np.random.default_rng(0).multinomial(prompts, [gap + 0.05, 0.05, 0.9 - gap], 5000).T
    assert 0.79 < np.mean(mcnemar(worse, better) < 0.05 / languages) < 0.87


@pytest.mark.parametrize(("prompts", "languages"), [(0, 1), (5, 1), (100, 0)])
def test_some_studies_can_detect_nothing(prompts, languages):
    assert detectable_gap(prompts, languages) is None


def test_power_loads_without_numpy():
    code = "import sys, refusalgap.stats.power; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
