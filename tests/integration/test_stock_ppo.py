"""RLlib's own PPO, with the models and the callback."""

from copy import deepcopy

import numpy as np
import pytest
import torch
import tree
from helpers import assert_same_state, batch_of, finished, trainer_of
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.rllib.policy.policy import PolicySpec
from ray.rllib.policy.sample_batch import SampleBatch

from commgscan import parallel_env
from commgscan.dialogue import NO_QUESTION
from commgscan.errors import UsageError, UsageWarning
from rllib_models import (
    HierarchicalListenerModel,
    IntrinsicRewards,
    ListenerModel,
    SpeakerModel,
    rllib_config,
    save_run,
)
from rllib_models.learning import shaping
from rllib_models.learning.rollout import columns
from rllib_models.learning.rollout.episodes import Decisions
from rllib_models.rllib.old_stack import batched_sampler
from rllib_models.rllib.old_stack.models import agents_of
from rllib_models.runs.saving import logbook_of
from tuning import api


def ppo(workers=0):
    config = PPOConfig().env_runners(num_env_runners=workers, num_envs_per_env_runner=8)
    return config.training(train_batch_size=200, minibatch_size=64, num_epochs=2, lr=0.003, gamma=0.5)


def by_hand(listener=ListenerModel, env=None, **values):
    """The public PettingZoo env, under RLlib's own wrapper and preprocessors."""
    tune.register_env("public", lambda _: ParallelPettingZooEnv(parallel_env(**env or {})))
    policies = {
        agent: PolicySpec(config={"model": {"custom_model": model, "custom_model_config": values}})
        for agent, model in (("speaker", SpeakerModel), ("listener", listener))
    }
    return (
        ppo()
        .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        .environment("public")
        .multi_agent(policies=policies, policy_mapping_fn=lambda agent, *args, **kwargs: agent)
        .env_runners(batch_mode="complete_episodes")
        .callbacks(IntrinsicRewards)
    )


def losses_batches(algorithm, monkeypatch):
    """Each policy's minibatches, as its loss gets them in one iteration."""
    seen = {"speaker": [], "listener": []}
    for agent, batches in seen.items():
        policy = algorithm.get_policy(agent)

        def watched(model, dist_class, batch, loss=policy.loss, batches=batches):
            batches.append({name: batch[name] for name in batch})
            return loss(model, dist_class, batch)

        monkeypatch.setattr(policy, "loss", watched)
    return seen, algorithm.train()


@pytest.mark.parametrize("wiring", ["rllib_config", "by hand"])
def test_the_shaped_reward_is_what_the_loss_trains_on(build, monkeypatch, wiring):
    values = {"task_reward": 0, "lambda1": 1, "lambda2": 50, "lambda3": 0, "coverage_to": "both", "max_steps": 2}
    config = rllib_config(ppo(), **values) if wiring == "rllib_config" else by_hand(env={"max_steps": 2}, **values)
    algorithm = build(config)
    assert type(algorithm) is PPO
    seen, result = losses_batches(algorithm, monkeypatch)
    # An untrained discriminator loses about log 16, so coverage is 47.2: in full on a last step, else halved by γ.
    assert result["custom_metrics"]["coverage_reward"] == pytest.approx(47.2, abs=0.5)
    names = ("terminateds", "truncateds", "value_targets", "advantages")
    listener = {name: torch.cat([each[name] for each in seen["listener"]]) for name in names}
    last = listener["terminateds"] | listener["truncateds"]
    assert listener["value_targets"].numpy() == pytest.approx(np.where(last, 47.2, 23.6), rel=0.05)
    assert listener["advantages"][last].min() > listener["advantages"][~last].max()
    # Ignored actions never enter a loss: in each epoch, one row an episode, and at most two for the listener.
    episodes = result["env_runners"]["num_episodes"]
    assert sum(len(each["actions"]) for each in seen["speaker"]) == last.sum() == 2 * episodes
    assert len(last) <= 4 * episodes


@pytest.mark.parametrize(
    ("listener", "env", "values"),
    [
        (HierarchicalListenerModel, {"tasks": "walk,push,pull"}, {"preset": "visual"}),
        (ListenerModel, {"observation": "pixels"}, {}),
    ],
)
def test_the_models_take_the_public_env(build, listener, env, values):
    algorithm = build(by_hand(listener, env, **values))
    network = algorithm.get_policy("listener").model.network
    before = {name: weights.clone() for name, weights in network.named_parameters()}
    assert algorithm.train()["custom_metrics"]["influence_reward"] > 0
    changed = {name.split(".")[0] for name, now in network.named_parameters() if not torch.equal(now, before[name])}
    assert changed == {name for name, _ in network.named_children()}


@pytest.mark.slow
def test_the_discriminator_is_trained_on_remote_episodes_and_sent_back(build):
    algorithm = build(rllib_config(ppo(workers=1)))
    discriminator = algorithm.get_policy("speaker").model.discriminator
    before = {name: weights.clone() for name, weights in discriminator.state_dict().items()}
    result = algorithm.train()
    [remote] = algorithm.env_runner_group.foreach_env_runner(
        lambda worker: agents_of(worker.policy_map).discriminator.state_dict(), local_env_runner=False
    )
    torch.testing.assert_close(remote, discriminator.state_dict(), rtol=0, atol=0)
    assert not any(torch.equal(remote[name], before[name]) for name in before)
    assert result["custom_metrics"]["discriminator_loss"] == pytest.approx(np.log(16), abs=0.5)


def test_rllibs_checkpoint_keeps_the_discriminators_training_and_a_saved_run_opens(build, tmp_path):
    algorithm = build(rllib_config(ppo(), preset="visual", seed=3, log_every=10))
    algorithm.train()
    algorithm.save(str(tmp_path / "checkpoint"))
    rebuilt = Algorithm.from_checkpoint(str(tmp_path / "checkpoint"))
    trainer, restored = (each.get_policy("listener").logbook.trainer for each in (algorithm, rebuilt))
    assert len(trainer.discriminator_trainer.subjects) == trainer.episodes > 0
    assert_same_state(restored, trainer)
    run = save_run(rebuilt, tmp_path / "run")
    rebuilt.stop()
    assert api.evaluate(run)["weights_sha256"] == trainer.agents.weights_sha256()
    settings = api.trained_agents(run)[0].settings
    assert (settings.algorithm, settings.learning_rate, settings.gamma, settings.seed) == ("ppo", 0.003, 0.5, 3)
    assert api.play(run, "push the red square").message == api.evaluate(run)["lexicon"]["push the red square"]
    assert api.report(run).exists()
    with pytest.raises(UsageError, match="trained by RLlib's PPO"):
        api.train(run, resume=True)


def test_a_fixed_speaker_and_the_users_own_callbacks(build):
    class Mine(RLlibCallback):
        def on_train_result(self, *, result, **kwargs):
            result["mine"] = result["custom_metrics"]["distinct_messages"]

    assert build(rllib_config(ppo().callbacks(Mine), method="perfect")).train()["mine"] == 16


@pytest.mark.parametrize("stack", ["old", "new"])
def test_a_users_reward_metric_and_dropout_work(build, lab, stack):
    own = {"speaker": "lab_components:Speaker", "speaker_options": {"middle": "dropout"}}
    own |= {"rewards": {"pay": lambda batch: 3.0 * batch.last}, "metrics": {"steps": lambda batch: len(batch.last)}}
    algorithm, modes = build(rllib_config(ppo(), api_stack=stack, max_steps=1, **own)), set()
    speaker = logbook_of(algorithm).trainer.agents.speaker
    speaker.register_forward_pre_hook(lambda network, _: modes.add((torch.is_grad_enabled(), network.training)))
    assert algorithm.train()["custom_metrics"].items() >= {"pay_reward": 3, "steps": 512}.items()
    assert (True, True) in modes
    assert (False, True) not in modes


@pytest.mark.parametrize(
    "values", [{"preset": "visual"}, {"channel": "continuous"}, {"preset": "strict-visual"}], ids=str
)
def test_both_samplers_give_ppo_the_same_batch(build, monkeypatch, values):
    """The batched sampler is handed the scenes and choices of the stock one, and works out all the rest."""
    stock, batched = (build(rllib_config(ppo(), sampler=kind, lambda3=5, **values)) for kind in ("stock", "batched"))
    agents = agents_of(batched.env_runner.policy_map)
    pseudo = shaping.pseudo_signals(agents, np.array([[NO_QUESTION]]), 2, np.random.default_rng(0))
    monkeypatch.setattr(shaping, "pseudo_signals", lambda agents, questions, *_: pseudo.repeat(len(questions), axis=0))
    expected = stock.env_runner.sample()
    theirs = columns.from_columns(expected.policy_batches, agents)

    def replay(agents, request, rng):
        episodes = deepcopy(theirs)
        with torch.no_grad():
            logits, values = (each[:, 0].numpy() for each in agents.listen_again(episodes))
            said = [each.numpy() for each in agents.speaker_outputs(episodes.concept_ids)]
        episodes.speaker, episodes.term_rewards = Decisions(theirs.speaker.actions, *said), {}
        episodes.listener = Decisions(theirs.listener.actions, logits, values, episodes.task_reward)
        return episodes

    monkeypatch.setattr(batched_sampler, "sample_episodes", replay)
    found = batched.env_runner.sample()
    assert (found.env_steps(), found.agent_steps()) == (expected.env_steps(), expected.agent_steps())
    for agent, rows in found.policy_batches.items():
        assert rows.keys() >= {"obs", "actions", "action_logp", "action_dist_inputs", "advantages", "value_targets"}
        for name, column in rows.items():
            for pair in zip(tree.flatten(column), tree.flatten(expected[agent][name]), strict=True):
                np.testing.assert_allclose(*pair, atol=1e-4, err_msg=name)
    ours, rllibs = ([each[:3] for each in own.env_runner.get_metrics()] for own in (batched, stock))
    assert ours == rllibs[: len(theirs.concept_ids)]


def test_the_stock_sampler_is_used_where_the_config_needs_it_and_says_so(build):
    class PerEpisode(RLlibCallback):
        def on_episode_end(self, *, episode, **kwargs):
            episode.custom_metrics["mine"] = 7

    result = build(rllib_config(ppo(), seed=0)).train()
    assert (result["sampler"], result["custom_metrics"]["success"] > 0) == ("batched", True)
    assert 200 <= result["num_env_steps_sampled_lifetime"] < 260
    assert result["env_runners"]["episode_return_mean"] == pytest.approx(2 * result["custom_metrics"]["success"])
    assert build(rllib_config(ppo(), sampler="stock")).train()["sampler"] == "stock"
    with pytest.warns(UsageWarning, match="own sampler.*on_episode_end"):
        result = build(rllib_config(ppo().callbacks(PerEpisode))).train()
    assert (result["sampler"], result["env_runners"]["custom_metrics"]["mine_mean"]) == ("stock", 7)
    with pytest.raises(UsageError, match=r"'batched'.*clip_rewards"):
        rllib_config(ppo().environment(clip_rewards=True), sampler="batched")


def test_the_baselines_ppo_loss_is_rllibs(build, monkeypatch):
    options = {"use_kl_loss": False, "vf_clip_param": float("inf"), "vf_loss_coeff": 0.5, "entropy_coeff": 0.02}
    policy = build(rllib_config(ppo().training(clip_param=0.2, **options), method="perfect")).get_policy("listener")
    trainer, losses = trainer_of(method="ippo", speaker="perfect", ppo_epochs=1, listener_entropy=0.02), []
    episodes = batch_of(trainer)
    episodes.listener.outputs += np.random.default_rng(0).normal(size=episodes.listener.outputs.shape).astype("f")
    monkeypatch.setattr(trainer.algorithm, "descend", losses.append)
    trainer.algorithm.update(episodes, 0, None)
    rows = columns.to_columns(episodes, trainer.agents)["listener"]
    rows["advantages"] = (rows["advantages"] - rows["advantages"].mean()) / rows["advantages"].std()
    rows["action_logp"] = policy.dist_class(torch.tensor(rows[columns.OUTPUTS])).logp(torch.tensor(rows["actions"]))
    theirs = policy.compute_gradients(SampleBatch(rows))[1]["learner_stats"]["total_loss"]
    assert losses[0].item() == pytest.approx(theirs, rel=1e-5)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (lambda: rllib_config(DQNConfig()), "not DQNConfig"),
        (lambda: rllib_config(ppo(), batch_episodes=8), "does not use 'batch_episodes'"),
        (lambda: rllib_config(ppo(), parallelism="overlap"), "does not use 'parallelism'"),
        (lambda: rllib_config(ppo(), method="mappo"), "learns by mappo"),
        (lambda: rllib_config(ppo(), method="aligned"), "sparsity penalty"),
        (lambda: rllib_config(ppo(), listener="modular"), "sparsity penalty"),
        (lambda: rllib_config(ppo(), losses={"mine": lambda batch: 0.0}), "cannot add.*'mine'"),
        (lambda: rllib_config(ppo(), listener="recurrent"), "recurrent listener needs"),
        (lambda: rllib_config(ppo(), algorithm="mappo"), "does not use 'algorithm'"),
        (lambda: rllib_config(ppo()).env_runners(batch_mode="truncate_episodes"), "complete_episodes"),
        (lambda: rllib_config(ppo()).callbacks(RLlibCallback), "IntrinsicRewards"),
        (lambda: ppo().environment("CartPole-v1").callbacks(IntrinsicRewards), "old API stack"),
        (lambda: by_hand(env={"tasks": "walk,push"}), "custom_model_config"),
        (lambda: by_hand(env={"tasks": "walk,push,pull"}, preset="visual"), "needs HierarchicalListenerModel"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused_when_it_is_built(build, config, cause):
    with pytest.raises(UsageError, match=cause):
        build(config())


def test_a_checkpoint_of_a_set_up_by_hand_has_the_discriminators_buffer(build, tmp_path):
    trained, restored = build(by_hand()), build(by_hand())
    trained.train()
    trained.save(str(tmp_path))
    restored.restore(str(tmp_path))
    assert len(logbook_of(restored).trainer.discriminator_trainer.subjects) > 0
    assert_same_state(logbook_of(restored).trainer, logbook_of(trained).trainer)


def test_an_env_that_trains_on_what_the_models_withhold_is_refused(build):
    with pytest.raises(UsageError, match="withhold"):
        build(by_hand(env={"subset": "test"})).train()


SEEDED_RUNS = """
from ray.rllib.algorithms.ppo import PPOConfig
from rllib_models import ray_session, rllib_config
from rllib_models.runs.saving import logbook_of

with ray_session():
    for stack in ("old", "new"):
        config = PPOConfig().env_runners(num_env_runners=0, num_envs_per_env_runner=8)
        config.training(train_batch_size=200, minibatch_size=64, num_epochs=2)
        algorithm = rllib_config(config, api_stack=stack, seed=0).build_algo()
        algorithm.train()
        print(logbook_of(algorithm).trainer.agents.weights_sha256())
        algorithm.stop()
print(*{"speaker", "listener"})
"""


@pytest.mark.slow
def test_a_seed_repeats_whatever_the_order_of_sets(monkeypatch):
    ends = []
    for hash_seed in ("0", "1"):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        ends.append(finished(program=("-c", SEEDED_RUNS)).splitlines()[-3:])
    (*first, first_order), (*second, second_order) = ends
    assert first_order != second_order
    assert first == second
