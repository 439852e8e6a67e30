import ast

import pytest
from helpers import ROOT

from rllib_models.adapters.build import build_algorithm
from rllib_models.methods import resolve
from rllib_models.settings import Settings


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


def test_the_settings_page_has_every_setting_as_it_is_today():
    rows = {line.split()[1]: line for line in (ROOT / "docs" / "settings.md").read_text().splitlines() if "| " in line}
    for name, field in Settings.model_fields.items():
        assert field.description in rows[name]
        assert type(field.default) not in (int, float) or f"| {field.default} |" in rows[name]
