import numpy as np
import polars as pl
import pytest

from whenwise.core.errors import InputError
from whenwise.survival.method.encode import (
    Encoder,
    level_means,
    with_level_means,
    with_others_means,
)
from whenwise.survival.method.networks import network_inputs
from whenwise.survival.method.recipes import apply_recipe, hidden_from_networks

RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "age": RANDOM.normal(60, 10, 200),
        "grade": RANDOM.integers(1, 4, 200).astype(float),
        "site": ["lung"] * 120 + ["skin"] * 79 + ["one patient's own"],
    }
)


def test_an_encoder_keeps_no_value_of_a_single_patient():
    age, _, site = Encoder.fit(TABLE).columns
    assert site.levels == ["lung", "skin"]
    assert len(age.knots) > 10
    assert not set(age.knots) & set(TABLE["age"])


def test_unseen_levels_are_unknown_and_unforeseen_gaps_are_typical():
    new = pl.DataFrame({"site": ["skin", "bone", None], "age": [70.0, None, 1e300], "grade": 2.0})
    matrix = Encoder.fit(TABLE).transform(new)
    assert matrix[:, 2].tolist() == [1, 2, 2]
    assert matrix[1, 0] == pytest.approx(60, abs=2)
    assert np.isfinite(matrix).all()


def test_networks_take_few_valued_numbers_as_categories_and_skip_hidden_columns():
    def sizes(encoder):
        return network_inputs(encoder, encoder.transform(TABLE))[2][1:]

    assert sizes(Encoder.fit(TABLE)) == [4, 3]
    assert sizes(Encoder.fit(TABLE, frozenset(["grade"]))) == [3]


def test_target_encoding_of_training_rows_does_not_leak_their_outcomes():
    table = pl.DataFrame({"centre": [str(row % 200) for row in range(1200)]})
    encoder, noise = Encoder.fit(table), np.random.default_rng(1).normal(size=1200)
    matrix = encoder.transform(table)
    naive = with_level_means(encoder, matrix, level_means(encoder, matrix, noise))
    assert np.corrcoef(naive[:, 0], noise)[0, 1] > 0.3
    assert abs(np.corrcoef(with_others_means(encoder, matrix, noise, 0)[:, 0], noise)[0, 1]) < 0.1


def test_the_hct_recipe_recounts_sums_and_rounds_ages():
    table = pl.DataFrame(
        {
            "hla_match_a_low": [2.0, 1, None],
            "hla_match_b_low": [2.0, 2, 2],
            "hla_match_drb1_low": [1.0, 2, 2],
            "hla_match_drb1_high": [0.0, 2, 2],
            "hla_low_res_6": [6.0, None, 6],
            "hla_nmdp_6": [6.0, 6, 6],
            "donor_age": [19.2, 40.9, None],
            "age_at_hct": [0.044, 33.26, 7],
        }
    )
    changed = apply_recipe(table, "hct")
    assert changed["hla_low_res_6"].to_list() == [5, 5, 6]
    assert changed["hla_nmdp_6_sum"].to_list() == [4, 5, None]
    assert changed["hla_nmdp_6"].to_list() == [6, 6, 6]
    assert changed["donor_age"].to_list() == [20, 40, None]
    assert changed["age_at_hct"].to_list() == pytest.approx([0, 33.3, 7])
    assert hidden_from_networks(changed.columns, "hct") == {"hla_low_res_6", "hla_nmdp_6_sum"}


def test_the_hct_recipe_refuses_another_kind_of_table():
    with pytest.raises(InputError, match="hla_match_a_low"):
        apply_recipe(TABLE, "hct")
