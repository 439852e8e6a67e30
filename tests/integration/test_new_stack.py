"""RLlib's own PPO on its new API stack, held to what the old stack does."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from helpers import DATA, FIRST_AGENTS, assert_same_state
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.policy.sample_batch import concat_samples

from commgscan.errors import UsageError
from rllib_models import IntrinsicRewards, ListenerModel, rllib_config, save_run
from rllib_models.rllib.new_stack.learner import learner_of
from rllib_models.runs.saving import logbook_of
from rllib_models.runtime.streams import stream
from rllib_models.storage.run_folder import RunFolder
from tuning import api

AGENTS = ("speaker", "listener")
RUN = str(DATA / "run-format-1")


def ppo(workers=0, **options):
    config = PPOConfig().env_runners(num_env_runners=workers, num_envs_per_env_runner=8)
    options = {"train_batch_size": 200, "minibatch_size": 128, "num_epochs": 1, "lr": 0.003, "gamma": 0.5} | options
    return config.training(**options)


def new(config=None, **values):
    return rllib_config(config or ppo(), api_stack="new", **values)


def trainer_in(algorithm):
    return logbook_of(algorithm).trainer


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def losses_rows(algorithm, monkeypatch):
    """Each agent's rows, as PPO's loss counts them in one iteration."""
    learner, seen = learner_of(algorithm), {agent: [] for agent in AGENTS}
    loss, names = learner.compute_loss_for_module, ("value_targets", "advantages", "terminateds")

    def watched(*, module_id, batch, **kwargs):
        seen[module_id].append({name: batch[name][batch["loss_mask"]] for name in names})
        return loss(module_id=module_id, batch=batch, **kwargs)

    monkeypatch.setattr(learner, "compute_loss_for_module", watched)
    result = algorithm.train()
    return {agent: joined(own, names) for agent, own in seen.items() if own}, result


def joined(batches, names):
    return {name: np.concatenate([each[name] for each in batches]) for name in names}


def shaped_by_the_old_stack(old, episodes):
    """The new stack's episodes as each agent's batch, with the old stack's own outputs, after its callback."""
    callback, policies = IntrinsicRewards(), old.env_runner.policy_map
    callback.rng = stream(old.config.seed, "pseudo-messages", 0)
    batches = {
        agent: concat_samples([each.agent_episodes[agent].get_sample_batch() for each in episodes]) for agent in AGENTS
    }
    for agent, batch in batches.items():
        model, inputs = policies[agent].model, batch.copy().to_device("cpu")
        batch["action_dist_inputs"] = model.forward(inputs, [], None)[0].numpy(force=True)
        batch["vf_preds"] = model.value_function().numpy(force=True)
    given = {agent: (None, None, batch.copy()) for agent, batch in batches.items()}
    for agent, batch in batches.items():
        callback.on_postprocess_trajectory(
            agent_id=agent, policies=policies, postprocessed_batch=batch, original_batches=given
        )
    return batches


@pytest.mark.parametrize(
    "values",
    [
        {"preset": "visual"},
        {"preset": "strict-visual", "channel": "binary", "coverage_to": "both"},
        {"channel": "continuous", "observation": "pixels", "rewards.own": "lab_plugins:one_at_the_end"},
    ],
    ids=["hierarchical", "strict, binary", "continuous, pixels"],
)
def test_both_stacks_give_the_same_episodes_the_same_rewards_and_metrics(build, lab, values):
    values = values | {"seed": 1, "lambda3": 1000}
    old, algorithm = (build(rllib_config(ppo(lambda_=0.8), api_stack=stack, **values)) for stack in ("old", "new"))
    learner, agents = learner_of(algorithm), trainer_in(algorithm).agents
    with torch.no_grad():  # An untrained discriminator would pay every message much the same.
        for weights in agents.discriminator.parameters():
            weights += torch.randn(weights.shape, generator=torch.Generator().manual_seed(0))
    trainer_in(old).agents.load_state_dict(agents.state_dict())
    episodes = algorithm.env_runner.sample()
    expected = shaped_by_the_old_stack(old, deepcopy(episodes))
    assert expected["listener"]["truncateds"].any()
    assert expected["listener"]["influence_reward"].max() > 0.01
    assert expected["speaker"]["coverage_reward"].std() > 0.1
    batch = learner._learner_connector(rl_module=learner.module, episodes=episodes)
    for agent in AGENTS:
        for name in ("rewards", "value_targets"):
            found = batch[agent][name][batch[agent]["loss_mask"]].numpy()
            assert found == pytest.approx(expected[agent][name], abs=1e-3)
    assert algorithm.train()["custom_metrics"].keys() == old.train()["custom_metrics"].keys()


def test_the_shaped_reward_is_what_the_loss_trains_on(build, monkeypatch):
    algorithm = build(new(task_reward=0, lambda1=1, lambda2=50, lambda3=0, coverage_to="both", max_steps=2))
    assert type(algorithm) is PPO
    rows, result = losses_rows(algorithm, monkeypatch)
    # An untrained discriminator loses log 16, so coverage is 47.2: in full on a last step, else halved by γ.
    assert result["custom_metrics"]["coverage_reward"] == pytest.approx(47.2, abs=0.1)
    listener, last = rows["listener"], rows["listener"]["terminateds"]
    assert listener["value_targets"] == pytest.approx(np.where(last, 47.2, 23.6), abs=0.1)
    assert listener["advantages"][last].min() > listener["advantages"][~last].max()
    assert set(rows["speaker"]["value_targets"].round()) - {47} == {24}  # Few episodes end in one step.
    # RLlib's own figure stays the task's.
    assert result["env_runners"]["episode_return_max"] <= 2


def test_no_episode_is_dropped_or_cut_between_samples(build):
    runner = build(new(preset="visual")).env_runner
    episodes = [episode for _ in range(12) for episode in runner.sample(num_timesteps=24)]
    for episode in episodes:
        speaker, listener = (episode.agent_episodes[agent] for agent in AGENTS)
        assert (len(speaker), len(listener)) == (1, len(episode) - 1)
        assert episode.get_return() == 2 or len(episode) == 12  # The message, the master's choice and 10 steps.
        said = np.eye(4)[speaker.get_actions(0)].flatten()
        assert (listener.get_observations()["message"] == said).all()
    metrics = runner.get_metrics()
    running = sum(map(len, runner._ongoing_episodes))
    assert sum(map(len, episodes)) + running == metrics["num_env_steps_sampled"].peek()
    assert metrics["episode_len_max"].peek() == 12
    assert len({episode.agent_episodes["listener"].get_observations(0)["view"].tobytes() for episode in episodes}) > 16


@pytest.mark.slow
def test_the_discriminator_is_trained_on_remote_episodes_and_sent_back(build):
    algorithm = build(new(ppo(workers=1)))
    discriminator = trainer_in(algorithm).agents.discriminator
    before = deepcopy(discriminator)
    result = algorithm.train()
    [remote] = algorithm.env_runner_group.foreach_env_runner(
        lambda runner: runner.module["speaker"].discriminator, local_env_runner=False
    )
    assert same_weights(remote, discriminator)
    assert not same_weights(remote, before)
    assert result["custom_metrics"]["discriminator_loss"] == pytest.approx(np.log(16), abs=0.1)


def test_rllibs_checkpoint_restores_everything_and_a_saved_run_opens(build, tmp_path):
    algorithm = build(new(seed=3, log_every=10))
    algorithm.train()
    algorithm.save(str(tmp_path / "checkpoint"))
    rebuilt = Algorithm.from_checkpoint(str(tmp_path / "checkpoint"))
    trainer, restored = trainer_in(algorithm), trainer_in(rebuilt)
    assert len(trainer.discriminator_trainer.subjects) == trainer.episodes > 0
    assert_same_state(restored, trainer)
    assert logbook_of(rebuilt).records == logbook_of(algorithm).records != []
    # It goes on to new scenes, not the first ones again.
    assert rebuilt.env_runner.env.envs[0].unwrapped.rng.random() == stream(3, "episodes", 1, 0).random()
    algorithm.train()
    algorithm.restore(str(tmp_path / "checkpoint"))
    assert_same_state(restored, trainer)
    assert same_weights(algorithm.get_module("listener").network, restored.agents.listener)
    assert rebuilt.train()["custom_metrics"]["discriminator_loss"] == pytest.approx(np.log(16), abs=0.1)
    run = save_run(rebuilt, tmp_path / "run")
    rebuilt.stop()
    evaluation, settings = api.evaluate(run), api.trained_agents(run)[0].settings
    assert evaluation["weights_sha256"] == restored.agents.weights_sha256()
    assert evaluation["episodes_trained"] == restored.episodes > trainer.episodes
    assert (settings.algorithm, settings.learning_rate, settings.gamma, settings.seed) == ("ppo", 0.003, 0.5, 3)
    assert api.play(run, "walk to the red square").message == evaluation["lexicon"]["walk to the red square"]
    assert api.report(run).exists()


def test_a_fixed_speaker_and_the_users_own_classes(build, monkeypatch):
    class Mine(RLlibCallback):
        def on_train_result(self, *, result, **kwargs):
            result["mine"] = result["custom_metrics"]["distinct_messages"]

    class Generous(ConnectorV2):
        def __call__(self, *, batch, episodes, **kwargs):
            for episode in episodes:
                listener = episode.agent_episodes["listener"]
                listener.set_rewards(new_data=listener.get_rewards(0) + 100, at_indices=0)
            return batch

    learner, runner = type("Learner", (PPOTorchLearner,), {}), type("Runner", (MultiAgentEnvRunner,), {})
    config = ppo().callbacks(Mine).env_runners(env_runner_cls=runner).evaluation(evaluation_interval=1)
    config.learners(learner_class=learner, learner_connector=lambda *spaces: Generous())
    algorithm = build(new(config, method="perfect", max_steps=1, task_reward=0))
    rows, result = losses_rows(algorithm, monkeypatch)
    assert result["mine"] == 16
    assert result["evaluation"]["env_runners"]["episode_len_mean"] == 2
    assert rows.keys() == {"listener"}
    assert rows["listener"]["value_targets"] == pytest.approx(100)
    assert isinstance(learner_of(algorithm), learner)
    assert isinstance(algorithm.env_runner, runner)


@pytest.mark.parametrize("stack", ["old", "new"])
@pytest.mark.parametrize(
    ("setting", "taken", "held"),
    [("init_from", AGENTS, ()), ("frozen_speaker", *[("speaker",)] * 2), ("frozen_listener", *[("listener",)] * 2)],
)
def test_agents_from_another_run_are_taken_and_frozen_ones_held(build, stack, setting, taken, held):
    algorithm = build(rllib_config(ppo(), api_stack=stack, **FIRST_AGENTS, **{setting: RUN}))
    trained, _ = RunFolder(RUN).agents()

    def acting_as_trained():
        holders = {a: algorithm.get_module(a) if stack == "new" else algorithm.get_policy(a).model for a in AGENTS}
        return tuple(agent for agent in AGENTS if same_weights(holders[agent].network, getattr(trained, agent)))

    assert acting_as_trained() == taken
    algorithm.train()
    assert acting_as_trained() == held


@pytest.mark.slow
@pytest.mark.long
def test_a_tuner_varies_settings_and_stops_at_the_budget(ray_running, tmp_path):
    config = new(lambda2=tune.grid_search([50]), lambda1=1, episodes=30)
    where = tune.RunConfig(storage_path=tmp_path, verbose=0)
    [result] = tune.Tuner(config.algo_class, param_space=config, run_config=where).fit()
    assert (result.error, result.metrics["done"], result.metrics["training_iteration"]) == (None, True, 2)
    assert result.metrics["custom_metrics"]["coverage_reward"] == pytest.approx(47.2, abs=0.2)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (lambda: rllib_config(ppo(), api_stack="newest"), "'old' or 'new'"),
        (lambda: rllib_config(api_stack="new"), "pass a PPOConfig"),
        (lambda: rllib_config(new()), "callbacks_class is one class"),
        (lambda: new(parallelism="overlap"), "does not use 'parallelism'"),
        (lambda: new(listener="modular"), "sparsity penalty"),
        (lambda: new(listener_model=ListenerModel), "listener_model is a TorchModelV2"),
        (lambda: new(ppo().callbacks(IntrinsicRewards)), "IntrinsicRewards needs api_stack='old'"),
        (lambda: new(ppo(use_gae=False)), "use_gae"),
        (lambda: new(ppo().rl_module(rl_module_spec=RLModuleSpec(torch.nn.Module))), "rl_module_spec"),
        (lambda: new(ppo().rl_module(model_config={"fcnet_hiddens": [8]})), "model_config"),
        (lambda: new().learners(num_learners=1), "num_learners"),
        (lambda: new().env_runners(batch_mode="truncate_episodes"), "complete_episodes"),
        (lambda: new().callbacks(RLlibCallback), "callbacks before"),
        (lambda: new().learners(learner_class=PPOTorchLearner), "learner_class"),
        (lambda: new().env_runners(env_runner_cls=MultiAgentEnvRunner), "env_runner_cls"),
        (
            lambda: new().env_runners(env_to_module_connector=lambda *_: FlattenObservations(multi_agent=True)),
            "env_to_module_connector",
        ),
    ],
)
def test_what_this_stack_cannot_honour_is_refused_by_name(build, config, cause):
    with pytest.raises(UsageError, match=cause):
        build(config())
