"""The figures of the behaviour reports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior import spans
from whenwise.behavior.dataset import Video
from whenwise.behavior.spans import Spans
from whenwise.core.plots import BLUE, GREY, INK, ORANGE, PALE, colour, new_figure, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 5.3  # inches; the widest that a phone shows without scrolling
BAR_OPACITY = 0.65  # lets the dots stand out
LEGEND_ROW = 0.2  # inches
MARKERS = "os^Dv<>Ph"
ETHOGRAM_COLUMNS = 400  # about one to a pixel; a browser would skip thinner ones
MOST_ETHOGRAM_ROWS = 16  # beyond this, the animals share one row for each action
NOTHING = "nothing"
ROUND_SECONDS = (0, *(step * 10**power for power in range(6) for step in (1, 2, 5)))


def ethogram(video: Video, predicted: pl.DataFrame) -> Figure:
    """Draw a video's predicted bouts over time, beneath the scored ones if it has any."""
    layers = {"Predicted": (predicted, ORANGE)}
    if video.bouts is not None:
        layers = {"Scored": (video.bouts, BLUE)} | layers
    rows = _ethogram_rows(video, [bouts for bouts, _ in layers.values()])
    stop = max(video.stop_frame, *(max(b["stop_frame"], default=1) for b, _ in layers.values()))
    edges = np.linspace(
        video.first_frame, stop, min(ETHOGRAM_COLUMNS, stop - video.first_frame) + 1
    )
    columns = np.column_stack([edges[:-1], edges[1:]]).round().astype(np.int64)
    image = np.zeros((max(len(rows), 1), 2 * len(layers) + 2, len(columns), 4))
    for row, chosen in enumerate(rows.values()):
        for layer, (bouts, shade) in enumerate(layers.values()):
            found = spans.merge(bouts.filter(**chosen).select("start_frame", "stop_frame"))
            image[row, 2 * layer + 1 : 2 * layer + 3] = _strip(columns, found, shade)
    figure, axes = new_figure(0.95 + 0.14 * len(rows) * (1 + len(layers) / 2), WIDTH)
    unit, frames = _time_unit(video, stop)
    extent = (video.first_frame / frames, stop / frames, len(image) - 0.5, -0.5)
    axes.imshow(np.concatenate(image), aspect="auto", interpolation="none", extent=extent, zorder=2)
    axes.set_yticks(range(len(rows)), [plain(label) for label in rows])
    axes.set_xlabel(f"Time ({unit})")
    axes.hlines(np.arange(len(rows)) - 0.5, *extent[:2], color=PALE, linewidth=0.5)
    for name, (_, shade) in layers.items():
        axes.plot([], [], "s", color=shade, label=name)
    _shade_unscored(axes, video, stop, frames)
    _legend(figure, axes)
    return figure


def _ethogram_rows(video: Video, tables: Sequence[pl.DataFrame]) -> dict[str, dict[str, Any]]:
    """Map each row's label to the values that pick its bouts."""
    found = sorted({row for table in tables for row in table["action", "agent_id"].iter_rows()})
    if len(found) > MOST_ETHOGRAM_ROWS or not video.directed or len(video.animals) == 1:
        return {action: {"action": action} for action, _ in found}
    return {f"{action}, {agent}": {"action": action, "agent_id": agent} for action, agent in found}


def _strip(columns: Spans, bouts: Spans, shade: str) -> NDArray[np.float64]:
    """Colour each column as strongly as bouts fill it, so that hours of video stay truthful."""
    from matplotlib.colors import to_rgba_array

    return np.asarray(to_rgba_array(shade, spans.covered(columns, bouts) / spans.lengths(columns)))


def _time_unit(video: Video, stop: int) -> tuple[str, float]:
    """Choose the axis's unit, and count its frames."""
    for name, seconds in (("hours", 3600), ("minutes", 60)):
        if stop / video.fps > 5 * seconds:
            return name, seconds * video.fps
    return "seconds", video.fps


def _shade_unscored(axes: Axes, video: Video, stop: int, frames: float) -> None:
    if video.bouts is None or video.scored_stretches is None:
        return
    whole, scored = spans.merge([video.first_frame, stop]), spans.merge(video.scored_stretches)
    for number, (start, end) in enumerate(spans.subtract(whole, scored) / frames):
        axes.axvspan(start, end, color=PALE, linewidth=0, label=None if number else "Not scored")


def precision_recall(scores: pl.DataFrame) -> Figure:
    """Draw the precision, recall and F1 of each action."""
    scores = scores.drop_nulls("f1").sort("f1", descending=True, maintain_order=True)
    figure, axes = new_figure(1.0 + 0.3 * len(scores), WIDTH)
    rows = np.arange(len(scores))
    axes.barh(rows, scores["f1"], height=0.6, color=PALE, label="F1")
    for measure, marker, shade in (("precision", "o", BLUE), ("recall", "D", ORANGE)):
        values = scores[measure].to_numpy()
        axes.plot(values, rows, marker, color=shade, label=measure.capitalize(), clip_on=False)
    _name_rows(axes, scores["action"].to_list())
    axes.set(xlim=(0, 1), xlabel="Agreement by frame (1 is perfect)")
    _legend(figure, axes)
    return figure


def confusions(cells: pl.DataFrame) -> Figure:
    """Draw frames by scored and predicted action, shaded by their share of the row."""
    actions = sorted(set(cells["labelled"].drop_nulls()) | set(cells["predicted"].drop_nulls()))
    index = {action: place for place, action in enumerate([*actions, None])}
    frames = np.zeros((len(index), len(index)))
    for labelled, predicted, count in cells.iter_rows():
        frames[index[labelled], index[predicted]] = count
    shares = frames / np.maximum(frames.sum(axis=1, keepdims=True), 1)
    figure, axes = new_figure(1.5 + 0.32 * len(index), max(WIDTH, 1.3 + 0.44 * len(index)))
    axes.pcolormesh(range(len(index)), range(len(index)), shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(frames):
        ink = "white" if shares[row, column] > 0.55 else INK
        label = f"{frames[row, column]:,.0f}"
        axes.text(column, row, label, color=ink, size=7, ha="center", va="center", in_layout=False)
    _name_rows(axes, [*actions, NOTHING])
    names = [plain(action, 18) for action in [*actions, NOTHING]]
    axes.set_xticks(range(len(index)), names, rotation=30, ha="right")
    axes.set(xlabel="Predicted", ylabel="Scored")
    return figure


def time_agreement(seconds: pl.DataFrame) -> Figure:
    """Draw predicted against scored seconds, on square-root axes that leave room for rare acts."""
    figure, axes = new_figure(4.2, WIDTH)
    by_action = seconds.sort("action").group_by("action", maintain_order=True)
    for number, ((action,), videos) in enumerate(by_action):
        marks = (videos["labelled_s"], videos["predicted_s"], MARKERS[number % len(MARKERS)])
        axes.plot(
            *marks, color=colour(number), mec=INK, mew=0.4, label=plain(action, 18), clip_on=False
        )
    top = 1.05 * max([*seconds["labelled_s"], *seconds["predicted_s"], 1])
    axes.plot([0, top], [0, top], color=GREY, linewidth=1, zorder=0)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Scored (s)", ylabel="Predicted (s)")
    ticks = [tick for tick in ROUND_SECONDS if tick == 0 or top / 100 < tick <= top]
    for scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        scale("function", functions=(lambda s: np.sqrt(np.maximum(s, 0)), np.square))
        axis.set_ticks(ticks)
    _legend(figure, axes)
    return figure


def time_budget(budget: pl.DataFrame) -> Figure:
    """Draw each group's mean time in each action, with a dot for each video."""
    return _bars_with_dots(budget, "action", "s_per_min", "Seconds per minute")


def missing_points(missing: pl.DataFrame) -> Figure:
    """Draw how often each body part was lost in each lab, with a dot for each video."""
    return _bars_with_dots(missing, "part", "percent", "Frames in which the point is missing (%)")


def _bars_with_dots(table: pl.DataFrame, row: str, value: str, label: str) -> Figure:
    """Draw a bar for each `row` and `group` of the table, over the values behind its mean."""
    names = table[row].unique().sort().to_list()
    groups = table.sort("group").partition_by("group", as_dict=True)
    figure, axes = new_figure(min(1.0 + len(names) * (0.14 + 0.15 * len(groups)), 14), WIDTH)
    height = 0.8 / max(len(groups), 1)
    for number, ((group,), rows) in enumerate(groups.items()):
        places = np.searchsorted(names, rows[row].to_list()) - 0.4 + height * (number + 0.5)
        means = rows.group_by(place=pl.Series(places)).agg(pl.col(value).mean()).sort("place")
        shade = (colour(number), BAR_OPACITY)
        axes.barh(means["place"], means[value], height, color=shade, label=plain(group, 18))
        axes.plot(rows[value], places, ".", color=INK, markersize=4, alpha=0.6, clip_on=False)
    _name_rows(axes, names)
    axes.set(xlim=(0, None), xlabel=label)
    if len(groups) > 1:
        _legend(figure, axes)
    return figure


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [plain(name) for name in names])
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _legend(figure: Figure, axes: Axes) -> None:
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    figure.set_figheight(figure.get_figheight() + LEGEND_ROW * ((len(entries[0]) - 1) // 3))
