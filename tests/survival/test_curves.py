import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.survival.method.curves import fit_curves
from whenwise.survival.metrics import kaplan_meier


def test_curves_recover_hazards_that_are_not_proportional():
    generator = np.random.default_rng(0)
    risk = generator.normal(size=20_000)
    waited = np.exp(generator.logistic(size=len(risk)) - 1.5 * risk)
    followed = generator.uniform(0, 12, len(risk))
    curves = fit_curves(risk, np.minimum(waited, followed), waited <= followed)
    risks, times = np.array([-1.5, 0, 1.5]), np.array([0.1, 0.5, 2, 8])
    truth = 1 / (1 + times * np.exp(1.5 * risks[:, None]))
    assert curves.survival(risks, times) == pytest.approx(truth, abs=0.025)
    assert curves.median_time(risks[1:]) == pytest.approx(np.exp(-1.5 * risks[1:]), rel=0.1)
    assert np.isnan(curves.median_time([-3])).all()


def test_a_useless_risk_gives_kaplan_meier_even_at_a_few_visits():
    generator = np.random.default_rng(0)
    visits = np.array([365.0, 730, 1096, 1461])
    time, event = generator.choice(visits, 3000), generator.random(3000) < 0.6
    curves = fit_curves(generator.normal(size=3000), time, event)
    assert curves.survival(0, visits)[0] == pytest.approx(
        kaplan_meier(time, event)(visits), abs=0.01
    )


@given(
    st.lists(
        st.tuples(st.floats(-4, 4), st.floats(0, 1e4).map(lambda t: round(t, 2)), st.booleans()),
        min_size=5,
        max_size=80,
    )
)
def test_curves_fall_with_time_and_with_risk_and_agree_with_the_median(rows):
    curves = fit_curves(*map(np.array, zip(*rows, strict=True)))
    risks = np.linspace(-6, 6, 13)
    survival = curves.survival(risks, np.linspace(0, 1.5 * curves.grid[-1], 40))
    assert (survival[:, 0] == 1).all()
    assert (survival >= 0).all()
    assert (np.diff(survival, axis=1) <= 0).all()
    assert (np.diff(survival, axis=0) <= 1e-12).all()
    for risk, median in zip(risks, curves.median_time(risks), strict=True):
        if np.isnan(median):
            assert curves.survival(risk, curves.grid[-1]) > 0.5
        else:
            assert curves.survival(risk, median) == pytest.approx(0.5)
