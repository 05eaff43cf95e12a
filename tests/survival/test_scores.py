from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.survival import metrics
from whenwise.survival.cohort import Cohort
from whenwise.survival.outputs.scores import Timescale, score
from whenwise.survival.simulate import simulate


def score_truth(truth, cohort=None, curves=None):
    cohort = cohort or truth.cohort
    return score(cohort, truth.risk, curves or truth.survival, Timescale.of(cohort, [12, 36]))


def width(scores):
    return np.ptp(scores["harrell_c_interval"])


def test_scores_are_the_metrics_overall_and_by_subgroup():
    truth = simulate(600)
    group = np.arange(600) % 3
    cohort = replace(truth.cohort, subgroup=group, subgroup_names=("a", "b", "c"))
    scores = score_truth(truth, cohort)
    rows = cohort.time, cohort.event, truth.risk
    assert scores["harrell_c"] == pytest.approx(metrics.concordance(*rows))
    assert scores["stratified_c"] == pytest.approx(metrics.stratified_concordance(*rows, group))
    within = metrics.concordance(*(values[group == 1] for values in rows))
    assert scores["subgroups"][1]["harrell_c"] == pytest.approx(within)


def test_true_curves_are_calibrated_and_distorted_ones_are_not():
    truth = simulate(8000)
    right = score_truth(truth)
    grim = score_truth(truth, curves=lambda times: truth.survival(times) ** 2)
    assert right["observed_over_expected"] == pytest.approx(1, abs=0.03)
    assert right["calibration_slope"] == pytest.approx(1, abs=0.08)
    assert all(abs(g["observed"] - g["predicted"]) < 0.06 for g in right["calibration"])
    assert grim["observed_over_expected_interval"][1] < 0.85
    assert right["integrated_brier"] < min(grim["integrated_brier"], right["brier_without_model"])


@pytest.mark.parametrize("size", [500, 12_000])
def test_interval_is_as_wide_as_the_spread_between_cohorts(size):
    population = simulate(40 * size, noise_columns=0)
    parts = (
        np.split(v, 40) for v in (population.cohort.time, population.cohort.event, population.risk)
    )
    spread = np.std([metrics.concordance(*rows) for rows in zip(*parts, strict=True)])
    assert width(score_truth(simulate(size))) == pytest.approx(3.92 * spread, rel=0.3)


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    truth, rows = simulate(300), np.arange(300).repeat(9)
    copied = truth.cohort.take(rows)
    naive, clustered = (
        score(cohort, truth.risk[rows], None, Timescale.of(cohort, [12]))
        for cohort in (copied, replace(copied, cluster=rows))
    )
    assert width(clustered) == pytest.approx(width(score_truth(truth)), rel=0.25)
    assert width(naive) < width(clustered) / 2


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=8), st.integers(0, 9))
def test_no_time_range_raises(rows, at):
    time, event = map(np.array, zip((2, True), *rows, strict=True))
    group = np.arange(len(time)) % 2
    cohort = Cohort(None, time * 1.0, event, group, ("a", "b")[: len(time)])

    def curves(times):
        return np.exp(-np.outer(group + 1, times))

    scores = score(cohort, group * 1.0, curves, Timescale.of(cohort, [at]))
    assert np.isnan(scores["time_dependent_auc"][0]["auc"]) or at < time.max()
