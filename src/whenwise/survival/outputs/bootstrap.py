"""Bootstrap intervals whose cost hardly grows with the cohort.

Patients (or whole clusters) are dealt into blocks, and a replicate gives every block a Poisson
weight. All subgroups share those weights, so their replicates can be combined. A large set of rows
is represented by some of its blocks, and the spread is scaled back to its full size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from whenwise.survival.cohort import Flags, Floats, Integers

REPLICATES = 200
MOST_BLOCKS = 2048
ENOUGH_BLOCKS = 200
ENOUGH_ROWS = 3000
ENOUGH_EVENTS = 600
FEWEST_CLUSTERS = 10  # with fewer, resampling them says next to nothing
MOST_NOISE_SHARE = 2.0  # the jackknife overshoots for trees
COVERAGE = (2.5, 97.5)

Statistic = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Bootstrap:
    """The block of every row, and every block's weight in each replicate."""

    block: Integers
    weights: Floats
    unit: str

    @classmethod
    def draw(cls, rows: int, cluster: Integers | None, seed: int) -> Self:
        """Resample clusters where there are enough of them, and patients otherwise."""
        generator = np.random.default_rng(seed)
        units, unit = np.arange(rows), "patients"
        if cluster is not None and cluster.max() + 1 >= FEWEST_CLUSTERS:
            units, unit = cluster, "clusters"
        block = generator.permutation(int(units.max()) + 1)[units] % MOST_BLOCKS
        weights = generator.poisson(1, (REPLICATES, block.max() + 1)).astype(np.float64)
        return cls(block, weights, unit)

    def deviations(
        self, rows: Integers, event: Flags, statistic_of: Callable[[Integers], Statistic]
    ) -> Floats:
        """How far each replicate's statistics fall from their median, as replicates by statistics.

        `statistic_of(rows)` returns the statistics of those rows as a function of their weights.
        """
        share = max(ENOUGH_ROWS / len(rows), ENOUGH_EVENTS / max(event[rows].sum(), 1))
        blocks = np.unique(self.block[rows])
        sample = rows[
            np.isin(self.block[rows], blocks[: max(ENOUGH_BLOCKS, int(share * len(blocks)))])
        ]
        statistic, block = statistic_of(sample), self.block[sample]
        replicates = np.array([statistic(weight[block]) for weight in self.weights])
        return centred(replicates) * np.sqrt(len(sample) / len(rows))


def crossfit_widening(fold_risks: Floats) -> float:
    """The factor by which cross-validation scatters a concordance more than resampling shows.

    Each outcome counts twice: it is scored, and it shapes the other folds' models. That adds
    variance in proportion to the share of the risks that is fitted noise, which a jackknife over
    the folds' models (`fold_risks` is folds by patients) estimates. It doubles the variance where
    there is nothing to learn, and adds little where the models agree.
    """
    noise = (len(fold_risks) - 1) * fold_risks.var(axis=0).mean()
    total = fold_risks.var(axis=1).mean()
    return float(np.sqrt(1 + min(noise / total, MOST_NOISE_SHARE))) if total > 0 else 1.0


def centred(replicates: Floats) -> Floats:
    """Subtract each column's median; a column with many unknown replicates is all unknown."""
    known = np.isfinite(replicates).mean(axis=0) >= 0.8
    result = np.full_like(replicates, np.nan)
    if known.any():
        result[:, known] = replicates[:, known] - np.nanmedian(replicates[:, known], axis=0)
    return result


def interval(estimate: float, deviations: Floats, low: float, high: float) -> list[float]:
    """The 95% interval around `estimate`, kept between `low` and `high`."""
    known = deviations[np.isfinite(deviations)]
    # Replicates that all agree come from too few patients, and are no sign of certainty.
    if not len(known) or not np.ptp(known):
        return [np.nan, np.nan]
    return np.clip(estimate + np.percentile(known, COVERAGE), low, high).tolist()
