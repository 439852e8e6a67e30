import io
import re

import numpy as np
import pytest
from helpers import DATA, ROOT, finished, scene, thing
from PIL import Image

from commgscan.config import WorldConfig
from commgscan.world.scenes import world_from_scene
from rllib_models import resolve
from rllib_models.analysis.glossary import gloss, meanings
from rllib_models.learning.rollout.episodes import Decisions
from rllib_models.learning.rollout.scenes import scenes_on
from rllib_models.networks.agents import Agents
from tuning.play.driving import drive
from tuning.play.session import Session

RUN = DATA / "run-format-1"


def test_plays_an_instruction_and_saves_a_frame_for_each_step(command, tmp_path):
    status, output, _ = command("play", RUN, "Walk to a RED square!", "--gif", tmp_path / "episode.gif")
    heading = output.splitlines()[0]
    assert (status, "walk to the red square" in heading, "never seen" in heading) == (0, True, True)
    assert Image.open(tmp_path / "episode.gif").n_frames == output.count("step ") > 1


def test_the_prompt_explains_mistakes_and_goes_on(command, monkeypatch):
    lines = ["walk to the purple square", "push the red square", "say 9 x", "walk blue circle", "say 1, 2"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, "drive", "z", "a" * 10, "quit"])))
    status, output, _ = command("play", RUN)
    expected = ["'purple'", "tasks.*walk", "2 integers", r"blue circle \(seen", "message: 1 2"]
    # The keys are listed at the start, and again after the wrong one. The instruction is told at the end.
    expected += ["w forward", "w forward", "Failed.*walk to"]
    assert status == 0
    unread = iter(output.splitlines())
    for pattern in expected:
        assert any(re.search(pattern, line) for line in unread), pattern


def test_a_typed_message_is_heard_on_the_same_scene():
    session = Session(Agents.build(resolve({"method": "perfect"})))
    spoken, typed = session.record("walk to the blue square"), session._episode(lambda _: Decisions(np.array([[3, 3]])))
    assert (spoken.message, typed.message) == ([1, 1], [3, 3])
    assert spoken.moments[0].scene == typed.moments[0].scene
    assert spoken.moments[0].attention != typed.moments[0].attention


def test_the_glossary_reads_the_perfect_speaker():
    lines = gloss(meanings(Agents.build(resolve({"method": "perfect", "preset": "visual"})), [2, 1, 3]))
    for word, line in zip(["pull", "blue", "diamond"], lines, strict=True):
        assert word in line


def test_the_user_can_be_the_listener():
    lines = iter(["W", "push p"])
    world = world_from_scene(WorldConfig(), scene("push", [thing(1, 1, weight="heavy")]))
    referee = scenes_on(Agents.build(resolve({})), world, [0]).referee
    assert drive(referee, 10, lambda prompt: next(lines)) == (True, 1)


@pytest.mark.slow
@pytest.mark.long
def test_the_examples_run(tmp_path):
    output = finished(tmp_path / "run", program=[ROOT / "examples" / "custom_reward.py"])
    assert float(output.split()[-1]) > 0.9
    assert "steps, reward" in finished(program=[ROOT / "examples" / "torchrl_wrapper.py"])
