"""Rows as every boosting library takes them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Examples with their targets; `offset` is a known part of the score."""

    features: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
