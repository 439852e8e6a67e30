"""A few episodes of random play, to find a game's faults before a run begins."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box

from commgscan.concepts.split import Split
from commgscan.errors import UsageError
from commgscan.games.referee import Referee
from commgscan.world.state import RUNNING

_EPISODES = 7  # Unlike most of a view's sizes, so that swapped axes show.


def try_game(
    referees: tuple[Referee, Referee],
    split: Split,
    held_out: str,
    seeded: Callable[[], AbstractContextManager] = nullcontext,
) -> None:
    """Raise a UsageError that names the first method to fail, or in which two instances of the game differ.

    `held_out` is the subset that the run is scored on. `seeded` seeds any global generators, as a run would.
    """

    def played(referee: Referee, subset: str) -> list[tuple[str, np.ndarray]]:
        with seeded():
            return _played(referee, split, subset)

    referee, twin = referees
    played(referee, held_out)
    first, again = played(referee, "train"), played(twin, "train")
    for (method, ours), (_, theirs) in zip(first, again, strict=False):
        if not np.array_equal(ours, theirs):
            raise UsageError(
                f"{referee.name}.{method} gave two results for one seed, so a run could not be repeated or resumed. "
                "Draw from the rng that reset is given, seed anything random in __init__, and keep nothing between "
                "batches."
            )


def _played(referee: Referee, split: Split, subset: str) -> list[tuple[str, np.ndarray]]:
    """All that the game gives, each with its method."""
    game, rng = referee.game, np.random.default_rng(0)
    ids = split.draw(split.weights(subset), min(_EPISODES, game.most_episodes or _EPISODES), rng)
    with _calling(referee, "reset"):
        given = [("drawn_concepts", referee.reset(split.rows(ids), rng, subset))]
    if game.speaker_space is not None:
        with _calling(referee, "speaker_view"):
            given.append(("speaker_view", _within(referee, "speaker", game.speaker_space, referee.speaker_view())))
    with _calling(referee, "picture"):
        referee.picture(0)
    live = np.arange(len(ids))
    while len(live):
        with _calling(referee, "view"):
            given.append(("view", _within(referee, "view", game.view_space, referee.view(live))))
        if game.offers("solution"):
            with _calling(referee, "solution"):
                referee.solution(live)
        actions = rng.integers(game.action_count, size=len(live))
        actions[0] = game.action_count - 1
        with _calling(referee, "step", f" It must take any action from 0 to {game.action_count - 1}."):
            rewards, statuses = referee.step(live, actions)
        given.append(("step", np.append(rewards, statuses)))
        live = live[statuses == RUNNING]
    return given


def _within(referee: Referee, kind: str, space: Box, seen: np.ndarray) -> np.ndarray:
    if (outside := (seen < space.low.astype(seen.dtype)) | (seen > space.high.astype(seen.dtype))).any():
        method = "view" if kind == "view" else "speaker_view"
        raise UsageError(f"{referee.name}.{method} gave {seen[outside][0]:g}, which is outside its {kind}_space.")
    return seen


@contextmanager
def _calling(referee: Referee, method: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{referee.name}.{method} {raised(error)}{advice}") from error


def raised(error: Exception) -> str:
    """What a user's code raised, and where, to follow its name in a message."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = Path(__file__).parents[1]
    place = next((each for each in frames if not Path(each.filename).is_relative_to(ours)), frames[-1])
    return (
        f"raised {type(error).__name__} at {Path(place.filename).name}, line {place.lineno}: {str(error).rstrip('.')}."
    )
