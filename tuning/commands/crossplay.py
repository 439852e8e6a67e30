"""Score every run's speaker with every run's listener, as a table and a heat map. It needs no Ray."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rllib_models.config.paths import user_path
from tuning import api
from tuning.commands import flags

USAGE = "DIR DIR... [--json] [--out PLACE] [--episodes N] [--seed N] [--channel-noise P]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_run(parser, nargs="+", help="a run's folder, or a comparison's for all of its runs")
    text = "a folder for crossplay.html, or a name ending in .html (the first DIR; with --json, nowhere)"
    parser.add_argument("--out", type=Path, metavar="PLACE", help=text)
    flags.add_scoring(parser)
    flags.add_json(parser)


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    scores = api.crossplay(given.folder, **flags.scoring(given))

    from tuning.reports import terminal
    from tuning.reports.crossplay import crossplay_outcome, crossplay_tables, write_crossplay

    if given.json:
        if given.out:
            write_crossplay(scores, user_path(given.out))
        print(json.dumps(scores))
        return
    terminal.show(crossplay_tables(scores))
    print(crossplay_outcome(scores))
    print(f"Wrote {write_crossplay(scores, user_path(given.out or given.folder[0]))}")
