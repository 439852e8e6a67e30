import re

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, resumed_at_every_update, trainer_of, with_workers

from commgscan.world.solver import solve
from rllib_models import resolve
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.grid_evidence import failures
from rllib_models.learning.rollout.dialogue import greedy_dialogue
from rllib_models.learning.rollout.play import play
from rllib_models.learning.rollout.sampling import success
from rllib_models.learning.rollout.scenes import draw_scenes
from rllib_models.networks.agents import Agents
from tuning.play.session import Session

TIER = {"preset": "strict-sequence", "batch_episodes": 16}
GENERAL = {"speaker": "seq2seq", "clause_reader": "attention"}


def rng():
    return np.random.default_rng(0)


def built(**values):
    return Agents.build(resolve(TIER | values))


@pytest.mark.parametrize(
    "values",
    [
        *({"method": name} for name in ("perfect", "mute", "simple", "intrinsic", "aligned", "teachable", "mappo")),
        GENERAL,
        {"clause_reader": "pointer"},
        {"method": "iterated", "reset_period": 1, "reset_share": 1, "speakers": 2, "curriculum": True},
    ],
    ids=str,
)
def test_every_method_trains_with_workers_and_resumes_exactly(values):
    values = TIER | {"episodes": 32, "max_steps": 11} | values
    whole = with_workers(**values).train()
    assert whole.agents.weights_sha256() != Agents.build(whole.settings).weights_sha256()
    assert_same_state(whole, resumed_at_every_update(**values))


def test_the_perfect_speaker_says_each_clause_in_turn_and_the_mute_one_hides_even_the_length():
    perfect, mute = built(method="perfect"), built(method="mute")
    ids = perfect.split.draw(np.ones(12), 100, rng())
    said = perfect.channel.spoken(perfect.greedy_messages(ids, rng()))
    assert said == [perfect.split.table[each[each >= 0]].ravel().tolist() for each in ids]
    assert len(np.unique(mute.greedy_messages(ids, rng()), axis=0)) == 1


@pytest.mark.parametrize(("reader", "heard"), [("chunk", [2]), ("attention", [0, 1, 2, 3])])
def test_a_wired_listener_hears_only_its_clause_and_a_general_one_hears_all(reader, heard):
    agents = built(method="perfect", clause_reader=reader)
    scenes = draw_scenes(agents, np.arange(12) == 3, 1, rng())
    ids, world = scenes.concept_ids, scenes.start
    world.episodes["finished"] = 2
    messages = agents.greedy_messages(ids, rng()).repeat(5, axis=0)
    for clause in range(4):
        messages[clause, 4 * clause + 1] ^= 1
    inputs = world.view([0]), agents.channel.signals(messages)[None], np.zeros(1, int)
    logits = agents.listen(*map(torch.from_numpy, inputs))[0][0]
    assert [clause for clause in range(4) if not torch.allclose(logits[clause], logits[4], 0, 1e-6)] == heard


@pytest.mark.parametrize("shift", [0, 3, 4])
def test_the_pointer_takes_its_shift_once_for_each_finished_clause(shift):
    agents = built(method="perfect", clause_reader="pointer")
    reader, message = agents.listener.reader, rng().integers(4, size=48)
    reader.shift_logits.data[shift] = 10
    signals = torch.from_numpy(agents.channel.signals(message[None])).expand(12, 1, -1)
    read = reader(signals, torch.arange(12)).view(12, 8, 4)
    padded = np.pad(np.eye(4)[message], ((0, 8), (0, 0)))
    np.testing.assert_allclose(read.detach(), [padded[k * shift :][:8] for k in range(12)], atol=1e-5)


@pytest.mark.long
def test_a_listener_that_is_told_no_clause_boundaries_learns_them():
    values = {"method": "perfect", "clause_reader": "pointer", "validation": True, "episodes": 120_000}
    agents = trainer_of(preset="strict-sequence", **values).train().agents
    assert agents.listener.reader.shift_logits.argmax() == 4
    assert success(agents, agents.split.test, 512, rng()) > 0.9


def test_the_speaker_runs_on_the_batch_alone():
    trainer, sizes = trainer_of(**TIER | GENERAL | {"method": "simple"}), []
    trainer.agents.speaker.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    trainer.step()
    trainer.agents.greedy_messages(trainer.agents.split.draw(np.ones(12), 2050, rng()), rng())
    assert sizes == [16, 16, 2048, 2]


def test_each_clause_earns_its_own_coverage():
    trainer = trainer_of(**TIER | {"method": "aligned", "speaker": "modular"})
    agents = trainer.agents
    agents.discriminator.fit(torch.eye(4)[agents.concepts].flatten(1), agents.concepts)
    episodes = batch_of(trainer)
    misread = (episodes.speaker.actions.reshape(-1, 12, 4) != agents.split.rows(episodes.concept_ids)).sum(2)
    wanted = (trainer.settings.lambda2 - misread) * (episodes.concept_ids >= 0)
    np.testing.assert_allclose(episodes.term_rewards["coverage_reward"], wanted, atol=1e-5)


def test_a_failure_is_judged_by_the_clause_that_it_ended_in():
    agents = built(method="perfect")
    scenes = draw_scenes(agents, np.arange(12) == 1, 1, rng())
    plan = solve(scenes.start)
    # After the first clause, done again on its target.
    script = iter([*plan[: plan.index(7) + 1], 7])
    played = play(
        agents,
        scenes,
        greedy_dialogue(agents, scenes, rng()),
        rng(),
        lambda logits: np.array([next(script)]),
    )
    assert failures(agents, played)["wrong_object"] == 1


@pytest.mark.parametrize(("validation", "longest", "sampled"), [(False, 12, 4), (True, 3, 3)])
def test_evaluation_goes_by_clauses_and_validation_never_sees_the_test(validation, longest, sampled):
    found = evaluate_agents(built(method="perfect", validation=validation), 0, episodes=8)
    assert list(found["success_by_clauses"]) == [str(count) for count in range(1, longest + 1)]
    assert found["language_sample"] == {"instructions": found["concepts"], "clauses": sampled}
    assert 250 < found["concepts"] == found["distinct_messages"] <= 256
    assert (found["topsim_hamming"], found["mean_message_length"]) == (pytest.approx(1), 4 * sampled)
    assert found["lexicon"]["pull the blue cylinder twice"] == [2, 1, 2, 1]


def test_play_takes_a_sequence_and_keeps_it_through_a_mistake(capsys, tmp_path):
    session = Session(built(method="perfect"), gif_file=tmp_path / "episode.gif")
    session.answer("push the red circle twice, then walk to the blue square")
    with pytest.raises(ValueError, match="different objects"):
        session.answer("push the red circle, then pull the red circle")
    session.answer("say 1 0 0 1")
    shown = capsys.readouterr().out
    assert len(re.findall("twice, then walk to the blue square.*length seen", shown)) == 2
    assert "message: 1 0 0 1 0 1 1 0" in shown
    assert "1 in position 7: square" in shown


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"preset": "strict-visual", "speaker": "seq2seq"}, "Use preset strict-sequence"),
        ({"listener": "sequence"}, "clause_reader = 'pointer'"),
        ({"method": "qmix"}, "no variable_length"),
        (GENERAL | {"discriminator": "slot"}, "slot discriminator needs"),
    ],
)
def test_what_cannot_run_on_sequences_is_refused(values, cause):
    with pytest.raises(ValueError, match=cause):
        resolve(TIER | values)


@pytest.mark.long
def test_aligned_follows_more_clauses_than_it_trained_on():
    agents = trainer_of(preset="strict-sequence", method="aligned", validation=True, episodes=180_000).train().agents
    assert success(agents, agents.split.test, 512, rng()) > 0.9
