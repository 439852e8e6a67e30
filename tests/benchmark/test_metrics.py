import json
import math
from itertools import combinations

import numpy as np
import pytest
from helpers import DATA
from rapidfuzz.distance import Hamming, Levenshtein
from scipy.stats import spearmanr

from commgscan import metrics

LANGUAGES = json.loads((DATA / "languages.json").read_text())
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language["name"])
def test_scores_match_egg(language):
    pairs = language["concepts"], language["messages"]
    scores = [metrics.topsim(*pairs), metrics.posdis(*pairs), metrics.bosdis(*pairs, ignore_symbol=0)]
    expected = [math.nan if language[name] is None else language[name] for name in ("topsim", "posdis", "bosdis")]
    assert scores == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(("name", "distance"), [("edit", Levenshtein), ("hamming", Hamming)])
def test_topsim_equals_spearman_over_all_pairs_with_repeats_and_unequal_lengths(name, distance):
    rng = np.random.default_rng(0)
    concepts = rng.integers(2, size=(80, 3)).tolist()
    messages = [concept[: rng.integers(4)] for concept in concepts]
    apart = [Hamming.distance(a, b) for a, b in combinations(concepts, 2)]
    unlike = [distance.distance(a, b) for a, b in combinations(messages, 2)]
    assert metrics.topsim(concepts, messages, name) == pytest.approx(spearmanr(apart, unlike).statistic)


def test_symbols_may_be_text_or_arrays():
    words = [("red", "circle"), ("red", "square"), ("blue", "circle"), ("blue", "square")]
    assert metrics.topsim(words, ["ax", "ay", "bx", "by"]) == 1
    assert metrics.posdis(np.array(SQUARE), np.array(SQUARE)) == 1


def test_many_rows_cost_only_their_distinct_pairs():
    concepts = np.random.default_rng(0).integers(10, size=(100_000, 2))
    assert metrics.topsim(concepts, concepts + np.array([0, 10])) == pytest.approx(1)


def test_slot_information_is_in_bits():
    assert metrics.slot_information(SQUARE, [[shape, 7] for _, shape in SQUARE]).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("measure", [metrics.topsim, metrics.posdis, metrics.bosdis])
def test_undefined_is_nan_and_mismatched_is_an_error(measure):
    assert math.isnan(measure([], []))
    assert math.isnan(measure([[0, 1]], [[1, 1]]))
    with pytest.raises(ValueError, match="one message for each concept"):
        measure(SQUARE, SQUARE[1:])
