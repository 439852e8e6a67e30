"""Train a speaker and a listener."""

from argparse import ArgumentParser, Namespace

from rllib_models.methods import resolve
from rllib_models.runs import folders
from tuning.commands import flags

USAGE = "[--preset P] [--method M] [--config F.toml] [--seed N] [--episodes N] [--out DIR] [--resume] [...]"


def configure(parser: ArgumentParser) -> None:
    flags.add_output(parser, parallel=False)
    flags.add_settings(parser)


def run(given: Namespace) -> None:
    flags.require_out_to_resume(given)
    values = flags.file_values(given) | flags.flag_values(given)
    values.pop("search", None)
    settings = None if given.resume else resolve(values)

    from rllib_models.runs.training import resumed_settings, train
    from tuning.reports import terminal
    from tuning.reports.run_tables import run_tables

    settings = settings or resumed_settings(given.out, values)
    path = given.out or folders.unused_path(f"{settings.preset}-{settings.method}-seed{settings.seed}")
    terminal.warn_of(settings)
    with flags.resumable("train", path, given.address), terminal.training_progress(settings.episodes) as watch:
        evaluation = train(settings, path, given.resume, given.address, watch)
    terminal.show(run_tables(evaluation, evidence=False))
    print(f"Saved in {path}")
