"""How episodes are laid out in memory. Words are indices into `commgscan.concepts.vocabulary`."""

import numpy as np

# `force` counts pushes (above zero) or pulls (below) in a row on the object underfoot. In a sequence, `verb` and
# `target` are those of the present clause, and `finished` counts the clauses before it.
_EPISODE_FIELDS = ("row", "col", "facing", "force", "verb", "target", "steps", "status", "dark", "finished")
EPISODE = np.dtype([(name, np.int16) for name in _EPISODE_FIELDS])
CLAUSE = np.dtype([(name, np.int16) for name in ("verb", "target", "weight")])
# `color` and `shape` are the first two of the objects' attributes, whatever their names. See `blank_further`.
OBJECT = np.dtype([(name, np.int16) for name in ("row", "col", "color", "shape", "size", "weight")])

ABSENT = -1  # The row and col of an object that was picked up or only pads its array; a padding clause's verb.

RUNNING, SOLVED, FAILED, TIMED_OUT = range(4)  # An episode's status, in any game.
LEFT, RIGHT, FORWARD, BACKWARD, PUSH, PULL, PICKUP, DONE = range(8)
WALK_TASK, PUSH_TASK, PULL_TASK, PICKUP_TASK = range(4)

# One step forward, by facing: east, south, west, north.
ROW_STEP = (0, 1, 0, -1)
COL_STEP = (1, 0, -1, 0)

NO_ROUTE = 10_000  # More steps than any episode has.


def blank(episodes: int, objects: int, wall_side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Arrays of [episode], [episode, object] and wall flags [episode, row, col]. A world with no walls has side 0."""
    walls = np.zeros((episodes, wall_side, wall_side), bool)
    return np.zeros(episodes, EPISODE), np.zeros((episodes, objects), OBJECT), walls


def blank_clauses(episodes: int, clauses: int) -> np.ndarray:
    """[episode, clause], all absent. A world without sequences has 0 clauses."""
    array = np.zeros((episodes, clauses), CLAUSE)
    array["verb"] = ABSENT
    return array


def blank_further(objects: np.ndarray, attributes: int) -> np.ndarray:
    """[episode, object, attribute], for all of so many attributes but the first two."""
    return np.zeros((*np.shape(objects), attributes - 2), np.int16)


def kinds_of(objects: np.ndarray, further: np.ndarray) -> np.ndarray:
    """[episode, object, attribute]: a copy of the values of all attributes."""
    return np.dstack([objects["color"], objects["shape"], further])


def set_kinds(objects: np.ndarray, further: np.ndarray, kinds: np.ndarray) -> None:
    """The inverse of `kinds_of`, in place."""
    objects["color"], objects["shape"], further[:] = kinds[..., 0], kinds[..., 1], kinds[..., 2:]
