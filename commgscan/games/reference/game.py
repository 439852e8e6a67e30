"""The reference game of Lazaridou et al. (2018), on made-up attributes or on a file of data."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
from gymnasium import spaces
from pydantic import Field

from commgscan.config import ChannelConfig, as_list
from commgscan.errors import UsageError
from commgscan.games.base import Game
from commgscan.games.files import stamp
from commgscan.games.reconstruction import AttributeCount, ValueCount, lettered_attributes
from commgscan.games.reference.data import read_data
from commgscan.games.reference.things import AttributeThings, FileThings
from commgscan.games.scripts import Script
from commgscan.games.scripts.bits import bit_scripts
from commgscan.world.state import FAILED, SOLVED

_Candidates = Annotated[int, Field(ge=2, le=100, description="things that the listener picks the target from")]
_Data = Annotated[Path | None, Field(description="an NPZ or CSV file, whose rows are the things")]
_Labels = Annotated[
    str | list[str],
    Field(description="the file's attributes (in a CSV, columns of text and any called label, class or target)"),
]
_Share = Annotated[
    float, Field(gt=0, lt=0.5, description="share of the file's rows for the test; as many more are for validation")
]
_Seed = Annotated[int, Field(ge=0, lt=2**63, description="the seed of the draw of those rows")]

_ATTRIBUTES, _VALUES, _TEST_SHARE = 5, 4, 0.15


class Reference(Game):
    """The listener picks the speaker's target from among some candidates."""

    max_steps = 1

    def __init__(
        self,
        candidates: _Candidates = 4,
        attribute_count: AttributeCount = _ATTRIBUTES,
        value_count: ValueCount = _VALUES,
        data: _Data = None,
        label_columns: _Labels = "",
        test_share: _Share = _TEST_SHARE,
        split_seed: _Seed = 0,
    ) -> None:
        self.things: AttributeThings | FileThings
        if data:
            if (attribute_count, value_count) != (_ATTRIBUTES, _VALUES):
                raise UsageError("With data, the file gives the attributes. Leave attribute_count and value_count out.")
            labels = tuple(as_list(label_columns))
            self.things = _things_in(Path(data), stamp(data), labels, candidates, test_share, split_seed)
            self.attributes, self.speaker_space, self.holds_out = self.things.words, self.things.space, "episodes"
        else:
            if label_columns or split_seed or test_share != _TEST_SHARE:
                raise UsageError("label_columns, test_share and split_seed need data. Without it, give withheld_share.")
            self.attributes, self.speaker_space = lettered_attributes(attribute_count, value_count), None
            self.things = AttributeThings(self.concept_space(), candidates)
        space = self.things.space
        self.view_space = spaces.Box(space.low.min(), space.high.max(), (candidates, *space.shape), space.dtype)  # type: ignore[arg-type]
        self.action_count, self.no_message_success = candidates, 1 / candidates

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> None:
        """Line up different things, with the target in any place."""
        target_first = self.things.draw(concepts, rng, subset)
        self.targets, self.target_places = target_first[:, 0], rng.integers(self.action_count, size=len(concepts))
        order = (np.arange(self.action_count) - self.target_places[:, None]) % self.action_count
        self.lineups = np.take_along_axis(target_first, order, axis=1)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """A row for each candidate."""
        return self.things.features(self.lineups[rows])

    def speaker_view(self) -> np.ndarray:
        """The target alone."""
        return self.things.features(self.targets)

    def solution(self, rows: np.ndarray) -> np.ndarray:
        """The target's place."""
        return self.target_places[rows]

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reward is 1 for the target."""
        is_right = actions == self.solution(rows)
        return is_right, np.where(is_right, SOLVED, FAILED)

    def draws_own_tasks(self) -> bool:
        """A file need not have every concept."""
        return isinstance(self.things, FileThings)

    def drawn_concepts(self) -> np.ndarray:
        """The targets' attributes."""
        return self.things.concepts(self.targets)

    def scripts(self, channel: ChannelConfig) -> dict[str, Script]:
        """Where made-up things are sent a bit at a time."""
        return {} if self.draws_own_tasks() else bit_scripts(self.concept_space().shape, channel)

    def picture(self, row: int) -> np.ndarray | None:
        """The candidates side by side, if they are images."""
        return self.things.picture(self.lineups[row])

    def scene_text(self, row: int) -> str:
        """A line for each candidate."""
        return "\n".join(f"{place}: {self.things.text(thing)}" for place, thing in enumerate(self.lineups[row]))


@lru_cache(maxsize=2)
def _things_in(
    path: Path, version: str, labels: tuple[str, ...], candidates: int, share: float, seed: int
) -> FileThings:
    """Shared, since each of many envs has an instance of the game."""
    return FileThings(read_data(path, labels), candidates, share, seed)
