"""Rerun the paper's experiments and this project's own, and judge each claim. Run it again to resume."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rllib_models.config.paths import user_path
from rllib_models.storage import folders
from tuning.commands import flags
from tuning.paper.experiments import PARTS, arms
from tuning.resuming import require_out_to_resume, resumable
from tuning.trials.trackers import tracker_of

USAGE = "[--out DIR] [--parts PART...] [--seeds N] [--quick] [...]"
_QUICK = {"episodes": 1024, "log_every": 512, "curriculum_warmup": 256}


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    text = f"any of {', '.join(PARTS)} (all)"
    parser.add_argument("--parts", nargs="+", choices=PARTS, type=str.lower, metavar="PART", help=text)
    flags.add_seeds(parser, "5 or 10, by arm")
    parser.add_argument("--quick", action="store_true", help="check the pipeline on one seed and a tiny budget")
    parser.add_argument("--page", type=Path, metavar="F.md", help="where the page of results goes (DIR/results.md)")
    flags.add_output(parser)


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    require_out_to_resume(given.out, given.resume)
    given.out, given.page = (each and user_path(each) for each in (given.out, given.page))

    from tuning.paper.results_page import write_results_page
    from tuning.reports import terminal
    from tuning.studies.running import run_study, shared_values
    from tuning.studies.study import REPRODUCTION, Study

    values = shared_values(given.out, REPRODUCTION, _QUICK if given.quick else {})
    wanted = arms(given.parts or PARTS, values, given.seeds or (1 if values else None))
    if given.resume and not (given.parts or given.seeds):
        wanted = Study(given.out).arms
    path = given.out or folders.unused_path("reproduction")
    tracker = tracker_of(given.tracker, path)
    with resumable("reproduce", path, given.address), terminal.runs_progress() as watch:
        study = run_study(
            path,
            REPRODUCTION,
            wanted,
            values,
            given.address,
            given.parallel,
            watch,
            given.cpus,
            terminal.say_runs,
            tracker,
        )
    print(f"Wrote {write_results_page(study, given.page or path / 'results.md')}")
