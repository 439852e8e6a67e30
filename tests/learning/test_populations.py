"""Populations, resets and generations, and the reader that pays for a teachable language."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, resumed_at_every_update, trainer_of, with_workers

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.analysis import evaluation
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.language import language_summary
from rllib_models.analysis.logbook import Logbook
from rllib_models.networks.agents import Agents
from rllib_models.networks.population import members_of

SHORT = {"episodes": 384, "batch_episodes": 32, "reset_period": 2, "reset_share": 1, "imitation_steps": 2}
METHODS = ("population", "reset", "iterated", "teachable", "concise")


def changed(before, after):
    """Which members' weights differ."""
    return [
        any(not torch.equal(*pair) for pair in zip(ours.parameters(), theirs.parameters(), strict=True))
        for ours, theirs in zip(members_of(before), members_of(after), strict=True)
    ]


@pytest.mark.parametrize("values", [{}, {"method": "aligned"}, {"method": "ippo"}, {"policy_sparsity": 1}])
def test_each_update_trains_one_pair_and_every_pair_meets(values):
    trainer, met = trainer_of(speakers=2, listeners=3, batch_episodes=8, **values), set()
    for _ in range(24):
        before = deepcopy(trainer.agents)
        trainer.step()
        pair = [changed(getattr(before, role), getattr(trainer.agents, role)) for role in ("speaker", "listener")]
        assert list(map(sum, pair)) == [1, 1]
        met.add(tuple(each.index(True) for each in pair))
    assert len(met) == 6


@pytest.mark.parametrize("way", ["overlap", "gradients", "lockstep"])
def test_workers_play_with_the_pair_that_then_learns(way):
    trainer = with_workers(speakers=3, listeners=3, parallelism=way, **SHORT)
    seen = {"learner": [], "worker": []}
    worker = trainer.parallelism.pool.worker

    def source(request, play=worker.source):
        episodes, agents = play(request), worker.agents
        assert (agents.speaker.playing, agents.listener.playing) == request.pair
        said = agents.speaker(agents.concepts)[0].detach().numpy()[episodes.concept_ids]
        np.testing.assert_allclose(episodes.speaker.outputs, said, atol=1e-5)
        seen["worker"].append(request.pair)
        return episodes

    worker.source = source
    for _ in range(6):
        before = deepcopy(trainer.agents.speaker), deepcopy(trainer.agents.listener)
        trainer.step()
        after = trainer.agents.speaker, trainer.agents.listener
        seen["learner"] += [tuple(changed(*each).index(True) for each in zip(before, after, strict=True))] * 2
    assert seen["learner"] == seen["worker"]
    assert len(set(seen["worker"])) > 2


def test_a_populations_figures_are_means_over_its_pairs():
    agents = trainer_of(speakers=2, listeners=2, episodes=2048).train().agents
    whole, alone = evaluate_agents(agents, 0, episodes=64), []
    for speaker in agents.speaker.members:
        for listener in agents.listener.members:
            pair = Agents(resolve({}), speaker, listener, agents.discriminator, None)
            alone.append(evaluate_agents(pair, 0, episodes=64))
    assert np.ravel(whole["pair_success"]).tolist() == [each["train_success"] for each in alone]
    assert len(set(np.ravel(whole["pair_success"]))) > 1
    for key in ("train_success", "zero_shot_success", "shuffled_success", "topsim", "distinct_messages"):
        assert whole[key] == pytest.approx(np.mean([each[key] for each in alone]))
    first, second = alone[0]["lexicon"], alone[2]["lexicon"]
    assert whole["speaker_agreement"] == np.mean([first[each] == second[each] for each in first]) < 1
    agents.speaker.members[1].load_state_dict(agents.speaker.members[0].state_dict())
    assert evaluate_agents(agents, 0, episodes=8)["speaker_agreement"] == 1


@pytest.mark.parametrize(("speakers", "listeners"), [(16, 16), (3, 11), (9, 2)])
def test_a_large_population_is_scored_once_on_a_sample_of_pairs_in_which_all_take_part(speakers, listeners):
    agents, played = trainer_of(speakers=speakers, listeners=listeners, hidden_size=4).agents, []
    pairs = agents.scored_pairs()
    assert (len(set(pairs)), pairs[0]) == (16, (0, 0))
    assert [np.ptp(np.bincount(each)) <= 1 for each in zip(*pairs, strict=True)] == [True, True]
    assert [len(set(each)) for each in zip(*pairs, strict=True)] == [speakers, listeners]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluation, "_play", lambda *given, play=evaluation._play: played.append(1) or play(*given))
        found = evaluate_agents(agents, 0, episodes=2)["pair_success"]
    assert [(row, column) for row, column in np.ndindex(speakers, listeners) if found[row][column] is not None] == pairs
    assert len(played) == 16


@pytest.mark.parametrize("role", ["listener", "discriminator"])
@pytest.mark.parametrize("staggered", [False, True])
def test_resets_keep_to_their_schedule_and_clear_the_optimiser(role, staggered):
    values = {"reset": f"{role}s", f"{role}s": 3, "reset_staggered": staggered, "discriminator": "mlp"}
    trainer, replaced = trainer_of(**SHORT | values | {"reset_share": 0.8}), {}
    group = getattr(trainer.agents, role)
    optimizer = trainer.algorithm.optimizers.get(role, trainer.discriminator_trainer.optimizer)

    def remembered():
        return {optimizer.weights[int(key.split(".")[0])] for key in optimizer.state_dict()}

    forgotten = set()
    while trainer.episodes < 384:
        before, known = deepcopy(group), remembered()
        trainer.resets.before_update(trainer.updates, trainer.episodes)
        if fresh := np.flatnonzero(changed(before, group)).tolist():
            replaced[trainer.updates] = fresh
            assert remembered().isdisjoint(group.members[fresh[0]].parameters())
            forgotten |= known.intersection(group.members[fresh[0]].parameters())
        trainer.step()
    assert forgotten
    assert replaced == ({2: [0], 4: [1], 6: [2], 8: [0]} if staggered else dict.fromkeys((2, 4, 6, 8), [0, 1, 2]))  # noqa: RUF024


@pytest.mark.parametrize(("steps", "learnt"), [(0, False), (100, True)])
def test_a_new_generation_knows_only_what_it_imitates(steps, learnt):
    trainer = trainer_of(method="iterated", reset_period=12, imitation_steps=steps)
    for _ in range(12):
        trainer.step()
    agents, trained = trainer.agents, np.flatnonzero(trainer.agents.split.train)
    before, said = deepcopy(agents), agents.greedy_messages(trained, None)
    trainer.resets.before_update(trainer.updates, trainer.episodes)
    for role in ("speaker", "listener", "discriminator"):
        assert changed(getattr(before, role), getattr(agents, role)) == [True]
    assert ((agents.greedy_messages(trained, None) == said).all(1).mean() > 0.9) == learnt


def test_the_log_has_each_generation_as_it_ended():
    trainer = trainer_of(method="iterated", **SHORT | {"reset_period": 4, "log_every": 1000})
    logbook, topsims = Logbook(trainer), {}
    while trainer.episodes < 384:
        logbook.add(trainer.step(), 32)
        topsims[trainer.episodes] = language_summary(trainer.agents)["topsim"]
    found = [(each["generation"], each["episodes"], each["topsim"]) for each in logbook.records]
    assert found[1:] == [(number, 128 * number, topsims[128 * number]) for number in (1, 2, 3)]


@pytest.mark.parametrize("method", METHODS)
def test_a_run_that_is_cut_off_at_any_update_resumes_to_the_same_state(method):
    values = SHORT | {"method": method, "episodes": 160}
    assert_same_state(resumed_at_every_update(**values), with_workers(**values).train())


def test_the_young_discriminator_is_one_gradient_step_and_favours_no_position():
    trainer = trainer_of(method="teachable", preset="visual")
    agents, episodes = trainer.agents, batch_of(trainer, 200)
    signals, concepts = torch.from_numpy(episodes.signals), agents.concepts[episodes.concept_ids]
    young = agents.discriminator
    young.learn(signals, concepts, None)
    weights = torch.zeros_like(young.weights, requires_grad=True)
    logits = (signals @ weights + young.shares.log()).unflatten(1, (3, 4))
    (3 * torch.nn.functional.cross_entropy(logits.transpose(1, 2), concepts)).backward()
    torch.testing.assert_close(young.weights, -trainer.settings.young_rate * weights.grad)
    moved, other = signals[:, torch.randperm(12, generator=torch.manual_seed(0))], deepcopy(young)
    other.learn(moved, concepts, None)
    torch.testing.assert_close(other(moved, concepts), young(signals, concepts))


def test_teachable_finds_a_compositional_language_with_no_slot_prior():
    # Short episodes save time, and the speaker learns from coverage long before the listener succeeds.
    agents = trainer_of(method="teachable", preset="strict-visual", episodes=100_000, max_steps=6).train().agents
    found = language_summary(agents)
    assert found["topsim_hamming"] > 0.8
    assert found["distinct_messages"] > 70


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"method": "perfect", "speakers": 2}, "speakers must be 1"),
        ({"discriminators": 2}, "discriminator 'mlp'"),
        ({"method": "simple", "reset": "discriminators"}, "lambda1"),
        ({"method": "qmix", "listeners": 2}, "population"),
        ({"method": "iterated", "frozen_listener": "run"}, "frozen_listener"),
        ({"method": "iterated", "reset_staggered": True}, "at once"),
        ({"method": "teachable", "channel": "continuous"}, "discrete channel"),
    ],
)
def test_a_setting_that_could_do_nothing_is_refused(values, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(values)


def test_a_long_imitation_is_drawn_in_parts_from_the_last_speaker(monkeypatch):
    monkeypatch.setattr("rllib_models.learning.resets._PAIRS_AT_ONCE", 320)
    trainer, drawn = trainer_of(method="iterated", reset_period=12, imitation_steps=105), []
    for _ in range(12):
        trainer.step()
    agents, trained = trainer.agents, np.flatnonzero(trainer.agents.split.train)
    said, draw = agents.greedy_messages(trained, None), agents.split.draw
    monkeypatch.setattr(agents.split, "draw", lambda among, count, rng: drawn.append(count) or draw(among, count, rng))
    trainer.resets.before_update(trainer.updates, trainer.episodes)
    assert drawn == [320] * 10 + [160]
    assert (agents.greedy_messages(trained, None) == said).all(1).mean() > 0.9
