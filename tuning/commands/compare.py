"""Compare methods, or a file's arms and sweep, over several seeds. Run it again on the same --out to resume or add."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace

from tuning import api
from tuning.commands import flags, setting_flags
from tuning.resuming import require_out_to_resume
from tuning.studies.design import USUAL_SEEDS, USUAL_THRESHOLD

USAGE = "(--methods M... | --config F.toml) [--preset P] [--seeds N] [--tune N] [--out DIR] [...]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    parser.add_argument("--methods", nargs="+", default=[], metavar="M", help="methods to compare, each as an arm")
    parser.add_argument("--parts", nargs="+", metavar="PART", help="only the file's arms that name one of these parts")
    text = "first give each arm so many trials on the validation split, and compare their best"
    parser.add_argument("--tune", type=flags.positive, metavar="N", help=text)
    flags.add_seeds(parser, str(USUAL_SEEDS))
    text = f"the training success to which episodes are counted ({USUAL_THRESHOLD})"
    parser.add_argument("--threshold", type=float, default=SUPPRESS, metavar="P", help=text)
    text = "the arm that the others' differences are taken from (the first)"
    parser.add_argument("--reference", default=SUPPRESS, metavar="ARM", help=text)
    text = "report cross-play between each arm's seeds"
    parser.add_argument("--crossplay", action=BooleanOptionalAction, default=SUPPRESS, help=text)
    text = "run each arm on the challenge's tasks, and print it beside the committed rows"
    parser.add_argument("--challenge", action="store_true", default=SUPPRESS, help=text)
    flags.add_output(parser)
    setting_flags.add_settings(parser, without=("method",))


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    require_out_to_resume(given.out, given.resume)
    named = ("config", "seeds", "tune", "parts", "threshold", "crossplay", "reference", "challenge")
    options = {name: getattr(given, name) for name in named if name in given}
    path = api.compare(given.methods, given.out, **options, **flags.where(given), **setting_flags.flag_values(given))

    from tuning.paper.challenge_table import challenge_tables
    from tuning.reports import terminal
    from tuning.reports.comparison import comparison_tables, tuning_tables
    from tuning.reports.outcomes import comparison_outcome
    from tuning.studies.study import Study

    study = Study(path)
    if challenge := challenge_tables(study):
        terminal.show(challenge[:1])
    else:
        terminal.show([*tuning_tables(study), *comparison_tables(study, {label: label for label in study.arms})])
        print(comparison_outcome(study))
    print(f"Wrote {path / 'report.html'}")
