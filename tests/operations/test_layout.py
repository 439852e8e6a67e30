import ast
import json
import shutil

import pytest
from helpers import DATA, ROOT, finished

from rllib_models.adapters.build import build_algorithm
from rllib_models.methods import resolve
from rllib_models.settings import Settings
from tuning import api


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [("commgscan", {"ray", "torch", "rllib_models", "tuning"}), ("rllib_models", {"tuning"})],
)
def test_imports_run_one_way(package, forbidden):
    nodes = [node for path in (ROOT / package).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported = {name.split(".")[0] for name in names}
    assert "numpy" in imported
    assert not imported & forbidden


def test_an_algorithm_is_never_built_on_a_bare_ray():
    with pytest.raises(RuntimeError, match="ray_session"):
        build_algorithm(resolve({}))


def test_a_format_1_run_opens_whole_without_ray(tmp_path):
    run = shutil.copytree(DATA / "run-format-1", tmp_path / "run")
    script = f"""
import json, sys
sys.modules["ray"] = None
from rllib_models.settings import Settings
from tuning import api
api.report({str(run)!r}), api.play({str(run)!r}, "walk to the red square")
print(json.dumps(api.evaluate({str(run)!r})))
"""
    now, then = json.loads(finished(program=["-c", script])), json.loads((run / "evaluation.json").read_text())
    for key in ("weights_sha256", "episodes_trained", "lexicon"):
        assert now[key] == then[key]
    assert now["train_success"] == pytest.approx(then["train_success"], abs=0.01)


def test_a_format_1_run_resumes(tmp_path):
    run = shutil.copytree(DATA / "run-format-1", tmp_path / "run")
    then = json.loads((run / "evaluation.json").read_text())
    api.train(run, resume=True, episodes=then["episodes_trained"] + 300)
    now = json.loads((run / "evaluation.json").read_text())
    assert now["episodes_trained"] == then["episodes_trained"] + 300
    assert now["train_success"] == pytest.approx(then["train_success"], abs=0.05)


def test_the_settings_page_has_every_setting_as_it_is_today():
    rows = {line.split()[1]: line for line in (ROOT / "docs" / "settings.md").read_text().splitlines() if "| " in line}
    for name, field in Settings.model_fields.items():
        assert field.description in rows[name]
        assert type(field.default) not in (int, float) or f"| {field.default} |" in rows[name]
