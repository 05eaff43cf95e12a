"""CatBoost on one thread, repeatable, and saved in its own binary format."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from whenwise.core.options import NO_DEADLINE, Deadline
from whenwise.learners.rows import Rows

_FIXED = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
# These differ between two fits of the same model.
_VOLATILE_METADATA = ("model_guid", "train_finish_time", "training")


@dataclass(frozen=True)
class Booster:
    """Fitted trees."""

    native: catboost.CatBoost

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Raw scores: logits for a classifier, and without any `offset` given in training."""
        return np.asarray(
            self.native.predict(catboost.Pool(features, thread_count=1), thread_count=1)
        )

    def to_bytes(self) -> bytes:
        """The model in CatBoost's `.cbm` format, which it writes only to a file."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.cbm"
            self.native.save_model(str(path))
            return path.read_bytes()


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
    native = catboost.CatBoost({**_FIXED, "iterations": rounds, "random_seed": seed, **params})
    native.fit(
        _pool(Rows(features, target, weight, offset)),
        eval_set=None if validation is None else _pool(validation),
        early_stopping_rounds=None if validation is None else patience,
        callbacks=[_StopAt(deadline)] if deadline.limited else None,
    )
    metadata = native.get_metadata()
    for key in set(_VOLATILE_METADATA) & set(metadata):
        del metadata[key]
    return Booster(native)


def load(data: bytes) -> Booster:
    """The inverse of `Booster.to_bytes`."""
    return Booster(catboost.CatBoost().load_model(blob=data))


def _pool(rows: Rows) -> catboost.Pool:
    return catboost.Pool(
        rows.features, rows.target, weight=rows.weight, baseline=rows.offset, thread_count=1
    )


@dataclass(frozen=True)
class _StopAt:
    deadline: Deadline

    def after_iteration(self, state: object) -> bool:
        """Return whether to go on."""
        return not self.deadline.passed
