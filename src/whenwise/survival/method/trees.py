"""Boosted trees from any of the three libraries, as fitted in one fold."""

from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np

from whenwise.survival.cohort import Floats, Integers
from whenwise.survival.method.cox import CoxModel
from whenwise.survival.method.encode import Encoder, Matrix, with_indicators, with_level_means
from whenwise.survival.method.hazard import Horizon
from whenwise.survival.method.member import Inputs

SUFFIXES = {"lightgbm": "txt", "xgboost": "ubj", "catboost": "cbm"}
BLOCK_ROWS = 20_000


def library(name: str) -> ModuleType:
    """Import one boosting library's learner, and no other."""
    return import_module(f"whenwise.learners.{name}")


@dataclass(frozen=True)
class Trees:
    """A weighted mean of boosters. With none, because there was nothing to learn, it is zero.

    Attributes:
        boosters: Each in its library's own format.
        weights: Each booster's share of the score.
        means: The target encoding, if `inputs` is "means".
        horizon: The intervals, if the boosters give a hazard for each.
        start: The Cox model that those hazards correct, if any.
        flagged: Whether the boosters take the event flag, which is set when they predict.
    """

    learner: str
    inputs: Inputs
    boosters: tuple[bytes, ...]
    weights: list[float]
    means: list[list[float]]
    horizon: Horizon | None = None
    start: CoxModel | None = None
    flagged: bool = False

    @cached_property
    def _loaded(self) -> list[Any]:
        return [library(self.learner).load(data) for data in self.boosters]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    def predict(self, encoder: Encoder, matrix: Matrix) -> Floats:
        """Return raw scores as one column."""
        scores = np.zeros((len(matrix), 1))
        for start in range(0, len(matrix), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            scores[rows, 0] = self._scores(encoder, matrix[rows])
        return scores

    def _scores(self, encoder: Encoder, matrix: Matrix) -> Floats:
        inputs = tree_inputs(encoder, matrix, self.inputs, self.means)
        if self.horizon is None:
            return self._mean(with_setting(inputs, 1) if self.flagged else inputs)
        intervals = range(len(self.horizon.baseline))
        ratios = [self._mean(with_setting(inputs, interval)) for interval in intervals]
        start = 0.0 if self.start is None else self.start.predict(encoder, matrix)
        return self.horizon.risk(np.column_stack(ratios) + start)

    def _mean(self, inputs: Matrix) -> Floats:
        pairs = zip(self.weights, self._loaded, strict=True)
        return sum(
            (weight * trees.predict(inputs) for weight, trees in pairs), np.zeros(len(inputs))
        )

    def to_files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return plain values, and a file for each booster."""
        content = asdict(self)
        boosters = enumerate(content.pop("boosters"), start=1)
        return content, {f"bag-{n:02}.{SUFFIXES[self.learner]}": data for n, data in boosters}

    @classmethod
    def from_files(cls, content: dict[str, Any], files: dict[str, bytes]) -> Self:
        """Rebuild the model from `to_files`."""
        horizon = content["horizon"] and Horizon(**content["horizon"])
        start = content["start"] and CoxModel(**content["start"])
        boosters = tuple(files[name] for name in sorted(files))
        return cls(**{**content, "horizon": horizon, "start": start, "boosters": boosters})


def tree_inputs(
    encoder: Encoder, matrix: Matrix, inputs: Inputs, means: list[list[float]]
) -> Matrix:
    """Return the matrix with its categories in the form that a member asks for."""
    if inputs == "means":
        return with_level_means(encoder, matrix, means)
    return with_indicators(encoder, matrix)


def with_setting(inputs: Matrix, setting: Integers | int) -> Matrix:
    """Append a task's `setting` as the last column."""
    joined = np.empty((len(inputs), inputs.shape[1] + 1), dtype=np.float32)
    joined[:, :-1], joined[:, -1] = inputs, setting
    return joined
