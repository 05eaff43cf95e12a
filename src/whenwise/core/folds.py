"""Folds that never split a group, and cross-fitting over them."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from whenwise.core.run import Run

Fit = TypeVar("Fit")


def assign_folds(
    groups: ArrayLike, n_folds: int, seed: int, strata: ArrayLike | None = None
) -> np.ndarray:
    """A fold from 0 for each row, keeping the rows of a group together.

    Folds are near in size, and each stratum (a group's is that of its first row) is spread over
    them. With fewer groups than `n_folds` there are as many folds as groups.
    """
    _, first_row, group_of_row, sizes = np.unique(
        np.asarray(groups), return_index=True, return_inverse=True, return_counts=True
    )
    stratum = np.zeros(len(sizes), int)
    if strata is not None:
        stratum = np.unique(np.asarray(strata)[first_row], return_inverse=True)[1]
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = np.lexsort((shuffled, -sizes, stratum))
    n_folds = min(n_folds, len(sizes))
    fold_of_group = np.empty(len(sizes), np.int64)
    if sizes.min() == sizes.max():
        fold_of_group[order] = np.arange(len(order)) % n_folds
    else:
        fold_of_group[order] = _fill_lightest(sizes[order], stratum[order], n_folds)
    return fold_of_group[group_of_row]


def _fill_lightest(sizes: np.ndarray, strata: np.ndarray, n_folds: int) -> list[int]:
    """Put each group where its stratum is scarcest, and among such folds in the smallest."""
    totals = [0] * n_folds
    within: dict[int, list[int]] = {}
    chosen = []
    for size, stratum in zip(sizes.tolist(), strata.tolist(), strict=True):
        loads = within.setdefault(stratum, [0] * n_folds)
        *_, fold = min(zip(loads, totals, range(n_folds), strict=True))
        loads[fold] += size
        totals[fold] += size
        chosen.append(fold)
    return chosen


def crossfit(
    fit: Callable[[np.ndarray, np.ndarray], Fit],
    folds: np.ndarray,
    run: Run,
    label: str,
    threads: bool = False,
) -> list[Fit]:
    """Call `fit(training_rows, held_out_rows)` once for each fold, in fold order."""
    return run.map(partial(_fit_fold, fit, folds), np.unique(folds).tolist(), label, threads)


def _fit_fold(fit: Callable[[np.ndarray, np.ndarray], Fit], folds: np.ndarray, fold: int) -> Fit:
    return fit(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))


def out_of_fold(held_out: list[np.ndarray], folds: np.ndarray) -> np.ndarray:
    """Put each fold's predictions for its held-out rows back in the order of the rows."""
    stacked = np.concatenate(held_out)
    pooled = np.empty_like(stacked)
    pooled[np.argsort(folds, kind="stable")] = stacked
    return pooled
