"""Speed and size of the survival job, and its reported score when there is nothing to find.

python -m benchmarks.survival_scale [concordance] [forest] [ten_thousand] [million] [shuffled]
"""

import argparse
import json
import time

import numpy as np
import polars as pl

from benchmarks.harness import fresh, peer, record, whenwise
from benchmarks.survival_cohorts import COHORTS, read_cohort, run_peer, run_preset, write_split
from whenwise import survival
from whenwise.survival.simulate import simulate

MILLION = 1_000_000
NOISE_COLUMNS = 40  # with the simulator's own ten, fifty features


def concordance() -> None:
    """Harrell's C of a million simulated rows, beside lifelines."""
    simulation = simulate(MILLION, noise_columns=0)
    arrays = {
        "time": simulation.cohort.time,
        "event": simulation.cohort.event,
        "risk": simulation.risk,
    }
    path = fresh("survival_concordance") / "arrays.npz"
    np.savez(path, **arrays)
    survival.concordance(*(array[:100] for array in arrays.values()))  # loads the compiled code
    started = time.perf_counter()
    value = survival.concordance(*arrays.values())
    ours = {"seconds": time.perf_counter() - started, "harrell_c": value}
    theirs = peer("survival_concordance.py", path).json()
    record("survival_concordance", [{"by": "whenwise", **ours}, {"by": "lifelines", **theirs}])


def forest() -> None:
    """One fit to all of support2, libraries already loaded: `fast`, and a forest of 100 trees."""
    table = read_cohort("support2")
    folder = write_split(fresh("survival_forest") / "all", table, table.head(100))
    survival.train(table.head(500).drop("fold"), time="time", event="event", preset="fast")
    run_preset("fast", folder, jobs=None)
    run_peer("forest", [folder])
    seconds = {
        name: float(np.load(folder / f"{name}.npz")["seconds"]) for name in ("fast", "forest")
    }
    record(
        "survival_forest", [{"model": name, "fit_s": round(s, 2)} for name, s in seconds.items()]
    )


def _whole_command(name: str, rows: int, noise_columns: int, preset: str) -> None:
    folder, simulation = fresh(name), simulate(rows, noise_columns=noise_columns)
    simulation.table.write_parquet(folder / "cohort.parquet")
    best = survival.concordance(simulation.cohort.time, simulation.cohort.event, simulation.risk)
    del simulation
    roles = ["--time", "months", "--event", "died", "--id", "patient_id"]
    options = [*roles, "--preset", preset, "--out", folder / "trained"]
    cost = whenwise("survival", "train", folder / "cohort.parquet", *options)
    reached = json.loads((folder / "trained/scores.json").read_text())["blend"]["harrell_c"]
    scores = {"harrell_c": round(reached, 4), "true_risk_c": round(best, 4)}
    record(name, [{"rows": rows, "preset": preset, **scores, **cost.figures()}])


def ten_thousand() -> None:
    """`train` with the default preset on 10,000 simulated rows of 30 features."""
    _whole_command("survival_ten_thousand", 10_000, 20, "default")


def million() -> None:
    """`train --preset fast` on a million simulated rows of 50 features."""
    _whole_command("survival_million", MILLION, NOISE_COLUMNS, "fast")


def shuffled() -> None:
    """The interval that `default` reports when the outcomes are dealt out at random."""
    rows = []
    for seed, name in enumerate(COHORTS[:5]):
        table = read_cohort(name).drop("fold")
        dealt = table.select("time", "event").sample(fraction=1, shuffle=True, seed=seed)
        blend = survival.train(table.with_columns(dealt), time="time", event="event").scores[
            "blend"
        ]
        low, high = blend["harrell_c_interval"]
        rows.append({"cohort": name, "harrell_c": blend["harrell_c"], "low": low, "high": high})
    record(
        "survival_shuffled",
        pl.DataFrame(rows).with_columns(pl.exclude("cohort").round(3)).to_dicts(),
    )


PARTS = {part.__name__: part for part in (concordance, forest, ten_thousand, million, shuffled)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    for chosen in parser.parse_args().parts or PARTS:
        PARTS[chosen]()
