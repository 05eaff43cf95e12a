import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from whenwise.core.errors import InputError
from whenwise.core.options import Deadline
from whenwise.survival.cohort import Cohort
from whenwise.survival.method.ensemble import Ensemble
from whenwise.survival.method.fitting import fit_ensemble
from whenwise.survival.metrics import concordance
from whenwise.survival.simulate import simulate

COHORT = simulate(1500, seed=1).cohort
NEW = simulate(3000, seed=2)


@pytest.fixture(scope="module")
def fitted():
    return fit_ensemble(COHORT, folds=3)


def test_the_blend_beats_plain_cox_and_its_reported_score_holds_on_new_patients(fitted):
    reported = concordance(COHORT.time, COHORT.event, fitted.risk)
    assert reported > concordance(COHORT.time, COHORT.event, fitted.cox_risk) + 0.01
    new = NEW.cohort
    outside = concordance(new.time, new.event, fitted.ensemble.risk(new.features))
    assert outside == pytest.approx(reported, abs=0.025)
    assert outside > concordance(new.time, new.event, NEW.risk) - 0.035


def test_curves_are_near_the_true_ones(fitted):
    times = [12, 36, 60]
    survival = fitted.ensemble.survival(fitted.ensemble.risk(NEW.cohort.features), times)
    truth = NEW.survival(times)
    assert np.mean((survival - truth) ** 2) < 0.3 * truth.var(axis=0).mean()
    assert survival.mean(axis=0) == pytest.approx(truth.mean(axis=0), abs=0.03)


def test_only_chosen_members_are_saved_and_they_predict_the_same(fitted):
    content, files = fitted.ensemble.to_files()
    chosen = {member.name.split()[0] for member in fitted.members if member.weight}
    assert {member["name"] for member in content["folds"][0]["members"]} == chosen
    assert len(chosen) < len({member.name.split()[0] for member in fitted.members})
    loaded = Ensemble.from_files(json.loads(json.dumps(content, allow_nan=False)), files)
    features = NEW.cohort.features[:200]
    assert np.array_equal(loaded.risk(features), fitted.ensemble.risk(features))


def test_a_risk_does_not_depend_on_the_other_rows_or_the_order_of_columns(fitted):
    features = NEW.cohort.features[:50]
    alone = fitted.ensemble.risk(features[7].select(features.columns[::-1]))
    assert alone == pytest.approx(fitted.ensemble.risk(features)[7], abs=1e-9)
    assert abs(fitted.ensemble.risk(features.clear(1))[0]) < 2


def test_no_member_sees_the_outcomes_of_the_fold_that_it_predicts():
    cohort = COHORT.take(np.arange(300))
    first = fit_ensemble(cohort, preset="fast", folds=2)
    held = first.fold == 0
    changed = replace(cohort, time=np.where(held, cohort.time[::-1], cohort.time))
    second = fit_ensemble(changed, preset="fast", folds=2)
    for name, scores in first.scores.items():
        assert np.array_equal(scores[held], second.scores[name][held]), name
        assert not np.array_equal(scores[~held], second.scores[name][~held]), name


def test_copies_of_a_patient_in_one_cluster_cannot_inflate_the_score():
    patient = np.repeat(np.arange(150), 6)
    noise = replace(COHORT, features=COHORT.features.reverse()).take(patient)
    fitted = fit_ensemble(replace(noise, cluster=patient), preset="fast", folds=3)
    assert (np.ptp(fitted.fold.reshape(150, 6), axis=1) == 0).all()
    assert concordance(noise.time, noise.event, fitted.risk) < 0.58


def test_events_that_all_lie_in_one_cluster_are_refused():
    with pytest.raises(InputError, match="--cluster"):
        fit_ensemble(replace(COHORT, cluster=COHORT.event.astype(int)), preset="fast")


def test_a_passed_deadline_still_gives_a_usable_model_and_says_so():
    fitted = fit_ensemble(COHORT, preset="best", deadline=Deadline.after(0))
    assert [member.name for member in fitted.members] == ["cox"]
    assert concordance(COHORT.time, COHORT.event, fitted.risk) > 0.65
    assert "--time-limit" in fitted.method.notes[0]


AWKWARD = {
    "five events": (np.arange(20.0), np.arange(20) % 4 == 0, np.arange(20.0) % 7),
    "no censoring, one time": (np.full(40, 3.0), np.ones(40, bool), np.arange(40.0)),
    "events at time zero": (np.arange(40.0) % 2, np.arange(40) % 2 == 0, np.arange(40.0) // 3),
    "nothing varies": (np.arange(40.0), np.arange(40) % 2 == 0, np.ones(40)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_cohorts_give_finite_predictions(case):
    time, event, column = AWKWARD[case]
    features = pl.DataFrame({"x": column}).with_columns(empty=pl.lit(None, pl.String))
    fitted = fit_ensemble(Cohort(features, time, event), preset="best", folds=2)
    risk = fitted.ensemble.risk(features)
    assert np.isfinite([risk, fitted.risk, fitted.ensemble.survival(risk, [1])[:, 0]]).all()
    json.dumps(fitted.ensemble.to_files()[0], allow_nan=False)


def test_accuracy_floor_on_a_real_cohort(shared):
    table = pl.read_csv(shared / "data/survival/rotterdam.csv.gz")
    features = table.drop("time", "event", "fold").cast({pl.Int64: pl.Float64})
    cohort = Cohort(features, table["time"].cast(float).to_numpy(), table["event"].to_numpy() == 1)
    assert concordance(cohort.time, cohort.event, fit_ensemble(cohort, preset="fast").risk) > 0.712
