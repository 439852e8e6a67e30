"""Search for the best λs, or any other settings, with Ray Tune."""

from argparse import ArgumentParser, Namespace
from typing import Any

from commgscan.errors import UsageError
from rllib_models.config.names import names_component
from rllib_models.config.resolve import merged
from tuning import api
from tuning.commands import flags, setting_flags
from tuning.search.plan import SearchSettings
from tuning.search.ranges import listed

USAGE = "[--preset P] [--method M] [--trials N] [--episodes N] [--range NAME=RANGE] [--out DIR] [--resume] [...]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    flags.add_output(parser)
    text = "values for a setting: LOW:HIGH, LOW:HIGH:log or A,B,C; repeat it for more settings"
    parser.add_argument("--range", action="append", default=[], metavar="NAME=RANGE", help=text)
    setting_flags.add_model(parser, SearchSettings)
    setting_flags.add_settings(parser)


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    file = setting_flags.settings_file(given)
    values = setting_flags.settings_values(given, file)
    options = _options(file.search if file and file.search is not None else {}, given)
    path = api.search(given.out, options=options, resume=given.resume, **flags.where(given), **values)

    from tuning.reports.search_report import outcome_lines

    print(*outcome_lines(path), f"Wrote {path / 'best.toml'} and {path / 'report.html'}", sep="\n")


def _options(from_file: Any, given: Namespace) -> dict[str, Any]:
    if not isinstance(from_file, dict) or not isinstance(from_file.get("ranges", {}), dict):
        raise UsageError("In a settings file, [search] and [search.ranges] are tables.")
    ranges = merged(from_file.get("ranges", {}), setting_flags.assignments("--range", given.range, "lambda1=0.1:2:log"))
    for name in filter(names_component, ranges):
        if isinstance(ranges[name], str):  # The plan looks for plug-ins in lists.
            ranges[name] = listed(ranges[name])
    return from_file | setting_flags.flag_values(given, SearchSettings) | {"ranges": ranges}
