"""The grid's PettingZoo environment, which also takes and gives whole scenes."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np
from gymnasium import spaces

from commgscan.concepts.instructions import describe_sequence
from commgscan.concepts.vocabulary import NO_CLAUSE, AnyConcept
from commgscan.config import WorldConfig
from commgscan.envs.parallel import ONLY, GameEnv
from commgscan.errors import UsageError
from commgscan.games.grid import Grid
from commgscan.splits import GridSplit, clauses_in
from commgscan.world.batch import World
from commgscan.world.overview import overview, overview_size
from commgscan.world.scenes import clauses_of, scene_of, world_from_scene


class CommGscanEnv(GameEnv):
    """The listener's view is under the name of its `observation`, with any counts that it does not hold beside it."""

    reset_options: ClassVar[tuple[str, ...]] = ("instruction", "scene")
    _split: GridSplit

    @property
    def world(self) -> World:
        """The running episode, as a batch of one."""
        self._require_episode()
        return self._grid.world

    def scene(self) -> dict[str, Any]:
        """The present state, in the form that `reset(options={"scene": ...})` takes."""
        return scene_of(self.world)

    def state(self) -> np.ndarray:
        """For centralised critics: the concept one-hot, the signal, the share of it sent, and the whole scene."""
        scene = overview(self.world)[0]
        columns = zip(self.config.word_counts, self.concept.T, strict=True)
        concept = np.concatenate([np.arange(count) == words[..., None] for count, words in columns], axis=-1)
        sent = self.transcript.round / self.config.rounds
        question = self.transcript.question[0] == np.arange(self.config.question_size)
        return np.concatenate([concept.ravel(), self._signal, [sent], question, scene], dtype=np.float32)

    def _speaker_space(self) -> spaces.Space:
        config = self.config
        if not config.sequences:
            return super()._speaker_space()
        return spaces.Box(NO_CLAUSE, np.tile(config.word_counts, (config.most_clauses, 1)) - 1, dtype=np.int64)

    def _view_spaces(self) -> dict[str, spaces.Space]:
        world, self._grid = self._split.config, cast(Grid, self.referee.game)
        self.view_key = world.observation
        self._counts = {} if world.observation == "objects" or world.force_in_view else _count_spaces(world)
        return super()._view_spaces() | self._counts

    def _state_space(self) -> spaces.Box:
        world = self._split.config
        size = world.most_clauses * sum(world.word_counts) + self._channel.signal_size + 1 + overview_size(world)
        return spaces.Box(-1, 1, (size + self.config.question_size,), np.float32)

    def _begin(self, options: Mapping[str, Any]) -> None:
        split, config = self._split, self._split.config
        if "scene" in options and "instruction" in options:
            raise UsageError("Give an instruction or a scene, not both: a scene names its own verb and target.")
        if "scene" in options:
            world = world_from_scene(config, options["scene"])
            clauses = clauses_of(scene_of(world), config.relative_sizes)
        else:
            if "instruction" in options:
                clauses = _settable(clauses_in(options["instruction"], config), config)
            else:
                clauses = split.clauses(split.draw(self.concept_weights, 1, self.np_random)[0])
            world = World.generate(config, self._words(clauses)[None], self.np_random)
        self.instruction, self.concept = describe_sequence(clauses), self._words(clauses)
        # Only now, so that a refused reset leaves the running episode whole. No copy, since an env never replays.
        self._grid.start = self._grid.world = world
        self._grid.show(self.concept[None], self.np_random)
        self._told = self.concept if self.config.speaker_space is None else self._grid.speaker_view()[0]

    def _act(self, action: int) -> tuple[float, int]:
        rewards, statuses = self._grid.step(ONLY, np.array([action]))
        return float(rewards.item()), statuses.item()

    def _views(self) -> dict[str, Any]:
        world = self._grid.world
        seen = {self.view_key: world.view(ONLY)[0]}
        for name in self._counts:
            seen[name] = world.episodes[name].copy()
        return seen

    def _infos(self) -> dict[str, dict[str, Any]]:
        return {agent: {} for agent in self.possible_agents}  # The reward says whether the task was solved.

    def _shown(self) -> np.ndarray | str:
        from commgscan.world import render  # Pillow is only needed here.

        if self.render_mode == "rgb_array":
            return np.array(render.picture(self.scene(), self._split.config.grid_size))
        return self._grid.scene_text(0)

    def _words(self, clauses: list[AnyConcept]) -> np.ndarray:
        rows = list(map(self._split.space.row, clauses))
        rows += [(NO_CLAUSE,) * len(rows[0])] * (self.config.most_clauses - len(rows))
        return np.array(rows if self.config.sequences else rows[0])


def _settable(clauses: list[AnyConcept], config: WorldConfig) -> list[AnyConcept]:
    for concept in clauses:
        if concept.size and not config.relative_sizes:
            raise UsageError(f"{concept.size!r} needs an env made with relative_sizes=True.")
        if config.relative_sizes and not concept.size:
            raise UsageError("In this env the target has a twin, so say 'small' or 'big'.")
    return clauses


def _count_spaces(config: WorldConfig) -> dict[str, spaces.Space]:
    """The fields of an episode that the listener knows, where its view does not hold them."""
    steps, clauses = config.max_steps * config.most_clauses, config.most_clauses
    known = [("force", -steps, steps)] if config.strict else []
    if config.sequences:
        known.append(("finished", 0, clauses))
    return {name: spaces.Box(low, high, (1,), np.int16) for name, low, high in known}
