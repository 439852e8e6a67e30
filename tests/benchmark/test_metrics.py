import json
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import DATA
from rapidfuzz.distance import Hamming, Levenshtein
from scipy.stats import spearmanr

from commgscan import metrics, parse
from commgscan.errors import UsageError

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


def test_relative_edit_distance_divides_by_the_two_lengths():
    rng = np.random.default_rng(0)
    concepts = rng.integers(2, size=(80, 3)).tolist()
    messages = [concept[: rng.integers(1, 4)] for concept in concepts]
    apart = [Hamming.distance(a, b) for a, b in combinations(concepts, 2)]
    unlike = [Levenshtein.distance(a, b) / (len(a) + len(b)) for a, b in combinations(messages, 2)]
    relative = metrics.topsim(concepts, messages, "relative-edit")
    assert relative == pytest.approx(spearmanr(apart, unlike).statistic) != metrics.topsim(concepts, messages)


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


@pytest.mark.parametrize(
    ("language", "name"),
    [
        pytest.param(language, name, id=f"{language['name']}-{name}")
        for language in LANGUAGES
        for name in ("context_independence", "conflict_count")
        if name in language
    ],
)
def test_scores_match_korbak(language, name):
    assert getattr(metrics, name)(language["concepts"], language["messages"]) == pytest.approx(language[name], abs=1e-6)


def test_context_independence_does_not_depend_on_order_where_symbols_tie():
    # Value 0 says a and b once each, and only a is its own: 1/2 * 1. Value 1 says only b: 1 * 1/2.
    assert metrics.context_independence([[0], [1]], ["ab", "b"]) == 0.5
    assert metrics.context_independence([[1], [0]], ["b", "ba"]) == 0.5
    assert math.isnan(metrics.context_independence([[0], [1]], ["", ""]))


def test_conflict_count_needs_one_position_for_each_attribute():
    assert metrics.conflict_count(SQUARE, ["xa", "ya", "xb", "xb"]) == 1
    assert math.isnan(metrics.conflict_count(SQUARE, ["a", "a", "b", "b"]))
    assert math.isnan(metrics.conflict_count(SQUARE, ["ax", "ay", "bx", "byy"]))


CONCEPTS = [[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1]]
EVEN = [[1, 3], [1, 4], [2, 3], [2, 2], [4, 3], [1, 4]]
UNEVEN = [[1], [1, 4], [2, 3, 3], [2, 2], [], [1, 4, 2]]


def scores(*language, **options):
    measures = (metrics.topsim, metrics.posdis, metrics.bosdis, metrics.context_independence, metrics.conflict_count)
    information = metrics.slot_information(*language, **options)
    return [*(measure(*language, **options) for measure in measures), *information.flat]


def padded(*filling):
    return [[*message, *filling][:4] for message in UNEVEN]


@pytest.mark.parametrize(
    "held",
    [
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows, columns=["ab", "cd"], index=range(6, 0, -1)).astype("category"),
        pd.Series,
        torch.tensor,
        lambda rows: torch.tensor(rows, dtype=torch.float32, requires_grad=True),
        lambda rows: [list(row) for row in torch.tensor(rows)],
        lambda rows: np.array(rows) + np.random.default_rng(0).normal(0, 1e-8, (6, 2)),
        lambda rows: np.float32(rows) / 10,
        lambda rows: ["".join(map(str, row)) for row in rows],
    ],
)
def test_every_container_gives_the_clean_scores(held):
    assert scores(held(CONCEPTS), held(EVEN)) == pytest.approx(scores(CONCEPTS, EVEN))


@pytest.mark.parametrize(
    ("messages", "options"),
    [
        (np.array(padded(*[np.nan] * 4)), {}),
        (padded(*[None] * 4), {}),
        (pd.DataFrame(padded(*[None] * 4)), {}),
        (pd.DataFrame(padded(*[None] * 4)).astype("Int64"), {}),
        (np.ma.masked_equal(padded(0, 0, 0, 0), 0), {}),
        (padded(0, 0, 0, 0), {"padding": 0}),
        (torch.tensor(padded(0, 3, 0, 1)), {"end": torch.tensor(0)}),
        (padded(9, -1, -1, -1), {"end": 9, "padding": -1}),
        (["".join(map(str, message)).ljust(4) for message in UNEVEN], {"padding": " "}),
    ],
)
def test_padding_is_no_part_of_a_message(messages, options):
    assert scores(CONCEPTS, messages, **options) == pytest.approx(scores(CONCEPTS, UNEVEN), nan_ok=True)


def test_parsed_instructions_are_concepts():
    concepts = [parse(f"push {color} {shape}") for color in ("red", "blue") for shape in ("circle", "square")]
    assert metrics.topsim(concepts, ["ax", "ay", "bx", "by"]) == 1


@pytest.mark.parametrize(
    ("concepts", "messages", "options", "cause"),
    [
        (CONCEPTS, np.array(EVEN) + np.random.default_rng(0).normal(0, 0.01, (6, 2)), {}, "messages hold real"),
        (CONCEPTS, [[0.98, 1], *EVEN[1:]], {}, "real numbers"),
        (CONCEPTS, [[np.inf, 1], *EVEN[1:]], {}, "real numbers"),
        (np.random.default_rng(0).random((6, 2)), EVEN, {}, "concepts hold real"),
        ([[np.nan, 1], *CONCEPTS[1:]], EVEN, {}, "missing value"),
        (CONCEPTS, [[np.nan, 1], *EVEN[1:]], {}, r"\[nan, 1\] goes on after"),
        (CONCEPTS, padded(0, 3, 0, 1), {"padding": 0}, "end="),
        (CONCEPTS, padded(0, 0, 0, 0), {"padding": "0"}, "one type"),
        (CONCEPTS, EVEN, {"padding": [0, 9]}, "one symbol"),
        (CONCEPTS, ["10 3"] * 6, {}, "split"),
        (CONCEPTS, "abcdef", {}, "rows of symbols"),
        (CONCEPTS, np.eye(5)[EVEN], {}, "argmax"),
        ([{"color": color, "shape": shape} for color, shape in CONCEPTS], EVEN, {}, "dict"),
        (set(map(tuple, CONCEPTS)), EVEN, {}, "set"),
    ],
)
def test_what_would_be_misread_is_refused(concepts, messages, options, cause):
    with pytest.raises(UsageError, match=cause):
        metrics.topsim(concepts, messages, **options)
