"""The `commgscan` command."""

import argparse
import atexit
import gc
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from commgscan.errors import UsageError, UsageWarning
from rllib_models.errors import TrainingError
from rllib_models.storage.folders import NO_ROOM
from tuning.commands import (
    bench,
    catalogue,
    compare,
    crossplay,
    evaluate,
    export,
    play,
    report,
    reproduce,
    setting_flags,
    streams,
    train,
    tune,
)

COMMANDS = {
    "train": train,
    "list": catalogue,
    "evaluate": evaluate,
    "play": play,
    "export": export,
    "crossplay": crossplay,
    "tune": tune,
    "compare": compare,
    "reproduce": reproduce,
    "report": report,
    "bench": bench,
}
FAILED, MISTAKE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    streams.prepare()
    atexit.register(gc.freeze)  # Python's last collections would spend a second on torch's and Ray's objects.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        given = _parsed(list(sys.argv[1:] if arguments is None else arguments))
        with warnings.catch_warnings(action="default", category=UsageWarning):
            warnings.showwarning = partial(_show_warning, warnings.showwarning)
            given.run(given)
        sys.stdout.flush()
    except (UsageError, TrainingError) as error:
        return _ended(f"Error: {error}", error, MISTAKE if isinstance(error, UsageError) else FAILED)
    except KeyboardInterrupt as error:
        return _ended("Stopped.", error, INTERRUPTED)
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # Libraries write too: Numba its cache, and Ray to the temporary folder.
        return _ended(f"Error: {error}. Free some space, and run the command again.", error, MISTAKE)
    finally:
        streams.settle()
    return 0


def _show_warning(usual: Callable, message: Any, category: type, *where: Any) -> None:
    if category is UsageWarning:
        print(f"Warning: {message}", file=sys.stderr)
    else:
        usual(message, category, *where)


def _ended(message: str, error: BaseException, status: int) -> int:
    with suppress(OSError):
        print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return status


def _parsed(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("commgscan", description="A speaker and a listener invent a language.")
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
    chosen = next((word for word in arguments if word in COMMANDS), None)
    if not chosen or not (arguments[0] == chosen or arguments[0].startswith("-")):
        return parser.parse_args(arguments)  # Help, or the list of commands.
    arguments.remove(chosen)
    # Only a parser with no subcommands lets flags stand anywhere.
    command = commands.choices[chosen]
    if command.get_default("bare_names") is None:
        return command.parse_intermixed_args(arguments)
    given, others = command.parse_known_args(arguments)
    given.bare_names = setting_flags.bare_names(command, others)
    return given
