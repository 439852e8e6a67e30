"""Tables and progress in the terminal. Results go to standard output, progress and warnings to standard error."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import rich.table
from rich import box
from rich.columns import Columns
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from tuning.reports.tables import Table, cell_text
from tuning.search.plan import Plan

_PIPED_WIDTH, _PIPED_PARTS = 200, 6


def show(tables: Iterable[Table]) -> None:
    """Print tables."""
    console = _console(sys.stdout)
    for table in tables:
        console.print(table.title, style="bold")
        console.print(_drawn(table), *filter(None, [table.note]), "", sep="\n")


def show_side_by_side(blocks: Iterable[str]) -> None:
    """Print blocks of text in columns."""
    _console(sys.stdout).print(Columns(map(Text, blocks), padding=(0, 3)))


def say_runs(missing: int, total: int) -> None:
    """Say how many runs are about to be trained."""
    with _progress_console() as console:
        console.print(
            f"{missing:,} {'run' if missing == 1 else 'runs'} to train; {total - missing:,} of {total:,} done."
        )


@contextmanager
def waiting(text: str) -> Iterator[None]:
    """A bar with no end, on a terminal only."""
    with _progress_console() as console, _progress(console) as progress:
        progress.add_task(text, total=None)
        yield


@contextmanager
def training_progress(episodes: int) -> Iterator[tuple[Callable[[int, Any], None], Callable[[str], None]]]:
    """A bar for one run, the function that moves it, and the one that names a wait."""
    with _progress_console() as console, _progress(console) as progress:
        task = progress.add_task("starting", total=episodes)

        def watch(done: int, record: Any) -> None:
            progress.update(task, completed=done)
            if record:
                kind = "return" if record["train_success"] is None else "success"
                text = (
                    f"{kind} {cell_text(record[f'train_{kind}'])}  Hamming topsim {cell_text(record['topsim_hamming'])}"
                )
                progress.update(task, description=text)
                if not console.is_terminal:
                    console.print(f"{done:,}/{episodes:,} episodes  {text}")

        def announce(stage: str) -> None:
            progress.update(task, description=stage)
            if not console.is_terminal:
                console.print(stage)

        yield watch, announce


@contextmanager
def runs_progress() -> Iterator[Callable[..., None]]:
    """A bar for many runs, and the function that moves it."""
    with _progress_console() as console, _progress(console) as progress:
        watch = _stage_watcher(progress)
        yield lambda done, total, stage="runs": watch(stage, done, total)


@contextmanager
def search_progress(plan: Plan) -> Iterator[tuple[Callable, Callable]]:
    """A live table of the latest trials, and a bar for the whole search."""
    from tuning.reports.search_report import trials_table  # Imports torch, which `waiting` must not wait for.
    from tuning.search.probes import expected_runs

    with _progress_console() as console:
        progress, total = _progress(console), expected_runs(plan)
        task, done = progress.add_task("search", total=total), dict[str, int]()
        first, told = (
            list[float](),
            set[tuple[str, int]](),
        )  # The time and the runs at the first result, after start-up.

        def watch_stage(stage: str, ended: int, runs_in_stage: int) -> None:
            done[stage] = ended
            runs = sum(done.values())
            left = max(total - runs, runs_in_stage - ended)
            progress.update(task, description=f"{stage}; runs in all", completed=runs, total=runs + left)
            if runs and not first:
                first.extend((time.monotonic(), runs))
            # A file gets a line as each stage begins, and no more than a few within a long one.
            if not console.is_terminal and (mark := (stage, ended * _PIPED_PARTS // total)) not in told:
                told.add(mark)
                pace = (time.monotonic() - first[0]) / (runs - first[1]) if first and runs > first[1] else 0
                console.print(
                    f"{stage}: {ended}/{runs_in_stage} runs"
                    + (f", about {pace * left / 60:.1f} min left" if pace else "")
                )

        with Live(progress, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as live:

            def watch_trials(trials: list[dict[str, Any]]) -> None:
                ended, seeds = sum(trial["status"] != "running" for trial in trials), plan.search.seeds
                watch_stage("trials", ended * seeds, plan.trials * seeds)
                live.update(Group(_drawn(trials_table(trials[-max(console.height - 8, 4) :])), progress))

            yield watch_trials, watch_stage


def _stage_watcher(progress: Progress) -> Callable[[str, int, int], None]:
    def watch(stage: str, done: int, total: int) -> None:
        known = {task.description: task for task in progress.tasks}
        if not progress.console.is_terminal and (stage not in known or known[stage].completed != done):
            progress.console.print(f"{stage}: {done}/{total}")
        progress.update(known[stage].id if stage in known else progress.add_task(stage), completed=done, total=total)

    return watch


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit by itself.


class _Expendable(io.FileIO):
    """Progress that nobody can read is no reason to stop training."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _console(file: Any) -> Console:
    # Users' text is never markup, and a pipe gets whole lines.
    width = None if file.isatty() else _PIPED_WIDTH
    return _Console(file=file, markup=False, emoji=False, highlight=False, width=width)


@contextmanager
def _progress_console() -> Iterator[Console]:
    # A copy of the stream, since a Ray session points the original at its log.
    with io.TextIOWrapper(io.BufferedWriter(_Expendable(os.dup(2), "w")), errors="backslashreplace") as file:
        yield _console(file)


def _progress(console: Console) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=300,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in table.header:
        drawn.add_column(name, overflow="fold")
    for row in table.text_rows():
        drawn.add_row(*row)
    return drawn
