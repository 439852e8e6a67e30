"""A setting that a run ignores gets a warning, and no setting that it reads does."""

import re
import warnings

import pytest
from helpers import DATA, trainer_of

from commgscan.errors import UsageWarning
from rllib_models import resolve
from rllib_models.config.defaults import METHODS
from rllib_models.config.ignored import ignored
from rllib_models.learning.setup_warnings import warnings_of
from tuning.reports.outcomes import comparison_outcome
from tuning.search.plan import Plan
from tuning.studies.study import Study

SHORT = {"episodes": 96, "batch_episodes": 32}


def told(**values):
    return " ".join(warnings_of(resolve(values), values))


@pytest.mark.parametrize(
    ("values", "name", "why"),
    [
        ({"preset": "numeral", "withheld": "blue circle"}, "withheld", "visual split"),
        ({"temperature": 2}, "temperature", "score gradient"),
        ({"method": "iql", "listener_entropy": 0.1}, "listener_entropy", "reinforce"),
        ({"method": "teachable", "discriminator_rate": 0.1}, "discriminator_rate", "refitted"),
        ({"method": "simple", "ppo_clip": 0.2}, "ppo_clip", "ppo or mappo"),
        (
            {"method": "simple", "discriminator_options.young_rate": 2, "discriminator": "young"},
            "discriminator_options.young_rate",
            "λ1 = 0",
        ),
    ],
)
def test_an_ignored_setting_is_named_with_the_reason(values, name, why):
    [warning] = [each for each in warnings_of(resolve(values), values) if each.startswith(f"{name} ")]
    assert ("no effect" in warning, why in warning) == (True, True)


@pytest.mark.parametrize("method", METHODS)
def test_no_method_warns_of_its_own_values_or_of_its_saved_file(method):
    values = {"method": method, "preset": {"literal": "visual", "reassuring": "repair"}.get(method, "strict-visual")}
    assert told(**values) == told(**resolve(values).model_dump()) == ""


@pytest.mark.parametrize("method", ["intrinsic", "perfect", "teachable", "ippo", "iql"])
def test_the_settings_that_are_called_ignored_change_no_weight(method):
    def weights(**values):
        with warnings.catch_warnings(action="ignore"):
            return trainer_of(**SHORT | values, method=method).train().agents.weights_sha256()

    settings = resolve(SHORT | {"method": method})
    # λ2 changes how the rewards are rounded.
    numbers = {name: each for name in ignored(settings) if type(each := settings.value(name)) in (int, float)}
    changed = {
        name: each + 1 if isinstance(each, int) else each / 2 + 0.01
        for name, each in numbers.items()
        if name != "rewards.coverage.lambda2"
    }
    assert len(changed) > 10
    assert weights(**changed) == weights()


def test_a_plug_in_that_declares_nothing_may_read_anything_of_its_role(lab):
    assert told(speaker="lab_plugins:TableSpeaker", speaker_reads="all") == ""
    assert "speaker_reads has no effect" in told(speaker="lab_components:Heir", speaker_reads="all")
    assert told(speaker="lab_components:Heir", temperature=2) == ""


@pytest.mark.parametrize(
    "values", [{"method": "concise", "episodes": 800_000}, {"method": "teachable", "batch_episodes": 4096}], ids=str
)
def test_a_reset_that_can_never_happen_gets_a_warning(values):
    assert "never happens" in told(preset="strict-visual", **values)


@pytest.mark.parametrize(("episodes", "resets"), [(64, 0), (65, 1)])
def test_that_warning_is_given_exactly_when_no_reset_happens(episodes, resets):
    values = {"reset": "listeners", "reset_period": 2, "reset_share": 1, "batch_episodes": 32, "episodes": episodes}
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert trainer_of(**values).train().resets.count == resets
    assert any("never happens" in str(each.message) for each in caught) == (not resets)


def test_a_search_warns_only_of_what_is_ignored_at_every_point():
    assert Plan({}, {"ranges": {"lambda2": "1:2"}}).warnings() == []
    [warning] = Plan({"method": "simple"}, {"ranges": {"ppo_clip": "0.1:0.3"}}).warnings()
    assert warning.startswith("ppo_clip has no effect")


def test_the_trainer_and_the_command_line_both_warn(command, tmp_path):
    with pytest.warns(UsageWarning, match="ppo_clip has no effect"):
        trainer_of(ppo_clip=0.1)
    (tmp_path / "taken").touch()
    assert re.search("Warning.*ppo_clip.*no effect", command("train", "--ppo-clip", 0.1, "--out", tmp_path)[2])


def test_a_report_names_no_winner_among_arms_with_the_same_weights():
    outcome = comparison_outcome(Study(DATA / "release-0.2.0" / "sweep"))
    assert all(text in outcome for text in ("ppo_clip = 0.1", "ppo_clip = 0.3", "same weights"))
    assert "zero-shot" not in outcome  # Neither a leader nor a trend.
    assert "same weights" not in comparison_outcome(Study(DATA / "comparison-format-1"))
