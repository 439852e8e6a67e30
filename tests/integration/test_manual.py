"""The examples of docs/rllib.md and docs/own-loss.md, run as they stand but for their budgets."""

import runpy

import pytest
from manual import code_of

from rllib_models.storage import folders

OWN_CONFIG, EVALUATION, EXPORT, OWN_MODEL, OWN_TUNER, NEW_STACK = code_of("rllib.md", "python")


@pytest.fixture
def run(ray_running, lab):
    def run_example(code, **budgets):
        for full, short in budgets.values():
            assert full in code
            code = code.replace(full, short)
        (lab / "example.py").write_text(code)
        return runpy.run_path(str(lab / "example.py"), run_name="__main__")

    return run_example


@pytest.mark.long
def test_the_new_stack_starts_to_find_a_language(run, lab):
    # RLlib's own sampler is slow, so the episodes are short and the iterations small.
    game = ('preset="walk"', "max_steps=1, lambda3=0")
    batches = ("train_batch_size=4000, minibatch_size=256", "train_batch_size=256, minibatch_size=32")
    names = run(NEW_STACK, steps=("195_000", "6000"), game=game, batches=batches)
    assert names["result"]["custom_metrics"]["discriminator_loss"] < 2.55  # A blind guess loses log 16 = 2.77.
    assert folders.read_json(lab / "runs" / "new-stack" / "evaluation.json")["train_success"] > 0.8


def test_the_old_stacks_example_gives_every_concept_its_own_message(run):
    result = run(OWN_CONFIG)["result"]
    assert (result["sampler"], result["custom_metrics"]["distinct_messages"]) == ("batched", 16)


def test_evaluation(run):
    figures = run(EVALUATION)["figures"]
    assert (figures["num_episodes"], figures["episode_return_mean"]) == (1000, 2 * figures["success"])


def test_export(run):
    names = run(EXPORT, episodes=("20_000", "2000"))
    agents = names["algorithm"].agents
    assert names["message"].tolist() == agents.greedy_messages(agents.split.ids([[0, 2, 3, 0]]), None)[0].tolist()


def test_own_model_and_callback(run, lab):
    names = run(OWN_MODEL, episodes=("20_000", "1000"))
    assert names["algorithm"].get_policy("listener").model.sharpness != 1
    assert folders.read_json(lab / "runs" / "tempered" / "evaluation.json")["episodes_trained"] == 1000


@pytest.mark.slow
@pytest.mark.long
def test_own_tuner_with_asha_and_population_based_training(run):
    # PBT replaces the worse trial after two iterations, of 256 episodes each here.
    names = run(OWN_TUNER + "\nassert not best.errors", episodes=("20_000", "768"), steps=("25_000", "0"))
    assert names["population"]._num_perturbations == 1
    for result in names["best"]:
        last, lambdas = result.metrics["custom_metrics"], result.config["env_config"]
        assert (result.metrics["episodes_total"], result.metrics["done"]) == (768, True)
        # The λs in force are the trial's newest, not those of the checkpoint that it was given.
        loss = lambdas["lambda2"] - last["coverage_reward"] / lambdas["lambda1"]
        assert loss == pytest.approx(last["discriminator_loss"], abs=0.15)


@pytest.mark.slow
@pytest.mark.long
def test_the_tutorial_ends_with_a_figure(run, lab):
    code = "\n".join(code_of("own-loss.md", "python"))
    tiny = {
        "episodes": ("30_000", '256, "curriculum": False'),
        "trials": ('"trials": 4', '"trials": 1'),
        "responses": ('"response_seeds": 3', '"response_seeds": 0'),
        "comparison": ("tune=4", "tune=1"),
        "seeds": ("seeds=3", "seeds=1"),
    }
    names = run(code, **tiny)
    assert names["runs"]["losses.collisions.weight"].notna().tolist() == [False, True]
    assert list(names["curves"]) == ["baseline", "no collisions"]
    assert (lab / "runs" / "loss" / "curves.pdf").read_bytes().startswith(b"%PDF")
