"""Write a run's greedy episodes as JSON lines, half on training concepts and half on withheld ones."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuning import api
from tuning.commands import flags

USAGE = "DIR --out F.jsonl [--format elcc] [--episodes N] [--seed N] [--channel-noise P]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_run(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="F.jsonl", help="a new file; for elcc, a new folder")
    text = "jsonl, with all of each episode; or elcc, a corpus of the messages alone (jsonl)"
    parser.add_argument("--format", choices=api.EXPORT_FORMATS, default="jsonl", type=str.lower, metavar="F", help=text)
    flags.add_scoring(parser, "lines in all (4,096)")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    print(f"Wrote {api.export(given.folder, given.out, format=given.format, **flags.scoring(given))}")
