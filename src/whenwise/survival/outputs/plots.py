"""The survival plots. Margins are fixed, because automatic layout doubles the drawing time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from whenwise.core.plots import BLUE, GREEN, GREY, INK, ORANGE, PALE, VERMILION, new_figure, plain
from whenwise.survival.cohort import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from whenwise.survival.metrics import Steps
    from whenwise.survival.outputs.attribution import Effect

WIDTH = 5.5  # inches; still legible when shrunk to a phone
ROW_HEIGHT = 0.27
LETTER_WIDTH = 0.075
MOST_BARS = 15
CURVE_POINTS = 400
BY_RISK = (BLUE, GREEN, GREY, ORANGE, VERMILION)
DASHES = ("-", "--", "-.", ":", "-")
FREE_OF_EVENT = "Free of the event"


def risk_groups(curves: Mapping[str, Steps], times: Sequence[Floats], time_name: str) -> Figure:
    """Kaplan-Meier curves over a table of the numbers at risk, from each group's `times`."""
    figure, axes = _panel(
        4.0 + 0.2 * len(curves), left=1.2, bottom=0.8 + 0.2 * len(curves), right=0.35
    )
    end = max(float(np.percentile(np.concatenate(times), 99)), 1e-9)
    _survival_axes(axes, end, time_name)
    ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= end]
    under = axes.get_xaxis_transform()
    axes.text(-0.08, -0.21, "At risk", transform=axes.transAxes, ha="right", size=9, weight="bold")
    for row, (name, curve) in enumerate(curves.items()):
        colour, height = _risk_colour(row, len(curves)), -0.28 - 0.063 * row
        at = (
            curve.times
            if len(curve.times) <= CURVE_POINTS
            else np.linspace(0, curve.times[-1], CURVE_POINTS)
        )
        axes.step(
            np.append(0, at),
            np.append(1, curve(at)),
            where="post",
            color=colour,
            ls=DASHES[row],
            label=name,
        )
        axes.text(-0.08, height, name, transform=axes.transAxes, ha="right", size=9, color=colour)
        for tick in ticks:
            axes.text(
                tick,
                height,
                f"{(times[row] >= tick).sum():,}",
                transform=under,
                ha="center",
                size=9,
            )
    _legend_above(axes, len(curves))
    return figure


def predicted_curves(grid: Floats, curves: Floats, labels: Sequence[str], time_name: str) -> Figure:
    """A few patients' predicted survival curves."""
    figure, axes = _panel(4.0, top=0.75)
    _survival_axes(axes, grid[-1], time_name)
    for row, (curve, label) in enumerate(zip(curves, labels, strict=True)):
        axes.plot(
            grid,
            curve,
            color=_risk_colour(row, len(curves)),
            ls=DASHES[row],
            label=plain(label, 24),
        )
    _legend_above(axes, 2)
    return figure


def risk_histogram(risk: Floats) -> Figure:
    """The spread of the predicted risks."""
    figure, axes = _panel(2.6)
    axes.stairs(*np.histogram(risk, bins=30), fill=True, color=BLUE)
    axes.locator_params(axis="y", integer=True, nbins=5)
    axes.set(xlabel="Risk", ylabel="Patients")
    return figure


def calibration(groups: pl.DataFrame) -> Figure:
    """Observed against predicted chances, with the observed ones' intervals."""
    figure, axes = _panel(4.0, width=4.3, top=0.15)
    predicted, observed, low, high = (
        groups.select("predicted", "observed", "low", "high").to_numpy().T
    )
    top = min(1.0, 1.1 * np.nanmax([*predicted, *observed, *high, 0.01]))
    axes.plot([0, top], [0, top], color=GREY, ls="--", lw=1)
    axes.vlines(predicted, low, high, color=BLUE)
    axes.plot(predicted, observed, "o", color=BLUE, clip_on=False)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted chance", ylabel="Observed chance")
    _as_percent(axes.xaxis)
    _as_percent(axes.yaxis)
    return figure


def forest(groups: Sequence[Mapping[str, Any]]) -> Figure:
    """Each group's concordance and its interval. The last group is the whole."""
    figure, axes = _rows(f"{plain(g['name'], 22)} (n = {g['patients']:,})" for g in groups)
    rows, values = np.arange(len(groups)), [group["harrell_c"] for group in groups]
    low, high = np.array([group["harrell_c_interval"] for group in groups]).T
    axes.axvline(values[-1], color=GREY, ls="--", lw=1)
    axes.hlines(rows, low, high, color=[BLUE] * (len(groups) - 1) + [INK])
    axes.plot(values[:-1], rows[:-1], "s", color=BLUE)
    axes.plot(values[-1], rows[-1], "D", color=INK)
    axes.set_xlabel("Concordance (Harrell's C)")
    return figure


def members(table: pl.DataFrame, blend: float, cox: float) -> Figure:
    """The chosen members' concordance and weight, under the blend's and a plain Cox model's."""
    # Pool B is scored among other patients, so it does not belong on this axis.
    chosen = table.filter(pl.col("weight") > 0, pl.col("pool") != "B").head(2 * MOST_BARS)
    names = [f"{name} ({weight:.0%})" for name, weight in chosen.select("name", "weight").rows()]
    figure, axes = _rows(["the blend", "plain Cox model", *names])
    axes.grid(axis="y", color=PALE, lw=0.6)
    axes.axvline(cox, color=ORANGE, ls="--", lw=1)
    axes.plot(blend, 0, "D", color=INK)
    axes.plot(cox, 1, "s", color=ORANGE)
    sizes = 20 + 200 * chosen["weight"].to_numpy()
    axes.scatter(chosen["harrell_c"], np.arange(len(names)) + 2, sizes, color=BLUE, zorder=3)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("Concordance (Harrell's C)")
    return figure


def bars(names: Iterable[str], chances: pl.Series, label: str) -> Figure:
    """The first few changes in a chance, in percentage points."""
    points = 100 * chances.head(MOST_BARS).to_numpy()
    figure, axes = _rows(plain(name) for name in list(names)[:MOST_BARS])
    colours = np.where(points > 0, VERMILION, BLUE) if (points < 0).any() else BLUE
    axes.barh(np.arange(len(points)), points, height=0.7, color=colours)
    axes.set_xlabel(f"{label} (percentage points)")
    return figure


def effects(shapes: Sequence[Effect]) -> Figure:
    """A small panel for each column's effect, all on one scale."""
    columns = min(len(shapes), 2)
    rows = -(-len(shapes) // columns)
    height = 2.3 * rows
    figure, _ = new_figure(height, 0.8 + 2.35 * columns, rows, columns, share_y=True, layout=False)
    figure.subplots_adjust(
        0.7 / figure.get_figwidth(), 0.95 / height, 0.96, 1 - 0.3 / height, 0.15, 0.85
    )
    for axes in figure.axes[len(shapes) :]:
        axes.remove()
    for axes, shape in zip(figure.axes, shapes, strict=True):
        if shape.values.dtype == pl.String:
            rising = np.argsort(shape.chance, kind="stable")
            names = [plain(value, 14) for value in shape.values[rising]]
            axes.plot(shape.chance[rising], "o", color=BLUE)
            axes.set_xticks(
                range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size=8
            )
            axes.set_xlim(-0.5, len(names) - 0.5)
        else:
            axes.plot(shape.values, shape.chance, ".-", color=BLUE)
            axes.locator_params(axis="x", nbins=4)
            axes.ticklabel_format(axis="x", useOffset=False)
        axes.set_title(plain(shape.column, 24), size=10, y=1)
    figure.axes[0].locator_params(axis="y", nbins=4)
    _as_percent(figure.axes[0].yaxis)
    return figure


def _panel(
    height: float,
    width: float = WIDTH,
    left: float = 0.75,
    bottom: float = 0.55,
    top: float = 0.35,
    right: float = 0.25,
) -> tuple[Figure, Axes]:
    """A figure of one panel, with its margins in inches."""
    figure, axes = new_figure(height, width, layout=False)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    return figure, axes


def _rows(labels: Iterable[str]) -> tuple[Figure, Axes]:
    """A panel with a labelled row for each item, from the top down."""
    names = list(labels)
    left = 0.3 + LETTER_WIDTH * max(map(len, names))
    figure, axes = _panel(0.8 + ROW_HEIGHT * len(names), left=left, top=0.1)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return figure, axes


def _survival_axes(axes: Axes, end: float, time_name: str) -> None:
    axes.set(xlim=(0, end), ylim=(0, 1.02), xlabel=plain(time_name), ylabel=FREE_OF_EVENT)
    axes.locator_params(axis="x", nbins=6)
    _as_percent(axes.yaxis)


def _as_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 2):g}%")


def _legend_above(axes: Axes, columns: int) -> None:
    axes.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        frameon=False,
        fontsize=9,
        borderaxespad=0,
        columnspacing=1,
    )


def _risk_colour(place: int, count: int) -> str:
    return BY_RISK[round(place * (len(BY_RISK) - 1) / max(count - 1, 1))]
