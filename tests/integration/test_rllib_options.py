"""RLlib's evaluation, options, restoring and export, on both API stacks and on the project's own algorithm."""

from copy import deepcopy

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import assert_same_state, batch_of, trainer_of
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.policy.policy import PolicySpec

from commgscan.errors import UsageError
from rllib_models import rllib_config, save_run
from rllib_models.learning.rollout.sampling import SampleRequest, sample_episodes
from rllib_models.rllib.new_stack.learner import learner_of
from rllib_models.rllib.old_stack.export import export_onnx
from rllib_models.rllib.old_stack.models import AgentModel, model_class
from rllib_models.runs.saving import logbook_of
from rllib_models.runtime.streams import stream
from rllib_models.storage.run_folder import RunFolder

KINDS = ("own", "old", "new")
AGENTS = ("speaker", "listener")


def ppo(envs=8, **options):
    config = PPOConfig().env_runners(num_env_runners=0, num_envs_per_env_runner=envs)
    return config.training(**{"train_batch_size": 200, "minibatch_size": 128, "num_epochs": 1, "lr": 0.003} | options)


def config_of(kind, base=None, **values):
    if kind == "own":
        return rllib_config(batch_episodes=32, **values)
    return rllib_config(base or ppo(), api_stack=kind, seed=0, **values)


def rates_of(algorithm):
    if algorithm.config.enable_rl_module_and_learner:
        optimizers = [learner_of(algorithm).get_optimizer(agent) for agent in AGENTS]
    else:
        optimizers = [algorithm.get_policy(agent)._optimizers[0] for agent in AGENTS]
    return [pytest.approx(float(each.param_groups[0]["lr"])) for each in optimizers]


class PerEpisode(RLlibCallback):
    def on_episode_end(self, *, episode, metrics_logger=None, **kwargs):
        if metrics_logger:
            metrics_logger.log_value("mine", 7)
        else:
            episode.custom_metrics["mine"] = 7


@pytest.mark.parametrize("kind", KINDS)
def test_evaluation_is_unbiased_plays_the_number_asked_and_changes_nothing(build, kind):
    evaluated, plain = (build(config_of(kind, ppo(envs=64)).evaluation(evaluation_duration=3001)) for _ in range(2))
    agents, found = logbook_of(evaluated).trainer.agents, evaluated.evaluate()["env_runners"]
    truth = sample_episodes(agents, SampleRequest(8000, agents.split.train), stream(1, "test")).solved.mean()
    assert (found["num_episodes"], found["episode_return_mean"]) == (3001, pytest.approx(2 * truth, abs=0.05))
    results = []
    for algorithm in (evaluated, plain):
        torch.manual_seed(0), np.random.seed(0)
        results.append(algorithm.train())
    assert results[0]["num_env_steps_sampled_lifetime"] == results[1]["num_env_steps_sampled_lifetime"]
    assert logbook_of(evaluated).trainer.episodes == logbook_of(plain).trainer.episodes < 100


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("subset", ["train", "validation", "test"])
def test_evaluation_at_an_interval_takes_a_split_and_can_be_greedy(build, monkeypatch, kind, subset):
    asked, own = [], {"explore": False, "env_config": {"subset": subset}}
    config = config_of(kind, validation=True, method="perfect")
    algorithm = build(config.evaluation(evaluation_interval=2, evaluation_duration=50, evaluation_config=own))
    agents = logbook_of(algorithm).trainer.agents
    assert np.isnan(algorithm.train()["evaluation"]["env_runners"]["num_episodes"])
    assert algorithm.train()["evaluation"]["env_runners"]["num_episodes"] == 50
    monkeypatch.setattr(
        agents, "greedy_messages", lambda ids, rng, own=agents.greedy_messages: asked.extend(ids) or own(ids, rng)
    )
    algorithm.evaluate()
    pairs, validation = set(agents.split.pairs[asked]), set(agents.split.pairs[agents.split.test])
    assert {
        "train": len(pairs) > 10 and pairs.isdisjoint(validation | {"red square"}),
        "validation": pairs == validation,
        "test": pairs == {"red square"},
    }[subset]


def test_evaluation_by_timesteps_in_another_world_with_the_users_hooks(build):
    class Told(RLlibCallback):
        def on_evaluate_end(self, *, evaluation_metrics, **kwargs):
            evaluation_metrics["told"] = True

    options = {"evaluation_duration_unit": "timesteps", "evaluation_config": {"env_config": {"max_steps": 1}}}
    found = build(config_of("old", ppo().callbacks(Told)).evaluation(evaluation_duration=300, **options)).evaluate()
    assert (found["told"], found["timesteps_this_iter"], found["env_runners"]["episode_len_mean"]) == (True, 300, 2)


def test_the_new_stack_still_calls_episode_hooks_in_evaluation_and_one_env_keeps_it_fair(build):
    config = config_of("new", ppo(envs=64).callbacks(PerEpisode))
    algorithm = build(
        config.evaluation(evaluation_interval=1, evaluation_duration=40, evaluation_config={"explore": False})
    )
    found = algorithm.evaluate()["env_runners"]
    assert (found["num_episodes"], found["mine"], algorithm.eval_env_runner.num_envs) == (40, 7, 1)


@pytest.mark.parametrize("kind", ["old", "new"])
def test_a_restored_ppo_trains_at_its_own_configs_rate_and_entropy_bonus(build, tmp_path, kind):
    first = build(config_of(kind, ppo(entropy_coeff=0.5)))
    first.train()
    first.save(str(tmp_path / "checkpoint"))
    second = build(config_of(kind, ppo(lr=1e-6, entropy_coeff=0.01)))
    second.restore(str(tmp_path / "checkpoint"))
    agents = logbook_of(second).trainer.agents
    before, result = deepcopy(agents.listener.state_dict()), second.train()
    assert rates_of(second) == [1e-6] * 2
    torch.testing.assert_close(agents.listener.state_dict(), before, atol=1e-4, rtol=0)
    if kind == "old":
        assert result["info"]["learner"]["listener"]["learner_stats"]["entropy_coeff"] == pytest.approx(0.01)
    else:
        assert result["learners"]["listener"]["curr_entropy_coeff"] == pytest.approx(0.01)


@pytest.mark.parametrize("kind", ["old", "new"])
@pytest.mark.parametrize("way", ["policies", "modules", "settings", "listener"])
def test_an_agents_own_rate_is_used_and_saved(build, tmp_path, monkeypatch, kind, way):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 4)
    config, values = ppo(lr=1e-4 if way == "listener" else 0.003), {"speaker_rate": 1e-4} if way == "settings" else {}
    if way in ("policies", "listener"):
        own = {"speaker": {"lr": 1e-4}} if way == "policies" else {"listener": {"lr": 0.003}}
        config.multi_agent(policies={agent: PolicySpec(config=own.get(agent)) for agent in AGENTS})
    if way == "modules":
        config.multi_agent(algorithm_config_overrides_per_module={"speaker": {"lr": 1e-4}})
    algorithm = build(config_of(kind, config, **values))
    algorithm.train()
    settings = RunFolder(save_run(algorithm, tmp_path / "run")).settings()
    assert rates_of(algorithm) == [settings.speaker_rate, settings.learning_rate] == [1e-4, 0.003]


@pytest.mark.parametrize("kind", ["old", "new"])
def test_a_schedule_of_rates_is_followed(build, kind):
    algorithm = build(config_of(kind, ppo(lr=[[0, 0.003], [100, 0.0001]], entropy_coeff=[[0, 0.1], [100, 0]])))
    assert (rates_of(algorithm), logbook_of(algorithm).trainer.settings.learning_rate) == ([0.003] * 2, 0.003)
    algorithm.train(), algorithm.train()
    assert rates_of(algorithm) == [0.0001] * 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (lambda: config_of("old", ppo(model={"use_lstm": True})), "use_lstm"),
        (lambda: config_of("old").training(model={"use_attention": True}), "use_attention"),
        (lambda: config_of("own").training(model={"use_lstm": True}), "use_lstm"),
        (lambda: config_of("new", ppo().env_runners(explore=False)), "explore=False"),
        (
            lambda: config_of("own").evaluation(evaluation_config={"env_config": {"subset": "validation"}}),
            "validation=True",
        ),
        (lambda: config_of("old").environment(env_config={"subset": "test"}), "evaluation_config"),
    ],
)
def test_an_option_that_cannot_work_is_refused_by_name(build, config, cause):
    with pytest.raises(UsageError, match=cause):
        build(config())


def test_with_the_stock_sampler_episode_hooks_give_their_metrics(build):
    config = rllib_config(sampler="stock", stock_envs=2, batch_episodes=4)
    result = build(config.callbacks(type("Both", (config.callbacks_class, PerEpisode), {}))).train()
    assert result["custom_metrics"]["mine_mean"] == result["env_runners"]["custom_metrics"]["mine_mean"] == 7


@pytest.mark.parametrize("kind", KINDS)
def test_a_reused_algorithm_is_as_good_as_new(build, kind):
    reused, other = build(config_of(kind)), config_of(kind, lambda1=2, hidden_size=8)
    reused.train()
    assert reused.reset(other.to_dict())
    assert_same_state(logbook_of(reused).trainer, logbook_of(build(other)).trainer)
    assert reused.train()["training_iteration"] == 1


@pytest.mark.slow
@pytest.mark.long
def test_a_tuner_can_reuse_its_actors(ray_running, tmp_path):
    config = rllib_config(episodes=64, lambda1=tune.grid_search([1, 2, 3]), lambda2=50)
    options = tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1)
    results = tune.Tuner(
        config.algo_class,
        param_space=config,
        tune_config=options,
        run_config=tune.RunConfig(storage_path=tmp_path, verbose=0),
    ).fit()
    assert [round(each.metrics["custom_metrics"]["coverage_reward"] / 47.2) for each in results] == [1, 2, 3]
    assert len({each.metrics["pid"] for each in results}) == 1


def observations_of(trainer, key):
    episodes = batch_of(trainer, 30 + key, (key,))
    seen = {"view": episodes.views, "message": episodes.row_signals, "option": episodes.options}
    return {"speaker": trainer.agents.split.rows(episodes.concept_ids), "listener": seen}, episodes


EXPORTED = [
    {"preset": "visual"},
    {"preset": "strict-visual", "method": "aligned"},
    {"method": "concise"},
    {"observation": "pixels", "channel": "continuous"},
    {"preset": "strict-sequence"},
    {"preset": "strict-sequence", "speaker": "seq2seq", "clause_reader": "attention"},
    {"preset": "strict-sequence", "method": "general"},
]


@pytest.mark.parametrize("values", EXPORTED, ids=str)
def test_a_traced_model_gives_the_same_outputs_on_other_inputs(values):
    trainer = trainer_of(**values)
    (example, _), (other, episodes) = (observations_of(trainer, key) for key in (0, 1))
    example["listener"] = {name: each[:1] for name, each in example["listener"].items()}
    for agent in AGENTS:
        model = model_class(trainer.settings, agent).standalone(trainer.settings).requires_grad_(False)
        inputs = [torch.utils._pytree.tree_map(torch.from_numpy, each[agent]) for each in (example, other)]
        traced = torch.jit.trace(lambda seen, model=model: model.forward({"obs": seen}, [], None)[0], (inputs[0],))
        np.testing.assert_allclose(traced(inputs[1]), getattr(episodes, agent).outputs, atol=1e-4)


@pytest.mark.long
@pytest.mark.parametrize("values", [*EXPORTED, {"method": "perfect"}], ids=str)
def test_an_onnx_file_gives_the_same_outputs_and_asks_only_for_what_it_reads(tmp_path, values):
    trainer = trainer_of(**values)
    agents, (seen, episodes) = AgentModel.build_agents(trainer.settings), observations_of(trainer, 1)
    for agent, given in (("speaker", {"obs": seen["speaker"]}), ("listener", seen["listener"])):
        export_onnx(agents.models[agent], agents, tmp_path, 18)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        feed = {name: each for name, each in given.items() if name != "option" or trainer.settings.sub_policies}
        np.testing.assert_allclose(session.run(["output"], feed)[0], getattr(episodes, agent).outputs, atol=1e-4)


def test_an_exported_gru_speaker_and_recurrent_listener_carry_their_state(build, tmp_path):
    algorithm = build(config_of("own", speaker="gru", listener="recurrent", slots=5))
    (seen, episodes), agents = (
        observations_of(trainer_of(speaker="gru", listener="recurrent", slots=5), 0),
        algorithm.agents,
    )
    for agent in AGENTS:
        algorithm.export_policy_model(str(tmp_path / agent), agent, onnx=18)
    speaker, listener = (onnxruntime.InferenceSession(tmp_path / agent / "model.onnx") for agent in AGENTS)
    said = speaker.run(None, {"obs": seen["speaker"]})[0].reshape(-1, 5, 4).argmax(-1)
    np.testing.assert_equal(said, agents.greedy_messages(episodes.concept_ids, None))
    feed = seen["listener"] | {"memory": episodes.memories}
    logits, memory = listener.run(None, {each.name: feed[each.name] for each in listener.get_inputs()})
    np.testing.assert_allclose(logits, episodes.listener.outputs, atol=1e-4)
    np.testing.assert_allclose(memory[:-1][~episodes.last[:-1]], episodes.memories[1:][~episodes.last[:-1]], atol=1e-4)


@pytest.mark.parametrize("kind", ["own", "old"])
def test_both_agents_export_and_the_exports_give_the_same_messages_and_actions(build, tmp_path, kind):
    algorithm = build(config_of(kind, preset="visual", curriculum=False))
    algorithm.train()
    seen, episodes = observations_of(logbook_of(algorithm).trainer, 0)
    for agent in AGENTS:
        expected = getattr(episodes, agent).outputs
        algorithm.export_policy_model(str(tmp_path / agent), agent)
        model = torch.load(tmp_path / agent / "model.pt", weights_only=False)
        inputs = torch.utils._pytree.tree_map(torch.from_numpy, seen[agent])
        np.testing.assert_allclose(model({"obs": inputs})[0].detach(), expected, atol=1e-5)
        algorithm.export_policy_model(str(tmp_path / agent), agent, onnx=18)
        session = onnxruntime.InferenceSession(tmp_path / agent / "model.onnx")
        feed = seen[agent] if agent == "listener" else {"obs": seen[agent]}
        np.testing.assert_allclose(session.run(["output"], feed)[0], expected, atol=1e-4)
