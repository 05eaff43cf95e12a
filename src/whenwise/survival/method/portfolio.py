"""The members that each preset fits, most useful first: a time limit cuts from the end."""

from dataclasses import replace
from typing import Any, cast

from whenwise.core.options import Preset
from whenwise.survival.cohort import Flags
from whenwise.survival.method.member import NETWORKS, Inputs, Kind, Learner, Member, Target

MIN_AB_ROWS = (200, 50)  # events and censored rows, below which A and B cannot be judged
FAST_AB_EVENTS = 10_000  # A and B pay only on large tables, so `fast` tries them only there
SMALL_COHORT, LARGE_COHORT = 5_000, 20_000

_SAMPLED = {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.5, "max_bin": 63}
_SHALLOW = {**_SAMPLED, "learning_rate": 0.08, "num_leaves": 6, "lambda_l2": 10}
# Random thresholds add up to smooth effects, which is what most clinical columns have.
_SMOOTH = {**_SHALLOW, "learning_rate": 0.1, "num_leaves": 8, "extra_trees": True}
_STUMPY = {
    "learning_rate": 0.12,
    "num_leaves": 3,
    "lambda_l2": 10,
    "feature_fraction": 0.2,
    "max_bin": 63,
}
_DEEP = {
    "learning_rate": 0.05,
    "num_leaves": 31,
    "min_data_in_leaf": 10,
    "lambda_l2": 5,
    "feature_fraction": 0.4,
    "max_bin": 127,
}
_XGBOOST = {
    "eta": 0.05,
    "subsample": 0.8,
    "colsample_bynode": 0.5,
    "reg_lambda": 10,
    "max_bin": 128,
}
_CATBOOST = {
    "learning_rate": 0.08,
    "l2_leaf_reg": 5,
    "rsm": 0.3,
    "border_count": 64,
    "bootstrap_type": "No",
}
_ADAM = {
    "batch": 256,
    "learning_rate": 4e-3,
    "weight_decay": 0.2,
    "schedule": "cosine",
    "averaged": 0.25,
}
_MLP = {**_ADAM, "blocks": 2, "width": 128, "dropout": 0.3}
_TABM = {
    **_ADAM,
    "members": 8,
    "blocks": 1,
    "width": 64,
    "dropout": 0.15,
    "learning_rate": 5e-3,
    "weight_decay": 0.1,
    "schedule": "restarts",
}
_ODST = {
    **_ADAM,
    "embedding": 16,
    "width": 112,
    "trees": 56,
    "depth": 6,
    "dropout": 0.05,
    "batch": 512,
    "learning_rate": 6e-3,
    "weight_decay": 0.01,
    "averaged": 0.3,
}
_DAMPED = {"batch": 256, "weight_decay": 0.2, "dropout": 0.1}

# The write-up's Nelson-Aalen targets: two opposites that work as a pair, and one between them.
_TARGETS = {
    "unshifted": Target("nelson-aalen", shift=0.0, multiplier=1.0, weight=0.35),
    "shifted": Target("nelson-aalen", shift=1.0, multiplier=0.1, weight=0.4),
    "between": Target("nelson-aalen", shift=0.7, multiplier=0.6, weight=0.15),
    "joint-rank": Target("joint-rank", weight=0.6),
}


def _trees(
    learner: Learner,
    target: str,
    settings: dict[str, Any],
    rounds: int,
    prior: float = 0,
    inputs: Inputs = "indicators",
) -> Member:
    aim = _TARGETS.get(target) or Target(cast(Kind, target))
    return Member(f"{learner}-{target}", learner, aim, settings, rounds, inputs, prior=prior)


PLAIN_COX = Member("cox", "cox", Target("cox"), {"splines": False})
_SPLINE_COX = Member("cox-splines", "cox", Target("cox"), {"splines": True}, prior=1)
_FAST = (
    PLAIN_COX,
    _SPLINE_COX,
    _trees("lightgbm", "cox-hazard", _SMOOTH | {"learning_rate": 0.25}, 200, prior=2),
    _trees("lightgbm", "shifted", _SMOOTH | {"learning_rate": 0.2}, 200, prior=1),
    _trees("lightgbm", "unshifted", _SMOOTH | {"learning_rate": 0.2}, 200),
    _trees("lightgbm", "between", _SHALLOW | {"learning_rate": 0.2}, 200, inputs="means"),
    _trees("lightgbm", "early", _STUMPY, 600, prior=1),
    _trees("lightgbm", "early-rank", _DEEP | {"learning_rate": 0.1}, 400, prior=1),
)
_DEFAULT = (
    PLAIN_COX,
    _SPLINE_COX,
    _trees("lightgbm", "cox-hazard", _SMOOTH, 800, prior=4),
    _trees("lightgbm", "shifted", _SMOOTH, 800, prior=1),
    _trees("lightgbm", "unshifted", _SMOOTH, 800),
    _trees("lightgbm", "between", _SHALLOW, 800, inputs="means"),
    _trees("lightgbm", "early", _STUMPY, 2000, prior=2),
    _trees("xgboost", "early-rank", _XGBOOST | {"max_depth": 6}, 1500, prior=3),
    Member("mlp", "mlp", Target("heads"), _MLP, 12, bags=2, prior=3),
    _trees("catboost", "event", _CATBOOST | {"depth": 4}, 1500, prior=3),
    Member("tabm", "tabm", Target("heads"), _TABM, 14, prior=3),
    _trees("lightgbm", "hazard", _SHALLOW, 800, prior=2),
    _trees("xgboost", "cox", _XGBOOST | {"max_depth": 3, "min_child_weight": 5}, 800, prior=1),
    _trees("lightgbm", "joint-rank", _DEEP, 1500, prior=3),
)
_BEST_ONLY = (
    Member("odst", "odst", Target("pairs"), _ODST, 8, prior=1),
    _trees("catboost", "early", _CATBOOST | {"depth": 5}, 1500, prior=2),
    Member("odst-heads", "odst", Target("heads"), _ODST | _DAMPED, 8, prior=3),
    Member("mlp-deep", "mlp", Target("heads"), _MLP | {"blocks": 3}, 14, bags=2, prior=3),
    Member("mlp-wide", "mlp", Target("heads"), _MLP | {"width": 256, "dropout": 0.5}, 14, prior=3),
    _trees("xgboost", "event", _XGBOOST | {"max_depth": 3}, 2000, prior=1, inputs="means"),
    _trees("lightgbm", "padded-rank", _DEEP, 1500, prior=2),
    _trees("catboost", "event-rank", _CATBOOST | {"depth": 6}, 1500, prior=1),
    _trees("catboost", "between", _CATBOOST | {"depth": 5}, 1500, prior=1),
    _trees("lightgbm", "searched", _SHALLOW, 800, prior=1),
)


def portfolio(preset: Preset, event: Flags) -> list[Member]:
    """Return the members worth fitting to a cohort with these events. The first is PLAIN_COX."""
    members = {"fast": _FAST, "default": _DEFAULT, "best": _DEFAULT + _BEST_ONLY}[preset]
    split = can_split(event) and (preset != "fast" or event.sum() >= FAST_AB_EVENTS)
    return [
        _sized(member, preset, len(event))
        for member in members
        if split or member.outputs[0].pool == "direct"
    ]


def usual_folds(preset: Preset, rows: int) -> int:
    """Return the number of folds when none is asked for. More folds leave more rows to learn on."""
    if preset == "best":
        return 10
    return 3 if preset == "fast" and rows >= SMALL_COHORT else 5


def can_split(event: Flags) -> bool:
    """Whether there are enough rows of both kinds to learn A and B and to judge them."""
    events, censored = MIN_AB_ROWS
    return bool(event.sum() >= events and (~event).sum() >= censored)


def _sized(member: Member, preset: Preset, rows: int) -> Member:
    """Average more fits where they are noisy and cheap; take longer steps where they are dear."""
    if member.learner in NETWORKS:
        return replace(member, bags=4) if (preset, member.name) == ("best", "mlp") else member
    if rows < SMALL_COHORT and member.prior and member.outputs[0].pool == "direct":
        return replace(member, bags=5 if preset == "best" else 3)
    if rows > LARGE_COHORT and preset != "fast" and member.target.kind.endswith("hazard"):
        settings = {**member.settings, "learning_rate": 2.5 * member.settings["learning_rate"]}
        return replace(member, settings=settings, rounds=int(member.rounds / 2.5))
    return member
