"""LightGBM on one thread, repeatable, and saved as its own text format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from whenwise.core.options import NO_DEADLINE, Deadline
from whenwise.learners.rows import Rows

_FIXED = {"num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True}


@dataclass(frozen=True)
class Booster:
    """Fitted trees."""

    native: lightgbm.Booster

    @property
    def rounds(self) -> int:
        """How many rounds of trees were kept."""
        return self.native.current_iteration()

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Raw scores: logits for a classifier, and without any `offset` given in training."""
        return np.asarray(self.native.predict(features, raw_score=True, num_threads=1))

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """SHAP values, `[row, feature]`."""
        return np.asarray(self.native.predict(features, pred_contrib=True, num_threads=1))[:, :-1]

    def to_bytes(self) -> bytes:
        """The model in LightGBM's text format."""
        # The header lists each feature's extremes, which are single people's values and unused.
        header, gap, trees = self.native.model_to_string().partition("\n\n")
        return (re.sub(r"\[[^\[\]\s]+:[^\[\]\s]+\]", "[0:1]", header) + gap + trees).encode()


def fit(
    features: np.ndarray,
    target: np.ndarray,
    params: Mapping[str, Any],
    rounds: int,
    *,
    weight: np.ndarray | None = None,
    offset: np.ndarray | None = None,
    categorical: Sequence[int] = (),
    validation: Rows | None = None,
    patience: int = 50,
    seed: int = 0,
    deadline: Deadline = NO_DEADLINE,
) -> Booster:
    """Boost for `rounds`, until `validation` stops improving, or until the deadline.

    `params` are LightGBM's own; its `objective` may be a function.
    """
    training = lightgbm.Dataset(
        features, target, weight=weight, init_score=offset, categorical_feature=list(categorical)
    )
    callbacks: list[Any] = [_StopAt(deadline)] if deadline.limited else []
    held_out = []
    if validation is not None:
        held_out.append(
            training.create_valid(
                validation.features,
                validation.target,
                weight=validation.weight,
                init_score=validation.offset,
            )
        )
        callbacks.append(lightgbm.early_stopping(patience, verbose=False))
    settings = {**_FIXED, "seed": seed, **params}
    return Booster(lightgbm.train(settings, training, rounds, held_out, callbacks=callbacks))


def load(data: bytes) -> Booster:
    """The inverse of `Booster.to_bytes`."""
    return Booster(lightgbm.Booster(model_str=data.decode()))


@dataclass(frozen=True)
class _StopAt:
    deadline: Deadline

    def __call__(self, state: lightgbm.callback.CallbackEnv) -> None:
        if self.deadline.passed:
            raise lightgbm.EarlyStopException(state.iteration, state.evaluation_result_list or [])
