"""Changes to the columns that are known to suit one kind of table. They learn nothing."""

from typing import Literal

import polars as pl

from whenwise.core.errors import InputError

Recipe = Literal["hct"]

_LOCI = {6: ("a", "b", "drb1"), 8: ("a", "b", "c", "drb1"), 10: ("a", "b", "c", "drb1", "dqb1")}
_HLA_SUMS = {
    f"hla_{level}_res_{alleles}": tuple(f"hla_match_{locus}_{level}" for locus in loci)
    for level in ("low", "high")
    for alleles, loci in _LOCI.items()
}
# The registry's own `hla_nmdp_6` often differs from this sum, so the table keeps both.
_HLA_SUMS["hla_nmdp_6_sum"] = ("hla_match_a_low", "hla_match_b_low", "hla_match_drb1_high")
_AGE_STEPS = {"donor_age": 2.0, "age_at_hct": 0.1}


def apply_recipe(features: pl.DataFrame, recipe: Recipe | None) -> pl.DataFrame:
    """Return the table that the members see.

    `hct` recounts the HLA match sums from the single loci and rounds the two ages. An unknown
    locus is not a mismatch: the table's own sum then stands, if it has one.
    """
    if recipe is None:
        return features
    if recipe != "hct":
        raise InputError(f"there is no recipe called {recipe!r}", "Use --recipe hct, or none.")
    numbers = {name.lower(): name for name, kind in features.schema.items() if kind.is_numeric()}
    changes = _hla_sums(numbers)
    if not changes:
        raise InputError(
            "--recipe hct needs the matches at each HLA locus as numbers, in columns such as "
            "hla_match_a_low, hla_match_b_low and hla_match_drb1_low",
            "Name the columns so, or leave out --recipe.",
        )
    for age, step in _AGE_STEPS.items():
        if age in numbers:
            changes.append((pl.col(numbers[age]) / step).round() * step)
    return features.with_columns(changes)


def hidden_from_networks(columns: list[str], recipe: Recipe | None) -> frozenset[str]:
    """Name the columns that only repeat others, which slows a network's learning."""
    if recipe is None:
        return frozenset()
    repeats = {name for name in _HLA_SUMS if not name.endswith("_10")}
    return frozenset(name for name in columns if name.lower() in repeats)


def _hla_sums(numbers: dict[str, str]) -> list[pl.Expr]:
    sums = []
    for name, loci in _HLA_SUMS.items():
        if all(locus in numbers for locus in loci):
            total = pl.sum_horizontal([numbers[locus] for locus in loci], ignore_nulls=False)
            if name in numbers:
                total = total.fill_null(pl.col(numbers[name]))
            sums.append(total.alias(numbers.get(name, name)))
    return sums
