"""A folder's results as a pandas table."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rllib_models.config.components.terms import RESERVED
from rllib_models.config.names import SHORT_NAMES, flattened, key_of
from rllib_models.config.routing import is_option
from rllib_models.config.settings import Settings, restored
from rllib_models.storage import folders
from rllib_models.storage.run_folder import KIND, RunFolder
from tuning.studies.gathering import result_of
from tuning.studies.study import COMPARISON, REPRODUCTION, Study
from tuning.trials.ledger import Ledger, Result


def loaded(path: Path, curves: bool) -> pd.DataFrame:
    """Nested figures have dotted names. With `curves`, `episodes` counts a line's, and `budget` is the setting.

    A user's own figure with the name of a setting, in any arm, goes under figures.NAME.
    """
    runs = [(arm, result, _by_every_name(restored(result["settings"]))) for arm, result in _results(path)]
    taken = {"budget", *(name for *_, settings in runs for name in settings)} - set(RESERVED.split())

    def renamed(figures: Mapping[str, Any]) -> dict[str, Any]:
        return {f"figures.{name}" if name in taken else name: each for name, each in figures.items()}

    rows = []
    for arm, result, settings in runs:
        run = {"arm": arm, "seed": settings["seed"], "status": result["status"]} | settings
        if curves:
            lines = zip(*(columns := renamed(result.get("curves", {}))).values(), strict=True)
            rows += [run | {"budget": run["episodes"]} | dict(zip(columns, line, strict=True)) for line in lines]
        else:
            figures = {k: v for k, v in result.get("evaluation", {}).items() if k not in ("lexicon", "collisions")}
            rows.append(run | renamed(figures))
    return pd.json_normalize(rows) if rows else pd.DataFrame(columns=["arm", "seed", "status"])


def _by_every_name(settings: Settings) -> dict[str, Any]:
    values = flattened(settings.model_dump(mode="json"))
    names = {*SHORT_NAMES, *(key_of(path) for path in values if is_option(path))}
    return values | {name: values[path] for name in sorted(names) if (path := settings.full_name(name)) in values}


def _results(path: Path) -> Iterator[tuple[str, Result]]:
    kind = folders.read_manifest(path, KIND, "search", COMPARISON, REPRODUCTION)["kind"]
    if kind == KIND:
        yield (run := RunFolder(path)).settings().method, result_of(run)
    elif kind == "search":
        yield from ((result.get("arm", "search"), result) for result in Ledger(path).results.values())
    else:
        study = Study(path)
        yield from ((label, result) for label in study.arms for result in study.recorded(label))
