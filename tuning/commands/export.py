"""Write a run's greedy episodes as JSON lines, half on training concepts and half on withheld ones."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuning import api
from tuning.commands import flags

USAGE = "DIR --out F.jsonl [--episodes N] [--seed N] [--channel-noise P]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_run(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="F.jsonl", help="a new file")
    flags.add_scoring(parser, "lines in all (4,096)")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    print(f"Wrote {api.export(given.folder, given.out, **flags.scoring(given))}")
