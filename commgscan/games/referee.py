"""Runs a game, and refuses whatever it gives that would spoil a run."""

from numbers import Integral
from reprlib import repr as brief
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from commgscan.errors import UsageError
from commgscan.games.base import Game
from commgscan.world.state import RUNNING, SOLVED, TIMED_OUT

MAX_ACTIONS, MAX_STEPS, MAX_VIEW = 10_000, 10_000, 2**22


class Referee:
    """Everything that training reads of a game's episodes. Arrays are copies, of the types that its spaces give."""

    def __init__(self, game: Game) -> None:
        self.game, self.name = game, type(game).__name__
        _check_description(game)
        self.space = game.concept_space()
        if not game.attributes and game.speaker_space is None:
            raise UsageError(f"{self.name} gives its speaker nothing to see. It needs attributes or a speaker_space.")

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> np.ndarray:
        """Start a batch in the place of the last, and return the concepts that its episodes have."""
        game = self.game
        self.count_from_start(len(concepts))
        game.reset(concepts.copy(), rng, subset)
        if not game.draws_own_tasks():
            return concepts
        drawn = self._array("drawn_concepts", game.drawn_concepts(), concepts.shape, "word indices")
        return self._below("drawn_concepts", drawn, self.space.shape, f"word indices below {self.space.shape}")

    def count_from_start(self, episodes: int) -> None:
        """Note that the game holds so many new episodes."""
        self.count, self._steps = episodes, np.zeros(episodes, np.int64)

    def speaker_view(self) -> np.ndarray:
        """[episode, ...], as float32."""
        assert self.game.speaker_space
        shape = (self.count, *self.game.speaker_space.shape)
        return self._array("speaker_view", self.game.speaker_view(), shape, "an array").astype(np.float32)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """[row, ...]"""
        space = self.game.view_space
        return self._array("view", self.game.view(rows), (len(rows), *space.shape), "an array").astype(space.dtype)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rewards and statuses, each [row]."""
        game = self.game
        result = game.step(rows, actions.copy())
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise UsageError(f"{self.name}.step must return two arrays, rewards and statuses; got {brief(result)}.")
        rewards = self._array("step", result[0], rows.shape, "rewards")
        wanted = "statuses that are 0 (running), 1 (solved), 2 (failed) or 3 (out of time)"
        statuses = self._below("step", self._array("step", result[1], rows.shape, "statuses"), TIMED_OUT + 1, wanted)
        self._steps[rows] += 1
        if (self._steps[rows[statuses == RUNNING]] >= game.max_steps).any():
            raise UsageError(
                f"{self.name}.step left an episode running after max_steps = {game.max_steps:,} steps. "
                "It must end by then, with the status 3 if it is out of time."
            )
        if not game.has_success and (statuses == SOLVED).any():
            raise UsageError(f"{self.name}.step gave the status 1 (solved), but has_success is False.")
        return rewards.astype(np.float32), statuses.astype(np.int8)

    def solution(self, rows: np.ndarray) -> np.ndarray:
        """[row]"""
        actions, count = (
            self._array("solution", self.game.solution(rows), rows.shape, "actions"),
            self.game.action_count,
        )
        return self._below("solution", actions, count, f"actions from 0 to {count - 1}")

    def picture(self, row: int) -> np.ndarray | None:
        """[y, x, 3], if the game has pictures."""
        if (picture := self.game.picture(row)) is None:
            return None
        picture = np.array(picture)
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            found = f"{picture.dtype} of shape {picture.shape}"
            raise UsageError(f"{self.name}.picture must return uint8 of shape (height, width, 3); got {found}.")
        return picture

    def _array(self, method: str, given: Any, shape: tuple[int, ...], wanted: str) -> np.ndarray:
        try:
            array = np.asarray(given)
        except (TypeError, ValueError, RuntimeError):
            array = np.array(None)
        if array.dtype.kind not in "biuf" or array.shape != shape:
            found = f"shape {array.shape}" if array.dtype.kind in "biuf" else brief(given)
            raise UsageError(f"{self.name}.{method} must return {wanted} of shape {shape} here; got {found}.")
        if array.dtype.kind == "f" and not (abs(array) <= np.finfo(np.float32).max).all():
            raise UsageError(f"{self.name}.{method} must return {wanted} of finite numbers; got NaN or infinity.")
        return array

    def _below(self, method: str, array: np.ndarray, limit: Any, wanted: str) -> np.ndarray:
        whole = array.astype(np.int64)
        if (wrong := (whole != array) | (whole < 0) | (whole >= limit)).any():
            raise UsageError(f"{self.name}.{method} must return {wanted}; got {array[wrong][0]}.")
        return whole


def _check_description(game: Game) -> None:
    name = type(game).__name__
    for attribute in ("attributes", "view_space", "action_count", "max_steps"):
        if not hasattr(game, attribute):
            raise UsageError(f"The game {name} has no {attribute}. Set self.{attribute} in its __init__.")
    for method in ("reset", "view", "step", *(() if game.speaker_space is None else ["speaker_view"])):
        if not game.offers(method):
            raise UsageError(f"The game {name} has no method {method}.")
    if game.offers("speaker_view") and game.speaker_space is None and "speaker_space" not in vars(game):
        raise UsageError(f"{name}.speaker_view needs a speaker_space. Set self.speaker_space in its __init__.")
    for attribute in ("view_space", *(() if game.speaker_space is None else ["speaker_space"])):
        space = getattr(game, attribute)
        if not (isinstance(space, Box) and space.shape and 1 <= space.low.size <= MAX_VIEW):
            raise UsageError(
                f"{name}.{attribute} must be a gymnasium Box with an axis, of 1 to {MAX_VIEW:,} numbers; "
                f"got {brief(space)}."
            )
    for attribute, least, most in (("action_count", 2, MAX_ACTIONS), ("max_steps", 1, MAX_STEPS)):
        if not (isinstance(count := getattr(game, attribute), Integral) and least <= int(count) <= most):
            raise UsageError(f"{name}.{attribute} must be a whole number from {least} to {most:,}; got {brief(count)}.")
    if game.holds_out not in ("concepts", "episodes", "nothing"):
        raise UsageError(f"{name}.holds_out must be 'concepts', 'episodes' or 'nothing'; got {brief(game.holds_out)}.")
    if game.action_names is not None and len(game.action_names) != game.action_count:
        raise UsageError(f"{name}.action_names needs one for each of the {game.action_count} actions.")
