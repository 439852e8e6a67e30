"""Search for the best λs, or any other settings, with Ray Tune."""

from argparse import ArgumentParser, Namespace
from typing import Any

from commgscan.errors import UsageError
from rllib_models.runs import folders
from tuning.commands import flags
from tuning.search.plan import Plan, SearchSettings

USAGE = "[--preset P] [--method M] [--trials N] [--episodes N] [--range NAME=RANGE] [--out DIR] [--resume] [...]"


def configure(parser: ArgumentParser) -> None:
    flags.add_output(parser)
    text = "values for a setting: LOW:HIGH, LOW:HIGH:log or A,B,C; repeat it for more settings"
    parser.add_argument("--range", action="append", default=[], metavar="NAME=RANGE", help=text)
    flags.add_model(parser, SearchSettings)
    flags.add_settings(parser, without=("validation",))


def run(given: Namespace) -> None:
    flags.require_out_to_resume(given)
    values = flags.file_values(given) | flags.flag_values(given)
    options = _options(values.pop("search", {}), given)
    plan = None if given.resume else Plan(values, options)

    from tuning.reports import terminal
    from tuning.reports.search_report import outcome_lines, search_tables, write_search_files
    from tuning.search.search import resumed_plan, search

    plan = plan or resumed_plan(given.out, values, options)
    path = given.out or folders.unused_path(f"search-{plan.base.preset}-{plan.base.method}")
    terminal.warn_of(plan.base)
    try:
        with flags.resumable("tune", path, given.address), terminal.search_progress(plan) as watchers:
            outcome = search(plan, path, given.resume, given.address, given.parallel, *watchers)
    except KeyboardInterrupt:
        write_search_files(path)
        raise
    write_search_files(path)
    terminal.show(search_tables(path))
    print(*outcome_lines(outcome), f"Wrote {path / 'best.toml'} and {path / 'trials.csv'}", sep="\n")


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
