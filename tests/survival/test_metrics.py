import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.survival import metrics
from whenwise.survival.cohort import Cohort
from whenwise.survival.outputs.scores import Timescale, score
from whenwise.survival.simulate import simulate

TIMES = np.array([2.0, 5, 8, 12])
ROWS = st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(-2, 2)), min_size=1)


def arrays(case):
    return np.array(case["time"]), np.array(case["event"]) == 1, np.array(case["risk"])


def test_concordance_equals_the_reference(reference):
    for case in reference("survival_metrics")["cases"]:
        stratified = metrics.stratified_concordance(*arrays(case), case["group"])
        assert metrics.concordance(*arrays(case)) == pytest.approx(case["expected"]["harrell"])
        assert stratified == pytest.approx(case["expected"]["stratified"])


def test_censoring_weighted_scores_equal_the_reference(reference):
    case = reference("survival_metrics")["cases"][0]
    (time, event, risk), expected = arrays(case), case["expected"]
    scores = score(
        Cohort(None, time, event),
        risk,
        lambda times: np.exp(-np.exp(risk)[:, None] * times / 10),
        Timescale(horizons=TIMES, calibration=5.0, brier=TIMES, uno=12.0),
    )
    assert scores["uno_c"] == pytest.approx(expected["uno_up_to_12"])
    assert [auc["auc"] for auc in scores["time_dependent_auc"]] == pytest.approx(expected["auc"])
    assert scores["integrated_brier"] == pytest.approx(expected["integrated_brier"])


@given(ROWS)
def test_concordance_counts_every_pair(rows):
    credits = [
        (risk > other_risk) + (risk == other_risk) / 2
        for time, event, risk in rows
        for other_time, other_event, other_risk in rows
        if event and (time < other_time or (time == other_time and not other_event))
    ]
    expected = np.mean(credits) if credits else np.nan
    assert metrics.concordance(*zip(*rows, strict=True)) == pytest.approx(expected, nan_ok=True)


@given(ROWS, st.integers(0, 5))
def test_weighted_cases_add_up_to_kaplan_meier_despite_ties(rows, at):
    time, event, _ = map(np.array, zip(*rows, strict=True))
    case, _ = metrics.status_weights(time, event, metrics.censoring_curve(time, event), at)
    assert case.mean() == pytest.approx(1 - metrics.kaplan_meier(time, event)(at))


def test_curves_by_hand():
    time, event = np.array([1.0, 2, 2, 3]), np.array([True, True, False, True])
    assert metrics.kaplan_meier(time, event)([0, 1, 2, 9]) == pytest.approx([1, 3 / 4, 1 / 2, 0])
    assert metrics.nelson_aalen(time, event)([0, 2]) == pytest.approx([0, 1 / 4 + 1 / 3])


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match="expected 2 risks"):
        metrics.concordance([1, 2], [1, 1], [1, 2, 3])


def test_simulated_follow_up_matches_the_true_curves():
    truth = simulate(100_000)
    observed = metrics.kaplan_meier(truth.cohort.time, truth.cohort.event)([6, 24, 60])
    assert observed == pytest.approx(truth.survival([6, 24, 60]).mean(axis=0), abs=0.01)
