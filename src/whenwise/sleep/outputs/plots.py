"""The figures of sleep results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from whenwise.core.errors import InputError, listing
from whenwise.core.plots import BLUE, GREY, INK, ORANGE, PALE, VERMILION, new_figure, plain
from whenwise.sleep.clock import HOUR_S, circular_mean, clock_text
from whenwise.sleep.outputs.actogram import (
    BINS,
    LABEL_COLOUR,
    LEVELS,
    MOVEMENT_COLOUR,
    SHADES,
    Actogram,
)
from whenwise.sleep.outputs.agreement import MEASURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ROW_FILL = 0.9


def actogram(actograms: Mapping[str, Actogram], series_id: str | None) -> Figure:
    """Draw one of these actograms, by default the first."""
    series_id = next(iter(actograms)) if series_id is None else series_id
    if series_id not in actograms:
        raise InputError(
            f"There is no recording {series_id!r}", f"The ids are {listing(actograms)}"
        )
    drawn = actograms[series_id]
    days = len(drawn.heights)
    figure, axes = new_figure(height=1.5 + 0.3 * days)
    for shade, colour in SHADES.items():
        if pieces := list(drawn.pieces(shade)):
            rows, lefts, widths = np.array(pieces).T
            axes.barh(rows + 1 - ROW_FILL / 2, widths, ROW_FILL, lefts, color=colour, label=shade)
    for row, heights in enumerate(drawn.heights):
        tops = row + 1 - ROW_FILL * heights / LEVELS
        name = None if row else "Movement"
        axes.stairs(tops, baseline=row + 1, fill=True, color=MOVEMENT_COLOUR, label=name)
    if len(drawn.labels):
        rows, at = np.divmod(drawn.labels, BINS)
        axes.vlines(at, rows + 1 - ROW_FILL, rows + 1, LABEL_COLOUR, linewidth=2, label="Label")
    axes.set(xlim=(0, BINS), ylim=(days, 0), title=plain(series_id))
    hours = [f"{hour}:00" for hour in drawn.hours()]
    axes.set_xticks(np.linspace(0, BINS, len(hours), endpoint=False), hours)
    axes.set_yticks(np.arange(days) + 0.5, drawn.days())
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def bland_altman(pairs: pl.DataFrame, scores: Mapping[str, Any]) -> Figure:
    """Draw each night's error against its size or time, with the bias and limits of agreement."""
    figure, panels = new_figure(height=3.3, columns=len(MEASURES), layout=False)
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.16, top=0.9, wspace=0.3)
    for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
        nights = pairs.select(f"{measure}_mean_h", f"{measure}_error_min").drop_nulls()
        hours, errors = (column.to_numpy() for column in nights)
        if measure != "duration":
            hours = _on_clock_axis(axes, hours)
        axes.axhline(0, color=PALE, linewidth=1, zorder=0)
        axes.scatter(hours, errors, s=16, color=BLUE, alpha=0.6, linewidths=0)
        for name, style in {"bias": "-", "lower_limit": "--", "upper_limit": "--"}.items():
            if (level := scores[measure].get(f"{name}_min")) is not None:
                axes.axhline(level, color=VERMILION, linestyle=style, linewidth=1.2)
        axes.autoscale_view()
        axes.set_title(title, color=INK)
        axes.set_xlabel("Mean of the two" + " (h)" * (measure == "duration"), color=GREY)
    panels[0].set_ylabel("Detected minus labelled (min)", color=GREY)
    return figure


def _on_clock_axis(axes: Axes, hours: np.ndarray) -> np.ndarray:
    """Label an axis with times of day, and unroll the hours around their mean."""
    middle = (circular_mean(hours * HOUR_S) or 0) / HOUR_S
    axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(lambda hour, _: str(clock_text(hour * HOUR_S)))
    return (hours - middle + 12) % 24 - 12 + middle


def precision(scores: Mapping[str, Any]) -> Figure:
    """Draw each event's average precision against the tolerance."""
    figure, axes = new_figure(height=2.8, width=5.5, layout=False)
    figure.subplots_adjust(left=0.12, right=0.97, bottom=0.18, top=0.96)
    styles = {"onset": (BLUE, "o"), "wakeup": (ORANGE, "s")}
    for event, precisions in scores["ap_by_tolerance_min"].items():
        colour, marker = styles[event]
        tolerances, values = list(map(float, precisions)), list(precisions.values())
        axes.plot(tolerances, values, color=colour, marker=marker, label=MEASURES[event])
    axes.set(xlim=(0, 31), ylim=(0, 1.03))
    axes.set_xlabel("Tolerance (min)", color=GREY)
    axes.set_ylabel("Average precision", color=GREY)
    axes.legend(frameon=False)
    return figure
