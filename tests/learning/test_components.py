"""A user's speaker, listener, discriminator or algorithm goes in as a built-in one does."""

import sys
import warnings

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, resumed_at_every_update, shuffled_success, trainer_of, with_workers

from commgscan.errors import UsageError, UsageWarning
from rllib_models import declare, resolve, save_run
from rllib_models.config import plugins
from rllib_models.config.components import BUILT_IN, ROLES, find
from rllib_models.config.settings import restored
from rllib_models.learning.rollout.sampling import success
from rllib_models.runs.start import _rehearse
from rllib_models.runtime.streams import stream
from rllib_models.storage.run_folder import RunFolder
from tuning import api
from tuning.search.plan import Plan

SHORT = {"episodes": 96, "batch_episodes": 32}
SEQUENCES = {"preset": "strict-sequence", "episodes": 16, "batch_episodes": 8}
LAB = "lab_components:"


def weights(**values):
    return trainer_of(**SHORT | values).train().agents.weights_sha256()


@pytest.mark.parametrize(("role", "name"), [(role, name) for role in ROLES for name in BUILT_IN[role]])
def test_a_name_its_path_and_an_empty_subclass_train_alike(role, name):
    values = SHORT | {"algorithm": {"method": "simple"}, "speaker": SEQUENCES if name == "seq2seq" else {}}.get(
        role, {}
    )
    games = {"grid": "walk", "reconstruction": "reconstruction", "reference": "reference"}
    others = {"candidates": "reference", "pettingzoo": "speaker-listener", "decoder": "speaker-listener"}
    others |= {"topics": "repair", "task-and-talk": "task-and-talk", "contrast": "strict-narrow"}
    if preset := "task-and-talk" if role == "asker" else (games | others).get(name):
        values |= {"preset": preset} | ({"env_options": {"max_cycles": 2}} if preset == "speaker-listener" else {})
    kind = find(role, name)
    forms = (name, plugins.path_of(kind), kind, type("Empty", (kind,), {}))
    first, *others = (trainer_of(**values, **{role: form}).train() for form in forms)
    for other in others:
        assert_same_state(other, first)


@pytest.mark.parametrize("name", ["lstm", "modular", "gru"])
def test_a_subclass_trains_alike_on_sequences(name):
    assert weights(**SEQUENCES, speaker=type("Empty", (find("speaker", name),), {})) == weights(
        **SEQUENCES, speaker=name
    )


@pytest.mark.parametrize(
    ("role", "name", "values"),
    [
        ("speaker", "perfect", {"speakers": 2}),
        ("listener", "modular", {"channel": "continuous"}),
        ("listener", "hierarchical", SEQUENCES),
        ("listener", "single", {"maze": True, "observation": "grid"}),
    ],
)
def test_a_need_holds_whether_a_component_is_given_by_name_or_by_path(role, name, values):
    for form in (name, find(role, name)):
        with pytest.raises(UsageError, match=f"{role} needs"):
            resolve(values | {role: form})


def test_options_are_typed_saved_with_their_defaults_and_reach_the_class(lab):
    trainer = trainer_of(speaker=LAB + "Speaker", **{"speaker_options.width": "5"})
    assert trainer.settings.speaker_options == {"middle": "plain", "width": 5}
    assert trainer.agents.speaker.first.out_features == 5
    assert restored(trainer.settings.model_dump(mode="json")) == trainer.settings
    assert weights(speaker="mlp", speaker_options={"layers": 2}) != weights(speaker="mlp")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"speaker": "mlp", "speaker_options": {"layer": 2}}, "speaker_options.layer .*MlpSpeaker.*'layers'"),
        ({"speaker": "mlp", "speaker_options": {"layers": "two"}}, "speaker_options.layers = 'two'.*integer"),
        ({"speaker": "mlp", "speaker_options": {"layers": 1000}}, "speaker_options.layers = 1000.* 16"),
        ({"speaker": "mlp", "speaker_options": {"layers": True}}, "true or false"),
        ({"speaker": LAB + "Speaker", "speaker_options": {"middle": "tall"}}, "'plain', 'dropout'"),
        ({"speaker": "modular", "speaker_options": {"depth": 2}}, "Known options: none"),
        ({"speaker_options": 2}, "is a table"),
        ({"speaker": LAB + "Heir", "grid_size": 6}, "Heir.*a small grid"),
        ({"speaker": "gru", "channel": "continuous"}, "discrete channel"),
        ({"speaker": "gru", "sampler": "stock"}, "batched sampler"),
        ({"listener": "recurrent", "sampler": "stock"}, "batched sampler"),
        ({"speaker": torch.nn.Linear(1, 1)}, "class.*itself.*Linear"),
        ({"speaker": "__main__:Gone"}, "'__main__:Gone'.*notebook"),
        ({"algorithm": LAB + "Speaker"}, "subclass of rllib_models.Algorithm"),
        ({"speaker": LAB + "Counting", "speaker_options": {"ahead": True}}, "reads ahead"),
    ],
)
def test_a_component_that_does_not_fit_is_refused_before_ray_starts(lab, values, cause):
    with pytest.raises(UsageError, match=cause):
        _rehearse(resolve(values))


def test_a_bare_name_and_the_option_of_that_name_are_one():
    assert resolve({"method": "teachable", "discriminator_options": {"young_rate": 3}}) == resolve(
        {"method": "teachable", "young_rate": 3}
    )


def test_a_subclass_inherits_defaults_and_ranges_which_a_method_or_the_user_outranks(lab):
    values = {"speaker": LAB + "Heir", "method": "simple"}
    plan = Plan(values, {})
    for settings in (resolve(values), plan.base):
        assert (settings.speaker_rate, settings.gamma) == (0.002, 0.8)
    assert resolve(values | {"gamma": 0.5}).gamma == 0.5
    heir = declare(defaults={"speaker_rate": 0.002})(type("Heir", (find("speaker", "lstm"),), {}))
    assert resolve({"speaker": heir}).speaker_rate == 0.002
    assert resolve({"speaker": heir, "method": "simple"}).speaker_rate == resolve({"method": "simple"}).speaker_rate
    assert {name: each.points(2) for name, each in plan.ranges.items()} == {
        "speaker_options.width": [8, 64],
        "speaker_rate": [0.001, 0.01],
    }


def test_a_subclass_with_a_constructor_of_its_own_keeps_its_parents_options():
    class Listener(find("listener", "single")):
        def __init__(self, settings, unused: int = 1):
            super().__init__(settings)

    class Ppo(find("algorithm", "ppo")):
        def __init__(self, agents):
            super().__init__(agents)

    values = {"method": "ippo", "attention": "dot", "init_gain": 3, "ppo_epochs": 2}
    assert weights(**values, listener=Listener, algorithm=Ppo, unused=2) == weights(**values) != weights(method="ippo")


def test_a_plain_module_serves_as_the_discriminator(lab):
    trainer = trainer_of(discriminator=LAB + "Guesser", discriminator_options={"scale": 2}, batch_episodes=32)
    first, *_, last = (trainer.step()["discriminator_loss"] for _ in range(20))
    assert last < first / 1.5


@pytest.mark.parametrize("way", ["setting", "attribute"])
def test_a_users_algorithm_trains_the_agents_and_labels_their_run(lab, way):
    kind = plugins.find(LAB + "AlwaysPush", "")
    own = {"algorithm": kind} if way == "setting" else {}
    trainer = trainer_of(method="simple", episodes=640, batch_episodes=16, final_share=1, **own)
    if way == "attribute":
        trainer.algorithm = kind(trainer.agents)
    assert (batch_of(trainer.train()).listener.actions == 4).mean() > 0.95
    assert RunFolder(save_run(trainer, "run")).settings().algorithm == LAB + "AlwaysPush"


@pytest.mark.parametrize("middle", ["dropout", "norm"])
@pytest.mark.parametrize("method", ["intrinsic", "ippo", "vdn", "iterated"])
def test_dropout_and_batch_statistics_act_in_the_loss_alone_and_repeat(lab, middle, method):
    values = SHORT | {"speaker": LAB + "Speaker", "speaker_options.middle": middle, "method": method}
    values |= {"reset_period": 1, "reset_share": 1} if method == "iterated" else {}
    trainer = trainer_of(**values).train()
    torch.manual_seed(1)
    assert (
        trainer.agents.weights_sha256() == weights(**values) != weights(**values | {"speaker_options.middle": "plain"})
    )
    assert_same_state(resumed_at_every_update(**values), with_workers(**values).train())
    episodes, table = batch_of(trainer, epsilon=0.1), trainer.agents.speaker.eval()(trainer.agents.concepts)[0]
    np.testing.assert_allclose(episodes.speaker.outputs, table.detach()[episodes.concept_ids], atol=1e-6)
    with warnings.catch_warnings(action="error", category=UsageWarning):
        assert api.evaluate(trainer, episodes=16) == api.evaluate(trainer.agents, episodes=16)
    assert trainer.agents.weights_sha256() == weights(**values)


def test_batch_statistics_never_see_a_withheld_concept(lab):
    trainer, seen = trainer_of(speaker=LAB + "Speaker", speaker_options={"middle": "norm"}), set()
    speaker, split = trainer.agents.speaker, trainer.agents.split
    speaker.register_forward_hook(lambda net, inputs, _: seen.update(map(tuple, inputs[0].tolist() * net.training)))
    trainer.step()
    assert seen == set(map(tuple, split.varying[split.train].tolist()))


def test_a_speaker_that_is_random_in_evaluation_is_seeded_and_warned_of(lab):
    with pytest.warns(UsageWarning, match="random in evaluation mode"):
        trainer = trainer_of(**SHORT, speaker=LAB + "Speaker", speaker_options={"middle": "noise"}).train()
    with pytest.warns(UsageWarning, match="random in evaluation mode"):
        first, second = (api.evaluate(trainer, episodes=16) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("method", ["simple", "iql"])
def test_an_autoregressive_speaker_is_fed_the_symbols_that_it_sampled(lab, method):
    trainer = trainer_of(method=method, speaker=LAB + "Counting", slots=5)
    said = batch_of(trainer, 400).speaker.actions
    assert (np.diff(said) % 4 == 1).all()
    assert np.bincount(said[:, 0]) == pytest.approx([100] * 4, abs=30)
    assert trainer.agents.greedy_messages(np.arange(1), None).tolist() == [[0, 1, 2, 3, 0]]


@pytest.mark.parametrize("values", [{"slots": 3, "slot_size": 2}, {"variable_length": True, "slot_size": 2}], ids=str)
def test_the_gru_speakers_messages_are_drawn_with_the_chances_that_the_loss_gives_them(values):
    agents = trainer_of(speaker="gru", **values).agents
    with torch.no_grad():
        for each in agents.speaker.parameters():
            each *= 3
        said, counts = np.unique(
            agents.sample_messages(np.zeros(20_000, int), stream(0, "test"))[0], axis=0, return_counts=True
        )
        outputs, _ = agents.speaker_outputs(np.zeros(len(said), int), said)
    chances = agents.distribution.log_prob_and_entropy(outputs, torch.from_numpy(said))[0].sum(1).exp()
    np.testing.assert_allclose(counts / 20_000, chances, atol=0.01)
    assert len(said) > 4


def test_a_listeners_memory_runs_through_each_episode_in_play_and_in_the_loss(lab):
    trainer = trainer_of(listener=LAB + "Clock")
    episodes = batch_of(trainer)
    turns = np.arange(len(episodes.last)) - episodes.first[episodes.episode]
    assert episodes.listener.values.tolist() == turns.tolist()
    assert trainer.agents.listen_again(episodes)[1][:, 0].tolist() == turns.tolist()


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"method": "mappo"},
        {"method": "qmix", "speaker_value": "no-op"},
        {"method": "iterated", "reset_period": 1},
        SEQUENCES,
        {"method": "concise"},
    ],
    ids=str,
)
def test_the_standard_agents_train_with_workers_resume_and_are_evaluated(values):
    values = SHORT | {"speaker": "gru", "listener": "recurrent"} | values
    whole = with_workers(**values).train()
    assert_same_state(whole, resumed_at_every_update(**values))
    assert api.evaluate(whole, episodes=4)["weights_sha256"] != trainer_of(**values).agents.weights_sha256()


@pytest.mark.parametrize("values", [{"speaker": "mlp"}, {"speaker": "gru"}, {"listener": "recurrent"}], ids=str)
def test_the_standard_agents_learn_to_communicate(values):
    agents = trainer_of(episodes=40_000, **values).train().agents
    trained = success(agents, agents.split.train, 2000, stream(0, "test"))
    assert trained > 0.95
    assert shuffled_success(agents, 2000, stream(0, "test")) < trained - 0.1


def test_a_trainer_is_saved_and_its_agents_are_evaluated_with_no_folder(tmp_path):
    trainer = trainer_of(**SHORT).train()
    run = save_run(trainer, tmp_path / "run")
    assert api.evaluate(run) == api.evaluate(trainer.agents)
    assert api.evaluate(trainer.agents, episodes=8, channel_noise=0.5)["episodes_trained"] == 96
    assert "96 episodes" in api.report(run).read_text()
    assert {path.suffix for path in run.iterdir() if path.is_file()} <= {
        ".json",
        ".jsonl",
        ".toml",
        ".safetensors",
        ".html",
        "",
    }
    with pytest.raises(UsageError, match=r"Trainer.*got LstmSpeaker"):
        api.evaluate(trainer.agents.speaker)


def test_a_notebooks_latest_definition_is_the_one_that_trains(monkeypatch):
    for width in (3, 5):
        kind = type("Mine", (find("speaker", "mlp"),), {"__module__": "__main__", "width": width})
        monkeypatch.setattr(sys.modules["__main__"], "Mine", kind, raising=False)
        trainer = trainer_of(speaker=kind)
        assert (trainer.settings.speaker, trainer.agents.speaker.width) == ("__main__:Mine", width)


@pytest.mark.parametrize("listener", ["hierarchical", "single"])
@pytest.mark.parametrize("hears", [False, True])
def test_the_papers_acting_policies_get_the_message_only_through_attention(listener, hears):
    trainer = trainer_of(preset="visual", listener=listener, policy_hears_message=hears, policy_sparsity=0.1)
    episodes = batch_of(trainer)
    torch.nn.init.ones_(trainer.agents.listener.attention.query.weight)  # Every message now attends alike.
    signals = trainer.agents.tensor(episodes.row_signals)[:, None]
    logits, other = (trainer.agents.listen_again(episodes, each)[0][:, 0] for each in (signals, signals.flip(0)))
    moves = (logits - other).abs().amax(1).detach().numpy() > 1e-5
    is_masters = (episodes.options == 0) & (listener == "hierarchical")
    assert (moves[~is_masters].any(), moves[is_masters].any()) == (hears, listener == "hierarchical")
    trainer.step()
