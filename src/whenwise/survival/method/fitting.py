"""Train the ensemble, and predict every training row without sight of its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from whenwise.core.errors import InputError
from whenwise.core.folds import assign_folds, out_of_fold
from whenwise.core.options import NO_DEADLINE, Deadline, Preset
from whenwise.core.run import Run
from whenwise.survival.cohort import Cohort, Flags, Floats, Integers
from whenwise.survival.method.account import MemberScore, Method, describe_method, score_members
from whenwise.survival.method.blend import Blend, Scores
from whenwise.survival.method.crossfitting import Crossfit, Folds, crossfit_members
from whenwise.survival.method.curves import Curves, fit_curves
from whenwise.survival.method.encode import Encoder
from whenwise.survival.method.ensemble import Ensemble, FoldModel
from whenwise.survival.method.member import Output
from whenwise.survival.method.portfolio import PLAIN_COX, can_split, portfolio, usual_folds
from whenwise.survival.method.recipes import Recipe, apply_recipe, hidden_from_networks
from whenwise.survival.method.weighting import choose_blend

MEMBERS_SHARE, WEIGHTING_SHARE = 0.85, 0.6  # of the time that is left when each begins


@dataclass(frozen=True, repr=False)
class OutOfFold:
    """Each fold's predictions, from a blend and curves that were chosen on the other folds."""

    fold: Integers
    risk: Floats
    curves: tuple[Curves, ...]

    def survival(self, times: ArrayLike) -> Floats:
        """Return the chance of being free of the event, as rows by times."""
        parts = [
            curves.survival(self.risk[self.fold == n], times)
            for n, curves in enumerate(self.curves)
        ]
        return out_of_fold(parts, self.fold)


@dataclass(frozen=True, repr=False)
class Fitted(OutOfFold):
    """The ensemble, and what its cross-validation showed.

    Attributes:
        outputs: What the blend was chosen from.
        scores: Their out-of-fold scores.
    """

    ensemble: Ensemble
    members: tuple[MemberScore, ...]
    method: Method
    outputs: tuple[Output, ...]
    scores: Scores

    @property
    def cox_risk(self) -> Floats:
        """The out-of-fold log hazard ratios of a plain, linear Cox model."""
        return self.scores[PLAIN_COX.name]


def fit_ensemble(
    cohort: Cohort,
    *,
    preset: Preset = "default",
    folds: int | None = None,
    seed: int = 0,
    recipe: Recipe | None = None,
    deadline: Deadline = NO_DEADLINE,
    run: Run | None = None,
) -> Fitted:
    """Cross-fit the preset's members, blend them, and calibrate curves on the blend."""
    run = run or Run()
    cohort = replace(cohort, features=apply_recipe(cohort.features, recipe))
    split = make_folds(cohort, folds or usual_folds(preset, len(cohort)), seed, recipe)
    planned = portfolio(preset, cohort.event)
    members = crossfit_members(planned, split, deadline.share(MEMBERS_SHARE), run)
    outputs = tuple(
        output
        for fitted in members
        for output in fitted.member.outputs
        if output.pool == "direct" or can_split(cohort.event)
    )
    scores = {name: score for fitted in members for name, score in fitted.scores.items()}
    limit = deadline.share(WEIGHTING_SHARE)
    blend, curves, honest = blend_out_of_fold(outputs, scores, cohort, split.fold, seed, limit, run)
    return Fitted(
        honest.fold,
        honest.risk,
        honest.curves,
        Ensemble(recipe, _chosen(members, split.encoders, blend), blend, curves),
        score_members(members, outputs, blend, cohort),
        describe_method(planned, members, blend, cohort, recipe),
        outputs,
        scores,
    )


def make_folds(cohort: Cohort, count: int, seed: int, recipe: Recipe | None) -> Folds:
    """Spread events and subgroups evenly over folds that keep each cluster whole."""
    subgroup = np.zeros(len(cohort), np.int64) if cohort.subgroup is None else cohort.subgroup
    groups = np.arange(len(cohort)) if cohort.cluster is None else cohort.cluster
    # Events sort last as one run, so that they spread evenly whatever the subgroups are.
    fold = assign_folds(groups, count, seed, strata=subgroup + cohort.event * (subgroup.max() + 1))
    if len(np.unique(fold[cohort.event])) < 2:
        raise InputError(
            "All events fall in one fold, which leaves none to learn from when it is held out",
            "Give a --cluster column that spreads the events over more clusters, or leave it out",
        )
    hidden = hidden_from_networks(cohort.features.columns, recipe)
    training = (cohort.features.filter(fold != number) for number in np.unique(fold))
    return Folds(cohort, fold, tuple(Encoder.fit(rows, hidden) for rows in training), seed)


def blend_out_of_fold(
    outputs: Sequence[Output],
    scores: Scores,
    cohort: Cohort,
    fold: Integers,
    seed: int,
    deadline: Deadline,
    run: Run,
) -> tuple[Blend, Curves, OutOfFold]:
    """Choose a blend and curves on all rows, and again without each fold to predict that fold.

    The out-of-fold predictions therefore bear the cost of selection and of calibration.
    """
    work = partial(_choose, outputs, scores, cohort.time, cohort.event, fold, seed, deadline)
    everything, *without = run.map(work, [None, *range(fold.max() + 1)], "Blending", threads=True)
    risks = [
        blend.risk({name: scores[name][fold == number] for name in blend.shares})
        for number, (blend, _) in enumerate(without)
    ]
    honest = OutOfFold(fold, out_of_fold(risks, fold), tuple(curves for _, curves in without))
    return *everything, honest


def _choose(
    outputs: Sequence[Output],
    scores: Scores,
    time: Floats,
    event: Flags,
    fold: Integers,
    seed: int,
    deadline: Deadline,
    held_out: int | None,
) -> tuple[Blend, Curves]:
    rows = fold != (-1 if held_out is None else held_out)
    scores, time, event = {o.name: scores[o.name][rows] for o in outputs}, time[rows], event[rows]
    blend = choose_blend(outputs, scores, time, event, seed, deadline)
    return blend, fit_curves(blend.risk(scores), time, event)


def _chosen(
    members: list[Crossfit], encoders: tuple[Encoder, ...], blend: Blend
) -> tuple[FoldModel, ...]:
    kept = [member for member in members if member.scores.keys() & blend.shares.keys()]
    return tuple(
        FoldModel(encoder, tuple(member.fits[number] for member in kept))
        for number, encoder in enumerate(encoders)
    )
