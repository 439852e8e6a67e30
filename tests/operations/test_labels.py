"""A settings file is applied or refused, and no result carries a label that it did not earn."""

import shutil

import pytest
from helpers import DATA, GRID_METHODS, GRID_PRESETS

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.config.defaults import METHODS
from rllib_models.config.resolve import completed
from rllib_models.runs.training import resumed_settings
from rllib_models.storage.run_folder import RunFolder
from rllib_models.storage.settings_file import SettingsFile, write_settings_file
from tuning import api
from tuning.search.plan import Plan

OLD_RUN = DATA / "run-format-1"


def read(path, **flags):
    return resolve(SettingsFile(path).under(flags))


def edited(source, copy, old="", new=""):
    assert old in source.read_text()
    copy.write_text(source.read_text().replace(old, new))
    return copy


def saved(folder, noted=True, **values):
    """A copy of a run's file, away from its folder. A person may have cut out the note of its labels."""
    write_settings_file(path := folder / "copy.toml", resolve(values).model_dump(mode="json"))
    return path if noted else edited(path, path, "# Saved for", "#")


@pytest.mark.parametrize("noted", [True, False])
@pytest.mark.parametrize(("label", "names"), [("method", GRID_METHODS), ("preset", GRID_PRESETS)])
def test_a_saved_file_trains_under_its_own_label_and_no_other(tmp_path, noted, label, names):
    for own, other in zip(names, [*names][1:] + [*names][:1], strict=True):
        path = saved(tmp_path, noted, **{label: own})
        assert read(path) == read(path, **{label: own.upper()}) == resolve({label: own})
        with pytest.raises(UsageError, match=f"would override {label} '{other}'"):
            read(path, **{label: other})
        if noted or own in ("intrinsic", "simple", "aligned", "mappo", "walk", "visual"):
            with pytest.raises(UsageError, match=f"would override {label} '{other}'"):
                read(edited(path, path, f'{label} = "{own}"', f'{label} = "{other}"'))


@pytest.mark.parametrize("noted", [True, False])
def test_single_settings_can_still_be_overridden(tmp_path, noted):
    ablation = {"method": "aligned", "speaker": "lstm", "lambda3": 0.5}
    assert read(saved(tmp_path, noted, **ablation)) == resolve(ablation)
    assert read(saved(tmp_path, noted, method="simple"), lambda1="1", lambda2="1", lambda3="1").lambda1 == 1
    (path := tmp_path / "mine.toml").write_text('method = "simple"\nhidden_size = 8\n')
    assert read(path, method="ippo") == resolve({"method": "ippo", "hidden_size": 8})


def test_a_released_file_trains_what_its_release_trained(tmp_path, monkeypatch):
    copy = edited(OLD_RUN / "settings.toml", tmp_path / "copy.toml")
    # As if the method had since taken up a setting that the release lacked.
    monkeypatch.setitem(METHODS, "intrinsic", {"speaker_model": "lab:Newer"})
    assert read(copy) == read(OLD_RUN / "settings.toml")
    assert completed(read(copy)) == completed(RunFolder(OLD_RUN).settings())
    assert read(edited(copy, copy, "slots = 2\n")) == read(OLD_RUN / "settings.toml")
    monkeypatch.undo()
    with pytest.raises(UsageError, match="values of method 'intrinsic'"):
        read(edited(copy, copy, 'method = "intrinsic"\n'), method="simple")


def test_a_searchs_best_settings_keep_their_method_and_may_move_to_another_preset(tmp_path):
    best = shutil.copytree(DATA / "search-format-1", tmp_path / "search") / "best.toml"
    assert (read(best, preset="visual").tasks, read(best, preset="visual").lambda1) == (("walk", "push", "pull"), 0)
    with pytest.raises(UsageError, match=r"lambda1 = 0\.0"):
        read(best, method="aligned")
    with pytest.raises(UsageError, match=r"lambda1 = 0\.0"):
        read(edited(best, best, "intrinsic", "aligned"))


def test_an_edit_before_resuming_is_named_with_the_flag_that_applies_it(tmp_path):
    run = shutil.copytree(OLD_RUN, tmp_path / "run")
    file = edited(run / "settings.toml", run / "settings.toml", "\nepisodes = 100000", "\nepisodes = 200000")
    with pytest.raises(UsageError, match="add --episodes 200000"):
        resumed_settings(run, {})
    assert resumed_settings(run, {"episodes": "200000"}) == resumed_settings(run, SettingsFile(file).under({}))
    edited(file, file, "gamma = 0.9", "gamma = 0.5")
    with pytest.raises(UsageError, match=r"gamma = 0\.5.* 0\.9.*--config"):
        resumed_settings(run, {"episodes": "200000"})


def test_a_range_lists_plug_ins(command, lab, monkeypatch):
    def planned(out, options, **others):
        plan = Plan({}, options)
        raise UsageError(f"{plan.ranges['rewards.own.use'].values} in {plan.values['plugin_folder']}")

    first, second = "lab_plugins:one_at_the_end", "lab_plugins:one_an_episode"
    monkeypatch.setattr(api, "search", planned)
    assert f"('{first}', '{second}') in {lab}" in command("tune", "--range", f"rewards.own.use={first}, {second}")[2]
    assert Plan({}, {"ranges": {"rewards.own.use": first}}).ranges["rewards.own.use"].values == (first,)
