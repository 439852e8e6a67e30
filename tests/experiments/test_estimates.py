import pytest

from tuning.studies import estimates
from tuning.studies.claims import Claim
from tuning.studies.estimates import Estimate


def test_the_mean_of_two_seeds_can_be_either():
    # Resampling [0, 1] gives means 0, 0.5 and 1, with chances of a quarter, a half and a quarter.
    assert estimates.mean_interval([0, 1]) == (0.5, 0, 1)


def test_the_interval_of_many_seeds_is_near_the_normal_one():
    # The standard error of 100 fair coins is 0.05.
    assert estimates.mean_interval([0, 1] * 50) == pytest.approx((0.5, 0.5 - 0.098, 0.5 + 0.098), abs=0.005)


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert estimates.interquartile_mean([100, 1, 2, 3, 4, 5, 6, -100]).value == (2 + 3 + 4 + 5) / 4


def test_a_tie_counts_as_half_a_win():
    # Of the six pairs, (2, 1), (3, 1), (3, 2) are wins, (1, 1), (2, 2) ties and (1, 2) a loss.
    assert estimates.chance_of_beating([1, 2, 3], [1, 2]).value == pytest.approx(4 / 6)


def test_tied_seeds_and_single_seeds():
    assert estimates.mean_interval([1, 1, 1]) == estimates.interquartile_mean([1] * 5) == (1, 1, 1)
    assert estimates.chance_of_beating([1, 1], [1, 1]) == (0.5, 0.5, 0.5)
    assert estimates.difference([1, 1], [0.25, 0.25]) == (0.75, 0.75, 0.75)
    assert estimates.mean_interval([0.3]) == (0.3, None, None)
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
