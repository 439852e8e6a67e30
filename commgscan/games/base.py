"""What a game must have, and what it may add."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from commgscan.concepts.attributes import MAX_VALUES, folded
from commgscan.concepts.holdouts import Holdout, plain_holdouts
from commgscan.concepts.product import MAX_CONCEPTS, MOST_LISTED, ProductSpace
from commgscan.concepts.split import LargeSplit, Split
from commgscan.concepts.vocabulary import numbered_words
from commgscan.config import MIRROR, ChannelConfig, HoldoutConfig
from commgscan.errors import UsageError
from commgscan.games.scripts import Script

if TYPE_CHECKING:
    from gymnasium.spaces import Box


MAX_ATTRIBUTES, MAX_WORD = 16, 100
_USUAL_SHARE = 0.1


class Game:
    """A task for a speaker and a listener. An instance holds one batch of episodes, and its arguments are options.

    A subclass gives the first four attributes, `reset`, `view` and `step`. Everything else is optional.
    """

    attributes: Mapping[str, int | Sequence[str]]  # What a concept is: for each attribute, a count or the words.
    view_space: "Box"  # Of what the listener sees in one episode.
    action_count: int
    max_steps: int

    speaker_space: "Box | None" = None  # Of `speaker_view`, which the speaker then sees in place of the words.
    # What the test is made of: concepts that training never draws, episodes that `reset` keeps apart, or nothing.
    holds_out: Literal["concepts", "episodes", "nothing"] = "concepts"
    has_success: bool = True  # Whether an episode can be solved. If not, runs are judged by their return.
    no_message_success: float | None = None  # That of a script that gets no message, if it is known.
    action_names: Sequence[str] | None = None
    most_episodes: int | None = None  # That it can hold at once, if each one is a simulator of its own.
    typical_steps: int | None = None  # Of an episode, if that is far below `max_steps`.
    return_spread: float = 1.0  # About how much the returns of random play differ, which sets the reward's weight.
    most_clauses: int = 1
    on_grid: bool = False

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> None:
        """Start an episode for each row of word indices. `subset` is "train", "validation" or "test"."""
        raise NotImplementedError

    def view(self, rows: np.ndarray) -> np.ndarray:
        """What the listener sees in those episodes, which are running."""
        raise NotImplementedError

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rewards and statuses: 0 running, 1 solved, 2 failed, 3 out of time."""
        raise NotImplementedError

    def speaker_view(self) -> np.ndarray:
        """What the speaker sees of each episode, in a game with a `speaker_space`."""
        raise NotImplementedError

    def solution(self, rows: np.ndarray) -> np.ndarray:
        """The right action now in each of those episodes, for the loss `imitation`."""
        raise NotImplementedError

    def drawn_concepts(self) -> np.ndarray:
        """Each episode's word indices, in a game that draws its own tasks and ignores those that `reset` is given."""
        raise NotImplementedError

    def withheld_concepts(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Masks with an axis for each attribute, if the game has test and validation concepts of its own."""
        return None

    def picture(self, row: int) -> np.ndarray | None:
        """One running episode as an image of bytes, [y, x, 3]."""
        return None

    def scene_text(self, row: int) -> str:
        """What the listener sees in one running episode, for a person to read."""
        return np.array2string(np.asarray(self.view(np.array([row])))[0], precision=2, suppress_small=True)

    @classmethod
    def offers(cls, method: str) -> bool:
        """Whether it has one of the optional methods."""
        return getattr(cls, method) is not getattr(Game, method)

    @classmethod
    def saved_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Its options as a run keeps them. This reads no file, and runs no code of the user's."""
        return options

    @classmethod
    def seeded_options(cls, options: Mapping[str, Any], seed: int) -> Mapping[str, Any]:
        """Its options in a run of this seed. An env has no run, and takes 0."""
        return options

    def concept_space(self) -> ProductSpace:
        """All that the speaker can be asked to say, or a UsageError for malformed `attributes`."""
        name = f"{type(self).__name__}.attributes"
        if not isinstance(self.attributes, Mapping) or len(self.attributes) > MAX_ATTRIBUTES:
            raise UsageError(
                f"{name} must be a dictionary of up to {MAX_ATTRIBUTES} attributes, as in "
                f"{{'color': 5, 'shape': ['cup', 'key']}}; got {brief(self.attributes)}."
            )
        columns = ((_word(key, name), _words(str(key), each, name)) for key, each in self.attributes.items())
        if (space := _space(tuple(columns))).count > MAX_CONCEPTS:
            raise UsageError(f"{name} make {space.count:,} concepts, and the limit is {MAX_CONCEPTS:,}.")
        return space

    def has_holdout(self) -> bool:
        """Whether any episodes are kept from training. One attribute alone has no combination to withhold."""
        return self.holds_out == "episodes" or self.withholds_concepts()

    def draws_own_tasks(self) -> bool:
        """Whether `drawn_concepts` gives its episodes' concepts."""
        return self.offers("drawn_concepts")

    def withholds_concepts(self) -> bool:
        """Whether training never draws the test's concepts."""
        return self.holds_out == "concepts" and len(self.attributes) > 1 and not self.draws_own_tasks()

    def checked_holdout(self, given: HoldoutConfig) -> HoldoutConfig:
        """With its defaults filled in, or a UsageError if this game cannot honour it."""
        name, by_settings = type(self).__name__, self.withholds_concepts() and self.withheld_concepts() is None
        if given.validation == MIRROR:
            raise UsageError(f"Only the grid's numeral split has a mirror image. For the game {name}, give true.")
        if (given.withheld or given.withheld_share) and not by_settings:
            reason = "has a test of its own" if self.has_holdout() else "has no combinations of words to withhold"
            raise UsageError(f"The game {name} {reason}. Leave withheld and withheld_share out.")
        if given.withheld and given.withheld_share:
            raise UsageError("Give withheld or withheld_share, not both.")
        share = _USUAL_SHARE if by_settings and not given.withheld else 0.0
        usual = {"withheld": (), "withheld_share": share, "validation_share": _USUAL_SHARE}
        holdout = HoldoutConfig(**usual | given.holdout_values())
        if by_settings and not (holdout.withheld or holdout.withheld_share):
            raise UsageError(f"The game {name} needs a test. Give withheld, or a withheld_share above 0.")
        if not self.concept_split(holdout).test.any():
            raise UsageError("So much is withheld that a validation split would leave a word unseen. Withhold less.")
        return holdout

    def concept_split(self, holdout: HoldoutConfig) -> Split:
        """The concepts for training and for the test, under a `checked_holdout`."""
        space = self.concept_space()
        train, test = np.ones((2, space.count), bool)
        if self.withholds_concepts():
            withheld, validation = self._withheld(space, holdout)
            test = (validation if holdout.validation else withheld).copy()
            train = ~(withheld | test)
        return (LargeSplit if space.count > MOST_LISTED else Split)(space, train, test, holdout.zipf_seed)

    def scripted_floors(self, holdout: HoldoutConfig, episodes: int, seed: int) -> dict[str, float | None]:
        """The success of a listener that gets no message, under its keys of an evaluation."""
        return {"scripted_floor": self.no_message_success}

    def scripts(self, channel: ChannelConfig) -> dict[str, Script]:
        """Scripted agents that fit a channel, by what they do."""
        return {}

    def _withheld(self, space: ProductSpace, holdout: HoldoutConfig) -> tuple[np.ndarray, np.ndarray]:
        if (own := self.withheld_concepts()) is None:
            shares = holdout.withheld_share, holdout.holdout_seed, holdout.validation_share
            return plain_holdouts(space, Holdout(holdout.withheld, *shares, may_hide_words=False))
        if np.shape(own) != (2, *space.shape) or np.logical_and(*own).any() or np.logical_or(*own).all():
            raise UsageError(
                f"{type(self).__name__}.withheld_concepts must return two masks of shape {space.shape}, for the test "
                "and for validation, that do not overlap and leave something to train on."
            )
        return space.by_id(np.asarray(own[0], bool)), space.by_id(np.asarray(own[1], bool))


def require_game(kind: Any) -> type[Game]:
    """Refuse anything but a game's class."""
    if not (isinstance(kind, type) and issubclass(kind, Game)):
        raise UsageError(
            f"A game is a subclass of commgscan.Game, and {getattr(kind, '__name__', brief(kind))} is not."
        )
    return kind


_space = lru_cache(maxsize=64)(ProductSpace)  # So that what a space has cached is used again.


def _words(attribute: str, values: Any, owner: str) -> tuple[str, ...]:
    listed = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
    count = len(values) if listed else values
    if not (isinstance(count, Integral) and 2 <= int(count) <= MAX_VALUES):
        raise UsageError(
            f"{owner}: give {attribute!r} a count, or a list of words, from 2 to {MAX_VALUES:,}; got {brief(values)}."
        )
    if not listed:
        return numbered_words(attribute, int(count))
    words = tuple(_word(each, owner) for each in values)
    if len(set(map(folded, words))) < len(words):
        raise UsageError(f"{owner}: {attribute!r} has a word twice, in {brief(list(words))}.")
    return words


def _word(word: Any, owner: str) -> str:
    text = " ".join(str(word).split())
    if not (text.isprintable() and 1 <= len(text) <= MAX_WORD):
        raise UsageError(
            f"{owner}: a name or a word is printable text of 1 to {MAX_WORD} characters; got {brief(word)}."
        )
    return text
