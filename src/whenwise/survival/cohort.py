"""The checked form of a patient table, which everything after reading works on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]


@dataclass(frozen=True, repr=False)
class Cohort:
    """Patients with their follow-up, one row each.

    Attributes:
        features: Float64 columns are numbers and String columns are categories. Gaps are null,
            never NaN, and no number is infinite.
        time: Follow-up, finite and not negative.
        event: True where follow-up ended in the event, False where it was censored.
        subgroup: For each row, an index into `subgroup_names`.
        cluster: Codes from 0. Rows that share a code must stay in one fold.
    """

    features: pl.DataFrame
    time: Floats
    event: Flags
    subgroup: Integers | None = None
    subgroup_names: tuple[str, ...] = ()
    cluster: Integers | None = None

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Integers) -> Self:
        """Return the cohort of the given row numbers."""
        return replace(
            self,
            features=self.features[rows],
            time=self.time[rows],
            event=self.event[rows],
            subgroup=None if self.subgroup is None else self.subgroup[rows],
            cluster=None if self.cluster is None else self.cluster[rows],
        )
