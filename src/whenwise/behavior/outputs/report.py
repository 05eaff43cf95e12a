"""The sections of the behaviour reports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from whenwise.behavior import metrics
from whenwise.behavior.dataset import Video
from whenwise.behavior.outputs import plots
from whenwise.behavior.outputs.agreement import Agreement
from whenwise.behavior.outputs.clips import Clip, error_clips
from whenwise.behavior.outputs.player import Sketcher, player
from whenwise.behavior.reading.quality import Quality
from whenwise.core.report import Block, Plot, Section, Table, Tiles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ETHOGRAMS, OPEN_ETHOGRAMS = 8, 2

HEADINGS = {
    "video_id": "Video",
    "lab_id": "Lab",
    "agent_id": "Agent",
    "target_id": "Target",
    "action": "Act",
    "f1": "F1",
    "bout_f1": "Bout F1",
    "labelled_bouts": "Scored bouts",
    "mean_labelled_s": "Mean scored (s)",
}


def table(frame: pl.DataFrame, caption: str = "") -> Table:
    """Show a table under headings in words, without a lab or group that says nothing."""
    idle = [name for name in ("lab_id", "group") if name in frame and frame[name].n_unique() <= 1]
    return Table(frame.drop(idle).rename(_heading), caption)


def _heading(column: str) -> str:
    words = f"{column.removesuffix('_s')} (s)" if column.endswith("_s") else column
    return HEADINGS.get(column, words.replace("_", " ").capitalize())


def agreement_sections(result: Agreement, sketcher: Sketcher) -> list[Section]:
    """Show how predictions agree with labels: by act, in motion, over time and in total."""
    if result.pooled.is_empty():
        return []
    return [
        _by_act(result),
        *player_section(
            "For each act: a bout on which the model and the scorer agree, the longest false "
            "alarm and the longest miss.",
            error_clips(result.videos, result.bouts),
            sketcher,
        ),
        _confusions(result),
        _worst_to_best(result),
        _time_agreement(result),
    ]


def _by_act(result: Agreement) -> Section:
    scores = result.scores
    tiles = {"Mean F1": f"{scores['mean_f1']:.3f}", "Bout F1": f"{scores['bout_f1']:.3f}"}
    tiles["MABe competition score"] = f"{scores['competition_score']:.3f}"
    if scores["right_actor"] is not None:
        tiles["Found bouts with the right actor"] = f"{scores['right_actor']:.0%}"
    columns = ["lab_id", "action", "f1", "precision", "recall", "bout_f1"]
    return Section(
        "Agreement for each act",
        [
            Tiles(tiles),
            "Precision is the share of predicted frames that the scorer marked too. Recall is the "
            "share of marked frames that were found. F1 balances the two, from 0 to 1, and the "
            "mean gives each act, and then each lab, the same weight.",
            Plot.of(result.plot_precision_recall(), "Precision, recall and F1 of each act."),
            table(
                result.by_act.select(*columns, "labelled_bouts", "predicted_bouts"),
                "Bout F1 counts whole bouts: two match when they share half of the time they span.",
            ),
        ],
    )


def _confusions(result: Agreement) -> Section:
    caption = (
        "Frames, for the same agent and target. The last column holds what was missed, and the "
        "last row the false alarms. Darker cells hold more of their row."
    )
    return Section("Confusions", [Plot.of(result.plot_confusions(), caption)])


def _worst_to_best(result: Agreement) -> Section:
    by_video = metrics.act_scores(result.counts, ["video_id"]).drop_nulls("f1")
    ranked = by_video.sort("f1", maintain_order=True)
    rows = np.linspace(0, len(ranked) - 1, min(MOST_ETHOGRAMS, len(ranked))).round().astype(int)
    shown = ranked["video_id", "f1"][rows].iter_rows()
    titles = {video_id: f"Video {video_id}: F1 {f1:.2f}" for video_id, f1 in shown}
    intro = "From the worst agreement to the best, with all acts pooled."
    return ethogram_section(intro, titles, len(ranked), result.plot_ethogram)


def ethogram_section(
    intro: str, titles: dict[str, str], n_videos: int, draw: Callable[[str], Figure]
) -> Section:
    """Draw the ethograms of the videos in `titles`, which are some of `n_videos`."""
    if len(titles) < n_videos:
        intro += (
            f" These are {len(titles)} of {n_videos:,} videos; in Python, plot_ethogram draws any."
        )
    drawn = [
        Section(
            title,
            [Plot.of(draw(video_id), f"The bouts of video {video_id} over time.")],
            folded=number >= OPEN_ETHOGRAMS,
        )
        for number, (video_id, title) in enumerate(titles.items())
    ]
    return Section("Ethograms", [intro, *drawn])


def _time_agreement(result: Agreement) -> Section:
    return Section(
        "Time per video",
        [
            "A comparison of groups usually rests on each video's total time in an act. "
            "On the diagonal, the model and the scorer give the same total.",
            Plot.of(
                result.plot_time_agreement(),
                "One mark for each video and act, on square-root axes.",
            ),
            table(
                metrics.time_agreement(result.counts),
                "Bias is predicted minus scored time. About 95% of videos lie within the limits.",
            ),
        ],
    )


def player_section(intro: str, clips: Sequence[Clip], sketcher: Sketcher) -> list[Section]:
    """Play the clips, if there are poses to play."""
    markup = player(clips, sketcher)
    legend = "The large dot is the front of the animal. A point vanishes where the tracker lost it."
    return [Section("Watch the bouts", [f"{intro} {legend}", markup])] if markup else []


def budget_section(title: str, figure: Figure) -> Section:
    """Show the time budget of each group."""
    caption = "Bars are means and dots are videos. Time is added up over a video's animals."
    return Section(title, [Plot.of(figure, caption)])


def tracking_table(qualities: Sequence[Quality]) -> pl.DataFrame:
    """Sum up each video's tracking."""
    return pl.DataFrame(
        {
            "video_id": [one.video_id for one in qualities],
            "percent_points_missing": [100 * one.missing_share for one in qualities],
            "percent_untracked": [100 * float(one.untracked.max()) for one in qualities],
            "suspected_swaps": [len(one.swap_frames) for one in qualities],
        }
    ).with_columns(pl.col(pl.Float64).round(2))


def plot_tracking(videos: Sequence[Video], qualities: Sequence[Quality]) -> Figure:
    """Draw how often each part was lost."""
    rows = [
        {"group": video.lab, "part": part, "percent": 100 * float(share)}
        for video, quality in zip(videos, qualities, strict=True)
        for part, share in zip(quality.parts, quality.missing.mean(axis=0), strict=True)
    ]
    return plots.missing_points(pl.DataFrame(rows))


def tracking_section(tracking: pl.DataFrame, draw: Callable[[], Figure]) -> Section:
    """Show the state of the tracks, worst video first."""
    blocks: list[Block] = ["No point is missing in any video."]
    if (tracking["percent_points_missing"] > 0).any():
        blocks = [Plot.of(draw(), "Bars are means and dots are videos, before gaps are bridged.")]
    caption = (
        "Untracked is the time in which the worst-tracked animal has no point at all. "
        "A swap is a frame at which two animals seem to trade names."
    )
    worst_first = tracking.sort("percent_points_missing", descending=True, maintain_order=True)
    return Section("Tracking quality", [*blocks, table(worst_first, caption)])
