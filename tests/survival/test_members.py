from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import load
from scipy.optimize import minimize

from whenwise.core.options import NO_DEADLINE, Deadline
from whenwise.learners.network import weights_to_bytes
from whenwise.survival.cohort import Cohort
from whenwise.survival.method import search
from whenwise.survival.method.architectures import ObliviousTrees, build, sparsemax
from whenwise.survival.method.cox_training import fit_cox
from whenwise.survival.method.crossfitting import fit_model
from whenwise.survival.method.encode import Encoder
from whenwise.survival.method.fold import Training
from whenwise.survival.method.forward import FORWARD
from whenwise.survival.method.portfolio import portfolio
from whenwise.survival.metrics import concordance

MEMBERS = {member.name: member for member in portfolio("best", np.arange(6000) % 2 == 0)}


def cohort_of(rows, seed, effect=lambda x: x):
    generator = np.random.default_rng(seed)
    x, treated = generator.normal(size=rows), generator.random(rows) < 0.5
    waited = generator.exponential(np.exp(0.7 * treated - effect(x)))
    followed = generator.uniform(1, 3, rows)
    features = pl.DataFrame({"x": x, "arm": np.where(treated, "drug", "placebo")})
    subgroup = generator.integers(3, size=rows)
    return Cohort(features, np.minimum(waited, followed), waited <= followed, subgroup)


def training_of(cohort):
    return Training.of(cohort, Encoder.fit(cohort.features), np.arange(len(cohort)), seed=0)


def predict(model, training, features):
    return model.predict(training.encoder, training.encoder.transform(features))


@pytest.mark.parametrize("name", MEMBERS)
def test_every_member_learns_that_higher_means_earlier(name):
    member, training, new = MEMBERS[name], training_of(cohort_of(400, 0)), cohort_of(1000, 1)
    member = replace(member, bags=1, rounds=min(member.rounds, 60 if member.rounds > 60 else 7))
    scores = predict(fit_model(member, training, "cpu", NO_DEADLINE), training, new.features)
    for output, score in zip(member.outputs, scores.T, strict=True):
        assert concordance(new.time, new.event, score) > (0.56 if output.pool == "B" else 0.64)


def test_cox_recovers_hazard_ratios_despite_constant_and_collinear_columns():
    def widen(features):
        return features.with_columns(copy=2 * pl.col("x"), constant=1.0, empty=pl.lit(None, float))

    cohort = cohort_of(8000, 0)
    training = training_of(replace(cohort, features=widen(cohort.features)))
    probes = widen(pl.DataFrame({"x": [0.0, 1, 0], "arm": ["placebo", "placebo", "drug"]}))
    scores = predict(fit_cox(training, False, NO_DEADLINE), training, probes)[:, 0]
    assert scores[1:] - scores[0] == pytest.approx([1, -0.7], abs=0.06)


def test_splines_recover_a_u_shape():
    training, x = training_of(cohort_of(6000, 0, lambda x: x**2 / 2)), np.linspace(-2, 2, 5)
    model = fit_cox(training, True, NO_DEADLINE)
    scores = predict(model, training, pl.DataFrame({"x": x, "arm": "drug"}))[:, 0]
    assert scores - scores[2] == pytest.approx(x**2 / 2, abs=0.15)


def test_cox_finds_the_one_column_that_matters_among_more_columns_than_rows():
    cohort = cohort_of(150, 0)
    noise = pl.from_numpy(np.random.default_rng(1).normal(size=(150, 300)))
    training = training_of(replace(cohort, features=noise.hstack(cohort.features)))
    used = fit_cox(training, True, NO_DEADLINE).used
    assert 300 in used
    assert len(used) < 100


def test_the_search_covers_a_thousand_targets_and_survives_a_passed_deadline():
    assert len(set(search.GRID)) >= 1000
    training, member = training_of(cohort_of(100, 0)), MEMBERS["lightgbm-searched"]
    picks = search.search_targets(member, training, Deadline.after(0))
    assert sum(picks.values()) == pytest.approx(1)
    assert set(picks) <= set(search.GRID)


@pytest.mark.parametrize("name", ["mlp-deep", "tabm", "odst"])
def test_numpy_runs_saved_weights_as_pytorch_does(name):
    torch.manual_seed(0)
    member = MEMBERS[name]
    network = build(member.learner, 3, [4, 2], 5, {**member.settings, "blocks": 3}).double()
    numbers = torch.randn(50, 3, dtype=torch.float64)
    codes = torch.column_stack([torch.randint(4, (50,)), torch.randint(4, 6, (50,))])
    network(numbers, codes)  # sets the thresholds and the batch norm
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.1 * torch.randn_like(weight)
        expected = network.eval()(numbers, codes).mean(dim=1).numpy()
    found = FORWARD[member.learner](load(weights_to_bytes(network)), numbers.numpy(), codes.numpy())
    assert found == pytest.approx(expected, abs=1e-9)
    assert expected.std(axis=0).min() > 1e-3


def test_sparsemax_is_the_nearest_point_of_the_simplex():
    logits = np.array([0.9, 0.5, 0.45, -0.2, 0.1])
    nearest = minimize(
        lambda point: ((point - logits) ** 2).sum(),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda point: point.sum() - 1},
    )
    assert sparsemax(torch.tensor(logits)).numpy() == pytest.approx(nearest.x, abs=1e-4)


def test_a_sharp_oblivious_tree_sends_each_corner_to_a_leaf_of_its_own():
    layer = ObliviousTrees(n_inputs=3, trees=1, depth=3).eval().requires_grad_(False)
    layer.choice.copy_(torch.eye(3))
    corners = torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * 3)
    assert torch.equal(layer(corners).flatten().sort().values, layer.leaves.flatten().sort().values)
