"""The prompt of `commgscan play`."""

import errno
import re
from pathlib import Path

import numpy as np

from commgscan.concepts.instructions import describe
from commgscan.env import clauses_in
from commgscan.errors import UsageError
from commgscan.world import render
from commgscan.world.batch import World
from commgscan.world.scenes import scene_of
from rllib_models.analysis.glossary import gloss
from rllib_models.config.paths import user_path
from rllib_models.learning.rollout.greedy import play_greedily
from rllib_models.learning.rollout.sampling import draw_scenes
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream
from rllib_models.storage import folders
from rllib_models.storage.borrowed import seen_before
from tuning.play.driving import drive
from tuning.reports import terminal
from tuning.reports.episodes import Episode, gif, record_episode
from tuning.reports.run_tables import message_text

HELP = """Type one of:
  an instruction   such as "{example}"; Enter alone repeats it on a new scene
  say MESSAGE      send the listener your own message, on the same scene
  drive            take the listener's keys, and try to follow the speaker
  help, quit"""

_MATCHING_SCENES = 256


class Session:
    """Plays episodes with trained agents, and remembers the latest instruction and scene."""

    def __init__(self, agents: Agents, seed: int = 0, gif_file: Path | None = None) -> None:
        if gif_file and gif_file.suffix.lower() != ".gif":
            raise UsageError(f"The animation's name must end in .gif; got {gif_file}.")
        self.agents, self.seed, self.gif_file = agents, seed, gif_file and user_path(gif_file)
        first_withheld = np.arange(len(agents.split.test)) == agents.split.test.argmax()
        self.concept_id = agents.split.draw(first_withheld, 1, stream(seed, "example"))[0]
        self.scenes = 0

    def prompt(self) -> None:
        """Answer lines until the user quits. A mistake is explained, and the prompt goes on."""
        self.answer("help")
        try:
            while (line := input("> ").strip()).lower() not in ("quit", "exit"):
                try:
                    self.answer(line)
                except UsageError as error:
                    print(error)
        except EOFError:
            print()
        except OSError as error:
            if error.errno != errno.EBADF:  # Under nohup, standard input cannot be read.
                raise

    def answer(self, line: str) -> None:
        """Do what one typed line asks."""
        command, _, rest = " ".join(line.lower().split()).partition(" ")
        if command in ("help", "?"):
            print(HELP.format(example=self._instruction))
        elif command == "say":
            self._show(self._episode(self._message(rest)))
        elif command == "drive":
            self._drive()
        else:
            self.show(line or self._instruction)

    def record(self, instruction: str) -> Episode:
        """Play an instruction on a new scene."""
        concept_id, split = self._concept_id(instruction), self.agents.split
        World.generate(self.agents.settings, split.rows(concept_id[None]), stream(0, "play"))  # It may be refused.
        self.concept_id, self.scenes = concept_id, self.scenes + 1
        return self._episode()

    def show(self, instruction: str) -> None:
        """Play an instruction, and print the episode and how often it is solved."""
        self._show(self.record(instruction))
        agents, rng = self.agents, stream(self.seed, "matching scenes")
        ids = self.concept_id[None].repeat(_MATCHING_SCENES, axis=0)
        world = World.generate(agents.settings, agents.split.rows(ids), rng)
        rate = play_greedily(agents, world, ids, agents.greedy_messages(ids, rng), rng).solved.mean()
        print(f"The agents solve {rate:.0%} of {_MATCHING_SCENES} scenes that match this instruction.")

    @property
    def _instruction(self) -> str:
        return self.agents.split.instruction(self.concept_id)

    def _concept_id(self, instruction: str) -> np.ndarray:
        settings, split = self.agents.settings, self.agents.split
        clauses = clauses_in(instruction, settings)
        if not (concept := next((each for each in clauses if each not in split.space), None)):
            return split.id_of(clauses)
        tasks = ", ".join(split.space.tasks)
        sizes = "each object is called small or big" if settings.relative_sizes else "no object is called small or big"
        raise UsageError(
            f"This run has no concept for {describe(concept)!r}. Its tasks are: {tasks}; and {sizes}. "
            f"Try {self._instruction!r}."
        )

    def _message(self, text: str) -> np.ndarray:
        number = float if self.agents.settings.channel == "continuous" else int
        try:
            symbols: list | str = [number(word) for word in re.findall(r"[^\s,\[\]]+", text)]
        except ValueError:
            symbols = text
        return self.agents.channel.checked(symbols)

    def _episode(self, message: np.ndarray | None = None) -> Episode:
        episode = record_episode(self.agents, self.concept_id, stream(self.seed, "play", self.scenes), message)
        if self.gif_file:
            folders.write_atomically(self.gif_file, gif(episode))
        return episode

    def _show(self, episode: Episode) -> None:
        split, seen = self.agents.split, "never seen in training"
        if split.trains_on(self.concept_id):
            seen = "seen in training"
        elif split.trains_on(self.concept_id, seen_before(self.agents.settings)):
            seen = "withheld here, but seen in a borrowed agent's training"
        if self.agents.settings.sequences:
            seen = f"a length {seen}"
        print(f"{episode.instruction} ({seen})")
        self._explain(episode.message, episode.moments[0].scene)
        frames = []
        for step, (scene, attention) in enumerate(episode.moments):
            looks = zip(scene["objects"], attention or (), strict=False)
            weights = [f"{render.symbol(thing)} attention {weight:.2f}" for thing, weight in looks]
            frames.append("\n".join([f"step {step}", render.text(scene, episode.grid_size), *weights, ""]))
        terminal.show_side_by_side(frames)
        print("Solved." if episode.solved else "Failed.", *([f"Saved {self.gif_file}"] if self.gif_file else []))

    def _explain(self, message: list, scene: dict) -> None:
        print(f"message: {message_text(message)}", *gloss(self.agents, message), sep="\n")
        if self.agents.settings.relative_sizes:
            in_order = sorted(scene["objects"], key=lambda thing: (thing["row"], thing["col"]))
            print("sizes, in reading order:", *(f"{render.symbol(thing)} {thing['size']}" for thing in in_order))

    def _drive(self) -> None:
        self.scenes += 1
        agents, rng = self.agents, stream(self.seed, "drive", self.scenes)
        ids, world = draw_scenes(agents, agents.split.train, 1, rng)
        self._explain(agents.channel.spoken(agents.greedy_messages(ids, rng))[0], scene_of(world))
        outcome = "Solved." if drive(world, input) else "Failed."
        print(f"{outcome} The instruction was: {agents.split.instruction(ids[0])}")
