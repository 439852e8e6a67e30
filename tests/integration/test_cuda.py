"""A learner on a GPU learns what one on the CPU does, and keeps the same guarantees."""

import json

import pytest
import torch
from helpers import assert_same_state, finished, train_through, trainer_of
from ray.rllib.algorithms.ppo import PPOConfig

from rllib_models import rllib_config
from rllib_models.config.defaults import METHODS
from rllib_models.rllib.old_stack.models import agents_of
from rllib_models.storage.run_folder import RunFolder
from tuning import api

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

SHORT = {"episodes": 320, "batch_episodes": 64}
RUNS = [
    *({"method": method, "preset": "strict-visual", "reset_period": 1} for method in METHODS if method != "literal"),
    {"method": "literal", "preset": "visual"},
    {"preset": "visual", "curriculum_warmup": 64, "curriculum_period": 2},
    {"channel": "binary", "channel_noise": 0.1, "speaker_gradient": "both"},
    {"channel": "continuous", "speaker_gradient": "straight-through"},
    {"observation": "grid", "method": "mappo"},
    {"observation": "pixels", "maze": True},
    {"preset": "strict-sequence", "method": "aligned"},
    {"preset": "strict-sequence", "method": "mappo"},
    {"preset": "strict-sequence", "speaker": "seq2seq", "clause_reader": "attention"},
]


def label(values):
    return "-".join(map(str, values.values()))


def mean_gradients(trainer):
    state = trainer.state_dict()
    return torch.cat([state[name].flatten() for name in sorted(state) if name.endswith(".exp_avg")])


@pytest.mark.parametrize("values", RUNS, ids=label)
def test_an_update_has_the_gradients_that_it_has_on_the_cpu(values):
    cpu, gpu = (trainer_of(**SHORT | values, device=device) for device in ("cpu", "cuda"))
    assert all(weights.is_cuda for weights in gpu.agents.parameters())
    assert gpu.step() == pytest.approx(cpu.step(), rel=1e-3, abs=1e-4)
    assert (mean_gradients(gpu) - mean_gradients(cpu)).norm() < 1e-2 * mean_gradients(cpu).norm()


@pytest.mark.parametrize("values", RUNS, ids=label)
def test_a_resumed_run_ends_as_an_unbroken_one(build, values):
    stopped, resumed, unbroken = (build(**SHORT | values, device="cuda") for _ in range(3))
    assert all(weights.is_cuda for weights in unbroken.agents.parameters())
    stopped.train()
    resumed.load_tensors(stopped.tensors())
    assert_same_state(train_through(resumed).trainer, train_through(unbroken).trainer)


@pytest.mark.parametrize("values", [{}, {"method": "ippo"}, {"channel": "continuous"}], ids=label)
def test_a_seed_fixes_the_weights_with_the_stock_sampler(build, values):
    values = values | {"sampler": "stock", "episodes": 24, "batch_episodes": 12, "stock_envs": 4, "device": "cuda"}
    first, again, other = (train_through(build(**values, seed=seed)).agents.weights_sha256() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("parallelism", ["lockstep", "overlap", "gradients"])
def test_workers_on_the_cpu_serve_it(build, parallelism):
    cpu, gpu = (build(**SHORT, workers=1, parallelism=parallelism, device=each) for each in ("cpu", "cuda"))
    for _ in range(2):
        assert gpu.training_step() == pytest.approx(cpu.training_step(), rel=1e-2, abs=1e-3)
    assert gpu.agents.device.type == "cuda"


def test_stock_ppo_trains_the_models_and_the_discriminator(build):
    config = PPOConfig().env_runners(num_env_runners=0).training(train_batch_size=200, minibatch_size=64, num_epochs=2)
    algorithm = build(rllib_config(config.resources(num_gpus=1)))
    agents = agents_of(algorithm.env_runner.policy_map)
    before = {name: weights.clone() for name, weights in agents.named_parameters()}
    algorithm.train()
    moved = {name for name, weights in agents.named_parameters() if weights.is_cuda and (weights != before[name]).any()}
    assert {name.split(".")[0] for name in moved} == {"speaker", "listener", "discriminator"}


@pytest.mark.slow
def test_a_run_learns_and_goes_on_where_there_is_no_gpu(tmp_path):
    finished("train", "--device", "cuda", "--method", "perfect", "--episodes", 40_000, "--out", tmp_path)
    assert api.evaluate(tmp_path)["train_success"] > 0.9
    more = ("train", "--resume", "--device", "cpu", "--episodes", 40_256, "--out", tmp_path)
    finished(*more, under=["env", "CUDA_VISIBLE_DEVICES="])
    assert RunFolder(tmp_path).agents()[1] == 40_256


@pytest.mark.slow
def test_trials_take_the_gpu_in_turn(tmp_path):
    finished("compare", "--methods", "simple", "--device", "cuda", "--seeds", 2, "--episodes", 512, "--out", tmp_path)
    results = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(each["settings"]["device"], each["status"]) for each in results] == [("cuda", "finished")] * 2
