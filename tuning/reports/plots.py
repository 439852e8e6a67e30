"""All plots, at the size at which a paper prints them.

Colours are Okabe and Ito's. Each series also has a marker and dashes of its own, so that a plot reads in grey.
"""

import io
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from tuning.reports.tables import Table
from tuning.trials.estimates import Estimate

Band = tuple[Sequence[float], Sequence[Estimate]]


class Chart(Figure):
    """A figure that knows the numbers that it shows."""

    data: Table

    def showing(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Chart":
        """Itself, with those."""
        self.data = Table("", list(header), list(map(list, rows)))
        return self

    @property
    def fits_column(self) -> bool:
        """Whether it is for one column of a page of two."""
        return self.get_figwidth() < 1.25 * COLUMN_INCHES


class Strip(NamedTuple):
    """An arm's figure on each seed, their mean, and its difference from the reference's."""

    seeds: Mapping[int, float]
    mean: Estimate
    difference: Estimate | None


class Response(NamedTuple):
    """Scores against one setting: their estimates, single runs, and any `controls` by name."""

    curve: Mapping[Any, Estimate]
    runs: Sequence[tuple[Any, float]]
    controls: Mapping[str, Mapping[Any, Estimate]]
    good: Sequence[Any] | None
    winner: Any


class TrialMap(NamedTuple):
    """Trials as their values of two settings, and their score."""

    axes: tuple[str, str]
    points: Sequence[tuple[float, float, float]]
    winner: tuple[float, float]


_ESTIMATE = "the mean, with its 95% interval"
_WINNER = {"marker": "*", "s": 150, "facecolors": "none", "edgecolors": "black", "zorder": 5, "label": "the winner"}
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
_MARKERS = "os^Dv<>PX*"
_UNNAMED = re.compile(r"(_child\d+|_nolegend_)?")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)), (0, (2, 2)))
COLUMN_INCHES, _PANEL_HEIGHT = 3.3, 2.0
_LETTER_INCHES, _LINE_INCHES, _CELL_INCHES = 0.062, 0.16, 0.36
_MOST_IN_A_COLUMN = 3  # Panels.
_TICK_LETTERS, _LEGEND_LETTERS = 22, 44
_AXIS_LETTERS = 30
_SCREEN_ZOOM = 1.4
_INTERVAL = ("value", "low", "high")

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # A dollar sign in a name is just that.
        "svg.hashsalt": "commgscan",
        "svg.fonttype": "none",
        "pdf.fonttype": 42,  # TrueType. Some venues refuse Type 3.
        "font.size": 8,
        "lines.linewidth": 1.2,
        "lines.markersize": 4,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


def svg(figure: Figure) -> str:
    """A figure as SVG text that is the same each time."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return text.getvalue()


def for_screen(svg_text: str) -> str:
    """The same picture, enlarged: on a screen, print's size would be small."""
    return re.sub(r'="([\d.]+)pt"', lambda size: f'="{float(size[1]) * _SCREEN_ZOOM:g}pt"', svg_text, count=2)


def curves(panels: Mapping[str, Mapping[str, Band]], levels: Mapping[str, Mapping[str, float]] | None = None) -> Chart:
    """A panel for each measure, with a line and a band for each series. `levels` adds flat lines to named panels."""
    figure, axes = _panels(len(panels))
    styles = _styles([name for series in panels.values() for name in series])
    for plot, (measure, series) in zip(axes, panels.items(), strict=True):
        for name, (episodes, estimates) in series.items():
            values, lows, highs = np.array(estimates, dtype=float).reshape(-1, 3).T
            # Staggered, so that lines which coincide can still be told apart.
            step = max(1, len(values) // 5)
            plot.plot(episodes, values, label=name, markevery=(list(styles).index(name) % step, step), **styles[name])
            # Few seeds give bands so wide that they would squash the lines, so they do not set the axis.
            shown = plot.dataLim.frozen()
            plot.fill_between(episodes, lows, highs, color=styles[name]["color"], alpha=0.15, linewidth=0)
            plot.dataLim.set(shown)
        _draw_levels(plot.axhline, (levels or {}).get(measure, {}))
        plot.set(xlabel="episodes", ylabel=_wrapped(measure, _TICK_LETTERS))
        plot.set_xlim(left=0)
        plot.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5))
    rows = [
        [measure, name, episodes, *estimate]
        for measure, series in panels.items()
        for name, band in series.items()
        for episodes, estimate in zip(*band, strict=True)
    ]
    rows += [
        [measure, *(name, None, level, None, None)]
        for measure, own in (levels or {}).items()
        if measure in panels
        for name, level in own.items()
    ]
    return _with_legend(figure).showing(["measure", "series", "episodes", *_INTERVAL], rows)


def strips(arms: Mapping[str, Strip], measure: str, levels: Mapping[str, float], reference: str) -> Chart:
    """A row for each arm with its seeds and their mean, and under those a row for each difference."""
    gaps = {name: strip.difference for name, strip in arms.items() if strip.difference}
    panels = [{name: strip.mean for name, strip in arms.items()}, *([gaps] if gaps else [])]
    ticks = {name: _wrapped(name, _TICK_LETTERS) for name in arms}
    row_height = _LINE_INCHES * max(1.3, 0.8 * max(len(tick.splitlines()) for tick in ticks.values()))
    figure = Chart((COLUMN_INCHES, sum(0.6 + row_height * len(each) for each in panels)), layout="constrained")
    axes = figure.subplots(len(panels), squeeze=False, height_ratios=list(map(len, panels)))[:, 0]
    for row, strip in enumerate(arms.values()):
        rows = row - 0.18 + np.linspace(-0.12, 0.12, len(strip.seeds))  # Spread, so that equal seeds all show.
        axes[0].scatter(
            list(strip.seeds.values()),
            rows,
            s=9,
            facecolors="none",
            edgecolors=_COLORS[0],
            linewidths=0.7,
            label="one seed",
        )
    for plot, estimates in zip(axes, panels, strict=True):
        values, lows, highs = np.array(list(estimates.values()), dtype=float).T
        places = np.arange(len(values)) + (0.18 if plot is axes[0] else 0)
        plot.errorbar(
            values,
            places,
            xerr=[values - lows, highs - values],
            fmt="D",
            color="black",
            markersize=3,
            capsize=2,
            label="mean, 95% interval",
        )
        plot.set_yticks(range(len(values)), [ticks[name] for name in estimates])
        plot.set_ylim(len(values) - 0.5, -0.5)
        plot.xaxis.set_major_locator(MaxNLocator(4))
    _draw_levels(axes[0].axvline, levels)
    axes[0].set_xlabel(measure)
    if gaps:
        axes[1].axvline(0, color="#999999", linewidth=0.8, zorder=0)
        axes[1].set_xlabel(_wrapped(f"difference from {reference}", _AXIS_LETTERS))
    data: list[list] = [
        [name, "seed", seed, value, None, None] for name, strip in arms.items() for seed, value in strip.seeds.items()
    ]
    data += [
        [name, kind, None, *each]
        for kind, own in zip(("mean", "difference"), panels, strict=False)
        for name, each in own.items()
    ]
    data += [[name, "level", None, level, None, None] for name, level in levels.items()]
    return _with_legend(figure).showing(["arm", "kind", "seed", *_INTERVAL], data)


def _draw_levels(draw_line: Callable, levels: Mapping[str, float]) -> None:
    for (name, level), dashes in zip(levels.items(), cycle([":", "--"])):
        draw_line(level, color="#666666", linestyle=dashes, linewidth=0.8, label=name, zorder=0)


def scatters(panels: Mapping[str, Mapping[str, Sequence[tuple[Any, float]]]], measure: str) -> Chart:
    """A panel for each x axis, with points in named groups."""
    figure, axes = _panels(len(panels))
    styles = _styles([name for groups in panels.values() for name in groups])
    for plot, (label, groups) in zip(axes, panels.items(), strict=True):
        xs = [x for points in groups.values() for x, _ in points]
        numeric = all(type(x) in (int, float) for x in xs)
        for name, points in groups.items():
            look = styles[name] | {"linestyle": "", "label": name}
            plot.plot([x if numeric else str(x) for x, _ in points], [y for _, y in points], **look)
        if numeric:
            _scale(plot, xs)
        plot.set(xlabel=label, ylabel=_wrapped(measure, _TICK_LETTERS))
    rows = ([label, name, *point] for label, groups in panels.items() for name in groups for point in groups[name])
    return _with_legend(figure).showing(["axis", "group", "at", measure], rows)


def responses(panels: Mapping[str, Response], measure: str, trials: TrialMap | None) -> Chart:
    """A panel for each setting, with its curve, its runs and its good range shaded, and a map of the trials."""
    figure, axes = _panels(len(panels) + bool(trials))
    styles = _styles([_ESTIMATE, *(name for panel in panels.values() for name in panel.controls)])
    for plot, (setting, panel) in zip(axes, panels.items(), strict=False):
        _draw_response(plot, panel, styles)
        plot.set(xlabel=_wrapped(setting, _AXIS_LETTERS), ylabel=_wrapped(measure, _TICK_LETTERS))
        if plot is not axes[0]:
            plot.sharey(axes[0])
    axes[0].autoscale(axis="y")
    if trials:
        across, up, scores = zip(*trials.points, strict=True)
        _scale(axes[-1], list(across))
        _scale(axes[-1], list(up), "y")
        figure.colorbar(axes[-1].scatter(across, up, c=scores, s=30, edgecolors="white"), label=measure)
        axes[-1].scatter(*trials.winner, **_WINNER)
        axes[-1].set(xlabel=trials.axes[0], ylabel=trials.axes[1], title="trials")
        axes[-1].margins(0.08)
    rows: list[list] = []
    for setting, panel in panels.items():
        lines = {"model": panel.curve, **panel.controls}
        rows += [[setting, name, x, None, *each] for name, line in lines.items() for x, each in line.items()]
        rows += [[setting, "one run", x, None, score, None, None] for x, score in panel.runs]
    if trials:
        rows += [[" and ".join(trials.axes), "trial", *point, None, None] for point in trials.points]
    return _with_legend(figure).showing(["setting", "series", "at", "and at", *_INTERVAL], rows)


def _draw_response(plot: Any, panel: Response, styles: Mapping[str, dict[str, Any]]) -> None:
    numeric = all(type(x) in (int, float) for x in panel.curve)
    placed: Callable[[Any], Any] = float if numeric else str
    bars = dict(panel.controls)
    if numeric:
        _scale(plot, list(panel.curve))
        values, lows, highs = np.array(list(panel.curve.values()), dtype=float).T
        plot.plot(list(panel.curve), values, color=styles[_ESTIMATE]["color"], label=_ESTIMATE)
        plot.fill_between(list(panel.curve), lows, highs, color=styles[_ESTIMATE]["color"], alpha=0.2, linewidth=0)
        if panel.good:
            plot.axvspan(*panel.good, color="#e4e4e4", linewidth=0, zorder=0, label="the good range")
    else:
        bars = {_ESTIMATE: panel.curve} | bars
        plot.margins(x=0.5)
    for name, points in bars.items():
        values, lows, highs = np.array(list(points.values()), dtype=float).T
        look = styles[name] | {"linestyle": "", "capsize": 2, "label": name}
        plot.errorbar(list(map(placed, points)), values, [values - lows, highs - values], **look)
    plot.scatter([placed(x) for x, _ in panel.runs], [y for _, y in panel.runs], s=4, color="#444444", label="one run")
    if panel.winner in panel.curve:
        plot.scatter([placed(panel.winner)], [panel.curve[panel.winner].value], **_WINNER)


def error_bars(panels: Mapping[str, Mapping[str, Mapping[Any, Estimate]]], setting: str) -> Chart:
    """A panel for each measure, with each series' means and intervals against a setting's values."""
    figure, axes = _panels(len(panels))
    styles = _styles([name for series in panels.values() for name in series])
    xs = list(dict.fromkeys(x for series in panels.values() for points in series.values() for x in points))
    numeric = not isinstance(xs[0], str)
    for plot, (measure, series) in zip(axes, panels.items(), strict=True):
        if numeric:
            _scale(plot, xs)
            plot.set_xticks(ticks := sorted(xs)[:: -(-len(xs) // 6)], [f"{x:g}" for x in ticks])
        else:
            plot.set_xticks(range(len(xs)), xs, rotation=30, ha="right")
        for name, points in series.items():
            places = sorted(points) if numeric else list(points)
            values, lows, highs = np.array([points[x] for x in places], dtype=float).T
            look = styles[name] | {"capsize": 2, "label": name} | ({} if numeric else {"linestyle": ""})
            bars = plot.errorbar(
                places if numeric else list(map(xs.index, places)), values, [values - lows, highs - values], **look
            )
            # Side by side, so that one interval does not hide another.
            shift = min(5, 20 / len(styles)) * (list(styles).index(name) - (len(styles) - 1) / 2)
            for part in bars.get_children():
                part.set_transform(offset_copy(plot.transData, figure, shift, units="points"))
        plot.set(xlabel=_wrapped(setting, _AXIS_LETTERS), ylabel=_wrapped(measure, _TICK_LETTERS))
    rows = (
        [measure, name, x, *each]
        for measure, series in panels.items()
        for name, points in series.items()
        for x, each in points.items()
    )
    return _with_legend(figure).showing(["measure", "series", setting, *_INTERVAL], rows)


def heat_map(values: Sequence[Sequence[float]], rows: Sequence[str], columns: Sequence[str], measure: str) -> Chart:
    """A table of values as shaded cells."""
    figure, (plot,) = _panels(1)
    bottom = min(float(np.min(values)), 0.0)
    top = float(np.max(values)) if bottom else max(float(np.max(values)), 1.0)
    figure.colorbar(plot.pcolormesh(values, cmap="Blues", vmin=bottom, vmax=top), label=measure)
    # Room for every cell's figure, and for names of any length.
    names, slanted = _LETTER_INCHES * max(map(len, rows)), max(map(len, columns)) > 6
    needed = (_CELL_INCHES * len(columns) + names + 1.1, _CELL_INCHES / 2 * len(rows) + 0.9 + slanted * names * 0.7)
    figure.set_size_inches(*np.maximum(needed, figure.get_size_inches()))
    plot.set_xticks(np.arange(len(columns)) + 0.5, columns, **({"rotation": 45, "ha": "right"} if slanted else {}))
    plot.set_yticks(np.arange(len(rows)) + 0.5, rows)
    plot.invert_yaxis()
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if value > (bottom + top) / 2 else "black"
        plot.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", color=ink)
    return figure.showing(["", *columns], ([name, *row] for name, row in zip(rows, values, strict=True)))


def gallery(pictures: Sequence[tuple[str, Any]]) -> Figure:
    """Captioned pictures in a row."""
    figure = Figure((2.3 * len(pictures), 2.7), layout="constrained")
    for plot, (caption, picture) in zip(figure.subplots(1, len(pictures), squeeze=False)[0], pictures, strict=True):
        plot.imshow(picture)
        plot.set_title(caption, fontsize=9)
        plot.axis("off")
    return figure


def _scale(plot: Any, xs: list[float], axis: str = "x") -> None:
    positive = [x for x in xs if x > 0]
    counts_up = set(np.diff(np.unique(xs))) == {1}  # As numbers of clauses do.
    if positive and not counts_up and min(xs) >= 0 and max(positive) > 10 * min(positive):
        # Logarithmic, but with room for the controls at zero.
        getattr(plot, f"set_{axis}scale")("symlog", linthresh=10 ** np.floor(np.log10(min(positive))))
        getattr(plot, f"{axis}axis").set_major_formatter("{x:g}")


def _panels(count: int) -> tuple[Chart, list[Any]]:
    across = 1 if count <= _MOST_IN_A_COLUMN else 2
    down = -(-count // across)
    figure = Chart((COLUMN_INCHES * across, _PANEL_HEIGHT * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _styles(names: list[str]) -> dict[str, dict[str, Any]]:
    looks = zip(dict.fromkeys(names), cycle(_COLORS), cycle(_MARKERS), cycle(_DASHES))
    return {name: {"color": color, "marker": marker, "linestyle": dashes} for name, color, marker, dashes in looks}


def _wrapped(text: str, letters: int) -> str:
    return textwrap.fill(text, letters, break_on_hyphens=False)


def _with_legend(figure: Chart) -> Chart:
    # Matplotlib's own list would leave out a user's name that starts with an underscore.
    drawn: list[Any] = [
        each for plot in figure.axes for each in (*plot.lines, *plot.collections, *plot.containers, *plot.patches)
    ]
    entries = {label: each for each in drawn if not _UNNAMED.fullmatch(label := each.get_label() or "")}
    width, height = figure.get_size_inches()
    labels = [_wrapped(label, _LEGEND_LETTERS) for label in entries]
    lines = [line for label in labels for line in label.splitlines()]
    columns = max(1, int(width // (_LETTER_INCHES * max(map(len, lines), default=0) + 0.45)))
    figure.set_size_inches(width, height + _LINE_INCHES * (1 + len(lines) // columns))
    look = {"ncols": columns, "frameon": False, "columnspacing": 1, "handlelength": 2.5, "handletextpad": 0.4}
    figure.legend([*entries.values()], labels, loc="outside lower center", **look)
    return figure
