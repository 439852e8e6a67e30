"""One small case of each kind of game. Those with plug-ins or files need the `lab` fixture, and `write_data`."""

import numpy as np

CORRIDOR = {"env": "lab_games:Corridor", "speaker": "guide", "listener": "walker", "heard": [1, 3]}
GAMES = {
    "own": {"game": "lab_games:Match"},
    "reconstruction": {"preset": "reconstruction", "value_count": 6},
    "rare": {"preset": "reconstruction-rare", "value_count": 6},
    "reference": {"preset": "reference", "attribute_count": 3},
    "labelled data": {"game": "reference", "data": "labelled.npz"},
    "plain data": {"game": "reference", "data": "plain.npz"},
    "env": {"game": "pettingzoo", "game_options": CORRIDOR},
    "labelled env": {
        "game": "pettingzoo",
        "game_options": CORRIDOR | {"concept": "lab_games:side", "success_key": "arrived"},
    },
    "mpe2": {"preset": "speaker-listener", "env_options": {"max_cycles": 2}},
}
_FEW_ROUNDS = {"slots": 3, "rounds": 3}
DIALOGUES = {
    "task and talk": {"preset": "task-and-talk"},
    "repair": {"preset": "repair", **_FEW_ROUNDS},
    "asking": {"preset": "strict-asking"},
    "scene": {"preset": "strict-narrow", "speaker_sees": "scene"},
    "features": {"preset": "strict-visual", "speaker_sees": "features", "rotation_seed": 0},
    "picture": {"preset": "strict-visual", "speaker_sees": "picture"},
    "own, in rounds": GAMES["own"] | {"rounds": 2, "question_size": 2, "channel": "binary", "slot_size": 2},
    "env, in rounds": GAMES["env"] | {"rounds": 2, "question_size": 2, "opens": "speaker"},
    "one message, in rounds": {"rounds": 2, "channel_erasure": 0.3},
}


def clusters(rows=200):
    """Small images in 4 clusters, and each one's cluster."""
    rng = np.random.default_rng(0)
    kinds = np.arange(rows) % 4
    return (rng.normal(size=(4, 3, 3))[kinds] + 0.2 * rng.normal(size=(rows, 3, 3))).round(3), kinds


def write_data(folder):
    images, kinds = clusters()
    np.savez(folder / "labelled.npz", features=images, kind=np.array(["a_b", "=c", "<i>d", "e f"])[kinds])
    np.savez(folder / "plain.npz", features=images.reshape(len(images), -1))
