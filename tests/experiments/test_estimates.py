import numpy as np
import pytest
from scipy import stats

from tuning.paper.claims import Claim
from tuning.reports.tables import Table
from tuning.trials import estimates
from tuning.trials.estimates import Estimate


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


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_a_rates_interval_stays_within_its_range_and_covers_the_truth_no_less_often(seeds):
    for rates in np.random.default_rng(seeds).beta(6, 1, size=(300, seeds)):
        plain, bounded = (estimates.mean_interval(rates, bounds) for bounds in (estimates.ANY, estimates.RATE))
        assert 0 <= bounded.low <= max(plain.low, 0)
        assert min(plain.high, 1) <= bounded.high <= 1


def test_seeds_that_all_succeed_still_have_an_interval():
    # Wilson's bound for no failure in n scenes is n / (n + 1.96²).
    estimate = estimates.mean_interval([1] * 5, estimates.RATE)
    assert estimate == pytest.approx((1, 10_240 / (10_240 + 1.96**2), 1))
    assert (str(estimate), str(estimates.mean_interval([3] * 5))) == ("1.000 [0.999, 1.000]", "3.000 (every seed)")


def test_a_csv_has_each_intervals_numbers():
    table = Table("T", ["arm", "rate"], [["a", Estimate(0.5, 0.25, 0.75)], ["b", None]])
    assert table.csv().splitlines() == [
        "arm,rate,rate mean,rate low,rate high",
        'a,"0.500 [0.250, 0.750]",0.5,0.25,0.75',
        "b,,,,",
    ]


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
    assert Claim("near 0.6", "§6", Estimate(*figure), 0.5, 0.7).verdict == verdict
