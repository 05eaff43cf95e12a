"""Write tests/saved_models/survival, which every later release must still open.

Run as `python -m tests.survival.saved_model`, and only to add a new format version. The model is
trained on simulated patients, with every kind of member at a tiny size.
"""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from whenwise import survival
from whenwise.survival.method.portfolio import portfolio
from whenwise.survival.simulate import simulate

FOLDER = Path(__file__).parents[1] / "saved_models" / "survival"
COLUMNS = ["patient_id", "age", "stage", "treatment", "marker"]
TIMES = (12, 48)
NAMES = (
    "cox", "cox-splines", "lightgbm-cox-hazard", "lightgbm-between", "lightgbm-joint-rank",
    "xgboost-cox", "catboost-event", "mlp", "tabm", "odst",
)  # fmt: skip
SMALL = {"width": 8, "members": 2, "trees": 4, "embedding": 2, "depth": 2, "num_leaves": 4}


def shrunk(member):
    settings = {key: SMALL.get(key, value) for key, value in member.settings.items()}
    return replace(member, settings=settings, rounds=7, bags=1, prior=1)


def main():
    members = [shrunk(m) for m in portfolio("best", np.arange(999) % 2 == 0) if m.name in NAMES]
    table = simulate(600).table.select(*COLUMNS, "months", "died")
    with (
        patch("whenwise.survival.method.fitting.portfolio", return_value=members),
        patch(
            "whenwise.survival.method.weighting.MIN_SPLIT_GAIN", -1
        ),  # so that A and B are saved too
    ):
        model = survival.train(
            table, time="months", event="died", id="patient_id", folds=2, jobs=1
        ).model
    blend = replace(model.ensemble.blend, split_coefficient=1.0)
    model = replace(model, ensemble=replace(model.ensemble, blend=blend))
    model.save(FOLDER / "model", overwrite=True)
    patients = simulate(30, seed=1).table.select(COLUMNS)
    patients.write_csv(FOLDER / "patients.csv")
    model.predict(patients, at=TIMES).write_csv(FOLDER / "predictions.csv")


if __name__ == "__main__":
    main()
