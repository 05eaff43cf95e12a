import numpy as np
import pytest

from whenwise.core.options import NO_DEADLINE
from whenwise.core.run import Run
from whenwise.survival.cohort import Cohort
from whenwise.survival.method.blend import expit
from whenwise.survival.method.fitting import blend_out_of_fold
from whenwise.survival.method.member import Output
from whenwise.survival.method.weighting import choose_blend
from whenwise.survival.metrics import concordance


def weight_of_the_better_member(rows):
    generator = np.random.default_rng(0)
    truth, noise = generator.normal(size=(2, rows))
    time = generator.exponential(np.exp(-truth))
    outputs = [Output(name, "direct", False, 1) for name in ("good", "useless")]
    blend = choose_blend(outputs, {"good": truth, "useless": noise}, time, np.ones(rows, bool), 0)
    return blend.shares["good"]


def test_weights_leave_the_prior_only_as_far_as_the_events_allow():
    assert weight_of_the_better_member(100) < 0.55
    assert weight_of_the_better_member(20_000) > 0.9


@pytest.mark.parametrize("informative", [True, False])
def test_a_and_b_join_the_blend_only_where_they_help(informative):
    generator = np.random.default_rng(0)
    a, b, *noise = generator.normal(size=(5, 12_000))
    event = generator.random(len(a)) < expit(a)
    time = np.where(event, expit(-2 * b + generator.normal(size=len(a))), 2)
    scores = {"direct": a + noise[0] / 2, "a": a, "b": b}
    if not informative:
        scores |= {"a": noise[1], "b": noise[2]}
    outputs = [
        Output("direct", "direct", True, 1),
        Output("a", "A", False, 1),
        Output("b", "B", False, 1),
    ]
    blend = choose_blend(outputs, scores, time, event, 0)
    risk = blend.risk(scores)
    assert (risk.mean(), risk.std(), sum(blend.shares.values())) == pytest.approx((0, 1, 1))
    assert (blend.shares["direct"] < 0.3) if informative else blend.split is None
    if informative:
        assert blend.split.losses == pytest.approx((1 - event.mean()) / (2 * event.mean()))


def test_a_fold_is_predicted_by_choices_made_without_its_outcomes():
    generator = np.random.default_rng(0)
    scores = dict(zip("abc", generator.normal(size=(3, 3000)), strict=True))
    outputs = [Output(name, "direct", False, 1) for name in scores]
    fold, event = np.arange(3000) % 2, np.ones(3000, bool)

    def out_of_fold(driver):
        time = np.exp(-np.where(fold == 0, scores[driver], scores["a"]))
        cohort = Cohort(None, time, event)
        return blend_out_of_fold(outputs, scores, cohort, fold, 0, NO_DEADLINE, Run())[-1], time

    (first, time), (second, _) = out_of_fold("a"), out_of_fold("b")
    assert concordance(time, event, first.risk) > 0.7
    assert np.array_equal(first.risk[fold == 0], second.risk[fold == 0])
    assert np.array_equal(first.survival([1])[fold == 0], second.survival([1])[fold == 0])
    assert not np.allclose(first.risk[fold == 1], second.risk[fold == 1])
