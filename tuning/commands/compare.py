"""Compare methods over several seeds. Run it again on the same --out to resume, or to add seeds or methods."""

from argparse import ArgumentParser, Namespace

from rllib_models.config.methods import METHODS
from tuning import api
from tuning.commands import flags
from tuning.commands.resuming import require_out_to_resume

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
    values = flags.settings_values(given)
    path = api.compare(
        given.methods, given.out, seeds=given.seeds, address=given.address, parallel=given.parallel, **values
    )

    from tuning.reports import terminal
    from tuning.reports.comparison import comparison_tables
    from tuning.studies.study import Study

    study = Study(path)
    terminal.show(comparison_tables(study, {label: label for label in study.arms}))
    print(f"Wrote {path / 'report.html'}")
