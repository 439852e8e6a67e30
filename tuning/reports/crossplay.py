"""Cross-play as a sentence, tables and heat maps."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rllib_models.storage.borrowed import seen_text
from tuning.reports import plots
from tuning.reports.pages import Block, Plot, write_page
from tuning.reports.tables import Table


def crossplay_outcome(scores: dict[str, Any]) -> str:
    """How speakers fare with their own listeners, and with others'."""
    measure = scores["measure"]
    success, form = np.array(scores[measure]), ".1%" if measure == "success" else ".2f"
    weights = np.array(scores["weights_sha256"])
    own, others = success.diagonal(), success[weights != weights[:, None]]  # A copy of a run is no stranger to it.
    strangers = "and all of these runs have the same weights"
    if len(others):
        joint = "and in" if measure == "success" else "and"
        strangers = (
            f"{joint} {others.mean():{form}} with another run's ({others.min():{form}} to {others.max():{form}})"
        )
    figure = f"succeed in {own.mean():.1%} of episodes" if measure == "success" else f"get a return of {own.mean():.2f}"
    return (
        f"On training concepts, speakers {figure} with their own listener, {strangers}. "
        f"On shuffled messages, listeners manage {np.mean(scores[f'shuffled_{measure}']):{form}}."
    )


def crossplay_tables(scores: dict[str, Any], whose: str = "") -> list[Table]:
    """One for training concepts, and one for any withheld ones."""
    note = f"A row for each speaker, and a column for each listener. Greedy, on the same {scores['episodes']:,} scenes."
    if scores["channel_noise"]:
        note += f" The channel's noise is {scores['channel_noise']:g}."
    seen = zip(scores["runs"], scores["zero_shot_seen_before"], strict=True)
    caveats = "".join(f" {name}: {seen_text(share)}" for name, share in seen if share)
    subsets = {scores["measure"]: "training", f"zero_shot_{scores['measure']}": "withheld"}
    return [
        Table(
            f"Cross-play{whose} on {concepts} concepts",
            ["speaker", *scores["runs"]],
            [[name, *row] for name, row in zip(scores["runs"], scores[key], strict=True)],
            note + (caveats if concepts == "withheld" else ""),
        )
        for key, concepts in subsets.items()
        if scores[key]
    ]


def crossplay_blocks(scores: dict[str, Any], whose: str = "") -> Iterator[Block]:
    """The heat map, then the tables."""
    measure = scores["measure"]
    figure = plots.heat_map(scores[measure], scores["runs"], scores["runs"], f"{measure} on training concepts")
    figure.axes[0].set(xlabel="listener", ylabel="speaker")
    yield Plot(f"Cross-play{whose}", figure)
    yield from crossplay_tables(scores, whose)


def write_crossplay(scores: dict[str, Any], out: Path) -> Path:
    """Write a page of its own, and return its path."""
    return write_page(out, "crossplay", "Cross-play", [crossplay_outcome(scores), *crossplay_blocks(scores)])
