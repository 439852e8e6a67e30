"""A later layer wins, whichever spelling each layer uses."""

import json
import tomllib
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.config.components import BUILT_IN
from rllib_models.config.defaults import METHODS, PRESETS
from rllib_models.config.names import flattened, nested
from rllib_models.config.resolve import merged
from rllib_models.storage.settings_file import SettingsFile
from tuning import api
from tuning.cli import _parsed
from tuning.commands import setting_flags
from tuning.search.plan import Plan
from tuning.studies.request import read_design

BASE = {"method": "ippo", "discriminator": "young"}
# Each value's full name, and its short one.
NAMES = {
    "rewards.coverage.weight": "lambda1",
    "rewards.coverage.lambda2": "lambda2",
    "rewards.influence.weight": "lambda3",
    "losses.sparsity.weight": "sparsity",
    "algorithm_options.ppo_clip": "ppo_clip",
    "listener_options.init_gain": "init_gain",
    "discriminator_options.young_rate": "young_rate",
    "learning_rate": "learning_rate",
}
SPELLINGS = ("short", "dotted", "table")
layers = st.dictionaries(
    st.sampled_from(list(NAMES)), st.tuples(st.sampled_from(SPELLINGS), st.integers(1, 99).map(lambda n: n / 100))
)


def spelt(layer, listed=False):
    """A layer as a person might write it. With `listed`, as a sweep or as ranges."""
    found, tables = {}, {}
    for path, (spelling, value) in layer.items():
        name = NAMES[path] if spelling == "short" else path
        (tables if spelling == "table" else found)[name] = [value] if listed else value
    return found | nested(tables)


def as_flags(layer):
    words = []
    for path, (spelling, value) in layer.items():
        words += (
            [f"--{NAMES[path].replace('_', '-')}", str(value)] if spelling == "short" else ["--set", f"{path}={value}"]
        )
    return words


def assert_later_wins(settings, *layers):
    wanted = {path: resolve(BASE).value(path) for path in NAMES}
    wanted |= {path: value for layer in layers for path, (_, value) in layer.items()}
    assert {path: settings.flat()[path] for path in NAMES} == wanted


def without(layer, *others):
    return {path: each for path, each in layer.items() if not any(path in other for other in others)}


@given(layers, layers)
def test_flags_win_over_a_file(in_file, flags):
    with TemporaryDirectory() as folder:
        (file := Path(folder, "file.toml")).write_text(tomli_w.dumps(BASE | spelt(in_file)))
        parsed = _parsed(["train", "--config", str(file), *as_flags(flags)])
        values = setting_flags.settings_values(parsed, setting_flags.settings_file(parsed))
    assert_later_wins(resolve(values), in_file, flags)


@given(layers, layers, layers, layers)
def test_flags_an_arm_and_a_sweep_win_over_a_file(in_file, flags, arm, sweep):
    # Those three may not name one value, since whichever lost would not do what it says.
    arm, flags = without(arm, sweep), without(flags, arm, sweep)
    design = BASE | spelt(in_file) | {"arms": {"mine": spelt(arm)}, "sweep": spelt(sweep, listed=True)}
    with TemporaryDirectory() as folder:
        (file := Path(folder, "file.toml")).write_text(tomli_w.dumps(design))
        [planned] = read_design(file, [], spelt(flags)).planned().values()
    assert_later_wins(planned.settings, in_file, flags, arm, sweep)


@given(layers, layers, layers.filter(len))
def test_a_trial_wins_over_flags_and_a_file(in_file, flags, ranges):
    values = merged(BASE | spelt(in_file), spelt(flags))
    plan = Plan(values, {"trials": 1, "ranges": spelt(ranges, listed=True)}, only_ranges=True)
    point = {name: allowed.points(1)[0] for name, allowed in plan.ranges.items()}
    assert_later_wins(plan.runs(point, "trials")[0], in_file, flags, ranges)


@pytest.mark.parametrize(("first", "second"), list(permutations(SPELLINGS, 2)))
def test_two_spellings_in_one_layer_must_agree(first, second):
    def layer(other):
        return spelt({"rewards.coverage.weight": (first, 2)}) | spelt({"rewards.coverage.weight": (second, other)})

    assert resolve(layer("2.0")).lambda1 == 2
    with pytest.raises(UsageError, match="two values for one setting"):
        resolve(layer(3))


@pytest.mark.parametrize(
    "design",
    [
        {"arms": {"mine": {"lambda1": 1}}, "sweep": {"rewards.coverage.weight": [2]}},
        {"arms": {"mine": {"algorithm_options": {"gae_lambda": 1}}}, "sweep": {"gae_lambda": [0.5]}},
    ],
)
def test_an_arm_and_a_sweep_may_not_give_one_value_under_two_names(design):
    with pytest.raises(UsageError, match="so does the sweep"):
        read_design(None, [], design).planned()


def test_a_flag_wins_over_a_files_bare_name_for_an_arms_own_component(lab):
    (lab / "file.toml").write_text('middle = "norm"\n[arms.mine]\nspeaker = "lab_components:Speaker"')
    [arm] = read_design(lab / "file.toml", [], {"speaker_options.middle": "dropout"}).planned().values()
    assert arm.settings.speaker_options["middle"] == "dropout"


@pytest.mark.parametrize("values", [{"rewards": {"coverage": {"weight": 0.1}}}, {}])
@pytest.mark.parametrize("name", ["lambda1", "rewards.coverage.weight"])
def test_a_searchs_controls_turn_the_rewards_off_under_any_spelling(values, name):
    plan = Plan(values, {"ranges": {name: "0.5:2"}})
    weights = {role: list(plan.resolve(point).terms("rewards")) for role, point in plan.controls.items()}
    assert weights == {"no reward": [], "coverage only": ["coverage"], "influence only": ["influence"]}


def test_each_choice_of_a_searched_component_has_its_own_defaults():
    plan = Plan({"method": "simple"}, {"ranges": {"speaker": "lstm,mlp"}})
    for speaker, rate in (("lstm", 0.000659), ("mlp", 0.02)):
        run = plan.resolve({"speaker": speaker})
        assert run == resolve(plan.values | {"speaker": speaker})
        assert (run.speaker_rate, "layers" in run.speaker_options) == (rate, speaker == "mlp")


def test_a_tuned_value_goes_with_its_component(lab):
    assert resolve({"method": "iql"}).td_lambda > resolve({"method": "iql", "algorithm": "vdn"}).td_lambda == 0
    assert resolve({"method": "vdn", "speaker_value": "no-op"}).td_lambda == 0
    assert resolve({"method": "simple", "speaker_reads": "last"}).speaker_rate == 0.01
    own = resolve({"method": "simple", "rewards.coverage.use": "lab_components:each_step"})
    assert own.rewards["coverage"] == {"use": "lab_components:each_step", "weight": 1, "paid_to": "both", "pay": 1}


def test_a_method_is_refused_a_component_that_lacks_what_it_is_made_of():
    with pytest.raises(UsageError, match="gumbel needs the option speaker_gradient"):
        resolve({"method": "gumbel", "algorithm": "ppo"})


def test_a_bare_name_reaches_a_users_own_component_unless_two_have_it(lab):
    values = {"speaker": "lab_components:Speaker", "width": 5}
    assert resolve(values).speaker_options["width"] == 5
    with pytest.raises(UsageError, match=r"speaker_options\.width or listener_options\.width"):
        resolve(values | {"listener": "per-action"})
    with pytest.raises(UsageError, match="Did you mean 'middle'"):
        resolve(values | {"midle": "norm"})


def test_an_option_that_two_built_in_terms_share_can_be_overridden_for_one():
    shared = {"method": "signalling", "lambda3": 0.1, "pseudo_messages": 5}
    one = {"losses.listening.pseudo_messages": 7}
    for run in (resolve(shared, one), resolve(merged(shared, one))):
        assert (run.rewards["influence"]["pseudo_messages"], run.losses["listening"]["pseudo_messages"]) == (5, 7)


@pytest.mark.parametrize(
    "values",
    [{"observation": "pixels"}, {"withheld_share": 0.25}, {"preset": "strict-sequence", "clause_reader": "attention"}],
    ids=str,
)
def test_one_setting_changes_no_default_but_those_that_are_derived(command, values):
    def shown(values):
        words = [f"--set={name}={value}" for name, value in values.items()]
        return json.loads(command("train", "--dry-run", "--json", *words)[1])

    before, after = shown(preset := {"preset": values.get("preset", "walk")}), shown(preset | values)
    assert {after[name]["layer"] for name in after if after[name] != before[name]} <= {"flags", "derived"}


def test_a_dry_run_shows_each_value_with_its_layer_and_trains_nothing(command, lab):
    (lab / "mine.toml").write_text("hidden_size = 8\n[rewards.coverage]\nweight = 0.1\n")
    flags = ("--config", "mine.toml", "--preset", "visual", "--lambda1", 2, "--no-scale-advantages")
    shown = json.loads(command("train", "--dry-run", "--json", *flags)[1])
    wanted = {
        "gamma": (0.9, "own"),
        "listener": ("hierarchical", "preset"),
        "rewards.influence.weight": (0.001, "method"),
        "episodes": (60_000, "method on preset"),
        "hidden_size": (8, "file"),
        "rewards.coverage.weight": (2, "flags"),
        "algorithm_options.scale_advantages": (False, "flags"),
        "algorithm_options.speaker_entropy": (0.82, "derived"),
    }
    assert {name: (shown[name]["value"], shown[name]["layer"]) for name in wanted} == wanted
    assert [line.split()[0] for line in command("train", "--dry-run", *flags)[1].splitlines()] == list(shown)
    assert not (lab / "runs").exists()


def test_the_list_has_a_line_for_everything_that_can_be_chosen(command):
    listed = json.loads(command("list", "--json")[1])
    assert [list(lines) for lines in listed.values()] == [
        list(each) for each in (PRESETS, METHODS, *BUILT_IN.values()) if each
    ]
    assert all(text and "\n" not in text for lines in listed.values() for text in lines.values())


def test_help_is_short_and_the_rest_comes_on_request(command, capfd):
    def shown(flag):
        with pytest.raises(SystemExit):
            command("train", flag)
        return capfd.readouterr().out

    short, full = shown("--help"), shown("--help-all")
    assert len(short.splitlines()) < 40
    for flag in ("--hidden-size", "--lambda3", "--coverage-to", "--young-rate", "--no-scale-advantages"):
        assert (flag in short, flag in full) == (False, True)


def test_best_settings_mean_the_same_whatever_the_defaults_become(made_up, tmp_path, monkeypatch):
    options = {"trials": 4, "seeds": 1, "finalists": 1, "finalist_seeds": 1, "test_seeds": 1, "response_seeds": 0}
    best = api.search(tmp_path / "search", options=options, preset="walk") / "best.toml"
    (copy := tmp_path / "copy.toml").write_bytes(best.read_bytes())
    monkeypatch.setitem(METHODS, "intrinsic", {"gamma": 0.5, "algorithm_options": {"value_weight": 7}})
    tested = made_up[-1]
    assert resolve(SettingsFile(copy).under({"seed": tested.seed})) == tested
    assert resolve(flattened(tomllib.loads(copy.read_text())) | {"seed": tested.seed}) == tested
    longer = SettingsFile(copy).under({"episodes": 7, "preset": "numeral"})
    assert (resolve(longer).anneal_episodes, resolve(longer).split) == (7, "numeral")
