import subprocess
import sys

import polars as pl
from polars.testing import assert_frame_equal

from tests.survival.saved_model import FOLDER, NAMES, TIMES
from whenwise import survival


def test_the_saved_model_opens_and_gives_its_stored_predictions():
    model = survival.load(FOLDER / "model")
    assert {member.name for member in model.ensemble.folds[0].members} == set(NAMES)
    assert model.ensemble.blend.split_coefficient > 0
    predictions = model.predict(FOLDER / "patients.csv", at=TIMES)
    assert_frame_equal(predictions, pl.read_csv(FOLDER / "predictions.csv"), abs_tol=1e-6)


def test_predicting_loads_no_library_that_the_chosen_members_do_not_need():
    script = f"""
import sys
from dataclasses import replace
from whenwise import survival

model = survival.load({str(FOLDER / "model")!r})
fold = model.ensemble.folds[0]
fold = replace(fold, members=[m for m in fold.members if m.learner in ("cox", "mlp", "odst")])
fold.scores(model.read({str(FOLDER / "patients.csv")!r}, survival.model.AS_WRITTEN).features)
print(sorted({{"torch", "lightgbm", "xgboost", "catboost", "numba"}} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout.strip() == "[]", printed.stderr
