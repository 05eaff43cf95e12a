"""The scores, against the competition's scorer, worked cases and frame-by-frame counting."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.behavior import metrics
from whenwise.behavior.dataset import BOUT_SCHEMA, Act, Video

SNIFF, SNIFF_BACK = Act("a", "b", "sniff"), Act("b", "a", "sniff")
ATTACK = Act("a", "b", "attack")


def table(rows):
    return pl.DataFrame(rows, schema={"video_id": pl.String} | dict(BOUT_SCHEMA), orient="row")


def scored(bouts, acts=(SNIFF, SNIFF_BACK, ATTACK), video_id="v", **details):
    bouts = pl.DataFrame(bouts, schema=BOUT_SCHEMA, orient="row")
    return Video(
        video_id, 10.0, ("a", "b"), (), 1000, scored_acts=frozenset(acts), bouts=bouts, **details
    )


def found(*bouts):
    return table([("v", *bout) for bout in bouts])


def test_score_equals_the_competitions_on_every_reference_case(reference):
    stored = reference("mabe_f1")
    for case in stored["cases"]:
        videos = [
            scored(
                [row[1:] for row in case["truth"] if str(row[0]) == name],
                [Act(*act.split(",")) for act in video["behaviors_labeled"]],
                name,
                lab=video["lab_id"],
            )
            for name, video in stored["videos"].items()
        ]
        predicted = table([(str(row[0]), *row[1:]) for row in case["predicted"]])
        score = metrics.competition_score(videos, predicted)
        assert score == pytest.approx(case["expected"], abs=1e-12)


stretches = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 15)), max_size=8).map(
    lambda drawn: [(start, start + length) for start, length in drawn]
)


@given(stretches, stretches, stretches)
def test_frame_counts_equal_counting_with_sets(labelled, predicted, watched):
    def frames(spans):
        return {frame for start, stop in spans for frame in range(start, stop)}

    video = scored([(*SNIFF, *span) for span in labelled], [SNIFF], scored_stretches=watched)
    counts = metrics.tally([video], found(*[(*SNIFF, *span) for span in predicted]))
    truth, guess = frames(labelled) & frames(watched), frames(predicted) & frames(watched)
    assert counts.select("labelled_frames", "predicted_frames", "shared_frames").row(0) == (
        len(truth),
        len(guess),
        len(truth & guess),
    )


def test_undirected_labels_accept_either_actor_and_count_a_frame_once():
    predicted = found((*SNIFF_BACK, 0, 10), (*SNIFF, 5, 10))
    undirected = scored([(*SNIFF, 0, 10)], [SNIFF], directed=False)
    assert metrics.competition_score([undirected], predicted) == 1
    assert metrics.competition_score([scored([(*SNIFF, 0, 10)])], predicted) == pytest.approx(0.4)


def test_a_bout_is_matched_when_half_of_the_union_is_shared():
    video = scored([(*SNIFF, 0, 10), (*SNIFF, 20, 30), (*SNIFF, 50, 60)])
    predicted = found((*SNIFF, 0, 5), (*SNIFF, 20, 24), (*SNIFF, 25, 29), (*SNIFF, 90, 99))
    scores = metrics.act_scores(metrics.tally([video], predicted))
    sniff = scores.row(by_predicate=pl.col("action") == "sniff", named=True)
    assert sniff["bout_f1"] == pytest.approx(2 / 7)
    assert (sniff["precision"], sniff["recall"]) == pytest.approx((13 / 22, 13 / 30))
    assert scores.filter(action="attack")["f1"].to_list() == [None]


def test_false_alarms_in_a_video_without_bouts_lower_mean_f1_but_not_the_competition_score():
    videos = [scored([(*SNIFF, 0, 10)]), scored([], video_id="quiet")]
    predicted = table([("v", *SNIFF, 0, 10), ("quiet", *SNIFF, 0, 20)])
    assert metrics.competition_score(videos, predicted) == 1
    assert metrics.mean_f1(metrics.tally(videos, predicted)) == 0.5


def test_time_agreement_is_bland_altman_on_seconds_per_video():
    labelled, predicted = np.array([10, 50, 90]), np.array([20, 50, 130])
    videos = [scored([(*SNIFF, 0, n)], [SNIFF], str(n)) for n in labelled]
    bouts = table([(str(n), *SNIFF, 0, m) for n, m in zip(labelled, predicted, strict=True)])
    row = metrics.time_agreement(metrics.tally(videos, bouts)).row(0, named=True)
    error = (predicted - labelled) / 10
    assert row["bias_s"] == pytest.approx(error.mean())
    assert row["upper_limit_s"] == pytest.approx(error.mean() + 1.96 * error.std(ddof=1))
    assert row["correlation"] == pytest.approx(np.corrcoef(labelled, predicted)[0, 1])


def test_confusions_keep_to_one_agent_and_target():
    predicted = found((*SNIFF, 0, 4), (*ATTACK, 4, 7), (*SNIFF_BACK, 0, 2))
    cells = metrics.confusions([scored([(*SNIFF, 0, 10)])], predicted).rows()
    assert cells == [
        ("sniff", "attack", 3),
        ("sniff", "sniff", 4),
        ("sniff", None, 3),
        (None, "sniff", 2),
    ]


def test_direction_is_judged_on_found_bouts_only():
    video = scored([(*SNIFF, 0, 10), (*SNIFF, 20, 30)])
    predicted = found((*SNIFF, 0, 10), (*SNIFF_BACK, 20, 30), (*SNIFF, 50, 60))
    assert metrics.direction_accuracy([video], predicted) == 0.5
    assert metrics.direction_accuracy([video], found()) is None


def test_the_interval_is_wide_when_videos_differ_and_absent_when_they_are_few():
    def interval(found_frames):
        names = [str(number) for number in range(len(found_frames))]
        videos = [scored([(*SNIFF, 0, 100)], video_id=name) for name in names]
        rows = [(name, *SNIFF, 0, n) for name, n in zip(names, found_frames, strict=True)]
        return metrics.f1_interval(metrics.tally(videos, table(rows)))

    assert interval([50] * 6) == pytest.approx((2 / 3, 2 / 3))
    low, high = interval([1, 99] * 3)
    assert low < 0.5 and high > 0.8
    assert interval([50] * 4) is None
