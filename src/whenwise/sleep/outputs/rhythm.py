"""Rest-activity rhythm and sleep regularity, on the local clock, from worn epochs only."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whenwise.sleep.clock import DAY_S, HOUR_S, clock_text
from whenwise.sleep.series import Mask, Series

Floats = NDArray[np.float64]

MINUTES_A_DAY = 24 * 60
# Stability and variability compare days, so they need more than one.
FEWEST_HOURS = 48
PROFILE_STEP_MIN = 10


def movement(series: Series) -> tuple[Floats, str]:
    """Return the amount of movement in each epoch, and its unit."""
    if "enmo" in series.signals:
        return series.signals["enmo"].astype(np.float64) * 1000, "mg"
    return series.signals["activity"].astype(np.float64) * 60 / series.epoch_s, "counts/min"


def by_local_time(series: Series, values: Floats | Mask, valid: Mask, bin_s: int) -> Floats:
    """Average valid epochs into a table of calendar days by times of day.

    A bin is NaN unless valid epochs fill half of it.
    """
    seconds = series.local_time().astype("datetime64[s]").astype(np.int64)
    bins = (seconds - seconds.min() // DAY_S * DAY_S) // bin_s
    size = (int(bins.max()) * bin_s // DAY_S + 1) * DAY_S // bin_s
    counts = np.bincount(bins[valid], minlength=size)
    totals = np.bincount(bins[valid], values[valid], minlength=size)
    means = np.where(counts * series.epoch_s * 2 >= bin_s, totals / np.maximum(counts, 1), np.nan)
    return means.reshape(-1, DAY_S // bin_s)


def rhythm_measures(series: Series, asleep: Mask, worn: Mask) -> dict[str, float | str | None]:
    """Return the rhythm columns of recordings.csv; None where the recording cannot support one."""
    amount, unit = movement(series)
    measured = worn & ~np.isnan(amount)
    hourly = by_local_time(series, amount, measured, HOUR_S)
    profile = _average_day(by_local_time(series, amount, measured, PROFILE_STEP_MIN * 60))
    l5, l5_start = _extreme_hours(profile, 5, most=False)
    m10, m10_start = _extreme_hours(profile, 10, most=True)
    return {
        "sleep_regularity_index": sleep_regularity(by_local_time(series, asleep, worn, 60)),
        "interdaily_stability": interdaily_stability(hourly),
        "intradaily_variability": intradaily_variability(hourly),
        "l5": l5,
        "l5_start": l5_start,
        "m10": m10,
        "m10_start": m10_start,
        "relative_amplitude": (m10 - l5) / (m10 + l5) if m10 and l5 is not None else None,
        "movement_unit": unit,
    }


def sleep_regularity(share_asleep: Floats) -> float | None:
    """Return the Sleep Regularity Index of a table of days by minutes, from -100 to 100."""
    today, tomorrow = share_asleep[:-1].ravel(), share_asleep[1:].ravel()
    paired = ~np.isnan(today) & ~np.isnan(tomorrow)
    if paired.sum() < MINUTES_A_DAY:
        return None
    return float(200 * np.mean((today[paired] >= 0.5) == (tomorrow[paired] >= 0.5)) - 100)


def interdaily_stability(hourly: Floats) -> float | None:
    """Return the share of the variance of hourly movement that the hour of the day explains."""
    variance, profile = _variance(hourly), _average_day(hourly)
    if variance is None or np.isnan(profile).any():
        return None
    # Weighting each hour by its number of days keeps the share within 0 and 1 despite gaps.
    days = (~np.isnan(hourly)).sum(axis=0)
    return float(np.average((profile - np.nanmean(hourly)) ** 2, weights=days) / variance)


def intradaily_variability(hourly: Floats) -> float | None:
    """Return the mean squared change between successive hours, over the variance."""
    variance, changes = _variance(hourly), np.diff(hourly.ravel())
    if variance is None or np.isnan(changes).all():
        return None
    return float(np.nanmean(changes**2) / variance)


def _variance(hourly: Floats) -> float | None:
    known = hourly[~np.isnan(hourly)]
    return float(known.var()) if len(known) >= FEWEST_HOURS and np.ptp(known) > 0 else None


def _average_day(days: Floats) -> Floats:
    counts = (~np.isnan(days)).sum(axis=0)
    return np.where(counts > 0, np.nansum(days, axis=0) / np.maximum(counts, 1), np.nan)


def _extreme_hours(profile: Floats, hours: int, *, most: bool) -> tuple[float | None, str | None]:
    """Return the mean and start of the most or least active stretch of the average day."""
    if np.isnan(profile).any():
        return None, None
    width = hours * 60 // PROFILE_STEP_MIN
    means = sliding_window_view(np.concatenate([profile, profile[: width - 1]]), width).mean(axis=1)
    start = int(means.argmax() if most else means.argmin())
    return float(means[start]), clock_text(start * PROFILE_STEP_MIN * 60)
