"""Which stretches a person should score next: those where the model comes nearest to a toss-up."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior import spans
from whenwise.behavior.dataset import Act, Video

STRETCH_S = 20
MOST_STRETCHES = 50
MOST_FOR_AN_ACT = 10  # of one video, so that a day-long video cannot fill the list alone

DOUBT_SCHEMA = pl.Schema(
    {
        "video_id": pl.String(),
        "start_frame": pl.Int64(),
        "stop_frame": pl.Int64(),
        "start_s": pl.Float64(),
        "stop_s": pl.Float64(),
        "agent_id": pl.String(),
        "target_id": pl.String(),
        "action": pl.String(),
        "doubt": pl.Float64(),
    }
)


def doubtful_stretches(
    video: Video, act: Act, probability: NDArray[np.float32], threshold: float
) -> pl.DataFrame:
    """List the unscored stretches of a video in which one act is most in doubt.

    A frame's doubt is 1 at the act's threshold, and falls to 0 at probabilities of 0 and 1.
    """
    nearness = np.minimum(probability / threshold, (1 - probability) / max(1 - threshold, 1e-6))
    rows = np.arange(0, video.n_frames, max(round(STRETCH_S * video.fps), 1))
    bounds = np.column_stack([rows, np.r_[rows[1:], video.n_frames]]) + video.first_frame
    # Squared, so that a long spell of faint doubt does not outrank a real toss-up.
    doubt = np.add.reduceat(np.nan_to_num(nearness) ** 2, rows) / (STRETCH_S * video.fps)
    doubt[spans.covered(bounds, spans.merge(video.scored_stretches or ())) > 0] = 0
    best = [row for row in np.argsort(-doubt, kind="stable")[:MOST_FOR_AN_ACT] if doubt[row] > 0]
    listed = [
        (video.video_id, *bounds[row].tolist(), *(bounds[row] / video.fps), *act, float(doubt[row]))
        for row in best
    ]
    return pl.DataFrame(listed, schema=DOUBT_SCHEMA, orient="row")


def rank_stretches(doubts: pl.DataFrame) -> pl.DataFrame:
    """Rank stretches so that the actions take turns, since rare ones need examples most."""
    by_doubt = doubts.sort("doubt", descending=True, maintain_order=True)
    distinct = by_doubt.unique(
        ["video_id", "start_frame", "action"], keep="first", maintain_order=True
    )
    in_turn = distinct.sort(pl.int_range(pl.len()).over("action"), maintain_order=True)
    ranked = in_turn.unique(["video_id", "start_frame"], keep="first", maintain_order=True)
    rounded = ranked.head(MOST_STRETCHES).with_columns(pl.col(pl.Float64).round(3))
    return rounded.with_row_index("rank", offset=1)
