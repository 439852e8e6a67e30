"""Train a speaker and a listener."""

from argparse import ArgumentParser, Namespace

from rllib_models.storage import folders
from tuning import api
from tuning.commands import flags

USAGE = "[--preset P] [--method M] [--config F.toml] [--seed N] [--episodes N] [--out DIR] [--resume] [...]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_settings(parser)
    flags.add_output(parser, parallel=False)


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    values = flags.settings_values(given, flags.settings_file(given))
    path = api.train(given.out, resume=given.resume, **flags.where(given), **values)

    from rllib_models.storage.run_folder import RunFolder
    from tuning.reports import terminal
    from tuning.reports.run_tables import run_tables

    terminal.show(run_tables(folders.read_json(RunFolder(path).evaluation_file), evidence=False))
    print(f"Saved in {path}")
