import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.survival.tables import OUTCOME, patients, trained
from whenwise import survival
from whenwise.core.errors import InputError
from whenwise.survival import prediction
from whenwise.survival.reading.features import respell
from whenwise.survival.simulate import simulate

NEW = patients(300, seed=1)


def predicted(table=NEW, **options):
    return survival.predict(table, trained().model, jobs=1, **options)


def test_the_model_comes_near_the_truth_and_its_score_holds():
    truth = simulate(4000, noise_columns=1, seed=2)
    outcome = truth.cohort.time, truth.cohort.event
    outside = survival.concordance(*outcome, trained().model.risk(truth.table))
    low, high = trained().scores["blend"]["harrell_c_interval"]
    assert outside > survival.concordance(*outcome, truth.risk) - 0.05
    assert low - 0.01 < outside < high + 0.01


def test_predictions_agree_with_each_other_and_with_the_curves():
    result = predicted(at=[12, 0.5])
    table = result.predictions
    assert table.columns[:5] == [
        "patient_id",
        "risk",
        "median_time",
        "survival_at_12",
        "survival_at_0.5",
    ]
    assert table["patient_id"].equals(NEW["patient_id"])
    assert table.sort("risk")["survival_at_12"].is_sorted(descending=True)
    assert_frame_equal(table.drop("subgroup"), trained().model.predict(NEW, at=[12, 0.5]))
    stored = result.curves.filter(time=12)
    assert stored["patient_id"].equals(NEW["patient_id"])
    assert stored["survival"].to_numpy() == pytest.approx(
        table["survival_at_12"].to_numpy(), abs=1e-6
    )


def test_batches_change_nothing(monkeypatch):
    whole = predicted()
    curves = whole.curves
    monkeypatch.setattr(prediction, "BATCH_ROWS", 70)
    assert predicted().risk == pytest.approx(whole.risk)
    assert_frame_equal(predicted().curves, curves)


def test_column_order_case_and_extra_columns_are_harmless():
    untidy = NEW.select(reversed(NEW.columns)).with_columns(
        pl.col("sex").str.to_uppercase(), note=1
    )
    expected = trained().model.risk(NEW)
    assert np.array_equal(trained().model.risk(untidy.rename({"age": "Age "})), expected)
    assert np.array_equal(
        trained().model.risk(pd.DataFrame(untidy.to_dict(as_series=False))), expected
    )


def test_unseen_categories_and_empty_rows_get_a_risk():
    result = predicted(NEW.with_columns(stage=pl.lit("V")))
    assert np.isfinite(result.risk).all()
    assert "stage (300 rows)" in repr(result)
    assert np.isfinite(trained().model.risk(NEW.clear(2))).tolist() == [True, True]


def test_a_missing_or_spoilt_column_is_an_error():
    with pytest.raises(InputError, match="no column named 'age'"):
        predicted(NEW.drop("age"))
    with pytest.raises(InputError, match="'age' should hold numbers"):
        predicted(NEW.with_columns(age=pl.lit("old")))
    with pytest.raises(InputError, match="--at is -1"):
        predicted(at=-1)


def test_doubtful_predictions_say_so():
    assert not predicted().summary().attention
    assert "Check the units" in repr(predicted(NEW.with_columns(pl.col("age") * 12)))
    assert "upper bound" in repr(predicted(at=500))
    assert "training patients" in repr(predicted(patients(900)))


def test_a_saved_model_holds_no_ids_and_predicts_alike_in_a_new_process(tmp_path):
    folder = trained().model.save(tmp_path / "model")
    assert not any(b"P0000" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    NEW.write_csv(tmp_path / "new.csv")
    code = (
        "import sys; from whenwise import survival;"
        "print(survival.load('model').risk('new.csv').tolist());"
        "sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert json.loads(run.stdout) == trained().model.risk(NEW).tolist()


def test_explanations_add_up_and_find_the_true_columns():
    model, oldest = trained().model, NEW.sort("age").row(-1, named=True)
    one = survival.explain(NEW, model, patient=oldest["patient_id"], at=24)
    free = model.survival(NEW.filter(patient_id=oldest["patient_id"]), [24]).item()
    assert one.chance == pytest.approx(1 - free)
    assert one.contributions.filter(column="age")["contribution"].item() > 0.1
    assert {"age", "stage"} <= set(trained().importance["column"][:3])
    age = next(effect for effect in trained().overview.effects if effect.column == "age")
    assert age.chance[-1] > age.chance[0] + 0.1
    with pytest.raises(InputError, match="No row has patient_id"):
        survival.explain(NEW, model, patient="nobody")


def test_training_on_shuffled_outcomes_claims_nothing():
    table = patients(600)
    shuffled = table.with_columns(table.select("months", "died").sample(600, shuffle=True, seed=0))
    result = survival.train(shuffled, **OUTCOME, preset="fast", folds=3, jobs=1)
    low, high = result.scores["blend"]["harrell_c_interval"]
    assert low < 0.5 < high
    widenings = [made.scores["blend"]["bootstrap"]["widening"] for made in (trained(), result)]
    assert widenings[0] < 1.2 < widenings[1]
    assert "no better than chance" in repr(result)


@pytest.mark.parametrize(
    ("known", "written"),
    [
        (["03", "12"], ["3", "12.0"]),
        (["0.5", "1.0"], ["0,5", "1"]),
        (["no", "yes"], ["false", "1"]),
        (["250.10", "250.1"], ["250.10", "250.1"]),
    ],
)
def test_categories_survive_a_change_of_program(known, written):
    assert respell(pl.Series(written), known).to_list() == known


def test_a_time_given_as_text_is_one_time():
    assert trained().model.predict(NEW, at="12").columns[3:] == ["survival_at_12"]
