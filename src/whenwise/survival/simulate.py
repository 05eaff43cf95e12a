"""Simulated cohorts whose true risks and survival curves are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whenwise.survival.cohort import Cohort, Floats

STUDY_MONTHS = 96.0
ENROLMENT_MONTHS = 72.0
MEAN_MONTHS_TO_DROPOUT = 250.0
TYPICAL_MONTHS_TO_EVENT = 36.0
WEIBULL_SHAPE = 1.2
STAGE_EFFECTS = {"I": -0.6, "II": -0.2, "III": 0.3, "IV": 0.8}
REGION_SHARES = {"north": 0.45, "south": 0.3, "east": 0.15, "west": 0.1}
CENTRES = 24
GAP_SHARES = {"marker": 0.1, "bmi": 0.05, "stage": 0.04}


@dataclass(frozen=True, repr=False)
class Simulation:
    """A simulated patient table and the truth behind it.

    Attributes:
        table: `patient_id`, `months`, `died` (0 or 1), then the features.
        log_hazard: Each patient's log relative hazard, if not cured.
        cure_chance: Each patient's chance of never having the event.
    """

    table: pl.DataFrame
    log_hazard: Floats
    cure_chance: Floats

    def survival(self, times: ArrayLike) -> Floats:
        """Return the true chance of being free of the event, as patients by times."""
        baseline = (np.atleast_1d(times) / TYPICAL_MONTHS_TO_EVENT) ** WEIBULL_SHAPE
        cured = self.cure_chance[:, None]
        return cured + (1 - cured) * np.exp(-np.exp(self.log_hazard)[:, None] * baseline)

    @property
    def risk(self) -> Floats:
        """The true chance of the event within the typical time: about the best risk there is."""
        return 1 - self.survival(TYPICAL_MONTHS_TO_EVENT)[:, 0]

    @property
    def cohort(self) -> Cohort:
        """The table in the form that the models are fitted on."""
        return Cohort(
            features=self.table.drop("patient_id", "months", "died"),
            time=self.table["months"].to_numpy(writable=True),
            event=self.table["died"].to_numpy() == 1,
        )


def simulate(patients: int = 2000, *, noise_columns: int = 2, seed: int = 0) -> Simulation:
    """Simulate a cohort that a linear Cox model cannot describe in full.

    It has curved effects, an interaction, categories, gaps and a cured fraction. Patients enter
    over six years and the study closes after eight, so `entry_year` predicts censoring but not
    risk. There are ten features, and `noise_columns` more that carry no signal.
    """
    generator = np.random.default_rng(seed)
    entry = generator.uniform(0, ENROLMENT_MONTHS, patients)
    features = _draw_features(generator, entry, noise_columns)
    log_hazard, cure_chance = _true_effects(features)

    waited = (generator.exponential(size=patients) / np.exp(log_hazard)) ** (1 / WEIBULL_SHAPE)
    cured = generator.random(patients) < cure_chance
    event_time = np.where(cured, np.inf, TYPICAL_MONTHS_TO_EVENT * waited)
    dropout = generator.exponential(MEAN_MONTHS_TO_DROPOUT, patients)
    followed = np.minimum(STUDY_MONTHS - entry, dropout)

    table = features.select(
        pl.format("P{}", pl.int_range(1, patients + 1).cast(pl.String).str.zfill(7)).alias(
            "patient_id"
        ),
        pl.Series("months", np.ceil(np.minimum(event_time, followed) * 100) / 100),
        pl.Series("died", (event_time <= followed).astype(np.int64)),
        pl.all(),
    ).with_columns(
        pl.when(pl.Series(generator.random(patients) >= share)).then(pl.col(name)).alias(name)
        for name, share in GAP_SHARES.items()
    )
    return Simulation(table, log_hazard, cure_chance)


def _draw_features(
    generator: np.random.Generator, entry: Floats, noise_columns: int
) -> pl.DataFrame:
    size = len(entry)

    def choose(names: list[str], shares: list[float] | None = None) -> pl.Series:
        return pl.Series(names).gather(generator.choice(len(names), size, p=shares))

    columns = {
        "age": generator.normal(60, 12, size).clip(18, 95).round(1),
        "sex": choose(["female", "male"]),
        "stage": choose(list(STAGE_EFFECTS)),
        "treatment": choose(["standard", "intensive"]),
        "marker": generator.lognormal(1, 0.8, size).round(2) + 0.01,
        "bmi": generator.normal(26, 4.5, size).clip(14, 50).round(1),
        "comorbidities": generator.poisson(1.2, size).astype(np.float64),
        "region": choose(list(REGION_SHARES), list(REGION_SHARES.values())),
        "centre": choose([f"centre {number + 1}" for number in range(CENTRES)]),
        "entry_year": 2012 + entry // 12,
    }
    noise = {f"noise_{n + 1}": generator.normal(size=size).round(3) for n in range(noise_columns)}
    return pl.DataFrame(columns | noise).with_columns(pl.col("marker").round(2))


def _true_effects(features: pl.DataFrame) -> tuple[Floats, Floats]:
    age = (features["age"].to_numpy() - 60) / 12
    marker = (np.log(features["marker"].to_numpy()) - 1) / 0.8
    bmi = (features["bmi"].to_numpy() - 26) / 4.5
    stage = features["stage"].replace_strict(STAGE_EFFECTS).to_numpy()
    intensive = (features["treatment"] == "intensive").to_numpy()
    log_hazard = (
        0.35 * age
        + 0.6 * np.maximum(age - 0.5, 0)
        + 0.35 * (np.minimum(bmi**2, 5) - 1)
        + stage
        + 0.2 * (features["comorbidities"].to_numpy() - 1.2)
        + 0.15 * (features["sex"] == "male").to_numpy()
        # Intensive treatment helps where the marker is high, and harms where it is low.
        + np.where(intensive, -0.4, 0.7) * marker
    )
    return log_hazard, 1 / (1 + np.exp(1.3 + 1.5 * stage + 0.5 * marker))
