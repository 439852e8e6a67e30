import ast
import graphlib
import re

import pytest
from helpers import ROOT, finished

from rllib_models import resolve
from rllib_models.config.settings import Settings
from rllib_models.rllib.config import build_algorithm
from tuning.commands.setting_flags import option_fields
from tuning.commands.settings_page import renewed

LAYERS = ["config", "runtime", "networks", "storage", "learning", "analysis", "rllib", "runs"]
TUNING_LAYERS = [
    "trials",
    "search",
    "studies",
    "reports",
    "paper",
    "play",
    "bench",
    "report_contents",
    "resuming",
    "api",
    "commands",
    "cli",
]


def imports_in(folder):
    return imports_of(folder.rglob("*.py"))


def imports_of(files):
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_text()))]
    names = [
        f"{node.module}.{alias.name}" for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    ]
    return names + [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [("commgscan", {"ray", "torch", "rllib_models", "tuning"}), ("rllib_models", {"tuning"})],
)
def test_imports_run_one_way(package, forbidden):
    imported = {name.split(".")[0] for name in imports_in(ROOT / package)}
    assert "numpy" in imported
    assert not imported & forbidden


@pytest.mark.parametrize("folder", LAYERS)
def test_no_import_points_upward_between_folders(folder):
    imported = imports_in(ROOT / "rllib_models" / folder)
    used = {name.split(".")[1] for name in imported if name.startswith("rllib_models.")}
    assert used <= {"errors", *LAYERS[: LAYERS.index(folder) + 1]}
    assert folder in ("rllib", "runs") or not any(name.split(".")[0] == "ray" for name in imported)


@pytest.mark.parametrize("folder", TUNING_LAYERS)
def test_no_import_points_upward_between_the_folders_of_tuning(folder):
    place = ROOT / "tuning" / folder
    imported = imports_in(place) if place.is_dir() else imports_of([place.with_suffix(".py")])
    used = {name.split(".")[1] for name in imported if name.startswith("tuning.")}
    assert used <= set(TUNING_LAYERS[: TUNING_LAYERS.index(folder) + 1])


def test_every_folder_has_a_layer():
    assert {path.parent.name for path in (ROOT / "rllib_models").glob("*/__init__.py")} == set(LAYERS)
    assert {path.parent.name for path in (ROOT / "tuning").glob("*/__init__.py")} <= set(TUNING_LAYERS)


def test_help_loads_nothing_slow_and_the_core_trains_without_ray():
    script = """
import sys
sys.modules["ray"] = None
import rllib_models, tuning.cli
print(sorted({"torch", "numba", "scipy"} & set(sys.modules)))
print(rllib_models.Trainer.build(rllib_models.resolve({"episodes": 300})).train().episodes)
"""
    assert finished(program=["-c", script]).split() == ["[]", "300"]


def test_an_algorithm_is_never_built_on_a_bare_ray():
    with pytest.raises(RuntimeError, match="ray_session"):
        build_algorithm(resolve({}))


def test_the_settings_page_has_every_setting_and_option_as_it_is_today():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert page == renewed(page), "Run make docs."
    names = [*Settings.model_fields, *(name for fields in option_fields().values() for name in fields)]
    assert [name for name in names if f"| {name} |" not in page] == []


def test_only_the_migrations_name_a_release():
    sources = [path for package in ("commgscan", "rllib_models", "tuning") for path in (ROOT / package).rglob("*.py")]
    naming = [
        path.name for path in sources if re.search(r"(?<![\d.])0\.\d\.\d\b|(?i:release|before) 0\.\d", path.read_text())
    ]
    assert naming == ["migrations.py"]


def test_no_modules_import_each_other_in_a_circle():
    files = [path for package in ("commgscan", "rllib_models", "tuning") for path in (ROOT / package).rglob("*.py")]
    # A package's own file loads its public names on first use, so it stands above and below its modules.
    files = [path for path in files if path.name != "__init__.py" or path.parent.parent != ROOT]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in files}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports_of([path])} & modules.keys()
        for module, path in modules.items()
    }
    assert "commgscan.envs.parallel" in graph["commgscan.envs.flat"]
    graphlib.TopologicalSorter(graph).prepare()
