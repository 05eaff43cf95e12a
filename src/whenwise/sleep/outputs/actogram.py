"""The actogram: a row for each day, with movement, sleep, naps, non-wear and labels.

Reports draw it as a few kilobytes of SVG, so that a study of a thousand recordings stays one
quick page and prediction never waits for matplotlib. ``plots`` draws the same data as a figure.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whenwise.core.plots import INK, SKY, VERMILION, YELLOW
from whenwise.core.windows import runs
from whenwise.sleep.clock import HOUR_S, SECOND, circular_difference, circular_mean
from whenwise.sleep.detection import Floats
from whenwise.sleep.outputs.rhythm import by_local_time, movement
from whenwise.sleep.series import EVENTS, Indices, Labels, Mask, Series

BIN_MIN = 10
BINS = 24 * 60 // BIN_MIN
LEVELS = 20
ROW = LEVELS + 6
ROW_PX = 30
START_HOURS = (12, 18, 0)
TICK_HOURS = range(0, 24, 3)

SHADES = {"Main sleep": SKY, "Nap": YELLOW, "Not worn or no data": "#CCCCCC"}
MOVEMENT_COLOUR = INK
LABEL_COLOUR = VERMILION

STYLE = f"""<style>
.actogram {{ display: grid; grid-template-columns: auto 1fr; gap: 0 .5em; font-size: .78rem;
  margin: .8em 0; white-space: nowrap }}
.actogram .hours {{ grid-column: 2; display: flex }}
.actogram .hours span {{ flex: 1; width: 0; padding-left: 2px; border-left: 1px solid #999 }}
.actogram .days {{ line-height: {ROW_PX}px; text-align: right }}
.actogram svg {{ width: 100%; display: block; background: #fff }}
.actogram path {{ vector-effect: non-scaling-stroke }}
.actogram-key span {{ white-space: nowrap; margin-right: 1em; font-size: .85rem }}
</style>"""


@dataclass(frozen=True, eq=False)
class Actogram:
    """One recording, folded into days. Positions count bins from ``start``, in local time.

    Attributes:
        heights: Movement as days by bins, from 0 to ``LEVELS``.
        spans: For each of ``SHADES``, rows of where a stretch begins and ends.
        labels: The labelled onsets and wake-ups.
    """

    start: datetime
    heights: NDArray[np.int8]
    spans: Mapping[str, Floats]
    labels: Floats

    def days(self) -> list[str]:
        """Name each row by the day on which it begins."""
        return [f"{self.start + timedelta(days=n):%a %d %b}" for n in range(len(self.heights))]

    def hours(self) -> list[str]:
        """Name the ticks of the time axis."""
        return [f"{(self.start.hour + hour) % 24:02d}" for hour in TICK_HOURS]

    def pieces(self, shade: str) -> Iterator[tuple[int, float, float]]:
        """Yield the row, start and width of each stretch, cut where it passes to the next row."""
        for begin, end in self.spans[shade].tolist():
            for row in range(int(begin // BINS), int(np.ceil(end / BINS))):
                left = max(begin - row * BINS, 0)
                yield row, left, min(end - row * BINS, BINS) - left


def make_actogram(
    series: Series, main: Indices, naps: Indices, nonwear: Mask, labels: Labels | None = None
) -> Actogram:
    """Fold a recording into days. ``main`` and ``naps`` are rows of onset and wake-up epochs."""
    hour = _start_hour(series, main) * HOUR_S * SECOND
    first, last = series.local_time([0, len(series) - 1])
    start = (first - hour).astype("datetime64[D]") + hour

    def position(index: ArrayLike) -> Floats:
        return (series.local_time(index) - start) / (BIN_MIN * 60 * SECOND)

    stretches = dict(zip(SHADES, (main, naps, np.column_stack(runs(nonwear))), strict=True))
    marks = [labels.indices(event) for event in EVENTS] if labels else [np.empty(0)]
    days = int((last - start) // np.timedelta64(1, "D")) + 1
    return Actogram(
        start.astype("datetime64[s]").item(),
        _heights(series, nonwear, start, days),
        {shade: position(spans) for shade, spans in stretches.items()},
        position(np.concatenate(marks)),
    )


def _start_hour(series: Series, main: Indices) -> int:
    """Begin the rows at noon, unless that would cut this wearer's usual sleep in two."""
    midpoint = circular_mean(series.second_of_day(main.sum(axis=1) // 2)) or 0
    return next(
        hour
        for hour in START_HOURS
        if abs(circular_difference(hour * HOUR_S, midpoint)) > 6 * HOUR_S
    )


def _heights(series: Series, nonwear: Mask, start: np.datetime64, days: int) -> NDArray[np.int8]:
    amount, _ = movement(series)
    means = by_local_time(series, amount, ~nonwear & ~np.isnan(amount), BIN_MIN * 60).ravel()
    midnight = series.local_time([0])[0].astype("datetime64[D]")
    skipped = BINS + int((start - midnight) // (BIN_MIN * 60 * SECOND))
    means = np.pad(np.nan_to_num(means), BINS)[skipped : skipped + days * BINS].clip(0)
    floor, full = np.percentile(means[means > 0], [1, 98]) if means.any() else (0, 1)
    # Above the sensor's floor, the square root keeps a restless night visible beside sport.
    shares = ((means - floor) / (full - floor or 1)).clip(0, 1)
    return np.round(LEVELS * np.sqrt(shares)).astype(np.int8).reshape(days, BINS)


def key_html(*, labelled: bool) -> str:
    """Return the style and the key that a page's actograms share."""
    entries = {"Movement": MOVEMENT_COLOUR, **SHADES}
    if labelled:
        entries["Labelled onset and wake-up"] = LABEL_COLOUR
    swatches = " ".join(
        f'<span><svg width="12" height="12"><rect width="12" height="12" fill="{colour}"/></svg>'
        f" {name}</span>"
        for name, colour in entries.items()
    )
    return f'{STYLE}<p class="actogram-key">{swatches}</p>'


def actogram_html(actogram: Actogram) -> str:
    """Draw an actogram. Its text stays outside the picture, to keep its size on a phone."""
    days = len(actogram.heights)
    grid = [f"M{hour * BINS // 24} 0v{days * ROW}" for hour in TICK_HOURS]
    grid += [f"M0 {(row + 1) * ROW}h{BINS}" for row in range(days)]
    marks = [f"M{at % BINS:.1f} {at // BINS * ROW + 1:.0f}v{ROW - 1}" for at in actogram.labels]
    paths = [
        *(_path(_boxes(actogram, name), f'fill="{colour}"') for name, colour in SHADES.items()),
        _path(grid, 'stroke="#000" stroke-opacity=".15"'),
        _path([_skyline(*row) for row in enumerate(actogram.heights)], f'fill="{MOVEMENT_COLOUR}"'),
        _path(marks, f'stroke="{LABEL_COLOUR}" stroke-width="2.5"'),
    ]
    hours = "".join(f"<span>{hour}h</span>" for hour in actogram.hours())
    return (
        f'<div class="actogram"><div class="hours">{hours}</div>'
        f'<div class="days">{"<br>".join(actogram.days())}</div>'
        f'<svg role="img" aria-label="Actogram" viewBox="0 0 {BINS} {days * ROW}" '
        f'preserveAspectRatio="none" style="height:{days * ROW_PX}px">{"".join(paths)}</svg></div>'
    )


def _path(commands: Sequence[str], paint: str) -> str:
    return f'<path d="{"".join(commands)}" {paint}/>' if commands else ""


def _boxes(actogram: Actogram, shade: str) -> list[str]:
    return [
        f"M{left:.1f} {row * ROW + 2}h{width:.1f}v{ROW - 2}H{left:.1f}z"
        for row, left, width in actogram.pieces(shade)
    ]


def _skyline(row: int, heights: NDArray[np.int8]) -> str:
    rises = np.diff(heights.astype(int), prepend=0)
    changes = np.flatnonzero(rises)
    widths = np.diff(changes, prepend=0)
    steps = "".join(f"h{w}v{-rise}" for w, rise in zip(widths, rises[changes], strict=True))
    return f"M0 {(row + 1) * ROW}{steps}H{BINS}V{(row + 1) * ROW}z"
