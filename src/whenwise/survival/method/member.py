"""What a member of the ensemble is: a learner, its settings, and the target it is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from whenwise.survival.cohort import Floats
from whenwise.survival.method.encode import Encoder, Matrix

Learner = Literal["cox", "lightgbm", "xgboost", "catboost", "tabm", "mlp", "odst"]
Pool = Literal["direct", "A", "B"]
Inputs = Literal["indicators", "means"]
Kind = Literal[
    "cox",
    "hazard",
    "cox-hazard",
    "nelson-aalen",
    "searched",
    "pairs",
    "heads",
    "early",
    "event",
    "early-rank",
    "event-rank",
    "padded-rank",
    "joint-rank",
]

NETWORKS = ("tabm", "mlp", "odst")
# The pool of each of a member's outputs, and the target in words.
_KINDS: dict[Kind, tuple[tuple[Pool, ...], str]] = {
    "cox": (("direct",), "the Cox partial likelihood"),
    "hazard": (("direct",), "a piecewise-constant hazard"),
    "cox-hazard": (("direct",), "a piecewise-constant hazard, starting from the spline Cox model"),
    "nelson-aalen": (("direct",), "a Nelson-Aalen target"),
    "searched": (("direct",), "Nelson-Aalen targets from a search within each fold"),
    "pairs": (("direct",), "a pairwise ranking loss"),
    "heads": (("direct", "A", "B"), "a piecewise-constant hazard and the A and B targets at once"),
    "early": (("A",), "an event by the tipping point"),
    "event": (("A",), "the event flag"),
    "early-rank": (("B",), "the rank of the events before the tipping point"),
    "event-rank": (("B",), "the rank of all events"),
    "padded-rank": (("B",), "the rank of early events, with the other rows at weight zero"),
    "joint-rank": (("B",), "the ranks of events and of censorings, told apart by a flag"),
}
_LEARNERS: dict[Learner, str] = {
    "cox": "penalised regression",
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
    "tabm": "TabM",
    "mlp": "a multilayer perceptron",
    "odst": "a network of oblivious decision trees",
}


@dataclass(frozen=True)
class Target:
    """How the outcome is put to a learner. The numbers apply to censored rows alone."""

    kind: Kind
    shift: float = 0.0
    multiplier: float = 1.0
    weight: float = 1.0


@dataclass(frozen=True)
class Output:
    """One column of a member's scores, and the pool that it competes in.

    Attributes:
        squashed: Whether it goes through expit before blending, as Cox-loss boosting does,
            whose tails are the least reliable.
    """

    name: str
    pool: Pool
    squashed: bool
    prior: float


@dataclass(frozen=True)
class Member:
    """One model to be fitted in every fold.

    Attributes:
        settings: The learner's own settings.
        rounds: The most rounds of boosting, or a network's epochs.
        inputs: How trees see categories: as codes and indicators, or as mean targets.
        bags: How many fits are averaged, each stopped early on other rows.
        prior: Its weight in its pool before any score is seen, relative to the others.
    """

    name: str
    learner: Learner
    target: Target
    settings: Mapping[str, Any] = field(default_factory=dict)
    rounds: int = 0
    inputs: Inputs = "indicators"
    bags: int = 1
    prior: float = 0.0

    @property
    def outputs(self) -> tuple[Output, ...]:
        """What it predicts. The second and third are named after their pools."""
        pools = _KINDS[self.target.kind][0]
        squashed = self.target.kind == "cox" and self.learner != "cox"
        first = Output(self.name, pools[0], squashed, self.prior)
        return first, *(
            Output(f"{self.name} {pool}", pool, False, self.prior) for pool in pools[1:]
        )

    @property
    def description(self) -> str:
        """Say what it is in one phrase."""
        words = f"{_LEARNERS[self.learner]} on {_KINDS[self.target.kind][1]}"
        if self.target.kind == "nelson-aalen":
            words += (
                f" (censored rows: shift {self.target.shift:g}, "
                f"multiplier {self.target.multiplier:g}, weight {self.target.weight:g})"
            )
        if self.settings.get("splines"):
            words += ", with cubic splines"
        return words + (", with target encoding" if self.inputs == "means" else "")


class Model(Protocol):
    """A member as fitted in one fold."""

    def predict(self, encoder: Encoder, matrix: Matrix) -> Floats:
        """Return raw scores, rows by outputs."""

    def to_files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return plain values, and the libraries' own files by name."""
