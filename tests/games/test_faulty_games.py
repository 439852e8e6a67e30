"""A game's or an env's fault is named before anything starts."""

import numpy as np
import pytest
from game_cases import CORRIDOR
from gymnasium import spaces
from helpers import trainer_of

from commgscan import parallel_env
from commgscan.errors import UsageError
from rllib_models import resolve, save_run
from rllib_models.storage import folders
from tuning import api


@pytest.fixture
def games(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab)
    import lab_games

    return lab_games


def ones(rows, *shape):
    return np.ones((len(rows), *shape))


def changed(parent, **changes):
    """A subclass with other methods, and with other attributes after its __init__."""

    def init(self):
        parent.__init__(self)
        vars(self).update({name: each for name, each in changes.items() if not callable(each)})

    return type(
        "Faulty", (parent,), {"__init__": init} | {name: each for name, each in changes.items() if callable(each)}
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"view": lambda self, rows: ones(rows, 7, 4)},
            r"Faulty.view .* shape \(7, 4, 7\) here; got shape \(7, 7, 4\)",
        ),
        ({"view": lambda self, rows: np.nan * ones(rows, 4, 7)}, "view .* NaN"),
        ({"view": lambda self, rows: 2 * ones(rows, 4, 7)}, "view gave 2, which is outside its view_space"),
        ({"view": lambda self, rows: np.random.default_rng().random((len(rows), 4, 7))}, "view gave two results"),
        ({"view": lambda self, rows: None}, "view must return .* got None"),
        ({"step": lambda self, rows, actions: ones(rows)}, "step must return two arrays"),
        ({"step": lambda self, rows, actions: (np.inf * ones(rows), ones(rows))}, "step must return rewards of finite"),
        ({"step": lambda self, rows, actions: (1.0, ones(rows))}, r"rewards of shape \(7,\) here"),
        ({"step": lambda self, rows, actions: (ones(rows), 4 * ones(rows))}, r"step .* 3 \(out of time\); got 4"),
        (
            {"step": lambda self, rows, actions: (ones(rows), 0 * ones(rows))},
            "step left an episode running after max_st",
        ),
        (
            {"step": lambda self, rows, actions: ones(rows, 3)[0, actions]},
            "step raised IndexError at test_faulty.* to 3",
        ),
        ({"solution": lambda self, rows: 4 * ones(rows)}, "solution must return actions from 0 to 3; got 4"),
        ({"speaker_space": spaces.Box(0, 1, (2,))}, "has no method speaker_view"),
        ({"speaker_view": lambda self: 0}, "speaker_view needs a speaker_space"),
        ({"picture": lambda self, row: np.zeros((4, 4))}, "picture must return uint8"),
        ({"view_space": spaces.Discrete(3)}, "view_space must be a gymnasium Box"),
        ({"action_count": 2.5}, "action_count must be a whole number"),
        ({"attributes": {"color": 1}}, "give 'color' a count, or a list of words"),
        ({"attributes": {"shape": ["cup", "Cup"]}}, "has a word twice"),
        ({"attributes": {}}, "gives its speaker nothing to see"),
        ({"attributes": dict.fromkeys("abc", 1000)}, "1,000,000,000 concepts"),
    ],
)
def test_a_faulty_game_is_refused_before_ray_starts_and_leaves_no_run(games, lab, monkeypatch, changes, cause):
    monkeypatch.setattr("rllib_models.runs.launcher.ray_session", None)
    game = changed(games.Match, **changes)
    for start in (lambda: api.train(lab / "run", game=game), lambda: parallel_env(game=game)):
        with pytest.raises(UsageError, match=cause):
            start()
    assert not (lab / "run" / folders.MANIFEST).exists()


def test_a_game_that_would_differ_between_processes_is_refused(games):
    class Unseeded(games.Match):
        def __init__(self):
            super().__init__()
            self.shade = np.random.random()

        def view(self, rows):
            return self.shade * super().view(rows)

    with pytest.raises(UsageError, match="seed anything random in __init__"):
        trainer_of(game=Unseeded)


def test_a_fault_that_comes_late_is_named_too(games):
    def step(self, rows, actions):
        return np.full(len(rows), np.nan if len(rows) > 100 else 0), ones(rows)

    with pytest.raises(UsageError, match=r"Faulty\.step .* NaN"):
        trainer_of(game=changed(games.Match, step=step)).step()


def without_walker(self, actions):
    return {}, {}, {}, {}, {}


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        ({"listener": "listener_0"}, {}, r"no agent 'listener_0'.*\['guide', 'walker'\]"),
        ({"heard": [2, 5]}, {}, r"heard = \[2, 5\] must mark a part"),
        ({"env_options": {"limits": 3}}, {}, "__init__ raised TypeError.*limits"),
        ({"env": "lab_games:Nowhere"}, {}, "Cannot import"),
        ({"success_key": "won"}, {}, "success_key = 'won'"),
        ({"concept": lambda seen: 1}, {}, "concept gave concept 1 different values"),
        ({}, {"possible_agents": ("guide", "walker", "dog")}, "must have two agents"),
        ({}, {"action_space": lambda self, agent: spaces.Box(0, 1, (2,))}, "walker must have Discrete actions"),
        ({}, {"step": without_walker}, "step must give 'walker' an observation"),
        ({}, {"observe": lambda self: {"guide": 0}}, "reset must return .* 'walker'"),
        ({}, {"observe": lambda self: {"guide": 0, "walker": np.zeros(2)}}, r"walker must observe the shape \(3,\)"),
        (
            {},
            {"step": lambda self, actions: (self.observe(), *[{"walker": 0}] * 4)},
            "did not end an episode within 10,000 steps",
        ),
    ],
)
def test_a_faulty_env_is_refused(games, options, changes, cause):
    env = changed(games.Corridor, **changes) if changes else games.Corridor
    with pytest.raises(UsageError, match=cause):
        trainer_of(game="pettingzoo", game_options=CORRIDOR | {"env": env} | options)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"game": "os:getcwd"}, "subclass of commgscan.Game"),
        ({"game": "referense"}, "give grid, reconstruction, reference, task-and-talk, pettingzoo or an import path"),
        ({"game": "pettingzoo"}, "Give game_options.env"),
        ({"game": "reference", "preset": "visual"}, "preset visual is for the game grid"),
        ({"game": "reference", "method": "aligned"}, "method aligned cannot run on reference .* needs the grid"),
        ({"game": "reference", "method": "oracle"}, "method oracle needs the option reveal_target"),
        ({"game": "reference", "withheld": "a0"}, "leaves .*a0.* out of training"),
        ({"game": "reference", "withheld": "a9 b0"}, "Unknown word 'a9'"),
        ({"game": "reference", "test_share": 0.3}, "need data"),
        ({"game": "reference", "attribute_count": 1, "value_count": 3}, "make only 3 things"),
        ({"preset": "reconstruction-rare", "withheld_share": 0.2}, "has a test of its own"),
        ({"preset": "speaker-listener", "speaker": "lstm"}, "lstm speaker needs a game whose speaker sees"),
        ({"preset": "speaker-listener", "method": "perfect"}, "method perfect .* concepts that have attributes"),
        ({"preset": "speaker-listener", "losses.taught.use": "imitation"}, "a game with a method solution"),
    ],
)
def test_settings_that_do_not_suit_the_game_are_refused(values, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(values)


@pytest.mark.parametrize("function", ["subprocess:run", "shutil:copyfile", "rllib_models.storage.folders:write_json"])
def test_a_runs_folder_cannot_have_just_any_function_called_as_its_env(function, games):
    with pytest.raises(UsageError, match="env must be a PettingZoo env's class"):
        resolve({"game": "pettingzoo", "env": function})


def test_a_folder_cannot_bring_its_own_env(games, lab):
    path = save_run(trainer_of(game="pettingzoo", game_options=CORRIDOR), lab / "run")
    manifest = folders.read_json(path / folders.MANIFEST)
    manifest["settings"]["game_options"]["env"], manifest["settings"]["plugin_folder"] = "brought:env", str(path)
    folders.write_json(path / folders.MANIFEST, manifest)
    (path / "brought.py").write_text("raise SystemExit")
    with pytest.raises(UsageError, match="would run its own"):
        api.evaluate(path)
