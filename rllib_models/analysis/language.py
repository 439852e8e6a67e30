"""The speaker's language, over a world's concepts or a sample of them. Validation leaves the test out."""

import math
from collections import defaultdict
from functools import lru_cache
from itertools import combinations, count, islice
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from commgscan import metrics
from commgscan.concepts.product import MOST_LISTED, SAMPLED_CONCEPTS
from commgscan.concepts.split import Split
from commgscan.concepts.vocabulary import COLORS, NO_CLAUSE
from rllib_models.analysis import view_language
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream

_PERMUTATIONS = 100
SAMPLED_SEQUENCES = 256
COUNTED_CONCEPTS = 50_000  # Merged messages only show in a sample that holds neighbouring concepts.
MOST_IN_A_TABLE = 80  # Of a lexicon's concepts.
_SUMMARY = ("topsim", "topsim_hamming", "distinct_messages")
_DETAILS = ("topsim_chance", "topsim_chance_95", "slot_information", "collisions")
_MEASURES = ("posdis", "bosdis", "context_independence", "conflict_count")
_LENGTHS = ("mean_message_length", "optimal_message_length", "length_frequency_correlation")


def language_summary(agents: Agents) -> dict[str, Any]:
    """The metrics that are logged in training. A continuous channel has no symbols, so they are None there."""
    if not agents.settings.symbolic:
        return dict.fromkeys(_SUMMARY)

    def summary() -> dict[str, Any]:
        if agents.has_lexicon:
            return _summary(*_language(agents))
        return _all_defined(view_language.summary_of(agents, view_language.sample_of(agents)))

    return averaged(agents.over_pairs(summary, every_listener=False))


def language_report(agents: Agents, rng: np.random.Generator) -> dict[str, Any]:
    """The lexicon, and every metric of it that `evaluate` gives. In a population, numbers are means over speakers."""
    report = _report if agents.has_lexicon else _report_on_views
    reports = agents.over_pairs(lambda: report(agents, rng), every_listener=False)
    if len(reports) == 1:
        return reports[0]
    lexicons = [each.pop("lexicon") for each in reports]
    same = [ours[each] == theirs[each] for ours, theirs in combinations(lexicons, 2) for each in ours]
    return averaged(reports) | {"lexicon": lexicons[0], "speaker_agreement": fmean(same)}


def averaged(results: list[Any]) -> Any:
    """The mean of each number in like dictionaries, where it is defined. For anything else, the first one's."""
    if isinstance(results[0], dict):
        return {key: averaged([result[key] for result in results]) for key in results[0]}
    numbers = [result for result in results if isinstance(result, int | float)]
    return fmean(numbers) if len(set(numbers)) > 1 else (numbers or results)[0]


def _report(agents: Agents, rng: np.random.Generator) -> dict[str, Any]:
    settings, scored = agents.settings, scored_concepts(agents.settings)
    concepts, messages = _language(agents)
    instructions = list(map(agents.split.instruction, scored))
    report = {
        "concepts": len(concepts),
        "attributes": list(settings.attributes),
        "lexicon": dict(zip(instructions, messages, strict=True)),
        "topsim_perfect": _defined(metrics.topsim(concepts, concepts)),
    }
    if settings.sequences:
        clauses = range(1, np.count_nonzero(scored[0] != NO_CLAUSE) + 1)
        report["attributes"] = [f"{name} {clause}" for clause in clauses for name in settings.attributes]
        report["language_sample"] = {"instructions": len(scored), "clauses": len(clauses)}
        alone = map(agents.split.instruction, agents.split.single_ids)
        report["lexicon"] = dict(zip(alone, agents.channel.spoken(whole_lexicon(agents)), strict=True))
    if settings.large:
        report |= {"concepts": settings.space.count, "language_sample": {"instructions": len(scored), "clauses": 1}}
    if not agents.settings.symbolic:
        return report | dict.fromkeys(_SUMMARY + _MEASURES + _DETAILS + _LENGTHS)
    collisions = _collisions(dict(zip(instructions, messages, strict=True)))
    figures = _summary(concepts, messages) | _lengths(agents, messages, scored) | _counts(agents)
    return report | figures | _measures(concepts, messages, rng) | {"collisions": collisions}


def _report_on_views(agents: Agents, rng: np.random.Generator) -> dict[str, Any]:
    settings, sample = agents.settings, view_language.sample_of(agents)
    lexicon, concepts = view_language.lexicon_of(agents, sample), agents.words(sample.concept_ids).numpy(force=True)
    report = dict.fromkeys(_SUMMARY + _MEASURES + _DETAILS + _LENGTHS) | {
        "concepts": len(lexicon),
        "attributes": list(settings.attributes),
        "lexicon": lexicon,
        "topsim_perfect": _defined(metrics.topsim(concepts, concepts)) if settings.labelled else None,
        "sampled_views": len(concepts),
    }
    if not settings.symbolic:
        return report
    messages = agents.channel.spoken(sample.exchanges(agents))
    report |= _all_defined(view_language.summary_of(agents, sample))
    report |= {"collisions": _collisions(lexicon), "mean_message_length": fmean(map(len, messages))}
    return report | (_measures(concepts, messages, rng) if settings.labelled else {})


def _measures(concepts: np.ndarray, messages: list[list], rng: np.random.Generator) -> dict[str, Any]:
    chance = metrics.shuffled_topsims(concepts, messages, _PERMUTATIONS, rng)
    conflicts = metrics.conflict_count(concepts, messages)
    return {
        "posdis": _defined(metrics.posdis(concepts, messages)),
        "bosdis": _defined(metrics.bosdis(concepts, messages)),
        "context_independence": _defined(metrics.context_independence(concepts, messages)),
        "conflict_count": None if math.isnan(conflicts) else int(conflicts),
        "topsim_chance": _defined(np.mean(chance)),
        "topsim_chance_95": _defined(np.percentile(chance, 95)),
        "slot_information": metrics.slot_information(concepts, messages).tolist(),
    }


def _collisions(lexicon: dict[str, list]) -> list[list[str]]:
    meanings = defaultdict(list)
    for instruction, message in lexicon.items():
        meanings[tuple(message)].append(instruction)
    return [shared for shared in meanings.values() if len(shared) > 1]


@lru_cache(maxsize=16)
def scored_concepts(settings: Settings, count: int = SAMPLED_CONCEPTS) -> np.ndarray:
    """The ids of the concepts that language metrics cover. Searches steer by them, so none may be a test concept."""
    if settings.sequences:
        return _sampled_sequences(settings.concept_split)
    split = settings.model_copy(update={"validation": False}).concept_split
    return split.sample(count if settings.large else MOST_LISTED, split.train if settings.validation else None)


def words_and_messages(agents: Agents) -> tuple[np.ndarray, np.ndarray]:
    """The varying words of each concept as an instruction of its own, and its message. A large world is sampled."""
    if not agents.has_lexicon:
        sample = view_language.sample_of(agents)
        return agents.words(sample.concept_ids).numpy(force=True), sample.exchanges(agents)
    if agents.settings.large:
        ids = scored_concepts(agents.settings, COUNTED_CONCEPTS)
        return agents.words(ids).numpy(force=True), _said(agents, ids)
    return agents.split.varying, whole_lexicon(agents)


def whole_lexicon(agents: Agents) -> np.ndarray:
    """The message for each concept, as an instruction of its own. That is slow in a large world."""
    return _said(agents, agents.split.single_ids)


def optimal_length(frequencies: np.ndarray, symbols: int) -> float:
    """The mean length of the code that gives commoner concepts shorter messages, from the empty one up."""
    lengths = (length for length in count() for _ in range(symbols**length))
    return float(np.average(list(islice(lengths, len(frequencies))), weights=np.sort(frequencies)[::-1]))


def _sampled_sequences(split: Split) -> np.ndarray:
    """Distinct ones, the same for every run. All have the shortest held-out length, or length alone would score."""
    shortest = np.arange(len(split.test)) == split.test.argmax()
    return np.unique(split.draw(shortest, SAMPLED_SEQUENCES, stream(0, "language")), axis=0)


def _said(agents: Agents, ids: np.ndarray) -> np.ndarray:
    # The random speaker's follows the run's seed, or all seeds would share one draw and its interval would vanish.
    return agents.greedy_messages(ids, stream(agents.settings.seed, "lexicon"))


def _language(agents: Agents) -> tuple[np.ndarray, list[list]]:
    """The words of the scored concepts, and their messages."""
    scored = scored_concepts(agents.settings)
    sampled = agents.settings.sequences or agents.settings.large
    messages = _said(agents, scored) if sampled else whole_lexicon(agents)[scored]
    words = agents.words(scored[scored != NO_CLAUSE]).numpy(force=True).reshape(len(scored), -1)
    return words, agents.channel.spoken(messages)


def _counts(agents: Agents) -> dict[str, Any]:
    """The share of distinct messages, and which symbol goes with which value, where a lexicon is too long to read."""
    settings = agents.settings
    if settings.on_grid:
        is_long = settings.large or settings.world.object_attributes or settings.most_values > len(COLORS)
    else:
        is_long = settings.space.count > MOST_IN_A_TABLE
    if not is_long:
        return {}
    words, messages = words_and_messages(agents)
    if not (settings.large or settings.sequences):
        words, messages = (each[scored_concepts(settings)] for each in (words, messages))
    by_value = {
        name: symbols_by_value(values, settings.words[name], messages)
        for name, values in zip(settings.attributes, words.T, strict=True)
    }
    distinct = len(set(map(bytes, messages))) / len(messages)
    return {"counted_concepts": len(messages), "distinct_share": distinct, "lexicon_by_value": by_value}


def symbols_by_value(values: np.ndarray, words: tuple[str, ...], messages: np.ndarray) -> dict[str, dict[str, Any]]:
    """For each value, its commonest symbol and that one's share, at the position that best predicts the attribute."""
    shape = len(words), messages.max() + 1
    tables = (
        np.bincount(np.ravel_multi_index((values, symbols), shape), minlength=math.prod(shape)).reshape(shape)
        for symbols in messages.T
    )
    position, table = max(enumerate(tables, start=1), key=lambda each: each[1].max(0).sum())
    return {
        word: {"position": position, "symbol": int(counts.argmax()), "share": float(counts.max() / counts.sum())}
        for word, counts in zip(words, table, strict=True)
        if counts.any()
    }


def _lengths(agents: Agents, messages: list[list], scored: np.ndarray) -> dict[str, Any]:
    if agents.settings.sequences:  # A sample has no frequencies.
        return dict.fromkeys(_LENGTHS) | {"mean_message_length": fmean(map(len, messages))}
    trained = (frequencies := agents.split.frequencies[scored]) > 0
    if not trained.any():
        return dict.fromkeys(_LENGTHS)
    lengths, frequencies = np.array(list(map(len, messages)))[trained], frequencies[trained].astype(float)
    symbols = agents.settings.slot_size if agents.settings.channel == "onehot" else 2
    correlation = float(spearmanr(lengths, frequencies).statistic) if np.ptp(lengths) and np.ptp(frequencies) else None
    mean = float(np.average(lengths, weights=frequencies))
    optimal = None if agents.settings.large else optimal_length(frequencies, symbols)  # It would need all concepts.
    return dict(zip(_LENGTHS, (mean, optimal, correlation), strict=True))


def _summary(concepts: np.ndarray, messages: list[list]) -> dict[str, Any]:
    return {
        "topsim": _defined(metrics.topsim(concepts, messages)),
        "topsim_hamming": _defined(metrics.topsim(concepts, messages, message_distance="hamming")),
        "distinct_messages": len(set(map(tuple, messages))),
    }


def _all_defined(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: _defined(each) if isinstance(each, float) else each for name, each in figures.items()}


def _defined(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
