"""A fitted Cox regression, and the terms that it makes of the columns."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from whenwise.survival.cohort import Floats, Integers
from whenwise.survival.method.encode import Column, Encoder, Matrix, one_hot

MAX_LEVELS = 64  # rarer levels have no term
SPLINE_CENTRES = np.linspace(-3, 3, 6)  # on the normal scale
SPLINE_KNOTS = 6  # a number with fewer distinct quantiles gets no spline
MAX_LOG_RATIO = 15.0
BLOCK_ROWS = 5_000
LINE, CURVE, LEVELS, GAP = range(4)  # the kinds of term


@dataclass(frozen=True)
class CoxModel:
    """The coefficients of the terms of the `used` columns."""

    splines: bool
    used: list[int]
    coefficients: list[float]
    intercept: float = 0.0

    def predict(self, encoder: Encoder, matrix: Matrix) -> Floats:
        """Return the log hazard ratio to the average training patient, as one column."""
        scores = np.zeros((len(matrix), 1))
        for start in range(0, len(matrix), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            design = design_matrix(encoder, matrix[rows], self.used, self.splines)[0]
            # Unlike a matrix product, this gives equal rows exactly equal scores.
            scores[rows, 0] = (design * self.coefficients).sum(axis=1)
        return np.clip(scores + self.intercept, -MAX_LOG_RATIO, MAX_LOG_RATIO)

    def to_files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return the model as plain values. It has no files."""
        return asdict(self), {}


def _terms(column: Column, cells: Matrix, splines: bool) -> list[tuple[int, Floats | Matrix]]:
    """Return a column's blocks of terms, each with its kind."""
    if column.levels is not None:
        return [(LEVELS, one_hot(column.codes(cells), min(column.n_codes, MAX_LEVELS)))]
    blocks: list[tuple[int, Floats | Matrix]] = []
    if len(column.knots) > 1:
        score = column.normal_score(cells)
        clipped = np.interp(score, column.scores, column.knots)
        line = (clipped - column.knots[0]) / (column.knots[-1] - column.knots[0])
        if splines and len(column.knots) >= SPLINE_KNOTS:
            blocks += [(LINE, np.column_stack([line, score])), (CURVE, _cubic_splines(score))]
        else:
            blocks.append((LINE, line[:, None]))
    if column.has_gaps:
        blocks.append((GAP, np.isnan(cells)[:, None].astype(np.float32)))
    return blocks


def _cubic_splines(score: Floats) -> Floats:
    distance = np.abs(score[:, None] - SPLINE_CENTRES) / (SPLINE_CENTRES[1] - SPLINE_CENTRES[0])
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 4


def design_matrix(
    encoder: Encoder, matrix: Matrix, used: list[int], splines: bool
) -> tuple[Floats, Integers, Integers]:
    """Return the terms, the block that each term is in, and the kind of each block."""
    blocks = [term for i in used for term in _terms(encoder.columns[i], matrix[:, i], splines)]
    design = np.hstack([np.empty((len(matrix), 0)), *(terms for _, terms in blocks)])
    widths = np.array([terms.shape[1] for _, terms in blocks], dtype=np.int64)
    kinds = np.array([kind for kind, _ in blocks], dtype=np.int64)
    return np.ascontiguousarray(design), np.repeat(np.arange(len(blocks)), widths), kinds
