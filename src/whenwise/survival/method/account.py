"""Say what really ran: each member's score and weight, and sentences for a methods paragraph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whenwise.survival.cohort import Cohort
from whenwise.survival.method.blend import Blend
from whenwise.survival.method.crossfitting import Crossfit
from whenwise.survival.method.member import Member, Output, Pool
from whenwise.survival.method.recipes import Recipe
from whenwise.survival.method.targets import early_events, tipping_point
from whenwise.survival.metrics import Concordance

_LIBRARIES = {
    "cox": (),
    "lightgbm": ("LightGBM",),
    "xgboost": ("XGBoost",),
    "catboost": ("CatBoost",),
    "tabm": ("torch", "tabm"),
    "mlp": ("torch",),
    "odst": ("torch",),
}


@dataclass(frozen=True)
class MemberScore:
    """One output of a member.

    Attributes:
        concordance: Harrell's C out of fold. In pool B it is taken among the early events alone.
        weight: Its share of the blend; 0 if it was not chosen.
    """

    name: str
    pool: Pool
    description: str
    concordance: float
    weight: float


@dataclass(frozen=True)
class Method:
    """Sentences on the members, the blend and the curves; what needs attention; what was used."""

    paragraph: str
    notes: tuple[str, ...]
    libraries: tuple[str, ...]


def score_members(
    members: Sequence[Crossfit], outputs: Sequence[Output], blend: Blend, cohort: Cohort
) -> tuple[MemberScore, ...]:
    """Score every output that competed for the blend."""
    early = early_events(cohort.time, cohort.event)[0]
    overall = Concordance(cohort.time, cohort.event)
    among_early = Concordance(cohort.time[early], cohort.event[early])
    return tuple(
        MemberScore(
            output.name,
            output.pool,
            fitted.member.description,
            among_early(score[early]) if output.pool == "B" else overall(score),
            blend.shares.get(output.name, 0.0),
        )
        for fitted in members
        for output, score in zip(fitted.member.outputs, fitted.scores.values(), strict=True)
        if output in outputs
    )


def describe_method(
    planned: Sequence[Member],
    members: Sequence[Crossfit],
    blend: Blend,
    cohort: Cohort,
    recipe: Recipe | None,
) -> Method:
    """Put the training into words."""
    shares = [(sum(blend.shares.get(name, 0) for name in m.scores), m.member) for m in members]
    chosen = [
        f"{member.description} ({share:.0%})"
        for share, member in sorted(shares, key=lambda pair: -pair[0])
        if share
    ]
    sentences = [
        "HLA match sums were recounted from the single loci, and ages were rounded."
        if recipe
        else "",
        f"Of {len(members)} candidate models fitted in each fold, greedy selection on out-of-fold "
        f"concordance, shrunk towards fixed prior weights, kept: {'; '.join(chosen)}.",
        _split_sentence(blend, cohort),
        "Survival curves come from a piecewise hazard model that is monotone in the blended risk, "
        "fitted to out-of-fold risks.",
        "For the reported scores, the selection and the curves were repeated without the fold "
        "that they then predicted.",
        "New patients are scored by the mean of the folds' models.",
    ]
    libraries = dict.fromkeys(name for m in members for name in _LIBRARIES[m.member.learner])
    return Method(" ".join(filter(None, sentences)), _notes(planned, members), tuple(libraries))


def _split_sentence(blend: Blend, cohort: Cohort) -> str:
    if blend.split is None:
        return ""
    split = tipping_point(cohort.time, cohort.event)
    when = "at all" if np.isinf(split) else f"by a tipping point (about time {split:.5g})"
    return (
        f"Models of whether the event came {when} (A) and of how early it came (B) were combined "
        f"as a·b − (1 − a)·{blend.split.losses:.3f}, with their logits multiplied by "
        f"{blend.split.factor:g} and that of A moved {blend.split.push:g} further from zero."
    )


def _notes(planned: Sequence[Member], members: Sequence[Crossfit]) -> tuple[str, ...]:
    left_out, hurried = len(planned) - len(members), sum(member.hurried for member in members)
    if not left_out and not hurried:
        return ()
    return (
        f"The time limit left out {left_out} of {len(planned)} candidate models and shortened "
        f"{hurried}. A longer --time-limit may give a better model.",
    )
