"""The CIBMTR competition table: stratified concordance out of fold, and what each part adds.

    python -m benchmarks.survival_competition TABLE [--preset default|best]

The table is not part of this project; give the path of your own copy.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

from benchmarks.harness import record
from benchmarks.survival_parts import growing_blends
from whenwise import survival
from whenwise.survival.metrics import concordance, stratified_concordance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--preset", choices=["fast", "default", "best"], default="default")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    started = time.perf_counter()
    training = survival.train(
        options.table,
        time="efs_time",
        event="efs",
        subgroup="race_group",
        recipe="hct",
        preset=options.preset,
        jobs=options.jobs,
    )
    seconds = round(time.perf_counter() - started)
    cohort, fitted = training.study.cohort, training.fitted

    def scores(risk: np.ndarray) -> dict[str, float]:
        stratified = stratified_concordance(cohort.time, cohort.event, risk, cohort.subgroup)
        pooled = concordance(cohort.time, cohort.event, risk)
        return {"stratified_c": round(stratified, 4), "harrell_c": round(pooled, 4)}

    name = f"survival_competition_{options.preset}"
    record(name, [{"preset": options.preset, **scores(fitted.risk), "fit_s": seconds}])
    record(f"{name}_members", training.members.drop("description").to_dicts())
    parts = [{"part": part, **scores(risk)} for part, risk in growing_blends(training)]
    if split := fitted.ensemble.blend.split:
        # These two use the final weights, chosen on all rows; compare them with each other only.
        for part, formula in (("plain", replace(split, factor=1, push=0)), ("sharpened", split)):
            parts.append({"part": f"A/B alone, {part}", **scores(formula.risk(fitted.scores))})
    record(f"{name}_parts", parts)


if __name__ == "__main__":
    main()
