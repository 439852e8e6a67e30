"""Write DIR/report.html for a run, a search or a comparison, with its tables and figures as files too."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuning import api

USAGE = "DIR"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that --out named")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    print(f"Wrote {api.report(given.folder)}")
