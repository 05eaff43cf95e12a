"""The look of every plot. matplotlib loads on the first figure, and pyplot never does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, BLACK = "#56B4E9", "#CC79A7", "#F0E442", "#000000"
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, BLACK)
INK, GREY, PALE = "#1f2933", "#6b7682", "#d9dee3"

PAGE_WIDTH_INCHES = 8.5
LONGEST_LABEL = 32


def new_figure(
    height: float = 3.2,
    width: float = PAGE_WIDTH_INCHES,
    rows: int = 1,
    columns: int = 1,
    share_x: bool = False,
    share_y: bool = False,
    height_ratios: list[float] | None = None,
    layout: bool = True,
) -> tuple[Figure, Any]:
    """A figure and its axes (one, or an array as from `subplots`).

    Automatic `layout` about doubles the drawing time; without it, use `subplots_adjust`.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained" if layout else None)
    axes = figure.subplots(
        rows, columns, sharex=share_x, sharey=share_y, height_ratios=height_ratios
    )
    for panel in figure.axes:
        _style(panel)
    return figure, axes


def _style(panel: Axes) -> None:
    panel.set_prop_cycle(color=COLOURS)
    panel.spines[["top", "right"]].set_visible(False)
    panel.spines[["left", "bottom"]].set_color(GREY)
    panel.tick_params(color=GREY, labelcolor=INK, labelsize=9)


def colour(number: int) -> str:
    """The palette's colour for the `number`th group; it repeats after eight."""
    return COLOURS[number % len(COLOURS)]


def plain(text: object, longest: int = LONGEST_LABEL) -> str:
    """A user's text as a short label that matplotlib takes for neither maths nor a hidden entry."""
    label = " ".join(str(text).split())
    label = label if len(label) <= longest else label[: longest - 1] + "…"
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")
