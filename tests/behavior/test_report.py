"""What an evaluation warns of, and reports on studies of awkward shapes."""

from dataclasses import replace

import polars as pl

from whenwise.behavior.dataset import BOUT_SCHEMA, Act, Video
from whenwise.behavior.evaluation import Evaluation
from whenwise.behavior.outputs import plots
from whenwise.behavior.outputs.video_files import VideoFiles
from whenwise.core.report import Plot


def bouts_of(frames):
    rows = [("a", "self", action, 0, stop) for action, stop in frames.items()]
    return pl.DataFrame(rows, BOUT_SCHEMA, orient="row")


def evaluation(labelled, predicted):
    """Compare videos that have one bout of each action, given as {action: frames}."""
    videos, found = [], []
    for number, (truth, guess) in enumerate(zip(labelled, predicted, strict=True)):
        acts = frozenset(Act("a", "self", action) for action in truth)
        video = Video(str(number), 10.0, ("a",), (), 1000, scored_acts=acts, bouts=bouts_of(truth))
        videos.append(video)
        found.append(bouts_of(guess).with_columns(video_id=pl.lit(video.video_id)))
    return Evaluation(videos, pl.concat(found), {}, [], [], VideoFiles(None, {}))


def test_warnings_name_only_the_acts_at_fault():
    frames = range(100, 300, 20)
    labelled = [dict.fromkeys(["sound", "weak", "long", "mixed"], n) for n in frames]
    predicted = [{"sound": n + 2, "weak": 5, "long": n * 3 // 2, "mixed": 380 - n} for n in frames]
    assert evaluation(labelled, predicted).warnings() == [
        "F1 is too low to rely on for weak (0.05).",
        "Predicted time differs from scored time for long (+50%).",
        "Totals per video follow the scorer's poorly for mixed (r = -1.00).",
    ]


def test_many_acts_with_odd_names_stay_text():
    acts = {f"<b>$\\frac$ a very long name for act number {n}": 10 * n for n in range(1, 21)}
    page = evaluation([acts], [acts]).page().render()
    assert "&lt;b&gt;$\\frac$" in page and "<b>$" not in page


def test_many_groups_leave_room_for_the_bars():
    rows = [{"group": f"cohort {n}", "action": "rear", "s_per_min": 1.0 * n} for n in range(40)]
    figure = plots.time_budget(pl.DataFrame(rows))
    Plot.of(figure, "")
    assert figure.axes[0].get_position().height > 0.5


def test_an_ethogram_shades_what_was_not_scored_and_needs_no_bout():
    video = evaluation([{"rear": 50}], [{}]).videos[0]
    partly = replace(video, scored_stretches=((0, 200), (600, 800)))
    shaded = plots.ethogram(partly, bouts_of({})).axes[0].patches
    assert [(patch.get_x(), patch.get_width()) for patch in shaded] == [(20, 40), (80, 20)]
    empty = plots.ethogram(replace(video, bouts=None), bouts_of({}))
    Plot.of(empty, "")
    assert empty.axes[0].get_xlim() == (0, 100)
