"""The paper's Figures 3, 5, 6 and 7, and the comparison's curves, drawn from a reproduction."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from commgscan.world import render
from rllib_models.learning.rollout.scenes import scenes_for
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream
from rllib_models.storage import folders
from tuning.paper import claims
from tuning.paper.experiments import PARTS, TUNED
from tuning.reports import comparison, curves, plots
from tuning.reports.episodes import record_episode
from tuning.studies.study import Study

ATTENTION_FILE = "attention.jsonl"

_CURVES = {
    "figure-3": ("walk", ("intrinsic", "simple", "perfect", "oracle", "no external reward", "mute")),
    "figure-5-left": (
        "visual",
        (*claims.OURS.hierarchy, "intrinsic", "intrinsic, single policy"),
    ),
    "ablations": ("strict-visual", ("whole", "LSTM speaker", "whole-message discriminator")),
    "baselines-visual": ("visual", TUNED),
    "baselines-strict-visual": ("strict-visual", TUNED),
}
_AS_IN_THE_PAPER = {"train_success": curves.SUCCESS, "topsim": "edit topsim"}
_EPISODES_SEARCHED, _PICTURES_OF_EACH = 200, 2


def paper_plots(study: Study) -> Iterator[tuple[str, Figure]]:
    """Those for which the study has runs."""
    for name, (preset, methods) in _CURVES.items():
        if names := comparison.started(study, {method: f"{preset}/{method}" for method in methods}):
            yield name, curves.learning_curves(study, names, _AS_IN_THE_PAPER if name.startswith("figure") else None)
    groups = {
        label: points for label in claims.OURS.correlated if (points := claims.topsim_and_zero_shot(study, label))
    }
    if groups:
        yield "figure-5-right", plots.scatters({"edit topsim": groups}, "zero-shot success")
    if names := comparison.started(study, {name: f"{name}/intrinsic" for name in ("walk", "visual", "numeral")}):
        yield "figure-6", curves.learning_curves(study, names, {"discriminator_loss": "discriminator loss, nats"})
    if figure := curves.success_by_clauses(study, {label.split("/")[1]: label for label in PARTS["sequences"]}):
        yield "clauses", figure
    if figure := _attention(study):
        yield "figure-7", figure


def _attention(study: Study) -> Figure | None:
    """Drawn from a small file, which is written again whenever the first seed's checkpoint is at hand."""
    file = study.path / ATTENTION_FILE
    for run in study.run_folders("visual/intrinsic")[:1] if "visual/intrinsic" in study.arms else ():
        folders.write_lines(file, _first_views(run.agents()[0]))
    views = folders.read_lines(file)
    pictures = [(view["title"], render.picture(view["scene"], view["grid_size"], view["attention"])) for view in views]
    return plots.gallery(pictures) if pictures else None


def _first_views(agents: Agents) -> Iterator[dict[str, Any]]:
    """Of the first successes and failures on withheld concepts."""
    rng = stream(0, "figure 7")
    concepts = rng.choice(np.flatnonzero(agents.split.test), (_EPISODES_SEARCHED, 1))
    episodes = [record_episode(agents, scenes_for(agents, one, rng, "test"), rng) for one in concepts]
    for solved, outcome in ((True, "solved"), (False, "failed")):
        for episode in islice((each for each in episodes if each.solved == solved), _PICTURES_OF_EACH):
            title = f"{episode.instruction}\n{outcome}"
            yield {"title": title, "grid_size": episode.grid_size} | episode.moments[0]._asdict()
