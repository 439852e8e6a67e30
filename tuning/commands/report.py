"""Write DIR/report.html for a run, a search or a comparison, with its tables and figures as files too."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

USAGE = "DIR"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that --out named")


def run(given: Namespace) -> None:
    from tuning.reports.pages import write_report

    print(f"Wrote {write_report(given.folder)}")
