"""One risk from a hazard that changes between the intervals of follow-up."""

from dataclasses import dataclass

import numpy as np

from whenwise.survival.cohort import Floats


@dataclass(frozen=True)
class Horizon:
    """The intervals of a piecewise hazard.

    Attributes:
        baseline: The cumulative hazard that an average patient gathers in each interval.
        weights: How much the chance of an event by each interval's end counts. They sum to 1.
    """

    baseline: list[float]
    weights: list[float]

    def risk(self, log_ratios: Floats) -> Floats:
        """Reduce log hazard ratios, patients by intervals, to one number on the same scale."""
        gathered = np.cumsum(np.exp(np.clip(log_ratios, -20, 20)) * self.baseline, axis=1)
        free = (np.exp(-np.minimum(gathered, 500)) * self.weights).sum(axis=1)
        risk: Floats = np.log(np.maximum(-np.log(free), 1e-12))
        return risk
