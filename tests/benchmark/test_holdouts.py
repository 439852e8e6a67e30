import numpy as np
import pytest
from helpers import GRID_PRESETS

from commgscan import parallel_env
from commgscan.config import WorldConfig
from commgscan.splits import split_of


def subsets(**settings):
    split = split_of(WorldConfig(**GRID_PRESETS["strict-visual"] | settings))
    return [{split.concepts[id] for id in np.flatnonzero(mask)} for mask in (split.train, split.test)]


def words(concepts):
    return {word for concept in concepts for word in (concept.task, *concept[:3])}


@pytest.mark.parametrize(("share", "looks", "pairs"), [(0.01, 4, 1), (0.5, 4, 8), (0.6875, 4, 11), (0.7, 7, 20)])
def test_a_share_of_pairs_leaves_every_word_to_train_on_with_or_without_validation(share, looks, pairs):
    tests = []
    for seed in range(20):
        world = {"withheld_share": share, "withheld_seed": seed, "colors": looks}
        (train, test), (less, validation) = subsets(**world), subsets(**world, validation=True)
        assert len(test) == 5 * pairs == 5 * len({concept[1:3] for concept in test})
        assert validation
        assert less | validation == train
        assert not (less & validation or train & test)
        assert words(less) == words(train | test)
        tests.append(frozenset(test))
    assert len(set(tests)) > 8


def test_a_larger_share_withholds_the_same_pairs_and_more():
    assert subsets(withheld_share=0.25)[1] < subsets(withheld_share=0.5)[1]


@pytest.mark.parametrize(
    ("withheld", "size", "fits"),
    [
        ("push * square", 8, lambda each: (each.verb, each.shape) == ("push", "square")),
        ("Pull the red * twice", 4, lambda each: (each.task, each.color) == ("pull twice", "red")),
        (
            "red square, walk to * circle",
            9,
            lambda each: {each[1:3], each[:3:2]} & {("red", "square"), ("walk", "circle")},
        ),
    ],
)
def test_a_pattern_withholds_all_that_fits_it_and_validates_on_another(withheld, size, fits):
    (train, test), (less, validation) = subsets(withheld=withheld), subsets(withheld=withheld, validation=True)
    assert len(test) == size
    assert test == set(filter(fits, train | test))
    assert validation
    assert less | validation == train
    assert words(less) == words(train | test)


def test_a_list_of_pairs_may_still_hide_a_word_as_in_the_first_release():
    train, test = subsets(withheld="red circle, red square, red cylinder, red diamond")
    assert words(test) - words(train) == {"red"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"withheld": "* red *"}, "leaves red out of training"),
        ({"withheld": "push * twice, pull * twice"}, "leaves heavy out of training"),
        ({"withheld": "pick up * square"}, "fits no concept"),
        ({"withheld": "* *"}, "fits no concept"),
        ({"withheld": "push * sqaure"}, "Unknown word 'sqaure'"),
        ({"withheld_share": 0.8}, "At most 12 of the 16"),
        ({"withheld_share": 0.75, "validation": True}, "validation.*word unseen"),
        ({"withheld_share": 0.5, "withheld": "blue circle"}, "not both"),
        ({"withheld_share": 0.5, "split": "numeral"}, "need split visual"),
    ],
)
def test_a_holdout_that_cannot_be_learnt_or_read_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        parallel_env(preset="strict-visual", **settings)
