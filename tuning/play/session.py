"""The prompt of `commgscan play`."""

import errno
from pathlib import Path

import numpy as np

from commgscan.dialogue import by_round
from commgscan.errors import UsageError
from commgscan.games.tasks import start_on
from commgscan.world import render
from commgscan.world.scenes import scene_of
from rllib_models.analysis.glossary import Meaning, gloss, meanings
from rllib_models.config.paths import user_path
from rllib_models.learning.rollout.dialogue import Speak, greedy_dialogue
from rllib_models.learning.rollout.episodes import Decisions, joined
from rllib_models.learning.rollout.greedy import play_greedily
from rllib_models.learning.rollout.scenes import NO_VIEWS, Scenes, batch_sizes, draw_scenes, scenes_for
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream
from rllib_models.storage import folders
from rllib_models.storage.borrowed import seen_before
from tuning.play.driving import drive
from tuning.play.talking import heard_text, symbols_in, user_answers, user_asks
from tuning.reports import terminal
from tuning.reports.episodes import Episode, actions_text, gif, record_episode

HELP = """Type one of:
  an instruction   {example}
  say MESSAGE      send the listener your own message, on the same scene; with none, answer it round by round
  drive            take the listener's keys and any questions, and try to follow the speaker
  help, quit"""

_MATCHING_SCENES, _MOST_FRAMES = 256, 40


class Session:
    """Plays episodes with trained agents, and remembers the latest instruction and scene."""

    def __init__(self, agents: Agents, seed: int = 0, gif_file: Path | None = None) -> None:
        if gif_file and gif_file.suffix.lower() != ".gif":
            raise UsageError(f"The animation's name must end in .gif; got {gif_file}.")
        self.agents, self.seed, self.gif_file = agents, seed, gif_file and user_path(gif_file)
        first_withheld = np.arange(len(agents.split.test)) == agents.split.test.argmax()
        self.concept_id = agents.split.draw(first_withheld, 1, stream(seed, "example"))[0]
        self.scenes = 0
        if agents.settings.game_instance.draws_own_tasks():  # It may never draw that one.
            self.concept_id = draw_scenes(
                agents, agents.split.train, 1, stream(seed, "example"), self._subset()
            ).concept_ids[0]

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
            example = f'such as "{self._instruction}"; Enter alone repeats it on a new scene'
            print(HELP.format(example=example if self._instruction else "is drawn by the game when you press Enter"))
        elif command == "say":
            self._say(rest)
        elif command == "drive":
            self._drive()
        else:
            self.show(line or self._instruction)

    def record(self, instruction: str) -> Episode:
        """Play an instruction on a new scene."""
        if not self.agents.settings.labelled and instruction.strip():
            raise UsageError("This game has no instructions, and draws its own tasks. Give none.")
        try:
            concept_id = self.agents.split.read(instruction)
        except UsageError as error:
            raise UsageError(f"{error} Try {self._instruction!r}.") from None
        self._scene_for(concept_id, stream(0, "play"))  # It may be refused.
        self.concept_id, self.scenes = concept_id, self.scenes + 1
        return self._episode()

    def show(self, instruction: str) -> None:
        """Play an instruction, and print the episode and how the agents fare on others like it."""
        self._show(self.record(instruction))
        agents, rng, batches = self.agents, stream(self.seed, "matching scenes"), []
        for size in batch_sizes(agents, _MATCHING_SCENES):
            scenes = scenes_for(agents, self.concept_id[None].repeat(size, axis=0), rng, self._subset())
            batches.append(play_greedily(agents, scenes, greedy_dialogue(agents, scenes, rng), rng))
        played = joined(batches)
        matching = (played.concept_ids == self.concept_id).reshape(len(played), -1).all(1)
        if count := matching.sum():
            scenes_text = f"{count} scenes" + (" that match this instruction" if self._instruction else "")
            if agents.settings.has_success:
                print(f"The agents solve {played.solved[matching].mean():.0%} of {scenes_text}.")
            else:
                print(f"The agents' mean return is {played.task_returns[matching].mean():.2f}, in {scenes_text}.")

    @property
    def _instruction(self) -> str:
        return self.agents.split.instruction(self.concept_id)

    def _subset(self, concept_id: np.ndarray | None = None) -> str:
        """That of a concept, by default the latest. A game with test episodes of its own is played on those."""
        trained = self.agents.split.trains_on(self.concept_id if concept_id is None else concept_id)
        return "train" if trained and self.agents.settings.game_instance.holds_out != "episodes" else "test"

    def _scene_for(self, concept_id: np.ndarray, rng: np.random.Generator) -> Scenes:
        agents, settings = self.agents, self.agents.settings
        with agents.mode(rng):
            start_on(
                settings.referee, agents.split.rows(concept_id), rng, settings.subset_name(self._subset(concept_id))
            )
            views = NO_VIEWS if agents.sees_words else settings.referee.speaker_view()
        return Scenes(settings.referee, concept_id[None], views)

    def _say(self, text: str) -> None:
        channel = self.agents.channel
        if not text and self.agents.settings.is_dialogue:
            print(self._instruction)
            self._show(self._episode(user_answers(input)))
        else:
            message = channel.checked(symbols_in(text, channel))
            self._show(self._episode(lambda transcript: Decisions(message[None])))

    def _episode(self, speak: Speak | None = None) -> Episode:
        rng = stream(self.seed, "play", self.scenes)
        episode = record_episode(self.agents, self._scene_for(self.concept_id, rng), rng, speak)
        if self.gif_file:
            if not episode.has_pictures:
                raise UsageError("This game has no pictures, so --gif has nothing to show. Leave it out.")
            folders.write_atomically(self.gif_file, gif(episode))
        return episode

    def _show(self, episode: Episode) -> None:
        print(f"{episode.instruction} ({self._novelty()})".lstrip())
        self._explain(episode.transcript, episode.meanings, episode.moments[0].scene)
        frames = []
        for step, moment in enumerate(episode.moments if episode.grid_size else episode.moments[:_MOST_FRAMES]):
            looks = zip((moment.scene or {}).get("objects", ()), moment.attention or (), strict=False)
            weights = [f"{render.symbol(thing)} attention {weight:.2f}" for thing, weight in looks]
            frames.append("\n".join([f"step {step}", moment.text, *weights, ""]))
        terminal.show_side_by_side(frames)
        if not episode.grid_size:
            print(f"actions: {actions_text(episode)}")
        print(f"{episode.outcome.capitalize()}.", *([f"Saved {self.gif_file}"] if self.gif_file else []))

    def _novelty(self) -> str:
        settings, split = self.agents.settings, self.agents.split
        if not settings.game_instance.withholds_concepts():
            return "an episode never seen in training" if settings.game_instance.has_holdout() else "a fresh episode"
        seen = "never seen in training"
        if split.trains_on(self.concept_id):
            seen = "seen in training"
        elif split.trains_on(self.concept_id, seen_before(settings)):
            seen = "withheld here, but seen in a borrowed agent's training"
        return f"a length {seen}" if settings.sequences else seen

    def _explain(self, said: str, found: list[Meaning], scene: dict | None) -> None:
        print(f"message: {said}", *gloss(found), sep="\n")
        if scene and self.agents.settings.world.relative_sizes:
            in_order = sorted(scene["objects"], key=lambda thing: (thing["row"], thing["col"]))
            print("sizes, in reading order:", *(f"{render.symbol(thing)} {thing['size']}" for thing in in_order))

    def _drive(self) -> None:
        self.scenes += 1
        agents, rng = self.agents, stream(self.seed, "drive", self.scenes)
        scenes = draw_scenes(agents, agents.split.train, 1, rng, referee=agents.settings.new_referee())
        settings, channel, start = agents.settings, agents.channel, scenes.start
        if settings.question_size:
            print(scenes.referee.game.scene_text(0))
        dialogue = greedy_dialogue(agents, scenes, rng, ask=user_asks(input))
        heard = channel.spoken(channel.read(dialogue.signals))[0]
        found = meanings(agents, heard, by_round(dialogue.asker.actions[None], settings.rounds)[0].tolist())
        text = heard_text(dialogue.signals, channel, settings.rounds)
        self._explain(text, found, scene_of(start) if start else None)
        solved, earned = drive(scenes.referee, int(start.step_limits[0]) if start else None, input)
        outcome = ("Solved." if solved else "Failed.") if agents.settings.has_success else f"Return {earned:.2f}."
        instruction = agents.split.instruction(scenes.concept_ids[0])
        print(outcome, *([f"The instruction was: {instruction}"] if instruction else []))
