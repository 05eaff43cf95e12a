import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.core.folds import assign_folds, crossfit, out_of_fold
from whenwise.core.run import Run
from whenwise.core.selection import greedy_weights
from whenwise.core.windows import cut, runs, stitch, window_starts


@given(st.lists(st.integers(0, 12), min_size=1, max_size=80), st.integers(2, 6), st.integers(0, 9))
def test_folds_never_split_a_group_and_none_is_empty(groups, n_folds, seed):
    folds = assign_folds(groups, n_folds, seed, strata=np.array(groups) % 3)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(n_folds, len(set(groups)))))


def test_folds_spread_a_rare_stratum_and_follow_the_seed():
    rare = np.arange(100) < 10
    folds = assign_folds(np.arange(100), 5, 0, rare)
    assert np.bincount(folds[rare]).tolist() == [2] * 5
    assert (folds == assign_folds(np.arange(100), 5, 0, rare)).all()
    assert (folds != assign_folds(np.arange(100), 5, 1, rare)).any()


def test_no_row_is_predicted_by_a_fit_that_saw_it():
    folds = assign_folds(np.arange(23), 4, 0)
    held_out = crossfit(lambda seen, new: np.where(np.isin(new, seen), -1, new), folds, Run(), "")
    assert out_of_fold(held_out, folds).tolist() == list(range(23))


def test_greedy_selection_finds_the_mix_and_drops_noise():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))

    def score(blend):
        return -np.mean((blend - (0.75 * a + 0.25 * b)) ** 2)

    assert greedy_weights([a, b, noise], score) == pytest.approx([0.75, 0.25, 0])
    shrunk = greedy_weights([a, b, noise], score, rounds=3, prior=np.array([4, 4, 4]))
    assert shrunk == pytest.approx(np.array([7, 4, 4]) / 15)
    stopped = greedy_weights([a, b, noise], score, validation_score=lambda blend: blend @ a)
    assert stopped.tolist() == [1, 0, 0]


@given(st.integers(1, 200), st.integers(2, 40), st.data())
def test_stitching_undoes_cutting(length, size, data):
    stride, shift = data.draw(st.integers(1, size)), data.draw(st.integers(0, size - 1))
    signal = np.random.default_rng(0).normal(size=(length, 2)).astype(np.float32)
    starts = window_starts(length, size, stride, shift)
    assert stitch(cut(signal, starts, size), starts, length) == pytest.approx(signal, abs=1e-4)


def test_runs():
    starts, stops = runs(np.array([1, 1, 0, 1, 0, 0, 1]))
    assert (starts.tolist(), stops.tolist()) == ([0, 3, 6], [2, 4, 7])
