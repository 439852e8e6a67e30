"""The user as the listener."""

import re
from collections.abc import Callable

import numpy as np

from commgscan.concepts.attributes import folded
from commgscan.concepts.vocabulary import ACTIONS
from commgscan.envs.parallel import ONLY
from commgscan.games.base import Game
from commgscan.games.referee import Referee
from commgscan.world.state import RUNNING, SOLVED

KEYS = dict(zip("adwsplux", ACTIONS, strict=True))  # On the grid.


def drive(referee: Referee, most_steps: int | None, ask: Callable[[str], str]) -> tuple[bool, float]:
    """Step a batch of one by what the user types. Returns whether they solved it, and their return."""
    game, legend = referee.game, _legend(referee.game)
    print(f"{'Keys' if game.on_grid else 'Actions'}, several to a line if you like: {legend}.")
    status, steps, earned = RUNNING, 0, 0.0
    while status == RUNNING:
        print(game.scene_text(0))
        actions = _actions_in(ask(f"step {steps + 1}{f' of {most_steps}' if most_steps else ''}> "), game)
        if actions is None:
            print(f"Use these keys, or the actions' names: {legend}.")
        for action in actions or ():
            if status == RUNNING:
                (reward,), (status,) = referee.step(ONLY, np.array([action]))
                steps, earned = steps + 1, earned + float(reward)
    return bool(status == SOLVED), earned


def _legend(game: Game) -> str:
    if game.action_names is None:
        return f"the numbers from 0 to {game.action_count - 1}"
    keys = KEYS if game.on_grid else range(game.action_count)
    return ", ".join(f"{key} {name}" for key, name in zip(keys, game.action_names, strict=False))


def _actions_in(line: str, game: Game) -> list[int] | None:
    names = {
        folded(str(name)): action for action, name in enumerate(() if game.action_names is None else game.action_names)
    }
    keys = dict(
        zip(KEYS if game.on_grid else map(str, range(game.action_count)), range(game.action_count), strict=False)
    )
    words = [folded(line).strip()] if folded(line).strip() in names else re.findall(r"[^\s,]+", folded(line))
    if game.on_grid:  # Its keys need no spaces between them.
        words = [key for word in words for key in ([word] if word in names else word)]
    known = keys | names
    return [known[word] for word in words] if known.keys() >= set(words) else None
