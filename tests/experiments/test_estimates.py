import numpy as np
import pytest
from scipy import stats

from tuning.studies import estimates
from tuning.studies.claims import Claim
from tuning.studies.estimates import Estimate


def test_the_mean_of_three_seeds_has_students_interval():
    # The deviation of (1, 2, 3) is 1, and t with two degrees of freedom passes 4.303 once in twenty.
    assert estimates.mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)


def test_a_difference_has_welchs_interval():
    first, second = [0.9, 0.7, 0.8, 0.95], [0.1, 0.5, 0.6]
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert estimates.difference(first, second)[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_cover_the_truth_as_often_as_they_say(seeds):
    rng = np.random.default_rng(seeds)
    # The second method is worse by 1, and twice as variable.
    draws = [(rng.normal(1, 1, seeds), rng.normal(0, 2, seeds)) for _ in range(1000)]
    for truth, estimate in (
        (1, lambda first, _: estimates.mean_interval(first)),
        (1, lambda first, _: estimates.interquartile_mean(first)),
        (1, estimates.difference),
        (stats.norm.cdf(1 / 5**0.5), estimates.chance_of_beating),
    ):
        covered = np.mean([low <= truth <= high for _, low, high in (estimate(*draw) for draw in draws)])
        assert 0.92 <= covered <= 0.99


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert estimates.interquartile_mean([100, 1, 2, 3, 4, 5, 6, -100]).value == (2 + 3 + 4 + 5) / 4


def test_a_tie_counts_as_half_a_win():
    # Of the six pairs, (2, 1), (3, 1), (3, 2) are wins, (1, 1), (2, 2) ties and (1, 2) a loss.
    assert estimates.chance_of_beating([1, 2, 3], [1, 2]).value == pytest.approx(4 / 6)


def test_tied_seeds_and_too_few_seeds():
    assert estimates.mean_interval([1, 1, 1]) == estimates.interquartile_mean([1] * 5) == (1, 1, 1)
    assert estimates.difference([1, 1, 1], [0.25] * 3) == (0.75, 0.75, 0.75)
    assert estimates.mean_interval([1, 1]) == estimates.interquartile_mean([0, 1, 1, 2]) == (1, None, None)
    assert estimates.difference([1, 1, 1], [0, 0]) == estimates.chance_of_beating([1, 1], [0] * 3) == (1, None, None)
    # Three wins in three settle little.
    assert estimates.chance_of_beating([4, 5, 6], [1, 2, 3]).low < 0.6
    assert estimates.correlation([1, 2, 3, 4], [1, 1, 1, 1]) is None


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        ((0.6, 0.5, 0.7), "holds"),
        ((0.6, 0.4, 0.7), "unclear"),
        ((0.3, 0.2, 0.4), "does not hold"),
        ((0.9, 0.8, 1.0), "does not hold"),
        ((0.6, None, None), "unclear"),
    ],
)
def test_a_verdict_follows_from_the_whole_interval(figure, verdict):
    assert Claim("near 0.6", Estimate(*figure), 0.5, 0.7).verdict == verdict
