"""Measures of a language: rows of concepts beside the messages that name them. Each is nan where undefined.

Rows come as lists, strings, arrays, tensors or tables, and messages may differ in length. In every measure `padding`
names a symbol that only fills messages up, and `end` one at which a message stops.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from rapidfuzz.distance import Hamming, Levenshtein
from rapidfuzz.process import cdist
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist
from scipy.stats import entropy, spearmanr

from commgscan.arrays import array_of
from commgscan.errors import UsageError
from commgscan.language import Rows, read_language

MAX_DISTINCT_ROWS, MAX_VECTORS = 10_000, 4096

_DISTANCES: dict[str, Any] = {"edit": Levenshtein.distance, "hamming": Hamming.distance}
_RELATIVE = "relative-edit"


def topsim(
    concepts: Iterable,
    messages: Iterable,
    message_distance: str = "edit",
    *,
    padding: Hashable = None,
    end: Hashable = None,
) -> float:
    """Topographic similarity: Spearman's correlation of concept and message distances, over all pairs of rows."""
    _require_distance(message_distance)
    meanings, utterances, _ = read_language(concepts, messages, padding, end)
    repeats = Counter(zip(meanings, utterances, strict=True))
    if len(repeats) > MAX_DISTINCT_ROWS:
        raise UsageError(
            f"topsim takes at most {MAX_DISTINCT_ROWS:,} distinct rows; got {len(repeats):,}. Sample some."
        )
    if len(repeats) < 2:
        return float("nan")
    distinct_meanings, distinct_utterances = zip(*repeats, strict=True)
    apart, unlike = _distances(distinct_meanings, "hamming"), _distances(distinct_utterances, message_distance)
    # Distances are small integers, so a table of how often each two coincide stands for all pairs of rows.
    counts = np.array(list(repeats.values()), dtype=float)
    pairs = np.zeros((apart.max() + 1, unlike.max() + 1))
    for row, count in enumerate(counts):
        np.add.at(pairs, (apart[row], unlike[row]), count * counts)
    pairs[0, 0] -= len(meanings)  # No row is paired with itself.
    return _spearman(pairs)


def topsim_of_vectors(
    vectors: Any, messages: Iterable, message_distance: str = "edit", *, padding: Hashable = None, end: Hashable = None
) -> float:
    """`topsim` for meanings that are arrays of numbers, such as observations, by their Euclidean distances."""
    _require_distance(message_distance)
    points = array_of(vectors, "vectors")
    if points.dtype.kind not in "biuf" or points.ndim < 2 or len(points) > MAX_VECTORS or not np.isfinite(points).all():
        raise UsageError(f"vectors must be up to {MAX_VECTORS:,} rows of finite numbers; got shape {points.shape}.")
    _, utterances, _ = read_language([[0]] * len(points), messages, padding, end)
    if len(points) < 2:
        return float("nan")
    # In single precision, so that distances which differ by rounding alone count as ties.
    apart = pdist(points.reshape(len(points), -1).astype(float)).astype(np.float32)
    unlike = _distances(utterances, message_distance)[np.triu_indices(len(points), 1)]
    return float(spearmanr(apart, unlike).statistic) if np.ptp(apart) and np.ptp(unlike) else float("nan")


def shuffled_topsims(concepts: Iterable, messages: Iterable, shuffles: int, rng: np.random.Generator) -> list[float]:
    """`topsim` after each of so many shuffles of the messages among the concepts: its level by chance."""
    meanings, utterances, _ = read_language(concepts, messages)
    if not 1 <= len(meanings) <= MAX_DISTINCT_ROWS:
        raise UsageError(f"Shuffling takes 1 to {MAX_DISTINCT_ROWS:,} rows; got {len(meanings):,}.")
    apart, unlike = _distances(meanings, "hamming"), _distances(utterances, "edit")
    shape, scores = (apart.max() + 1, unlike.max() + 1), []
    for order in (rng.permutation(len(meanings)) for _ in range(shuffles)):
        cells = apart * shape[1] + unlike[order][:, order]
        pairs = np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape).astype(float)
        pairs[0, 0] -= len(meanings)
        scores.append(_spearman(pairs))
    return scores


def posdis(concepts: Iterable, messages: Iterable, *, padding: Hashable = None, end: Hashable = None) -> float:
    """Positional disentanglement (Chaabouni et al., 2020): how far each position tells of one attribute only."""
    meanings, utterances, _ = read_language(concepts, messages, padding, end)
    return _disentanglement(meanings, _positions(utterances))


def bosdis(
    concepts: Iterable,
    messages: Iterable,
    ignore_symbol: Hashable = None,
    *,
    padding: Hashable = None,
    end: Hashable = None,
) -> float:
    """Bag-of-symbols disentanglement: how far each symbol's count tells of one attribute only."""
    meanings, utterances, codes = read_language(concepts, messages, padding, end, ignore_symbol)
    counted = [code for symbol, code in codes.items() if symbol != ignore_symbol]
    return _disentanglement(meanings, [np.array([row.count(code) for row in utterances]) for code in counted])


def context_independence(
    concepts: Iterable, messages: Iterable, *, padding: Hashable = None, end: Hashable = None
) -> float:
    """The mean over attribute values of p(symbol | value) p(value | symbol), for each one's commonest symbol."""
    meanings, utterances, codes = read_language(concepts, messages, padding, end)
    if not codes or not meanings[0]:
        return float("nan")
    bags: dict[tuple[int, int], Counter] = defaultdict(Counter)
    for meaning, utterance in zip(meanings, utterances, strict=True):
        for value in enumerate(meaning):
            bags[value].update(utterance)
    uses = Counter(chain.from_iterable(utterances * len(meanings[0])))  # A symbol counts once for each attribute.
    scores = []
    for bag in bags.values():
        # Of equally common symbols the most specific counts, so that names and the order of rows do not matter.
        best = max(bag, key=lambda symbol: (bag[symbol], -uses[symbol]), default=None)
        scores.append(0 if best is None else bag[best] ** 2 / (bag.total() * uses[best]))
    return float(np.mean(scores))


def conflict_count(concepts: Iterable, messages: Iterable, *, padding: Hashable = None, end: Hashable = None) -> float:
    """Symbols used against their majority value, under the best match of positions to attributes, one to one."""
    meanings, utterances, _ = read_language(concepts, messages, padding, end)
    attributes = _positions(meanings)
    if not attributes or any(len(row) != len(attributes) for row in utterances):
        return float("nan")
    conflicts = np.array([[_conflicts(slot, values) for values in attributes] for slot in _positions(utterances)])
    return float(conflicts[linear_sum_assignment(conflicts)].sum())


def slot_information(
    concepts: Iterable, messages: Iterable, *, padding: Hashable = None, end: Hashable = None
) -> np.ndarray:
    """Mutual information in bits, as [message position, attribute]."""
    meanings, utterances, _ = read_language(concepts, messages, padding, end)
    attributes = _positions(meanings)
    return np.array([[_information(slot, values) for values in attributes] for slot in _positions(utterances)])


def _require_distance(kind: str) -> None:
    if kind not in (*_DISTANCES, _RELATIVE):
        raise UsageError(f"message_distance must be 'edit' or 'hamming', or EGG's {_RELATIVE!r}; got {kind!r}.")


def _distances(rows: Sequence[tuple[int, ...]], kind: str) -> np.ndarray:
    if kind == _RELATIVE:  # As ranks, which are all that Spearman's correlation reads.
        lengths = np.array(list(map(len, rows)))
        shares = _distances(rows, "edit") / np.maximum(1, lengths + lengths[:, None])
        return np.unique(shares, return_inverse=True)[1].reshape(shares.shape)
    return cdist(rows, rows, scorer=_DISTANCES[kind], dtype=np.int32)


def _positions(rows: Rows) -> list[np.ndarray]:
    """Columns of `rows`. Having ended counts as a symbol of its own."""
    longest = max(map(len, rows), default=0)
    return [np.array([row[at] + 1 if at < len(row) else 0 for row in rows]) for at in range(longest)]


def _conflicts(symbols: np.ndarray, values: np.ndarray) -> int:
    rarest_first = reversed(Counter(zip(symbols.tolist(), values.tolist(), strict=True)).most_common())
    majorities = {symbol: count for (symbol, _), count in rarest_first}
    return len(symbols) - sum(majorities.values())


def _spearman(counts: np.ndarray) -> float:
    """Spearman's correlation from a table of counts, with tied values at their mean rank."""
    total = counts.sum()
    rows, cols = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(rows) < 2 or np.count_nonzero(cols) < 2:
        return float("nan")
    row_ranks, col_ranks = (margin.cumsum() - margin / 2 - total / 2 for margin in (rows, cols))
    spread = np.sqrt((rows @ row_ranks**2) * (cols @ col_ranks**2))
    return float(np.clip(row_ranks @ counts @ col_ranks / spread, -1, 1))


def _entropy(values: np.ndarray) -> float:
    return float(entropy(np.unique(values, return_counts=True)[1], base=2))


def _information(first: np.ndarray, second: np.ndarray) -> float:
    return max(0.0, _entropy(first) + _entropy(second) - _entropy(first * (second.max() + 1) + second))


def _disentanglement(meanings: Rows, features: list[np.ndarray]) -> float:
    attributes = _positions(meanings)
    varying = [feature for feature in features if feature.min() < feature.max()]
    if len(attributes) < 2 or not varying:
        return float("nan")
    gaps = []
    for feature in varying:
        *_, second, first = sorted(_information(feature, values) for values in attributes)
        gaps.append((first - second) / _entropy(feature))
    return float(np.mean(gaps))
