import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.sleep.studies import blank, sleeper
from whenwise import sleep
from whenwise.sleep.detection import Guesses
from whenwise.sleep.outputs.agreement import agreement_scores, compare
from whenwise.sleep.series import EVENTS, LabelledNight, Labels

TRUTH = np.array([[660, 1140], [2100, 2580], [3540, 4020]])


def comparison(errors, person="a", nights=None):
    answers = TRUTH[: len(errors)] + errors
    nights = nights or [LabelledNight(*ends) for ends in TRUTH.tolist()]
    guesses = {e: Guesses(answers[:, n], np.ones(len(answers))) for n, e in enumerate(EVENTS)}
    return compare(blank(series_id=person), Labels(tuple(nights), person), guesses, answers)


def test_errors_bias_and_limits_of_known_differences():
    scores = agreement_scores([comparison([[-10, 0], [0, 0], [40, 0]])])
    onset, spread = scores["onset"], 1.96 * np.std([-10, 0, 40], ddof=1)
    assert (onset["median_error_min"], onset["bias_min"]) == (10, 10)
    assert (onset["lower_limit_min"], onset["upper_limit_min"]) == pytest.approx(
        (10 - spread, 10 + spread)
    )
    assert scores["duration"]["bias_min"] == -10
    assert scores["ap_by_tolerance_min"]["onset"]["10"] == pytest.approx(1 / 9)
    assert scores["ap_by_tolerance_min"]["onset"]["12.5"] == pytest.approx(4 / 9)
    assert (scores["intervals_resample"], scores["event_ap_interval"]) == ("nights", None)


def test_half_filled_and_unanswered_nights_count_only_where_they_can():
    nights = [LabelledNight(660, None), LabelledNight(None, 2580), LabelledNight(3540, 4020)]
    scores = agreement_scores([comparison([[5, 0], [0, -7]], nights=nights)])
    assert (scores["labelled_nights"], scores["answered_nights"]) == (3, 2)
    assert (scores["onset"]["bias_min"], scores["wakeup"]["bias_min"]) == (5, -7)
    assert scores["duration"] == {"nights": 0}


def test_intervals_do_not_narrow_when_a_persons_nights_are_repeated():
    people = [comparison([[late, 0]] * 3, f"p{late}") for late in range(0, 40, 5)]
    once = agreement_scores(people)
    repeated = agreement_scores([replace(one, pairs=pl.concat([one.pairs] * 9)) for one in people])
    low, high = once["onset"]["bias_min_interval"]
    assert low < 17.5 < high
    assert repeated["onset"]["bias_min_interval"] == pytest.approx([low, high])
    assert once["event_ap_interval"][0] < once["event_ap"] < once["event_ap_interval"][1]


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    table = (
        sleeper("2023-10-27T12:00").with_row_index().filter(~pl.col("index").is_between(60, 199))
    )
    return sleep.predict(table, timezone="Europe/Berlin", out=tmp_path_factory.mktemp("predicted"))


def test_a_corrected_nights_table_is_compared_across_a_gap_and_a_clock_change(
    cli, predicted, tmp_path
):
    later = pl.col("onset").str.to_datetime(time_zone="Europe/Berlin").dt.offset_by("20m")
    predicted.nights.with_columns(onset=later.dt.to_string("%H:%M")).write_csv(
        tmp_path / "fixed.csv"
    )
    done = cli(
        "sleep",
        "evaluate",
        predicted.folder,
        "--labels",
        tmp_path / "fixed.csv",
        "--out",
        tmp_path / "out",
    )
    assert done.exit_code == 0
    scores = json.loads((tmp_path / "out" / "scores.json").read_text())
    assert [scores[measure]["bias_min"] for measure in (*EVENTS, "duration")] == [-20, 0, 20]
    assert scores["ap_by_tolerance_min"]["wakeup"]["10"] == 1
    assert "Bland-Altman" in (tmp_path / "out" / "report.html").read_text()
    assert sleep.evaluate(predicted, labels=tmp_path / "fixed.csv").scores == scores


def test_a_prediction_with_no_answer_can_be_evaluated(tmp_path):
    sleep.predict(sleeper()[:100], out=tmp_path / "short")
    labels = pl.DataFrame({"event": ["onset"], "step": [50]})
    result = sleep.evaluate(tmp_path / "short", labels=labels, out=tmp_path / "out")
    assert (result.scores["event_ap"], result.scores["answered_nights"]) == (0, 0)
    assert "No labelled night has a detected sleep" in repr(result)


def test_a_folder_that_predict_did_not_write_is_refused(cli, predicted, tmp_path):
    done = cli("sleep", "evaluate", tmp_path, "--labels", predicted.folder / "nights.csv")
    assert done.exit_code == 2
    assert "sleep predict" in done.output


def test_scores_against_its_own_nights_come_with_a_caution():
    result = sleep.predict(sleeper())
    assert "flatters" in repr(sleep.evaluate(result, labels=result.nights))
    assert "flatters" not in repr(sleep.evaluate(result, labels=result.nights["onset", "wakeup"]))
