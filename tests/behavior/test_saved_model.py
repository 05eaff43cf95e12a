"""A model saved by an earlier release must open and give the same answers.

It has tiny trees and both networks, for two simulated labs. Never train it anew to make this pass.
"""

from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from whenwise import behavior

SAVED = Path(__file__).parents[1] / "saved_models" / "behavior"


def test_the_saved_model_gives_its_stored_predictions():
    found = behavior.load(SAVED / "model").predict(SAVED / "video", jobs=1)
    expected = pl.read_parquet(SAVED / "probabilities.parquet")
    assert_frame_equal(found.probabilities(), expected, abs_tol=0.003, check_dtypes=False)
    bouts = pl.read_csv(SAVED / "bouts.csv")
    assert len(bouts)
    assert_frame_equal(found.bouts.select(bouts.columns), bouts, abs_tol=0.003)
