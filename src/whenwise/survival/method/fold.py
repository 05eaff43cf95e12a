"""One fold's training rows, in the form that every learner takes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whenwise.core.folds import assign_folds
from whenwise.survival.cohort import Cohort, Flags, Floats, Integers
from whenwise.survival.method.encode import Encoder, Matrix

VALIDATION_EVENTS = 400  # enough to tell when to stop; more would only be lost to training
VALIDATION_PARTS = (5, 20)  # from a fifth to a twentieth of the rows


@dataclass(frozen=True, repr=False)
class Training:
    """Encoded rows in random order, so that the first of them are a fair sample."""

    encoder: Encoder
    matrix: Matrix
    time: Floats
    event: Flags
    cluster: Integers
    subgroup: Integers
    seed: int

    @classmethod
    def of(cls, cohort: Cohort, encoder: Encoder, rows: Integers, seed: int) -> Self:
        """Shuffle and encode some rows of a cohort, among which is an event."""
        rows = np.random.default_rng(seed).permutation(rows)
        # An event comes first, so that every sample has one.
        rows = np.roll(rows, -int(np.argmax(cohort.event[rows])))
        cluster = rows if cohort.cluster is None else cohort.cluster[rows]
        subgroup = np.zeros_like(rows) if cohort.subgroup is None else cohort.subgroup[rows]
        matrix = encoder.transform(cohort.features[rows])
        return cls(encoder, matrix, cohort.time[rows], cohort.event[rows], cluster, subgroup, seed)

    def take(self, rows: Flags | slice) -> Self:
        """Return some of the rows."""
        names = ("matrix", "time", "event", "cluster", "subgroup")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def head(self, count: int) -> Self:
        """Return a sample of at most `count` rows."""
        return self.take(slice(count))

    def validation_parts(self) -> Integers:
        """Split the rows into parts, any of which can be held out to stop on."""
        parts = int(np.clip(self.event.sum() // VALIDATION_EVENTS, *VALIDATION_PARTS))
        enough = len(np.unique(self.cluster)) >= parts
        groups = self.cluster if enough else np.arange(len(self.time))
        return assign_folds(groups, parts, self.seed, strata=self.event)
