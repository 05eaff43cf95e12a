"""A trained behaviour model, as it is saved, passed on and used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from whenwise.behavior.method.classifier import Classifier
from whenwise.behavior.outputs.summary import BIN_S
from whenwise.behavior.reading.inputs import Videos
from whenwise.behavior.reading.study import ReadOptions
from whenwise.core.errors import listing
from whenwise.core.files import PathLike
from whenwise.core.output import publish
from whenwise.core.store import open_model, save_model
from whenwise.core.tables import TableSource

if TYPE_CHECKING:
    from whenwise.behavior.prediction import Prediction

JOB = "behavior"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A classifier, with how its training poses were read and how well it did in training.

    Attributes:
        rare_acts: The acts that had too few bouts to learn, with their counts.
        f1: Each act's F1 on held-out videos.
        passive_roles: The animals that were not watched for an act; see `roles`.
    """

    classifier: Classifier
    rare_acts: Mapping[str, int]
    f1: Mapping[str, float]
    passive_roles: Sequence[str]
    min_confidence: float
    max_gap_s: float
    seed: int

    @property
    def actions(self) -> tuple[str, ...]:
        """The acts that it can find."""
        return self.classifier.acts

    def reading(self, options: ReadOptions) -> ReadOptions:
        """Read files as those of its training were read, and spell acts as it does."""
        tracked = options.with_tracking(self.min_confidence, self.max_gap_s)
        return replace(tracked, actions=self.actions)

    def predict(
        self,
        inputs: Videos,
        *,
        fps: float | None = None,
        bin_s: float = BIN_S,
        metadata: TableSource | None = None,
        names: TableSource | None = None,
        jobs: int | None = None,
    ) -> Prediction:
        """Find the bouts in each video. `behavior.predict` takes this model, and more options."""
        from whenwise.behavior.prediction import predict  # which imports this module

        return predict(
            inputs, model=self, fps=fps, bin_s=bin_s, metadata=metadata, names=names, jobs=jobs
        )

    def save(self, folder: PathLike, overwrite: bool = False) -> Path:
        """Write a folder that `load` and `--model` take."""
        return publish(folder, self.write, overwrite)

    def write(self, folder: Path) -> None:
        """Write the model's files into a staging folder."""
        classifier, files = self.classifier.to_files()
        content = {
            "classifier": classifier,
            "rare_acts": self.rare_acts,
            "f1": self.f1,
            "passive_roles": self.passive_roles,
            "min_confidence": self.min_confidence,
            "max_gap_s": self.max_gap_s,
        }
        inputs = {
            "parts": self.classifier.parts,
            "positions": "x and y in pixels, at any scale",
            "frame_rate": "frames per second; any, but it must be given",
        }
        save_model(folder, JOB, content, files, self.seed, inputs)

    def __repr__(self) -> str:
        return f"<behaviour model for {listing(self.actions)}>"


def load(folder: PathLike) -> Model:
    """Open the folder that `train` wrote, or its `model/`."""
    saved = open_model(folder, JOB)
    content = saved.content
    return Model(
        Classifier.from_files(content["classifier"], saved.files),
        content["rare_acts"],
        content["f1"],
        content["passive_roles"],
        content["min_confidence"],
        content["max_gap_s"],
        saved.seed,
    )


def as_model(model: Model | PathLike) -> Model:
    """Take a model as it is, or load it from its folder."""
    return model if isinstance(model, Model) else load(model)
