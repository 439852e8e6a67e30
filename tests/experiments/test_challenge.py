"""The challenge's rules, its column of hints, and its table."""

import csv

import pandas as pd
import pytest
from helpers import ROOT

from commgscan.errors import UsageError, UsageWarning
from rllib_models import declare, resolve
from rllib_models.config.components import (
    ADDITIVE_ATTENTION,
    ADDITIVE_SPEAKER,
    LINEAR_READER,
    POSITION_PENALTY,
    SLOT_TIE,
    TYPED_MODULES,
)
from rllib_models.config.hints import CLAUSE_BOUNDARIES, hints_of, priors_of
from rllib_models.networks.speakers import LstmSpeaker
from rllib_models.networks.standard import MlpSpeaker
from tuning import api
from tuning.paper import challenge_table as report
from tuning.paper.challenge import BUDGET, TASKS, TRACKS, challenge_arms
from tuning.reports.tables import Table
from tuning.studies.design import Design
from tuning.studies.request import read_design
from tuning.studies.study import Study

ADDITIVE, CLAUSES = ADDITIVE_SPEAKER, CLAUSE_BOUNDARIES
[SLOTS], [MODULES] = SLOT_TIE, TYPED_MODULES
SEQUENCES = {"preset": "strict-sequence", "method": "simple"}


class Silent(LstmSpeaker):
    pass


@declare(hints={})
class Frank(MlpSpeaker):
    pass


def planned(**entry):
    return challenge_arms(Design.of({"arms": {"mine": entry}}), None, None)


@pytest.mark.parametrize(
    ("values", "hints"),
    [
        ({"method": "intrinsic"}, [ADDITIVE, SLOTS]),
        ({"method": "aligned"}, [ADDITIVE, MODULES, SLOTS]),
        ({"method": "teachable"}, [ADDITIVE]),
        ({"method": "perfect"}, [SLOTS]),
        ({"method": "general"}, []),
        (SEQUENCES | {"method": "general"}, []),
        ({"method": "simple", "speaker_reads": "last"}, []),
        ({"method": "simple", "speaker": "rllib_models.networks.speakers:LstmSpeaker"}, [ADDITIVE]),
        ({"method": "simple", "speaker": Silent}, [ADDITIVE, "test_challenge:Silent: not declared"]),
        ({"method": "simple", "speaker": Frank}, []),
        (SEQUENCES | {"speaker": "seq2seq", "clause_reader": "pointer"}, []),
        (SEQUENCES | {"speaker": "seq2seq"}, [CLAUSES]),
        (SEQUENCES | {"speaker": "mlp", "clause_reader": "pointer"}, [CLAUSES]),
        (SEQUENCES | {"speaker": "seq2seq", "clause_reader": "pointer", "lambda1": 1}, [CLAUSES]),
        (SEQUENCES | {"speaker": "seq2seq", "clause_reader": "pointer", "method": "mappo"}, [CLAUSES]),
    ],
    ids=str,
)
def test_hints_follow_from_the_components_in_use(values, hints):
    assert hints_of(resolve(values)) == hints


def test_what_is_allowed_is_named_too():
    assert priors_of(resolve({"method": "teachable"})) == [*ADDITIVE_ATTENTION, *LINEAR_READER]
    sparse = resolve({"method": "teachable", "lambda1": 0, "policy_sparsity": 0.1})
    assert priors_of(sparse) == [*ADDITIVE_ATTENTION, *POSITION_PENALTY]


@pytest.mark.parametrize(
    "entry",
    [{}, {"method": "general"}, {"method": "aligned"}, {"method": "mappo"}, {"clause_reader": "attention"}],
    ids=str,
)
def test_an_entry_has_the_same_settings_on_every_task(entry):
    first, *others = (arm.settings for arm in planned(**entry, part="labelled").values())
    assert len(others) == 3
    idle = [] if first.trains_discriminator else ["discriminator"]
    for settings in others:
        assert first.differences(settings, ["preset", *map(first.full_name, first.conditions()), *idle]) == []
        assert settings.episodes == BUDGET["episodes"]


@pytest.mark.parametrize("entry", [{}, {"method": "mappo"}, {"speaker": "answering"}], ids=str)
def test_the_second_track_hides_the_concept_and_takes_nothing_from_a_presets_own_method(entry):
    first, *others = (arm.settings for arm in planned(**entry, part="unlabelled").values())
    assert [each.preset for each in (first, *others)] == list(TRACKS["unlabelled"])
    for settings in (first, *others):
        assert not settings.labels and settings.world.speaker_sees != "words"
        unlike = first.differences(settings, ["preset", *map(first.full_name, first.conditions())])
        assert [name for name in unlike if not name.startswith("asker_options")] == []


@pytest.mark.parametrize(
    "fixed",
    [{"labels": True}, {"slots": 8}, {"episodes": 10}, {"withheld_seed": 1}, {"object_attributes": {"color": 2}}],
    ids=str,
)
def test_the_world_the_channel_and_the_budget_are_fixed(fixed):
    with pytest.raises(UsageError, match=f"Leave {min(fixed)} out"):
        planned(**fixed)


def test_an_entry_is_left_out_of_a_task_that_it_cannot_run():
    with pytest.warns(UsageWarning, match="strict-sequence is left out"):
        assert list(planned(method="iql", part="labelled")) == [f"{task}/mine" for task in TASKS[:3]]
    with pytest.raises(UsageError, match=r"Unknown.*'learning_rat'"):
        planned(learning_rat=0.1)


def test_the_table_has_the_files_entries_beside_the_committed_ones(made_up, tmp_path, monkeypatch, command):
    theirs = report.Row("theirs", "strict-wide", 0, 0.25, 0.5, 1.0, "", "")
    monkeypatch.setattr(report, "committed_rows", lambda: [theirs])
    monkeypatch.setattr("helpers.made_up_train_success", lambda run: 0.5)
    (file := tmp_path / "entry.toml").write_text('seeds = 2\n[arms."<mine>"]\nlambda1 = 1')
    status, output, _ = command("compare", "--challenge", "--config", file, "--out", path := tmp_path / "out")
    assert (status, len(made_up), "The challenge" in output) == (0, 14, True)
    table, runs = report.challenge_tables(Study(path))
    assert [row[:3] for row in table.rows[1:3]] == [
        ["strict-wide", "<mine>", 2],
        ["strict-wide", "theirs (committed)", 1],
    ]
    assert (table.rows[1][3].value, table.rows[1][5].value) == pytest.approx((0.825, 0.5), abs=0.01)
    assert (table.rows[2][7], next(row[7] for row in table.rows if row[0] == "strict-sequence")) == (
        "none",
        f"{ADDITIVE}; {SLOTS}; {CLAUSES}",
    )
    assert next(csv.reader((path / "report" / "challenge-runs.csv").open())) == runs.header

    api.compare(out=path)
    api.compare(["mute"], path, seeds=2)
    assert [(run.preset, run.method) for run in made_up[14::2]] == [(task, "mute") for task in TASKS]


def test_a_method_with_a_channel_of_its_own_cannot_enter():
    with pytest.raises(UsageError, match=r"concise.*its own"):
        planned(method="concise")


def test_the_manual_shows_the_committed_rows_and_their_hints_are_todays():
    runs, page = report.committed_rows(), (ROOT / "docs" / "challenge.md").read_text()
    table = report.challenge_table(runs)
    assert Table("", table.header[:-2], [row[:-2] for row in table.rows]).markdown() in page
    with pytest.warns(UsageWarning, match="left out"):
        designs = (
            read_design(ROOT / "results" / "challenge" / f"{name}.toml", [], {})
            for name in ("general", "others", "unlabelled")
        )
        arms = {label: arm for design in designs for label, arm in challenge_arms(design, None, None).items()}
    planned_runs = {
        (label, run.seed, "; ".join(arm.challenge["hints"])) for label, arm in arms.items() for run in arm.runs()
    }
    assert {label.split("/")[0] for label, _, _ in planned_runs} == set(TASKS)
    assert {(f"{run.task}/{run.entry}", run.seed, run.hints) for run in runs} >= planned_runs


def test_the_second_tracks_entries_have_the_best_of_their_committed_trials():
    folder = ROOT / "results" / "challenge"
    trials, tuned = pd.read_csv(folder / "tuning.csv"), read_design(folder / "tuning.toml", [], {}).planned()
    assert trials.arm.value_counts().to_dict() == dict.fromkeys(tuned, 16)
    entries = read_design(folder / "unlabelled.toml", [], {}).parts["unlabelled"]
    assert entries.keys() - tuned.keys() == {"grounded", "mute"}
    for name in entries.keys() & tuned.keys():
        finished = trials.query("arm == @name and status == 'finished'")
        best = finished.loc[finished.score.idxmax(), list(tuned[name].tuning["options"]["ranges"])].to_dict()
        assert best.items() <= entries[name].items()


def test_the_manual_shows_the_committed_ablation_with_every_planned_run():
    folder = ROOT / "results" / "challenge"
    runs = [report.Row(*line, "", "") for line in pd.read_csv(folder / "ablation.csv").itertuples(index=False)]
    table = report.challenge_table(runs)
    page = (ROOT / "docs" / "challenge.md").read_text()
    assert Table("", table.header[:-2], [row[:-2] for row in table.rows]).markdown() in page
    arms = read_design(folder / "ablation.toml", [], {}).planned().values()
    assert [run[:3] for run in runs] == [(arm.name, run.preset, run.seed) for arm in arms for run in arm.runs()]
