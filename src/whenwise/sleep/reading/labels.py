"""Labels as a person wrote them, and how they find their epochs in a recording."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations

import numpy as np

from whenwise.core.errors import InputError, counted, listing
from whenwise.sleep.clock import HOUR_S
from whenwise.sleep.series import Event, LabelledNight, Labels, Series

# A longer one is a slip, such as 11:30 for 23:30.
LONGEST_WINDOW_H = 18
# Spreadsheets cut the seconds off timestamps.
STEP_TOLERANCE_S = 60
MORNING_REMEDY = (
    "A diary dates each night by its evening. If its dates are the days of waking, name that "
    "column morning; if of falling asleep, onset_date"
)


@dataclass(frozen=True)
class Mark:
    """One labelled onset or wake-up, as a step, a time or both.

    Attributes:
        night: What the table calls its night.
        on_wall: Whether a time without an offset was read off a wall clock, as in a diary,
            and not off the device.
    """

    event: Event
    night: str | None
    step: float | None
    time: datetime | None
    utc_offset_s: int | None
    on_wall: bool


@dataclass(frozen=True)
class Marks:
    """All the labels of one series."""

    marks: tuple[Mark, ...]
    person: str | None
    source: str

    def place(self, series: Series) -> Labels:
        """Find each label's epoch, refusing any that cannot be right."""
        try:
            _refuse_unknown_zone(self.marks, series)
            placed = sorted(((_epoch(mark, series), mark) for mark in self.marks), key=_in_order)
            _refuse_outside(placed, series)
            _refuse_contradictions(placed, series)
        except InputError as error:
            cause = f"In series {series.series_id}, {error.cause}"
            raise InputError(cause, error.remedy, self.source) from None
        ends = [(min(epoch, len(series) - 1), mark.event) for epoch, mark in placed]
        nights = tuple(_pair(ends, series.epochs_in(LONGEST_WINDOW_H * 60)))
        return Labels(nights, self.person or series.series_id)


@dataclass(frozen=True)
class LabelSheet:
    """A table's labels by series id; by None, if it has no id column."""

    by_series: Mapping[str | None, Marks]
    source: str
    cautions: tuple[str, ...] = ()

    def of(self, series_id: str) -> Marks | None:
        """Return the labels of a series, if it has any."""
        return self.by_series.get(series_id) or self.by_series.get(None)

    def account_for(self, series_ids: Collection[str]) -> list[str]:
        """Say which recordings and labels found no partner; raise if none found one."""
        if None in self.by_series:
            if len(series_ids) == 1:
                return []
            raise InputError(
                f"It has no series_id column, and there are {len(series_ids):,} recordings",
                "Add that column",
                self.source,
            )
        unlabelled = [name for name in series_ids if name not in self.by_series]
        unused = [str(name) for name in self.by_series if name not in series_ids]
        if len(unlabelled) == len(series_ids):
            raise InputError(
                f"It labels {listing(unused, 3)}, but the recordings are {listing(unlabelled, 3)}",
                "Make its series_id column match the recordings' ids",
                self.source,
            )
        leftovers = {"recording": (unlabelled, "labels"), "labelled id": (unused, "a recording")}
        return [
            f"Left out: {counted(len(names), noun)} without {lack} ({listing(names, 5)})."
            for noun, (names, lack) in leftovers.items()
            if names
        ]


Placed = Sequence[tuple[int, Mark]]


def epoch_of_step(series: Series, steps: np.ndarray) -> np.ndarray:
    """Return the epochs of the input's steps. They may lie in a gap, or outside the recording."""
    if series.steps is None:
        return steps
    before = (np.searchsorted(series.steps, steps, side="right") - 1).clip(0)
    return before + steps - series.steps[before]


def _in_order(placed: tuple[int, Mark]) -> tuple[int, bool]:
    return placed[0], placed[1].event == "onset"


def _refuse_unknown_zone(marks: Sequence[Mark], series: Series) -> None:
    offsets = {mark.utc_offset_s for mark in marks if mark.step is None} - {None}
    if series.clock.utc_offset_s is None and (len(offsets) > 1 or offsets == {0}):
        raise InputError(
            "the labels are in UTC or span a clock change, but the recording has no time zone",
            "Read the recording with --timezone",
        )


def _epoch(mark: Mark, series: Series) -> int:
    by_time = None
    if mark.time is not None:
        by_time = series.epoch_at(mark.time, mark.utc_offset_s, on_wall=mark.on_wall)
    if mark.step is None:
        return round(by_time or 0)
    by_step = int(epoch_of_step(series, np.array(round(np.clip(mark.step, -1e15, 1e15)))))
    # Without the recording's zone, a timestamp with an offset cannot vouch for a step.
    comparable = mark.utc_offset_s is None or series.clock.utc_offset_s is not None
    if by_time is not None and comparable and 0 <= by_step <= len(series):
        minutes = abs(by_time - by_step) * series.epoch_s / 60
        if minutes * 60 > STEP_TOLERANCE_S:
            raise InputError(
                f"step {mark.step:.0f} is {minutes:,.0f} minutes from the timestamp beside it",
                "Delete the column that is wrong for this recording, step or timestamp",
            )
    return by_step


def _refuse_outside(placed: Placed, series: Series) -> None:
    if outside := [mark for epoch, mark in placed if not 0 <= epoch <= len(series)]:
        start, end = series.clock.iso(series.device_time([0, len(series)]))
        first = outside[0]
        where = f"{first.time:%Y-%m-%d %H:%M}" if first.step is None else f"step {first.step:.0f}"
        raise InputError(
            f"{counted(len(outside), 'label lies', 'labels lie')} outside the recording "
            f"({start} to {end}), the first at {where}",
            "Correct or empty them" + f". {MORNING_REMEDY}" * first.on_wall,
        )


def _refuse_contradictions(placed: Placed, series: Series) -> None:
    if len({(epoch, mark.event) for epoch, mark in placed}) < len(placed):
        raise InputError("a label is given twice", "Delete the repeated rows")
    nights: dict[str, list[tuple[int, Mark]]] = {}
    for epoch, mark in placed:
        if mark.night is not None:
            nights.setdefault(mark.night, []).append((epoch, mark))
    for night, ends in nights.items():
        for (start, first), (stop, second) in combinations(ends, 2):
            hours = (stop - start) * series.epoch_s / HOUR_S
            if first.event == second.event:
                fault = f"has more than one {first.event}"
            elif first.event == "wakeup":
                fault = "has its wake-up no later than its onset"
            elif hours > LONGEST_WINDOW_H:
                fault = f"lasts {hours:.1f} hours"
            elif any(start < epoch < stop and mark.night != night for epoch, mark in placed):
                fault = "overlaps another"
            else:
                continue
            remedy = "Give one main sleep a night, on a 24-hour clock or with am and pm"
            misdated = first.on_wall and first.event == second.event
            raise InputError(
                f"the night {night} {fault}", remedy + f". {MORNING_REMEDY}" * misdated
            )


def _pair(ends: Sequence[tuple[int, Event]], longest: int) -> Iterator[LabelledNight]:
    """Join each onset with the wake-up that follows it; any other label stands alone."""
    onset = None
    for epoch, event in ends:
        if onset is not None and (event == "onset" or epoch - onset > longest):
            yield LabelledNight(onset, None)
            onset = None
        if event == "wakeup":
            yield LabelledNight(onset, epoch)
        onset = epoch if event == "onset" else None
    if onset is not None:
        yield LabelledNight(onset, None)
