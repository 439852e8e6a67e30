"""An experiment's stages, run in turn as one Tune run."""

from collections.abc import Iterable

from tuning.trials.jobs import Campaign


def run_stages(stages: Iterable[Campaign | None], parallel: int | None, alike: bool) -> None:
    """Run campaigns in turn, inside a `ray_session`. Each is asked for once the last has ended, and None is skipped."""
    later = filter(None, stages)
    if first := next(later, None):
        from tuning.trials.campaign import run_campaign  # Imports RLlib, which a finished experiment does not need.

        run_campaign(first, parallel, later, alike)
