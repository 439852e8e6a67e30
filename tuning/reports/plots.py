"""All plots. Colours are Okabe and Ito's, and each series also has a marker of its own."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from tuning.trials.estimates import Estimate

Band = tuple[Sequence[float], Sequence[Estimate]]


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
_WINNER = {"marker": "*", "s": 320, "facecolors": "none", "edgecolors": "black", "zorder": 5, "label": "the winner"}
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
_MARKERS = "os^Dv<>PX*"
_UNNAMED = re.compile(r"(_child\d+|_nolegend_)?")
_PANEL_INCHES = (4.6, 3.4)
_LETTER_INCHES, _LINE_INCHES, _CELL_INCHES = 0.08, 0.22, 0.5

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # A dollar sign in a name is just that.
        "svg.hashsalt": "commgscan",
        "svg.fonttype": "none",
        "pdf.fonttype": 42,  # TrueType. Some venues refuse Type 3.
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


def svg(figure: Figure) -> str:
    """A figure as SVG text that is the same each time."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return text.getvalue()


def curves(panels: Mapping[str, Mapping[str, Band]], levels: Mapping[str, Mapping[str, float]] | None = None) -> Figure:
    """A panel for each measure, with a line and a band for each series. `levels` adds flat lines to named panels."""
    figure, axes = _panels(len(panels))
    styles = _styles([name for series in panels.values() for name in series])
    for plot, (measure, series) in zip(axes, panels.items(), strict=True):
        for name, (episodes, estimates) in series.items():
            values, lows, highs = np.array(estimates, dtype=float).reshape(-1, 3).T
            plot.plot(episodes, values, label=name, markevery=max(1, len(values) // 5), markersize=4, **styles[name])
            # Few seeds give bands so wide that they would squash the lines, so they do not set the axis.
            shown = plot.dataLim.frozen()
            plot.fill_between(episodes, lows, highs, color=styles[name]["color"], alpha=0.15, linewidth=0)
            plot.dataLim.set(shown)
        for (name, level), dashes in zip((levels or {}).get(measure, {}).items(), cycle([":", "--"])):
            plot.axhline(level, color="#666666", linestyle=dashes, linewidth=1, label=name)
        plot.set(xlabel="episodes", ylabel=measure)
        plot.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5))
    return _with_legend(figure)


def scatters(panels: Mapping[str, Mapping[str, Sequence[tuple[Any, float]]]], measure: str) -> Figure:
    """A panel for each x axis, with points in named groups."""
    figure, axes = _panels(len(panels))
    styles = _styles([name for groups in panels.values() for name in groups])
    for plot, (label, groups) in zip(axes, panels.items(), strict=True):
        xs = [x for points in groups.values() for x, _ in points]
        numeric = all(type(x) in (int, float) for x in xs)
        for name, points in groups.items():
            plot.scatter(
                [x if numeric else str(x) for x, _ in points], [y for _, y in points], label=name, **styles[name]
            )
        if numeric:
            _scale(plot, xs)
        plot.set(xlabel=label, ylabel=measure)
    return _with_legend(figure)


def responses(panels: Mapping[str, Response], measure: str, trials: TrialMap | None) -> Figure:
    """A panel for each setting, with its curve, its runs and its good range shaded, and a map of the trials."""
    figure, axes = _panels(len(panels) + bool(trials), across=2 if len(panels) + bool(trials) == 4 else 3)
    styles = _styles([_ESTIMATE, *(name for panel in panels.values() for name in panel.controls)])
    for plot, (setting, panel) in zip(axes, panels.items(), strict=False):
        _draw_response(plot, panel, styles)
        plot.set(xlabel=setting, ylabel=measure)
        if plot is not axes[0]:
            plot.sharey(axes[0])
    axes[0].autoscale(axis="y")
    if trials:
        across, up, scores = zip(*trials.points, strict=True)
        _scale(axes[-1], list(across))
        _scale(axes[-1], list(up), "y")
        figure.colorbar(axes[-1].scatter(across, up, c=scores, s=70, edgecolors="white"), label=measure)
        axes[-1].scatter(*trials.winner, **_WINNER)
        axes[-1].set(xlabel=trials.axes[0], ylabel=trials.axes[1], title="trials")
        axes[-1].margins(0.08)
    return _with_legend(figure)


def _draw_response(plot: Any, panel: Response, styles: Mapping[str, dict[str, str]]) -> None:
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
        look = styles[name] | {"linestyle": "", "capsize": 3, "markersize": 5, "label": name}
        plot.errorbar(list(map(placed, points)), values, [values - lows, highs - values], **look)
    plot.scatter([placed(x) for x, _ in panel.runs], [y for _, y in panel.runs], s=9, color="#444444", label="one run")
    if panel.winner in panel.curve:
        plot.scatter([placed(panel.winner)], [panel.curve[panel.winner].value], **_WINNER)


def error_bars(panels: Mapping[str, Mapping[str, Mapping[Any, Estimate]]], setting: str) -> Figure:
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
            look = styles[name] | {"linestyle": "-" if numeric else "", "capsize": 3, "label": name}
            bars = plot.errorbar(
                places if numeric else list(map(xs.index, places)), values, [values - lows, highs - values], **look
            )
            # Side by side, so that one interval does not hide another.
            shift = min(5, 20 / len(styles)) * (list(styles).index(name) - (len(styles) - 1) / 2)
            for part in bars.get_children():
                part.set_transform(offset_copy(plot.transData, figure, shift, units="points"))
        plot.set(xlabel=setting, ylabel=measure)
    return _with_legend(figure)


def heat_map(values: Sequence[Sequence[float]], rows: Sequence[str], columns: Sequence[str], measure: str) -> Figure:
    """A table of values as shaded cells."""
    figure, (plot,) = _panels(1)
    bottom = min(float(np.min(values)), 0.0)
    top = float(np.max(values)) if bottom else max(float(np.max(values)), 1.0)
    figure.colorbar(plot.pcolormesh(values, cmap="Blues", vmin=bottom, vmax=top), label=measure)
    # Room for every cell's figure, and for names of any length.
    names, slanted = _LETTER_INCHES * max(map(len, rows)), max(map(len, columns)) > 6
    needed = (_CELL_INCHES * len(columns) + names + 1.5, _CELL_INCHES / 2 * len(rows) + 1.5 + slanted * names * 0.7)
    figure.set_size_inches(*np.maximum(needed, figure.get_size_inches()))
    plot.set_xticks(np.arange(len(columns)) + 0.5, columns, **({"rotation": 45, "ha": "right"} if slanted else {}))
    plot.set_yticks(np.arange(len(rows)) + 0.5, rows)
    plot.invert_yaxis()
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if value > (bottom + top) / 2 else "black"
        plot.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", color=ink)
    return figure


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


def _panels(count: int, across: int = 3) -> tuple[Figure, list[Any]]:
    across = min(count, across)
    down = -(-count // across)
    figure = Figure((_PANEL_INCHES[0] * across, _PANEL_INCHES[1] * down + 0.4), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _styles(names: list[str]) -> dict[str, dict[str, str]]:
    looks = zip(dict.fromkeys(names), cycle(_COLORS), cycle(_MARKERS))
    return {name: {"color": color, "marker": marker} for name, color, marker in looks}


def _with_legend(figure: Figure) -> Figure:
    # Matplotlib's own list would leave out a user's name that starts with an underscore.
    drawn: list[Any] = [
        each for plot in figure.axes for each in (*plot.lines, *plot.collections, *plot.containers, *plot.patches)
    ]
    entries = {label: each for each in drawn if not _UNNAMED.fullmatch(label := each.get_label() or "")}
    width, height = figure.get_size_inches()
    widest = _LETTER_INCHES * max(map(len, entries), default=0) + 0.6
    columns = int(np.clip(width // widest, 1, 2 * min(len(figure.axes), 3)))
    figure.set_size_inches(max(width, widest), height + _LINE_INCHES * max(0, (len(entries) - 1) // columns - 1))
    figure.legend([*entries.values()], [*entries], loc="outside lower center", ncols=columns, frameon=False)
    return figure
