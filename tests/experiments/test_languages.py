"""Studying trained agents: `export`, `crossplay` and `evaluate`'s options."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import act, trainer_of

from commgscan import parallel_env
from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.storage.run_folder import RunFolder
from tuning import api

SCENES = 512


def saved(path, **values):
    trainer = trainer_of(**values).train()
    evaluation = evaluate_agents(trainer.agents, trainer.episodes, episodes=SCENES)
    RunFolder(path).write_whole(trainer.settings, trainer.state_dict(), [], evaluation)
    return path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two that speak the same perfect language, and one whose speaker says nothing."""
    folder = tmp_path_factory.mktemp("runs")
    methods = {"first": ("perfect", 0), "second": ("perfect", 1), "mute": ("mute", 0)}
    short = {"episodes": 25_000}
    return [saved(folder / name, method=method, seed=seed, **short) for name, (method, seed) in methods.items()]


def test_cross_play_has_speakers_as_rows_and_each_runs_own_figure_on_the_diagonal(runs, command, tmp_path):
    status, output, _ = command("crossplay", *runs, "--json", "--episodes", SCENES, "--out", tmp_path)
    first, second, mute = json.loads(output)["success"]
    own = [api.evaluate(run, episodes=SCENES)["train_success"] for run in runs]
    assert (status, [first[0], second[1], mute[2]]) == (0, own)
    assert first == second
    assert mute[0] < first[0] - 0.2
    with_others = np.array([first, second, mute])[~np.eye(3, dtype=bool)]
    assert f"{with_others.mean():.1%}" in (tmp_path / "crossplay.html").read_text()


def test_cross_play_refuses_runs_of_other_games_and_a_lone_run(runs, tmp_path):
    other = saved(tmp_path / "other", episodes=1, slot_size=5)
    with pytest.raises(UsageError, match="slot_size = 4 and 5"):
        api.crossplay([runs[0], other])
    with pytest.raises(UsageError, match="different runs; got 1"):
        api.crossplay([runs[0], runs[0]])


def test_noise_in_evaluation_costs_a_listener_that_listens(runs, command):
    clean, noisy = (
        json.loads(command("evaluate", runs[0], "--json", "--episodes", SCENES, "--channel-noise", noise)[1])
        for noise in (0, 0.75)
    )
    assert noisy["train_success"] < clean["train_success"] - 0.15
    assert (noisy["evaluation_episodes"], noisy["channel_noise"], noisy["conflict_count"]) == (SCENES, 0.75, 0)
    assert command("evaluate", runs[0], "--episodes", 0)[0] == 2


@pytest.mark.parametrize("method", ["population", "concise"])
def test_populations_and_messages_of_any_length_play_export_and_cross(method, command, tmp_path):
    runs = [saved(tmp_path / f"seed {seed}", method=method, seed=seed, episodes=768) for seed in (0, 1)]
    own = [api.evaluate(run, episodes=64) for run in runs]
    crossed = api.crossplay(runs, episodes=64)["success"]
    assert [crossed[0][0], crossed[1][1]] == pytest.approx([each["train_success"] for each in own])
    assert api.play(runs[0], "walk to the blue circle").message == own[0]["lexicon"]["walk to the blue circle"]
    assert command("export", runs[0], "--out", tmp_path / "lines.jsonl", "--episodes", 40)[0] == 0
    lines = (tmp_path / "lines.jsonl").read_text().splitlines()
    assert len(lines) == 40
    for line in map(json.loads, lines):
        assert line["message"] == line["received"] == own[0]["lexicon"][line["instruction"]]
    status, output, _ = command("evaluate", runs[0], "--episodes", 64)
    assert status == 0
    assert {"population": "agreement of speakers", "concise": "mean length"}[method] in output


def test_exported_episodes_are_those_evaluated(runs, tmp_path):
    table = pd.read_json(api.export(runs[0], tmp_path / "all.jsonl", episodes=2 * SCENES), lines=True)
    evaluation = api.evaluate(runs[0], episodes=SCENES)
    rates = table.groupby("subset").success.mean().to_dict()
    assert rates == {"train": evaluation["train_success"], "test": evaluation["zero_shot_success"]}
    assert all(evaluation["lexicon"][row.instruction] == row.message for row in table.itertuples())
    with pytest.raises(UsageError, match="exists"):
        api.export(runs[0], tmp_path / "all.jsonl")


def test_exported_actions_replay_in_the_env_without_the_masters_choice(tmp_path):
    run = saved(tmp_path / "run", preset="visual", method="perfect", episodes=5000)
    lines = api.export(run, tmp_path / "episodes.jsonl", episodes=80).read_text().splitlines()
    episodes, env = list(map(json.loads, lines)), parallel_env(tasks=("walk", "push", "pull"))
    for episode in episodes:
        _, reward, *ends = act(env, episode["scene"], " ".join(episode["actions"]))
        assert (reward, any(ends)) == (episode["success"], True)
    assert {episode["success"] for episode in episodes} == {True, False}


def test_play_returns_the_actions_and_what_each_symbol_stands_for(runs):
    episode = api.play(runs[0], "walk to the blue circle")
    assert [(each.word, each.matches, each.uses) for each in episode.meanings] == [("blue", 4, 4), ("circle", 4, 4)]
    _, reward, *ends = act(parallel_env(), episode.moments[0].scene, " ".join(episode.actions))
    assert (reward, any(ends)) == (episode.solved, True)
