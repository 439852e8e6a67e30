"""Each of RLlib's options and methods is honoured or refused by name, on each route."""

import inspect
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_state, trainer_of
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.policy.policy import PolicySpec
from ray.tune.utils import flatten_dict
from test_rllib_options import AGENTS, KINDS, PerEpisode, config_of, ppo

from commgscan.errors import UsageError
from rllib_models import IntrinsicRewards, save_run
from rllib_models.rllib import options
from rllib_models.rllib.new_stack.learner import learner_of
from rllib_models.rllib.old_stack.algorithm import CommConfig
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.runs.saving import logbook_of

ROUTES = {"own": options.OWN, "old": options.OLD_PPO, "new": options.NEW_PPO}


def weights_of(algorithm, agent):
    network = getattr(logbook_of(algorithm).trainer.agents, agent)
    return torch.cat([each.detach().flatten() for each in network.parameters()])


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_is_listed_as_honoured_or_is_refused_by_its_name(kind):
    route, usual, known = ROUTES[kind], CommConfig() if kind == "own" else PPOConfig(), vars(PPOConfig())
    assert route.options <= known.keys()
    config = config_of(kind)
    vars(config).update({name: vars(usual)[name] for name in vars(usual).keys() - route.options})
    options.refuse_unhonoured(config, route, usual)
    vars(config).update(dict.fromkeys(known.keys() - route.options, "changed"))
    config.algorithm_config_overrides_per_module = {} if kind == "new" else "changed"
    with pytest.raises(UsageError) as refusal:
        options.refuse_unhonoured(config, route, usual)
    assert len(str(refusal.value).splitlines()) == len(known.keys() - route.options) > 100


class OnLearn(IntrinsicRewards):
    def on_learn_on_batch(self, **kwargs):
        pass


def own(agent, **overrides):
    return ppo().multi_agent(
        policies={each: PolicySpec(config=overrides if each == agent else None) for each in AGENTS}
    )


def with_overrides(config, agent, **overrides):
    config.policies[agent].config |= overrides
    return config


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (lambda: config_of("own").multi_agent(policies_to_train=["listener"]), "policies_to_train"),
        (lambda: config_of("own").env_runners(num_envs_per_env_runner=4), "num_envs_per_env_runner"),
        (lambda: config_of("own").env_runners(explore=False), "explore"),
        (lambda: config_of("own").env_runners(batch_mode="truncate_episodes"), "batch_mode"),
        (lambda: config_of("own").update_from_dict({"clip_param": 0.1}), "clip_param"),
        (lambda: config_of("own").resources(num_gpus=1), "num_gpus"),
        (lambda: config_of("own").environment("CartPole-v1"), "env"),
        (lambda: config_of("own").training(model={"vf_share_layers": False}), "vf_share_layers"),
        (lambda: config_of("own").callbacks(OnLearn), "on_learn_on_batch"),
        (lambda: config_of("own").callbacks(type("Both", (IntrinsicRewards, PerEpisode), {})), "on_episode_end"),
        (lambda: config_of("own").evaluation(evaluation_config={"env_config": {"lambda1": 2}}), "lambda1"),
        (lambda: config_of("own").evaluation(evaluation_config={"gamma": 0.5}), "gamma"),
        (lambda: with_overrides(config_of("own"), "speaker", lr=0.1), "speaker's own lr"),
        (lambda: config_of("old", ppo(model={"fcnet_hiddens": [8]})), "fcnet_hiddens"),
        (lambda: config_of("old", ppo(model={"custom_model": "mine"})), "custom_model"),
        (lambda: config_of("old", ppo(grad_clip_by="value")), "grad_clip_by"),
        (lambda: config_of("old", ppo(optimizer={"weight_decay": 1})), "optimizer"),
        (lambda: config_of("old", ppo().environment("CartPole-v1")), "env = 'CartPole-v1'"),
        (lambda: config_of("old", ppo().multi_agent(policies={"critic"})), "'critic'"),
        (lambda: config_of("old", ppo().multi_agent(policy_mapping_fn=lambda *_, **__: "listener")), "mapping_fn"),
        (lambda: config_of("old", ppo().multi_agent(policies={"speaker": PolicySpec(object)})), "policy_class"),
        (lambda: config_of("old", own("speaker", gamma=0.1)), "speaker's own gamma"),
        (lambda: config_of("old", own("listener", num_epochs=9)), "listener's own num_epochs"),
        (lambda: config_of("old").evaluation(evaluation_interval=1, evaluation_num_env_runners=1), "num_env_runners"),
        (lambda: config_of("new", own("listener", gamma=0.1)), "listener's own gamma"),
        (lambda: config_of("new", own("speaker", model={"fcnet_hiddens": [8]})), "speaker's model option"),
        (lambda: config_of("new").environment(clip_rewards=True), "clip_rewards"),
        (lambda: config_of("new").framework(tf_session_args={}), "tf_session_args"),
        (
            lambda: config_of("own").evaluation(
                evaluation_config={"env_config": {"subset": "test", "withheld": "blue circle"}}
            ),
            "trains on the test",
        ),
    ],
)
def test_what_would_be_ignored_or_replaced_is_refused_when_it_is_built(build, config, name):
    with pytest.raises(UsageError, match=name):
        build(config())


def test_a_users_env_exploration_and_mapping_are_kept(build):
    class Counted(TurnEnv):
        resets = 0

        def reset(self, **arguments):
            type(self).resets += 1
            return super().reset(**arguments)

    config = ppo().environment(Counted).env_runners(exploration_config={"type": "Random"})
    config.multi_agent(policy_mapping_fn=lambda agent, episode, worker, **_: agent)
    with pytest.warns(UserWarning, match="own sampler"):
        algorithm = build(config_of("old", config))
    assert type(algorithm.get_policy("listener").exploration).__name__ == "Random"
    assert algorithm.env_runner.sample().count > 0 < Counted.resets


@pytest.mark.parametrize("kind", ["old", "new"])
def test_ppo_trains_only_the_policies_that_are_asked_for(build, kind):
    algorithm = build(config_of(kind, ppo().multi_agent(policies_to_train=["listener"])))
    before = [weights_of(algorithm, agent) for agent in AGENTS]
    algorithm.train()
    assert [torch.equal(weights_of(algorithm, a), each) for a, each in zip(AGENTS, before, strict=True)] == [
        True,
        False,
    ]


@pytest.mark.parametrize("sampler", ["batched", "stock"])
def test_the_projects_algorithm_writes_its_output_and_calls_on_sample_end(build, tmp_path, sampler):
    class Counting(IntrinsicRewards):
        def on_sample_end(self, *, samples, **kwargs):
            sizes.append(len(samples["speaker"]))

    sizes = []
    build(config_of("own", sampler=sampler).callbacks(Counting).offline_data(output=str(tmp_path))).train()
    assert (sizes, len(list(tmp_path.glob("*.json")))) == ([32], 1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_stock_sampler_has_the_holdout_of_the_runs_seed(build, kind):
    algorithm = build(config_of(kind, preset="strict-wide", sampler="stock").debugging(seed=3))
    algorithm.train()
    trainer = logbook_of(algorithm).trainer
    assert trainer.settings.holdout_seed == 3
    assert trainer.agents.split.train[trainer.discriminator_trainer.subjects].all()


@pytest.mark.parametrize("kind", KINDS)
def test_each_result_has_the_present_agents_figures_and_the_same_columns(build, kind):
    algorithm = build(config_of(kind, validation=True).evaluation(evaluation_interval=2))
    columns, logbook = [], logbook_of(algorithm)
    for iteration in range(1, 4):
        result = algorithm.train()
        assert result["custom_metrics"].items() >= logbook._scores().items()
        assert np.isnan(result["evaluation"]["env_runners"]["success"]) == (iteration != 2)
        columns.append(set(flatten_dict({name: result[name] for name in ("evaluation", "custom_metrics")})))
    assert columns[0] == columns[1] == columns[2]


@pytest.mark.parametrize("kind", KINDS)
def test_kept_weights_stay_as_they_were_and_can_be_put_back(build, kind):
    algorithm = build(config_of(kind))
    algorithm.train()
    kept, then = algorithm.get_weights(), weights_of(algorithm, "listener")
    algorithm.train()
    assert not torch.equal(weights_of(algorithm, "listener"), then)
    algorithm.set_weights(kept)
    assert torch.equal(weights_of(algorithm, "listener"), then)


@pytest.mark.slow
def test_ppos_remote_workers_get_weights_that_are_set_and_count_visits_together(build):
    class Visits:
        def __init__(self, settings):
            self.count = 0

        def __call__(self, batch):
            self.count += len(batch.concepts)
            return batch.last * 0

    config = ppo().env_runners(num_env_runners=1)
    algorithm = build(config_of("old", config, rewards={"own": Visits}))
    kept = algorithm.get_weights()
    algorithm.train(), algorithm.train()
    algorithm.set_weights(kept)
    [(weights, visits)] = algorithm.env_runner_group.foreach_env_runner(
        lambda worker: (worker.get_weights(), worker.get_policy("listener").agents.rewards["own_reward"][1].count),
        local_env_runner=False,
    )
    np.testing.assert_equal(weights, kept)
    trainer = logbook_of(algorithm).trainer
    assert visits == trainer.agents.rewards["own_reward"][1].count == trainer.episodes


USED = {"train", "stop", "save", "restore", "evaluate", "get_weights", "set_weights", "reset", "reset_config"}
# These do nothing that depends on the agents, or are steps of the ones above.
MACHINERY = """
    cleanup default_resource_request from_checkpoint from_state get_auto_filled_metrics get_checkpointable_components
    get_config get_ctor_args_and_kwargs get_current_ip_pid get_default_config get_default_policy_class get_metadata
    is_actor load_checkpoint log_result merge_algorithm_configs resource_help restore_env_runners restore_workers
    save_checkpoint setup step train_buffered training_step validate_env workers evaluation_workers
"""


@pytest.mark.parametrize("kind", KINDS)
def test_every_public_method_works_or_is_refused_by_name(build, tmp_path, kind):
    algorithm = build(config_of(kind))
    algorithm.train()
    seen = TurnEnv({}).reset()[0]["speaker"]
    calls = {
        "get_policy": lambda: algorithm.get_policy("speaker"),
        "compute_single_action": lambda: algorithm.compute_single_action(seen, policy_id="speaker", explore=False),
        "export_policy_model": lambda: algorithm.export_policy_model(str(tmp_path), "speaker"),
        "export_policy_checkpoint": lambda: algorithm.export_policy_checkpoint(str(tmp_path), "speaker"),
    }
    if kind == "new":
        calls = {
            "get_module": lambda: algorithm.get_module("speaker"),
            "get_state": algorithm.get_state,
            "set_state": lambda: algorithm.set_state(algorithm.get_state()),
            "save_to_path": lambda: algorithm.save_to_path(tmp_path),
            "restore_from_path": lambda: algorithm.restore_from_path(tmp_path),
        }
    for call in calls.values():
        call()
    methods = {name for name, each in inspect.getmembers(Algorithm, inspect.isroutine) if not name.startswith("_")}
    for name in methods - USED - set(MACHINERY.split()) - calls.keys():
        with pytest.raises(UsageError, match=f"no {name}\\."):
            getattr(algorithm, name)()
    assert algorithm.train()["training_iteration"] == 2


@pytest.mark.parametrize(
    ("values", "agent"),
    [({"listener": "recurrent"}, "listener"), ({"variable_length": True}, "speaker"), ({"speaker": "gru"}, "speaker")],
)
def test_a_single_action_is_refused_where_rllibs_distribution_is_not_the_agents(build, values, agent):
    with pytest.raises(UsageError, match=r"api\.play"):
        build(config_of("own", **values)).compute_single_action({}, policy_id=agent, explore=False)


def test_a_restored_new_stack_goes_on_with_its_schedules_and_its_kl_coefficient(build, tmp_path):
    def coefficients(algorithm):
        learner = learner_of(algorithm)
        return [
            float(learner.get_optimizer("listener").param_groups[0]["lr"]),
            float(learner.entropy_coeff_schedulers_per_module["listener"].get_current_value()),
            float(learner.curr_kl_coeffs_per_module["listener"]),
        ]

    schedules = {"lr": [[0, 0.003], [1000, 0.0001]], "entropy_coeff": [[0, 0.1], [1000, 0.001]], "kl_target": 10.0}
    unbroken, restored = (build(config_of("new", ppo(**schedules))) for _ in range(2))
    unbroken.train(), unbroken.train()
    unbroken.save(str(tmp_path))
    assert all(now < first for now, first in zip(coefficients(unbroken), coefficients(restored), strict=True))
    restored.restore(str(tmp_path))
    assert coefficients(restored) == pytest.approx(coefficients(unbroken))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fate", ["moved", "trained again"])
def test_a_checkpoint_restores_after_it_and_its_source_have_gone_elsewhere(build, tmp_path, monkeypatch, kind, fate):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 4)
    source = save_run(trainer_of(withheld="blue circle", seed=7), tmp_path / "teacher")
    config = config_of(kind, frozen_speaker=str(source))
    algorithm = build(config)
    algorithm.train()
    algorithm.save(str(tmp_path / "checkpoint"))
    shutil.rmtree(source)
    if fate == "trained again":
        save_run(trainer_of(seed=8), source)
    restored = Algorithm.from_checkpoint(str(Path(shutil.move(tmp_path / "checkpoint", tmp_path / "elsewhere"))))
    try:
        trainer, speaker = logbook_of(restored).trainer, weights_of(algorithm, "speaker")
        assert_same_state(trainer, logbook_of(algorithm).trainer)
        assert trainer.settings == logbook_of(algorithm).trainer.settings
        assert trainer.settings.withheld == ("blue circle",)
        restored.train()
        assert torch.equal(weights_of(restored, "speaker"), speaker)
    finally:
        restored.stop()
    with pytest.raises(UsageError, match="teacher"):  # With no checkpoint, it must not train on a random speaker.
        build(config).train()
