"""Search for the best λs, or any other settings, with Ray Tune."""

from argparse import ArgumentParser, Namespace
from typing import Any

from commgscan.errors import UsageError
from tuning import api
from tuning.commands import flags
from tuning.search.plan import SearchSettings

USAGE = "[--preset P] [--method M] [--trials N] [--episodes N] [--range NAME=RANGE] [--out DIR] [--resume] [...]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_output(parser)
    text = "values for a setting: LOW:HIGH, LOW:HIGH:log or A,B,C; repeat it for more settings"
    parser.add_argument("--range", action="append", default=[], metavar="NAME=RANGE", help=text)
    flags.add_model(parser, SearchSettings)
    flags.add_settings(parser, without=("validation",))


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    values = flags.settings_values(given)
    options = _options(values.pop("search", {}), given)
    path = api.search(
        given.out, options=options, resume=given.resume, address=given.address, parallel=given.parallel, **values
    )

    from tuning.reports import terminal
    from tuning.reports.search_report import outcome_lines, search_tables

    terminal.show(search_tables(path))
    print(*outcome_lines(path), f"Wrote {path / 'best.toml'} and {path / 'trials.csv'}", sep="\n")


def _options(from_file: Any, given: Namespace) -> dict[str, Any]:
    if not isinstance(from_file, dict) or not isinstance(from_file.get("ranges", {}), dict):
        raise UsageError("In a settings file, [search] and [search.ranges] are tables.")
    ranges = dict(from_file.get("ranges", {}))
    for text in given.range:
        name, equals, values = text.partition("=")
        if not equals:
            raise UsageError(f"--range takes NAME=RANGE, as in lambda1=0.1:2:log; got {text!r}.")
        ranges[name.strip().replace("-", "_")] = values
    return from_file | flags.flag_values(given, SearchSettings) | {"ranges": ranges}
