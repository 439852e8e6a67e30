"""Score a run's latest checkpoint, without Ray."""

import json
from argparse import ArgumentParser, Namespace

from tuning import api
from tuning.commands import flags

USAGE = "DIR [--json] [--seed N] [--episodes N] [--channel-noise P]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_run(parser)
    flags.add_scoring(parser)
    flags.add_json(parser)


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    evaluation = api.evaluate(given.folder, **flags.scoring(given))

    from tuning.reports import terminal
    from tuning.reports.run_tables import run_tables

    if given.json:
        print(json.dumps(evaluation, allow_nan=False))
    else:
        terminal.show(run_tables(evaluation, evidence=True))
