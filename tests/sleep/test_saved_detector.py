"""A blend saved by the first release must open in every later one, and answer as it did.

It was trained with `--preset fast --folds 2` on eight simulated weeks in epochs of 30 s.
"""

from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from whenwise import sleep

SAVED = Path(__file__).parents[1] / "saved_models" / "sleep"


def test_the_saved_blend_gives_its_stored_predictions():
    model = sleep.load(SAVED / "model")
    assert list(model.detector.models) == ["tuned", "boosted", "unet"]
    predicted = model.predict(SAVED / "series.parquet", jobs=1)
    nights = predicted.nights.select(pl.col("window_min", "sleep_min", "confidence"))
    strong = predicted.events.filter(pl.col("score") > 0.2).select("event", "step", "score")
    for found, name in ((nights, "nights.csv"), (strong.sort("step"), "events.csv")):
        assert_frame_equal(found, pl.read_csv(SAVED / name), check_dtypes=False, abs_tol=2e-3)
