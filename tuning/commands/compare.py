"""Compare methods over several seeds. Run it again on the same --out to resume, or to add seeds or methods."""

from argparse import ArgumentParser, Namespace

from commgscan.errors import UsageError
from rllib_models.methods import METHODS, resolve
from rllib_models.runs import folders
from tuning.commands import flags

USAGE = "--methods M... [--preset P] [--seeds N] [--out DIR] [...]"
_USUAL_SEEDS = 5


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--methods", nargs="+", default=[], metavar="M", help=f"any of {', '.join(METHODS)}")
    flags.add_seeds(parser, str(_USUAL_SEEDS))
    flags.add_output(parser)
    flags.add_settings(parser, without=("method",))


def run(given: Namespace) -> None:
    flags.require_out_to_resume(given)
    values = flags.file_values(given) | flags.flag_values(given)
    if "method" in values:
        raise UsageError(f"{given.config} names a method, and its settings would go to all methods. Remove that line.")
    methods = [resolve({"method": name}).method for names in given.methods for name in names.split(",") if name]

    from tuning.reports import terminal
    from tuning.reports.comparison import comparison_tables
    from tuning.reports.pages import write_report
    from tuning.studies.study import COMPARISON, Arm, Study, run_study, shared_values, tuned

    values = shared_values(given.out, COMPARISON, values)
    old = Study(given.out).arms if given.resume or (given.out and (given.out / folders.MANIFEST).exists()) else {}
    if not methods and not old:
        raise UsageError(f"Name the methods to compare, as in --methods intrinsic simple. Known: {', '.join(METHODS)}.")
    seeds = given.seeds or max((arm.seeds for arm in old.values()), default=_USUAL_SEEDS)
    arms = {method: Arm(tuned(values | {"method": method}), seeds) for method in [*old, *methods]}
    path = given.out or folders.unused_path(f"compare-{resolve(values).preset}")
    with flags.resumable("compare", path, given.address), terminal.runs_progress() as watch:
        study = run_study(path, COMPARISON, arms, values, given.address, given.parallel, watch)
    terminal.show(comparison_tables(study, {label: label for label in study.arms}))
    print(f"Wrote {write_report(path)}")
