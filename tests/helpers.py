import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from commgscan.concepts.vocabulary import ACTIONS
from commgscan.config import WorldConfig
from commgscan.presets import CUSTOM, PRESETS
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.solver import solve
from commgscan.world.state import RUNNING, SOLVED
from rllib_models.config.defaults import METHODS
from rllib_models.errors import NoWorkersError

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parents[1]
# The form of the agents in run-format-1, for a run that borrows them.
FIRST_AGENTS = {"hidden_size": 16, "speaker_reads": "last", "attention": "dot"}
# The presets of the grid, as `WorldConfig` takes them.
GRID_PRESETS = {
    name: {
        key: each for key, each in (values | values.get("game_options", {})).items() if key in WorldConfig.model_fields
    }
    for name, values in PRESETS.items()
    if "game" not in values and name != CUSTOM
}
GRID_METHODS = [name for name in METHODS if name != "reassuring"]  # That one needs a game's solution.


def thing(row, col, color="red", shape="circle", weight="light"):
    return {"row": row, "col": col, "shape": shape, "color": color, "size": 2, "weight": weight}


def scene(verb, objects, row=1, col=0, facing="east", target=0):
    return {"verb": verb, "listener": {"row": row, "col": col, "facing": facing}, "objects": objects, "target": target}


def act(env, start, actions):
    """Play named actions from a scene, and return the listener's last observation, reward and flags."""
    env.reset(options={"scene": start})
    results = env.step({"speaker": env.action_space("speaker").nvec * 0})
    for action in actions.split():
        results = env.step({"listener": ACTIONS.index(action)})
    return tuple(result["listener"] for result in results[:4])


def generated(count, **settings):
    config, rng = WorldConfig(**settings), np.random.default_rng(0)
    split = split_of(config)
    ids = split.draw(np.ones(12), count, rng) if config.sequences else rng.integers(len(split.table), size=count)
    return World.generate(config, split.rows(ids), rng)


def assert_all_solvable(world):
    for row in range(len(world)):
        statuses = [world.step(np.array([row]), np.array([action])) for action in solve(world, row)]
        assert statuses[-1] == SOLVED


def fewest_steps(world):
    """By trying every action in every state, with none of the solver's short cuts."""
    count, steps = world.config.action_count, 0
    while len(world):
        world, steps = world.copy(np.arange(len(world)).repeat(count)), steps + 1
        statuses = world.step(slice(None), np.arange(len(world)) % count)
        if SOLVED in statuses:
            return steps
        running = np.flatnonzero(statuses == RUNNING)
        world = world.copy(
            list({world.episodes[at].tobytes() + world.objects[at].tobytes(): at for at in running}.values())
        )
    return None


def trainer_of(**values):
    """The training core, with no Ray."""
    from rllib_models import Trainer, resolve

    return Trainer.build(resolve({"curriculum_warmup": 0} | values))


class LatePool:
    """Workers without Ray. It does each task only when its result is asked for, with agents of its own."""

    def __init__(self, worker):
        self.worker, self.orders, self.down = worker, [], False

    def start(self, task, requests, weights):
        self.orders.append((requests, weights))
        return partial(self.work, task, requests, weights)

    def work(self, task, requests, weights):
        if self.down:
            raise NoWorkersError
        results = []
        for request in requests:  # A task uses up the speaker's table that comes with the weights.
            self.worker.agents.load_weights(weights)
            results.append(deepcopy(task(self.worker.algorithm, self.worker.source, request)))
        return results


def with_workers(**values):
    """The training core on a `LatePool`."""
    from rllib_models import Trainer

    learner, worker = (trainer_of(**{"workers": 2} | values) for _ in range(2))
    return Trainer(learner.agents, pool=LatePool(worker))


def resumed_at_every_update(**values):
    """A finished run that lost its workers before each update, and went on from its saved state."""
    trainer = with_workers(**values)
    while trainer.episodes < values["episodes"]:
        trainer.parallelism.pool.down = True
        with pytest.raises(NoWorkersError):
            trainer.step()
        state, trainer = trainer.state_dict(), with_workers(**values)
        trainer.load_state_dict(state)
        trainer.step()
    return trainer


def batch_of(trainer, episodes=64, key=(), epsilon=None):
    """Training episodes with their rewards, from wherever the trainer gets them."""
    from rllib_models.learning.rollout.sampling import SampleRequest

    return trainer.source(SampleRequest(episodes, trainer.agents.split.train, key, epsilon))


def shuffled_success(agents, episodes, rng):
    from rllib_models.analysis.evidence import shuffled_episodes

    return shuffled_episodes(agents, episodes, rng).solved.mean()


def train_through(algorithm):
    while not algorithm.train()["done"]:
        pass
    return algorithm


def assert_same_state(first, second):
    import torch

    states = ({name: each for name, each in own.state_dict().items() if name != "seconds"} for own in (first, second))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@contextmanager
def launched(*arguments, program=("-m", "tuning"), under=(), **options):
    """The command line in a process of its own. `survivors()` lists it and whatever it started, while they live.

    `under` is a command that runs it, and `options` are those of `Popen`.
    """
    mark = uuid.uuid4().hex
    process = subprocess.Popen(
        [*under, sys.executable, *map(str, (*program, *arguments))],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"COMMGSCAN_TEST_MARK": mark, "SPT_NOENV": "1"},
        start_new_session=True,
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )

    def survivors():
        found = []
        for other in psutil.process_iter():
            with suppress(psutil.Error):
                if other.status() != psutil.STATUS_ZOMBIE and other.environ().get("COMMGSCAN_TEST_MARK") == mark:
                    found.append(other)
        return found

    process.survivors = survivors
    try:
        yield process
    finally:
        for leftover in survivors():
            with suppress(psutil.NoSuchProcess):
                leftover.kill()
        process.communicate()


def finished(*arguments, **options):
    """The output of a command that must succeed, in a process of its own."""
    with launched(*arguments, **options) as process:
        output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def numbers_in(text):
    """The numbers that a text gives, in order. The digits in a name, such as λ1, are not among them."""
    found = re.findall(r"(?<![\w.])[-+]?\d+(?:,\d{3})*(?:\.\d+)?", text)
    return [float(number.replace(",", "")) for number in found]


def made_up_score(run):
    """Flat from λ1 = 0.14 to 1.4, and lower outside. λ3 does nothing, and nor does λ2. Seeds differ a little."""
    rng = np.random.default_rng([run.seed, int(1e6 * (run.lambda1 + run.lambda2 + run.lambda3))])
    return (
        (0.8 if 0.12 < run.lambda1 < 2 else 0.6 if run.lambda1 else 0.5) + 0.05 * (run.seed % 2) + rng.normal(0, 0.005)
    )


def made_up_train_success(run):
    return 1.0


def events_in(folder):
    """What TensorBoard would read from a folder's one file."""
    from tensorboardX.proto.event_pb2 import Event

    [file] = folder.glob("events.*")
    data, events = file.read_bytes(), []
    while data:  # A length, its checksum, an event and its checksum.
        end = 12 + int.from_bytes(data[:8], "little")
        events.append(Event.FromString(data[12:end]))
        data = data[end + 4 :]
    return events
