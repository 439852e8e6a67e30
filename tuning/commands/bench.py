"""Measure the time to a language, and speed and memory against RLlib's stock sampler, Minigrid and mpe2."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from tuning.commands import flags

USAGE = "[--json] [--repeats N]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_json(parser)
    parser.add_argument("--repeats", type=flags.positive, default=7, metavar="N", help="timings in each median (7)")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    from tuning.bench.worlds import measure_worlds

    worlds = measure_worlds(given.repeats)

    from tuning.bench.concepts import measure_concepts
    from tuning.bench.language import measure_language
    from tuning.bench.processes import measure_processes
    from tuning.bench.training import measure_training
    from tuning.reports import terminal
    from tuning.reports.tables import Table

    metrics: dict[str, Any] = measure_language(given.repeats)
    metrics |= (
        measure_training(given.repeats)
        | worlds
        | measure_concepts(min(given.repeats, 3))
        | measure_processes(given.repeats)
    )
    if given.json:
        print(json.dumps(metrics))
        return
    phases = Table("An update's time", ["phase", "ms"], [list(row) for row in metrics.pop("phase_ms").items()])
    scaling = [
        [batch, device, workers, speedup]
        for batch, devices in metrics.pop("speedups").items()
        for device, counts in devices.items()
        for workers, speedup in counts.items()
    ]
    speedups = Table("Updates against one core", ["batch", "learner", "workers", "speed-up"], scaling)
    rows = [[name, round(value) if value and value >= 100 else value] for name, value in metrics.items()]
    terminal.show([Table("Speed", ["figure", "median"], rows), phases, speedups])
