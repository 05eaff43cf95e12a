"""The trained model: the chosen members of every fold, their blend, and the survival curves.

Nothing here imports a learning library until a chosen member needs it.
"""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whenwise.survival.cohort import Floats
from whenwise.survival.method.blend import Blend, Split
from whenwise.survival.method.cox import CoxModel
from whenwise.survival.method.curves import Curves
from whenwise.survival.method.encode import Encoder, Matrix
from whenwise.survival.method.member import NETWORKS, Model
from whenwise.survival.method.networks import Networks
from whenwise.survival.method.recipes import Recipe, apply_recipe
from whenwise.survival.method.trees import Trees

BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class FittedMember:
    """A member as fitted in one fold.

    Attributes:
        centres: By name, what is subtracted from each output, so that the folds agree on zero.
    """

    name: str
    learner: str
    model: Model
    centres: dict[str, float]

    def scores(self, encoder: Encoder, matrix: Matrix) -> dict[str, Floats]:
        """Return each output by name."""
        columns = zip(self.centres.items(), self.model.predict(encoder, matrix).T, strict=True)
        return {name: column - centre for (name, centre), column in columns}


@dataclass(frozen=True)
class FoldModel:
    """The encoder and the members that were learned from one fold's training rows."""

    encoder: Encoder
    members: tuple[FittedMember, ...]

    def scores(self, features: pl.DataFrame) -> dict[str, Floats]:
        """Return every member's outputs by name."""
        matrix = self.encoder.transform(features)
        each = (member.scores(self.encoder, matrix) for member in self.members)
        return {name: column for scores in each for name, column in scores.items()}


@dataclass(frozen=True, repr=False)
class Ensemble:
    """Predicts with the mean of the folds' models, so every training row has a say."""

    recipe: Recipe | None
    folds: tuple[FoldModel, ...]
    blend: Blend
    curves: Curves

    @property
    def grid(self) -> Floats:
        """The times, from 0, on which the curves are defined."""
        return self.curves.grid

    def risk(self, features: pl.DataFrame, folds: int | None = None) -> Floats:
        """Return risks in standard deviations from the average training patient.

        `folds` limits the mean to that many folds' models, for a quicker and rougher answer.
        """
        risks = [np.empty(0)]
        for block in apply_recipe(features, self.recipe).iter_slices(BLOCK_ROWS):
            each = [fold.scores(block) for fold in self.folds[:folds]]
            means = {
                name: np.mean([one[name] for one in each], axis=0) for name in self.blend.shares
            }
            risks.append(self.blend.risk(means))
        return np.concatenate(risks)

    def survival(self, risk: ArrayLike, times: ArrayLike) -> Floats:
        """Return the chance of being free of the event, as risks by times."""
        return self.curves.survival(risk, times)

    def median_time(self, risk: ArrayLike) -> Floats:
        """Return when each risk's curve falls to a half; NaN if not within follow-up."""
        return self.curves.median_time(risk)

    def to_files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return the content of a manifest, and the libraries' own files by path."""
        files: dict[str, bytes] = {}
        folds = []
        for number, fold in enumerate(self.folds, start=1):
            members = []
            for member in fold.members:
                content, own = member.model.to_files()
                folder = f"fold-{number}/{member.name}"
                files |= {f"{folder}/{name}": data for name, data in own.items()}
                members.append(
                    {**vars(member), "model": content, "files": {n: f"{folder}/{n}" for n in own}}
                )
            folds.append({"columns": fold.encoder.to_json(), "members": members})
        content = {
            "recipe": self.recipe,
            "blend": asdict(self.blend),
            "curves": self.curves.to_json(),
        }
        return {**content, "folds": folds}, files

    @classmethod
    def from_files(cls, content: dict[str, Any], files: dict[str, bytes]) -> Self:
        """Rebuild an ensemble from `to_files`."""
        folds = tuple(
            FoldModel(
                Encoder.from_json(fold["columns"]),
                tuple(_load_member(member, files) for member in fold["members"]),
            )
            for fold in content["folds"]
        )
        split = content["blend"]["split"]
        blend = Blend(**{**content["blend"], "split": split and Split(**split)})
        return cls(content["recipe"], folds, blend, Curves.from_json(content["curves"]))


def _load_member(content: dict[str, Any], files: dict[str, bytes]) -> FittedMember:
    own = {name: files[path] for name, path in content["files"].items()}
    model: Model
    if content["learner"] == "cox":
        model = CoxModel(**content["model"])
    elif content["learner"] in NETWORKS:
        model = Networks.from_files(content["model"], own)
    else:
        model = Trees.from_files(content["model"], own)
    return FittedMember(content["name"], content["learner"], model, content["centres"])
