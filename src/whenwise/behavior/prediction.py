"""`behavior predict`: bouts, measures and probabilities for a batch of videos."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from whenwise.behavior.dataset import Video
from whenwise.behavior.formats.boris_export import write_boris
from whenwise.behavior.model import Model, as_model
from whenwise.behavior.outputs import plots, report
from whenwise.behavior.outputs.agreement import find_video, rare_warning, weak_warning
from whenwise.behavior.outputs.clips import sample_clips
from whenwise.behavior.outputs.findings import Findings, examine
from whenwise.behavior.outputs.predicted import bout_table, describe_videos
from whenwise.behavior.outputs.review import rank_stretches
from whenwise.behavior.outputs.summary import BIN_S, SHORTEST_BIN_S, time_budget
from whenwise.behavior.outputs.video_files import PROBABILITIES, VideoFiles
from whenwise.behavior.reading.inputs import Videos, open_study
from whenwise.behavior.reading.journal import group_notes
from whenwise.behavior.reading.study import ReadOptions
from whenwise.core.errors import Failure, InputError, counted, listing, require_some
from whenwise.core.export import write_csv, write_json
from whenwise.core.files import PathLike, unique_names
from whenwise.core.options import AS_WRITTEN, Device, Notation
from whenwise.core.report import Page, Section
from whenwise.core.result import Result, Summary
from whenwise.core.run import Run, open_run
from whenwise.core.tables import TableSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STRETCHES_SHOWN = 10
# With fewer frames than these, starting worker processes takes longer than it saves.
WORKERS_FOR_TREES, WORKERS_FOR_NETWORKS = 500_000, 50_000


@dataclass(frozen=True)
class Provenance:
    """What `evaluate` needs beside the tables.

    Attributes:
        training_videos: Those of the predicted videos that the model was trained on.
        file_names: Each video's name in `probabilities/` and `skeletons/`.
    """

    actions: Sequence[str]
    rare_acts: Mapping[str, int]
    training_videos: Sequence[str]
    file_names: dict[str, str]


@dataclass(repr=False)
class Prediction(Result):
    """What a model found: see `bouts`, `totals`, `bins`, `to_score` and `probabilities`."""

    model: Model
    findings: Sequence[Findings]
    files: VideoFiles
    notes: Sequence[str]
    failures: Sequence[Failure]

    @cached_property
    def videos(self) -> list[Video]:
        """The videos that were predicted, without their poses."""
        return [found.video for found in self.findings]

    @cached_property
    def bouts(self) -> pl.DataFrame:
        """`bouts.csv`: a row for each bout."""
        return bout_table(self.videos, {one.video.video_id: one.bouts for one in self.findings})

    @cached_property
    def totals(self) -> pl.DataFrame:
        """`summary.csv`: count, time and latency for each video, agent, target and act."""
        return pl.concat(found.totals for found in self.findings)

    @cached_property
    def bins(self) -> pl.DataFrame:
        """`summary_bins.csv`: the same measures in bins of time."""
        return pl.concat(found.bins for found in self.findings)

    @cached_property
    def to_score(self) -> pl.DataFrame:
        """`to_score.csv`: the stretches that a person should score next, best first."""
        unscored = [
            one for one in self.findings if one.video.scored_stretches or not one.trained_on
        ]
        return rank_stretches(pl.concat(found.doubts for found in unscored or self.findings))

    @cached_property
    def tracking(self) -> pl.DataFrame:
        """Each video's tracking quality, and how far its poses lie from the training data."""
        return report.tracking_table([found.quality for found in self.findings]).with_columns(
            distance_from_training=pl.Series([round(one.distance, 3) for one in self.findings]),
            far_from_training=pl.Series([found.far for found in self.findings]),
        )

    @property
    def provenance(self) -> Provenance:
        """`prediction.json`."""
        seen = [found.video.video_id for found in self.findings if found.trained_on]
        return Provenance(self.model.actions, self.model.rare_acts, seen, self.files.names)

    def probabilities(self, video_id: str | None = None) -> pl.DataFrame:
        """A video's probabilities: `frame`, and a column `agent,target,action` for each act."""
        return self.files.scan(PROBABILITIES, find_video(self.videos, video_id).video_id).collect()

    def plot_ethogram(self, video_id: str | None = None) -> Figure:
        """Draw a video's bouts over time; the first video, if none is named."""
        video = find_video(self.videos, video_id)
        return plots.ethogram(video, self.bouts.filter(video_id=video.video_id))

    def plot_time_budget(self) -> Figure:
        """Draw the time in each act, by group."""
        return plots.time_budget(time_budget(self.totals))

    def plot_tracking(self) -> Figure:
        """Draw how often each body part was lost."""
        return report.plot_tracking(self.videos, [found.quality for found in self.findings])

    def summary(self) -> Summary:
        minutes = sum(video.duration_s for video in self.videos) / 60
        found = [
            f"Found {counted(len(self.bouts), 'bout')} in {counted(len(self.videos), 'video')} "
            f"of {minutes:,.1f} minutes in all."
        ]
        counts = self.bouts.group_by("action").len().sort("len", "action", descending=[True, False])
        if len(counts):
            found.append(f"Bouts by act: {listing((f'{a} {n:,}' for a, n in counts.rows()), 12)}.")
        by_video = {one.video.video_id: one.notes + _silence(one) for one in self.findings}
        on_model = [
            *weak_warning(self.model.f1, " in training"),
            *rare_warning(self.model.rare_acts),
        ]
        return Summary(found, [*group_notes(by_video), *on_model, *self.notes])

    def write(self, folder: Path) -> None:
        write_csv(self.bouts, folder / "bouts.csv")
        write_csv(self.totals, folder / "summary.csv")
        write_csv(self.bins, folder / "summary_bins.csv")
        write_csv(self.to_score, folder / "to_score.csv")
        write_csv(self.tracking, folder / "tracking.csv")
        write_csv(describe_videos(self.videos), folder / "videos.csv")
        write_boris(self.videos, self.bouts, folder / "bouts.boris")
        write_json(self.provenance, folder / "prediction.json")
        self.files.copy_to(folder)

    def page(self) -> Page:
        summary = self.summary()
        measures = report.table(self.totals, "The rows of summary.csv.")
        sections = [
            *self._bout_sections(),
            Section("Measures for each video", [measures]),
            *self._next_section(),
            report.tracking_section(self.tracking, self.plot_tracking),
        ]
        return Page("Behaviour: predicted bouts", summary.found, summary.attention, sections)

    def _bout_sections(self) -> list[Section]:
        if self.bouts.is_empty():
            return []
        doubtful_first = sorted(self.findings, key=lambda found: not found.far)
        shown = [found.video.video_id for found in doubtful_first[: report.MOST_ETHOGRAMS]]
        return [
            report.budget_section("Time in each act", self.plot_time_budget()),
            *report.player_section(
                "For each act: the bout that the model is surest of, a typical one, and the one "
                "that it is least sure of.",
                sample_clips(self.videos, self.bouts),
                self.files.sketch,
            ),
            report.ethogram_section(
                "When each act occurs. A video that lies far from the training data comes first.",
                {video_id: f"Video {video_id}" for video_id in shown},
                len(self.videos),
                self.plot_ethogram,
            ),
        ]

    def _next_section(self) -> list[Section]:
        intro = (
            "The model is most in doubt in these stretches; to_score.csv has the whole list. Score "
            "every act in them, give their times as scored_start_s and scored_stop_s in --metadata "
            "so that the rest of each video stays unscored, and train again."
        )
        first = self.to_score.drop("start_frame", "stop_frame").head(STRETCHES_SHOWN)
        return [Section("What to score next", [intro, report.table(first)])] if len(first) else []


def _silence(found: Findings) -> list[str]:
    quiet = found.bouts.is_empty() and not found.totals.is_empty()
    return ["No bout was found. Check the tracking and the frame rate."] if quiet else []


def predict(
    inputs: Videos,
    *,
    model: Model | PathLike,
    fps: float | None = None,
    bin_s: float = BIN_S,
    metadata: TableSource | None = None,
    names: TableSource | None = None,
    min_confidence: float | None = None,
    max_gap: float | None = None,
    notation: Notation = AS_WRITTEN,
    out: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
) -> Prediction:
    """Find who does what to whom, and when. A video that fails is listed in `failures`.

    Args:
        model: A `Model`, or the folder that `train` wrote.
        bin_s: The width of the time bins, in seconds.
        min_confidence: As in `train`, like `max_gap`; by default, what the model was trained with.
    """
    if not SHORTEST_BIN_S <= bin_s < math.inf:
        raise InputError(f"--bin is {bin_s:g}", f"Give seconds, {SHORTEST_BIN_S:g} or more")
    with open_run(out, overwrite, [inputs, model, metadata, names], jobs, device, scheduler) as run:
        model = as_model(model)
        usual = model.reading(ReadOptions(fps, metadata, names, notation=notation))
        options = usual.with_tracking(min_confidence, max_gap)
        study = open_study(inputs, None, options, with_labels=False)
        ids = [video.video_id for video in study.videos]
        files = VideoFiles(run.staging, dict(zip(ids, unique_names(ids), strict=True)))
        findings, failures = _examine_all(model, study.videos, bin_s, files, run)
        failures = [*study.failures, *failures]
        require_some(len(findings), failures)
        result = run.finish(Prediction(model, findings, files, study.notes, failures))
    files.root = result.folder
    return result


def _examine_all(
    model: Model, videos: Sequence[Video], bin_s: float, files: VideoFiles, run: Run
) -> tuple[list[Findings], list[Failure]]:
    """Predict each video, and put its large files away before the next one comes in."""
    networks = model.classifier.has_networks
    device = run.device if networks else "cpu"
    if sum(v.n_frames for v in videos) < (WORKERS_FOR_NETWORKS if networks else WORKERS_FOR_TREES):
        run = replace(run, jobs=1)
    findings, failures = [], []
    outcomes = run.stream(partial(examine, model, bin_s, device), videos, "Predicting")
    for video, found in zip(videos, outcomes, strict=True):
        if isinstance(found, Failure):
            del files.names[video.video_id]
            failures.append(found)
        else:
            files.put(found.video.video_id, found.files)
            findings.append(replace(found, files={}))
    return findings, failures
