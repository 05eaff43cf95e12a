"""Fit every member in every fold, within a deadline, and collect the out-of-fold scores."""

import math
import sys
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

import numpy as np

from whenwise.core.folds import out_of_fold
from whenwise.core.options import Deadline
from whenwise.core.run import Run
from whenwise.survival.cohort import Cohort, Floats, Integers
from whenwise.survival.method.boosting import fit_trees
from whenwise.survival.method.cox_training import fit_cox
from whenwise.survival.method.encode import Encoder
from whenwise.survival.method.ensemble import FittedMember
from whenwise.survival.method.fold import Training
from whenwise.survival.method.member import NETWORKS, Member, Model
from whenwise.survival.method.search import fit_searched

CENTRING_ROWS = 1000
SEEDS_PER_FOLD = 100
FITTING_SHARE = 0.6  # of a task's time; the rest is for predicting the held-out rows
IMPORT_SECONDS = 2.5  # a library is not loaded with less time than this left
# CatBoost and PyTorch keep state for the whole process, so their fits cannot share one.
THREAD_SAFE = ("cox", "lightgbm", "xgboost")


@dataclass(frozen=True)
class Crossfit:
    """A member in all folds.

    Attributes:
        scores: Its outputs by name, each row's from the fold that held the row out.
        hurried: Whether the deadline shortened any of the fits.
    """

    member: Member
    fits: tuple[FittedMember, ...]
    scores: dict[str, Floats]
    hurried: bool


@dataclass(frozen=True, repr=False)
class Folds:
    """A cohort, each row's fold, and the encoder of each fold's training rows."""

    cohort: Cohort
    fold: Integers
    encoders: tuple[Encoder, ...]
    seed: int

    def training(self, number: int) -> Training:
        """Return the rows outside a fold."""
        rows = np.flatnonzero(self.fold != number)
        seed = self.seed + SEEDS_PER_FOLD * number
        return Training.of(self.cohort, self.encoders[number], rows, seed)


@dataclass(frozen=True)
class _Fit:
    fitted: FittedMember
    held_out: dict[str, Floats]
    hurried: bool


def crossfit_members(
    members: list[Member], folds: Folds, deadline: Deadline, run: Run
) -> list[Crossfit]:
    """Return the members that were fitted in every fold. The first always is."""
    numbers = range(len(folds.encoders))
    finished: list[Crossfit] = []
    for threads, stage in _stages(members):
        if finished and deadline.remaining < (0 if threads else 2 * IMPORT_SECONDS):
            continue
        device = run.device if any(member.learner in NETWORKS for member in stage) else "cpu"
        at_once = run.jobs if deadline.limited else 1
        work = partial(_fit_fold, folds, members[0].name, device, deadline, at_once)
        tasks = [(member, number) for member in stage for number in numbers]
        outcomes = iter(run.map(work, tasks, "Fitting members", threads=threads))
        for member in stage:
            fits = [fit for fit in [next(outcomes) for _ in numbers] if fit is not None]
            if len(fits) == len(numbers):
                finished.append(_collect(member, fits, folds.fold))
    return finished


def _stages(members: list[Member]) -> list[tuple[bool, list[Member]]]:
    """Put the leading members that can run in threads first: they need no worker to start."""
    leading = list(takewhile(lambda member: member.learner in THREAD_SAFE, members))
    rest = members[len(leading) :]
    return [(threads, stage) for threads, stage in ((True, leading), (False, rest)) if stage]


def _collect(member: Member, fits: list[_Fit], fold: Integers) -> Crossfit:
    names = [output.name for output in member.outputs]
    scores = {name: out_of_fold([fit.held_out[name] for fit in fits], fold) for name in names}
    hurried = any(fit.hurried for fit in fits)
    return Crossfit(member, tuple(fit.fitted for fit in fits), scores, hurried)


def _fit_fold(
    folds: Folds,
    required: str,
    device: str,
    deadline: Deadline,
    jobs: int,
    task: tuple[Member, int],
) -> _Fit | None:
    member, number = task
    if member.name != required and deadline.remaining <= _loading_seconds(member):
        return None
    waves = math.ceil((len(folds.encoders) - number) / jobs)
    limit = deadline.share(FITTING_SHARE / waves)
    training = folds.training(number)
    model = fit_model(member, training, device, limit)
    hurried = limit.passed
    fitted = FittedMember(member.name, member.learner, model, _centres(member, model, training))
    held_out = folds.cohort.features[np.flatnonzero(folds.fold == number)]
    return _Fit(
        fitted, fitted.scores(training.encoder, training.encoder.transform(held_out)), hurried
    )


def _loading_seconds(member: Member) -> float:
    module = "torch" if member.learner in NETWORKS else member.learner
    return 0.0 if module == "cox" or module in sys.modules else IMPORT_SECONDS


def fit_model(member: Member, training: Training, device: str, deadline: Deadline) -> Model:
    """Fit one member to one fold's training rows."""
    if member.learner == "cox":
        return fit_cox(training, member.settings["splines"], deadline)
    if member.learner in NETWORKS:
        from whenwise.survival.method.network_training import fit_networks

        return fit_networks(member, training, device, deadline)
    fit = fit_searched if member.target.kind == "searched" else fit_trees
    return fit(member, training, deadline)


def _centres(member: Member, model: Model, training: Training) -> dict[str, float]:
    """Centre a direct score on the training rows. A and B are logits, whose zero has a meaning."""
    centres = dict.fromkeys((output.name for output in member.outputs), 0.0)
    if member.outputs[0].pool == "direct":
        scores = model.predict(training.encoder, training.matrix[:CENTRING_ROWS])
        centres[member.name] = float(scores[:, 0].mean())
    return centres
