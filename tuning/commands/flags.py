"""The flags that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from tuning.trials.trackers import TRACKERS

MAX_COUNT = 1000


def add_output(parser: ArgumentParser, parallel: bool = True) -> None:
    """Where results go, and which Ray makes them."""
    parser.add_argument("--out", type=Path, metavar="DIR", help="where results go (a new folder in runs/)")
    parser.add_argument("--resume", action="store_true", help="continue what --out holds")
    address = os.environ.get("RAY_ADDRESS") or None
    parser.add_argument("--address", default=address, metavar="ADDR", help="a Ray cluster to use (RAY_ADDRESS)")
    parser.add_argument("--cpus", type=positive, metavar="N", help="CPUs for a private Ray (all that it may use)")
    text = "also send each run to mlflow or wandb"
    parser.add_argument("--tracker", choices=TRACKERS, type=str.lower, metavar="NAME", help=text)
    if parallel:
        parser.add_argument("--parallel", type=positive, metavar="N", help="most trials at once (as many as fit)")


def where(given: Namespace) -> dict[str, Any]:
    """The flags that say which Ray to use, how much of it, and which tracker, as arguments for `tuning.api`."""
    return {name: getattr(given, name) for name in ("address", "cpus", "parallel", "tracker") if name in given}


def add_run(parser: ArgumentParser, help: str = "a run's folder", **folder: Any) -> None:
    """A run to read, and a seed for its scenes. `folder` changes how the first is given."""
    parser.add_argument("folder", type=Path, metavar="DIR", help=help, **folder)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks the scenes (0)")


def add_scoring(parser: ArgumentParser, episodes: str = "scenes for each rate (2,048)") -> None:
    """How many episodes trained agents play, and through how much noise."""
    parser.add_argument("--episodes", type=int, metavar="N", help=episodes)
    parser.add_argument(
        "--channel-noise", type=float, metavar="P", help="channel noise to use instead of that of training"
    )


def scoring(given: Namespace) -> dict[str, Any]:
    """The flags of `add_scoring` and the seed, as arguments for `tuning.api`."""
    return {name: getattr(given, name) for name in ("seed", "episodes", "channel_noise")}


def add_json(parser: ArgumentParser) -> None:
    """The flag for output that a program reads."""
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def add_seeds(parser: ArgumentParser, default: str) -> None:
    """The flag for how many seeds each arm gets."""
    parser.add_argument("--seeds", type=positive, metavar="N", help=f"seeds for each arm ({default})")


def positive(text: str) -> int:
    """A flag's value as a count."""
    if not text.strip().isdecimal() or not 1 <= int(text) <= MAX_COUNT:
        raise ArgumentTypeError(f"give a whole number from 1 to {MAX_COUNT}, not {text!r}")
    return int(text)
