import numpy as np
import pytest

from whenwise.core.options import Deadline
from whenwise.learners import catboost, xgboost
from whenwise.learners.rows import Rows

FEATURES = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
TARGET = 2 * FEATURES[:, 0] - FEATURES[:, 1]
SETTINGS = {
    xgboost: {"objective": "reg:squarederror", "max_depth": 3, "subsample": 0.8},
    catboost: {"loss_function": "RMSE", "depth": 3, "learning_rate": 0.3},
}
pytestmark = pytest.mark.parametrize("library", SETTINGS, ids=["xgboost", "catboost"])


def fit(library, **options):
    return library.fit(FEATURES, TARGET, SETTINGS[library], 60, **options)


def error(booster, target=TARGET):
    return np.abs(booster.predict(FEATURES) - target).mean()


def test_a_fit_is_repeatable_to_the_byte_and_survives_saving(library):
    booster = fit(library)
    assert error(booster) < 0.2
    assert booster.to_bytes() == fit(library).to_bytes() != fit(library, seed=1).to_bytes()
    assert np.array_equal(
        library.load(booster.to_bytes()).predict(FEATURES), booster.predict(FEATURES)
    )


def test_validation_rows_and_a_deadline_stop_it_early(library):
    assert error(fit(library, validation=Rows(FEATURES, -TARGET), patience=5)) > 1
    assert error(fit(library, deadline=Deadline.after(0))) > 1


def test_predictions_leave_out_the_offset(library):
    offset = 2 * FEATURES[:, 0] + 5
    assert error(fit(library, offset=offset), TARGET - offset) < 0.2
