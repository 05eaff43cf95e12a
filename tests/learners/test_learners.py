import numpy as np
import pytest
import torch
from torch import nn

from whenwise.core.options import Deadline
from whenwise.learners import lightgbm
from whenwise.learners.network import Schedule, fit_network, load_weights, weights_to_bytes

FEATURES = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
TARGET = 2 * FEATURES[:, 0] - FEATURES[:, 1]


def batches(generator):
    for rows in generator.permutation(400).reshape(8, 50):
        yield FEATURES[rows], TARGET[rows]


def squared_error(network, features, target):
    return ((network(features)[:, 0] - target) ** 2).mean()


def fit_line(schedule, **options):
    return fit_network(lambda: nn.Linear(3, 1), batches, squared_error, schedule, **options)


@pytest.mark.parametrize("shape", ["cosine", "restarts"])
def test_the_loop_recovers_a_line_repeatably(shape):
    schedule = Schedule(15, 8, learning_rate=0.1, weight_decay=0, shape=shape, averaged=0.2)
    network = fit_line(schedule)
    assert network.weight[0].tolist() == pytest.approx([2, -1, 0], abs=0.05)
    saved = weights_to_bytes(network)
    assert weights_to_bytes(fit_line(schedule)) == saved
    assert weights_to_bytes(fit_line(schedule, seed=1)) != saved
    assert torch.equal(load_weights(lambda: nn.Linear(3, 1), saved).weight, network.weight)


def test_restarts_double_their_period():
    schedule = Schedule(7, 1, learning_rate=1, shape="restarts", warmup=0)
    rates = [schedule.rate_at((epoch + 1e-6) / 7) for epoch in range(7)]
    assert np.flatnonzero(np.isclose(rates, 1)).tolist() == [0, 1, 3]


def test_early_stopping_keeps_the_best_epoch():
    seen = []

    def validate(network):
        seen.append(weights_to_bytes(network))
        return -abs(len(seen) - 2)

    network = fit_line(Schedule(50, 8, patience=3), validate=validate)
    assert len(seen) == 5
    assert weights_to_bytes(network) == seen[1]


def test_a_passed_deadline_still_gives_a_model():
    over = Deadline.after(0)
    assert fit_line(Schedule(10**9, 8), deadline=over).weight.isfinite().all()
    assert lightgbm.fit(FEATURES, TARGET, {}, 10**6, deadline=over).rounds == 1


def test_trees_stop_early_and_survive_saving():
    held_out = lightgbm.Rows(FEATURES[300:], TARGET[300:])
    trees = lightgbm.fit(FEATURES[:300], TARGET[:300], {}, 5000, validation=held_out, patience=5)
    assert trees.rounds < 5000
    assert b"feature_infos=[0:1] [0:1] [0:1]\n" in trees.to_bytes()
    assert np.corrcoef(trees.predict(FEATURES[300:]), TARGET[300:])[0, 1] > 0.95
    assert (lightgbm.load(trees.to_bytes()).predict(FEATURES) == trees.predict(FEATURES)).all()
