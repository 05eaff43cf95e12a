"""A trained sleep model, as users save it, pass it on and predict with it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from whenwise.core.errors import listing
from whenwise.core.files import PathLike
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.output import publish
from whenwise.core.store import open_model, save_model
from whenwise.sleep.method.detector import Detector
from whenwise.sleep.reading.inputs import Recordings
from whenwise.sleep.series import UNITS

if TYPE_CHECKING:
    from whenwise.sleep.prediction import Prediction

JOB = "sleep"


@dataclass(frozen=True, repr=False)
class Model:
    """Finds sleep as its training labels had it. It holds no ids and no recordings."""

    detector: Detector
    seed: int

    def predict(
        self,
        inputs: Recordings,
        *,
        timezone: str | None = None,
        device_timezone: str | None = None,
        out: PathLike | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
        notation: Notation = AS_WRITTEN,
    ) -> Prediction:
        """Do as ``sleep.predict`` does, with this model."""
        from whenwise.sleep.prediction import predict

        return predict(
            inputs,
            model=self,
            timezone=timezone,
            device_timezone=device_timezone,
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            notation=notation,
        )

    def save(self, folder: PathLike, overwrite: bool = False) -> Path:
        """Write a folder that ``load`` and ``--model`` read."""
        return publish(folder, self.write, overwrite)

    def write(self, folder: Path) -> None:
        """Write the manifest and the members' files into a staging folder."""
        needs = self.detector.inputs
        inputs = {
            "signals": {name: UNITS[name] for name in needs.signals},
            "epoch_s": needs.epoch_s,
        }
        save_model(folder, JOB, *self.detector.to_files(), seed=self.seed, inputs=inputs)

    def __repr__(self) -> str:
        needs = self.detector.inputs
        return f"<sleep model for {listing(needs.signals)} in epochs of up to {needs.epoch_s} s>"


def load(folder: PathLike) -> Model:
    """Open the folder that ``train`` or ``Model.save`` wrote."""
    saved = open_model(folder, JOB)
    return Model(Detector.from_files(saved.content, saved.files), saved.seed)
