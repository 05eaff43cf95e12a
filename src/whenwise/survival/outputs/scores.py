"""All the scores of a set of predictions, with intervals, overall and by subgroup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit

from whenwise.survival import metrics
from whenwise.survival.cohort import Cohort, Flags, Floats, Integers
from whenwise.survival.outputs.bootstrap import REPLICATES, Bootstrap, Statistic, centred, interval
from whenwise.survival.reading.outcomes import NO_SUBGROUP

Curves = Callable[[Floats], Floats]
Scores = dict[str, Any]

BRIER_PERCENTILES = (10, 80)
BRIER_STEPS = 25
LAST_PERCENTILE = 90  # of follow-up; later, the censoring weights are unsteady
FEWEST_FOLLOWED = 5
CALIBRATION_GROUPS = 10
EVENTS_A_GROUP = 15
# The statistics in the order that they are computed, each with the range that it can take.
RANGES = {
    "harrell_c": (0, 1),
    "uno_c": (0, 1),
    "gain_over_cox": (-1, 1),
    "integrated_brier": (0, np.inf),
    "observed_over_expected": (0, np.inf),
    "calibration_slope": (-np.inf, np.inf),
}
AVERAGES = ("integrated_brier", "observed_over_expected")


@dataclass(frozen=True)
class Timescale:
    """The times at which predictions are scored."""

    horizons: Floats
    calibration: float
    brier: Floats
    uno: float

    @classmethod
    def of(cls, cohort: Cohort, horizons: Sequence[float], curves_end: float = np.inf) -> Self:
        """Keep to where enough patients are followed, and to where the curves reach."""
        span = np.maximum(np.percentile(cohort.time, BRIER_PERCENTILES), _first_time(cohort))
        first, last = np.minimum(span, curves_end)
        followed = float(np.percentile(cohort.time, LAST_PERCENTILE))
        end = min(curves_end, np.sort(cohort.time)[-min(FEWEST_FOLLOWED, len(cohort))])
        within = [at for at in horizons if 0 < at < end] or [min(usual_horizons(cohort)[-1], end)]
        brier = np.unique(np.linspace(first, last, BRIER_STEPS))
        return cls(np.unique(horizons), max(within), brier, followed)


def usual_horizons(cohort: Cohort) -> tuple[float, ...]:
    """Round times by which a quarter, a half and three quarters of the events have happened."""
    quartiles = np.percentile(cohort.time[cohort.event], (25, 50, 75))
    times = np.minimum(quartiles, np.percentile(cohort.time, LAST_PERCENTILE))
    return tuple(sorted({float(f"{max(at, _first_time(cohort)):.2g}") for at in times}))


def _first_time(cohort: Cohort) -> float:
    """Every curve is 1 at time 0, so events at 0 are scored at the first time after it."""
    return float(cohort.time[cohort.time > 0].min(initial=cohort.time.max()))


def score(
    cohort: Cohort,
    risk: Floats,
    curves: Curves | None,
    timescale: Timescale,
    cox_risk: Floats | None = None,
    seed: int = 0,
    widening: float = 1.0,
) -> Scores:
    """Score the risks, and the curves if there are any, against the cohort's outcomes.

    `curves(times)` gives survival as patients by times. What the rows cannot support is NaN.
    `widening` stretches the intervals of the scores that rest on the order of the risks.
    """
    order = np.argsort(cohort.time, kind="stable")
    survival = np.full((len(cohort), 1), np.nan)
    if curves is not None:
        survival = curves(np.append(timescale.brier, timescale.calibration))
    bootstrap = Bootstrap.draw(len(cohort), cohort.cluster, seed)
    scorer = _Scorer(cohort, risk, cox_risk, survival, timescale, bootstrap, widening)
    scores, _ = scorer.score(order)
    if cohort.subgroup is not None:
        groups = [order[cohort.subgroup[order] == n] for n in range(len(cohort.subgroup_names))]
        scores |= _by_subgroup(cohort.subgroup_names, [scorer.score(rows) for rows in groups])
    return scores | {
        "uno_up_to": timescale.uno,
        "brier_span": [timescale.brier[0], timescale.brier[-1]],
        "brier_without_model": _brier_without_model(cohort, timescale.brier),
        "calibration_time": timescale.calibration,
        "calibration": _calibration(cohort, 1 - survival[:, -1], timescale.calibration),
        "bootstrap": {"replicates": REPLICATES, "resampled": bootstrap.unit, "widening": widening},
    }


@dataclass(frozen=True)
class _Scorer:
    """Scores any set of rows. `survival` is at the Brier times, then at the calibration time."""

    cohort: Cohort
    risk: Floats
    cox_risk: Floats | None
    survival: Floats
    timescale: Timescale
    bootstrap: Bootstrap
    widening: float

    def score(self, rows: Integers) -> tuple[Scores, Floats]:
        """The scores of `rows`, which are in order of time, and the replicates of Harrell's C."""
        time, event = self.cohort.time[rows], self.cohort.event[rows]
        followed = metrics.censoring_curve(time, event)
        values = self._statistic(rows, followed)(np.ones(len(rows)))
        deviations = self.bootstrap.deviations(
            rows, self.cohort.event, lambda sample: self._statistic(sample, followed)
        )
        names = [*RANGES, *self.timescale.horizons]
        deviations *= [1 if name in AVERAGES else self.widening for name in names]
        scores: Scores = {"patients": len(rows), "events": int(event.sum())}
        for column, (name, bounds) in enumerate(RANGES.items()):
            if name != "gain_over_cox" or self.cox_risk is not None:
                scores[name] = float(values[column])
                scores[f"{name}_interval"] = interval(scores[name], deviations[:, column], *bounds)
        aucs = zip(
            self.timescale.horizons, values[len(RANGES) :], deviations.T[len(RANGES) :], strict=True
        )
        scores["time_dependent_auc"] = [
            {"time": float(at), "auc": float(auc), "auc_interval": interval(auc, spread, 0, 1)}
            for at, auc, spread in aucs
        ]
        return scores, values[0] + deviations[:, 0]

    def _statistic(self, rows: Integers, followed: metrics.Steps) -> Statistic:
        """Do once all the work that does not depend on the rows' weights."""
        time, event = self.cohort.time[rows], self.cohort.event[rows]
        rank = metrics.ranks(self.risk[rows])
        cox_rank = None if self.cox_risk is None else metrics.ranks(self.cox_risk[rows])
        uno = metrics.uno_weights(time, followed, self.timescale.uno)
        status = [metrics.status_weights(time, event, followed, t) for t in self.timescale.horizons]
        of_curves = self._curve_statistic(rows, followed)

        def statistic(weight: Floats) -> Floats:
            wins, pairs = metrics.count_pairs(time, event, rank, weight)
            gain = np.nan
            if cox_rank is not None:
                gain = wins.sum() - metrics.count_pairs(time, event, cox_rank, weight)[0].sum()
            return np.array(
                [
                    metrics.ratio(wins.sum(), pairs.sum()),
                    metrics.ratio((wins * uno).sum(), (pairs * uno).sum()),
                    metrics.ratio(gain, pairs.sum()),
                    *of_curves(weight),
                    *(metrics.weighted_auc(rank, *weights, weight) for weights in status),
                ]
            )

        return statistic

    def _curve_statistic(self, rows: Integers, followed: metrics.Steps) -> Statistic:
        """The Brier score, the observed over the expected events, and the calibration slope."""
        if self.survival.shape[1] == 1:
            return lambda weight: np.full(3, np.nan)
        time, event, survival = self.cohort.time[rows], self.cohort.event[rows], self.survival[rows]
        loss = metrics.brier_losses(time, event, followed, survival[:, :-1], self.timescale.brier)
        case, control = metrics.status_weights(time, event, followed, self.timescale.calibration)
        chance = np.clip(1 - survival[:, -1].astype(np.float64), 1e-6, 1 - 1e-6)
        log_odds = np.log(chance / (1 - chance))
        # Nobody stands in for the censored rows once the last patient has left.
        brier_known = 1.0 if followed(self.timescale.brier[-1]) > 0 else np.nan
        status_known = 1.0 if followed(self.timescale.calibration) > 0 else np.nan

        def statistic(weight: Floats) -> Floats:
            cases, controls = case * weight, control * weight
            observed = metrics.ratio(cases.sum(), cases.sum() + controls.sum())
            expected = metrics.ratio((chance * weight).sum(), weight.sum())
            return np.array(
                [
                    brier_known * metrics.ratio((loss * weight).sum(), weight.sum()),
                    status_known * metrics.ratio(observed, expected),
                    _logistic_slope(log_odds, cases, controls),
                ]
            )

        return statistic


def _by_subgroup(names: Sequence[str], results: Sequence[tuple[Scores, Floats]]) -> Scores:
    subgroups = [{"name": name, **scores} for name, (scores, _) in zip(names, results, strict=True)]
    # Patients whose subgroup is unknown are shown, but make no stratum.
    strata = [name != NO_SUBGROUP for name in names]
    values = np.array([scores["harrell_c"] for scores in subgroups])[strata]
    replicates = np.column_stack([replicate for _, replicate in results])[:, strata]
    combined = [
        [metrics.mean_less_spread(r)] for r in np.where(np.isnan(replicates), values, replicates)
    ]
    stratified = metrics.mean_less_spread(values)
    return {
        "stratified_c": stratified,
        "stratified_c_interval": interval(stratified, centred(np.array(combined))[:, 0], 0, 1),
        "subgroups": subgroups,
    }


def _brier_without_model(cohort: Cohort, times: Floats) -> float:
    """The integrated Brier score of giving everyone the cohort's own Kaplan-Meier curve."""
    free = metrics.kaplan_meier(cohort.time, cohort.event)(times)
    return float(metrics.span_shares(times) @ (free * (1 - free)))


def _calibration(cohort: Cohort, chance: Floats, at: float) -> list[dict[str, float]]:
    """The predicted and the observed chance of the event by `at`, in groups of rising chance."""
    if np.isnan(chance).any():
        return []
    events = (cohort.event & (cohort.time <= at)).sum()
    group = equal_groups(chance, int(np.clip(events // EVENTS_A_GROUP, 2, CALIBRATION_GROUPS)))
    table = []
    for members in (group == number for number in np.unique(group)):
        observed, low, high = _observed_chance(cohort.time[members], cohort.event[members], at)
        predicted = float(chance[members].mean())
        table.append(
            {"patients": int(members.sum()), "predicted": predicted, "observed": observed}
            | {"low": low, "high": high}
        )
    return table


def equal_groups(values: Floats, count: int) -> Integers:
    """Number the rows from 0 by `count` ascending groups of similar size; ties stay together."""
    cuts = np.quantile(values, np.arange(1, count) / count)
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def _observed_chance(time: Floats, event: Flags, at: float) -> tuple[float, float, float]:
    """One minus Kaplan-Meier at a time, with Greenwood's 95% interval on the log-log scale."""
    times, at_risk, events, _ = metrics.risk_table(time, event)
    at_risk, events = at_risk[times <= at], events[times <= at]
    free = float(np.prod(1 - events / at_risk))
    if free > 0 and time.max() < at:
        return np.nan, np.nan, np.nan
    if free in (0, 1):
        return 1 - free, np.nan, np.nan
    spread = np.exp(1.96 * np.sqrt((events / at_risk / (at_risk - events)).sum()) / -np.log(free))
    return 1 - free, float(1 - free ** (1 / spread)), float(1 - free**spread)


@njit(cache=True, nogil=True)
def _logistic_slope(x: Floats, cases: Floats, controls: Floats) -> float:
    """The slope of a weighted logistic regression by Newton's method; NaN if there is none."""
    intercept, slope = 0.0, 0.0
    for _ in range(25):
        score_a, score_b, curve_aa, curve_ab, curve_bb = 0.0, 0.0, 0.0, 0.0, 0.0
        for row in range(len(x)):
            weight = cases[row] + controls[row]
            if weight > 0:
                chance = 1 / (1 + np.exp(-intercept - slope * x[row]))
                residual, variance = cases[row] - weight * chance, weight * chance * (1 - chance)
                score_a += residual
                score_b += residual * x[row]
                curve_aa += variance
                curve_ab += variance * x[row]
                curve_bb += variance * x[row] ** 2
        determinant = curve_aa * curve_bb - curve_ab**2
        if not determinant > 1e-9 * max(curve_aa * curve_bb, 1.0):
            break
        step = (curve_aa * score_b - curve_ab * score_a) / determinant
        intercept += (curve_bb * score_a - curve_ab * score_b) / determinant
        slope += step
        if abs(step) < 1e-3:
            return slope
    return np.nan
