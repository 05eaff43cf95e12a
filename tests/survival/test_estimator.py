import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.survival.tables import patients
from whenwise.survival import SurvivalEnsemble

TABLE = patients(500)
TARGET = np.rec.fromarrays([TABLE["died"] == 1, TABLE["months"]], names="status,months")
QUICK = SurvivalEnsemble("fast", folds=2)


def test_cross_validates_in_a_pipeline():
    numbers = TABLE.select("age", "bmi", "marker", "comorbidities").to_numpy()
    scores = cross_val_score(make_pipeline(StandardScaler(), QUICK), numbers, TARGET, cv=2)
    assert scores.min() > 0.55


def test_takes_pandas_with_categories_and_gaps():
    frame = pd.DataFrame(TABLE.drop("months", "died").to_dict(as_series=False)).astype(
        {"stage": "category"}
    )
    fitted = clone(QUICK).fit(frame, TARGET)
    curves = fitted.predict_survival_function(frame[:5])
    assert fitted.score(frame, TARGET) > 0.68
    assert list(fitted.feature_names_in_) == list(frame.columns)
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(fitted.predict(frame.to_numpy()), fitted.predict(frame))
    assert curves.shape == (5, len(fitted.unique_times_))
    assert np.array_equal(np.argsort(curves[:, 10]), np.argsort(-fitted.predict(frame[:5])))


def test_misuse_is_explained():
    with pytest.raises(NotFittedError):
        QUICK.predict(TABLE)
    with pytest.raises(ValueError, match="structured array"):
        clone(QUICK).fit(TABLE, TABLE["months"])
