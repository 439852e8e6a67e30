"""No concept that is reported as zero-shot was trained on, or steered a choice."""

import numpy as np
import pytest
from helpers import DATA, GRID_METHODS, GRID_PRESETS, trainer_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from commgscan.errors import UsageError
from commgscan.splits import split_of
from rllib_models import resolve, save_run
from rllib_models.analysis.language import scored_concepts
from rllib_models.storage import folders, migrations
from rllib_models.storage.borrowed import seen_share
from rllib_models.storage.settings_file import SettingsFile
from tuning import api
from tuning.search.plan import Plan
from tuning.studies.study import Study

SMALL = {"episodes": 16, "batch_episodes": 16, "hidden_size": 8}
SEARCH = {"trials": 4, "seeds": 2, "finalists": 1, "finalist_seeds": 2, "test_seeds": 3, "response_seeds": 1}
ROLES = ("init_from", "frozen_speaker", "frozen_listener")
SEEDS = st.integers(0, 50)
HOLDOUTS = st.one_of(
    st.sampled_from([{}, {"withheld": "blue circle"}, {"withheld": "red circle,green square"}]),
    st.fixed_dictionaries(
        {"withheld_share": st.sampled_from([0.2, 0.5]), "withheld_seed": st.one_of(st.just("seed"), SEEDS)}
    ),
)


@st.composite
def worlds(draw, presets=tuple(GRID_PRESETS)):
    preset = draw(st.sampled_from(presets))
    has_other_attributes = preset in ("strict-large", "strict-narrow", "strict-asking")
    is_free = GRID_PRESETS[preset].get("split", "visual") == "visual" and not has_other_attributes
    return {"preset": preset, "method": "intrinsic", "seed": draw(SEEDS)} | (draw(HOLDOUTS) if is_free else {})


def concepts(mask):
    return set(np.flatnonzero(mask).tolist())


def touched(run):
    """What a run trains on; and of a trial, also what it is scored on."""
    split = split_of(run)
    if not run.validation:
        return concepts(split.train)
    return concepts(split.train | split.test) | set(() if run.sequences else scored_concepts(run).tolist())


def assert_no_leak(final_runs, earlier_runs):
    assert final_runs and earlier_runs
    for final in final_runs:
        test = concepts(split_of(final).test)
        assert test and not final.validation
        assert all(test.isdisjoint(touched(run)) for run in (final, *earlier_runs))


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Run folders with untrained agents, which is enough to lend a holdout."""
    monkeypatch.setattr("rllib_models.runs.saving.evaluate_agents", lambda *_: evaluation)
    evaluation, count = folders.read_json(DATA / "run-format-1" / "evaluation.json"), iter(range(10**6))

    def save(**values):
        trainer = trainer_of(**SMALL | values)
        return str(save_run(trainer, tmp_path / str(next(count)))), trainer.settings

    return save


@given(worlds())
def test_no_stage_of_a_search_before_its_test_touches_the_test(world):
    plan = Plan(world, SEARCH)
    trials = [run for stage in ("trials", "finalists", "responses") for run in plan.runs({}, stage)]
    assert_no_leak(plan.runs({}, "test"), trials)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(worlds(), st.lists(st.sampled_from(ROLES), min_size=1, max_size=2), SEEDS)
def test_a_chain_of_borrowed_agents_and_a_search_on_it_keep_the_first_holdout(saved, world, roles, seed):
    rotation = {"rotation_seed": 0} if world["preset"] == "strict-mixed" else {}  # A borrowed speaker needs its own.
    folder, first = saved(**world, **rotation)
    chain = [first]
    for role in roles:
        pupil = {"preset": world["preset"], "method": "intrinsic", "seed": (seed := seed + 1), role: folder} | rotation
        folder, run = saved(**pupil)
        assert_no_leak([run], chain)
        assert seen_share(run) == 0
        chain.append(run)
    plan = Plan(SMALL | pupil, SEARCH)
    assert_no_leak(plan.runs({}, "test"), [*chain, *plan.runs({}, "trials")])


@pytest.mark.parametrize("preset", ["strict-wide", "numeral", "strict-sequence"])
def test_a_tuned_comparison_and_a_best_toml_are_tested_on_what_their_trials_left_out(made_up, tmp_path, preset):
    api.compare(["simple", "intrinsic"], tmp_path / "study", seeds=3, tune=2, preset=preset, seed=4)
    assert_no_leak(*([run for run in made_up if bool(run.validation) is each] for each in (False, True)))
    assert Study(tmp_path / "study").caveats(["simple", "intrinsic"]) == []
    made_up.clear()
    api.search(tmp_path / "search", options=SEARCH, preset=preset, seed=4)
    best = resolve(SettingsFile(tmp_path / "search" / "best.toml").under({"seed": 9}))
    assert_no_leak([best], [run for run in made_up if run.validation])


@pytest.mark.parametrize("method", sorted({*GRID_METHODS} - {"inquiring"}))
def test_no_method_plays_or_learns_from_a_withheld_concept(method, monkeypatch):
    trainer = trainer_of(preset="visual", method=method, validation=True, episodes=64, batch_episodes=32)
    agents, asked, learnt = trainer.agents, set(), set()
    speak, outputs = agents._speak, agents.speaker_outputs

    def watched(ids, *others):
        found = speak(ids, *others)
        if found[0].requires_grad:
            found[0].register_hook(lambda grad: learnt.update(ids[grad.abs().sum(1).numpy() > 0].tolist()))
        return found

    monkeypatch.setattr(agents, "_speak", watched)
    monkeypatch.setattr(
        agents, "speaker_outputs", lambda ids, *others: asked.update(ids.tolist()) or outputs(ids, *others)
    )
    trainer.train()
    assert asked and bool(learnt) == trainer.settings.speaker_learns
    assert asked | learnt | set(trainer.discriminator_trainer.subjects.tolist()) <= concepts(agents.split.train)


def test_a_speaker_that_is_asked_answers_for_no_withheld_concept(monkeypatch):
    trainer = trainer_of(preset="strict-asking", validation=True, episodes=512)
    agents, asked, outputs = trainer.agents, set(), trainer.agents.answer_outputs
    monkeypatch.setattr(
        agents, "answer_outputs", lambda ids, *others: asked.update(ids.tolist()) or outputs(ids, *others)
    )
    trainer.train()
    assert len(asked) > 300 and asked <= concepts(agents.split.train)


def test_numerals_validation_has_every_word_and_its_mirror_is_marked(made_up, tmp_path, command):
    split = split_of(resolve({"preset": "numeral", "validation": True}))
    assert (split.train_tasks, set(split.tasks[split.test]), split.test.sum()) == (
        ["push", "push twice", "pull"],
        {"push twice"},
        4,
    )
    assert {word for pair in split.pairs[split.test] for word in pair.split()} == set(" ".join(split.pairs).split())
    status, output, _ = command("tune", "--preset", "numeral", "--validation", "mirror", "--out", tmp_path)
    assert (status, "not zero-shot" in output) == (0, True)
    assert {run.validation for run in made_up} == {"mirror", False}
    assert not resolve(SettingsFile(tmp_path / "best.toml").under({})).validation
    with pytest.raises(UsageError, match="Only the numeral split"):
        resolve({"validation": "mirror"})


def test_format_1_validated_on_the_mirror():
    run, search = (folders.read_json(DATA / f"{kind}-format-1" / folders.MANIFEST) for kind in ("run", "search"))
    for split, validation, now in (("numeral", True, "mirror"), ("numeral", False, False), ("visual", True, True)):
        assert migrations.settings(run["settings"] | {"split": split, "validation": validation})["validation"] == now
    assert migrations.manifest(search | {"values": {"preset": "numeral"}})["values"]["validation"] == "mirror"


def test_what_would_leak_is_refused(saved):
    with pytest.raises(UsageError, match="changes which kinds"):
        Plan({"preset": "strict-wide"}, {"ranges": {"colors": "6,8"}})
    (speaker, _), (listener, _) = saved(withheld="blue circle"), saved()
    with pytest.raises(UsageError, match="withheld different concepts"):
        resolve(SMALL | {"frozen_speaker": speaker, "init_from": listener})


def test_a_dry_run_names_the_borrowed_holdout(saved, command):
    folder, _ = saved(preset="strict-wide", seed=3)
    lines = command("train", "--preset", "strict-wide", "--frozen-speaker", folder, "--dry-run")[1].splitlines()
    assert ["withheld_seed", "3", "borrowed", "agent"] in map(str.split, lines)
