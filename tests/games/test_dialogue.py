"""Rounds, questions, erasure and what the speaker sees: the rules, and who can know what."""

import numpy as np
import pytest
from game_cases import DIALOGUES
from helpers import batch_of, scene, thing, trainer_of
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

from commgscan import aec_env, parallel_env
from commgscan.channel import BLANK, channel_of
from commgscan.dialogue import NO_QUESTION, Transcript
from commgscan.errors import UsageError
from commgscan.games.scripts.playing import scripted_successes
from rllib_models import resolve
from rllib_models.learning.rollout.dialogue import answers_to, greedy_dialogue, speaking
from rllib_models.learning.rollout.episodes import Decisions
from rllib_models.learning.rollout.scenes import scenes_for
from rllib_models.learning.setup_warnings import warnings_of
from rllib_models.runs.start import _rehearse
from tuning import api

RED_CIRCLE = {"instruction": "walk to the red circle"}


@pytest.fixture
def lab(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab)
    return lab


def rng(seed=0):
    return np.random.default_rng(seed)


def talk(env, seed, options=None, question=1, answer=1):
    """Each agent's observations, up to the listener's first action, when the same things are always said."""
    seen = [env.reset(seed=seed, options=options)[0]]
    while env.turn != "listener":
        seen.append(
            env.step(
                {"asker": question} if env.turn == "asker" else {"speaker": [answer] * len(env.action_space("speaker"))}
            )[0]
        )
    return {agent: [each[agent] for each in seen] for agent in env.agents}


def is_same(first, second):
    try:
        np.testing.assert_equal(first, second)
    except AssertionError:
        return False
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", DIALOGUES)
def test_a_dialogue_passes_pettingzoos_tests(lab, name):
    parallel_api_test(parallel_env(**DIALOGUES[name]), num_cycles=30)
    parallel_seed_test(lambda: parallel_env(**DIALOGUES[name]))
    api_test(aec_env(**DIALOGUES[name], flat=True), num_cycles=30)
    env = parallel_env(**DIALOGUES[name])
    for agent, seen in talk(env, 0).items():
        assert all(map(env.observation_space(agent).contains, seen))
    assert env.state_space.contains(env.state())


@pytest.mark.parametrize(("opens", "expected"), [("listener", "asas"), ("speaker", "sas")])
def test_the_rounds_are_turns_and_a_refused_action_loses_nothing(opens, expected):
    env, turns = parallel_env(rounds=2, question_size=3, opens=opens), ""
    env.reset(seed=0)
    while env.turn != "listener":
        with pytest.raises(UsageError, match=r"A question is .* 0 to 2|An answer is 1 integers from 0 to 3"):
            env.step({"asker": 3, "speaker": [0, 0]})
        turns += env.turn[0]
        _, rewards, *_ = env.step({"asker": 2, "speaker": [3], "listener": 0})
    assert (turns, set(rewards.values())) == (expected, {0})
    assert env.transcript.questions.tolist() == [[2 if opens == "listener" else NO_QUESTION, 2]]


def test_one_message_is_the_same_signal_in_any_number_of_rounds():
    once, twice = (talk(parallel_env(rounds=rounds), 0)["listener"] for rounds in (1, 2))
    np.testing.assert_equal(once[-1], twice[-1])
    assert twice[1]["message"].tolist() == [0, 1, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("sees", ["words", "features", "scene"])
def test_the_envs_speaker_learns_of_the_scene_only_through_questions_unless_it_sees_it(sees):
    env = parallel_env(rounds=2, question_size=3, speaker_sees=sees)
    first, second = (talk(env, seed, RED_CIRCLE) for seed in (0, 1))
    assert not is_same(first["asker"], second["asker"])
    assert is_same(first["speaker"], second["speaker"]) == (sees != "scene")
    assert not is_same(first["speaker"], talk(env, 0, RED_CIRCLE, question=2)["speaker"])


def test_the_envs_listener_learns_of_the_concept_only_through_answers():
    env = parallel_env(preset="task-and-talk")
    first, second = (talk(env, 0, {"instruction": each}) for each in ("red square solid", "blue star dashed"))
    assert [is_same(first[agent], second[agent]) for agent in ("listener", "asker", "speaker")] == [True, True, False]
    other = talk(env, 0, {"instruction": "red square solid"}, answer=2)
    assert not is_same(first["listener"], other["listener"]) and not is_same(first["asker"], other["asker"])


def test_the_envs_speaker_cannot_tell_what_was_erased():
    lossy, clear = (talk(parallel_env(preset="repair", channel_erasure=share), 0) for share in (0.7, 0))
    assert [is_same(lossy[agent], clear[agent]) for agent in ("speaker", "listener", "asker")] == [True, False, False]


def test_in_training_the_speaker_is_moved_by_questions_and_by_neither_the_scene_nor_erasure():
    agents = trainer_of(preset="repair").agents
    ids = agents.split.draw(agents.split.frequencies, 64, rng())

    def said(seed, question):
        scenes = scenes_for(agents, ids, rng(seed), "train")
        return greedy_dialogue(agents, scenes, rng(seed), ask=lambda *_: Decisions(np.full(64, question)))

    first, second, asked_otherwise = said(0, 0), said(1, 0), said(0, 1)
    assert not (is_same(first.asker_views, second.asker_views) or is_same(first.signals, second.signals))
    np.testing.assert_equal(first.speaker.outputs, second.speaker.outputs)
    assert not is_same(first.speaker.outputs, asked_otherwise.speaker.outputs)


def test_in_training_the_asker_is_moved_by_answers_and_not_by_the_concept():
    agents = trainer_of(preset="task-and-talk").agents

    def asked(concept, answer):
        scenes = scenes_for(agents, np.full(16, concept), rng(), "train")
        said = greedy_dialogue(agents, scenes, rng(), lambda _: Decisions(np.full((16, 1), answer)))
        return said.asker.outputs, said.signals

    assert (is_same(asked(1, 0), asked(40, 0)), is_same(asked(1, 0)[0], asked(1, 1)[0])) == (True, False)


@pytest.mark.parametrize("name", ["task and talk", "repair", "asking"])
def test_an_update_sees_each_turn_as_it_was_played(name):
    trainer = trainer_of(**DIALOGUES[name])
    agents, episodes = trainer.agents, batch_of(trainer)
    for again, played in ((agents.speak_again, episodes.speaker), (agents.ask_again, episodes.asker)):
        np.testing.assert_allclose(again(episodes)[0].detach(), played.outputs, atol=1e-5)


@pytest.mark.parametrize("question_size", [0, 2])
def test_a_blank_is_told_from_every_symbol_and_comes_at_its_rate(question_size):
    channel = channel_of(resolve({"slots": 2, "rounds": 2, "question_size": question_size, "channel_erasure": 0.3}))
    transcript, sent, draws = Transcript(channel, 4000), rng().integers(4, size=(4000, 2)), rng(1)
    for answer in sent.T:
        if transcript.awaits_question:
            transcript.ask(draws.integers(2, size=4000))
        transcript.answer(answer[:, None], draws)
    arrived = channel.read(transcript.received)
    assert ((arrived == sent) | (arrived == BLANK)).all()
    assert (arrived == BLANK).mean() == pytest.approx(0.3, abs=0.02)
    np.testing.assert_equal(channel.read(transcript.sent), sent)


@pytest.mark.parametrize("remembers", [False, True])
def test_a_speaker_with_no_memory_answers_a_question_alike_in_every_round(remembers):
    agents = trainer_of(preset="task-and-talk", method="simple", remembers=remembers).agents
    speak = speaking(agents, np.array([5, 5]), rng())
    logits = answers_to(np.array([[0, 2], [1, 2]]), agents.channel, rng(), speak).speaker.outputs
    assert is_same(logits[1], logits[3]) != remembers


def test_the_asker_and_the_speaker_are_credited_with_the_episodes_return():
    trainer = trainer_of(preset="task-and-talk", method="simple", gamma=0.5)
    episodes = batch_of(trainer, 2000)
    assert episodes.solved.any()
    for decisions in (episodes.asker, episodes.speaker):
        np.testing.assert_allclose(decisions.returns.reshape(-1, 2).T, [0.5 * episodes.solved] * 2)


def test_a_reward_that_is_paid_to_the_dialogue_reaches_all_but_the_listener():
    gift = {"use": lambda batch: np.ones(len(batch.concepts)), "paid_to": "dialogue", "weight": 3}
    plain, paid = (
        batch_of(trainer_of(preset="task-and-talk", method="simple", rewards=rewards))
        for rewards in ({}, {"gift": gift})
    )
    for agent, gain in (("speaker", 3), ("asker", 3), ("listener", 0)):
        np.testing.assert_allclose(getattr(paid, agent).returns - getattr(plain, agent).returns, gain, atol=1e-5)


def test_features_are_a_rotation_of_the_words_that_follows_the_seed():
    def features(**values):
        settings = resolve({"preset": "strict-visual", "speaker_sees": "features"} | values)
        words = settings.concept_split.table
        settings.referee.reset(words, rng(), "train")
        return words, settings.referee.speaker_view()

    words, seen = features(seed=1)
    np.testing.assert_allclose(seen @ seen.T, (words[:, None] == words).sum(-1), atol=1e-5)
    assert (abs(seen) > 0.01).mean() > 0.9
    assert [is_same(seen, features(seed=2, **given)[1]) for given in ({}, {"rotation_seed": 1})] == [False, True]


def test_a_picture_has_the_target_alone_at_any_size_and_place_and_no_word_for_it():
    env = parallel_env(preset="strict-visual", speaker_sees="picture")
    red, blue = (
        np.array(
            [env.reset(seed=seed, options={"instruction": f"walk to the {look}"})[0]["speaker"] for seed in range(20)]
        )
        for look in ("red circle", "blue square")
    )
    assert np.unique(np.r_[red, blue][:, :6], axis=0).tolist() == [[1, 0, 0, 0, 1, 0]]
    pictures = red[:, 6:].reshape(20, -1, 3)
    assert (len(np.unique(pictures.sum((1, 2)).round(2))), len(np.unique(pictures, axis=0)) > 10) == (4, True)
    assert (pictures.sum(1).argmin(1) == 0).all()  # It is a negative.


def test_the_scene_has_the_target_marked_for_the_speaker_alone():
    env = parallel_env(speaker_sees="scene", observation="objects")
    things = [thing(1, 1), thing(2, 2, "blue")]
    first, second = (env.reset(options={"scene": scene("walk", things, target=target)})[0] for target in (0, 1))
    view = first["listener"][env.view_key]
    np.testing.assert_equal(view, second["listener"][env.view_key])
    marks = [
        np.argwhere(each["speaker"][-view.size :].reshape(view.shape) != view).tolist() for each in (first, second)
    ]
    assert [len(each) for each in marks] == [1, 1] and marks[0] != marks[1]


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("task-and-talk", [1, 0.5]),
        ("repair", [0.976, 0.901]),
        ("strict-narrow", [1, 0.54, 1]),
        ("strict-asking", [1, 0.54, 1]),
    ],
)
def test_the_scripts_give_each_presets_ceilings(preset, expected):
    found = scripted_successes(resolve({"preset": preset}), 4096, 0)
    assert list(found.values()) == pytest.approx(expected, abs=0.02)


def test_task_and_talk_withholds_13_of_its_64_objects():
    split = resolve({"preset": "task-and-talk"}).concept_split
    assert (split.train.sum(), split.test.sum()) == (51, 13)


def test_a_language_that_depends_on_the_scene_is_scored_on_episodes():
    trainer = trainer_of(preset="strict-narrow", speaker_sees="scene")
    evaluation = api.evaluate(trainer, episodes=32)
    assert (evaluation["sampled_views"], set(evaluation["slot_swaps"].values())) == (512, {None})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"slots": 3, "rounds": 2}, "cannot share 3 slots"),
        ({"question_size": 2, "opens": "speaker"}, "nothing is asked"),
        ({"rounds": 2, "channel": "continuous"}, "onehot or binary"),
        ({"channel_erasure": 0.1, "variable_length": True}, "one length"),
        ({"question_size": 256, "slot_size": 100}, "limit is 16,384"),
        ({"preset": "strict-sequence", "speaker_sees": "scene"}, "several targets"),
        ({"preset": "strict-large", "speaker_sees": "picture"}, "Pixels"),
        ({"preset": "task-and-talk", "method": "qmix"}, "qmix.*no questions"),
        ({"preset": "strict-asking", "method": "gumbel"}, "gumbel.*questions"),
        ({"preset": "task-and-talk", "listeners": 2}, "one listener"),
        ({"question_size": 2, "asker": "scripted"}, "a game with a script"),
        ({"preset": "repair", "asker": "lab_components:Asker", "spare": 1}, "asker.*logits and values"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(lab, values, cause):
    with pytest.raises(UsageError, match=cause):
        _rehearse(resolve(values))


@pytest.mark.parametrize("values", [{"asker_rate": 0.1}, {"asker": "scripted"}, {"opens": "speaker"}])
def test_a_setting_of_the_asking_gets_a_warning_if_there_are_no_questions(values):
    [warning] = warnings_of(resolve(values), values)
    assert "no questions" in warning


def test_a_users_asker_is_trained(lab):
    trainer = trainer_of(preset="task-and-talk", asker="lab_components:Asker", episodes=64, batch_episodes=32)
    assert trainer.train().agents.asker.logits.any()
