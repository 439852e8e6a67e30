"""Measure speed and memory against RLlib's stock sampler, Minigrid and mpe2."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from tuning.commands import flags

USAGE = "[--json] [--repeats N]"


def configure(parser: ArgumentParser) -> None:
    flags.add_json(parser)
    parser.add_argument("--repeats", type=flags.positive, default=7, metavar="N", help="timings in each median (7)")


def run(given: Namespace) -> None:
    from tuning.bench.worlds import measure_worlds

    worlds = measure_worlds(given.repeats)

    from tuning.bench.processes import measure_processes
    from tuning.bench.training import measure_training
    from tuning.reports import terminal
    from tuning.reports.tables import Table

    figures: dict[str, Any] = measure_training(given.repeats) | worlds | measure_processes(given.repeats)
    if given.json:
        print(json.dumps(figures))
        return
    phases = Table("An update's time", ["phase", "ms"], [list(row) for row in figures.pop("phase_ms").items()])
    rows = [[name, round(value) if value >= 100 else value] for name, value in figures.items()]
    terminal.show([Table("Speed", ["figure", "median"], rows), phases])
