"""XGBoost on one thread, repeatable, and saved in its own binary JSON format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from whenwise.core.options import NO_DEADLINE, Deadline
from whenwise.learners.rows import Rows

_FIXED = {"nthread": 1, "verbosity": 0, "tree_method": "hist"}
_NEUTRAL = {"binary:logistic": 0.5, "count:poisson": 1.0, "survival:cox": 1.0}  # a raw score of 0


@dataclass(frozen=True)
class Booster:
    """Fitted trees."""

    native: xgboost.Booster

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Raw scores: logits or log hazard ratios, without any `offset` given in training."""
        return np.asarray(self.native.inplace_predict(features, predict_type="margin"), float)

    def to_bytes(self) -> bytes:
        """The model in XGBoost's `.ubj` format."""
        return bytes(self.native.save_raw("ubj"))


def fit(
    features: np.ndarray,
    target: np.ndarray,
    params: Mapping[str, Any],
    rounds: int,
    *,
    weight: np.ndarray | None = None,
    offset: np.ndarray | None = None,
    validation: Rows | None = None,
    patience: int = 50,
    seed: int = 0,
    deadline: Deadline = NO_DEADLINE,
) -> Booster:
    """Boost for `rounds`, until `validation` stops improving, or until the deadline."""
    training = _matrix(Rows(features, target, weight, offset))
    callbacks: list[xgboost.callback.TrainingCallback] = [_StopAt(deadline)]
    held_out = [] if validation is None else [(_matrix(validation), "held")]
    if held_out:
        callbacks.insert(0, xgboost.callback.EarlyStopping(rounds=patience, maximize=False))
    settings = {**_FIXED, "seed": seed, **params}
    if offset is not None:
        # XGBoost would add its base score, in place of the offset, to every prediction.
        settings["base_score"] = _NEUTRAL.get(params["objective"], 0.0)
    native = xgboost.train(
        settings, training, rounds, evals=held_out, callbacks=callbacks, verbose_eval=False
    )
    best = native.attr("best_iteration")
    return Booster(native if best is None else native[: int(best) + 1])


def load(data: bytes) -> Booster:
    """The inverse of `Booster.to_bytes`."""
    return Booster(xgboost.Booster({"nthread": 1}, model_file=bytearray(data)))


def _matrix(rows: Rows) -> xgboost.DMatrix:
    return xgboost.DMatrix(
        rows.features, rows.target, weight=rows.weight, base_margin=rows.offset, nthread=1
    )


class _StopAt(xgboost.callback.TrainingCallback):
    def __init__(self, deadline: Deadline) -> None:
        super().__init__()
        self.deadline = deadline

    def after_iteration(self, model: object, epoch: int, evals_log: object) -> bool:
        return self.deadline.passed
