"""What training and evaluation share: predicted bouts, set against a person's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from whenwise.behavior import metrics
from whenwise.behavior.dataset import Video
from whenwise.behavior.outputs import plots
from whenwise.core.errors import Failure, InputError, counted, listing
from whenwise.core.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WEAK_F1 = 0.3
FEW_BOUTS = 10
WEAK_CORRELATION = 0.5
LARGE_BIAS = 0.2  # of the scored time


@dataclass(repr=False)
class Agreement(Result):
    """How well `bouts` agree with the labels of `videos`.

    Attributes:
        rare_acts: The acts that had too few bouts in training to be learned, with their counts.
    """

    videos: Sequence[Video]
    bouts: pl.DataFrame
    rare_acts: Mapping[str, int]
    notes: Sequence[str]
    failures: Sequence[Failure]

    @cached_property
    def counts(self) -> pl.DataFrame:
        """Labelled, predicted and agreeing frames and bouts, for each video and action."""
        return metrics.tally(self.videos, self.bouts)

    @cached_property
    def by_act(self) -> pl.DataFrame:
        """Precision, recall, F1 and bout F1 for each lab and action."""
        return metrics.act_scores(self.counts)

    @cached_property
    def confusions(self) -> pl.DataFrame:
        """Frames by labelled and predicted action; null stands for no action."""
        return metrics.confusions(self.videos, self.bouts)

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The content of `scores.json`."""
        return {
            "competition_score": metrics.competition_score(self.videos, self.bouts),
            "mean_f1": metrics.mean_f1(self.counts),
            "mean_f1_interval": metrics.f1_interval(self.counts),
            "bout_f1": metrics.mean_f1(self.counts, "bout_f1"),
            "right_actor": metrics.direction_accuracy(self.videos, self.bouts),
            "videos": len(self.videos),
            "rare_acts": dict(self.rare_acts),
            "by_lab": metrics.lab_scores(self.counts).to_dicts(),
            "by_act": self.by_act.to_dicts(),
            "time_agreement": metrics.time_agreement(self.counts).to_dicts(),
            "time_by_video": metrics.seconds_by_video(self.counts).to_dicts(),
            "confusions": self.confusions.to_dicts(),
        }

    @property
    def pooled(self) -> pl.DataFrame:
        """The scores of each action over all labs, best first."""
        pooled = metrics.act_scores(self.counts, ["action"]).drop_nulls("f1")
        return pooled.sort("f1", descending=True, maintain_order=True)

    def findings(self, where: str) -> list[str]:
        """Give the conclusion and the F1 of each act; `where` says what was tested."""
        interval = self.scores["mean_f1_interval"]
        spread = " (95% interval {:.2f} to {:.2f})".format(*interval) if interval else ""
        acts = [f"{action} {f1:.2f}" for action, f1 in self.pooled["action", "f1"].iter_rows()]
        found = [
            f"Predicted and scored bouts agree with a mean F1 of {self.scores['mean_f1']:.3f}"
            f"{spread} on {where}.",
            f"F1 by act: {listing(acts, most=12)}." if acts else "No bout was scored or predicted.",
        ]
        if any(not video.directed and len(video.animals) > 1 for video in self.videos):
            found.append("Where no actor is named, a pair counts in either order.")
        return found

    def warnings(self) -> list[str]:
        """Name the acts whose figures should not be trusted."""
        learned = self.pooled.filter(~pl.col("action").is_in(list(self.rare_acts)))
        scarce = learned.filter(pl.col("labelled_bouts") < FEW_BOUTS)["action"]
        said = [*rare_warning(self.rare_acts), *weak_warning(dict(learned["action", "f1"].rows()))]
        if len(scarce):
            said.append(
                f"Fewer than {FEW_BOUTS} scored bouts test {listing(scarce)}, so chance moves "
                "these figures a lot."
            )
        return [*said, *self._time_warnings()]

    def _time_warnings(self) -> list[str]:
        """Name the acts whose totals per video would mislead: a good F1 can hide that."""
        usable = self.pooled.filter(pl.col("f1") >= WEAK_F1)["action"].to_list()
        times = metrics.time_agreement(self.counts).filter(
            pl.col("action").is_in(usable), pl.col("videos") >= metrics.FEWEST_FOR_INTERVAL
        )
        bias, usual = pl.col("bias_s"), pl.col("mean_labelled_s")
        chance = (pl.col("upper_limit_s") - bias) / pl.col("videos").sqrt()
        biased = times.filter(bias.abs() > pl.max_horizontal(chance, LARGE_BIAS * usual))
        loose = times.filter(pl.col("correlation") < WEAK_CORRELATION)
        off = [f"{a} ({share:+.0%})" for a, share in biased.select("action", bias / usual).rows()]
        apart = [f"{action} (r = {r:.2f})" for action, r in loose["action", "correlation"].rows()]
        said = {
            f"Predicted time differs from scored time for {listing(off)}.": off,
            f"Totals per video follow the scorer's poorly for {listing(apart)}.": apart,
        }
        return [warning for warning, applies in said.items() if applies]

    def plot_ethogram(self, video_id: str | None = None) -> Figure:
        """Draw the scored and the predicted bouts of a video; the first, if none is named."""
        video = find_video(self.videos, video_id)
        return plots.ethogram(video, self.bouts.filter(video_id=video.video_id))

    def plot_precision_recall(self) -> Figure:
        """Draw precision, recall and F1 for each action."""
        return plots.precision_recall(self.pooled)

    def plot_confusions(self) -> Figure:
        """Draw what the frames of each scored action were taken for."""
        return plots.confusions(self.confusions)

    def plot_time_agreement(self) -> Figure:
        """Draw predicted against scored time, for each video and action."""
        return plots.time_agreement(metrics.seconds_by_video(self.counts))


def weak_warning(f1: Mapping[str, float], where: str = "") -> list[str]:
    """Name the acts whose F1 is too low to rely on, if there are any."""
    weak = [f"{action} ({score:.2f})" for action, score in f1.items() if score < WEAK_F1]
    return [f"F1{where} is too low to rely on for {listing(weak)}."] if weak else []


def rare_warning(rare_acts: Mapping[str, int]) -> list[str]:
    """Name the acts that had too few bouts to learn, if there are any."""
    acts = [f"{action} ({counted(bouts, 'bout')})" for action, bouts in rare_acts.items()]
    return [f"Too few bouts to learn {listing(acts)}. Score more, and train again."] if acts else []


def find_video(videos: Sequence[Video], video_id: str | None) -> Video:
    """Find a video by its id; None means the first."""
    for video in videos:
        if video_id is None or video.video_id == str(video_id):
            return video
    names = listing(video.video_id for video in videos)
    raise InputError(f"There is no video {video_id}", f"The videos are {names}")
