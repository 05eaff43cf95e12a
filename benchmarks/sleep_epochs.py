"""Sleep and wake in each epoch, against the polysomnography of `psg_nights`.

python -m benchmarks.sleep_epochs
"""

import polars as pl

from benchmarks.harness import DATA, fresh, record, whenwise

NIGHTS = DATA / "sleep" / "psg_nights"
SLEEP_STAGES, WAKE_STAGE = (1, 2, 3, 5), 6  # unscored and movement epochs are left out


def agreement(epochs: pl.DataFrame, said: pl.Expr) -> dict[str, float]:
    """Pooled agreement of `said` with the stages; sensitivity is to sleep."""
    truth = pl.col("stage").is_in(SLEEP_STAGES)
    accuracy = (said == truth).mean()
    chance = said.mean() * truth.mean() + (1 - said.mean()) * (1 - truth.mean())
    figures = epochs.with_columns(said=said).select(
        accuracy=accuracy,
        sensitivity=pl.col("said").filter(truth).mean(),
        specificity=1 - pl.col("said").filter(~truth).mean(),
        kappa=(accuracy - chance) / (1 - chance),
    )
    return figures.select(pl.all().round(3)).row(0, named=True)


def main() -> None:
    out = fresh("sleep_epochs") / "predicted"
    whenwise("sleep", "predict", NIGHTS, "--out", out)
    stages = pl.read_parquet(NIGHTS / "stages.parquet").cast({"step": pl.Int64})
    epochs = (
        pl.read_parquet(out / "epochs" / "*.parquet")
        .join(stages, on=["series_id", "step"], validate="1:1")
        .filter(pl.col("stage").is_in([*SLEEP_STAGES, WAKE_STAGE]))
        .with_columns(always=True)
    )
    rules = {
        "built-in detector": "asleep",
        "its main sleep, with no awakenings": "main_sleep",
        "always asleep": "always",
    }
    rows = []
    for rule, column in rules.items():
        extra = pl.col(column).sum().cast(int) - pl.col("stage").is_in(SLEEP_STAGES).sum()
        extra_min = epochs.group_by("series_id").agg(extra * 5 / 60)[column]
        figures = agreement(epochs, pl.col(column))
        rows.append({"rule": rule, **figures, "sleep_bias_min": round(extra_min.mean(), 1)})
    record("sleep_epochs", rows)


if __name__ == "__main__":
    main()
