from collections import Counter

import numpy as np
import pytest
from helpers import assert_all_solvable, fewest_steps, thing
from pettingzoo.test import parallel_api_test

from commgscan import parallel_env, parse, parse_sequence
from commgscan.concepts.instructions import describe_sequence
from commgscan.concepts.vocabulary import ACTIONS
from commgscan.config import WorldConfig
from commgscan.scripted import floor
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.scenes import clauses_of, scene_of
from commgscan.world.solver import solve
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT

TIER = {"rules": "strict", "split": "sequence"}
COMPASS = {"east": (0, 1), "south": (1, 0), "west": (0, -1), "north": (-1, 0)}


def generated(count, lengths=range(1, 13), **settings):
    config, rng = WorldConfig(**TIER | settings), np.random.default_rng(0)
    split = split_of(config)
    ids = split.draw(np.isin(np.arange(1, 13), lengths), count, rng)
    return ids, World.generate(config, split.rows(ids), rng)


class Reference:
    """The rules as docs/environment.md words them, on a scene's dictionary."""

    def __init__(self, scene):
        self.cells = [(each["row"], each["col"]) for each in scene["objects"]]
        self.place, self.facing = (scene["listener"]["row"], scene["listener"]["col"]), scene["listener"]["facing"]
        self.clauses, self.finished, self.force, self.steps = scene["clauses"], 0, [], 0

    def beside(self, sign):
        cell = tuple(now + sign * step for now, step in zip(self.place, COMPASS[self.facing], strict=True))
        return cell if min(cell) >= 0 and max(cell) < 4 else None

    def step(self, action):
        force, self.force, self.steps = self.force, [], self.steps + 1
        if action in ("left", "right"):
            self.facing = list(COMPASS)[(list(COMPASS).index(self.facing) + (1 if action == "right" else -1)) % 4]
        elif action in ("forward", "backward"):
            self.place = self.beside(1 if action == "forward" else -1) or self.place
        elif self.place in self.cells:
            if action in ("push", "pull"):
                self.force = [*force, action] if action in force else [action]
            elif action == "pickup" or not self.as_told(force):
                return FAILED
            else:
                self.finished += 1
        if self.finished == len(self.clauses):
            return SOLVED
        return TIMED_OUT if self.steps == 14 * len(self.clauses) else RUNNING

    def as_told(self, force):
        verb, target, weight = self.clauses[self.finished].values()
        if verb == "walk":
            return self.place == self.cells[target] and not force
        free = self.beside(1 if verb == "push" else -1) not in (None, *self.cells)
        return self.place == self.cells[target] and force == [verb] * (1 + (weight == "heavy")) and free


def test_the_batched_rules_agree_with_a_plain_reference():
    (_, world), rng, endings = generated(200, (1, 2, 4)), np.random.default_rng(1), Counter()
    for row in range(len(world)):
        start = scene_of(world, row)
        reference, status = Reference(start), RUNNING
        # From nearly right to aimless, with few commitments, so that every ending occurs, and at any clause.
        slips, plan = rng.choice([0.1, 0.4, 0.8]), []
        while status == RUNNING:
            if rng.random() < slips or not (plan := plan or solve(world, row)):
                plan = [rng.choice(8, p=[0.16] * 6 + [0.005, 0.035])]
            action = plan.pop(0)
            status = reference.step(ACTIONS[action])
            assert world.step([row], [action])[0] == status
            now = scene_of(world, row)
            assert (*reference.place, reference.facing) == tuple(now["listener"].values())
            assert now["finished"] == reference.finished
            if status != FAILED:
                assert now["objects"] == start["objects"]
                assert abs(world.episodes["force"][row]) == len(reference.force) or ACTIONS[action] == "done"
        endings[status, min(reference.finished, 1)] += 1
    assert min(endings[each] for each in [(SOLVED, 1), (FAILED, 0), (FAILED, 1), (TIMED_OUT, 0), (TIMED_OUT, 1)]) > 0


@pytest.mark.parametrize("settings", [{}, {"max_steps": 8}, {"obstacles": 2, "grid_size": 5, "max_steps": 11}])
def test_any_order_can_be_solved_on_any_scene(settings):
    _, world = generated(60, **settings)
    others = np.roll(world.clauses, 1, axis=0)
    world.clauses[:], world.episodes["verb"] = others, others["verb"][:, 0]
    assert_all_solvable(world)


def test_a_plan_is_as_short_as_a_search_of_every_state_finds():
    _, world = generated(12, [3])
    for row in range(len(world)):
        assert len(solve(world, row)) == fewest_steps(world.copy([row]))


def test_instructions_tour_the_scene_evenly_and_the_scene_gives_no_hint():
    ids, world = generated(6000, (4, 5, 6))
    present, split = ids >= 0, split_of(world.config)
    np.testing.assert_allclose(np.bincount(present.sum(1))[4:] / 6000, 1 / 3, atol=0.02)
    np.testing.assert_allclose(np.bincount(ids[present]) / present.sum(), 1 / 80, atol=0.003)
    assert np.diff(world.clauses["target"])[present[:, 1:]].all()
    assert all(clauses_of(scene_of(world, row)) == split.clauses(ids[row]) for row in range(200))
    ranks = (4 * world.objects["row"] + world.objects["col"]).argsort(1).argsort(1)
    first, second = np.take_along_axis(ranks, world.clauses["target"][:, :2], 1).T
    np.testing.assert_allclose(
        np.bincount(4 * first + second, minlength=16) / 6000, (1 - np.eye(4)).ravel() / 12, atol=0.015
    )


def test_the_listener_sees_its_count_and_nothing_of_what_is_left():
    _, world = generated(50, [2], observation="objects")
    longer = world.copy()
    longer.clauses[:, 2], longer.episodes["steps"] = longer.clauses[:, 0], 9
    longer.clauses["weight"] ^= 1
    np.testing.assert_equal(world.view(slice(None)), longer.view(slice(None)))
    plan = solve(world)
    world.step([0] * (plan.index(7) + 1), plan[: plan.index(7) + 1])
    assert world.view([0, 1])[:, 0, -1].tolist() == [1, 0]


@pytest.mark.parametrize(("validation", "train", "test"), [(False, {1, 2, 3}, {4, 5, 6}), (True, {1, 2}, {3})])
def test_each_subset_has_its_lengths(validation, train, test):
    for subset, lengths in (("train", train), ("test", test)):
        env = parallel_env(preset="strict-sequence", subset=subset, validation=validation)
        assert {(env.reset(seed=seed), len(env.scene()["clauses"]))[1] for seed in range(30)} == lengths


def test_the_floor_is_one_guess_a_clause():
    # A guess has the weight right in 3 of 5 tasks, and the object in 1 of 4, or of 3 after the first clause.
    config = WorldConfig(**TIER)
    assert floor(config, 1024) == pytest.approx(0.15 * (1 + 0.2 + 0.04) / 3, abs=0.016)
    assert floor(config, 1024, 0, "test") < 0.004


def test_the_env_plays_a_typed_instruction_and_takes_its_own_scene_back():
    env = parallel_env(preset="strict-sequence", render_mode="ansi")
    seen, _ = env.reset(seed=0, options={"instruction": "Push the RED circle twice,and then walk to a blue square."})
    assert env.instruction == "push the red circle twice, then walk to the blue square"
    assert seen["speaker"][:3].tolist() == [[1, 0, 0, 1], [0, 1, 1, 0], [-1] * 4]
    assert env.action_space("speaker").nvec.tolist() == [5] * 48
    env.step({"speaker": [1, 2]})
    plan = solve(env.world)
    for action in plan[: plan.index(7) + 1]:
        seen, rewards, *_ = env.step({"listener": action})
    assert (seen["listener"]["finished"], rewards["listener"], env.render()[-11:]) == (1, 0, "finished: 1")
    assert env.state() in env.state_space
    env.reset(options={"scene": (halfway := env.scene())})
    assert env.scene() == halfway
    env.step({"speaker": []})
    assert [env.step({"listener": action})[1]["speaker"] for action in solve(env.world)][-2:] == [0, 1]


@pytest.mark.parametrize("observation", ["grid", "objects"])
def test_the_env_passes_pettingzoos_check(observation):
    parallel_api_test(parallel_env(preset="strict-sequence", subset="test", observation=observation), 300)


def test_every_drawn_instruction_reads_back():
    ids, world = generated(100)
    for clauses in map(split_of(world.config).clauses, ids):
        assert parse_sequence(describe_sequence(clauses)) == clauses


def typed(instruction):
    return lambda env: env.reset(options={"instruction": instruction})


def staged(**changes):
    scene = {"listener": {"row": 0, "col": 0, "facing": "east"}, "objects": [thing(1, 1)]}
    return lambda env: env.reset(options={"scene": scene | {"clauses": [{"verb": "walk", "target": 0}]} | changes})


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (typed("walk red circle then push red circle"), "different objects"),
        (typed("walk red circle then walk blue circle then walk green circle"), "two colors at most"),
        (typed("walk red circle then"), "before it and after it"),
        (typed("walk red circle then blue circle"), "names no verb"),
        (typed("walk red circle then pick up blue circle"), "this world's tasks"),
        (typed(" then ".join(["walk red circle", "walk blue circle"] * 7)), "at most 12 clauses"),
        (staged(clauses=[{"verb": "walk", "target": 1}]), "target is 1"),
        (staged(finished=1), "nothing is left"),
        (lambda env: staged()(parallel_env()), "strict-sequence"),
        (lambda env: parse("walk red circle then walk blue circle"), "strict-sequence"),
        (lambda env: parallel_env(split="sequence"), "rules = 'strict'"),
        (lambda env: parallel_env(**TIER, tasks="pickup"), "no pickup"),
        (lambda env: parallel_env(**TIER, variable_length=False), "variable_length"),
        (lambda env: parallel_env(**TIER, flat=True), "too many"),
        (lambda env: World.generate(env.config, [[[-1] * 4, [0] * 4]], env.np_random), "only -1 after the last"),
        (lambda env: (env.world.clauses["target"].fill(9), env.world.copy()), "a clause whose"),
    ],
)
def test_mistakes_name_their_cause(mistake, cause):
    env = parallel_env(preset="strict-sequence")
    env.reset(seed=0)
    with pytest.raises(ValueError, match=cause):
        mistake(env)
