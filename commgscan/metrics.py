"""Measures of a language: rows of concepts beside the messages that name them. Each is nan where undefined.

A row is any sequence of hashable symbols: a list, an array or a string. Messages may differ in length.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from rapidfuzz.distance import Hamming, Levenshtein
from rapidfuzz.process import cdist
from scipy.stats import entropy

from commgscan.errors import UsageError

MAX_DISTINCT_ROWS = 10_000

_Rows = list[tuple[int, ...]]
_DISTANCES: dict[str, Any] = {"edit": Levenshtein.distance, "hamming": Hamming.distance}


def topsim(concepts: Iterable, messages: Iterable, message_distance: str = "edit") -> float:
    """Topographic similarity: Spearman's correlation of concept and message distances, over all pairs of rows."""
    if message_distance not in _DISTANCES:
        raise UsageError(f"message_distance must be 'edit' or 'hamming'; got {message_distance!r}.")
    meanings, utterances, _ = _language(concepts, messages)
    repeats = Counter(zip(meanings, utterances, strict=True))
    if len(repeats) > MAX_DISTINCT_ROWS:
        raise UsageError(
            f"topsim takes at most {MAX_DISTINCT_ROWS:,} distinct rows; got {len(repeats):,}. Sample some."
        )
    if len(repeats) < 2:
        return float("nan")
    distinct_meanings, distinct_utterances = zip(*repeats, strict=True)
    apart = cdist(distinct_meanings, distinct_meanings, scorer=Hamming.distance, dtype=np.int32)
    unlike = cdist(distinct_utterances, distinct_utterances, scorer=_DISTANCES[message_distance], dtype=np.int32)
    # Distances are small integers, so a table of how often each two coincide stands for all pairs of rows.
    counts = np.array(list(repeats.values()), dtype=float)
    pairs = np.zeros((apart.max() + 1, unlike.max() + 1))
    for row, count in enumerate(counts):
        np.add.at(pairs, (apart[row], unlike[row]), count * counts)
    pairs[0, 0] -= len(meanings)  # No row is paired with itself.
    return _spearman(pairs)


def posdis(concepts: Iterable, messages: Iterable) -> float:
    """Positional disentanglement (Chaabouni et al., 2020): how far each position tells of one attribute only."""
    meanings, utterances, _ = _language(concepts, messages)
    return _disentanglement(meanings, _positions(utterances))


def bosdis(concepts: Iterable, messages: Iterable, ignore_symbol: Hashable = None) -> float:
    """Bag-of-symbols disentanglement: how far each symbol's count tells of one attribute only."""
    meanings, utterances, codes = _language(concepts, messages)
    counted = [code for symbol, code in codes.items() if symbol != ignore_symbol]
    return _disentanglement(meanings, [np.array([row.count(code) for row in utterances]) for code in counted])


def slot_information(concepts: Iterable, messages: Iterable) -> np.ndarray:
    """Mutual information in bits, as [message position, attribute]."""
    meanings, utterances, _ = _language(concepts, messages)
    attributes = _positions(meanings)
    return np.array([[_information(slot, values) for values in attributes] for slot in _positions(utterances)])


def _language(concepts: Iterable, messages: Iterable) -> tuple[_Rows, _Rows, dict[Hashable, int]]:
    meanings, _ = _numbered(concepts, "concepts")
    utterances, codes = _numbered(messages, "messages")
    if len(meanings) != len(utterances):
        raise UsageError(f"Give one message for each concept; got {len(utterances)} for {len(meanings)}.")
    if len({len(row) for row in meanings}) > 1:
        raise UsageError("All concepts need the same number of attributes.")
    return meanings, utterances, codes


def _numbered(rows: Any, name: str) -> tuple[_Rows, dict[Hashable, int]]:
    codes: dict[Hashable, int] = {}
    try:
        plain = [row.tolist() if hasattr(row, "tolist") else row for row in rows]
        return [tuple(codes.setdefault(symbol, len(codes)) for symbol in row) for row in plain], codes
    except TypeError:
        raise UsageError(f"{name} must be rows of symbols, such as [[0, 1], [2, 1]] or ['ab', 'cb'].") from None


def _positions(rows: _Rows) -> list[np.ndarray]:
    """Columns of `rows`. Having ended counts as a symbol of its own."""
    longest = max(map(len, rows), default=0)
    return [np.array([row[at] + 1 if at < len(row) else 0 for row in rows]) for at in range(longest)]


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


def _disentanglement(meanings: _Rows, features: list[np.ndarray]) -> float:
    attributes = _positions(meanings)
    varying = [feature for feature in features if feature.min() < feature.max()]
    if len(attributes) < 2 or not varying:
        return float("nan")
    gaps = []
    for feature in varying:
        *_, second, first = sorted(_information(feature, values) for values in attributes)
        gaps.append((first - second) / _entropy(feature))
    return float(np.mean(gaps))
