"""Give a trained pair instructions, be the speaker, or be the listener. It needs no Ray."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tuning import api
from tuning.commands import flags

USAGE = "DIR [INSTRUCTION] [--gif F] [--seed N]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_run(parser)
    parser.add_argument("words", nargs="*", metavar="INSTRUCTION", help="play it and stop; without one, a prompt opens")
    parser.add_argument("--gif", type=Path, metavar="F", help="save the latest episode as an animation")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    agents, _ = api.trained_agents(given.folder)

    from tuning.play.session import Session

    session = Session(agents, given.seed, given.gif)
    if given.words:
        session.show(" ".join(given.words))
    else:
        session.prompt()
