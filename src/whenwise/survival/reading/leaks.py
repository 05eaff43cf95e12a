"""Find the columns that give the outcome away, because they were recorded after follow-up began.

The thresholds lie beyond what honest predictors reach. An entry date is honest although it fixes
when the censored are censored, so evidence about the time has to come from the events.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from whenwise.survival.cohort import Cohort, Flags, Floats, Integers
from whenwise.survival.metrics import concordance, nelson_aalen, ranks, weighted_auc
from whenwise.survival.reading.identifiers import words

MOST_ROWS = 10_000
MOST_PAIRED_COLUMNS = 300
BINS = 20
FEWEST_ROWS = 20
CLEAR_Z = 4.0
EVENT_AUC = {"levels": 0.94, "continuous": 0.98}
TIME_GAMMA = {"levels": 0.98, "continuous": 0.85}
NOISY_TIME_GAMMA = 0.72
LATE_DATE_GAMMA = 0.15
PAIR_R_SQUARED = 0.95
PURE_SHARE_OF_EVENTS = 0.15
MISSED_CENSORINGS = 10

OUTCOME_NAMES = re.compile(
    r"(.* )?(cause ?(of ?)?death|death ?(cause|date|day|year|time)|vital ?status"
    r"|(date|year|time|days|months|years) ?(of|to) ?death|los[st] to (follow ?up|fu)"
    r"|last ?(contact|follow ?up|fu|known alive))( ?(date|dt|year))?"
)
SUSPECT_WORDS = re.compile(r"death|dead|died|deceased|cause|outcome|mortality|autopsy|\bcod\b")
DATE_WORDS = re.compile(r"\b(date|dt)\b")
ENDING_WORDS = re.compile(r"\b(last|end\b|exit|fu\b|follow|contact|seen|censor)")
BIRTH_WORDS = re.compile(r"birth|born|dob")
FIRST_YEAR = 1900  # the day counts of Excel, SAS, Stata and R are larger still
COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])\.0$"


@dataclass(frozen=True)
class _Outcome:
    time: Floats
    event: Flags
    censorings_due: Floats  # what each row adds to the number of censorings to be expected
    half: Flags  # splits the rows, so that what is learned from one half is judged on the other


def find_leaks(cohort: Cohort, dates: Collection[str] = ()) -> dict[str, str]:
    """The columns that give the outcome away, each with the evidence. `dates` names the dates."""
    generator = np.random.default_rng(0)
    due = nelson_aalen(cohort.time, ~cohort.event).before(cohort.time)
    rows = generator.permutation(len(cohort))[:MOST_ROWS]
    sample = cohort.take(rows)
    outcome = _Outcome(sample.time, sample.event, due[rows], np.arange(len(rows)) % 2 == 0)
    evidence = {
        column.name: _reveals_event(column, outcome)
        or _reveals_time(column, outcome, column.name in dates or _counts_dates(column))
        or _named_after_outcome(column.name)
        for column in sample.features
    }
    leaks = {name: reason for name, reason in evidence.items() if reason}
    return leaks | _differences_that_give_time(sample, skip=leaks)


def _named_after_outcome(name: str) -> str | None:
    return "is named after the outcome" if OUTCOME_NAMES.fullmatch(words(name)) else None


def _counts_dates(column: pl.Series) -> bool:
    """Whether numbers stand for dates: written as 20240314, or named so."""
    if column.dtype == pl.String:
        return False
    name, known = words(column.name), column.drop_nulls()
    return bool(
        DATE_WORDS.search(name)
        or (ENDING_WORDS.search(name) and (known >= FIRST_YEAR).all())
        or known.head(FEWEST_ROWS).cast(pl.String).str.contains(COMPACT_DATE).all()
    )


def _reveals_event(column: pl.Series, outcome: _Outcome) -> str | None:
    level, kind = _levels(column)
    event = outcome.event
    rate, always = np.zeros(len(level)), np.zeros(len(level), dtype=bool)
    for judged in (outcome.half, ~outcome.half):
        rows = np.bincount(level[~judged], minlength=level.max() + 1)
        events = np.bincount(level[~judged], event[~judged], minlength=level.max() + 1)
        rate[judged] = ((events + 0.5) / (rows + 1))[level[judged]]
        always[judged] = ((rows >= 3) & (events == rows))[level[judged]]

    cases, controls = int(event.sum()), int((~event).sum())
    if not controls or not cases:
        return None
    auc = weighted_auc(ranks(rate), event * 1.0, ~event * 1.0, np.ones(len(event)))
    z = (auc - 0.5) * np.sqrt(12 * cases * controls / (len(event) + 1))
    if auc >= EVENT_AUC[kind] and z >= CLEAR_Z:
        return "tells almost perfectly who had the event"

    # A grave diagnosis also ends in the event, but early: it leaves no time to be censored.
    missed = outcome.censorings_due[always].sum()
    improbable = event.mean() ** always.sum() < 1e-6
    suspect = missed >= MISSED_CENSORINGS or SUSPECT_WORDS.search(words(column.name))
    common = always.sum() >= PURE_SHARE_OF_EVENTS * cases
    if common and improbable and suspect and event[always].mean() >= 0.995:
        return "has values that occur only in patients who had the event"
    return None


def _levels(column: pl.Series) -> tuple[Integers, str]:
    """A code for each row: its value's, or its quantile's among many numbers; 0 for a gap."""
    level = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    if column.dtype == pl.String or level.max() <= BINS:
        return level, "levels"
    place = column.rank("min").fill_null(0).to_numpy().astype(np.int64)
    bins = min(BINS, max(2, len(column) // 10))
    binned = np.ceil(place * bins / place.max()).astype(np.int64)
    # Where mere presence says it all, the column is as good as a flag.
    return binned, "levels" if column.null_count() > len(column) / 10 else "continuous"


def _reveals_time(column: pl.Series, outcome: _Outcome, is_date: bool) -> str | None:
    time, event = outcome.time, outcome.event
    values = _in_order_of_time(column, time) if column.dtype == pl.String else column.to_numpy()
    kind = "levels" if column.n_unique() <= BINS else "continuous"
    among_events = _gamma(values[event], time[event])
    if abs(among_events) >= TIME_GAMMA[kind]:
        return "follows the time of the event almost perfectly"
    if kind == "levels" and abs(_gamma(values, time)) >= 0.999:
        return "is the follow-up time in steps"
    if kind == "continuous" and abs(among_events) >= NOISY_TIME_GAMMA:
        among_censored = _gamma(values[~event], time[~event])
        if among_censored * np.sign(among_events) >= NOISY_TIME_GAMMA:
            return "follows the follow-up time closely, also in censored patients"
    # Later entry leaves less time to be followed, so an honest date falls as follow-up grows.
    late = is_date and any(_rises(values[rows], time[rows]) for rows in (event, ~event))
    if late and not BIRTH_WORDS.search(words(column.name)):
        return "is a date that is later the longer follow-up lasted"
    return None


def _rises(values: Floats, time: Floats) -> bool:
    standard_error = 2 / 3 / np.sqrt(max((~np.isnan(values)).sum(), 1))
    return _gamma(values, time) >= max(LATE_DATE_GAMMA, CLEAR_Z * standard_error)


def _in_order_of_time(column: pl.Series, time: Floats) -> Floats:
    """Replace each well-filled category by the mean rank of its patients' times."""
    mean = pl.when(pl.len() >= 10).then(pl.col("rank").mean()).over("level")
    table = pl.DataFrame({"level": column, "rank": ranks(time)})
    return table.select(mean).to_series().to_numpy()


def _gamma(values: Floats, time: Floats) -> float:
    """Goodman and Kruskal's rank correlation, which passes over ties; NaN on too little."""
    known = ~np.isnan(values)
    counts = np.unique(values[known], return_counts=True)[1]
    size = int(known.sum())
    if size < FEWEST_ROWS or size - counts.max() < max(FEWEST_ROWS / 2, size / 10):
        return np.nan
    untied = 1 - (counts * (counts - 1)).sum() / (size * (size - 1))
    return (1 - 2 * concordance(time[known], np.ones(size), values[known])) / untied


def _differences_that_give_time(cohort: Cohort, skip: Collection[str]) -> dict[str, str]:
    """Find pairs such as age at entry and age at last contact, and blame the later of the two."""
    numbers = [c for c in cohort.features if c.dtype != pl.String and c.name not in skip]
    numbers = [c for c in numbers if c.n_unique() > 5][:MOST_PAIRED_COLUMNS]
    if len(numbers) < 2 or cohort.event.sum() < FEWEST_ROWS:
        return {}
    values = pl.DataFrame(numbers).to_numpy()[cohort.event]
    explained, slope = _regress_on_pairs(values, cohort.time[cohort.event])
    return {
        numbers[later].name: f"gives the follow-up time when {numbers[earlier].name} is subtracted"
        for later, earlier in np.argwhere(
            (explained >= PAIR_R_SQUARED) & (slope > 0) & (slope.T < 0)
        )
    }


def _regress_on_pairs(values: Floats, time: Floats) -> tuple[Floats, Floats]:
    """R² of time on columns i and j, over the rows that have both, and the slope of column i."""
    known = (~np.isnan(values)) * 1.0
    x = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1))
    t = known * (time - time.mean())[:, None]
    with np.errstate(all="ignore"):
        rows, sum_x, sum_t = known.T @ known, x.T @ known, t.T @ known
        xx = (x**2).T @ known - sum_x**2 / rows
        xy = x.T @ x - sum_x * sum_x.T / rows
        xt = x.T @ t - sum_x * sum_t / rows
        tt = t.T @ t - sum_t**2 / rows
        determinant = xx * xx.T - xy**2
        slope = (xt * xx.T - xt.T * xy) / determinant
        explained = (slope * xt + slope.T * xt.T) / tt
        usable = (rows >= FEWEST_ROWS) & (determinant > 1e-9 * xx * xx.T) & (tt > 1e-9 * (t.T @ t))
    return np.where(usable, explained, 0), slope
