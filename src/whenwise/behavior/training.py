"""`behavior train`: learn the scored acts, and test on what each fold held out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from whenwise.behavior import metrics
from whenwise.behavior.dataset import Study, Video
from whenwise.behavior.method.fitting import Fitted, fit_classifier
from whenwise.behavior.model import Model, as_model
from whenwise.behavior.outputs import plots, report
from whenwise.behavior.outputs.agreement import WEAK_F1, Agreement
from whenwise.behavior.outputs.player import sketch
from whenwise.behavior.outputs.predicted import bout_table
from whenwise.behavior.outputs.roles import passive_roles
from whenwise.behavior.outputs.summary import scored_totals, time_budget
from whenwise.behavior.reading.inputs import Videos, open_study
from whenwise.behavior.reading.journal import group_notes
from whenwise.behavior.reading.quality import Quality, assess
from whenwise.behavior.reading.study import ReadOptions
from whenwise.core.errors import InputError, counted, listing, require_some
from whenwise.core.export import to_plain, write_csv, write_json
from whenwise.core.files import Inputs, PathLike
from whenwise.core.options import (
    AS_WRITTEN,
    Deadline,
    Device,
    Notation,
    Preset,
    check_training_options,
)
from whenwise.core.report import Page, Section, software_sentence
from whenwise.core.result import Summary
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AMPLE_BOUTS = 50  # an act that fails with fewer is put down to too few examples
REPORT_S = 4.0  # kept back from a time limit, for starting up and for the report


@dataclass(repr=False)
class Training(Agreement):
    """A trained `model`, with its cross-validated `scores` and out-of-fold `bouts`."""

    model: Model
    fitted: Fitted
    scored: Sequence[Video]
    qualities: Sequence[Quality]
    preset: Preset

    def __post_init__(self) -> None:
        self.scores["members"] = to_plain(self.fitted.members)
        self.scores["blend"] = self.fitted.score
        self.scores["folds"] = self.fitted.facts["folds"]

    def plot_time_budget(self) -> Figure:
        """Draw the time that the scorers gave each act, by group."""
        return plots.time_budget(time_budget(scored_totals(self.scored)))

    def plot_tracking(self) -> Figure:
        """Draw how often each body part was lost."""
        return report.plot_tracking(self.scored, self.qualities)

    def summary(self) -> Summary:
        tested = counted(len(self.videos), "held-out video")
        found = self.findings(
            tested if self.fitted.facts["kept_whole"] else "held-out blocks of time"
        )
        found.append(f"The model learned from {self._material()}.")
        return Summary(found, [*self.warnings(), *self.notes])

    def write(self, folder: Path) -> None:
        self.model.write(folder / "model")
        write_json(self.scores, folder / "scores.json")
        write_csv(self.bouts, folder / "out_of_fold.csv")

    def page(self) -> Page:
        summary = self.summary()
        members = report.table(
            pl.DataFrame(self.scores["members"]).rename({"name": "member", "score": "score_alone"}),
            f"Competition scores on held-out data. The blend scores {self.fitted.score:.3f}.",
        )
        sections = [
            *report.agreement_sections(self, lambda video: sketch(video).lazy()),
            report.budget_section("Scored time in each act", self.plot_time_budget()),
            report.tracking_section(report.tracking_table(self.qualities), self.plot_tracking),
            *([Section("Members of the model", [members])] if len(self.fitted.members) > 1 else []),
            Section("Methods", [self.methods()]),
        ]
        return Page("Behaviour: training", summary.found, summary.attention, sections)

    def methods(self) -> str:
        """Describe what ran, as a paragraph for a paper."""
        model, labs = self.model, {video.lab for video in self.scored}
        rates = sorted({video.fps for video in self.scored})
        sentences = [
            f"A model of {listing(model.actions, 40)} was trained with the {self.preset} preset on "
            f"{self._material()}{f' from {len(labs)} labs' if len(labs) > 1 else ''}, filmed at "
            f"{listing(f'{rate:g}' for rate in rates)} frames per second.",
            f"Where the tracker gave a confidence, points below {model.min_confidence:g} counted "
            f"as missing; gaps of up to {model.max_gap_s:g} s were bridged.",
            *self.fitted.facts["sentences"],
            f"Out of fold, the mean over acts{' and labs' if len(labs) > 1 else ''} of frame-wise "
            f"F1 was {self.scores['mean_f1']:.3f}.",
            software_sentence(["LightGBM", *["torch"] * model.classifier.has_networks], model.seed),
        ]
        return " ".join(sentences)

    def _material(self) -> str:
        bouts = sum(len(video.bouts) for video in self.scored if video.bouts is not None)
        minutes = sum(video.scored_frames().sum() / video.fps for video in self.scored) / 60
        videos = counted(len(self.scored), "video")
        return f"{counted(bouts, 'bout')} in {minutes:,.1f} scored minutes of {videos}"


def train(
    inputs: Videos,
    *,
    labels: Inputs | None = None,
    fps: float | None = None,
    start_from: Model | PathLike | None = None,
    metadata: TableSource | None = None,
    names: TableSource | None = None,
    min_confidence: float | None = None,
    max_gap: float | None = None,
    notation: Notation = AS_WRITTEN,
    preset: Preset = "default",
    time_limit: float | None = None,
    folds: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
) -> Training:
    """Train a model on the videos that have labels, and cross-validate it.

    Args:
        inputs: Pose files, folders of them, a MABe folder, or videos from `simulate`.
        labels: Label files or a folder of them. A MABe folder brings its own.
        fps: The frame rate of the videos for which no table gives one. None is ever assumed.
        start_from: A model, or its folder, to adapt to a new lab or a new act.
        metadata: A table with a row for each video: fps, scale, lab, group, animal details.
        names: A table with the columns kind, name and means, for names that do not match.
        min_confidence: A point that the tracker scores lower counts as missing; 0.3 by default.
        max_gap: The longest gap in a track that is bridged, in seconds; 0.2 by default.
    """
    check_training_options(preset, time_limit, folds, seed)
    deadline = Deadline.after(time_limit and max(time_limit - REPORT_S, time_limit / 2))
    read = [inputs, labels, start_from, metadata, names]
    with open_run(out, overwrite, read, jobs, device, scheduler) as run:
        earlier = None if start_from is None else as_model(start_from)
        usual = ReadOptions(fps, metadata, names, notation=notation)
        if earlier:
            usual = earlier.reading(usual)
        options = usual.with_tracking(min_confidence, max_gap)
        study = open_study(inputs, labels, options)
        _require_labels(study)
        qualities = [assess(video) for video in study.scored]
        fitted = fit_classifier(
            study.videos,
            preset=preset,
            folds=folds,
            seed=seed,
            start_from=earlier.classifier if earlier else None,
            deadline=deadline,
            run=run,
        )
        return run.finish(_result(study, qualities, fitted, options, preset, seed))


def _require_labels(study: Study) -> None:
    require_some(len(study.scored), study.failures)
    if not study.scored:
        raise InputError(
            "None of the videos has labels",
            "Give --labels, or a MABe folder with train_annotation/",
        )


def _result(
    study: Study,
    qualities: Sequence[Quality],
    fitted: Fitted,
    options: ReadOptions,
    preset: Preset,
    seed: int,
) -> Training:
    tested = [video for video in study.scored if video.video_id in fitted.bouts]
    bouts = bout_table(tested, fitted.bouts)
    f1, rare_acts = _learned_and_rare(metrics.tally(tested, bouts), study.scored, fitted)
    tracking = options.min_confidence, options.max_gap_s
    model = Model(fitted.classifier, rare_acts, f1, passive_roles(study.scored), *tracking, seed)
    on_tracks = group_notes({quality.video_id: quality.warnings() for quality in qualities})
    return Training(
        videos=tested,
        bouts=bouts,
        rare_acts=rare_acts,
        notes=[*fitted.notes, *study.notes, *on_tracks],
        failures=study.failures,
        model=model,
        fitted=fitted,
        scored=study.scored,
        qualities=qualities,
        preset=preset,
    )


def _learned_and_rare(
    counts: pl.DataFrame, videos: Sequence[Video], fitted: Fitted
) -> tuple[dict[str, float], dict[str, int]]:
    """Give the F1 of the acts that had enough bouts, and the number of bouts of the others."""
    f1 = dict(metrics.act_scores(counts, ["action"]).drop_nulls("f1")["action", "f1"].rows())
    bouts = Counter(a for video in videos if video.bouts is not None for a in video.bouts["action"])
    failed = {a: bouts[a] for a, score in f1.items() if score < WEAK_F1 and bouts[a] < AMPLE_BOUTS}
    rare = dict(sorted((fitted.rare_acts | failed).items()))
    return {action: score for action, score in f1.items() if action not in rare}, rare
