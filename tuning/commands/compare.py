"""Compare methods over several seeds. Run it again on the same --out to resume, or to add seeds or methods."""

from argparse import ArgumentParser, Namespace

from commgscan.errors import UsageError
from rllib_models.config.labels import is_resolved
from rllib_models.config.methods import METHODS
from rllib_models.storage.settings_file import SettingsFile
from tuning import api
from tuning.commands import flags
from tuning.commands.resuming import require_out_to_resume
from tuning.search.ranges import listed

USAGE = "--methods M... [--preset P] [--seeds N] [--out DIR] [...]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    parser.add_argument("--methods", nargs="+", default=[], metavar="M", help=f"any of {', '.join(METHODS)}")
    flags.add_seeds(parser, str(api.USUAL_SEEDS))
    flags.add_output(parser)
    flags.add_settings(parser, without=("method",))


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    require_out_to_resume(given.out, given.resume)
    if file := flags.settings_file(given):
        _require_shareable(file, given)
    values = flags.settings_values(given, file)
    path = api.compare(given.methods, given.out, seeds=given.seeds, **flags.where(given), **values)

    from tuning.reports import terminal
    from tuning.reports.comparison import comparison_tables
    from tuning.studies.study import Study

    study = Study(path)
    terminal.show(comparison_tables(study, {label: label for label in study.arms}))
    print(f"Wrote {path / 'report.html'}")


def _require_shareable(file: SettingsFile, given: Namespace) -> None:
    if file.search is not None:
        raise UsageError(f"{file.path} has a [search] table, which is for commgscan tune. Remove it to compare.")
    if is_resolved(file.values):
        raise UsageError(
            f"{file.path} holds all the settings of one run, so every method would train that run. "
            "Copy just the settings that the methods share into a new file."
        )
    for method in listed(",".join(given.methods)):
        file.under(flags.flag_values(given) | {"method": method})
