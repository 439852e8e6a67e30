"""Write report.html for a run, a search or a comparison, or for several side by side, with its tables and figures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuning import api

USAGE = "DIR... [--out PLACE] [--reference ARM]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a folder that --out named")
    parser.add_argument("--out", type=Path, metavar="PLACE", help="a folder, or a name ending in .html (the first DIR)")
    parser.add_argument("--reference", metavar="ARM", help="the arm that differences are taken from (the comparison's)")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    print(f"Wrote {api.report(*given.folders, out=given.out, reference=given.reference)}")
