"""A baseline after GGIR's rules: the HDCZA window of each noon-to-noon day (van Hees et al. 2018),
trimmed or widened to the bouts of sustained inactivity that touch it. It has no non-wear mask.
"""

import numpy as np
import polars as pl

from whenwise.core.windows import runs
from whenwise.sleep.method.signals import bridge, long_runs, touching
from whenwise.sleep.series import Series

THRESHOLD_LIMITS_DEG = (0.13, 0.5)


def windows(series: Series, threshold_deg: float | None = None) -> np.ndarray:
    """The onset and wake-up epochs of each day's longest window."""
    change = np.abs(np.diff(series.signals["anglez"], prepend=series.signals["anglez"][0]))
    five_minutes = series.epochs_in(5)
    median = pl.Series(change).rolling_median(five_minutes, center=True, min_samples=1).to_numpy()
    inactive = long_runs(change <= 5, five_minutes)
    day = (series.local_time() - np.timedelta64(12, "h")).astype("datetime64[D]")
    found = []
    for today in (day == date for date in np.unique(day)):
        adapted = np.clip(15 * np.percentile(median[today], 10), *THRESHOLD_LIMITS_DEG)
        rests = long_runs(today & (median < (threshold_deg or adapted)), series.epochs_in(30))
        starts, stops = runs(bridge(rests, series.epochs_in(60)))
        if len(starts):
            longest = np.argmax(stops - starts)
            window = np.zeros(len(series), bool)
            window[starts[longest] : stops[longest]] = True
            bouts = np.flatnonzero(touching(inactive, window))
            found += [(bouts[0], bouts[-1] + 1)] if len(bouts) else []
    return np.array(found).reshape(-1, 2)
