"""All that `predict` does with one video. What comes back is small, however long the video."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whenwise.behavior import spans
from whenwise.behavior.dataset import HeldPoses, Video
from whenwise.behavior.method.classifier import Detected
from whenwise.behavior.model import Model
from whenwise.behavior.outputs.player import sketch
from whenwise.behavior.outputs.review import DOUBT_SCHEMA, doubtful_stretches
from whenwise.behavior.outputs.roles import without_passive
from whenwise.behavior.outputs.summary import BINNED_SCHEMA, measure
from whenwise.behavior.outputs.video_files import PROBABILITIES, SKELETONS, as_parquet
from whenwise.behavior.reading.quality import Quality, assess
from whenwise.core.errors import Failure, attempt

DECIMALS = 3  # of a probability; more would only make the file several times larger


@dataclass(frozen=True, eq=False)
class Findings:
    """One video's rows of each table, and its own files by kind. `video` has no poses."""

    video: Video
    bouts: pl.DataFrame
    totals: pl.DataFrame
    bins: pl.DataFrame
    doubts: pl.DataFrame
    quality: Quality
    distance: float
    far: bool
    trained_on: bool
    notes: list[str]
    files: dict[str, bytes]


def examine(model: Model, bin_s: float, device: str, video: Video) -> Findings | Failure:
    """Predict one video, so that whatever goes wrong with it spares the others."""
    source = video.path or video.video_id
    return attempt(lambda one: _examine(model, bin_s, device, one), video, source)


def _examine(model: Model, bin_s: float, device: str, video: Video) -> Findings:
    video = replace(video, source=HeldPoses(video.raw_poses()))  # a large file is read only once
    quality, skeletons = assess(video), as_parquet(sketch(video))
    asked, notes = without_passive(video, model.classifier, model.passive_roles)
    detected = model.classifier.predict(asked, device)
    video = replace(video, source=None, directed=video.directed and detected.directed)
    doubts = [
        doubtful_stretches(video, act, probability, detected.thresholds[act.action])
        for act, probability in detected.probabilities.items()
    ]
    return Findings(
        video,
        detected.bouts,
        _measures(video, detected, None).drop("bin_start_s", "bin_stop_s"),
        _measures(video, detected, bin_s),
        pl.concat([pl.DataFrame(schema=DOUBT_SCHEMA), *doubts]),
        quality,
        detected.distance,
        detected.far,
        detected.trained_on,
        [*detected.notes, *notes, *quality.warnings()],
        {PROBABILITIES: as_parquet(_probabilities(video, detected)), SKELETONS: skeletons},
    )


def _measures(video: Video, detected: Detected, bin_s: float | None) -> pl.DataFrame:
    """Measure every act that was looked for, so that one that never occurs gets its zero."""
    tracked = {
        names: spans.of_mask(marked) + video.first_frame
        for names, marked in detected.tracked.items()
    }
    tables = [
        measure(video, act, spans.of_act(detected.bouts, act), tracked[act[:2]], bin_s)
        for act in sorted(detected.probabilities)
    ]
    return pl.concat([pl.DataFrame(schema=BINNED_SCHEMA), *tables])


def _probabilities(video: Video, detected: Detected) -> pl.DataFrame:
    """Make a column `agent,target,action` for each act, null where the animals are not tracked."""
    columns = [pl.Series("frame", np.arange(video.first_frame, video.stop_frame))]
    for act in sorted(detected.probabilities):
        values = np.where(detected.tracked[act[:2]], detected.probabilities[act], np.nan)
        columns.append(pl.Series(",".join(act), values.round(DECIMALS), nan_to_null=True))
    return pl.DataFrame(columns)
