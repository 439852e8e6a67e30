"""The `commgscan` command."""

import argparse
import signal
import sys
from collections.abc import Sequence

from commgscan.errors import UsageError
from rllib_models.errors import TrainingError
from tuning.commands import bench, compare, evaluate, play, report, reproduce, train, tune

COMMANDS = {
    "train": train,
    "evaluate": evaluate,
    "play": play,
    "tune": tune,
    "compare": compare,
    "reproduce": reproduce,
    "report": report,
    "bench": bench,
}
FAILED, MISTAKE, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser("commgscan", description="A speaker and a listener invent a language on a grid.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            usage=f"commgscan {name} {module.USAGE}",
            prog=f"commgscan {name}",
            allow_abbrev=False,
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    given = parser.parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        given.run(given)
    except (UsageError, TrainingError, KeyboardInterrupt) as error:
        stopped = isinstance(error, KeyboardInterrupt)
        print("Stopped." if stopped else f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return INTERRUPTED if stopped else MISTAKE if isinstance(error, UsageError) else FAILED
    return 0
