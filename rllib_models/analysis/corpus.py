"""A language as ELCC, the Emergent Language Corpus Collection, stores one: corpus.jsonl beside metadata.json."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from commgscan.dialogue import NO_QUESTION, interleaved
from commgscan.errors import UsageError
from rllib_models.analysis.transcripts import transcripts
from rllib_models.networks.agents import Agents
from rllib_models.storage import folders


def write_corpus(agents: Agents, folder: Path, episodes: int | None = None, seed: int = 0) -> None:
    """A line for each greedy episode, with its symbols as they were sent. The episodes are those of `transcripts`."""
    settings = agents.settings
    if not settings.symbolic:
        raise UsageError("A corpus holds symbols, and this run's messages are continuous. Export it as jsonl.")
    records = list(transcripts(agents, episodes, seed))
    lines = [_tokens(record, agents.channel.symbols) for record in records]  # type: ignore[union-attr]
    subsets = [record["subset"] for record in records]
    metadata = {
        "system": {"name": "commgscan", "version": version("commgscan")},
        "variant": {name: getattr(settings, name) for name in ("preset", "method", "seed", "channel", "rounds")},
        "episodes_trained": agents.episodes_trained,
        "weights_sha256": agents.weights_sha256(),
        "lines": {subset: subsets.count(subset) for subset in dict.fromkeys(subsets)},
        "tokens": sum(map(len, lines)),
        "distinct_tokens": len({token for line in lines for token in line}),
        "distinct_lines": len(set(map(tuple, lines))),
        "success": sum(record["success"] for record in records) / len(records) if settings.has_success else None,
    }
    with folders.writing(folder):
        folder.mkdir(parents=True)
    folders.write_lines(folder / "corpus.jsonl", lines)
    folders.write_json(folder / "metadata.json", metadata)


def _tokens(record: dict[str, Any], symbols: int) -> list[int]:
    """In a dialogue each question comes before its answer, and is numbered on from the speaker's symbols."""
    questions = [NO_QUESTION if each is None else symbols + each for each in record.get("questions", [None])]
    return interleaved(np.array([questions]), [record["message"]])[0]
