"""Score a run's latest checkpoint, without Ray."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from commgscan.errors import UsageError
from rllib_models.runs import folders

USAGE = "DIR [--json] [--seed N]"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run's folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks the scenes (0)")


def run(given: Namespace) -> None:
    if given.seed < 0:
        raise UsageError(f"--seed must be 0 or more; got {given.seed}.")
    folders.read_manifest(given.folder, "run")

    from rllib_models.analysis.evaluation import evaluate_agents
    from rllib_models.runs.run_folder import RunFolder
    from tuning.reports import terminal
    from tuning.reports.run_tables import run_tables

    evaluation = evaluate_agents(*RunFolder(given.folder).agents(), seed=given.seed)
    if given.json:
        print(json.dumps(evaluation, allow_nan=False))
    else:
        terminal.show(run_tables(evaluation, evidence=True))
