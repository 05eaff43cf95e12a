"""The members that each preset trains."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from whenwise.core.options import Preset

TREES = "trees"


@dataclass(frozen=True)
class TreeRecipe:
    """Boosted trees, one set for each act.

    Attributes:
        rows: The most frames that one fit samples.
        flips: How many of the flipped views are averaged in prediction.
    """

    rounds: int
    learning_rate: float
    rows: int
    flips: int
    name: str = TREES
    voters: int = 1


@dataclass(frozen=True)
class NetworkRecipe:
    """One variant of the two networks.

    Attributes:
        arena: Whether it also reads where in the arena the animals are, and which way they face.
        trunk_only: Whether it leaves out the tail and the walls, so that it errs in other places.
        input_dropout: The share of features hidden in each training window.
        voters: How many are trained on all the data, each from its own seed.
    """

    name: str
    kind: Literal["cnn", "lstm"]
    width: int = 48
    arena: bool = False
    trunk_only: bool = False
    input_dropout: float = 0.1
    voters: int = 2


@dataclass(frozen=True)
class Plan:
    """What a preset trains, with its networks in the order in which a time limit keeps them."""

    folds: int
    trees: TreeRecipe
    networks: tuple[NetworkRecipe, ...] = ()


_CNN = NetworkRecipe("cnn", "cnn")
_LSTM = NetworkRecipe("lstm", "lstm", trunk_only=True, input_dropout=0.25)
_VARIANTS = (
    NetworkRecipe("wide_cnn", "cnn", width=96, input_dropout=0.2),
    NetworkRecipe("wide_lstm", "lstm", width=96, input_dropout=0.25),
    NetworkRecipe("arena_cnn", "cnn", arena=True),
    NetworkRecipe("arena_lstm", "lstm", arena=True, input_dropout=0.25),
)

PLANS: dict[Preset, Plan] = {
    "fast": Plan(3, TreeRecipe(rounds=50, learning_rate=0.15, rows=16_000, flips=1)),
    "default": Plan(
        4, TreeRecipe(rounds=150, learning_rate=0.07, rows=50_000, flips=2), (_CNN, _LSTM)
    ),
    "best": Plan(
        5,
        TreeRecipe(rounds=300, learning_rate=0.04, rows=120_000, flips=2),
        (_CNN, _LSTM, *_VARIANTS),
    ),
}
