"""`behavior evaluate`: compare the bouts that `predict` found with a person's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import polars as pl

from whenwise.behavior.dataset import SELF, Study, Video
from whenwise.behavior.formats.mabe import animal_name
from whenwise.behavior.outputs import report
from whenwise.behavior.outputs.agreement import Agreement
from whenwise.behavior.outputs.predicted import recall_bouts, recall_videos
from whenwise.behavior.outputs.video_files import VideoFiles
from whenwise.behavior.prediction import Prediction, Provenance
from whenwise.behavior.reading.inputs import Videos, in_memory
from whenwise.behavior.reading.study import ReadOptions, read_labels
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.export import write_json
from whenwise.core.files import Inputs, PathLike, as_paths
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.report import Page
from whenwise.core.result import Summary
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource


@dataclass(repr=False)
class Evaluation(Agreement):
    """The scores of a prediction; see `scores`, `by_act` and the `plot_` methods."""

    files: VideoFiles

    def summary(self) -> Summary:
        found = self.findings(counted(len(self.videos), "video"))
        return Summary(found, [*self.notes, *self.warnings()])

    def write(self, folder: Path) -> None:
        write_json(self.scores, folder / "scores.json")

    def page(self) -> Page:
        summary = self.summary()
        sections = report.agreement_sections(self, self.files.sketch)
        return Page("Behaviour: evaluation", summary.found, summary.attention, sections)


@dataclass(frozen=True, eq=False)
class _Predicted:
    """As much as is known of a prediction. Another program's folder holds nothing but bouts."""

    bouts: pl.DataFrame
    videos: Sequence[Video]
    files: VideoFiles
    provenance: Provenance | None = None


def evaluate(
    predicted: PathLike | Prediction,
    *,
    labels: Videos,
    fps: float | None = None,
    metadata: TableSource | None = None,
    names: TableSource | None = None,
    notation: Notation = AS_WRITTEN,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score a prediction against labels. Without `out`, nothing is written.

    Args:
        predicted: What `predict` returned, or the folder that it wrote.
        labels: Label files, a folder of them, a MABe folder, or scored videos in memory.
        fps: Needed only for a folder without `videos.csv`, when the labels give no frame rate.
    """
    options = ReadOptions(fps, metadata, names, notation=notation)
    with open_run(out, overwrite, [predicted, labels, metadata, names]) as run:
        found = _recall(predicted)
        study = _read_labels(labels, found, options)
        known = found.provenance
        notes = _on_the_model(study.videos, known) if known else []
        notes += [*_mismatches(study.videos, found), *study.notes]
        rare_acts = known.rare_acts if known else {}
        return run.finish(
            Evaluation(study.videos, found.bouts, rare_acts, notes, study.failures, found.files)
        )


def _recall(predicted: PathLike | Prediction) -> _Predicted:
    if isinstance(predicted, Prediction):
        return _Predicted(predicted.bouts, predicted.videos, predicted.files, predicted.provenance)
    (folder,) = as_paths(predicted)
    if not (folder / "bouts.csv").is_file():
        raise InputError("There is no bouts.csv here", "Give the folder that predict wrote", folder)
    bouts = recall_bouts(folder / "bouts.csv")
    if not (folder / "videos.csv").is_file():
        names = {name: animal_name(name) for name in {*bouts["agent_id"], *bouts["target_id"]}}
        bouts = bouts.with_columns(pl.col("agent_id", "target_id").replace(names))
        return _Predicted(bouts, (), VideoFiles(None, {}))
    known = _read_provenance(folder)
    files = VideoFiles(folder, known.file_names if known else {})
    return _Predicted(bouts, recall_videos(folder / "videos.csv"), files, known)


def _read_provenance(folder: Path) -> Provenance | None:
    """Only the warnings and the player need this file, so the scores can do without it."""
    try:
        return Provenance(**json.loads((folder / "prediction.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _read_labels(labels: Videos, found: _Predicted, options: ReadOptions) -> Study:
    known = {video.video_id: video for video in found.videos}
    if in_memory(labels):
        chosen = [
            replace(video, directed=video.directed and known.get(video.video_id, video).directed)
            for video in labels
            if video.bouts is not None and (video.video_id in known or not known)
        ]
        study = Study(tuple(chosen))
    else:
        actions = found.provenance.actions if found.provenance else found.bouts["action"].unique()
        spelt = replace(options, actions=tuple(sorted(actions)))
        study = read_labels(cast(Inputs, labels), found.videos, spelt)
    predicted = list(known) or found.bouts["video_id"].unique(maintain_order=True).to_list()
    if predicted and not {video.video_id for video in study.videos}.intersection(predicted):
        raise InputError(
            f"None of the labels is for {listing(predicted, most=4)}", "Give those videos' labels"
        )
    return study


def _on_the_model(videos: Sequence[Video], known: Provenance) -> list[str]:
    """Say where the model had an unfair advantage, or no chance."""
    notes = []
    if seen := [video.video_id for video in videos if video.video_id in known.training_videos]:
        notes.append(
            f"The model was trained on {len(seen):,} of these videos ({listing(seen, most=4)}), so "
            "the scores are too high. Report those from training, or evaluate on other videos."
        )
    scored = {act.action for video in videos for act in video.scored_acts or ()}
    if unknown := sorted(scored - {*known.actions, *known.rare_acts}):
        notes.append(f"The model does not know {listing(unknown)}, whose bouts count as missed.")
    return notes


def _mismatches(videos: Sequence[Video], found: _Predicted) -> list[str]:
    """Say where predictions and labels are not about the same videos, acts or animals."""
    scored = {act.action for video in videos for act in video.scored_acts or ()}
    bouts = found.bouts.filter(pl.col("video_id").is_in([video.video_id for video in videos]))
    animals = {SELF, *(animal for video in videos for animal in video.animals)}
    notes = []
    if not found.videos and (absent := {v.video_id for v in videos} - set(bouts["video_id"])):
        notes.append(f"bouts.csv has no row for {listing(sorted(absent))}, so all there is missed.")
    if unscored := set(bouts["action"]) - scored:
        notes.append(f"Predicted but not scored, so left out: {listing(sorted(unscored))}.")
    if strangers := {*bouts["agent_id"], *bouts["target_id"]} - animals:
        notes.append(f"The labels know no {listing(sorted(strangers))}; those bouts are left out.")
    return notes
