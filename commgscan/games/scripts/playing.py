"""Finding a run's scripts, and scoring them."""

import numpy as np

from commgscan.channel import BLANK, channel_of
from commgscan.games.config import GameConfig
from commgscan.games.scripts import Script

_AT_ONCE = 512


def asking_script(config: GameConfig) -> Script | None:
    """The game's script whose questions fit the rounds of a run, if it has one."""
    for script in config.game_instance.scripts(config).values():
        same_turns = config.rounds == config.slots and script.speaker_opens == (config.opens == "speaker")
        if same_turns and 0 < script.question_size <= config.question_size:
            return script
    return None


def scripted_successes(config: GameConfig, episodes: int, seed: int) -> dict[str, float]:
    """Each script's chance of success on training concepts. Their listeners allow for blanks, but not for noise."""
    scripts = {} if config.channel_noise else config.game_instance.scripts(config)
    return {name: _success(script, config, episodes, np.random.default_rng(seed)) for name, script in scripts.items()}


def _success(script: Script, config: GameConfig, episodes: int, rng: np.random.Generator) -> float:
    split, referee, channel, chances = config.concept_split, config.referee, channel_of(config), []
    for first in range(0, episodes, _AT_ONCE):
        count = min(_AT_ONCE, episodes - first)
        concepts = referee.reset(split.rows(split.draw(split.frequencies, count, rng)), rng, "train")
        views = referee.view(np.arange(count))
        questions, suspects = script.questions(views), script.suspects(views)
        heard = channel.delivered(script.answers(concepts[:, None], questions), rng)  # type: ignore[union-attr]
        fits = ((script.answers(suspects, questions) == heard) | (heard == BLANK)).all(-1)
        chances.append((fits & script.suffices(suspects, concepts, views)).sum(1) / fits.sum(1))
    return float(np.concatenate(chances).mean())
